"""The most that a fault current can have been, where the record does not show all of it.

Sound channels stand in for a bad one wherever a sum that must vanish decides it. Failing that, the
highest fault current through the trusted samples does. Failing that too, the fault is taken to
have struck at the worst angle, with the largest sinusoid that any stretch shows.
"""

from dataclasses import dataclass, field

import numpy as np

from ampturn.records.analysis.arcs import Sampling
from ampturn.records.analysis.episodes import Episode
from ampturn.records.analysis.fault_shape import (
    FITTED_CYCLES,
    fits_a_fault,
    highest_fit,
    highest_phasor,
    is_flattened,
)
from ampturn.records.analysis.findings import Findings
from ampturn.records.analysis.signals import Signals
from ampturn.records.analysis.thresholds import CT_ERROR, DISTORTION, FAULT_PU, IDLE_PU, SIGMAS
from ampturn.records.waveform import HOP, PER_CYCLE, Windows, runs
from ampturn.results import Array

HIGHEST_X_OVER_R = 100.0
"""Of a fault's loop. The first crest is then 1.97 times the amplitude, and can never pass 2."""

_POLES_OPEN = PER_CYCLE * 5 // 8
"""From the first pole's opening to the last's."""
_FILTER_SETTLES = PER_CYCLE * 3 // 2


def lacks_start(episode: Episode, signals: Signals) -> bool:
    """Whether a record begins within an episode: with more current than a load could have had."""
    if episode.start > PER_CYCLE // 4:
        return False
    size, noise = np.abs(signals.lines[episode.rows]), 2 * SIGMAS * signals.sampling.noise.max()
    # A line that the fault spares shows the load.
    most = size.max() / 10 if episode.kind == "inrush" else min(np.sqrt(2), size.max(axis=0).min())
    return bool(np.abs(signals.lines[0]).max() > most + 2 * IDLE_PU + noise)


