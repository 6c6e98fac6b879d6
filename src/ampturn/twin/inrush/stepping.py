"""A twin or a solver as something that a circuit can step."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from ampturn.circuit.energisation import Supply, Waveforms
from ampturn.fem import newton
from ampturn.fem.newton import Solution
from ampturn.fem.problem import Equations, Solve
from ampturn.fem.solver import Solver
from ampturn.results import Array
from ampturn.twin.inrush.saturation import Saturation
from ampturn.twin.inrush.sweep import Sweep

_KEPT_BYTES, _KEPT_SOLUTIONS = 400 * 2**20, 2500


class SteppedSolver(Solver):
    """A solver that meets `circuit.energisation.Magnetics`.

    It remembers its solutions: each solve starts from the nearest, and the loads and field of a
    run's currents need no second solve.
    """

    def __init__(self, solver: Solver) -> None:
        super().__init__(solver.design, solver.model, refinement=solver.refinement)
        self.discretisation = solver.discretisation
        room = _KEPT_BYTES // self.discretisation.sources[:, 0].nbytes
        self._kept: deque[Solution] = deque(maxlen=min(room, _KEPT_SOLUTIONS))

    def link(
        self, paths: Array, series_h: Array, linkage_wb: Array, beside_a: Array, near: Array | None
    ) -> tuple[Array, Array]:
        loops = np.linalg.pinv(paths)
        outside = loops.T @ series_h @ loops
        equations = _InSeries(self.discretisation, outside)
        currents, linkages = np.empty(linkage_wb.shape), np.empty((len(linkage_wb), len(paths)))
        for k, beside in enumerate(beside_a):
            wanted = linkage_wb[k] + series_h @ loops @ beside
            start = self._nearest(paths, outside, wanted)
            found = newton.solve(equations, beside, start=start, paths=paths, linkage_wb=wanted)
            currents[k] = loops @ (found.currents_a - beside)
            linkages[k] = found.flux_linkage_wb - outside @ found.currents_a
            self._kept.append(Solution(found.unknowns, found.currents_a, linkages[k], found.steps))
        return currents, linkages

    def slopes(self, paths: Array, coil_currents_a: Array, states: Array) -> Array:
        found = [self.tangent(s).inductance_h @ paths for s in self.sweep(coil_currents_a)]
        return np.reshape(found, (-1, *paths.shape))

    def sweep(self, coil_currents_a: Array) -> Iterator[Solution]:
        known = np.reshape([s.currents_a for s in self._kept], (-1, self.layout.coils))
        for currents in coil_currents_a:
            gaps = np.abs(known - currents).max(axis=1)
            nearest = self._kept[int(gaps.argmin())] if len(gaps) else None
            if nearest and gaps.min() <= 1e-9 * np.abs(currents).max():
                yield nearest
            else:
                yield self.solve(currents, nearest.unknowns if nearest else None)

    def _nearest(self, paths: Array, outside_h: Array, linkage_wb: Array) -> Array | None:
        """The kept unknowns, or their negative, whose loops link the most similar flux."""
        if not self._kept:
            return None
        known = np.array([(s.flux_linkage_wb, s.currents_a) for s in self._kept])
        linked = (known[:, 0] + known[:, 1] @ outside_h) @ paths
        gaps = np.abs([linked - linkage_wb, linked + linkage_wb]).max(axis=2)
        flipped, row = np.unravel_index(gaps.argmin(), gaps.shape)
        return self._kept[int(row)].unknowns * (-1 if flipped else 1)


class _InSeries:
    """Equations whose coils have more inductance outside the transformer."""

    def __init__(self, inner: Equations, outside_h: Array) -> None:
        self.inner, self.sources = inner, inner.sources
        self.direct_inductance_h = inner.direct_inductance_h + outside_h

    def gradient(self, unknowns: Array) -> Array:
        return self.inner.gradient(unknowns)

    def factorise(self, unknowns: Array | None) -> Solve:
        return self.inner.factorise(unknowns)


class Stepper:
    """Meets `Magnetics`, and gives the loads and field of the states that it found.

    The `regime` answers within its domain, and the solver outside it or without one.
    """

    def __init__(self, solver: Solver, regime: Sweep | Saturation | None = None) -> None:
        self.solver, self.regime = solver, regime

    @cached_property
    def stepped(self) -> SteppedSolver:
        return SteppedSolver(self.solver)

    def link(
        self, paths: Array, series_h: Array, linkage_wb: Array, beside_a: Array, near: Array | None
    ) -> tuple[Array, Array]:
        if self.regime is None:
            return self.stepped.link(paths, series_h, linkage_wb, beside_a, near)
        currents, states = self.regime.link(paths, series_h, linkage_wb, beside_a, near)
        out = self.outside(beside_a + currents @ paths.T, states)
        if out.any():
            solved = self.stepped.link(paths, series_h, linkage_wb[out], beside_a[out], None)
            currents[out], states[out, : len(paths)] = solved
        return currents, states

    def supplied(self, supply: Supply) -> Supply:
        """The supply as this field model needs it."""
        return supply.on_independent_limbs(self.solver.traits.independent_limbs)

    def outside(self, coil_currents_a: Array, states: Array) -> Array:
        """Whether the solver answers each row."""
        if self.regime is None:
            return np.ones(len(states), bool)
        return ~self.regime.holds(coil_currents_a, states)

    def slopes(self, paths: Array, coil_currents_a: Array, states: Array) -> Array:
        out = self.outside(coil_currents_a, states)
        slopes = np.empty((len(out), *paths.shape))
        for model, rows in ((self.regime, ~out), (self.stepped if out.any() else None, out)):
            if model and rows.any():
                slopes[rows] = model.slopes(paths, coil_currents_a[rows], states[rows])
        return slopes

    def mean_loads(self, run: Waveforms) -> Array:
        """(samples, 2, flat disks)"""
        solver = self.solver
        table = None if self.regime is None else self._load_table
        flat = self._linear(run, table, lambda states: solver.load_per_ampere(states).mean(axis=1))
        return flat * run.coil_currents_a.astype(flat.dtype)[:, None, solver.layout.disk_coil]

    def field(self, run: Waveforms, sample: Callable[[Array], Array] = np.asarray) -> Array:
        """(samples, …): the field's coefficients, or what a basis's `sample` makes of them."""
        model = self.solver
        table = None if self.regime is None else sample(self.regime.modes.field)
        return self._linear(
            run, table, lambda s: sample(model.discretisation.field_coefficients(s))
        )

    @cached_property
    def _load_table(self) -> Array:
        assert self.regime is not None
        return self.regime.modes.load_per_ampere.mean(axis=1, dtype=np.float32)

    def _linear(
        self, run: Waveforms, table: Array | None, of_states: Callable[[Array], Array]
    ) -> Array:
        """An output that is linear in the state."""
        currents = run.coil_currents_a + run.holding_a
        out = self.outside(currents, run.states)
        solved = (
            [of_states(s.state[None]) for s in self.stepped.sweep(currents[out])]
            if out.any()
            else []
        )
        if self.regime is None or table is None:
            return np.concatenate(solved)
        result = self.regime.weigh(currents, run.states, table.reshape(len(table), -1))
        result = result.reshape(len(currents), *table.shape[1:])
        if solved:
            result[out] = np.concatenate(solved)
        return result
