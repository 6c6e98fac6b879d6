"""The document of an energisation."""

from typing import Any

import numpy as np

from ampturn.loads.envelope import Envelope
from ampturn.report import loads
from ampturn.report.design import add_accuracy, add_design
from ampturn.report.document import Document
from ampturn.report.inrush_advice import HEAT, add_closing
from ampturn.report.plots import COLOURS, PHASE_DASHES, plain, titled
from ampturn.report.words import number
from ampturn.results import PHASES
from ampturn.studies.inrush import InrushResult

_FRAMES_PER_CYCLE = 24
_MAX_FRAME_VALUES = 600_000
_RESTRAINT_PCT = 15


def inrush_document(result: InrushResult) -> Document:
    doc = Document(result.design.name, result.title)
    peak_s, supply = result.waveforms.time_s[result.peak_sample], result.run.supply
    doc.banner(
        f"The current in {supply.side} peaks at {number(result.peak_current_a)} A, "
        f"{result.peak_current_a / supply.rated_current_a:.3g} times its rated peak, "
        f"after {number(peak_s * 1e3, 3)} ms."
    )
    loads.add_summary(doc, result.peaks)
    doc.details(_add_field, result)
    doc.details(_add_waveforms, result)
    add_closing(doc, result)
    doc.details(loads.add_profiles, result.peaks)
    doc.details(_add_comparison, result)
    doc.bullets(result.assumptions, "Assumptions")
    doc.details(add_design, result.design)
    if result.twin and result.stepper.regime:
        doc.details(add_accuracy, result.twin)
    return doc


def _add_field(doc: Document, result: InrushResult) -> None:
    from ampturn.report.section import add_section

    doc.heading("Field")
    if result.stepper.solver.traits.is_solid:
        _add_core(doc, result)
        return
    run, peak = result.waveforms, result.peak_sample
    phase = int(np.abs(result.run.supply.leg_currents_a(run.coil_currents_a[peak])).argmax())
    caption = "The field when the current peaks. Steel is outlined in black, windings in green."
    currents_a = run.coil_currents_a[peak] + run.holding_a[peak]
    add_section(doc, result.stepper.solver, currents_a, caption, phase)


def _add_waveforms(doc: Document, result: InrushResult) -> None:
    run = result.waveforms
    doc.heading("Over time")
    currents_a, linkage_wb, induced_v = run.by_winding(result.design.layout)
    for values, axis, caption in (
        (currents_a, "Current, A", "Winding currents, in the same sense round the limb."),
        (linkage_wb, "Flux linkage, Wb", "Flux linkage of each winding."),
        (induced_v, "Voltage, V", "Voltage induced in each winding."),
    ):
        loads.add_waveforms(doc, result.design.layout, run.time_s, values, axis, caption)
    _add_harmonics(doc, result)


def _add_core(doc: Document, result: InrushResult) -> None:
    """|B| on the core's surface, with a slider through the first cycles."""
    basis: Any = result.basis
    vertices, triangles = basis.core_surface()
    cycles = 2 if 2 * _FRAMES_PER_CYCLE * len(vertices) < _MAX_FRAME_VALUES else 1
    run = result.frames(_FRAMES_PER_CYCLE, cycles)
    size = np.linalg.norm(result.stepper.field(run, basis.sampler(vertices)), axis=2)
    shown = int(np.abs(run.time_s - result.waveforms.time_s[result.peak_sample]).argmin())
    surface = {
        "type": "mesh3d",
        **dict(zip("xyz", vertices.T * 1e3, strict=True)),
        **dict(zip("ijk", triangles.T, strict=True)),
        "intensity": size[shown],
        "cmin": 0,
        "cmax": np.quantile(size[shown], 0.995),
        "colorscale": [[0, "#dfe5ec"], *([0.35 + 0.65 * at, colour] for at, colour in HEAT[1:])],
        "colorbar": titled("|B|, T", thickness=14),
        "flatshading": True,
        "lighting": {"ambient": 0.75, "diffuse": 0.45, "specular": 0},
        "hovertemplate": "%{intensity:.3f} T<extra></extra>",
    }
    frames = [
        {"name": str(k), "data": [{"intensity": row}], "traces": [0]} for k, row in enumerate(size)
    ]
    jump = {"mode": "immediate", "frame": {"duration": 0}, "transition": {"duration": 0}}
    steps = [
        {"label": f"{time * 1e3:.1f}", "method": "animate", "args": [[str(k)], jump]}
        for k, time in enumerate(run.time_s)
    ]
    layout = {
        "scene": {
            "aspectmode": "data",
            "camera": {"eye": {"x": 1.0, "y": -2.4, "z": 0.8}},
            **{f"{axis}axis": titled(f"{axis}, mm", nticks=5) for axis in "xyz"},
        },
        "margin": {"l": 0, "r": 0, "t": 0, "b": 90},
        "sliders": [
            {"active": shown, "steps": steps, "currentvalue": {"prefix": "Time: ", "suffix": " ms"}}
        ],
    }
    caption = "Flux density at the core's surface, first at the current's peak. Drag to turn it."
    doc.figure([surface], layout, caption, height=620, frames=frames)


