"""Whether a last row without a line end is whole, or may have been cut inside a number."""

import re
from collections.abc import Sequence

ROWS_COMPARED = 200
"""Enough that numbers of free length will not all share one by chance."""
LEFT_OUT = "The last row has no line end and may be cut inside a number, so it is left out."

_FRACTION_AT_END = re.compile(r"\.\d+(?:e[-+]\d+)?$", re.IGNORECASE)
_STATUS_AT_END = re.compile(r"[\s;,|][01]\s*$")
_SHAPE = str.maketrans("123456789-", "000000000+")


def is_whole(last: str, before: Sequence[str], ends_in_status: bool) -> bool:
    """Whether it has the cells of the rows before, and ends as they all do in a way that a cut
    would have changed: in a status, a quote, a separator or a fixed number of decimals.

    >>> before = ["0.0,10.25", "0.1,-9.50"]
    >>> is_whole("0.2,3.75", before, False), is_whole("0.2,3.7", before, False)
    (True, False)
    """
    if not before:
        return False
    separator = next((mark for mark in ";\t|," if mark in before[-1]), " ")
    rows = [*before[-ROWS_COMPARED:], last]
    if _cell_count(last, separator) != _cell_count(before[-1], separator):
        return False
    if ends_in_status and all(_STATUS_AT_END.search(row) for row in rows):
        return True
    endings = {_ending(row, separator) for row in rows}
    return len(endings) == 1 and endings != {""}


def _cell_count(row: str, separator: str) -> int:
    return len(row.split(None if separator == " " else separator))


def _ending(row: str, separator: str) -> str:
    """What marks the end of a row's last cell; '' if nothing does."""
    row = row.rstrip(" ")
    if row.endswith(separator):
        # The last cell of a cut row is empty too, but then those above it are not.
        return separator
    if row.endswith('"'):
        return '"' if row.count('"') % 2 == 0 else ""
    fraction = _FRACTION_AT_END.search(row if separator == "," else row.replace(",", "."))
    return fraction[0].translate(_SHAPE) if fraction else ""
