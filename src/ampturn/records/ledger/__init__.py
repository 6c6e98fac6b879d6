"""The ledger of one unit's events: a SQLite file in which each event counts once."""

from ampturn.records.ledger.book import Ledger
from ampturn.records.ledger.database import VERSION, LedgerBusyError, LedgerError
from ampturn.records.ledger.entries import Change, Entry, Outcome

__all__ = ["VERSION", "Change", "Entry", "Ledger", "LedgerBusyError", "LedgerError", "Outcome"]
