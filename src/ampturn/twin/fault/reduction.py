"""From solves of a saturated core to the modes and the points of a `Correction`."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import qr

from ampturn.design.curve import MU0
from ampturn.fem import newton
from ampturn.fem.problem import Part
from ampturn.results import Array
from ampturn.twin.fault.correction import STEP_T, Correction, Steel, magnitude

TOLERANCE = 1e-4
"""Of the solves that fit and score a twin: a tenth of its error, in half the usual steps."""

_TABLE_T = 3.5
"""Past the saturation of any steel."""
_TANGENT_STEP = 0.15
"""A tangent counts as much as a solve this share of the leakage field away."""
_STEEL_PERMEABILITY = 1000
"""In ranking the modes, steel counts as if it had this relative permeability: that of its knee."""
_MODE_TOLERANCE = 2.5e-4
"""What the modes may leave out of the solves, as a share of the leakage field."""
MAX_MODES = 128
"""The work grows with the cube of the modes. Only coupled limbs in deep saturation ask for more."""
_POINTS_A_MODE = 3
"""For each component of B. With 2, a saturated 3D twin's error was half as large again."""
_CANDIDATES_A_MODE = 36
_SURVEY_POINTS = 1500


@dataclass(frozen=True, eq=False)
class _Snapshot:
    coordinates: Array
    unknowns: Array
    """Less the linear ones."""
    tangents: Array
    """(coordinates, unknowns): the same, for steps of unit leakage energy."""


class Reduction:
    """One part's linear response to some patterns of current, and the solves that depart from it.

    `currents_a` is (coordinates, the part's coils).
    """

    def __init__(self, part: Part, currents_a: Array) -> None:
        self._part, self._currents_a = part, currents_a
        self._blocks = part.steel_points()
        response = newton.tangent(part, part.factorise(None))
        self.linear = currents_a @ response.states[:, : len(part.sources)]
        """(coordinates, unknowns): R."""
        self.leakage = currents_a @ response.inductance_h @ currents_a.T

        table_t = np.arange(0, _TABLE_T, STEP_T)
        curves = [block.curve for block in self._blocks]
        self.steel = Steel(
            np.concatenate([block.volume_m3 for block in self._blocks]),
            np.repeat(np.arange(len(curves)), [len(block.volume_m3) for block in self._blocks]),
            np.array([c.field_strength(table_t) - c.least_reluctivity * table_t for c in curves]),
        )
        self.linear_t = self._field_t(self.linear)
        self._snapshots: list[_Snapshot] = []

    def peak_t(self, coordinates: Array) -> Array:
        """The linear field's |B| where the steel is most loaded, leaving out its sharp corners."""
        return np.quantile(magnitude(np.tensordot(coordinates, self._survey[1], 1)), 0.99, axis=1)

    def strain(self, coordinates: Array) -> Array:
        """The work that the linear field would do on the real steel, over that on the air."""
        steel, linear_t = self._survey
        field_t = np.tensordot(coordinates, linear_t, 1)
        work = np.einsum("scp,scp->s", steel.pull(field_t), field_t)
        return work / np.sum(coordinates @ self.leakage * coordinates, axis=1)

    def solve(self, coordinates: Array, start: Array | None = None) -> Array:
        """The unknowns at one point, which joins the snapshots."""
        part = self._part
        found = newton.solve(part, coordinates @ self._currents_a, start=start, tolerance=TOLERANCE)
        slopes = self._currents_a @ part.factorise(found.unknowns)(part.sources).T - self.linear
        tangents = np.linalg.solve(np.linalg.cholesky(self.leakage), slopes)
        departure = found.unknowns - coordinates @ self.linear
        self._snapshots.append(_Snapshot(coordinates, departure, tangents))
        return found.unknowns

    def reduced(self) -> tuple[Correction, Array]:
        """The correction on every point that the snapshots give, and V as (modes, unknowns)."""
        known = np.array([snapshot.coordinates for snapshot in self._snapshots])
        sizes = np.sqrt(np.sum(known @ self.leakage * known, axis=1))[:, None]
        departures = np.array([snapshot.unknowns for snapshot in self._snapshots]) / sizes
        vectors = np.vstack([departures, *(_TANGENT_STEP * s.tangents for s in self._snapshots)])
        field_t = self._field_t(vectors)

        # Proper orthogonal decomposition, by the method of snapshots.
        energy = self._linear_energy(vectors, field_t)
        products = energy + _gram(field_t, self.steel.volume_m3 / (MU0 * _STEEL_PERMEABILITY))
        values, shares = np.linalg.eigh(products)
        is_kept = np.cumsum(values) > _MODE_TOLERANCE**2 * len(known)
        is_kept[:-MAX_MODES], is_kept[-1] = False, True
        shares = shares[:, is_kept] / np.sqrt(values[is_kept])

        # Turn the modes so that they are orthonormal in the linear energy.
        root = np.linalg.cholesky(shares.T @ energy @ shares)
        weights = sizes * products[: len(known)] @ shares @ root
        shares = np.linalg.solve(root, shares.T)
        modes_t = np.tensordot(shares, field_t, 1)
        whole = Correction(self.steel, self.linear_t, modes_t, self.leakage, known, weights)
        return whole, shares @ vectors

    @cached_property
    def _survey(self) -> tuple[Steel, Array]:
        """Points that stand for equal volumes of the steel, and their linear field."""
        filled = np.cumsum(self.steel.volume_m3)
        each = np.full(_SURVEY_POINTS, filled[-1] / _SURVEY_POINTS)
        points = np.searchsorted(filled, np.cumsum(each) - each / 2)
        steel = replace(self.steel, volume_m3=each, law=self.steel.law[points])
        return steel, self.linear_t[..., points]

    def _field_t(self, vectors: Array) -> Array:
        """(vectors, components, points)"""
        return np.array([np.hstack([b.field_t(one) for b in self._blocks]) for one in vectors])

    def _linear_energy(self, vectors: Array, field_t: Array) -> Array:
        """vectors·K·vectors, for the linear steel.

        The equations' gradient at a faint field gives that for the steel's initial reluctivity.
        """
        faint = 1e-4 / np.abs(field_t).max()
        initial = np.array([self._part.gradient(faint * one) / faint for one in vectors])
        softer = [
            block.curve.least_reluctivity - block.curve.reluctivity(np.zeros(1))[0].item()
            for block in self._blocks
        ]
        weights = self.steel.volume_m3 * np.take(softer, self.steel.law)
        energy = vectors @ initial.T + _gram(field_t, weights)
        return (energy + energy.T) / 2


