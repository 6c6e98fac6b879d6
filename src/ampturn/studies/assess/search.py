"""The highest loads of any short circuit, over every geometry and tap of a plan.

Every instant is first evaluated with the core unsaturated, which is cheap. The instants that lead
are then solved with the real steel, from an empty core and with the core's own flux. Neither state
bounds the other, and the highest result stands.
"""

from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import product

import numpy as np

from ampturn.circuit.fault import Fault, FaultCurrents
from ampturn.design.parts import Tap
from ampturn.fem.models import AXISYMMETRIC, PLANAR, WITHOUT_YOKES, Model
from ampturn.loads.case import Case
from ampturn.loads.envelope import Envelope
from ampturn.loads.evaluator import Evaluator, gather
from ampturn.loads.instants import Instants
from ampturn.progress import track
from ampturn.studies.assess.geometries import SATURATES, UNSATURATED, GeometrySearch, distinct
from ampturn.studies.assess.plan import Group, Plan
from ampturn.studies.fault import add_fault
from ampturn.twin.cache import cached_twin

_ROUGH_STEP = 0.02
"""In the windings' shares of current: enough to tell which faults to run whole."""
_ALONE, _COUPLED = (0.01, 1), (0.04, 0.93)
"""The step and share of `Instants.strongest`. Where the limbs interact, a weaker instant of one can
gain from its neighbours'."""
_SAME_CURRENTS = 0.01
"""Two faults whose ampere-turns on a limb differ by less than this share load it alike."""


