"""The one reader of people's tables, and a writer whose text stays text in a spreadsheet."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ampturn.errors import InputError
from ampturn.files.atomic import atomic_write
from ampturn.files.cells import (
    NOT_FINITE,
    decimal_mark,
    is_number,
    is_unit,
    split_cells,
    split_unit,
    to_number,
)
from ampturn.files.kinds import Kind
from ampturn.files.text import MAX_FILE_BYTES, read_text

__all__ = ["Table", "parse_table", "read_table", "read_text", "write_csv"]

MAX_CELLS = 100_000_000
COMMENT_MARKS = "#%"
_SEPARATORS = (";", "\t", ",", "|", " ")
_PADDING = ' \t;,|"\x1a\xa0'
_NO_CELLS = re.compile(r"$|%|#(?!N/A|[A-Z/0]+[!?])")  # A spreadsheet's error is no comment.
_SAMPLED_ROWS = 15


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of cells under an optional header. Columns count from 0."""

    source: str
    header: tuple[str, ...] | None
    """Each column's heading as typed, or None if the table has none."""
    values: NDArray[np.float64]
    """(rows, columns), with NaN where a cell is empty or holds text."""
    lines: NDArray[np.int64]
    """The line of the file that each row came from, counted from 1."""
    preamble: tuple[str, ...]
    """The titles, comments and header above the first row, as typed."""
    text: dict[int, list[str]] = field(default_factory=dict)
    """All cells of each column that holds something other than numbers and blanks."""

    @cached_property
    def names(self) -> tuple[str, ...] | None:
        """The headings without their units."""
        return self.header and tuple(split_unit(heading)[0] for heading in self.header)

    @cached_property
    def units(self) -> tuple[str, ...]:
        """Each column's unit, from `B (T)`, `B [T]`, `B in T`, `B / T` or `B_T`; else ''."""
        return tuple(split_unit(h)[1] for h in self.header or [""] * self.values.shape[1])

    def find(self, *names: str) -> int | None:
        """The first column with one of these names or headings, in any letter case."""
        wanted = {name.casefold() for name in names}
        spellings = zip(self.header or (), self.names or (), strict=True)
        return next(
            (k for k, both in enumerate(spellings) if wanted & {s.casefold() for s in both}), None
        )

    def place(self, row: int, column: int) -> str:
        """Where a cell is, for a message."""
        name = repr(self.header[column]) if self.header else column + 1
        return f"{self.source}: line {self.lines[row]}, column {name}"

    def numbers(self, column: int, *, allow_missing: bool = False) -> NDArray[np.float64]:
        """A column of finite numbers. With `allow_missing`, blanks and `NaN` come out as NaN."""
        values = self.values[:, column]
        cells = self.text.get(column)
        for row in (
            np.flatnonzero(~np.isfinite(values)).tolist() if cells or not allow_missing else ()
        ):
            cell = cells[row] if cells else ""
            if cell.casefold() not in NOT_FINITE:
                raise InputError(f"{self.place(row, column)}: {cell[:40]!r} is not a number.")
            if not allow_missing:
                raise InputError(
                    f"{self.place(row, column)}: the value is missing or not finite. "
                    "Fill it in, or remove the row."
                )
        return np.where(np.isfinite(values), values, np.nan)


def read_table(path: str | PathLike[str], max_bytes: int = MAX_FILE_BYTES) -> Table:
    """Read a table that is mostly numbers, as a person, a spreadsheet or a program saves it."""
    return parse_table(read_text(path, max_bytes), str(path))


