"""The losses at rated load: at one tap in full, and at every tap in sum."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from ampturn.design.model import Design
from ampturn.design.parts import Tap
from ampturn.design.readings import design_notes
from ampturn.design.sharing import circulating_part
from ampturn.design.winding import Winding
from ampturn.errors import InputError, check_range
from ampturn.studies.losses.model import DiskLosses, Loading, LossModel
from ampturn.studies.unit import Unit, checked_design, open_unit
from ampturn.threads import one_thread

MAX_ORDER = 100

LEFT_OUT = (
    "Loss in the tank, the clamps, the core and the leads is left out, and so is that of "
    "currents among a turn's strands. A load-loss test measures them too."
)


@dataclass(frozen=True, eq=False)
class TapLosses:
    """By winding, at one tap."""

    design: Design
    disks: dict[str, DiskLosses]

    def kw(self, part: str) -> float:
        """Of all windings: "dc_w", "eddy_w", "idle_w" or "total_w"."""
        return float(sum(getattr(own, part).sum() for own in self.disks.values())) / 1e3

    def hot_spot(self, winding: Winding) -> tuple[int | None, float | None]:
        """The disk with the most loss per volume of metal, and that over the winding's mean.

        The ratio is the factor Q of IEC 60076-2. Idle disks do not dilute the mean.
        """
        total_w, volume_m3 = self.disks[winding.name].total_w, winding.metal_volume_m3
        is_live = np.array(winding.disk_turns) > 0
        if not (is_live.any() and self.disks[winding.name].dc_w.any()):
            return None, None
        density = np.divide(total_w, volume_m3, out=np.zeros(winding.disks), where=volume_m3 > 0)
        mean = total_w[is_live].sum() / volume_m3[is_live].sum()
        return int(np.argmax(density >= density.max() * (1 - 1e-6))) + 1, float(
            density.max() / mean
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "tap": self.design.tap,
            "load_loss_kw": self.kw("total_w"),
            "dc_loss_kw": self.kw("dc_w"),
            "eddy_loss_kw": self.kw("eddy_w"),
            "idle_eddy_loss_kw": self.kw("idle_w"),
            "windings": {w.name: self._winding_json(w) for w in self.design.windings},
        }

    def _winding_json(self, winding: Winding) -> dict[str, Any]:
        own, (disk, factor) = self.disks[winding.name], self.hot_spot(winding)
        return {
            "dc_loss_kw": float(own.dc_w.sum() / 1e3),
            "eddy_loss_kw": float(own.eddy_w.sum() / 1e3),
            "eddy_axial_kw": float(own.axial_w.sum() / 1e3),
            "eddy_radial_kw": float(own.radial_w.sum() / 1e3),
            "idle_eddy_loss_kw": float(own.idle_w.sum() / 1e3),
            "worst_disk": disk,
            "hot_spot_q": factor,
        }


@dataclass(frozen=True, eq=False)
class Losses:
    """All phases, at 75 °C. `shown` is at the tap that was asked for."""

    shown: TapLosses
    by_tap: list[TapLosses]
    loading: Loading
    load_va: dict[str, float]
    harmonics: dict[int, float]
    """By order: the current over the fundamental's."""
    with_harmonics: TapLosses | None

    @property
    def missing(self) -> dict[str, list[str]]:
        return missing_strands(self.shown.design)

    @property
    def circulating_a(self) -> dict[str, float]:
        """By winding: the most RMS current by which a parallel path departs from its even share."""
        fine, found = self.loading.response.design, dict.fromkeys(self.shown.disks, 0.0)
        sizes_a = np.abs(circulating_part(fine) @ self.loading.currents_a())
        for path, size_a in zip(fine.paths, sizes_a.tolist(), strict=True):
            name = path.name if path.name in found else path.part_of
            found[name] = max(found[name], size_a)
        return found

    @property
    def assumptions(self) -> list[str]:
        design = self.shown.design
        loads = [
            f"{name} {'delivers' if va > 0 else 'takes in'} {abs(va) / 1e3:,.6g} kVA"
            for name, va in self.load_va.items()
            if va
        ]
        wall = (
            "the tank" if design.tank_clearance_m else "the next limb, for want of tank_clearance"
        )
        return [
            LEFT_OUT,
            f"At every tap, {' and '.join(loads)}. The windings are at 75 °C.",
            f"The field is axisymmetric, with unsaturated steel. Its outer wall stands at {wall}.",
            "The hot-spot factor is H = Q·S. Q is given here, and S, of the cooling, is not.",
            *["Each harmonic adds to the rated current, and takes the same paths."]
            * bool(self.harmonics),
            *design_notes(design),
        ]

    def to_json(self) -> dict[str, Any]:
        shown, (limb_t, tank_t) = self.shown.to_json(), self.loading.wall_field_t()
        for name, current_a in self.circulating_a.items():
            shown["windings"][name]["circulating_current_a"] = current_a
        return {
            "design": self.shown.design.name,
            **shown,
            "reactance_pct": 100 * self.loading.reactance_pu,
            "limb_peak_t": limb_t,
            "tank_peak_t": tank_t,
            "with_harmonics": self.with_harmonics and self.with_harmonics.to_json(),
            "taps": [each.to_json() for each in self.by_tap],
            "missing": self.missing,
            "assumptions": self.assumptions,
        }


