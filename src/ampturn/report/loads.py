"""The parts of a document that show an envelope, whichever study filled it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ampturn.design import Design
from ampturn.design.parts import tap_text
from ampturn.loads.envelope import Envelope, Place, WindingPeaks, worst_place
from ampturn.report.document import Document
from ampturn.report.plots import COLOURS, PHASE_DASHES, plain, titled
from ampturn.report.words import number
from ampturn.results import PHASES, Array, Layout

PEAK_COLUMNS = (
    "Peak current, A",
    "Hoop stress, MPa",
    "Axial force on a disk, kN",
    "Compression, kN",
    "On the upper support, kN",
    "On the lower, kN",
    "Net end thrust, kN",
)

_MAX_POINTS = 4000


def peak_cells(peaks: WindingPeaks) -> list[float]:
    """One for each of `PEAK_COLUMNS`."""
    return [
        peaks["peak_current_a"],
        peaks["peak_hoop_stress_mpa"],
        peaks["peak_axial_force_kn"],
        peaks["peak_compression_kn"],
        *peaks["support_force_kn"].values(),
        peaks["end_thrust_kn"],
    ]


def add_windings(doc: Document, peaks: Envelope, caption: str) -> None:
    rows = [[name, *peak_cells(peak)] for name, peak in peaks.windings().items()]
    doc.table(["Winding", *PEAK_COLUMNS], rows, f"{caption} Tension is positive.")


def add_within_windings(doc: Document, peaks: Envelope) -> None:
    """How the hoop stress spreads across the worst disk, and what circulates in parallel paths."""
    has_loops = peaks.design.has_loops
    header = ["Winding", "Hoop stress at the inner face, MPa", "At the outer face, MPa"]
    rows = [
        [name, *peak["hoop_stress_across_mpa"].values(), peak["circulating_current_a"]]
        for name, peak in peaks.windings().items()
    ]
    caption = "The faces are those of the worst disk, as if no strand leant on its neighbours."
    if has_loops:
        header.append("Circulating, A")
        caption += " That current is the most by which a parallel path departs from its even share."
    doc.table(header, (row[: len(header)] for row in rows), caption)


def add_summary(doc: Document, peaks: Envelope) -> None:
    """The worst disks with their instants, and the table of peaks by winding."""
    hoop, axial, pressed = map(
        worst_place, (peaks.hoop_stress_pa(), peaks.axial_force_n(), peaks.compression_n())
    )
    sense = "tension" if hoop.value >= 0 else "compression"
    cards = [
        (f"Worst hoop stress ({sense})", f"{number(hoop.value / 1e6)} MPa", hoop),
        ("Worst axial force on one disk", f"{number(abs(axial.value) / 1e3)} kN", axial),
        ("Worst axial compression", f"{number(pressed.value / 1e3)} kN", pressed),
    ]
    doc.cards((label, value, _where(place)) for label, value, place in cards)
    add_windings(doc, peaks, "Peaks over all phases and instants. Currents are in the winding.")
    add_within_windings(doc, peaks)


def _where(place: Place) -> str:
    text = f"{place.winding} {place.phase}, disk {place.disk}, at {number(place.time_s * 1e3)} ms"
    design = place.case and place.case.design
    return f"{text}, tap {tap_text(design.tap)}" if design and design.taps else text


def add_waveforms(
    doc: Document,
    layout: Layout,
    times_s: Array,
    by_winding: Mapping[str, Array],
    axis: str,
    caption: str,
) -> None:
    """One line for each winding and phase of (samples, phases), against time."""
    traces = []
    for k, (name, values) in enumerate(by_winding.items()):
        for phase, line in enumerate(values.T):
            kept = _thinned(line)
            traces.append(
                {"x": times_s[kept] * 1e3, "y": line[kept], **_style(layout, k, name, phase)}
            )
    doc.figure(traces, {"xaxis": titled("Time, ms"), "yaxis": titled(axis)}, caption, height=320)


def add_profiles(doc: Document, peaks: Envelope) -> None:
    """Each disk's peak loads against its height."""
    doc.heading("Along the windings")
    for by_winding, scale, axis, caption in (
        (peaks.hoop_stress_pa(), 1e6, "Hoop stress, MPa", "Tension is positive."),
        (peaks.axial_force_n(), 1e3, "Axial force, kN", "Upward is positive."),
        (peaks.compression_n(), 1e3, "Compression, kN", "The stack is slack between supports."),
        (peaks.radial_force_n(), 1e3, "Radial force, kN", "Outward is positive."),
    ):
        values = {name: peak.value / scale for name, peak in by_winding.items()}
        add_profile(doc, peaks.design, values, titled(axis), f"Each disk's peak. {caption}")


def add_profile(
    doc: Document,
    design: Design,
    values: Mapping[str, Array],
    axis: dict[str, Any],
    caption: str,
    half: bool = True,
) -> None:
    """(phases, disks) values of each winding, against height."""
    traces = [
        {
            "x": line,
            "y": winding.disk_centre_m * 1e3,
            "customdata": np.arange(winding.disks) + 1,
            "hovertemplate": "disk %{customdata}: %{x:.4g}",
            **_style(design.layout, k, winding.name, phase),
        }
        for k, winding in enumerate(design.windings)
        for phase, line in enumerate(values[winding.name])
    ]
    layout = {"xaxis": axis, "yaxis": titled("Height, mm")}
    doc.figure(traces, layout, caption, height=400, half=half)


def _style(layout: Layout, winding: int, name: str, phase: int) -> dict[str, Any]:
    line = {"color": COLOURS[winding % len(COLOURS)], "dash": PHASE_DASHES[phase], "width": 1.6}
    label = plain(name) + (f" {PHASES[phase]}" if layout.phases > 1 else "")
    return {"mode": "lines", "name": label, "line": line}


def _thinned(values: Array) -> Array:
    """The samples to draw: all of a short run, and the extremes of each stretch of a long one."""
    if len(values) <= _MAX_POINTS:
        return np.arange(len(values))
    width = -(-2 * len(values) // _MAX_POINTS)
    stretches = np.pad(values, (0, -len(values) % width), "edge").reshape(-1, width)
    start = np.arange(len(stretches)) * width
    return np.union1d(start + stretches.argmin(axis=1), start + stretches.argmax(axis=1))
