"""The document of a unit's ledger: the timeline, the damage by disk, and the C57.109 curve."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from ampturn.design import Design
from ampturn.mechanics.through_fault import ThroughFaultCurve
from ampturn.report.document import Document, Tone
from ampturn.report.loads import add_profile
from ampturn.report.plots import COLOURS, plain, titled
from ampturn.report.records_words import (
    DISK_COLUMNS,
    EVENT_COLUMNS,
    disk_rows,
    event_row,
    history_facts,
)
from ampturn.report.words import number
from ampturn.results import Array
from ampturn.studies.history import History
from ampturn.studies.replay.study import peak_hoop_mpa

CHANGE_COLUMNS = ("Change", "Time, UTC", "No.", "What", "Reason")

_INCOMPLETE_SHOWN = 5
_TONES: dict[str, Tone] = {"fail": "bad", "incomplete": "warn", "pass": ""}
_KIND_COLOURS = {
    "through-fault": COLOURS[0],
    "internal-fault": COLOURS[1],
    "load": COLOURS[2],
    "inrush": COLOURS[3],
    "unknown": COLOURS[4],
}


def add_damage_profile(doc: Document, design: Design, damage: Array, half: bool = False) -> None:
    caption = "Miner's sum of each disk, from its mean hoop stress. 1 stands for failure."
    axis = titled("Fatigue damage", exponentformat="e")
    add_profile(doc, design, design.layout.by_disk(damage), axis, caption, half=half)


def history_document(history: History) -> Document:
    result = history.to_json()
    events, doc = result["events"], Document(history.design.name, "History of events and fatigue")
    _add_alerts(doc, result)
    name, worst = max(result["worst_disks"].items(), key=lambda item: item[1]["fatigue_damage"])
    faults = sum(event["event"] == "through-fault" for event in events)
    highest = max(events, key=peak_hoop_mpa, default=None)
    doc.cards(
        [
            ("Events", number(len(events)), f"{faults} through-fault(s)"),
            (
                "Fatigue damage",
                number(worst["fatigue_damage"], 2),
                f"{name}, phase {worst['phase']}, disk {worst['disk']}",
            ),
            (
                "Highest hoop stress",
                f"{number(peak_hoop_mpa(highest))} MPa" if highest else "none",
                highest["record"] if highest else "",
            ),
        ]
    )
    doc.bullets([*history_facts(result), *result["notes"]])
    if curve := history.through_fault_curve:
        doc.details(_add_timeline, history, events)
        doc.heading("Damage by disk, and through-fault duty")
        doc.details(add_damage_profile, history.design, history.damage, True)
        doc.details(_add_duty, curve, events)
        doc.table(DISK_COLUMNS, disk_rows(result), "The most damaged disk of each winding.")
        doc.heading("Events")
        rows = [[_numbers(event), *event_row(event)] for event in events]
        tones = [_TONES[event["verdict"]] for event in events]
        caption = f"Computed with the {history.model} model."
        doc.table(["No.", *EVENT_COLUMNS], rows, caption, tones, is_log=True)
        doc.details(Document.bullets, _notes_by_event(events))
    if result["changes"]:
        doc.heading("Changes")
        doc.table(CHANGE_COLUMNS, map(change_row, result["changes"]), is_log=True)
    return doc


def headline(result: Mapping[str, Any]) -> str:
    """What a reader of a history's JSON data must not miss; empty if every event passed."""
    counts = Counter(alert["verdict"] for alert in result["alerts"])
    internal = sum(event["event"] == "internal-fault" for event in result["events"])
    sentences = [
        (internal, f"{internal} internal fault(s), whose harm no fatigue sum covers."),
        (counts["fail"] - internal, f"{counts['fail'] - internal} event(s) failed a check."),
        (counts["incomplete"], f"{counts['incomplete']} event(s) have an incomplete verdict."),
    ]
    text = " ".join(sentence for count, sentence in sentences if count)
    return f"FAIL: {text}" if counts["fail"] else text


