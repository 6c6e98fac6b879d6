"""Join the recordings of one fault into one event, and part them again."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ampturn.design import Design
from ampturn.errors import InputError
from ampturn.records.channels import LineCurrents, line_currents
from ampturn.records.ledger.book import Ledger
from ampturn.records.ledger.entries import Entry
from ampturn.records.ledger.same_fault import DRIFT_S, SAME_INSTANT_S, Match, match

_ANOTHER_SHOT = 1.5
"""A recording whose fault lasts this many times as long as another's holds a further shot."""


def as_one_event(entries: Sequence[Entry]) -> list[Entry]:
    event = min((entry.number for entry in entries), default=0)
    return [replace(entry, event=event) for entry in entries]


def witnesses(
    ledger: Ledger, design: Design, entry: Entry, lines: LineCurrents
) -> list[tuple[Entry, Match]]:
    """Other recorders' entries that look like the same fault, the surest first."""

    def found() -> Iterator[tuple[Entry, Match]]:
        for other in ledger.likely_witnesses(entry, DRIFT_S):
            if other.is_removed or other.event == entry.event:
                continue
            # Only clocks can show that a recorder's second file is a further shot of that event.
            is_dated = entry.start and other.start
            if not is_dated and entry.source in (e.source for e in ledger.recordings(other)):
                continue
            theirs = stored_lines(ledger, design, other)
            if theirs and (fit := match(design, (other.start, theirs), (entry.start, lines))):
                yield other, fit

    return sorted(found(), key=lambda pair: (not pair[1].is_sure, pair[1].clock_error_s))


def stored_lines(ledger: Ledger, design: Design, entry: Entry) -> LineCurrents | None:
    """None if its mapping no longer fits the design, which the history says."""
    record = ledger.record(entry)
    try:
        return line_currents(record, design, entry.mapping)[0]
    except InputError:
        return None


def match_of_events(
    ledger: Ledger, design: Design, entry: Entry, other: Entry, fit: Match
) -> Match | None:
    """What the fit of two recordings says of their whole events. None if those differ.

    A recorder with a file in each event has seen two shots. They are one event only if a longer
    recording holds both, as far apart as that recorder's clock has them.
    """

    def ahead_s(first: Entry, second: Entry) -> float:
        a, b = (stored_lines(ledger, design, each) for each in (first, second))
        found = match(design, (first.start, a), (second.start, b)) if a and b else None
        return found.ahead_s if found else math.nan

    ours, theirs = ledger.recordings(entry), ledger.recordings(other)
    shots = [(a, b) for a in ours for b in theirs if a.source == b.source]
    for a, b in shots:
        if a.number == entry.number:
            expected_s = ahead_s(other, b)
        else:
            expected_s = ahead_s(a, entry) if b.number == other.number else math.nan
        if not abs(fit.ahead_s - expected_s) < SAME_INSTANT_S:
            return None
    # Where each event holds a shot that the other lacks, the larger of the two would lose one.
    shared_s = min(_fault_s([entry]), _fault_s([other]))
    has_own_shots = min(_fault_s(ours), _fault_s(theirs)) > _ANOTHER_SHOT * shared_s
    # One that has its fault already needs the clocks to join another: that may be its reclosure.
    needs_clocks = len(ours) > 1 and not shots and fit.clock_error_s >= SAME_INSTANT_S
    return replace(fit, is_sure=False) if has_own_shots or needs_clocks else fit


def _fault_s(entries: Sequence[Entry]) -> float:
    return float(max(entry.outcome.summary["duration_s"] for entry in entries))
