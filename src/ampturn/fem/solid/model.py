"""A transformer as a discretisation: its drawing, solved by the kernel, plus the disks' detail."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ampturn.design.model import Design
from ampturn.fem.problem import Part
from ampturn.fem.solid import basis, coils
from ampturn.fem.solid.detail import disk_detail
from ampturn.fem.solid.drawing import draw
from ampturn.fem.solid.kernel import Kernel
from ampturn.fem.solid.space import EdgeSpace, hexahedral_mesh
from ampturn.results import Array

_BATCH = 32


class SolidModel:
    """The `Discretisation` of the `3d` model."""

    def __init__(self, design: Design, refinement: float) -> None:
        self._design = design
        self.drawing = drawing = draw(design, refinement)
        prisms = drawing.prisms
        self._space = space = EdgeSpace(
            hexahedral_mesh(*prisms.hexahedra, drawing.walls), drawing.steel
        )
        # A ring's number lets the dissection cut along circles, as well as along planes.
        ring = np.where(drawing.plan.ring < 0, 1000, drawing.plan.ring).repeat(prisms.layers)
        self._kernel = Kernel(
            space,
            prisms.jacobians(space.points),
            design.core.curve,
            coils.current_potentials(design, drawing, space.points),
            np.column_stack([prisms.centres(), ring]),
            drawing.copies,
        )
        self.gradient, self.factorise = self._kernel.gradient, self._kernel.factorise
        self.sources, self.steel_points = self._kernel.sources, self._kernel.steel_points
        inductance, self._detail_force = disk_detail(design, drawing, refinement)
        self.direct_inductance_h = self._kernel.direct_inductance_h + inductance

    @property
    def part(self) -> Part:
        return self

    @cached_property
    def basis(self) -> basis.SolidBasis:
        limbs = self._design.core.limb_centres_m
        copper = [
            [
                (x, w.inner_radius_m, w.outer_radius_m, w.disk_bottom_m[-1], w.disk_top_m[0])
                for x in limbs
            ]
            for w in self._design.windings
        ]
        drawing = self.drawing
        return basis.SolidBasis(drawing.prisms, drawing.mirrors, drawing.steel, np.array(copper))

    def field_coefficients(self, states: Array) -> Array:
        return _in_batches(lambda part: self._field(part).reshape(-1, len(part)).T, states)

    def force_per_ampere(self, states: Array) -> Array:
        forces, field = self._forces
        coarse = _in_batches(lambda part: forces.per_ampere(field(part)), states)
        currents = states[:, len(self.sources) :]
        return coarse + np.tensordot(currents, self._detail_force, 1)[:, None]

    @cached_property
    def _field(self) -> Callable[[Array], Array]:
        return self._sampler(np.arange(len(self.drawing.steel)), basis.SAMPLES)

    @cached_property
    def _forces(self) -> tuple[coils.DiskForces, Callable[[Array], Array]]:
        forces = coils.DiskForces(self._design, self.drawing)
        return forces, self._sampler(forces.elements, coils.SAMPLES)

    def _sampler(self, elements: Array, local: Array) -> Callable[[Array], Array]:
        """A function from states to B as (elements, points, 3, states)."""
        curls = self._space.curls(local, self.drawing.prisms.jacobians(local), elements)
        dofs, shape = self._space.dofs[elements], curls.shape[:3]
        curls = curls.reshape(len(elements), -1, dofs.shape[1])
        return lambda states: (curls @ self._kernel.potentials(states)[dofs]).reshape(*shape, -1)


def _in_batches(function: Callable[[Array], Array], states: Array) -> Array:
    return np.concatenate([function(states[k : k + _BATCH]) for k in range(0, len(states), _BATCH)])
