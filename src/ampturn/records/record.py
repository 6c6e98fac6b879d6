"""A recording of currents and voltages, whatever file it came from."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np

from ampturn.results import Array

MAX_RECORD_BYTES = 512 << 20
MAX_CHANNELS = 10_000
MIN_SAMPLES_PER_CYCLE = 3.9
"""Recorders that sample more slowly than four times a cycle store amplitudes, not a waveform."""
ASSUMED_FREQUENCY_HZ = 50.0


@dataclass(frozen=True, eq=False)
class Channel:
    """One analogue signal."""

    number: int
    name: str
    unit: str
    values: Array
    """In primary A or V where `is_primary`, else as stored. NaN where a value is missing."""
    is_primary: bool = True
    ratio: float = 1.0
    """The CT or VT ratio that the file states, and that `values` include; 1 if it states none."""
    is_stored_primary: bool = False
    """Whether the file itself holds primary values, so that `ratio` was never applied."""
    step: float = 0.0
    """The smallest change that the file can store."""
    phase: str = ""
    circuit: str = ""
    skew_s: float = 0.0


@dataclass(frozen=True)
class Status:
    """One on-or-off signal, such as a trip or a breaker's contact."""

    name: str
    starts_on: bool
    changes_s: tuple[float, ...] = ()
    """The time of each sample at which it differs from the one before."""


@dataclass(frozen=True, eq=False)
class Record:
    """Channels on one time axis. Every sample is one that the file holds."""

    source: str
    time_s: Array
    """From the first sample."""
    channels: tuple[Channel, ...]
    station: str = ""
    device: str = ""
    start: datetime | None = None
    """Of the first sample: in UTC where the file gives its zone, and else without one."""
    frequency_hz: float | None = None
    notes: tuple[str, ...] = ()
    """What is wrong with the file, or odd about it."""
    statuses: tuple[Status, ...] = ()
    is_filtered: bool | None = None
    """Whether the samples have passed a relay's one-cycle filter, and are scaled to RMS. None if
    the file does not say."""

    @cached_property
    def holds_waveform(self) -> Array:
        """Whether each sample lies in a stretch that is sampled fast enough."""
        longest_s = 1 / (MIN_SAMPLES_PER_CYCLE * (self.frequency_hz or ASSUMED_FREQUENCY_HZ))
        close = np.diff(self.time_s) <= longest_s
        return np.append(close, False) | np.append(False, close)

    def peak(self, channel: Channel) -> float | None:
        """The largest recorded magnitude, in the waveform if there is one."""
        values = (
            channel.values[self.holds_waveform] if self.holds_waveform.any() else channel.values
        )
        peak = np.fmax.reduce(np.abs(values))
        return None if np.isnan(peak) else float(peak)

    def describe_timing(self, currents: Sequence[Channel]) -> list[str]:
        """Name the gaps, and the stretches that are too slow to hold a waveform."""
        notes = []
        if slow := np.count_nonzero(~self.holds_waveform):
            notes.append(
                f"{slow} of {len(self.time_s)} samples lie in stretches with fewer than 4 samples "
                "a cycle. These hold no waveform, and are left out."
            )
        steps = np.diff(self.time_s)
        around = np.maximum(np.append(steps[1:], 0), np.append(0, steps[:-1]))
        gaps = np.flatnonzero(steps > 1.6 * around) if len(steps) > 2 else np.array([], int)
        if len(gaps):
            listed = (f"{steps[k]:.4g} s after t = {self.time_s[k]:.4f} s" for k in gaps[:5])
            notes.append(
                f"The record has {len(gaps)} gap(s) in time: {', '.join(listed)}"
                f"{', …' if len(gaps) > 5 else ''}. What happened in them is unknown."
            )
            if self._is_near_peak(currents, np.append(gaps, gaps + 1)):
                notes[-1] += " The current beside one is near its peak, so it may hide a higher."
        return notes

    def describe_missing(self, channel: Channel) -> list[str]:
        """Name a channel's missing values, and say if they could hide its peak."""
        missing = np.isnan(channel.values)
        if not missing.any():
            return []
        first_s = self.time_s[missing.argmax()]
        note = (
            f"Channel {channel.number} ({channel.name}) has {missing.sum()} missing value(s), "
            f"the first at t = {first_s:.4f} s."
        )
        beside = np.append(missing[1:], False) | np.append(False, missing[:-1])
        if self._is_near_peak([channel], beside):
            note += " Some are near its peak, so the true peak may be higher."
        return [note]

    def _is_near_peak(self, channels: Sequence[Channel], rows: Array) -> bool:
        peak = max((self.peak(channel) or 0 for channel in channels), default=0)
        return any((np.abs(channel.values[rows]) > 0.7 * peak).any() for channel in channels)

    @cached_property
    def digest(self) -> str:
        """Names the content: the start and the currents, but not the file's name or labels."""
        start = self.start and self.start.replace(tzinfo=None)
        content = hashlib.sha256(f"{start} {len(self.time_s)}".encode())
        for channel in self.channels:
            content.update(np.ascontiguousarray(channel.values, dtype="<f4").data)
        return content.hexdigest()
