"""Replay files and whole folders, into a ledger if there is one. A bad file stops only itself."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ampturn.design.parts import Tap
from ampturn.errors import AmpturnError, InputError
from ampturn.mechanics.fatigue import SNCurve
from ampturn.progress import track
from ampturn.records.channels import ChannelMap
from ampturn.records.reading import find_records
from ampturn.studies.history import recording
from ampturn.studies.replay.study import Replay, Replayer, peak_hoop_mpa
from ampturn.studies.unit import Unit, checked_design, open_unit


@dataclass
class Batch:
    records: list[dict[str, Any]] = field(default_factory=list)
    """Each record's result, as JSON data."""
    failures: list[dict[str, str]] = field(default_factory=list)
    worst: Replay | None = None
    """The record with the highest hoop stress, in full."""

    @property
    def has_failed_check(self) -> bool:
        return any(record["verdict"] == "fail" for record in self.records)

    def add(self, replay: Replay) -> None:
        self.records.append(replay.to_json())
        if not self.worst or peak_hoop_mpa(self.records[-1]) > peak_hoop_mpa(
            self.worst.entry.outcome.summary
        ):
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
    channels: ChannelMap | None = None,
    *,
    ct_ratios: Mapping[str, float] | None = None,
    ledger: str | Path | None = None,
    model: str | None = None,
    tap: Tap | None = None,
    curve: Mapping[str, float] | None = None,
) -> Batch:
    """`curve` holds the fields of `SNCurve` that differ from the ledger's, or from the default."""
    paths, batch = list(paths), Batch()
    if not (found := find_records(paths)):
        raise InputError(f"There are no records in {', '.join(map(str, paths))}.")
    checked_design(unit := open_unit(unit))
    opened = (
        recording(ledger, unit, model, curve)
        if ledger
        else nullcontext((Replayer(unit, model, SNCurve(**curve or {})), None))
    )
    with opened as (replayer, book):
        replayer.design.at_tap(replayer.design.tap if tap is None else tap)
        for side in (*(channels or ()), *(ct_ratios or ())):
            replayer.design.terminal(side)
        for path in track(found, "Replaying records"):
            try:
                batch.add(
                    replayer.replay(path, channels, ct_ratios=ct_ratios, tap=tap, ledger=book)
                )
            except AmpturnError as error:
                batch.failures.append({"record": str(path), "error": str(error)})
    return batch