def parse_table(text: str, source: str) -> Table:
    """Find the table in `text`. `source` names it in messages.

    >>> table = parse_table("Steel\\n\\nH (A/m);B (T)\\n10;0,5\\n20;1,25\\n", "steel.csv")
    >>> table.names, table.units, table.numbers(1).tolist(), table.lines.tolist()
    (('H', 'B'), ('A/m', 'T'), [0.5, 1.25], [4, 5])
    """
    lines = text.splitlines()
    filled = [k for k, line in enumerate(lines) if line[:1].isdigit() or _holds_cells(line)]
    try:
        separator, numeric = _shape([lines[k] for k in _sample(filled)])
        if not numeric:
            raise InputError(f"{source} holds no rows of numbers. Save it as CSV or plain text.")
        kept = _data_lines(lines, filled, separator, numeric)
        rows, line_numbers = [lines[k] for k in kept], np.add(kept, 1)
        preamble = [line for line in lines[: kept[0]] if line.strip(_PADDING)]
        values, texts = _cells(rows, line_numbers, separator, source)
        header = _header(preamble, separator, values.shape[1])
    except csv.Error as error:
        raise InputError(f"{source} is not a table: {error}. Save it as CSV.") from error
    used = [k for k in range(values.shape[1]) if k in texts or not np.isnan(values[:, k]).all()]
    used = sorted({*used, *(k for k, heading in enumerate(header or ()) if heading)})
    return Table(
        source,
        header and tuple(header[k] for k in used),
        values if len(used) == values.shape[1] else values[:, used],
        line_numbers,
        tuple(preamble),
        {new: texts[old] for new, old in enumerate(used) if old in texts},
    )


def write_csv(
    path: str | PathLike[str], kind: Kind, header: Sequence[str], rows: Iterable[Sequence[Any]]
) -> Path:
    """Write a CSV file atomically. Text that a spreadsheet would run gets a leading apostrophe."""
    with (
        atomic_write(Path(path), kind) as draft,
        draft.open("w", encoding="utf-8", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_inert, header))
        writer.writerows(map(_inert, row) for row in rows)
    return Path(path)


def _inert(cell: Any) -> Any:
    runs = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if runs and not is_number(cell) else cell


def _holds_cells(line: str) -> bool:
    return not _NO_CELLS.match(line.lstrip(_PADDING))


