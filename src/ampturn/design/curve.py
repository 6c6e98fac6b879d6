"""The B-H law of a laminated stack, as smooth functions of |B|."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ampturn.results import Array

MU0 = 4e-7 * math.pi

SILICON_STEEL_T = 2.03
"""The polarisation at which 3 % silicon steel saturates."""

_STEP_T = 2.5e-4
_SATURATED_SLOPE = 2 * MU0
"""A table whose polarisation ends rising more slowly than this has reached saturation."""
_SOFT_ALLOY_T, _SOFT_ALLOY_A_PER_M = 1.65, 15.0
"""A table that heads for less polarisation, and needs less field for each tesla below its knee, may
be of amorphous metal. Silicon steel is either still steep there, or needs far more field."""
_FERRITE_T = 1.0
"""No steel heads for less."""


def continued(h_a_per_m: ArrayLike, b_t: ArrayLike) -> tuple[Array, Array, float | None]:
    """A B-H table that reaches saturation, and that polarisation Js if the table stopped short.

    From the last point the polarisation follows J = Js − ΔJ / √(1 + 2·s·ΔH/ΔJ). That keeps the
    table's last slope s, and nears Js as slowly as measured grain-oriented steel does.

    >>> h, b, saturation_t = continued([60.0, 70.0], [1.69, 1.70])
    >>> saturation_t, round(float(np.interp(10_000, h, b)), 2)
    (2.03, 2.0)
    """
    h, b = np.asarray(h_a_per_m, dtype=float), np.asarray(b_t, dtype=float)
    polarisation = b - MU0 * h
    # The last tenth of H, so that one rounded row does not set the slope.
    ends = [max(np.searchsorted(h, 0.9 * h[-1], "right") - 1, 0), -1]
    (h_before, h_last), (j_before, j_last) = h[ends], polarisation[ends]
    slope = (j_last - j_before) / (h_last - h_before) if h_last > h_before else 0.0
    if slope <= _SATURATED_SLOPE or j_last >= SILICON_STEEL_T:
        return h, b, None

    # By Kennelly's law H/J is straight in H, with the slope 1/Js.
    per_tesla = (h_last / j_last - h_before / j_before) / (h_last - h_before)
    is_soft = np.interp(2 / 3 * j_last, polarisation, h) < _SOFT_ALLOY_A_PER_M * 2 / 3 * j_last
    is_soft_alloy = per_tesla > 1 / (_SOFT_ALLOY_T if is_soft else _FERRITE_T)
    saturation_t = float(1 / per_tesla) if is_soft_alloy else SILICON_STEEL_T
    left_t = saturation_t - j_last
    more_h = h_last * np.geomspace(1.15, max(1e6 / h_last, 2), 60)
    more_j = saturation_t - left_t / np.sqrt(1 + 2 * slope * (more_h - h_last) / left_t)
    return np.append(h, more_h), np.append(b, more_j + MU0 * more_h), saturation_t


class Curve:
    """H(B) of a stack that follows B = k·B_steel + (1 − k)·μ0·H.

    A monotone cubic passes through the table, which is straight from the origin to its first
    point. No slope dB/dH is under μ0, and past the table the slope is μ0.

    >>> curve = Curve([100.0, 1000.0], [1.0, 1.5], 1.0)
    >>> curve.field_strength([0.5, 1.5]).round(1).tolist()
    [50.0, 1000.0]
    """

    def __init__(self, h_a_per_m: ArrayLike, b_t: ArrayLike, stacking_factor: float) -> None:
        from scipy.interpolate import CubicHermiteSpline, PchipInterpolator

        h = np.append(0.0, np.asarray(h_a_per_m, dtype=float))
        polarisation = np.maximum.accumulate(np.append(0.0, b_t) - MU0 * h)
        b = stacking_factor * polarisation + MU0 * h
        slope = PchipInterpolator(b, h)(b, 1)
        slope[:2] = h[1] / b[1]
        slope[1] = min(slope[1], 3 * (h[2] - h[1]) / (b[2] - b[1])) if len(b) > 2 else slope[1]
        slope[-1] = min(1 / MU0, max(slope[-1], (h[-1] - h[-2]) / (b[-1] - b[-2])))
        self.saturation_t = float(stacking_factor * polarisation[-1])
        """The flux density that the stack adds to that of air, once saturated."""
        self.least_reluctivity = float(np.min(h[1:] / b[1:]))
        """H/B where the stack is most permeable."""

        # Equal steps in B make a look-up one multiplication.
        steps = math.ceil(b[-1] / _STEP_T)
        self._step = b[-1] / steps
        nodes = CubicHermiteSpline(b, h, slope)(np.arange(steps + 1) * self._step)
        self._slope = np.append(np.clip(np.diff(nodes) / self._step, 1e-2, 1 / MU0), 1 / MU0)
        self._h = np.append(0.0, np.cumsum(self._slope[:-1]) * self._step)
        self._intercept = self._h - self._slope * np.arange(steps + 1) * self._step
        self._energy = np.append(0.0, np.cumsum(self._h[1:] + self._h[:-1]) * self._step / 2)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Curve)
            and np.array_equal(self._h, other._h)
            and self._step == other._step
        )

    def __hash__(self) -> int:
        return hash((self._step, self._h[-1]))

    def reluctivity(self, b_t: Array) -> tuple[Array, Array]:
        """H/B and dH/dB at the flux densities |B|."""
        index = self._index(b_t)
        slope = self._slope.take(index)
        return slope + self._intercept.take(index) / np.maximum(b_t, self._step), slope

    def field_strength(self, b_t: ArrayLike) -> Array:
        """H in A/m, with the sign of B."""
        b = np.asarray(b_t, dtype=float)
        return self.reluctivity(np.abs(b))[0] * b

    def flux_density(self, h_a_per_m: ArrayLike) -> Array:
        """B in tesla, with the sign of H."""
        size = np.abs(h_a_per_m)
        inside = np.interp(size, self._h, np.arange(len(self._h)) * self._step)
        return np.sign(h_a_per_m) * (inside + MU0 * np.maximum(size - self._h[-1], 0))

    def energy_density(self, b_t: Array) -> Array:
        """∫H dB in J/m³ at the flux densities |B|."""
        index = self._index(b_t)
        rest = b_t - index * self._step
        return self._energy[index] + rest * (self._h[index] + rest * self._slope[index] / 2)

    def _index(self, b_t: Array) -> Array:
        return np.fmin(b_t * (1 / self._step), len(self._h) - 1).astype(np.intp)
