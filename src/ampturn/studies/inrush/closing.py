"""Which closing to choose: a map of the first peaks, and the best instant for each pole."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ampturn.circuit.energisation import Closing, Supply
from ampturn.circuit.energisation_search import (
    ADVERSE_RESIDUAL_PU,
    best_closing,
    first_peaks,
    largest_currents_a,
)
from ampturn.results import Array
from ampturn.twin import Twin
from ampturn.twin.inrush.stepping import Stepper

SCATTER_S = 1e-3


@dataclass(frozen=True, eq=False)
class ClosingMap:
    """Peaks as (residual fluxes, angles). A closing that leaves the twin's domain is NaN.

    On three limbs the residual flux is limb A's, and B and C share its return.
    """

    angle_deg: Array
    residual_flux_pu: Array
    peak_current_a: Array
    """In the energised winding."""
    peak_axial_force_n: Array
    """On any one disk, when a current peaks."""


@dataclass(frozen=True)
class Advice:
    """The best closing, and the peak currents that it leaves in the energised winding."""

    closing: Closing
    peak_current_a: float
    scattered_peak_current_a: float | None
    """If every pole closes `SCATTER_S` early or late. None if the twin does not cover that."""

    def to_json(self) -> dict[str, Any]:
        return {
            "angle_deg": self.closing.angle_deg,
            "pole_delays_s": list(self.closing.pole_delays_s or ()),
            "peak_current_a": self.peak_current_a,
            "peak_current_1_ms_off_a": self.scattered_peak_current_a,
        }


def closing_map(
    twin: Twin,
    supply: Supply,
    pole_delays_s: Sequence[float] | None = None,
    shape: tuple[int, int] = (37, 17),
) -> ClosingMap:
    """The first peaks of `shape` angles by residual fluxes."""
    angles = np.linspace(0, 360, shape[0])
    fluxes = np.linspace(-ADVERSE_RESIDUAL_PU, ADVERSE_RESIDUAL_PU, shape[1])
    patterns = np.repeat([supply.residual_flux(flux) for flux in fluxes], len(angles), axis=0)
    peaks = first_peaks(twin.inrush, supply, np.tile(angles, len(fluxes)), patterns, pole_delays_s)
    stepper = Stepper(twin.solver, twin.inrush)
    inside = ~stepper.outside(peaks.coil_currents_a + peaks.holding_a, peaks.states)
    force = np.full(len(inside), np.nan)
    if inside.any():
        force[inside] = np.abs(stepper.mean_loads(peaks.rows(inside))[:, 1]).max(axis=1)
    force = force.reshape(*shape[::-1], -1).max(axis=2)
    current = largest_currents_a(supply, peaks).reshape(force.shape)
    return ClosingMap(angles, fluxes, np.where(np.isnan(force), np.nan, current), force)


def advise(twin: Twin, supply: Supply, residual_flux_pu: Sequence[float]) -> Advice | None:
    """The best closing for a residual flux, or None if even that leaves the twin's domain."""
    best = best_closing(twin.inrush, supply, residual_flux_pu)
    angles = best.angle_deg + np.degrees(supply.omega * SCATTER_S) * np.array([0, -1, 1])
    patterns = np.tile(best.residual_flux_pu, (len(angles), 1))
    peaks = first_peaks(twin.inrush, supply, angles, patterns, best.pole_delays_s)
    inside = twin.inrush.holds(peaks.coil_currents_a + peaks.holding_a, peaks.states)
    if not inside[: supply.design.phases].all():
        return None
    currents = largest_currents_a(supply, peaks).tolist()
    return Advice(best, currents[0], max(currents) if inside.all() else None)
