"""Fit the ridges of a convex potential to samples of its gradient and Hessian.

The potential may have *hidden* inputs after those that are sampled. They settle where the potential
is least, which leaves it convex and lets one ridge shift the others.

Ridges are added a few at a time, where they explain most of what is left, and all are then tuned
together by Levenberg–Marquardt. The quadratic form is given, and stays as it is.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag, cho_factor, cho_solve

from ampturn.results import Array
from ampturn.twin.inrush.convex import Potential, following

CANDIDATES = 160
KNEE = 2.0
"""Shapes bend near this argument."""
_STIFFNESS = 3e-4
"""Weight of the penalty on the size of directions, which keeps ridges from turning sharp."""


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
        first, second = np.triu_indices(self.x.shape[1])
        return first, second

    @cached_property
    def weights(self) -> Array:
        """(samples, 1, entries). A sample's *entries* are its gradient, then its Hessian's."""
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


def grow(
    potential: Potential,
    samples: Samples,
    ridges: int,
    seeds: Array,
    rng: np.random.Generator,
    steps: int,
    retries: int = 0,
) -> Potential:
    """Add ridges until there are `ridges`, trying directions near `seeds` among others.

    Ridges that have faded are replaced, for `retries` more rounds once the number is reached.

    The potential holds one ridge of each symmetric set: evaluate it through `symmetrised`.
    """
    trial = _Trial(potential, samples)
    for _ in range(max(ridges - len(potential.shape), 0) // 4 + 1 + retries):
        trial = _pruned(trial)
        for _ in range(3):
            if len(trial.potential.shape) < ridges:
                trial = _add(trial, seeds, rng)
        trial = _tune(trial, steps)
    return trial.potential


class _Trial:
    """A potential at the samples, with its hidden inputs settled."""

    def __init__(self, potential: Potential, samples: Samples, near: Array | None = None) -> None:
        self.potential, self.samples = potential, samples
        self.whole = symmetrised(potential, samples.symmetries)
        self.x = self.whole.settle(samples.x, near)
        gradient, self.hessian = self.whole.derivatives(self.x)
        size = samples.x.shape[1]
        self.follow = following(self.hessian, size)
        self.missing = samples.hessian - self.hessian[:, :size] @ self.follow
        entries = np.hstack(
            [samples.gradient - gradient[:, :size], self.missing[:, *samples.pairs]]
        )
        self.residual = (entries * samples.weights[:, 0]).ravel()
        self.cost = self.residual @ self.residual + _STIFFNESS**2 * np.sum(potential.directions**2)

    def columns(self, ridges: Potential) -> Array:
        """The weighted entries' slopes in the log strength of each of `ridges`."""
        return self._fold(self._effects(symmetrised(ridges, self.samples.symmetries))[0])

    def jacobian(self) -> Array:
        """The same for each ridge's direction and log strength: (ridges·(inputs + 1), entries)."""
        samples, (count, inputs) = self.samples, self.x.shape
        strength, shift, first, turn = self._effects(self.whole)
        (i, j), eye = samples.pairs, np.eye(samples.x.shape[1])
        swing = (
            self.follow[:, None, :, i] * eye[:, None, j]
            + self.follow[:, None, :, j] * eye[:, None, i]
        )
        swing = np.pad(swing, ((0, 0), (0, 0), (0, 0), (len(eye), 0))) * samples.weights[:, None]
        # A direction acts through the gradient, through the Hessian, and through its argument.
        right = np.concatenate([self._answer[:, None], swing], axis=1)
        left = np.concatenate([first[..., None], turn], axis=2)
        backs = np.argsort(samples.symmetries, axis=1)
        ridges = len(self.potential.shape)
        left = left.reshape(count, len(backs), ridges, -1).transpose(0, 2, 1, 3)
        right = np.concatenate([right[:, :, back] for back in backs], axis=1)
        rows = left.reshape(count, ridges, -1) @ right.reshape(count, right.shape[1], -1)
        shift = shift.reshape(count, len(backs), ridges, -1).transpose(0, 2, 1, 3)
        rows = (
            rows.reshape(count, ridges, inputs, -1)
            + self.x[:, backs].transpose(0, 2, 1)[:, None] @ shift
        )
        jacobian = np.empty((ridges, inputs + 1, len(self.residual)))
        jacobian.reshape(ridges, inputs + 1, count, -1)[:, :-1] = rows.transpose(1, 2, 0, 3)
        jacobian[:, -1] = self._fold(strength)
        return jacobian.reshape(-1, len(self.residual))

    @cached_property
    def _answer(self) -> Array:
        """(samples, inputs, entries): how the weighted entries answer a push on each input."""
        whole, size, (i, j) = self.whole, self.samples.x.shape[1], self.samples.pairs
        third = whole.shapes.derivatives(whole.shape, self.x @ whole.directions.T)[2]
        seen = whole.directions @ self.follow
        bend = whole.directions[:, size:].T @ (
            (third * whole.strengths)[..., None] * seen[..., i] * seen[..., j]
        )
        moved = -np.linalg.solve(self.hessian[:, size:, size:], bend)
        moved = np.pad(moved, ((0, 0), (size, 0), (0, 0)))
        return np.concatenate([self.follow, moved], axis=2) * self.samples.weights

    def _effects(self, ridges: Potential) -> tuple[Array, Array, Array, Array]:
        """By sample and ridge: the entries' slopes in log strength and argument; c·U′; c·U″·w."""
        derivatives = ridges.shapes.derivatives(ridges.shape, self.x @ ridges.directions.T)
        first, second, third = ((d * ridges.strengths)[..., None] for d in derivatives)
        (i, j), seen = self.samples.pairs, ridges.directions @ self.follow
        outer = seen[..., i] * seen[..., j] * self.samples.hessian_weight[:, None, None]
        pushed = ridges.directions @ self._answer
        strength, shift = first * pushed, second * pushed
        strength[..., -len(i) :] += second * outer
        shift[..., -len(i) :] += third * outer
        return strength, shift, first[..., 0], second * seen

    def _fold(self, effects: Array) -> Array:
        """Sum (samples, ridges and their images, entries) into (ridges, samples·entries)."""
        count, _, entries = effects.shape
        summed = effects.reshape(count, len(self.samples.symmetries), -1, entries).sum(axis=1)
        return summed.transpose(1, 0, 2).reshape(-1, count * entries)


