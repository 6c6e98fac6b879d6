"""Rainflow counting (ASTM E1049) of many histories at once.

A range that is no larger than both its neighbours is a closed cycle, and removing it only makes
the neighbours larger. So every such range of every history can be removed in one pass over an
array. What no pass removes counts as half cycles. The totals equal the standard's.

The reversals of all histories lie in one flat array, each history followed by a NaN.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ampturn.results import Array

MAX_OPEN_REVERSALS = 4096
"""Of one streamed history. Only a swing that has shrunk at every reversal keeps so many open."""

_BLOCK_VALUES = 1 << 20
_MAX_PASSES = 200


class Cycles(NamedTuple):
    """One entry for each cycle or half cycle."""

    column: Array
    range: Array
    mean: Array
    weight: Array
    """1 for a cycle, 0.5 for a half cycle."""

    @classmethod
    def join(cls, parts: list[Cycles]) -> Cycles:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Rainflow:
    """Counts block by block, and keeps only the reversals whose cycles are still open."""

    def __init__(self, columns: int) -> None:
        self._open = np.full(columns, np.nan, np.float32)

    def push(self, block: Array) -> Iterator[Cycles]:
        """Yield what these (samples, histories) settle, in batches of bounded size."""
        if not block.size:
            return
        left = []
        width = max(16, _BLOCK_VALUES // len(block))
        for first in range(0, block.shape[1], width):
            cycles, rest = _close(_reversals(block[:, first : first + width]))
            left.append(rest)
            yield cycles._replace(column=cycles.column + first)
        cycles, rest = _close(_joined(self._open, np.concatenate(left)))
        halves, self._open = _release(rest)
        yield Cycles.join([cycles, halves])

    def spread(self, columns: Array, factors: Array) -> None:
        """Go on with new histories, each of which has so far been one of these times a factor."""
        histories = np.split(self._open, np.flatnonzero(np.isnan(self._open)) + 1)
        self._open = np.concatenate(
            [histories[k] * f for k, f in zip(columns, factors, strict=True)]
        )

    def open_cycles(self) -> Cycles:
        """The half cycles that count if the histories end here."""
        return _halves(self._open, np.flatnonzero(np.abs(np.diff(self._open)) > 0))


def _reversals(block: Array) -> Array:
    """Ends and turning points. A flat stretch in a rise adds a pair, which closes with range 0."""
    rows = np.empty((block.shape[1], len(block) + 1), np.result_type(block, np.float32))
    rows[:, :-1], rows[:, -1] = block.T, np.nan
    flat = rows.ravel()
    rising = flat[1:] > flat[:-1]
    keep = np.empty(rows.shape, bool)
    np.not_equal(rising[1:], rising[:-1], out=keep.ravel()[1:-1])
    keep[:, 0] = keep[:, -2:] = True
    return flat.compress(keep.ravel())


def _columns(points: Array) -> Array:
    ends = np.isnan(points)
    return np.cumsum(ends) - ends


def _joined(earlier: Array, later: Array) -> Array:
    """Append each later history to the earlier one, and drop the ends that are no reversals."""
    real = ~np.isnan(earlier)
    order = np.argsort(np.append(_columns(earlier)[real], _columns(later)), kind="stable")
    points = np.append(earlier[real], later)[order]
    steps = np.diff(points, prepend=np.nan, append=np.nan)
    turns = (steps[1:] > 0) != (steps[:-1] > 0)
    return points[turns | np.isnan(steps[1:] + steps[:-1])]


def _close(points: Array) -> tuple[Cycles, Array]:
    """The closed cycles, and the reversals that remain."""
    ends = np.flatnonzero(np.isnan(points))
    columns, found = np.arange(len(ends)), [_halves(points[:0], ends[:0])]
    for _ in range(_MAX_PASSES):
        ranges = np.abs(points[1:] - points[:-1])
        closes = (ranges[1:-1] <= ranges[:-2]) & (ranges[1:-1] <= ranges[2:])
        if (tied := closes[1:] & closes[:-1]).any():  # Equal neighbours share a point.
            closes[1::2] &= ~tied[::2]
            closes[1:-1:2] &= ~tied[1::2]
        starts = np.flatnonzero(closes) + 1
        if not len(starts):
            return Cycles.join(found), points
        before = np.searchsorted(starts, ends)
        owner = np.repeat(columns, np.diff(before, prepend=0))
        found.append(_full(owner, points.take(starts), points.take(starts + 1)))
        keep = np.ones(len(points), bool)
        np.logical_not(closes, out=keep[1:-2])
        keep[2:-1] &= ~closes
        points, ends = points.compress(keep), ends - 2 * before
    cycles, points = _close_in_order(points)
    return Cycles.join([*found, cycles]), points


def _close_in_order(points: Array) -> tuple[Cycles, Array]:
    """For a long dying swing before a growing one, which gives up only one cycle a pass."""
    stack: list[float] = []
    found = []
    for column, point in zip(_columns(points).tolist(), points.tolist(), strict=True):
        while len(stack) > 2:
            inner = abs(stack[-1] - stack[-2])
            if not (inner <= abs(point - stack[-1]) and inner <= abs(stack[-2] - stack[-3])):
                break
            found.append((column, stack.pop(), stack.pop()))
        stack.append(point)
    owner, first, second = np.array(found).reshape(-1, 3).T
    return _full(owner.astype(int), first, second), np.array(stack, points.dtype)


def _release(points: Array) -> tuple[Cycles, Array]:
    """Count the half cycles that nothing to come can close: those before the widest range.

    Past the limit on open reversals, the oldest go the same way.
    """
    ranges = np.abs(np.diff(points))
    ends = np.flatnonzero(np.isnan(points))
    to_end = ends[_columns(points)] - np.arange(len(points))
    done = np.zeros(len(points), bool)
    done[:-2] = ranges[:-1] < ranges[1:]
    done |= to_end > MAX_OPEN_REVERSALS
    starts = np.flatnonzero(done)
    return _halves(points, starts[ranges[starts] > 0]), points[~done]


def _full(owner: Array, first: Array, second: Array) -> Cycles:
    ranges = np.abs(first - second)
    cycles = Cycles(owner, ranges, (first + second) / 2, np.ones(len(owner), np.float32))
    return cycles if ranges.all() else Cycles(*(part[ranges > 0] for part in cycles))


def _halves(points: Array, starts: Array) -> Cycles:
    cycles = _full(_columns(points)[starts], points[starts], points[starts + 1])
    return cycles._replace(weight=cycles.weight / 2)
