"""What kind of event each episode of a record is, and the evidence for it.

The shape of the currents makes a first guess. The differential then decides, where every side is
measured. Voltages, the neutral and the unit's own protection can add to either.
"""

from dataclasses import replace

import numpy as np

from ampturn.records.analysis.arcs import thinned
from ampturn.records.analysis.bounds import lacks_start
from ampturn.records.analysis.differential import SPAN_SAMPLES, Differential
from ampturn.records.analysis.episodes import Episode, Kind, episode_of, find_episodes
from ampturn.records.analysis.fault_shape import fits_a_fault
from ampturn.records.analysis.findings import Findings
from ampturn.records.analysis.inside import Inside
from ampturn.records.analysis.outside import seen_from_outside
from ampturn.records.analysis.pauses import Quietest
from ampturn.records.analysis.protection import Protection
from ampturn.records.analysis.shapes import is_sinusoid
from ampturn.records.analysis.signals import Signals
from ampturn.records.analysis.thresholds import (
    CT_ERROR,
    FAULT_PU,
    IDLE_PU,
    UNBALANCE,
)
from ampturn.records.waveform import HOP, PER_CYCLE

_WEAK_SIDE = 1.4
"""So 70 % of a bolted fault between any two sides counts as a fault, however small that is."""
_DIPPED = 0.8
"""Of the voltage before. A load's step, even a large motor's start, leaves more."""


