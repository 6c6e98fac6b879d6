"""Built-in steels, and B-H tables from files."""

import math
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ampturn.design.core import Steel
from ampturn.design.curve import MU0
from ampturn.errors import InputError
from ampturn.results import Array

if TYPE_CHECKING:
    from ampturn.files.table import Table

MAX_POINTS = 20_000
STEELS = ("grain-oriented", "m19", "us-steel-2s")

# The least and greatest H in A/m, and the polarisation in T at even steps of log H between them.
# They sample our smooth fits of "M-19" and "US Steel Type 2-S 0.018 inch" in FEMM's material
# library, which are good to 4 mT.
# fmt: off
_FITS = {
    "m19": (15.12, 234000, (
        0.04980, 0.05519, 0.06996, 0.09201, 0.11922, 0.14951, 0.19310, 0.25318, 0.32513, 0.40769,
        0.49703, 0.58936, 0.68086, 0.76772, 0.85170, 0.93061, 1.00164, 1.06819, 1.12722, 1.17660,
        1.21955, 1.25643, 1.28723, 1.31386, 1.33676, 1.35620, 1.37396, 1.39059, 1.40620, 1.42091,
        1.43485, 1.44813, 1.46087, 1.47319, 1.48521, 1.49704, 1.50882, 1.52065, 1.53266, 1.54496,
        1.55768, 1.57093, 1.58483, 1.59950, 1.61509, 1.63182, 1.64934, 1.66718, 1.68492, 1.70369,
        1.72391, 1.74525, 1.76736, 1.78993, 1.81260, 1.83505, 1.85694, 1.87794, 1.89770, 1.91590,
        1.93220, 1.94626, 1.95776, 1.96634, 1.97170, 1.97530, 1.97843, 1.98117, 1.98358, 1.98571,
        1.98764, 1.98943, 1.99114, 1.99283, 1.99458, 1.99644, 1.99848, 2.00076, 2.00328, 2.00590,
    )),
    "us-steel-2s": (9.51, 73320, (
        0.00480, 0.00505, 0.00579, 0.00700, 0.00865, 0.01073, 0.01320, 0.01605, 0.02119, 0.03052,
        0.04419, 0.06311, 0.12145, 0.22519, 0.35727, 0.50066, 0.64604, 0.76006, 0.86451, 0.96304,
        1.05473, 1.13863, 1.21380, 1.27933, 1.33426, 1.37767, 1.40862, 1.42812, 1.44385, 1.45714,
        1.46845, 1.47828, 1.48711, 1.49543, 1.50372, 1.51153, 1.51840, 1.52534, 1.53219, 1.53890,
        1.54570, 1.55279, 1.56040, 1.56860, 1.57731, 1.58647, 1.59604, 1.60598, 1.61620, 1.62669,
        1.63748, 1.64859, 1.66004, 1.67188, 1.68412, 1.69679, 1.70992, 1.72357, 1.73793, 1.75301,
        1.76883, 1.78536, 1.80262, 1.82061, 1.84068, 1.86157, 1.88438, 1.90929, 1.93549, 1.96217,
        1.98851, 2.01371, 2.03696, 2.05745, 2.07435, 2.08687, 2.09420, 2.09696, 2.09884, 2.09960,
    )),
}
# fmt: on

_TESLA = {"t": 1, "tesla": 1, "wb/m2": 1, "wb/m²": 1, "mt": 1e-3, "kg": 0.1, "kgauss": 0.1}
_TESLA |= {"g": 1e-4, "gs": 1e-4, "gauss": 1e-4}
_A_PER_M = {"a/m": 1, "at/m": 1, "ka/m": 1e3, "a/cm": 100, "a/mm": 1e3, "a/in": 1 / 0.0254}
_A_PER_M |= {"oe": 250 / math.pi, "oersted": 250 / math.pi, "koe": 250e3 / math.pi}
_POLARISATION = ("j", "polarisation", "polarization")
_B_NAMES = ("b", "flux density", "magnetic flux density", "induction", *_POLARISATION)
_H_NAMES = ("h", "field strength", "magnetic field strength", "magnetic field")
_HEADINGS = "Head the columns with their units, such as H (A/m) and B (T)."


