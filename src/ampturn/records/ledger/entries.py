"""What a ledger holds: an entry for each recording, and a log of the changes to them."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from typing import Any, Literal

import numpy as np

from ampturn.design.parts import Tap
from ampturn.records.analysis.events import Kind
from ampturn.records.channels import RecordMap
from ampturn.records.record import Channel, Record
from ampturn.results import Array

Action = Literal["remove", "restore", "reclassify", "remap", "complete", "merge", "split", "undo"]

_RISE_SAMPLES = (4 * 1.5 ** np.arange(48)).astype(int)
"""The lengths at which an outline notes the peak so far."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """What an event did to the unit."""

    basis: str
    """Names the design, model and S-N curves that it was computed with."""
    summary: dict[str, Any]
    damage: Array
    """Miner's sum of each flat disk."""


@dataclass(frozen=True, eq=False)
class Entry:
    """One recording. Those with the same `event` saw one fault."""

    digest: str
    start: datetime | None
    recorder: str
    """Names the device and its channels, so that its mapping can be used again."""
    origin: dict[str, Any]
    """The file, the station, the mapping, the tap and the notes on the file."""
    outcome: Outcome
    outline: dict[str, Any] = field(default_factory=dict)
    """Enough of the samples to find their copies without reading them all."""
    number: int = 0
    event: int = 0
    """The lowest number among the recordings of its event."""
    record_id: int = 0
    kind: Kind | None = None
    """What a user says that it was."""
    is_removed: bool = False
    taught: int | None = None
    """Rises with each mapping that a user gives. None where it was inherited or read from names."""
    is_remapped: bool = False

    @property
    def mapping(self) -> RecordMap:
        return RecordMap(**{f.name: self.origin.get(f.name, {}) for f in fields(RecordMap)})

    @property
    def given_tap(self) -> Tap | None:
        tap = self.origin["tap"] if self.origin["tap_given"] else None
        return tuple(tap) if isinstance(tap, list) else tap

    @property
    def is_anonymous(self) -> bool:
        """Whether nothing but its headings tells its recorder from another."""
        return not any(self.origin.get(key) for key in ("station", "device", "recorder"))

    @property
    def has_only_currents(self) -> bool:
        """Whether it comes from format 1, which kept the mapped currents in place of the record."""
        return "mapped_as" in self.outline

    @property
    def source(self) -> str:
        """Recordings that share this may come from one recorder, so they are never one fault."""
        length = self.outline["samples"] if self.is_anonymous else None
        rate = f"{self.outline['rate_hz']:.3g}"
        return _hashed([self.recorder, sorted(self.origin["channels"]), rate, length])

    def state(self) -> dict[str, Any]:
        """All but its number and its outcome, as JSON data."""
        names = (f.name for f in fields(self) if f.name not in ("outcome", "number"))
        state = {name: getattr(self, name) for name in names}
        return state | {"start": self.start and self.start.isoformat()}

    @classmethod
    def of_state(cls, number: int, state: dict[str, Any], outcome: Outcome) -> Entry:
        start = state["start"] and datetime.fromisoformat(state["start"])
        parts: dict[str, Any] = {**state, "start": start}
        return cls(**parts, number=number, outcome=outcome)


@dataclass(frozen=True, eq=False)
class Change:
    """One correction, with what it replaced."""

    number: int
    time: datetime
    action: Action
    subject: int
    """The recording that it was asked of."""
    reason: str
    before: list[Entry]
    """Their outcomes keep only the kind of event, the verdict and the utilisation."""
    after: list[Entry]
    undoes: int | None = None
    notes: list[str] = field(default_factory=list)
    """What its entries do not tell: the change that it took back, or a merge that followed."""

    @property
    def numbers(self) -> list[int]:
        return [entry.number for entry in self.after]


def standing(changes: Sequence[Change]) -> list[Change]:
    """Those that no undo has taken back."""
    undone = {change.undoes for change in changes}
    return [c for c in changes if c.action != "undo" and c.number not in undone]


def seconds_of(start: datetime) -> float:
    """Since 1970. A time without a zone is taken as UTC, so that all times can be compared."""
    return (start if start.tzinfo else start.replace(tzinfo=UTC)).timestamp()


def in_order_of_time(entry: Entry) -> tuple[bool, float, int]:
    """A key for sorting: those without a date come last."""
    return entry.start is None, seconds_of(entry.start) if entry.start else 0, entry.number


def current_channels(record: Record) -> list[Channel]:
    return [channel for channel in record.channels if channel.unit in ("A", "")]


def outline_of(record: Record) -> dict[str, Any]:
    size = np.zeros(len(record.time_s))
    for channel in current_channels(record):
        np.fmax(size, np.abs(channel.values), out=size)
    peak_so_far = np.maximum.accumulate(size)
    steps_s = np.diff(record.time_s[:100])
    return {
        "samples": len(size),
        "rate_hz": float(1 / np.median(steps_s)) if len(steps_s) else 0.0,
        "peak_a": float(peak_so_far[-1]),
        # A file that was cut short may be wrong in its last sample, so that one is left out.
        "rise_a": peak_so_far[_RISE_SAMPLES[len(size) > _RISE_SAMPLES] - 1].tolist(),
    }


def recorder_of(record: Record, name: str = "") -> str:
    """A mapping and its CT ratios carry over only to a file of the same channels and scales.

    `name` tells apart recorders whose files name neither a station nor a device.
    """
    channels = [(c.name, c.unit, c.ratio, c.is_stored_primary) for c in record.channels]
    station = record.station if record.station or record.device else name
    return _hashed([station, record.device, *channels])


def _hashed(labels: list[Any]) -> str:
    return hashlib.sha256(json.dumps(labels).encode()).hexdigest()[:16]
