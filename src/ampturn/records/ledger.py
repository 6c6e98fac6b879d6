"""The ledger of one unit's events: a SQLite file in which each event stands once.

An event keeps its line currents as recorded, so its result can be computed afresh. Each change is
one transaction, so a killed writer leaves no trace and two writers take turns. SQLite notices no
change within a value, so each row carries a checksum.
"""

import io
import json
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from datetime import datetime
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np

from ampturn.errors import InputError
from ampturn.records.channels import LineCurrents
from ampturn.results import Array

VERSION = 1
_APPLICATION_ID = int.from_bytes(b"AMPT")
_PATIENCE_S = 120
_SCHEMA = (
    """CREATE TABLE basis (
        id INTEGER PRIMARY KEY CHECK (id = 1), settings TEXT NOT NULL, seal INTEGER NOT NULL)""",
    """CREATE TABLE events (
        id INTEGER PRIMARY KEY, digest TEXT NOT NULL UNIQUE, start TEXT, samples INTEGER NOT NULL,
        peak_a REAL NOT NULL, recorder TEXT NOT NULL, origin TEXT NOT NULL,
        basis TEXT NOT NULL, summary TEXT NOT NULL, damage BLOB NOT NULL, seal INTEGER NOT NULL)""",
    """CREATE TABLE waveforms (
        id INTEGER PRIMARY KEY REFERENCES events, currents BLOB NOT NULL, seal INTEGER NOT NULL)""",
    "CREATE INDEX by_size ON events (samples, peak_a)",
    "CREATE INDEX by_recorder ON events (recorder, start)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
)


@dataclass(frozen=True, eq=False)
class Outcome:
    """What an event did to the unit."""

    basis: str
    """Names the design, model and S-N curve that it was computed with."""
    summary: dict[str, Any]
    damage: Array
    """Miner's sum of each flat disk."""


@dataclass(frozen=True, eq=False)
class Entry:
    digest: str
    start: datetime | None
    recorder: str
    """Names the device and its channels, so that its mapping can be used again."""
    origin: dict[str, Any]
    """The file, the station, the mapping, the tap and the notes on the file."""
    outcome: Outcome
    number: int = 0


