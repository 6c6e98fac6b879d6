"""The planar model: the section y = 0 through every limb, yoke and disk."""

import math
from itertools import pairwise

from ampturn.design.model import Design
from ampturn.fem.problem import Discretisation
from ampturn.fem.section import grid
from ampturn.fem.section.axis import STEEL_EDGE, Line
from ampturn.fem.section.geometry import Block, Column, Section, Window
from ampturn.fem.section.model import SectionModel


def discretise(design: Design, refinement: float) -> Discretisation:
    core = design.core
    half = core.limb_width_m / 2
    limbs = [(centre - half, centre + half) for centre in core.limb_centres_m]
    if core.return_limb_width_m:
        inner = limbs[-1][1] + core.return_window_width_m
        outer = inner + core.return_limb_width_m
        limbs = [(-outer, -inner), *limbs, (inner, outer)]
    side, window = limbs[-1][1], core.window_height_m / 2
    top = window + core.yoke_height_m
    columns = _columns(design)
    reach = max(column.x[1] for column in columns)
    margin = grid.margin_m(design, max(side, top))
    edge = max(side + margin, reach * 1.01)

    windows = [Window((left[1], right[0]), window) for left, right in pairwise(limbs)]
    windows += [Window((-edge, -side), top), Window((side, edge), top)]
    ends = [Line(at, math.inf, STEEL_EDGE) for at in (-edge, edge)]
    section = Section(
        x=grid.along_x(design, limbs, ends, refinement),
        z=grid.along_z(design, refinement, margin),
        blocks=(
            Block(tuple(limbs), ((-window, window),), core.curve),
            Block(((-side, side),), ((-top, -window), (window, top)), core.curve),
        ),
        columns=columns,
        windows=tuple(windows),
        depth_m=core.limb_area_m2 / core.limb_width_m,
        ideal_walls=False,
    )
    return SectionModel(section, refinement)


def _columns(design: Design) -> tuple[Column, ...]:
    columns = []
    for k, winding in enumerate(design.paths):
        for limb, centre in enumerate(design.core.limb_centres_m):
            # The second limb of a two-limb core returns the first's flux, and mirrors its loads.
            returning = limb >= design.phases
            coil = k * design.phases + limb % design.phases
            for cut, side in enumerate((1, -1)):
                near, far = (
                    centre + side * face.width_m / 2 for face in (winding.inside, winding.outside)
                )
                span = min(near, far), max(near, far)
                direction = -side if returning else side
                columns.append(Column(winding, coil, span, direction, None if returning else cut))
    return tuple(columns)
