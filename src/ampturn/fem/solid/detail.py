"""What the 3D mesh misses at the scale of a disk.

Close to a winding the field is all but axisymmetric. The window is solved in two dimensions on a
grid that follows every disk, and again on the 3D mesh's own rings and layers, with its elements.
The difference is linear in the currents, and is added to the 3D forces and inductances.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from ampturn.design.model import Design
from ampturn.fem.section.axis import Axis
from ampturn.fem.section.detail import detail_layers
from ampturn.fem.section.geometry import Column, Section, Window
from ampturn.fem.solid.drawing import Drawing
from ampturn.fem.solid.prisms import NODES, lagrange
from ampturn.results import Array


class _Quadratics(Axis):
    """Continuous piecewise quadratics between the knots."""

    @property
    def size(self) -> int:
        return 2 * len(self.knots) - 1

    def between(self, start: float, stop: float) -> Axis:
        return self

    def values(self, x: ArrayLike, derivative: int = 0) -> csr_array:
        x = np.asarray(x, dtype=float)
        at = np.abs(x) if self.mirrored else x
        cell = np.clip(np.searchsorted(self.knots, at) - 1, 0, len(self.knots) - 2)
        width = np.diff(self.knots)[cell]
        data = lagrange(NODES, (at - self.knots[cell]) / width, derivative)
        if derivative:
            data *= ((np.sign(x) if self.mirrored else 1) / width)[:, None]
        columns = 2 * cell[:, None] + np.arange(3)
        rows = np.arange(len(x) + 1) * 3
        return csr_array((data.ravel(), columns.ravel(), rows), shape=(len(x), self.size))


def disk_detail(design: Design, drawing: Drawing, refinement: float) -> tuple[Array, Array]:
    """What to add: (coils, coils) inductance, and (coils, 2, flat disks) force per ampere²."""
    section = _window(design, drawing)
    inductance, force = 0.0, np.zeros(1)
    for layer in detail_layers(section, refinement):
        sources = layer.conductors.sources(layer.coils)
        inductance += np.tensordot(sources, layer.potential, ((1, 2), (1, 2)))
        force = force + layer.conductors.force_per_ampere(layer.potential)[:, 0]
    phases, layout = np.eye(design.phases), design.layout
    parts = np.split(force, np.cumsum([path.disks for path in design.paths])[:-1], axis=-1)
    parts = [
        np.einsum("wfd,pq->wpfqd", part, phases).reshape(layout.coils, 2, -1) for part in parts
    ]
    return np.kron(inductance, phases) * design.limbs_per_phase, np.concatenate(parts, axis=-1)


def _window(design: Design, drawing: Drawing) -> Section:
    radii, levels = drawing.plan.radii, drawing.prisms.levels
    limb = min(np.sqrt(design.core.limb_area_m2 / np.pi), 0.99 * radii[0])
    outside = radii[-1] * np.array([1.3, 2.0])
    top = design.core.window_height_m / 2
    return Section(
        x=_Quadratics(np.concatenate([[limb], radii, outside])),
        z=_Quadratics(levels[np.abs(levels) < top * (1 + 1e-9)], bool(drawing.mirrors[2])),
        blocks=(),
        columns=tuple(
            Column(w, k, (w.inner_radius_m, w.outer_radius_m), 1, 0)
            for k, w in enumerate(design.paths)
        ),
        windows=(Window((limb, outside[-1]), top),),
        depth_m=None,
        ideal_walls=True,
    )
