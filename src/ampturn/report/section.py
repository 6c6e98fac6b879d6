"""The section through the limbs: |B|, flux lines, and the outlines of steel and copper."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from ampturn.design import Design
from ampturn.design.winding import Winding
from ampturn.fem.axisymmetric import wall_radii_m
from ampturn.fem.section.basis import SectionBasis
from ampturn.fem.solver import Solver
from ampturn.report.document import Document
from ampturn.report.plots import plain, titled
from ampturn.results import Array

_PIXELS = 70_000
_FLUX_LINES = 24


def add_section(
    doc: Document, solver: Solver, coil_currents_a: Array, caption: str, phase: int = 0
) -> None:
    """The solved field of (coils,) currents. An axisymmetric model shows the limb of `phase`."""
    design, model = solver.design, solver.discretisation
    basis = model.basis
    coefficients = model.field_coefficients(solver.solve(coil_currents_a).state[None])
    one_limb = solver.traits.independent_limbs
    centres = (0.0,) if one_limb else design.core.limb_centres_m
    half_width, half_height = _extent(design, one_limb)
    step = np.sqrt(4 * half_width * half_height / _PIXELS)
    x, z = (np.linspace(-h, h, 2 * int(h / step)) * (1 - 1e-9) for h in (half_width, half_height))
    across, up = (grid.ravel() for grid in np.meshgrid(x, z))

    if one_limb:
        points = np.column_stack([0 * up + design.core.limb_centres_m[phase], across, up])
    else:
        points = np.column_stack([across, 0 * up, up])
    size = np.linalg.norm(basis.sampler(points)(coefficients)[0], axis=1).reshape(len(z), len(x))
    axes = {"x": x * 1e3, "y": z * 1e3}
    traces = [
        {
            "type": "heatmap",
            **axes,
            "z": size,
            "zmin": 0,
            "zmax": np.quantile(size, 0.999),
            "zsmooth": "best",
            "colorscale": [[0, "#ffffff"], [0.25, "#fde29a"], [0.6, "#f08a3c"], [1, "#9c1c2e"]],
            "colorbar": titled("|B|, T", thickness=14),
            "hovertemplate": "%{z:.3f} T<extra></extra>",
        }
    ]
    if isinstance(basis, SectionBasis):
        radius, copy = (np.abs(across), phase) if one_limb else (across, 0)
        flux = basis.flux_function(coefficients[0], radius, up, copy).reshape(size.shape)
        traces.append({**axes, **_flux_lines(flux)})
    layout = {
        "xaxis": titled("x, mm", constrain="domain", showgrid=False, zeroline=False),
        "yaxis": titled(
            "z, mm", constrain="domain", showgrid=False, zeroline=False, scaleanchor="x"
        ),
        "shapes": _outlines(design, centres, half_width, half_height, one_limb),
        "annotations": _labels(design, centres[-1], one_limb),
    }
    doc.figure(traces, layout, caption, height=680)


def _extent(design: Design, one_limb: bool) -> tuple[float, float]:
    core = design.core
    half_limb, window = core.limb_width_m / 2, core.window_height_m / 2
    if one_limb:
        return wall_radii_m(design)[1], window
    outside = half_limb + core.return_window_width_m + core.return_limb_width_m
    reach = max(outside, *(winding.outside.width_m / 2 for winding in design.windings))
    room = outside + (design.air_margin_m or np.inf) - reach
    border = np.clip(room, 0, 0.2 * core.limb_width_m) if design.tank is None else 0
    return core.limb_centres_m[-1] + reach + border, window + core.yoke_height_m + border


def _flux_lines(flux: Array) -> dict[str, Any]:
    step = float(np.ptp(flux)) / _FLUX_LINES or 1.0
    return {
        "type": "contour",
        "z": (flux - flux.min()) / step,
        "contours": {"coloring": "none", "start": 0.5, "end": _FLUX_LINES, "size": 1},
        "line": {"color": "#27405e", "width": 0.7},
        "hoverinfo": "skip",
        "showlegend": False,
    }


def _outlines(
    design: Design, centres: tuple[float, ...], half_width: float, top: float, one_limb: bool
) -> list[dict[str, Any]]:
    core = design.core
    half, window = core.limb_width_m / 2, core.window_height_m / 2
    if one_limb:
        half = wall_radii_m(design)[0]
        steel = [(-half, half, -window, window), (-half_width, half_width, -top, top)]
    else:
        edge = centres[-1] + half
        side = edge + core.return_window_width_m + core.return_limb_width_m
        gaps = [(a + half, b - half) for a, b in pairwise(centres)]
        if gap := core.return_window_width_m:
            gaps += [(edge, edge + gap), (-edge - gap, -edge)]
        steel = [(-side, side, -top, top), *((*span, -window, window) for span in gaps)]
    copper = [
        (*(c + side * at for at in _span(w, one_limb)), w.disk_bottom_m[-1], w.disk_top_m[0])
        for w in design.windings
        for c in centres
        for side in (1, -1)
    ]
    return [_path(steel, "#1c2430", 1.4), _path(copper, "#0b6b5d", 1.2)]


def _span(winding: Winding, one_limb: bool) -> tuple[float, float]:
    """From the limb's axis to a winding's faces: as the model has them, or along the yoke."""
    if one_limb:
        return winding.inner_radius_m, winding.outer_radius_m
    return winding.inside.width_m / 2, winding.outside.width_m / 2


def _path(boxes: Sequence[tuple[float, ...]], colour: str, width: float) -> dict[str, Any]:
    path = "".join(
        f"M{a:g},{c:g}L{b:g},{c:g}L{b:g},{d:g}L{a:g},{d:g}Z"
        for a, b, c, d in np.multiply(boxes, 1e3)
    )
    return {"type": "path", "path": path, "line": {"color": colour, "width": width}}


def _labels(design: Design, centre_m: float, one_limb: bool) -> list[dict[str, Any]]:
    return [
        {
            "x": (centre_m + sum(_span(w, one_limb)) / 2) * 1e3,
            "y": w.disk_top_m[0] * 1e3,
            "text": plain(w.name),
            "textangle": -90,
            "yanchor": "bottom",
            "showarrow": False,
            "font": {"size": 11, "color": "#0b6b5d"},
        }
        for w in design.windings
    ]
