"""Replay files and whole folders, into a ledger if there is one. A bad file stops only itself."""

import re
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ampturn.design.parts import Tap
from ampturn.errors import AmpturnError, InputError
from ampturn.progress import track
from ampturn.records.channels import ChannelMap, RecordMap
from ampturn.records.ledger import Ledger, LedgerBusyError, LedgerError
from ampturn.records.reading import find_records
from ampturn.studies.ledger_basis import recording
from ampturn.studies.replay.filing import Prepared
from ampturn.studies.replay.mapping import as_record_map, mapping_json
from ampturn.studies.replay.merged import has_failed, seriousness
from ampturn.studies.replay.recognition import Job
from ampturn.studies.replay.study import Replay, Replayer, asked_job
from ampturn.studies.unit import Unit, checked_design, open_unit

STORE_EVERY_S = 0.5
"""The most work that a killed batch has to do again."""


@dataclass
class Batch:
    records: list[dict[str, Any]] = field(default_factory=list)
    """Each record's result, as JSON data."""
    failures: list[dict[str, str]] = field(default_factory=list)
    worst: Replay | None = None
    """The most serious record, in full: a failure, or else an incomplete verdict, or else the
    highest hoop stress."""
    to_retry: list[Path] = field(default_factory=list)
    """The records that failed only because the ledger did, as on a full disk."""

    @property
    def has_failed_check(self) -> bool:
        """Or an internal fault; in any record, or in another recording of the same fault."""
        in_ledger = (record["ledger"]["verdict"] for record in self.records if record["ledger"])
        return any(map(has_failed, self.records)) or "fail" in in_ledger

    def add(self, replay: Replay) -> None:
        self.records.append(replay.to_json())
        rank = seriousness(self.records[-1])
        if not self.worst or rank > seriousness(self.worst.entry.outcome.summary):
            self.worst = replay

    def fail(self, path: Path, error: AmpturnError) -> None:
        why = str(error)
        if isinstance(error, LedgerError):
            self.to_retry.append(path)
            why = f"{path} is not stored. {why}"
        self.failures.append({"record": str(path), "error": why})

    def other_ledger_notes(self) -> list[str]:
        """What the records did to the ledger, but for the worst, whose own notes say so."""
        shown = self.worst.ledger_notes if self.worst else ()
        return [
            f"{record['record']}: {note}"
            for record in self.records
            if record["ledger"] and tuple(record["ledger"]["notes"]) != shown
            for note in record["ledger"]["notes"]
        ]

    def to_json(self) -> dict[str, Any]:
        """The worst record's result, with every record's under `records`."""
        counts = Counter(record["ledger"]["status"] for record in self.records if record["ledger"])
        summary = ", ".join(f"{count} {status}" for status, count in counts.items())
        return (self.worst.to_json() if self.worst else {}) | {
            "ledger_summary": f"Events in the ledger: {summary}." if counts else None,
            "records": self.records,
            "failures": self.failures,
        }


def run_batch(
    unit: Unit,
    paths: Iterable[str | Path],
    channels: ChannelMap | RecordMap | None = None,
    *,
    ct_ratios: Mapping[str, float] | None = None,
    ledger: str | Path | None = None,
    model: str | None = None,
    tap: Tap | None = None,
    curve: Mapping[str, float] | None = None,
    recorder: str = "",
) -> Batch:
    """`curve` holds the fields of `SNCurve` that differ from the ledger's, or from the material's.

    `recorder` names the source of files that name none, such as CSV.
    """
    found = required_records(paths)
    checked_design(unit := open_unit(unit))
    opened = (
        recording(ledger, unit, model, curve)
        if ledger
        else nullcontext((Replayer(unit, model, curve), None))
    )
    with opened as (replayer, book):
        mapping = as_record_map(channels, ct_ratios)
        return replay_all(replayer, book, dict.fromkeys(found, recorder), mapping, tap)


def required_records(paths: Iterable[str | Path]) -> list[Path]:
    if not (found := find_records(paths := list(paths))):
        raise InputError(f"There are no records in {', '.join(map(str, paths))}.")
    return found


def replay_all(
    replayer: Replayer,
    ledger: Ledger | None,
    recorders: Mapping[Path, str],
    mapping: RecordMap,
    tap: Tap | None = None,
) -> Batch:
    """`recorders` gives each record's path, and its recorder's name or an empty one."""
    design, batch = replayer.design, Batch()
    design.at_tap(design.tap if tap is None else tap)
    for by_side in mapping_json(mapping).values():
        for side in by_side:
            design.terminal(re.sub(r"(?i)\.[NV]$", "", side))  # As in the ratio of LV.N.
    pending = _Pending(replayer, ledger, batch) if ledger else None
    for path, name in track(recorders.items(), "Replaying records"):
        try:
            if pending is None:
                batch.add(replayer.replay(path, mapping, tap=tap, recorder=name))
            else:
                pending.add(path, asked_job(path, mapping, tap, name))
        except AmpturnError as error:
            batch.fail(path, error)
    if pending:
        pending.store()
    return batch


class _Pending:
    """Records that are computed and wait to be stored together.

    A commit waits for the disk, which takes as long as replaying a short record.
    """

    def __init__(self, replayer: Replayer, ledger: Ledger, batch: Batch) -> None:
        self._replayer, self._ledger, self._batch = replayer, ledger, batch
        self._prepared: dict[Path, Prepared] = {}
        self._since = time.monotonic()
        self._busy: LedgerBusyError | None = None

    def add(self, path: Path, asked: Job) -> None:
        if self._busy:  # One long wait is enough.
            raise self._busy
        try:
            self._prepared[path] = self._replayer.prepare(self._ledger, asked)
        except LedgerBusyError as error:
            self._busy = error
            raise
        if time.monotonic() - self._since > STORE_EVERY_S:
            self.store()

    def store(self) -> None:
        """In one transaction. No record is reported as stored before that has ended."""
        group, self._prepared = self._prepared, {}
        filed: dict[Path, Replay | AmpturnError] = {}
        try:
            if self._busy:
                raise self._busy
            with self._ledger.transaction(write=any(p.filing.writes for p in group.values())):
                filed = {path: self._file(prepared) for path, prepared in group.items()}
        except LedgerError as error:
            self._busy = error if isinstance(error, LedgerBusyError) else None
            filed = dict.fromkeys(group, error)
        for path, result in filed.items():
            if isinstance(result, Replay):
                self._batch.add(result)
            else:
                self._batch.fail(path, result)
        self._since = time.monotonic()

    def _file(self, prepared: Prepared) -> Replay | AmpturnError:
        try:
            return self._replayer.file(self._ledger, prepared)
        except LedgerError:
            raise
        except AmpturnError as error:
            return error
