"""The layout of SEL's compressed ASCII event report (`.cev`).

Lines of labels alternate with lines of values. The last labels, with "TRIG", head the samples:
analogue values, a mark on the trigger's row, and the status bits in hexadecimal. The settings
follow as free text. Each line ends in a checksum, the 16-bit sum of the bytes before it.
"""

import csv
import re
import string
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ampturn.errors import InputError
from ampturn.records.lettering import undecoded
from ampturn.records.record import MAX_CHANNELS
from ampturn.records.statuses import held
from ampturn.results import Array

_CHECKSUM = re.compile(r'(?<=,) *"([0-9A-Fa-f]{4})"[ ,]*$')
_ROW_START = re.compile(r'[ "]*[-+$.\d]')
_SECTION = re.compile(r'[ "]*(SETTINGS|FID)\b')
_NO_VALUE = 99999
"""With either sign, this stands for an input that is not connected."""


@dataclass(frozen=True)
class Report:
    """A report as written. Its text is not yet decoded."""

    header: dict[str, str]
    """The values above the samples, by their labels."""
    headings: list[str]
    analogue: Array
    """(samples, channels); NaN in a damaged row."""
    status_names: list[str]
    status: Array
    """(samples, bytes), with the first name in the first byte's lowest bit."""
    trigger_row: int | None
    settings: str
    notes: list[str]

    def number(self, label: str) -> float:
        """A number from the header; NaN if it has none."""
        return _number(self.header.get(label, ""))

    def setting(self, name: str) -> str:
        """A setting's value, as in `CTR1 = 120` or `CTR1 := 120`; '' if it is not listed."""
        match = re.search(rf"\b{re.escape(name)} *:?= *([\w.]+)", self.settings)
        return match[1] if match else ""


def parse_report(data: bytes, source: str) -> Report:
    # Relays frame a report with STX and ETX, and a file transfer pads it.
    text = re.sub("[\0\x02\x03\x1a]", "", undecoded(data))
    lines = re.split(r"[\r\n]+", text)
    top = next((k for k, line in enumerate(lines) if _heads_samples(line)), None)
    if top is None:
        raise InputError(
            f'{source} has no line of channel names with "TRIG" in it, so it is cut short or is '
            "not SEL's compressed ASCII. Fetch it with the relay's CEV command, or as COMTRADE."
        )
    labels = _cells(lines[top])
    width = labels.index("TRIG")
    names = " ".join(labels[width + 1 :]).split()
    if width + len(names) > MAX_CHANNELS:
        raise InputError(f"{source} names over {MAX_CHANNELS} channels. Check the file.")
    end = next((k for k in range(top + 1, len(lines)) if _SECTION.match(lines[k])), len(lines))
    rows = [line for line in lines[top + 1 : end] if line.strip(" \t,")]
    if rows and end == len(lines) and lines[-1].strip() and not _adds_up(rows[-1]):
        rows.pop()  # The file ends within it.
    while rows and not _ROW_START.match(rows[-1]):
        rows.pop()  # A prompt, or the start of the settings.
    if len(rows) < 2:
        raise InputError(f"{source} holds {len(rows)} sample(s). Fetch the report again.")
    cells, notes = _sound_cells(rows, width, source)
    status, is_legible = _status(cells, width, len(names))
    if not is_legible:
        notes.append("The status bits do not match their names, and are left out.")
    # A file that ends within a setting would give a ratio of 120 as 12.
    settings = "\n".join(lines[end:]).rstrip(string.digits + ".")
    if '"TRIG"' in settings:
        notes.append("The file holds more than one report. Only the first is read.")
    return Report(
        _header(lines[:top]),
        labels[:width],
        _analogue(cells, width),
        names if is_legible else [],
        status,
        _trigger_row(cells, width),
        settings,
        notes,
    )


def _heads_samples(line: str) -> bool:
    """An event's type may be "TRIG" too, but that line has numbers in it."""
    cells = _cells(line) if "TRIG" in line else []
    return "TRIG" in cells[1:] and not any(np.isfinite(_number(cell)) for cell in cells[:2])


def _cells(line: str) -> list[str]:
    """Without the checksum."""
    with suppress(csv.Error):
        cells = next(csv.reader([_CHECKSUM.sub("", line)], skipinitialspace=True), [])
        return [cell.strip() for cell in cells]
    return []


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return np.nan


def _adds_up(line: str) -> bool:
    stated = _CHECKSUM.search(line)
    if not stated:
        return False
    return sum(map(ord, line[: stated.start()])) % 2**16 == int(stated[1], 16)


def _header(lines: list[str]) -> dict[str, str]:
    """Some relays end their labels with an underscore, and some give the FID without one."""
    rows = [_cells(line) for line in lines if line.strip()]
    firmware = next((cell for row in rows for cell in row if cell.startswith("FID=")), None)
    header = {"FID": firmware} if firmware else {}
    for labels, values in pairwise(rows):
        names = [label.rstrip("_") for label in labels]
        if {"FID", "MONTH", "SAM/CYC_A"} & set(names):
            header = dict(zip(names, values, strict=False)) | header
    return header


def _sound_cells(rows: list[str], width: int, source: str) -> tuple[list[list[str]], list[str]]:
    """The cells of each row, none for a damaged one, and notes on those."""
    is_sound = [_adds_up(row) for row in rows]
    notes = []
    if 2 * sum(is_sound) < len(rows):
        notes.append("The rows' checksums are missing or wrong, as in a file that was edited.")
        is_sound = [True] * len(rows)
    cells = [_cells(row) if sound else [] for row, sound in zip(rows, is_sound, strict=True)]
    # The mark's column shows that no value has shifted into another's place.
    cells = [row if row[width : width + 1] in ([""], [">"], ["*"]) else [] for row in cells]
    damaged = [k for k, row in enumerate(cells) if not row]
    if 2 * len(damaged) > len(rows):
        raise InputError(
            f"{source}: sample {damaged[0] + 1} is {rows[damaged[0]][:60]!r}, but each needs "
            f"{width} numbers and then the trigger's column. Fetch the report again."
        )
    if damaged:
        notes.append(
            f"{len(damaged)} row(s) are damaged, the first at sample {damaged[0] + 1}. "
            "Their values count as missing."
        )
    return cells, notes


def _analogue(cells: list[list[str]], width: int) -> Array:
    values = np.array([[_number(cell) for cell in row[:width] or [""] * width] for row in cells])
    values[~(np.abs(values) < 1e30) | (np.abs(values) == _NO_VALUE)] = np.nan
    return values


def _status(cells: list[list[str]], width: int, count: int) -> tuple[Array, bool]:
    """The packed bits, and whether any row has them. Raw reports give them only in some rows."""
    digits = -(-count // 4)
    size = -(-count // 8)
    packed, is_known = np.zeros((len(cells), size), np.uint8), np.zeros(len(cells), bool)
    for k, row in enumerate(cells):
        word = "".join(row[width + 1 : width + 2])
        if digits <= len(word) <= 2 * size:
            with suppress(ValueError):
                packed[k] = np.frombuffer(bytes.fromhex(word.ljust(2 * size, "0")), np.uint8)
                is_known[k] = True
    # The first name is the highest bit.
    bits = np.unpackbits(held(packed, is_known), axis=1)
    return np.packbits(bits, axis=1, bitorder="little"), bool(is_known.any()) or not count


def _trigger_row(cells: list[list[str]], width: int) -> int | None:
    """The row of '>'. That of the highest current has '*', which wins where they are the same."""
    marks = [row[width] if row else "" for row in cells]
    return next((marks.index(mark) for mark in ">*" if mark in marks), None)