def alert_lines(result: Mapping[str, Any]) -> list[str]:
    """Every failure, and the first few incomplete verdicts."""
    alerts = result["alerts"]
    shown = sum(alert["verdict"] == "fail" for alert in alerts) + _INCOMPLETE_SHOWN
    more = [f"{len(alerts) - shown} more are incomplete."] * (len(alerts) > shown)
    return [*(alert["text"] for alert in alerts[:shown]), *more]


def change_row(change: Mapping[str, Any]) -> list[str]:
    time = change["time"][:19].replace("T", " ")
    return [str(change["change"]), time, str(change["number"]), change["text"], change["reason"]]


def _add_alerts(doc: Document, result: Mapping[str, Any]) -> None:
    if result["alerts"]:
        doc.banner(headline(result), _TONES[result["verdict"]])
        title = "Failures" if result["verdict"] == "fail" else "Incomplete verdicts"
        doc.bullets(alert_lines(result), title)


def _numbers(event: Mapping[str, Any]) -> str:
    return "+".join(str(recording["number"]) for recording in event["recordings"])


def _notes_by_event(events: list[dict[str, Any]]) -> list[str]:
    numbers = defaultdict(list)
    for event in events:
        for note in event["notes"]:
            numbers[note].append(str(event["number"]))
    return [f"No. {', '.join(listed)}: {note}" for note, listed in numbers.items()]


def _by_kind(events: list[dict[str, Any]], x: list[Any], y: list[float]) -> list[dict[str, Any]]:
    traces = []
    for kind, colour in _KIND_COLOURS.items():
        if rows := [k for k, event in enumerate(events) if event["event"] == kind]:
            traces.append(
                {
                    "x": [x[k] for k in rows],
                    "y": [y[k] for k in rows],
                    "text": [plain(events[k]["record"]) for k in rows],
                    "name": kind,
                    "mode": "markers",
                    "marker": {"color": colour, "size": 9},
                }
            )
    return traces


def _add_timeline(doc: Document, history: History, events: list[dict[str, Any]]) -> None:
    doc.heading("Timeline")
    is_dated = all(event["start"] for event in events)
    when = [
        event["start"].removesuffix("+00:00") if is_dated else k + 1
        for k, event in enumerate(events)
    ]
    disk = history.damage.argmax()
    total = {
        "x": when,
        "y": np.cumsum([entry.outcome.damage[disk] for entry in history.entries]).tolist(),
        "name": "damage so far",
        "yaxis": "y2",
        "mode": "lines",
        "line": {"shape": "hv", "color": COLOURS[-1]},
    }
    right = {
        "overlaying": "y",
        "side": "right",
        "showgrid": False,
        "automargin": True,
        "tickmode": "auto",
    }
    layout = {
        "xaxis": titled("" if is_dated else "Event, with those that have no date last"),
        "yaxis": titled("Hoop stress, MPa", rangemode="tozero"),
        "yaxis2": titled("Fatigue damage", rangemode="tozero", exponentformat="e", **right),
    }
    traces = [*_by_kind(events, when, [peak_hoop_mpa(event) for event in events]), total]
    doc.figure(traces, layout, "Each event's highest hoop stress, and the worst disk's damage.")


def _add_duty(doc: Document, curve: ThroughFaultCurve, events: list[dict[str, Any]]) -> None:
    faults = [event for event in events if event["duration_s"]]
    currents = np.geomspace(min(2, curve.largest_pu / 2), curve.largest_pu, 200)
    limit = {
        "x": currents,
        "y": curve.allowed_s(currents),
        "name": "IEEE C57.109",
        "mode": "lines",
        "line": {"color": COLOURS[-1]},
    }
    points = _by_kind(faults, *([f[key] for f in faults] for key in ("current_pu", "duration_s")))
    layout = {
        "xaxis": titled("Symmetrical current, times rated", type="log"),
        "yaxis": titled("Duration, s", type="log", dtick=1),
    }
    caption = "Each fault against the curve for frequent faults from an infinite bus."
    doc.figure([limit, *points], layout, caption, height=400, half=True)
