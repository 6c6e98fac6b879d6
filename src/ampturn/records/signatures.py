"""The marks by which events are told apart. Currents are per unit of rated RMS current."""

from collections.abc import Sequence
from itertools import permutations, product

import numpy as np

from ampturn.design.model import Design
from ampturn.design.parts import POSITIVE_SEQUENCE, Tap
from ampturn.records.balance import Balance
from ampturn.records.waveform import PER_CYCLE, Windows
from ampturn.results import Array

SLOPE = 0.15
"""The residual that CT errors and a wrong tap may explain, as a share of the through current."""
PICKUP_PU = 0.08
"""The least residual that counts."""
FAULT_PU = 2.0
OVERLOAD_PU = 1.5

_CLEAN_EVEN, _CLEAN_DISTORTION = 0.04, 0.05
_IDLE_PU = 0.03
_ROUND = 0.03


def is_sinusoidal(windows: Windows) -> bool:
    """Whether some strong cycle is a plain sinusoid on a decaying offset."""
    return bool(windows.share(windows.distortion)[windows.strong].min() < _CLEAN_DISTORTION)


def has_even_harmonics(values: Array, windows: Windows) -> bool:
    """Whether every strong cycle has the second and fourth harmonics of a saturating core.

    Noise has them too, so a small current must also stand well clear of its usual size.
    """
    size = np.abs(values).max(axis=1)
    is_signal = size.max() > 0.5 or size.max() > max(0.01, 6 * np.quantile(size, 0.25))
    return bool(is_signal and windows.share(windows.even)[windows.strong].min() > _CLEAN_EVEN)


def has_round_crests(values: Array) -> bool:
    """Whether the strongest channel's first crests are caps of a sinusoid, as those of inrush are.

    A saturating CT cuts a crest off, and a clipping recorder flattens it.
    """
    current = values[:, np.abs(values).max(axis=0).argmax()]
    current = current / current[np.abs(current).argmax()]
    edges = np.flatnonzero(np.diff(current > 0.25, prepend=False, append=False)).reshape(-1, 2)
    for start, end in edges[:3]:
        cap, angle = current[start:end], 2 * np.pi * np.arange(end - start) / PER_CYCLE
        waves = np.column_stack([np.ones_like(angle), np.cos(angle), np.sin(angle)])
        if np.std(cap - waves @ np.linalg.lstsq(waves, cap)[0]) > _ROUND:
            return False
    return True


