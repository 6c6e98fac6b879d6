"""What the numbers in an SEL event report mean.

A filtered report holds the output of a one-cycle cosine filter, divided by √2 so that two samples a
quarter-cycle apart give the RMS phasor. No label says whether a report is raw instead, or whether a
raw one is divided by √2 as well. Each doubt is settled towards the higher current.
"""

import math
import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np

from ampturn.errors import InputError
from ampturn.files.text import read_bytes
from ampturn.records.cev_report import Report, parse_report
from ampturn.records.filtering import MAX_FILTERED_SAMPLES_PER_CYCLE
from ampturn.records.instants import clock_time, start_instant
from ampturn.records.lettering import choose_encoding, decoded
from ampturn.records.record import Channel, Record
from ampturn.records.statuses import packed_statuses
from ampturn.records.units import MAX_SECONDARY_A, base_unit, decimal_step, split_heading
from ampturn.results import Array

MAX_REPORT_BYTES = 64 << 20
"""The longest reports, of 180 cycles at 128 samples a cycle, are under a quarter of this."""
RAW_OFFSET = 2.5
"""The integral of a current over three cycles, in peaks × radians, that shows it to be raw. The
filter's output integrates to a sine filter's, which stays near ±1 and so changes by 2 at most."""
RAW_EXTRA_CYCLES = 2
"""A raw report starts up to this much before the filtered one, whose length is the setting LER."""

_CURRENT = re.compile(r"I[ABCNGP][A-Z]?\d*|IR")
_WINDING = re.compile(r"I[ABC]W(\d)")
_SECONDARY_RELAYS = re.compile(r"SEL-[35]87")
_PRIMARY_RELAYS = re.compile(r"SEL-3[15]1")


def read_cev(path: Path) -> Record:
    """Filtered values stay as stored. Raw ones become instantaneous values."""
    source = str(path)
    report = parse_report(read_bytes(path, MAX_REPORT_BYTES), source)
    per_cycle, frequency_hz = _sampling(report, source)
    # The relay's sampling follows the system's frequency, so a cycle is always `per_cycle` rows.
    time_s = np.arange(len(report.analogue)) / (per_cycle * frequency_hz)
    is_raw = _is_raw(report, per_cycle)
    station = report.header.get("SID") or report.header.get("TID", "")
    device = " ".join(filter(None, (report.header.get("RID"), report.header.get("FID"))))
    labels = [station, device, *report.headings, *report.status_names]
    encoding = choose_encoding(labels, (), str, source)
    names = [decoded(name, encoding) for name in report.status_names]
    statuses = packed_statuses(names, report.status, time_s, source)
    scale = math.sqrt(2) if is_raw else 1.0
    return Record(
        source,
        time_s,
        tuple(_channel(report, k, scale, encoding) for k in range(len(report.headings))),
        decoded(station, encoding),
        decoded(device, encoding),
        _start(report, time_s),
        frequency_hz,
        (*report.notes, *_notes(report, per_cycle, is_raw)),
        tuple(status for status in statuses if status.name != "*"),  # A bit that is not used.
        is_filtered=not is_raw,
    )


def _sampling(report: Report, source: str) -> tuple[int, float]:
    """Samples a cycle, and the nominal frequency."""
    per_cycle = report.number("SAM/CYC_A")
    stated = (report.number(label) for label in ("NFREQ", "FREQ"))
    frequency_hz = next((hz for hz in stated if 40 <= hz <= 70), None)
    if not 1 <= per_cycle <= 1024 or per_cycle % 1 or frequency_hz is None:
        raise InputError(
            f"{source}: SAM/CYC_A is {report.header.get('SAM/CYC_A', '')!r} and FREQ is "
            f"{report.header.get('FREQ', '')!r}, but the samples' times need a whole number of "
            "samples a cycle, and 40 to 70 Hz. Fetch the report again."
        )
    return int(per_cycle), 50.0 if frequency_hz < 55 else 60.0


def _is_raw(report: Report, per_cycle: int) -> bool:
    """Some relays also filter at 16 or 32 samples a cycle, so being raw takes evidence."""
    if per_cycle <= MAX_FILTERED_SAMPLES_PER_CYCLE:
        return False
    if "SEL-387" in report.header.get("FID", ""):
        return True  # It filters only at 4 and 8.
    length = report.setting("LER")
    if length.isdecimal() and 0 < report.number("NUM_OF_CYC") - float(length) <= RAW_EXTRA_CYCLES:
        return True
    is_current = [_unit(heading)[0] == "A" for heading in report.headings]
    return _has_offset(report.analogue[:, is_current], per_cycle)


