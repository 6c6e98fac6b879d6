"""The document of a withstand assessment."""

from collections.abc import Iterator
from typing import Any

from ampturn.design.winding import Winding
from ampturn.report import assess_plots
from ampturn.report.checks import add_checks, add_limits, percent
from ampturn.report.design import add_design
from ampturn.report.document import Document, Tone
from ampturn.report.loads import PEAK_COLUMNS, add_windings, add_within_windings, peak_cells
from ampturn.report.words import number
from ampturn.studies.assess import Assessment

_TONES: dict[str, Tone] = {"pass": "good", "fail": "bad", "incomplete": "warn"}
_VIBRATION_COLUMNS = (
    "Winding",
    "Natural frequencies, Hz",
    "Nearest to f or 2f",
    "Amplification",
    "Clamping needed, kN",
    "Contact",
)
_DISCLAIMER = (
    "This is a calculation after IEC 60076-5, not a certificate. The limits marked unconfirmed "
    "were not read from the standard: compare them with your copy, and override any that differ."
)


def assess_document(result: Assessment) -> Document:
    design = result.design
    doc = Document(design.name, "Short-circuit withstand")
    doc.banner(_headline(result), _TONES[result.verdict])
    doc.details(assess_plots.add_chart, result)

    doc.heading("On the windings")
    doc.details(assess_plots.add_map, result)
    doc.details(assess_plots.add_profile, result)
    caption = "The highest magnetic loads of any short circuit, without clamping."
    add_windings(doc, result.peaks, caption)
    add_within_windings(doc, result.peaks)
    upper_kn, lower_kn = (number(round(force / 1e3, 2)) for force in result.clamp_force_n)
    doc.text(
        f"Together, the windings of a limb put up to {upper_kn} kN on its upper clamp, and "
        f"{lower_kn} kN on its lower."
    )
    if result.inrush:
        _add_inrush(doc, result)
    add_checks(doc, result.checks)
    missing = (f"Winding {name}: {', '.join(keys)}" for name, keys in result.missing.items())
    doc.bullets(missing, "Keys to add")
    if result.vibration:
        _add_vibration(doc, result)
    doc.bullets(result.warnings, "Warnings")

    doc.bullets(result.assumptions, "Assumptions")
    doc.details(add_design, design)
    doc.details(
        Document.table, _DATA_COLUMNS, [*map(_data_row, design.windings)], "Sizes are in mm."
    )
    doc.bullets(_standing(result), "Limits")
    doc.details(add_limits, result.limits())
    return doc


def _headline(result: Assessment) -> str:
    """The verdict, and why."""
    check, total = result.governing, len(result.checks)
    place = f"{check.winding}, disk {check.disk}" if check.disk else check.winding
    worst = f"{check.title.lower()} of {place}, at {percent(check) or 0:,} % of its limit"
    if count := sum(each.status == "fail" for each in result.checks):
        return f"FAIL: {count} of {total} checks failed. The worst is {worst}."
    if result.verdict == "pass":
        heed = " Read the warnings." if result.warnings else ""
        return f"PASS: all {total} checks are within their limits. The closest is {worst}.{heed}"
    count = sum(each.status == "not checked" for each in result.checks)
    return f"INCOMPLETE: {count} of {total} checks lack data, and none of the others fails."


def _add_inrush(doc: Document, result: Assessment) -> None:
    rows = [
        [each.side, name, *(cell if abs(cell) > 0.005 else 0 for cell in peak_cells(peak))]
        for each in result.inrush
        for name, peak in each.peaks.windings().items()
        if peak["peak_current_a"] > 0
    ]
    caption = "The same at the first peak of each inrush."
    doc.table(["Inrush on", "Winding", *PEAK_COLUMNS], rows, caption)


def _add_vibration(doc: Document, result: Assessment) -> None:
    rows = [
        [
            name,
            ", ".join(f"{hertz:.0f}" for hertz in each.frequencies_hz),
            f"{each.separation * 100:.0f} % from {each.nearest[1]:g} Hz",
            number(each.amplification, 3),
            each.clamping_needed_n / 1e3,
            {None: "not checked", True: "lost", False: "kept"}[each.loses_contact],
        ]
        for name, each in result.vibration.items()
    ]
    caption = (
        "Amplification is the largest change of force in the stack, over that of the same "
        "faults applied slowly. The clamping needed keeps every gap shut."
    )
    doc.heading("Axial vibration")
    doc.table(_VIBRATION_COLUMNS, rows, caption)
    for vibration in result.vibration.values():
        doc.details(assess_plots.add_vibration, vibration)


def _standing(result: Assessment) -> Iterator[str]:
    yield _DISCLAIMER
    limits = result.limits()
    if doubtful := [name for name, row in limits.items() if row["standing"] == "unconfirmed"]:
        yield f"Unconfirmed: {', '.join(doubtful)}."
    if given := [f"{name} = {value:.4g}" for name, value in result.design.limits]:
        yield f"Overridden: {', '.join(given)}."


_DATA_COLUMNS = (
    "Winding",
    "Conductor",
    "Strand",
    "Proof stress, MPa",
    "Spacers",
    "Sticks",
    "Clamping, kN",
    "Modulus, MPa",
)


def _data_row(winding: Winding) -> list[Any]:
    strand, held = winding.conductor, winding.supports

    def scaled(value: float | None, factor: float) -> str:
        return "-" if value is None else number(round(value * factor))

    def times(count: float | None, size_m: float | None) -> str:
        return f"{count:.4g} × {size_m * 1e3:.4g}" if count and size_m else "-"

    kind = [strand.material, strand.type, strand.covering, *["bonded"] * strand.bonded]
    return [
        winding.name,
        ", ".join(kind),
        times(strand.strand_width_m and strand.strand_width_m * 1e3, strand.strand_height_m),
        scaled(strand.proof_stress_pa, 1e-6),
        times(held.spacers, held.spacer_width_m),
        times(held.sticks, held.stick_width_m),
        scaled(held.clamping_force_n, 1e-3),
        scaled(held.modulus_pa, 1e-6),
    ]
