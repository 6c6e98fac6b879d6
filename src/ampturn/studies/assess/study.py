"""From a unit to its assessment."""

from collections.abc import Mapping
from dataclasses import replace

from ampturn.circuit.fault import Fault
from ampturn.design.limits import LIMITS, checked_overrides
from ampturn.design.model import Design
from ampturn.design.typed import Problems
from ampturn.errors import InputError
from ampturn.fem.impedance import impedance_factor
from ampturn.mechanics.rules import check_withstand
from ampturn.studies.assess.inrush import energise_each_side
from ampturn.studies.assess.notes import assumptions
from ampturn.studies.assess.plan import Plan
from ampturn.studies.assess.result import Assessment
from ampturn.studies.assess.search import Search
from ampturn.studies.assess.vibration import vibrate
from ampturn.studies.unit import Unit, checked_design, open_unit
from ampturn.threads import one_thread
from ampturn.twin import Twin


@one_thread()
def assess(
    unit: Unit,
    *,
    system_mva: float | None = None,
    x_over_r: float | None = None,
    voltage_pu: float = 1.0,
    impedance_pct: float | None = None,
    impedance_tolerance_pct: float = 0.0,
    standard: str | None = None,
    axial_tolerance_m: float | None = None,
    limits: Mapping[str, float] | None = None,
    every_tap: bool = False,
    inrush: bool = True,
) -> Assessment:
    """Check a unit against a fault of every type on every side, and against inrush.

    `system_mva` stands for the system behind each terminal, and `x_over_r` for the whole loop's.
    The impedances are as `impedance_factor` takes them.
    """
    opened = open_unit(unit)
    design = _with_limits(checked_design(opened).at_tap(0), limits or {}, axial_tolerance_m)
    template = Fault(
        "",
        system_mva=system_mva,
        x_over_r=x_over_r,
        voltage_pu=voltage_pu,
        impedance_factor=impedance_factor(design, impedance_pct, impedance_tolerance_pct),
        standard=standard,
    )
    plan = Plan.of(design, template, every_tap)
    search = Search(plan)
    search.run()

    every_load = search.envelope.copy()
    twin = opened if isinstance(opened, Twin) else None
    energised = energise_each_side(design, plan.template, twin, every_load) if inrush else []
    vibration, vibrating = vibrate(search, every_load)

    checks = check_withstand(design, every_load.demands, vibrating.demands)
    notes = assumptions(plan, search.instants[0].faults, vibration, energised)
    return Assessment(design, checks, search.envelope, energised, vibration, search.counts, notes)


def _with_limits(design: Design, limits: Mapping[str, float], tolerance_m: float | None) -> Design:
    if tolerance_m is not None:
        most_m = LIMITS["axial_tolerance_pct"].high / 100 * design.winding_height_m
        if not 0 <= tolerance_m <= most_m:
            raise InputError(
                f"The axial tolerance is {tolerance_m * 1e3:g} mm, but must be from 0 to "
                f"{most_m * 1e3:.4g} mm on this unit."
            )
        limits = {**limits, "axial_tolerance_pct": 100 * tolerance_m / design.winding_height_m}
    problems = Problems()
    given = checked_overrides(limits, problems)
    problems.raise_any("assess")
    return replace(design, limits=tuple((dict(design.limits) | dict(given)).items()))
