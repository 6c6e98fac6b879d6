"""How far a convex potential is from samples of its gradient and Hessian, and the slopes of that.

The potential may have *hidden* inputs after those that are sampled. They settle where the potential
is least, which leaves it convex and lets one ridge shift the others. So a change of one ridge acts
on a sample twice: directly, and by pushing the hidden inputs to a new balance.

A ridge is c·U(w·x), with strength c, direction w and argument w·x. A sample's *entries* are its
gradient, then the upper triangle of its Hessian.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ampturn.results import Array
from ampturn.twin.inrush.convex import Potential, following

DIRECTION_PENALTY = 3e-4**2
"""On the squared size of the directions. It keeps ridges from turning sharp between samples."""


@dataclass(frozen=True, eq=False)
class Samples:
    """Points of a potential, and how much an error counts at each."""

    x: Array
    gradient: Array
    hessian: Array
    gradient_weight: Array
    hessian_weight: Array
    symmetries: Array
    """(count, all inputs): the permutations, the identity among them, that change nothing."""

    @cached_property
    def pairs(self) -> tuple[Array, Array]:
        """The row and the column of each entry of the Hessian."""
        rows, columns = np.triu_indices(self.x.shape[1])
        return rows, columns

    @cached_property
    def weights(self) -> Array:
        """(samples, 1, entries)"""
        both = np.column_stack([self.gradient_weight, self.hessian_weight])
        return np.repeat(both, [self.x.shape[1], len(self.pairs[0])], axis=1)[:, None]


def symmetrised(potential: Potential, symmetries: Array) -> Potential:
    """The potential with every ridge's images under the symmetries."""
    return replace(
        potential,
        directions=np.concatenate([potential.directions[:, order] for order in symmetries]),
        strengths=np.tile(potential.strengths, len(symmetries)),
        shape=np.tile(potential.shape, len(symmetries)),
    )


class _RidgeSlopes(NamedTuple):
    """Each is (samples, ridges, ...)."""

    by_strength: Array
    """Of the weighted entries, in log c."""
    by_argument: Array
    """Of the weighted entries, in w·x."""
    pull: Array
    """c·U′: the ridge adds this times w to the gradient."""
    bend: Array
    """c·U″·w, as the sampled inputs see w: the ridge adds this times w to the Hessian."""


