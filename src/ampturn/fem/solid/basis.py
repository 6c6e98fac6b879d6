"""B anywhere in and round the unit, from plain arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.sparse import csr_array

from ampturn.errors import InputError
from ampturn.fem.solid.prisms import CORNERS, Prisms, gauss, lagrange, lattice
from ampturn.results import Array

GAUSS_2 = gauss(2)[0]
SAMPLES = lattice(GAUSS_2, GAUSS_2, GAUSS_2)
"""Where B is kept in each element. These points are where it is most accurate."""


def _trilinear(local: Array) -> Array:
    """(points, 8): the weights of `SAMPLES` at (points, 3) in an element."""
    return np.einsum("pi,pj,pk->pijk", *lagrange(GAUSS_2, local.T)).reshape(-1, 8)


def folded(points: Array, mirrors: Array) -> tuple[Array, Array]:
    """Each point's image in the meshed part, and the signs that B there takes at the point."""
    sides = np.where(mirrors != 0, np.sign(points), 1)
    odd = np.eye(3, dtype=bool) == (mirrors > 0)[:, None]  # (planes, components)
    return points * sides, np.where(odd, sides[:, :, None], 1).prod(axis=1)


@dataclass(frozen=True, eq=False)
class VolumeView:
    """A mesh to draw the field on. Steel and air share no vertex, so B can jump between them."""

    points: Array
    hexahedra: Array
    region: Array
    """For each hexahedron: 0 in air, 1 in steel, and 2 onwards in each winding."""
    field: Callable[[Array], Array]
    """From one row of coefficients to B at the points."""


