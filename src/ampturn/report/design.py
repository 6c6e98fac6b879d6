"""The design behind a result, and the documents of a check and of a twin."""

from typing import Any

from ampturn.design import Design
from ampturn.report.document import Document
from ampturn.report.words import number
from ampturn.studies.check import DesignCheck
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


def check_document(result: DesignCheck) -> Document:
    design = result.design
    doc = Document(design.name, "the design is valid")
    add_design(doc, design)
    doc.table(["Pair", "Impedance, %"], result.impedance_pct.items())
    doc.text(
        f"At rated voltage: {design.volts_per_turn:.4g} V per turn, "
        f"and {design.peak_flux_density_t:.3f} T peak in the limb's steel."
    )
    doc.bullets(design.core.steel.notes, "Notes")
    return doc


def twin_document(twin: Twin) -> Document:
    doc = Document(twin.design.name, f"{twin.model} twin")
    add_accuracy(doc, twin)
    doc.bullets(twin.design.core.steel.notes, "Notes")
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
        sizes = 2e3 * w.inner_radius_m, 2e3 * w.outer_radius_m, top - bottom
        offset = round((top + bottom) / 2, 3)
        rows.append([w.name, round(turns), w.disks, *sizes, offset, w.resistance_ohm])
    doc.table(_COLUMNS, rows)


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
