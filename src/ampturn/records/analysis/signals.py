"""From recorded samples to per-unit waveforms that are clean, even and turned the right way."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ampturn.errors import InputError
from ampturn.records.analysis.arcs import Sampling
from ampturn.records.analysis.balance import Balance
from ampturn.records.analysis.findings import Findings
from ampturn.records.analysis.flaws import Cleaned, clean
from ampturn.records.analysis.polarity import polarities
from ampturn.records.analysis.shapes import load_at, seems_filtered
from ampturn.records.analysis.steady import eventful_rows
from ampturn.records.analysis.thresholds import FAULT_PU, SMALLEST_FAULT_PU
from ampturn.records.channels import LineCurrents
from ampturn.records.waveform import PER_CYCLE, Windows, resample, runs
from ampturn.results import Array

_SHORTEST_FAULT = 2 * PER_CYCLE
"""No relay and breaker clear one sooner, so a shorter hole cannot hide a whole fault."""


@dataclass(frozen=True, eq=False)
class Signals:
    """Arrays are (samples, channels) on an even grid, per unit of rated RMS current."""

    source: LineCurrents
    balance: Balance
    time_s: Array
    recorded: Array
    """NaN where it is missing or bad."""
    known: Array
    """The same, with what the other channels decide filled in."""
    is_borrowed: Array
    """(samples,): where that took another side's current, so that the sides cannot disagree."""
    lines: Array
    """The same with no hole left: a guess, good enough to tell events by."""
    windows: Windows
    sampling: Sampling
    is_filtered: bool
    signs: Array
    """(channels,): what turned them."""
    other_signs: list[Array]
    """What else might have, where the load does not tell."""
    is_told_by_load: bool

    @classmethod
    def of(cls, source: LineCurrents, balance: Balance, findings: Findings) -> Signals:
        frequency_hz, rated_a = source.frequency_hz, balance.rated_a
        rows = eventful_rows(source.time_s * frequency_hz, source.values_a, rated_a)
        cleaned = clean(
            source.time_s[rows] * frequency_hz,
            source.values_a[rows] / rated_a,
            source.step_a / rated_a,
            balance.channel_names,
            balance.phases,
            frequency_hz,
        )
        findings.notes += cleaned.notes
        for column in source.without_ct:  # An earthed star's lines need not return one another.
            if balance.terminals[balance.measured[column // balance.phases]].earthed:
                cleaned.lines[:, column] = np.nan
        times_s = cleaned.cycles / frequency_hz
        time_s, recorded = resample(times_s, cleaned.lines, source.skew_s, frequency_hz)
        if np.isnan(recorded).all():
            raise InputError(
                "The mapped channels hold no waveform: that takes 4 samples in a row, "
                "at 4 or more a cycle. Export the recorder's oscillography."
            )
        per_cycle = 1 / float(np.median(np.diff(cleaned.cycles)))

        own = _filled(recorded, balance, balance.line_sums)
        lines = _guessed(own, balance)
        windows = Windows.of(lines)
        load = own[:PER_CYCLE] if load_at(windows, 0) is not None else None
        if load is not None and np.isnan(load).any(axis=1).mean() > 0.5:
            load = lines[:PER_CYCLE]
        whole = lines if np.isnan(own).any(axis=1).mean() > 0.5 else own
        (signs, *others), is_told = polarities(whole, load, balance)

        is_filtered = source.is_filtered
        if is_filtered is None and (is_filtered := seems_filtered(lines, windows, per_cycle)):
            findings.note(
                "The fault has no offset and takes a cycle to rise, as after a relay's filter. "
                "Such samples are usually scaled to RMS, so they are taken as that."
            )
        scale = signs * (np.sqrt(2) if is_filtered else 1)
        is_plain = lines is recorded
        recorded, own = recorded * scale, own * scale
        known = own if is_plain or balance.unmeasured else _filled(own, balance, balance.checks)
        lines = recorded if is_plain else _guessed(known, balance)
        is_borrowed = np.zeros(len(own), bool) if is_plain else _borrowed(own, known, balance)
        signals = cls(
            source,
            balance,
            time_s,
            recorded,
            known,
            is_borrowed,
            lines,
            windows.scaled(scale) if is_plain else Windows.of(lines),
            Sampling(per_cycle, cleaned.noise * np.abs(scale)),
            bool(is_filtered),
            signs,
            [other * signs for other in others],
            is_told,
        )
        if not is_plain or len(cleaned.amplitudes):
            signals._doubt_holes(cleaned, findings)
        return signals

    @property
    def has_holes(self) -> bool:
        return self.lines is not self.recorded and bool(np.isnan(self.known.sum()))

    @cached_property
    def voltages_pu(self) -> dict[str, Windows]:
        """By side, per unit of the rated RMS voltage to earth."""
        design = self.balance.design
        return {
            side: Windows.of(self._on_grid(volts) * np.sqrt(design.phases) / design.voltage_v(side))
            for side, volts in self.source.voltages_v.items()
        }

    def neutral_pu(self, side: str) -> Array:
        """(samples,)"""
        first = self.source.sides.index(side) * self.balance.phases
        return (
            self._on_grid(self.source.neutrals_a[side][:, None])[:, 0] / self.balance.rated_a[first]
        )

    def levels(self, start: int, end: int) -> Array:
        """The highest symmetrical RMS current of each window between two samples."""
        return self.windows.level[self.windows.within(start, end)]

    def at(self, sample: int) -> str:
        return f"t = {self.time_s[min(sample, len(self.time_s) - 1)]:.3f} s"

    def _on_grid(self, values: Array) -> Array:
        """Other channels of the record; NaN where they are missing."""
        source = self.source
        rows = (source.time_s >= self.time_s[0] - 1e-9) & (source.time_s <= self.time_s[-1] + 1e-3)
        skew_s = np.zeros(values.shape[1])
        time_s, even = resample(source.time_s[rows], values[rows], skew_s, source.frequency_hz)
        nearest = np.searchsorted(time_s, self.time_s - 1e-9).clip(0, len(time_s) - 1)
        return even[nearest] * (np.sqrt(2) if self.is_filtered else 1)

    def _doubt_holes(self, cleaned: Cleaned, findings: Findings) -> None:
        """A whole fault may lie in a long hole, or in a stretch that holds only amplitudes."""
        is_lost = np.isnan(self.known)
        if (dead := np.flatnonzero(is_lost.all(axis=0))).size:
            findings.doubt(
                f"No other channel tells the current of {self.balance.lines_named(dead)}. It is "
                "taken to return that of the other two lines, but an earth fault would add to it."
            )
        slow_s = cleaned.amplitudes / self.source.frequency_hz
        for start, end in runs(np.isnan(np.delete(self.known, dead, axis=1).sum(axis=1))):
            is_covered = ((slow_s >= self.time_s[start]) & (slow_s <= self.time_s[end - 1])).any()
            if end - start >= _SHORTEST_FAULT and not is_covered:
                findings.doubt(
                    f"From {self.at(start)} the record has a hole that could hold a fault."
                )
                break
        if cleaned.highest_amplitude > max(FAULT_PU, np.abs(self.lines).max()):
            findings.doubt("The stored amplitudes show a higher current than the waveform does.")


def _filled(lines: Array, balance: Balance, sums: Array) -> Array:
    """With each missing value that the `sums` decide."""
    if not np.isnan(lines.sum()):
        return lines
    filled, is_lost = lines.copy(), np.isnan(lines)
    codes = is_lost @ 2.0 ** np.arange(lines.shape[1])
    for code in np.unique(codes[codes > 0]):
        rows = np.flatnonzero(codes == code)
        restored, is_decided = balance.restored(lines[rows], is_lost[rows[0]], sums)
        filled[np.ix_(rows, is_decided)] = restored[:, is_decided]
    return filled


def _borrowed(own: Array, known: Array, balance: Balance) -> Array:
    """Whether another side's current stands in for a line's, and so could hide a fault inside.

    It cannot if the lines then sum to 0, unless their side is the highest, and may feed it alone.
    """
    highest = max(balance.measured, key=lambda k: balance.terminals[k].voltage_v)
    found = np.isnan(known.sum(axis=1))
    for side, lines in zip(balance.measured, balance.columns, strict=True):
        has_sum = np.abs(known[:, lines].sum(axis=1)) > SMALLEST_FAULT_PU
        found |= np.isnan(own[:, lines]).any(axis=1) & (has_sum | (side == highest))
    return found


def _guessed(lines: Array, balance: Balance) -> Array:
    """A short hole is bridged, and a long one repeats the cycle after it, or else that before."""
    if not np.isnan(lines.sum()):
        return lines
    guess, rows = lines.copy(), np.arange(len(lines))
    is_dead = np.isnan(np.fmax.reduce(lines))
    for column in (guess[:, k] for k in np.flatnonzero(~is_dead)):
        for start, end in runs(np.isnan(column))[::-1]:
            first = end if end + PER_CYCLE <= len(column) else start - PER_CYCLE
            if end - start > PER_CYCLE // 2 and first >= 0:
                column[start:end] = column[first + (rows[start:end] - first) % PER_CYCLE]
        is_known = ~np.isnan(column)
        column[:] = np.interp(rows, rows[is_known], column[is_known])
    for side in balance.columns:
        guess[:, side[is_dead[side]]] = -np.nansum(guess[:, side], axis=1, keepdims=True)
    return guess
