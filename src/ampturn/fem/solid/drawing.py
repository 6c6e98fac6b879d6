"""A transformer as a stack of prisms, cut down to the part that its symmetry leaves."""

import math
from dataclasses import dataclass, fields, replace

import numpy as np

from ampturn.design.model import Design
from ampturn.design.winding import Winding
from ampturn.errors import InputError
from ampturn.fem.section.axis import STEEL_EDGE, Axis, Line
from ampturn.fem.section.geometry import is_mirrored
from ampturn.fem.solid.grading import cells_across, from_corner, outwards
from ampturn.fem.solid.plan import Plan, draw_plan, half_length_m, yoke_depth_m
from ampturn.fem.solid.prisms import Prisms, gauss, lattice
from ampturn.results import Array

ALONG, ACROSS = 1, -1
"""How the flux meets a plane of symmetry: it runs along it, or crosses it at right angles."""

MAX_ELEMENTS = 50_000

_MARGIN = 2
"""The air round a unit without `air_margin`, in its greatest lengths."""
_AT_WINDING_END = 0.15
"""The thickness of a layer there, in limb widths."""
_GROWTH = 0.6
_CHECKED = lattice(gauss(3)[0], gauss(3)[0], gauss(1)[0])


@dataclass(frozen=True, eq=False)
class Drawing:
    plan: Plan
    prisms: Prisms
    steel: Array
    """Whether each element is steel."""
    mirrors: Array
    """For the planes x, y and z = 0: `ALONG`, `ACROSS`, or 0 for no symmetry. The mesh lies on
    the positive side of each."""
    walls: Array
    """(faces, 4): the boundary that no flux crosses."""

    @property
    def copies(self) -> int:
        return 2 ** int(np.count_nonzero(self.mirrors))


def draw(design: Design, refinement: float) -> Drawing:
    """Mesh a design. The same design always gives the same mesh."""
    core = design.core
    along_x = {"single-phase-shell": ALONG, "two-limb": ACROSS}.get(core.type, 0)
    mirrors = np.array([along_x, ALONG, ACROSS * is_mirrored(design)])
    reach = _reach(design)
    plan = draw_plan(design, reach[0], reach[1], refinement)
    if along_x:
        kept = plan.cells[:, 1, 1, 0] > 0
        by_cell = [f.name for f in fields(plan) if f.name != "radii"]
        plan = replace(plan, **{name: getattr(plan, name)[kept] for name in by_cell})
    prisms = Prisms(plan.cells, _levels(design, reach[2], bool(mirrors[2]), refinement))
    if (elements := len(plan.cells) * prisms.layers) > MAX_ELEMENTS:
        raise InputError(
            f"At refinement {refinement:g} the 3d model of {design.name} has {elements:,} "
            f"elements, over the limit of {MAX_ELEMENTS:,}. Lower it, or use a 2D model."
        )

    if not (np.linalg.det(prisms.jacobians(_CHECKED)) > 0).all():
        raise InputError(
            f"The windings of {design.name} leave too little room round the limb for the 3d model "
            "to mesh. Check their diameters and the window, or use a 2D model."
        )

    height = np.abs(prisms.levels[:-1] + prisms.levels[1:]) / 2 - core.window_height_m / 2
    steel = np.where(height < 0, plan.in_limb[:, None], plan.in_yoke[:, None])
    steel = (steel & (height < core.yoke_height_m)).ravel()

    faces = prisms.surface(np.arange(len(steel)))
    middle = np.abs(prisms.hexahedra[0][faces]).max(axis=1)
    on_mirror = (middle < 1e-9 * core.limb_width_m) @ mirrors
    closed = on_mirror == ALONG if design.tank else on_mirror != ACROSS
    return Drawing(plan, prisms, steel, mirrors, faces[closed])


def _reach(design: Design) -> Array:
    """Half the size of the model along x, y and z."""
    core, tank = design.core, design.tank
    coil = max(w.outer_radius_m for w in design.windings)
    top = core.window_height_m / 2 + core.yoke_height_m
    steel = np.array([half_length_m(core), core.limb_depth_m / 2, top])
    unit = np.maximum(steel, [core.limb_centres_m[-1] + coil, coil, 0])
    if tank:
        wanted = np.array([tank.length_m, tank.width_m, tank.height_m]) / 2
    else:
        wanted = steel + (design.air_margin_m or _MARGIN * 2 * steel.max())
        if (wanted <= unit).any():
            raise InputError(
                f"air_margin is {design.air_margin_m:.4g} m, but the windings of {design.name} "
                f"stand {(unit - steel).max():.4g} m beyond the core. Increase it, or leave it out."
            )
    return np.maximum(wanted, 1.001 * unit)


def _levels(design: Design, reach: float, mirrored: bool, refinement: float) -> Array:
    """Layers are thinnest where a winding starts or stops, and grow away from there."""
    core = design.core
    window = core.window_height_m / 2
    size = _AT_WINDING_END * math.sqrt(core.limb_width_m * core.limb_depth_m)
    lines = [Line(at, 2 * size, STEEL_EDGE) for at in (-window, window)]
    lines += [Line(at, size) for w in design.windings for at in _steps(w, size)]
    inside = Axis.graded(lines, _GROWTH, refinement, mirrored).breaks
    yoke = window + core.yoke_height_m * from_corner(cells_across(design, refinement), 2.2)[1:]
    above = np.append(yoke, outwards(yoke[-1], reach, 0.3 * yoke_depth_m(core), refinement))
    return np.concatenate([[] if mirrored else -above[::-1], inside, above])


def _steps(winding: Winding, scale: float) -> list[float]:
    """A winding's ends, and where its turns per metre change sharply, seen at a given scale."""
    edges = np.column_stack([winding.disk_bottom_m, winding.disk_top_m])[::-1].ravel()
    turns = np.append(0, np.cumsum(winding.disk_turns[::-1])).repeat(2)[1:-1]
    below, above = (np.interp(edges + shift, edges, turns) for shift in (-scale, scale))
    change = np.abs(above - 2 * turns + below)
    found = [edges[0], edges[-1]]
    for k in np.argsort(-change, kind="stable"):
        if change[k] <= 0.25 * (above - below).max() / 2:
            break
        if min(abs(edges[k] - at) for at in found) > scale:
            found.append(edges[k])
    return found
