"""COMTRADE's codes for a missing value, where the same number may also be a sample."""

import numpy as np

from ampturn.results import Array

NEAR_ZERO_SHARE = 0.02
"""Of a channel's peak. A signal this close to zero may well pass through −1 count next."""
NOISE_COUNTS = 16
"""An idle input wanders about zero by a few counts."""
SMOOTH_SHARE = 0.01
"""A signal this close to 99999 on both sides runs through it."""


def missing_in_text(stored: Array) -> Array:
    """99999, or 1991's 999999, unless the signal runs smoothly through that very value."""
    missing = (stored == 99999) | (stored == 999999)
    rows, columns = np.nonzero(missing[1:-1])
    beside = (
        np.stack([stored[rows, columns], stored[rows + 2, columns]]) / stored[rows + 1, columns]
    )
    smooth = ((beside != 1) & (abs(beside - 1) < SMOOTH_SHARE)).all(axis=0)
    missing[rows[smooth] + 1, columns[smooth]] = False
    return missing


def missing_in_1991_binary(stored: Array) -> Array:
    """0xFFFF, which is also −1 count: a code only where the signal would have to jump to it.

    >>> missing_in_1991_binary(np.array([[900], [-1], [-900], [-1], [-800]])).ravel().tolist()
    [False, False, False, True, False]
    """
    is_code = stored == -1
    missing = np.zeros_like(is_code)
    for k in np.flatnonzero(is_code.any(axis=0)):
        missing[:, k] = _jumped_to(stored[:, k].astype(float), is_code[:, k])
    # A lost row has the code in every channel, even in one that was crossing zero.
    missing[is_code.all(axis=1) & missing.any(axis=1)] = True
    return missing


def _jumped_to(values: Array, is_code: Array) -> Array:
    """The runs of −1 that have a value far from zero on both sides, and are no zero crossing."""
    starts, ends = np.flatnonzero(np.diff(is_code, prepend=False, append=False)).reshape(-1, 2).T
    padded = np.pad(values, 1)  # A run at either end of the record counts as an idle input.
    before, after = padded[starts], padded[ends + 1]
    near_zero = max(NEAR_ZERO_SHARE * np.abs(values).max(), NOISE_COUNTS)
    is_far = np.minimum(np.abs(before), np.abs(after)) > near_zero
    is_crossing = (ends - starts == 1) & (before * after < 0)
    jumped = np.zeros_like(is_code)
    jumped[is_code] = np.repeat(is_far & ~is_crossing, ends - starts)
    return jumped
