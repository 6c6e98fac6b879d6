"""Reading and writing a ledger's entries. No record and no change is ever deleted."""

import json
import math
import sqlite3
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from ampturn.errors import InputError
from ampturn.records.ledger import format_1, packing, rows
from ampturn.records.ledger.copies import is_report
from ampturn.records.ledger.database import Database
from ampturn.records.ledger.entries import Action, Change, Entry, in_order_of_time, seconds_of
from ampturn.records.record import Record

ZONE_STEP_S, WIDEST_ZONE_S = 900, 14 * 3600
"""Every time zone lies a whole number of quarter hours from UTC, and at most 14 hours."""
MAX_REASON_LENGTH = 1000

_SAME_START_S = 0.002
"""Some formats round a start to the millisecond."""
_CANDIDATES = 6
"""Of the entries that are most like a record, so many have their samples compared."""
_NEAR_IN_TIME = "(start_s BETWEEN :earliest AND :latest OR start_s IS NULL)"
# A copy starts at the same instant; or a zone away, if only one of the two files states its zone.
_SAME_START = f"""{_NEAR_IN_TIME} AND coalesce(
    abs(start_s - :start - (has_zone != :has_zone) * {ZONE_STEP_S}
        * round((start_s - :start) / {ZONE_STEP_S})) < {_SAME_START_S}, 1)"""