def _has_offset(currents: Array, per_cycle: int) -> bool:
    """Whether a current keeps an offset for longer than a one-cycle filter lets one through."""
    window = 3 * per_cycle
    if not currents.size or len(currents) <= window:
        return False
    known = np.nan_to_num(currents)
    integral = np.cumsum(known, axis=0) * 2 * np.pi / per_cycle
    change = np.abs(integral[window:] - integral[:-window])
    holes = np.cumsum(np.isnan(currents), axis=0)
    is_whole = holes[window:] == holes[:-window]
    return bool((change[is_whole] > RAW_OFFSET * np.abs(known).max()).any())


def _unit(heading: str) -> tuple[str, float]:
    """Older relays name their currents without a unit."""
    name, unit, _ = split_heading(heading)
    return base_unit(unit or ("A" if _CURRENT.fullmatch(name) else ""))


def _channel(report: Report, column: int, scale: float, encoding: str) -> Channel:
    heading = report.headings[column]
    name, _, is_secondary = split_heading(heading)
    unit, factor = _unit(heading)
    stored = report.analogue[:, column]
    is_stored_primary = factor > 1 or (not is_secondary and _holds_primary(report))
    ratio = _ratio(report, name)
    if unit in ("A", "V") and not name.startswith("VDC"):  # The battery's voltage is no waveform.
        factor *= scale * (1.0 if is_stored_primary else ratio)
    return Channel(
        number=column + 1,
        name=decoded(name, encoding),
        unit=decoded(unit, encoding),
        values=stored * factor,
        is_primary=is_stored_primary or ratio > 1,
        ratio=ratio,
        is_stored_primary=is_stored_primary,
        step=decimal_step(stored) * factor,
    )


def _holds_primary(report: Report) -> bool:
    if stated := report.header.get("PRIM_VAL"):
        return stated.upper() == "YES"
    model = report.header.get("FID", "")
    if _SECONDARY_RELAYS.search(model):
        return False
    is_current = [_unit(heading)[0] == "A" for heading in report.headings]
    is_too_large = (np.abs(report.analogue[:, is_current]) > MAX_SECONDARY_A).any()
    return bool(_PRIMARY_RELAYS.search(model) or is_too_large)


def _ratio(report: Report, name: str) -> float:
    """From the header, or for a winding's CTs from the settings; 1 if neither has it."""
    stated = [report.number(f"CTR_{name}"), report.number(f"PTR_{name}")]
    if winding := _WINDING.fullmatch(name):
        with suppress(ValueError):
            stated.append(float(report.setting(f"CTR{winding[1]}")))
    return next((ratio for ratio in stated if 1 < ratio < math.inf), 1.0)


def _start(report: Report, time_s: Array) -> datetime | None:
    """The header's time is the trigger's. UTC_OFF is no guide to its zone: it is 0 unless set, and
    the relay applies it only to some sources of time."""
    if report.trigger_row is None:
        return None
    with suppress(ValueError, OverflowError):
        labels = ("YEAR", "MONTH", "DAY", "HOUR", "MIN", "SEC")
        year, month, day, hour, minute, second = (int(report.number(label)) for label in labels)
        if 0 <= year < 100:
            year = datetime.strptime(f"{year:02}", "%y").year
        clock = clock_time(hour, minute, second, round(1000 * report.number("MSEC")))
        trigger = datetime.combine(date(year, month, day), clock)
        return start_instant(trigger - timedelta(seconds=float(time_s[report.trigger_row])))
    return None


def _notes(report: Report, per_cycle: int, is_raw: bool) -> list[str]:
    notes = []
    found, declared = len(report.analogue), report.number("NUM_OF_CYC") * per_cycle
    if found + 0.5 < declared:
        notes.append(f"The record is cut short: {found} of {declared:.0f} samples were found.")
    if is_raw:
        notes.append(
            "The report is raw, and does not say whether its samples are divided by √2, as "
            "filtered ones are. They are taken to be, and multiplied by √2: currents may be "
            "41 % too high. Check the load current against the relay's meter."
        )
    elif per_cycle > MAX_FILTERED_SAMPLES_PER_CYCLE:
        notes.append(
            f"At {per_cycle} samples a cycle a report may be raw or filtered. Nothing shows this "
            "one to be raw, so it is taken as filtered, which allows for the higher current."
        )
    windings = sorted({match[1] for h in report.headings if (match := _WINDING.match(h))})
    if in_delta := [k for k in windings if report.setting(f"W{k}CT").startswith("D")]:
        notes.append(
            f"The settings say that the CTs of winding {', '.join(in_delta)} are joined in delta. "
            "Map those with --delta-cts."
        )
    return notes
