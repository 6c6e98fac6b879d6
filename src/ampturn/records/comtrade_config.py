"""The configuration half of a COMTRADE record.

The `comtrade` package parses it. What that package refuses in real files is tidied first.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

from ampturn.errors import InputError
from ampturn.records.instants import clock_time, start_instant, time_zone
from ampturn.records.lettering import choose_encoding, decoded, undecoded
from ampturn.records.record import MAX_CHANNELS
from ampturn.records.units import known_unit

MAX_CONFIG_BYTES = 4 << 20
SAMPLE_TYPES = {"ASCII": "f8", "BINARY": "<i2", "BINARY32": "<i4", "FLOAT32": "<f4"}

_COUNTS = re.compile(r"\s*\d+\s*,\s*(\d{1,6})\s*A\s*,\s*(\d{1,6})\s*D[\s,]*", re.IGNORECASE)
_INSTANT = re.compile(r"\s*([\d/.-]{6,10})\s*,\s*(\d+):(\d+):(\d+)\.?(\d*)\s*")


@dataclass(frozen=True)
class Config:
    station: str
    device: str
    revision: str
    analogue: list[Any]
    """The package's `AnalogChannel` objects."""
    status_names: list[str]
    frequency_hz: float | None
    rates: list[tuple[float, int]]
    """Samples a second, and the last sample taken at that rate. With 0, the stamps tell."""
    start: datetime | None
    sample_type: str
    stamp_s: float
    """What one count of a time stamp stands for."""

    @property
    def sample_count(self) -> int:
        """As declared; 0 if it is not."""
        return self.rates[-1][1] if self.rates else 0


class _Lines:
    """Feeds the package line by line, so that a failure has a line number."""

    def __init__(self, numbered: list[tuple[int, str]]) -> None:
        self._rest = iter(numbered)
        self.last = (0, "")

    def readline(self) -> str:
        self.last = next(self._rest, (self.last[0] + 1, ""))
        return self.last[1]


def parse_config(data: bytes, source: str) -> Config:
    import comtrade

    if len(data) > MAX_CONFIG_BYTES:
        raise InputError(f"{source}: the configuration is over 4 MiB, so it is not COMTRADE's.")
    lines = _lines(undecoded(data).replace("\x1a", ""))
    counts = _COUNTS.fullmatch(lines[1]) if len(lines) > 1 else None
    if not counts or int(counts[1]) + int(counts[2]) > MAX_CHANNELS:
        raise InputError(
            f"{source}: line 2 is {''.join(lines[1:2])[:40]!r}, but a COMTRADE configuration "
            f"counts its channels there, as in '12,8A,4D' (at most {MAX_CHANNELS}). Check the file."
        )
    station, device, revision = _identity(lines[0])
    analogue_count, status_count = int(counts[1]), int(counts[2])
    numbered, instants = _tidied(lines, analogue_count, status_count, source)
    feed, parsed = _Lines(numbered), comtrade.Cfg(ignore_warnings=True)
    try:
        parsed.read(feed)
    except (ValueError, TypeError, OverflowError) as error:
        number, text = feed.last
        found = f"{text[:80]!r} is not what COMTRADE has there" if text else "the file ends early"
        raise InputError(
            f"{source}: line {number}: {found}. It declares {analogue_count} analogue and "
            f"{status_count} status channels. Export the record again."
        ) from error
    if parsed.ft.upper() not in SAMPLE_TYPES:
        raise InputError(
            f"{source}: the data type is {parsed.ft[:40]!r}; it must be one of "
            f"{', '.join(SAMPLE_TYPES)}. The file may be cut short: export the record again."
        )
    if not all(0 <= end < 2**40 for _, end in parsed.sample_rates):
        raise InputError(
            f"{source}: a rate's last sample is negative, or past 2^40. Export the record again."
        )
    nanoseconds = any(len(instant[5]) > 6 for instant in instants)
    # The package stops where 1999's layout ends. In 2013's, the time code comes next.
    zone = time_zone(feed.readline().split(",")[0]) if revision >= "2013" else None
    encoding = choose_encoding(
        lines, (entry.uu for entry in parsed.analog_channels), known_unit, source
    )
    for entry in parsed.analog_channels:
        entry.name, entry.uu = decoded(entry.name, encoding), decoded(entry.uu, encoding)
        entry.ph, entry.ccbm = decoded(entry.ph, encoding), decoded(entry.ccbm, encoding)
    return Config(
        decoded(station, encoding),
        decoded(device, encoding),
        revision,
        parsed.analog_channels,
        [decoded(entry.name, encoding) for entry in parsed.status_channels],
        parsed.frequency if 10 <= parsed.frequency <= 1000 else None,
        [(0.0 if parsed.timestamp_critical else rate, end) for rate, end in parsed.sample_rates],
        _start(instants[0], zone, month_first=revision == "1991") if instants else None,
        parsed.ft.upper(),
        (parsed.timemult or 1.0) * (1e-9 if nanoseconds else 1e-6),
    )


def _lines(text: str) -> list[str]:
    """Unlike `splitlines`, this never breaks at bytes that only look like a Unicode line end."""
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n").split("\n")


def _identity(line: str) -> tuple[str, str, str]:
    """Station, device and revision. A station's name may hold commas."""
    fields = [field.strip() for field in line.split(",")]
    has_revision = len(fields) > 2 and re.fullmatch(r"(\d{4})?", fields[-1])
    revision = fields.pop() if has_revision else ""
    device = fields.pop() if len(fields) > 1 else ""
    return ", ".join(fields), device, revision or "1991"


def _tidied(
    lines: list[str], analogue: int, status: int, source: str
) -> tuple[list[tuple[int, str]], list[re.Match[str]]]:
    """Numbered lines in the 1999 layout with blank numbers filled in, and the dates taken out."""
    numbered, instants = [(1, ",,1999"), (2, f"0,{analogue}A,{status}D")], []
    for number, line in enumerate(lines[2:], start=3):
        place = len(numbered) - 2
        if not line.strip() and (place != analogue + status or number != place + 3):
            continue  # Only the frequency's line may be blank.
        if place < analogue:
            fields = line.split(",")
            if any(field.strip() for field in fields[13:]) and fields[12].strip().upper() not in (
                "P",
                "S",
            ):
                raise InputError(
                    f"{source}: line {number} has {len(fields)} fields, but a channel has 13. "
                    "Write its numbers with decimal points, and its names without commas."
                )
            line = ",".join(fields[:6] + [field.strip() or "0" for field in fields[6:]])
        elif place < analogue + status:
            line = ",".join(line.split(",")[:2])  # Of a status channel, only the name is used.
        elif instant := _INSTANT.fullmatch(line):
            instants.append(instant)
            line = ","
        numbered.append((number, line))
    return numbered, instants


def _start(instant: re.Match[str], zone: timezone | None, month_first: bool) -> datetime | None:
    """The standard's order of day and month comes first, then the other if only that is a date."""
    orders = ("%m/%d", "%d/%m") if month_first else ("%d/%m", "%m/%d")
    day, hour, minute, second, fraction = instant.groups()
    for form in (*(f"{order}/{year}" for order in orders for year in ("%y", "%Y")), "%Y/%m/%d"):
        with suppress(ValueError, OverflowError):
            date = datetime.strptime(re.sub("[.-]", "/", day), form)
            clock = clock_time(int(hour), int(minute), int(second), int(fraction[:6].ljust(6, "0")))
            return start_instant(datetime.combine(date, clock, zone))
    return None
