"""Random units with ducts, segments, parallel paths, foil, phase shifts and other outlines.

Each is a plain unit of `random_units`, rebuilt.
"""

import cmath
import copy
import math
import tomllib

import numpy as np
from random_units import CONSTRUCTIONS, random_text

from ampturn.design.load import DesignFile


def random_construction(name, seed):
    keys = tomllib.loads(random_text(len(CONSTRUCTIONS) * (seed + 100)))
    draft = Draft(keys, np.random.default_rng(seed))
    REBUILT[name](draft)
    return DesignFile(keys, f"{name} {seed}").design()


class Draft:
    """The keys of an untapped Dyn11 unit."""

    def __init__(self, keys, rng):
        self.keys, self.rng = keys, rng
        self.low, self.high = keys["windings"]
        self.hv, self.lv = keys["terminals"]
        is_delta = keys["vector_group"].endswith("d1")
        self.volts_per_turn = self.lv["voltage_v"] / self.low["turns"] / (1 if is_delta else 3**0.5)
        keys.pop("taps", None)
        self.connect("Dyn11", self.high["turns"], self.low["turns"] * 3**0.5)

    def connect(self, group, *turns_between_lines):
        self.keys["vector_group"] = group
        for terminal, turns in zip(self.keys["terminals"], turns_between_lines, strict=True):
            terminal["voltage_v"] = turns * self.volts_per_turn

    def as_layer(self, winding):
        winding["height"] = winding.pop("disks") * (
            winding.pop("disk_height") + winding.pop("spacer")
        )

    def split_radially(self, winding, name, share):
        """A new winding takes the outer `share` of the turns and of the build."""
        outer, build = copy.deepcopy(winding), winding["outer_diameter"] - winding["inner_diameter"]
        winding["outer_diameter"] -= (share + 0.03) * build
        outer["inner_diameter"] = winding["outer_diameter"] + 0.06 * build
        outer["name"], outer["turns"] = name, round(winding["turns"] * share)
        winding["turns"] -= outer["turns"]
        self.keys["windings"].insert(self.keys["windings"].index(winding) + 1, outer)
        return outer

    def split_axially(self, winding, name):
        """Two halves, each with all the turns."""
        winding["disks"] = winding["disks"] // 2 - 1
        reach = (winding["disks"] + 2) * (winding["disk_height"] + winding["spacer"]) / 2
        upper = copy.deepcopy(winding) | {"name": name}
        upper["axial_offset"] += reach
        winding["axial_offset"] -= reach
        self.keys["windings"].insert(self.keys["windings"].index(winding) + 1, upper)


def ducts_and_segments(d):
    build = (d.low["outer_diameter"] - d.low["inner_diameter"]) / 2
    d.low["ducts"] = [{"from_inside": d.rng.uniform(0.3, 0.6) * build, "width": 0.12 * build}]
    d.as_layer(d.high)
    height, turns = d.high.pop("height"), d.high.pop("turns")
    edges = d.keys["core"]["window_height"] / 2 + height * np.array([-0.5, -0.05, 0.05, 0.5])
    counts = [(turns / 2, 0), (turns / 10, turns / 10), (turns / 2, 0)]
    d.high["segments"] = [
        {"bottom": float(bottom), "top": float(top), "turns": wound, "idle_turns": idle}
        for bottom, top, (wound, idle) in zip(edges, edges[1:], counts, strict=False)
    ]


def centre_entry(d):
    d.high["parallel_paths"] = 2
    d.high["axial_offset"] = 0.01 * d.keys["core"]["window_height"]


def split_lv(d):
    d.split_axially(d.low, "LV2")
    d.split_axially(d.high, "HV2")
    d.hv["windings"] = ["HV", "HV2"]
    d.keys["parallel"] = [{"branches": [["HV"], ["HV2"]]}]
    d.keys["terminals"].append({"name": "LV2", "windings": ["LV2"]})
    d.connect("Dyn11d0", d.high["turns"], d.low["turns"] * 3**0.5, d.low["turns"])