class Ledger(Database):
    """An open ledger, for one thread. Use it in a `with` block."""

    @property
    def settings(self) -> dict[str, Any] | None:
        """The design, model and S-N curve that results should follow; None in a new ledger."""
        with self.using() as db:
            row = db.execute("SELECT * FROM basis").fetchone()
            return row and json.loads(rows.unsealed(row)[0])

    def set_settings(self, settings: dict[str, Any]) -> None:
        with self.using(write=True) as db:
            row = rows.sealed([json.dumps(settings)])
            db.execute("INSERT OR REPLACE INTO basis VALUES (1, ?, ?)", row)

    def entries(self) -> list[Entry]:
        """Every recording, removed or not: those with a date in order of time, then the others."""
        with self.using() as db:
            # A damaged page can drop rows unnoticed, but then the indexes disagree with the table.
            if (fault := db.execute("PRAGMA integrity_check(entries)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(fault.splitlines()[-1])
            return sorted(self._where("1"), key=in_order_of_time)

    def entry(self, number: int) -> Entry:
        if 0 < number < 2**63 and (found := self._where("id = ?", [number])):
            return found[0]
        raise InputError(f"{self.path} has no event {number}. `ampturn history` lists them.")

    def recordings(self, entry: Entry) -> list[Entry]:
        """All of this entry's event, in order of number."""
        return self._where("event = ? ORDER BY id", [entry.event])

    def stale(self, basis: str) -> list[Entry]:
        return self._where("basis != ?", [basis])

    def record(self, entry: Entry) -> Record:
        with self.using() as db:
            row = db.execute("SELECT * FROM records WHERE id = ?", [entry.record_id]).fetchone()
            (content,) = rows.unsealed(row)
            if packing.is_packed(content):
                return packing.unpacked(content)
            return format_1.record_of(entry, content)

    def keep(self, record: Record, entry: Entry) -> Entry:
        """Store the record. Returns the entry, which now points to it."""
        row = rows.sealed([packing.packed(packing.as_kept(record, entry.mapping))])
        with self.using(write=True) as db:
            record_id = db.execute("INSERT INTO records VALUES (NULL, ?, ?)", row).lastrowid
        return replace(entry, record_id=record_id or 0)

    def add(self, entry: Entry, record: Record) -> Entry:
        """As an event of its own. Returns the entry with its number."""
        with self.transaction():
            number = self._next("id", "entries")
            entry = replace(self.keep(record, entry), number=number, event=number)
            self._put(entry)
        return entry

    def replace_outcome(self, entry: Entry) -> None:
        """Store a fresh result, unless another writer has changed the recording meanwhile."""
        with self.transaction():
            if self.entry(entry.number).state() == entry.state():
                self._put(entry)

    def change(
        self,
        action: Action,
        subject: int,
        after: Sequence[Entry],
        reason: str = "",
        undoes: int | None = None,
        notes: Sequence[str] = (),
    ) -> Change:
        """Replace these entries, and log what they were."""
        if len(reason) > MAX_REASON_LENGTH:
            raise InputError(
                f"The reason has {len(reason)} characters; the limit is {MAX_REASON_LENGTH}."
            )
        with self.using(write=True) as db:
            before = [self.entry(entry.number) for entry in after]
            number, now = self._next("id", "changes"), datetime.now(UTC).replace(microsecond=0)
            change = Change(
                number, now, action, subject, reason, before, list(after), undoes, list(notes)
            )
            db.execute("INSERT INTO changes VALUES (?, ?, ?)", rows.change_row(change))
            for entry in after:
                self._put(entry)
        return change

    def changes(self) -> list[Change]:
        with self.using() as db:
            return list(map(rows.change_of, db.execute("SELECT * FROM changes ORDER BY id")))

    def next_teaching(self, recorder: str) -> int:
        return self._next("taught", "entries WHERE recorder = ?", [recorder])

    def teacher(self, recorder: str) -> Entry | None:
        """The entry with the latest mapping that a user gave for this recorder.

        It is a removed one only if that was a correction: every mapping before it is a mistake.
        """
        query = "SELECT * FROM entries WHERE recorder = ? AND taught NOTNULL ORDER BY taught DESC"
        with self.using() as db:
            taught = map(rows.entry_of, db.execute(query, [recorder]))
            return next((e for e in taught if e.is_remapped or not e.is_removed), None)

    def likely_copies(self, record: Record, outline: dict[str, Any], recorder: str) -> list[Entry]:
        """Entries that may hold this very recording: in another format, or at another length."""
        known = _times(record.start) | outline | {"recorder": recorder, "digest": record.digest}
        # A report that is cut short may lack its start, and the ratios that tell its recorder.
        known["relay"] = record.device if is_report(record) else None
        is_same_relay = ":relay NOTNULL AND json_extract(state, '$.origin.device') = :relay"
        same_length = (
            f"SELECT id FROM entries WHERE {_SAME_START} AND samples = :samples "
            f"ORDER BY abs(peak_a - :peak_a) LIMIT {_CANDIDATES}"
        )
        other_length = (
            f"SELECT id, rise_a FROM entries WHERE {_SAME_START} AND samples != :samples "
            f"AND (recorder = :recorder OR start_s - :start NOTNULL OR ({is_same_relay})) "
            "ORDER BY id DESC"
        )

        def unlikeness(row: tuple[int, str]) -> float:
            pairs = zip(json.loads(row[1]), outline["rise_a"], strict=False)
            return max((abs(a - b) / (a + b or 1) for a, b in pairs), default=0)

        with self.using() as db:
            found = [
                *db.execute("SELECT id FROM entries WHERE digest = :digest", known),
                *db.execute(same_length, known),
                *sorted(db.execute(other_length, known), key=unlikeness)[:_CANDIDATES],
            ]
            return [self.entry(number) for number in dict.fromkeys(row[0] for row in found)]

    def likely_witnesses(self, entry: Entry, within_s: float) -> list[Entry]:
        """Entries from other recorders that may hold the same fault.

        They start `within_s` of it, give or take whole zones; or one of the two has no date.
        """
        known = _times(entry.start, within_s) | {
            "source": entry.source,
            "current_pu": entry.outcome.summary["current_pu"],
            "within_s": within_s,
        }
        apart_s = "abs(start_s - :start)"
        query = (
            f"SELECT id FROM entries WHERE {_NEAR_IN_TIME} AND source != :source AND coalesce("
            f"abs({apart_s} - {ZONE_STEP_S} * round({apart_s} / {ZONE_STEP_S})) < :within_s, 1) "
            f"ORDER BY coalesce({apart_s} >= :within_s, 1), abs(current_pu - :current_pu) "
            f"LIMIT {2 * _CANDIDATES}"
        )
        with self.using() as db:
            return [self.entry(number) for (number,) in db.execute(query, known).fetchall()]

    def _where(self, condition: str, values: Sequence[Any] = ()) -> list[Entry]:
        with self.using() as db:
            found = db.execute(f"SELECT * FROM entries WHERE {condition}", values)
            return list(map(rows.entry_of, found))

    def _next(self, column: str, table: str, values: Sequence[Any] = ()) -> int:
        with self.using() as db:
            return (db.execute(f"SELECT max({column}) FROM {table}", values).fetchone()[0] or 0) + 1

    def _put(self, entry: Entry) -> None:
        with self.using(write=True) as db:
            db.execute(rows.PUT_ENTRY, rows.entry_row(entry))


def _times(start: datetime | None, slack_s: float = _SAME_START_S) -> dict[str, Any]:
    if start is None:
        return {"start": None, "has_zone": False, "earliest": -math.inf, "latest": math.inf}
    start_s, reach_s = seconds_of(start), WIDEST_ZONE_S + slack_s
    return {
        "start": start_s,
        "has_zone": start.tzinfo is not None,
        "earliest": start_s - reach_s,
        "latest": start_s + reach_s,
    }
