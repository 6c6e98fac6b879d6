"""Records as tables: a column of time, then one per channel, with the units in the header."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from ampturn.errors import InputError
from ampturn.files.table import Table, parse_table
from ampturn.files.text import read_bytes
from ampturn.records.filtering import labelled_filtered
from ampturn.records.instants import start_instant
from ampturn.records.last_row import LEFT_OUT, ROWS_COMPARED, is_whole
from ampturn.records.lettering import choose_encoding, decoded, undecoded
from ampturn.records.record import MAX_CHANNELS, MAX_RECORD_BYTES, Channel, Record, Status
from ampturn.records.statuses import held
from ampturn.records.units import SECONDS, base_unit, decimal_step, known_unit, split_heading
from ampturn.results import Array

_TIME_NAMES = ("time", "t", "timestamp", "time stamp", "datetime", "zeit", "temps", "tiempo")
_MAX_TIME_S = 1e11
_EXAMPLE = "a header such as 'time (ms),IA (kA),IB (kA),IC (kA)'"
_STATES = {"true": 1.0, "on": 1.0, "false": 0.0, "off": 0.0, "": np.nan}
_ROW_START = re.compile(r'[\s";,]*[-+−.\d]')
_DIGIT_GROUP = re.compile("(?<=[0-9])[\udca0\udc92](?=[0-9]{3})")
"""A no-break space or an apostrophe between thousands, as Windows' code pages write them."""


def read_csv_record(path: Path) -> Record:
    """Values are primary. Channels are numbered from 1, without the column of time."""
    table, notes = _read_whole_rows(path)
    assert table.header is not None
    clock = _time_column(table)
    time_s, start = _times(table, clock)
    if (stalls := np.diff(time_s) < 1e-10).any():
        raise InputError(
            f"{table.place(int(stalls.argmax()) + 1, clock)}: time does not rise. "
            "Sort the rows by time, and save it with enough digits to tell the samples apart."
        )
    time_s = _evened(time_s - time_s[0])
    others = [k for k in range(len(table.header)) if k != clock]
    # A column without one number is a remark; one with some numbers must hold only those.
    columns = [k for k in others if table.units[k] or not np.isnan(table.values[:, k]).all()]
    channels = tuple(_channel(table, k, number) for number, k in enumerate(columns, start=1))
    statuses = (_status(table, k, time_s) for k in others)
    title = " ".join(line for line in table.preamble if table.header[clock] not in line)
    return Record(
        str(path),
        time_s,
        channels,
        start=start_instant(start),
        notes=notes,
        statuses=tuple(filter(None, statuses)),
        is_filtered=labelled_filtered(title, channels, time_s, None),
    )


def _read_whole_rows(path: Path) -> tuple[Table, tuple[str, ...]]:
    """The table with its labels decoded, and a note if its last row had to go."""
    text = undecoded(read_bytes(path, MAX_RECORD_BYTES)).rstrip("\x1a\0")
    if not text.isascii():
        text = _DIGIT_GROUP.sub("", text)
    end = max(text.rfind("\n"), text.rfind("\r")) + 1
    whole, last = text[:end], text[end:]
    table = _parse(whole, path)
    if not _ROW_START.match(last):
        return _checked(table), ()
    before = whole.splitlines()
    rows = [before[line - 1] for line in table.lines[-ROWS_COMPARED:]]
    ends_in_status = _states(table, table.values.shape[1] - 1) is not None
    if is_whole(last, rows, ends_in_status):
        return _checked(_parse(text, path)), ()
    return _checked(table), (LEFT_OUT,)


def _parse(text: str, path: Path) -> Table:
    table = parse_table(text, str(path))
    encoding = choose_encoding(table.preamble, table.header or (), _meaning, str(path))
    return replace(
        table,
        header=table.header and tuple(decoded(heading, encoding) for heading in table.header),
        preamble=tuple(decoded(line, encoding) for line in table.preamble),
    )


def _meaning(heading: str) -> tuple[str, float] | float | None:
    unit = split_heading(heading)[1]
    return known_unit(unit) or SECONDS.get(unit.casefold())


