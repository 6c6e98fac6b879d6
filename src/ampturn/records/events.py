"""What happened in a record, and the coil currents that it implies."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from ampturn.records import cases
from ampturn.records.balance import Balance
from ampturn.records.bounds import Bounds
from ampturn.records.cases import Flow
from ampturn.records.channels import LineCurrents
from ampturn.records.diagnosis import Diagnosis
from ampturn.records.duty import Duty, fault_duty
from ampturn.records.episodes import KINDS, Episode, Kind
from ampturn.records.findings import Findings
from ampturn.records.polarity import mismatch
from ampturn.records.shapes import load_at, sinusoids
from ampturn.records.signals import Signals
from ampturn.records.thresholds import CT_ERROR, FAULT_PU
from ampturn.records.waveform import HOP, PER_CYCLE
from ampturn.results import Array

_BALANCED = CT_ERROR / 6
"""A residual under this share of the current is only noise."""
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
    episodes: list[Episode]
    balance: Balance
    time_s: Array
    line_currents_a: Array
    """(samples, sides × phases) as measured, on the even grid of `time_s`; NaN where bad."""
    duty: Duty
    cases: tuple[Flow, ...]
    """Every way that the currents may have flowed. The worst is the top of the range."""
    least: tuple[Flow, ...]
    """What surely flowed, where that is not the one case."""
    findings: Findings
    rules_out_inside: bool
    """Whether the currents, or a differential that did not trip, show no fault inside the unit."""
    stays_in_service: bool
    outlasts_record: bool
    """Whether the fault still flows at either end, so that its duration and I²t are lower bounds."""

    @property
    def sides(self) -> tuple[str, ...]:
        return tuple(map(self.balance.name, self.balance.measured))


def analyse(
    lines: LineCurrents, balance: Balance, bolted_pu: float, kind: Kind | None = None
) -> Event:
    """Tell what the line currents show, unless a user has given its `kind`; and find the flows.

    `bolted_pu` is the current of a bolted fault from an infinite bus.
    """
    findings = Findings()
    signals = Signals.of(lines, balance, findings)
    diagnosis = Diagnosis(signals, bolted_pu)
    episodes = diagnosis.episodes
    findings.evidence += [*_described(episodes, signals), *diagnosis.findings.evidence]
    findings.notes += diagnosis.findings.notes
    if kind is None:
        findings.doubts += diagnosis.findings.doubts
    else:
        findings.show(f"A user has classed the event as {kind}.")
        whole = Episode(kind, 0, len(signals.lines), (), 0.0)
        episodes = [replace(e, kind=kind) for e in episodes if e.kind != "load"] or [whole]

    flows = _Flows(signals, diagnosis, episodes, bolted_pu, findings)
    faults = [each for each in episodes if each.kind in ("through-fault", "unknown")]
    outlasts = any(_is_unfinished(each, signals) for each in faults)
    if outlasts:
        findings.note("The fault outlasts the record, so its duration and I²t are lower bounds.")
    protection = diagnosis.protection
    return Event(
        max((each.kind for each in episodes), key=KINDS.index, default="load"),
        episodes,
        balance,
        signals.time_s,
        signals.recorded * (signals.signs * balance.rated_a),
        _duty(flows.hottest, faults, signals),
        tuple(flows.cases),
        tuple(flows.least),
        findings,
        diagnosis.rules_out_inside
        or kind is not None
        or (protection.watches_inside and not protection.tripped("differential")),
        diagnosis.stays_in_service,
        outlasts,
    )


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
    is_on_at_first = not fault.start and np.abs(signals.lines[0]).max() > np.sqrt(2) * FAULT_PU
    return bool(is_on_at_first or len(signals.lines) - fault.end < PER_CYCLE // 2)


def _duty(lines: Array, faults: list[Episode], signals: Signals) -> Duty:
    """A relay's through-fault monitor counts neither load, inrush nor a fault inside the unit."""
    rated_a, frequency_hz = signals.balance.rated_a, signals.source.frequency_hz
    level = signals.windows.level
    if not faults:
        return Duty(float(level.max(initial=0)), 0.0, np.zeros(len(rated_a)))
    around = (lines[max(each.start - PER_CYCLE, 0) : each.end + PER_CYCLE] for each in faults)
    return reduce(Duty.plus, (fault_duty(part, rated_a, frequency_hz) for part in around))