def load_steel(name: str, folder: Path | None) -> Steel:
    """A built-in steel, or the table at the path `name` from `folder`."""
    key = name.strip().lower().replace("_", "-").replace(" ", "-")
    if key in STEELS:
        return built_in_steel(key)
    path = folder and folder / name.replace("\\", "/")
    if path is None or not path.is_file():
        missing = f"there is no file {path}" if path else "a table cannot be read from here"
        raise InputError(f"{missing}, and the built-in steels are {', '.join(STEELS)}.")
    from ampturn.files.table import read_table

    return _from_table(read_table(path, max_bytes=4_000_000), path.stem)


@cache
def built_in_steel(name: str) -> Steel:
    """One of `STEELS`. "grain-oriented" is a formula with 1.84 T at 800 A/m, not a measurement."""
    if name == "grain-oriented":
        b = np.append([0.1, 0.5, 1.0, 1.2, 1.3], np.linspace(1.4, 2.6, 121))
        h = 18 * b + (1 / MU0 - 18) * 0.048 * np.logaddexp(0, (b - 2.03) / 0.048)
    else:
        least, greatest, polarisation = _FITS[name]
        h = np.geomspace(least, greatest, len(polarisation))
        b = np.array(polarisation) + MU0 * h
    return Steel(name, tuple(h.round(6).tolist()), tuple(b.round(8).tolist()))


@np.errstate(all="ignore")  # What overflows is refused as no core steel.
def _from_table(table: Table, name: str) -> Steel:
    if not 3 <= len(table.values) <= MAX_POINTS:
        raise InputError(f"{table.source} has {len(table.values)} rows; give 3 to {MAX_POINTS}.")
    h_column, b_column = _columns(table)
    h = table.numbers(h_column) * _scale(table, h_column, _A_PER_M)
    b = table.numbers(b_column) * _scale(table, b_column, _TESLA)
    if table.names and table.names[b_column].lower() in _POLARISATION:
        b = b + MU0 * h
    rows = np.arange(len(h))[:: -1 if h[0] > h[-1] else 1]
    h, b = np.append(0, h[rows]), np.append(0, b[rows])
    for values, column, symbol, unit in ((h, h_column, "H", "A/m"), (b, b_column, "B", "T")):
        for k in np.flatnonzero(np.diff(values) < 0)[:1]:
            raise InputError(
                f"{table.place(rows[k], column)}: {symbol} falls from {values[k]:g} to "
                f"{values[k + 1]:g} {unit}. A B-H table must rise from zero: correct that row."
            )
    # Rounding repeats values; the first of each run stands for it.
    rising = np.append(False, (np.diff(h) > 0) & (np.diff(b) > 0))
    h, b = h[rising], b[rising]
    if len(b) < 2 or h[-1] > 1e9 or not 0.2 <= b[-1] <= 30 or not 10 <= (b / h).max() / MU0 <= 5e5:
        raise InputError(
            f"{table.source} ends at B = {b.max(initial=0):g} T and H = {h.max(initial=0):g} A/m, "
            f"which is no core steel. {_HEADINGS}"
        )
    return Steel(name, tuple(h.tolist()), tuple(b.tolist()))


def _columns(table: Table) -> tuple[int, int]:
    """H and B: by heading, else by unit, else by shape, since B levels off and H does not."""

    def find(names: tuple[str, ...], units: dict[str, float]) -> int | None:
        by_unit = [k for k, unit in enumerate(table.units) if unit.lower() in units]
        found = [*(table.find(name) for name in names), *by_unit]
        return next((k for k in found if k is not None), None)

    h, b = find(_H_NAMES, _A_PER_M), find(_B_NAMES, _TESLA)
    if h is not None and b is not None and h != b:
        return h, b
    if table.values.shape[1] != 2:
        raise InputError(f"{table.source}: cannot tell which columns hold H and B. {_HEADINGS}")
    if h is None and b is None:
        h = int(_levelling(table.numbers(0)) > _levelling(table.numbers(1)))
    h = 1 - (b or 0) if h is None else h
    return h, 1 - h


def _levelling(values: Array) -> float:
    return float(np.mean(values) / (np.abs(values).max() or 1))


def _scale(table: Table, column: int, units: dict[str, float]) -> float:
    unit = table.units[column]
    if unit and unit.lower() not in units:
        raise InputError(f"{table.source}: the unit {unit!r} is not known here. {_HEADINGS}")
    return units.get(unit.lower(), 1)
