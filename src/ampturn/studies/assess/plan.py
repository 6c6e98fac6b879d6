"""What an assessment varies: the taps, the faults, and the windings' alignment."""

from dataclasses import dataclass
from itertools import product

from ampturn.circuit.fault import Fault, FaultCurrents
from ampturn.circuit.fault_set import bolted_faults
from ampturn.design.limits import limit_values
from ampturn.design.model import Design
from ampturn.design.parts import tap_steps
from ampturn.design.winding import Winding
from ampturn.errors import InputError
from ampturn.fem.models import AXISYMMETRIC, PLANAR, WITHOUT_YOKES, Model
from ampturn.fem.section.geometry import is_mirrored
from ampturn.results import Array
from ampturn.studies.taps import governing_taps

MAX_TERMINALS = 8

Group = tuple[str, ...]
"""Windings that move together."""


@dataclass(frozen=True, eq=False)
class Plan:
    tapped: list[Design]
    """The design at each tap, the principal one first."""
    template: Fault
    """The system and X/R that every fault has."""
    tolerance_m: float
    shifts: list[tuple[Group, float]]
    """No shift, then each group up and down, as far as the tolerance and its room allow."""
    mirrored: bool
    """Whether each shift down is left out, as the mirror image of the shift up."""

    @classmethod
    def of(cls, design: Design, template: Fault, every_tap: bool) -> Plan:
        if len(design.terminals) > MAX_TERMINALS:
            raise InputError(
                f"{design.name} has {len(design.terminals)} terminals, and an assessment takes up "
                f"to {MAX_TERMINALS}. Join windings that are in series under [[terminals]]."
            )
        tried = design.tap_positions if every_tap else governing_taps(design)
        taps = sorted(tried, key=lambda tap: sum(map(abs, tap_steps(tap))))
        return cls.at([design.at_tap(tap) for tap in taps], template)

    @classmethod
    def at(cls, tapped: list[Design], template: Fault) -> Plan:
        """For a design at some of its taps."""
        design = tapped[0]
        tolerance_pct = limit_values(design.limits)["axial_tolerance_pct"]
        tolerance_m = tolerance_pct / 100 * design.winding_height_m
        mirrored = all(map(is_mirrored, tapped))
        shifts = [
            (group, sign * min(tolerance_m, 0.9 * _room_m(design, group, sign)))
            for group, sign in product(_groups(design), (1,) if mirrored else (1, -1))
        ]
        shifts = [((), 0.0), *((group, shift) for group, shift in shifts if abs(shift) > 1e-6)]
        return cls(tapped, template, tolerance_m, shifts, mirrored)

    @property
    def models(self) -> tuple[Model, ...]:
        """A third gives the front of the coils, where the inner winding is pressed harder.

        The planar model's outer cut does that, but not beside a return limb, or for a foil.
        """
        design = self.tapped[0]
        lacks_front = design.core.return_limb_width_m or design.has_foil
        return (AXISYMMETRIC, PLANAR, WITHOUT_YOKES) if lacks_front else (AXISYMMETRIC, PLANAR)

    def shifts_in(self, model: Model) -> list[tuple[Group, float]]:
        """A foil follows a shifted winding, and what thrust is left is highest under the yokes."""
        return self.shifts[: 1 if model is WITHOUT_YOKES and self.tapped[0].has_foil else None]

    def faults(self, design: Design, inductance_h: Array) -> list[FaultCurrents]:
        """Every fault that draws a current at one of the taps."""
        found = bolted_faults(design, inductance_h, self.template)
        if not found:
            raise InputError(
                f"No terminal of {design.name} can feed a fault on another. It takes two terminals "
                "that are not buried, one of them without source = false."
            )
        return found


def _groups(design: Design) -> list[Group]:
    """Each layer alone, then each winding's layers, each column, and each terminal's windings.

    Layers are often wound on one another. A tap winding is fitted apart, so a terminal's windings
    also move without it.
    """
    names = design.layout.names
    wholes = [
        [w.name for w in design.windings if w.part_of == whole.part_of]
        for whole in design.windings
        if whole.part_of
    ]
    tapped = {
        name
        for taps in design.taps
        if taps.reversing or len(taps.windings) == 1
        for name in taps.windings
    }
    terminals = [set(t.windings) for t in design.terminals]
    groups = [
        *({name} for name in names),
        *map(set, wholes),
        *(set(column.names) for column in design.layout.columns),
        *terminals,
        *(t - tapped for t in terminals),
    ]
    ordered = (tuple(name for name in names if name in group) for group in groups)
    return list(dict.fromkeys(group for group in ordered if group))


def _room_m(design: Design, group: Group, sign: int) -> float:
    """From the group's top (1) or bottom (-1) to the yoke, or to a winding stacked there."""

    def ends(w: Winding) -> list[float]:
        return sorted([sign * w.disk_bottom_m[-1], sign * w.disk_top_m[0]])

    def room_m(winding: Winding) -> float:
        stops = [
            ends(other)[0]
            for other in design.windings
            if other.name not in group
            and other.shares_radii(winding)
            and ends(other)[0] > ends(winding)[0]
        ]
        return max(min([design.core.window_height_m / 2, *stops]) - ends(winding)[1], 0.0)

    return min(room_m(w) for w in design.windings if w.name in group)