@dataclass(frozen=True, eq=False)
class SolidBasis:
    """Coefficients are B at `SAMPLES`, as (elements, 8, 3). Within an element B is trilinear."""

    prisms: Prisms
    mirrors: Array
    """For x, y and z = 0: 1 where flux runs along it, −1 where it crosses, 0 for no symmetry."""
    steel: Array
    """Whether each element is steel."""
    copper: Array
    """(windings, limbs, 5): the limb's x, the winding's radii, and its bottom and top."""

    def sampler(self, points_m: Array) -> Callable[[Array], Array]:
        element, local, signs = self._locate(points_m)
        weights = _trilinear(local)[:, None]
        columns = (element[:, None, None] * 8 + np.arange(8)) * 3 + np.arange(3)[:, None]
        matrix = csr_array(
            ((weights * signs[..., None]).ravel(), columns.ravel(), np.arange(signs.size + 1) * 8),
            shape=(signs.size, len(self.steel) * 24),
        )
        return lambda rows: (matrix @ rows.T).T.reshape(len(rows), len(points_m), 3)

    def in_steel(self, points_m: Array) -> Array:
        return self.steel[self._locate(points_m)[0]]

    def survey_points(self, count: int) -> Array:
        from scipy.stats.qmc import Halton

        share = Halton(4, seed=0).random(max(count // 3, 1))
        corners = self.prisms.hexahedra[0][self.prisms.hexahedra[1][self.steel]]
        volume = np.cumsum(np.linalg.det(self.prisms.jacobians(SAMPLES[:1])[self.steel, 0]))
        weights = np.where(CORNERS, share[:, None, :3], 1 - share[:, None, :3]).prod(axis=2)
        chosen = corners[np.searchsorted(volume, share[:, 3] * volume[-1])]
        images = np.resize(self._images(), (len(share), 3))
        steel = np.einsum("pc,pci->pi", weights, chosen) * images

        coils = self.copper.reshape(-1, 5)
        x, inner, outer, bottom, top = coils[(share[:, 3] * len(coils)).astype(int)].T
        turn = (inner + share[:, 0] * (outer - inner)) * np.exp(2j * np.pi * share[:, 1])
        copper = np.column_stack([x + turn.real, turn.imag, bottom + share[:, 2] * (top - bottom)])
        hull = np.abs(np.vstack([steel, copper])).max(axis=0)
        return np.vstack([(2 * share[:, :3] - 1) * hull, steel, copper])

    def core_surface(self) -> tuple[Array, Array]:
        """The whole core's surface: (vertices, 3) a hair inside the steel, and (triangles, 3).

        No vertex is shared between faces, so that edges stay sharp.
        """
        points, _ = self.prisms.hexahedra
        quads = points[self.prisms.surface(np.flatnonzero(self.steel))]
        on_mirror = (np.abs(quads).max(axis=1) < 1e-9 * np.abs(quads).max()) & (self.mirrors != 0)
        quads = quads[~on_mirror.any(axis=1)]
        normal = np.cross(quads[:, 2] - quads[:, 0], quads[:, 3] - quads[:, 1])
        normal /= np.linalg.norm(normal, axis=1, keepdims=True) ** 0.5
        quads += 1e-3 * (quads.mean(axis=1, keepdims=True) - quads) - 1e-5 * normal[:, None]
        vertices = np.concatenate([quads[:, :: image.prod()] * image for image in self._images()])
        triangles = np.arange(len(vertices))[:, None, None] * 4 + np.array([[0, 1, 2], [0, 2, 3]])
        return vertices.reshape(-1, 3), triangles.reshape(-1, 3)

    def volume_view(self) -> VolumeView:
        """The whole unit and the air near it. B at a vertex is the mean over its elements."""
        points, hexahedra = self.prisms.hexahedra
        region = self._regions()
        unit = np.abs(points[hexahedra[region > 0]]).max(axis=(0, 1))
        near = (np.abs(points[hexahedra]).max(axis=1) < unit + unit.max()).all(axis=1)
        vertex, local = np.unique(2 * hexahedra[near] + self.steel[near, None], return_inverse=True)
        share = 1 / np.bincount(local.ravel())[local.ravel()]
        mean = csr_array((share, (local.ravel(), np.arange(local.size))))
        images, to_corners = self._images(), _trilinear(CORNERS)
        signs = folded(images, self.mirrors)[1]

        def field(coefficients: Array) -> Array:
            corners = to_corners @ coefficients.reshape(-1, 8, 3)[near]
            return (signs[:, None] * (mean @ corners.reshape(-1, 3))).reshape(-1, 3)

        # A mirror image turns an element inside out; swapping its top and bottom turns it back.
        cells = [
            np.roll(local, 4 * (image.prod() < 0), axis=1) + k * len(vertex)
            for k, image in enumerate(images)
        ]
        everywhere = (images[:, None] * points[vertex // 2]).reshape(-1, 3)
        return VolumeView(everywhere, np.vstack(cells), np.tile(region[near], len(images)), field)

    def _regions(self) -> Array:
        x, y, z = self.prisms.centres().T[..., None, None]
        centre, inner, outer, bottom, top = np.moveaxis(self.copper, -1, 0)
        radius = np.hypot(x - centre, y)
        inside = ((radius > inner) & (radius < outer) & (z > bottom) & (z < top)).any(axis=2)
        return np.where(inside.any(axis=1), 2 + inside.argmax(axis=1), self.steel)

    def _images(self) -> Array:
        """(copies, 3): the signs that take the meshed part to each of its mirror images."""
        return np.array(list(product(*([1, -1] if mirror else [1] for mirror in self.mirrors))))

    def _locate(self, points_m: Array) -> tuple[Array, Array, Array]:
        """Each point's element, its local coordinates, and the signs of B's components."""
        points, signs = folded(points_m, self.mirrors)
        cell, in_plan = self.prisms.locate_in_plan(points[:, :2])
        layer, in_height = self.prisms.locate_in_height(points[:, 2])
        outside = (cell < 0) | (layer < 0)
        if outside.any():
            x, y = self.prisms.cells.max(axis=(0, 1, 2))
            raise InputError(
                f"The point {points_m[outside][0].tolist()} m lies outside the model, which "
                f"reaches ±{x:.4g}, ±{y:.4g} and ±{self.prisms.levels[-1]:.4g} m along x, y and z. "
                "Points are in metres; a larger air_margin or tank makes the model larger."
            )
        return cell * self.prisms.layers + layer, np.column_stack([in_plan, in_height]), signs
