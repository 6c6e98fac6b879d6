"""What kind of event each episode of a record is, and the evidence for it.

The shape of the currents makes a first guess. The differential then decides, where every side is
measured. Voltages, the neutral and the unit's own protection can add to either.
"""

from dataclasses import replace

import numpy as np

from ampturn.records.arcs import STRIDE
from ampturn.records.bounds import lacks_start
from ampturn.records.differential import SPAN, Differential, steady_sinusoids
from ampturn.records.episodes import Episode, Kind, find_episodes, joined
from ampturn.records.fault_shape import fits_a_fault
from ampturn.records.findings import Findings
from ampturn.records.polarity import mismatch, refuse_mislabelled
from ampturn.records.protection import Protection
from ampturn.records.shapes import is_inrush, is_sinusoid
from ampturn.records.signals import Signals
from ampturn.records.thresholds import (
    CT_ERROR,
    DISTORTION,
    FAULT_PU,
    IDLE_PU,
    RATIO_ERROR,
    SIGMAS,
    SMALLEST_FAULT_PU,
    UNBALANCE,
)
from ampturn.records.waveform import HOP, PER_CYCLE, runs

_SPAN = SPAN * STRIDE
_DIPPED = 0.8
"""Of the voltage before. A load's step, even a large motor's start, leaves more."""
_BEYOND_BOLTED = 1.25
"""An earth fault can draw this much more than a bolted three-phase one."""


