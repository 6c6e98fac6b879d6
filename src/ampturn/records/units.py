"""The units of a record's channels, however they are spelled."""

import re

import numpy as np

from ampturn.files.cells import split_unit
from ampturn.results import Array

MAX_SECONDARY_A = 750.0
"""Relay inputs end near 100 times 5 A RMS, so a file that holds more is in primary amperes."""

# Russian files mix alphabets within a unit, and type a Latin B for the Cyrillic В of volts.
_PREFIXES = {"": 1.0, "k": 1e3, "kilo": 1e3, "к": 1e3, "千": 1e3}
_PREFIXES |= {"m": 1e-3, "milli": 1e-3, "м": 1e-3, "毫": 1e-3}
_BASE_UNITS = {
    "A": ("a", "amp", "amps", "ampere", "amperes", "а", "安"),
    "V": ("v", "volt", "volts", "в", "b", "伏"),
}
_UNITS = {
    prefix + word: (base, factor)
    for base, words in _BASE_UNITS.items()
    for word in words
    for prefix, factor in _PREFIXES.items()
}
SECONDS = dict.fromkeys(("s", "sec", "second", "seconds", "с", "сек", "秒"), 1.0)
SECONDS |= {"ms": 1e-3, "мс": 1e-3, "毫秒": 1e-3, "us": 1e-6, "μs": 1e-6, "мкс": 1e-6, "ns": 1e-9}
"""By the unit in lower case."""

_SIDE_OF_CT = re.compile(r"[ ,]*\b(sec|secondary|pri|prim|primary)\b[. ]*", re.IGNORECASE)


def base_unit(unit: str) -> tuple[str, float]:
    """'A' or 'V' and the factor to it; any other unit stays as typed.

    >>> base_unit("kA"), base_unit("Ampere"), base_unit("deg")
    (('A', 1000.0), ('A', 1.0), ('deg', 1.0))
    """
    return known_unit(unit) or (unit, 1.0)


def known_unit(unit: str) -> tuple[str, float] | None:
    """As `base_unit`, but None for any other unit."""
    return ("V", 1e6) if unit in ("MV", "МВ") else _UNITS.get(unit.strip().casefold())


def split_heading(heading: str) -> tuple[str, str, bool]:
    """A column's name and unit, and whether that says that the values are secondary.

    >>> split_heading("IA (A sec)"), split_heading("Ia, кА")
    (('IA', 'A', True), ('Ia', 'кА', False))
    """
    name, unit = split_unit(heading)
    if not unit:
        before, _, after = (part.strip() for part in heading.rpartition(","))
        is_unit = not after.isascii() and (known_unit(after) or after.casefold() in SECONDS)
        return (before, after, False) if before and is_unit else (name, "", False)
    if unit.casefold() in SECONDS:
        return name, unit, False
    side = _SIDE_OF_CT.search(unit)
    return name, _SIDE_OF_CT.sub("", unit), bool(side and side[1].casefold().startswith("sec"))


def decimal_step(values: Array) -> float:
    """The last decimal place that the values use; 0 if they use more than seven."""
    some = values[~np.isnan(values)][:: len(values) // 500 + 1]
    for places in range(8):
        if (np.abs(some - some.round(places)) < 1e-11 * (1 + np.abs(some))).all():
            return 10.0**-places
    return 0.0