def _sample(filled: list[int]) -> list[int]:
    """A few lines from the later half of the file, where the titles are over."""
    later = filled[len(filled) // 2 :]
    return later[:: max(1, len(later) // _SAMPLED_ROWS)]


def _numeric_columns(line: str, separator: str) -> frozenset[int]:
    return frozenset(k for k, cell in enumerate(split_cells(line, separator)) if is_number(cell))


def _shape(sample: list[str]) -> tuple[str, frozenset[int]]:
    """The separator that leaves the most cells as numbers, and a typical row's numeric columns."""

    def merit(separator: str) -> tuple[float, bool]:
        rows = [[c for c in split_cells(line[:2000], separator) if c] for line in sample]
        cells = [cell for row in rows for cell in row]
        splits = any(separator in line.strip() for line in sample)
        return sum(map(is_number, cells)) / max(len(cells), 1), splits

    separator = max(_SEPARATORS, key=merit)
    patterns = Counter(filter(None, (_numeric_columns(line, separator) for line in sample)))
    typical = max(patterns, key=lambda p: (patterns[p], len(p)), default=frozenset())
    return separator, typical


def _data_lines(
    lines: list[str], filled: list[int], separator: str, numeric: frozenset[int]
) -> list[int]:
    """Drop titles and headings above the rows, and notes below them."""

    def numbers(n: int) -> frozenset[int]:
        return _numeric_columns(lines[filled[n]], separator) & numeric

    def is_wide(n: int) -> bool:
        return n >= 0 and len(split_cells(lines[filled[n]], separator)) > max(numeric)

    def is_flawed_row(n: int) -> bool:
        """A row with a gap or a typo must be reported, and not dropped or taken for a header."""
        if min(numeric) in numbers(n):
            return is_wide(n) or is_wide(n - 1)
        above = split_cells(lines[filled[n - 1]], separator) if n else []
        return 2 * len(numbers(n)) >= len(numeric) and sum(map(bool, above)) >= len(numeric) > 1

    first = next(n for n in range(len(filled)) if numbers(n) == numeric)
    while first and is_flawed_row(first - 1):
        first -= 1
    last = next(n for n in reversed(range(len(filled))) if numbers(n))
    return filled[first : last + 1]


def _cells(
    rows: list[str], line_numbers: NDArray[np.int64], separator: str, source: str
) -> tuple[NDArray[np.float64], dict[int, list[str]]]:
    width = len(split_cells(rows[len(rows) // 2], separator))
    if width * len(rows) > MAX_CELLS:
        raise InputError(
            f"{source} has {len(rows)} rows of {width} columns; the limit is {MAX_CELLS:,} cells. "
            "Split it, or export fewer."
        )
    mark = decimal_mark(rows, line_numbers, separator, source)
    plain = rows if mark == "." else (row.replace(",", ".") for row in rows)
    if mark == "." or (separator != "," and not any("." in row for row in rows)):
        # Blanks, text or ragged rows fail here, and the slow way finds out which.
        with suppress(ValueError):
            delimiter = None if separator == " " else separator
            values = np.loadtxt(plain, delimiter=delimiter, quotechar='"', ndmin=2)
            if len(values) == len(rows):
                return values, {}
    grid = [split_cells(row, separator) for row in rows]
    width = _width(grid, line_numbers, separator, source)
    values, texts = np.empty((len(grid), width)), {}
    for k in range(width):
        column = [row[k] if k < len(row) else "" for row in grid]
        values[:, k] = [to_number(cell, mark) for cell in column]
        if any(
            column[row].casefold() not in NOT_FINITE
            for row in np.flatnonzero(np.isnan(values[:, k]))
        ):
            texts[k] = column
    return values, texts


def _width(grid: list[list[str]], lines: NDArray[np.int64], separator: str, source: str) -> int:
    """The number of columns. A row may end early only where that cannot shift its cells."""
    counts = Counter(map(len, grid))
    width = max(counts, key=lambda n: (counts[n], -n))
    for row, line in zip(grid, lines, strict=True):
        if any(row[width:]) or (len(row) < width and separator in " ,"):
            hint = " With decimal commas, separate the columns by semicolons." * (separator == ",")
            raise InputError(
                f"{source}: line {line} has {len(row)} cells, but most rows have {width}. "
                f"Give every row the same columns.{hint}"
            )
    return width


def _header(preamble: list[str], separator: str, width: int) -> tuple[str, ...] | None:
    """The last line above the rows, if it has a heading for each column; or that and its units."""
    lines = ["", "", *preamble][-2:]
    above, last = (_headings(line, separator, width) if line else None for line in lines)
    if last is None:
        return above if lines[1].startswith(tuple(COMMENT_MARKS)) else None
    if above is None or lines[0][0] in COMMENT_MARKS:
        return last
    joined = []
    for name, cell in zip(above, last, strict=True):
        unit = cell.strip("()[]-")
        if unit and not (name and (is_unit(unit) or cell[0] in "([")):
            return last
        joined.append(f"{name} ({unit})" if unit and name[-1] not in ")]" else name)
    return tuple(joined)


def _headings(line: str, separator: str, width: int) -> tuple[str, ...] | None:
    line = line.strip().lstrip(COMMENT_MARKS) if line.lstrip()[0] in COMMENT_MARKS else line
    for candidate in dict.fromkeys((separator, *_SEPARATORS[:3])):
        cells = split_cells(line, candidate)
        if len(cells) > width:
            cells = _regroup(cells, candidate)
        while len(cells) > width and not cells[-1]:
            cells.pop()
        if candidate == separator != " " and 1 < len(cells) == width - 1:
            cells.append("")
        if len(cells) == width:
            return tuple(cells)
    cells = re.split(r"\s{2,}", line.strip())
    return tuple(cells) if len(cells) == width else None


def _regroup(cells: list[str], separator: str) -> list[str]:
    """Rejoin headings that the separator cut: `B (T)`, or `Bx (T) @ t=0, f=50`."""
    joined: list[str] = []
    for cell in cells:
        if joined and re.match(r"[(\[@]|[\w.]+=", cell):
            joined[-1] += f"{separator.strip()} {cell}"
        else:
            joined.append(cell)
    return joined