def _add_harmonics(doc: Document, result: InrushResult) -> None:
    times, peaks = result.harmonics()
    if not len(times):
        return
    # A line that carries next to nothing has no meaningful ratio.
    fundamental = np.where(peaks[..., 1] > 1e-3 * peaks[..., 1].max(), peaks[..., 1], np.nan)
    share, line = 100 * peaks / fundamental[..., None], int(peaks[..., 1].max(axis=0).argmax())
    names = [f"Line {phase}" for phase in PHASES[: result.design.phases]]
    limit = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "line": {"dash": "dot", "width": 1}}
    for series, shapes, caption in (
        (
            dict(zip(names, share[..., 2].T, strict=True)),
            [{**limit, "y0": _RESTRAINT_PCT, "y1": _RESTRAINT_PCT}],
            "Second harmonic of the line currents, in a window of one cycle. A differential relay "
            f"restrains above its setting; the dotted line is at {_RESTRAINT_PCT} %.",
        ),
        (
            dict(
                zip(
                    ("Mean", "2nd", "3rd", "4th", "5th"),
                    share[:, line, [0, 2, 3, 4, 5]].T,
                    strict=True,
                )
            ),
            [],
            f"Harmonics of the largest line current, that of phase {PHASES[line]}.",
        ),
    ):
        traces = [{"x": times * 1e3, "y": y, "name": k, "mode": "lines"} for k, y in series.items()]
        layout = {
            "xaxis": titled("Time, ms"),
            "yaxis": titled("% of the fundamental", rangemode="tozero"),
            "shapes": shapes,
        }
        doc.figure(traces, layout, caption, half=True)


def _add_comparison(doc: Document, result: InrushResult) -> None:
    """The inrush beside the unit's own short circuit, disk by disk."""
    fault = result.short_circuit()
    if fault is None:
        return
    doc.heading("Beside a short circuit")
    doc.text(
        f"{fault.title}: bolted, fed from an infinite bus on {result.run.supply.side}, and "
        f"on the {fault.twin.model} model."
    )
    ours, theirs = result.peaks.windings(), fault.peaks.windings()
    loaded = [w for w in result.design.windings if ours[w.name]["peak_current_a"]]
    rows = [
        [w.name, label, abs(a), abs(b), 100 * abs(a / b) if b else None]
        for w in loaded
        for label, a, b in zip(
            loads.PEAK_COLUMNS,
            *(loads.peak_cells(each[w.name]) for each in (ours, theirs)),
            strict=True,
        )
    ]
    doc.table(["Winding", "Peak size", "Inrush", "Short circuit", "Inrush, % of it"], rows)
    for quantity, scale, axis in (
        (Envelope.hoop_stress_pa, 1e6, "Hoop stress, MPa"),
        (Envelope.axial_force_n, 1e3, "Axial force, kN"),
    ):
        traces = []
        for dash, name, peaks in zip(
            PHASE_DASHES, ("inrush", "short circuit"), (result.peaks, fault.peaks), strict=False
        ):
            for w in loaded:
                colour = COLOURS[result.design.windings.index(w) % len(COLOURS)]
                traces.append(
                    {
                        "x": np.abs(quantity(peaks)[w.name].value).max(axis=0) / scale,
                        "y": w.disk_centre_m * 1e3,
                        "name": f"{plain(w.name)}, {name}",
                        "mode": "lines",
                        "line": {"color": colour, "dash": dash, "width": 1.6},
                    }
                )
        layout = {"xaxis": titled(axis, rangemode="tozero"), "yaxis": titled("Height, mm")}
        caption = "The size of each disk's peak, on the worst phase."
        doc.figure(traces, layout, caption, height=400, half=True)
