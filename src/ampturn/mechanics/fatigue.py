"""Fatigue of the conductor under cycles of hoop stress: an S-N curve and Miner's sum."""

import math
from dataclasses import dataclass, fields

import numpy as np

from ampturn.design.model import Design
from ampturn.errors import InputError
from ampturn.mechanics.rainflow import Cycles, Rainflow
from ampturn.results import Array

NEGLIGIBLE_DAMAGE = 1e-60
"""A cycle that does less damage than this is not counted."""

_LIFT = 1e30
_ROUNDING = 1e-4
"""Factors this near are the same, but for single precision."""


@dataclass(frozen=True)
class SNCurve:
    """Basquin's law: a fully reversed amplitude S is borne (strength / S) ** exponent times.

    The defaults are for annealed copper, the weakest grade, from Tom Irvine's Vibrationdata
    tables. Goodman's line turns a tensile mean into amplitude; a compressive mean earns no credit.

    >>> round(float(1 / SNCurve().damage_per_cycle(110e6, 0.0)))
    651
    """

    strength_mpa: float = 220.0
    """The amplitude that fails in one cycle."""
    exponent: float = 9.346
    ultimate_mpa: float = 220.0
    """Tensile strength, where Goodman's line ends."""
    scatter: float = 1.8
    """The factor in stress by which the true curve may lie higher or lower."""

    def __post_init__(self) -> None:
        limits = {"exponent": (1, 30), "scatter": (1, 10)}
        for name in (field.name for field in fields(self)):
            low, high = limits.get(name, (10, 5000))
            if not low <= getattr(self, name) <= high:
                raise InputError(
                    f"The S-N curve's {name} is {getattr(self, name)}; "
                    f"it must be from {low} to {high}."
                )

    @property
    def damage_scatter(self) -> float:
        """The factor by which the scatter in stress moves the damage."""
        return self.scatter**self.exponent

    def describe(self) -> str:
        return (
            f"S-N curve: N = ({self.strength_mpa:g} MPa / S)^{self.exponent:g}, with Goodman's "
            f"correction to {self.ultimate_mpa:g} MPa. It is uncertain by a factor of "
            f"{self.scatter:g} in stress, which is {self.damage_scatter:.3g} in damage: use the "
            "sum to rank disks and events, not to predict a date of failure."
        )

    def damage_per_cycle(self, amplitude_pa: Array | float, mean_pa: Array | float) -> Array:
        """The share of the life that one cycle uses: at most 1."""
        room = np.clip(1 - np.multiply(mean_pa, 1e-6 / self.ultimate_mpa), 1e-9, 1)
        share = np.minimum(amplitude_pa / (room * (self.strength_mpa * 1e6)), 1)
        exponents = np.log(np.maximum(share, 1e-20)) * self.exponent
        # Lifted, all that counts lies among the normal numbers of float32, which are fast.
        floor = math.log(NEGLIGIBLE_DAMAGE)
        lifted = np.exp(np.maximum(exponents, floor) + math.log(_LIFT)) * (exponents > floor)
        return np.multiply(lifted, 1 / _LIFT, dtype=float)


class Fatigue:
    """Miner's sum on every disk, from blocks of hoop stress."""

    def __init__(self, curve: SNCurve, disks: int) -> None:
        self._curve, self._settled, self._counter = curve, np.zeros(disks), Rainflow(disks)
        self._is_fresh = True
        self._shape: tuple[Array, Array] | None = None
        """While every block has been in proportion: each disk's history, and its factor."""

    @classmethod
    def of(cls, design: Design, curve: SNCurve) -> Fatigue:
        """For a design's flat disks."""
        return cls(curve, len(design.layout.disk_coil))

    def push(self, hoop_stress_pa: Array) -> None:
        """Take the next (samples, disks)."""
        if self._shape:
            self._counter.spread(*self._shape)
        self._is_fresh, self._shape = False, None
        self._count(hoop_stress_pa)

    def push_in_proportion(self, histories: Array, column: Array, factor: Array) -> None:
        """The same for `histories[:, column] * factor`, counting each history once if it can."""
        if self._is_fresh:
            self._is_fresh, self._shape = False, (column, factor)
            self._counter = Rainflow(histories.shape[1])
        if self._shape and np.allclose(self._shape[1], factor, rtol=_ROUNDING, atol=0):
            self._count(histories)
        else:
            self.push(histories[:, column] * factor)

    @property
    def damage(self) -> Array:
        """Each disk's sum so far, with the cycles that are still open as halves."""
        return self._settled + self._sum(self._counter.open_cycles())

    def _count(self, histories: Array) -> None:
        for cycles in self._counter.push(histories):
            self._settled += self._sum(cycles)

    def _sum(self, cycles: Cycles) -> Array:
        amplitude, mean = cycles.range.astype(np.float32) / 2, cycles.mean.astype(np.float32)
        if self._shape is None:
            each = self._curve.damage_per_cycle(amplitude, mean) * cycles.weight
            return np.bincount(cycles.column, each, len(self._settled))
        (column, factor), total = self._shape, np.zeros(len(self._settled))
        for history in np.unique(cycles.column):
            own, disks = cycles.column == history, column == history
            scale = factor[disks, None]
            each = self._curve.damage_per_cycle(np.abs(scale) * amplitude[own], scale * mean[own])
            total[disks] = each @ cycles.weight[own]
        return total


def fatigue_damage(hoop_stress_pa: Array, curve: SNCurve | None = None) -> Array:
    """Miner's sum for each disk of (samples, ...) stresses; 1 stands for failure."""
    stress = np.asarray(hoop_stress_pa)
    if stress.size and not np.isfinite(stress.min() + stress.max()):
        raise InputError("The stresses must be finite.")
    disks = math.prod(stress.shape[1:])
    fatigue = Fatigue(curve or SNCurve(), disks)
    fatigue.push(stress.reshape(len(stress), disks))
    return fatigue.damage.reshape(stress.shape[1:])
