"""The field models, each with what a study needs to know of it."""

from dataclasses import dataclass
from importlib.util import find_spec

from ampturn.design.model import Design
from ampturn.errors import InputError


@dataclass(frozen=True)
class Model:
    name: str
    home: str
    """The function that discretises a design, as `module:name`. It is imported on first use."""
    assumption: str
    for_inrush: str | None
    """The model that stands for this one when the core saturates; None if there is none."""
    independent_limbs: bool = False
    """Whether each limb has a return path of its own. Such a model cannot carry ampere-turns that
    drive flux from yoke to yoke through the air."""
    is_solid: bool = False
    """Whether it is three-dimensional, so that a solve needs NGSolve and takes about a second."""

    def can_draw(self, design: Design) -> bool:
        return not (self.is_solid and (design.has_straight_sides or design.core.limb_corner_m))

    def can_solve(self, design: Design) -> bool:
        """Whether it can draw the design, and is installed."""
        return self.can_draw(design) and not (self.is_solid and find_spec("ngsolve") is None)


AXISYMMETRIC = Model(
    "axisymmetric",
    "ampturn.fem.axisymmetric:discretise",
    "The field is axisymmetric: each limb stands in a closed window whose yokes and outer wall "
    "are infinitely permeable.",
    for_inrush="axisymmetric-return",
    independent_limbs=True,
)
PLANAR = Model(
    "planar",
    "ampturn.fem.planar:discretise",
    "The field is planar, on the section through the limbs. A disk's load is the mean of its two "
    "cuts, taken round its whole circumference.",
    for_inrush=None,  # its air-core inductance is wrong
)
SOLID = Model(
    "3d",
    "ampturn.fem.solid:discretise",
    "The field is three-dimensional. A disk's load is its mean round the circumference.",
    for_inrush="3d",
    is_solid=True,
)
WITH_RETURN = Model(
    "axisymmetric-return",
    "ampturn.fem.axisymmetric:discretise_with_return",
    "The field is axisymmetric: each limb stands in open air, with the steel of its yokes and "
    "return path spread round it.",
    for_inrush="axisymmetric-return",
    independent_limbs=True,
)
WITHOUT_YOKES = Model(
    "axisymmetric-open",
    "ampturn.fem.axisymmetric:discretise_without_yokes",
    "The field is axisymmetric, as in front of the core, where no yoke covers the windings.",
    for_inrush="axisymmetric-return",
    independent_limbs=True,
)
MODELS = {model.name: model for model in (AXISYMMETRIC, PLANAR, SOLID, WITH_RETURN, WITHOUT_YOKES)}


def model_named(name: str) -> Model:
    if name not in MODELS:
        raise InputError(f"There is no model {name!r}. Use {', '.join(MODELS)}.")
    return MODELS[name]