class Diagnosis:
    """`episodes` run in order of time. A record of nothing but load has none."""

    def __init__(self, signals: Signals, bolted_pu: float, weakest_pu: float) -> None:
        self.signals, self.balance = signals, signals.balance
        self.findings = Findings()
        self.protection = Protection.of(signals.source.statuses)
        self.differential: Differential | None = None
        self.rules_out_inside = False
        """Whether the record shows that no fault lay inside the unit."""
        self.episodes = self._first_guess(min(bolted_pu, _WEAK_SIDE * weakest_pu))
        if not self.findings.evidence:  # Else the record is no waveform to judge by.
            if len(self.balance.measured) > 1 or not self.balance.unmeasured:
                self._weigh_differential()
            if self.balance.unmeasured and not self.rules_out_inside:
                self.episodes = [
                    seen_from_outside(each, signals, bolted_pu, self.findings)
                    for each in self.episodes
                ]
        self._weigh_neutrals()
        self._weigh_protection()
        self.episodes.sort(key=lambda episode: episode.start)

    @property
    def stays_in_service(self) -> bool:
        """Whether load, inrush or the rated voltage goes on after the last fault."""
        signals = self.signals
        faults = [each for each in self.episodes if each.kind not in ("inrush", "load")]
        if not len(signals.windows.start) or any(
            len(signals.lines) - each.end < 2 * PER_CYCLE for each in faults
        ):
            return False
        levels = [voltage.level[-1] for voltage in signals.voltages_pu.values()]
        # A VT on the system's side of the breaker stays live, so it takes two sides to tell.
        is_live = len(levels) > 1 and min(levels) > _DIPPED
        return bool(is_live or signals.windows.level[-1] > IDLE_PU)

    def _first_guess(self, bolted_pu: float) -> list[Episode]:
        signals, windows = self.signals, self.signals.windows
        if not len(windows.start):
            self.findings.show("The record holds no whole cycle, too little to tell the event by.")
            return [episode_of("unknown", signals)]
        if np.abs(windows.mean).max() > max(2 * np.sqrt(2) * windows.level.max(), UNBALANCE):
            self.findings.show("The currents hardly alternate. Check the channels.")
            return [episode_of("unknown", signals)]
        is_dipped = np.zeros(len(windows.start), bool)
        for voltage in signals.voltages_pu.values():
            lowest = np.abs(voltage.phasor).min(axis=1)
            is_dipped |= lowest < _DIPPED * np.fmax.accumulate(lowest)
        found = find_episodes(signals, is_dipped, bolted_pu)
        return [self._despite_holes(episode) for episode in found]

    def _despite_holes(self, episode: Episode) -> Episode:
        """A fault whose crests are clipped or missing has the marks of inrush."""
        first = self.signals.known[episode.start + HOP // 2 :][: 2 * PER_CYCLE]
        if episode.kind == "inrush" and lacks_start(episode, self.signals):
            self.findings.doubt("The record lacks the start of the inrush.")
        if episode.kind != "inrush" or not np.isnan(first).any():
            return episode
        line = np.abs(self.signals.lines[episode.rows]).max(axis=0).argmax()
        if fits_a_fault(first[:, line], self.signals.sampling.noise[line]):
            return replace(episode, kind="through-fault")
        self.findings.doubt("The first crests of the inrush lie in a hole, or are clipped.")
        return episode

    def _weigh_differential(self) -> None:
        signals, balance = self.signals, self.balance
        found = self.differential = Differential.of(signals.known, balance, signals.sampling)
        if found is None:
            self.findings.doubt("The record is too short to rule out a fault inside the unit.")
        elif balance.unmeasured and found.is_fault.any():
            self.findings.note(
                "The measured sides do not balance. The rest is taken to flow in "
                f"{balance.names(balance.unmeasured)}, which is not measured."
            )
        else:
            inside = Inside(signals, found, self.episodes, self.findings)
            if not balance.unmeasured:
                inside.conclude()
            self.episodes, self.rules_out_inside = inside.episodes, inside.is_ruled_out
        if signals.is_filtered and "inrush" in self._kinds:
            self.findings.doubt("The filter has removed what would tell inrush from a fault.")

    @property
    def _kinds(self) -> set[Kind]:
        return {episode.kind for episode in self.episodes}

    def _weigh_neutrals(self) -> None:
        """What a star's lines bring in, its neutral must take out: restricted earth fault."""
        signals, balance = self.signals, self.balance
        for side in signals.source.neutrals_a:
            own = balance.design.terminal(side)
            shares = [t for t in balance.terminals if set(t.windings) & set(own.windings)]
            if len(shares) > 1 or len(signals.lines) < SPAN_SAMPLES:
                continue
            lines = balance.columns[signals.source.sides.index(side)]
            total, neutral = signals.known[:, lines].sum(axis=1), signals.neutral_pu(side)
            if not np.nanmax(np.abs(neutral), initial=0) > IDLE_PU:
                if np.nanmax(np.abs(total)) > FAULT_PU:
                    self.findings.note(f"The neutral of {side} shows nothing. Its CT may be dead.")
                continue
            lost = total - np.sign(np.nansum(total * neutral) or 1) * neutral
            is_own = np.isin(np.arange(signals.lines.shape[1]), lines)[:, None]
            least = Quietest.of(thinned(lost[:, None]), signals.sampling.through(is_own)).surely
            through = signals.windows.level[: len(least)]
            is_fault = least > 2 * IDLE_PU + CT_ERROR * through
            is_fault &= is_sinusoid(signals.windows, 2)[: len(least)]
            if is_fault.any():
                start = int(is_fault.argmax()) * HOP
                self.findings.show(
                    f"From {signals.at(start)}, {least[is_fault].max():.2g} pu of the neutral's "
                    f"current of {side} is not in its lines: an earth fault in that winding."
                )
                self.episodes.append(episode_of("internal-fault", signals, start))

    def _weigh_protection(self) -> None:
        protection = self.protection
        firsts = {each.role: each for each in reversed(protection.operations)}.values()
        shown = [
            e for e in protection.operations if e.role in ("gas", "differential") or e in firsts
        ]
        self.findings.evidence += [each.describe() for each in shown[:8]]
        if protection.alarms:
            self.findings.doubt("The unit's own protection gave an alarm.")
        if "internal-fault" in self._kinds:
            return
        if (
            protection.tripped("trip")
            and not self.stays_in_service
            and self._kinds <= {"load", "inrush"}
        ):
            self.findings.doubt("Protection tripped the unit, and the currents do not show why.")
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
                else episode_of("internal-fault", self.signals)
            )
        elif is_tripped:
            self.findings.doubt(
                "The differential protection tripped, though the currents show no fault inside the "
                "unit. It may have tripped wrongly, or on a fault too small to see."
            )
