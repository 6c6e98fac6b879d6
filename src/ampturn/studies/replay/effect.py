"""From a record's line currents to the peaks, fatigue and checks of every disk."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING

import numpy as np

from ampturn.circuit.fault import Fault, FaultCurrents
from ampturn.circuit.fault_set import can_unbalance
from ampturn.circuit.zero_sequence import loops_among_deltas
from ampturn.design import Design
from ampturn.design.parts import Tap, taps_text
from ampturn.design.readings import design_notes
from ampturn.design.sharing import Sharing
from ampturn.fem.impedance import air_core_inductance_h, impedance_pct
from ampturn.fem.models import MODELS
from ampturn.loads.case import Case
from ampturn.loads.envelope import Envelope, worst_place
from ampturn.loads.evaluator import Evaluator
from ampturn.mechanics.checks import Check
from ampturn.mechanics.fatigue import CurveChoice, Fatigue
from ampturn.records.analysis.balance import Balance, rated_line_current_a
from ampturn.records.analysis.cases import Flow
from ampturn.records.analysis.episodes import Kind
from ampturn.records.analysis.events import Event, analyse
from ampturn.records.analysis.polarity import balancing_taps
from ampturn.records.channels import LineCurrents
from ampturn.records.waveform import PER_CYCLE
from ampturn.results import Array
from ampturn.studies.fault import solver_notes
from ampturn.studies.replay.inrush import InrushModels
from ampturn.studies.taps import governing_taps
from ampturn.studies.unit import design_of, fault_model, twin_for, unbalance_note
from ampturn.twin import Twin

if TYPE_CHECKING:
    from ampturn.studies.replay.withstand import Withstands


@dataclass(frozen=True, eq=False)
class Effect:
    """An event, and the worst that any way in which its currents may have flowed does."""

    event: Event
    twin: Twin
    peaks: Envelope
    """Of the unit as drawn: the top of the range."""
    least: tuple[Envelope, ...]
    """The bottom of the range is the lowest of these."""
    damage: Array
    checks: list[Check]
    """None unless the design has conductor data."""
    notes: tuple[str, ...]


class UnitModels:
    """The twins and solvers that a unit's events need, each set up when it is first needed."""

    def __init__(self, unit: Design | Twin, model: str, curve: CurveChoice) -> None:
        self.design, self.model, self.curve = design_of(unit), model, curve
        self._unit, self._twin_for = unit, cache(lambda model, tap: twin_for(unit, model, tap))
        self._at = cache(self.design.at_tap)
        self._balance = cache(lambda tap, sides: Balance(self._at(tap), sides))
        self.inrush = InrushModels(self.design, model, curve)

    def twin(self, tap: Tap | None = None, is_balanced: bool = True) -> Twin:
        model = fault_model(self._unit, self.model, is_balanced)
        return self._twin_for(model, self.design.tap if tap is None else tap)

    def effect(self, lines: LineCurrents, tap: Tap | None, kind: Kind | None = None) -> Effect:
        """Without a tap: at the one that the currents show, or else the worst of all.

        `kind` is what a user says that the event was.
        """
        if tap is not None or not self.design.taps:
            tap = self.design.tap_of(tap or 0)
            event = analyse(
                lines,
                self._balance(tap, lines.sides),
                1 / self.impedance_pu,
                kind,
                self.weakest_pu,
            )
            return self.effect_at(event, tap)
        balances = {tap: self._balance(tap, lines.sides) for tap in self.design.tap_positions}
        allowed, nearest = balancing_taps(lines, balances)
        event = analyse(lines, balances[nearest], 1 / self.impedance_pu, kind, self.weakest_pu)
        if not allowed:
            return _worst_of([self.effect_at(event, tap) for tap in self._governing_taps])
        effect = self.effect_at(event, nearest)
        # The CTs' errors may have shifted the tap, so the checks take its rivals too.
        rivals = (
            dict.fromkeys([allowed[0], allowed[-1]]).keys() - {nearest} if effect.checks else ()
        )
        checks = _worst_checks([effect, *(self.effect_at(event, tap) for tap in rivals)])
        note = f"The tap is taken as {nearest}, at which the sides balance best."
        return replace(effect, checks=checks, notes=(note, *effect.notes))

    @cached_property
    def impedance_pu(self) -> float:
        """Between the two highest terminals; 1 where no fault can pass."""
        twin = self.twin()
        live = sorted(
            (t for t in twin.design.terminals if not t.buried), key=lambda t: -t.voltage_v
        )
        if len(live) < 2:
            return 1.0
        source, side = live[:2] if live[0].source is not False else live[1::-1]
        bolted = Fault(side.name, fed_from=(source.name,), system_mva=np.inf)
        currents = FaultCurrents(twin.design, twin.winding_inductance_h, bolted)
        bolted_a = currents.steady_line_rms_a(side.name).max()
        return float(rated_line_current_a(twin.design, side.name) / bolted_a)

    @cached_property
    def weakest_pu(self) -> float:
        """The smallest bolted fault between any two terminals."""
        twin = self.twin()
        return 100 / max(impedance_pct(twin.design, twin.winding_inductance_h).values(), default=1)

    @cached_property
    def _governing_taps(self) -> list[Tap]:
        return governing_taps(self.design)

    @cached_property
    def _withstands(self) -> Withstands:
        from ampturn.studies.replay.withstand import Withstands  # Only conductor data need it.

        return Withstands(self._at)

    def effect_at(self, event: Event, tap: Tap) -> Effect:
        """Of an event that has been analysed, perhaps at another tap."""
        design, frequency_hz = self._at(tap), event.frequency_hz
        event = event.at_tap(self._balance(tap, event.sides))
        flows, means, cuts, damages, notes = [], {}, [], [], list[str]()
        for even in event.cases:
            twin = self._twin_of(even, design)
            flows.append(flow := _among_paths(even, twin, frequency_hz))
            if flow.energised and not twin.gives_inrush_of(flow.energised):
                means[even], by_cut, damage = self.inrush.loads(design, event, flow)
                notes.append(self.inrush.note)
            else:
                means[even], damage = _peaks(twin, event, flow), self._damage(twin, flow)
                has_one_cut = MODELS[twin.model].independent_limbs
                by_cut = means[even] if has_one_cut else _peaks(twin, event, flow, every_cut=True)
                is_in_air = twin is not self.twin(tap)
                notes += [unbalance_note(twin.model)] * is_in_air + solver_notes(means[even])
            cuts.append(by_cut)
            damages.append(damage)

        peaks, least = _joined(list(means.values())), []
        for even in event.least:
            twin = self._twin_of(even, design)
            least.append(
                means.get(even) or _peaks(twin, event, _among_paths(even, twin, frequency_hz))
            )
        has_data = any(winding.conductor.proof_stress_pa for winding in design.windings)
        checks = self._withstands.at(tap).checks(event, flows, _joined(cuts)) if has_data else []
        notes = [*event.findings.notes, *event.findings.doubts, *notes, *design_notes(design)]
        return Effect(
            event,
            self._twin_of(event.cases[0], design),
            peaks,
            (_joined(least) if least else peaks,),
            np.max(damages, axis=0),
            checks,
            tuple(dict.fromkeys(notes)),
        )

    def _twin_of(self, flow: Flow, design: Design) -> Twin:
        is_in_air = not flow.is_balanced and not flow.energised and can_unbalance(design)
        return self.twin(design.tap, is_balanced=not is_in_air)

    def _damage(self, twin: Twin, flow: Flow) -> Array:
        fatigue = Fatigue.of(twin.design, self.curve)
        Evaluator(twin).add_fatigue(fatigue, flow.coil_currents_a, PER_CYCLE)
        return fatigue.damage


