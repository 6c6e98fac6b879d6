"""The through-fault duration curve of IEEE C57.109, by way of a secondary source.

Currents are symmetrical RMS, per unit of rated current.
"""

from dataclasses import dataclass

import numpy as np

from ampturn.results import Array

_UPPER_KVA = {3: (500, 5_000, 30_000), 1: (500, 1_667, 10_000)}
_THERMAL = ((2, 1800), (3, 300), (4.75, 60), (6.3, 30), (11.3, 10), (25, 2))
_THERMAL_SMALL = (*_THERMAL, (35, 1.02), (40, 0.78))


@dataclass(frozen=True)
class ThroughFaultCurve:
    """The curve for frequent faults from an infinite bus, which is the lower of the standard's.

    >>> curve = ThroughFaultCurve.of(rating_va=3e6, phases=3, impedance_pu=0.076)
    >>> curve.category, round(float(curve.allowed_s(0.7 / 0.076)), 2)
    (2, 4.08)
    """

    category: int
    largest_pu: float

    @classmethod
    def of(cls, *, rating_va: float, phases: int, impedance_pu: float) -> ThroughFaultCurve:
        category = 1 + sum(rating_va / 1e3 > upper for upper in _UPPER_KVA[phases])
        return cls(category, 1 / impedance_pu)

    @property
    def mechanical_from_pu(self) -> float:
        """Where the mechanical limit takes over from the thermal one."""
        return {1: np.inf, 2: 0.7}.get(self.category, 0.5) * self.largest_pu

    def allowed_s(self, current_pu: Array | float) -> Array:
        """How long one fault may last. Past the curve's ends, I²t stays constant."""
        currents, seconds = np.array(_THERMAL_SMALL if self.category == 1 else _THERMAL).T
        current = np.maximum(current_pu, 1e-6)
        heat = np.exp(np.interp(np.log(current), np.log(currents), np.log(currents**2 * seconds)))
        is_mechanical = current >= self.mechanical_from_pu * (1 - 1e-12)
        return np.where(is_mechanical, np.minimum(heat, 2 * self.largest_pu**2), heat) / current**2
