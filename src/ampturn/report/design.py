"""The design behind a result, and the document of a twin."""

import math
from typing import Any

from ampturn.design import Design
from ampturn.design.parts import Outline
from ampturn.design.readings import design_notes
from ampturn.report.document import Document
from ampturn.report.words import number
from ampturn.twin import Twin

_COLUMNS = (
    "Winding",
    "Turns",
    "Disks",
    "Inner diameter, mm",
    "Outer diameter, mm",
    "Height, mm",
    "Offset, mm",
    "Resistance, ohm",
)


def twin_document(twin: Twin) -> Document:
    doc = Document(twin.design.name, f"{twin.model} twin")
    add_accuracy(doc, twin)
    doc.bullets(design_notes(twin.design), "Notes")
    return doc


def add_design(doc: Document, design: Design) -> None:
    """The dimensions that the results stand on."""
    core = design.core
    doc.text(
        f"{number(design.rating_va / 1e3)} kVA, {design.frequency_hz:g} Hz"
        + (f", {design.vector_group}" if design.vector_group else "")
        + f". The core is {core.type}, with a limb {core.limb_width_m * 1e3:.5g} mm wide and "
        f"windows of {core.window_height_m * 1e3:.5g} by {core.window_width_m * 1e3:.5g} mm."
    )
    rows: list[list[Any]] = []
    for w, turns in zip(design.windings, design.turns, strict=True):
        top, bottom = w.disk_top_m[0] * 1e3, w.disk_bottom_m[-1] * 1e3
        sizes = _across(w.inside), _across(w.outside), top - bottom
        offset = round((top + bottom) / 2, 3)
        rows.append([w.name, round(turns), w.disks, *sizes, offset, w.resistance_ohm])
    doc.table(_COLUMNS, rows)


def _across(face: Outline) -> float | str:
    """A diameter in mm, or a width and a depth."""
    if face.width_m == face.depth_m and math.isclose(face.width_m, 2 * face.corner_m):
        return face.width_m * 1e3
    return f"{face.width_m * 1e3:.4g} × {face.depth_m * 1e3:.4g}"


def add_accuracy(doc: Document, twin: Twin) -> None:
    """The twin's domain and measured error."""
    doc.heading("Error of the twin")
    for regime in twin.accuracy:
        doc.text(f"The {twin.model} twin covers {regime['domain']}.")
        doc.table(
            ["Quantity", "Held-out error, % of peak"],
            [[key.replace("_", " "), error] for key, error in regime["errors_pct"].items()],
            "The largest against finite-element solves that took no part in the fit. "
            "It leaves out the error of the field model itself.",
        )
