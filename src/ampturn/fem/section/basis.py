"""B at any point of a section, from spline coefficients."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import NdBSpline

from ampturn.errors import InputError
from ampturn.fem.section.axis import DEGREE
from ampturn.results import Array


@dataclass(frozen=True, eq=False)
class Sheet:
    """A potential per ampere of some coils, (coils, x splines, z splines), inside its knots."""

    x_knots: Array
    z_knots: Array
    potential: Array
    coils: Array


@dataclass(frozen=True, eq=False)
class SectionBasis:
    """Each copy of the section has its coarse spline coefficients, then its coil currents."""

    x_knots: Array
    z_knots: Array
    mirrored: bool
    coils: int
    limbs: Array
    """Axisymmetric: (limbs, 3) of each limb's x, its copy and its sense. Planar: empty."""
    steel: Array
    """(rectangles, 4): x from and to, z from and to."""
    copper: Array
    """(rectangles, 4): the outline of each cut through a winding."""
    detail: tuple[Sheet, ...]

    def sampler(self, points_m: Array) -> Callable[[Array], Array]:
        x, z, copy, outward = self._locate(points_m)
        if len(self.limbs):
            outward = outward / x[:, None]
        per_ampere = np.zeros((2, len(x), self.coils))
        for sheet, inside in self._sheets_at(x, z):
            slopes = self._slopes(
                sheet.x_knots, sheet.z_knots, sheet.potential, x[inside], z[inside]
            )
            per_ampere[:, inside[:, None], sheet.coils] += slopes

        def sample(coefficients: Array) -> Array:
            field = np.empty((len(coefficients), len(x), 3))
            for k, (grid, currents) in enumerate(self._split(coefficients)):
                own = copy == k
                slopes = self._slopes(self.x_knots, self.z_knots, grid, x[own], z[own])
                along_x, along_z = slopes + per_ampere[:, own] @ currents.T
                parts = np.stack([-along_z.T, -along_z.T, along_x.T], axis=-1)
                field[:, own] = parts * outward[own]
            return field

        return sample

    def flux_function(self, coefficients: Array, x: Array, z: Array, copy: int = 0) -> Array:
        """The potential at the section's own coordinates. Its contours are flux lines."""
        grid, currents = self._split(coefficients[None])[copy]
        at = np.column_stack([x, np.abs(z) if self.mirrored else z])
        total = NdBSpline((self.x_knots, self.z_knots), grid[0], DEGREE)(at)
        for sheet, inside in self._sheets_at(x, z):
            potential = np.tensordot(currents[0, sheet.coils], sheet.potential, 1)
            total[inside] += NdBSpline((sheet.x_knots, sheet.z_knots), potential, DEGREE)(
                at[inside]
            )
        return total

    def in_steel(self, points_m: Array) -> Array:
        x, z = (v[:, None] for v in self._locate(points_m)[:2])
        left, right, bottom, top = self.steel.T
        return ((x >= left) & (x <= right) & (z >= bottom) & (z <= top)).any(axis=1)

    def survey_points(self, count: int) -> Array:
        from scipy.stats.qmc import Halton

        boxes = np.vstack([self.steel, self.copper])
        hull = [boxes[:, 0].min(), boxes[:, 1].max(), boxes[:, 2].min(), boxes[:, 3].max()]
        groups = np.array([hull]), self.steel, self.copper
        boxes = np.vstack([np.resize(group, (count // 3, 4)) for group in groups])
        share = Halton(3, seed=0).random(len(boxes))
        x, z = (boxes[:, ::2] + share[:, :2] * (boxes[:, 1::2] - boxes[:, ::2])).T
        if not len(self.limbs):
            return np.column_stack([x, 0 * x, z])
        return np.column_stack([self.limbs[(share[:, 2] * len(self.limbs)).astype(int), 0], x, z])

    def _locate(self, points_m: Array) -> tuple[Array, Array, Array, Array]:
        """Each point's place in the section, its copy, and the factors of B's components."""
        x, y, z = points_m.T
        if len(self.limbs):
            nearest = np.abs(x[:, None] - self.limbs[:, 0]).argmin(axis=1)
            centre, copy, sense = self.limbs[nearest].T
            radius = np.maximum(np.hypot(x - centre, y), 1e-7 * self.x_knots[-1])
            factors = np.column_stack([x - centre, y, radius]) * (sense / radius)[:, None]
            x = radius
        else:
            copy, factors = np.zeros(len(x)), np.broadcast_to([1.0, 0.0, 1.0], (len(x), 3))
        outside = (x < self.x_knots[0]) | (x > self.x_knots[-1]) | (np.abs(z) > self.z_knots[-1])
        if outside.any():
            across = "from a limb's axis" if len(self.limbs) else "along x"
            raise InputError(
                f"The point {points_m[outside][0].tolist()} m lies outside the model, which "
                f"reaches {self.x_knots[-1]:.4g} m {across} and {self.z_knots[-1]:.4g} m along z. "
                "Points are in metres. The planar and 3d models cover the yokes and the outer air."
            )
        return x, z, copy, factors

    def _split(self, coefficients: Array) -> list[tuple[Array, Array]]:
        shape = len(self.x_knots) - DEGREE - 1, len(self.z_knots) - DEGREE - 1
        size = shape[0] * shape[1]
        copies = np.split(coefficients, coefficients.shape[1] // (size + self.coils), axis=1)
        return [(part[:, :size].reshape(-1, *shape), part[:, size:]) for part in copies]

    def _sheets_at(self, x: Array, z: Array) -> list[tuple[Sheet, Array]]:
        return [
            (
                s,
                np.flatnonzero(
                    (x >= s.x_knots[0]) & (x < s.x_knots[-1]) & (abs(z) < s.z_knots[-1])
                ),
            )
            for s in self.detail
        ]

    def _slopes(self, x_knots: Array, z_knots: Array, grid: Array, x: Array, z: Array) -> Array:
        """(2, points, rows): ∂u/∂x and ∂u/∂z of a (rows, x splines, z splines) potential."""
        spline = NdBSpline((x_knots, z_knots), np.moveaxis(grid, 0, -1), DEGREE)
        at = np.column_stack([x, np.abs(z) if self.mirrored else z])
        flip = np.sign(z)[:, None] if self.mirrored else 1
        return np.array([spline(at, nu=(1, 0)), spline(at, nu=(0, 1)) * flip])
