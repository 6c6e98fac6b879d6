"""What the loads on a winding's disks ask of it. No limit takes part: the checks bring those."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ampturn.design.model import Winding
from ampturn.mechanics.stack import Stack
from ampturn.results import Array, running_sum, slack_compression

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
    "current_a",  # the size of the current
    "rms_a",  # the symmetrical current
]


@dataclass(frozen=True, eq=False)
class Peak:
    """The highest values of a quantity, and beside each its cause; None where nothing loads it."""

    value: Array
    case: Array

    def __getitem__(self, index: slice | list[int] | tuple[int | slice | Array, ...]) -> Peak:
        return Peak(self.value[index], self.case[index])

    def scaled(self, factor: float, plus: float = 0.0) -> Peak:
        return Peak(self.value * factor + plus, self.case)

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


def demand(
    winding: Winding, stack: Stack, hoop_stress_pa: Array, axial_force_n: Array
) -> dict[Quantity, Array]:
    """Of (..., disks) loads. The last axis of each result is of disks, of springs, or of one."""
    volume_m3 = (2 * np.pi * winding.mean_radius_m * winding.copper_area_m2).astype(np.float32)
    above_n = running_sum(axial_force_n)
    return {
        "tension_pa": hoop_stress_pa,
        "compression_pa": -hoop_stress_pa,
        "upward_n": axial_force_n,
        "downward_n": -axial_force_n,
        "axial_n_m3": np.abs(axial_force_n) / volume_m3,
        "thrust_n": np.abs(above_n[..., -1:]),
        **spring_demand(stack.elastic_force_n(above_n)),
    }


def spring_demand(change_n: Array) -> dict[Quantity, Array]:
    """Of the (..., springs) changes of compression in a clamped stack."""
    return {
        "squeeze_n": change_n,
        "lift_n": -change_n.min(axis=-1, keepdims=True),
        # The changes are the running sum's, negated and shifted, and a slack stack ignores a shift.
        "slack_n": slack_compression(-change_n),
    }
