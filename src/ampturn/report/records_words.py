"""Rows and sentences about events."""

from collections.abc import Mapping
from typing import Any

from ampturn.mechanics.checks import TITLES
from ampturn.report.words import number

EVENT_COLUMNS = (
    "Start",
    "Record",
    "Event",
    "Verdict",
    "Current, pu",
    "Duration, s",
    "Hoop stress, MPa",
    "Utilisation",
    "Damage",
    "Notes",
)
RANGE_COLUMNS = ("Winding", "Current, A", "Hoop stress, MPa", "Axial force, kN", "Compression, kN")
DISK_COLUMNS = ("Winding", "Phase", "Disk", "Damage")

Result = Mapping[str, Any]


def event_row(event: Result) -> list[Any]:
    hoop = max((peak["peak_hoop_stress_mpa"] for peak in event["windings"].values()), key=abs)
    return [
        (event["start"] or "no date").replace("T", " ")[:19],
        event["record"],
        event["event"],
        event["verdict"],
        event["current_pu"],
        event["duration_s"] or None,
        hoop,
        event["utilisation"],
        event["fatigue_damage"],
        len(event["notes"]),
    ]


def range_rows(event: Result) -> list[list[str]]:
    """None if every range is under a per cent wide."""
    keys = "peak_current_a", "peak_hoop_stress_mpa", "peak_axial_force_kn", "peak_compression_kn"
    ranges = {name: [w["range"][key] for key in keys] for name, w in event["windings"].items()}
    if all(low >= 0.99 * high for each in ranges.values() for low, high in each):
        return []
    return [
        [name, *(f"{number(low, 3)} to {number(high, 3)}" for low, high in each)]
        for name, each in ranges.items()
    ]


def disk_rows(history: Result) -> list[list[Any]]:
    return [
        [name, worst["phase"], worst["disk"], worst["fatigue_damage"]]
        for name, worst in history["worst_disks"].items()
    ]


def replay_facts(event: Result) -> list[str]:
    facts = [f"Fatigue damage on the worst disk: {number(event['fatigue_damage'], 2)}."]
    if event["duration_s"]:
        facts.append(
            f"{number(event['current_pu'], 3)} times rated current for "
            f"{'at least ' * event['duration_is_lower_bound']}"
            f"{number(event['duration_s'], 3)} s. I²t: {_i2t(event)}."
        )
    if not event["checks"]:
        return [*facts, "Utilisation is not given: the design has no conductor data."]
    worst = max(event["checks"], key=lambda check: check["utilisation"])
    return [
        *facts,
        f"Highest utilisation: {worst['utilisation']:.0%}, in {TITLES[worst['check']].lower()} of "
        f"{worst['winding']}.",
    ]


def history_facts(history: Result) -> list[str]:
    low, high = history["fatigue_damage_range"]
    facts = [
        f"Fatigue damage on the worst disk: {number(history['fatigue_damage'], 2)}, or from "
        f"{number(low, 2)} to {number(high, 2)} within the curve's scatter. 1 stands for failure."
    ]
    if history["events"]:
        share = max(event["c57_109_share"] for event in history["events"])
        facts += [
            f"I²t of all faults: {_i2t(history)}.",
            f"The worst fault lasted {number(100 * share, 2)} % of what IEEE C57.109 allows in "
            f"category {('I', 'II', 'III', 'IV')[history['c57_109_category'] - 1]}.",
        ]
    return facts


def _i2t(result: Result) -> str:
    return "; ".join(
        f"{side} {', '.join(number(line, 3) for line in lines)} kA²s"
        for side, lines in result["i2t_ka2s"].items()
    )
