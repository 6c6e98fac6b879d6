"""Where a winding's disks lie, and the turns in each. Lengths are in the file's unit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ampturn.design.keys import MAX_DISKS, SegmentKeys, WindingKeys
from ampturn.design.typed import Problems
from ampturn.results import Array

LAYER_SLICES = 60


@dataclass(frozen=True, eq=False)
class Disks:
    """From the top. Heights count from the centre of the window, and turns are the real ones."""

    tops: Array
    bottoms: Array
    turns: Array
    idle_turns: Array
    is_layer: bool
    segments: list[tuple[int, int]] = field(default_factory=list)
    """First and last disk of each segment, in the file's order."""


def assemble_disks(keys: WindingKeys, window_height: float, problems: Problems) -> Disks:
    place = f"winding {keys.name}"
    if keys.segments and _has_sound_segments(keys, place, problems):
        return _from_segments(keys, window_height, place, problems)
    if keys.segments:
        unknown = np.full(1, math.nan)
        return Disks(unknown, unknown, unknown, np.zeros(1), is_layer=False)
    if keys.turns is None:
        problems.add(place, "turns", "is missing. Add it.")
    disks, height, spacer = _stack(keys, place, problems)
    turns, gaps = _zones(keys, disks, spacer, place, problems)
    tops = -np.append(0, np.cumsum(height + gaps[:-1]))
    tops += (height - tops[-1]) / 2 + keys.axial_offset
    bottoms = np.where(np.append(gaps[:-1] == 0, False), np.roll(tops, -1), tops - height)
    return Disks(tops, bottoms, turns, np.zeros(disks), is_layer=keys.disks is None)


def are_apart(runs: Sequence[Any], disks: int, place: str, key: str, problems: Problems) -> bool:
    """Whether the runs of disks lie within the winding, and apart."""
    end = 0
    for first, last in sorted(runs):
        if not end < first <= last <= disks:
            rule = f"Give [first, last] from 1 to {disks}, with no disk twice."
            problems.add(place, key, f"hold the disks [{first}, {last}]. {rule}")
            return False
        end = last
    return True


def _stack(keys: WindingKeys, place: str, problems: Problems) -> tuple[int, float, float]:
    """The number of disks, their height and the gap between them."""
    stack = {"disks": keys.disks, "disk_height": keys.disk_height, "spacer": keys.spacer}
    given = [key for key, value in stack.items() if value is not None]
    rule = "A winding has disks, disk_height and spacer, or height alone, or segments."
    if keys.height is not None:
        if given:
            problems.add(place, "height", f"is given beside {given[0]}. {rule}")
        return LAYER_SLICES, keys.height / LAYER_SLICES, 0.0
    for key in [key for key in stack if key not in given] if given else ["height"]:
        problems.add(place, key, f"is missing. {rule}")
    if len(given) < len(stack):
        return keys.disks or LAYER_SLICES, math.nan, 0.0
    return tuple(stack.values())  # type: ignore[return-value]


def _zones(
    keys: WindingKeys, disks: int, spacer: float, place: str, problems: Problems
) -> tuple[Array, Array]:
    """The turns in each disk, and the gap under it."""
    turns, gaps, free = np.zeros(disks), np.full(disks, spacer), np.ones(disks, bool)
    zones = [zone for zone in keys.zones or () if zone and zone.disks and None not in zone.disks]
    counted = [zone.disks for zone in zones if zone.turns is not None]
    spaced = [zone.disks for zone in zones if zone.spacer is not None]
    if not all(are_apart(runs, disks, place, "zones", problems) for runs in (counted, spaced)):
        zones = []
    for zone in zones:
        run = slice(zone.disks[0] - 1, zone.disks[1])
        if zone.turns is not None:
            turns[run], free[run] = zone.turns / (run.stop - run.start), False
        if zone.spacer is not None:
            gaps[run] = zone.spacer
    rest = (keys.turns or math.nan) * (keys.parallel_paths or 1) - turns.sum()
    if rest < -1e-6 or (rest > 1e-6 and not free.any()):
        rule = f"but the zones hold {turns.sum():g}. Zones share out the turns of all paths."
        problems.add(place, "turns", f"is {keys.turns:g}, {rule}")
    turns[free] = max(rest, 0) / max(free.sum(), 1)
    return turns, gaps


