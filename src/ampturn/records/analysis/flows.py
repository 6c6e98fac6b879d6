"""From a record's episodes to every way in which their currents may have flowed in the coils."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ampturn.records.analysis import cases
from ampturn.records.analysis.balance import Balance
from ampturn.records.analysis.bounds import Bounds
from ampturn.records.analysis.cases import Flow
from ampturn.records.analysis.diagnosis import Diagnosis
from ampturn.records.analysis.episodes import Episode
from ampturn.records.analysis.findings import Findings
from ampturn.records.analysis.polarity import mismatch
from ampturn.records.analysis.shapes import load_at, sinusoids
from ampturn.records.analysis.signals import Signals
from ampturn.records.analysis.thresholds import CT_ERROR, FAULT_PU
from ampturn.records.waveform import HOP, PER_CYCLE
from ampturn.results import Array

_CREST_OVER_FUNDAMENTAL = 2.5
"""Of an inrush that flows for 140° of each cycle. Only small ones are narrower."""
_HIGHEST_INRUSH = 0.55
"""Of a bolted fault's highest crest. A saturated limb has twice the leakage reactance or more."""
_BALANCED = CT_ERROR / 6
"""A residual under this share of the current is only noise."""


@dataclass(frozen=True, eq=False)
class Waveforms:
    """The line currents to believe, as (samples, channels) per unit. No tap has been applied."""

    signals: Signals
    episodes: list[Episode]
    top: Array
    others: list[Array]
    """What else may have flowed, and been worse."""
    surely: Array | None
    """The least that flowed, where `top` is an estimate."""
    blind_stars: list[int]
    may_pass_through: list[Episode]
    """The inrushes that may instead be a current through the unit."""
    is_all_measured: bool
    """Whether the measured sides carry it all, so that what they differ by is error."""

    @classmethod
    def of(
        cls, diagnosis: Diagnosis, episodes: list[Episode], bolted_pu: float, findings: Findings
    ) -> Waveforms:
        signals, balance = diagnosis.signals, diagnosis.balance
        bounds = Bounds(signals.known.copy(), signals, bolted_pu, findings)
        for episode in episodes:
            if episode.kind in ("through-fault", "unknown") and len(signals.windows.start):
                _bound(bounds, episode, diagnosis)
        top, surely, others = bounds.top, None, []
        if np.isnan(top.sum()):
            top = np.where(np.isnan(top), signals.lines, top)
        inrushes = [each for each in episodes if each.kind == "inrush" and signals.is_filtered]
        for episode in inrushes:
            top[episode.rows] *= _CREST_OVER_FUNDAMENTAL
        if bounds.is_estimate or inrushes:
            surely = np.where(np.isnan(signals.known).any(axis=1, keepdims=True), 0, signals.known)
            if signals.is_filtered and not signals.source.is_filtered:
                surely /= np.sqrt(2)  # That it is scaled to RMS is a guess.
        for rows, lines in bounds.worst_angles:
            others.append(np.pad(top, ((0, max(rows.stop - len(top), 0)), (0, 0))))
            others[-1][rows] = lines
        blind = bounds.blind_stars | {
            k
            for k in balance.stars
            if balance.terminals[k].earthed
            and balance.name(k) in signals.source.without_zero_sequence
            and not {*balance.columns[balance.measured.index(k)]} & {*signals.source.without_ct}
        }
        is_all = len(balance.measured) > 1 and (
            not balance.unmeasured or diagnosis.rules_out_inside
        )
        # With load before it, an inrush may be that of another unit beyond this one.
        highest_pu = 2 * np.sqrt(2) * max(_HIGHEST_INRUSH * bolted_pu, FAULT_PU)
        passing = [
            each
            for each in episodes
            if not is_all
            and (
                _load_before(each, signals) is not None or np.abs(top[each.rows]).max() > highest_pu
            )
        ]
        return cls(signals, episodes, top, others, surely, sorted(blind), passing, is_all)

    @property
    def hottest(self) -> Array:
        return max([self.top, *self.others], key=np.linalg.norm) if self.others else self.top

    def flows(self, balance: Balance, notes: list[str]) -> tuple[list[Flow], list[Flow]]:
        """At a balance's tap: every case, and what surely flowed if that is less."""
        inrushes = [each for each in self.episodes if each.kind == "inrush"]
        inside = [each for each in self.episodes if each.kind in ("internal-fault", "unknown")]
        own = [each for each in inrushes if each not in self.may_pass_through]
        rows = {each: self._magnetising_rows(each, each in own) for each in inrushes}
        rescaled = self.signals.balance.rated_a / balance.rated_a

        def through(lines: Array, notes: list[str]) -> list[Flow]:
            lines = lines * rescaled
            for episode in own:
                lines[rows[episode]] = 0
            return self._through(balance, lines, notes)

        found = through(self.top, notes)
        least = found[:1] if self.surely is None else through(self.surely, [])[:1]
        found += [flow for lines in self.others for flow in through(lines, [])]
        by_side: dict[int, list[Array]] = {}
        for episode in inrushes:
            strongest = np.abs(self.top[episode.rows]).max(axis=0).argmax() // balance.phases
            by_side.setdefault(balance.measured[strongest], []).append(rows[episode])
        for side, its_rows in by_side.items():
            found.append(
                cases.inrush_case(balance, _only(self.top, its_rows) * rescaled, side, notes)
            )
            least.append(found[-1])
        if inside:
            notes.append(
                "The lines do not give the currents inside the windings, so the worst case is "
                "given: each side's current through its whole winding. Shorted turns carry more."
            )
            found += cases.each_side_alone(
                balance, _only(self.top, [each.rows for each in inside]) * rescaled
            )
        return found, [] if least == found else least

    def _magnetising_rows(self, inrush: Episode, is_own: bool) -> Array:
        """Those of an inrush, and of the small currents round it; but none of any fault."""
        is_in = np.zeros(len(self.top), bool)
        is_in[inrush.start : None if is_own else inrush.end] = True
        is_in[: inrush.start] = is_own and _load_before(inrush, self.signals) is None
        for each in self.episodes:
            if each.kind in ("through-fault", "unknown"):
                is_in[max(each.start - HOP, 0) : each.end + PER_CYCLE] = False
            elif each.kind == "inrush" and each != inrush:
                is_in[each.rows] = False
        return np.flatnonzero(is_in)

    def _through(self, balance: Balance, lines: Array, notes: list[str]) -> list[Flow]:
        signals, found = self.signals, list[Flow]()
        # A zero sequence that no winding returns is the fault's own, if that lies inside.
        is_sound = all(each.kind != "internal-fault" for each in self.episodes)
        left = mismatch(lines, balance.residual) if len(balance.measured) > 1 else 1
        if self.is_all_measured:
            found += cases.through_cases(balance, lines, notes, True, is_sound)
            self._note_balance(balance, lines, left, notes)
        if not found or (balance.unmeasured and left > _BALANCED):
            if found:
                notes.append(
                    f"That residual may instead flow in {balance.names(balance.unmeasured)}, which "
                    "is not measured, so each disk has the worse of the two. Map that side to tell."
                )
            elif signals.other_signs:
                notes.append("Either CT polarity is possible, so the worse is given.")
            turned = [lines] + [lines * signs for signs in signals.other_signs if not found]
            found += [
                c
                for each in turned
                for c in cases.through_cases(balance, each, notes, False, is_sound)
            ]
        if stars := self.blind_stars + balance.hidden_stars * (not self.is_all_measured):
            load = load_at(signals.windows, 0)
            steady = 0.0 if load is None else sinusoids(load, len(lines)) * (lines != 0)
            found += cases.hidden_earth_faults(balance, stars, lines, steady, notes)
        return found

    def _note_balance(self, balance: Balance, lines: Array, left: float, notes: list[str]) -> None:
        signals = self.signals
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