class Search(GeometrySearch):
    """`run` fills the envelopes."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self._designs = {design.tap: design for design in plan.tapped}
        design = plan.tapped[0]
        self._has_several_loops = len(design.terminals) > 2 or design.has_loops
        self._has_foil = design.has_foil
        self._instants, self._governing = cache(self._find_instants), cache(self._find_governing)
        self.instants = {tap: self.instants_in(Case(d, "")) for tap, d in self._designs.items()}
        """By tap, of the unit as drawn."""

    @property
    def counts(self) -> dict[str, int]:
        return {
            "faults": sum(len(each.faults) for each in self.instants.values()),
            "field_models": sum(len(self.plan.shifts_in(model)) for model in self.plan.models),
            "load_cases": self.load_cases,
            "nonlinear_solves": self.solves,
        }

    def run(self) -> None:
        for model in self.plan.models:
            self._add_unsaturated(model)
        if self._has_several_loops:
            self._add_later_cycles()

        leaders = {name: each.leading_cases() for name, each in self.unsaturated.items()}
        saturates = [self.add_solved(cases) > SATURATES for cases in leaders.values()]
        for each in self.unsaturated.values():
            self.envelope.include(each.named(UNSATURATED) if any(saturates) else each)
        if any(saturates):
            leaders[AXISYMMETRIC.name] += self._add_saturated()
        self._add_core_flux(leaders[AXISYMMETRIC.name])
        if self.plan.mirrored:
            self.envelope.add_mirror_image()

    def instants_in(self, place: Case) -> Instants:
        """At a case's tap. Where paths are in parallel, a shift changes how they share."""
        shift = (place.moved, place.shift_m) if place.design.has_loops else ((), 0.0)
        # A foil's current cancels the radial field of the model that gives it, and of no other.
        is_own = self._has_foil and place.model == WITHOUT_YOKES.name
        return self._instants(
            place.design.tap, (WITHOUT_YOKES if is_own else AXISYMMETRIC).name, *shift
        )

    def _find_instants(self, tap: Tap, model: str, moved: Group, shift_m: float) -> Instants:
        place = Case(self._designs[tap], "", model, moved=moved, shift_m=shift_m)
        inductance_h = self.response(place).phase_inductance_h
        if not moved and model == AXISYMMETRIC.name:
            return Instants.of(self.plan.faults(place.design, inductance_h))
        # A shift changes too little for another fault to govern.
        return Instants.of(
            [FaultCurrents(place.design, inductance_h, f) for f in self._governing(tap)]
        )

    def _find_governing(self, tap: Tap) -> list[Fault]:
        drawn = self.instants[tap]
        faults = drawn.governing(*_ALONE)
        if self._has_foil:  # Only models of like limbs take its balanced faults.
            return list(dict.fromkeys(replace(fault, phase="A") for fault in faults))
        return list(dict.fromkeys(faults + drawn.governing(*_COUPLED)))

    def _moved(self, case: Case, moved: Group, shift_m: float) -> Case:
        """The same instant of the same fault, in another geometry."""
        assert case.fault is not None
        fault = case.fault.fault
        case = replace(case, moved=moved, shift_m=shift_m)
        if not case.design.has_loops:
            return case
        return replace(
            case, fault=FaultCurrents(case.design, self.response(case).phase_inductance_h, fault)
        )

    def _add_currents(self, instants: Instants) -> None:
        """The peak and the symmetrical currents are the circuit's, as the standard has them."""
        self.envelope.add_currents(instants.currents_a, instants.case)
        faults = instants.faults
        rms_a = np.array([fault.steady_rms_a for fault in faults])
        self.envelope.add_symmetrical_currents(rms_a, lambda k: Case.of(faults[k], "", None))

    def _add_unsaturated(self, model: Model) -> None:
        picked = cache(partial(self._picked, model))
        for moved, shift_m in track(
            self.plan.shifts_in(model), f"Assessing each {model.name} geometry"
        ):
            for design in self.plan.tapped:
                place = Case(design, "", model.name, moved=moved, shift_m=shift_m)
                for instants in picked(self.instants_in(place)):
                    self._gather(instants, place)

    def _picked(self, model: Model, instants: Instants) -> list[Instants]:
        """Those that can lead in a model. Their currents are taken in as they first come."""
        if model is AXISYMMETRIC:
            self._add_currents(instants)
        if model.independent_limbs:
            # What circulates is out of phase with the crests, and so are the forces that it makes.
            whole = [instants.throughout(1)] if self.plan.tapped[0].has_loops else []
            return [each.strongest(*_ALONE) for each in (instants.balanced(), *whole)]
        own = instants.unbalanced() if self._has_foil else instants
        return [own.strongest(*_COUPLED)] if len(own) else []

    def _gather(self, instants: Instants, place: Case) -> None:
        response = self.response(place)
        gather(
            self.unsaturated[place.model],
            place.design,
            instants.currents_a,
            np.arange(len(instants)),
            lambda rows: response.unsaturated(instants.currents_a[rows]),
            lambda row: instants.case(row, place.model).placed_as(place),
        )
        self.load_cases += len(instants)

    @cached_property
    def _whole_faults(self) -> dict[Tap, Instants]:
        """By tap. With several loops the offsets decay unevenly, so a later cycle can lead."""
        cycles = self.plan.template.cycles if self._has_several_loops else 1
        return {tap: each.throughout(cycles) for tap, each in self.instants.items()}

    def _add_later_cycles(self) -> None:
        """On the unit as drawn: a shift's thrust is highest at the first crests."""
        for tap, instants in self._whole_faults.items():
            drawn = Case(self._designs[tap], "", AXISYMMETRIC.name)
            self._gather(instants.strongest(step=0.004, share=1), drawn)

    def _add_saturated(self) -> list[Case]:
        """Where leakage flux saturates the steel, other instants can lead.

        The twin of the unit as drawn finds them, and they are solved in every geometry.
        """
        drawn = Envelope(self.plan.tapped[0])
        twins = {tap: cached_twin(d, AXISYMMETRIC.name) for tap, d in self._designs.items()}
        for tap, instants in self._whole_faults.items():
            roughly = Evaluator(twins[tap], step=_ROUGH_STEP)
            case_of = partial(instants.case, model=AXISYMMETRIC.name)
            roughly.add_peaks(drawn, instants.currents_a, case_of)
        for fault in dict.fromkeys(case.fault for case in drawn.leading_cases() if case.fault):
            add_fault(drawn, twins[fault.design.tap], fault)
        self.envelope.include(drawn)
        leaders = distinct(drawn.leading_cases())
        self.add_solved(
            self._moved(case, moved, shift_m)
            for case, (moved, shift_m) in product(leaders, self.plan.shifts[1:])
        )
        if not self._has_foil:
            self.add_solved(replace(case, model=PLANAR.name) for case in leaders)
        return leaders

    def _add_core_flux(self, leaders: list[Case]) -> None:
        """A fault starts from the unit's rated flux, and the shorted winding keeps what it had.

        So the limb is near its rated flux at the first peak, and leakage flux saturates it sooner.
        Each terminal that takes part is given the flux linkage that the circuit gives it.
        """
        cases = distinct([other for case in leaders for other in self._on_each_side(case)], True)
        for case in track(cases, "Solving with the core's flux"):
            assert case.fault is not None and case.angle_deg is not None
            fault = case.fault.fault
            side_wb = (case.fault.side_linkage_wb(case.time_s) * case.turn).imag
            self.add_with_core_flux(case, fault.side, side_wb, fault.fed_from or ())

    def _on_each_side(self, case: Case) -> list[Case]:
        """The case, and any fault on another side that loads its limb alike.

        Their currents are the same, but the winding that keeps its flux is not.
        """
        instants, design = self.instants_in(case).balanced(), case.design
        own = case.coil_currents_a()[case.limb :: design.phases] * design.path_turns
        others = (
            instants.currents_a.reshape(len(instants), -1, design.phases)
            * design.path_turns[:, None]
        )
        gaps = [np.abs(others - sign * own[:, None]).max(axis=1).min(axis=1) for sign in (1, -1)]
        gap = np.min(gaps, axis=0) / np.abs(own).max()
        found = {case.side: case}
        for row in sorted(np.flatnonzero(gap < _SAME_CURRENTS), key=lambda row: gap[row].round(4)):
            side = instants.faults[instants.fault_index[row]].fault.side
            if side not in found:
                found[side] = instants.case(int(row), case.model).placed_as(case)
        return list(found.values())
