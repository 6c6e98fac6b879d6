"""The unsaturated twin of a geometry at each of its taps, from one factorisation."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ampturn.circuit.connections import Connections
from ampturn.design.model import Design
from ampturn.design.winding import Winding
from ampturn.fem.newton import Solution, Tangent
from ampturn.fem.solver import Solver
from ampturn.results import Array


class _StackedSolver(Solver):
    """Its windings overlap on purpose."""

    _check = staticmethod(lambda design: None)


class Geometry:
    """A model of the design, perhaps with some windings out of line.

    The tapped winding stands in it once for each set of turns, so one factorisation serves every
    tap: a tap's currents flow in its own copy, and the other copies are idle.
    """

    def __init__(
        self, tapped: list[Design], model: str, moved: tuple[str, ...] = (), shift_m: float = 0
    ) -> None:
        self.copies: list[Winding] = list(dict.fromkeys(w for d in tapped for w in d.windings))
        placed = (w.raised(shift_m) if w.name in moved else w for w in self.copies)
        windings = tuple(replace(w, name=str(k), part_of="") for k, w in enumerate(placed))
        stacked = replace(tapped[0], windings=windings, terminals=(), taps=(), tap=0, parallel=())
        self.solver: Solver = _StackedSolver(stacked, model)

    @cached_property
    def tangent(self) -> Tangent:
        return self.solver.tangent()

    @cached_property
    def load_per_ampere(self) -> Array:
        """(coils, cuts, 2, flat disks) of all the copies."""
        from ampturn.fem.section.model import SectionModel  # A saved twin runs without SciPy.

        # A search keeps dozens of geometries, and asks none of them for its field.
        if isinstance(part := self.solver.discretisation.part, SectionModel):
            part.shed_detail()
        return self.solver.load_per_ampere(self.tangent.states)


@dataclass(frozen=True, eq=False)
class Response:
    """A geometry at the tap of `design`. Currents are (samples, coils) of that design, and loads
    (samples, cuts, 2, flat disks)."""

    geometry: Geometry
    design: Design

    @cached_property
    def inductance_h(self) -> Array:
        """(coils, coils)"""
        return self.geometry.tangent.inductance_h[np.ix_(self._coils, self._coils)]

    @property
    def phase_inductance_h(self) -> Array:
        """(paths, paths) of the first limb."""
        inductance_h = self.inductance_h[:: self.design.phases, :: self.design.phases]
        return (inductance_h + inductance_h.T) / 2

    @property
    def first_limb(self) -> Array:
        """Where the design's paths are among those of all the copies."""
        return self._coils[:: self.design.phases] // self.design.phases

    def unsaturated(self, currents_a: Array) -> Array:
        # Magnetising parts cancel in this sum, so it needs double precision.
        field = np.tensordot(currents_a, self._per_ampere, 1).astype(np.float32)
        field *= currents_a.astype(np.float32)[:, None, None, self.design.layout.disk_coil]
        return field

    def axial_per_ampere(self, winding: str, limb: int, cut: int) -> Array:
        """(coils, disks): one coil's axial forces, per ampere of it and of each coil."""
        return self.design.layout.by_disk(self._per_ampere[:, cut, 1])[winding][:, limb]

    def solved(self, currents_a: Array) -> Array:
        """With the real steel, by a solve of each sample. Parallel paths keep their fluxes."""
        if self.design.has_loops:
            loops = Connections(self.design).circulating
            linkages_wb = currents_a @ self.inductance_h @ loops
            pairs = zip(currents_a, linkages_wb, strict=True)
            return np.concatenate([self.solved_for_flux(a, loops, wb) for a, wb in pairs])
        return self._loads(list(self.geometry.solver.sweep(self._in_copies(currents_a))))

    def solved_for_flux(self, currents_a: Array, paths: Array, linkage_wb: Array) -> Array:
        """One sample, with as much more current in (coils, loops) `paths` as gives their flux."""
        beside, loops = self._in_copies(currents_a[None])[0], self._in_copies(paths.T).T
        return self._loads([self.geometry.solver.solve_flux(loops, linkage_wb, beside_a=beside)])

    def _loads(self, solutions: list[Solution]) -> Array:
        states = np.array([solution.state for solution in solutions])
        currents_a = np.array([solution.currents_a[self._coils] for solution in solutions])
        per_ampere = self.geometry.solver.load_per_ampere(states)[..., self._disks]
        return per_ampere * currents_a[:, None, None, self.design.layout.disk_coil]

    def _in_copies(self, currents_a: Array) -> Array:
        spread = np.zeros((len(currents_a), self.geometry.solver.layout.coils))
        spread[:, self._coils] = currents_a
        return spread

    @cached_property
    def _coils(self) -> Array:
        of_coil = np.repeat(self.geometry.solver.layout.path_winding, self.design.phases)
        return np.concatenate([np.flatnonzero(of_coil == copy) for copy in self._copies])

    @cached_property
    def _copies(self) -> list[int]:
        return [self.geometry.copies.index(w) for w in self.design.windings]

    @cached_property
    def _disks(self) -> Array:
        slices = self.geometry.solver.layout.disk_slices
        return np.r_[*(slices[str(copy)] for copy in self._copies)]

    @cached_property
    def _per_ampere(self) -> Array:
        return self.geometry.load_per_ampere[self._coils][..., self._disks]
