"""The coarse grid of a transformer's section, from its geometry alone.

The sizes keep loads within about 0.5 % of their peak in deep saturation, from bench units to 1 GVA.
"""

import math
from collections.abc import Iterable

from ampturn.design.model import Design
from ampturn.fem.section.axis import STEEL_EDGE, Axis, Line
from ampturn.fem.section.geometry import Span, is_mirrored, winding_ends

_CONVERGED_MARGIN = 30
"""Core sizes of air, where the design gives no margin."""


def margin_m(design: Design, core_size_m: float) -> float:
    """How far the outer boundary lies beyond the core."""
    return design.air_margin_m or _CONVERGED_MARGIN * core_size_m


def along_x(
    design: Design, steel: Iterable[Span], others: Iterable[Line], refinement: float
) -> Axis:
    """Elements are smallest at the sides of each limb, where the window's corners lie."""
    lines = [Line(at, _corner_m(design), STEEL_EDGE) for span in steel for at in span]
    return Axis.graded([*lines, *others], 0.7, refinement)


def along_z(design: Design, refinement: float, margin: float | None) -> Axis:
    """Elements are smallest at the yokes and the winding ends. Without a margin, no yokes."""
    core = design.core
    window, top = core.window_height_m / 2, core.window_height_m / 2 + core.yoke_height_m
    lines = [Line(window, _corner_m(design), STEEL_EDGE)]
    if margin is not None:
        lines += [
            Line(top, 0.2 * core.yoke_height_m, STEEL_EDGE),
            Line(top + margin, math.inf, STEEL_EDGE),
        ]
    lines += [line._replace(at_m=-line.at_m) for line in lines]
    for winding in design.windings:
        # A winding's image in the limb varies over its distance from the limb.
        distance = (winding.inside.width_m + winding.build_m - core.limb_width_m) / 2
        distance = min(distance, 0.3 * core.limb_width_m)
        lines += [Line(at, 0.7 * distance) for at in winding_ends(winding)]
    return Axis.graded(lines, 0.6, refinement, is_mirrored(design))


def _corner_m(design: Design) -> float:
    core = design.core
    return 0.05 * min(core.limb_width_m, 2 * core.yoke_height_m, 2 * core.window_width_m)
