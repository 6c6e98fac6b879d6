"""The document of a fault inside a winding."""

import numpy as np

from ampturn.circuit.internal_notes import place_text
from ampturn.design.parts import tap_text
from ampturn.loads.envelope import worst_place
from ampturn.report import loads
from ampturn.report.design import add_design
from ampturn.report.document import Document
from ampturn.report.words import number
from ampturn.results import PHASES, Layout
from ampturn.studies.internal_loads import InternalFaultResult


def internal_fault_document(result: InternalFaultResult) -> Document:
    doc = Document(result.currents.design.name, result.title)
    _add_currents(doc, result)
    _add_coverage(doc, result)
    doc.heading("Loads")
    loads.add_summary(doc, result.peaks)
    doc.details(_add_field, result)
    doc.details(_add_waveforms, result)
    doc.details(loads.add_profiles, result.peaks)
    doc.bullets(result.assumptions, "Assumptions")
    doc.details(add_design, result.currents.design)
    return doc


def _add_currents(doc: Document, result: InternalFaultResult) -> None:
    currents, shorted, setting = result.currents, result.shorted(), result.coverage.setting
    relay = f"A differential relay set to {setting.pickup_pu:g} pu and {setting.slope_pct:g} %"
    if result.operates:
        doc.banner(f"{relay} sees this fault.")
    else:
        doc.banner(f"{relay} does not see this fault.", "warn")
    where = f"steady RMS, in {shorted['turns']:.4g} turn(s): {place_text(currents.shorted)}"
    doc.cards(
        [
            ("Differential current", f"{number(currents.differential_pu, 3)} pu", "steady RMS"),
            ("In the shorted turns", f"{number(shorted['rms_current_a'])} A", where),
            (
                "Their own hoop stress",
                f"{number(shorted['peak_hoop_stress_mpa'])} MPa",
                f"at up to {number(shorted['peak_current_a'])} A",
            ),
        ]
    )
    rows = [
        [f"{name} line {phase}", rms_a, peak_a]
        for name, own in result.lines().items()
        for phase, rms_a, peak_a in zip(PHASES, *own.values(), strict=False)
        if any(own["peak_current_a"])
    ]
    rows += [[f"{name} neutral", *own.values()] for name, own in result.neutrals().items()]
    rows.append(["The arc", shorted["arc_rms_current_a"], None])
    caption = "The lines of a terminal that is not listed carry nothing."
    doc.table(["Current in", "Steady RMS, A", "Peak, A"], rows, caption)


def _add_coverage(doc: Document, result: InternalFaultResult) -> None:
    coverage, design, side = result.coverage, result.currents.design, result.currents.fault.side
    doc.heading("The smallest fault that the relay sees")
    if (uncovered := coverage.uncovered) is None:
        header = ["Winding", "Shorted turns", "Of its turns, %", "Hardest to see in", "At tap"]
        rows = [
            [
                each.winding,
                each.turns or "not even all",
                each.share_pct,
                each.place,
                tap_text(each.tap),
            ]
            for each in coverage.least
        ]
        columns = len(header) if design.taps else len(header) - 1
        caption = "So many turns operate it wherever they lie, with this arc, load and feed."
        doc.table(header[:columns], (row[:columns] for row in rows), caption)
        return
    if not uncovered.stretches_pct:
        doc.text(f"With this arc, load and feed, it sees an earth fault anywhere along {side}.")
        return
    start = "the neutral" if design.terminal(side).connection == "star" else "the leg's end"
    stretches = " and ".join(f"{a:.3g} to {b:.3g} %" for a, b in uncovered.stretches_pct)
    tap = f" at tap {tap_text(uncovered.tap)}" if design.taps else ""
    doc.text(
        f"With this arc, load and feed, {uncovered.share_pct:.3g} % of {side} is not covered{tap}: "
        f"{stretches} of the turns from {start}."
    )


def _add_field(doc: Document, result: InternalFaultResult) -> None:
    from ampturn.report.section import add_section

    field, worst = result.field, worst_place(result.peaks.hoop_stress_pa())
    currents_a = field.coil_currents_a(result.currents, np.array([worst.time_s]))[0]
    caption = (
        f"The {field.solver.model} field at {number(worst.time_s * 1e3)} ms, when the hoop stress "
        "peaks. Steel is outlined in black, and windings and the shorted turns in green."
    )
    doc.heading("Field")
    add_section(doc, field.solver, currents_a, caption, result.currents.limb)


def _add_waveforms(doc: Document, result: InternalFaultResult) -> None:
    currents, times_s = result.currents, result.currents.times_s()
    lines_ka = {name: currents.line_currents(name, times_s) / 1e3 for name in result.lines()}
    doc.heading("Over time")
    caption = "Line currents, into the unit."
    loads.add_waveforms(doc, currents.design.layout, times_s, lines_ka, "Current, kA", caption)

    inside_a = {"Shorted turns": currents.shorted_current(times_s)}
    inside_a |= {f"{name} neutral": a for name, a in currents.neutral_currents(times_s).items()}
    inside_ka = {name: values[:, None] / 1e3 for name, values in inside_a.items()}
    caption = "In the shorted turns, and from each earthed star point to earth."
    one_each = Layout.of_lines(tuple(inside_ka), phases=1)
    loads.add_waveforms(doc, one_each, times_s, inside_ka, "Current, kA", caption)
