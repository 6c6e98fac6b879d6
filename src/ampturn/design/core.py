"""The core, its steel and the tank, in SI units."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ampturn.design.curve import Curve, continued
from ampturn.design.parts import Outline

CoreType = Literal["three-limb", "five-limb", "two-limb", "single-phase-shell"]


@dataclass(frozen=True)
class Steel:
    """A rising B-H table of the solid steel, without the origin."""

    name: str
    h_a_per_m: tuple[float, ...]
    b_t: tuple[float, ...]

    def curve(self, stacking_factor: float) -> Curve:
        """The law of a stack, continued to saturation where the table stops short of it."""
        return Curve(*continued(self.h_a_per_m, self.b_t)[:2], stacking_factor)

    @property
    def notes(self) -> list[str]:
        """That the table was continued, if it was."""
        saturation_t = continued(self.h_a_per_m, self.b_t)[2]
        if saturation_t is None:
            return []
        return [
            f"The table of the steel {self.name} stops at {self.b_t[-1]:.3g} T, short of "
            f"saturation. It is continued to a saturation of {saturation_t:.3g} T. "
            "Add rows at a higher field if that is not its own."
        ]


@dataclass(frozen=True)
class Core:
    """The core. Yokes and return limbs are as deep as the limb."""

    type: CoreType
    round_limb: bool
    limb_width_m: float
    """Along the yoke. A round limb's width and depth are its diameter."""
    limb_depth_m: float
    window_height_m: float
    window_width_m: float
    """From a wound limb's surface to the next limb's."""
    yoke_height_m: float
    return_limb_width_m: float
    """Of each unwound limb; 0 where the core has none."""
    return_window_width_m: float
    """From an outer wound limb's surface to the return limb; 0 where the core has none."""
    steel: Steel
    stacking_factor: float
    limb_corner_m: float = 0.0
    """The radius of the corners of a limb that is not round."""

    @property
    def outline(self) -> Outline:
        corner_m = self.limb_width_m / 2 if self.round_limb else self.limb_corner_m
        return Outline(self.limb_width_m, self.limb_depth_m, corner_m)

    @property
    def limb_pitch_m(self) -> float:
        return self.limb_width_m + self.window_width_m

    @property
    def limb_area_m2(self) -> float:
        """Gross section, before the stacking factor."""
        if self.round_limb:
            return self.limb_width_m * self.limb_depth_m * (math.pi / 4)
        return self.limb_width_m * self.limb_depth_m - (4 - math.pi) * self.limb_corner_m**2

    @property
    def limb_centres_m(self) -> tuple[float, ...]:
        """The x of each wound limb."""
        count = {"single-phase-shell": 1, "two-limb": 2}.get(self.type, 3)
        return tuple((k - (count - 1) / 2) * self.limb_pitch_m for k in range(count))

    @cached_property
    def curve(self) -> Curve:
        """The B-H law of the stack."""
        return self.steel.curve(self.stacking_factor)


@dataclass(frozen=True)
class Tank:
    """A steel box round the unit, centred on the origin. Sizes are inside ones."""

    length_m: float
    width_m: float
    height_m: float
