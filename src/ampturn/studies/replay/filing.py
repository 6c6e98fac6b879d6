"""Store a record in a ledger, as a new entry or in place of one, and say what that did."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from ampturn.design import Design
from ampturn.records.analysis.events import Kind
from ampturn.records.channels import LineCurrents, RecordMap
from ampturn.records.ledger import Entry, Ledger
from ampturn.records.record import Record
from ampturn.studies.replay.effect import Effect
from ampturn.studies.replay.joining import join_witnesses
from ampturn.studies.replay.recognition import Filing, Job, filing_of

Status = Literal["added", "merged", "known", "updated", "removed"]


@dataclass(frozen=True, eq=False)
class Computed:
    entry: Entry
    """As yet without a number."""
    effect: Effect
    lines: LineCurrents


@dataclass(frozen=True, eq=False)
class Filed:
    status: Status
    entry: Entry
    effect: Effect
    notes: tuple[str, ...] = ()
    """What happened in the ledger."""


@dataclass(frozen=True, eq=False)
class Prepared:
    """A record whose result is computed, but not yet stored."""

    asked: Job
    filing: Filing
    computed: Computed


def prepare(
    ledger: Ledger, design: Design, compute: Callable[[Job], Computed], asked: Job
) -> Prepared:
    """The slow part of filing a record, for which the ledger is not locked."""
    with ledger.transaction(write=False):
        filing = filing_of(ledger, design, asked)
    return Prepared(asked, filing, compute(filing.job))


def file_prepared(
    ledger: Ledger, design: Design, compute: Callable[[Job], Computed], prepared: Prepared
) -> Filed:
    """Within the caller's transaction. Any error but the ledger's comes before the first write.

    The result is computed again if another record or writer has changed what there is to do.
    """
    asked, filing = prepared.asked, filing_of(ledger, design, prepared.asked)
    is_as_prepared = filing.decisions() == prepared.filing.decisions()
    computed = prepared.computed if is_as_prepared else compute(filing.job)
    if filing.copy is None:
        return _add(ledger, design, compute, computed, asked)
    if filing.writes:
        return _update(ledger, design, compute, filing, computed, asked.record)
    return _known(filing.copy, computed, filing.notes)


def remapped(ledger: Ledger, entry: Entry, fresh: Entry) -> Entry:
    """The entry with a user's new mapping, which its recorder's next files will take."""
    taught = ledger.next_teaching(entry.recorder)
    entry = replace(entry, origin=fresh.origin, outcome=fresh.outcome)
    return replace(entry, taught=taught, is_remapped=True)


def stored_job(ledger: Ledger, entry: Entry, kind: Kind | None) -> Job:
    return Job(ledger.record(entry), entry.mapping, entry.given_tap, kind)


def _add(
    ledger: Ledger,
    design: Design,
    compute: Callable[[Job], Computed],
    computed: Computed,
    asked: Job,
) -> Filed:
    entry = computed.entry
    if asked.mapping != RecordMap():
        entry = replace(entry, taught=ledger.next_teaching(entry.recorder))
    entry = ledger.add(entry, asked.record)
    entry, effect, notes = _join(ledger, design, compute, entry, computed, is_new=True)
    status: Status = "added" if entry.event == entry.number else "merged"
    return Filed(status, entry, effect, tuple(notes))


def _join(
    ledger: Ledger,
    design: Design,
    compute: Callable[[Job], Computed],
    entry: Entry,
    computed: Computed,
    is_new: bool = False,
) -> tuple[Entry, Effect, list[str]]:
    """The entry and its effect once it has joined its witnesses, and notes on that."""
    effects = {entry.kind: computed.effect}

    def reclassed(each: Entry, kind: Kind | None) -> Entry:
        fresh = compute(stored_job(ledger, each, kind))
        if each.number == entry.number:
            effects[kind] = fresh.effect
        return replace(each, kind=kind, outcome=fresh.entry.outcome)

    notes = join_witnesses(ledger, design, reclassed, entry, computed.lines, is_new)
    now = ledger.entry(entry.number) if notes else entry
    return now, effects[now.kind], notes


def _known(entry: Entry, computed: Computed, notes: tuple[str, ...] = ()) -> Filed:
    entry = replace(entry, outcome=computed.entry.outcome)
    if not entry.is_removed:
        return Filed("known", entry, computed.effect, notes)
    note = (
        f"No. {entry.event} was removed from the ledger: it does not count, and no options change "
        f"it. `ampturn ledger restore LEDGER {entry.event}` brings it back."
    )
    return Filed("removed", entry, computed.effect, (*notes, note))


def _update(
    ledger: Ledger,
    design: Design,
    compute: Callable[[Job], Computed],
    filing: Filing,
    computed: Computed,
    given: Record,
) -> Filed:
    old, fresh = filing.copy, computed.entry
    assert old is not None
    entry = replace(old, origin=fresh.origin, outcome=fresh.outcome)
    if filing.job.record is given:
        labels = {key: getattr(fresh, key) for key in ("digest", "recorder", "outline")}
        entry = ledger.keep(given, replace(entry, start=fresh.start or old.start, **labels))
    if filing.is_remap and (entry.mapping != old.mapping or entry.recorder != old.recorder):
        entry = remapped(ledger, entry, fresh)
    ledger.change("remap" if filing.is_remap else "complete", old.number, [entry])
    was = f"{old.origin['record']}, {old.mapping.describe()}"
    corrected = ", as a user had corrected it" * (filing.is_remap and old.is_remapped)
    note = (
        f"This replaces no. {old.number} ({was}{corrected}). "
        f"`ampturn ledger undo LEDGER {old.number}` takes that back."
    )
    if entry.is_removed:
        return _known(entry, computed, (note,))
    entry, effect, on_merging = _join(ledger, design, compute, entry, computed)
    return Filed("updated", entry, effect, (note, *on_merging))
