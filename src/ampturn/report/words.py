"""Numbers, as documents write them."""

import math
from numbers import Integral, Real


def number(value: Real | float, digits: int = 4) -> str:
    """A number to about `digits` figures, without an exponent at everyday sizes.

    >>> number(13612.3), number(-0.012345), number(3e-9), number(12)
    ('13,612', '-0.01235', '3e-09', '12')
    """
    if isinstance(value, Integral):
        return f"{value:,}"
    size = abs(float(value))
    if not 1e-4 <= size < 1e9:
        return f"{float(value) + 0:.3g}"
    return f"{float(value):,.{max(0, digits - 1 - math.floor(math.log10(size)))}f}"
