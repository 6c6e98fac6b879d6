"""The tables of withstand checks and of their limits."""

import math
from collections.abc import Mapping
from typing import Any

from ampturn.mechanics.checks import Check
from ampturn.report.document import Document, Tone

_COLUMNS = ("Winding", "Check", "Value", "Limit", "Unit", "Used, %", "Result", "Disk", "Case")
_TONES: dict[str, Tone] = {"pass": "", "fail": "bad", "not checked": "warn"}


def add_checks(doc: Document, checks: list[Check]) -> None:
    caption = (
        "Disk 1 is the top one, and a layer winding is counted in 60 slices. "
        "A temperature's utilisation is its share of the allowed rise."
    )
    doc.heading("Checks")
    doc.table(_COLUMNS, map(_row, checks), caption, [_TONES[check.status] for check in checks])


def add_limits(doc: Document, limits: Mapping[str, Mapping[str, Any]]) -> None:
    rows = [
        [name, f"{row['value']:.4g}", row["meaning"], row["standing"], row["source"]]
        for name, row in limits.items()
    ]
    tones = ["warn" if row["standing"] == "unconfirmed" else "" for row in limits.values()]
    caption = "Override any of them under [limits] in the design file."
    doc.table(("Name", "Value", "Meaning", "Standing", "Source"), rows, caption, tones)


def percent(check: Check) -> int | None:
    """To the nearest, but a failure never reads 100. None for a check that was not made."""
    if check.status == "not checked":
        return None
    return max(round(100 * check.utilisation), 101 if check.status == "fail" else 0)


def _row(check: Check) -> list[Any]:
    sizes = [_rounded(values[check.index]) for values in (check.values, check.limits)]
    why = check.case.describe() if check.case else "no load"
    if check.status == "not checked":
        why = f"needs {', '.join(key.rpartition('.')[2] for key in check.missing)}"
    result = percent(check), check.status, check.disk, why
    return [check.winding, check.title, *sizes, check.unit, *result]


def _rounded(value: float) -> float | None:
    return None if math.isnan(value) else 0 if abs(value) < 0.005 else float(value)
