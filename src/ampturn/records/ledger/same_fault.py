"""Whether two recorders saw one fault, by their waveforms and their clocks.

A wrong merge hides wear, while a missed one only counts a fault twice. So the less the clocks say,
the closer the waveforms must be.
"""

import math
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from ampturn.design import Design
from ampturn.records.channels import LineCurrents
from ampturn.records.ledger.book import WIDEST_ZONE_S, ZONE_STEP_S
from ampturn.records.ledger.entries import seconds_of
from ampturn.results import Array

SAME_INSTANT_S = 0.1
"""Clocks this near rule out a reclosure, whose dead time is 0.3 s or more."""
CLOCK_ERROR_S = 1.0
"""Beyond this, a like waveform may well be the same fault struck again by a reclosure."""
DRIFT_S = 300.0
"""What a clock that is set by hand may drift. Like waveforms this near are pointed out."""

_CLOSE_MISFIT = 0.05
"""RMS, of the current: protection CTs and interpolation at 12 samples a cycle stay within it."""
_ROUGH_MISFIT = 0.2
"""Leaves room for a CT that saturates lightly. A fault on other phases misfits by 0.5 or more."""
_CLOSE_GAIN, _ROUGH_GAIN = 0.03, 0.1
"""Between two CTs: the ratio error of class 10P, at rated current and at its accuracy limit."""
_TAP_RANGE = 0.2
"""What a tap changer may add between two sides."""
_FILTER_LOSS = 3.0
"""A filter takes off an offset, at most half of the peak, and its scale is RMS: 2 √2 in all."""
_SHARED = 0.8
"""Of one recording's I²t, which must lie within the other."""
_STEADY = 1.5
"""A current whose RMS changes by less is like any other load, and marks no instant."""
_PER_CYCLE, _REACH_S = 32, 10.0
"""The grid of the first alignment, which spans this far on either side of the peak."""


@dataclass(frozen=True)
class Likeness:
    """How the second of two waveforms fits the first."""

    lag_s: float
    """From a time in the second recording to the same instant in the first."""
    misfit: float
    gain_error: float
    """Less what a tap could explain."""
    is_distinctive: bool

    @property
    def is_close(self) -> bool:
        is_like = self.misfit < _CLOSE_MISFIT and self.gain_error < _CLOSE_GAIN
        return is_like and self.is_distinctive

    @property
    def is_rough(self) -> bool:
        return self.misfit < _ROUGH_MISFIT and self.gain_error < _ROUGH_GAIN


@dataclass(frozen=True)
class Match:
    is_sure: bool
    """If not, the waveforms are alike but the clocks disagree."""
    clock_error_s: float
    """Less any whole zone; infinite without a date."""
    evidence: str
    ahead_s: float = math.nan
    """How far the first one's clock is ahead of the other's; NaN without a date."""


def match(
    design: Design,
    first: tuple[datetime | None, LineCurrents],
    second: tuple[datetime | None, LineCurrents],
) -> Match | None:
    """Of two recordings, each with its start. None if they are of different faults."""
    (our_start, ours), (their_start, theirs) = first, second
    if our_start and their_start and bool(ours.is_filtered) != bool(theirs.is_filtered):
        later_s = seconds_of(their_start) - seconds_of(our_start)
        return _match_filtered(design, ours, theirs, later_s)
    is_dated = bool(our_start and their_start)
    best = _judged(_likeness(design, ours, theirs, is_dated), our_start, their_start)
    if not (our_start and their_start) or (best and best.clock_error_s < SAME_INSTANT_S):
        return best
    # The shots of a reclosure are alike, so the best fit may be to another than the clocks show.
    later_s = seconds_of(their_start) - seconds_of(our_start)
    if not -theirs.time_s[-1] < later_s < ours.time_s[-1]:
        return best
    on_time = _likeness(design, ours, theirs, is_dated, near_s=later_s)
    if on_time and on_time.is_distinctive:
        return _judged(on_time, our_start, their_start) or best
    return best


