"""Whether two files hold the very same recording: renamed, converted, or cut at another length."""

import math

import numpy as np

from ampturn.records.channels import LineCurrents
from ampturn.records.ledger.entries import current_channels
from ampturn.records.record import Channel, Record
from ampturn.results import Array

_HALF_STEP = 0.51
"""Each file rounds a value by at most half of its step."""
_DIGITS = 1e-5
"""Of the peak: what single precision and a scale factor of six digits may add."""
_SAME_TIME = 0.01
"""Of the length: rounded time stamps and rates move the last sample by less."""


def is_copy(kept: Record, record: Record, is_rescaled: bool = False) -> bool:
    """Whether each current of the one with fewer channels is also in the other.

    With `is_rescaled`, `kept` holds currents as a user mapped them: a given CT ratio may have
    replaced the file's. Two SEL reports are compared by the numbers that they store.
    """
    # The last sample of a file that was cut inside a number is wrong.
    samples = min(len(kept.time_s), len(record.time_s)) - 1
    ours_s, theirs_s = kept.time_s[samples], record.time_s[samples]
    if abs(ours_s - theirs_s) > _SAME_TIME * ours_s:
        return False
    are_reports = are_like_reports(kept, record)
    fewer, more = sorted(map(current_channels, (kept, record)), key=len)
    peak_a = max((_peak(channel.values[:samples]) for channel in fewer), default=0)

    def scales(a: Channel, b: Channel) -> set[float]:
        if are_reports:
            ours, theirs = (kept, record) if a in kept.channels else (record, kept)
            return {1.0, _report_scale(ours, a) / _report_scale(theirs, b)}
        return {1.0, a.ratio / b.ratio} if is_rescaled else {1.0}

    def is_same(a: Channel, b: Channel) -> bool:
        ours, theirs = a.values[:samples], b.values[:samples]
        shared, own = (int(np.count_nonzero(~np.isnan(x))) for x in (ours + theirs, ours))
        # A channel that is mostly missing would agree with any other.
        return 2 * shared >= own and any(
            _agree(ours, scale * theirs, a.step + scale * b.step, peak_a) for scale in scales(a, b)
        )

    def has_twin(a: Channel) -> bool:
        return any(is_same(a, b) for b in sorted(more, key=lambda b: b.number != a.number))

    return peak_a > 0 and all(map(has_twin, fewer))


def is_report(record: Record) -> bool:
    """Whether it is an SEL report, whose scale rests on settings that come after its samples."""
    return record.source.lower().endswith(".cev")


def are_like_reports(first: Record, second: Record) -> bool:
    """Whether both are SEL reports with the same channels, so that one mapping fits both."""
    if not (is_report(first) and is_report(second)):
        return False
    return [c.name for c in first.channels] == [c.name for c in second.channels]


def holds_more(record: Record, other: Record) -> bool:
    """Whether a copy is longer; or as long, with more values or more that the relay saw, or
    more of a report's settings."""
    are_reports = are_like_reports(record, other)

    def extent(each: Record) -> tuple[int, ...]:
        values = sum(np.count_nonzero(~np.isnan(channel.values)) for channel in each.channels)
        changing = sum(bool(status.changes_s) for status in each.statuses)
        settings = sum(channel.ratio > 1 for channel in each.channels) + (not each.is_filtered)
        return len(each.time_s), int(values), changing, settings * are_reports

    return extent(record) > extent(other)


def lines_agree(first: LineCurrents, second: LineCurrents) -> bool:
    """Whether two mappings of one recording give the same currents, as far as both go."""

    def wiring(lines: LineCurrents) -> list[object]:
        extras = (lines.without_zero_sequence, lines.neutrals_a, lines.voltages_v)
        return [lines.sides, *map(sorted, extras)]

    if wiring(first) != wiring(second):
        return False
    samples = min(len(first.time_s), len(second.time_s)) - 1
    steps_a, peak_a = first.step_a + second.step_a, _peak(first.values_a)
    # The steps of neutrals and voltages are not kept, so the coarsest likely one stands in.
    extras = [
        (ours[side][:samples], theirs[side][:samples])
        for ours, theirs in (
            (first.neutrals_a, second.neutrals_a),
            (first.voltages_v, second.voltages_v),
        )
        for side in ours
    ]
    return _agree(first.values_a[:samples], second.values_a[:samples], steps_a, peak_a) and all(
        _agree(ours, theirs, _peak(ours) / 2**10, 0) for ours, theirs in extras
    )


def _report_scale(report: Record, channel: Channel) -> float:
    """What the reader has multiplied the stored numbers by."""
    ratio = 1.0 if channel.is_stored_primary else channel.ratio
    return ratio * (1.0 if report.is_filtered else math.sqrt(2))


def _agree(ours: Array, theirs: Array, steps: Array | float, peak: float) -> bool:
    """Equal to within the rounding of their files, wherever both have a value."""
    return not (np.abs(ours - theirs) > _HALF_STEP * steps + _DIGITS * peak).any()


def _peak(values: Array) -> float:
    return float(np.fmax.reduce(np.abs(values), axis=None, initial=0))
