"""The half of a transformer behind y = 0, seen from above, as curved quadrilaterals.

Each wound limb is a block of cells, inside rings that follow its windings, inside a box. Two of
the lines that cross the rings are the yoke's sides. Outside the boxes the grid is rectangular.
"""

import math
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from ampturn.design.core import Core
from ampturn.design.model import Design
from ampturn.fem.solid.grading import cells_across, from_corner, outwards
from ampturn.results import Array

_MAX_RINGS = 7
_MOST_SIDES = 4
_FIRST_IN_AIR = 0.6
"""The first cell outside the boxes, as a share of the size of what it adjoins."""


@dataclass(frozen=True, eq=False)
class Plan:
    """The cells, and what lies in each."""

    cells: Array
    limb: Array
    """The wound limb in whose box each cell lies, or −1."""
    ring: Array
    """0 in a wound limb, 1 between it and `radii[0]`, and so on outwards; −1 outside the boxes."""
    in_limb: Array
    """Whether each cell is steel at the height of the windows, and `in_yoke` above them."""
    in_yoke: Array
    radii: Array


def yoke_depth_m(core: Core) -> float:
    """The depth of yokes and return limbs: one as wide as the wound limb has its section."""
    return core.limb_area_m2 / core.limb_width_m


def half_length_m(core: Core) -> float:
    """From the origin to the core's end."""
    beyond = core.return_window_width_m + core.return_limb_width_m
    return core.limb_centres_m[-1] + core.limb_width_m / 2 + beyond


