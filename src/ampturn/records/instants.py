"""When a record starts: in UTC where its file gives the zone, and else by the recorder's clock."""

import re
from datetime import UTC, datetime, time, timedelta, timezone

FIRST_REAL_YEAR = 1971
"""A clock that was never set starts in 1970 or 1900, and anonymised files use the year 1."""
LAST_REAL_YEAR = 2999

_TIME_CODE = re.compile(r"([-+]?)(\d\d?)(?:[h:](\d\d?)?)?t?", re.IGNORECASE)


def start_instant(stated: datetime | None) -> datetime | None:
    """None for a placeholder; in UTC if the zone is known."""
    if stated is None or not FIRST_REAL_YEAR <= stated.year <= LAST_REAL_YEAR:
        return None
    return stated.astimezone(UTC) if stated.tzinfo else stated


def time_zone(code: str) -> timezone | None:
    """The zone of a COMTRADE time code, if it is one.

    >>> str(time_zone("-5h30")), str(time_zone("+9")), time_zone("x")
    ('UTC-05:30', 'UTC+09:00', None)
    """
    match = _TIME_CODE.fullmatch(code.strip())
    if not match or int(match[2]) > 14 or int(match[3] or 0) > 59:
        return None
    offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
    return timezone(-offset if match[1] == "-" else offset)


def clock_time(hour: int, minute: int, second: int, microsecond: int) -> time:
    """Python has no leap second, so one becomes the last moment of its minute."""
    if second == 60:
        return time(hour, minute, 59, 999_999)
    return time(hour, minute, second, microsecond)
