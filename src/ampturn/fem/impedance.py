"""Inductances and short-circuit impedances, from the axisymmetric models."""

from dataclasses import replace
from functools import lru_cache
from itertools import combinations

from ampturn.design.model import Design
from ampturn.design.sharing import path_impedance_ohm, steady_sharing
from ampturn.errors import InputError, check_range
from ampturn.fem.models import WITH_RETURN
from ampturn.fem.solver import Solver
from ampturn.results import Array

_MOST_DEPARTURE = 0.25
"""Of a measured impedance from the field's. Leads and tolerances explain up to about 15 %."""


@lru_cache(maxsize=64)
def winding_inductance_h(design: Design) -> Array:
    """(paths, paths): one phase's inductance matrix, with the core unsaturated."""
    inductance = Solver(design).phase_inductance_h
    inductance.setflags(write=False)
    return inductance


def air_core_inductance_h(design: Design) -> Array:
    """(paths, paths): the same with no steel, and each limb's coils alone in space."""
    no_steel = replace(design, core=replace(design.core, stacking_factor=1e-12), air_margin_m=None)
    return Solver(no_steel, WITH_RETURN.name).phase_inductance_h


def impedance_pu(design: Design, inductance_h: Array, coil_phasors: Array) -> complex:
    """On the unit's rating, for (paths,) currents that carry one ampere-turn a phase each way.

    Parallel paths share them as the field drives them. The resistance leaves out the eddy
    currents within a strand.
    """
    ohm = path_impedance_ohm(design, inductance_h)
    currents = steady_sharing(design.loops, ohm) @ coil_phasors
    base = design.volts_per_turn**2 / (design.rating_va / design.phases)
    return complex(currents.conj() @ ohm @ currents / base)


def pair_impedance_pu(design: Design, inductance_h: Array, fed: str, shorted: str) -> complex:
    """Between two terminals, with the others open."""
    phasors = design.coil_phasors(fed) - design.coil_phasors(shorted)
    return impedance_pu(design, inductance_h, phasors)


def impedance_pct(design: Design, inductance_h: Array | None = None) -> dict[str, float]:
    """The leakage reactance of each pair of terminals, on the unit's rating."""
    inductance_h = winding_inductance_h(design) if inductance_h is None else inductance_h
    return {
        f"{a.name}-{b.name}": 100 * pair_impedance_pu(design, inductance_h, a.name, b.name).imag
        for a, b in combinations(design.terminals, 2)
    }


def main_pair(design: Design) -> tuple[str, str] | None:
    """The two highest terminals that have lines, whose impedance a nameplate gives."""
    highest, *others = sorted(design.terminals, key=lambda t: (t.buried, -t.voltage_v))
    lower = [t for t in others if not t.buried and t.voltage_v < highest.voltage_v] or others
    return (highest.name, lower[0].name) if lower and not lower[0].buried else None


def impedance_factor(design: Design, measured_pct: float | None, tolerance_pct: float) -> float:
    """The least that the unit's impedances can be, over those of its field.

    `measured_pct` is that of `main_pair`, at the principal tap and on the unit's rating.
    """
    check_range("The impedance's tolerance", tolerance_pct, 0, 25, "%")
    if measured_pct is None:
        return 1 - tolerance_pct / 100
    if (pair := main_pair(principal := design.at_tap(0))) is None:
        raise InputError(f"{design.name} has no two terminals to measure an impedance between.")
    own_pct = 100 * abs(pair_impedance_pu(principal, winding_inductance_h(principal), *pair))
    if not abs(measured_pct / own_pct - 1) <= _MOST_DEPARTURE:
        raise InputError(
            f"The impedance is {measured_pct:g} %, but the design gives {own_pct:.4g} % between "
            f"{' and '.join(pair)}. So far off, it is another unit, rating or pair of terminals."
        )
    return measured_pct / own_pct * (1 - tolerance_pct / 100)