def has_cut_crests(values: Array) -> bool:
    """Whether the strongest channel falls far more steeply than it rises, as no inrush does."""
    size = np.abs(values[:, np.abs(values).max(axis=0).argmax()])
    change = size[PER_CYCLE // 32 :] - size[: -PER_CYCLE // 32]
    return bool(-change.min() > 1.5 * change.max())


def collapses(values: Array) -> bool:
    """Whether a fault's current falls faster than its sinusoid can, a cycle before it ends."""
    size, lag = np.abs(values), PER_CYCLE // 16
    if size.max() < np.sqrt(2) * FAULT_PU:
        return False
    lasting = size[: max(np.flatnonzero(size.max(axis=1) > size.max() / 2)[-1] - PER_CYCLE, 0)]
    fall = (lasting[:-lag] - lasting[lag:]).max(initial=0)
    return bool(fall > 1.2 * size.max() * 2 * np.pi * lag / PER_CYCLE)


def ends_early(values: Array) -> bool:
    """Whether the record ends too soon after the current's rise to hold a whole cycle of it."""
    size = np.abs(values).max(axis=1)
    return bool(len(size) - np.argmax(size > 0.1 * size.max()) < 1.25 * PER_CYCLE)


def has_clean_line(windows: Windows) -> bool:
    """Whether some line mostly carries a large plain sinusoid, as none does in inrush."""
    amplitude = np.abs(windows.phasor[windows.strong])
    is_clean = windows.distortion[windows.strong] < 0.01 * amplitude
    return bool(((is_clean & (amplitude > FAULT_PU)).mean(axis=0) > 0.5).any())


def is_mostly_direct(windows: Windows) -> bool:
    """Whether the offset is far above the amplitude, as that of no fault or inrush is."""
    return bool(np.abs(windows.mean).max() > max(2 * np.sqrt(2) * windows.level.max(), 0.3))


def starts_from_load(windows: Windows) -> bool:
    """Whether the first cycle holds a steady load current."""
    rms, even = np.linalg.norm(windows.rms[0]), np.linalg.norm(windows.even[0])
    is_steady = even < 0.1 * rms and np.abs(windows.mean[0]).max() < 0.2 * rms
    return bool(is_steady and _IDLE_PU < windows.rms[0].max() < OVERLOAD_PU)


def is_fault(windows: Windows, columns: Array) -> bool:
    """Whether the current is high, or has risen suddenly with an offset or out of balance."""
    level = windows.level
    risen = level > 1.3 * np.minimum.accumulate(level)
    clean = windows.strong & (windows.share(windows.distortion) < 2 * _CLEAN_DISTORTION)
    offset = np.abs(windows.mean).max(axis=1) > 0.4 * np.sqrt(2) * level
    uneven = np.max([unbalance(windows.phasor[:, side]) for side in columns], axis=0) > 0.3
    return bool(
        (level > FAULT_PU).any()
        or (risen & (level > OVERLOAD_PU)).any()
        or (clean & offset & (level > 0.5)).any()
        or (clean & risen & uneven & (level > 0.1)).any()
    )


def unbalance(phasors: Array) -> Array:
    """The zero and the lesser rotating sequence of (..., phases), over the greater."""
    if phasors.shape[-1] == 1:
        return np.zeros(phasors.shape[:-1])
    rotating = np.abs([phasors @ POSITIVE_SEQUENCE, phasors @ POSITIVE_SEQUENCE.conj()])
    return (rotating.min(axis=0) + np.abs(phasors.sum(axis=-1))) / (rotating.max(axis=0) + 1e-12)


def steady_load(lines: Array, windows: Windows, time_cycles: Array) -> Array:
    """The first cycle's load, carried on through the record; 0 if it has none."""
    if not starts_from_load(windows):
        return np.zeros_like(lines)
    turn = np.exp(2j * np.pi * (time_cycles - time_cycles[windows.start[0]]))
    return np.outer(turn, windows.phasor[0]).real


def mismatch(lines: Array, residual: Array) -> float:
    """The energy of the residual as a share of the channels', as a ratio of RMS values."""
    return float(np.linalg.norm(lines @ residual) / (np.linalg.norm(lines) + 1e-12))


def polarities(lines: Array, windows: Windows, balance: Balance) -> tuple[list[Array], bool]:
    """The signs of the channels that may be right, best first, and whether the load told.

    The load before the event decides where it can, for a fault inside the unit that both sides
    feed looks much like a through-fault with one side reversed.
    """
    options = _sign_options(balance)
    options.sort(key=lambda signs: mismatch(lines, signs[:, None] * balance.residual))
    if len(options) > 1 and starts_from_load(windows):
        load = lines[windows.start[0] :][:PER_CYCLE]
        if fit := [s for s in options if mismatch(load, s[:, None] * balance.residual) < 0.25]:
            return fit, True
    return options, False


def balancing_tap(lines_a: Array, design: Design, sides: Sequence[str]) -> Tap | None:
    """The tap at which these (samples, channels) amperes balance best, if they tell."""
    known = lines_a[~np.isnan(lines_a).any(axis=1)]
    left = []
    for tap in design.tap_positions:
        balance = Balance(design.at_tap(tap), sides)
        turned = (signs[:, None] * balance.residual for signs in _sign_options(balance))
        left.append(min(mismatch(known / balance.rated_a, residual) for residual in turned))
    tells = min(left) < 0.02 and max(left) > 2 * min(left) + 0.005
    return design.tap_positions[int(np.argmin(left))] if tells else None


def _sign_options(balance: Balance) -> list[Array]:
    sides = product((1, -1), repeat=len(balance.measured) - 1)
    return [np.repeat((1, *signs), balance.phases) for signs in sides]


def relabelling(lines: Array, balance: Balance) -> tuple[int, list[int], Array] | None:
    """A side, with an order and signs of its channels, under which the record would balance."""
    gram, trials = lines.T @ lines, []
    for side, order, signs in product(
        range(len(balance.measured)),
        permutations(range(balance.phases)),
        product((1, -1), repeat=balance.phases),
    ):
        residual, columns = balance.residual.copy(), balance.columns[side]
        residual[columns[list(order)]] = np.array(signs)[:, None] * balance.residual[columns]
        if np.sum(residual * (gram @ residual)) < 0.07**2 * gram.trace():
            changes = np.count_nonzero(np.array(order) != range(len(order))) + signs.count(-1)
            trials.append((changes, side, list(order), np.array(signs)))
    return min(trials, key=lambda trial: trial[:2])[1:] if trials else None
