"""Which channels of a record hold which terminal's line currents."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ampturn.design.model import Design
from ampturn.errors import InputError
from ampturn.records.record import Channel, Record, Status
from ampturn.records.record_map import (
    ChannelMap,
    RecordMap,
    parse_assignments,
    parse_channels,
    parse_ratios,
)
from ampturn.records.waveform import system_frequency
from ampturn.results import MAX_CURRENT_A, Array

__all__ = [
    "ChannelMap",
    "LineCurrents",
    "RecordMap",
    "line_currents",
    "named_mapping",
    "parse_assignments",
    "parse_channels",
    "parse_ratios",
    "suggest_groups",
]

_PHASE_MARKS = ("ABC", "abc", "RST", "rst", "RYB", "UVW", "123")
_NEAR = 128
"""How many channels on, and how many letters into a name, another phase is looked for."""
_SIDE_WORDS = {
    "HV": r"(?<![a-z])(i_?)?(hv|high)|高压|(?<![а-я])вн",
    "MV": r"(?<![a-z])(i_?)?mv|中压|(?<![а-я])сн",
    "LV": r"(?<![a-z])(i_?)?(lv|low)|低压|(?<![а-я])нн",
    "TV": r"(?<![a-z])(i_?)?(tv|tertiary)",
}


@dataclass(frozen=True, eq=False)
class LineCurrents:
    """The mapped channels as recorded: all that is needed to replay an event."""

    sides: tuple[str, ...]
    time_s: Array
    values_a: Array
    """(samples, sides × phases) in primary amperes, side by side; NaN where missing."""
    skew_s: Array
    step_a: Array
    """The resolution of each column."""
    frequency_hz: float
    is_filtered: bool | None = None
    statuses: tuple[Status, ...] = ()
    without_zero_sequence: tuple[str, ...] = ()
    """The sides whose lines sum to zero only because of their CTs: two of three, or in delta."""
    neutrals_a: Mapping[str, Array] = field(default_factory=dict)
    """By side, (samples,). One that went into `values_a` is no check on them, and is not here."""
    voltages_v: Mapping[str, Array] = field(default_factory=dict)
    """By side, (samples, phases) from line to earth, in primary volts."""


@dataclass(frozen=True)
class Group:
    """Three current channels that look like the phases of one circuit."""

    channels: tuple[Channel, ...]
    side: str | None
    """The terminal that their names speak of, if any."""

    def option(self) -> str:
        return f"--channels {self.side or 'SIDE'}={','.join(str(c.number) for c in self.channels)}"

    def describe(self) -> str:
        return f"{self.option()} ({', '.join(channel.name for channel in self.channels)})"


def suggest_groups(record: Record, design: Design | None = None) -> list[Group]:
    """Sets of phases among the current channels, by their names or else their phase fields."""
    free = [channel for channel in record.channels if channel.unit == "A"]
    sets: list[tuple[Channel, ...]] = []
    if design and design.phases == 1:
        return [Group((channel,), _side([channel], design)) for channel in free]
    for marks in _PHASE_MARKS:
        for first in list(free):
            if first in free and (found := _siblings(first, free, marks)):
                sets.append(found)
                free = [channel for channel in free if channel not in found]
    return [Group(found, _side(found, design)) for found in sorted(sets, key=lambda s: s[0].number)]


def _siblings(first: Channel, free: list[Channel], marks: str) -> tuple[Channel, ...]:
    start, name = free.index(first), first.name
    later = free[start : start + _NEAR]
    by_name = {channel.name: channel for channel in reversed(later)}
    for place in reversed([k for k, letter in enumerate(name[:_NEAR]) if letter == marks[0]]):
        names = [name[:place] + mark + name[place + 1 :] for mark in marks]
        if all(name in by_name for name in names):
            return tuple(by_name[name] for name in names)
    return tuple(later[:3]) if [channel.phase for channel in later[:3]] == list(marks) else ()


def _side(channels: Sequence[Channel], design: Design | None) -> str | None:
    label = f"{channels[0].name} {channels[0].circuit}".casefold()
    sides = [t.name for t in design.terminals] if design else list(_SIDE_WORDS)
    words = {
        s: _SIDE_WORDS.get(s.upper(), rf"(?<![a-z0-9]){re.escape(s.casefold())}(?![a-z])")
        for s in sides
    }
    named = [side for side, word in words.items() if re.search(word, label)]
    # LV2 also holds the name of LV.
    named = [a for a in named if not any(b != a and b.startswith(a) for b in named)]
    return named[0] if len(named) == 1 else None


def named_mapping(record: Record, design: Design) -> tuple[RecordMap, str]:
    """The mapping that the channels' own names spell out, and a note that says so."""
    groups = suggest_groups(record, design)
    named = [group for group in groups if group.side]
    if named and len({group.side for group in named}) == len(named):
        mapping = {str(group.side): [c.number for c in group.channels] for group in named}
        return (
            RecordMap(mapping),
            f"Channels were chosen by their names: {'; '.join(g.describe() for g in named)}.",
        )
    _require_currents(record)
    candidates = "".join(f"\n  {group.describe()}" for group in groups[:12])
    raise InputError(
        f"{record.source}: say which channels hold the line currents of which side "
        f"({', '.join(t.name for t in design.terminals)}). "
        + (f"These look like sets of phases:{candidates}" if groups else _listing(record))
    )


