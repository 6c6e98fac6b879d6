"""The field of the whole unit in three dimensions.

`space`, `frontal` and `kernel` solve any mesh with any coils. `plan`, `drawing`, `coils` and
`model` draw a transformer for them. `basis` and `prisms` need no NGSolve.
"""

from importlib import import_module

from ampturn.design.model import Design
from ampturn.errors import InputError, MissingDependencyError
from ampturn.fem.models import SOLID
from ampturn.fem.problem import Discretisation


def discretise(design: Design, refinement: float) -> Discretisation:
    """The equations of the whole unit, on a mesh that follows from the design alone."""
    if not SOLID.can_draw(design):
        raise InputError(
            f"The 3d model cannot draw the rectangular or oval coils, or the rounded limb, of "
            f"{design.name}. Use the axisymmetric model."
        )
    try:
        import_module("ngsolve")
    except ImportError as error:
        raise MissingDependencyError(
            "The 3d model needs NGSolve, which is not installed here (it has no wheel for Linux on "
            "ARM). Use the axisymmetric model, or build the 3d twin on another machine and copy "
            "its file: a saved twin runs without NGSolve."
        ) from error
    from ampturn.fem.solid.model import SolidModel

    return SolidModel(design, refinement)
