"""Whether current enters the unit and does not leave it.

Much leaves a differential in a sound unit: a CT's ratio error, inrush, a saturated CT and its tail.
The first is learnt before the fault's first crest. The others all pause in every cycle, while no
iron is saturated. A fault inside the unit draws a sinusoid that never pauses.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ampturn.records.arcs import POINTS, STRIDE, Arcs, Sampling, thinned
from ampturn.records.balance import Balance
from ampturn.records.shapes import is_inrush
from ampturn.records.thresholds import (
    CT_ERROR,
    DISTORTION,
    FAULT_PU,
    IDLE_PU,
    RATIO_ERROR,
    SIGMAS,
    SMALLEST_FAULT_PU,
)
from ampturn.results import Array

SPAN = POINTS + POINTS // 4
"""A cycle and a quarter, so that a pause of a quarter lies wholly within every span."""
_HOP = POINTS // 8
_BEFORE_CREST = 3 * POINTS // 8
"""So long after a fault starts, its forces have not yet peaked, and have broken nothing."""
_LEARNING_POINTS = 6 * POINTS
_PLAIN = 0.2
"""Of a differential's sinusoid, all else in it. Iron that saturates leaves more than a third."""
_DRIFT = CT_ERROR / 6
"""What an unsaturated CT's error may change by, after it has been learnt."""


