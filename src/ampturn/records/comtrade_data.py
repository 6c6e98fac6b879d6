"""COMTRADE records of 1991, 1999 and 2013: `.cfg` with `.dat`, or both in a `.cff`."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from ampturn.errors import InputError
from ampturn.files.text import read_bytes
from ampturn.records.comtrade_config import MAX_CONFIG_BYTES, Config, parse_config
from ampturn.records.comtrade_rows import binary_rows, text_rows
from ampturn.records.filtering import labelled_filtered
from ampturn.records.missing_codes import missing_in_1991_binary, missing_in_text
from ampturn.records.record import MAX_RECORD_BYTES, Channel, Record
from ampturn.records.statuses import packed_statuses
from ampturn.records.timing import sample_times
from ampturn.records.units import MAX_SECONDARY_A, base_unit
from ampturn.results import Array

_SECTION = re.compile(
    rb"-{2,3} ?file type:? +([a-z]+)[ a-z0-9]*(?:: *(\d+))? *-{2,3}[ \r]*\n", re.I
)
_MISSING = {"BINARY": -(2**15), "BINARY32": -(2**31)}
_BLOCK_ROWS = 8192


def read_comtrade(path: Path) -> Record:
    """Read the record that a `.cfg`, `.dat` or `.cff` file belongs to."""
    if path.suffix.lower() == ".cff":
        settings, data = _split_cff(read_bytes(path, MAX_RECORD_BYTES), path)
    else:
        settings = read_bytes(partner(path, ".cfg"), MAX_CONFIG_BYTES)
        data = read_bytes(partner(path, ".dat"), MAX_RECORD_BYTES)
    config = parse_config(settings, str(path))
    parse = text_rows if config.sample_type == "ASCII" else binary_rows
    rows = parse(data, config, path)
    found, declared = len(rows.numbers), config.sample_count
    if found < 2:
        raise InputError(f"{path}: found {found} of {declared} samples. Export the record again.")
    notes = list(rows.notes)
    if found < declared:
        notes.append(f"The record is cut short: {found} of {declared} samples were found.")
    elif found > declared > 0:
        notes.append(f"The record holds {found} samples, though it declares {declared}.")
    time_s = sample_times(rows.numbers, rows.stamps, config.rates, config.stamp_s, str(path))
    channels = _channels(rows.analogue, config, notes)
    title = f"{config.station} {config.device}"
    return Record(
        str(path),
        time_s,
        channels,
        config.station,
        config.device,
        config.start,
        config.frequency_hz,
        tuple(notes),
        tuple(packed_statuses(config.status_names, rows.status, time_s, str(path))),
        labelled_filtered(title, channels, time_s, config.frequency_hz),
    )


def partner(path: Path, suffix: str) -> Path:
    """The other file of a pair, whatever the letter case of its name."""
    if path.suffix.lower() == suffix or not path.is_file():
        return path
    wanted = path.with_suffix(suffix)
    for likely in (wanted, path.with_suffix(suffix.upper())):
        if likely.exists():
            return likely
    for other in path.parent.iterdir():
        if other.name.casefold() == wanted.name.casefold():
            return other
    raise InputError(f"{path} has no {wanted.name} beside it. Copy both files of the record.")


def _split_cff(content: bytes, path: Path) -> tuple[bytes, bytes]:
    marks = []
    for mark in _SECTION.finditer(content):
        marks.append(mark)
        if mark[1].upper() == b"DAT":
            break  # What follows may be binary, and look like anything.
    if len(marks) < 2 or (marks[0][1].upper(), marks[-1][1].upper()) != (b"CFG", b"DAT"):
        raise InputError(
            f"{path}: a .cff file starts with '--- file type: CFG ---' and ends with a "
            "'--- file type: DAT ---' section. One is missing: export the record again."
        )
    return content[marks[0].end() : marks[1].start()], content[marks[-1].end() :]


def _channels(stored: Array, config: Config, notes: list[str]) -> tuple[Channel, ...]:
    scales = [_scale(entry) for entry in config.analogue]
    gains = [entry.a * scale for entry, (scale, _, _) in zip(config.analogue, scales, strict=True)]
    offsets = [e.b * scale for e, (scale, _, _) in zip(config.analogue, scales, strict=True)]
    values = _scaled(stored, np.array(gains), np.array(offsets), config)
    units = [base_unit(entry.uu)[0] for entry in config.analogue]
    unsure = [k for k, (_, _, known) in enumerate(scales) if not known and units[k] == "A"]
    too_large = any((np.abs(values[k]) > MAX_SECONDARY_A).any() for k in unsure)
    if too_large:
        notes.append(
            "The file gives no CT ratio, but its currents are too large for a CT's secondary. "
            "They are taken as primary amperes."
        )
    return tuple(
        Channel(
            number=k + 1,
            name=entry.name,
            unit=units[k],
            values=values[k],
            is_primary=known or (too_large and k in unsure),
            ratio=ratio,
            is_stored_primary=entry.pors.upper().startswith("P"),
            step=0.0 if config.sample_type == "FLOAT32" else abs(gains[k]),
            phase=entry.ph,
            circuit=entry.ccbm,
            skew_s=entry.skew * 1e-6 if abs(entry.skew) < 1e4 else 0.0,
        )
        for k, (entry, (_, ratio, known)) in enumerate(zip(config.analogue, scales, strict=True))
    )


def _scale(entry: Any) -> tuple[float, float, bool]:
    """The factor to primary A or V, the stated ratio, and whether the result is surely primary."""
    factor = base_unit(entry.uu)[1]
    ratio = entry.primary / entry.secondary if entry.primary > 0 and entry.secondary > 0 else 1.0
    if entry.pors.upper().startswith("P"):
        return factor, ratio if 1 < ratio < np.inf else 1.0, True
    # A CT never steps up, so a ratio below 1 is mistyped, or has its primary in kA.
    is_sound = 1 < ratio < np.inf or (ratio < 1 and base_unit(entry.uu)[0] != "A")
    if entry.pors.upper().startswith("S") and is_sound:
        return factor * ratio, ratio, True
    return factor, 1.0, factor > 1


def _scaled(stored: Array, gains: Array, offsets: Array, config: Config) -> Array:
    """(channels, samples) with NaN for missing values, made in blocks that fit the cache."""
    values = np.empty(stored.shape[::-1], np.float32)
    code = _MISSING.get(config.sample_type)
    with np.errstate(over="ignore", invalid="ignore"):
        gains, offsets = gains.astype(np.float32)[:, None], offsets.astype(np.float32)[:, None]
        for start in range(0, len(stored), _BLOCK_ROWS):
            raw, block = (
                stored[start : start + _BLOCK_ROWS].T,
                values[:, start : start + _BLOCK_ROWS],
            )
            block[:] = raw
            if code is not None and block.min(initial=0) <= code:
                block[raw == code] = np.nan
            block *= gains
            block += offsets
            if not -1e30 < block.min(initial=0) <= block.max(initial=0) < 1e30:
                block[~(np.abs(block) < 1e30)] = np.nan
    if config.sample_type == "ASCII":
        values[missing_in_text(stored).T] = np.nan
    elif config.sample_type == "BINARY" and config.revision == "1991":
        values[missing_in_1991_binary(stored).T] = np.nan
    return values
