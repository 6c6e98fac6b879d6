"""Status channels from the rows of a file. Few rows change any, so only those are unpacked."""

from collections.abc import Sequence

import numpy as np

from ampturn.errors import InputError
from ampturn.records.record import Status
from ampturn.results import Array

MAX_STATUS_CHANGES = 2_000_000
"""A time code on one input makes 200 a second, so this is hours of it. It bounds the memory."""


def packed_statuses(
    names: Sequence[str], packed: Array, time_s: Array, source: str
) -> list[Status]:
    """From (samples, bytes) of `uint8`, with the first channel in the first byte's lowest bit.

    >>> packed = np.array([[0b10], [0b11], [0b10]], np.uint8)
    >>> trip, breaker = packed_statuses(["trip", "52a"], packed, np.arange(3.0), "r.cfg")
    >>> trip.changes_s, breaker.starts_on, breaker.changes_s
    ((1.0, 2.0), True, ())
    """
    if not names:
        return []
    flips = packed[1:] ^ packed[:-1]
    changes: dict[int, tuple[float, ...]] = {}
    if flips.any():
        if np.bitwise_count(flips).sum() > MAX_STATUS_CHANGES:
            raise InputError(
                f"{source}: its status channels change over {MAX_STATUS_CHANGES:,} times. "
                "Export the record again, without those that chatter."
            )
        rows = np.flatnonzero(flips.any(axis=1))
        flips, times = flips[rows], time_s[rows + 1]
        ever = np.unpackbits(np.bitwise_or.reduce(flips), bitorder="little")
        for channel in np.flatnonzero(ever).tolist():
            byte, bit = divmod(channel, 8)
            changes[channel] = tuple(times[flips[:, byte] & (1 << bit) > 0].tolist())
    first = np.unpackbits(packed[0], bitorder="little").tolist()
    return [Status(name, bool(first[k]), changes.get(k, ())) for k, name in enumerate(names)]


def held(values: Array, is_known: Array) -> Array:
    """Each row that is not known takes the last one that was, or else the first.

    >>> held(np.array([9, 1, 9, 0]), np.array([False, True, False, True])).tolist()
    [1, 1, 1, 0]
    """
    rows = np.where(is_known, np.arange(len(values)), is_known.argmax())
    return values[np.maximum.accumulate(rows)]