@dataclass(frozen=True, eq=False)
class Differential:
    """Overlapping spans of a record. Arrays are (spans,), and currents RMS per unit."""

    start: Array
    """In samples."""
    steady: Array
    """The sinusoid that flows even in the span's quietest part; NaN beside a hole."""
    is_fault: Array
    """Whether that is surely more than the CTs explain."""
    is_ruled_out: Array
    """Whether it is surely less than the smallest fault."""
    least: Array
    """What it surely is, in the pair of limbs where it is highest; NaN beside a hole."""
    is_plain: Array
    """Whether the whole differential is that sinusoid, with no saturation beside it."""
    limb: Array
    """The one whose ampere-turns are most out of balance."""
    through: Array
    """The highest line current."""
    waveform: Array
    """(points, pairs of limbs), with the CTs' ratio errors taken out."""

    @classmethod
    def of(cls, lines: Array, balance: Balance, sampling: Sampling) -> Differential | None:
        """`lines` are turned the right way, with NaN where missing. None if they are too few."""
        points, pairs = thinned(lines), balance.pairs
        if len(points) < SPAN:
            return None
        own = sampling.through(pairs)
        through = _highest(points) / np.sqrt(2)
        plain, learnt, doubt = _without_ct_errors(points, balance, own)
        steady, error, is_plain = _least_sinusoid(learnt, own)
        surely, shown = _middle(steady - SIGMAS * error), steady.max(axis=1)
        least = (steady - SIGMAS * error).max(axis=1)
        is_fault = surely > IDLE_PU + _DRIFT * through + SIGMAS * doubt
        is_ruled_out = _is_too_small(steady, error)

        # A fault that was there from the start has been learnt as an error, so it needs this too.
        if np.nanmax(np.abs(plain), initial=0) > np.sqrt(2) * IDLE_PU:
            first, its_error, is_also_plain = _least_sinusoid(plain, own)
            is_more = _middle(first - SIGMAS * its_error) > IDLE_PU + 2 * CT_ERROR * through
            may_be_mislearnt = shown < SMALLEST_FAULT_PU / 2 + doubt
            is_ruled_out |= _is_too_small(first, its_error) & may_be_mislearnt
            steady[is_more], is_plain[is_more] = first[is_more], is_also_plain[is_more]
            is_fault |= is_more
        return cls(
            np.arange(len(steady)) * _HOP * STRIDE,
            np.fmax.reduce(steady, axis=1),
            is_fault,
            is_ruled_out & ~is_fault,
            np.where(np.isfinite(least), least, np.nan),
            is_plain,
            (np.nan_to_num(steady).argmin(axis=1) + 2) % steady.shape[1],
            through,
            learnt,
        )

    def within(self, start: int, end: int) -> Array:
        """Whether each span's middle lies between two samples."""
        middle = self.start + SPAN * STRIDE // 2
        return (middle >= start) & (middle < end)

    def has_inrush(self, start: int, end: int) -> bool:
        """Whether the largest differential between two samples has the shape of one."""
        own = np.nan_to_num(self.waveform[start // STRIDE : end // STRIDE])
        if not len(own):
            return False
        points = own[:, np.abs(own).max(axis=0).argmax()]
        samples = np.arange(len(points) * STRIDE) / STRIDE
        return is_inrush(np.interp(samples, np.arange(len(points)), points))

    def is_quiet(self, start: int, end: int) -> bool:
        """Whether the sides agree at every instant between two samples: no CT is saturated."""
        own = np.abs(self.waveform[start // STRIDE + 1 : end // STRIDE - 1])
        through = self.through[self.within(start - SPAN * STRIDE, end + SPAN * STRIDE)]
        return bool(own.max(initial=0) < 2 * IDLE_PU + CT_ERROR * through.max(initial=0))


def steady_sinusoids(values: Array, sampling: Sampling) -> tuple[Array, Array]:
    """(spans, channels): the least and the most RMS current that flows without a pause."""
    steady, error, _ = _least_sinusoid(thinned(values), sampling)
    return steady - SIGMAS * error, steady + SIGMAS * error


def _is_too_small(steady: Array, error: Array) -> Array:
    """An edge of inrush can cancel a fault's current in one pair, so all must pause, and well."""
    is_pause = steady < SMALLEST_FAULT_PU * 2 / 3
    return (is_pause & (steady + SIGMAS * error < SMALLEST_FAULT_PU)).all(axis=1)


def _middle(by_pair: Array) -> Array:
    """Any fault shows in two of the three pairs of limbs."""
    return np.sort(by_pair, axis=1)[:, by_pair.shape[1] // 2]


def _highest(points: Array) -> Array:
    """(spans,): half the widest swing of any channel."""
    hops = points[: len(points) // _HOP * _HOP].reshape(-1, _HOP, points.shape[1])
    high, low = (
        pick.reduce(sliding_window_view(pick.reduce(hops, 1).T, SPAN // _HOP, axis=1), 2)
        for pick in (np.fmax, np.fmin)
    )
    return np.nan_to_num(np.fmax.reduce(high - low, axis=0)) / 2


def _least_sinusoid(points: Array, sampling: Sampling) -> tuple[Array, Array, Array]:
    """(spans, channels): the RMS size and error of the arc that allows the least. And (spans,):
    whether a whole cycle is a sinusoid too."""
    count = (len(points) - SPAN) // _HOP + 1
    size, error = np.full((2, count, points.shape[1]), np.nan)
    is_plain, spans = np.zeros(count, bool), np.arange(count)
    for length in sampling.lengths:
        # Only those in which the longer arcs have left room for a fault need the shorter.
        first, last = spans[0] * _HOP, spans[-1] * _HOP + SPAN
        arcs = Arcs.of(points[first:last], length, sampling, has_tail=True)
        own = np.abs(arcs.phasor) / np.sqrt(2)
        most = np.nan_to_num(own + SIGMAS * arcs.error / np.sqrt(2), nan=np.inf)
        starts = spans * _HOP - first
        best = starts[:, None] + sliding_window_view(most, SPAN - length + 1, 0)[starts].argmin(2)
        found, its_error, misfit = (
            np.take_along_axis(each, best, 0)
            for each in (own, arcs.error / np.sqrt(2), arcs.misfit)
        )
        is_less = ~(size[spans] + SIGMAS * error[spans] <= found + SIGMAS * its_error)
        is_less &= ~np.isnan(found)
        size[spans] = np.where(is_less, found, size[spans])
        error[spans] = np.where(is_less, its_error, error[spans])
        if length == POINTS:
            floor = _PLAIN * found.max(axis=1, keepdims=True) + 2 * sampling.noise
            is_plain = (misfit < floor).all(axis=1)
        spans = spans[~(size[spans] + SIGMAS * error[spans] < IDLE_PU).all(axis=1)]
        if not len(spans):
            break
    # What lies in a hole might have been the pause.
    has_hole = sliding_window_view(np.isnan(points).any(axis=1), SPAN)[::_HOP].any(axis=1)
    error[has_hole & (np.nan_to_num(size).max(axis=1) > IDLE_PU)] = np.inf
    return size, error, is_plain


def _without_ct_errors(
    points: Array, balance: Balance, sampling: Sampling
) -> tuple[Array, Array, Array]:
    """The differential less each side's ratio error; less each CT's own as well; and by span, the
    standard deviation of the latter.

    The errors are a Bayesian linear fit to the load, and to a fault's start. Each CT may be off in
    ratio and in angle, so its current and that current's derivative are the regressors.
    """
    pairs, channels = balance.pairs, points.shape[1]
    whole, filled = points @ pairs, np.nan_to_num(points)
    slopes = np.gradient(filled, axis=0) * (POINTS / (2 * np.pi))
    rows = _learning_rows(points, whole)
    terms = np.hstack([filled[rows], slopes[rows]])
    both = np.vstack([pairs, pairs])
    variance = (sampling.noise.max() * np.sqrt(POINTS / sampling.per_cycle) + IDLE_PU / 25) ** 2
    # Three pairs hold only two independent currents.
    weight = min(1, 2 / pairs.shape[1]) / variance
    normal = (terms.T @ terms) * (both @ both.T) * weight
    drive = np.einsum("np,kp,nk->k", whole[rows], both, terms, optimize=True) * weight

    sides = np.kron(np.eye(len(balance.measured)), np.ones((balance.phases, 1)))
    sides = np.vstack([sides, np.zeros_like(sides)])
    by_side = np.linalg.solve(
        sides.T @ normal @ sides + np.eye(sides.shape[1]) / RATIO_ERROR**2, sides.T @ drive
    )
    if (
        np.ptp(np.append(by_side, 0)) > RATIO_ERROR + CT_ERROR
    ):  # That is no tap: something else is out of balance.
        by_side[:] = 0
    ratios = sides @ by_side
    prior = np.repeat([CT_ERROR / 2, CT_ERROR / 3], channels)
    covariance = np.linalg.inv(normal + np.diag(prior**-2))
    own = np.clip(covariance @ (drive - normal @ ratios), -2 * prior, 2 * prior)

    terms = np.hstack([filled, slopes])
    plain = whole - terms @ (both * ratios[:, None])
    learnt = plain - terms @ (both * own[:, None])
    sizes, directions = np.linalg.eigh(covariance)
    roots = (directions * np.sqrt(np.maximum(sizes, 0)))[:, None, :] * both[:, :, None]
    spread = terms @ roots.reshape(len(both), -1)
    doubt = np.sqrt(np.einsum("nk,nk->n", spread, spread) / pairs.shape[1])
    return plain, learnt, sliding_window_view(doubt, SPAN)[::_HOP].max(axis=1) / np.sqrt(2)


def _learning_rows(points: Array, differential: Array) -> Array:
    """The load before the first change, and the start of a through-fault until a CT saturates."""
    change = np.fmax.reduce(np.abs(points[POINTS:] - points[:-POINTS]), axis=1)
    size = np.nan_to_num(np.fmax.reduce(np.abs(points), axis=1))
    has_changed = np.append(
        size[:POINTS] > 2 * FAULT_PU, change > SMALLEST_FAULT_PU + size.max() / 100
    )
    onset = int(has_changed.argmax()) if has_changed.any() else POINTS
    end = max(onset - POINTS // 8, 0) if has_changed.any() else onset
    if size[onset : onset + POINTS].max() > np.sqrt(2) * FAULT_PU:
        early = slice(onset, onset + _BEFORE_CREST - POINTS // 16)
        error = np.abs(differential[early]).max(axis=1)
        is_sound = ~(error > IDLE_PU + RATIO_ERROR * np.maximum.accumulate(size[early]))
        # Saturation sets in gradually, so the points just before it go too.
        end = early.stop if is_sound.all() else max(end, onset + int(is_sound.argmin()) - 3)
    rows = np.arange(max(end - _LEARNING_POINTS, 0), min(end, len(points)))
    is_whole = np.pad(~np.isnan(differential[:, 0]), 1)
    return rows[is_whole[rows] & is_whole[rows + 1] & is_whole[rows + 2]]
