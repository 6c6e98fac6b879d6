"""Cubic B-splines along one coordinate, and the graded knots that they stand on."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import BSpline
from scipy.sparse import csr_array

from ampturn.results import Array

DEGREE = 3
SMOOTH, CURRENT_EDGE, STEEL_EDGE = 1, 2, 3
"""Knot multiplicities: the potential's curvature jumps with J, and its slope with μ."""

_GAUSS = np.polynomial.legendre.leggauss(DEGREE + 1)


class Line(NamedTuple):
    """A grid line, the element size beside it, and its knot multiplicity."""

    at_m: float
    size_m: float
    multiplicity: int = SMOOTH


@dataclass(frozen=True, eq=False)
class Axis:
    """A spline basis. A mirrored one spans even functions, with knots on the positive half."""

    knots: Array
    mirrored: bool = False

    @classmethod
    def graded(
        cls, lines: Iterable[Line], growth: float, refinement: float, mirrored: bool = False
    ) -> Axis:
        """Knots on `lines` and between them, with elements `growth` × distance larger.

        The outermost lines are the ends.
        """
        lines = [*lines, Line(0.0, math.inf, STEEL_EDGE)] if mirrored else list(lines)
        kept = _merged([line for line in lines if not mirrored or line.at_m >= 0], refinement)
        at, size = np.array([line[:2] for line in kept]).T
        size = np.minimum.accumulate(size - growth * at) + growth * at
        size = np.minimum.accumulate((size + growth * at)[::-1])[::-1] - growth * at
        knots = [at[0]] * (DEGREE + 1)
        for (a, size_a), (b, size_b), line in zip(
            zip(at, size, strict=True), zip(at[1:], size[1:], strict=True), kept[1:], strict=False
        ):
            knots += _between(a, b, size_a, size_b, growth, refinement)
            knots += [b] * (DEGREE + 1 if line is kept[-1] else line.multiplicity)
        return cls(np.array(knots), mirrored)

    @property
    def size(self) -> int:
        return len(self.knots) - DEGREE - 1

    @cached_property
    def breaks(self) -> Array:
        return np.unique(self.knots)

    def between(self, start: float, stop: float) -> Axis:
        """The same splines, on a part of the axis."""
        start = max(start, self.knots[0])
        slack = 1e-9 * (stop - start)
        inside = self.knots[(self.knots > start + slack) & (self.knots < stop - slack)]
        ends = np.ones(DEGREE + 1)
        return Axis(np.concatenate([start * ends, inside, stop * ends]), self.mirrored)

    def values(self, x: ArrayLike, derivative: int = 0) -> csr_array:
        """(points, splines): each spline's value or slope."""
        x = np.asarray(x, dtype=float)
        at = np.abs(x) if self.mirrored else x
        span = DEGREE + 1
        # Splines four apart never overlap, so four sums of them give every value.
        sums = BSpline(self.knots, np.eye(span)[np.arange(self.size) % span], DEGREE)
        first = np.clip(np.searchsorted(self.knots, at, "right"), span, self.size) - span
        columns = first[:, None] + np.arange(span)
        data = np.take_along_axis(sums(at, derivative), columns % span, axis=1)
        if self.mirrored and derivative:
            data *= np.sign(x)[:, None]
        rows = np.arange(len(x) + 1) * span
        return csr_array((data.ravel(), columns.ravel(), rows), shape=(len(x), self.size))

    def quadrature(self, spans: Iterable[tuple[float, float]] = ()) -> tuple[Array, Array]:
        """Gauss points and weights over the axis, or over the elements that `spans` cover."""
        x, weight = _gauss(self.breaks)
        if spans := list(spans):
            inside = np.any([(x > start) & (x < stop) for start, stop in spans], axis=0)
            x, weight = x[inside], weight[inside]
        return x, weight * (2 if self.mirrored else 1)

    def means(self, start: ArrayLike, stop: ArrayLike) -> tuple[csr_array, csr_array]:
        """(intervals, splines): mean value and mean slope over intervals that do not overlap."""
        start, stop = np.atleast_1d(start), np.atleast_1d(stop)
        breaks = np.append(self.breaks, -self.breaks) if self.mirrored else self.breaks
        x, weight = _gauss(np.unique(np.concatenate([breaks, start, stop])))
        order = np.argsort(start)
        owner = order[np.maximum(np.searchsorted(start[order], x) - 1, 0)]
        inside = (x > start[owner]) & (x < stop[owner])
        x, owner = x[inside], owner[inside]
        share = weight[inside] / (stop - start)[owner]
        mean = csr_array((share, (owner, np.arange(len(x)))), shape=(len(start), len(x)))
        return mean @ self.values(x), mean @ self.values(x, 1)

    def matrices(self, inverse_radius: bool = False) -> tuple[csr_array, csr_array]:
        """The integrals of products of slopes, and of values; optionally weighted by 1/x."""
        x, weight = self.quadrature()
        weight = (weight / x if inverse_radius else weight)[:, None]
        slope, value = self.values(x, 1), self.values(x)
        return (slope.T @ (slope * weight)).tocsr(), (value.T @ (value * weight)).tocsr()


def _gauss(breaks: Array) -> tuple[Array, Array]:
    half = np.diff(breaks)[:, None] / 2
    return (breaks[:-1, None] + half * (1 + _GAUSS[0])).ravel(), (half * _GAUSS[1]).ravel()


def _merged(lines: list[Line], refinement: float) -> list[Line]:
    """Sort the lines, and drop the weaker of any two that would leave a sliver between them."""
    kept: list[Line] = []
    for line in sorted(lines):
        if kept:
            weak, strong = sorted([line, kept[-1]], key=lambda one: one.multiplicity)
            size = min(weak.size_m, strong.size_m)
            sliver = {SMOOTH: 0.5, CURRENT_EDGE: 0.02}.get(weak.multiplicity, 1e-6) / refinement
            if line.at_m - kept[-1].at_m < sliver * size:
                kept[-1] = strong._replace(size_m=size)
                continue
        kept.append(line)
    return kept


def _between(
    a: float, b: float, size_a: float, size_b: float, growth: float, refinement: float
) -> list[float]:
    """Knots inside (a, b), where the element size grows linearly from each end."""
    meet = min(max((a + b) / 2 + (size_b - size_a) / (2 * growth), a), b)
    from_a = math.log1p(growth * (meet - a) / size_a) / growth
    total = from_a + math.log1p(growth * (b - meet) / size_b) / growth
    count = math.ceil(total * refinement - 0.1)
    return [
        a + size_a * math.expm1(growth * s) / growth
        if s < from_a
        else b - size_b * math.expm1(growth * (total - s)) / growth
        for s in (total * k / count for k in range(1, count))
    ]
