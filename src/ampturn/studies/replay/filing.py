"""What a record does to a ledger: it is new, known, or a better copy or mapping of an entry."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from ampturn.design import Design
from ampturn.design.parts import Tap
from ampturn.errors import InputError
from ampturn.records.channels import LineCurrents, RecordMap, line_currents
from ampturn.records.events import Kind
from ampturn.records.ledger import Entry, Ledger
from ampturn.records.ledger.copies import holds_more, is_copy, lines_agree
from ampturn.records.ledger.entries import current_channels, outline_of, recorder_of
from ampturn.records.ledger.packing import as_kept
from ampturn.records.ledger.witnesses import as_one_event, witnesses
from ampturn.records.record import Record
from ampturn.studies.replay.effect import Effect
from ampturn.studies.replay.mapping import chosen_mapping, overlaid

Status = Literal["added", "merged", "known", "updated", "removed"]


@dataclass(frozen=True, eq=False)
class Job:
    """A record, and all that a user decides about it."""

    record: Record
    mapping: RecordMap
    tap: Tap | None = None
    kind: Kind | None = None
    recorder_name: str = ""
    notes: tuple[str, ...] = ()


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
class _Filing:
    job: Job
    copy: Entry | None = None
    """The entry that already holds this recording."""
    is_remap: bool = False
    is_fuller: bool = False

    @property
    def writes(self) -> bool:
        return self.copy is None or self.is_remap or self.is_fuller

    def decisions(self) -> list[object]:
        """All that the result depends on, beside the record that was asked for."""
        job, copy = self.job, self.copy and (self.copy.number, self.copy.state())
        return [copy, job.mapping, job.tap, job.kind, job.recorder_name, job.notes]


@dataclass(frozen=True, eq=False)
class Prepared:
    """A record whose result is computed, but not yet stored."""

    asked: Job
    filing: _Filing
    computed: Computed


def prepare(
    ledger: Ledger, design: Design, compute: Callable[[Job], Computed], asked: Job
) -> Prepared:
    """The slow part of filing a record, for which the ledger is not locked."""
    with ledger.transaction(write=False):
        filing = _filing(ledger, design, asked)
    return Prepared(asked, filing, compute(filing.job))


def file_prepared(
    ledger: Ledger, design: Design, compute: Callable[[Job], Computed], prepared: Prepared
) -> Filed:
    """Within the caller's transaction. Any error but the ledger's comes before the first write.

    The result is computed again if another record or writer has changed what there is to do.
    """
    asked, filing = prepared.asked, _filing(ledger, design, prepared.asked)
    is_as_prepared = filing.decisions() == prepared.filing.decisions()
    computed = prepared.computed if is_as_prepared else compute(filing.job)
    if filing.copy is None:
        return _add(ledger, design, computed, asked)
    if filing.writes:
        return _update(ledger, design, filing, computed, asked.record)
    return _known(filing.copy, computed)


def remapped(ledger: Ledger, entry: Entry, fresh: Entry) -> Entry:
    """The entry with a user's new mapping, which its recorder's next files will take."""
    taught = ledger.next_teaching(entry.recorder)
    entry = replace(entry, origin=fresh.origin, outcome=fresh.outcome)
    return replace(entry, taught=taught, is_remapped=True)


def merge_with_witness(
    ledger: Ledger, design: Design, entry: Entry, lines: LineCurrents, is_new: bool = False
) -> list[str]:
    """Join a lone recording to another recorder's of the same fault. Returns notes on that."""
    if not is_new:
        was_joined = any(
            c.action == "merge" and entry.number in c.numbers for c in ledger.changes()
        )
        if was_joined or entry.is_removed:  # It still is, or a user has parted them.
            return []
    for other, fit in witnesses(ledger, design, entry, lines)[:1]:
        if not fit.is_sure:
            return [
                f"No. {entry.number} looks like no. {other.event}. {fit.evidence} Both count. If "
                f"they are one fault, run `ampturn ledger merge LEDGER {other.event} "
                f"{entry.number}`."
            ]
        joined = as_one_event([*ledger.recordings(other), entry])
        ledger.change("merge", entry.number, joined, fit.evidence)
        return [
            f"No. {entry.number} is the same fault as no. {other.event}, and they count once. "
            f"{fit.evidence} `ampturn ledger split LEDGER {entry.number}` parts them."
        ]
    return []


def _filing(ledger: Ledger, design: Design, asked: Job) -> _Filing:
    record = asked.record
    recorder = recorder_of(record, asked.recorder_name)
    for entry in ledger.likely_copies(record, outline_of(record), recorder):
        kept = ledger.record(entry)
        is_same = entry.digest == record.digest or is_copy(kept, record, entry.has_only_currents)
        if is_same and (filing := _filing_of_copy(design, asked, entry, kept)):
            return filing
    mapping, notes = chosen_mapping(record, design, asked.mapping, ledger.teacher(recorder))
    return _Filing(replace(asked, mapping=mapping, notes=tuple(notes)))


