"""Families of convex energies for a saturating core, and their fit to solves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit

from ampturn.design.curve import MU0, Curve
from ampturn.fem.solver import Solver
from ampturn.results import Array
from ampturn.twin.inrush.convex import Potential, Shapes
from ampturn.twin.inrush.convex_fit import KNEE, grow
from ampturn.twin.inrush.convex_misfit import Samples, symmetrised
from ampturn.twin.inrush.legs import Legs
from ampturn.twin.inrush.sampling import Sample, at_rest

FAMILIES = ("steel branches", "soft hinges")
"""Ridges shaped as the core's own steel beside some air, or as plain softplus functions."""
HIDDEN_PER_LIMB = 4

_STEP = 0.01
_NODES = np.arange(600) * _STEP
_AIR_BESIDE_STEEL = (0.0, 0.1, 0.3, 1.0, 3.0)
_HINGE_WIDTHS = (0.02, 0.045, 0.1, 0.2)
_HESSIAN_WEIGHT = 0.2


@dataclass(frozen=True, eq=False)
class Linear:
    """The unit with linear steel that is nowhere stiffer than the real one: ridges add the rest."""

    reluctivity: float
    stiffness: Array

    @classmethod
    def of(cls, solver: Solver, legs: Legs) -> Linear:
        """Real steel is stiff at first, so its least slope can be under its least H/B.

        The stiffness is linear in so small a reluctivity, so two that the solver gives fix a third.
        """
        curve = legs.design.core.curve
        slopes = curve.reluctivity(np.arange(0, curve.saturation_t, _STEP / 4))[1]
        least, lowest = curve.least_reluctivity, max(slopes.min(), curve.least_reluctivity / 4)
        stiffness = legs.stiffness(solver.tangent().inductance_h)
        if not lowest < least < 0.8 * slopes[0]:
            return cls(least, stiffness)
        rise = legs.stiffness(at_rest(solver).inductance_h) - stiffness
        return cls(lowest, stiffness + rise * (lowest - least) / (slopes[0] - least))


@dataclass(frozen=True, eq=False)
class Fit:
    """An energy as it is fitted: one ridge of each mirror pair, or one limb of independent ones."""

    legs: Legs
    coupled: bool
    core: Potential
    seeds: Array

    @classmethod
    def first_guess(cls, legs: Legs, family: str, linear: Linear, coupled: bool) -> Fit:
        """The exact unsaturated energy, plus a ridge for each limb from its winding's size."""
        design, count = legs.design, len(legs.terminals)
        quadratic, curve = linear.stiffness, design.core.curve
        winding = design.windings[np.argmax(design.senses(legs.energised) * design.turns)]
        air = math.pi * winding.mean_radius_m**2 / design.core.limb_area_m2
        seeds = np.vstack([np.full(count, 1 / count), np.eye(count)]) * KNEE / curve.saturation_t
        if coupled:
            limbs = [[1, 0, 0], [0, 1, 0], [0.5, -0.5, 0], [0.5, 0, -0.5], [1, 1, 0], [1, 1, 1]]
            seeds, strengths = np.kron(seeds, limbs), np.array([1, 0.5]) / air
        else:
            quadratic, strengths = quadratic[:: legs.phases, :: legs.phases], np.array([1 / air])
        # The energy is even in the hidden fluxes, so a fit must start with some to find any.
        hidden = HIDDEN_PER_LIMB * (3 if coupled else 1)
        seeds = np.hstack([seeds, np.random.default_rng(0).normal(0, 0.4, (len(seeds), hidden))])
        core = Potential(
            block_diag(quadratic, np.eye(hidden)),
            seeds[: len(strengths)],
            strengths,
            np.ones(len(strengths), int),
            _shapes(family, curve, linear.reluctivity),
        )
        return cls(legs, coupled, core, seeds)

    @property
    def energy(self) -> Potential:
        """Of all legs."""
        return self.on_every_limb(self.core)

    def on_every_limb(self, core: Potential) -> Potential:
        if self.coupled:
            return symmetrised(core, self._symmetries)
        limbs = np.eye(self.legs.phases)
        return replace(
            core,
            quadratic=np.kron(core.quadratic, limbs),
            directions=np.kron(core.directions, limbs),
            strengths=np.repeat(core.strengths, len(limbs)),
            shape=np.repeat(core.shape, len(limbs)),
        )

    def improved(self, solves: Sequence[Sample], ridges: int, steps: int, retries: int = 0) -> Fit:
        """Fitted to `solves`, from where it stands, with up to `ridges` ridges."""
        flux, drive, stiffness = coordinates(self.legs, solves)
        if not self.coupled:
            limbs = [slice(k, None, self.legs.phases) for k in range(self.legs.phases)]
            flux, drive = (np.vstack([v[:, limb] for limb in limbs]) for v in (flux, drive))
            stiffness = np.vstack([stiffness[:, limb, limb] for limb in limbs])
        size, count = _current_scale(self.legs, drive), flux.shape[1]
        bend = np.abs(stiffness - self.core.quadratic[:count, :count]).max(axis=(1, 2))
        weight = _HESSIAN_WEIGHT / np.maximum(
            size, 0.5 * bend + np.minimum(0.1 * bend.max(), 10 * size)
        )
        samples = Samples(flux, drive, stiffness, 1 / size, weight, self._symmetries)
        rng = np.random.default_rng(len(solves))
        return replace(self, core=grow(self.core, samples, ridges, self.seeds, rng, steps, retries))

    def drive(self, flux: Array) -> Array:
        energy = self.energy
        return energy.derivatives(energy.settle(flux))[0][:, : flux.shape[1]]

    def errors(self, solves: Sequence[Sample]) -> Array:
        """The error of the currents at each solve's flux, as a share of their size."""
        flux, drive, _ = coordinates(self.legs, solves)
        return np.abs(self.drive(flux) - drive).max(axis=1) / _current_scale(self.legs, drive)

    @property
    def _symmetries(self) -> Array:
        same = np.arange(len(self.core.quadratic))
        return np.array([same, same.reshape(-1, 3)[:, ::-1].ravel()] if self.coupled else [same])


