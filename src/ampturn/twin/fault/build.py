"""Build the through-fault regime, and measure its error on solves that took no part in it."""

from dataclasses import replace

import numpy as np

from ampturn.circuit.fault_set import can_unbalance
from ampturn.design.model import Design
from ampturn.fem import newton
from ampturn.fem.impedance import winding_inductance_h
from ampturn.fem.solver import Solver
from ampturn.progress import track
from ampturn.results import Array
from ampturn.twin.accuracy import load_errors_pct, through_fault_errors_pct
from ampturn.twin.fault.correction import Correction
from ampturn.twin.fault.reduction import MAX_MODES, TOLERANCE, Reduction, on_few_points
from ampturn.twin.fault.regime import ThroughFault, by_copy
from ampturn.twin.fault.region import (
    MARGIN,
    ROUNDING,
    Space,
    fault_region,
    load_on_steel,
    squared_size,
)
from ampturn.twin.regime import Modes

LINEAR_PCT = 0.1
"""The error in a disk's load up to which the steel counts as unsaturated."""
TARGET_PCT = 0.15
"""Solves are added to the correction until a fresh round of them finds it this near."""

_FULL_PCT = 0.5
"""With no room for more modes, a round this near is the last: the next would gain little."""
_LEVELS = (1.5, 1.25, 1.05, 0.9, 0.78, 0.66, 0.55, 0.45)
"""Flux densities of the linear field, over the steel's saturation, that may end its range."""
_MAX_ROUNDS = 8
_POOL = 10
"""Random currents drawn for each one that is solved."""
_STRAIN_POWER = 0.1
"""A slight lean to the currents that strain the steel. At 0.4, mild ones were left 0.5 % out."""


def build_through_fault(solver: Solver) -> ThroughFault:
    builder = _Builder(solver)
    regime = builder.corrected() if builder.saturates else builder.regime()

    held_out = np.vstack([builder.in_linear_range(4), builder.severe(builder.round_size)])
    held_out = _with_rounding(regime.space, held_out, builder.rng)
    estimates = regime.weights(held_out) @ builder.states
    truth = builder.solved(held_out, estimates)
    return replace(regime, errors_pct=through_fault_errors_pct(solver, estimates, truth))


