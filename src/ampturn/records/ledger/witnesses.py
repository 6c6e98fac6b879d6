"""Join the recordings of one fault into one event, and part them again."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ampturn.design import Design
from ampturn.errors import InputError
from ampturn.records.channels import LineCurrents, line_currents
from ampturn.records.ledger.book import Ledger
from ampturn.records.ledger.entries import Entry
from ampturn.records.ledger.same_fault import DRIFT_S, Match, match


def as_one_event(entries: Sequence[Entry]) -> list[Entry]:
    event = min((entry.number for entry in entries), default=0)
    return [replace(entry, event=event) for entry in entries]


def witnesses(
    ledger: Ledger, design: Design, entry: Entry, lines: LineCurrents
) -> list[tuple[Entry, Match]]:
    """Other recorders' entries that look like the same fault, the surest first."""

    def found() -> Iterator[tuple[Entry, Match]]:
        for other in ledger.likely_witnesses(entry, DRIFT_S):
            # A recorder that has already seen that event has now seen another, such as a reclosure.
            if other.is_removed or entry.source in (e.source for e in ledger.recordings(other)):
                continue
            record = ledger.record(other)
            try:
                theirs, _ = line_currents(record, design, other.mapping)
            except InputError:  # Its mapping no longer fits the design, which the history says.
                continue
            if fit := match(design, (other.start, theirs), (entry.start, lines)):
                yield other, fit

    return sorted(found(), key=lambda pair: (not pair[1].is_sure, pair[1].clock_error_s))
