"""What saturation by leakage flux adds to the linear field: a small model of the same energy.

The field is the linear one plus a few modes, a = R·u + V·y, where u are the coordinates of the
currents. With the modes orthonormal in the linear energy, the solver's own problem becomes

    minimise ½·y·y + Σ w·g(|B|) over y,   with g(b) = ∫₀ᵇ (H − ν₀·b′) db′,

where the sum runs over a few weighted points of the steel and ν₀ is the linear steel's
reluctivity. This is Galerkin projection with energy-conserving sampling and weighting
(Farhat, Chapman and Avery, 2015).
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ampturn.errors import ConvergenceError
from ampturn.results import Array

STEP_T = 0.005
"""Of the table of the steel's law: a tenth of the width of the sharpest knee."""

_MAX_STEPS, _MAX_HALVINGS = 100, 30
_TOLERANCE = 3e-4
"""A step of this share of the leakage field, in the energy norm, is the last."""
_CHUNK_VALUES = 2**22
_MOST_PRODUCTS = 2**26
"""The table that makes a Hessian one matrix product may take 128 MiB."""


@dataclass(frozen=True, eq=False)
class Steel:
    """Points of the steel, and how far their law departs from the linear one."""

    volume_m3: Array
    """(points,): w."""
    law: Array
    """(points,): each one's row of `excess_a_per_m`."""
    excess_a_per_m: Array
    """(laws, nodes): H − ν₀·B at every `STEP_T`. Past the table it goes straight on."""

    def stiffness(self, field_t: Array) -> tuple[Array, Array]:
        """w·g′/b and w·g″ for B of shape (..., components, points): across B, and along it."""
        size_t = np.maximum(magnitude(field_t), 1e-12)
        nodes = self.excess_a_per_m.shape[1]
        piece = np.minimum(size_t * (1 / STEP_T), nodes - 2).astype(np.intp)
        intercept, slope = self._pieces.take(piece + self.law * nodes, axis=1)
        return (intercept / size_t + slope) * self.volume_m3, slope * self.volume_m3

    def pull(self, field_t: Array) -> Array:
        """w·g′ at each point, as a vector along B."""
        return field_t * self.stiffness(field_t)[0][..., None, :]

    @cached_property
    def _pieces(self) -> Array:
        """The intercept and the slope of each straight piece of g′."""
        excess = self.excess_a_per_m
        slope = np.diff(excess, append=excess[:, -1:]) / STEP_T
        intercept = excess - slope * STEP_T * np.arange(excess.shape[1])
        return np.reshape([intercept, slope], (2, -1))


