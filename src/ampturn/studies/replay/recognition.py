"""Whether a ledger already holds a record, and which copy and mapping it should then keep."""

from dataclasses import dataclass, replace

from ampturn.design import Design
from ampturn.design.parts import Tap
from ampturn.errors import InputError
from ampturn.records.analysis.events import Kind
from ampturn.records.channels import LineCurrents, RecordMap, line_currents
from ampturn.records.ledger import Entry, Ledger
from ampturn.records.ledger.copies import are_like_reports, holds_more, is_copy, lines_agree
from ampturn.records.ledger.entries import current_channels, outline_of, recorder_of, standing
from ampturn.records.ledger.packing import as_kept
from ampturn.records.record import Record
from ampturn.studies.replay.mapping import chosen_mapping, overlaid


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
class Filing:
    job: Job
    copy: Entry | None = None
    """The entry that already holds this recording."""
    is_remap: bool = False
    is_fuller: bool = False
    notes: tuple[str, ...] = ()
    """On what a correction has kept this record from doing."""

    @property
    def writes(self) -> bool:
        return self.copy is None or self.is_remap or self.is_fuller

    def decisions(self) -> list[object]:
        """All that the result depends on, beside the record that was asked for."""
        job, copy = self.job, self.copy and (self.copy.number, self.copy.state())
        return [copy, job.mapping, job.tap, job.kind, job.recorder_name, job.notes]


def filing_of(ledger: Ledger, design: Design, asked: Job) -> Filing:
    record = asked.record
    recorder = recorder_of(record, asked.recorder_name)
    for entry in ledger.likely_copies(record, outline_of(record), recorder):
        kept = ledger.record(entry)
        is_same = entry.digest == record.digest or is_copy(kept, record, entry.has_only_currents)
        if is_same and (filing := _corrected_filing(ledger, design, asked, entry, kept)):
            return filing
    mapping, notes = chosen_mapping(record, design, asked.mapping, ledger.teacher(recorder))
    return Filing(replace(asked, mapping=mapping, notes=tuple(notes)))


def _corrected_filing(
    ledger: Ledger, design: Design, asked: Job, entry: Entry, kept: Record
) -> Filing | None:
    """No options change a removed event, and only `--channels` brings back an undone copy."""
    if entry.is_removed:
        asked = Job(asked.record, RecordMap())
    if asked.mapping.channels or not _was_taken_back(ledger, entry, asked.record, kept):
        return _filing_of_copy(design, asked, entry, kept)
    note = (
        f"This copy holds more than no. {entry.number}, but an `undo` took it back, so the result "
        "is that of the ledger's copy. To take it after all, replay it with --channels."
    )
    filing = _filing_of_copy(design, replace(asked, record=kept), entry, kept)
    return filing and replace(filing, notes=(note,))


def _was_taken_back(ledger: Ledger, entry: Entry, record: Record, kept: Record) -> bool:
    """Whether an undo has put a poorer copy back in place of this one, in whatever format."""
    if entry.digest == record.digest or not holds_more(as_kept(record, entry.mapping), kept):
        return False
    log = ledger.changes()
    stands = {change.number for change in standing(log)}
    taken_back = (
        ledger.record(new)
        for change in log
        if change.action != "undo" and change.number not in stands
        for old, new in zip(change.before, change.after, strict=True)
        if new.number == entry.number and new.record_id != old.record_id
    )
    return any(not holds_more(as_kept(record, entry.mapping), each) for each in taken_back)


def _filing_of_copy(design: Design, asked: Job, entry: Entry, kept: Record) -> Filing | None:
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

    if are_like_reports(kept, record):  # A cut one may be scaled wrongly, so the fuller decides.
        use_kept = not is_fuller
        best = kept if use_kept else record
        is_renamed = bool(asked.mapping.channels) and asked.recorder_name not in ("", name)
        is_rewired = is_renamed or not agree(lines(best, mapping), lines(best, entry.mapping))
        name = asked.recorder_name if is_renamed else name
    # A mapping names the channels of the file that it came with, and another format may differ.
    elif asked.mapping.channels:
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
    return Filing(job, entry, is_rewired or tap != entry.given_tap, is_fuller)
