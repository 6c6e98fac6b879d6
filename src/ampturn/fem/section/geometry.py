"""A section as rectangles of steel and copper.

The unknown u is A in a planar section and r·A in an axisymmetric one.
"""

import math
from dataclasses import dataclass

import numpy as np

from ampturn.design.curve import Curve
from ampturn.design.model import Design
from ampturn.design.winding import Winding
from ampturn.fem.section.axis import Axis
from ampturn.results import Array

Span = tuple[float, float]


@dataclass(frozen=True)
class Block:
    """Steel wherever an x span meets a z span."""

    x: tuple[Span, ...]
    z: tuple[Span, ...]
    curve: Curve


@dataclass(frozen=True)
class Column:
    """One cut through a winding's stack of disks."""

    winding: Winding
    coil: int
    x: Span
    direction: int
    """+1 where a positive current flows along +y."""
    cut: int | None
    """None for a cut whose loads mirror another's."""


@dataclass(frozen=True)
class Window:
    """A box of air round some columns, between steel walls, from −half_height to half_height."""

    x: Span
    half_height_m: float


@dataclass(frozen=True, eq=False)
class Section:
    """A field problem: its coarse grid, and what lies on it."""

    x: Axis
    z: Axis
    blocks: tuple[Block, ...]
    columns: tuple[Column, ...]
    windows: tuple[Window, ...]
    depth_m: float | None
    """None for an axisymmetric section."""
    ideal_walls: bool
    """Whether the boundary is infinitely permeable. Otherwise no flux crosses it."""

    @property
    def axisymmetric(self) -> bool:
        return self.depth_m is None

    @property
    def length(self) -> float:
        """What turns an integral over the section into one over the volume."""
        return 2 * math.pi if self.depth_m is None else self.depth_m

    @property
    def coils(self) -> int:
        return 1 + max(column.coil for column in self.columns)

    @property
    def free(self) -> tuple[slice, slice]:
        """The splines along x and z that the boundary conditions leave free."""
        last = None if self.ideal_walls else -1
        x_first = 2 if self.axisymmetric else int(not self.ideal_walls)  # on the axis, u ~ r²
        z_first = int(not (self.ideal_walls or self.z.mirrored))
        return slice(x_first, last), slice(z_first, last)


def is_mirrored(design: Design) -> bool:
    """Whether every coil is its own mirror image in z = 0."""
    return all(
        np.allclose(w.disk_top_m, np.negative(w.disk_bottom_m)[::-1], rtol=0, atol=1e-9)
        and np.allclose(w.disk_turns, w.disk_turns[::-1], rtol=1e-12)
        for w in design.paths
    )


def winding_ends(winding: Winding) -> Array:
    """The heights at which a winding's ampere-turns start, stop or take a large step."""
    top, bottom = np.array(winding.disk_top_m), np.array(winding.disk_bottom_m)
    gap, height = bottom[:-1] - top[1:], top[0] - bottom[-1]
    density = np.divide(winding.disk_turns, top - bottom)
    step = np.abs(np.diff(density)) > 0.2 * np.abs(density).max()
    edge = step | (gap > height / 100)
    # Steps at nearly every disk are ripple, which the detail layers resolve.
    edge &= edge.sum() <= 24
    return np.concatenate([top[:1], bottom[:-1][edge], top[1:][edge], bottom[-1:]])
