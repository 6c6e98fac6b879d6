"""The design behind a result, and the documents of a check and of a twin."""

import math
from typing import Any

from ampturn.design import Design
from ampturn.design.parts import Outline, tap_text
from ampturn.design.readings import design_notes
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
    doc.text(
        f"At rated voltage: {design.volts_per_turn:.4g} V per turn, "
        f"and {design.peak_flux_density_t:.3f} T peak in the limb's steel."
    )
    if result.impedances:
        doc.heading("Impedances")
        _add_impedances(doc, result)
    doc.heading("Terminals")
    header = ["Terminal", "Voltage, V", "Air-core inductance, H", "Open R0, %", "Open X0, %"]
    rows = [[name, *own.values()] for name, own in result.to_json()["terminals"].items()]
    doc.table(header, rows, "The inductance is of one leg. R0 and X0 are with the others open.")
    doc.heading("Masses")
    masses = [*result.conductor_kg.items(), ("Core steel", result.core_kg)]
    doc.table(["Part", "Mass, kg"], masses, "Bare metal, on all limbs.")
    doc.bullets(result.notes, "Notes")
    return doc


def _add_impedances(doc: Document, result: DesignCheck) -> None:
    header = ["Pair", "Tap", "Impedance, %", "R, %", "X, %", "R0, %", "X0, %", "Zero sequence from"]
    rows = [
        [
            "-".join(z.pair),
            tap_text(z.tap),
            z.z_pct,
            z.r_pct,
            z.x_pct,
            z.r0_pct,
            z.x0_pct,
            z.zero_sequence_from,
        ]
        for z in result.impedances
    ]
    caption = (
        "On the unit's rating and each tap's voltage, at 75 °C, with the other terminals open. "
        "R leaves out the loss in the tank and the clamps."
    )
    doc.table(header, rows, caption)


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