def _has_sound_segments(keys: WindingKeys, place: str, problems: Problems) -> bool:
    before = len(problems.found)
    if not all(s and math.isfinite(s.bottom + s.top + s.turns) for s in keys.segments):
        return False  # Reading them has named the cause.
    for key in ("height", "disks", "disk_height", "spacer", "zones"):
        if getattr(keys, key) not in (None, ()):
            problems.add(place, key, "is given beside segments, which replace it. Remove it.")
    if len({segment.disks is None for segment in keys.segments}) > 1:
        problems.add(place, "segments", "must all give their disks, or else none of them.")
    if sum(segment.disks or 1 for segment in keys.segments) > MAX_DISKS:
        problems.add(place, "segments", f"hold more than the limit of {MAX_DISKS} disks.")
    if not sum(segment.turns for segment in keys.segments) > 0:
        problems.add(place, "segments", "hold no turns.")
    below = 0.0
    for number, segment in sorted(enumerate(keys.segments, 1), key=lambda item: item[1].bottom):
        _check_segment(segment, below, f"{place}: segment {number}", problems)
        below = segment.top
    return len(problems.found) == before


def _check_segment(segment: SegmentKeys, below: float, place: str, problems: Problems) -> None:
    height = segment.top - segment.bottom
    if height <= 0:
        problems.add(place, "top", f"is {segment.top:g}, but must be above its bottom.")
    elif segment.bottom < below * (1 - 1e-9):
        rule = f"but the segment under it reaches {below:g}. Segments cannot overlap."
        problems.add(place, "bottom", f"is {segment.bottom:g}, {rule}")
    if segment.idle_turns > segment.turns:
        rule = f"but only {segment.turns:g} turns are wound. They count among those."
        problems.add(place, "idle_turns", f"is {segment.idle_turns:g}, {rule}")
    if segment.disk_height and not segment.disks:
        problems.add(place, "disks", "is missing beside disk_height. Add it.")
    elif segment.disks and segment.disks * (segment.disk_height or 0) > height * (1 + 1e-9) > 0:
        rule = f"but {segment.disks} such disks do not fit in the segment's {height:g}."
        problems.add(place, "disk_height", f"is {segment.disk_height:g}, {rule}")


def _from_segments(keys: WindingKeys, window: float, place: str, problems: Problems) -> Disks:
    falling = sorted(keys.segments, key=lambda segment: -segment.top)
    filled = sum(segment.top - segment.bottom for segment in falling)
    parts, runs, done = [], {}, 0
    for segment in falling:
        # An even number of slices lets two parallel halves meet in the middle of a segment.
        share = (segment.top - segment.bottom) / filled
        count = segment.disks or 2 * max(round(LAYER_SLICES / 2 * share), 1)
        edges = np.linspace(segment.top, segment.bottom, count + 1)
        tops, bottoms = edges[:-1], edges[1:]
        if segment.disk_height:
            tops = np.linspace(segment.top, segment.bottom + segment.disk_height, count)
            bottoms = tops - segment.disk_height
        each = np.full(count, 1 / count)
        parts.append((tops, bottoms, segment.turns * each, segment.idle_turns * each))
        runs[segment], done = (done + 1, done + count), done + count
    tops, bottoms, turns, idle = map(np.concatenate, zip(*parts, strict=True))

    in_series = turns.sum() / (keys.parallel_paths or 1)
    if keys.turns and abs(keys.turns / in_series - 1) > 1e-4:
        rule = f"but the segments hold {in_series:g} in each path. Remove it, or correct them."
        problems.add(place, "turns", f"is {keys.turns:g}, {rule}")
    shift, is_layer = keys.axial_offset - window / 2, falling[0].disks is None
    listed = [runs[segment] for segment in keys.segments]
    return Disks(tops + shift, bottoms + shift, turns, idle, is_layer, listed)
