"""A data sheet as the parameters of other programs, in their own names and units."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ampturn.design.parts import Terminal
from ampturn.errors import InputError, check_range
from ampturn.files.atomic import atomic_write
from ampturn.files.kinds import GRID_MODEL
from ampturn.studies.check import DesignCheck, PairImpedance

Parameters = dict[str, Any]

_UNSOLVED_ZERO_PCT = 300
"""Of the short-circuit impedance, as a fault takes it: from a star through the air, on 3 limbs."""
_IDEAL_ZERO_PCT = 1e5


class _Sheet:
    """What all three programs take: two or three terminals by falling voltage, and one changer."""

    def __init__(self, result: DesignCheck, program: str, no_load_loss_w: float) -> None:
        self.result, self.no_load_loss_w = result, no_load_loss_w
        self.design = design = result.design.at_tap(0)
        self.sides = sorted(
            (t for t in design.terminals if not t.buried), key=lambda t: -t.voltage_v
        )
        self._program = program
        self.require(len(self.sides) in (2, 3), f"{len(self.sides)} terminals with lines")
        self.rating_va = design.rating_va

    def require(self, holds: bool, what: str) -> None:
        if not holds:
            raise InputError(
                f"{self._program} has no transformer with {what}, as {self.design.name} has."
            )

    def pair(self, first: int, second: int, tap: int = 0) -> PairImpedance:
        return self.result.between(self.sides[first].name, self.sides[second].name, tap)

    def loss_w(self, impedance: PairImpedance) -> float:
        return impedance.r_pct / 100 * self.rating_va

    @property
    def no_load_current_pu(self) -> float:
        """The least that gives the no-load loss."""
        return self.no_load_loss_w / self.rating_va

    def tap_changer(self) -> tuple[int, range, float]:
        """The side whose voltage it changes, its positions, and volts a step."""
        design = self.design
        self.require(design.phases == 3, "one phase")
        self.require(len(design.taps) < 2, "several tap changers")
        if not design.taps:
            return 0, range(1), 0.0
        positions = design.taps[0].positions
        ends = [design.at_tap(tap) for tap in (positions[0], positions[-1])]
        swings = [ends[1].voltage_v(t.name) - ends[0].voltage_v(t.name) for t in self.sides]
        moved = [k for k, swing in enumerate(swings) if abs(swing) > 1e-6]
        self.require(len(moved) == 1, "a tap changer that moves two voltages")
        return moved[0], positions, swings[moved[0]] / (len(positions) - 1)


def _letters(terminal: Terminal) -> str:
    if terminal.connection == "delta":
        return "d"
    return ("z" if terminal.shape == "zigzag" else "y") + "n" * terminal.earthed


def _pandapower(sheet: _Sheet) -> Parameters:
    """The keywords of `create_transformer_from_parameters`, or of its three-winding form."""
    sides, (tapped, positions, step_v) = sheet.sides, sheet.tap_changer()
    names = ("hv", "lv") if len(sides) == 2 else ("hv", "mv", "lv")
    found: Parameters = {"name": sheet.design.name, "pfe_kw": sheet.no_load_loss_w / 1e3}
    found["i0_percent"] = 100 * sheet.no_load_current_pu
    found |= {f"vn_{name}_kv": t.voltage_v / 1e3 for name, t in zip(names, sides, strict=True)}
    found["vector_group"] = _letters(sides[0]).upper() + "".join(map(_letters, sides[1:]))
    if step_v:
        found |= {"tap_side": names[tapped], "tap_neutral": 0, "tap_pos": sheet.result.design.tap}
        found |= {"tap_min": positions[0], "tap_max": positions[-1], "tap_changer_type": "Ratio"}
        found["tap_step_percent"] = 100 * step_v / sides[tapped].voltage_v
    if len(sides) == 2:
        found |= {"sn_mva": sheet.rating_va / 1e6, "shift_degree": 30 * sides[1].clock}
        return found | _per_cent(sheet.pair(0, 1), "") | _zero_sequence_of_two(sheet)
    for name, (first, second) in zip(names, ((0, 1), (1, 2), (0, 2)), strict=True):
        found |= {f"sn_{name}_mva": sheet.rating_va / 1e6} | _per_cent(
            sheet.pair(first, second), f"_{name}"
        )
    return found | {
        f"shift_{name}_degree": 30 * t.clock for name, t in zip(names[1:], sides[1:], strict=True)
    }


def _per_cent(z: PairImpedance, side: str) -> Parameters:
    """Where no zero sequence passes, the program does not use its impedance but needs one."""
    r0, x0 = (z.r_pct, z.x_pct) if z.x0_pct is None else (z.r0_pct or 0.0, z.x0_pct)
    values = {"vk": z.z_pct, "vkr": z.r_pct, "vk0": math.hypot(r0, x0), "vkr0": r0}
    return {f"{key}{side}_percent": value for key, value in values.items()}


def _zero_sequence_of_two(sheet: _Sheet) -> Parameters:
    has_air_path = sheet.design.core.type == "three-limb" and not sheet.result.earthing_pct
    magnetising_pct = _UNSOLVED_ZERO_PCT if has_air_path else _IDEAL_ZERO_PCT
    found = {"mag0_percent": magnetising_pct, "mag0_rx": 0.0, "si0_hv_partial": 0.5}
    earthed = next((t for t in sheet.sides if t.earthed), None)
    if earthed and (earthed.neutral_r_ohm or earthed.neutral_x_ohm):
        found |= {"rn_ohm": earthed.neutral_r_ohm, "xn_ohm": earthed.neutral_x_ohm}
    return found


def _power_grid_model(sheet: _Sheet) -> Parameters:
    """A data set in its JSON format: the transformer, with a node for each terminal."""
    sides, (tapped, positions, step_v) = sheet.sides, sheet.tap_changer()
    sheet.require(all(t.clock == round(t.clock) for t in sides), "a shift between clock numbers")
    is_two = len(sides) == 2
    unit: Parameters = {
        "id": len(sides) + 1,
        "i0": sheet.no_load_current_pu,
        "p0": sheet.no_load_loss_w,
    }
    unit |= {"tap_side": tapped, "tap_pos": sheet.result.design.tap, "tap_nom": 0}
    # Its highest position is that of the highest voltage.
    lowest, highest = (positions[0], positions[-1])[:: -1 if step_v < 0 else 1]
    unit |= {"tap_min": lowest, "tap_max": highest, "tap_size": abs(step_v)}
    for k, t in enumerate(sides):
        end = ("from", "to")[k] if is_two else str(k + 1)
        unit |= {
            (f"{end}_{key}" if is_two else f"{key}_{end}"): value
            for key, value in (("node", k + 1), ("status", 1))
        }
        unit |= {
            f"u{k + 1}": t.voltage_v,
            f"winding_{end}": ("y", "yn", "d", "z", "zn").index(_letters(t)),
        }
        unit |= {f"r_grounding_{end}": t.neutral_r_ohm, f"x_grounding_{end}": t.neutral_x_ohm}
        unit["sn" if is_two else f"sn_{end}"] = sheet.rating_va
        if k:
            unit["clock" if is_two else f"clock_1{end}"] = round(t.clock)
    for first, second in ((0, 1),) if is_two else ((0, 1), (0, 2), (1, 2)):
        pair = "" if is_two else f"_{first + 1}{second + 1}"
        for suffix, tap in (("", 0), ("_min", lowest), ("_max", highest)):
            z = sheet.pair(first, second, tap)
            unit |= {f"uk{pair}{suffix}": z.z_pct / 100, f"pk{pair}{suffix}": sheet.loss_w(z)}
    nodes = [{"id": k + 1, "u_rated": t.voltage_v} for k, t in enumerate(sides)]
    data = {"node": nodes, "transformer" if is_two else "three_winding_transformer": [unit]}
    return {"version": "1.0", "type": "input", "is_batch": False, "attributes": {}, "data": data}


def _thermal_model(sheet: _Sheet) -> Parameters:
    """The fields of `UserTransformerSpecifications`, or of its three-winding form."""
    sides, root = sheet.sides, math.sqrt(sheet.design.phases)
    rated_a = [sheet.rating_va / root / t.voltage_v for t in sides]
    found: Parameters = {"no_load_loss": sheet.no_load_loss_w}

    def worst_loss_w(first: int, second: int) -> float:
        """It asks for the worst case, so that of any tap."""
        pair = {sides[first].name, sides[second].name}
        return max(sheet.loss_w(z) for z in sheet.result.impedances if set(z.pair) == pair)

    if len(sides) == 2:
        return found | {"load_loss": worst_loss_w(0, 1), "nom_load_sec_side": rated_a[1]}
    for name, current_a in zip(("hv", "mv", "lv"), rated_a, strict=True):
        found[f"{name}_winding"] = {"nom_load": current_a, "nom_power": sheet.rating_va / 1e6}
    pairs = {"hv_mv": (0, 1), "hv_lv": (0, 2), "mv_lv": (1, 2)}
    return found | {f"load_loss_{name}": worst_loss_w(*pair) for name, pair in pairs.items()}


PROGRAMS: dict[str, Callable[[_Sheet], Parameters]] = {
    "pandapower": _pandapower,
    "power-grid-model": _power_grid_model,
    "transformer-thermal-model": _thermal_model,
}


def grid_parameters(
    result: DesignCheck, program: str, no_load_loss_kw: float | None = None
) -> Parameters:
    """The core's loss is not computed, so it is 0 unless it is given."""
    name = program.lower().replace("_", "-")
    if name not in PROGRAMS:
        raise InputError(f"There is no export for {program!r}. Use {', '.join(PROGRAMS)}.")
    check_range("The no-load loss", no_load_loss_kw or 0, 0, result.design.rating_va / 1e4, "kW")
    return PROGRAMS[name](_Sheet(result, name, 1e3 * (no_load_loss_kw or 0)))


def write_grid_parameters(parameters: Parameters, path: str | Path) -> Path:
    with atomic_write(path, GRID_MODEL) as draft:
        draft.write_text(json.dumps(parameters, indent=2, allow_nan=False) + "\n", encoding="utf-8")
    return Path(path)