def _judged(
    found: Likeness | None, our_start: datetime | None, their_start: datetime | None
) -> Match | None:
    if found is None:
        return None
    alike = f"Their currents agree within {max(found.misfit, 0.001):.1%}"
    if not (our_start and their_start):
        return Match(True, math.inf, f"{alike}, and one has no date.") if found.is_close else None
    ahead_s = seconds_of(our_start) + found.lag_s - seconds_of(their_start)
    apart_s = abs(ahead_s)
    zone_s = min(ZONE_STEP_S * round(apart_s / ZONE_STEP_S), WIDEST_ZONE_S)
    error_s = abs(apart_s - zone_s)
    zone = f", but for a zone of {zone_s / 3600:g} h" if zone_s else ""
    evidence = f"{alike}, and their clocks within {max(error_s, 0.001):.3f} s{zone}."
    if apart_s < SAME_INSTANT_S and found.is_rough:
        return Match(True, error_s, evidence, ahead_s)
    if found.is_close and error_s < DRIFT_S:
        return Match(error_s < CLOCK_ERROR_S, error_s, evidence, ahead_s)
    return None


def _match_filtered(
    design: Design, ours: LineCurrents, theirs: LineCurrents, later_s: float
) -> Match | None:
    """A relay writes an event both raw and filtered. The waveforms differ, but rise together.

    `theirs` starts `later_s` after `ours`.
    """
    if (side := next((side for side in ours.sides if side in theirs.sides), None)) is None:
        return None
    our_s, their_s = ours.time_s[-1], theirs.time_s[-1]
    rises_s, peaks, holds_peak = [], [], False
    # Each is searched only where the other runs too: it may hold another shot of a reclosure.
    for lines, from_s, length_s in ((ours, later_s, their_s), (theirs, -later_s, our_s)):
        wave = _wave(design, lines, side)
        is_shared = np.abs(wave.time_s - from_s - length_s / 2) < length_s / 2 + SAME_INSTANT_S
        size = np.abs(wave.values) * is_shared
        rises_s.append(wave.time_s[(size > size.max() / 2).argmax()])
        peaks.append(size.max())
        holds_peak |= size.max() == np.abs(wave.values).max()
    ahead_s = float(rises_s[0] - rises_s[1] - later_s)
    error_s = abs(ahead_s)
    shared_s = min(our_s, later_s + their_s) - max(0, later_s)
    is_alike = max(peaks) < _FILTER_LOSS * min(peaks) and shared_s > _SHARED * min(our_s, their_s)
    evidence = f"One is filtered, and their currents rise within {error_s:.3f} s of each other."
    is_same = is_alike and holds_peak and error_s < SAME_INSTANT_S
    return Match(True, error_s, evidence, ahead_s) if is_same else None


def _likeness(
    design: Design,
    ours: LineCurrents,
    theirs: LineCurrents,
    allow_taps: bool,
    near_s: float | None = None,
) -> Likeness | None:
    """On the sides that both measure, where it is worst; or else on the best pair of sides.

    With `near_s`, only lags within `SAME_INSTANT_S` of it are tried.
    """
    shared = [(side, side) for side in ours.sides if side in theirs.sides]
    pairs = shared or [(a, b) for a in ours.sides for b in theirs.sides]
    tap_range = _TAP_RANGE if allow_taps and design.taps and not shared else 0
    waves = [(_wave(design, ours, a), _wave(design, theirs, b)) for a, b in pairs]
    # A side that carries next to nothing holds only noise.
    sizes = [max(np.abs(a.values).max(), np.abs(b.values).max()) for a, b in waves]
    fits = [
        _fit(a, b, 1 / ours.frequency_hz, tap_range, near_s)
        for (a, b), size in zip(waves, sizes, strict=True)
        if size > _ROUGH_GAIN * max(sizes)
    ]
    found = [fit for fit in fits if fit]
    if not found or (shared and len(found) < len(fits)):
        return None
    return (max if shared else min)(found, key=lambda fit: fit.misfit + fit.gain_error)


@dataclass(frozen=True, eq=False)
class _Wave:
    time_s: Array
    values: Array

    def at(self, time_s: Array) -> Array:
        return np.interp(time_s, self.time_s, self.values, left=0, right=0)

    def share_within(self, from_s: float, to_s: float) -> float:
        """Of its I²t."""
        energy = np.abs(self.values) ** 2
        return float(energy[(self.time_s >= from_s) & (self.time_s <= to_s)].sum() / energy.sum())


