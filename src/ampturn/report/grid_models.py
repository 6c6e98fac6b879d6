"""A data sheet as the parameters of other programs, in their own names and units."""

import cmath
import json
import math
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ampturn.design.parts import Terminal
from ampturn.errors import AmpturnWarning, InputError, check_range
from ampturn.files.atomic import atomic_write
from ampturn.files.kinds import GRID_MODEL
from ampturn.studies.check import DesignCheck, PairImpedance

Parameters = dict[str, Any]

_UNSOLVED_ZERO_PCT = 200
"""With the short-circuit impedance, the 3 times of it that a fault takes through 3 limbs' air."""
_IDEAL_ZERO_PCT = 1e5
_THREE_PAIRS = {"hv": (0, 1), "mv": (1, 2), "lv": (0, 2)}
"""The terminals whose impedance pandapower keeps under each name."""


class _Sheet:
    """What all three programs take: two or three terminals by falling voltage, and one changer."""

    def __init__(self, result: DesignCheck, program: str, no_load_loss_w: float) -> None:
        self.result, self.no_load_loss_w = result, no_load_loss_w
        self.design = design = result.design.at_tap(0)
        self.sides = sorted(
            (t for t in design.terminals if not t.buried), key=lambda t: -t.voltage_v
        )
        self.program, self.cautions = program, list[str]()
        self.require(len(self.sides) in (2, 3), f"{len(self.sides)} terminals with lines")
        self.rating_va = design.rating_va

    def require(self, holds: bool, what: str) -> None:
        if not holds:
            raise InputError(
                f"{self.program} has no transformer with {what}, as {self.design.name} has."
            )

    def holds_zero_sequence(self, **lacks: bool) -> bool:
        """Each keyword is something that the program cannot hold, and whether the unit has it."""
        found = [name.replace("_", " ") for name, is_there in lacks.items() if is_there]
        if found and any(t.earthed for t in self.sides):
            self.cautions.append(
                f"{self.program} cannot hold the zero sequence of this unit, with {found[0]}. "
                "Use the export for load flow and faults between lines, not for faults to earth."
            )
        return not found

    @property
    def has_buried_delta(self) -> bool:
        return len(self.sides) < len(self.design.terminals)

    @property
    def has_zigzag(self) -> bool:
        return any(t.shape == "zigzag" and t.earthed for t in self.sides)

    @property
    def has_neutral_impedance(self) -> bool:
        return any(t.neutral_r_ohm or t.neutral_x_ohm for t in self.sides)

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
    if step_v:
        found |= {"tap_side": names[tapped], "tap_neutral": 0, "tap_pos": sheet.result.design.tap}
        found |= {"tap_min": positions[0], "tap_max": positions[-1], "tap_changer_type": "Ratio"}
        found["tap_step_percent"] = 100 * step_v / sides[tapped].voltage_v
    if len(sides) == 2:
        found |= {"sn_mva": sheet.rating_va / 1e6, "shift_degree": 30 * sides[1].clock}
        return found | _per_cent(sheet.pair(0, 1), "") | _zero_sequence_of_two(sheet)
    found |= _zero_sequence_of_three(sheet)
    for name, (first, second) in _THREE_PAIRS.items():
        found |= {f"sn_{name}_mva": sheet.rating_va / 1e6} | _per_cent(
            sheet.pair(first, second), f"_{name}"
        )
    return found | {
        f"shift_{name}_degree": 30 * t.clock for name, t in zip(names[1:], sides[1:], strict=True)
    }


def _per_cent(z: PairImpedance, side: str) -> Parameters:
    return {f"vk{side}_percent": z.z_pct, f"vkr{side}_percent": z.r_pct}


def _zero_per_cent(zero_pct: complex, side: str = "") -> Parameters:
    return {f"vk0{side}_percent": abs(zero_pct), f"vkr0{side}_percent": zero_pct.real}


def _vector_group(sides: list[Terminal]) -> str:
    return _letters(sides[0]).upper() + "".join(map(_letters, sides[1:]))


