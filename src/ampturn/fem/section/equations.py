"""The nonlinear equations of a section on its coarse grid.

Every integral is a product of one along x and one along z, so assembly is a few dense matrix
products, and the tangent is a band matrix.
"""

from functools import cached_property, partial

import numpy as np
from scipy.linalg import lapack

from ampturn.design.curve import MU0, Curve
from ampturn.errors import ConvergenceError
from ampturn.fem.problem import Solve, SteelPoints
from ampturn.fem.section.axis import DEGREE
from ampturn.fem.section.geometry import Block, Section
from ampturn.results import Array

_X_SHIFTS = np.arange(DEGREE + 1)
_Z_SHIFTS = np.arange(-DEGREE, DEGREE + 1)


def _products(first: Array, second: Array, shifts: Array) -> Array:
    """(points, splines × shifts): spline k of `first` times spline k + shift of `second`."""
    padded = np.pad(second, ((0, 0), (DEGREE, DEGREE)))
    partner = np.arange(first.shape[1])[:, None] + shifts + DEGREE
    return (first[:, :, None] * padded[:, partner]).reshape(len(first), -1)


class _Patch:
    """The Gauss points of a rectangle set, and the splines that reach them."""

    def __init__(self, section: Section, block: Block | None) -> None:
        x, x_weight = section.x.quadrature(block.x if block else ())
        z, z_weight = section.z.quadrature(block.z if block else ())
        radius = (x if section.axisymmetric else np.ones_like(x))[:, None]
        self.volume = section.length * np.outer(x_weight, z_weight) * radius
        x_pair = [section.x.values(x, k).toarray()[:, section.free[0]] / radius for k in (0, 1)]
        z_pair = [section.z.values(z, k).toarray()[:, section.free[1]] for k in (0, 1)]
        self.shape = x_pair[0].shape[1], z_pair[0].shape[1]
        # The two components of B are (slope in x, value in z) and (value in x, slope in z).
        self._x, self._z = np.array(x_pair[::-1]), np.array(z_pair)
        self._z_t = np.ascontiguousarray(self._z.transpose(0, 2, 1))
        self._x_t = np.ascontiguousarray(np.vstack(list(self._x)).T)

        pairs = [(0, 0), (1, 1), (0, 1), (1, 0)]
        x_terms = np.array([_products(self._x[a], self._x[b], _X_SHIFTS) for a, b in pairs])
        z_terms = np.array([_products(self._z[a], self._z[b], _Z_SHIFTS) for a, b in pairs])
        x_used, z_used = (np.flatnonzero(terms.any(axis=(0, 1))) for terms in (x_terms, z_terms))
        self._x_terms = np.ascontiguousarray(x_terms[:, :, x_used].reshape(-1, len(x_used)).T)
        self._z_terms = np.ascontiguousarray(z_terms[:, :, z_used])
        (i, di), (j, dj) = np.divmod(x_used, len(_X_SHIFTS)), np.divmod(z_used, len(_Z_SHIFTS))
        diagonal = di[:, None] * self.shape[1] + _Z_SHIFTS[dj]
        self.bandwidth = DEGREE * self.shape[1] + DEGREE + 1
        self._lower = np.flatnonzero(diagonal >= 0)
        place = (i[:, None] * self.shape[1] + j) * self.bandwidth + diagonal
        self._place = place.ravel()[self._lower]

    def flux_density(self, unknowns: Array) -> Array:
        """(2, x points, z points): ∇u over the radius, which is B turned a quarter."""
        return self._x @ (unknowns.reshape(self.shape) @ self._z_t)

    def integrate(self, field: Array) -> Array:
        """The weak form of a (2, x points, z points) field that is already weighted."""
        return (self._x_t @ (field @ self._z).reshape(-1, self.shape[1])).ravel()

    def add_tangent(self, band: Array, tensor: Array) -> None:
        """Add the matrix of a weighted (4, x points, z points) tensor to a flat lower band."""
        half = (tensor @ self._z_terms).reshape(-1, self._z_terms.shape[2])
        band[self._place] += (self._x_terms @ half).take(self._lower)

    def add_isotropic(self, band: Array, reluctivity: float) -> None:
        self.add_tangent(band, np.array([1, 1, 0, 0])[:, None, None] * reluctivity * self.volume)


