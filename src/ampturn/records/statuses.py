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
    changes = _changes(packed, time_s, source)
    first = np.unpackbits(packed[0], bitorder="little").tolist()
    return [Status(name, bool(first[k]), changes.get(k, ())) for k, name in enumerate(names)]


def _changes(packed: Array, time_s: Array, source: str) -> dict[int, tuple[float, ...]]:
    """By channel, for those that change."""
    # Flat arrays are many times faster than rows of a few bytes.
    width, flat = packed.shape[1], packed.ravel()
    differs = flat[width:] != flat[:-width]
    _require_few(np.count_nonzero(differs), source)
    places = np.flatnonzero(differs)
    flips = flat[places] ^ flat[places + width]
    _require_few(np.bitwise_count(flips).sum(), source)
    times_s = time_s[places // width + 1]
    changes: dict[int, list[float]] = {}
    for place, flip, at_s in zip(places.tolist(), flips.tolist(), times_s.tolist(), strict=True):
        for bit in range(8):
            if flip >> bit & 1:
                changes.setdefault(8 * (place % width) + bit, []).append(at_s)
    return {channel: tuple(times) for channel, times in changes.items()}


def _require_few(changes: int | np.integer, source: str) -> None:
    if changes > MAX_STATUS_CHANGES:
        raise InputError(
            f"{source}: its status channels change over {MAX_STATUS_CHANGES:,} times. "
            "Export the record again, without those that chatter."
        )


def held(values: Array, is_known: Array) -> Array:
    """Each row that is not known takes the last one that was, or else the first.

    >>> held(np.array([9, 1, 9, 0]), np.array([False, True, False, True])).tolist()
    [1, 1, 1, 0]
    """
    rows = np.where(is_known, np.arange(len(values)), is_known.argmax())
    return values[np.maximum.accumulate(rows)]