def foil(d):
    d.as_layer(d.low)
    build = (d.low["outer_diameter"] - d.low["inner_diameter"]) / 2
    thickness = d.low.pop("copper_fill") * 0.75 * build / d.low["turns"]
    d.low["conductor"] = {"type": "foil", "strand_width": thickness, "bonded": True}


def zigzag(d):
    zag = d.split_radially(d.low, "ZAG", 0.5)
    d.low["turns"] = zag["turns"]
    d.lv["windings"] = ["LV", "ZAG"]
    group, high = (("Dzn0", 1), ("Yzn11", 3**0.5), ("Yzn5", 3**0.5))[d.rng.integers(3)]
    d.connect(group, high * d.high["turns"], 3 * zag["turns"])


def shifted_delta(d, letter):
    short = d.split_radially(d.high, "SHIFT", d.rng.uniform(0.1, 0.3))
    d.hv |= {"windings": ["HV", "SHIFT"], "shifting": ["SHIFT"]}
    turns = d.high["turns"] + short["turns"] * (cmath.exp(1j * math.pi / 3) + (letter == "E"))
    clock = 1 + d.rng.choice([1, -1]) * cmath.phase(turns) * 6 / math.pi
    d.connect(f"{letter}yn{clock:.2f}", abs(turns), d.low["turns"] * 3**0.5)


def two_tap_changers(d):
    coarse = d.split_radially(d.high, "COARSE", 0.12)
    d.hv["windings"], disks = ["HV", "COARSE"], d.high["disks"]
    middle = [[disks // 2, disks // 2 + 1]]
    d.keys["taps"] = [
        {"winding": "HV", "sections": middle, "steps": 2},
        {"winding": "COARSE", "steps": 1, "principal": 1},
    ]
    d.connect("Dyn11", d.high["turns"] * (1 - 1 / disks) + coarse["turns"], d.low["turns"] * 3**0.5)


def oval(d):
    core = d.keys["core"]
    width, straight = core.pop("limb_diameter"), d.rng.uniform(0.2, 0.5) * core["yoke_height"]
    core |= {"limb_width": width, "limb_depth": width + straight, "limb_corner_radius": width / 2}
    for winding in d.keys["windings"]:
        inner, outer = winding.pop("inner_diameter"), winding.pop("outer_diameter")
        winding |= {"inner_width": inner, "inner_depth": inner + straight}
        winding |= {"corner_radius": inner / 2, "radial_build": (outer - inner) / 2}
    d.volts_per_turn *= 1 + straight / (math.pi / 4 * width)
    d.connect("Dyn11", d.high["turns"], d.low["turns"] * 3**0.5)


def round_wire_on_parallel_limbs(d):
    d.keys["core"]["type"] = "two-limb"
    d.keys["rating_kva"] *= 2 / 3
    d.as_layer(d.high)
    section = (d.high["outer_diameter"] - d.high["inner_diameter"]) / 2 * d.high["height"]
    wire_mm2 = d.high.pop("copper_fill") * 0.75 * section / d.high["turns"] / 8
    d.high["conductor"] = {"diameter": math.sqrt(wire_mm2 * 4 / math.pi), "strands": 8}
    d.high |= {"limbs": "parallel", "ducts": []}
    d.low["limbs"] = "parallel"
    d.connect("Ii0", d.high["turns"], d.low["turns"])


REBUILT = {
    "ducts and segments": ducts_and_segments,
    "centre entry": centre_entry,
    "split LV": split_lv,
    "foil": foil,
    "zigzag": zigzag,
    "polygon": lambda d: shifted_delta(d, "P"),
    "extended delta": lambda d: shifted_delta(d, "E"),
    "two tap changers": two_tap_changers,
    "oval": oval,
    "round wire on parallel limbs": round_wire_on_parallel_limbs,
}
