"""The tables of a ledger, and its entries and changes as their rows.

SQLite notices no change within a value, so each row ends in a checksum.
"""

import json
import sqlite3
import zlib
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np

from ampturn.records.ledger.entries import Change, Entry, Outcome, seconds_of

BASIS = """CREATE TABLE basis (
        id INTEGER PRIMARY KEY CHECK (id = 1), settings TEXT NOT NULL, seal INTEGER NOT NULL)"""
RECORDS = """CREATE TABLE records (
        id INTEGER PRIMARY KEY, content BLOB NOT NULL, seal INTEGER NOT NULL)"""
# The columns before `state` repeat parts of it and of the summary, for searching.
ENTRIES = """CREATE TABLE entries (
        id INTEGER PRIMARY KEY, event INTEGER NOT NULL, digest TEXT NOT NULL, start_s REAL,
        has_zone INTEGER NOT NULL, samples INTEGER NOT NULL, peak_a REAL NOT NULL,
        recorder TEXT NOT NULL, source TEXT NOT NULL, current_pu REAL NOT NULL, taught INTEGER,
        rise_a TEXT NOT NULL, basis TEXT NOT NULL, state TEXT NOT NULL, summary TEXT NOT NULL,
        damage BLOB NOT NULL, seal INTEGER NOT NULL)"""
CHANGES = """CREATE TABLE changes (
        id INTEGER PRIMARY KEY, change TEXT NOT NULL, seal INTEGER NOT NULL)"""
INDEXES = (
    "CREATE INDEX entry_by_event ON entries (event)",
    "CREATE INDEX entry_by_digest ON entries (digest)",
    "CREATE INDEX entry_by_teaching ON entries (recorder, taught)",
    """CREATE INDEX entry_by_start ON entries (
        start_s, has_zone, samples, peak_a, recorder, source, current_pu)""",
)
PUT_ENTRY = f"INSERT OR REPLACE INTO entries VALUES (?{', ?' * 16})"


def sealed(values: Sequence[Any]) -> list[Any]:
    """The values, then their checksum."""
    seal = 0
    for value in values:
        seal = zlib.crc32(value if isinstance(value, bytes) else str(value).encode(), seal)
    return [*values, seal]


def unsealed(row: Sequence[Any]) -> Sequence[Any]:
    """The values between a row's id and its checksum."""
    if sealed(row[1:-1])[-1] != row[-1]:
        raise sqlite3.DatabaseError(f"row {row[0]} is not as it was written")
    return row[1:-1]


def entry_row(entry: Entry) -> list[Any]:
    start, outline, outcome = entry.start, entry.outline, entry.outcome
    values = [
        entry.event,
        entry.digest,
        seconds_of(start) if start else None,
        int(bool(start and start.tzinfo)),
        outline["samples"],
        float(outline["peak_a"]),
        entry.recorder,
        entry.source,
        float(np.nan_to_num(outcome.summary["current_pu"])),
        entry.taught,
        json.dumps(outline["rise_a"]),
        outcome.basis,
        json.dumps(entry.state()),
        json.dumps(outcome.summary),
        outcome.damage.astype("<f8").tobytes(),
    ]
    return [entry.number, *sealed(values)]


def entry_of(row: Sequence[Any]) -> Entry:
    basis, state, summary, damage = unsealed(row)[-4:]
    outcome = Outcome(basis, json.loads(summary), np.frombuffer(damage, "<f8"))
    return Entry.of_state(row[0], json.loads(state), outcome)


def change_row(change: Change) -> list[Any]:
    def snapshot(entry: Entry) -> list[Any]:
        found = {key: entry.outcome.summary[key] for key in ("event", "verdict", "utilisation")}
        return [entry.number, entry.state(), found]

    content = vars(change) | {
        "time": change.time.isoformat(),
        "before": list(map(snapshot, change.before)),
        "after": list(map(snapshot, change.after)),
    }
    return [change.number, *sealed([json.dumps(content)])]


def change_of(row: Sequence[Any]) -> Change:
    content = json.loads(unsealed(row)[0])
    for side in ("before", "after"):
        content[side] = [
            Entry.of_state(number, state, Outcome("", found, np.empty(0)))
            for number, state, found in content[side]
        ]
    return Change(**content | {"time": datetime.fromisoformat(content["time"])})
