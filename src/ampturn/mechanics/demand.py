"""What the loads on a winding's disks ask of it. No limit takes part: the checks bring those."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ampturn.design.curve import MU0
from ampturn.design.model import Design
from ampturn.design.winding import Winding
from ampturn.mechanics.stack import Stack
from ampturn.results import Array, Column, slack_compression, springs_by_winding

CUT_OFF = 0.6
"""The place of a layer that holds two fifths of the build. A real duct near the middle also takes
room and lowers the impedance; this matches it within 3 % on the units that we have."""

Quantity = Literal[
    "tension_pa",  # mean hoop stress of each disk, outward
    "compression_pa",  # and inward
    "upward_n",  # each disk's own axial force
    "downward_n",
    "axial_n_m3",  # its size, per volume of the conductor in circuit
    "slack_n",  # in each spring of a stack that stands loose between its supports
    "squeeze_n",  # what each spring of a clamped stack gains
    "lift_n",  # the most that any spring of a clamped stack loses
    "thrust_n",  # the size of the winding's net axial force
    "clamp_n",  # of all windings on the two clamps; the first winding holds it
    "current_a",  # the size of the winding's whole current
    "coil_a",  # of each path's coil current
    "circulating_a",  # the most by which a parallel path departs from its even share
    "rms_a",  # each path's symmetrical coil current
]


@dataclass(frozen=True, eq=False)
class Peak:
    """The highest values of a quantity, and beside each its cause; None where nothing loads it."""

    value: Array
    case: Array

    def __getitem__(self, index: slice | list[int] | tuple[int | slice | Array, ...]) -> Peak:
        return Peak(self.value[index], self.case[index])

    def scaled(self, factor: float | Array, plus: float = 0.0) -> Peak:
        return Peak(self.value * factor + plus, self.case)

    def plus(self, other: Peak) -> Peak:
        """As if both came at once, with the cause of the larger."""
        return Peak(self.value + other.value, self.or_higher(other).case)

    def or_higher(self, other: Peak) -> Peak:
        """The larger in size at each place."""
        wins = np.abs(other.value) > np.abs(self.value)
        return Peak(np.where(wins, other.value, self.value), np.where(wins, other.case, self.case))

    def on_worst_phase(self) -> Peak:
        """From (phases, places) to (places,)."""
        return self[np.abs(self.value).argmax(axis=0), np.arange(self.value.shape[1])]

    def on_disks(self) -> Peak:
        """From the springs of the last axis to each disk's more loaded face."""
        above, below = (self[(..., part)] for part in (slice(-1), slice(1, None)))  # type: ignore[index]
        return above.or_higher(below)


Demand = dict[Quantity, Peak]


Asked = dict[Quantity, Array]


def demands_of(
    design: Design, stacks: Mapping[Column, Stack], loads: Mapping[str, Array]
) -> dict[str, Asked]:
    """By winding, of (..., 2, phases, disks) hoop stresses and axial forces.

    The last axis of each result is of disks, of springs, or of one.
    """
    axial_n = {name: own[..., 1, :, :] for name, own in loads.items()}
    asked = spring_demands(
        {c: stack.elastic_force_n(c.force_above_n(axial_n)) for c, stack in stacks.items()},
        clamp_on=design.windings[0].name,
    )
    return {
        w.name: _on_disks(w, loads[w.name][..., 0, :, :], axial_n[w.name]) | asked[w.name]
        for w in design.windings
    }


def _on_disks(winding: Winding, hoop_stress_pa: Array, axial_force_n: Array) -> Asked:
    volume_m3 = (2 * np.pi * winding.mean_radius_m * winding.copper_area_m2).astype(np.float32)
    return {
        "tension_pa": hoop_stress_pa,
        "compression_pa": -hoop_stress_pa,
        "upward_n": axial_force_n,
        "downward_n": -axial_force_n,
        "axial_n_m3": np.abs(axial_force_n) / volume_m3,
        "thrust_n": np.abs(axial_force_n.sum(axis=-1, keepdims=True)),
    }


def stress_across_pa(
    winding: Winding,
    hoop_pa: Array | float,
    current_a: Array | float,
    place: float,
    known_at: float | None = None,
) -> Array:
    """(..., disks): the hoop stress J·B·r of a free strand, from the mean over its disk.

    `place` runs from −1 at the inner face to 1 at the outer. With `known_at`, `hoop_pa` is that of
    such a place. By Ampère's law B falls evenly through a disk, by μ0 times its ampere-turns per
    metre of height. That overstates the spread within about one build of a winding's ends.
    """
    gaps_m = -np.diff(winding.disk_centre_m)
    pitch_m = np.fmin(np.append(gaps_m, np.nan), np.append(np.nan, gaps_m))
    pitch_m = np.fmax(pitch_m, winding.disk_height_m)
    # J·B at the inner face, less that in the middle.
    per_ampere2 = MU0 * np.divide(winding.disk_turns, 2 * pitch_m * winding.disk_turn_area_m2)
    pinch_n_m3 = per_ampere2 * np.square(current_a)

    def radius_m(at: float) -> float:
        return winding.mean_radius_m + at * winding.build_m / 2

    if known_at is None:
        middle_n_m3 = (hoop_pa + pinch_n_m3 * winding.build_m / 6) / radius_m(0)
    else:
        middle_n_m3 = hoop_pa / radius_m(known_at) + known_at * pinch_n_m3
    return (middle_n_m3 - place * pinch_n_m3) * radius_m(place)


def demand_beside_duct(winding: Winding, hoop_pa: Array, current_a: Array) -> Asked:
    """If a duct cuts a layer off each disk, at either face."""
    inner, outer = (stress_across_pa(winding, hoop_pa, current_a, at) for at in (-CUT_OFF, CUT_OFF))
    return {"tension_pa": np.maximum(inner, outer), "compression_pa": -np.minimum(inner, outer)}


def spring_demands(change_n: Mapping[Column, Array], clamp_on: str = "") -> dict[str, Asked]:
    """By winding, of the (..., springs) changes of compression in clamped columns."""
    # The changes are the running sum's, negated and shifted, and a slack stack ignores a shift.
    slack_n = {column: slack_compression(-own) for column, own in change_n.items()}
    squeeze, slack = springs_by_winding(change_n), springs_by_winding(slack_n)
    asked: dict[str, Asked] = {
        name: {"squeeze_n": own, "lift_n": -own.min(axis=-1, keepdims=True), "slack_n": slack[name]}
        for name, own in squeeze.items()
    }
    if clamp_on:
        asked[clamp_on]["clamp_n"] = np.sum([own[..., [0, -1]] for own in slack_n.values()], axis=0)
    return asked
