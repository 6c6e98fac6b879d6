"""A unit is a design or a saved twin. Every study takes either."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ampturn.design import Design, load_design
from ampturn.design.parts import Tap
from ampturn.design.plausible import require_plausible
from ampturn.design.readings import design_notes, with_readings
from ampturn.design.rules import require_fit
from ampturn.errors import AmpturnWarning
from ampturn.fem.models import AXISYMMETRIC, PLANAR, SOLID, WITH_RETURN, model_named
from ampturn.fem.solver import Solver
from ampturn.files.archive import archive_kind
from ampturn.twin import Twin, load_twin
from ampturn.twin.cache import cached_twin

Unit = Design | Twin | str | Path


def model_assumptions(solver: Solver) -> list[str]:
    """What the field model takes for granted, in sentences."""
    core = solver.design.core
    return [
        solver.traits.assumption,
        f"The steel is {core.steel.name}, stacked to {core.stacking_factor:g}, without hysteresis "
        "or eddy currents. Current spreads evenly over each disk or strip of foil, and the "
        "windings do not move.",
        *design_notes(solver.design),
        "Windings sit where the design puts them. A few millimetres of axial offset raise the end "
        "thrust sharply, and the withstand assessment allows for that.",
    ]


def open_unit(unit: Unit, settings: Mapping[str, Any] | None = None) -> Design | Twin:
    """Open a twin file, a design file or a built-in example.

    With `settings`, it is the variant of that design which `Design.changed` gives; or a twin of
    it, in the same model.
    """
    if not isinstance(unit, Design | Twin):
        unit = load_twin(unit) if archive_kind(unit) else load_design(unit)
    design = unit.design if isinstance(unit, Twin) else unit
    if not settings:
        require_fit(design)
        return unit
    variant = design.changed(settings)
    if not isinstance(unit, Twin):
        return variant
    refinement = unit.solver.refinement
    return cached_twin(variant, unit.model, energised=unit.energised, refinement=refinement)


def design_of(unit: Unit, tap: Tap | None = None) -> Design:
    opened = open_unit(unit)
    design = opened.design if isinstance(opened, Twin) else opened
    if isinstance(opened, Twin) and opened.contents.is_outdated:
        design = with_readings(design, {}).read_from(design.source)
    return design if tap is None else design.at_tap(tap)


def checked_design(unit: Design | Twin) -> Design:
    """The design for a new study. One from a twin or from code may never have been checked."""
    design = design_of(unit)
    if design.source is None:
        require_plausible(design)
    return design


def fault_model(unit: Design | Twin, asked: str | None, is_balanced: bool = True) -> str:
    """The model asked for, or else a twin's own, or else the default; if it can carry the fault.

    Ampere-turns that do not balance drive flux from yoke to yoke through the air. The planar model
    carries that too, but overstates its loads.
    """
    model = asked or (unit.model if isinstance(unit, Twin) else AXISYMMETRIC.name)
    if is_balanced or not model_named(model).independent_limbs:
        return model
    return (SOLID if SOLID.can_solve(design_of(unit)) else PLANAR).name


def unbalance_note(model: str) -> str:
    caution = (
        "" if model_named(model).is_solid else " Its loads err high; 3d, with NGSolve, is exact."
    )
    return (
        "The ampere-turns do not balance, and their flux returns from yoke to yoke through the "
        f"air. That takes the {model} model.{caution}"
    )


def rough_solver(design: Design) -> Solver:
    """For inrush in 2D: three times as fast as the default grid, and within 2 % of it."""
    return Solver(design, WITH_RETURN.name, refinement=0.5)


def twin_for(
    unit: Design | Twin,
    model: str,
    tap: Tap | None = None,
    *,
    energised: str | None = None,
    refinement: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Twin:
    """The unit itself where it is a twin that serves; otherwise one from the cache."""
    design = design_of(unit, tap)
    energised = None if energised is None else design.terminal(energised).name
    if isinstance(unit, Twin):
        is_same_field = model == unit.model and not unit.contents.is_outdated
        covers = is_same_field and energised in (None, unit.energised)
        if covers and design.tap == unit.design.tap:
            return unit
        if is_same_field:
            refinement = refinement or unit.solver.refinement
        if not covers:
            warnings.warn(
                f"The saved {unit.model} twin does not cover this study, which uses a {model} "
                "twin of the design that it embeds.",
                AmpturnWarning,
                stacklevel=2,
            )
    return cached_twin(
        design,
        model,
        energised=energised,
        refinement=refinement or 1.0,
        workers=workers,
        scheduler=scheduler,
    )
