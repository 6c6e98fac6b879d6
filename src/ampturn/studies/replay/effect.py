"""From an event's line currents to the peaks, fatigue and checks of every disk."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from ampturn.circuit.fault import Fault, FaultCurrents
from ampturn.circuit.fault_set import can_unbalance
from ampturn.circuit.zero_sequence import loops_among_deltas
from ampturn.design import Design
from ampturn.design.parts import Tap, taps_text
from ampturn.design.readings import design_notes
from ampturn.design.sharing import Sharing
from ampturn.fem.impedance import air_core_inductance_h
from ampturn.fem.models import MODELS, SOLID, WITH_RETURN
from ampturn.fem.solver import Solver
from ampturn.loads.case import Case
from ampturn.loads.envelope import Envelope, worst_place
from ampturn.loads.evaluator import Evaluator
from ampturn.mechanics.checks import Check
from ampturn.mechanics.fatigue import CurveChoice, Fatigue
from ampturn.mechanics.rules import check_withstand
from ampturn.records.balance import rated_line_current_a
from ampturn.records.cases import Flow
from ampturn.records.channels import LineCurrents
from ampturn.records.events import Event, Kind, analyse
from ampturn.records.signatures import balancing_tap
from ampturn.records.waveform import PER_CYCLE
from ampturn.results import Array
from ampturn.studies.fault import solver_notes
from ampturn.studies.taps import governing_taps
from ampturn.studies.unit import design_of, fault_model, rough_solver, twin_for, unbalance_note
from ampturn.twin import Twin

_BEYOND_BOLTED = 1.25
"""An earth fault can draw this much more than a bolted three-phase one. More is suspect."""
_MOST_RESCALING = 2
"""Of a disk's stress in the rough model, to agree with the exact one."""


@dataclass(frozen=True, eq=False)
class Effect:
    """An event, and the worst that any way in which its currents may have flowed does."""

    event: Event
    twin: Twin
    peaks: Envelope
    by_cut: Envelope
    """The same for the worst place round each limb, which the checks take."""
    damage: Array
    notes: tuple[str, ...]

    @cached_property
    def checks(self) -> list[Check]:
        """The withstand checks; none unless the design has conductor data."""
        design = self.twin.design
        if not any(winding.conductor.proof_stress_pa for winding in design.windings):
            return []
        return check_withstand(design, self.by_cut.demands)


