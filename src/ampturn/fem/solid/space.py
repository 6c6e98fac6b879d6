"""NGSolve's second-order edge elements on a mesh, gauged, as plain tables."""

import netgen.meshing
import ngsolve
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree

from ampturn.results import Array

WALL = "wall"
"""Names the boundary that no flux crosses. Flux meets every other boundary at right angles."""

_FACE_TWISTS = slice(12, 30, 3)
"""A hexahedron has an unknown on each of 12 edges, then three on each face; these come first."""


def hexahedral_mesh(points: Array, hexahedra: Array, wall_faces: Array) -> ngsolve.Mesh:
    """A mesh of (elements, 8) hexahedra, with (faces, 4) quadrilaterals as its wall."""
    mesh = netgen.meshing.Mesh(dim=3)
    mesh.AddPoints(np.ascontiguousarray(points))
    for dim, name, data in ((3, "all", hexahedra), (2, WALL, wall_faces)):
        index = mesh.AddRegion(name, dim=dim)
        mesh.AddElements(dim=dim, index=index, data=np.ascontiguousarray(data, np.int32), base=0)
    return ngsolve.Mesh(mesh)


class EdgeSpace:
    """Vector potentials on a mesh of hexahedra, or of tetrahedra, whose curls are complete to
    first order. No two have the same curl: gradients and a tree of edges are left out.
    """

    def __init__(self, mesh: ngsolve.Mesh, steel: Array) -> None:
        self.mesh, self.steel = mesh, steel
        shape = mesh[ngsolve.ElementId(ngsolve.VOL, 0)].type
        hexahedral = shape == ngsolve.HEX
        self._space = ngsolve.HCurl(mesh, order=2 - hexahedral, nograds=True, dirichlet=WALL)
        self.rule = ngsolve.IntegrationRule(shape, 4 if hexahedral else 2)
        self.points, self.weights = np.array(self.rule.points), np.array(self.rule.weights)
        """The quadrature on the reference element."""

        rows = [(e.dofs, [v.nr for v in e.vertices]) for e in self._space.Elements()]
        dofs, self.vertices = (np.array(part) for part in zip(*rows, strict=True))
        free = self._gauged(dofs)
        if hexahedral:
            # The flux through a face of the steel needs no term in the product of its coordinates.
            # Without it the dense matrix is a quarter smaller, and no result moves by 0.02 %.
            twists = dofs[:, _FACE_TWISTS]
            free[np.intersect1d(twists[steel], twists[~steel])] = False
        self.dofs = np.where(free[dofs], dofs, -1)
        """(elements, local), with −1 for those that are fixed."""
        # Elements whose vertices are numbered in the same order share their shape functions.
        _, self._samples, self._kind = np.unique(
            self.vertices.argsort(axis=1), axis=0, return_index=True, return_inverse=True
        )

    def curls(self, points: Array, jacobians: Array, elements: Array) -> Array:
        """(elements, points, 3, local): the curls at the same points in some of the elements."""
        tables, kind = self.reference_curls(points)
        piola = jacobians[elements] / np.linalg.det(jacobians[elements])[..., None, None]
        return piola @ tables[kind[elements]]

    def reference_curls(self, points: Array) -> tuple[Array, Array]:
        """(kinds, points, 3, local) curls on the reference element, and each element's kind."""
        tables = []
        for number in self._samples:
            element = ngsolve.ElementId(ngsolve.VOL, int(number))
            # NGSolve's mapped points borrow from these two, so both must outlive them.
            mapping, shapes = self.mesh.GetTrafo(element), self._space.GetFE(element)
            for point in points:
                mapped = mapping(*point)
                jacobian, curls = np.array(mapped.jacobi), np.array(shapes.CalcCurlShape(mapped))
                tables.append(np.linalg.solve(jacobian, curls.T) * np.linalg.det(jacobian))
        return np.reshape(tables, (len(self._samples), len(points), 3, -1)), self._kind

    def _gauged(self, dofs: Array) -> Array:
        """Leave out a spanning tree. It covers the wall first and the steel's surface next, so
        that steel and air are each gauged on their own, and share as few unknowns as they can.
        """
        free = np.array(self._space.FreeDofs())
        edges = np.array([[v.nr for v in edge.vertices] for edge in self.mesh.edges])
        count = len(edges)  # The first unknowns are those of the edges, in order.
        in_steel, in_air = (np.isin(np.arange(count), dofs[at]) for at in (self.steel, ~self.steel))
        priority = np.select([~free[:count], in_steel & in_air], [0, 1], 2)
        weight = priority * count + np.arange(count) + 1.0
        tree = minimum_spanning_tree(coo_array((weight, edges.T), shape=(self.mesh.nv,) * 2))
        free[(tree.data.astype(int) - 1) % count] = False
        return free
