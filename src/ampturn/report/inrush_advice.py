"""The part of the document of an inrush that says when to close."""

import numpy as np

from ampturn.report.document import Document
from ampturn.report.plots import titled
from ampturn.report.words import number
from ampturn.results import PHASES
from ampturn.studies.inrush import InrushResult
from ampturn.studies.inrush.closing import SCATTER_S, Advice, ClosingMap

HEAT = [(0.0, "#fffdf5"), (0.25, "#fde29a"), (0.6, "#f08a3c"), (1.0, "#9c1c2e")]


def _sentences(advice: Advice) -> list[str]:
    closing = advice.closing
    delays = closing.pole_delays_s or (0.0,)
    fluxes = ", ".join(f"{flux:.3g}" for flux in closing.residual_flux_pu)
    if len(delays) == 1:
        when = f"close {closing.angle_deg:.1f}° after the voltage's rising zero"
    else:
        order = np.argsort(delays, kind="stable")
        poles = ", ".join(f"{PHASES[k]} at {delays[k] * 1e3:.2f} ms" for k in order)
        when = f"count from {closing.angle_deg:.1f}° after phase A's rising zero, and close {poles}"
    left = f"The peak current is then {number(advice.peak_current_a, 3)} A"
    if advice.scattered_peak_current_a is not None:
        scattered = number(advice.scattered_peak_current_a, 3)
        left += f", or up to {scattered} A if the breaker is {SCATTER_S * 1e3:g} ms early or late"
    return [f"With {fluxes} pu of residual flux, {when}.", left + "."]


def add_closing(doc: Document, result: InrushResult) -> None:
    """The advice, and the first peaks over closing angle and residual flux."""
    if result.twin:
        doc.heading("Best closing")
        none = ["Even the best closing leaves the twin's domain."]
        doc.bullets(_sentences(result.advice) if result.advice else none)
        doc.details(_add_map, result)


def _add_map(doc: Document, result: InrushResult) -> None:
    found = result.closing_map()
    assert found is not None
    for values, unit, caption in (
        (found.peak_current_a, "A", "First peak of the energised winding's current."),
        (found.peak_axial_force_n, "N", "First peak of the axial force on any one disk."),
    ):
        if result.design.phases > 1:
            caption += " The residual flux is limb A's, and B and C share its return."
        heat = {
            "type": "heatmap",
            "x": found.angle_deg,
            "y": found.residual_flux_pu,
            "z": values,
            "zmin": 0,
            "colorscale": HEAT,
            "colorbar": titled(unit, thickness=14),
            "hovertemplate": f"%{{x}}°, %{{y:.2f}} pu: %{{z:.4g}} {unit}<extra></extra>",
        }
        layout = {
            "xaxis": titled("Closing angle, degrees", dtick=60, range=[-5, 365]),
            "yaxis": titled("Residual flux, pu"),
        }
        doc.figure([heat, *_marks(result, found)], layout, caption, height=380, half=True)


def _marks(result: InrushResult, found: ClosingMap) -> list[dict[str, object]]:
    """The lowest peak at each residual flux, and the closing that was run if it is on the map."""
    known = np.isfinite(found.peak_current_a).any(axis=1)
    best = found.angle_deg[np.nanargmin(found.peak_current_a[known], axis=1)]
    marks = [(best, found.residual_flux_pu[known], "Best angle", "circle", "#1d7a46")]
    closing, supply = result.closing, result.run.supply
    flux = closing.residual_flux_pu
    if np.allclose(flux, supply.residual_flux(flux[0])):
        marks.append(
            (np.array([closing.angle_deg % 360]), np.array(flux[:1]), "This run", "x", "#1c2430")
        )
    return [
        {
            "x": x,
            "y": y,
            "name": name,
            "mode": "markers",
            "marker": {"symbol": symbol, "color": colour, "size": 9},
        }
        for x, y, name, symbol, colour in marks
    ]