class SectionEquations:
    """Air everywhere, and in each block of steel the difference from air."""

    def __init__(self, section: Section) -> None:
        whole = _Patch(section, None)
        self.shape = whole.shape
        self.size = whole.shape[0] * whole.shape[1]
        self._steel = [(_Patch(section, block), block.curve) for block in section.blocks]
        self._air = np.zeros(self.size * whole.bandwidth)
        whole.add_isotropic(self._air, 1 / MU0)
        x_free, z_free = section.free
        x_slopes, x_values = section.x.matrices(section.axisymmetric)
        z_slopes, z_values = section.z.matrices()
        self._air_x = np.hstack([m.toarray()[x_free, x_free] for m in (x_slopes, x_values)])
        self._air_x *= section.length / MU0
        self._air_z = np.array([m.toarray()[z_free, z_free] for m in (z_values, z_slopes)])

    def gradient(self, unknowns: Array) -> Array:
        half = unknowns.reshape(self.shape) @ self._air_z
        total = (self._air_x @ half.reshape(-1, self.shape[1])).ravel()
        for patch, curve in self._steel:
            b = patch.flux_density(unknowns)
            secant, _ = curve.reluctivity(np.sqrt(b[0] * b[0] + b[1] * b[1]))
            b *= (secant - 1 / MU0) * patch.volume
            total += patch.integrate(b)
        return total

    def factorise(self, unknowns: Array | None) -> Solve:
        if unknowns is None:
            return self._unsaturated
        band = self._air.copy()
        for patch, curve in self._steel:
            b = patch.flux_density(unknowns)
            tensor = np.empty((4, *b.shape[1:]))
            squares = np.multiply(b, b, out=tensor[:2])
            size = squares[0] + squares[1]
            secant, slope = curve.reluctivity(np.sqrt(size))
            tensor[2:] = b[0] * b[1]
            tensor *= (slope - secant) * patch.volume / (size + 1e-30)
            tensor[:2] += (secant - 1 / MU0) * patch.volume
            patch.add_tangent(band, tensor)
        return self._cholesky(band)

    def steel_points(self) -> list[SteelPoints]:
        def points(patch: _Patch, curve: Curve) -> SteelPoints:
            volume = patch.volume.ravel()
            return SteelPoints(curve, volume, lambda a: patch.flux_density(a).reshape(2, -1))

        return [points(*block) for block in self._steel]

    def energy(self, unknowns: Array) -> float:
        """The stored energy in joules."""
        grid = unknowns.reshape(self.shape)
        total = np.sum(grid * (self._air_x @ np.vstack(grid @ self._air_z))) / 2
        for patch, curve in self._steel:
            size = np.hypot(*patch.flux_density(unknowns))
            total += np.sum((curve.energy_density(size) - size**2 / (2 * MU0)) * patch.volume)
        return float(total)

    @cached_property
    def _unsaturated(self) -> Solve:
        band = self._air.copy()
        for patch, curve in self._steel:
            patch.add_isotropic(band, curve.least_reluctivity - 1 / MU0)
        return self._cholesky(band)

    def _cholesky(self, band: Array) -> Solve:
        factor, failed = lapack.dpbtrf(band.reshape(self.size, -1).T, lower=1, overwrite_ab=1)
        if failed:
            raise ConvergenceError("The field's matrix is singular. Check the steel's B-H table.")
        return partial(_substitute, factor)


def _substitute(factor: Array, loads: Array) -> Array:
    return lapack.dpbtrs(factor, loads, lower=1)[0]
