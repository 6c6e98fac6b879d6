"""From an energy's inputs to the solver's state: a linear fit to solves and their tangents.

The state is a sum of modes. Their weights are each leg's flux, each leg's drive, and the pull c·U′
of each ridge of the *readout*, a potential that serves only to bend those weights at the knee.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ampturn.fem.solver import Solver
from ampturn.results import Array
from ampturn.twin.inrush.convex import Potential
from ampturn.twin.inrush.convex_fit import jittered
from ampturn.twin.inrush.families import Fit, coordinates, error_scale
from ampturn.twin.inrush.legs import Legs
from ampturn.twin.inrush.sampling import Sample
from ampturn.twin.inrush.saturation import weights_and_slopes

_FLUX_STEP_T, _DRIVE_STEP = 0.15, 0.2
"""A tangent counts as much as a solve this far away: in an energised leg's flux, or in another
leg's drive as a share of the largest."""
_CANDIDATES = 600
_DAMPING = 1e-3
"""Tikhonov's, on the ridges' modes: many ridges are nearly alike. Flux and drive go undamped."""
_SIZE_POWER = 0.75
"""A solve counts by its drive to minus this power: 1 would make every error relative."""
_LOAD_PATTERNS = 80
_TINY = 1e-12


def mode_states(
    legs: Legs, energy: Potential, readout: Potential, solves: Sequence[Sample]
) -> Array:
    """(modes, state), by damped least squares."""
    scaling = _scaling(legs, solves)
    rows = _scaled_weights(legs, energy, readout, solves, scaling)
    size = np.linalg.norm(rows, axis=0) + _TINY
    is_linear = np.arange(len(size)) < 2 * legs.paths.shape[1]
    damped = np.vstack([rows / size, np.diag(np.where(is_linear, 1e-9, _DAMPING))])
    inverse = np.linalg.pinv(damped)[:, : len(rows)] / size[:, None]

    # States are large, so they are taken in one solve at a time.
    shares = inverse.reshape(len(size), len(solves), -1)
    states = np.zeros((len(size), len(solves[0].state)))
    for k, solve in enumerate(solves):
        states += shares[:, k] @ scaling[k] @ _with_tangents(legs, solve)
    return states


def choose_readout(fit: Fit, solver: Solver, solves: Sequence[Sample], extra: int) -> Potential:
    """The energy's ridges, and `extra` more on each side or limb that best explain the loads.

    Each is chosen in turn by what it adds to those before it: orthogonal least squares.
    """
    legs, pool, scaling = fit.legs, _pool(fit, solves), _scaling(fit.legs, solves)
    rows = _scaled_weights(legs, fit.energy, fit.on_every_limb(pool), solves, scaling)
    linear, ridges = np.split(rows.T, [2 * legs.paths.shape[1]])
    # (pool, images, rows): a ridge comes with its mirror image, or with its like on each limb.
    if fit.coupled:
        images = ridges.reshape(2, -1, len(rows)).transpose(1, 0, 2)
    else:
        images = ridges.reshape(-1, legs.phases, len(rows))
    images = images / (np.linalg.norm(images, axis=2, keepdims=True) + _TINY)

    unexplained = _load_targets(solver, legs, solves, scaling)
    chosen = list(range(len(fit.core.shape)))
    newest = np.vstack([linear, *images[chosen]])
    for _ in range(extra):
        basis = np.linalg.qr(newest.T)[0]
        images = images - images @ basis @ basis.T
        unexplained = unexplained - basis @ (basis.T @ unexplained)
        novelty = np.sum(images**2, axis=2) + 10 * _DAMPING**2
        gain = np.sum((images @ unexplained) ** 2, axis=2) / novelty
        chosen.append(int(np.argmax(gain.sum(axis=1))))
        newest = images[chosen[-1]]
    return fit.on_every_limb(pool.only(np.array(chosen)))


def _pool(fit: Fit, solves: Sequence[Sample]) -> Potential:
    """The energy's ridges, then candidates near them, most near the strong ones."""
    core, rng = fit.core, np.random.default_rng(0)
    chance = np.sqrt(core.strengths)
    near = core.directions[rng.choice(len(chance), _CANDIDATES, p=chance / chance.sum())]
    inputs = fit.energy.settle(coordinates(fit.legs, solves)[0])
    near = jittered(near, inputs if fit.coupled else inputs[:, :: fit.legs.phases], rng)
    shape = np.append(core.shape, rng.integers(len(core.shapes.curvature), size=len(near)))
    directions = np.vstack([core.directions, near])
    return replace(core, directions=directions, strengths=np.ones(len(shape)), shape=shape)


def _scaling(legs: Legs, solves: Sequence[Sample]) -> Array:
    """(solves, 1 + legs, 1 + legs): from a value and its slopes in flux to rows of the fit.

    The slopes become steps in what a closing sets: an energised leg's flux, another leg's drive.
    """
    _, drive, stiffness = coordinates(legs, solves)
    count, size = stiffness.shape[1], error_scale(legs, drive)
    is_energised = np.arange(count) < legs.phases
    set_per_flux = np.where(is_energised[:, None], np.eye(count), stiffness)
    steps = np.where(is_energised, _FLUX_STEP_T, _DRIVE_STEP * size[:, None])

    scaling = np.zeros((len(solves), 1 + count, 1 + count))
    scaling[:, 0, 0] = 1
    scaling[:, 1:, 1:] = np.linalg.inv(set_per_flux).transpose(0, 2, 1) * steps[..., None]
    return scaling / size[:, None, None] ** _SIZE_POWER


def _scaled_weights(
    legs: Legs, energy: Potential, readout: Potential, solves: Sequence[Sample], scaling: Array
) -> Array:
    """(rows, modes): the modes' weights at each solve and along its tangents."""
    rows = scaling @ weights_and_slopes(energy, readout, coordinates(legs, solves)[0])
    return rows.reshape(-1, rows.shape[-1])


def _with_tangents(legs: Legs, solve: Sample) -> Array:
    """A solve's state, then its slope in each leg's flux."""
    currents = legs.coil_currents_a(legs.stiffness(solve.inductance_h))
    return np.vstack([solve.state, currents @ solve.tangents])


def _load_targets(solver: Solver, legs: Legs, solves: Sequence[Sample], scaling: Array) -> Array:
    """The scaled rows of load per ampere, with each kind of load of each winding of like size."""
    states = (w @ _with_tangents(legs, solve) for w, solve in zip(scaling, solves, strict=True))
    loads = np.concatenate([solver.load_per_ampere(rows).mean(axis=1) for rows in states])
    parts = [loads[:, kind, part] for kind in (0, 1) for part in solver.layout.disk_slices.values()]
    joined = np.hstack([part / (np.abs(part).max() + 1e-300) for part in parts])
    left, sizes, _ = np.linalg.svd(joined, full_matrices=False)
    return (left * sizes)[:, :_LOAD_PATTERNS]
