"""Ledgers of format 1, which kept each event's mapped line currents but not its record.

Their rows become entries. The stored currents are carried over byte for byte, and are read as a
record that has only the mapped channels.
"""

import io
import json
import sqlite3
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from ampturn.records.ledger import rows
from ampturn.records.ledger.entries import Entry, Outcome
from ampturn.records.record import MAX_CHANNELS, Channel, Record

TABLES = {
    rows.BASIS,
    """CREATE TABLE events (
        id INTEGER PRIMARY KEY, digest TEXT NOT NULL UNIQUE, start TEXT, samples INTEGER NOT NULL,
        peak_a REAL NOT NULL, recorder TEXT NOT NULL, origin TEXT NOT NULL,
        basis TEXT NOT NULL, summary TEXT NOT NULL, damage BLOB NOT NULL, seal INTEGER NOT NULL)""",
    """CREATE TABLE waveforms (
        id INTEGER PRIMARY KEY REFERENCES events, currents BLOB NOT NULL, seal INTEGER NOT NULL)""",
}
_DEFAULT_CURVE = {"strength_mpa": 220.0, "exponent": 9.346, "ultimate_mpa": 220.0, "scatter": 1.8}
_INHERITED = "Channels are as the ledger has them"
"""How the note begins on an event whose mapping no user gave."""
_NAMED = "Channels were chosen by their names"


def migrate(db: sqlite3.Connection) -> None:
    """Rewrite the file as format 2, within the caller's transaction."""
    for statement in (rows.RECORDS, rows.ENTRIES, rows.CHANGES, *rows.INDEXES):
        db.execute(statement)
    _convert(db)
    # Row by row, so that each copy takes the pages that the last one freed.
    for (number,) in db.execute("SELECT id FROM waveforms").fetchall():
        db.execute("INSERT INTO records SELECT * FROM waveforms WHERE id = ?", [number])
        db.execute("DELETE FROM waveforms WHERE id = ?", [number])
    db.execute("DROP TABLE waveforms")
    db.execute("DROP TABLE events")


def show_as_current(db: sqlite3.Connection) -> None:
    """Let one connection read the file as format 2, through tables that only it sees."""
    for statement in (rows.BASIS, rows.ENTRIES, rows.CHANGES):
        db.execute(statement.replace("CREATE TABLE", "CREATE TEMP TABLE"))
    db.execute("CREATE TEMP VIEW records AS SELECT * FROM main.waveforms")
    _convert(db)


def stop_showing(db: sqlite3.Connection) -> None:
    for kind, name in db.execute("SELECT type, name FROM sqlite_temp_master").fetchall():
        db.execute(f"DROP {kind} temp.{name}")


def record_of(entry: Entry, content: bytes) -> Record:
    """Channels that answer to the numbers or names by which the event was mapped."""
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        stored = dict(arrays)
    return Record(
        entry.origin["record"],
        stored["time_s"],
        tuple(_channels(stored, entry.outline["mapped_as"])),
        entry.origin["station"],
        entry.origin["device"],
        entry.start,
        float(stored["frequency_hz"]),
        tuple(entry.outline["notes"]),
    )


def _channels(stored: dict[str, Any], mapped_as: dict[str, Any]) -> Iterator[Channel]:
    channels, ratios = (
        {side.casefold(): value for side, value in mapped_as[key].items()}
        for key in ("channels", "ct_ratios")
    )
    sides = [side.casefold() for side in stored["sides"].tolist()]
    for column, (side, name) in enumerate((s, name) for s in sides for name in channels[s]):
        bare = name.removeprefix("-")
        yield Channel(
            int(bare) if bare.isdecimal() else MAX_CHANNELS + 1 + column,
            bare,
            "A",
            stored["values_a"][:, column].astype(float) * (1 if bare == name else -1),
            ratio=ratios.get(side, 1.0),
            step=float(stored["step_a"][column]),
            skew_s=float(stored["skew_s"][column]),
        )


def _convert(db: sqlite3.Connection) -> None:
    if (fault := db.execute("PRAGMA main.integrity_check(events)").fetchone()[0]) != "ok":
        raise sqlite3.DatabaseError(fault.splitlines()[-1])
    if row := db.execute("SELECT * FROM main.basis").fetchone():
        settings = json.loads(rows.unsealed(row)[0])
        if settings["curve"] == _DEFAULT_CURVE:  # Nobody chose it, so the materials now decide.
            settings["curve"] = {}
        sealed = rows.sealed([json.dumps(settings)])
        db.execute("INSERT OR REPLACE INTO basis VALUES (1, ?, ?)", sealed)
    events = db.execute("SELECT * FROM main.events").fetchall()
    db.executemany(rows.PUT_ENTRY, (rows.entry_row(_entry(row)) for row in events))


def _entry(row: tuple[Any, ...]) -> Entry:
    digest, start, samples, peak_a, recorder, origin, basis, summary, damage = rows.unsealed(row)
    number, origin = row[0], json.loads(origin)
    on_mapping = [note for note in origin["notes"] if note.startswith((_INHERITED, _NAMED))]
    outline = {
        "samples": samples,
        "rate_hz": (samples - 1) / origin["length_s"],
        "peak_a": peak_a,
        "rise_a": [],
        "mapped_as": {key: origin[key] for key in ("channels", "ct_ratios")},
        "notes": [note for note in origin["notes"] if note not in on_mapping],
    }
    outcome = Outcome(basis, json.loads(summary), np.frombuffer(damage, "<f8"))
    entry = Entry(
        digest, start and datetime.fromisoformat(start), recorder, origin, outcome, outline
    )
    is_taught = not on_mapping or (on_mapping[0].startswith(_NAMED) and origin["ct_ratios"])
    taught = number if is_taught else None
    return replace(entry, number=number, event=number, record_id=number, taught=taught)
