"""Recorded samples as a waveform: peaks between the samples, and measures of each cycle."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from ampturn.errors import InputError
from ampturn.records.record import MIN_SAMPLES_PER_CYCLE
from ampturn.results import Array

PER_CYCLE = 128
"""Points a cycle after resampling. A peak of stress falls at most 0.06 % short between them."""
MAX_CYCLES = 40_000

HOP = PER_CYCLE // 8
"""From one window to the next."""

_BRIDGED = 1 / 8
"""Of a cycle. Across a longer hole, the noise of four samples would grow to per cents."""
_SPARSEST_TO_BRIDGE = 11
"""Samples a cycle, down to which a single missing one is no hole."""
_KEPT_GAP_CYCLES = 4
_BLOCK = 2**14


def resample(
    time_s: Array, values: Array, skew_s: Array, frequency_hz: float
) -> tuple[Array, Array]:
    """Put (samples, channels) on an even grid. Missing values are NaN, before and after.

    A hole of up to an eighth of a cycle is crossed like any other interval between samples. Of a
    long gap in time the grid keeps only some whole cycles, so the wave runs on in step.
    """
    cycles = time_s * frequency_hz
    steps = np.diff(cycles)
    if len(cycles) < 4 or steps.min() > 1 / MIN_SAMPLES_PER_CYCLE:
        return time_s[:0], values[:0]
    grid, present = _grid(cycles, steps), ~np.isnan(values)
    # An interval is a hole if it is long, and longer than those beside it.
    usual = np.minimum(np.append(steps[1:], np.inf), np.append(np.inf, steps[:-1]))
    usual = np.append(usual, usual[-1])
    one_missing = np.where(usual < 1 / _SPARSEST_TO_BRIDGE, 2.5, 1.5) * usual
    longest = np.clip(one_missing, _BRIDGED, 1 / MIN_SAMPLES_PER_CYCLE)
    if present.all() and np.ptp(skew_s) * frequency_hz < 1e-3:
        return grid / frequency_hz, _between(cycles, values, grid, longest)
    columns = [
        _between(cycles[known] + skew * frequency_hz, column[known, None], grid, longest[known])
        for column, known, skew in zip(values.T, present.T, skew_s - skew_s.min(), strict=True)
    ]
    return grid / frequency_hz, np.hstack(columns)


def largest(values: Array) -> Array:
    """(samples,): the size of the largest of a few channels. NumPy is slow along short rows."""
    return np.abs(np.ascontiguousarray(values.T)).max(axis=0)


def runs(is_marked: Array) -> Array:
    """(runs, 2): where each run of marks starts, and the place after its end.

    >>> runs(np.array([True, True, False, True])).tolist()
    [[0, 2], [3, 4]]
    """
    return np.flatnonzero(np.diff(is_marked, prepend=False, append=False)).reshape(-1, 2)


def system_frequency(time_s: Array, values: Array, stated_hz: float) -> float:
    """The stated frequency, unless the currents are clearly of a 50 Hz or a 60 Hz system."""
    crest_s = time_s[np.fmax(np.abs(values), 0).argmax() // values.shape[1]]
    near = slice(*np.searchsorted(time_s, [crest_s - 0.1, crest_s + 0.1]))
    options = np.array([stated_hz, 50, 60])
    spectrum = np.exp(2j * np.pi * options[:, None] * time_s[near]) @ np.nan_to_num(values[near])
    strength = np.linalg.norm(spectrum, axis=1) * [1.5, 1, 1]
    # Noise has a strongest frequency too, but little of its energy lies there.
    is_clear = strength.max() ** 2 > 0.05 * len(time_s[near]) * np.nansum(values[near] ** 2)
    return float(options[strength.argmax()]) if is_clear else stated_hz


def _grid(cycles: Array, steps: Array) -> Array:
    """Even points, in cycles, but for the whole cycles that a long gap loses."""
    gaps = np.flatnonzero(steps > _KEPT_GAP_CYCLES + 1)
    lost = np.append(0, np.cumsum(np.floor(steps[gaps]) - _KEPT_GAP_CYCLES))
    length = cycles[-1] - cycles[0] - lost[-1]
    if length > MAX_CYCLES:
        raise InputError(
            f"The record holds {length:.0f} cycles; the limit is {MAX_CYCLES}. "
            "Check its unit of time, or feed it to the streaming monitor."
        )
    grid = cycles[0] + np.arange(int(length * PER_CYCLE + 1e-6) + 1) / PER_CYCLE
    return grid + lost[np.searchsorted(cycles[gaps] - lost[:-1] + 1, grid)] if len(gaps) else grid


def _between(cycles: Array, values: Array, grid: Array, longest: Array) -> Array:
    """Interpolate through four neighbours with a sinusoid plus a ramp: a fault current's own shape.

    Unlike a polynomial, this loses no peak even at four samples a cycle.
    """
    result = np.full((len(grid), values.shape[1]), np.nan)
    if len(cycles) < 4:
        return result
    close = np.append(np.diff(cycles) <= longest[:-1] + 1e-9, [False, False])
    left = np.clip(np.searchsorted(cycles, grid, "right") - 1, 0, len(cycles) - 2)
    first, has_four = _stencils(cycles, values, close)
    # Skew leaves a channel's first sample up to one step after the grid's.
    is_inside = (grid >= cycles[0] - longest[0] / 2) & (grid <= cycles[-1] + 1e-9)
    rows = np.flatnonzero(close[left] & has_four[left] & is_inside)
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK]
        result[block] = _through_four(cycles, values, first[left[block]], grid[block])
    return result


def _through_four(cycles: Array, values: Array, first: Array, grid: Array) -> Array:
    nodes = first + np.arange(4)[:, None]
    angle = 2 * np.pi * (cycles[nodes] - grid)
    # Weights that reproduce 1 and t: the chord of the middle pair, plus two second differences.
    gaps, zero = np.diff(angle, axis=0), np.zeros(len(grid))
    chord = np.stack([zero, angle[2], -angle[1], zero]) / gaps[1]
    g0, g1, g2 = 1 / gaps
    bends = np.stack([g0, -g0 - g1, g1, zero]), np.stack([zero, g1, -g1 - g2, g2])
    # Their shares are set so that the cosine and sine come out right too.
    versine, sine = 2 * np.sin(angle / 2) ** 2, np.sin(angle) - angle
    (a, b, p), (c, d, q) = (
        [np.einsum("kn,kn->n", weights, wave) for weights in (*bends, chord)]
        for wave in (versine, sine)
    )
    weights = chord + (bends[0] * (b * q - d * p) + bends[1] * (c * p - a * q)) / (a * d - b * c)
    return np.einsum("kn,knc->nc", weights, values.take(nodes, axis=0))


def _stencils(cycles: Array, values: Array, close: Array) -> tuple[Array, Array]:
    """For each interval, the first of its four neighbours, and whether it has four.

    They lie evenly round it, unless that takes in a gap, or a step that would ring.
    """
    steps = np.diff(cycles)
    slopes = np.diff(values, axis=0) / steps[:, None]
    bend = slopes[:-2] - 2 * np.cos(2 * np.pi * steps[1:-1, None]) * slopes[1:-1] + slopes[2:]
    rough = np.sqrt(np.einsum("nc,nc->n", bend, bend)) * steps[1:-1]
    rough[~(close[:-4] & close[1:-3] & close[2:-2])] = np.inf
    rough = np.pad(rough, 2, constant_values=np.inf)
    handicap = 0.003 * np.abs(values).max()
    options = np.stack([rough[1:-1], 4 * rough[:-2] + handicap, 4 * rough[2:] + handicap])
    shift = np.array([-1, -2, 0])[options.argmin(axis=0)]
    return np.clip(np.arange(len(steps)) + shift, 0, len(cycles) - 4), options.min(axis=0) < np.inf


@cache
def _basis() -> tuple[Array, Array]:
    """An orthonormal basis of one cycle, and the map from it to the fundamental's phasor."""
    angle = 2 * np.pi * np.arange(PER_CYCLE) / PER_CYCLE
    waves = [wave(order * angle) for order in (1, 3, 5, 7, 2, 4) for wave in (np.cos, np.sin)]
    q, r = np.linalg.qr(np.column_stack([np.ones(PER_CYCLE), angle - angle.mean(), *waves]))
    cosine, sine = np.linalg.inv(r[:4, :4])[2:]
    # The odd harmonics only keep the even ones pure.
    kept = q.T[[0, 1, 2, 3, -4, -3, -2, -1]]
    return kept / np.sqrt(PER_CYCLE), (cosine - 1j * sine) * np.sqrt(PER_CYCLE)