class Ledger:
    """An open ledger, for one thread. Use it in a `with` block."""

    def __init__(self, path: str | Path, create: bool = False) -> None:
        self.path = Path(path)
        if not create and not self.path.is_file():
            raise InputError(f"There is no ledger at {path}. `ampturn replay --ledger` starts one.")
        with self._explained():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(self.path, timeout=_PATIENCE_S, isolation_level=None)
        try:
            self._check_or_create(create)
        except BaseException:
            self._db.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    @contextmanager
    def transaction(self, write: bool = True) -> Iterator[None]:
        """All or nothing. One within another joins the outer one."""
        with self._explained():
            if self._db.in_transaction:
                yield
                return
            self._db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            with self._db:
                yield

    @property
    def settings(self) -> dict[str, Any] | None:
        """The design, model and S-N curve that results should follow; None in a new ledger."""
        with self._explained():
            row = self._db.execute("SELECT * FROM basis").fetchone()
            return row and json.loads(_unsealed(row)[0])

    def set_settings(self, settings: dict[str, Any]) -> None:
        with self.transaction():
            row = _sealed([json.dumps(settings)])
            self._db.execute("INSERT OR REPLACE INTO basis VALUES (1, ?, ?)", row)

    def add(self, entry: Entry, lines: LineCurrents) -> tuple[int, str]:
        """The event's number, and whether it was "added", "known" or "updated".

        The same file with another mapping, CT ratio or tap replaces its event, unless it maps
        fewer sides. So does a copy that holds more of the same recording.
        """
        with self.transaction():
            query = "SELECT id, origin FROM events WHERE digest = ?"
            same_file = self._db.execute(query, [entry.digest]).fetchone()
            tap = entry.origin["tap"] if entry.origin["tap_given"] else None
            is_retapped = same_file and tap not in (None, json.loads(same_file[1])["tap"])
            for number in same_file[:1] if same_file else self._likely_copies(entry, lines):
                agree = _agree(kept := self.currents(number), lines)
                if agree and not is_retapped and _extent(lines) <= _extent(kept):
                    return number, "known"
                if agree or same_file:
                    return self._write(number, entry, lines), "updated"
            return self._write(None, entry, lines), "added"

    def entries(self) -> list[Entry]:
        """Every event: those with a date in order of time, then the others."""
        with self.transaction(write=False):
            # A damaged page can drop rows unnoticed, but then the indexes disagree with the table.
            if (fault := self._db.execute("PRAGMA integrity_check(events)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(fault.splitlines()[-1])
            rows = self._db.execute("SELECT * FROM events ORDER BY start IS NULL, start, id")
            return list(map(_entry, rows))

    def currents(self, number: int) -> LineCurrents:
        with self._explained():
            row = self._db.execute("SELECT * FROM waveforms WHERE id = ?", [number]).fetchone()
            (blob,) = _unsealed(row)
            with np.load(io.BytesIO(blob), allow_pickle=False) as arrays:
                parts: dict[str, Any] = {
                    field.name: arrays[field.name] for field in fields(LineCurrents)[:6]
                }
            plain: dict[str, Any] = {
                "sides": tuple(parts["sides"].tolist()),
                "frequency_hz": float(parts["frequency_hz"]),
            }
            return LineCurrents(**parts | plain)

    def replace_outcome(self, entry: Entry, outcome: Outcome) -> None:
        """Store a fresh result, unless another writer has changed the event meanwhile."""
        with self.transaction():
            query = "SELECT * FROM events WHERE id = ? AND origin = ?"
            if row := self._db.execute(query, [entry.number, json.dumps(entry.origin)]).fetchone():
                self._put(entry.number, [*_unsealed(row)[:-3], *_outcome_row(outcome)])

    def has_stale(self, basis: str) -> bool:
        with self._explained():
            return bool(
                self._db.execute("SELECT 1 FROM events WHERE basis != ?", [basis]).fetchone()
            )

    def known_origin(self, digest: str, recorder: str) -> dict[str, Any] | None:
        """The origin of this very event, or else of this recorder's newest."""
        query = (
            "SELECT * FROM events WHERE recorder = :recorder "
            "ORDER BY digest = :digest DESC, id DESC LIMIT 1"
        )
        with self._explained():
            row = self._db.execute(query, {"digest": digest, "recorder": recorder}).fetchone()
            return row and _entry(row).origin

    def _write(self, number: int | None, entry: Entry, lines: LineCurrents) -> int:
        row = [entry.digest, _iso(entry.start), len(lines.time_s), _peak(lines), entry.recorder]
        number = self._put(number, [*row, json.dumps(entry.origin), *_outcome_row(entry.outcome)])
        blob = [number, *_sealed([_packed(lines)])]
        self._db.execute("INSERT OR REPLACE INTO waveforms VALUES (?, ?, ?)", blob)
        return number

    def _put(self, number: int | None, values: Sequence[Any]) -> int:
        statement = f"INSERT OR REPLACE INTO events VALUES (?{', ?' * 10})"
        return self._db.execute(statement, [number, *_sealed(values)]).lastrowid or 0

    def _likely_copies(self, entry: Entry, lines: LineCurrents) -> list[int]:
        """Events that may be this recording in another format, or cut at another length."""
        same_size = (
            "SELECT id FROM events WHERE samples = :samples "
            "AND peak_a BETWEEN 0.999 * :peak AND 1.001 * :peak "
            "AND coalesce(abs(julianday(start) - julianday(:start)) < 2e-8, 1) "  # 2 ms, or no date
            "ORDER BY abs(peak_a - :peak) LIMIT 4"
        )
        same_start = (
            "SELECT id FROM events WHERE recorder = :recorder AND start IS :start "
            "AND samples != :samples ORDER BY id DESC LIMIT 4"
        )
        known: dict[str, Any] = {"samples": len(lines.time_s), "peak": _peak(lines)}
        known |= {"start": _iso(entry.start), "recorder": entry.recorder}
        return [
            row[0] for query in (same_size, same_start) for row in self._db.execute(query, known)
        ]

    def _check_or_create(self, create: bool) -> None:
        with self.transaction(write=create):
            (owner,), (version,), (tables,) = (
                self._db.execute(query).fetchone()
                for query in (
                    "PRAGMA application_id",
                    "PRAGMA user_version",
                    "SELECT count(*) FROM sqlite_master",
                )
            )
            if create and not tables and not owner:
                for statement in _SCHEMA:
                    self._db.execute(statement)
            elif owner != _APPLICATION_ID:
                raise InputError(f"{self.path} is not an ampturn ledger. Name another file.")
            elif version > VERSION:
                raise InputError(
                    f"{self.path} is a ledger of version {version}, but this ampturn reads up to "
                    f"{VERSION}. Upgrade ampturn."
                )
            else:
                self._check_tables()

    def _check_tables(self) -> None:
        """A view or a trigger would run the file's own SQL. A user's extra index does no harm."""
        query = "SELECT sql FROM sqlite_master WHERE type != 'index' AND name NOT LIKE 'sqlite_%'"
        ours = {statement for statement in _SCHEMA if statement.startswith("CREATE TABLE")}
        if {sql for (sql,) in self._db.execute(query)} != ours:
            raise sqlite3.DatabaseError("its tables are not a ledger's")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (sqlite3.OperationalError, OSError) as error:
            raise InputError(
                f"Cannot use the ledger {self.path}: {error}. It keeps all that it held; check the "
                "path, the permissions and the free space."
            ) from error
        except (sqlite3.Error, ValueError, TypeError, LookupError, EOFError, BadZipFile) as error:
            raise InputError(
                f"{self.path} is damaged, or is not an ampturn ledger ({error}). "
                "Restore it from a backup, or replay the records into a new one."
            ) from error


def _sealed(values: Sequence[Any]) -> list[Any]:
    """The values, then their checksum."""
    seal = 0
    for value in values:
        seal = zlib.crc32(value if isinstance(value, bytes) else str(value).encode(), seal)
    return [*values, seal]


def _unsealed(row: Sequence[Any]) -> Sequence[Any]:
    """The values between a row's id and its checksum."""
    if _sealed(row[1:-1])[-1] != row[-1]:
        raise sqlite3.DatabaseError(f"row {row[0]} is not as it was written")
    return row[1:-1]


def _entry(row: Sequence[Any]) -> Entry:
    digest, start, _, _, recorder, origin, basis, summary, damage = _unsealed(row)
    outcome = Outcome(basis, json.loads(summary), np.frombuffer(damage, "<f8"))
    start = start and datetime.fromisoformat(start)
    return Entry(digest, start, recorder, json.loads(origin), outcome, row[0])


def _iso(start: datetime | None) -> str | None:
    return start.isoformat(timespec="microseconds") if start else None


def _peak(lines: LineCurrents) -> float:
    return float(np.nan_to_num(np.fmax.reduce(np.abs(lines.values_a), axis=None)))


def _outcome_row(outcome: Outcome) -> tuple[str, str, bytes]:
    return outcome.basis, json.dumps(outcome.summary), outcome.damage.astype("<f8").tobytes()


def _packed(lines: LineCurrents) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, **{field.name: getattr(lines, field.name) for field in fields(lines)[:6]})
    return buffer.getvalue()


def _extent(lines: LineCurrents) -> tuple[int, int]:
    return len(lines.time_s), len(lines.sides)


def _agree(first: LineCurrents, second: LineCurrents) -> bool:
    """Whether they have currents in common, all equal to within the rounding of their files."""
    sides = [side for side in first.sides if side in second.sides]
    samples = min(len(first.time_s), len(second.time_s))

    def common(lines: LineCurrents) -> tuple[Array, Array]:
        by_side = np.arange(len(lines.step_a)).reshape(len(lines.sides), -1)
        columns = by_side[[lines.sides.index(side) for side in sides]].ravel()
        return lines.values_a[:samples, columns], lines.step_a[columns]

    (ours, our_step), (theirs, their_step) = common(first), common(second)
    allowed = 0.51 * (our_step + their_step) + 1e-5 * _peak(second)
    return bool(sides) and not (np.abs(ours - theirs) > allowed).any()
