"""Loads in every geometry of a plan: each field model, with each group of windings out of line.

An assessment and the verdict on a record both come through here, so they allow for the same things.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from ampturn.circuit.connections import Connections
from ampturn.design.model import Design
from ampturn.design.parts import Tap
from ampturn.fem.models import MODELS
from ampturn.loads.case import Case
from ampturn.loads.envelope import Envelope
from ampturn.progress import track
from ampturn.results import Array
from ampturn.studies.assess.plan import Group, Plan
from ampturn.twin.fault.response import Geometry, Response

CORE_FLUX = "with the core's flux"
UNSATURATED = "with unsaturated steel"
SATURATES = 0.003
"""The share of their peak by which the steel must move the loads, for more to be solved."""

_KEPT_GEOMETRIES = 24

Responses = Callable[[Case], Response]


def responses_of(tapped: list[Design], kept: int | None = _KEPT_GEOMETRIES) -> Responses:
    """From a case to its geometry at its tap. The latest are `kept`."""
    geometry = lru_cache(kept)(partial(Geometry, tapped))
    designs = {design.tap: design for design in tapped}

    @lru_cache(kept)
    def response(model: str, moved: Group, shift_m: float, tap: Tap) -> Response:
        return Response(geometry(model, moved, shift_m), designs[tap])

    return lambda case: response(case.model, case.moved, case.shift_m, case.design.tap)


class GeometrySearch:
    """`envelope` holds the highest loads, and `unsaturated` each model's first pass."""

    def __init__(self, plan: Plan, response: Responses | None = None) -> None:
        self.plan, self.response = plan, response or responses_of(plan.tapped)
        self.envelope = Envelope(plan.tapped[0])
        self.unsaturated = {model.name: Envelope(plan.tapped[0]) for model in plan.models}
        self.load_cases = self.solves = 0

    def add_solved(self, cases: Iterable[Case]) -> float:
        """Solve from an empty core. Returns how far that moves the loads, over their peak."""
        by_place, largest = defaultdict[tuple, list[Case]](list), 0.0
        for case in distinct(cases):
            by_place[case.model, case.moved, case.shift_m, case.design.tap].append(case)
        for group in track(by_place.values(), "Solving the governing instants"):
            response = self.response(group[0])
            currents_a = np.array([case.coil_currents_a() for case in group])
            loads = response.solved(currents_a)
            self.envelope.add_loads(response.design, currents_a, loads, group.__getitem__)
            change, peak = (
                np.abs(each).max(axis=(0, 1, 3))
                for each in (loads - response.unsaturated(currents_a), loads)
            )
            largest = max(largest, float(np.max(change / (peak + 1e-30))))
            self.solves += len(group)
        return largest

    def add_with_core_flux(
        self, case: Case, side: str, side_wb: Array, feeds: Iterable[str]
    ) -> None:
        """Solve with (phases,) flux linkage in a side's main windings. The leakage field then
        gives that of each terminal that takes part."""
        response, wiring = self.response(case), Connections(case.design)
        currents_a = case.coil_currents_a()
        leakage_wb = response.inductance_h @ currents_a
        flux_wb = (side_wb - leakage_wb @ wiring.main_coils(side)) / wiring.main_turns(side)
        linkage_wb = leakage_wb + flux_wb @ wiring.limb_ampere_turns

        legs = [
            wiring.coil_from_leg[:, wiring.part(name)] for name in dict.fromkeys((side, *feeds))
        ]
        paths = np.hstack([*legs, wiring.circulating])
        loads = response.solved_for_flux(currents_a, paths, linkage_wb @ paths)
        with_flux = [replace(case, effect=CORE_FLUX)]
        self.envelope.add_loads(case.design, currents_a[None], loads, with_flux.__getitem__)
        self.solves += 1


def distinct(cases: Iterable[Case], by_side: bool = False) -> list[Case]:
    """One case for each state of the field. In a model of like limbs, only its own limb counts."""
    found: dict[tuple, Case] = {}
    for case in cases:
        currents_a: Array = case.coil_currents_a()
        if MODELS[case.model].independent_limbs:
            by_limb = currents_a.reshape(-1, case.design.phases)
            currents_a = by_limb[:, np.abs(case.design.path_turns @ np.abs(by_limb)).argmax()]
        state = tuple(f"{value:.2e}" for value in np.abs(currents_a).round(3))
        place = case.model, case.moved, case.shift_m, case.design.tap
        found.setdefault((place, by_side and case.side, state), case)
    return list(found.values())
