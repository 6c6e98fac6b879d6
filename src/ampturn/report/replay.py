"""The document of replayed records."""

from ampturn.report.checks import add_checks
from ampturn.report.design import add_accuracy
from ampturn.report.document import Document, Tone
from ampturn.report.history import add_damage_profile
from ampturn.report.loads import add_profiles, add_summary, add_waveforms
from ampturn.report.records_words import (
    EVENT_COLUMNS,
    RANGE_COLUMNS,
    event_row,
    range_rows,
    replay_facts,
)
from ampturn.results import Layout
from ampturn.studies.batch import Batch
from ampturn.studies.replay import Replay

_MEANINGS = {
    "through-fault": "Through-fault: the fault current passed through the unit.",
    "internal-fault": "Internal fault: current entered the unit and did not leave it.",
    "inrush": "Inrush: a core saturated on energisation.",
    "load": "Load: the record holds no fault.",
    "unknown": "Unknown event: the record does not tell what happened.",
}
_TONES: dict[str, Tone] = {"re-energise": "good", "test first": "warn", "do not re-energise": "bad"}


def replay_document(batch: Batch) -> Document:
    """Of the most serious record."""
    replay, result = batch.worst, batch.to_json()
    assert replay is not None
    effect, advice = replay.effect, result["advice"]
    doc = Document(effect.twin.design.name, f"Replay of {result['record']}")
    doc.banner(
        f"{_MEANINGS[effect.event.kind]} Verdict: {result['verdict']}. "
        f"{advice['action'].capitalize()}. {advice['text']}",
        "bad" if result["verdict"] == "fail" else _TONES[advice["action"]],
    )
    if len(batch.records) > 1:
        doc.table(EVENT_COLUMNS, map(event_row, batch.records), "Records.", is_log=True)
    origin = (result["station"], result["device"], (result["start"] or "").replace("T", " "))
    mapping = "; ".join(f"{side} = {', '.join(of)}" for side, of in result["channels"].items())
    doc.text(", ".join([*filter(None, origin), f"channels {mapping}"]))
    doc.bullets(result["reasons"], "Why it does not pass")
    doc.bullets(advice["tests"], "Tests")
    doc.bullets(result["evidence"], "Evidence")
    add_summary(doc, effect.peaks)
    if rows := range_rows(result):
        caption = "The record leaves the loads open within these ranges. The tops count."
        doc.table(RANGE_COLUMNS, rows, caption)
    doc.bullets([*replay_facts(result), *filter(None, [result["ledger_summary"]])], "Result")
    doc.bullets(result["notes"], "Notes")

    doc.details(_add_currents, replay)
    doc.details(add_profiles, effect.peaks)
    if effect.checks:
        doc.details(add_checks, effect.checks)
    doc.details(_add_fatigue, replay)
    doc.details(add_accuracy, effect.twin)
    return doc


def _add_currents(doc: Document, replay: Replay) -> None:
    event, design = replay.effect.event, replay.effect.twin.design
    doc.heading("Currents")
    lines, source = Layout.of_lines(event.sides, design.phases), event.waveforms.signals.source
    caption = "Line currents as recorded, in primary amperes."
    lines_ka = lines.by_winding(source.values_a / 1e3)
    add_waveforms(doc, lines, source.time_s, lines_ka, "Line current, kA", caption)
    highest_a = max((flow.coil_currents_a for flow in event.cases), key=lambda a: abs(a).max())
    caption = f"Currents in the windings{', in the case with the highest' * bool(event.cases[1:])}."
    windings_ka = design.layout.winding_currents(highest_a[: len(event.time_s)] / 1e3)
    add_waveforms(doc, design.layout, event.time_s, windings_ka, "Winding current, kA", caption)


def _add_fatigue(doc: Document, replay: Replay) -> None:
    doc.heading("Fatigue")
    doc.text(replay.curve.describe())
    add_damage_profile(doc, replay.effect.twin.design, replay.effect.damage)