@dataclass(frozen=True, eq=False)
class Correction:
    """Gives y from u, for one limb where the limbs are independent, and else for the whole core."""

    steel: Steel
    linear_t: Array
    """(coordinates, components, points): B of the linear field."""
    modes_t: Array
    """(modes, components, points)"""
    leakage: Array
    """(coordinates, coordinates): twice the linear field's energy is u·leakage·u."""
    known: Array
    """(states, coordinates): where the solver gave y. Newton's method starts from the nearest."""
    known_weights: Array
    """(states, modes)"""

    def __call__(self, coordinates: Array) -> Array:
        """(samples, modes) for (samples, coordinates)."""
        size = max(1, _CHUNK_VALUES // self.modes_t.size)
        parts = [self._solve(coordinates[k : k + size]) for k in range(0, len(coordinates), size)]
        return np.concatenate(parts)

    def field_t(self, coordinates: Array, weights: Array) -> Array:
        """(samples, components, points)"""
        return np.tensordot(np.hstack([coordinates, weights]), self._both_t, 1)

    def only(self, points: Array, volume_m3: Array) -> Correction:
        """On some of the points, with new weights."""
        steel = replace(self.steel, volume_m3=volume_m3, law=self.steel.law[points])
        linear_t, modes_t = self.linear_t[..., points], self.modes_t[..., points]
        return replace(self, steel=steel, linear_t=linear_t, modes_t=modes_t)

    def derivatives(self, field_t: Array, weights: Array) -> tuple[Array, Array]:
        """The energy's gradient and Hessian in y.

        Where real steel is softer along B than across it, the Hessian takes the stiffer value, so
        that it stays positive.
        """
        across, along = self.steel.stiffness(field_t)
        lengthwise = np.einsum("scp,mcp->smp", field_t, self.modes_t)
        gradient = weights + (lengthwise @ across[..., None])[..., 0]
        extra = np.maximum(along - across, 0) / np.maximum(magnitude(field_t) ** 2, 1e-24)
        rooted = np.multiply(lengthwise, np.sqrt(extra)[:, None], dtype=np.float32)
        hessian = rooted @ rooted.transpose(0, 2, 1)
        return gradient, hessian + self._crosswise(across) + np.eye(len(self.modes_t))

    def knowing(self, coordinates: Array) -> Correction:
        """With its own solutions at some more points among the known ones."""
        weights = np.vstack([self.known_weights, self(coordinates)])
        return replace(self, known=np.vstack([self.known, coordinates]), known_weights=weights)

    def _crosswise(self, stiffness: Array) -> Array:
        """(samples, modes, modes): Σ stiffness·B·B over the points, for each pair of modes."""
        modes, _, points = self.modes_t.shape
        if modes**2 * points <= _MOST_PRODUCTS:
            upper = stiffness.astype(np.float32) @ self._products
            return upper[:, self._pairs].astype(float)
        rooted = (self.modes_t * np.sqrt(np.maximum(one, 0)) for one in stiffness)
        return np.array([(flat := each.reshape(modes, -1)) @ flat.T for each in rooted])

    def _solve(self, coordinates: Array) -> Array:
        weights = self._start(coordinates)
        negligible = _TOLERANCE**2 * np.sum(coordinates @ self.leakage * coordinates, axis=1)
        busy = np.arange(len(coordinates))
        for _ in range(_MAX_STEPS):
            now = weights[busy]
            field_t = self.field_t(coordinates[busy], now)
            gradient, hessian = self.derivatives(field_t, now)
            step = -np.linalg.solve(hessian, gradient[..., None])[..., 0]
            decrement = -np.sum(gradient * step, axis=1)
            weights[busy] += step * self._step_length(field_t, now, step, decrement)[:, None]
            busy = busy[decrement > negligible[busy]]
            if not len(busy):
                return weights
        raise ConvergenceError(f"The twin's saturation did not converge in {_MAX_STEPS} steps.")

    def _start(self, coordinates: Array) -> Array:
        """The weights of the nearest known state, or of its negative: the field is odd."""
        overlap = coordinates @ self.leakage @ self.known.T
        sizes = np.sum(self.known @ self.leakage * self.known, axis=1)
        nearest = np.argmin(sizes - 2 * np.abs(overlap), axis=1)
        sign = np.sign(overlap[np.arange(len(overlap)), nearest])
        return self.known_weights[nearest] * sign[:, None]

    def _step_length(self, field_t: Array, weights: Array, step: Array, decrement: Array) -> Array:
        """For each sample, a length up to 1 at which the energy's slope has about halved or less.

        The slope starts at −decrement and rises, steeply once a point crosses the knee.
        """
        change_t = np.tensordot(step, self.modes_t, 1)
        low, length, high = np.zeros(len(step)), np.ones(len(step)), np.ones(len(step))
        rows = np.arange(len(step))
        for _ in range(_MAX_HALVINGS):
            share = length[rows]
            pull = self.steel.pull(field_t[rows] + share[:, None, None] * change_t[rows])
            slope = np.einsum("scp,scp->s", pull, change_t[rows])
            slope += np.sum((weights[rows] + share[:, None] * step[rows]) * step[rows], axis=1)
            is_long = slope > 0.5 * decrement[rows]
            is_short = (slope < -0.5 * decrement[rows]) & (share < 1)
            high[rows[is_long]], low[rows[is_short]] = share[is_long], share[is_short]
            rows = rows[is_long | is_short]
            if not len(rows):
                break
            length[rows] = np.where(low[rows] > 0, (low[rows] + high[rows]) / 2, high[rows] / 4)
        return length

    @cached_property
    def _both_t(self) -> Array:
        return np.concatenate([self.linear_t, self.modes_t])

    @cached_property
    def _products(self) -> Array:
        """(points, pairs of modes): their fields' dot products. A Hessian needs few digits."""
        modes_t = self.modes_t.astype(np.float32)
        rows = [np.einsum("cp,mcp->mp", one, modes_t[k:]) for k, one in enumerate(modes_t)]
        return np.concatenate(rows).T

    @cached_property
    def _pairs(self) -> Array:
        """(modes, modes): where each pair stands among those."""
        first, second = np.triu_indices(len(self.modes_t))
        pairs = np.empty((len(self.modes_t),) * 2, int)
        pairs[first, second] = pairs[second, first] = np.arange(len(first))
        return pairs


def magnitude(field_t: Array) -> Array:
    """|B| of (..., components, points)."""
    return np.sqrt(np.einsum("...cp,...cp->...p", field_t, field_t))
