"""The windings on the 3D mesh: the load that they apply, and the force that each disk feels.

The mesh follows the outline of each winding, but not its disks. Both integrals separate into one
over the plan and one over the height, and the second is exact for every disk.
"""

import math
from collections.abc import Iterator

import numpy as np

from ampturn.design.model import Design
from ampturn.design.winding import Winding
from ampturn.fem.solid.basis import GAUSS_2, folded
from ampturn.fem.solid.drawing import Drawing
from ampturn.fem.solid.prisms import gauss, lagrange, lattice
from ampturn.results import Array

CUTS = 8
"""Sectors round the limb. The first is centred on +x."""

GAUSS_3, _WEIGHTS_3 = gauss(3)
SAMPLES = lattice(GAUSS_2, GAUSS_2, GAUSS_3)
"""Where `DiskForces` needs B in each element."""

_ANGLES_PER_CUT = 12


def current_potentials(design: Design, drawing: Drawing, points: Array) -> Iterator[Array]:
    """For each coil, T of one ampere at each element's Gauss `points`, as (elements, points, 3).

    T points up, and is the turns per metre that enclose a point. It is projected on polynomials,
    so that the quadrature is exact.
    """
    plan, prisms = drawing.plan, drawing.prisms
    outward, upward = (np.abs(points[:, k, None] - GAUSS_3).argmin(axis=1) for k in (0, 2))
    for winding in design.paths:
        low, high = np.array(winding.disk_bottom_m), np.array(winding.disk_top_m)
        turns = np.array(winding.disk_turns) @ _means(prisms.levels, low, high).swapaxes(0, 1)
        density = (turns / _WEIGHTS_3 / np.diff(prisms.levels)[:, None])[:, upward]
        enclosed = _enclosed(winding, plan.radii)[plan.ring][:, outward]
        for phase in range(design.phases):
            sense = np.where(plan.limb == phase, 1.0, 0.0)
            if design.limbs_per_phase == 2:
                sense -= plan.limb == 1
            potential = np.zeros((len(sense), prisms.layers, len(points), 3))
            potential[..., 2] = (sense[:, None] * enclosed)[:, None] * density
            yield potential.reshape(-1, len(points), 3)


