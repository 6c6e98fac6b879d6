"""Whether a record's labels say that a relay has filtered its samples."""

import re
from collections.abc import Sequence

from ampturn.records.record import Channel
from ampturn.results import Array

MAX_FILTERED_SAMPLES_PER_CYCLE = 8.5
"""SEL relays give filtered reports at 4 or 8 samples a cycle, and raw ones at 16 or more."""

_SEL = re.compile(r"(?<![a-z])SEL[-_ ]?\d{3}", re.IGNORECASE)
_FILTERED = re.compile(
    r"(?<![a-z])(?<!not.)(?<!non.)(?<!\bun.)(?<!alias.)(?<!pass.)"
    r"filtered(?![a-z])(?!\W*\b(no|false|off|0)\b)",
    re.IGNORECASE,
)


def says_filtered(label: str) -> bool:
    """
    >>> [says_filtered(s) for s in ("IA_filtered", "Unfiltered", "not filtered", "Filtered: no")]
    [True, False, False, False]
    """
    return bool(_FILTERED.search(label))


def labelled_filtered(
    title: str, channels: Sequence[Channel], time_s: Array, frequency_hz: float | None
) -> bool | None:
    """True if the title or every current's name says so, or an SEL relay's rate does; else None."""
    currents = [channel.name for channel in channels if channel.unit == "A"]
    if says_filtered(title) or (currents and all(map(says_filtered, currents))):
        return True
    if not _SEL.search(title):
        return None
    shortest_step_s = (time_s[1:] - time_s[:-1]).min()
    per_cycle = 1 / (shortest_step_s * (frequency_hz or 60.0))  # 8 at 60 Hz would be 9.6 at 50.
    return True if per_cycle <= MAX_FILTERED_SAMPLES_PER_CYCLE else None
