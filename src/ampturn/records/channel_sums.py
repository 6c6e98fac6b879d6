"""Channels by number or name, and their sums, as in `1+4` or `S IA - T IA`."""

import re
from functools import cache

import numpy as np

from ampturn.errors import InputError
from ampturn.records.record import Channel, Record
from ampturn.results import Array

type Sum = dict[Channel, float]
"""The weight of each channel."""
type _Terms = tuple[tuple[Channel, int], ...]

MAX_SIGNS = 40
"""Plus and minus signs in one sum, with the dashes in its names. It bounds the search."""
LOOK_ALIKES = str.maketrans("АВСНавсн", "ABCHabch")
"""Russian names mix these Cyrillic letters with the Latin ones."""


def parse_sum(record: Record, text: str) -> Sum:
    """A dash may be a minus or part of a name, so the record's names decide. A whole name wins."""
    text = text.strip()
    if whole := _find(record, text):
        return {whole: 1.0}
    text = text if text.startswith(("+", "-")) else f"+{text}"
    signs = [match.start() for match in re.finditer("[-+]", text)]
    if len(signs) > MAX_SIGNS:
        raise InputError(f"{text[:40]!r}… has over {MAX_SIGNS} signs. Give channels by number.")

    @cache
    def readings(start: int) -> list[_Terms]:
        """Up to two ways to read the text from the sign at `start`."""
        if start == len(text):
            return [()]
        found: list[_Terms] = []
        for end in (*(k for k in signs if k > start), len(text)):
            if (rests := readings(end)) and (channel := _find(record, text[start + 1 : end])):
                found += [((channel, -1 if text[start] == "-" else 1), *rest) for rest in rests]
        return found[:2]

    typed = text.removeprefix("+")
    match readings(0):
        case []:
            parts = (part.strip() for part in re.split("[-+]", typed))
            unknown = next((part for part in parts if part and not _find(record, part)), typed)
            within = f" (in {typed!r})" if unknown != typed else ""
            raise InputError(
                f"{record.source} has no channel {unknown!r}{within}. {listing(record)}"
            )
        case [terms] if len(dict(terms)) < len(terms):
            raise InputError(f"A channel is mapped twice in {typed!r}. Give each once.")
        case [terms]:
            return {channel: float(sign) for channel, sign in terms}
    raise InputError(f"{record.source}: {typed!r} can be read in two ways. Use numbers.")


def combine(*terms: tuple[float, Sum]) -> Sum:
    """Σ factor × sum, without the channels that cancel."""
    total: Sum = {}
    for factor, weights in terms:
        for channel, weight in weights.items():
            total[channel] = total.get(channel, 0.0) + factor * weight
    return {channel: weight for channel, weight in total.items() if abs(weight) > 1e-9}


def evaluate(weights: Sum, time_s: Array, skew_s: float) -> Array:
    """The sum as if it were sampled `skew_s` after each of `time_s`; NaN if a part is missing."""
    total = np.zeros(len(time_s))
    for channel, weight in weights.items():
        values = channel.values.astype(float)
        if channel.skew_s != skew_s:
            # Skews are microseconds, a degree or two, so the slope is enough to undo them.
            values += (skew_s - channel.skew_s) * np.nan_to_num(np.gradient(values, time_s))
        total += weight * values
    return total


def listing(record: Record, unit: str = "A") -> str:
    """The record's channels in this unit, or else all, for a message."""
    shown = [c for c in record.channels if c.unit == unit] or record.channels
    listed = ", ".join(f"{c.number} {c.name} ({c.unit or 'no unit'})" for c in shown[:12])
    return f"It has {listed or 'no analogue channel'}{', …' if len(shown) > 12 else ''}."


def _find(record: Record, name: str) -> Channel | None:
    """The channel with this number, else this name, else one that looks like it."""
    name = name.strip()
    if not name:
        return None
    folded = _folded(name)
    matches = (
        [c for c in record.channels if str(c.number) == name]
        or [c for c in record.channels if c.name == name]
        or [
            c for c in record.channels if folded in (_folded(c.name), _folded(f"{c.name}_{c.unit}"))
        ]
    )
    if len(matches) > 1:
        numbers = " and ".join(str(channel.number) for channel in matches)
        raise InputError(
            f"{record.source}: channels {numbers} are all named {name!r}. Use numbers."
        )
    return matches[0] if matches else None


def _folded(name: str) -> str:
    return " ".join(name.translate(LOOK_ALIKES).casefold().split())