def _among_paths(flow: Flow, twin: Twin, frequency_hz: float) -> Flow:
    """With what circulates among parallel paths, and deltas. In inrush the limb is as air."""
    design, step_s = twin.design, 1 / (PER_CYCLE * frequency_hz)
    if not flow.energised:
        sharing = Sharing(design, twin.winding_inductance_h, step_s, loops_among_deltas(design))
    elif design.has_loops:
        sharing = Sharing(design, air_core_inductance_h(design), step_s)
    else:
        return flow
    return replace(flow, coil_currents_a=sharing.follow(flow.coil_currents_a))


def _peaks(twin: Twin, event: Event, flow: Flow, every_cut: bool = False) -> Envelope:
    envelope, case = Envelope(twin.design), Case(twin.design, event.kind, twin.model)
    evaluator = Evaluator(twin, every_cut)
    evaluator.add_peaks(envelope, flow.coil_currents_a, lambda row: case.at(event.time_of(row)))
    return envelope


def _joined(envelopes: list[Envelope]) -> Envelope:
    whole = envelopes[0].copy()
    for other in envelopes[1:]:
        whole.include(other)
    return whole


def _worst_of(by_tap: list[Effect]) -> Effect:
    """Each disk's worst at any tap, and each check's."""
    worst = max(by_tap, key=lambda effect: abs(worst_place(effect.peaks.hoop_stress_pa()).value))
    taps = taps_text(effect.twin.design.tap for effect in by_tap)
    note = f"The record does not show the tap, so each disk has its worst of the taps {taps}."
    return replace(
        worst,
        peaks=_joined([effect.peaks for effect in by_tap]),
        least=tuple(each for effect in by_tap for each in effect.least),
        damage=np.max([effect.damage for effect in by_tap], axis=0),
        checks=_worst_checks(by_tap),
        notes=(note, *worst.notes),
    )


def _worst_checks(by_tap: list[Effect]) -> list[Check]:
    checks: dict[tuple[str, str], Check] = {}
    for check in (check for effect in by_tap for check in effect.checks):
        other = checks.get((check.winding, check.name), check)
        higher = max(other, check, key=lambda each: np.nan_to_num(each.utilisation))
        missing = tuple(dict.fromkeys(other.missing + check.missing))
        checks[check.winding, check.name] = replace(higher, missing=missing)
    return list(checks.values())
