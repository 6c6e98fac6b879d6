"""A clamped column of windings: disks are masses, and the insulation between them is springs.

There is one more spring than there are disks. Spring 0 is the top end insulation.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from ampturn.design.limits import limit_values
from ampturn.design.model import Design
from ampturn.design.winding import Winding
from ampturn.results import Array, Column, running_sum

MODES = 24


@dataclass(frozen=True, eq=False)
class Stack:
    """A column between rigid clamps. Upward force and compression are positive."""

    mass_kg: Array
    compliance_m_n: Array

    @classmethod
    def of(cls, design: Design, column: Column) -> Stack:
        """Windings that stand on one another each take half of the gap between them."""
        by_name = {w.name: w for w in design.windings}
        windings, yoke_m = [by_name[name] for name in column.names], design.core.window_height_m / 2
        top, bottom = windings[0], windings[-1]
        ends_m = [
            top.supports.end_insulation_m or yoke_m - top.disk_top_m[0],
            *((a.disk_bottom_m[-1] - b.disk_top_m[0]) / 2 for a, b in pairwise(windings)),
            bottom.supports.end_insulation_m or yoke_m + bottom.disk_bottom_m[-1],
        ]
        usual_pa = limit_values(design.limits)["insulation_modulus_mpa"] * 1e6
        masses, compliance = [], np.zeros(sum(column.disk_counts) + 1)
        for w, share, own_m in zip(windings, column.shares, pairwise(ends_m), strict=True):
            compliance[column.springs[w.name]] += _compliance_m_n(w, own_m, usual_pa) / share
            # A slice with no turns is packing, of about a tenth of the weight.
            volume_m3 = np.maximum(w.metal_volume_m3, 0.1 * w.metal_volume_m3.max())
            masses.append(share * volume_m3 * w.conductor.metal.density_kg_m3)
        return cls(np.concatenate(masses), compliance)

    def elastic_force_n(self, above_n: Array) -> Array:
        """(..., springs): what slowly applied forces add to the clamping, from their running sum.

        Between rigid clamps, the springs' changes of length sum to zero.
        """
        weights = (self.compliance_m_n / self.compliance_m_n.sum()).astype(above_n.dtype)
        return (above_n @ weights)[..., None] - above_n

    @property
    def frequencies_hz(self) -> Array:
        """The lowest natural frequencies."""
        return self._modes[0] / (2 * math.pi)

    def dynamic_force_n(self, axial_force_n: Array, step_s: float, damping_ratio: float) -> Array:
        """(samples, springs): what (samples, disks) forces add to the clamping force, from rest.

        It assumes contact throughout. Each low mode is integrated exactly for forces that are
        straight between samples; the higher modes follow the forces statically.
        """
        omega, shapes = self._modes
        load = axial_force_n @ shapes / omega**2
        root = omega * complex(-damping_ratio, math.sqrt(1 - damping_ratio**2))
        turn = np.exp(root * step_s)
        # A mode lags its static position by Re(lag), which each change of the load drives.
        gain = -(1 + 1j * root.real / root.imag) * (turn - 1) / (root * step_s)
        lag = np.empty(load.shape, complex)
        lag[0] = -(1 + 1j * root.real / root.imag) * load[0]
        lag[1:] = gain * np.diff(load, axis=0)
        # lag[k] += turn·lag[k − 1] for every k in turn, as a scan whose reach doubles.
        for reach in 2 ** np.arange((len(lag) - 1).bit_length()):
            lag[reach:] += turn**reach * lag[:-reach]
        squeeze = np.diff(np.pad(shapes, ((1, 1), (0, 0))), axis=0) / self.compliance_m_n[:, None]
        return self.elastic_force_n(running_sum(axial_force_n)) + lag.real @ squeeze.T

    @cached_property
    def _modes(self) -> tuple[Array, Array]:
        """Angular frequencies, and (disks, modes) shapes of unit modal mass."""
        from scipy.linalg import eigh_tridiagonal

        stiffness, root = 1 / self.compliance_m_n, np.sqrt(self.mass_kg)
        squares, shapes = eigh_tridiagonal(
            (stiffness[:-1] + stiffness[1:]) / self.mass_kg,
            -stiffness[1:-1] / (root[:-1] * root[1:]),
            select="i",
            select_range=(0, min(MODES, len(root)) - 1),
        )
        return np.sqrt(squares), shapes / root[:, None]


def _compliance_m_n(winding: Winding, ends_m: tuple[float, float], usual_pa: float) -> Array:
    """Of each spring. With no data on spacers, they cover the whole circumference."""
    tops, bottoms = np.array(winding.disk_top_m), np.array(winding.disk_bottom_m)
    gaps = np.maximum([ends_m[0], *(bottoms[:-1] - tops[1:]), ends_m[1]], 0)
    share = axial_copper_share(winding)
    covering = np.convolve((tops - bottoms) * (1 - share), [0.5, 0.5])
    copper = np.convolve((tops - bottoms) * share, [0.5, 0.5])
    insulation = (gaps + covering) / (winding.supports.modulus_pa or usual_pa)
    area = bearing_length_m(winding) * winding.build_m
    return (insulation + copper / winding.conductor.metal.modulus_pa) / area


def bearing_length_m(winding: Winding) -> float:
    """How much of the circumference carries axial force."""
    held = winding.supports
    if held.spacers and held.spacer_width_m:
        return held.spacers * held.spacer_width_m
    return 2 * math.pi * winding.mean_radius_m


def axial_copper_share(winding: Winding) -> Array:
    """The conductor's share of each disk's height: by whole strands, or else as across it."""
    heights_m, strand_m = winding.disk_height_m, winding.strand_height_m
    if winding.is_foil:
        return np.ones(winding.disks)
    rows = np.floor(heights_m / strand_m + 1e-9)
    share = np.maximum(rows * strand_m / heights_m, winding.copper_fill)
    share = np.where(np.isnan(share) | winding.is_layer, math.sqrt(winding.copper_fill), share)
    stated = _section_m2(winding) / (winding.strands_across * winding.strand_width_m * heights_m)
    return np.where(np.isnan(stated), share, np.minimum(stated, 1))


def radial_copper_m(winding: Winding) -> Array:
    """The sum of the strands' widths across each disk; with too little data, its least value."""
    is_known = np.isfinite(winding.strand_height_m) & (not winding.is_layer)
    is_known |= np.isfinite(winding.strands_across * winding.strand_width_m)
    share = np.where(is_known, axial_copper_share(winding), 1)
    return _section_m2(winding) / (winding.disk_height_m * share)


def _section_m2(winding: Winding) -> Array:
    """The metal in each disk; in one with no turns, as much as in the fullest."""
    turns = winding.all_turns
    return np.where(turns > 0, turns, turns.max()) * winding.disk_turn_area_m2
