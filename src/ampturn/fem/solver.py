"""The finite-element solver as users see it."""

from collections.abc import Iterator
from functools import cached_property
from pkgutil import resolve_name

import numpy as np
from numpy.typing import ArrayLike

from ampturn.design.model import Design
from ampturn.design.rules import require_fit
from ampturn.design.sharing import shared_at_crest
from ampturn.errors import InputError, check_range
from ampturn.fem import newton
from ampturn.fem.models import model_named
from ampturn.fem.newton import Solution, Tangent
from ampturn.fem.problem import Discretisation
from ampturn.progress import track
from ampturn.results import Array, Currents, Loads, Probe
from ampturn.threads import one_thread

MAX_POINTS = 2_000_000


def checked_points(points_m: ArrayLike) -> Array:
    """Probe points as a finite (points, 3) array."""
    points = np.array(points_m, dtype=float)
    if points.ndim != 2 or points.shape[1] != 3 or not np.isfinite(points).all():
        raise InputError(f"Points must be finite, with shape (points, 3), not {points.shape}.")
    if len(points) > MAX_POINTS:
        raise InputError(f"{len(points):,} points are over the limit of {MAX_POINTS:,} a probe.")
    return points


class Solver:
    """Solves the nonlinear magnetic field of a design, for any winding currents.

    `refinement` divides the size of every element.
    """

    def __init__(
        self, design: Design, model: str = "axisymmetric", *, refinement: float = 1.0
    ) -> None:
        self._check(design)
        self.traits = model_named(model)
        check_range("refinement", refinement, 0.25, 8)
        self.design = design
        self.model = model
        self.refinement = refinement
        self.layout = design.layout

    _check = staticmethod(require_fit)

    @cached_property
    def discretisation(self) -> Discretisation:
        discretise = resolve_name(self.traits.home)
        with one_thread():
            return discretise(self.design, self.refinement)

    def stack(self, currents: Currents) -> Array:
        """(samples, coils) of currents by winding, divided among any parallel paths."""
        if not self.design.has_loops:
            return self.layout.stack(currents)
        return shared_at_crest(self.design, self.phase_inductance_h, currents)

    @cached_property
    def phase_inductance_h(self) -> Array:
        """(paths, paths) of the middle limb, with the core unsaturated."""
        middle = slice(self.design.phases // 2, None, self.design.phases)
        inductance_h = self.tangent().inductance_h[middle, middle]
        return (inductance_h + inductance_h.T) / 2

    def loads(self, currents: Currents) -> Loads:
        """The loads on every disk."""
        by_cut = self.loads_by_cut(self.stack(currents))
        return Loads(by_cut.mean(axis=1), self.layout, lambda: by_cut, len(by_cut))

    def probe(self, points_m: ArrayLike) -> Probe:
        """A function from currents to B in tesla at (points, 3), as (samples, points, 3)."""
        points = checked_points(points_m)
        sample = self.discretisation.basis.sampler(points)

        def field(currents: Currents) -> Array:
            coil_currents = self.stack(currents)
            result = np.empty((len(coil_currents), len(points), 3))
            for k, solution in enumerate(self.sweep(coil_currents)):
                result[k] = sample(self.discretisation.field_coefficients(solution.state[None]))[0]
            return result

        return field

    def flux_linkage(self, currents: Currents) -> dict[str, Array]:
        """Flux linkage in Wb by winding, each (samples, phases)."""
        linkage = [s.flux_linkage_wb for s in self.sweep(self.stack(currents))]
        return self.layout.by_winding(np.reshape(linkage, (-1, self.layout.coils)))

    def solve(self, coil_currents_a: Array, start: Array | None = None) -> Solution:
        """The field of one set of (coils,) currents, from the unknowns `start`."""
        return newton.solve(self.discretisation, coil_currents_a, start=start)

    def solve_flux(
        self,
        paths: Array,
        linkage_wb: Array,
        start: Array | None = None,
        beside_a: Array | None = None,
    ) -> Solution:
        """The field in which each loop of `paths`, (coils, loops), links the given flux.

        The (coils,) currents `beside_a` flow beside those of the loops.
        """
        beside_a = np.zeros(self.layout.coils) if beside_a is None else beside_a
        equations = self.discretisation
        return newton.solve(equations, beside_a, start=start, paths=paths, linkage_wb=linkage_wb)

    def sweep(self, coil_currents_a: Array) -> Iterator[Solution]:
        """Solve each row of (samples, coils), starting from the one before where that is near."""
        last: Solution | None = None
        for currents in track(coil_currents_a, "Solving the field"):
            near = last is not None and self._is_near(currents, last.currents_a)
            last = self.solve(currents, last.unknowns if last and near else None)
            yield last

    @one_thread()
    def tangent(self, solution: Solution | None = None) -> Tangent:
        """The response to small currents about `solution`, or with the core unsaturated."""
        unknowns = None if solution is None else solution.unknowns
        return newton.tangent(self.discretisation, self.discretisation.factorise(unknowns))

    def load_per_ampere(self, states: Array) -> Array:
        """(states, cuts, 2, flat disks): hoop stress and axial force per ampere in a disk."""
        force = self.discretisation.force_per_ampere(states)
        if self.design.has_loops:
            force = force[..., self.layout.from_coil_order]
        force[:, :, 0] *= self.layout.hoop_per_newton
        return force

    @one_thread()
    def loads_by_cut(self, coil_currents_a: Array) -> Array:
        """(samples, cuts, 2, flat disks): hoop stress and axial force for (samples, coils)."""
        rows = [self.load_per_ampere(s.state[None]) for s in self.sweep(coil_currents_a)]
        if not rows:
            return self.loads_by_cut(np.zeros((1, self.layout.coils)))[:0]
        return np.concatenate(rows) * coil_currents_a[:, None, None, self.layout.disk_coil]

    def mean_loads(self, coil_currents_a: Array) -> Array:
        """(samples, 2, flat disks): the mean of the cuts."""
        return self.loads_by_cut(coil_currents_a).mean(axis=1)

    def needs_solve(self, coil_currents_a: Array) -> Array:
        return np.ones(len(coil_currents_a), bool)

    saturates = needs_solve

    def _is_near(self, currents: Array, before: Array) -> bool:
        """Whether both the ampere-turns and their sum on each limb have changed little."""
        turns = self.design.path_turns[:, None]
        now, change = (turns * i.reshape(len(turns), -1) for i in (currents, currents - before))
        floor = 1e-6 * np.abs(now).max()
        return bool(
            np.abs(change).max() < 0.5 * np.abs(now).max()
            and np.abs(change.sum(axis=0)).max() < 0.5 * np.abs(now.sum(axis=0)).max() + floor
        )
