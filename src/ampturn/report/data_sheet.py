"""The document of a design's data sheet."""

from ampturn.design.parts import tap_text
from ampturn.report.design import add_design
from ampturn.report.document import Document
from ampturn.studies.check import DesignCheck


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
