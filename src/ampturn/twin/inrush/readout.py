"""From an energy's inputs to the solver's state: a linear fit to solves and their tangents."""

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


def mode_states(
    legs: Legs, energy: Potential, readout: Potential, solves: Sequence[Sample]
) -> Array:
    """(modes, state)"""
    rows, weight = _weighted_rows(legs, energy, readout, solves)
    size = np.linalg.norm(rows, axis=0) + 1e-12
    linear = np.arange(len(size)) < 2 * legs.paths.shape[1]
    damped = np.vstack([rows / size, np.diag(np.where(linear, 1e-9, _DAMPING))])
    inverse = np.linalg.pinv(damped)[:, : len(rows)] / size[:, None]
    shares = inverse.reshape(len(size), len(solves), -1)
    states = np.zeros((len(size), len(solves[0].state)))
    for k, solve in enumerate(solves):
        states += shares[:, k] @ weight[k] @ _with_tangents(legs, solve)
    return states


def choose_readout(fit: Fit, solver: Solver, solves: Sequence[Sample], extra: int) -> Potential:
    """The energy's ridges, and `extra` more on each side or limb that best explain the loads."""
    core, rng = fit.core, np.random.default_rng(0)
    chance = np.sqrt(core.strengths)
    near = core.directions[rng.choice(len(chance), _CANDIDATES, p=chance / chance.sum())]
    inputs = fit.energy.settle(coordinates(fit.legs, solves)[0])
    near = jittered(near, inputs if fit.coupled else inputs[:, :: fit.legs.phases], rng)
    shapes = rng.integers(len(core.shapes.curvature), size=len(near))
    pool = replace(
        core,
        directions=np.vstack([core.directions, near]),
        strengths=np.ones(len(chance) + len(near)),
        shape=np.append(core.shape, shapes),
    )
    rows, weight = _weighted_rows(fit.legs, fit.energy, fit.on_every_limb(pool), solves)
    linear, ridges = np.split(rows, [2 * fit.legs.paths.shape[1]], axis=1)
    # (pool, images, rows)
    if fit.coupled:
        images = ridges.T.reshape(2, -1, len(rows)).transpose(1, 0, 2)
    else:
        images = ridges.T.reshape(-1, fit.legs.phases, len(rows))
    images = images / (np.linalg.norm(images, axis=2, keepdims=True) + 1e-12)

    left, chosen = _load_targets(solver, fit.legs, solves, weight), list(range(len(chance)))
    taken = np.vstack([linear.T, *images[chosen]])
    for _ in range(extra):
        basis = np.linalg.qr(taken.T)[0]
        images, left = images - images @ basis @ basis.T, left - basis @ (basis.T @ left)
        gain = np.sum((images @ left) ** 2, axis=2) / (np.sum(images**2, axis=2) + 10 * _DAMPING**2)
        chosen.append(int(np.argmax(gain.sum(axis=1))))
        taken = images[chosen[-1]]
    return fit.on_every_limb(pool.only(np.array(chosen)))


def _weighted_rows(
    legs: Legs, energy: Potential, readout: Potential, solves: Sequence[Sample]
) -> tuple[Array, Array]:
    """The modes' weights at each solve and along its tangents, and what scaled them."""
    flux, drive, stiffness = coordinates(legs, solves)
    rows = weights_and_slopes(energy, readout, flux)
    own, size = legs.phases, error_scale(legs, drive)
    given = np.concatenate(
        [
            np.broadcast_to(np.eye(flux.shape[1])[:own], stiffness[:, :own].shape),
            stiffness[:, own:],
        ],
        axis=1,
    )
    steps = np.where(np.arange(flux.shape[1]) < own, _FLUX_STEP_T, _DRIVE_STEP * size[:, None])
    weight = np.zeros((len(rows), rows.shape[1], rows.shape[1]))
    weight[:, 0, 0], weight[:, 1:, 1:] = (
        1,
        np.linalg.inv(given).transpose(0, 2, 1) * steps[..., None],
    )
    weight /= size[:, None, None] ** 0.75
    return (weight @ rows).reshape(-1, rows.shape[-1]), weight


def _with_tangents(legs: Legs, solve: Sample) -> Array:
    """A solve's state, then its slope in each leg's flux."""
    currents = legs.coil_currents_a(legs.stiffness(solve.inductance_h))
    return np.vstack([solve.state, currents @ solve.tangents])


def _load_targets(solver: Solver, legs: Legs, solves: Sequence[Sample], weight: Array) -> Array:
    """The weighted rows of load per ampere, with each kind of load of each winding of like size."""
    states = (w @ _with_tangents(legs, solve) for w, solve in zip(weight, solves, strict=True))
    loads = np.concatenate([solver.load_per_ampere(rows).mean(axis=1) for rows in states])
    parts = [loads[:, kind, part] for kind in (0, 1) for part in solver.layout.disk_slices.values()]
    joined = np.hstack([part / (np.abs(part).max() + 1e-300) for part in parts])
    left, sizes, _ = np.linalg.svd(joined, full_matrices=False)
    return (left * sizes)[:, :80]
