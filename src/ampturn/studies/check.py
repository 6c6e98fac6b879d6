"""A design's data sheet: what an engineer compares with the nameplate, or puts in a grid model."""

import math
from dataclasses import asdict, dataclass
from itertools import combinations
from typing import Any

import numpy as np

from ampturn.circuit.zero_sequence import zero_sequence_impedance_pu
from ampturn.design import Design
from ampturn.design.core import Core
from ampturn.design.parts import Tap, Terminal
from ampturn.design.readings import design_notes
from ampturn.design.sharing import steady_sharing
from ampturn.fem.impedance import air_core_inductance_h
from ampturn.results import Array
from ampturn.studies.losses.model import LossModel
from ampturn.studies.losses.study import ampere_turns, missing_strands
from ampturn.threads import one_thread
from ampturn.twin.fault.response import Response

_STEEL_KG_M3 = 7650


@dataclass(frozen=True)
class PairImpedance:
    """Between two terminals with the others open, in per cent on the unit's rating."""

    pair: tuple[str, str]
    tap: Tap
    r_pct: float
    """At 75 °C, with the windings' eddy loss."""
    x_pct: float
    zero_sequence_from: str | None
    """The earthed terminal that the next two are seen from; None if no zero sequence passes."""
    r0_pct: float | None
    x0_pct: float | None

    @property
    def z_pct(self) -> float:
        return math.hypot(self.r_pct, self.x_pct)


@dataclass(frozen=True)
class DesignCheck:
    design: Design
    impedances: list[PairImpedance]
    """At every tap."""
    earthing_pct: dict[str, complex]
    """By earthed terminal: its zero-sequence impedance with the others open, if it has a path."""
    air_core_h: dict[str, float]
    """Of one leg of each terminal."""

    def between(self, a: str, b: str, tap: Tap = 0) -> PairImpedance:
        return next(z for z in self.impedances if set(z.pair) == {a, b} and z.tap == tap)

    @property
    def impedance_pct(self) -> dict[str, float]:
        """The leakage reactance of each pair, at the design's tap."""
        return {"-".join(z.pair): z.x_pct for z in self.impedances if z.tap == self.design.tap}

    @property
    def conductor_kg(self) -> dict[str, float]:
        """Of each winding, on all limbs."""
        limbs = len(self.design.core.limb_centres_m)
        return {
            w.name: float(limbs * w.metal_volume_m3.sum() * w.conductor.metal.density_kg_m3)
            for w in self.design.windings
        }

    @property
    def core_kg(self) -> float:
        core = self.design.core
        return _gross_volume_m3(core) * core.stacking_factor * _STEEL_KG_M3

    @property
    def notes(self) -> list[str]:
        notes = design_notes(self.design)
        if lacking := missing_strands(self.design):
            notes.append(
                f"R leaves out the eddy loss of {', '.join(lacking)}: it needs the strands' size."
            )
        if self.earthing_pct and self.design.core.type == "three-limb":
            notes.append(
                "The zero-sequence impedances leave out the path through the air and the tank, "
                "which lowers those of a star on a three-limb core by up to a fifth."
            )
        return notes

    def to_json(self) -> dict[str, Any]:
        design = self.design
        return {
            "design": design.name,
            "tap": design.tap,
            "impedance_pct": self.impedance_pct,
            "impedances": [asdict(z) | {"z_pct": z.z_pct} for z in self.impedances],
            "volts_per_turn": design.volts_per_turn,
            "peak_flux_density_t": design.peak_flux_density_t,
            "terminals": {t.name: self._terminal_json(t.name) for t in design.terminals},
            "windings": {
                w.name: {
                    "turns": float(turns),
                    "disks": w.disks,
                    "resistance_ohm": w.resistance_ohm,
                    "mass_kg": self.conductor_kg[w.name],
                }
                for w, turns in zip(design.windings, design.turns, strict=True)
            },
            "core_mass_kg": self.core_kg,
            "notes": self.notes,
        }

    def _terminal_json(self, name: str) -> dict[str, float | None]:
        own = self.earthing_pct.get(name)
        return {
            "voltage_v": self.design.voltage_v(name),
            "air_core_inductance_h": self.air_core_h[name],
            "open_r0_pct": own.real if own else None,
            "open_x0_pct": own.imag if own else None,
        }


@one_thread()
def check_design(design: Design) -> DesignCheck:
    tapped = list(map(design.at_tap, design.tap_positions))
    model = LossModel(tapped)
    pairs = list(combinations(design.terminals, 2))
    impedances = [_between(model, each, *pair) for pair in pairs for each in tapped]
    response = model.at(design, {design.terminals[0].name: 0.0}).response
    earthing = {t.name: _zero_sequence_pct(response, t.name, None) for t in design.terminals}
    in_air_h = air_core_inductance_h(design)
    air_core_h = {t.name: _leg_inductance_h(design, in_air_h, t) for t in design.terminals}
    return DesignCheck(design, impedances, {k: z for k, z in earthing.items() if z}, air_core_h)


def _between(model: LossModel, design: Design, a: Terminal, b: Terminal) -> PairImpedance:
    load_va = {a.name: -design.rating_va, b.name: design.rating_va}
    loading = model.at(design, ampere_turns(design, load_va))
    loss_w = sum(own.total_w.sum() for own in loading.losses().values())
    positive = float(100 * loss_w / design.rating_va), 100 * loading.reactance_pu
    fed, shorted = sorted((a, b), key=lambda t: (not t.earthed, -t.voltage_v))
    zero = _zero_sequence_pct(loading.response, fed.name, shorted.name)
    parts = (fed.name, zero.real, zero.imag) if zero else (None, None, None)
    return PairImpedance((a.name, b.name), design.tap, *positive, *parts)


def _zero_sequence_pct(response: Response, fed: str, shorted: str | None) -> complex | None:
    zero_pu = zero_sequence_impedance_pu(response.design, response.phase_inductance_h, fed, shorted)
    return zero_pu and 100 * zero_pu


def _leg_inductance_h(design: Design, inductance_h: Array, terminal: Terminal) -> float:
    """Its own parallel paths share the current. Windings on different limbs do not couple."""
    main, shifting = design.circuits(terminal.name)
    is_own = ~design.loops[(main == 0) & (shifting == 0)].any(axis=0)
    shares = steady_sharing(design.loops[:, is_own], inductance_h)
    on_limbs = np.outer(shifting, terminal.shift_matrix[:, 0])
    on_limbs[:, 0] += main
    return float(np.trace(on_limbs.T @ shares.T @ inductance_h @ shares @ on_limbs))


def _gross_volume_m3(core: Core) -> float:
    """Yokes and return limbs are as deep as a square limb of the wound one's section and width."""
    depth_m, centres_m = core.limb_area_m2 / core.limb_width_m, core.limb_centres_m
    length_m = centres_m[-1] - centres_m[0] + core.limb_width_m
    length_m += 2 * (core.return_window_width_m + core.return_limb_width_m)
    limbs_m = len(centres_m) * core.limb_width_m + 2 * core.return_limb_width_m
    return depth_m * (limbs_m * core.window_height_m + 2 * length_m * core.yoke_height_m)
