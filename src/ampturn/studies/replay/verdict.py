"""The verdict on a recorded event, and what to do before the unit is energised again.

The tests are those that IEEE C57.152 and CIGRE brochure 445 name for each kind of harm.
"""

from collections.abc import Sequence
from typing import Literal, TypedDict

import numpy as np

from ampturn.mechanics.checks import Check, Verdict, verdict
from ampturn.records.analysis.events import Event

NEAR_LIMIT = 0.98
"""A CT of class 5P may read 1 % low, which is 2 % in force. A pass must leave that much room."""

_GAS = "Dissolved gas analysis of the oil, and of any gas in the Buchholz relay"
_TURNS = "Turns ratio, and magnetising current at low voltage, for shorted turns"
_RESISTANCE = "Winding resistance, for broken strands and joints"
_INSULATION = "Insulation resistance and power factor, for a fault to earth"
_RESPONSE = "Frequency response analysis, against the fingerprint or the other phases"
_REACTANCE = "Leakage reactance of each phase, against the factory's value"
_CAPACITANCE = "Capacitance between the windings, for radial movement"


class Advice(TypedDict):
    action: Literal["re-energise", "test first", "do not re-energise"]
    text: str
    tests: list[str]


def judge(event: Event, checks: Sequence[Check]) -> tuple[Verdict, list[str]]:
    """The verdict, and each reason why it is not a pass."""
    worst_first = sorted(checks, key=lambda check: -np.nan_to_num(check.utilisation))
    failures = ["The fault lay inside the unit."] * (event.kind == "internal-fault")
    failures += [f"{_at(check)}." for check in worst_first if check.status == "fail"]
    if failures:
        return "fail", failures
    doubts = ["The record does not tell what happened."] * (event.kind == "unknown")
    doubts += event.findings.doubts
    doubts += [
        f"{_at(check)}, which is within a CT's error of it."
        for check in worst_first
        if check.utilisation > NEAR_LIMIT
    ]
    if verdict(checks) != "pass":
        keys = ", ".join(dict.fromkeys(key for check in checks for key in check.missing))
        doubts.append(f"The design lacks {keys or 'conductor data'}, which the checks need.")
    return "incomplete" if doubts else "pass", list(dict.fromkeys(doubts))


def advise(event: Event, verdict: Verdict) -> Advice:
    for_inside, for_movement = [_GAS, _TURNS, _RESISTANCE, _INSULATION], [_RESPONSE, _REACTANCE]
    if event.kind == "internal-fault":
        text = "Keep the unit out of service until tests have found the fault, or cleared it."
        return {"action": "do not re-energise", "text": text, "tests": for_inside + for_movement}

    may_be_inside = not event.rules_out_inside and not event.stays_in_service
    may_be_inside |= event.kind == "unknown" or event.protection_operated
    tests, why = list[str](), list[str]()
    if verdict == "fail":
        tests += [*for_movement, _CAPACITANCE, _GAS]
        why.append("The forces may have passed the windings' limits, and deformed them.")
    elif verdict == "incomplete" and _may_have_strained(event):
        tests += for_movement
        why.append("The windings are not shown to have withstood the forces.")
    if may_be_inside:
        tests += for_inside
        why.append("The record does not rule out a fault inside the unit.")
    if event.outlasts_record:
        tests.append(_GAS)
        why.append("The record does not show the whole fault: replay the rest, if there is one.")
    if tests:
        return {"action": "test first", "text": " ".join(why), "tests": list(dict.fromkeys(tests))}

    text = "Nothing in the record has harmed the unit."
    if event.kind == "through-fault":
        text = "The unit withstood a fault outside it. See that the fault is cleared or isolated."
    return {"action": "re-energise", "text": text, "tests": []}


def _may_have_strained(event: Event) -> bool:
    """Load strains no winding, so it needs no data to be safe."""
    return any(each.kind != "load" for each in event.episodes) or bool(event.findings.doubts)


def _at(check: Check) -> str:
    return f"{check.title} of {check.winding} is at {check.utilisation:.0%} of its limit"
