"""What an assessment varies: the taps, the faults, and the windings' alignment."""

from dataclasses import dataclass
from itertools import product

from ampturn.circuit.fault import Fault, FaultCurrents
from ampturn.circuit.fault_set import bolted_faults
from ampturn.design.limits import limit_values
from ampturn.design.model import Design, Winding
from ampturn.errors import InputError
from ampturn.fem.impedance import winding_inductance_h
from ampturn.fem.section.geometry import is_mirrored
from ampturn.studies.taps import governing_taps

MAX_TERMINALS = 8


@dataclass(frozen=True, eq=False)
class Plan:
    tapped: list[Design]
    """The design at each tap, the principal one first."""
    template: Fault
    """The system and X/R that every fault has."""
    tolerance_m: float
    shifts: list[tuple[str, float]]
    """No shift, then each winding up and down, as far as the tolerance and its room allow."""
    mirrored: bool
    """Whether each shift down is left out, as the mirror image of the shift up."""

    @classmethod
    def of(cls, design: Design, template: Fault, every_tap: bool) -> Plan:
        if len(design.terminals) > MAX_TERMINALS:
            raise InputError(
                f"{design.name} has {len(design.terminals)} terminals, and an assessment takes up "
                f"to {MAX_TERMINALS}. Join windings that are in series under [[terminals]]."
            )
        tolerance_pct = limit_values(design.limits)["axial_tolerance_pct"]
        tolerance_m = tolerance_pct / 100 * design.winding_height_m
        taps = sorted(design.tap_positions if every_tap else governing_taps(design), key=abs)
        tapped = [design.at_tap(tap) for tap in taps]
        mirrored = all(map(is_mirrored, tapped))
        shifts = [
            (w.name, sign * min(tolerance_m, 0.9 * _room_m(design, w, sign)))
            for w, sign in product(design.windings, (1,) if mirrored else (1, -1))
        ]
        shifts = [("", 0.0), *((name, shift) for name, shift in shifts if abs(shift) > 1e-6)]
        return cls(tapped, template, tolerance_m, shifts, mirrored)

    def faults(self, design: Design) -> list[FaultCurrents]:
        """Every fault that draws a current at one of the taps."""
        found = bolted_faults(design, winding_inductance_h(design), self.template)
        if not found:
            raise InputError(
                f"No terminal of {design.name} can feed a fault on another. It takes two terminals "
                "that are not buried, one of them without source = false."
            )
        return found


def _room_m(design: Design, winding: Winding, sign: int) -> float:
    """From the winding's top (1) or bottom (-1) to the yoke, or to a winding stacked there."""

    def ends(w: Winding) -> list[float]:
        return sorted([sign * w.disk_bottom_m[-1], sign * w.disk_top_m[0]])

    stops = [
        ends(other)[0]
        for other in design.windings
        if other.inner_radius_m < winding.outer_radius_m - 1e-9
        and winding.inner_radius_m < other.outer_radius_m - 1e-9
        and ends(other)[0] > ends(winding)[0]
    ]
    return max(min([design.core.window_height_m / 2, *stops]) - ends(winding)[1], 0.0)