@dataclass(frozen=True, eq=False)
class Windows:
    """Overlapping windows of one cycle, `HOP` apart. Arrays are (windows, channels)."""

    start: Array
    rms: Array
    mean: Array
    phasor: Array
    """The fundamental's complex peak value, as seen from the first sample of all."""
    distortion: Array
    """RMS of all that is not a sinusoid on a decaying offset."""
    even: Array
    """RMS of the second and fourth harmonics, beyond what such an offset has."""

    @classmethod
    def of(cls, values: Array) -> Windows:
        (basis, to_phasor), per_window = _basis(), PER_CYCLE // HOP
        hops = values[: len(values) // HOP * HOP].reshape(-1, HOP, values.shape[1])
        count = max(len(hops) - per_window + 1, 0)
        # Each hop's share in every window that it belongs to, in one product.
        by_place = basis.reshape(len(basis), per_window, HOP).transpose(1, 0, 2).reshape(-1, HOP)
        shares = by_place @ hops.transpose(1, 0, 2).reshape(HOP, -1)
        shares = shares.reshape(per_window, len(basis), *hops.shape[::2])
        squares = np.einsum("hkc,hkc->hc", hops, hops) / PER_CYCLE
        part = np.sum([shares[k, :, k : k + count] for k in range(per_window)], axis=0)
        square = np.sum([squares[k : k + count] for k in range(per_window)], axis=0)
        start = HOP * np.arange(count)
        turn = np.exp(-2j * np.pi * start / PER_CYCLE)[:, None]
        return cls(
            start,
            np.sqrt(square),
            part[0] * basis[0].sum(),
            np.einsum("k,kwc->wc", to_phasor, part[:4]) * turn,
            np.sqrt(np.maximum(square - (part[:4] ** 2).sum(axis=0), 0)),
            np.sqrt((part[4:] ** 2).sum(axis=0)),
        )

    def scaled(self, factors: Array) -> Windows:
        """Of the values times (channels,)."""
        rms, distortion, even = (
            np.abs(factors) * each for each in (self.rms, self.distortion, self.even)
        )
        return Windows(
            self.start, rms, self.mean * factors, self.phasor * factors, distortion, even
        )

    def within(self, start: int, end: int) -> slice:
        """Those that lie wholly between two samples."""
        first = -(-max(start, 0) // HOP)
        return slice(first, max((end - PER_CYCLE) // HOP + 1, first))

    @cached_property
    def level(self) -> Array:
        """The highest channel's symmetrical RMS: (windows,). Across a step, the fit overshoots."""
        about_mean = np.sqrt(np.maximum(self.rms**2 - self.mean**2, 0))
        return np.minimum(np.abs(self.phasor) / np.sqrt(2), about_mean).max(axis=1)

    @cached_property
    def swing(self) -> Array:
        """RMS of each window about its mean, over all channels: (windows,)."""
        return np.sqrt(np.maximum(self.rms**2 - self.mean**2, 0).sum(axis=1))

    def share(self, part: Array) -> Array:
        """`distortion` or `even` as a share of each window's swing."""
        return np.linalg.norm(part, axis=1) / np.maximum(self.swing, 1e-12)