class _Flows:
    """The coil currents of a record's episodes."""

    def __init__(
        self,
        signals: Signals,
        diagnosis: Diagnosis,
        episodes: list[Episode],
        bolted_pu: float,
        findings: Findings,
    ) -> None:
        self._signals, self._balance, self._notes = signals, signals.balance, findings.notes
        self._diagnosis = diagnosis
        bounds = Bounds(signals.known.copy(), self._balance, signals.sampling, bolted_pu, findings)
        for episode in episodes:
            if episode.kind in ("through-fault", "unknown") and len(signals.windows.start):
                self._bound(bounds, episode)
        top = np.where(np.isnan(bounds.top), signals.lines, bounds.top)
        self._blind = sorted(bounds.blind_stars | self._blind_stars())

        inrushes = [each for each in episodes if each.kind == "inrush"]
        inside = [each for each in episodes if each.kind in ("internal-fault", "unknown")]
        through = top.copy() if inrushes or inside else top
        for episode in inrushes:
            # With load before it, the inrush may be that of another unit beyond this one.
            if not self._balance.unmeasured or self._load_before(episode) is None:
                through[episode.rows] = 0
        self.hottest, self.cases = top, self._through(through)
        self.least = self.cases[:1]
        if bounds.is_estimate:
            seen = np.where(np.isnan(signals.known).any(axis=1, keepdims=True), 0, signals.known)
            scale = np.sqrt(0.5) if signals.is_filtered and not signals.source.is_filtered else 1
            self.least = self._through(seen * scale * (through != 0), [])[:1]
        for rows, lines in bounds.worst_angles:
            other = np.pad(through, ((0, max(rows.stop - len(through), 0)), (0, 0)))
            other[rows] = lines
            self.cases += self._through(other)
            self.hottest = max(self.hottest, other, key=np.linalg.norm)
        if inrushes:
            self.cases += (own := self._inrush(top, inrushes))
            self.least += own
        if inside:
            self._notes.append(
                "The lines do not give the currents inside the windings, so the worst case is "
                "given: each side's current through its whole winding. Shorted turns carry more."
            )
            self.cases += cases.each_side_alone(self._balance, _only(top, inside))
        if len(self.cases) == len(self.least) and not bounds.is_estimate:
            self.least = []

    def _bound(self, bounds: Bounds, episode: Episode) -> None:
        signals, balance, found = self._signals, self._balance, self._diagnosis.differential
        load = self._load_before(episode)
        load = np.zeros(len(balance.rated_a)) if load is None else load
        if signals.is_filtered:
            return bounds.raise_filtered(episode, signals.windows, load)
        is_shared = found is not None and episode.kind == "through-fault"
        if found is not None and balance.unmeasured:
            is_shared &= not found.is_fault[found.within(episode.start, episode.end)].any()
        agree = found is not None and found.is_quiet(episode.start, episode.end)
        sums = balance.checks if is_shared else balance.line_sums
        return bounds.raise_fault(episode, sums, agree and len(balance.measured) > 1, load)

    def _load_before(self, episode: Episode) -> Array | None:
        cycles = 2 if self._signals.is_filtered else 1
        window = (episode.start - cycles * PER_CYCLE) // HOP - 1
        return load_at(self._signals.windows, window if window > 0 or episode.start < PER_CYCLE else 0)

    def _blind_stars(self) -> set[int]:
        names = self._signals.source.without_zero_sequence
        return {k for k in self._balance.stars if self._balance.name(k) in names and self._balance.terminals[k].earthed}

    def _through(self, lines: Array, notes: list[str] | None = None) -> list[Flow]:
        signals, balance = self._signals, self._balance
        notes = self._notes if notes is None else notes
        left = mismatch(lines, balance.residual) if len(balance.measured) > 1 else 1
        found: list[Flow] = []
        if len(balance.measured) > 1 and (not balance.unmeasured or self._diagnosis.rules_out_inside):
            found += cases.through_cases(balance, lines, notes, project=True)
            self._note_balance(lines, left, notes)
        if not found or (balance.unmeasured and left > _BALANCED):
            if found:
                notes.append(
                    f"That residual may instead flow in {balance.names(balance.unmeasured)}, which "
                    "is not measured, so each disk has the worse of the two. Map that side to tell."
                )
            elif signals.other_signs:
                notes.append("Either CT polarity is possible, so the worse is given.")
            turned = [lines] + [lines * signs for signs in signals.other_signs if not found]
            found += [c for each in turned for c in cases.through_cases(balance, each, notes)]
        stars = self._blind + balance.hidden_stars * (left > 2 * CT_ERROR)
        if stars:
            load = load_at(signals.windows, 0)
            steady = 0.0 if load is None else sinusoids(load, len(lines)) * (lines != 0)
            found += cases.hidden_earth_faults(balance, stars, lines, steady, notes)
        return found

    def _note_balance(self, lines: Array, left: float, notes: list[str]) -> None:
        signals, balance = self._signals, self._balance
        size = np.einsum("nc,nc->c", lines, lines)[balance.columns].max(axis=1)
        if not size.any():
            return
        notes.append(
            f"The sides balance to {left * np.sqrt(2):.1%}. The one that shows more is believed."
        )
        side, signs = int(size.argmax()), signals.signs[:: balance.phases]
        faces_away = (signs != signs[side]) & (size > CT_ERROR**2 * size.max())
        if turned := np.compress(faces_away, balance.measured).tolist():
            told_by = "the load before the event" if signals.is_told_by_load else "the best balance"
            notes.append(
                f"By {told_by}, the CTs of {balance.names(turned)} face the other way from those "
                f"of {balance.name(balance.measured[side])}."
            )

    def _inrush(self, lines: Array, episodes: list[Episode]) -> list[Flow]:
        balance, by_side = self._balance, dict[int, list[Episode]]()
        for episode in episodes:
            strongest = np.abs(lines[episode.rows]).max(axis=0).argmax() // balance.phases
            by_side.setdefault(balance.measured[strongest], []).append(episode)
        return [
            cases.inrush_case(balance, _only(lines, own), side, self._notes)
            for side, own in by_side.items()
        ]


def _only(lines: Array, episodes: list[Episode]) -> Array:
    kept = np.zeros_like(lines)
    for episode in episodes:
        kept[episode.rows] = lines[episode.rows]
    return kept