def draw_plan(design: Design, reach_x: float, reach_y: float, refinement: float) -> Plan:
    """The plan, out to |x| = `reach_x` and y = `reach_y`."""
    core = design.core
    centres = np.array(core.limb_centres_m)
    depth, front, outline = _fitting_limb(design, refinement)

    # How far each box may reach on its +x side, and how far it does. Its −x side mirrors that.
    last = core.limb_width_m / 2 + core.return_window_width_m
    last = last if core.return_limb_width_m else reach_x - centres[-1]
    room = np.array([core.limb_pitch_m / 2] * (len(centres) - 1) + [last, reach_y])
    radii = _ring_radii(design, np.hypot(*outline.T).max(), room.min(), refinement)
    *sides, top = np.where(room < 1.9 * radii[-1], room, 1.3 * radii[-1])
    heights = np.append(depth, np.linspace(depth[-1], top, front // 2 + 1)[1:])

    # A winding's cells have their middles on a circle too, so that radius is linear in them.
    circles = np.array([_circle(radius, depth, front) for radius in _straight(radii)])
    inmost, outmost = _end_rings(core, radii, max(sides), refinement)
    inside = [_block(outline, len(depth) - 1), _ring(_straight(outline), circles[0], inmost)]
    inside += np.split(_cut_up(circles), len(radii) - 1)
    parts, x_lines = [], []
    for limb, (centre, right, left) in enumerate(zip(centres, sides, sides[::-1], strict=True)):
        half = np.linspace(0, 1, front - front // 2 + 1)
        across = np.append(right * half[::-1], -left * half[1:])
        rings = [*inside, _ring(circles[-1], _straight(_box(across, heights)), outmost)]
        parts += [(cells + np.array([centre, 0]), limb, ring) for ring, cells in enumerate(rings)]
        x_lines += list(centre + across)

    x_lines += _beyond_the_boxes(design, max(x_lines), reach_x, radii[-1], refinement)
    y_lines = [*heights, *outwards(top, reach_y, _FIRST_IN_AIR * radii[-1], refinement)]
    grid = rectangles(_distinct(x_lines), np.array(y_lines))
    offset = grid[:, 1, 1, :1] - centres
    boxed = ((offset < sides) & (-offset < sides[::-1])).any(axis=1) & (grid[:, 1, 1, 1] < top)
    return _labelled(core, [*parts, (grid[~boxed], -1, -1)], radii)


def rectangles(x_lines: Array, y_lines: Array) -> Array:
    """The cells of a rectangular grid."""
    return _cut_up(_bilinear(np.stack(np.meshgrid(x_lines, y_lines, indexing="ij"), axis=-1)))


def _fitting_limb(design: Design, refinement: float) -> tuple[Array, int, Array]:
    """The y lines through the yoke, the cells round a quarter's front, and the limb's outline.

    A round limb gets more sides where its corners would touch a close winding.
    """
    core, least = design.core, cells_across(design, refinement)
    for front in range(least, max(least, _MOST_SIDES) + 1):
        # A rectangular limb's field hardly changes with depth.
        rows = front if core.round_limb else max(round(2 * refinement), 2)
        depth = yoke_depth_m(core) / 2 * (1 - from_corner(rows, 1.3)[::-1])
        outline = _limb_outline(core, depth, front)
        bore = min(w.inner_radius_m for w in design.windings)
        if not core.round_limb or np.hypot(*outline.T).max() < bore:
            break
    return depth, front, outline


def _labelled(core: Core, parts: list[tuple[Array, int, int]], radii: Array) -> Plan:
    """Join groups of cells, each with its limb and ring, and find the steel among them."""
    cells = np.concatenate([part[0] for part in parts])
    limb, ring = np.repeat([part[1:] for part in parts], [len(part[0]) for part in parts], 0).T
    x, end = np.abs(cells[:, 1, 1, 0]), half_length_m(core)
    strip = cells[..., 1].max(axis=(1, 2)) < yoke_depth_m(core) / 2 * (1 + 1e-9)
    in_limb = (ring == 0) | strip & (ring < 0) & (x < end) & (x > end - core.return_limb_width_m)
    in_yoke = in_limb | strip & (x < (end if core.return_limb_width_m else core.limb_centres_m[-1]))
    return Plan(cells, limb, ring, in_limb, in_yoke, radii)


def _beyond_the_boxes(
    design: Design, start: float, reach: float, size: float, refinement: float
) -> list[float]:
    """The x lines through the return limbs and the air, on both sides."""
    core, lines = design.core, [start]
    if width := core.return_limb_width_m:
        inner = half_length_m(core) - width
        gap = math.ceil(math.log1p((inner - start) / size) * refinement - 1e-6)
        lines += list(np.linspace(start, inner, gap + 1)[1:])
        lines += list(inner + width * from_corner(cells_across(design, refinement))[1:])
        size = yoke_depth_m(core)
    lines += outwards(lines[-1], reach, _FIRST_IN_AIR * size, refinement)
    return [*lines, *(-line for line in lines)]


def _end_rings(core: Core, radii: Array, side: float, refinement: float) -> tuple[Array, Array]:
    """Where the rings inside and outside the windings are cut again."""
    corner = min(core.limb_width_m / 2, core.yoke_height_m)
    first = math.ceil(1.5 * min((radii[0] - core.limb_width_m / 2) / corner, 3) * refinement)
    last = math.ceil(2 * (side / radii[-1] - 1) * refinement)
    return from_corner(first, 1.5), from_corner(last, 1)


def _box(across: Array, heights: Array) -> Array:
    """Up the +x side of a rectangle, along its top and down again."""
    sides = np.ones(len(heights) - 1)
    x = np.concatenate([across[0] * sides, across, across[-1] * sides])
    y = np.concatenate([heights[:-1], np.full(len(across), heights[-1]), heights[-2::-1]])
    return np.column_stack([x, y])


def _distinct(values: list[float]) -> Array:
    ordered = np.sort(values)
    return ordered[np.append(True, np.diff(ordered) > 1e-12 * ordered[-1])]


def _ring_radii(design: Design, limb: float, room: float, refinement: float) -> Array:
    """The windings' edges, less those that would leave a sliver or too many rings."""
    edges = [r for w in design.windings for r in (w.inner_radius_m, w.outer_radius_m)]
    first, last = 1.001 * limb, 0.999 * room
    radii = np.unique(np.clip(edges, first, last))
    if len(radii) == 1:  # All of the copper lies in a film on the limb.
        radii = np.array([first, 1.001 * first])
    while len(radii) > 2:
        widths = np.diff(radii)
        if len(widths) <= _MAX_RINGS * refinement and widths.min() > 0.003 * radii[-1]:
            break
        # Dropping the edge between two thin rings costs the least.
        radii = np.delete(radii, 1 + np.argmin(widths[:-1] * widths[1:]))
    parts = np.ceil(np.log(radii[1:] / radii[:-1]) / 0.3 * refinement).astype(int)
    split = [
        np.geomspace(a, b, n + 1)[1:] for (a, b), n in zip(pairwise(radii), parts, strict=True)
    ]
    return np.concatenate([radii[:1], *split])


def _angles(radius: float, depth: Array, front: int) -> Array:
    """Where the lines cross a circle: level through the yoke, then evenly round the front."""
    level = np.arcsin(depth / radius)
    rising = np.concatenate([level, np.linspace(level[-1], math.pi / 2, front + 1)[1:]])
    return np.concatenate([rising, math.pi - rising[-2::-1]])


def _circle(radius: float, depth: Array, front: int) -> Array:
    """The ends and middles of the arcs of half a circle."""
    angles = _straight(_angles(radius, depth, front))
    return radius * np.column_stack([np.cos(angles), np.sin(angles)])


def _limb_outline(core: Core, depth: Array, front: int) -> Array:
    """A polygon of the limb's exact section. Straight sides hold a uniform field exactly."""
    half = core.limb_width_m / 2
    if not core.round_limb:
        across = half * (1 - from_corner(front))
        return _box(np.append(across, -across[-2::-1]), depth)
    radius = half
    for _ in range(20):
        sines = np.sin(np.diff(_angles(radius, depth, front)))
        radius = math.sqrt(core.limb_area_m2 / sines.sum())
    return _circle(radius, depth, front)[::2]


def _straight(corners: Array) -> Array:
    """A line of points, with the middle of each pair put between them."""
    nodes = np.repeat(corners, 2, axis=0)
    return (nodes[:-1] + nodes[1:]) / 2


def _bilinear(corners: Array) -> Array:
    return _straight(_straight(corners).swapaxes(0, 1)).swapaxes(0, 1)


def _cut_up(nodes: Array) -> Array:
    """(cells, 3, 3, 2) from a grid of corners and middles."""
    rows, columns = (range(0, n - 1, 2) for n in nodes.shape[:2])
    return np.array([nodes[i : i + 3, j : j + 3] for i, j in product(rows, columns)])


def _ring(inner: Array, outer: Array, shares: Array) -> Array:
    """Cells whose first coordinate runs outwards, cut at `shares` of the way."""
    return _cut_up(_straight(inner + shares[:, None, None] * (outer - inner)))


def _block(outline: Array, rows: int) -> Array:
    """Fill a limb's outline, by blending its four sides."""
    right, lid, left = outline[: rows + 1], outline[rows:-rows][::-1], outline[::-1][: rows + 1]
    u = ((lid[:, 0] - lid[0, 0]) / (lid[-1, 0] - lid[0, 0]))[:, None, None]
    level = left + u * (right - left)
    bulge = (lid[:, None] - level[:, -1:]) * np.linspace(0, 1, rows + 1)[:, None]
    return _cut_up(_bilinear(level + bulge))
