"""The axisymmetric models: each limb alone, between ideal walls or with its real return path."""

import math
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from ampturn.design.curve import Curve
from ampturn.design.model import Design
from ampturn.fem.problem import Discretisation, Solve
from ampturn.fem.section import grid
from ampturn.fem.section.axis import CURRENT_EDGE, STEEL_EDGE, Line
from ampturn.fem.section.basis import SectionBasis
from ampturn.fem.section.geometry import Block, Column, Section, Window
from ampturn.fem.section.model import SectionModel
from ampturn.results import Array

_RING_RATIO = 1.12
"""Outer over inner radius of the rings that a yoke is spread into."""


def discretise(design: Design, refinement: float) -> Discretisation:
    """One limb of the real steel, in a window whose yokes and outer wall are ideal."""
    (limb, wall), window = wall_radii_m(design), design.core.window_height_m / 2
    ends = [Line(0.0, limb, STEEL_EDGE), Line(wall, wall / 4, STEEL_EDGE)]
    section = Section(
        x=grid.along_x(design, [(limb, limb)], ends, 1.5 * refinement),
        z=grid.along_z(design, 1.5 * refinement, None),
        blocks=(Block(((0.0, limb),), ((-window, window),), _limb_curve(design, limb)),),
        columns=_columns(design),
        windows=(Window((limb, wall), window),),
        depth_m=None,
        ideal_walls=True,
    )
    return Limbs(design, SectionModel(section, refinement))


def discretise_without_yokes(design: Design, refinement: float) -> Discretisation:
    """The same, in front of the core. The limb's steel runs on past the window, with no yoke.

    Only the tank lies beyond the windings; where that is not given, it is far off.
    """
    core = design.core
    taller = replace(core, window_height_m=core.window_height_m + 2 * core.yoke_height_m)
    clearance_m = design.tank_clearance_m or core.window_height_m
    return discretise(replace(design, core=taller, tank_clearance_m=clearance_m), refinement)


def discretise_with_return(design: Design, refinement: float) -> Discretisation:
    """One limb in open air, with the steel of its yokes and return limbs spread round it.

    The yokes become rings, thinned so that each keeps the true steel section.
    """
    core = design.core
    limb, wall, window = _window(design)
    top = window + core.yoke_height_m
    depth = core.limb_area_m2 / core.limb_width_m
    branches = 2 if core.type in ("single-phase-shell", "five-limb") else 1
    return_area = depth * (2 * core.return_limb_width_m or core.limb_width_m)
    outside = math.sqrt(wall**2 + return_area / math.pi)
    margin = grid.margin_m(design, max(outside, top))

    yokes = (-top, -window), (window, top)
    blocks = [Block(((0.0, limb), (wall, outside)), ((-top, top),), core.curve)]
    if design.has_straight_sides:
        blocks = [replace(blocks[0], x=((wall, outside),))]
        blocks.append(Block(((0.0, limb),), ((-top, top),), _limb_curve(design, limb)))
    radii = np.geomspace(limb, wall, math.ceil(math.log(wall / limb, _RING_RATIO)) + 1)
    for inner, outer in pairwise(radii.tolist()):
        share = min(branches * depth / (math.pi * (inner + outer)), 1) * core.stacking_factor
        blocks.append(Block(((inner, outer),), yokes, core.steel.curve(share)))
    lines = [Line(0.0, limb, STEEL_EDGE), Line(outside + margin, math.inf, STEEL_EDGE)]
    lines += [Line(at, 0.3 * at, CURRENT_EDGE) for at in radii[1:-1]]
    section = Section(
        x=grid.along_x(design, [(limb, limb), (wall, outside)], lines, refinement),
        z=grid.along_z(design, refinement, margin),
        blocks=tuple(blocks),
        columns=_columns(design),
        windows=(Window((limb, wall), window),),
        depth_m=None,
        ideal_walls=False,
    )
    return Limbs(design, SectionModel(section, refinement))


def wall_radii_m(design: Design) -> tuple[float, float]:
    """Of the limb, and of the ideal outer wall: at the tank, or else at the next limb."""
    limb, wall, _ = _window(design)
    if design.tank_clearance_m:
        wall = max(w.outer_radius_m for w in design.windings) + design.tank_clearance_m
    return limb, wall