def on_few_points(whole: Correction) -> Correction:
    """Weigh a few points so that they pull on the modes as all do, at every known state."""
    from scipy.optimize import nnls

    sizes = np.sqrt(np.sum(whole.known @ whole.leakage * whole.known, axis=1))[:, None]
    field_t = whole.field_t(whole.known, whole.known_weights)
    pull = whole.steel.pull(field_t) / sizes[..., None]
    wanted = np.tensordot(pull, whole.modes_t, ((1, 2), (1, 2)))
    count = _POINTS_A_MODE * whole.modes_t[..., 0].size

    # Candidates are drawn by how hard they pull, each standing for the points that it passes.
    chance = np.sqrt(np.sum(pull**2, axis=(0, 1)))
    chance = chance / chance.sum() + 0.2 * whole.steel.volume_m3 / whole.steel.volume_m3.sum()
    chance = np.minimum(chance * max(_CANDIDATES_A_MODE * len(whole.modes_t), _SURVEY_POINTS), 1)
    points = np.flatnonzero(np.diff(np.floor(np.cumsum(chance)), prepend=0))
    drawn = whole.only(points, whole.steel.volume_m3[points] / chance[points])

    # An error in the pull moves the solution by the inverse Hessian, so that weighs each row.
    each = np.empty((*wanted.shape, len(points)), np.float32)
    for k, weights in enumerate(whole.known_weights):
        hessian = drawn.derivatives(field_t[[k]][..., points], weights[None])[1][0]
        inverse = np.linalg.inv(np.linalg.cholesky(hessian))
        each[k] = inverse @ np.einsum("cp,mcp->mp", pull[k][:, points], drawn.modes_t)
        wanted[k] = inverse @ wanted[k]
    each, wanted = each.reshape(-1, len(points)), wanted.ravel()

    # Non-negative least squares keeps no more points than it has rows, so the rows are sketched.
    sketch = each @ np.random.default_rng(0).standard_normal((len(points), count), np.float32)
    rows = _orthonormal(each @ _orthonormal(each.T @ _orthonormal(sketch))).T
    scale = np.linalg.norm(each, axis=0) + 1e-30
    factors = nnls(rows @ each / scale, rows @ wanted, maxiter=50 * count)[0] / scale
    kept = np.flatnonzero(factors)
    return drawn.only(kept, whole.steel.volume_m3[points[kept]] * factors[kept])


def _orthonormal(columns: Array) -> Array:
    """SciPy's QR stays in single precision, where NumPy's takes twice as long in double."""
    return qr(columns, mode="economic", overwrite_a=True)[0]


def _gram(field_t: Array, weights: Array) -> Array:
    """Σ w·B·B over the points, for each pair of (vectors, components, points)."""
    return (field_t * weights).reshape(len(field_t), -1) @ field_t.reshape(len(field_t), -1).T
