"""The single-phase field twin: a curve of solves along the energised winding's flux linkage."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ampturn.results import Array
from ampturn.twin.inrush.legs import Legs
from ampturn.twin.inrush.saturation import Saturation
from ampturn.twin.regime import Modes

_DIVISIONS = 512
"""Look-up points between two knots."""


@dataclass(frozen=True, eq=False)
class Knots:
    """Solves in rising order from zero, joined by cubics in a parameter that counts them.

    Between two knots the parameter follows flux and current equally. That keeps both rising, and
    follows the knee with few solves. The modes are each knot's state and d state / d linkage.
    """

    linkage_wb: Array
    current_a: Array
    ampere_per_weber: Array

    def weights(self, place: Array, slope: bool = False) -> tuple[slice, Array]:
        """The modes in use at each signed place, and their weights or the weights' slopes."""
        size = np.abs(place)
        piece = np.minimum(size.astype(np.intp), len(self._cubics) - 1)
        t = (size - piece)[:, None]
        if slope:
            powers = np.arange(4) * t ** np.array([0, 0, 1, 2])
        else:
            powers = t ** np.arange(4) * np.sign(place)[:, None]
        local = (powers[:, None] @ self._cubics[piece])[:, 0]
        low, high = (piece.min(), piece.max()) if len(piece) else (0, 0)
        if low == high:
            return slice(2 * low, 2 * high + 4), local
        spread = np.zeros((len(place), 2 * (high - low) + 4))
        np.put_along_axis(spread, 2 * (piece - low)[:, None] + np.arange(4), local, axis=1)
        return slice(2 * low, 2 * high + 4), spread

    def blend(self, place: Array, table: Array, slope: bool = False) -> Array:
        if len(place) == 1 and not slope:  # plain floats are three times as quick for one instant
            size = abs(at := place.item())
            piece, sign = min(int(size), len(self._cubics) - 1), -1.0 if at < 0 else 1.0
            t = size - piece
            local = np.dot(((sign, sign * t, sign * t * t, sign * t**3),), self._cubics[piece])
            return local.astype(table.dtype) @ table[2 * piece : 2 * piece + 4]
        rows, weights = self.weights(place, slope)
        return weights.astype(table.dtype) @ table[rows]

    def at_current(self, current_a: Array) -> Array:
        places, _, currents = self._table
        return np.copysign(np.interp(np.abs(current_a), currents, places), current_a)

    def at_linkage(self, linkage_wb: Array, series_h: float = 0.0) -> Array:
        """Where the winding and a series inductance link this flux. It stops at the last knot."""
        places, linkages, currents = self._table
        total, size = linkages + series_h * currents, np.abs(linkage_wb)
        return np.copysign(np.interp(size, total, places), linkage_wb)

    @cached_property
    def columns(self) -> Array:
        """The linkage and the current of each mode."""
        values = (
            self.linkage_wb,
            self.current_a,
            np.ones_like(self.linkage_wb),
            self.ampere_per_weber,
        )
        return np.column_stack(values).reshape(-1, 2)

    @cached_property
    def _cubics(self) -> Array:
        """(pieces, powers, four modes)"""
        hermite = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [-3, -2, 3, -1], [2, 1, -2, 1]])
        wide, high, slope = np.diff(self.linkage_wb), np.diff(self.current_a), self.ampere_per_weber
        left, right = (2 / (1 / wide + s / high) for s in (slope[:-1], slope[1:]))
        return hermite * np.column_stack([left**0, left, right**0, right])[:, None]

    @cached_property
    def _table(self) -> tuple[Array, Array, Array]:
        places = np.arange(len(self._cubics) * _DIVISIONS + 1) / _DIVISIONS
        linkages, currents = self.blend(places, self.columns).T.copy()
        return places, linkages, currents


