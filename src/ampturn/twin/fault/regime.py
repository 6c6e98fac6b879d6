"""The through-fault regime: a quadratic form of the currents, plus what saturation adds.

While the steel is unsaturated the field is linear in the currents, and a disk's load is its own
current times that field.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from ampturn.results import Array, Layout
from ampturn.twin.fault.correction import Correction
from ampturn.twin.fault.region import ROUNDING, Region, Space, load_on_steel
from ampturn.twin.regime import Modes

_MAX_TERMS = 160
"""With more, the form's table is slower than the field times the current."""
_BLOCK_VALUES = 2**19


@dataclass(frozen=True, eq=False)
class ThroughFault:
    """The modes are one for each coordinate of `space`, then those of `correction` on each copy.

    It gives neither flux linkage nor B in the steel: the core's own flux is not in the currents.
    """

    kind: ClassVar[str] = "leakage"

    space: Space
    steel_load: Array
    """For `load_on_steel`, which is 1 where a copy of the solver's part begins to saturate."""
    faults: Region
    """Also covered, saturated or not."""
    correction: Correction | None
    modes: Modes
    errors_pct: dict[str, float]
    domain: str

    def covers(self, coil_currents_a: Array) -> Array:
        is_linear = ~self.saturates(coil_currents_a).any(axis=1)
        covered = self.space.holds(coil_currents_a) & is_linear
        if not covered.all():
            covered |= self.faults.covers(coil_currents_a)
        return covered

    def saturates(self, coil_currents_a: Array) -> Array:
        """(samples, copies)"""
        return load_on_steel(coil_currents_a, self.steel_load) > 1

    def weights(self, coil_currents_a: Array) -> Array:
        linear = coil_currents_a @ self.space.coordinates
        if self.correction is None:
            return linear
        saturates = self.saturates(coil_currents_a)
        added = np.zeros((*saturates.shape, len(self.correction.modes_t)))
        if saturates.any():
            coordinates = by_copy(coil_currents_a @ self.faults.space.coordinates, added.shape[1])
            added[saturates] = self.correction(coordinates[saturates])
        return np.hstack([linear, added.reshape(len(linear), -1)])

    def blend(self, coil_currents_a: Array, table: Array) -> Array:
        return self.weights(coil_currents_a).astype(table.dtype) @ table

    def quadratic_form(self, layout: Layout) -> QuadraticForm | None:
        """The unsaturated loads as one matrix product, unless the unit has very many windings."""
        return QuadraticForm(self, layout) if self.space.coordinates.size <= _MAX_TERMS else None


class QuadraticForm:
    """Products of a coil's current and a coordinate, times one table."""

    def __init__(self, regime: ThroughFault, layout: Layout) -> None:
        self._regime, space = regime, regime.space
        per_ampere = regime.modes.load_per_ampere[: space.dimensions].mean(axis=1)
        is_own = layout.disk_coil == np.arange(layout.coils)[:, None]
        rows = is_own[:, None, None] * per_ampere  # (coils, coordinates, 2, flat disks)
        coil, coordinate = np.nonzero(rows.any(axis=(2, 3)))
        self._table = rows[coil, coordinate].reshape(len(coil), -1).astype(np.float32)
        self._left, self._right = np.eye(layout.coils)[:, coil], space.coordinates[:, coordinate]

    def __call__(self, coil_currents_a: Array) -> Array:
        """(samples, 2, flat disks) for currents of the space that do not saturate the steel."""
        terms = (coil_currents_a @ self._left) * (coil_currents_a @ self._right)
        terms = terms.astype(np.float32)
        flat = np.empty((len(terms), len(self._table.T)), np.float32)
        # BLAS clears its output before it adds to it, so each block should stay in the cache.
        step = max(16, _BLOCK_VALUES // len(self._table.T))
        for start in range(0, len(terms), step):
            np.matmul(terms[start : start + step], self._table, out=flat[start : start + step])
        return flat.reshape(len(terms), 2, len(self._table.T) // 2)

    def one(self, coil_currents_a: Array) -> Array | None:
        """The same for an unchecked (1, coils), or None unless it surely holds for them."""
        left, right, table = self._with_checks
        terms = coil_currents_a.dot(left)
        terms *= coil_currents_a.dot(right)
        row = terms.astype(np.float32).dot(table)
        if row.item(0) <= 1 and row.item(1) <= 0:
            return row[:, 2:].reshape(1, 2, -1)
        return None

    @cached_property
    def _with_checks(self) -> tuple[Array, Array, Array]:
        """Two more columns of the same product give the steel's load, and the stray current."""
        space, steel_load = self._regime.space, self._regime.steel_load
        checks = [steel_load.reshape(len(steel_load), -1), space.stray, space.coordinates]
        sums = np.repeat([[1, 0], [0, 1], [0, -(ROUNDING**2)]], [m.shape[1] for m in checks], 0)
        terms, columns = self._table.shape
        table = np.zeros((terms + len(sums), 2 + columns), np.float32)
        table[:terms, 2:], table[terms:, :2] = self._table, sums
        return np.hstack([self._left, *checks]), np.hstack([self._right, *checks]), table


def by_copy(coordinates: Array, copies: int) -> Array:
    """(samples, copies, each one's coordinates). The copies are the limbs, or else there is one."""
    return coordinates.reshape(len(coordinates), -1, copies).transpose(0, 2, 1)
