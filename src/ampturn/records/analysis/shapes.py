"""The marks of load, of a fault, of inrush and of a relay's filter, in per-unit waveforms."""

import numpy as np

from ampturn.design.parts import POSITIVE_SEQUENCE
from ampturn.records.analysis.arcs import POINTS, Arcs, Sampling, thinned
from ampturn.records.analysis.thresholds import DISTORTION, FAULT_PU, IDLE_PU, UNBALANCE
from ampturn.records.waveform import PER_CYCLE, Windows, largest
from ampturn.results import Array

_HALF = PER_CYCLE // 2
_LASTING_OFFSET = 0.3
"""Of the first cycle's mean, inrush keeps more than this in the second. A CT that has cut the
first crest is at its knee, and passes next to none."""
_STEEPEST_FALL = 2.2
"""Over the steepest rise. Two limbs that leave saturation together double the slope of a line."""
_RESISTIVE_FALL = 0.6
"""A small unit's resistance ends its inrush in one lobe, which falls slower than it rose."""
_PAUSE = 0.3
"""Of the crest: the sinusoid in a pause. That in a fault's trough is half of it, or more."""
_FILTERED_RISE = 0.7
"""Of its amplitude. In half a cycle a fault current reaches all of it, and a one-cycle filter's
output half."""
_SPARSEST_RAW = 4.5
"""Samples a cycle. Relays write four only of what they have filtered."""


def unbalance(phasors: Array) -> Array:
    """The zero and the lesser rotating sequence of (..., phases), over the greater."""
    if phasors.shape[-1] == 1:
        return np.zeros(phasors.shape[:-1])
    rotating = np.abs([phasors @ POSITIVE_SEQUENCE, phasors @ POSITIVE_SEQUENCE.conj()])
    return (rotating.min(axis=0) + np.abs(phasors.sum(axis=-1))) / (rotating.max(axis=0) + 1e-12)


def load_at(windows: Windows, number: int) -> Array | None:
    """The phasors of one window, if it holds a steady load."""
    if not 0 <= number < len(windows.start):
        return None
    rms = windows.rms[number]
    unsteady = np.linalg.norm([windows.even[number], windows.mean[number]])
    is_load = IDLE_PU < windows.level[number] < FAULT_PU
    return (
        windows.phasor[number] if is_load and unsteady < UNBALANCE * np.linalg.norm(rms) else None
    )


def sinusoids(phasors: Array, samples: int) -> Array:
    """(samples, channels) from the first sample on."""
    turn = np.exp(2j * np.pi * np.arange(PER_CYCLE) / PER_CYCLE)
    return np.resize(np.outer(turn, phasors).real, (samples, len(phasors)))


def shows_fault(windows: Windows, columns: Array, bolted_pu: float) -> Array:
    """Whether each window has more than any load, or has risen out of balance."""
    level = windows.level
    has_risen = level > (1 + UNBALANCE) * np.minimum.accumulate(level) + 2 * IDLE_PU
    # Half of a bolted fault's current would halve the voltage, which no load does.
    most_load_pu = np.clip(bolted_pu / 2, FAULT_PU / 2, FAULT_PU)
    # An overload that a far higher current follows is what flowed before the fault.
    is_overload = level[0] < level.max() / 4
    is_fault = level > max(most_load_pu, (1 + UNBALANCE) * level[0] * is_overload)
    if (rows := np.flatnonzero(has_risen & ~is_fault & is_sinusoid(windows, 3))).size:
        by_side = windows.phasor[rows][:, columns]
        carries = np.abs(by_side).max(axis=2) > level[rows, None] / 2
        is_fault[rows] = (~carries | (unbalance(by_side) > UNBALANCE)).all(axis=1)
    return is_fault


def is_sinusoid(windows: Windows, leeway: float = 1) -> Array:
    """Whether each window is a sinusoid on a decaying offset, with next to no even harmonics."""
    is_odd = windows.share(windows.even) < DISTORTION
    return is_odd & (windows.share(windows.distortion) < leeway * DISTORTION)