@dataclass(frozen=True, eq=False)
class Sweep:
    """The knots answer for the energised winding alone, and `loaded` when others carry current.

    The modes are the knots', then those of `loaded`.
    """

    kind: ClassVar[str] = "sweep"

    legs: Legs
    knots: Knots
    modes: Modes
    loaded: Saturation | None = None
    errors_pct: dict[str, float] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)

    @property
    def domain(self) -> str:
        if self.loaded:
            return self.loaded.domain
        rated_wb = self.legs.rated_flux_t * self.legs.weber_per_tesla[0]
        reach = self.knots.linkage_wb[-1] / rated_wb
        return f"inrush of {self.legs.energised}, up to {reach:.3g} times its rated flux"

    def covers(self, coil_currents_a: Array) -> Array:
        current, alone = self._own(coil_currents_a)
        inside = alone & (np.abs(current) <= self.knots.current_a[-1])
        if self.loaded and not alone.all():
            inside[~alone] = self.loaded.covers(coil_currents_a[~alone])
        return inside

    def blend(self, coil_currents_a: Array, table: Array) -> Array:
        return self.weigh(coil_currents_a, None, table)

    def link(
        self, paths: Array, series_h: Array, linkage_wb: Array, beside_a: Array, near: Array | None
    ) -> tuple[Array, Array]:
        """See `circuit.energisation.Magnetics`."""
        if self.loaded and paths.shape[1] > 1:
            return self.loaded.link(paths, series_h, linkage_wb, beside_a, near)
        knots, last = self.knots, self._outputs[-1]
        scale, held = paths[:, 0] @ self._split[:, 0], beside_a @ self._split[:, 0]
        series = series_h.item() / scale**2
        wanted = linkage_wb[:, 0] / scale + series * held
        found = knots.blend(knots.at_linkage(wanted, series), self._outputs)
        # Past the last knot the curve goes straight on, and `holds` is false.
        beyond = np.maximum(np.abs(wanted) - knots.linkage_wb[-1] - series * knots.current_a[-1], 0)
        found += np.copysign(beyond, wanted)[:, None] * last / (last[0] + series * last[1])
        return ((found[:, 1] - held) / scale)[:, None], found[:, 2:]

    def slopes(self, paths: Array, coil_currents_a: Array, states: Array) -> Array:
        """See `circuit.energisation.Magnetics`."""
        if self.loaded and paths.shape[1] > 1:
            return self.loaded.slopes(paths, coil_currents_a, states)
        place = self.knots.at_current(self._own(coil_currents_a)[0])
        change = self.knots.blend(place, self._outputs[:, : 2 + len(paths)], slope=True)
        return (change[:, 2:] / change[:, 1:2] * self._own(paths.T)[0])[..., None]

    def holds(self, coil_currents_a: Array, states: Array) -> Array:
        """`covers`, for states that `link` found."""
        current, alone = self._own(coil_currents_a)
        inside = alone & (np.abs(current) <= self.knots.current_a[-1])
        if self.loaded and not alone.all():
            inside[~alone] = self.loaded.holds(coil_currents_a[~alone], states[~alone])
        return inside

    def weigh(self, coil_currents_a: Array, states: Array | None, table: Array) -> Array:
        """`blend`, with the states that `link` found if they are known."""
        current, alone = self._own(coil_currents_a)
        if self.loaded is None or alone.all():
            return self.knots.blend(self.knots.at_current(current), table)
        result = np.empty((len(current), table.shape[1]), table.dtype)
        result[alone] = self.knots.blend(self.knots.at_current(current[alone]), table)
        rest, own_table = coil_currents_a[~alone], table[len(self.knots.columns) :]
        if states is not None:
            result[~alone] = self.loaded.weigh(rest, states[~alone], own_table)
            return result
        # The knots know the magnetising part far better, so `loaded` adds only the load's effect.
        net = self.legs.drive(rest).sum(axis=1) * self.legs.ampere_per_tesla[0]
        net = net.clip(-self.knots.current_a[-1], self.knots.current_a[-1])
        effect = self.loaded.blend(rest, own_table)
        effect -= self.loaded.blend(np.outer(net, self.legs.paths[:, 0]), own_table)
        result[~alone] = self.knots.blend(self.knots.at_current(net), table) + effect
        return result

    @cached_property
    def _outputs(self) -> Array:
        """For each of the knots' modes: the leg's linkage, its current, and a state of `link`."""
        own, unused = self.knots.columns, len(self.loaded.energy.quadratic) if self.loaded else 0
        return np.hstack(
            [own, self.modes.flux_linkage_wb[: len(own)], np.zeros((len(own), unused))]
        )

    @cached_property
    def _split(self) -> Array:
        """From coil currents to the energised leg's current, then what is left in each coil."""
        path, live = self.legs.paths[:, :1], self.legs.paths.any(axis=1)
        share = path / np.sum(path**2)
        return np.hstack([share, (np.eye(len(path)) - share @ path.T)[:, live]])

    @cached_property
    def _against(self) -> Array:
        """Weighs what is left in the coils against a rounding error of the leg's current."""
        return np.append(-1e-9, np.ones(self._split.shape[1] - 1))

    def _own(self, coil_currents_a: Array) -> tuple[Array, Array]:
        """The energised leg's current, and whether it is the only one."""
        parts = coil_currents_a @ self._split
        return parts[:, 0], np.abs(parts) @ self._against <= 0
