"""The quick studies behind the service's sliders."""

from typing import Any

import numpy as np

from ampturn.circuit.fault import Fault
from ampturn.service.unit import peak_hoop_mpa
from ampturn.studies.fault import run_fault
from ampturn.studies.inrush import Inrush, run_inrush
from ampturn.twin import Twin

_CYCLES = 2
"""The first peak is the highest."""


def fault(
    twin: Twin, side: str, type: str, added_pct: float, angle_deg: float | None
) -> dict[str, Any]:
    """A fault behind `added_pct` more reactance, on the unit's own base."""
    base_ohm = twin.design.voltage_v(side) ** 2 / twin.design.rating_va
    case = Fault(side, type, x_ohm=added_pct / 100 * base_ohm, angle_deg=angle_deg, cycles=_CYCLES)
    result = run_fault(twin, case)
    return result.to_json() | {"hoop_stress_mpa": peak_hoop_mpa(result.peaks)}


def inrush(
    twin: Twin, side: str, angle_deg: float | None, residual_flux_pu: float
) -> dict[str, Any]:
    """An energisation, with phase A's residual flux returning through the other limbs."""
    phases = twin.design.phases
    residual = np.array([1, -0.5, -0.5][:phases]) * residual_flux_pu
    result = run_inrush(twin, Inrush(side, angle_deg, residual.tolist(), _CYCLES), model=twin.model)
    summary = {"model": twin.model, "angle_deg": result.closing.angle_deg}
    return (
        summary
        | {"windings": result.peaks.windings()}
        | {"hoop_stress_mpa": peak_hoop_mpa(result.peaks)}
    )
