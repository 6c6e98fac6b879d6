"""Replay files and whole folders, into a ledger if there is one. A bad file stops only itself."""

import re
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
from ampturn.studies.replay.mapping import as_record_map, mapping_json
from ampturn.studies.replay.merged import has_failed, seriousness
from ampturn.studies.replay.study import Replay, Replayer
from ampturn.studies.unit import Unit, checked_design, open_unit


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
    busy: LedgerBusyError | None = None
    for path, name in track(recorders.items(), "Replaying records"):
        try:
            if busy:  # One long wait is enough.
                raise busy
            batch.add(replayer.replay(path, mapping, tap=tap, ledger=ledger, recorder=name))
        except LedgerError as error:
            busy = error if isinstance(error, LedgerBusyError) else None
            batch.to_retry.append(path)
            batch.failures.append({"record": str(path), "error": f"{path} is not stored. {error}"})
        except AmpturnError as error:
            batch.failures.append({"record": str(path), "error": str(error)})
    return batch
