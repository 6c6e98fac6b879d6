"""Nonlinear magnetostatics of any steel and any coils: curl(ν curl A) = curl T.

Only the steel is nonlinear. The air is eliminated once, which leaves a dense matrix on the steel's
surface, and the unknowns of the Newton solver are those of the steel alone.
"""

from collections.abc import Iterable

import numpy as np
from scipy.linalg.blas import dsymv, dtrsm

from ampturn.design.curve import MU0, Curve
from ampturn.fem.problem import Solve, SteelPoints
from ampturn.fem.solid.frontal import Dissection, cholesky
from ampturn.fem.solid.space import EdgeSpace
from ampturn.results import Array

_CHUNK = 2048


class Kernel:
    """The `Equations` of a space whose steel follows `curve`.

    `jacobians` is (elements, points, 3, 3) at the space's quadrature points, so elements may be
    curved. Each coil is T for one ampere, (elements, points, 3). `places` is any coordinates of
    the elements, along which to dissect the mesh. The mesh is one of `copies` mirror images.
    """

    def __init__(
        self,
        space: EdgeSpace,
        jacobians: Array,
        curve: Curve,
        coils: Iterable[Array],
        places: Array,
        copies: int = 1,
    ) -> None:
        self._space, self._curve = space, curve
        self._jacobians, determinant = jacobians, np.linalg.det(jacobians)
        self._volume = np.abs(determinant) * space.weights * copies

        steel, air = np.flatnonzero(space.steel), np.flatnonzero(~space.steel)
        shared = np.intersect1d(space.dofs[steel], space.dofs[air])
        self._steel, self._air = (
            Dissection(space.dofs[at], space.vertices[at], places[at], shared[shared >= 0])
            for at in (steel, air)
        )
        self._surface = slice(self._steel.eliminated, None)
        place = np.empty(space.dofs.max() + 1, int)
        place[self._air.order] = np.arange(len(self._air.order))
        self._surface_in_air = place[self._steel.order[self._surface]]
        self._condense(air, self._loads(coils, self._volume / determinant))

        self._steel_volume = self._volume[steel]
        self._steel_curls = self._curls(steel)
        self._flat_curls = self._steel_curls.reshape(len(steel), -1, space.dofs.shape[1])

    def gradient(self, unknowns: Array) -> Array:
        field, size = self._steel_field(unknowns)
        strength = field * (self._curve.reluctivity(size)[0] * self._steel_volume)[..., None]
        local = strength.reshape(len(field), 1, -1) @ self._flat_curls
        total = _assembled(self._steel.dofs, local)
        total[self._surface] += dsymv(1.0, self._air_matrix.T, unknowns[self._surface])
        return total

    def factorise(self, unknowns: Array | None) -> Solve:
        factors, surface = self._steel.factorise(self._steel_matrices(unknowns))
        surface += self._air_matrix
        cholesky(surface)

        def solve(loads: Array) -> Array:
            values = np.array(loads.reshape(len(loads), -1), order="C")
            self._steel.forward(factors, values)
            for transposed in (0, 1):
                own = values[self._surface].T
                dtrsm(1.0, surface.T, own, side=1, trans_a=transposed, overwrite_b=1)
            self._steel.backward(factors, values)
            return values.reshape(loads.shape)

        return solve

    def steel_points(self) -> list[SteelPoints]:
        def field_t(unknowns: Array) -> Array:
            return self._steel_field(unknowns)[0].reshape(-1, 3).T

        return [SteelPoints(self._curve, self._steel_volume.ravel(), field_t)]

    def potentials(self, states: Array) -> Array:
        """(the space's unknowns and a last row of zeros, states), in the air as in the steel."""
        unknowns, currents = np.split(states.T, [len(self.sources)])
        air = self._air_loads @ currents
        air[self._surface_in_air] = unknowns[self._surface]
        self._air.backward(self._air_factors, air)
        everywhere = np.zeros((self._space.dofs.max() + 2, len(states)))
        everywhere[self._air.order], everywhere[self._steel.order] = air, unknowns
        return everywhere

    def _condense(self, air: Array, loads: Array) -> None:
        """Eliminate the air from the matrix and from the coils' loads."""
        parts = np.array_split(air, len(air) // _CHUNK + 1)
        matrices = np.concatenate([_gram(self._curls(at), self._volume[at] / MU0) for at in parts])
        self._air_factors, lower = self._air.factorise(matrices)
        order = self._surface_in_air - self._air.eliminated
        self._air_matrix = (np.tril(lower) + np.tril(lower, -1).T)[np.ix_(order, order)]

        self._air_loads = loads[self._air.order]
        self._air.forward(self._air_factors, self._air_loads)
        inside = self._air_loads[: self._air.eliminated]
        self.direct_inductance_h = inside.T @ inside
        self.sources = loads[self._steel.order]
        self.sources[self._surface] = self._air_loads[self._surface_in_air]

    def _loads(self, coils: Iterable[Array], weights: Array) -> Array:
        """∫T·curl v. In this form the current has no divergence, whatever the quadrature."""
        tables, kinds = self._space.reference_curls(self._space.points)
        dofs, columns = self._space.dofs, []
        for coil in coils:
            pulled = np.einsum("eqi,eqij->eqj", coil * weights[..., None], self._jacobians)
            local = np.empty(dofs.shape)
            for kind, table in enumerate(tables):
                local[kinds == kind] = np.tensordot(pulled[kinds == kind], table, 2)
            columns.append(_assembled(dofs, local))
        return np.column_stack(columns)

    def _curls(self, elements: Array) -> Array:
        return self._space.curls(self._space.points, self._jacobians, elements)

    def _steel_field(self, unknowns: Array) -> tuple[Array, Array]:
        local = np.append(unknowns, 0.0)[self._steel.dofs]
        field = (self._flat_curls @ local[..., None]).reshape(len(local), -1, 3)
        return field, np.sqrt(np.einsum("eqi,eqi->eq", field, field))

    def _steel_matrices(self, unknowns: Array | None) -> Array:
        """dH/dB is H/B across the field, and the curve's slope along it."""
        if unknowns is None:
            return _gram(self._steel_curls, self._steel_volume * self._curve.least_reluctivity)
        field, size = self._steel_field(unknowns)
        across, along = self._curve.reluctivity(size)
        direction = field / np.maximum(size, 1e-30)[..., None]
        stretch = (np.sqrt(along / across) - 1)[..., None] * direction
        root = np.eye(3) + stretch[..., :, None] * direction[..., None, :]
        return _gram(root @ self._steel_curls, self._steel_volume * across)


def _assembled(dofs: Array, local: Array) -> Array:
    return np.bincount(dofs.ravel() + 1, local.ravel())[1:]


def _gram(curls: Array, weights: Array) -> Array:
    """(elements, local, local): the weighted products of (elements, points, 3, local) curls."""
    scaled = (curls * np.sqrt(weights)[..., None, None]).reshape(len(curls), -1, curls.shape[-1])
    return scaled.transpose(0, 2, 1) @ scaled
