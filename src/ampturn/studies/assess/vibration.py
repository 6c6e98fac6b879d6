"""Axial vibration of each winding in the faults that press and push it hardest."""

from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np

from ampturn.design.limits import limit_values
from ampturn.design.winding import Winding
from ampturn.loads.case import Case
from ampturn.loads.envelope import Envelope
from ampturn.mechanics.stack import Stack
from ampturn.results import Array, Column, running_sum, springs_by_winding
from ampturn.studies.assess.geometries import GeometrySearch

CYCLES = 12
NEAR = 0.15
"""A natural frequency within this share of a driving one is worth a warning."""

_PER_CYCLE = 64
_LEAD_CYCLES = 2
_LISTED_MODES = 4
_AXIAL_LOADS = ("squeeze_n", "slack_n", "lift_n", "thrust_n")


@dataclass(frozen=True, eq=False)
class VibratingFault:
    """One limb of a winding through one fault. Forces are (samples, springs), less the clamping."""

    case: Case
    times_s: Array
    static_n: Array
    dynamic_n: Array
    by_column_n: dict[Column, Array]
    """The dynamic forces of the whole columns that the winding stands in."""

    def case_at(self, sample: int) -> Case:
        return self.case.at(self.times_s[sample])


@dataclass(frozen=True, eq=False)
class Vibration:
    """A winding's natural frequencies, and its response to the governing faults."""

    winding: Winding
    stack: Stack
    line_hz: float
    runs: list[VibratingFault]
    allowance: float
    """Raises the forces of a 2D model to those of the most loaded column of spacers."""
    lift_n: float
    """The most that any spring loses, in motion or under any slow load."""

    @property
    def frequencies_hz(self) -> Array:
        return self.stack.frequencies_hz[:_LISTED_MODES]

    @property
    def nearest(self) -> tuple[float, float]:
        """The natural frequency that is closest to once or twice line frequency, and which."""
        natural, driving = self.stack.frequencies_hz, self.line_hz * np.array([1, 2])
        mode, order = divmod(int(np.abs(natural[:, None] / driving - 1).argmin()), 2)
        return float(natural[mode]), float(driving[order])

    @property
    def separation(self) -> float:
        natural, driving = self.nearest
        return abs(natural / driving - 1)

    @property
    def worst(self) -> VibratingFault:
        return max(self.runs, key=lambda run: np.abs(run.dynamic_n).max())

    @property
    def amplification(self) -> float:
        """The largest change of force in the stack, over that of the same faults applied slowly."""
        static = max(np.abs(run.static_n).max() for run in self.runs)
        return float(np.abs(self.worst.dynamic_n).max() / static)

    @property
    def clamping_needed_n(self) -> float:
        """The least clamping force under which no gap opens."""
        return self.allowance * self.lift_n

    @property
    def loses_contact(self) -> bool | None:
        """None without a clamping force."""
        force = self.winding.supports.clamping_force_n
        return None if force is None else self.clamping_needed_n > force

    def to_json(self) -> dict[str, Any]:
        return {
            "natural_frequencies_hz": self.frequencies_hz.tolist(),
            "nearest_hz": self.nearest[0],
            "nearest_to_hz": self.nearest[1],
            "separation_pct": 100 * self.separation,
            "amplification": self.amplification,
            "clamping_needed_kn": self.clamping_needed_n / 1e3,
            "loses_contact": self.loses_contact,
            "modulus_assumed": self.winding.supports.modulus_pa is None,
            "case": self.worst.case.to_json(),
        }


def vibrate(search: GeometrySearch, static: Envelope) -> tuple[dict[str, Vibration], Envelope]:
    """The vibration of each loaded winding whose spacers are known, and its springs' peaks."""
    design, limits = static.design, limit_values(static.design.limits)
    leaders = [each.leaders() for each in search.unsaturated.values()]
    found, envelope = {}, Envelope(design)
    # The windings of a column share its cases, so each is integrated once.
    driven = cache(partial(_driven, search, static.stacks, limits["damping_ratio"]))
    for winding in design.windings:
        name, held = winding.name, winding.supports
        stacks = {column: stack for column, stack in static.stacks.items() if name in column.names}
        beside = dict.fromkeys(other for column in stacks for other in column.names)
        places = [each.get(key) for each in leaders for key in product(beside, _AXIAL_LOADS)]
        cases = dict.fromkeys(place.case for place in places if place and place.case)
        if not cases or not (winding.is_layer or (held.spacers and held.spacer_width_m)):
            continue
        runs = [_whole_fault(case, name, {c: driven(case, c) for c in stacks}) for case in cases]
        for run in runs:
            envelope.add_springs(name, run.by_column_n, run.case_at)
        lift_n = float(max(each.demands[name]["lift_n"].value.max() for each in (static, envelope)))
        allowance, stack = limits["yoke_allowance"], next(iter(stacks.values()))
        found[name] = Vibration(winding, stack, design.frequency_hz, runs, allowance, lift_n)
    if search.plan.mirrored:
        envelope.add_mirror_image()
    return found, envelope


def _times_s(case: Case) -> Array:
    """From a fault's start; or in a record, from some cycles before the case's instant."""
    period_s = 1 / case.design.frequency_hz
    start_s = max(case.time_s - _LEAD_CYCLES * period_s, 0) if case.recorded else 0.0
    return start_s + np.arange(CYCLES * _PER_CYCLE + 1) * (period_s / _PER_CYCLE)


def _driven(
    search: GeometrySearch,
    stacks: dict[Column, Stack],
    damping_ratio: float,
    case: Case,
    column: Column,
) -> tuple[Array, Array]:
    """A column's (samples, springs) forces through a case's whole fault: slow, and in motion."""
    times_s, stack = _times_s(case), stacks[column]
    currents_a = case.coil_currents_a(times_s)
    layout, response = case.design.layout, search.response(case)
    coils = layout.by_disk(layout.disk_coil)
    by_winding_n = {
        name: currents_a
        @ response.axial_per_ampere(name, case.limb, case.cut)
        * currents_a[:, coils[name][case.limb]]
        for name in column.names
    }
    forces_n = column.force_n(by_winding_n)
    static_n = stack.elastic_force_n(running_sum(forces_n))
    return static_n, stack.dynamic_force_n(forces_n, times_s[1] - times_s[0], damping_ratio)


def _whole_fault(
    case: Case, winding: str, driven: dict[Column, tuple[Array, Array]]
) -> VibratingFault:
    static_n, dynamic_n = ({column: both[k] for column, both in driven.items()} for k in (0, 1))
    slow_n, own_n = (springs_by_winding(by_column)[winding] for by_column in (static_n, dynamic_n))
    case = replace(case, effect="with vibration")
    return VibratingFault(case, _times_s(case), slow_n, own_n, dynamic_n)