class Misfit:
    """A potential at the samples, with its hidden inputs settled, starting from `near`."""

    def __init__(self, potential: Potential, samples: Samples, near: Array | None = None) -> None:
        self.potential, self.samples = potential, samples
        self._whole, sampled = symmetrised(potential, samples.symmetries), samples.x.shape[1]
        self.x = self._whole.settle(samples.x, near)
        gradient, self._hessian = self._whole.derivatives(self.x)
        self._follow = following(self._hessian, sampled)

        missing_gradient = samples.gradient - gradient[:, :sampled]
        self.missing_hessian = samples.hessian - self._hessian[:, :sampled] @ self._follow
        entries = np.hstack([missing_gradient, self.missing_hessian[:, *samples.pairs]])
        self.residual = (entries * samples.weights[:, 0]).ravel()
        penalty = DIRECTION_PENALTY * np.sum(potential.directions**2)
        self.cost = self.residual @ self.residual + penalty

    def of(self, potential: Potential) -> Misfit:
        """That of a potential near this one."""
        return Misfit(potential, self.samples, self.x)

    def strength_slopes(self, ridges: Potential) -> Array:
        """(ridges, residuals): the weighted entries' slopes in the log strength of each ridge."""
        slopes = self._slopes(symmetrised(ridges, self.samples.symmetries))
        return self._summed_over_images(slopes.by_strength)

    def jacobian(self) -> Array:
        """(ridges·(inputs + 1), residuals): the same in each ridge's direction, then strength."""
        count, inputs = self.x.shape
        ridges, slopes = len(self.potential.shape), self._slopes(self._whole)
        # Each image of a ridge has its direction permuted; these orders undo that.
        undo = np.argsort(self.samples.symmetries, axis=1)

        def by_image(values: Array) -> Array:
            return values.reshape(count, len(undo), ridges, -1).transpose(0, 2, 1, 3)

        # A direction stands as a factor in the gradient and in the Hessian...
        causes = by_image(np.concatenate([slopes.pull[..., None], slopes.bend], axis=2))
        effects = np.concatenate([self._response[:, None], self._hessian_factors()], axis=1)
        effects = np.concatenate([effects[:, :, order] for order in undo], axis=1)
        as_factor = causes.reshape(count, ridges, -1) @ effects.reshape(count, effects.shape[1], -1)
        # ...and in the ridge's argument.
        in_argument = self.x[:, undo].transpose(0, 2, 1)[:, None] @ by_image(slopes.by_argument)
        by_direction = as_factor.reshape(count, ridges, inputs, -1) + in_argument

        jacobian = np.empty((ridges, inputs + 1, len(self.residual)))
        jacobian.reshape(ridges, inputs + 1, count, -1)[:, :-1] = by_direction.transpose(1, 2, 0, 3)
        jacobian[:, -1] = self._summed_over_images(slopes.by_strength)
        return jacobian.reshape(-1, len(self.residual))

    def _hessian_factors(self) -> Array:
        """(samples, sampled, inputs, entries): the slopes of a·wᵀ + w·aᵀ, per unit of a and w."""
        (row, column), unit = self.samples.pairs, np.eye(self.samples.x.shape[1])
        follow = self._follow[:, None]
        both = follow[..., row] * unit[:, None, column] + follow[..., column] * unit[:, None, row]
        none_in_gradient = ((0, 0), (0, 0), (0, 0), (len(unit), 0))
        return np.pad(both, none_in_gradient) * self.samples.weights[:, None]

    @cached_property
    def _response(self) -> Array:
        """(samples, inputs, entries): how the weighted entries answer a push on each input.

        A push moves the hidden inputs by −H⁻¹, and that changes each ridge's curvature by U‴.
        """
        whole, sampled, (row, column) = self._whole, self.samples.x.shape[1], self.samples.pairs
        third = whole.shapes.derivatives(whole.shape, self.x @ whole.directions.T)[2]
        seen = whole.directions @ self._follow
        by_argument = (third * whole.strengths)[..., None] * seen[..., row] * seen[..., column]
        by_hidden = whole.directions[:, sampled:].T @ by_argument
        by_push = -np.linalg.solve(self._hessian[:, sampled:, sampled:], by_hidden)
        of_hessian = np.pad(by_push, ((0, 0), (sampled, 0), (0, 0)))
        return np.concatenate([self._follow, of_hessian], axis=2) * self.samples.weights

    def _slopes(self, ridges: Potential) -> _RidgeSlopes:
        derivatives = ridges.shapes.derivatives(ridges.shape, self.x @ ridges.directions.T)
        first, second, third = ((d * ridges.strengths)[..., None] for d in derivatives)
        (row, column), seen = self.samples.pairs, ridges.directions @ self._follow
        outer = seen[..., row] * seen[..., column] * self.samples.hessian_weight[:, None, None]

        pushed = ridges.directions @ self._response
        by_strength, by_argument = first * pushed, second * pushed
        by_strength[..., -len(row) :] += second * outer
        by_argument[..., -len(row) :] += third * outer
        return _RidgeSlopes(by_strength, by_argument, first[..., 0], second * seen)

    def _summed_over_images(self, slopes: Array) -> Array:
        """From (samples, ridges and their images, entries) to (ridges, residuals)."""
        count, _, entries = slopes.shape
        summed = slopes.reshape(count, len(self.samples.symmetries), -1, entries).sum(axis=1)
        return summed.transpose(1, 0, 2).reshape(-1, count * entries)
