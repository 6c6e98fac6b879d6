"""What the differential says of each episode, where two sides or more are measured."""

from dataclasses import replace

import numpy as np

from ampturn.records.analysis.arcs import STRIDE
from ampturn.records.analysis.differential import SPAN_SAMPLES, Differential
from ampturn.records.analysis.episodes import Episode, Kind, episode_of, joined
from ampturn.records.analysis.findings import Findings
from ampturn.records.analysis.polarity import mismatch, refuse_mislabelled
from ampturn.records.analysis.shapes import is_fading
from ampturn.records.analysis.signals import Signals
from ampturn.records.analysis.thresholds import (
    DISTORTION,
    FAULT_PU,
    IDLE_PU,
    RATIO_ERROR,
    SIGMAS,
    SMALLEST_FAULT_PU,
    UNBALANCE,
)
from ampturn.records.waveform import HOP, PER_CYCLE, largest, runs
from ampturn.results import Array

_QUARTER = PER_CYCLE // 4
_SPANS = PER_CYCLE // HOP
"""In a cycle."""


class Inside:
    """Decides the kind of each of `episodes`, and adds those that only the differential shows."""

    def __init__(
        self, signals: Signals, found: Differential, episodes: list[Episode], findings: Findings
    ) -> None:
        self._signals, self._balance, self._found = signals, signals.balance, found
        self._findings = findings
        decided = joined([self._by_differential(each) for each in episodes])
        self.episodes = [part for each in decided for part in self._with_recovery(each)]
        if not self._balance.unmeasured:
            self._find_the_rest()
        self._unsure = [end for end in self._ends() if not self._is_clear_at(end)]
        self._unsure = self._unpaused_inrush() + self._unsure

    @property
    def is_ruled_out(self) -> bool:
        """Whether no fault can have lain inside the unit."""
        kinds = {episode.kind for episode in self.episodes}
        return not self._unsure and kinds.isdisjoint(("unknown", "internal-fault"))

    def conclude(self) -> None:
        """For a unit with every side measured."""
        if spans := self._fault_spans():
            first, last = min(spans)[0], max(last for _, last in spans)
            steady = np.nan_to_num(self._found.quietest.size[first:last]).max(axis=1)
            if (
                self._signals.is_filtered
                and is_fading(steady)
                and not self._in("through-fault").any()
            ):
                self._replace_unknown("inrush", first, last)
            else:
                self._add_fault(first, last)
        elif self.is_ruled_out:
            self._findings.show(
                "What enters the unit leaves it: in its last cycle with current, no differential "
                f"of {SMALLEST_FAULT_PU:g} pu flows without a pause."
            )
        elif any(each.kind == "unknown" for each in self.episodes):
            self._findings.show(
                "The sides disagree, too briefly or too unevenly to tell why: an arc, a saturated "
                "CT, or an overexcited core."
            )
        else:
            self._findings.doubt(
                f"Up to {self._signals.at(self._unsure[-1])}, the differential does not rule out a "
                "fault inside the unit. Saturation, noise or bad data could hide one."
            )

    def _by_differential(self, episode: Episode) -> Episode:
        """A through-fault balances until a CT saturates. Inrush never does."""
        signals, found = self._signals, self._found
        peaks = np.abs(signals.lines[episode.rows]).max(axis=0)[self._balance.columns].max(axis=1)
        is_heavy = len(peaks) > 1 and np.sort(peaks)[-2] > 2 * FAULT_PU
        is_one_sided = episode.kind == "inrush" or found.has_inrush(episode.start, episode.end)
        if (is_heavy and is_one_sided) or self._is_balanced(episode):
            if episode.kind == "through-fault" or episode.current_pu > FAULT_PU or is_heavy:
                return replace(episode, kind="through-fault")
            self._findings.show(
                "A distorted current passes through, such as another unit's inrush."
            )
            return replace(episode, kind="load")
        if is_one_sided:
            return replace(episode, kind="inrush")
        if signals.is_filtered and is_fading(signals.levels(episode.start, episode.end)):
            return replace(episode, kind="inrush")
        if found.has_inrush(episode.start, episode.end, must_last=False):
            self._findings.doubt("A CT saturated so soon that the inrush might be a fault.")
            return replace(episode, kind="inrush")
        return replace(episode, kind="unknown")

    def _with_recovery(self, episode: Episode) -> list[Episode]:
        """The voltage that returns after a fault can saturate the core, with no lull between."""
        by_side = np.abs(self._signals.lines[episode.rows])[:, self._balance.columns].max(axis=2)
        passing = np.flatnonzero(
            np.sort(by_side)[:, -2:][:, 0] > min(np.sqrt(2) * FAULT_PU, episode.current_pu)
        )
        if episode.kind != "through-fault" or not len(passing):
            return [episode]
        cleared = episode.start + int(passing[-1]) + 1
        start = cleared + PER_CYCLE
        if episode.end - start < 2 * PER_CYCLE or not self._found.has_inrush(start, episode.end):
            return [episode]
        inrush = episode_of("inrush", self._signals, cleared + 2 * _QUARTER, episode.end)
        return [replace(episode, end=cleared), inrush]

    def _is_balanced(self, episode: Episode) -> bool:
        """While the current first rises, or over the whole episode."""
        lines, pairs = self._signals.lines, self._balance.pairs
        rows = np.arange(episode.start, min(episode.start + 2 * PER_CYCLE, episode.end))
        added = lines[rows] - np.where((rows < PER_CYCLE)[:, None], 0, lines[rows - PER_CYCLE])
        size, error = largest(added), largest(added @ pairs)
        if episode.kind == "inrush":  # Load can outweigh an inrush, or start before it.
            return bool(error.max() < RATIO_ERROR * size.max())
        risen = int(np.argmax(size > size.max() / 3)) + 1
        starts_balanced = error[:risen].max() < UNBALANCE * size[:risen].max()
        return bool(starts_balanced or mismatch(lines[episode.rows], pairs) < UNBALANCE)

    def _find_the_rest(self) -> None:
        """A differential away from any episode that the lines show."""
        found, lag = self._found, _QUARTER // STRIDE
        is_explained = np.zeros(len(found.waveform), bool)
        for each in self.episodes:
            end = None if each.kind == "inrush" else (each.end + 2 * PER_CYCLE) // STRIDE
            is_explained[max(each.start - PER_CYCLE, 0) // STRIDE : end] = True
        change = largest(found.waveform[lag:] - found.waveform[:-lag])
        is_large = change > np.sqrt(2) * SMALLEST_FAULT_PU + 2 * SIGMAS * found.sampling.noise.max()
        rows = np.flatnonzero(is_large & ~is_explained[lag:]) * STRIDE
        if len(rows) <= max(
            lag // 4, 4 * lag / found.sampling.per_cycle * 2
        ):  # As two samples leave.
            return
        start, end = max(int(rows[0]) - 2 * _QUARTER, 0), int(rows[-1]) + PER_CYCLE
        if self._follows_a_step(start, end):
            self._findings.note(f"At {self._signals.at(start)} a step of load saturated a CT.")
        else:
            kind: Kind = "inrush" if found.has_inrush(start, end) else "unknown"
            self.episodes.append(episode_of(kind, self._signals, start, end))

    def _follows_a_step(self, start: int, end: int) -> bool:
        """Whether the load on two sides has just risen, and they agree again afterwards."""
        by_side = self._signals.windows.rms[:, self._balance.columns].max(axis=2)
        second = np.sort(by_side)[:, -2:][:, 0]
        places = np.clip(start // HOP + np.array([-3, 1]) * _SPANS, 0, len(second) - 1)
        before, after = second[places]
        return bool(after > 2 * before + IDLE_PU and end < len(self._signals.lines))

    def _ends(self) -> list[int]:
        """Where each stretch with current ends. A CT's tail is none, as it hardly changes."""
        lines = self._signals.lines[::STRIDE]
        lag, noise = _QUARTER // STRIDE, 2 * SIGMAS * self._signals.sampling.noise
        flowing = np.flatnonzero(
            (np.abs(lines[lag:] - lines[:-lag]) > 2 * IDLE_PU + noise).any(axis=1)
        )
        return (STRIDE * flowing[np.diff(flowing, append=np.inf) > 8 * lag]).tolist()

    def _spans_up_to(self, end: int) -> Array:
        """The poles open one by one, and a filter takes a cycle to let go."""
        signals = self._signals
        if end + 2 * _QUARTER < len(signals.lines):
            end -= _QUARTER + PER_CYCLE * signals.is_filtered
        else:
            end += _QUARTER
        return np.flatnonzero(self._found.start + SPAN_SAMPLES <= max(end, SPAN_SAMPLES))

    def _is_clear_at(self, end: int) -> bool:
        """A fault inside does not heal, so the last cycle with current speaks for all before it."""
        found, spans = self._found, self._spans_up_to(end)[-3:]
        is_clear = found.is_ruled_out[spans]
        is_inrush = self._in("inrush")[spans].any()
        if is_inrush or not found.is_quiet(found.start[spans[0]], end - _QUARTER):
            pause = found.common_pause if is_inrush else found.while_unsaturated
            # Saturation nearby can cancel a part of a fault's current, so the pause must be deep.
            is_clear &= (pause.is_too_small & (pause.size.max(axis=1) < SMALLEST_FAULT_PU / 3))[
                spans
            ]
        # The last span ends before the current does, and shows only what lasts for a cycle.
        if found.has_grown(end - PER_CYCLE * 3 // 2, end + _QUARTER):
            return False
        borrowed = (
            self._signals.is_borrowed[k : k + SPAN_SAMPLES].any() for k in found.start[spans]
        )
        return bool((is_clear & ~np.fromiter(borrowed, bool)).any())

    def _unpaused_inrush(self) -> list[int]:
        """Where an inrush has not paused for over a cycle: an arc may have struck and gone out."""
        is_inrush = self._in("inrush")
        if not is_inrush.any() or self._signals.is_filtered:
            return []
        is_steady = is_inrush & (self._found.common_pause.least.max(axis=1) > SMALLEST_FAULT_PU)
        return [
            int(last) * HOP + SPAN_SAMPLES
            for first, last in runs(is_steady)
            if last - first > _SPANS // 2
        ]

    def _in(self, kind: Kind) -> Array:
        """Whether each span lies in an episode of this kind."""
        is_in = np.zeros(len(self._found.start), bool)
        for each in self.episodes:
            is_in |= self._found.within(each.start - HOP, each.end + HOP) & (each.kind == kind)
        return is_in

    def _fault_spans(self) -> list[tuple[int, int]]:
        found, signals, windows = self._found, self._signals, self._signals.windows
        if not (found.is_fault.any() or self._unsure):
            return []
        is_through, is_inrush = self._in("through-fault"), self._in("inrush")
        is_plain, is_centred = found.quietest.is_plain.min(axis=1), found.quietest.swings_both_ways
        distortion = windows.share(windows.distortion)[1 : len(is_plain) + 1]
        is_unsaturated = (distortion < DISTORTION / 3) | (
            is_centred & (distortion < 2 * DISTORTION)
        )
        is_sure = ~is_through & ~is_inrush
        if not signals.is_filtered:  # Behind a filter, saturation leaves a plain differential too.
            is_sure |= is_plain & (is_inrush | is_unsaturated)
        spans = [(a, b) for a, b in runs(found.is_fault).tolist() if is_sure[a:b].any()]

        # In one span, saturation may lack a pause or cancel a fault. Not so in most of several.
        for end in self._unsure * (not signals.is_filtered):
            late = self._spans_up_to(end)
            quietest = found.common_pause if is_inrush[late[-1]] else found.while_unsaturated
            least = quietest.least.max(axis=1)
            late = late[np.isfinite(least[late]) & (is_inrush | is_through)[late]][-2 * _SPANS :]
            shows = (least[late] > SMALLEST_FAULT_PU / 2) & (is_inrush | quietest.swings_both_ways)[
                late
            ]
            # CTs that saturate both ways do so in every line, and shorted turns spare one pair.
            sizes = quietest.size[late]
            is_of_one_limb = (
                sizes.min(axis=1) < sizes.max(axis=1) / 3 if len(sizes.T) > 1 else False
            )
            shows &= is_inrush[late] | ((quietest.surely[late] > 2 * IDLE_PU) & is_of_one_limb)
            if len(late) and shows.mean() > 0.5:
                earlier = np.flatnonzero(found.is_fault[: late[0]] & is_inrush[: late[0]])
                spans.append((int(np.append(earlier, late[shows])[0]), int(late[-1]) + 1))
        return spans

    def _add_fault(self, first: int, last: int) -> None:
        signals, found = self._signals, self._found
        sizes = np.nan_to_num(found.quietest.size[first:last])
        by_pair = sizes[np.nan_to_num(found.quietest.least[first:last]).max(axis=1).argmax()]
        # The pair that lacks the faulted limb shows least.
        where = f", most of it on limb {'CAB'[by_pair.argmin()]}" * (len(by_pair) > 1)
        start = first * HOP + _QUARTER
        self._findings.show(
            f"From {signals.at(start)}, {by_pair.max():.3g} pu enters the unit and does not leave "
            f"it{where}. It flows all through each cycle, as neither inrush nor the error of a "
            "saturated CT does."
        )
        kind: Kind = "unknown" if self._may_be_mismapped(first) else "internal-fault"
        self._replace_unknown(kind, first, last)

    def _replace_unknown(self, kind: Kind, first: int, last: int) -> None:
        """By one episode over some spans."""
        start, end = max(first * HOP - PER_CYCLE, 0), last * HOP + SPAN_SAMPLES + PER_CYCLE
        self.episodes = [each for each in self.episodes if each.kind not in ("unknown", kind)]
        self.episodes.append(episode_of(kind, self._signals, start, end))

    def _may_be_mismapped(self, first: int) -> bool:
        """A wrong mapping unbalances the sides too, from the first current on."""
        signals, balance = self._signals, self._balance
        if len(balance.measured) == 1:
            return False
        peaks = np.sort(np.abs(signals.lines).max(axis=0)[balance.columns].max(axis=1))
        is_off = (
            peaks[-2] > peaks[-1] / 3 and mismatch(signals.known, balance.residual) > RATIO_ERROR
        )
        if is_off and not (signals.is_told_by_load and first):
            refuse_mislabelled(signals.known * signals.signs, balance)
        at_first = np.sort(signals.windows.rms[0, balance.columns].max(axis=1))
        is_load = at_first[-2] > at_first[-1] / 10 or self._found.through.max() < FAULT_PU
        if is_suspect := not first and at_first[-1] < FAULT_PU and is_load:
            self._findings.show(
                "The sides disagree from the first cycle, at load current. Check the CT ratios, "
                "the channels, the tap and the vector group; if they are right, suspect shorted "
                "turns."
            )
        return bool(is_suspect)
