"""A section as a discretisation: the coarse nonlinear equations plus the disks' detail."""

from functools import cached_property, lru_cache
from itertools import product

import numpy as np

from ampturn.fem.problem import Part, Solve, SteelPoints
from ampturn.fem.section.basis import SectionBasis, Sheet
from ampturn.fem.section.conductors import Conductors
from ampturn.fem.section.detail import Layer, detail_layers
from ampturn.fem.section.equations import SectionEquations
from ampturn.fem.section.geometry import Section
from ampturn.results import Array


class SectionModel:
    """One section, with the coils that its columns name."""

    def __init__(self, section: Section, refinement: float) -> None:
        self.section = section
        self.equations = _shared_equations(_Grid(section))
        self._conductors = Conductors(section, section.x, section.z, section.columns)
        coils = section.coils
        sources = self._conductors.sources(range(coils))[:, *section.free]
        self.sources = np.ascontiguousarray(sources.reshape(coils, -1).T)

        self._refinement = refinement
        self.direct_inductance_h = np.zeros((coils, coils))
        self._detail_force = self._conductors.force_per_ampere(self._grids(0 * self.sources.T))
        for layer in self._layers:
            linkage = np.tensordot(
                layer.conductors.sources(layer.coils), layer.potential, ((1, 2),) * 2
            )
            self.direct_inductance_h[np.ix_(layer.coils, layer.coils)] += linkage
            self._detail_force[layer.coils] += layer.conductors.force_per_ampere(layer.potential)

    @cached_property
    def _layers(self) -> list[Layer]:
        return detail_layers(self.section, self._refinement)

    def shed_detail(self) -> None:
        """Free the fine grids, which are most of its memory. Only `basis` would make them again."""
        del self._layers

    def gradient(self, unknowns: Array) -> Array:
        return self.equations.gradient(unknowns)

    def factorise(self, unknowns: Array | None) -> Solve:
        return self.equations.factorise(unknowns)

    def steel_points(self) -> list[SteelPoints]:
        return self.equations.steel_points()

    @property
    def part(self) -> Part:
        return self

    def force_per_ampere(self, states: Array) -> Array:
        unknowns, currents = np.split(states, [len(self.sources)], axis=1)
        coarse = self._conductors.force_per_ampere(self._grids(unknowns))
        return coarse + np.tensordot(currents, self._detail_force, 1)

    def field_coefficients(self, states: Array) -> Array:
        unknowns, currents = np.split(states, [len(self.sources)], axis=1)
        return np.hstack([self._grids(unknowns).reshape(len(states), -1), currents])

    @cached_property
    def basis(self) -> SectionBasis:
        section = self.section
        steel = [(*x, *z) for block in section.blocks for x, z in product(block.x, block.z)]
        copper = [
            (*c.x, c.winding.disk_bottom_m[-1], c.winding.disk_top_m[0]) for c in section.columns
        ]
        sheets = tuple(
            Sheet(one.conductors.x.knots, one.conductors.z.knots, one.potential, one.coils)
            for one in self._layers
        )
        return SectionBasis(
            section.x.knots,
            section.z.knots,
            section.z.mirrored,
            section.coils,
            np.array([[0.0, 0.0, 1.0]])[: int(section.axisymmetric)],
            np.array(steel).reshape(-1, 4),
            np.array(copper),
            sheets,
        )

    def _grids(self, unknowns: Array) -> Array:
        """(rows, x splines, z splines), with the boundary's zeros."""
        grids = np.zeros((len(unknowns), self.section.x.size, self.section.z.size))
        grids[:, *self.section.free] = unknowns.reshape(-1, *self.equations.shape)
        return grids


class _Grid:
    """A section, equal to any other with the same grid and steel, whatever its turns."""

    def __init__(self, section: Section) -> None:
        self.section = section
        knots = section.x.knots.tobytes(), section.z.knots.tobytes(), section.z.mirrored
        self._key = knots, section.blocks, section.depth_m, section.ideal_walls

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Grid) and self._key == other._key


@lru_cache(maxsize=16)
def _shared_equations(grid: _Grid) -> SectionEquations:
    return SectionEquations(grid.section)
