"""What the recordings of one event add up to, where a recorder has a file for each shot."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ampturn.records.ledger.entries import Entry, seconds_of
from ampturn.records.ledger.same_fault import SAME_INSTANT_S
from ampturn.results import Array

_OVERHANG = 0.2
"""Of its length: a relay's raw and filtered reports of one shot start a few cycles apart."""
_SAME_PEAK = 1e-4
"""Copies of one file agree this closely in their peaks, and two shots do not."""


def span_s(entry: Entry) -> tuple[float, float] | None:
    """From its first sample to its last, by its own clock."""
    if entry.start is None:
        return None
    return (start_s := seconds_of(entry.start)), start_s + entry.origin["length_s"]


def total(recordings: Sequence[Entry], amount: Callable[[Entry], ArrayLike]) -> Array:
    """Of an amount that accrues, such as I²t: the largest of the recorders' sums over their shots.

    Files of one recorder add, unless one lies within another.
    """
    by_recorder: dict[str, list[list[Entry]]] = {}
    for entry in sorted(recordings, key=lambda each: -each.origin["length_s"]):
        has_one_clock = entry.start and not entry.is_anonymous
        shots = by_recorder.setdefault(entry.recorder if has_one_clock else entry.source, [])
        if shot := next((shot for shot in shots if _lies_within(entry, shot[0])), None):
            shot.append(entry)
        else:
            shots.append([entry])

    def largest(shot: list[Entry]) -> Array:
        return np.max([np.asarray(amount(entry)) for entry in shot], axis=0)

    sums = [np.sum(list(map(largest, shots)), axis=0) for shots in by_recorder.values()]
    return np.max(sums, axis=0)


def _lies_within(entry: Entry, longer: Entry) -> bool:
    inner, outer = span_s(entry), span_s(longer)
    if inner and outer:
        slack_s = min(SAME_INSTANT_S, _OVERHANG * entry.origin["length_s"])
        return outer[0] - slack_s <= inner[0] and inner[1] <= outer[1] + slack_s
    # Without a date, only a copy that was cut short is known to.
    peaks_a = zip(entry.outline["rise_a"], longer.outline["rise_a"], strict=False)
    is_shorter = entry.outline["samples"] < longer.outline["samples"]
    return is_shorter and all(abs(a - b) <= _SAME_PEAK * b for a, b in peaks_a)
