"""Fatigue of the conductor under cycles of hoop stress: an S-N curve and Miner's sum."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np

from ampturn.design.model import Design
from ampturn.design.parts import Material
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

    def describe(self, title: str = "S-N curve") -> str:
        return (
            f"{title}: N = ({self.strength_mpa:g} MPa / S)^{self.exponent:g}, with Goodman's "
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


MATERIAL_CURVES: dict[Material, SNCurve] = {
    "copper": SNCurve(),
    # Both figures are recalled, and not checked against their sources: the slope b = -0.106 of
    # 1100 aluminium in SAE J1099, and the Aluminum Association's typical tensile strength of
    # annealed conductor grade, 1350-O. That it fails in one cycle there is assumed, as for copper.
    "aluminium": SNCurve(strength_mpa=83.0, exponent=9.43, ultimate_mpa=83.0),
}


@dataclass(frozen=True)
class WindingCurves:
    """The S-N curve of each winding: its material's, but for the fields that a user has set."""

    by_winding: Mapping[str, SNCurve]
    overrides: Mapping[str, float]
    """The fields of `SNCurve` that hold for every winding."""

    @classmethod
    def of(cls, design: Design, curve: CurveChoice = None) -> WindingCurves:
        if isinstance(curve, WindingCurves):
            curve = curve.overrides
        overrides = asdict(curve) if isinstance(curve, SNCurve) else dict(curve or {})
        by_winding = {
            winding.name: replace(MATERIAL_CURVES[winding.conductor.material], **overrides)
            for winding in design.windings
        }
        return cls(by_winding, overrides)

    @property
    def windings_by_curve(self) -> dict[SNCurve, list[str]]:
        windings: dict[SNCurve, list[str]] = {}
        for name, curve in self.by_winding.items():
            windings.setdefault(curve, []).append(name)
        return windings

    def describe(self) -> str:
        sentences = []
        for curve, names in self.windings_by_curve.items():
            title = "S-N curve"
            if len(names) < len(self.by_winding):
                title += f" of {', '.join(names)}"
            if curve == MATERIAL_CURVES["aluminium"]:
                title += " (annealed aluminium, from recalled figures)"
            sentences.append(curve.describe(title))
        return " ".join(sentences)

    def governing(self, design: Design, damage: Array) -> SNCurve:
        """The curve of the winding that holds the most damaged of the flat disks."""
        by_winding = design.layout.by_disk(damage)
        return self.by_winding[max(by_winding, key=lambda name: by_winding[name].max())]

    def to_json(self, design: Design, damage: Array) -> dict[str, Any]:
        return {
            "sn_curve": asdict(self.governing(design, damage)),
            "sn_curves": {name: asdict(curve) for name, curve in self.by_winding.items()},
        }


CurveChoice = WindingCurves | SNCurve | Mapping[str, float] | None
"""None leaves each winding its material's curve. A mapping changes some fields of those, and an
`SNCurve` serves every winding."""


class Fatigue:
    """Miner's sum on every disk, from blocks of hoop stress."""

    def __init__(self, curve: SNCurve, disks: int) -> None:
        self._settled, self._counter = np.zeros(disks), Rainflow(disks)
        self._disks_by_curve = {curve: np.ones(disks, bool)}
        self._is_fresh = True
        self._shape: tuple[Array, Array] | None = None
        """While every block has been in proportion: each disk's history, and its factor."""

    @classmethod
    def of(cls, design: Design, curve: CurveChoice = None) -> Fatigue:
        """For a design's flat disks, each with its winding's curve."""
        layout = design.layout
        fatigue = cls(SNCurve(), len(layout.disk_coil))
        winding_of_disk = np.repeat(layout.names, np.multiply(layout.disk_counts, layout.phases))
        fatigue._disks_by_curve = {
            own: np.isin(winding_of_disk, names)
            for own, names in WindingCurves.of(design, curve).windings_by_curve.items()
        }
        return fatigue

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
        total = np.zeros(len(self._settled))
        for curve, disks in self._disks_by_curve.items():
            total[disks] = self._sum_with(curve, cycles)[disks]
        return total

    def _sum_with(self, curve: SNCurve, cycles: Cycles) -> Array:
        amplitude, mean = cycles.range.astype(np.float32) / 2, cycles.mean.astype(np.float32)
        if self._shape is None:
            each = curve.damage_per_cycle(amplitude, mean) * cycles.weight
            return np.bincount(cycles.column, each, len(self._settled))
        (column, factor), total = self._shape, np.zeros(len(self._settled))
        for history in np.unique(cycles.column):
            own, disks = cycles.column == history, column == history
            scale = factor[disks, None]
            each = curve.damage_per_cycle(np.abs(scale) * amplitude[own], scale * mean[own])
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