def line_currents(
    record: Record, design: Design, mapping: RecordMap
) -> tuple[LineCurrents, list[str]]:
    """The mapped channels in primary amperes, and notes on what they lack."""
    _require_currents(record)
    wanted = {design.terminal(side).name: names for side, names in mapping.channels.items()}
    ratios = {design.terminal(side).name: ratio for side, ratio in mapping.ct_ratios.items()}
    sides = tuple(t.name for t in design.terminals if t.name in wanted)
    if unmapped := set(ratios) - set(sides):
        raise InputError(f"--ct-ratio names {unmapped.pop()}, which has no --channels.")
    chosen: list[Channel] = []
    factors = []
    for side in sides:
        if len(wanted[side]) != design.phases:
            raise InputError(
                f"--channels {side} lists {len(wanted[side])} channel(s); {design.name} needs "
                f"{design.phases}, one for each phase."
            )
        for name in wanted[side]:
            channel, sign = _find(record, str(name))
            if channel in chosen:
                raise InputError(f"Channel {channel.number} ({channel.name}) is mapped twice.")
            chosen.append(channel)
            factors.append(sign * _to_primary(record, channel, side, ratios.get(side)))
    values = np.column_stack([channel.values for channel in chosen]) * factors
    if (np.abs(values) > MAX_CURRENT_A).any():
        raise InputError(
            f"{record.source} holds currents over {MAX_CURRENT_A:g} A. Check its scale."
        )
    lines = LineCurrents(
        sides,
        record.time_s,
        values.astype(np.float32),
        np.array([channel.skew_s for channel in chosen]),
        np.abs(factors) * [channel.step for channel in chosen],
        system_frequency(record.time_s, values, record.frequency_hz or design.frequency_hz),
        record.is_filtered,
        record.statuses,
    )
    notes = [note for channel in chosen for note in record.describe_missing(channel)]
    if abs(lines.frequency_hz / design.frequency_hz - 1) > 0.05:
        notes.append(
            f"The record is from a {lines.frequency_hz:g} Hz system, but {design.name} is built "
            f"for {design.frequency_hz:g} Hz. Check that they belong together."
        )
    return lines, [*record.notes, *record.describe_timing(chosen), *notes]


def _require_currents(record: Record) -> None:
    if not any(channel.unit in ("A", "") for channel in record.channels):
        raise InputError(f"{record.source} has no current channel. {_listing(record)}")


def _listing(record: Record) -> str:
    shown = [c for c in record.channels if c.unit == "A"] or record.channels
    listed = ", ".join(f"{c.number} {c.name} ({c.unit or 'no unit'})" for c in shown[:12])
    return f"It has {listed or 'no analogue channel'}{', …' if len(shown) > 12 else ''}."


def _find(record: Record, name: str) -> tuple[Channel, int]:
    """The channel with this number or name, and -1 if it is to be reversed."""
    for wanted, sign in ((name, 1), (name.removeprefix("-"), -1)):
        for matches in (
            [c for c in record.channels if str(c.number) == wanted],
            [c for c in record.channels if c.name == wanted],
            [
                c
                for c in record.channels
                if _folded(wanted) in (_folded(c.name), _folded(f"{c.name}_{c.unit}"))
            ],
        ):
            if len(matches) > 1:
                numbers = " and ".join(str(channel.number) for channel in matches)
                raise InputError(
                    f"{record.source}: channels {numbers} are all named {wanted!r}. Use numbers."
                )
            if matches:
                return matches[0], sign
    raise InputError(f"{record.source} has no channel {name!r}. {_listing(record)}")


def _folded(name: str) -> str:
    return " ".join(name.casefold().split())


def _to_primary(record: Record, channel: Channel, side: str, ratio: float | None) -> float:
    """The factor still to apply. A given ratio replaces the one that the file states."""
    which = f"{record.source}: channel {channel.number} ({channel.name})"
    if channel.unit not in ("A", ""):
        raise InputError(f"{which} is in {channel.unit}, so it is no current. {_listing(record)}")
    if ratio is not None:
        if not 1 <= ratio <= 1e6:
            raise InputError(f"The CT ratio of {side} is {ratio:g}; it must be from 1 to 1e6.")
        return 1.0 if ratio == 1 and channel.is_stored_primary else ratio / channel.ratio
    if not channel.is_primary:
        lack = "has no CT ratio, and may be secondary" if channel.unit else "has no unit"
        raise InputError(
            f"{which} {lack}. Give the ratio, as in --ct-ratio {side}=1200/5, "
            f"or --ct-ratio {side}=1 if the values are primary amperes."
        )
    return 1.0
