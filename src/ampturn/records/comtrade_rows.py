"""The data half of a COMTRADE record, as rows of stored numbers."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ampturn.errors import InputError
from ampturn.records.comtrade_config import SAMPLE_TYPES, Config
from ampturn.records.last_row import LEFT_OUT, ROWS_COMPARED, is_whole
from ampturn.results import Array

_STATES = {b"0": 0, b"1": 1}


@dataclass(frozen=True)
class Rows:
    numbers: Array
    stamps: Array
    analogue: Array
    """(samples, channels), as stored."""
    status: Array
    """(samples, bytes), with the first channel in the first byte's lowest bit."""
    notes: tuple[str, ...] = ()


def binary_rows(data: bytes, config: Config, path: Path) -> Rows:
    status_bytes = 2 * -(-len(config.status_names) // 16)
    layout = np.dtype(
        [
            ("number", "<u4"),
            ("stamp", "<u4"),
            ("analogue", SAMPLE_TYPES[config.sample_type], (len(config.analogue),)),
            ("status", f"V{status_bytes}"),  # As one item, a row's words are copied in one step.
        ]
    )
    declared = config.sample_count
    size = len(data) if len(data) >= declared * layout.itemsize else len(data.rstrip(b"\x1a"))
    rows = np.frombuffer(data, layout, size // layout.itemsize)
    numbers = rows["number"].astype(np.int64)
    jumps = np.diff(numbers[: min(declared or 200, 200)])
    if len(jumps) > 1 and 2 * np.count_nonzero((jumps == 0) | (jumps == 1)) < len(jumps):
        raise InputError(
            f"{path}: the samples are not numbered in order, so the data do not have the "
            f"declared {len(config.analogue)} {config.sample_type} channels and "
            f"{len(config.status_names)} status channels. Check that the two files belong together."
        )
    count = _true_rows(numbers, declared or len(rows))
    rows = rows[:count]
    status = rows["status"].copy().view(np.uint8) if status_bytes else np.empty(0, np.uint8)
    return Rows(
        numbers[:count],
        rows["stamp"].astype(float),
        rows["analogue"],
        status.reshape(count, status_bytes),
    )


def _true_rows(numbers: Array, declared: int) -> int:
    """Padding and trailing bytes are told from samples by their numbers."""
    if not numbers.any():
        return min(len(numbers), declared)
    is_padding = (numbers[1:] == 0x1A1A1A1A) | ((numbers[1:] == 0) & (numbers[:-1] != 0xFFFF))
    is_padding[declared - 1 :] |= np.diff(numbers[declared - 1 :]) != 1
    if not is_padding.any():
        return len(numbers)
    count = int(is_padding.argmax()) + 1
    return count if count >= declared else count - 1  # It may have begun within the last row.


def text_rows(data: bytes, config: Config, path: Path) -> Rows:
    width = 2 + len(config.analogue)
    data = data.removeprefix(b"\xef\xbb\xbf").rstrip(b"\x1a\0")
    lines = [line for line in data.splitlines() if line.strip(b"\x1a\0 \t,")]
    notes = []
    is_unended = lines and data.endswith(lines[-1])
    if is_unended and not _is_last_whole(lines, config):
        lines.pop()
        if len(lines) + 1 >= config.sample_count:  # Otherwise the record is reported as cut short.
            notes.append(LEFT_OUT)
    if not lines:
        return Rows(np.empty(0), np.empty(0), np.empty((0, width - 2)), np.empty((0, 0), np.uint8))
    table = _numbers(lines, width, data, path)
    status, is_legible = _text_status(lines, width, len(config.status_names))
    if not is_legible:
        notes.append(
            "Some status values are missing, or neither 0 nor 1. Each keeps its last state."
        )
    numbers = np.nan_to_num(table[:, 0]).clip(0, 2**40).astype(np.int64)
    return Rows(numbers, table[:, 1], table[:, 2:], status, tuple(notes))


def _is_last_whole(lines: list[bytes], config: Config) -> bool:
    *before, last = (line.decode("latin_1") for line in lines[-ROWS_COMPARED - 1 :])
    return is_whole(last, before, ends_in_status=last.count(",") >= 2 + len(config.analogue))


def _numbers(lines: list[bytes], width: int, data: bytes, path: Path) -> Array:
    """The first `width` fields of each line. A blank one is NaN."""
    try:
        return _load(lines, width)
    except ValueError:
        try:
            return _load([_filled(line) for line in lines], width)
        except ValueError as error:
            raise _unreadable(data, width, path) from error


def _load(lines: list[bytes], width: int) -> Array:
    text = (line.decode("latin_1") for line in lines)
    return np.loadtxt(text, delimiter=",", usecols=range(width), ndmin=2, comments=None)


def _filled(line: bytes) -> bytes:
    return re.sub(rb",[ \t]*(?=,|$)", b",nan", line)


def _text_status(lines: list[bytes], width: int, count: int) -> tuple[Array, bool]:
    """The packed states, and whether all could be read. A repeated line is not parsed again."""
    size = -(-count // 8)
    packed, states, is_legible = bytearray(), [0] * count, True
    previous, row = None, b""
    for line in lines if count else ():
        text = b"".join(line.split(b",", width)[width:])
        if text != previous:
            fields = [field.strip() for field in text.split(b",")[:count]]
            is_legible &= len(fields) == count and _STATES.keys() >= set(fields)
            for k, field in enumerate(fields):
                states[k] = _STATES.get(field, states[k])
            previous, row = text, np.packbits(states, bitorder="little").tobytes()
        packed += row
    return np.frombuffer(packed, np.uint8).reshape(len(lines), size), is_legible


def _unreadable(data: bytes, width: int, path: Path) -> InputError:
    numbered = enumerate(data.splitlines(), 1)
    number, line = next(
        ((k, row) for k, row in numbered if row.strip(b" \t,") and not _fits(row, width)), (1, data)
    )
    return InputError(
        f"{path}: line {number} of the data is {line[:60].decode('latin_1')!r}, but each line "
        f"needs {width} numbers between commas. Check that the two files belong together."
    )


def _fits(line: bytes, width: int) -> bool:
    try:
        return len([float(field) for field in _filled(line).split(b",")[:width]]) == width
    except ValueError:
        return False