def _zero_sequence_of_two(sheet: _Sheet) -> Parameters:
    """Its vector group serves the zero sequence alone, so it is the one that passes that alike.

    Without these keys, pandapower refuses an earth fault.
    """
    (high, low), z, own_paths = sheet.sides, sheet.pair(0, 1), sheet.result.earthing_pct
    earthed = [t for t in sheet.sides if t.earthed]
    if not sheet.holds_zero_sequence(
        two_earthed_sides_and_a_zigzag=len(earthed) == 2 and sheet.has_zigzag,
        two_earthed_sides_and_a_neutral_impedance=len(earthed) == 2 and sheet.has_neutral_impedance,
        a_neutral_impedance_and_no_delta=sheet.has_neutral_impedance and not own_paths,
    ):
        return {}
    group, zero_pct, high_share = _vector_group(sheet.sides), complex(z.r_pct, z.x_pct), 0.5
    is_three_limb = sheet.design.core.type == "three-limb"
    magnetising_pct: float = (
        _UNSOLVED_ZERO_PCT if is_three_limb and len(earthed) == 1 else _IDEAL_ZERO_PCT
    )
    if len(own_paths) == 1:
        group, zero_pct = ("YNd" if high.name in own_paths else "Dyn"), *own_paths.values()
    elif own_paths:  # The T whose branches give the two open impedances and the shorted one.
        from_high, from_low = own_paths[high.name], own_paths[low.name]
        common = cmath.sqrt(from_low * (from_high - complex(z.r0_pct or 0, z.x0_pct or 0)))
        common *= math.copysign(1, common.imag)
        zero_pct = from_high + from_low - 2 * common
        high_share, magnetising_pct = (
            ((from_high - common) / zero_pct).real,
            100 * abs(common / zero_pct),
        )
    elif not earthed:
        group = "Dd"
    found = {
        "vector_group": group,
        "mag0_percent": magnetising_pct,
        "mag0_rx": 0.0,
        "si0_hv_partial": high_share,
    }
    if sheet.has_neutral_impedance:
        found |= {"rn_ohm": earthed[0].neutral_r_ohm, "xn_ohm": earthed[0].neutral_x_ohm}
    return found | _zero_per_cent(zero_pct)


def _zero_sequence_of_three(sheet: _Sheet) -> Parameters:
    """Between two windings it equals the positive sequence, and the program connects them."""
    if not sheet.holds_zero_sequence(
        a_buried_delta=sheet.has_buried_delta,
        a_shifting_winding=sheet.design.is_shifting,
        a_neutral_impedance=sheet.has_neutral_impedance,
    ):
        return {}
    found: Parameters = {"vector_group": _vector_group(sheet.sides)}
    for name, pair in _THREE_PAIRS.items():
        found |= _zero_per_cent(complex((z := sheet.pair(*pair)).r_pct, z.x_pct), f"_{name}")
    return found


def _power_grid_model(sheet: _Sheet) -> Parameters:
    """A data set in its JSON format: the transformer, with a node for each terminal."""
    sides, (tapped, positions, step_v) = sheet.sides, sheet.tap_changer()
    sheet.require(all(t.clock == round(t.clock) for t in sides), "a shift between clock numbers")
    is_two = len(sides) == 2
    is_auto = sum(len(t.windings) for t in sides) > len({n for t in sides for n in t.windings})
    sheet.holds_zero_sequence(
        a_buried_delta=sheet.has_buried_delta,
        a_zigzag=sheet.has_zigzag,
        an_impedance_in_a_shared_neutral=is_auto and sheet.has_neutral_impedance,
        an_unearthed_star=any(_letters(t) == "y" for t in sides),
    )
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
    sheet = _Sheet(result, name, 1e3 * (no_load_loss_kw or 0))
    parameters = PROGRAMS[name](sheet)
    for caution in sheet.cautions:
        warnings.warn(caution, AmpturnWarning, stacklevel=2)
    return parameters


def write_grid_parameters(parameters: Parameters, path: str | Path) -> Path:
    with atomic_write(path, GRID_MODEL) as draft:
        draft.write_text(json.dumps(parameters, indent=2, allow_nan=False) + "\n", encoding="utf-8")
    return Path(path)
