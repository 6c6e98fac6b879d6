"""The states that closings can reach, and random states among them."""

from dataclasses import dataclass

import numpy as np

from ampturn.results import Array
from ampturn.twin.inrush.convex import Potential
from ampturn.twin.inrush.legs import Legs

REACH_PU = {1: 3.6, 3: 3.2}
"""The largest flux, by phases. A closing reaches its residual flux plus twice its voltage."""
LOAD_PU = 1.25
_MEAN_FLUX_PU = {"three-limb": 0.8, "five-limb": 1.2}
_ANY_PHASES = np.array([[1.0, -0.5, -0.5], [0.0, 0.75**0.5, -(0.75**0.5)]])


@dataclass(frozen=True)
class Reach:
    """Limits, per unit of the rated peak flux and current."""

    flux_pu: float
    """Of each energised leg."""
    mean_flux_pu: float
    """Of the energised legs together: the flux that leaves the wound limbs."""
    load_pu: float
    """Of the current in any other leg, beside what circulates."""
    circulating_pu: float
    """Of the current round a delta that is not the energised terminal."""

    @classmethod
    def of(cls, legs: Legs, guess: Potential, coupled: bool) -> Reach:
        """The domain of a unit whose limbs are `coupled` through their yokes, or are not."""
        reach = REACH_PU[legs.phases]
        flux = np.array([[reach * legs.rated_flux_t]])
        one_leg = np.eye(len(guess.quadratic))[:, :1]
        peak = guess.minimise(0 * one_leg.T, one_leg, np.zeros((1, 1)), flux)[1].item()
        mean = _MEAN_FLUX_PU[legs.design.core.type] if coupled else reach
        return cls(reach, mean, LOAD_PU, 0.6 * peak / legs.rated_drive_t * _deltas(legs).any())

    def describe(self, legs: Legs) -> str:
        text = f"inrush of {legs.terminals[0].name}, up to {self.flux_pu:g} times its rated flux"
        if self.mean_flux_pu < self.flux_pu:
            text += f" ({self.mean_flux_pu:g} in the mean of the three limbs)"
        if len(legs.terminals) > 1:
            text += f", with up to {self.load_pu:g} times rated current in the other windings"
        if self.circulating_pu:
            text += f" and {self.circulating_pu:.2g} times round a delta"
        return text

    def holds_drive(self, legs: Legs, drive: Array) -> Array:
        others = legs.by_terminal(drive)[:, 1:] / legs.rated_drive_t
        circulating = others.mean(axis=2, keepdims=True) * _deltas(legs)[:, None]
        loaded = np.abs(others - circulating).max(axis=(1, 2), initial=0) <= self.load_pu
        return loaded & (np.abs(circulating).max(axis=(1, 2), initial=0) <= self.circulating_pu)

    def holds_flux(self, legs: Legs, flux: Array) -> Array:
        own = flux[:, : legs.phases] / legs.rated_flux_t
        return (np.abs(own).max(axis=1) <= self.flux_pu) & (
            np.abs(own.mean(axis=1)) <= self.mean_flux_pu
        )

    def draw(
        self, legs: Legs, potential: Potential, count: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """The inputs of `potential`, and the legs' drive, at `count` random states of the domain.

        Three-phase states come from each of `KINDS` in turn.
        """
        kinds = (_any,) if legs.phases == 1 else KINDS
        found = []
        for kind in kinds:
            ties, target, load = kind(self, legs, 4 * count, rng)
            hidden = (0, len(potential.quadratic) - len(ties))
            ties, load = np.pad(ties, (hidden, (0, 0))), np.pad(load, ((0, 0), hidden))
            inputs, loops = potential.minimise(load, ties, np.zeros((ties.shape[1],) * 2), target)
            drive = (load + loops @ ties.T)[:, : legs.paths.shape[1]]
            inside = self.holds_flux(legs, inputs) & self.holds_drive(legs, drive)
            found.append(np.hstack([inputs, drive])[inside])
        rank = np.concatenate([np.arange(len(part)) for part in found])
        states = np.concatenate(found)[np.argsort(rank, kind="stable")[:count]]
        return states[:, : len(ties)], states[:, len(ties) :]


Draw = tuple[Array, Array, Array]
"""Loops of legs, the flux that each links, and the drive that flows beside theirs."""


def _connected(domain: Reach, legs: Legs, count: int, rng: np.random.Generator) -> Draw:
    first = legs.terminals[0]
    floating = first.connection == "star" and not first.earthed
    own = _ANY_PHASES.T if floating else np.eye(3)
    flux = _balanced_flux(domain, count, rng) + rng.normal(0, 0.02, (count, 1))
    return _with_deltas(legs, own, flux, rng.normal(0, 0.02, count))


def _late_pole(domain: Reach, legs: Legs, count: int, rng: np.random.Generator) -> Draw:
    mean = rng.normal(0, 0.5 * min(domain.mean_flux_pu, 1), count)
    flux = _balanced_flux(domain, count, rng) + mean[:, None]
    if _deltas(legs).any():
        flux -= 0.7 * mean[:, None]
    return _with_deltas(legs, np.eye(3), flux, rng.normal(0, 0.05, count))


def _any(domain: Reach, legs: Legs, count: int, rng: np.random.Generator) -> Draw:
    # Clipping puts a share of the states on the boundary, where a fit is weakest.
    flux = np.clip(rng.uniform(-1.1, 1.1, (count, legs.phases)), -0.999, 0.999) * domain.flux_pu
    circulating = rng.uniform(-1, 1, (count, 1, 1)) * rng.random((count, 1, 1))
    others = _loads(domain, legs, count, rng, 0.8)
    others = others + domain.circulating_pu * circulating * _deltas(legs)[:, None]
    ties = np.eye(legs.paths.shape[1])[:, : legs.phases]
    return ties, flux * legs.rated_flux_t, _beside(legs, others)


def _unsaturated(domain: Reach, legs: Legs, count: int, rng: np.random.Generator) -> Draw:
    knee_pu = 0.9 * legs.design.core.curve.saturation_t / legs.rated_flux_t
    flux = _balanced_flux(domain, count, rng) * min(knee_pu / domain.flux_pu, 1)
    return _with_deltas(legs, np.eye(3), flux, np.zeros(count))


KINDS = (_connected, _connected, _late_pole, _any, _unsaturated)


def _with_deltas(legs: Legs, own: Array, flux: Array, slip: Array) -> Draw:
    """Drive the loops `own` of the energised legs; each delta links the little flux `slip`."""
    loops = np.kron(np.eye(len(legs.terminals)), np.ones((3, 1)))[:, 1:][:, _deltas(legs)]
    ties = np.hstack([np.eye(len(loops))[:, :3] @ own, loops])
    target = np.column_stack([flux @ own, *[3 * slip] * loops.shape[1]]) * legs.rated_flux_t
    return ties, target, np.zeros((len(flux), len(loops)))


def _balanced_flux(domain: Reach, count: int, rng: np.random.Generator) -> Array:
    angle, size = rng.uniform(0, 2 * np.pi, count), rng.uniform(0.3, 1.12, count)
    flux = np.column_stack([np.cos(angle), np.sin(angle)]) @ _ANY_PHASES * size[:, None]
    return domain.flux_pu * flux / np.maximum(np.abs(flux).max(axis=1, keepdims=True) / 0.98, 1)


def _loads(domain: Reach, legs: Legs, count: int, rng: np.random.Generator, share: float) -> Array:
    """(count, other terminals, phases) of load current, in a `share` of the states."""
    shape = count, len(legs.terminals) - 1, legs.phases
    loaded = rng.random((count, shape[1], 1)) < (1 if legs.phases == 1 else share)
    return domain.load_pu * rng.uniform(-1, 1, shape) * loaded


def _beside(legs: Legs, others_pu: Array) -> Array:
    drive = others_pu.reshape(len(others_pu), -1) * legs.rated_drive_t
    return np.hstack([np.zeros((len(drive), legs.phases)), drive])


def _deltas(legs: Legs) -> Array:
    """Which of the terminals that are not energised are deltas."""
    return np.array([t.connection == "delta" for t in legs.terminals[1:]], dtype=bool)
