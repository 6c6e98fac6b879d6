"""The part of a record that needs analysis. Most of one is steady load, before and after."""

import numpy as np

from ampturn.records.analysis.thresholds import FAULT_PU, IDLE_PU, SIGMAS
from ampturn.results import Array

_KEPT_CYCLES = 4
"""Of the steady load on either side: enough to learn the CTs' errors from."""


def eventful_rows(cycles: Array, values_a: Array, rated_a: Array) -> slice:
    """All of (samples, channels) but the cycles at each end that only repeat a load."""
    steps = np.diff(cycles)
    if cycles[-1] - cycles[0] < 4 * _KEPT_CYCLES or np.ptp(steps) > steps[0] / 2:
        return slice(None)
    per_cycle = max(round(1 / steps.mean()), 1)
    count = len(cycles) // per_cycle
    waves = np.array(values_a[: count * per_cycle].T, order="C").reshape(len(rated_a), count, -1)
    change = np.abs(np.diff(waves, axis=1)).max(axis=2) / rated_a[:, None]
    rms = np.sqrt(np.einsum("cns,cns->cn", waves, waves) / per_cycle) / rated_a[:, None]
    # The quietest cycles show the noise, and what a frequency off the nominal one adds.
    usual = np.sort(change, axis=1)[:, [count // 4]]
    repeats = (change < IDLE_PU + np.minimum(SIGMAS * usual, 4 * IDLE_PU)).all(axis=0)
    repeats &= (rms[:, 1:] < FAULT_PU).all(axis=0)

    def steady_cycles(order: slice) -> int:
        """From one end. A slow drift repeats too, so each cycle must also match that end's."""
        is_alike = (np.abs(rms[:, order] - rms[:, order][:, :1]) < IDLE_PU / 4).all(axis=0)
        return int(np.argmin(np.append(repeats[order] & is_alike[1:], False)))

    first = max(steady_cycles(slice(None)) - _KEPT_CYCLES, 0)
    last = count - max(steady_cycles(slice(None, None, -1)) - _KEPT_CYCLES, 0)
    # What is left over after the last whole cycle may hold the start of a fault.
    rest = values_a[count * per_cycle :]
    before = values_a[(count - 1) * per_cycle :][: len(rest)]
    if last == count or first >= last or not (np.abs(rest - before) < 5 * IDLE_PU * rated_a).all():
        return slice(min(first, count - 2 * _KEPT_CYCLES) * per_cycle, None)
    return slice(first * per_cycle, last * per_cycle)
