"""What happened in a record, and the coil currents that it implies."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ampturn.design.model import Design
from ampturn.errors import InputError
from ampturn.records import cases, signatures
from ampturn.records.balance import Balance
from ampturn.records.cases import Flow
from ampturn.records.channels import LineCurrents
from ampturn.records.duty import Duty, fault_duty
from ampturn.records.saturation import restore_by_shape, restore_from_others
from ampturn.records.signatures import OVERLOAD_PU, PICKUP_PU, SLOPE
from ampturn.records.waveform import Windows, resample
from ampturn.results import Array

Kind = Literal["through-fault", "internal-fault", "inrush", "load", "unknown"]
_Finding = tuple[Kind, list[Flow]]

_UNDETERMINED = (
    "The lines do not give the currents inside the windings, so the worst case is given: each "
    "side's current through its whole winding."
)

_BALANCED = 0.005
"""A residual under this share of the current is only noise."""


@dataclass(frozen=True, eq=False)
class Event:
    kind: Kind
    time_s: Array
    sides: tuple[str, ...]
    line_currents_a: Array
    """(samples, sides × phases) as measured, on the even grid of `time_s`."""
    duty: Duty
    cases: tuple[Flow, ...]
    notes: tuple[str, ...]
    may_be_higher: bool = False
    """Whether a CT may have cut off current that no sound channel tells."""


def analyse(lines: LineCurrents, design: Design) -> Event:
    """Tell what kind of event the line currents show, and find the coil currents."""
    time_s, measured_a = resample(lines.time_s, lines.values_a, lines.skew_s, lines.frequency_hz)
    if not len(time_s):
        raise InputError(
            "The mapped channels hold no waveform: that takes 4 samples in a row, "
            "at 4 or more a cycle. Export the recorder's oscillography."
        )
    study = _Analysis(Balance(design, lines.sides), time_s * lines.frequency_hz, measured_a)
    kind, found = study.conclude()
    duty = fault_duty(study.lines, study.balance.rated_a, study.windows, lines.frequency_hz)
    notes = tuple(dict.fromkeys(study.notes))
    return Event(
        kind, time_s, lines.sides, measured_a, duty, tuple(found), notes, study.may_be_higher
    )


class _Analysis:
    """`lines` are the per-unit currents as now believed: turned the right way, and made whole."""

    def __init__(self, balance: Balance, cycles: Array, measured_a: Array) -> None:
        self.balance, self.cycles, self.notes = balance, cycles, list[str]()
        self.lines = measured_a / balance.rated_a
        self.windows, self.may_be_higher = Windows.of(self.lines, cycles), False

    def conclude(self) -> _Finding:
        if not len(self.windows.start):
            self.notes.append("The record holds no whole cycle, too little to tell the event by.")
            found = cases.each_side_alone(self.balance, self.lines)
            hidden = cases.hidden_earth_faults(self.balance, self.lines, 0, self.cycles, self.notes)
            return "unknown", found + hidden
        if signatures.is_mostly_direct(self.windows):
            self.notes.append(f"The currents hardly alternate. Check the channels. {_UNDETERMINED}")
            return "unknown", cases.each_side_alone(self.balance, self.lines)
        return self._one_side() if len(self.balance.measured) == 1 else self._several_sides()

    def _one_side(self) -> _Finding:
        side = self.balance.names(self.balance.measured)
        self._restore_from_others()  # Lines that must sum to 0 tell one another's current.
        is_even = signatures.has_even_harmonics(self.lines, self.windows)
        is_unloaded = not signatures.starts_from_load(self.windows)
        may_be_inrush = is_even and is_unloaded and not self._may_be_fault()
        if may_be_inrush and self._has_round_crests():
            return self._inrush()
        if not self._restore_by_shape() and is_even:
            if may_be_inrush and not signatures.has_cut_crests(self.lines):
                return self._inrush()
            self.notes.append(
                "The current is distorted, but not plainly by inrush: it may be a fault of about a "
                "cycle or a saturated CT. The worse of a through-fault and inrush is given; with "
                "a saturated CT the truth may be higher. Map the other side to tell."
            )
            return "unknown", self._through(self.lines) + self._inrush()[1]
        kind, found = self._level(), self._through(self.lines)
        if not self.may_be_higher and signatures.collapses(self.lines):
            self.may_be_higher = True
            self.notes.append(
                "The current collapses and returns, as when a CT saturates. It is taken as "
                "recorded, so the truth may be higher. Map the other side to tell."
            )
        if kind != "load" and signatures.mismatch(self.lines, self.balance.checks) > SLOPE / 2:
            self.notes.append(
                f"The lines of {side} do not sum to 0, though it has no earthed star point: an "
                "earth fault inside the unit, an earthing transformer, a bad CT, or a vector "
                "group that lacks its N. The stress is that of a through-fault."
            )
            return "unknown", found
        if not self.balance.unmeasured and self._excess()[0].any():
            self.notes.append(
                f"Only a zero sequence can pass through this unit, but {side} draws more. Check "
                "the channels; if they are right, suspect a fault inside it, which the stress "
                "leaves out."
            )
            return "internal-fault", found
        if kind != "load":
            self.notes.append(f"Only {side} is measured: a fault inside the unit looks the same.")
        return kind, found

    def _several_sides(self) -> _Finding:
        balance, recorded = self.balance, self.lines
        options, told_by_load = signatures.polarities(recorded, self.windows, balance)
        self._believe(recorded * options[0])
        is_restored = self._restore_from_others()
        excess, residual = self._excess()
        may_be_inrush = (
            (excess.any() or signatures.mismatch(self.lines, balance.residual) > 0.5)
            and self._others_are_idle()
            and signatures.has_even_harmonics(self.lines @ balance.residual, residual)
        )
        if may_be_inrush and self._has_round_crests():
            return self._inrush()
        if not is_restored and self._restore_by_shape():
            excess, residual = self._excess(tolerance=2)
        elif may_be_inrush:
            return self._inrush()
        if not excess.any():
            self._note_projection(options[0], told_by_load)
            found = cases.through_cases(balance, self.lines, self.notes, project=True)
            return self._level(), found + self._residual_in_unmeasured()
        if balance.unmeasured:
            self.notes.append(
                "The measured sides do not balance. The rest is taken to flow in "
                f"{balance.names(balance.unmeasured)}, which is not measured; a fault inside the "
                "unit looks the same."
                + " Either CT polarity is possible, so the worse is given."
                * (len(options) > 1)
            )
            turned = (self.lines * options[0] * signs for signs in options)
            return self._level(), [case for lines in turned for case in self._through(lines)]
        if not told_by_load:
            self._refuse_mislabelled(recorded)
        return self._unbalanced_kind(excess, residual), cases.each_side_alone(balance, self.lines)

    def _residual_in_unmeasured(self) -> list[Flow]:
        """What a CT's error could explain may still be a heavy current for a small tertiary."""
        balance = self.balance
        if not balance.unmeasured or signatures.mismatch(self.lines, balance.residual) < _BALANCED:
            return []
        self.notes.append(
            f"That residual may instead flow in {balance.names(balance.unmeasured)}, which is not "
            "measured, so each disk has the worse of the two. Map that side to tell."
        )
        return cases.through_cases(balance, self.lines, self.notes)

    def _level(self) -> Kind:
        is_fault = signatures.is_fault(self.windows, self.balance.columns)
        return "through-fault" if is_fault else "load"

    def _unbalanced_kind(self, excess: Array, residual: Windows) -> Kind:
        first = self.windows.rms[0, self.balance.columns].max(axis=1)
        both_carry = np.sort(first)[-2] > 0.1 * first.max()
        is_quiet = self.windows.rms.max() < OVERLOAD_PU
        if excess[0] and first.max() < OVERLOAD_PU and (both_carry or is_quiet):
            self.notes.append(
                "The sides disagree from the first cycle, at load current. Check the CT ratios, "
                "the channels, the tap and the vector group; if they are right, suspect shorted "
                f"turns. {_UNDETERMINED}"
            )
            return "unknown"
        if not signatures.is_sinusoidal(residual) and excess.sum() < 12:
            self.notes.append(f"The sides disagree too briefly to tell why. {_UNDETERMINED}")
            return "unknown"
        self.notes.append(
            f"Up to {residual.level.max():.3g} pu of the current that enters the unit does not "
            f"leave it. {_UNDETERMINED} Shorted turns carry more than that: inspect the unit."
        )
        return "internal-fault"

    def _excess(self, tolerance: float = 1) -> tuple[Array, Windows]:
        """In which windows the residual is more than CT errors explain; and the residual."""
        residual = Windows.of(self.lines @ self.balance.residual, self.cycles)
        allowed = np.maximum(tolerance * SLOPE * self.windows.rms.max(axis=1), PICKUP_PU)
        without_noise = residual.rms**2 - residual.distortion**2
        return without_noise.max(axis=1) > allowed**2, residual

    def _restore_from_others(self) -> bool:
        checks = self.balance.checks
        errors = self.lines @ checks
        if np.abs(errors).max() <= 0.04 * np.abs(self.lines).max():
            return False
        # A CT that a slow offset keeps saturated loses whole cycles, which look like a fault's.
        is_clean = signatures.is_sinusoidal(Windows.of(errors, self.cycles))
        if is_clean and self.balance.unmeasured and len(self.balance.measured) > 1:
            return False  # It may be a real current in the side that is not measured.
        roughness = 0.5 if is_clean else 1.1
        if found := restore_from_others(self.lines, checks, self.balance.phases, roughness):
            self._believe(found[0])
            self.notes.append(
                f"The CT of {self._channels(found[1])} saturated. The sound channels are trusted."
            )
        return bool(found)

    def _restore_by_shape(self) -> bool:
        restored, cut = restore_by_shape(self.lines, self.windows)
        if cut:
            self._believe(restored)
            self.may_be_higher = True
            self.notes.append(
                f"The CT of {self._channels(cut)} saturated, or the recorder clipped, and no sound "
                "side tells the current. It is estimated from the unsaturated part of each cycle, "
                "and may be higher."
            )
        return bool(cut)

    def _through(self, lines: Array) -> list[Flow]:
        found = cases.through_cases(self.balance, lines, self.notes)
        if self.balance.hidden_stars:
            load = signatures.steady_load(lines, Windows.of(lines, self.cycles), self.cycles)
            found += cases.hidden_earth_faults(self.balance, lines, load, self.cycles, self.notes)
        return found

    def _inrush(self) -> _Finding:
        energised = self.balance.measured[self._strongest_side()]
        return "inrush", [cases.inrush_case(self.balance, self.lines, energised, self.notes)]

    def _may_be_fault(self) -> bool:
        """Whether a current with even harmonics lacks the other marks of inrush."""
        return signatures.ends_early(self.lines) or signatures.has_clean_line(self.windows)

    def _has_round_crests(self) -> bool:
        """In the lines, or else in the limbs: a delta's line joins the crests of two of those."""
        energised = self.balance.measured[self._strongest_side()]
        limbs = cases.inrush_flows(self.balance, self.lines, energised).sum(axis=1)
        return any(signatures.has_round_crests(v) for v in (self.lines, limbs) if v.any())

    def _strongest_side(self) -> int:
        return int(np.abs(self.lines).max(axis=0)[self.balance.columns].max(axis=1).argmax())

    def _others_are_idle(self) -> bool:
        others = np.delete(self.balance.columns, self._strongest_side(), axis=0)
        return bool(self.windows.rms[:, others].max() < OVERLOAD_PU)

    def _refuse_mislabelled(self, recorded: Array) -> None:
        found = signatures.relabelling(recorded, self.balance)
        if found and signatures.mismatch(self.lines, self.balance.residual) > SLOPE:
            side, order, signs = found
            places = (
                ("minus " if sign < 0 else "") + ("first", "second", "third")[k]
                for k, sign in zip(order, signs, strict=True)
            )
            raise InputError(
                "The sides do not balance as mapped, but they would with the channels of "
                f"{self.balance.name(self.balance.measured[side])} in the order "
                f"{', '.join(places)}. Correct --channels (a leading minus reverses a channel), "
                "or the design's vector group."
            )

    def _note_projection(self, signs: Array, told_by_load: bool) -> None:
        balance = self.balance
        residual = signatures.mismatch(self.lines, balance.residual) * np.sqrt(2)
        self.notes.append(f"The sides balance to {residual:.1%}. That residual is projected out.")
        size = np.abs(self.lines).max(axis=0)[balance.columns].max(axis=1)
        side = self._strongest_side()
        faces_away = signs[:: balance.phases] != signs[side * balance.phases]
        if turned := np.compress(
            faces_away & (size > 0.02 * size.max()), balance.measured
        ).tolist():
            self.notes.append(
                f"By {'the load before the event' if told_by_load else 'the best balance'}, the "
                f"CTs of {balance.names(turned)} face the other way from those of "
                f"{balance.name(balance.measured[side])}."
            )

    def _believe(self, lines: Array) -> None:
        if not np.array_equal(lines, self.lines):
            self.lines, self.windows = lines, Windows.of(lines, self.cycles)

    def _channels(self, columns: list[int]) -> str:
        places = (divmod(int(column), self.balance.phases) for column in columns)
        return ", ".join(
            f"{self.balance.name(self.balance.measured[s])} {'ABC'[p]}" for s, p in places
        )