def _tune(trial: _Trial, steps: int) -> _Trial:
    """Improve every ridge's direction and strength."""
    damping, (ridges, inputs) = 1e-3, trial.potential.directions.shape
    penalty = np.tile(np.append(np.full(inputs, _STIFFNESS**2), 0), ridges)
    for _ in range(steps):
        old, jacobian = trial.potential, trial.jacobian()
        values = np.column_stack([old.directions, np.log(old.strengths)]).ravel()
        normal = jacobian @ jacobian.T + np.diag(penalty)
        slope = jacobian @ trial.residual - penalty * values
        # Damp a change of direction by how far it moves the ridge's argument at the samples.
        size = np.diag(normal)[inputs :: inputs + 1]
        metric = np.kron(np.diag(size + 1e-2 * size.mean()), block_diag(_spread(trial.x) * 10, 1))
        for _ in range(10):
            change = cho_solve(cho_factor(normal + damping * metric), slope)
            change = change.reshape(ridges, -1)
            change /= np.maximum(np.abs(change).max(axis=1, keepdims=True), 1)
            moved = values.reshape(ridges, -1) + change
            new = replace(old, directions=moved[:, :-1], strengths=np.exp(moved[:, -1]))
            tried = _Trial(new, trial.samples, trial.x)
            if tried.cost < trial.cost:
                trial, damping = tried, max(damping / 5, 1e-9)
                break
            damping *= 4
        else:
            break
    return trial


def jittered(directions: Array, x: Array, rng: np.random.Generator) -> Array:
    """Directions whose arguments over the points `x` are a little unlike those of `directions`."""
    count, inputs = directions.shape
    noise = rng.normal(size=(count, inputs)) @ np.linalg.inv(np.linalg.cholesky(_spread(x)))
    noise *= rng.uniform(0, 0.25, (count, 1)) ** 1.5 / np.sqrt(inputs)
    return directions * rng.uniform(0.85, 1.15, (count, 1)) + noise


def _spread(x: Array) -> Array:
    """The second moments of the points: how far a change of direction moves an argument."""
    return x.T @ x / len(x) + 3e-3 * np.eye(x.shape[1])


def _pruned(trial: _Trial) -> _Trial:
    """Without the ridges whose whole effect is small beside the error that is left."""
    old = trial.potential
    kept = np.sum(trial.columns(old) ** 2, axis=1) > 0.02 * min(trial.cost, 1)
    kept[np.argmax(old.strengths)] = True
    return _Trial(old.only(kept), trial.samples, trial.x)


def _add(trial: _Trial, seeds: Array, rng: np.random.Generator) -> _Trial:
    """Add two ridges, each the candidate that helps most once the others' strengths can yield."""
    old, residual = trial.potential, trial.residual
    directions = _candidates(trial, seeds, rng)
    shape = rng.integers(len(old.shapes.curvature), size=len(directions))
    columns = trial.columns(
        replace(old, directions=directions, strengths=shape * 0 + 1.0, shape=shape)
    )
    known = np.linalg.qr(trial.columns(old).T)[0]
    fresh = columns - 0.98 * (columns @ known) @ known.T
    chosen, strengths = [], []
    for _ in range(2):
        size, overlap = np.sum(fresh**2, axis=1) + 1e-30, fresh @ residual
        best = int(np.argmax(overlap / np.sqrt(size)))
        chosen.append(best)
        strengths.append(np.clip(overlap[best] / (columns[best] @ columns[best] + 1e-30), 1e-4, 1))
        unit = fresh[best] / np.sqrt(size[best])
        residual = residual - (unit @ residual) * unit
        fresh = fresh - 0.98 * np.outer(fresh @ unit, unit)
    new = replace(
        old,
        directions=np.vstack([old.directions, directions[chosen]]),
        strengths=np.append(old.strengths, strengths),
        shape=np.append(old.shape, shape[chosen]),
    )
    return _Trial(new, trial.samples, trial.x)


def _candidates(trial: _Trial, seeds: Array, rng: np.random.Generator) -> Array:
    """Directions near the seeds and the ridges, and those in which curvature is missing."""
    samples, known = trial.samples, np.vstack([seeds, trial.potential.directions])
    near = jittered(known[rng.integers(len(known), size=CANDIDATES * 3 // 4)], trial.x, rng)

    sizes, vectors = np.linalg.eigh(trial.missing)
    chance = (np.maximum(sizes[:, -1], 0) * samples.hessian_weight) ** 2 + 1e-30
    rows = rng.choice(len(chance), CANDIDATES // 4, p=chance / chance.sum())
    along = vectors[rows, :, -1]
    reach = np.maximum(np.abs(np.sum(along * samples.x[rows], axis=1)), 0.3 * KNEE)
    along = along * (KNEE * rng.uniform(0.95, 1.3, len(rows)) / reach)[:, None]
    return np.vstack([near, np.pad(along, ((0, 0), (0, near.shape[1] - along.shape[1])))])
