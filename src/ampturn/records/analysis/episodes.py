"""The stretches of a record in which something other than load flows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from ampturn.records.analysis.shapes import is_inrush, is_sinusoid, shows_fault
from ampturn.records.analysis.signals import Signals
from ampturn.records.analysis.thresholds import DISTORTION, FAULT_PU, IDLE_PU, SIGMAS
from ampturn.records.waveform import HOP, PER_CYCLE, Windows, largest, runs
from ampturn.results import Array

Kind = Literal["through-fault", "internal-fault", "inrush", "load", "unknown"]

KINDS: tuple[Kind, ...] = ("load", "inrush", "through-fault", "unknown", "internal-fault")
"""The most serious last."""

_HIGHEST_LOAD_CREST = 2 * np.sqrt(2) * FAULT_PU
"""With a full offset."""
_WINDOWS = PER_CYCLE // HOP
"""In a cycle."""


@dataclass(frozen=True)
class Episode:
    """Samples are counted on the even grid."""

    kind: Kind
    start: int
    """Where the current first departs from the cycle before."""
    end: int
    """After its last high sample."""
    lines: tuple[int, ...]
    """The channels that take part."""
    current_pu: float
    """The highest symmetrical RMS current."""

    @property
    def rows(self) -> slice:
        return slice(self.start, self.end)


def episode_of(kind: Kind, signals: Signals, start: int = 0, end: int | None = None) -> Episode:
    """One between two samples."""
    own = signals.lines[start:end]
    peaks, end = np.abs(own).max(axis=0), start + len(own)
    lines = tuple(np.flatnonzero(peaks >= peaks.max() / 3).tolist())
    level = signals.levels(start, end)
    return Episode(
        kind, start, end, lines, float(level.max() if len(level) else peaks.max() / np.sqrt(2))
    )


def find_episodes(signals: Signals, is_dipped: Array, bolted_pu: float) -> Iterator[Episode]:
    """Each fault and inrush, by the shape of the currents alone.

    `is_dipped` marks the windows in which a voltage is down.
    """
    lines, windows, noise = signals.lines, signals.windows, signals.sampling.noise
    is_fault = shows_fault(windows, signals.balance.columns, bolted_pu)
    is_fault |= is_dipped & (windows.level > np.minimum.accumulate(windows.level) + 2 * IDLE_PU)
    if signals.has_holes:  # What was guessed into one says nothing of balance.
        is_fault &= (windows.level > FAULT_PU) | ~np.isnan(Windows.of(signals.known).level)
    size = largest(lines)
    if size.max() > _HIGHEST_LOAD_CREST:  # A fuse can clear a fault before any cycle shows it.
        hops = size[: len(size) // HOP * HOP].reshape(-1, HOP).max(axis=1)
        is_fault |= np.convolve(hops > _HIGHEST_LOAD_CREST, np.ones(_WINDOWS), "valid") > 0
    is_uneven = (windows.even > IDLE_PU / 2 + SIGMAS * noise).any(axis=1)
    is_uneven &= windows.share(windows.even) > 2 * DISTORTION
    for first, last in _bridged(is_fault | is_uneven):
        yield from _peeled(lines, size, windows, is_fault, first, last)


def joined(episodes: list[Episode]) -> list[Episode]:
    """With those of one kind that touch as one."""
    found: list[Episode] = []
    for each in episodes:
        if found and found[-1].kind == each.kind and each.start <= found[-1].end:
            first = found.pop()
            lines = tuple(sorted({*first.lines, *each.lines}))
            highest = max(first.current_pu, each.current_pu)
            each = Episode(each.kind, first.start, max(first.end, each.end), lines, highest)
        found.append(each)
    return found


def _bridged(is_marked: Array) -> list[tuple[int, int]]:
    """Runs of windows, across any lull of under a cycle."""
    found: list[tuple[int, int]] = []
    for first, last in runs(is_marked).tolist():
        is_near = found and first - found[-1][1] < _WINDOWS
        found.append((found.pop()[0] if is_near else first, last))
    return found


def _peeled(
    lines: Array, size: Array, windows: Windows, is_fault: Array, first: int, last: int
) -> Iterator[Episode]:
    """Inrush may follow a fault, or lead to one, with no lull between. Plain cycles part them."""
    is_plain = is_fault[first:last] & is_sinusoid(windows)[first:last]
    plain = [(first + a, first + b) for a, b in _bridged(is_plain) if b - a >= _WINDOWS // 2]
    edges = [first, *(edge for run in plain for edge in run), last]
    inrushes = []
    for a, b in zip(edges[::2], edges[1::2], strict=True):
        # A window that overlaps a plain one holds some of its current, until the poles have opened.
        start = a * HOP + (a != first) * PER_CYCLE * 3 // 2
        end = (b - 1) * HOP + (b == last) * PER_CYCLE
        part = lines[start:end]
        # A CT that saturates in a fault leaves crests nearly as high as its plain ones.
        beside = [windows.level[k] for k in (a - 1, b) if first <= k < last]
        shortest = PER_CYCLE * (3 if beside else 1)  # A fault's own end can look like one lobe.
        is_apart = not beside or size[start:end].max(initial=0) < min(beside)
        if (
            len(part) > shortest
            and is_apart
            and is_inrush(part[:, np.abs(part).max(axis=0).argmax()])
        ):
            inrushes.append((start, end))

    edges = [first * HOP, *(edge for run in inrushes for edge in run), (last - 1) * HOP + PER_CYCLE]
    for k, (start, end) in enumerate(pairwise(edges)):
        own = windows.within(start, end)
        if k % 2:
            yield replace(_trimmed(lines, size, windows, start, end), kind="inrush", end=end)
        elif is_fault[own].any():
            yield _trimmed(lines, size, windows, start, end)
        elif not inrushes and last - first > 2 * _WINDOWS and size[start:end].max() > FAULT_PU:
            # A step of load distorts one cycle. A CT can cut any fault down to this, for longer.
            yield replace(_trimmed(lines, size, windows, start, end), kind="unknown")


def _trimmed(lines: Array, size: Array, windows: Windows, start: int, end: int) -> Episode:
    """A window shows a change up to a cycle early, and as late. The samples tell when it came."""
    own = windows.within(start, end)
    level, swing = windows.level[own], windows.rms[own].max(axis=0)
    begin = max(start - PER_CYCLE // 2, 0) if start else 0
    rows = np.arange(begin, min(start + 2 * PER_CYCLE, end))
    if start or size[: PER_CYCLE // 8].max() < np.sqrt(2) * min(FAULT_PU, level.max() / 2):
        # In the record's first cycle there is none before, so what passes the first samples counts.
        earlier = np.where((rows < PER_CYCLE)[:, None], 0, lines[rows - PER_CYCLE])
        change = largest(lines[rows] - earlier)
        change[rows < PER_CYCLE] -= np.sqrt(2) * size[0] + IDLE_PU
        clear = int(np.argmax(change > change.max() / 5))
        quiet = np.flatnonzero(change[: clear + 1] < change.max() / 50 + IDLE_PU)
        start = int(rows[max(quiet[-1] if len(quiet) else 0, clear - PER_CYCLE // 4)])
    high = np.flatnonzero(size[start:end] > min(np.sqrt(2) * FAULT_PU, np.median(level)))
    taking_part = np.flatnonzero(swing > swing.max() / 3)
    end = start + int(high[-1]) + 1 if len(high) else end
    return Episode("through-fault", start, end, tuple(taking_part.tolist()), float(level.max()))