def _wave(design: Design, lines: LineCurrents, side: str) -> _Wave:
    """The space vector of a side's currents, referred to the highest terminal.

    i = V exp(j 30° clock) (ia + a ib + a² ic), with a = exp(j 120°). It holds no zero sequence, so
    a current that passes through the unit gives the same on both sides, but for its sign.
    """
    phases, terminal = design.phases, design.terminal(side)
    first = lines.sides.index(side) * phases
    turn = np.exp(2j * np.pi * (np.arange(phases) / 3 + terminal.clock / 12))
    values = lines.values_a[:, first : first + phases] @ turn * terminal.voltage_v
    is_known = ~np.isnan(values)
    if not is_known.any():
        return _Wave(lines.time_s, np.zeros(len(values)))
    return _Wave(lines.time_s[is_known], values[is_known])


def _fit(
    ours: _Wave, theirs: _Wave, period_s: float, tap_range: float, near_s: float | None
) -> Likeness | None:
    """None unless one recording holds the bulk of the other."""
    if not (ours.values.any() and theirs.values.any()):
        return None
    step_s = period_s / _PER_CYCLE
    rough_s = _rough_lag_s(ours, theirs, step_s, near_s)
    from_s = max(ours.time_s[0], theirs.time_s[0] + rough_s) + step_s
    to_s = min(ours.time_s[-1], theirs.time_s[-1] + rough_s) - step_s
    shares = ours.share_within(from_s, to_s), theirs.share_within(from_s - rough_s, to_s - rough_s)
    if to_s - from_s < period_s or max(shares) < _SHARED:
        return None
    times_s = ours.time_s[(ours.time_s >= from_s) & (ours.time_s <= to_s)]
    if not (our_size := np.linalg.norm(our_part := ours.at(times_s))):
        return None

    def fit_at(lag_s: float) -> tuple[float, float, float]:
        their_part = theirs.at(times_s - lag_s)
        their_size = np.linalg.norm(their_part) or np.inf
        cosine = np.vdot(our_part, their_part).real / (our_size * their_size)
        return math.sqrt(max(1 - cosine**2, 0)), float(their_size / our_size), lag_s

    misfit, gain, lag_s = min(map(fit_at, rough_s + step_s * np.linspace(-1, 1, 17)))
    cycle = ((times_s - from_s) / period_s).astype(int)
    counts = np.bincount(cycle)
    rms = np.sqrt(np.bincount(cycle, np.abs(our_part) ** 2) / np.maximum(counts, 1))
    rms = rms[counts > counts.max() / 2]
    gain_error = abs(math.log(gain)) - tap_range
    return Likeness(lag_s, misfit, gain_error, bool(rms.max() > _STEADY * rms.min()))


def _rough_lag_s(ours: _Wave, theirs: _Wave, step_s: float, near_s: float | None) -> float:
    """Where the waves correlate best over what they share, of the lags that share the bulk."""

    def grid(wave: _Wave) -> Array:
        peak_s = wave.time_s[np.abs(wave.values).argmax()]
        first_s = max(wave.time_s[0], peak_s - _REACH_S)
        return np.arange(first_s, min(wave.time_s[-1], peak_s + _REACH_S) + step_s / 2, step_s)

    def correlation(x: Array, y: Array) -> Array:
        size = len(x) + len(y) - 1
        padded = 1 << size.bit_length()
        spectrum = np.fft.fft(x, padded) * np.fft.fft(y[::-1].conj(), padded)
        return np.fft.ifft(spectrum)[:size].real

    our_times_s, their_times_s = grid(ours), grid(theirs)
    a, b = (x / np.linalg.norm(x) for x in (ours.at(our_times_s), theirs.at(their_times_s)))
    our_share = correlation(np.abs(a) ** 2, np.ones(len(b)))
    their_share = correlation(np.ones(len(a)), np.abs(b) ** 2)
    cosine = np.abs(correlation(a, b)) / np.sqrt(np.maximum(our_share * their_share, 1e-6))
    lags_s = our_times_s[0] - their_times_s[0] + (np.arange(len(cosine)) - len(b) + 1) * step_s
    is_allowed = np.maximum(our_share, their_share) > _SHARED
    if near_s is not None:
        is_allowed &= np.abs(lags_s - near_s) < SAME_INSTANT_S
    return float(lags_s[(cosine * is_allowed).argmax()])