class UnitModels:
    """The twins and solvers that a unit's events need, each set up when it is first needed."""

    def __init__(self, unit: Design | Twin, model: str, curve: CurveChoice) -> None:
        self.design, self.model, self.curve = design_of(unit), model, curve
        self._unit, self._twin_for = unit, cache(lambda model, tap: twin_for(unit, model, tap))
        self._solver, self._rough_solver = cache(Solver), cache(rough_solver)
        can_be_solid = model != WITH_RETURN.name and SOLID.can_solve(self.design)
        self.inrush_model = (SOLID if can_be_solid else WITH_RETURN).name

    def twin(self, tap: Tap | None = None, is_balanced: bool = True) -> Twin:
        model = fault_model(self._unit, self.model, is_balanced)
        return self._twin_for(model, self.design.tap if tap is None else tap)

    def effect(self, lines: LineCurrents, tap: Tap | None, kind: Kind | None = None) -> Effect:
        """Without a tap: at the one that the currents show, or else the worst of all.

        `kind` is what a user says that the event was.
        """
        if tap is not None or not self.design.taps:
            return self._at_tap(lines, tap or 0)
        first_cycle = lines.values_a[lines.time_s < 1 / lines.frequency_hz]
        for currents_a in (lines.values_a, first_cycle):
            if (tap := balancing_tap(currents_a, self.design, lines.sides)) is not None:
                effect = self._at_tap(lines, tap)
                note = f"The tap is taken as {tap}, at which the sides balance best."
                return replace(effect, notes=(note, *effect.notes))
        return _worst_of([self._at_tap(lines, tap) for tap in governing_taps(self.design)])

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

    def _at_tap(self, lines: LineCurrents, tap: Tap) -> Effect:
        design = self.design.at_tap(tap)
        event = analyse(lines, design)
        means, cuts, damages, notes = [], [], [], [*event.notes]
        for flow in event.cases:
            is_in_air = not flow.is_balanced and not flow.energised and can_unbalance(design)
            twin = self.twin(tap, is_balanced=not is_in_air)
            is_solved_inrush = flow.energised and not twin.gives_inrush_of(flow.energised)
            model = self._solver(design, self.inrush_model) if is_solved_inrush else twin
            flow = _among_paths(flow, twin, lines.frequency_hz)

            means.append(own := _peaks(model, event, flow))
            has_one_cut = MODELS[model.model].independent_limbs
            cuts.append(own if has_one_cut else _peaks(model, event, flow, every_cut=True))
            if is_solved_inrush:
                damages.append(self._inrush_damage(event, flow, own))
                notes.append(f"Inrush is solved at its highest crests, in the {model.model} model.")
            else:
                damages.append(self._damage(twin, flow))
                notes += [*([unbalance_note(twin.model)] if is_in_air else []), *solver_notes(own)]
        notes += [*self._too_much_current(event), *design_notes(design)]
        peaks, by_cut, damage = _joined(means), _joined(cuts), np.max(damages, axis=0)
        return Effect(event, twin, peaks, by_cut, damage, tuple(dict.fromkeys(notes)))

    def _damage(self, model: Twin | Solver, flow: Flow, factor: Array | float = 1.0) -> Array:
        fatigue = Fatigue.of(model.design, self.curve)
        Evaluator(model).add_fatigue(fatigue, flow.coil_currents_a, PER_CYCLE, factor)
        return fatigue.damage

    def _inrush_damage(self, event: Event, flow: Flow, exact: Envelope) -> Array:
        """Each cycle is solved limb by limb, and scaled to agree at the highest crests."""
        rough = self._rough_solver(exact.design)
        true_pa, rough_pa = (
            np.concatenate([np.abs(peak.value).ravel() for peak in each.hoop_stress_pa().values()])
            for each in (exact, _peaks(rough, event, flow))
        )
        factor = np.clip(
            true_pa / np.maximum(rough_pa, 1e-30), 1 / _MOST_RESCALING, _MOST_RESCALING
        )
        return self._damage(rough, flow, factor)

    def _too_much_current(self, event: Event) -> Iterator[str]:
        bolted_pu = 1 / self.impedance_pu
        is_plain = event.kind == "through-fault" and len(self.design.terminals) == 2
        if is_plain and event.duty.current_pu > _BEYOND_BOLTED * bolted_pu:
            yield (
                f"The current of {event.duty.current_pu:.3g} pu is more than the "
                f"{bolted_pu:.3g} pu of a bolted three-phase fault. Check the CT ratio and the "
                "channels, or suspect a fault on the measured side's own terminals."
            )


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


def _peaks(model: Twin | Solver, event: Event, flow: Flow, every_cut: bool = False) -> Envelope:
    envelope, case = Envelope(model.design), Case(model.design, event.kind, model.model)
    evaluator = Evaluator(model, every_cut)
    evaluator.add_peaks(envelope, flow.coil_currents_a, lambda row: case.at(event.time_s[row]))
    return envelope


def _joined(envelopes: list[Envelope]) -> Envelope:
    whole = envelopes[0].copy()
    for other in envelopes[1:]:
        whole.include(other)
    return whole


def _worst_of(by_tap: list[Effect]) -> Effect:
    """Each disk's worst at any tap, with the event as it looks at the tap of the highest stress."""
    worst = max(by_tap, key=lambda effect: abs(worst_place(effect.peaks.hoop_stress_pa()).value))
    peaks, by_cut = (_joined([getattr(e, name) for e in by_tap]) for name in ("peaks", "by_cut"))
    taps = taps_text(effect.twin.design.tap for effect in by_tap)
    note = f"The record does not show the tap, so each disk has its worst of the taps {taps}."
    damage = np.max([effect.damage for effect in by_tap], axis=0)
    return replace(worst, peaks=peaks, by_cut=by_cut, damage=damage, notes=(note, *worst.notes))
