"""Dotted keys that change a design file's data: `windings.HV.supports.sticks=24`."""

import copy
import tomllib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ampturn.errors import InputError


def parse_settings(texts: Iterable[str]) -> dict[str, Any]:
    """Values are read as in the file. Text needs no quotes, and nothing removes the key.

    >>> parse_settings(["core.steel=m19", "taps.sections=[[3, 6]]", "tank="])
    {'core.steel': 'm19', 'taps.sections': [[3, 6]], 'tank': None}
    """
    settings = {}
    for text in texts:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (key and equals):
            raise InputError(f"{text!r} sets no key. Write it like windings.HV.supports.sticks=24.")
        try:
            settings[key] = tomllib.loads(f"value = {value}")["value"]
        except ValueError, RecursionError:
            settings[key] = value or None
    return settings


def with_settings(keys: dict[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """A changed copy of `keys`. Whether the result is a design is for its reader to say."""
    keys = copy.deepcopy(keys)
    for dotted, value in settings.items():
        table, rest = keys, dotted
        while "." in rest:
            name, rest = rest.split(".", 1)
            if table is keys and name == "terminals":
                _list_every_terminal(keys)
            table = table.setdefault(name, {})
            if isinstance(table, list):
                table, rest = _item(table, rest, dotted)
            if not isinstance(table, dict):
                raise InputError(f"{dotted} cannot be set: {name} is a value, not a table of keys.")
        if value is None and rest not in table:
            raise InputError(f"{dotted} cannot be removed: the design file does not give it.")
        if value is None:
            del table[rest]
        else:
            table[rest] = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    return keys


def _item(items: list[Any], rest: str, dotted: str) -> tuple[Any, str]:
    """The table that `rest` starts with, by its name or its number from 1; and what follows."""
    named = {
        str(item.get("name", number)): item
        for number, item in enumerate(items, 1)
        if isinstance(item, dict)
    }
    for name in sorted(named, key=len, reverse=True):  # A name may hold a dot.
        if rest.casefold().startswith(f"{name.casefold()}."):
            return named[name], rest[len(name) + 1 :]
    remedy = (
        f"Name one of {', '.join(named)}, and then its key." if named else "Set the whole list."
    )
    raise InputError(f"{dotted} cannot be set: {rest!r} names no key of an item. {remedy}")


def _list_every_terminal(keys: dict[str, Any]) -> None:
    """A winding that no terminal lists is its own terminal, so that one can be named too."""
    terminals = keys.setdefault("terminals", [])
    for key in ("terminals", "windings"):
        items = keys.get(key, [])
        if not (isinstance(items, list) and all(isinstance(item, dict) for item in items)):
            raise InputError(f"{key} is set to {items!r}, but must be a list of tables.")
    listed = [name for terminal in terminals for name in np.ravel(terminal.get("windings", []))]
    names = [winding.get("name") for winding in keys.get("windings", ())]
    terminals += [{"name": name, "windings": [name]} for name in names if name not in listed]
