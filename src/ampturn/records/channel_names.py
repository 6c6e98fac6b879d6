"""What the names of a record's channels say about their phases and sides."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ampturn.design.model import Design
from ampturn.errors import InputError
from ampturn.records.channel_sums import LOOK_ALIKES, listing
from ampturn.records.record import Channel, Record
from ampturn.records.record_map import RecordMap

_PHASE_MARKS = ("ABC", "abc", "RST", "rst", "RYB", "UVW", "123")
_PAIR_MARKS = ("AC", "ac", "RT")
"""Unearthed systems often have CTs in the outer phases alone."""
_NEAR = 128
"""How many channels on, and how many letters into a name, another phase is looked for."""
_SIDE_WORDS = {
    "HV": r"(?<![a-z])([iuv]_?)?(hv|high)|高压|(?<![а-я])вн(?![а-я])",
    "MV": r"(?<![a-z])([iuv]_?)?mv|中压|(?<![а-я])сн(?![а-я])",
    "LV": r"(?<![a-z])([iuv]_?)?(lv|low)|低压|(?<![а-я])нн(?![а-я])",
    "TV": r"(?<![a-z])([iuv]_?)?(tv|tertiary)",
}
_NEUTRAL = re.compile(r"(?<![a-z0-9])(i_?)?n(?![a-z0-9])|neutral|нейтр|中性", re.IGNORECASE)
"""IG and 3I0 are left out: a relay computes those from the lines."""


@dataclass(frozen=True)
class Group:
    """Channels that look like the phases of one circuit, its A and C alone, or its neutral."""

    channels: tuple[Channel, ...]
    side: str | None
    """The terminal that their names speak of, if any."""
    kind: Literal["channels", "neutral", "voltages"] = "channels"

    @property
    def numbers(self) -> list[int | str]:
        """As a mapping has them: a pair has a blank for phase B."""
        numbers: list[int | str] = [channel.number for channel in self.channels]
        return [numbers[0], "", numbers[1]] if len(numbers) == 2 else numbers

    def option(self) -> str:
        return f"--{self.kind} {self.side or 'SIDE'}={','.join(map(str, self.numbers))}"

    def describe(self) -> str:
        return f"{self.option()} ({', '.join(channel.name for channel in self.channels)})"


def suggest_groups(record: Record, design: Design | None = None) -> list[Group]:
    """Sets of phase currents, then the neutrals and voltages whose names spell out a side."""
    currents = [channel for channel in record.channels if channel.unit == "A"]
    voltages = [channel for channel in record.channels if channel.unit == "V"]
    line_sets: list[tuple[Channel, ...]]
    voltage_sets: list[tuple[Channel, ...]]
    if design and design.phases == 1:
        line_sets = [(c,) for c in currents if not _NEUTRAL.search(c.name)]
        voltage_sets = [(channel,) for channel in voltages]
    else:
        line_sets = _phase_sets(currents, _PHASE_MARKS + _PAIR_MARKS)
        voltage_sets = _phase_sets(voltages, _PHASE_MARKS)
    lines = {channel for found in line_sets for channel in found}
    neutrals = [c for c in currents if c not in lines and _NEUTRAL.search(c.name)]
    others = [Group((channel,), _side(channel, design), "neutral") for channel in neutrals]
    others += [Group(found, _side(found[0], design), "voltages") for found in voltage_sets]
    return [
        *(Group(found, _side(found[0], design)) for found in line_sets),
        *(group for group in others if group.side),
    ]


def named_mapping(record: Record, design: Design) -> tuple[RecordMap, str]:
    """The mapping that the channels' own names spell out, and a note that says so."""
    groups = suggest_groups(record, design)
    candidates = [group for group in groups if group.kind == "channels"]
    lines = [group for group in candidates if group.side]
    if not lines or len({group.side for group in lines}) < len(lines):
        require_currents(record)
        listed = "".join(f"\n  {group.describe()}" for group in candidates[:12])
        raise InputError(
            f"{record.source}: say which channels hold the line currents of which side "
            f"({', '.join(t.name for t in design.terminals)}). "
            + (f"These look like sets of phases:{listed}" if candidates else listing(record))
        )
    # A name does not tell which way a neutral's CT faces, so no line current may rest on it.
    stars = [
        group.side
        for group in lines
        if len(group.channels) == design.phases
        and design.terminal(str(group.side)).connection != "delta"
    ]
    neutrals = [group for group in _clear(groups, "neutral") if group.side in stars]
    voltages = _clear(groups, "voltages")
    mapping = RecordMap(
        {str(group.side): group.numbers for group in lines},
        neutrals={str(group.side): group.numbers[0] for group in neutrals},
        voltages={str(group.side): group.numbers for group in voltages},
    )
    chosen = "; ".join(group.describe() for group in (*lines, *neutrals, *voltages))
    return mapping, f"Channels were chosen by their names: {chosen}."


def require_currents(record: Record) -> None:
    if not any(channel.unit in ("A", "") for channel in record.channels):
        raise InputError(f"{record.source} has no current channel. {listing(record)}")


def _clear(groups: list[Group], kind: str) -> list[Group]:
    """The groups of this kind that are their side's only one, and need no ratio."""
    sides = [group.side for group in groups if group.kind == kind]
    return [
        group
        for group in groups
        if group.kind == kind
        and sides.count(group.side) == 1
        and all(channel.is_primary for channel in group.channels)
    ]


def _phase_sets(free: list[Channel], all_marks: Sequence[str]) -> list[tuple[Channel, ...]]:
    sets = []
    for marks in all_marks:
        for first in list(free):
            if first in free and (found := _siblings(first, free, marks)):
                sets.append(found)
                free = [channel for channel in free if channel not in found]
    return sorted(sets, key=lambda found: found[0].number)


def _siblings(first: Channel, free: list[Channel], marks: str) -> tuple[Channel, ...]:
    """The channels whose names differ only in these marks, or whose phase fields are them."""
    start, name = free.index(first), first.name.translate(LOOK_ALIKES)
    # A current between A and C may be B under another name, so a pair must be neighbours.
    later = free[start : start + (_NEAR if len(marks) == 3 else 2)]
    by_name = {channel.name.translate(LOOK_ALIKES): channel for channel in reversed(later)}
    for place in reversed([k for k, letter in enumerate(name[:_NEAR]) if letter == marks[0]]):
        names = [name[:place] + mark + name[place + 1 :] for mark in marks]
        if all(name in by_name for name in names):
            return tuple(by_name[name] for name in names)
    following = tuple(later[: len(marks)])
    phases = [channel.phase.translate(LOOK_ALIKES) for channel in following]
    return following if phases == list(marks) else ()


def _side(channel: Channel, design: Design | None) -> str | None:
    label = f"{channel.name} {channel.circuit}".casefold()
    sides = [t.name for t in design.terminals] if design else list(_SIDE_WORDS)
    words = {
        s: _SIDE_WORDS.get(s.upper(), rf"(?<![a-z0-9]){re.escape(s.casefold())}(?![a-z])")
        for s in sides
    }
    named = [side for side, word in words.items() if re.search(word, label)]
    # LV2 also holds the name of LV.
    named = [a for a in named if not any(b != a and b.startswith(a) for b in named)]
    return named[0] if len(named) == 1 else None
