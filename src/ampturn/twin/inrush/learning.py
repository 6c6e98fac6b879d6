"""Build a saturation twin: solve where the families disagree most, fit, and measure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ampturn.progress import track
from ampturn.results import Array
from ampturn.twin.inrush.accuracy import held_out_errors_pct
from ampturn.twin.inrush.convex import Potential
from ampturn.twin.inrush.domain import KINDS, Reach
from ampturn.twin.inrush.families import FAMILIES, Fit, Linear, coordinates, error_scale
from ampturn.twin.inrush.legs import Legs
from ampturn.twin.inrush.readout import choose_readout, mode_states
from ampturn.twin.inrush.sampling import Job, Sample, Sampler
from ampturn.twin.inrush.saturation import Saturation, weights
from ampturn.twin.regime import Modes

_STEPS, _LAST_STEPS = 12, 40
_MAX_FLUX_ERROR_PCT = 5


@dataclass(frozen=True)
class Rounds:
    """How many solves each round takes, and how many ridges are fitted after it."""

    solves: tuple[int, ...]
    ridges: tuple[int, ...]
    readout_ridges: int
    held_out: int


COUPLED = Rounds((25, 25, 25, 30, 30, 30), (10, 14, 18, 22, 26, 30), 30, 15)
INDEPENDENT = Rounds((15, 15, 10), (5, 8, 11), 10, 10)
LOADED = Rounds((8, 6), (5, 9), 6, 6)


def saturate(sampler: Sampler, legs: Legs) -> Saturation:
    """A three-phase twin, with its error measured.

    Beside a large current, the flux of an unsaturated limb hangs on the last digits of the other
    currents. Where that spoils the flux found from currents, the twin leaves it to the solver.
    """
    twin, held_out = learn(sampler, legs)
    errors = twin.errors_pct | held_out_errors_pct(twin, sampler.solver, held_out)
    for quantity in ("flux_linkage", "field_in_steel"):
        if errors[quantity] > _MAX_FLUX_ERROR_PCT:
            del errors[quantity]
    return replace(twin, errors_pct=errors)


def learn(
    sampler: Sampler, legs: Legs, known: Sequence[Sample] = ()
) -> tuple[Saturation, list[Sample]]:
    """A twin from the solves already `known` and those of a `Rounds`, and held-out solves.

    Each round is solved while the one before it is fitted. The last round chooses the family, and
    a further one is held out.
    """
    solver, rng = sampler.solver, np.random.default_rng(0)
    coupled = legs.phases == 3 and not solver.traits.independent_limbs
    plan = COUPLED if coupled else INDEPENDENT if legs.phases == 3 else LOADED
    unsaturated = Linear.of(solver, legs)
    fits = [Fit.first_guess(legs, family, unsaturated, coupled) for family in FAMILIES]
    limits = Reach.of(legs, fits[0].energy, coupled)
    solves, asked = list(known), np.zeros((0, legs.paths.shape[1]))

    def begin(count: int, doubtful: bool) -> Iterator[Sample]:
        nonlocal asked
        energy = fits[0].energy
        inputs, drive = limits.draw(legs, energy, count * (12 if doubtful else 1), rng)
        flux = inputs[:, : drive.shape[1]]
        if doubtful:
            rows = _most_doubtful(fits, flux, asked, count)
            inputs, flux, drive = inputs[rows], flux[rows], drive[rows]
        asked = np.vstack([asked, flux])
        starts = _starts(legs, energy, solves, inputs, drive)
        return sampler.start([Job.at(legs, *row) for row in zip(flux, drive, starts, strict=True)])

    counts = [*plan.solves, plan.held_out]
    running = begin(counts[0], True)
    for k, ridges in enumerate(plan.ridges):
        batch = list(track(running, f"Solving inrush states, {k + 1} of {len(counts)}", counts[k]))
        solves += batch
        running = begin(counts[k + 1], k + 2 < len(counts))
        if k + 1 == len(plan.ridges):
            scores = [float(np.sqrt(np.mean(f.errors(solves)[-len(batch) :] ** 2))) for f in fits]
            fits = [fits[int(np.argmin(scores))]]
        fits = [fit.improved(solves, ridges, _STEPS) for fit in fits]

    # A fit can settle in a poor minimum, so a fresh start competes with the one that grew.
    family = FAMILIES[int(np.argmin(scores))]
    fits.append(Fit.first_guess(legs, family, unsaturated, coupled))
    fits = [fit.improved(solves, plan.ridges[-1], _STEPS, retries=2) for fit in fits]
    fit = min(fits, key=lambda fit: np.sum(fit.errors(solves) ** 2))
    fit = fit.improved(solves, plan.ridges[-1], _LAST_STEPS)
    readout = choose_readout(fit, solver, solves, plan.readout_ridges)
    notes = {
        "solves": len(solves),
        "held_out_solves": plan.held_out,
        "family": family,
        "family_errors_pct": {name: 100 * s for name, s in zip(FAMILIES, scores, strict=True)},
    }
    modes = Modes.of(solver, mode_states(legs, fit.energy, readout, solves))
    twin = Saturation(legs, fit.energy, readout, limits, modes, notes=notes)
    held_out = list(track(running, "Measuring the inrush twin", plan.held_out))
    flux, drive, _ = coordinates(legs, held_out)
    current = float(100 * np.abs(fit.drive(flux) - drive).max() / np.abs(drive).max())
    return replace(twin, errors_pct={"current": current}), held_out


def _most_doubtful(fits: Sequence[Fit], flux: Array, asked: Array, count: int) -> list[int]:
    """Rows where the families disagree, and that lie far from each other and from those asked."""
    first, second = (fit.drive(flux) for fit in fits)
    doubt = np.abs(first - second).max(axis=1) / error_scale(fits[0].legs, first)
    doubt = np.minimum(doubt / (np.median(doubt) + 1e-12), 4) + (1 if len(asked) else 100)
    mirror = fits[0].legs.by_terminal(flux)[..., ::-1].reshape(flux.shape)
    images = np.array([flux, -flux, mirror, -mirror])

    def distance(point: Array) -> Array:
        return np.linalg.norm(images - point, axis=2).min(axis=0)

    gap = np.min([np.linalg.norm(flux, axis=1), *map(distance, asked)], axis=0)
    chosen: list[int] = []
    for _ in range(count):
        # Each pick is from one kind of state in turn, so that the usual kinds keep their share.
        rows = np.arange(len(chosen) % len(KINDS), len(flux), len(KINDS))
        chosen.append(int(rows[np.argmax((doubt * gap)[rows])]))
        gap = np.minimum(gap, distance(flux[chosen[-1]]))
    return chosen


def _starts(
    legs: Legs, energy: Potential, solves: Sequence[Sample], inputs: Array, drive: Array
) -> list[Array | None]:
    """A guess of the unknowns at each state, from the solves so far."""
    if not solves:
        return [None] * len(drive)
    states = weights(energy, inputs, drive) @ mode_states(legs, energy, energy, solves)
    return list(states[:, : -len(legs.paths)])