def _bound(bounds: Bounds, episode: Episode, diagnosis: Diagnosis) -> None:
    signals, balance, found = diagnosis.signals, diagnosis.balance, diagnosis.differential
    load = _load_before(episode, signals)
    load = np.zeros(len(balance.rated_a)) if load is None else load
    if signals.is_filtered:
        return bounds.raise_filtered(episode, signals.windows, load)
    if found is None or len(balance.measured) == 1 or episode.kind == "unknown":
        return bounds.raise_fault(episode, balance.line_sums, False, load)
    # What never pauses is no CT's error, but the current of a side that is not measured.
    is_elsewhere = (
        balance.unmeasured and found.is_fault[found.within(episode.start, episode.end)].any()
    )
    sums = balance.line_sums if is_elsewhere else balance.checks
    is_checked = not signals.is_borrowed[episode.rows].any()
    return bounds.raise_fault(
        episode, sums, is_checked and found.is_quiet(episode.start, episode.end), load
    )


def _load_before(episode: Episode, signals: Signals) -> Array | None:
    cycles = 2 if signals.is_filtered else 1
    window = (episode.start - cycles * PER_CYCLE) // HOP - 1
    return load_at(signals.windows, window if episode.start < PER_CYCLE else max(window, 0))


def _only(lines: Array, parts: Iterable[slice | Array]) -> Array:
    kept = np.zeros_like(lines)
    for rows in parts:
        kept[rows] = lines[rows]
    return kept
