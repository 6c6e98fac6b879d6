"""What a history says first, and how it tells of a change."""

from collections.abc import Mapping, Sequence
from typing import Any

from ampturn.mechanics.checks import TITLES
from ampturn.records.ledger import Change, Entry
from ampturn.studies.replay.mapping import mapping_json
from ampturn.studies.replay.merged import has_failed, seriousness

Event = Mapping[str, Any]


def alerts(events: Sequence[Event]) -> list[dict[str, Any]]:
    """Every event that did not pass: failures and internal faults first."""
    unsound = [event for event in events if has_failed(event) or event["verdict"] != "pass"]
    return [
        {
            "number": event["number"],
            "verdict": "fail" if has_failed(event) else "incomplete",
            "text": f"No. {event['number']} ({_label(event)}): {_finding(event)}",
        }
        for event in sorted(unsound, key=seriousness, reverse=True)
    ]


def change_json(change: Change) -> dict[str, Any]:
    return {
        "change": change.number,
        "time": change.time.isoformat(),
        "action": change.action,
        "number": change.subject,
        "reason": change.reason,
        "undoes": change.undoes,
        "text": " ".join([describe_change(change), *change.notes]),
        "before": list(map(_snapshot, change.before)),
        "after": list(map(_snapshot, change.after)),
    }


def describe_change(change: Change) -> str:
    old, new = (
        next(entry for entry in side if entry.number == change.subject)
        for side in (change.before, change.after)
    )
    others = ", ".join(str(number) for number in change.numbers if number != change.subject)
    was = f"{old.outcome.summary['event']}, {old.outcome.summary['verdict']}"
    now = f"{new.outcome.summary['event']}, {new.outcome.summary['verdict']}"
    result = f" It was {was}, and is now {now}." if was != now else ""
    match change.action:
        case "remove":
            return f"Removed {old.origin['record']}. It was {was}."
        case "restore":
            return f"Restored {new.origin['record']}."
        case "reclassify":
            return f"Classed as {new.kind or 'the evidence shows'}.{result}"
        case "remap":
            return f"Mapped as {_wiring(new)}, in place of {_wiring(old)}.{result}"
        case "complete":
            return f"Took {_extent(new)} in place of {_extent(old)}.{result}"
        case "merge":
            return f"Joined to no. {others}, as one fault.{result}"
        case "split":
            return f"Parted from no. {others}.{result}"
    return f"Took back change {change.undoes}.{result}"


def _label(event: Event) -> str:
    return ", ".join(filter(None, [event["record"], (event["start"] or "").replace("T", " ")[:19]]))


def _finding(event: Event) -> str:
    findings = ["internal fault"] if event["event"] == "internal-fault" else []
    worst = max(event["checks"], key=lambda check: check["utilisation"], default=None)
    if worst and worst["utilisation"] > 1:
        check = f"{TITLES[worst['check']].lower()} of {worst['winding']}"
        findings.append(f"{check} fails at {worst['utilisation']:.0%}")
    if not findings and not has_failed(event):
        lack = "" if worst else ", as the design has no conductor data"
        findings.append(f"{event['event']}; the verdict is incomplete{lack}")
    more = [event.get("stale_because"), (event.get("advice") or {}).get("text")]
    return " ".join([f"{'; '.join(findings) or 'it fails'}.", *filter(None, more)])


def _wiring(entry: Entry) -> str:
    tap = "" if entry.given_tap is None else f" at tap {entry.given_tap}"
    name = entry.origin.get("recorder")
    return f"{entry.mapping.describe()}{tap}" + (f" for the recorder {name}" if name else "")


def _extent(entry: Entry) -> str:
    held = "mapped currents of " * entry.has_only_currents
    return f"{held}{entry.origin['record']} ({entry.outline['samples']} samples)"


def _snapshot(entry: Entry) -> dict[str, Any]:
    return {
        "number": entry.number,
        "event_number": entry.event,
        "record": entry.origin["record"],
        **mapping_json(entry.mapping),
        "tap": entry.given_tap,
        "reclassified_as": entry.kind,
        "is_removed": entry.is_removed,
        **{key: entry.outcome.summary[key] for key in ("event", "verdict", "utilisation")},
    }