@one_thread()
def run_losses(
    unit: Unit, *, tap: Tap | None = None, harmonics: Mapping[int, float] | None = None
) -> Losses:
    """The windings' losses at rated load. `harmonics` has each order's share of that current."""
    design = with_tank_as_wall(checked_design(open_unit(unit)))
    design = design if tap is None else design.at_tap(tap)
    for order, share in (harmonics := dict(harmonics or {})).items():
        check_range("A harmonic's order", order, 2, MAX_ORDER)
        check_range(f"Harmonic {order}", 100 * share, 0, 100, "%")
    load_va, tapped = rated_load_va(design), list(map(design.at_tap, design.tap_positions))
    model = LossModel(tapped)

    def loading(at: Design) -> Loading:
        return model.at(at, ampere_turns(at, load_va))

    own = loading(design)
    shown = TapLosses(design, own.losses())
    by_tap = [TapLosses(each, loading(each).losses()) for each in tapped]
    spectrum = [replace(own, even_a=own.even_a * s).losses(k) for k, s in harmonics.items()]
    summed = {
        name: reduce(add, (each[name] for each in spectrum), disks)
        for name, disks in shown.disks.items()
    }
    distorted = TapLosses(design, summed) if harmonics else None
    return Losses(shown, by_tap, own, load_va, harmonics, distorted)


def with_tank_as_wall(design: Design) -> Design:
    """A tank's own size gives its clearance, where the file gives none."""
    if design.tank_clearance_m or not design.tank:
        return design
    deepest_m = max(w.outside.depth_m for w in design.windings)
    return replace(design, tank_clearance_m=(design.tank.width_m - deepest_m) / 2)


def ampere_turns(design: Design, load_va: Mapping[str, float]) -> dict[str, float]:
    """RMS, a phase, into each terminal. The flux is the same at every tap, and so are these."""
    return {name: -va / design.phases / design.volts_per_turn for name, va in load_va.items()}


def rated_load_va(design: Design) -> dict[str, float]:
    """What each terminal delivers. By default the highest voltage feeds the next highest."""
    live = sorted((t for t in design.terminals if not t.buried), key=lambda t: -t.voltage_v)
    given = {t.name: t.load_va for t in live if t.load_va is not None}
    if any(given.values()):
        rest = [t.name for t in live if t.name not in given]
        return dict.fromkeys(rest[:1], -sum(given.values())) | given
    live = [t for t in live if t.name not in given]
    if len(live) < 2:
        raise InputError(
            f"No load passes through {design.name}. That takes two terminals that have lines, and "
            "whose load_kva is not 0."
        )

    def like(voltage_v: float) -> list[str]:
        return [t.name for t in live if math.isclose(t.voltage_v, voltage_v, rel_tol=0.02)]

    fed = like(live[0].voltage_v)
    fed = fed if len(fed) < len(live) else fed[:1]
    loaded = [name for name in like(live[len(fed)].voltage_v) if name not in fed]
    taken = dict.fromkeys(fed, -design.rating_va / len(fed))
    return taken | dict.fromkeys(loaded, design.rating_va / len(loaded))


def missing_strands(design: Design) -> dict[str, list[str]]:
    """By winding, the keys without which its eddy loss is left out."""
    sizes = {"strand_width": "strand_width_m", "strand_height": "strand_height_m"}
    lacking = {
        w.name: [
            f"conductor.{key}" for key, size in sizes.items() if np.isnan(getattr(w, size)).any()
        ]
        for w in design.windings
    }
    return {name: keys for name, keys in lacking.items() if keys}