class Diagnosis:
    """`episodes` run in order of time. A record of nothing but load has none."""

    def __init__(self, signals: Signals, bolted_pu: float) -> None:
        self.signals, self.balance, self._bolted_pu = signals, signals.balance, bolted_pu
        self.findings = Findings()
        self.protection = Protection.of(signals.source.statuses)
        self.differential: Differential | None = None
        self.rules_out_inside = False
        """Whether the record shows that no fault lay inside the unit."""
        self.episodes = self._first_guess()
        has_differential = len(self.balance.measured) > 1 or not self.balance.unmeasured
        if has_differential and not self.findings.evidence:
            self._weigh_differential()
        if self.balance.unmeasured and not self.rules_out_inside:
            self.episodes = [self._seen_from_outside(each) for each in self.episodes]
        self._weigh_neutrals()
        self._weigh_protection()
        self.episodes.sort(key=lambda episode: episode.start)

    @property
    def stays_in_service(self) -> bool:
        """Whether load or voltage goes on for a cycle or more after the last episode."""
        signals = self.signals
        if self.episodes and len(signals.lines) - self.episodes[-1].end < 2 * PER_CYCLE:
            return False
        return bool(len(signals.windows.start) and signals.windows.level[-1] > IDLE_PU)

    def _first_guess(self) -> list[Episode]:
        signals, windows = self.signals, self.signals.windows
        if not len(windows.start):
            self.findings.show("The record holds no whole cycle, too little to tell the event by.")
            return [self._whole("unknown")]
        if np.abs(windows.mean).max() > max(2 * np.sqrt(2) * windows.level.max(), UNBALANCE):
            self.findings.show("The currents hardly alternate. Check the channels.")
            return [self._whole("unknown")]
        is_dipped = np.zeros(len(windows.start), bool)
        for voltage in signals.voltages_pu.values():
            lowest = np.abs(voltage.phasor).min(axis=1)
            is_dipped |= lowest < _DIPPED * np.fmax.accumulate(lowest)
        noise = signals.sampling.noise
        found = find_episodes(signals.lines, windows, self.balance.columns, noise, is_dipped)
        return [self._despite_holes(episode) for episode in found]

    def _despite_holes(self, episode: Episode) -> Episode:
        """A fault whose crests are clipped or missing has the marks of inrush."""
        first = self.signals.known[episode.start + HOP // 2 :][: 2 * PER_CYCLE]
        if episode.kind == "inrush" and lacks_start(episode, self.signals.lines, 1):
            self.findings.doubt("The record lacks the start of the inrush.")
        if episode.kind != "inrush" or not np.isnan(first).any():
            return episode
        line = np.abs(self.signals.lines[episode.rows]).max(axis=0).argmax()
        if fits_a_fault(first[:, line], self.signals.sampling.noise[line]):
            return replace(episode, kind="through-fault")
        self.findings.doubt("The first crests of the inrush lie in a hole, or are clipped.")
        return episode

    def _whole(self, kind: Kind, start: int = 0, end: int | None = None) -> Episode:
        own = self.signals.lines[start:end]
        peaks = np.abs(own).max(axis=0)
        lines = tuple(np.flatnonzero(peaks >= peaks.max() / 3).tolist())
        level = self.signals.windows.level[self.signals.windows.within(start, start + len(own))]
        highest = level.max() if len(level) else peaks.max() / np.sqrt(2)
        return Episode(kind, start, start + len(own), lines, float(highest))

    # Every side is measured, or at least two.

    def _weigh_differential(self) -> None:
        signals = self.signals
        found = self.differential = Differential.of(signals.known, self.balance, signals.sampling)
        if found is None:
            self.findings.doubt("The record is too short to rule out a fault inside the unit.")
            return
        unsure = self._unsure_ends(found)
        if self.balance.unmeasured and found.is_fault.any():
            self.findings.note(
                "The measured sides do not balance. The rest is taken to flow in "
                f"{self.balance.names(self.balance.unmeasured)}, which is not measured."
            )
            return
        self.episodes = joined([self._by_differential(each, found) for each in self.episodes])
        if self.balance.unmeasured:
            self.rules_out_inside = not unsure and "unknown" not in self._kinds
            self.episodes = [
                replace(each, kind="through-fault") if each.kind == "unknown" else each
                for each in self.episodes
            ]
            return
        if not self._find_fault_inside(found, unsure):
            self._find_the_rest(found)
            if unsure and "unknown" not in self._kinds:
                self.findings.doubt(
                    f"Up to {signals.at(unsure[-1])}, when the current last flows, saturation or "
                    "bad data could hide a small fault inside the unit."
                )
            elif "unknown" not in self._kinds:
                self.rules_out_inside = True
                self.findings.show(
                    "What enters the unit leaves it: in its last cycle with current, no "
                    f"differential of {SMALLEST_FAULT_PU:g} pu flows without a pause."
                )

    @property
    def _kinds(self) -> set[Kind]:
        return {episode.kind for episode in self.episodes}

    def _by_differential(self, episode: Episode, found: Differential) -> Episode:
        """A through-fault balances until a CT saturates. Inrush never does."""
        if self._passes_through(episode):
            if episode.kind == "inrush" and episode.current_pu < FAULT_PU:
                self.findings.show("An inrush passes through the unit, to another beyond it.")
                return replace(episode, kind="load")
            return replace(episode, kind="through-fault")
        if episode.kind == "inrush" or found.has_inrush(episode.start, episode.end):
            return replace(episode, kind="inrush")
        return replace(episode, kind="unknown")

    def _passes_through(self, episode: Episode) -> bool:
        """Whether the sides balance while the current first rises, or over the whole episode."""
        lines, pairs = self.signals.lines, self.balance.pairs
        rows = np.arange(episode.start, min(episode.start + 2 * PER_CYCLE, episode.end))
        earlier = np.where((rows < PER_CYCLE)[:, None], 0, lines[rows - PER_CYCLE])
        added = lines[rows] - earlier
        size, error = np.abs(added).max(axis=1), np.abs(added @ pairs).max(axis=1)
        risen = int(np.argmax(size > size.max() / 3)) + 1
        if episode.kind == "inrush":  # Load can outweigh an inrush, or start before it.
            peaks = np.sort(np.abs(lines[rows]).max(axis=0)[self.balance.columns].max(axis=1))
            is_heavy = peaks[-2:][0] > 2 * FAULT_PU and len(peaks) > 1
            return bool(is_heavy or error.max() < RATIO_ERROR * size.max())
        is_balanced = mismatch(lines[episode.rows], pairs) < UNBALANCE
        return bool(is_balanced or error[:risen].max() < UNBALANCE * size[:risen].max())

    def _unsure_ends(self, found: Differential) -> list[int]:
        """Where the current stops, or the record, with a fault inside not ruled out just before.

        Such a fault does not heal, so the last cycle of each stretch with current speaks for it.
        """
        signals, lag = self.signals, PER_CYCLE // 4
        # A CT's tail is no current, as it hardly changes.
        change = (
            np.abs(signals.lines[lag:] - signals.lines[:-lag]) - 2 * SIGMAS * signals.sampling.noise
        )
        flowing = np.flatnonzero(change.max(axis=1) > 2 * IDLE_PU)
        ends = flowing[np.diff(flowing, append=np.inf) > 2 * PER_CYCLE]
        borrowed = np.append(0, np.cumsum(signals.is_borrowed))
        is_clear = found.is_ruled_out & (borrowed[found.start + _SPAN] == borrowed[found.start])
        unsure = []
        for end in ends.tolist():
            # The poles open one by one, and a filter takes a cycle to let go.
            is_open = end + 2 * lag > len(signals.lines)
            last = end if is_open else end - lag - PER_CYCLE * signals.is_filtered
            spans = np.flatnonzero(found.start + _SPAN <= max(last + lag * is_open, _SPAN))[-3:]
            unsure += [end] * (not is_clear[spans].any())
        return unsure

    def _find_fault_inside(self, found: Differential, unsure: list[int]) -> bool:
        signals = self.signals
        middle = (found.start + _SPAN // 2 - PER_CYCLE // 2) // HOP
        windows = signals.windows
        is_unsaturated = windows.share(windows.distortion)[middle] < 2 * DISTORTION
        is_through, is_inrush = (
            np.any(
                [found.within(e.start - HOP, e.end + HOP) for e in self.episodes if e.kind == kind]
                or [middle < 0],
                axis=0,
            )
            for kind in ("through-fault", "inrush")
        )
        # In a filtered record, a saturated CT leaves a plain differential too.
        is_sure = found.is_plain & (~is_through | (is_unsaturated & ~signals.is_filtered))
        is_sure |= ~is_through & ~is_inrush
        inside = [(a, b) for a, b in runs(found.is_fault).tolist() if is_sure[a:b].any()]
        # In one span an inrush may lack a pause, or cancel a fault. Not so in most of several.
        for end in unsure:
            late = np.flatnonzero(is_inrush & (found.start + _SPAN < end) & ~np.isnan(found.least))
            late = late[-3 * PER_CYCLE // HOP :]
            if len(late) and np.median(found.least[late]) > SMALLEST_FAULT_PU / 2:
                inside.append((int(np.argmax(is_inrush & found.is_fault) or late[0]), late[-1] + 1))
        if not inside:
            return False

        first, last = min(inside)[0], max(last for _, last in inside)
        strongest = first + int(np.nanargmax(found.steady[first:last] * (1 + found.is_fault[first:last])))
        start, end = int(found.start[first]), int(found.start[last - 1]) + _SPAN
        kind = self._inside_kind(found, first, last)
        where = f", on limb {'ABC'[found.limb[strongest]]} most," * (self.balance.phases > 1)
        self.findings.show(
            f"From {signals.at(start)}, {found.steady[strongest]:.3g} pu{where} enters the unit and "
            "does not leave it. It flows all through each cycle, as neither inrush nor the error "
            "of a saturated CT does."
        )
        self.episodes = [each for each in self.episodes if each.kind != "unknown"]
        self.episodes.append(self._whole(kind, max(start - PER_CYCLE, 0), end + PER_CYCLE))
        return True

    def _inside_kind(self, found: Differential, first: int, last: int) -> Kind:
        """A wrong mapping unbalances the sides too, and so does inrush behind a filter."""
        signals = self.signals
        carried = np.sort(np.abs(signals.lines).max(axis=0)[self.balance.columns].max(axis=1))
        if (not signals.is_told_by_load or not first) and carried[-2:][0] > carried[-1] / 3:
            refuse_mislabelled(signals.known * signals.signs, self.balance)
        by_side = np.sort(signals.windows.rms[0, self.balance.columns].max(axis=1))
        is_shared = len(by_side) > 1 and by_side[-2] > by_side[-1] / 10
        if not first and by_side[-1] < FAULT_PU and (is_shared or found.through.max() < FAULT_PU):
            self.findings.show(
                "The sides disagree from the first cycle, at load current. Check the CT ratios, "
                "the channels, the tap and the vector group; if they are right, suspect shorted "
                "turns."
            )
            return "unknown"
        steady = found.steady[first:last]
        is_fading = np.nanmedian(steady[-len(steady) // 3 :]) < (1 - DISTORTION) * np.nanmax(steady)
        if signals.is_filtered and by_side[-1] < IDLE_PU and is_fading:
            self.findings.show("The filter has removed the harmonics that would tell inrush.")
            return "unknown"
        return "internal-fault"

    def _find_the_rest(self, found: Differential) -> None:
        """A differential that pauses or is brief, away from any episode that the lines show."""
        is_explained = np.zeros(len(found.waveform), bool)
        for each in self.episodes:
            end = None if each.kind == "inrush" else (each.end + 2 * PER_CYCLE) // STRIDE
            is_explained[max(each.start - PER_CYCLE, 0) // STRIDE : end] = True
        lag = PER_CYCLE // 4 // STRIDE
        change = np.abs(found.waveform[lag:] - found.waveform[:-lag]).max(axis=1)
        noise = self.signals.sampling.through(self.balance.pairs).noise.max()
        is_large = change > np.sqrt(2) * SMALLEST_FAULT_PU + 2 * SIGMAS * noise
        rows = np.flatnonzero(is_large & ~is_explained[lag:]) * STRIDE
        if len(rows) <= 2 * lag:  # A bad sample or two would leave as many.
            return
        start, end = max(int(rows[0]) - PER_CYCLE // 2, 0), int(rows[-1]) + PER_CYCLE
        if found.has_inrush(start, end):
            self.episodes.append(self._whole("inrush", start, end))
        elif self._follows_a_step(start, end):
            self.findings.note(f"At {self.signals.at(start)} a step of load saturated a CT.")
        else:
            self.findings.show(
                f"From {self.signals.at(rows[0])} the sides disagree, too briefly or too unevenly "
                "to tell why: an arc, an overexcited core or a bad CT."
            )
            self.episodes.append(self._whole("unknown", start, end))

    def _follows_a_step(self, start: int, end: int) -> bool:
        """Whether the load on two sides has just risen, and they agree again afterwards."""
        windows = self.signals.windows
        second = np.sort(windows.rms[:, self.balance.columns].max(axis=2))[:, -2:][:, 0]
        before, after = (second[np.clip(start // HOP + k, 0, len(second) - 1)] for k in (-24, 8))
        return bool(after > 2 * before + IDLE_PU and end < len(self.signals.lines))

    # Some side is not measured.

    def _seen_from_outside(self, episode: Episode) -> Episode:
        if reason := self._reason_to_suspect(episode):
            self.findings.show(reason)
            return replace(episode, kind="unknown")
        if episode.kind == "through-fault" and self._is_too_near(episode):
            self.findings.doubt(
                f"At {episode.current_pu:.3g} pu, the fault is nearer than the unit's own "
                "impedance allows. It lies inside the unit or behind the CTs, or their ratio is wrong."
            )
        return episode

    def _reason_to_suspect(self, episode: Episode) -> str | None:
        signals, balance = self.signals, self.balance
        if episode.kind == "unknown":
            return None if self.findings.evidence else "The current is distorted: by inrush or a saturated CT."
        lines = signals.lines[episode.rows]
        before = signals.windows.level[max(episode.start // HOP - 9, 0)]
        is_switched_on = before < IDLE_PU and episode.start > 0
        if episode.kind == "inrush":
            if len(lines) < 2 * _SPAN:
                return None
            least, most = steady_sinusoids(
                lines @ balance.pairs, signals.sampling.through(balance.pairs)
            )
            least, most = np.median(np.sort(least), axis=0), np.median(np.sort(most), axis=0)
            steady = least[len(least) // 2]
            is_uneven = is_switched_on and steady > SMALLEST_FAULT_PU / 2 and most[0] < steady / 2
            if steady > FAULT_PU or is_uneven:
                return f"Beneath the inrush, {steady:.2g} pu flows that is no balanced load."
            return None

        own = signals.windows.within(episode.start, episode.end)
        is_plain = is_sinusoid(signals.windows)[own]
        inrush = [k for k in episode.lines if not is_plain.any() and is_inrush(lines[:, k])]
        if inrush and is_switched_on:
            return f"{balance.lines_named(inrush)} carries inrush, and another line a fault."
        if signals.is_filtered and is_switched_on:
            level = signals.windows.level[own]
            if (
                len(level)
                and np.median(level[len(level) // 2 :]) < (1 - 2 * DISTORTION) * level.max()
            ):
                return "The current fades, and the filter has removed what would tell inrush."
        if is_plain.any():
            rows = signals.windows.start[own][is_plain] + PER_CYCLE // 2
            if mismatch(signals.lines[rows], balance.line_sums) > RATIO_ERROR / 2:
                return (
                    "The lines of a side do not sum to 0, though it has no earthed star point: an "
                    "earth fault inside the unit, an earthing transformer, a bad CT, or a vector "
                    "group that lacks its N."
                )
        return None

    def _is_too_near(self, episode: Episode) -> bool:
        """Whether more flows than the unit lets through, at the rated or the recorded voltage."""
        signals, balance = self.signals, self.balance
        if len(balance.terminals) != 2:
            return False
        voltage_pu, side = 1.0, balance.name(balance.measured[0])
        others_feed = any(balance.terminals[k].source is not False for k in balance.unmeasured)
        if side in signals.voltages_pu and not others_feed:
            during = signals.voltages_pu[side].within(episode.start, episode.end)
            highest = np.abs(signals.voltages_pu[side].phasor[during]).max(axis=1) / np.sqrt(2)
            voltage_pu = float(np.nanmin(highest, initial=1.0))
        return episode.current_pu > _BEYOND_BOLTED * self._bolted_pu * voltage_pu

    # Evidence beside the lines.

    def _weigh_neutrals(self) -> None:
        """What a star's lines bring in, its neutral must take out: restricted earth fault."""
        signals, balance = self.signals, self.balance
        for side in signals.source.neutrals_a:
            own = balance.design.terminal(side)
            shares = [t for t in balance.terminals if set(t.windings) & set(own.windings)]
            if len(shares) > 1 or len(signals.lines) < _SPAN:
                continue
            lines = balance.columns[signals.source.sides.index(side)]
            total, neutral = signals.known[:, lines].sum(axis=1), signals.neutral_pu(side)
            lost = total - np.sign(np.nansum(total * neutral) or 1) * neutral
            is_own = np.isin(np.arange(signals.lines.shape[1]), lines)[:, None]
            least = steady_sinusoids(lost[:, None], signals.sampling.through(is_own))[0][:, 0]
            through = signals.windows.level[: len(least)]
            is_fault = least > 2 * IDLE_PU + 4 * CT_ERROR * through
            is_fault &= is_sinusoid(signals.windows, 2)[: len(least)]
            if is_fault.any():
                start = int(is_fault.argmax()) * HOP
                self.findings.show(
                    f"From {signals.at(start)}, {least[is_fault].max():.2g} pu of the neutral's "
                    f"current of {side} is not in its lines: an earth fault in that winding."
                )
                self.episodes.append(self._whole("internal-fault", start))

    def _weigh_protection(self) -> None:
        protection = self.protection
        self.findings.evidence += [each.describe() for each in protection.operations[:8]]
        if protection.alarms:
            self.findings.doubt("The unit's own protection gave an alarm.")
        if "internal-fault" in self._kinds:
            return
        is_inrush_alone = self._kinds == {"inrush"}
        is_tripped = protection.tripped("differential")
        if protection.tripped("gas") or (
            is_tripped and not (self.rules_out_inside or is_inrush_alone)
        ):
            self.findings.show(
                "The unit's own protection tripped, so the fault counts as inside it."
            )
            faults = [each for each in self.episodes if each.kind in ("through-fault", "unknown")]
            self.episodes = [each for each in self.episodes if each not in faults[-1:]]
            self.episodes.append(
                replace(faults[-1], kind="internal-fault")
                if faults
                else self._whole("internal-fault")
            )
        elif is_tripped:
            self.findings.doubt(
                "The differential protection tripped, though the currents show no fault inside the "
                "unit. It may have tripped wrongly, or on a fault too small to see."
            )