def coordinates(legs: Legs, solves: Sequence[Sample]) -> tuple[Array, Array, Array]:
    """The flux, drive and stiffness of each solve."""
    return (
        legs.flux(np.array([s.flux_linkage_wb for s in solves])),
        legs.drive(np.array([s.currents_a for s in solves])),
        np.array([legs.stiffness(s.inductance_h) for s in solves]),
    )


def error_scale(legs: Legs, drive: Array) -> Array:
    """Errors of the field count against the drive, down to a floor far below the inrush."""
    size = np.abs(drive).max(axis=1)
    inrush = np.abs(drive.reshape(len(drive), len(legs.terminals), -1).sum(axis=1)).max()
    return size + np.clip(0.1 * legs.rated_drive_t, 1e-3 * inrush, 1e-2 * inrush) + 1e-12


def _current_scale(legs: Legs, drive: Array) -> Array:
    """For currents the floor is the magnetising drive: it sets the flux of an open limb."""
    return np.abs(drive).max(axis=1) + 3 * MU0 * legs.design.core.curve.least_reluctivity


def _shapes(family: str, curve: Curve, linear: float) -> Shapes:
    hinges = [expit((_NODES - KNEE) / w) - expit(-KNEE / w) for w in _HINGE_WIDTHS]
    if family == "soft hinges":
        return Shapes(_STEP, np.array(hinges))
    branches = [_branch(curve, air, linear) for air in _AIR_BESIDE_STEEL]
    return Shapes(_STEP, np.array([*branches, *hinges[2:]]))


def _branch(curve: Curve, air: float, linear: float) -> Array:
    """The slope of the drive that steel needs beside `air` times its section, above the linear."""
    b_t = np.arange(0, 3.1 * curve.saturation_t, _STEP / 4)
    drive = MU0 * curve.field_strength(b_t)
    flux = (b_t + air * drive) * KNEE / curve.saturation_t
    excess = np.minimum.accumulate((drive - MU0 * linear * b_t)[::-1])[::-1]
    edges = np.append(_NODES, _NODES[-1] + _STEP) - _STEP / 2
    slope = np.maximum(
        np.diff(np.sign(edges) * np.interp(np.abs(edges), flux, np.maximum(excess, 0))), 0
    )
    return slope / slope[-1]