class _Builder:
    """`states` holds the modes so far, as states of the solver."""

    def __init__(self, solver: Solver) -> None:
        design, model = solver.design, solver.discretisation
        self.solver, self.rng = solver, np.random.default_rng(0)
        self.copies = len(model.sources) // len(model.part.sources)
        coupled = self.copies < design.phases
        zero_sequence = coupled and can_unbalance(design)
        faults, waves = fault_region(design, winding_inductance_h(design), zero_sequence, coupled)
        self.round_size = 6 + (faults.space.dimensions - _strip_dimensions(design)) // self.copies

        paths = np.eye(len(design.paths))[:, design.path_turns > 0]
        self.space = Space.of(design, paths, zero_sequence)
        self.states = self.space.currents_a @ solver.tangent().states
        self._any, self._reduction = (
            Reduction(model.part, space.currents_a[:: self.copies, :: self.copies])
            for space in (self.space, faults.space)
        )
        self._steel_load = self._linear_range()
        self._chosen = [np.zeros(len(self._reduction.leakage))]

        # The region's corners would load the steel far more than any fault does, so they go.
        angles = np.exp(1j * np.radians(np.arange(0, 180, 10)))[:, None, None]
        self._instants = (angles * waves).imag.reshape(-1, solver.layout.coils)
        heaviest = MARGIN * load_on_steel(self._instants, self._steel_load).max(initial=0)
        self.saturates = heaviest > 1
        self.faults = replace(faults, steel_load=self._steel_load / max(heaviest, 1))

    def regime(self, correction: Correction | None = None) -> ThroughFault:
        domain = (
            f"every bolted fault with {MARGIN - 1:.0%} to spare, and any other balanced "
            "ampere-turns whose leakage flux does not saturate the steel"
        ).replace("%", " %")
        modes = Modes.of(self.solver, self.states)
        return ThroughFault(
            self.space, self._steel_load, self.faults, correction, modes, {}, domain
        )

    def corrected(self) -> ThroughFault:
        """Each round of solves first tests the correction so far, and then joins it."""
        reduction, linear = self._reduction, self.states
        correction, modes = None, np.empty((0, reduction.linear.shape[1]))
        for done in track(range(_MAX_ROUNDS), "Solving saturated faults"):
            currents = self.severe(self.round_size)
            coordinates = self._by_part(currents)
            guesses = coordinates @ reduction.linear
            if correction:
                guesses += correction(coordinates) @ modes
            solved = [
                reduction.solve(at, guess if correction else None)
                for at, guess in zip(coordinates, guesses, strict=True)
            ]
            estimates, truth = (
                np.hstack([np.reshape(unknowns, (len(currents), -1)), currents])
                for unknowns in (guesses, solved)
            )
            error_pct = max(load_errors_pct(self.solver, estimates, truth).values())
            if not done and error_pct <= LINEAR_PCT:  # The linear range was drawn too tight.
                return self.regime()
            correction, modes = reduction.reduced()
            enough_pct = _FULL_PCT if len(modes) == MAX_MODES else TARGET_PCT
            if done and error_pct <= enough_pct:
                break

        # The points are chosen by as many states again, which the correction itself gives.
        assert correction is not None
        more = self._by_part(self.severe(len(correction.known) // self.copies))
        correction = on_few_points(correction.knowing(more))
        on_each_copy = np.kron(np.eye(self.copies), modes)
        no_current = ((0, 0), (0, self.solver.layout.coils))
        self.states = np.vstack([linear, np.pad(on_each_copy, no_current)])
        return self.regime(correction)

    def severe(self, count: int) -> Array:
        """Currents in the region of faults that strain the steel of every copy."""
        copies = [np.roll(self._on_first_copy(count), k, axis=1) for k in range(self.copies)]
        return np.sum(copies, axis=0)

    def _by_part(self, coil_currents_a: Array) -> Array:
        """(samples × copies, each one's coordinates)"""
        coordinates = by_copy(coil_currents_a @ self.faults.space.coordinates, self.copies)
        return coordinates.reshape(-1, coordinates.shape[2])

    def _on_first_copy(self, count: int) -> Array:
        """Three in four lie the way of real faults' currents, and the others any way."""
        drawn = self.faults.draw(count * _POOL, self.rng)
        real = drawn
        if len(self._instants):  # A little of the draw stays, since a fault can spare a limb.
            real = self.rng.choice(self._instants, len(drawn)) + 1e-3 * drawn
        pools = (real, count - count // 4), (drawn, count // 4)
        chosen = [self._least_known(self._saturating(pool), size) for pool, size in pools]
        return self.rng.permutation(np.vstack(chosen))

    def _saturating(self, coil_currents_a: Array) -> Array:
        """The first copy's share, scaled to lie between the linear range and the region's edge."""
        space = self.faults.space
        coordinates = coil_currents_a @ space.coordinates[:, :: self.copies]
        at_edge = self.faults.at_edge(coordinates @ space.currents_a[:: self.copies])
        onset = np.minimum(1 / load_on_steel(at_edge, self._steel_load)[:, 0], 1)
        share = np.minimum(self.rng.uniform(0.05, 1.15, len(at_edge)), 1)
        return at_edge * (onset + share * (1 - onset))[:, None]

    def _least_known(self, pool_a: Array, count: int) -> Array:
        """One by one, the currents that lie farthest from all those chosen so far.

        Distance is in the leakage energy, as a share of their own, and to either sign.
        """
        coordinates = pool_a @ self.faults.space.coordinates[:, :: self.copies]
        weight = np.abs(self._reduction.strain(coordinates)) ** _STRAIN_POWER
        points = coordinates @ np.linalg.cholesky(self._reduction.leakage)
        rows = []
        for _ in range(count):
            known = np.array(self._chosen)
            # |p ∓ k|² − |p|² for the nearer sign.
            gaps = squared_size(known) - 2 * np.abs(points @ known.T)
            rows.append(np.argmax(weight * (1 + gaps.min(axis=1) / squared_size(points))))
            self._chosen.append(points[rows[-1]])
        return pool_a[rows]

    def in_linear_range(self, count: int) -> Array:
        """Random currents of the whole space, at the edge of the linear range."""
        currents = self.rng.normal(size=(count, self.space.dimensions)) @ self.space.currents_a
        return 0.999 * currents / load_on_steel(currents, self._steel_load).max(axis=1)[:, None]

    def solved(self, coil_currents_a: Array, estimates: Array) -> Array:
        """The solver's states, each found from its estimate."""
        starts = estimates[:, : -self.solver.layout.coils]
        pairs = track(zip(coil_currents_a, starts, strict=True), "Solving the field", len(starts))
        return np.array([self._state(currents, start) for currents, start in pairs])

    def _state(self, coil_currents_a: Array, start: Array | None = None) -> Array:
        equations = self.solver.discretisation
        return newton.solve(equations, coil_currents_a, start=start, tolerance=TOLERANCE).state

    def _linear_range(self) -> Array:
        """`ThroughFault.steel_load`: the steel's mean square flux density, over a limit.

        The limit is set by solves in the directions whose flux is most concentrated.
        """
        part, copies = self._any, self.copies
        squares = np.einsum("acp,bcp,p->ab", part.linear_t, part.linear_t, part.steel.volume_m3)
        # The ridge bounds a pattern whose flux never reaches the steel.
        squares += 1e-4 * np.trace(squares) * np.eye(len(squares))
        root = np.linalg.cholesky(squares)

        # Each coordinate alone loads one limb; the others are random.
        directions = np.vstack([root, self.rng.normal(size=(60, len(root)))])
        directions = directions / np.linalg.norm(directions, axis=1, keepdims=True)
        directions = directions @ np.linalg.inv(root)
        peak_t = part.peak_t(directions)
        for level in _LEVELS:
            limit = level * self.solver.design.core.curve.saturation_t / peak_t.max()
            worst = dict.fromkeys([part.strain(limit * directions).argmax(), peak_t.argmax()])
            on_first_copy = np.kron(directions[list(worst)], np.eye(copies)[0])
            if all(self._is_linear(limit * one) for one in on_first_copy):
                break
        measures = self.space.coordinates @ np.kron(root / limit, np.eye(copies))
        return measures.reshape(len(measures), -1, copies)

    def _is_linear(self, coordinates: Array) -> bool:
        estimate = coordinates @ self.states
        solved = self._state(coordinates @ self.space.currents_a)
        errors_pct = load_errors_pct(self.solver, estimate[None], solved[None])
        return max(errors_pct.values()) <= LINEAR_PCT


def _strip_dimensions(design: Design) -> int:
    """Those among a foil's strips. Each solve's tangents span them, and faults hardly vary them."""
    return design.phases * sum(len(w.path_starts) for w in design.windings if w.is_foil)


def _with_rounding(space: Space, coil_currents_a: Array, rng: np.random.Generator) -> Array:
    """The same currents, with as much imbalance as the space lets through."""
    stray = rng.normal(size=(len(coil_currents_a), space.stray.shape[1]))
    size = np.sqrt(squared_size(coil_currents_a @ space.coordinates) / squared_size(stray))
    return coil_currents_a + ROUNDING * size[:, None] * stray @ np.linalg.pinv(space.stray)
