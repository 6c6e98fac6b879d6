"""The sinusoid that flows even in the quietest part of each cycle."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ampturn.records.analysis.arcs import POINTS, STRIDE, Arcs, Sampling
from ampturn.records.analysis.thresholds import FAULT_PU, IDLE_PU, SIGMAS, SMALLEST_FAULT_PU
from ampturn.records.waveform import HOP
from ampturn.results import Array

SPAN = POINTS + POINTS // 4
"""A cycle and a quarter, so that a pause of a quarter lies wholly within every span."""

_HOP = HOP // STRIDE
_PLAIN = 0.2
"""Of a differential's sinusoid, all else in it. Iron that saturates mostly leaves far more."""


@dataclass(frozen=True, eq=False)
class Quietest:
    """In each span, the arc that allows the least. Arrays are (spans, channels), and sizes RMS."""

    size: Array
    error: Array
    """The standard deviation of the size; infinite where a hole might have held a pause."""
    offset: Array
    is_plain: Array
    """Whether a whole cycle is one sinusoid too."""

    @classmethod
    def of(
        cls, points: Array, sampling: Sampling, at_once: bool = False, lines: Array | None = None
    ) -> Quietest:
        """With `at_once`, all channels take the same arc. With the `lines` of a fault, none counts
        in which a CT is saturated: it would hide a fault inside along with the rest."""
        count = (len(points) - SPAN) // _HOP + 1
        best = np.full((3, count, points.shape[1]), np.nan)
        most, spans = np.full(best.shape[1:], np.inf), np.arange(count)
        for length in sampling.lengths:
            # Only the spans in which the longer arcs have left room for a fault need the shorter.
            first, last = spans[0] * _HOP, spans[-1] * _HOP + SPAN
            arcs = Arcs.of(points[first:last], length, sampling, has_tail=True)
            parts = np.array([np.abs(arcs.phasor), arcs.error, arcs.offset]) / np.sqrt(2)
            # A kink can fit a small sinusoid by chance, so a misfit counts more than noise does.
            rough = np.maximum(1 - 2 * sampling.noise / (arcs.misfit + 1e-12), 0)
            allows = np.fmin(parts[0] + SIGMAS * parts[1] * (1 + 2 * rough), np.inf)
            if lines is not None:
                allows[_has_collapsed(lines[first:last], length)] = np.inf
            if at_once:
                allows[:] = allows.max(axis=1, keepdims=True)
            starts = spans * _HOP - first
            within = sliding_window_view(allows, SPAN - length + 1, 0)[starts]
            place = starts[:, None] + within.argmin(axis=2), np.arange(points.shape[1])
            is_less = allows[place] < most[spans]
            best[:, spans] = np.where(is_less, parts[:, *place], best[:, spans])
            most[spans] = np.minimum(most[spans], allows[place])
            if length == POINTS:
                floor = _PLAIN * best[0].max(axis=1, keepdims=True) + 2 * sampling.noise
                is_plain = arcs.misfit[place] < floor
            if not len(spans := spans[most[spans].max(axis=1) > IDLE_PU]):
                break
        size, error, offset = best
        error[np.isnan(error)] = np.inf
        if np.isnan(points.sum()):
            has_hole = highest_in_spans(np.isnan(points.sum(axis=1)))
            error[has_hole & ~(size.max(axis=1) < IDLE_PU)] = np.inf
        return cls(size, error, offset, is_plain)

    @property
    def least(self) -> Array:
        return self.size - SIGMAS * self.error

    @property
    def most(self) -> Array:
        return self.size + SIGMAS * self.error

    @property
    def surely(self) -> Array:
        """(spans,): the least in the middle one of three pairs of limbs. Any fault shows in two."""
        return np.sort(self.least, axis=1)[:, self.size.shape[1] // 2]

    @property
    def is_too_small(self) -> Array:
        """(spans,). A pause must lie well below the smallest fault, or it may be a chance."""
        is_pause = self.size < SMALLEST_FAULT_PU * 2 / 3
        return np.min(is_pause & (self.most < SMALLEST_FAULT_PU), axis=1)

    @property
    def swings_both_ways(self) -> Array:
        """(spans,). What a saturated CT loses has one sign, and at most sinks to zero."""
        return np.abs(self.offset).max(axis=1) < self.size.max(axis=1) * 2 / 3

    def or_else(self, other: Quietest, spans: Array) -> Quietest:
        """With the other's values in some spans."""
        names = (field.name for field in fields(self))
        return Quietest(
            *(np.where(spans[:, None], getattr(other, n), getattr(self, n)) for n in names)
        )


def _has_collapsed(lines: Array, length: int) -> Array:
    """Whether in each arc some line of a fault has lost most of its amplitude."""
    size = np.abs(Arcs.of(lines, length, Sampling(POINTS, np.zeros(lines.shape[1]))).phasor)
    swing = (highest_in_spans(lines) + highest_in_spans(-lines)) / 2
    span = np.clip((np.arange(len(size)) + (length - SPAN) // 2) // _HOP, 0, len(swing) - 1)
    return np.max((swing[span] > FAULT_PU) & (size < swing[span] / 2), axis=1)


def highest_in_spans(values: Array) -> Array:
    """Of (points, ...) values, with no regard to NaN."""
    hops = np.fmax.reduce([values[k : len(values) // _HOP * _HOP : _HOP] for k in range(_HOP)])
    count = len(hops) - SPAN // _HOP + 1
    return np.fmax.reduce([hops[k : k + count] for k in range(SPAN // _HOP)])


def swing_in_spans(points: Array) -> Array:
    """(spans,): half the widest swing of any channel."""
    swing = highest_in_spans(points) + highest_in_spans(-points)
    return np.nan_to_num(np.fmax.reduce(swing, axis=1)) / 2
