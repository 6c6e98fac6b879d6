"""What several windings put on one support: those above one another, and all on a limb's clamp."""

from collections.abc import Mapping, Sequence

import numpy as np

from ampturn.design.winding import Winding
from ampturn.mechanics.demand import Quantity
from ampturn.results import Array

Column = tuple[str, ...]
"""Windings that stand above one another, from the top. Most are one winding."""


def stacked_columns(windings: Sequence[Winding]) -> list[Column]:
    """Each winding stands on the highest below it that shares its radii and is still free."""
    columns: list[list[Winding]] = []
    for winding in sorted(windings, key=lambda w: -w.disk_top_m[0]):
        above = [column for column in columns if column[-1].shares_radii(winding)]
        if above:
            above[0].append(winding)
        else:
            columns.append([winding])
    return [tuple(winding.name for winding in column) for column in columns]


def clamp_demand(
    columns: Sequence[Column], slack_n: Mapping[str, Array]
) -> dict[str, dict[Quantity, Array]]:
    """By the winding that holds it, from each winding's own (..., springs) in a slack stack."""
    asked: dict[str, dict[Quantity, Array]] = {}
    total_n = 0.0
    for column in columns:
        upper_n, lower_n = (slack_n[column[0]][..., end] for end in (0, -1))
        for name in column[1:]:
            # Where two meet, the stronger push carries on through the other.
            upward_n = slack_n[name][..., 0] - lower_n
            upper_n = upper_n + np.maximum(upward_n, 0)
            lower_n = slack_n[name][..., -1] + np.maximum(-upward_n, 0)
        ends_n = np.stack([upper_n, lower_n], axis=-1)
        total_n = total_n + ends_n
        if len(column) > 1:
            asked[column[0]] = {"column_n": ends_n}
    asked.setdefault(next(iter(slack_n)), {})["clamp_n"] = np.asarray(total_n)
    return asked