def _window(design: Design) -> tuple[float, float, float]:
    """The radius of the round limb that stands for the real one, the wall's, and half the height.

    That limb has the same section. Under coils with straight sides it has the same perimeter, as
    they have, which keeps the mean gap between them.
    """
    core = design.core
    if design.has_straight_sides:
        limb = core.outline.perimeter_m / (2 * math.pi)
        outmost = max(design.windings, key=lambda winding: winding.outer_radius_m)
        beyond = core.limb_width_m / 2 + core.window_width_m - outmost.outside.width_m / 2
        return limb, outmost.outer_radius_m + beyond, core.window_height_m / 2
    wall = core.limb_width_m / 2 + core.window_width_m
    return math.sqrt(core.limb_area_m2 / math.pi), wall, core.window_height_m / 2


def _limb_curve(design: Design, radius_m: float) -> Curve:
    """The law of the real limb's steel, spread over a circle."""
    core = design.core
    if not design.has_straight_sides:
        return core.curve
    return core.steel.curve(core.stacking_factor * core.limb_area_m2 / (math.pi * radius_m**2))


def _columns(design: Design) -> tuple[Column, ...]:
    return tuple(
        Column(path, k, (path.inner_radius_m, path.outer_radius_m), 1, 0)
        for k, path in enumerate(design.paths)
    )


def _where_loaded(inverse: Solve, loads: Array) -> Array:
    """Most columns load one limb alone, so the other limbs need not solve for them."""
    if loads.ndim == 1:
        return inverse(loads)
    solved, is_loaded = np.zeros(loads.shape), loads.any(axis=0)
    if is_loaded.any():
        solved[:, is_loaded] = inverse(loads[:, is_loaded])
    return solved


class Limbs:
    """An independent copy of one limb's model for each phase."""

    def __init__(self, design: Design, limb: SectionModel) -> None:
        self.part = limb
        self._design, self._phases = design, design.phases
        self._series = design.limbs_per_phase
        each = np.eye(self._phases) * self._series
        sources = np.einsum("uw,pq->puwq", limb.sources, each)
        self.sources = sources.reshape(-1, design.layout.coils)
        self.direct_inductance_h = np.kron(limb.direct_inductance_h, each)

    def gradient(self, unknowns: Array) -> Array:
        parts = [self.part.gradient(part) for part in unknowns.reshape(self._phases, -1)]
        return np.concatenate(parts) * self._series

    def factorise(self, unknowns: Array | None) -> Solve:
        parts = [None] * self._phases if unknowns is None else np.split(unknowns, self._phases)
        inverses = [self.part.factorise(part) for part in parts]

        def solve(loads: Array) -> Array:
            pairs = zip(inverses, np.split(loads / self._series, self._phases), strict=True)
            return np.concatenate([_where_loaded(inverse, part) for inverse, part in pairs])

        return solve

    def force_per_ampere(self, states: Array) -> Array:
        force = self.part.force_per_ampere(self._by_limb(states))
        force = np.moveaxis(force.reshape(len(states), self._phases, 1, 2, -1), 1, 3)
        paths = np.split(force, np.cumsum([p.disks for p in self._design.paths])[:-1], axis=-1)
        return np.concatenate([part.reshape(len(states), 1, 2, -1) for part in paths], axis=-1)

    def field_coefficients(self, states: Array) -> Array:
        return self.part.field_coefficients(self._by_limb(states)).reshape(len(states), -1)

    @cached_property
    def basis(self) -> SectionBasis:
        limbs = [
            (centre, k % self._phases, 1 if k < self._phases else -1)
            for k, centre in enumerate(self._design.core.limb_centres_m)
        ]
        return replace(self.part.basis, limbs=np.array(limbs))

    def _by_limb(self, states: Array) -> Array:
        """(states × phases, a limb's state)"""
        unknowns, currents = np.split(states, [len(self.sources)], axis=1)
        currents = currents.reshape(len(states), -1, self._phases).transpose(0, 2, 1)
        joined = np.concatenate([unknowns.reshape(len(states), self._phases, -1), currents], axis=2)
        return joined.reshape(len(states) * self._phases, -1)