@dataclass(eq=False)
class Bounds:
    """Raises `top` fault by fault. It starts as the record, with NaN where that is missing."""

    top: Array
    signals: Signals
    bolted_pu: float
    """The most symmetrical current that the unit lets through."""
    findings: Findings
    worst_angles: list[tuple[slice, Array]] = field(default_factory=list)
    """Other waveforms that some rows may have had."""
    blind_stars: set[int] = field(default_factory=set)
    """The terminals whose zero sequence is lost."""
    is_estimate: bool = False

    def raise_fault(self, episode: Episode, sums: Array, sides_agree: bool, load: Array) -> None:
        """`sums` are those of the channels that must vanish, and `load` the phasors before."""
        start, end = episode.start, self._reach(episode)
        is_open = len(self.top) - episode.end < PER_CYCLE // 2
        steady_end = max(end - _POLES_OPEN, min(start + PER_CYCLE * 9 // 8, end))
        own = self.top[start:steady_end]
        is_cut = self._cut_channels(own, sides_agree)
        is_holed = np.isnan(self.top[start:end].sum(axis=0))
        if is_cut.any() or is_holed.any():
            self._take_from_others(slice(start, episode.end + PER_CYCLE), is_cut, is_holed, sums)

        before = self.top[max(start - HOP, 0) : start + HOP]
        is_unseen = lacks_start(episode, self.signals)
        if is_unseen or np.isnan(before[:, is_holed]).any():
            self._strike_at_worst(episode, load, "The record lacks the start of the fault")
        elif is_open and len(self.top) - start < PER_CYCLE:
            self._strike_at_worst(episode, load, "The record ends before the fault's crests")
        elif (weak := np.flatnonzero(is_cut | is_holed)).size:
            names = self.signals.balance.lines_named(weak)
            why = f"The CT of {names} saturated" if is_cut.any() else f"{names} has a hole"
            if self._fit(slice(start, steady_end), end, weak, is_cut):
                self.findings.note(
                    f"{why}, and no sound channel makes up for it. The highest fault current "
                    "that fits the rest is taken."
                )
            else:
                self._strike_at_worst(episode, load, f"{why}, and too little of it is left")

    def raise_filtered(self, episode: Episode, windows: Windows, load: Array) -> None:
        """A one-cycle filter keeps the symmetrical current, and nothing of the offset."""
        own = windows.within(episode.start - PER_CYCLE, episode.end + PER_CYCLE)
        phasors = windows.phasor[own]
        highest = phasors[np.abs(phasors).argmax(axis=0), np.arange(phasors.shape[1])]
        why = "The record is filtered, so it has lost the fault's offset"
        self._strike_at_worst(episode, load, why, highest)
        is_whole = ~np.isnan(Windows.of(self.top).level[own])
        level = np.abs(phasors).max(axis=1) * is_whole
        if np.count_nonzero(level > level.max() / 2) * HOP < _FILTER_SETTLES:
            self.findings.doubt(
                "The fault is too brief, or too broken, for the filter to show its size."
            )

    def _reach(self, episode: Episode) -> int:
        """The fault's end, or that of a hole in which it may have gone on."""
        after = np.isnan(self.top[episode.end :].sum(axis=1))
        holes = [end for start, end in runs(after)[:1] if start < PER_CYCLE // 2]
        return episode.end + (holes[0] if holes else 0)

    def _cut_channels(self, own: Array, sides_agree: bool) -> Array:
        """Whether each line departs from a fault's shape, for longer than a change does.

        Sides that agree have no CT saturated in one alone, but their inputs may limit alike.
        """
        windows = Windows.of(own)
        is_cut = np.zeros(own.shape[1], bool)
        peaks = np.nan_to_num(np.fmax.reduce(np.abs(own), axis=0))
        # The smallest currents of a fault neither saturate a CT nor matter.
        for k in np.flatnonzero(peaks > max(FAULT_PU, peaks.max() / 3)):
            noise, swing = self.signals.sampling.noise[k], np.abs(windows.phasor[:, k]) / np.sqrt(2)
            lasting = runs(windows.distortion[:, k] > 2 * DISTORTION * swing + 2 * noise)
            first = own[HOP // 2 : PER_CYCLE * 9 // 8, k]
            is_cut[k] = is_flattened(first, noise) or not fits_a_fault(
                first, noise, 1 + sides_agree
            )
            is_cut[k] |= not sides_agree and (
                (np.diff(lasting) * HOP > PER_CYCLE * 5 // 4).any()
                or (np.isnan(own[:, k]).any() and not fits_a_fault(own[HOP // 2 :, k], noise))
            )
        return is_cut

    def _take_from_others(self, rows: slice, is_cut: Array, is_holed: Array, sums: Array) -> None:
        """Mend the channels that the sound ones decide, and strike them from both lists."""
        balance, lost = self.signals.balance, is_cut | is_holed
        restored, is_decided = balance.restored(self.top[rows], lost, sums)
        for side, lines in zip(balance.measured, balance.columns, strict=True):
            # The others may decide all of a star but for its zero sequence.
            own_sum = np.isin(np.arange(len(lost)), lines)[:, None]
            if lost[lines].all() and not is_decided[lines].any():
                with_sum = balance.restored(self.top[rows], lost, np.hstack([sums, own_sum]))[1]
                is_decided[lines] = with_sum[lines]
                if with_sum[lines].all() and balance.terminals[side].earthed:
                    self.blind_stars.add(side)
        self.top[rows, is_decided] = restored[:, is_decided]
        if (mended := np.flatnonzero(is_decided & is_cut)).size:
            names = balance.lines_named(mended)
            self.findings.note(f"The CT of {names} saturated. The sound channels are trusted.")
        is_cut &= ~is_decided
        is_holed &= ~is_decided

    def _fit(self, steady: slice, end: int, weak: Array, is_cut: Array) -> bool:
        """Put the highest fit in place of each weak channel, if they all have one."""
        last = steady.start + FITTED_CYCLES * PER_CYCLE
        rows, fits = slice(steady.start, min(end, last)), []
        for k in weak:
            current = self.top[rows, k].copy()
            current[steady.stop - steady.start :] = np.nan
            current[: HOP // 2] = np.nan  # The start is known no better.
            sampling = Sampling(self.signals.sampling.per_cycle, self.signals.sampling.noise[[k]])
            if (fit := highest_fit(current, is_cut[k], sampling)) is None:
                return False
            later = self.top[rows.stop : end, k]
            if np.nanmax(np.abs(later), initial=0) > np.abs(fit).max():
                return False
            fits.append(fit)
        self.top[rows, weak], self.is_estimate = np.transpose(fits), True
        return True

    def _strike_at_worst(
        self, episode: Episode, load: Array, why: str, phasors: Array | None = None
    ) -> None:
        start, end = episode.start, self._reach(episode)
        if phasors is None:
            phasors = self._phasors(start, end)
        angle = 2 * np.pi * np.arange(max(end - start, PER_CYCLE))[:, None] / PER_CYCLE
        # Im and Re of this are the currents of two starts a quarter of a cycle apart.
        current = phasors * np.exp(1j * angle) - (phasors - load) * np.exp(
            -angle / HIGHEST_X_OVER_R
        )
        rows = slice(start, start + len(angle))
        for turn in self._worst_turns(phasors):
            self.worst_angles.append((rows, (current * turn).real))
        self.is_estimate = True
        self.findings.note(f"{why}. It is taken to have struck at the worst angle.")

    def _phasors(self, start: int, end: int) -> Array:
        """Each line's largest sinusoid, as seen from the record's first sample."""
        own, found = self.top[start:end], []
        for k, current in enumerate(own.T):
            sampling = Sampling(self.signals.sampling.per_cycle, self.signals.sampling.noise[[k]])
            peak = np.nanmax(np.abs(current), initial=0)
            phasor = highest_phasor(current, sampling) if peak > IDLE_PU else 0
            # No offset more than doubles a crest, so a smaller sinusoid is not this fault's.
            if phasor is None or abs(phasor) < peak / 2 * (1 - 4 * CT_ERROR):
                turn = np.exp(-2j * np.pi * np.arange(len(current)) / PER_CYCLE)
                direction = np.sign(np.nansum(np.diff(current) * turn[1:]) / 1j)
                is_faulted = peak > np.nanmax(np.abs(own)) / 4
                phasor = direction * max(np.sqrt(2) * self.bolted_pu * is_faulted, peak)
            found.append(phasor)
        return np.array(found, complex) * np.exp(-2j * np.pi * start / PER_CYCLE)

    def _worst_turns(self, phasors: Array) -> list[complex]:
        """Those that give some limb its full offset; none for a limb that is only loaded."""
        by_part = self.signals.balance.ampere_turns(phasors[None])[0]
        limbs = by_part[np.abs(by_part).argmax(axis=0), np.arange(by_part.shape[1])]
        wanted = np.append(limbs, phasors[np.abs(phasors).argmax()])
        turns: list[complex] = []
        for each in sorted(wanted[np.abs(wanted) > np.abs(limbs).max() / 2], key=abs, reverse=True):
            turn = complex(np.sign(each).conjugate())
            if all(abs((turn / other).imag) > 2 * CT_ERROR for other in turns):
                turns.append(turn)
        return turns
