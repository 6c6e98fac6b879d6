"""The document of a short circuit."""

from pathlib import Path

import numpy as np

from ampturn.loads.envelope import worst_place
from ampturn.loads.evaluator import chunks
from ampturn.report import loads
from ampturn.report.design import add_accuracy, add_design
from ampturn.report.document import Document
from ampturn.report.internal_fault import internal_fault_document
from ampturn.report.page import write_page
from ampturn.report.words import number
from ampturn.results import PHASES, Array
from ampturn.studies.fault import FaultResult, sampled
from ampturn.studies.internal_loads import InternalFaultResult

_STRESS_SAMPLES = 10_000
"""About 200 cycles, by when the offset has long died away."""


def fault_document(result: FaultResult | InternalFaultResult) -> Document:
    if isinstance(result, InternalFaultResult):
        return internal_fault_document(result)
    doc = Document(result.twin.design.name, result.title)
    loads.add_summary(doc, result.peaks)
    doc.details(_add_field, result)
    doc.details(_add_waveforms, result)
    doc.details(loads.add_profiles, result.peaks)
    doc.bullets(result.assumptions, "Assumptions")
    doc.details(add_design, result.twin.design)
    doc.details(add_accuracy, result.twin)
    return doc


def write_fault_report(result: FaultResult | InternalFaultResult, path: str | Path) -> Path:
    return write_page(fault_document(result), path)


def _add_field(doc: Document, result: FaultResult) -> None:
    from ampturn.report.section import add_section

    worst = worst_place(result.peaks.hoop_stress_pa())
    currents_a = result.currents.coil_currents(np.array([worst.time_s]))[0]
    caption = (
        f"The {result.twin.model} field at {number(worst.time_s * 1e3)} ms, when the hoop stress "
        f"peaks in phase {worst.phase}. Steel is outlined in black and windings in green."
    )
    doc.heading("Field")
    add_section(doc, result.twin.solver, currents_a, caption, PHASES.index(worst.phase))


def _add_waveforms(doc: Document, result: FaultResult) -> None:
    layout, (times_s, currents_a) = result.twin.layout, sampled(result.currents)
    doc.heading("Over time")
    caption = "Winding currents, all counted in the same sense round the limb."
    whole_ka = layout.winding_currents(currents_a / 1e3)
    loads.add_waveforms(doc, layout, times_s, whole_ka, "Current, kA", caption)

    hoop_pa, axial_n = _on_worst_disks(result, currents_a[:_STRESS_SAMPLES])
    for values, name, unit in (
        (hoop_pa / 1e6, "Hoop stress", "MPa"),
        (axial_n / 1e3, "Axial force", "kN"),
    ):
        caption = f"{name} on the worst disk of each winding and phase."
        by_winding = dict(
            zip(layout.names, np.split(values, len(layout.names), axis=1), strict=True)
        )
        loads.add_waveforms(doc, layout, times_s, by_winding, f"{name}, {unit}", caption)


def _on_worst_disks(result: FaultResult, coil_currents_a: Array) -> Array:
    """(2, samples, windings × phases): hoop stress and axial force; NaN outside the domain."""
    twin, peaks = result.twin, result.peaks
    flat = twin.layout.by_disk(np.arange(len(twin.layout.disk_coil)))
    first_disks = np.concatenate([disks[:, 0] for disks in flat.values()])
    disks = [
        first_disks + np.concatenate([np.abs(peak.value).argmax(axis=1) for peak in each.values()])
        for each in (peaks.hoop_stress_pa(), peaks.axial_force_n())
    ]
    values = np.full((len(coil_currents_a), 2, len(first_disks)), np.nan)
    for rows in chunks(twin.design, np.flatnonzero(~twin.needs_solve(coil_currents_a))):
        values[rows] = twin.mean_loads(coil_currents_a[rows])[:, [[0], [1]], disks]
    return values.swapaxes(0, 1)
