"""An event as all of its recordings show it: once, and at its worst."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ampturn.records.ledger import Entry, Outcome
from ampturn.records.ledger.entries import in_order_of_time
from ampturn.records.ledger.shots import total

Summary = Mapping[str, Any]

_ACTIONS = ("re-energise", "test first", "do not re-energise")


def entry_json(entry: Entry) -> dict[str, Any]:
    """An event as the commands and the service give it."""
    notes = list(dict.fromkeys([*entry.origin["notes"], *entry.outcome.summary["notes"]]))
    start = entry.start and entry.start.isoformat()
    found = {**entry.origin, "start": start, **entry.outcome.summary}
    return found | {"reclassified_as": entry.kind, "notes": notes}


def peak_hoop_mpa(summary: Summary) -> float:
    """The largest size of hoop stress in an event's result."""
    return max(abs(peak["peak_hoop_stress_mpa"]) for peak in summary["windings"].values())


def has_failed(summary: Summary) -> bool:
    """Whether a check failed, or the fault was inside the unit."""
    return summary["verdict"] == "fail" or summary["event"] == "internal-fault"


def seriousness(summary: Summary) -> tuple[bool, bool, float]:
    """A key that ranks failures highest, then incomplete verdicts, and else the highest stress."""
    return has_failed(summary), summary["verdict"] != "pass", peak_hoop_mpa(summary)


@dataclass(frozen=True, eq=False)
class MergedEvent:
    entry: Entry
    """Its most serious recording, under the event's number and with the worst of them all."""
    recordings: Sequence[Entry]

    @classmethod
    def of(cls, recordings: Sequence[Entry]) -> MergedEvent:
        if len(recordings) == 1:
            return cls(recordings[0], recordings)
        ranked = sorted(recordings, key=lambda e: seriousness(e.outcome.summary), reverse=True)
        worst = ranked[0]
        damage = total(ranked, lambda entry: entry.outcome.damage)
        summary = _worst_of([entry.outcome.summary for entry in ranked])
        summary |= _duty(ranked) | {"fatigue_damage": float(damage.max())}
        summary["notes"] = [note for entry in ranked for note in entry_json(entry)["notes"]]
        outcome = Outcome(worst.outcome.basis, summary, damage)
        start = next((entry.start for entry in ranked if entry.start), None)
        return cls(replace(worst, number=worst.event, start=start, outcome=outcome), recordings)

    def to_json(self) -> dict[str, Any]:
        shown = ("record", "station", "device", "start", "channels", "event", "verdict")
        recordings = [
            {"number": entry.number} | {key: found[key] for key in shown}
            for entry in self.recordings
            for found in [entry_json(entry)]
        ]
        return {"number": self.entry.number, **entry_json(self.entry), "recordings": recordings}


def merged_events(entries: Iterable[Entry]) -> list[MergedEvent]:
    """In order of time."""
    by_event: dict[int, list[Entry]] = {}
    for entry in sorted(entries, key=lambda entry: entry.number):
        by_event.setdefault(entry.event, []).append(entry)
    events = map(MergedEvent.of, by_event.values())
    return sorted(events, key=lambda event: in_order_of_time(event.entry))


def _duty(recordings: Sequence[Entry]) -> dict[str, Any]:
    """The duration, and each line's I²t, over all shots."""

    def i2t_ka2s(side: str) -> list[float]:
        measured = [entry for entry in recordings if side in entry.outcome.summary["i2t_ka2s"]]
        return list(map(float, total(measured, lambda e: e.outcome.summary["i2t_ka2s"][side])))

    sides = dict.fromkeys(side for e in recordings for side in e.outcome.summary["i2t_ka2s"])
    return {
        "duration_s": float(total(recordings, lambda e: e.outcome.summary["duration_s"])),
        "i2t_ka2s": {side: i2t_ka2s(side) for side in sides},
    }


def _worst_of(ranked: Sequence[Summary]) -> dict[str, Any]:
    """Of summaries in falling order of seriousness. The first gives the verdict."""
    worst = dict(ranked[0])
    if any(summary["event"] == "internal-fault" for summary in ranked):
        worst["event"] = "internal-fault"
    for key in ("utilisation", "current_pu"):
        worst[key] = max((s[key] for s in ranked if s[key] is not None), default=None)
    worst["windings"] = {
        name: _worst_peaks([s["windings"][name] for s in ranked if name in s["windings"]])
        for name in worst["windings"]
    }
    checks = sorted((c for s in ranked for c in s["checks"]), key=lambda c: c["utilisation"])
    worst["checks"] = list({(check["check"], check["winding"]): check for check in checks}.values())
    # A result that could not be computed afresh has no advice.
    if advice := [summary["advice"] for summary in ranked if "advice" in summary]:
        worst["advice"] = max(advice, key=lambda each: _ACTIONS.index(each["action"]))
    if worst["verdict"] != "fail" and any("stale_because" in summary for summary in ranked):
        worst.pop("advice", None)
    for key in ("evidence", "reasons"):
        worst[key] = list(dict.fromkeys(line for summary in ranked for line in summary[key]))
    return worst


def _worst_peaks(peaks: Sequence[Summary]) -> dict[str, Any]:
    """One winding's largest loads. Their places are those of the highest hoop stress."""
    worst = dict(max(peaks, key=lambda each: abs(each["peak_hoop_stress_mpa"])))
    for key in worst:
        if key.endswith(("_a", "_mpa", "_kn")) or key == "range":
            worst[key] = _largest([each[key] for each in peaks if each.get(key) is not None])
    return worst


def _largest(values: Sequence[Any]) -> Any:
    """In size; of tables and lists of numbers, item by item."""
    match first := values[0] if values else None:
        case dict():
            return {key: _largest([v[key] for v in values if key in v]) for key in first}
        case list():
            return [_largest(items) for items in zip(*values, strict=False)]
        case float() | int():
            return max((value for value in values if value is not None), key=abs)
    return first
