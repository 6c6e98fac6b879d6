"""A ledger's SQLite file: its format, its transactions and its locks.

Each change is one transaction, so a killed writer leaves no trace and two writers take turns.
"""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

from ampturn.errors import AmpturnError, InputError
from ampturn.progress import waiting
from ampturn.records.ledger import format_1, rows

VERSION = 2
PATIENCE_S = 120
"""For another program's lock: longer than any transaction of ours takes."""

_APPLICATION_ID = int.from_bytes(b"AMPT")
_TABLES = (rows.BASIS, rows.RECORDS, rows.ENTRIES, rows.CHANGES)
_TRY_S = 0.1
"""Python sees Ctrl-C only between SQLite's calls, so each waits no longer than this."""
_QUIET_S = 0.5
"""Another writer's turn ends sooner, and is not worth a message."""


class LedgerError(InputError):
    """The ledger failed, not the record: the same record may succeed later."""


class LedgerBusyError(LedgerError):
    """Another program holds the ledger."""


class Database:
    """An open ledger's file, for one thread. Use it in a `with` block."""

    def __init__(self, path: str | Path, create: bool = False) -> None:
        self.path, self._may_create = Path(path), create
        if not create and not self.path.is_file():
            raise LedgerError(
                f"There is no ledger at {path}. `ampturn replay --ledger` starts one."
            )
        with self._explained():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(self.path, timeout=_TRY_S, isolation_level=None)
        self._checked_schema: int | None = None
        try:
            with self.transaction(write=create):
                pass
        except BaseException:
            self._db.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    @contextmanager
    def transaction(self, write: bool = True) -> Iterator[None]:
        """All or nothing. One within another joins the outer one.

        The first that writes to a ledger of format 1 migrates it too.
        """
        if self._db.in_transaction:
            yield
            return
        try:
            with self._explained():
                schema = self._begin(write)
                # SQLite counts the changes to a file's tables, by us or by anyone else.
                if schema != self._checked_schema or (write and self._version() < VERSION):
                    self._prepare(write)
            yield
            with self._explained():
                schema = self._db.execute("PRAGMA main.schema_version").fetchone()[0]
                self._db.execute("COMMIT")
                self._checked_schema = schema
        finally:
            if self._db.in_transaction:
                self._checked_schema = None
                self._db.rollback()

    @contextmanager
    def using(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        """A transaction in which any failure is the file's."""
        with self.transaction(write), self._explained():
            yield self._db

    def _begin(self, write: bool) -> int:
        """Take the lock, for the whole transaction. Returns the count of changes to the tables."""
        since = time.monotonic()
        while True:
            try:
                self._db.execute("BEGIN EXCLUSIVE" if write else "BEGIN")
                self._db.execute("SELECT count(*) FROM main.sqlite_master").fetchone()
                return self._db.execute("PRAGMA main.schema_version").fetchone()[0]
            except sqlite3.OperationalError as error:
                self._db.rollback()
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                    raise
            waited_s = time.monotonic() - since
            if waited_s > PATIENCE_S:
                raise LedgerBusyError(
                    f"Another program has held the ledger {self.path} for {PATIENCE_S:g} s. "
                    "It keeps all that it held; close that program, and try again."
                )
            if waited_s > _QUIET_S:
                waiting(f"Waiting for another program to release the ledger {self.path}.")

    def _version(self) -> int:
        return self._db.execute("PRAGMA main.user_version").fetchone()[0]

    def _prepare(self, write: bool) -> None:
        """Check that the file is a ledger, and bring this connection to the current format."""
        db, version = self._db, self._version()
        (owner,) = db.execute("PRAGMA main.application_id").fetchone()
        (objects,) = db.execute("SELECT count(*) FROM main.sqlite_master").fetchone()
        if self._may_create and write and not objects and not owner:
            for statement in (*_TABLES, *rows.INDEXES):
                db.execute(statement)
            db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            db.execute(f"PRAGMA user_version = {VERSION}")
            return
        if owner != _APPLICATION_ID:
            raise LedgerError(f"{self.path} is not an ampturn ledger. Name another file.")
        if version > VERSION:
            raise LedgerError(
                f"{self.path} is a ledger of version {version}, but this ampturn reads up to "
                f"{VERSION}. Upgrade ampturn."
            )
        self._check_tables(set(_TABLES) if version == VERSION else format_1.TABLES)
        format_1.stop_showing(db)
        if version < VERSION and write:
            format_1.migrate(db)
            db.execute(f"PRAGMA user_version = {VERSION}")
        elif version < VERSION:
            format_1.show_as_current(db)

    def _check_tables(self, ours: set[str]) -> None:
        """A view or a trigger would run the file's own SQL. A user's extra index does no harm."""
        query = "SELECT sql FROM sqlite_master WHERE type != 'index' AND name NOT LIKE 'sqlite_%'"
        if {sql for (sql,) in self._db.execute(query)} != ours:
            raise sqlite3.DatabaseError("its tables are not a ledger's")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except AmpturnError:
            raise
        except (sqlite3.OperationalError, OSError) as error:
            raise LedgerError(
                f"Cannot use the ledger {self.path}: {error}. It keeps all that it held; check the "
                "path, the permissions and the free space."
            ) from error
        except (sqlite3.Error, ValueError, TypeError, LookupError, EOFError, BadZipFile) as error:
            raise LedgerError(
                f"{self.path} is damaged, or is not an ampturn ledger ({error}). "
                "Restore it from a backup, or replay the records into a new one."
            ) from error