def is_inrush(current: Array, must_last: bool = True) -> bool:
    """Whether one line's highest crest is that of a saturating core.

    Inrush and a saturated CT both leave one-sided crests with pauses between. But a CT passes no
    direct current once it has saturated, and it cuts a crest off more steeply than it rose.
    """
    size = np.abs(current)
    near = int(np.argmax(size >= 0.9 * size.max()))  # Of crests that hardly fade, the first.
    crest = near + int(size[near : near + _HALF // 2].argmax())
    peak = abs(current[crest])
    if len(current) < crest + _HALF + _HALF // 2 or not peak:
        return False
    wave = np.pad(current / current[crest], (_HALF, 0))[crest:][: 5 * _HALF]
    first, second = (wave[k : k + PER_CYCLE].sum() for k in (0, PER_CYCLE))
    # Narrow pulses have a small mean, so it is set against the lobe's own area.
    is_one_sided = first > np.clip(wave[_HALF // 2 : 3 * _HALF // 2], 0, 1).sum() / 4
    change = wave[PER_CYCLE // 32 : PER_CYCLE] - wave[: PER_CYCLE - PER_CYCLE // 32]
    fall = -change.min() / max(change.max(), 1e-9)
    if not is_one_sided or fall > _STEEPEST_FALL:
        return False

    arcs = Arcs.of(
        thinned(wave[_HALF : 3 * _HALF, None]), POINTS // 5, Sampling(POINTS, np.zeros(1))
    )
    is_low = arcs.offset + arcs.phasor.real < 0.5
    trough = np.abs(arcs.phasor[is_low]).min(initial=np.inf)
    if fall < _RESISTIVE_FALL and trough < _PAUSE:
        others = np.delete(current, np.s_[max(crest - _HALF // 2, 0) : crest + _HALF])
        if np.abs(others).max(initial=0) < _PAUSE * peak:
            return True
    if len(wave) < 2 * PER_CYCLE - _HALF // 4 or (must_last and second < _LASTING_OFFSET * first):
        return False
    windows = Windows.of(wave[_HALF // 2 :, None])
    if windows.share(windows.even).min() > DISTORTION * 4 / 3:
        return bool(trough < max(_PAUSE, np.sqrt(2) * FAULT_PU / peak))  # Load may flow in it.
    # The widest lobes have next to no second harmonic.
    return bool(trough < _PAUSE / 2 and windows.share(windows.distortion).min() > DISTORTION)


def seems_filtered(lines: Array, windows: Windows, per_cycle: float) -> bool:
    """Whether the first fault has no offset, and takes a whole cycle to rise.

    A one-cycle filter passes no offset, and not even the charge of a sinusoid's first lobe.
    """
    level = windows.level
    if not len(level) or level.max() < FAULT_PU / np.sqrt(2):
        return False
    first = int(np.argmax(level > level.max() / 2))
    before = max(first - 12, 0)
    start, end = windows.start[before], min(windows.start[first] + 5 * _HALF, len(lines))
    is_sparse = per_cycle < _SPARSEST_RAW
    if level[before] > level.max() / 2 or end - start < 3 * PER_CYCLE:
        return is_sparse and bool(np.abs(windows.mean[first]).max() < UNBALANCE * level.max())
    load = sinusoids(windows.phasor[before], end)[start:] + windows.mean[before]
    added = lines[start:end] - load
    size = largest(added)
    amplitude = np.ptp(added[-PER_CYCLE:], axis=0).max() / 2
    charge = np.cumsum(added, axis=0)[-PER_CYCLE:].mean(axis=0) * (2 * np.pi / PER_CYCLE)
    onset = int(np.argmax(size > amplitude / 10))
    is_slow = size[onset : onset + _HALF].max() < _FILTERED_RISE * amplitude
    return bool(np.abs(charge).max() < amplitude / 2 and (is_slow or is_sparse))


def is_fading(level: Array) -> bool:
    """Whether the levels of an episode's windows sink, as those of a fault do not."""
    late = level[len(level) // 2 : -8]
    return bool(len(late) and np.median(late) < (1 - DISTORTION) * level.max())