def _checked(table: Table) -> Table:
    if table.header is None or len(table.values) < 2:
        raise InputError(
            f"{table.source}: a record needs {_EXAMPLE}, and rows of samples below it."
        )
    if len(table.header) > MAX_CHANNELS + 1:
        raise InputError(
            f"{table.source} has {len(table.header)} columns; the limit is {MAX_CHANNELS} "
            "channels. Give each sample a row, and each channel a column."
        )
    return table


def _time_column(table: Table) -> int:
    units = (split_heading(heading)[1] for heading in table.header or ())
    timed = (k for k, unit in enumerate(units) if unit.casefold() in SECONDS)
    column = next(timed, table.find(*_TIME_NAMES, *SECONDS))
    if column is None:
        raise InputError(f"{table.source} has no column of time. Give it {_EXAMPLE}.")
    return column


def _times(table: Table, column: int) -> tuple[Array, datetime | None]:
    assert table.header is not None
    name, unit, _ = split_heading(table.header[column])
    if scale := SECONDS.get((unit or name).casefold()):
        time_s = table.numbers(column) * scale
        if (absurd := np.abs(time_s) > _MAX_TIME_S).any():
            raise InputError(
                f"{table.place(int(absurd.argmax()), column)}: the time is over {_MAX_TIME_S:g} s. "
                "Correct it, or the column's unit."
            )
        return time_s, None
    instants = _instants(table, column)
    if not instants:
        raise InputError(
            f"{table.source}: the column {name!r} has no unit of time. Give it {_EXAMPLE}."
        )
    start = instants[0]
    if unit.upper() == "UTC" and not start.tzinfo:
        start = start.replace(tzinfo=UTC)
    return np.array([(instant - instants[0]).total_seconds() for instant in instants]), start


def _instants(table: Table, column: int) -> list[datetime]:
    instants: list[datetime] = []
    for row, cell in enumerate(table.text.get(column, ())):
        try:
            instants.append(datetime.fromisoformat(cell))
        except ValueError as error:
            raise InputError(
                f"{table.place(row, column)}: {cell[:40]!r} is not an instant such as "
                "2024-03-01 12:00:00.000250. Use that form, or seconds under 'time (s)'."
            ) from error
        if bool(instants[-1].tzinfo) != bool(instants[0].tzinfo):
            raise InputError(
                f"{table.place(row, column)}: only some times give their zone. "
                "Give it in every row, or in none."
            )
    return instants


def _evened(time_s: Array) -> Array:
    """Undo the rounding of times that were evenly spaced."""
    even = np.linspace(0, time_s[-1], len(time_s))
    return even if np.abs(time_s - even).max() <= min(decimal_step(time_s), even[1] / 2) else time_s


def _channel(table: Table, column: int, number: int) -> Channel:
    assert table.header is not None
    name, typed, is_secondary = split_heading(table.header[column])
    unit, factor = base_unit(typed)
    values = table.numbers(column, allow_missing=True)
    values[np.abs(values) > 1e30] = np.nan
    return Channel(
        number,
        name,
        unit,
        values * factor,
        is_primary=bool(unit) and not is_secondary,
        step=decimal_step(values) * factor,
    )


def _status(table: Table, column: int, time_s: Array) -> Status | None:
    assert table.header is not None
    states = _states(table, column)
    if states is None:
        return None
    is_on = held(states, ~np.isnan(states)) == 1
    changes_s = time_s[1:][is_on[1:] != is_on[:-1]]
    return Status(table.header[column], bool(is_on[0]), tuple(changes_s.tolist()))


def _states(table: Table, column: int) -> Array | None:
    """A status column as 0, 1 and NaN; None for any other column."""
    heading = table.header[column] if table.header else ""
    # In 'Trip A' the letter is a phase, so here only a unit in brackets counts.
    if heading.endswith((")", "]")) and known_unit(split_heading(heading)[1]):
        return None
    states = table.values[:, column]
    if cells := table.text.get(column):
        states = np.array([_STATES.get(cell.casefold(), -1.0) for cell in cells])
    known = states[~np.isnan(states)]
    return states if len(known) and ((known == 0) | (known == 1)).all() else None
