"""The systems and peak factors that IEC 60076-5 and IEEE C57.12.00 assume where none is given.

We have no copy of either. The tables are recalled, and only the peak factors are confirmed by
public secondary sources.
"""

import math
from bisect import bisect_left

from ampturn.design.model import Design
from ampturn.errors import InputError

# fmt: off
_IEC_KV = (24, 36, 72.5, 123, 170, 245, 300, 362, 420, 525, 765)
_LEVELS_MVA = {
    "iec": (_IEC_KV, (500, 1e3, 3e3, 6e3, 10e3, 20e3, 30e3, 35e3, 40e3, 60e3, 83.5e3)),
    "iec-na": (_IEC_KV, (500, 1.5e3, 5e3, 15e3, 15e3, 25e3, 30e3, 35e3, 40e3, 60e3, 83.5e3)),
    "ieee": (
        (48.3, 72.5, 121, 145, 169, 242, 362, 550, 800),
        (4.3e3, 9.8e3, 25.1e3, 38.2e3, 27.9e3, 50.2e3, 50.2e3, 69.3e3, 97e3),
    ),
}
"""By the highest voltage for equipment: the system's short-circuit power."""
# fmt: on
STANDARDS = tuple(_LEVELS_MVA)

_OVER_RATED = 1.04
"""The highest voltage for equipment is at least this much above a terminal's rated one."""
_IEC_SMALL_VA, _IEC_LARGE_VA = 2.5e6, 100e6
"""Its categories I and II end here."""
_IEC_PEAK_FACTORS = 2.55, 2.69
"""Of categories II and III, for an X/R above 14."""
_MOST_K = 2.0
"""Up to here, a factor may be k, over the symmetrical peak. Taken for √2·k it halves the forces."""
_IEEE_SMALL_VA = {1: 1667e3, 3: 5e6}
"""Its category II ends here, by phases."""


def standard_system_va(standard: str, design: Design, voltage_v: float) -> float:
    """Behind a terminal. A small unit's own impedance alone limits its current."""
    if design.rating_va <= (_IEEE_SMALL_VA[design.phases] if standard == "ieee" else _IEC_SMALL_VA):
        return math.inf
    classes_kv, levels_mva = _LEVELS_MVA[standard]
    between_lines_kv = voltage_v / 1e3 * (math.sqrt(3) if design.phases == 1 else 1)
    row = bisect_left(classes_kv, _OVER_RATED * between_lines_kv)
    return levels_mva[row] * 1e6 if row < len(levels_mva) else math.inf


def standard_x_over_r(standard: str, design: Design, unit: float, loop: float) -> float | None:
    """Of a fault's loop, from the unit's and the loop's own. None leaves the loop as it is."""
    if standard == "ieee":  # It gives the system the unit's ratio.
        return unit
    most = x_over_r_of(_IEC_PEAK_FACTORS[design.rating_va > _IEC_LARGE_VA])
    return most if loop > most and design.rating_va > _IEC_SMALL_VA else None


def peak_factor(x_over_r: float) -> float:
    """The first peak over the symmetrical RMS current, √2·k, as both standards reckon it.

    >>> round(peak_factor(14), 3)
    2.547
    """
    angle = math.atan(x_over_r)
    return math.sqrt(2) * (1 + math.exp(-(angle + math.pi / 2) / x_over_r) * math.sin(angle))


def x_over_r_of(factor: float) -> float:
    """The X/R that gives a peak factor."""
    from scipy.optimize import brentq

    if not _MOST_K < factor <= peak_factor(1000):
        raise InputError(
            f"The peak factor is {factor:g}, but must be above {_MOST_K:g} and up to 2.82. It is "
            "over the RMS current, so FLD12's 1.8 is 2.55 here. For a lower peak, give X/R."
        )
    return float(brentq(lambda ratio: peak_factor(ratio) - factor, 0.1, 1000))
