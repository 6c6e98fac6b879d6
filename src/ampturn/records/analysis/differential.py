"""Whether current enters the unit and does not leave it.

Much leaves a differential in a sound unit: a CT's ratio error, inrush, a saturated CT and its tail.
The first is learnt before the fault's first crest. The others all pause in every cycle, while no
iron is saturated. A fault inside the unit draws a sinusoid that never pauses.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ampturn.records.analysis.arcs import POINTS, STRIDE, Sampling, thinned
from ampturn.records.analysis.balance import Balance
from ampturn.records.analysis.ct_errors import without_ct_errors
from ampturn.records.analysis.pauses import SPAN, Quietest, highest_in_spans, swing_in_spans
from ampturn.records.analysis.shapes import is_inrush
from ampturn.records.analysis.thresholds import CT_ERROR, IDLE_PU, SIGMAS, SMALLEST_FAULT_PU
from ampturn.records.waveform import HOP, runs
from ampturn.results import Array

SPAN_SAMPLES = SPAN * STRIDE

_GROWTH = 1.5
"""From one cycle to the next, a saturated CT's error grows by less, once it has set in."""
_DRIFT = CT_ERROR / 6
"""What an unsaturated CT's error may change by, after it has been learnt."""


@dataclass(frozen=True, eq=False)
class Differential:
    """Overlapping spans of a record, `HOP` apart. Arrays are (spans,), and currents per unit."""

    waveform: Array
    """(points, pairs of limbs), with the CTs' ratio errors taken out."""
    lines: Array
    """(points, channels)"""
    sampling: Sampling
    quietest: Quietest
    is_fault: Array
    """Whether even the span's quietest part is surely more than the CTs explain."""
    is_ruled_out: Array
    """Whether it is surely less than the smallest fault."""
    through: Array
    """The highest line current, as an RMS value."""

    @classmethod
    def of(cls, lines: Array, balance: Balance, sampling: Sampling) -> Differential | None:
        """`lines` are turned the right way, with NaN where missing. None if they are too few."""
        points, own = thinned(lines), sampling.through(balance.pairs)
        if len(points) < SPAN:
            return None
        through = swing_in_spans(points) / np.sqrt(2)
        by_side, learnt, doubt = without_ct_errors(points, balance, own)
        found, doubt = Quietest.of(learnt, own), highest_in_spans(doubt) / np.sqrt(2)
        allowed = IDLE_PU + _DRIFT * through + SIGMAS * doubt
        is_fault = found.surely > np.maximum(allowed, SMALLEST_FAULT_PU / 2)
        is_ruled_out = found.is_too_small

        # A fault that was there from the start has been learnt as an error, so it needs this too.
        if np.nanmax(np.abs(by_side - learnt), initial=0) > IDLE_PU:
            first = Quietest.of(by_side, own)
            is_more = first.surely > IDLE_PU + 2 * CT_ERROR * through
            may_be_mislearnt = found.size.max(axis=1) < SMALLEST_FAULT_PU / 2 + doubt
            # Else only the learning has made it, or CTs of the best class could have.
            is_fault &= first.surely > IDLE_PU + _DRIFT * through
            is_ruled_out |= first.is_too_small & may_be_mislearnt
            found, is_fault = found.or_else(first, is_more & ~is_fault), is_fault | is_more
        return cls(learnt, points, own, found, is_fault, is_ruled_out & ~is_fault, through)

    @cached_property
    def start(self) -> Array:
        """In samples."""
        return HOP * np.arange(len(self.is_fault))

    @cached_property
    def common_pause(self) -> Quietest:
        """Of all pairs at once. An edge of inrush can cancel a fault's current in one, but hardly
        in two; and a core has a time in each cycle when no limb is saturated."""
        return Quietest.of(self.waveform, self.sampling, at_once=True)

    @cached_property
    def while_unsaturated(self) -> Quietest:
        """In a through-fault, of the times when every CT follows its current."""
        return Quietest.of(self.waveform, self.sampling, lines=np.nan_to_num(self.lines))

    def has_grown(self, start: int, end: int) -> bool:
        """Whether the differential between two samples outgrows that of a cycle before."""
        size = np.pad(np.nan_to_num(np.abs(self.waveform).max(axis=1)), (2 * POINTS, 0))
        rows = np.arange(start // STRIDE, min(end // STRIDE, len(self.waveform))) + 2 * POINTS
        before = size[rows[:, None] - POINTS + np.arange(-POINTS // 8, POINTS // 8 + 1)].max(axis=1)
        through = self.through[self.within(start - SPAN_SAMPLES, end)].max(initial=0)
        allowed = np.sqrt(2) * (SMALLEST_FAULT_PU + CT_ERROR * through) + _GROWTH * before
        return bool((np.diff(runs(size[rows] > allowed)) >= POINTS // 8).any())

    def within(self, start: int, end: int) -> Array:
        """Whether each span's middle lies between two samples."""
        middle = self.start + SPAN_SAMPLES // 2
        return (middle >= start) & (middle < end)

    def has_inrush(self, start: int, end: int, must_last: bool = True) -> bool:
        """Whether the largest differential between two samples has the shape of one."""
        own = np.nan_to_num(self.waveform[start // STRIDE : end // STRIDE])
        if not np.abs(own).max(initial=0) > 2 * (IDLE_PU + SIGMAS * self.sampling.noise.max()):
            return False
        points = own[:, np.abs(own).max(axis=0).argmax()]
        samples = np.arange(len(points) * STRIDE) / STRIDE
        return is_inrush(np.interp(samples, np.arange(len(points)), points), must_last)

    def is_quiet(self, start: int, end: int) -> bool:
        """Whether the sides agree at every instant between two samples: no CT is saturated."""
        own = np.abs(self.waveform[start // STRIDE + 1 : end // STRIDE - 1])
        through = self.through[self.within(start - SPAN_SAMPLES, end + SPAN_SAMPLES)]
        return bool(own.max(initial=0) < 2 * IDLE_PU + CT_ERROR * through.max(initial=0))
