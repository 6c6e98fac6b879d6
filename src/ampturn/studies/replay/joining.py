"""Join events that were one fault. A user's class for either holds for all their recordings."""

from collections.abc import Callable, Sequence

from ampturn.design import Design
from ampturn.errors import AmpturnError, InputError
from ampturn.records.analysis.events import Kind
from ampturn.records.channels import LineCurrents
from ampturn.records.ledger import Change, Entry, Ledger, LedgerError
from ampturn.records.ledger.witnesses import as_one_event, match_of_events, witnesses

Reclassed = Callable[[Entry, Kind | None], Entry]
"""Computes a stored entry afresh, as that kind of event."""


def joined(entries: Sequence[Entry], reclassed: Reclassed) -> tuple[list[Entry], list[str]]:
    """The entries as one event, and a note on each that takes a user's class by that."""
    classed = {entry.kind: entry.event for entry in entries if entry.kind}
    if len(classed) > 1:
        both = " and ".join(f"no. {number} as {kind}" for kind, number in classed.items())
        raise InputError(f"A user has classed {both}. One event has one class: reclassify one.")
    if not classed:
        return as_one_event(entries), []
    ((kind, number),) = classed.items()
    notes = [
        f"A user has classed no. {number} as {kind}, which holds for the whole event. By its own "
        f"evidence, no. {entry.number} is {entry.outcome.summary['event']}. "
        f"`ampturn ledger reclassify LEDGER {number} auto` leaves it to the evidence."
        for entry in entries
        if entry.kind != kind
    ]
    return as_one_event([e if e.kind == kind else reclassed(e, kind) for e in entries]), notes


def join_witnesses(
    ledger: Ledger,
    design: Design,
    reclassed: Reclassed,
    entry: Entry,
    lines: LineCurrents,
    is_new: bool = False,
) -> list[str]:
    """Join a recording to other recorders' of the same fault. Returns notes on that."""
    if entry.is_removed or not (found := witnesses(ledger, design, entry, lines)):
        return []
    log, number = [] if is_new else ledger.changes(), entry.number
    notes: list[str] = []
    for witness, own_fit in found:
        entry, other = ledger.entry(number), ledger.entry(witness.number)
        if other.event == entry.event:
            continue
        if (fit := match_of_events(ledger, design, entry, other, own_fit)) is None:
            continue
        ours, theirs = ledger.recordings(entry), ledger.recordings(other)
        alike = f"No. {number} looks like no. {other.event}. {fit.evidence} Both count."
        if not fit.is_sure or _were_parted(log, ours, theirs) or _hides_fault(ours + theirs):
            command = f"`ampturn ledger merge LEDGER {other.event} {number}`"
            notes = notes or [f"{alike} If they are one fault, run {command}."]
            continue
        try:
            after, on_class = joined([*theirs, *ours], reclassed)
        except LedgerError:
            raise
        except AmpturnError as error:
            notes.append(f"{alike} {error}")
            continue
        ledger.change("merge", number, after, fit.evidence, notes=on_class)
        first = "" if is_new else " An `undo` takes back this merge first."
        notes += [
            f"No. {number} is the same fault as no. {other.event}, and they count once. "
            f"{fit.evidence} `ampturn ledger split LEDGER {number}` parts them.{first}",
            *on_class,
        ]
    return notes


def _hides_fault(entries: Sequence[Entry]) -> bool:
    """Whether a user's class would pass to an internal fault in a shot that they have not seen."""
    if not (classed := [entry for entry in entries if entry.kind not in (None, "internal-fault")]):
        return False
    seen = max(len(entry.outcome.summary["events"]) for entry in classed)
    sources = {entry.source for entry in classed}
    return any(
        entry.source in sources or sum(e["event"] != "load" for e in summary["events"]) > seen
        for entry in entries
        if not entry.kind and (summary := entry.outcome.summary)["event"] == "internal-fault"
    )


def _were_parted(log: Sequence[Change], ours: Sequence[Entry], theirs: Sequence[Entry]) -> bool:
    """Only a user parts recordings that were once merged."""
    return any(
        all(any(entry.number in change.numbers for entry in side) for side in (ours, theirs))
        for change in log
        if change.action == "merge"
    )
