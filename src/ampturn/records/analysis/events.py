"""What happened in a record, and the coil currents that it implies."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from ampturn.records.analysis.balance import Balance
from ampturn.records.analysis.bounds import lacks_start
from ampturn.records.analysis.cases import Flow
from ampturn.records.analysis.diagnosis import Diagnosis
from ampturn.records.analysis.duty import Duty, fault_duty
from ampturn.records.analysis.episodes import KINDS, Episode, Kind, episode_of, joined
from ampturn.records.analysis.findings import Findings
from ampturn.records.analysis.flows import Waveforms
from ampturn.records.analysis.signals import Signals
from ampturn.records.analysis.thresholds import FAULT_PU
from ampturn.records.channels import LineCurrents
from ampturn.records.waveform import PER_CYCLE
from ampturn.results import Array

_DESCRIBED = 6
_WORDS: dict[Kind, str] = {
    "through-fault": "a fault current: more than any load, or risen out of balance",
    "inrush": "inrush: one-sided crests, with even harmonics in every cycle and an offset that "
    "outlasts any saturated CT's",
}


@dataclass(frozen=True, eq=False)
class Event:
    kind: Kind
    """That of the most serious episode."""
    waveforms: Waveforms
    balance: Balance
    duty: Duty
    findings: Findings
    rules_out_inside: bool
    """Whether the currents, or a differential that did not trip, show no fault inside the unit."""
    protection_operated: bool
    stays_in_service: bool
    outlasts_record: bool
    """Whether a fault flows at either end, so that its duration and I²t are lower bounds."""
    cases: tuple[Flow, ...] = ()
    """Every way that the currents may have flowed. The worst is the top of the range."""
    least: tuple[Flow, ...] = ()
    """What surely flowed, where that is less."""

    @property
    def episodes(self) -> list[Episode]:
        return self.waveforms.episodes

    @property
    def sides(self) -> tuple[str, ...]:
        return self.waveforms.signals.source.sides

    @property
    def frequency_hz(self) -> float:
        return self.waveforms.signals.source.frequency_hz

    @property
    def time_s(self) -> Array:
        return self.waveforms.signals.time_s

    def time_of(self, sample: int) -> float:
        """A fault that the record ends in may be carried on past it."""
        return float(self.time_s[min(sample, len(self.time_s) - 1)])

    def at_tap(self, balance: Balance) -> Event:
        """The same event, with its flows at that balance's tap."""
        findings = replace(self.findings, notes=list(self.findings.notes))
        cases, least = self.waveforms.flows(balance, findings.notes)
        return replace(self, balance=balance, findings=findings, cases=(*cases,), least=(*least,))


def analyse(
    lines: LineCurrents,
    balance: Balance,
    bolted_pu: float,
    kind: Kind | None = None,
    weakest_pu: float = np.inf,
) -> Event:
    """Tell what the line currents show, unless a user has given its `kind`.

    `bolted_pu` is the current of a bolted fault from an infinite bus, and `weakest_pu` the least
    between any two sides.
    """
    findings = Findings()
    signals = Signals.of(lines, balance, findings)
    diagnosis = Diagnosis(signals, bolted_pu, weakest_pu)
    episodes = diagnosis.episodes
    findings.evidence += [*_described(episodes, signals), *diagnosis.findings.evidence]
    findings.notes += diagnosis.findings.notes
    if kind is None:
        findings.doubts += diagnosis.findings.doubts
    else:
        findings.show(f"A user has classed the event as {kind}.")
        episodes = _as_classed(episodes, kind, signals)

    waveforms = Waveforms.of(diagnosis, episodes, bolted_pu, findings)
    faults = [each for each in episodes if each.kind in ("through-fault", "unknown")]
    outlasts = any(each.current_pu > FAULT_PU and _is_unfinished(each, signals) for each in faults)
    if outlasts:
        findings.note("The fault outlasts the record, so its duration and I²t are lower bounds.")
    protection = diagnosis.protection
    is_untripped = protection.watches_inside and not protection.tripped("differential")
    return Event(
        kind or max((each.kind for each in episodes), key=KINDS.index, default="load"),
        waveforms,
        balance,
        _duty(waveforms.hottest, faults, signals),
        findings,
        rules_out_inside=diagnosis.rules_out_inside or is_untripped or kind is not None,
        protection_operated=kind is None and protection.has_operated,
        stays_in_service=diagnosis.stays_in_service,
        outlasts_record=outlasts,
    )


def _as_classed(episodes: list[Episode], kind: Kind, signals: Signals) -> list[Episode]:
    """A user's class settles where a current flowed. It does not make its forces go away."""

    def classed(episode: Episode) -> Episode:
        is_heavy = episode.kind != "inrush" and episode.current_pu > FAULT_PU
        if kind == "load" and episode.kind == "inrush":
            return episode
        if is_heavy and (kind == "load" or (kind, episode.kind) == ("inrush", "through-fault")):
            return replace(episode, kind="through-fault")
        return replace(episode, kind=kind)

    return joined([classed(each) for each in episodes or [episode_of("load", signals)]])


def _described(episodes: list[Episode], signals: Signals) -> list[str]:
    sentences = [
        f"From {signals.at(each.start)} to {signals.time_s[each.end - 1]:.3f} s, "
        f"{signals.balance.lines_named(each.lines)} {'carry' if each.lines[1:] else 'carries'} "
        f"{each.current_pu:.3g} pu of {_WORDS[each.kind]}."
        for each in episodes
        if each.kind in _WORDS
    ]
    if not episodes:
        level = signals.windows.level.max()
        return [f"No line carries more than {level:.2g} pu, and none rises out of balance."]
    return sentences[:_DESCRIBED]


def _is_unfinished(fault: Episode, signals: Signals) -> bool:
    has_no_end = len(signals.lines) - fault.end < PER_CYCLE // 2
    return has_no_end or lacks_start(fault, signals)


def _duty(lines: Array, faults: list[Episode], signals: Signals) -> Duty:
    """A relay's through-fault monitor counts neither load, inrush nor a fault inside the unit."""
    rated_a, frequency_hz = signals.balance.rated_a, signals.source.frequency_hz
    level = signals.windows.level
    if not faults:
        return Duty(float(level.max(initial=0)), 0.0, np.zeros(len(rated_a)))
    around = (lines[max(each.start - PER_CYCLE, 0) : each.end + PER_CYCLE] for each in faults)
    return reduce(Duty.plus, (fault_duty(part, rated_a, frequency_hz) for part in around))
