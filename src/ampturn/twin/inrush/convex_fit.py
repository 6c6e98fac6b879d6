"""Fit the ridges of a convex potential to samples of its gradient and Hessian.

Ridges are added a few at a time, where they explain most of what is left, and all are then tuned
together. The quadratic form is given, and stays as it is.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag, cho_factor, cho_solve

from ampturn.results import Array
from ampturn.twin.inrush.convex import Potential
from ampturn.twin.inrush.convex_misfit import DIRECTION_PENALTY, Misfit, Samples

KNEE = 2.0
"""Shapes bend near this argument."""

_NEAR_CANDIDATES, _NEW_CANDIDATES = 120, 40
_PAIRS_A_ROUND, _GAIN_A_ROUND = 3, 4
"""Of the ridges that a round adds, about this many outlast the next pruning."""
_FADED = 0.02
"""A ridge whose whole effect is under this share of the remaining cost is dropped."""
_YIELD = 0.98
"""The share of a candidate's overlap with other ridges that those can give up. Were it all, a copy
of a ridge would look perfect on rounding alone."""
_MAX_DAMPINGS = 10
_TINY = 1e-30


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
    fit = Misfit(potential, samples)
    for _ in range(max(ridges - len(potential.shape), 0) // _GAIN_A_ROUND + 1 + retries):
        fit = _pruned(fit)
        for _ in range(_PAIRS_A_ROUND):
            if len(fit.potential.shape) < ridges:
                fit = _with_two_more(fit, _candidates(fit, seeds, rng))
        fit = _tuned(fit, steps)
    return fit.potential


def jittered(directions: Array, x: Array, rng: np.random.Generator) -> Array:
    """Directions whose arguments over the points `x` are a little unlike those of `directions`."""
    count, inputs = directions.shape
    noise = rng.normal(size=(count, inputs)) @ np.linalg.inv(np.linalg.cholesky(_spread(x)))
    noise *= rng.uniform(0, 0.25, (count, 1)) ** 1.5 / np.sqrt(inputs)  # most of it small
    return directions * rng.uniform(0.85, 1.15, (count, 1)) + noise


def _tuned(fit: Misfit, steps: int) -> Misfit:
    """Improve every ridge's direction and log strength, by Levenberg–Marquardt.

    SciPy's `least_squares` damps each unknown alone, and so cannot measure a step by the ridges'
    arguments. On `31mva` in 3D it takes seven times as long, and leaves four times the error.
    """
    damping, (ridges, inputs) = 1e-3, fit.potential.directions.shape
    penalty = np.tile(np.append(np.full(inputs, DIRECTION_PENALTY), 0), ridges)
    for _ in range(steps):
        old, jacobian = fit.potential, fit.jacobian()
        unknowns = np.column_stack([old.directions, np.log(old.strengths)])
        normal = jacobian @ jacobian.T + np.diag(penalty)
        downhill = jacobian @ fit.residual - penalty * unknowns.ravel()
        metric = _step_metric(np.diag(normal)[inputs :: inputs + 1], fit.x)

        for _ in range(_MAX_DAMPINGS):
            step = cho_solve(cho_factor(normal + damping * metric), downhill).reshape(ridges, -1)
            moved = unknowns + step / np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)
            tried = fit.of(replace(old, directions=moved[:, :-1], strengths=np.exp(moved[:, -1])))
            if tried.cost < fit.cost:
                fit, damping = tried, max(damping / 5, 1e-9)
                break
            damping *= 4
        else:
            break
    return fit


def _step_metric(effects: Array, x: Array) -> Array:
    """A step counts by each ridge's squared effect, and by how far it moves the argument at `x`."""
    return np.kron(np.diag(effects + 1e-2 * effects.mean()), block_diag(_spread(x) * 10, 1))


def _spread(x: Array) -> Array:
    """The second moments of the points: how far a change of direction moves an argument."""
    return x.T @ x / len(x) + 3e-3 * np.eye(x.shape[1])


def _pruned(fit: Misfit) -> Misfit:
    old = fit.potential
    is_kept = np.sum(fit.strength_slopes(old) ** 2, axis=1) > _FADED * min(fit.cost, 1)
    is_kept[np.argmax(old.strengths)] = True
    return fit.of(old.only(is_kept))


def _with_two_more(fit: Misfit, candidates: Potential) -> Misfit:
    """Orthogonal matching pursuit: each new ridge explains most of what the others cannot."""
    old, residual = fit.potential, fit.residual
    effects = fit.strength_slopes(candidates)
    explained = np.linalg.qr(fit.strength_slopes(old).T)[0]
    novel = effects - _YIELD * (effects @ explained) @ explained.T

    chosen, strengths = [], []
    for _ in range(2):
        size, overlap = np.sqrt(np.sum(novel**2, axis=1) + _TINY), novel @ residual
        best = int(np.argmax(overlap / size))
        chosen.append(best)
        strengths.append(overlap[best] / (effects[best] @ effects[best] + _TINY))
        taken = novel[best] / size[best]
        residual = residual - (taken @ residual) * taken
        novel = novel - _YIELD * np.outer(novel @ taken, taken)
    grown = replace(
        old,
        directions=np.vstack([old.directions, candidates.directions[chosen]]),
        strengths=np.append(old.strengths, np.clip(strengths, 1e-4, 1)),
        shape=np.append(old.shape, candidates.shape[chosen]),
    )
    return fit.of(grown)


def _candidates(fit: Misfit, seeds: Array, rng: np.random.Generator) -> Potential:
    """Ridges of unit strength: near the seeds and the present ones, and where curvature lacks."""
    samples, known = fit.samples, np.vstack([seeds, fit.potential.directions])
    near = jittered(known[rng.integers(len(known), size=_NEAR_CANDIDATES)], fit.x, rng)

    # Draw samples by their missing curvature. A new ridge lies along it, with its knee near there.
    missing, axes = np.linalg.eigh(fit.missing_hessian)
    chance = (np.maximum(missing[:, -1], 0) * samples.hessian_weight) ** 2 + _TINY
    rows = rng.choice(len(chance), _NEW_CANDIDATES, p=chance / chance.sum())
    along = axes[rows, :, -1]
    argument = np.maximum(np.abs(np.sum(along * samples.x[rows], axis=1)), 0.3 * KNEE)
    along = along * (KNEE * rng.uniform(0.95, 1.3, len(rows)) / argument)[:, None]

    hidden = near.shape[1] - along.shape[1]
    directions = np.vstack([near, np.pad(along, ((0, 0), (0, hidden)))])
    shape = rng.integers(len(fit.potential.shapes.curvature), size=len(directions))
    return replace(fit.potential, directions=directions, strengths=np.ones(len(shape)), shape=shape)