class DiskForces:
    """The mean of J × B over each sector of each disk."""

    def __init__(self, design: Design, drawing: Drawing) -> None:
        rings, prisms = drawing.plan.ring, drawing.prisms
        self._cells = np.flatnonzero(rings > 0)
        self.elements = (self._cells[:, None] * prisms.layers + np.arange(prisms.layers)).ravel()
        """Those in which B is needed."""
        self._parts = [
            (self._in_plan(design, drawing, winding), *_in_height(drawing, winding))
            for winding in design.paths
        ]

    def per_ampere(self, field: Array) -> Array:
        """(rows, cuts, 2, flat disks) for B at `SAMPLES`, as (elements, samples, 3, rows)."""
        rows, cells = field.shape[-1], len(self._cells)
        field = field.reshape(cells, -1, 4, 3, 3, rows).transpose(0, 2, 4, 5, 1, 3)
        field = field.reshape(cells * 12, -1)
        forces = []
        for in_plan, even, odd in self._parts:
            profiles = (in_plan @ field).reshape(2, -1, CUTS, rows, even.shape[1])
            both = np.array([profiles[0] @ even.T, profiles[1] @ odd.T])
            forces.append(both.transpose(3, 2, 0, 1, 4).reshape(rows, CUTS, 2, -1))
        return np.concatenate(forces, axis=-1)

    def _in_plan(self, design: Design, drawing: Drawing, winding: Winding) -> Array:
        """(2 × phases × cuts, cells × 4 × 3): ∮B_z dl and −∮B_r dl from each sector."""
        radii = drawing.plan.radii
        inner, outer = _radial_span(winding, radii)
        edges = np.unique(np.clip(radii, inner, outer))
        radius = (edges[:-1, None] + np.outer(np.diff(edges), GAUSS_2)).ravel()
        length = math.pi * radius * np.diff(edges).repeat(2) / (outer - inner) / _ANGLES_PER_CUT
        steps = np.arange(CUTS * _ANGLES_PER_CUT)
        phase, step, k = lattice(np.arange(design.phases), steps, np.arange(len(radius))).T
        turn = np.exp(2j * math.pi * ((step + 0.5) / _ANGLES_PER_CUT - 0.5) / CUTS)
        at = np.array(design.core.limb_centres_m)[phase] + radius[k] * turn
        points, signs = folded(
            np.column_stack([at.real, at.imag, np.ones(len(at))]), drawing.mirrors
        )
        cell, local = drawing.prisms.locate_in_plan(points[:, :2])
        cell = np.searchsorted(self._cells, cell)
        weights = np.einsum("pi,pj,p->pij", *lagrange(GAUSS_2, local.T), length[k]).reshape(-1, 4)

        matrix = np.zeros((2, design.phases, CUTS, len(self._cells), 4, 3))
        inward = -np.column_stack([turn.real, turn.imag, 0 * k])
        for part, direction in zip(matrix, (np.array([0, 0, 1]), inward), strict=True):
            values = weights[:, :, None] * (direction * signs)[:, None]
            np.add.at(part, (phase, step // _ANGLES_PER_CUT, cell), values)
        return matrix.reshape(2 * design.phases * CUTS, -1)


def _in_height(drawing: Drawing, winding: Winding) -> tuple[Array, Array]:
    """(disks, layers × 3): turns × the mean over each disk, of a field even in z and an odd one."""
    low, high = np.array(winding.disk_bottom_m), np.array(winding.disk_top_m)
    own = _means(drawing.prisms.levels, low, high)
    image = _means(drawing.prisms.levels, -high, -low) * bool(drawing.mirrors[2])
    turns = np.array(winding.disk_turns)[:, None]
    return turns * (own + image).reshape(len(low), -1), turns * (own - image).reshape(len(low), -1)


def _means(levels: Array, low: Array, high: Array) -> Array:
    """(intervals, layers, 3): the mean over each interval of each layer's Gauss polynomials."""
    start, stop = (np.clip(z[:, None], levels[:-1], levels[1:]) for z in (low, high))
    z = start[..., None] + (stop - start)[..., None] * GAUSS_2
    values = lagrange(GAUSS_3, (z - levels[:-1, None]) / np.diff(levels)[:, None]).mean(axis=2)
    return values * ((stop - start) / (high - low)[:, None])[..., None]


def _radial_span(winding: Winding, radii: Array) -> tuple[float, float]:
    """A winding's radii, moved inside the rings where it all but touches the steel."""
    build = winding.outer_radius_m - winding.inner_radius_m
    inner = max(min(winding.inner_radius_m, radii[-1] - build / 2), radii[0])
    return inner, min(max(winding.outer_radius_m, inner + build / 2), radii[-1])


def _enclosed(winding: Winding, radii: Array) -> Array:
    """(rings, 3): the share of the turns that lie outside each ring's Gauss points."""
    inner, outer = _radial_span(winding, radii)
    # The share is 1 up to the winding, falls through it, and is 0 beyond.
    cuts = np.clip([[0], [inner], [outer]], radii[:-1], radii[1:])
    width = np.diff(cuts, axis=0)[..., None]
    radius = cuts[:-1, :, None] + width * GAUSS_3
    share = np.clip((outer - radius) / (outer - inner), 0, 1) * width * _WEIGHTS_3
    shapes = lagrange(GAUSS_3, (radius - radii[:-1, None]) / np.diff(radii)[:, None])
    moments = np.einsum("prq,prqn->rn", share, shapes) / np.diff(radii)[:, None] / _WEIGHTS_3
    return np.vstack([np.ones((2, 3)), moments, np.zeros((1, 3))])
