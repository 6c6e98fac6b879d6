"""Reads plain data into dataclasses by their annotations, and keeps going past each problem.

A bad number reads as NaN and any other bad value as None. Comparisons with NaN are false, so later
rules still run on what is sound, and a file's problems all come out together.
"""

import difflib
import math
import re
from dataclasses import MISSING, dataclass, field, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from ampturn.errors import InputError

MAX_SHOWN = 40
_CONTROL = r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]"


@dataclass(frozen=True)
class Range:
    """Inclusive bounds on a number, or on the length of a list or a text."""

    low: float
    high: float

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        result = handler(schema)
        names = {"array": ("minItems", "maxItems"), "string": ("minLength", "maxLength")}
        low, high = names.get(result["type"], ("minimum", "maximum"))
        return {**result, low: self.low, high: self.high}


@dataclass
class Problems:
    """The problems of one file: the first found for each key of each place."""

    found: dict[tuple[str, str], str] = field(default_factory=dict)

    def add(self, place: str, key: str, text: str) -> None:
        self.found.setdefault((place, key), f"{place + ': ' if place else ''}{key} {text}")

    def concern(self, start: str) -> bool:
        """Whether any was found at a place whose name starts so."""
        return any(place.startswith(start) for place, _ in self.found)

    def raise_any(self, source: str) -> None:
        lines = [f"{source}: {text}" for text in self.found.values()]
        if len(lines) > MAX_SHOWN:
            lines[MAX_SHOWN:] = [f"... and {len(lines) - MAX_SHOWN} more."]
        if lines:
            raise InputError("\n".join(lines))


def read[T](cls: type[T], table: dict[str, Any], problems: Problems, place: str = "") -> T:
    """`table` as the dataclass `cls`."""
    hints = _hints(cls)  # type: ignore[arg-type]
    for key in table:
        if key not in hints:
            near = difflib.get_close_matches(key.lower(), hints, n=1)
            remedy = f"Did you mean {near[0]}?" if near else f"The keys are {', '.join(hints)}."
            problems.add(place, key[:60], f"is not a known key here. {remedy}")
    values = {}
    for entry in fields(cls):  # type: ignore[arg-type]
        if entry.name in table or entry.default is MISSING:
            value = table.get(entry.name, MISSING)
            values[entry.name] = _value(hints[entry.name], value, problems, place, entry.name)
    return cls(**values)


@cache
def _hints(cls: type) -> dict[str, Any]:
    return get_type_hints(cls, include_extras=True)


def _value(hint: Any, value: Any, problems: Problems, place: str, key: str) -> Any:
    if get_origin(hint) is UnionType:
        if value is None:
            return None
        options = [option for option in get_args(hint) if option is not NoneType]
        hint = options[
            -1 if isinstance(value, list | tuple | dict) else 0
        ]  # A list's type is written last.
    hint, bounds = get_args(hint) if get_origin(hint) is Annotated else (hint, None)
    if get_origin(hint) is Literal and isinstance(value, str):
        value = value.strip().lower().replace("aluminum", "aluminium").replace("center", "centre")
    if value is MISSING:
        problems.add(place, key, "is missing. Add it.")
    elif rule := _broken_rule(hint, bounds, value):
        problems.add(place, key, f"is {str(repr(value))[:60]}, but must be {rule}.")
    elif get_origin(hint) is dict:
        return value
    elif is_dataclass(hint):
        return read(hint, value, problems, f"{place}: {key}" if place else key)  # type: ignore[arg-type]
    elif hint == tuple[float, ...] and all(type(v) is float and abs(v) < 1e100 for v in value):
        return tuple(value)  # the quick way for a stored value of every disk
    elif get_origin(hint) is tuple:
        item = get_args(hint)
        item = item[:1] * len(value) if item[-1] is ... else item
        return tuple(
            _value(h, v, problems, place, _label(key, k, v, len(value)))
            for k, (h, v) in enumerate(zip(item, value, strict=True))
        )
    else:
        return hint(value) if hint in (int, float) else value
    return math.nan if hint is float else None


def _label(key: str, index: int, item: Any, count: int) -> str:
    """A table in a list goes by its name, as in "winding HV"."""
    if not isinstance(item, dict) or (key == "taps" and count == 1):
        return key
    return f"{key.removesuffix('s')} {str(item.get('name', index + 1))[:60]}"


def _broken_rule(hint: Any, bounds: Range | None, value: Any) -> str | None:
    if get_origin(hint) is Literal:
        return None if value in get_args(hint) else f"one of {', '.join(get_args(hint))}"
    if hint is bool:
        return None if isinstance(value, bool) else "true or false, without quotes"
    if is_dataclass(hint) or get_origin(hint) is dict:
        return None if isinstance(value, dict) else "a table, under a header in single brackets"
    if hint is int or hint is float:
        if type(value) not in (int, float) or not abs(value) < 1e100:
            return "a finite number, without quotes or a unit"
        if hint is int and value != int(value):
            return "a whole number"
        size, noun = value, ""
    elif hint is str:
        if not isinstance(value, str) or re.search(_CONTROL, value):
            return "one line of text, in quotes"
        size, noun = len(value), " characters long"
    else:
        item = get_args(hint)
        if not isinstance(value, list | tuple):
            return "a list, or tables under headers in double brackets"
        if item[-1] is not ... and len(value) != len(item):
            return f"a list of {len(item)} values"
        size, noun = len(value), " entries long"
    if bounds and not bounds.low <= size <= bounds.high:
        return f"from {bounds.low:g} to {bounds.high:g}{noun}"
    return None
