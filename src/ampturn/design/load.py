"""Reads a design file, and reports all of its problems together."""

import math
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from ampturn.design.assemble.core import assemble_core
from ampturn.design.assemble.disks import assemble_disks
from ampturn.design.assemble.taps import assemble_taps
from ampturn.design.assemble.terminals import (
    assemble_parallel,
    assemble_terminals,
    check_parallel_turns,
    check_turns,
)
from ampturn.design.assemble.vector_group import with_hands
from ampturn.design.assemble.windings import assemble_layers
from ampturn.design.core import Steel, Tank
from ampturn.design.keys import FORMAT, METRES, DesignKeys
from ampturn.design.limits import checked_overrides
from ampturn.design.model import Design
from ampturn.design.plausible import check_plausible
from ampturn.design.readings import with_readings
from ampturn.design.rules import check_geometry
from ampturn.design.settings import with_settings
from ampturn.design.steels import load_steel
from ampturn.design.typed import Problems, read
from ampturn.errors import InputError
from ampturn.files.text import read_text

MAX_FILE_BYTES = 1_000_000
EXAMPLES_FOLDER = Path(__file__).parent / "examples"


def example_names() -> list[str]:
    """The built-in designs."""
    return sorted(path.stem for path in EXAMPLES_FOLDER.glob("*.toml"))


def design_path(unit: str | PathLike[str]) -> Path:
    """The file at `unit`, or else the built-in example of that name."""
    path = Path(unit)
    if not path.is_file() and str(unit).lower() in example_names():
        return EXAMPLES_FOLDER / f"{str(unit).lower()}.toml"
    if not path.exists():
        names = ", ".join(example_names())
        raise InputError(f"There is no file {path}. Give a design file, or one of {names}.")
    return path


def load_design(unit: str | PathLike[str]) -> Design:
    """Read a TOML design file, or a built-in example such as "400mva", at its principal tap.

    >>> load_design("10mva").turns.tolist()
    [85.0, 407.0]
    """
    path = design_path(unit)
    return parse_design(read_text(path, MAX_FILE_BYTES), str(unit), path.parent)


def parse_design(text: str, source: str = "design", folder: Path | None = None) -> Design:
    """Read a design from TOML text. Without a `folder`, its steel must be a built-in one."""
    return DesignFile(_toml(text, source), source, folder).design()


@dataclass(frozen=True, eq=False)
class DesignFile:
    """A design file's keys, as plain data."""

    keys: dict[str, Any]
    label: str
    """Names the file in messages."""
    folder: Path | None = None
    steel: Steel | None = None
    """That of `keys`, once it has been read."""

    def design(self) -> Design:
        if isinstance(version := self.keys.get("format"), int) and version > FORMAT:
            rule = f"but this ampturn reads up to {FORMAT}. Upgrade it."
            raise InputError(f"{self.label}: format is {version}, {rule}")
        problems = Problems()
        taps = self.keys.get("taps")
        listed = self.keys | {"taps": [taps] if isinstance(taps, dict) else taps}
        keys = read(DesignKeys, listed, problems)
        design = _assemble(keys, self, problems)
        if design and not problems.found:
            check_plausible(design, problems, keys.length_unit)
        problems.raise_any(self.label)
        assert design is not None
        return design.read_from(replace(self, steel=design.core.steel))

    def changed(self, settings: Mapping[str, Any]) -> Design:
        keys = with_settings(self.keys, settings)
        core = keys.get("core")
        is_same_steel = isinstance(core, dict) and core.get("steel") == self.keys["core"]["steel"]
        return replace(self, keys=keys, steel=self.steel if is_same_steel else None).design()


def _toml(text: str, source: str) -> dict[str, Any]:
    lines = unicodedata.normalize("NFC", text).splitlines()
    try:
        return tomllib.loads("\n".join(lines))
    except (ValueError, RecursionError) as error:
        at = re.search(r"line (\d+)", str(error))
        line = lines[int(at[1]) - 1].strip()[:80] if at else ""
        remedy = (
            "Write numbers with a decimal point, and no commas, spaces or units."
            if re.search(r"=\s*[-+]?[\d.]", line)
            else 'Write key = value, with text in straight "quotes" and / in paths.'
        )
        shown = f"\n    {line}" if line and line.isprintable() else ""
        raise InputError(f"{source} is not valid TOML: {error}.{shown}\n{remedy}") from error


def _assemble(keys: DesignKeys, file: DesignFile, problems: Problems) -> Design | None:
    unit = keys.length_unit or "mm"
    metres = METRES[unit]
    limits = checked_overrides(keys.limits or {}, problems)
    named = [w for w in keys.windings or () if w and w.name]
    limbs = 2 if keys.core and keys.core.type == "two-limb" else 1
    window = keys.core.window_height if keys.core else math.nan
    stacks = [(w, assemble_disks(w, window, problems)) for w in named]
    windings = [
        layer for w, disks in stacks for layer in assemble_layers(w, disks, limbs, metres, problems)
    ]
    tank = Tank(*(size * metres for size in vars(keys.tank).values())) if keys.tank else None
    core = None
    if keys.core:
        reach = max((w.outside.width_m / 2 for w in windings), default=math.nan)
        steel = file.steel or _steel(keys.core.steel, file.folder, problems)
        core = assemble_core(keys.core, steel, reach, metres, problems)
    check_geometry(core, windings, tank, problems, unit)
    by_name = {w.name: disks for w, disks in stacks}
    taps = assemble_taps(keys.taps or (), windings, by_name, limbs, problems)
    if not (core and keys.core.type and windings and len(named) == len(keys.windings)):
        return None
    design = Design(
        name=keys.name or Path(file.label).stem,
        rating_va=keys.rating_kva * 1e3,
        frequency_hz=keys.frequency_hz,
        core=core,
        windings=tuple(windings),
        air_margin_m=keys.air_margin and keys.air_margin * metres,
        tank=tank,
        vector_group=keys.vector_group or "",
        taps=taps,
        limits=limits,
        tank_clearance_m=keys.tank_clearance and keys.tank_clearance * metres,
        clamp_force_n=keys.clamp.force_kn * 1e3 if keys.clamp else None,
    )
    return _wired(keys, design.with_turns_of_tap(), problems)


def _wired(keys: DesignKeys, design: Design, problems: Problems) -> Design:
    """With its terminals and parallel branches, whose turns must suit them."""
    design = replace(design, terminals=assemble_terminals(keys, design, problems))
    design = replace(design, parallel=assemble_parallel(keys, design, problems))
    is_whole = design.terminals and not (problems.concern("tap") or problems.concern("parallel"))
    if is_whole and math.isfinite(design.turns.sum()):
        check_turns(design, problems)
    if problems.found:
        return design
    check_parallel_turns(design, problems)
    stated = {w.name: vars(w) | {"taps": keys.taps} for w in keys.windings}
    return with_readings(with_hands(design, problems) if design.is_shifting else design, stated)


def _steel(name: str | None, folder: Path | None, problems: Problems) -> Steel:
    try:
        if name:
            return load_steel(name, folder)
    except (InputError, OSError) as error:
        problems.add("core", "steel", f"is {name!r}: {error}")
    return Steel("", (), ())
