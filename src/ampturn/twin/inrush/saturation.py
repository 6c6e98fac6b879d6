"""The saturation twin: currents are the gradient of a convex energy of the legs' flux."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ampturn.results import Array
from ampturn.twin.inrush.convex import Potential, following
from ampturn.twin.inrush.domain import Reach
from ampturn.twin.inrush.legs import Legs
from ampturn.twin.regime import Modes

_LAST_STRIDE = 0.05
"""A Newton step of half a millitesla leaves an error of a few microtesla."""


@dataclass(frozen=True, eq=False)
class Saturation:
    """The energy's inputs are each leg's flux, then hidden fluxes that no winding links.

    The modes are weighted by each leg's flux, each leg's drive, and each ridge of `readout`.
    A state of `link` is the coils' linkage, then the energy's inputs.
    """

    kind: ClassVar[str] = "saturation"

    legs: Legs
    energy: Potential
    readout: Potential
    limits: Reach
    modes: Modes
    errors_pct: dict[str, float] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    """How it was built: the number of solves, the family kept, and each family's error."""
    _last: list[tuple[Array, Array]] = field(default_factory=list, init=False, repr=False)

    @property
    def domain(self) -> str:
        return self.limits.describe(self.legs)

    def covers(self, coil_currents_a: Array) -> Array:
        drive = self.legs.drive(coil_currents_a)
        inside = self.legs.in_series(coil_currents_a) & self.limits.holds_drive(self.legs, drive)
        inside[inside] = self.limits.holds_flux(self.legs, self._inputs(drive[inside]))
        return inside

    def blend(self, coil_currents_a: Array, table: Array) -> Array:
        drive = self.legs.drive(coil_currents_a)
        return weights(self.readout, self._inputs(drive), drive).astype(table.dtype) @ table

    def link(
        self, paths: Array, series_h: Array, linkage_wb: Array, beside_a: Array, near: Array | None
    ) -> tuple[Array, Array]:
        """See `circuit.energisation.Magnetics`."""
        ties, scale = self._per_ampere.T @ paths, self._per_weber
        start = None if near is None else near[:, len(paths) :]
        inputs, currents = self.energy.minimise(
            beside_a @ self._per_ampere,
            ties,
            series_h * scale,
            linkage_wb * scale,
            start,
            _LAST_STRIDE,
        )
        return currents, inputs @ self._to_state

    def slopes(self, paths: Array, coil_currents_a: Array, states: Array) -> Array:
        """See `circuit.energisation.Magnetics`."""
        hessian = self.energy.derivatives(states[:, len(paths) :])[1]
        return self._to_state.T[: len(paths)] @ np.linalg.solve(hessian, self._per_ampere.T @ paths)

    def holds(self, coil_currents_a: Array, states: Array) -> Array:
        """`covers`, for states that `link` found."""
        inside = self.limits.holds_flux(self.legs, states[:, len(self._per_ampere) :])
        return inside & self.limits.holds_drive(self.legs, self.legs.drive(coil_currents_a))

    def weigh(self, coil_currents_a: Array, states: Array, table: Array) -> Array:
        """`blend`, for states that `link` found."""
        inputs, drive = states[:, len(self._per_ampere) :], self.legs.drive(coil_currents_a)
        return weights(self.readout, inputs, drive).astype(table.dtype) @ table

    @cached_property
    def _per_ampere(self) -> Array:
        """(coils, inputs): the drive of one ampere in each coil."""
        drive = self.legs.drive(np.eye(len(self.legs.paths)))
        return np.pad(drive, ((0, 0), (0, len(self.energy.quadratic) - drive.shape[1])))

    @cached_property
    def _per_weber(self) -> float:
        """Turns a loop's linkage into the sum of its legs' flux times their drive per ampere."""
        return float(1 / (self.legs.weber_per_tesla[0] * self.legs.ampere_per_tesla[0]))

    @cached_property
    def _to_state(self) -> Array:
        """(inputs, state). Windings in series share their leg's linkage by their turns."""
        legs, same = self.legs, np.eye(len(self.energy.quadratic))
        turns = np.repeat(legs.design.turns, legs.phases)[:, None] * legs.paths
        linkage = legs.weber_per_tesla[:, None] * np.linalg.solve(turns.T @ legs.paths, turns.T)
        return np.hstack([same[:, : len(linkage)] @ linkage, same])

    def _inputs(self, drive: Array) -> Array:
        """Invert the energy. The last answer is kept, since `blend` follows `covers`."""
        for asked, inputs in self._last:
            if np.array_equal(asked, drive):
                return inputs
        hidden = len(self.energy.quadratic) - drive.shape[1]
        inputs = self.energy.invert(np.pad(drive, ((0, 0), (0, hidden))))
        self._last[:] = [(drive, inputs)]
        return inputs


def weights(readout: Potential, inputs: Array, drive: Array) -> Array:
    """(samples, modes)"""
    return np.hstack([inputs[:, : drive.shape[1]], drive, readout.ridges(inputs)[0]])


def weights_and_slopes(energy: Potential, readout: Potential, flux: Array) -> Array:
    """(samples, 1 + legs, modes): the weights at the legs' flux, then their slopes in each."""
    inputs, count = energy.settle(flux), flux.shape[1]
    drive, hessian = energy.derivatives(inputs)
    follow = following(hessian, count).transpose(0, 2, 1)
    ridges = readout.ridges(inputs)[1][:, None] * (follow @ readout.directions.T)
    slopes = np.concatenate([follow[..., :count], follow @ hessian[..., :count], ridges], axis=2)
    return np.concatenate([weights(readout, inputs, drive[:, :count])[:, None], slopes], axis=1)
