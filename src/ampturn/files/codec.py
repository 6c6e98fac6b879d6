"""Frozen dataclasses of arrays, to JSON and named arrays and back. Only listed classes load."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pkgutil import resolve_name
from typing import Any

import numpy as np

from ampturn.results import Array


def encode(value: Any, arrays: dict[str, Array], shared: Any = None) -> Any:
    """JSON for `value`. Its arrays go into `arrays`, and the object `shared` is left out."""
    if shared is not None and value is shared:
        return {"shared": True}
    if isinstance(value, np.ndarray):
        arrays[name := str(len(arrays))] = value
        return {"array": name}
    if is_dataclass(value):
        parts = {
            f.name: encode(getattr(value, f.name), arrays, shared) for f in fields(value) if f.init
        }
        return {"class": type(value).__name__, "fields": parts}
    if isinstance(value, tuple):
        return [encode(item, arrays, shared) for item in value]
    return {"plain": value} if isinstance(value, dict | list) else value


def decode(
    stored: Any, arrays: Mapping[str, Array], homes: Mapping[str, str], shared: Any = None
) -> Any:
    """What `encode` took. `homes` gives the module of each class that may load, by its name."""
    if isinstance(stored, list):
        return tuple(decode(item, arrays, homes, shared) for item in stored)
    if not isinstance(stored, dict):
        return stored
    if "class" in stored:
        name = stored["class"]
        parts = {key: decode(item, arrays, homes, shared) for key, item in stored["fields"].items()}
        return resolve_name(f"ampturn.{homes[name]}:{name}")(**parts)
    if "shared" in stored:
        return shared
    return arrays[stored["array"]] if "array" in stored else stored["plain"]