def _filing_of_copy(design: Design, asked: Job, entry: Entry, kept: Record) -> _Filing | None:
    """None if the copy with more in it cannot take the mapping: then both must be kept."""

    def lines(record: Record, mapping: RecordMap) -> LineCurrents | None:
        try:
            return line_currents(record, design, mapping)[0]
        except InputError:
            return None

    def agree(ours: LineCurrents | None, theirs: LineCurrents | None) -> bool:
        return bool(ours and theirs and lines_agree(ours, theirs))

    record, mapping = asked.record, overlaid(entry.mapping, asked.mapping)
    tap = entry.given_tap if asked.tap is None else asked.tap
    kept_lines, name = lines(kept, entry.mapping), entry.origin.get("recorder", "")
    to_keep = as_kept(record, entry.mapping)
    is_fuller, is_poorer = holds_more(to_keep, kept), holds_more(kept, record)

    # A mapping names the channels of the file that it came with, and another format may differ.
    if asked.mapping.channels:
        asked_lines = line_currents(record, design, mapping)[0]
        is_renamed = asked.recorder_name not in ("", name)
        is_rewired = is_renamed or not agree(asked_lines, kept_lines)
        name = asked.recorder_name or name
        use_kept = is_poorer and agree(asked_lines, lines(kept, mapping))
        if is_rewired and not use_kept and len(record.time_s) < len(kept.time_s):
            return None
    else:
        fits_both = agree(lines(record, entry.mapping), kept_lines)
        # Further currents may be of a side that the entry lacks, unless a user chose its sides.
        is_wider = len(current_channels(to_keep)) > len(current_channels(kept))
        may_add_sides = is_wider and entry.taught is None and not entry.has_only_currents
        if (may_add_sides or (is_fuller and not fits_both)) and not entry.is_removed:
            return None
        is_fuller, use_kept = is_fuller and fits_both, is_poorer or not fits_both
        is_rewired = mapping != entry.mapping and not agree(
            lines(kept if use_kept else record, mapping), kept_lines
        )
        if is_rewired and use_kept and entry.has_only_currents:  # Its scale is not known.
            return None

    if is_rewired or is_fuller:
        job = Job(kept if use_kept else record, mapping, tap, entry.kind, name)
    else:
        job = Job(kept, entry.mapping, tap, entry.kind, name)
    return _Filing(job, entry, is_rewired or tap != entry.given_tap, is_fuller)


def _add(ledger: Ledger, design: Design, computed: Computed, asked: Job) -> Filed:
    entry = computed.entry
    if asked.mapping != RecordMap():
        entry = replace(entry, taught=ledger.next_teaching(entry.recorder))
    entry = ledger.add(entry, asked.record)
    notes = merge_with_witness(ledger, design, entry, computed.lines, is_new=True)
    entry = ledger.entry(entry.number) if notes else entry
    status: Status = "added" if entry.event == entry.number else "merged"
    return Filed(status, entry, computed.effect, tuple(notes))


def _known(entry: Entry, computed: Computed) -> Filed:
    entry = replace(entry, outcome=computed.entry.outcome)
    if not entry.is_removed:
        return Filed("known", entry, computed.effect)
    note = (
        f"No. {entry.event} was removed from the ledger, and does not count. "
        f"`ampturn ledger restore LEDGER {entry.event}` brings it back."
    )
    return Filed("removed", entry, computed.effect, (note,))


def _update(
    ledger: Ledger, design: Design, filing: _Filing, computed: Computed, given: Record
) -> Filed:
    old, fresh = filing.copy, computed.entry
    assert old is not None
    entry = replace(old, origin=fresh.origin, outcome=fresh.outcome)
    if filing.job.record is given:
        labels = {key: getattr(fresh, key) for key in ("digest", "recorder", "outline")}
        entry = ledger.keep(given, replace(entry, start=fresh.start or old.start, **labels))
    others = [other for other in ledger.recordings(old) if other.number != old.number]
    if filing.is_remap and (entry.mapping != old.mapping or entry.recorder != old.recorder):
        entry = remapped(ledger, entry, fresh)
    # Whoever maps a removed event anew means it to count.
    is_restored = old.is_removed and filing.is_remap
    after = [replace(e, is_removed=False) for e in (entry, *others)] if is_restored else [entry]
    ledger.change("remap" if filing.is_remap else "complete", old.number, after)
    was = f"{old.origin['record']}, {old.mapping.describe()}"
    notes = [
        f"This {'restores and ' * is_restored}replaces no. {old.number} ({was}). "
        f"`ampturn ledger undo LEDGER {old.number}` takes that back.",
        *merge_with_witness(ledger, design, after[0], computed.lines),
    ]
    entry = ledger.entry(old.number)
    if entry.is_removed:
        return _known(entry, computed)
    return Filed("updated", entry, computed.effect, tuple(notes))
