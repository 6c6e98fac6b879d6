"""The withstand checks of a recorded event, with all that an assessment allows for.

That is each field model, each way for the windings to be out of line, the steel with and without
the core's own flux, and vibration. Only the currents differ: they are the record's.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product

import numpy as np

from ampturn.circuit.connections import Connections
from ampturn.circuit.fault import Fault
from ampturn.circuit.zero_sequence import loops_among_deltas
from ampturn.design import Design
from ampturn.design.limits import limit_values
from ampturn.design.parts import Tap
from ampturn.design.sharing import Sharing
from ampturn.fem.models import AXISYMMETRIC, PLANAR, WITHOUT_YOKES, Model
from ampturn.loads.case import Case, Recorded
from ampturn.loads.envelope import Envelope
from ampturn.loads.evaluator import gather
from ampturn.loads.picking import Strongest, crests
from ampturn.mechanics.checks import Check
from ampturn.mechanics.demand import Demand
from ampturn.mechanics.rules import check_withstand
from ampturn.records.analysis.cases import Flow
from ampturn.records.analysis.events import Event
from ampturn.records.waveform import PER_CYCLE
from ampturn.results import Array
from ampturn.studies.assess.geometries import (
    SATURATES,
    GeometrySearch,
    Responses,
    distinct,
    responses_of,
)
from ampturn.studies.assess.plan import Group, Plan
from ampturn.studies.assess.vibration import vibrate

_STEEL_MAY_DECIDE = (0.6, 1.5)
"""Only between these utilisations is the real steel solved, as it moves the loads little."""
_SHARE_STEP = 0.02
"""In the windings' shares of current. A record's noise makes finer steps meaningless."""


class Withstands:
    """A unit's checks at each tap. They keep their geometries.

    Those of all taps together cost twice those of one, so only the first tap has its own.
    """

    def __init__(self, design_at: Callable[[Tap], Design]) -> None:
        self._design_at, self._by_tap = design_at, dict[Tap, Withstand]()

    def at(self, tap: Tap) -> Withstand:
        if tap not in self._by_tap:
            design = self._design_at(tap)
            response = self._shared if self._by_tap else responses_of([design], kept=None)
            self._by_tap[tap] = Withstand(design, response)
        return self._by_tap[tap]

    @cached_property
    def _shared(self) -> Responses:
        return responses_of(list(map(self._design_at, self._design_at(0).tap_positions)), kept=None)


class Withstand:
    """Checks any number of events on one unit at one tap."""

    def __init__(self, design: Design, response: Responses) -> None:
        self.design, self.plan, self._response = design, Plan.at([design], Fault("")), response

    def checks(self, event: Event, flows: Sequence[Flow], as_drawn: Envelope) -> list[Check]:
        """`flows` are the event's, and `as_drawn` holds their peaks in the unit's twin."""
        search = GeometrySearch(self.plan, self._response)
        search.envelope.include(as_drawn)
        # Load strains no winding, and a fault inside fails, however the windings are aligned.
        is_load = all(each.kind == "load" for each in event.episodes)
        for flow in () if is_load or event.kind == "internal-fault" else flows:
            if not flow.energised and flow.coil_currents_a.any():
                self._add_unsaturated(search, event, flow)
                self._add_heat(search.envelope, event, flow)
        for each in search.unsaturated.values():
            search.envelope.include(each)

        vibrating = vibrate(search, search.envelope)[1].demands if search.load_cases else None
        checks = self._checked(search, vibrating)
        low, high = _STEEL_MAY_DECIDE
        highest = np.nanmax([0, *(check.utilisation for check in checks)])
        if search.load_cases and low < highest < high:
            self._add_steel(search)
            return self._checked(search, vibrating)
        return checks

    def _checked(
        self, search: GeometrySearch, vibrating: Mapping[str, Demand] | None
    ) -> list[Check]:
        every_load = search.envelope.copy()
        if self.plan.mirrored:
            every_load.add_mirror_image()
        return check_withstand(self.design, every_load.demands, vibrating)

    def _add_unsaturated(self, search: GeometrySearch, event: Event, flow: Flow) -> None:
        design, plan = self.design, self.plan
        # A fault that the record ends in is carried on past it, up to its crests.
        beyond = np.arange(1, len(flow.coil_currents_a) - len(event.time_s) + 1)
        time_s = np.append(
            event.time_s, event.time_s[-1] + beyond / (PER_CYCLE * event.frequency_hz)
        )
        recorded = Recorded(time_s, flow.coil_currents_a)
        drawn = Case(design, event.kind, recorded=recorded)
        picked: dict[Recorded, Array] = {}
        for model in plan.models:
            # As in an assessment, a model takes only the currents that it can carry.
            is_for_it = flow.is_balanced != (model is PLANAR and design.has_foil)
            if not (is_for_it if flow.is_balanced else model is PLANAR):
                continue
            places = [self._placed(drawn, flow, model, *shift) for shift in plan.shifts_in(model)]
            currents, loads, cases = [], [], []
            for place in places:
                run = place.recorded or recorded
                if run not in picked:
                    strongest = Strongest(design, _SHARE_STEP).rows(run.coil_currents_a)
                    picked[run] = np.union1d(crests(design, run.coil_currents_a), strongest)
                currents.append(run.coil_currents_a[picked[run]])
                loads.append(self._response(place).unsaturated(currents[-1]))
                cases += [(place, row) for row in picked[run].tolist()]
            search.load_cases += len(cases)
            gather(
                search.unsaturated[model.name],
                design,
                np.concatenate(currents),
                np.arange(len(cases)),
                np.concatenate(loads).__getitem__,
                lambda k, cases=cases: cases[k][0].at(time_s[cases[k][1]]),  # type: ignore[misc]
            )

    def _placed(self, case: Case, flow: Flow, model: Model, moved: Group, shift_m: float) -> Case:
        """Where paths are in parallel, a shift changes how they share the current."""
        design, case = self.design, replace(case, model=model.name, moved=moved, shift_m=shift_m)
        is_own = design.has_foil and model is WITHOUT_YOKES
        if not design.has_loops or not (moved or is_own):
            return case
        assert case.recorded is not None
        giving = case if is_own else replace(case, model=AXISYMMETRIC.name)
        inductance_h, times_s = self._response(giving).phase_inductance_h, case.recorded.time_s
        sharing = Sharing(design, inductance_h, times_s[1] - times_s[0], loops_among_deltas(design))
        return replace(case, recorded=Recorded(times_s, sharing.follow(flow.coil_currents_a)))

    def _add_heat(self, envelope: Envelope, event: Event, flow: Flow) -> None:
        """As the steady current that heats as much in the standard's duration.

        A fault that outlasts the record is taken to last that long.
        """
        step_s = event.time_s[1] - event.time_s[0]
        faults = [each.rows for each in event.episodes if each.kind != "inrush"]
        i2t = sum((flow.coil_currents_a[rows] ** 2).sum(axis=0) for rows in faults) * step_s
        squares = (
            np.zeros(self.design.layout.coils)
            + i2t / limit_values(self.design.limits)["duration_s"]
        )
        if event.outlasts_record:
            squares = np.maximum(squares, _last_cycles_variance(flow.coil_currents_a, faults))
        case = Case(self.design, event.kind)
        envelope.add_symmetrical_currents(np.sqrt(squares)[None], lambda _: case)

    def _add_steel(self, search: GeometrySearch) -> None:
        leaders = {name: each.leading_cases() for name, each in search.unsaturated.items()}
        saturates = [search.add_solved(cases) > SATURATES for cases in leaders.values()]
        own = distinct(leaders[AXISYMMETRIC.name])
        if any(saturates) and not self.design.has_loops:
            everywhere = product(own, self.plan.shifts)
            search.add_solved(replace(c, moved=m, shift_m=s) for c, (m, s) in everywhere)
        for case in own:
            self._add_core_flux(search, case)

    def _add_core_flux(self, search: GeometrySearch, case: Case) -> None:
        """The record does not say which side was shorted, so each is taken in turn.

        At the first crest the shorted side still has the rated flux that it had, and the feeding
        one its opposite. Either way, a side's flux has the sign of its own ampere-turns.
        """
        design, wiring = self.design, Connections(self.design)
        legs = np.linalg.lstsq(wiring.coil_from_leg, case.coil_currents_a())[0]
        by_side = {
            t.name: legs[wiring.part(t.name)] * design.terminal_turns(t.name)
            for t in design.terminals
        }
        most = max(np.abs(each).max() for each in by_side.values())
        sides = [name for name, each in by_side.items() if np.abs(each).max() > most / 4]
        turn_wb = np.sqrt(2) * design.volts_per_turn / (2 * np.pi * design.frequency_hz)
        for side in sides:
            side_wb = (
                turn_wb * wiring.main_turns(side) * by_side[side] / np.abs(by_side[side]).max()
            )
            search.add_with_core_flux(case, side, side_wb, sides)


def _last_cycles_variance(coil_currents_a: Array, faults: list[slice]) -> Array:
    """The square of each coil's symmetrical current, as the last fault is last seen."""
    return coil_currents_a[faults[-1]][-PER_CYCLE:].var(axis=0)
