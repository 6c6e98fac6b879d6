"""The transformer as frozen data, in SI units."""

import json
import math
import unicodedata
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, Protocol

import numpy as np

from ampturn.design.curve import Curve, continued
from ampturn.design.parts import Conductor, Supports, Taps, Terminal
from ampturn.errors import InputError
from ampturn.results import Array, Layout

STORED_VERSION = 1

CoreType = Literal["three-limb", "five-limb", "two-limb", "single-phase-shell"]


@dataclass(frozen=True)
class Steel:
    """A rising B-H table of the solid steel, without the origin."""

    name: str
    h_a_per_m: tuple[float, ...]
    b_t: tuple[float, ...]

    def curve(self, stacking_factor: float) -> Curve:
        """The law of a stack, continued to saturation where the table stops short of it."""
        return Curve(*continued(self.h_a_per_m, self.b_t)[:2], stacking_factor)

    @property
    def notes(self) -> list[str]:
        """That the table was continued, if it was."""
        saturation_t = continued(self.h_a_per_m, self.b_t)[2]
        if saturation_t is None:
            return []
        return [
            f"The table of the steel {self.name} stops at {self.b_t[-1]:.3g} T, short of "
            f"saturation. It is continued to a saturation of {saturation_t:.3g} T. "
            "Add rows at a higher field if that is not its own."
        ]


@dataclass(frozen=True)
class Core:
    """The core. Yokes and return limbs are as deep as the limb."""

    type: CoreType
    round_limb: bool
    limb_width_m: float
    """Along the yoke. A round limb's width and depth are its diameter."""
    limb_depth_m: float
    window_height_m: float
    window_width_m: float
    """From a wound limb's surface to the next limb's."""
    yoke_height_m: float
    return_limb_width_m: float
    """Of each unwound limb; 0 where the core has none."""
    return_window_width_m: float
    """From an outer wound limb's surface to the return limb; 0 where the core has none."""
    steel: Steel
    stacking_factor: float

    @property
    def limb_pitch_m(self) -> float:
        return self.limb_width_m + self.window_width_m

    @property
    def limb_area_m2(self) -> float:
        """Gross section, before the stacking factor."""
        return self.limb_width_m * self.limb_depth_m * (math.pi / 4 if self.round_limb else 1)

    @property
    def limb_centres_m(self) -> tuple[float, ...]:
        """The x of each wound limb."""
        count = {"single-phase-shell": 1, "two-limb": 2}.get(self.type, 3)
        return tuple((k - (count - 1) / 2) * self.limb_pitch_m for k in range(count))

    @cached_property
    def curve(self) -> Curve:
        """The B-H law of the stack."""
        return self.steel.curve(self.stacking_factor)


@dataclass(frozen=True)
class Tank:
    """A steel box round the unit, centred on the origin. Sizes are inside ones."""

    length_m: float
    width_m: float
    height_m: float


@dataclass(frozen=True)
class Winding:
    """One physical coil on each wound limb. Disks run from the top."""

    name: str
    inner_radius_m: float
    outer_radius_m: float
    disk_top_m: tuple[float, ...]
    disk_bottom_m: tuple[float, ...]
    disk_turns: tuple[float, ...]
    """Turns in circuit in each disk of one limb; 0 where a disk is tapped out."""
    copper_fill: float
    resistance_ohm: float
    """Per phase, of the turns in circuit."""
    is_layer: bool
    conductor: Conductor = field(default_factory=Conductor)
    supports: Supports = field(default_factory=Supports)
    wound_turns: tuple[float, ...] | None = None
    """Of a tapped winding: the turns in each disk, in circuit or not."""
    wound_resistance_ohm: float | None = None
    """Of a tapped winding: per phase, with every turn in circuit."""

    @property
    def disks(self) -> int:
        return len(self.disk_turns)

    @property
    def mean_radius_m(self) -> float:
        return (self.inner_radius_m + self.outer_radius_m) / 2

    @property
    def disk_area_m2(self) -> Array:
        """Gross section of each disk."""
        height = np.subtract(self.disk_top_m, self.disk_bottom_m)
        return height * (self.outer_radius_m - self.inner_radius_m)

    @property
    def disk_centre_m(self) -> Array:
        return np.add(self.disk_top_m, self.disk_bottom_m) / 2

    @property
    def turn_area_m2(self) -> float:
        """Conductor section of one turn. `copper_fill` is that of the fullest disk."""
        density = np.divide(self.wound_turns or self.disk_turns, self.disk_area_m2).max()
        return float(self.copper_fill / density) if density else math.nan

    @property
    def copper_area_m2(self) -> Array:
        """Conductor section that carries current in each disk; of an idle disk, as if full."""
        live = np.multiply(self.disk_turns, self.turn_area_m2)
        return np.where(live > 0, live, self.copper_fill * self.disk_area_m2)

    def conductor_ohm(self, turns: float) -> float:
        """The resistance of so many turns of its conductor, at 75 °C."""
        length_m = 2 * math.pi * self.mean_radius_m * turns
        return self.conductor.metal.resistivity_75c_ohm_m * length_m / self.turn_area_m2

    def raised(self, offset_m: float) -> Winding:
        """This winding, moved up by `offset_m`."""
        return replace(
            self,
            disk_top_m=tuple(z + offset_m for z in self.disk_top_m),
            disk_bottom_m=tuple(z + offset_m for z in self.disk_bottom_m),
        )


class Source(Protocol):
    """The design file that a design was read from."""

    @property
    def keys(self) -> dict[str, Any]: ...

    def changed(self, settings: Mapping[str, Any]) -> Design: ...


@dataclass(frozen=True)
class Design:
    """A transformer at one tap position."""

    name: str
    rating_va: float
    frequency_hz: float
    core: Core
    windings: tuple[Winding, ...]
    air_margin_m: float | None = None
    tank: Tank | None = None
    terminals: tuple[Terminal, ...] = ()
    """What the grid sees, in file order."""
    vector_group: str = ""
    taps: Taps | None = None
    tap: int = 0
    """The position, in steps from the principal tap."""
    limits: tuple[tuple[str, float], ...] = ()
    """Withstand limits that the file overrides."""
    source: ClassVar[Source | None] = None
    """It is no field, so `dataclasses.replace` drops it: the file no longer gives that design."""

    @property
    def phases(self) -> int:
        return 3 if self.core.type in ("three-limb", "five-limb") else 1

    @property
    def limbs_per_phase(self) -> int:
        """A two-limb core carries half of each winding on each limb, in series."""
        return 2 if self.core.type == "two-limb" else 1

    @cached_property
    def turns(self) -> Array:
        """Turns in circuit per phase, for each winding. Never negative, and 0 if tapped out."""
        per_limb = np.array([sum(w.disk_turns) for w in self.windings])
        return (per_limb * self.limbs_per_phase).round(8)

    @cached_property
    def layout(self) -> Layout:
        per_newton = [1 / (2 * math.pi * w.copper_area_m2) for w in self.windings]
        return Layout(
            names=tuple(w.name for w in self.windings),
            phases=self.phases,
            disk_counts=tuple(w.disks for w in self.windings),
            hoop_per_newton=np.concatenate([np.tile(f, self.phases) for f in per_newton]),
        )

    @property
    def winding_height_m(self) -> float:
        """Of the tallest winding."""
        return max(w.disk_top_m[0] - w.disk_bottom_m[-1] for w in self.windings)

    @property
    def volts_per_turn(self) -> float:
        """RMS, at the rated voltage of the highest terminal."""
        side = max(self.terminals, key=lambda terminal: terminal.voltage_v).name
        return self.leg_voltage_v(side) / self.terminal_turns(side)

    @property
    def peak_flux_wb(self) -> float:
        """In a limb at that voltage, by Faraday's law."""
        return math.sqrt(2) * self.volts_per_turn / (2 * math.pi * self.frequency_hz)

    @property
    def peak_flux_density_t(self) -> float:
        """In the limb's steel."""
        return self.peak_flux_wb / (self.core.limb_area_m2 * self.core.stacking_factor)

    @property
    def tap_positions(self) -> range:
        return self.taps.positions if self.taps else range(1)

    def terminal(self, name: str) -> Terminal:
        """The terminal of this name, in any letter case."""
        for terminal in self.terminals:
            if terminal.name.casefold() == unicodedata.normalize("NFC", name).casefold():
                return terminal
        names = ", ".join(t.name for t in self.terminals)
        raise InputError(f"{self.name} has no terminal named {name!r}. Use one of {names}.")

    def senses(self, terminal: str) -> Array:
        """For each winding: 1 if it is in the terminal's leg, -1 if in reverse, else 0."""
        members = self.terminal(terminal).windings
        bucks = self.taps.winding if self.taps and self.taps.reversing and self.tap < 0 else None
        senses = [(w.name in members) * (-1 if w.name == bucks else 1) for w in self.windings]
        return np.array(senses) * (self.turns > 0)

    def terminal_turns(self, terminal: str) -> float:
        """Net turns of one leg of the terminal, at this tap."""
        return float(self.senses(terminal) @ self.turns)

    def voltage_v(self, terminal: str) -> float:
        """The terminal's no-load RMS voltage at this tap, line to line on a three-phase unit."""
        ratio = self.terminal_turns(terminal) / self.at_tap(0).terminal_turns(terminal)
        return self.terminal(terminal).voltage_v * ratio

    def leg_voltage_v(self, terminal: str) -> float:
        """The no-load RMS voltage across one leg of the terminal, at this tap."""
        star = self.terminal(terminal).connection == "star"
        return self.voltage_v(terminal) / (math.sqrt(3) if star else 1)

    def at_tap(self, position: int) -> Design:
        """The same geometry, with the turns and resistance of another tap position."""
        if position == self.tap:
            return self
        if self.taps is None:
            raise InputError(f"{self.name} has no taps, so there is no tap {position}.")
        if position not in (positions := self.tap_positions):
            raise InputError(
                f"There is no tap {position}. Taps are counted from the principal one: "
                f"use {positions[0]} to {positions[-1]}."
            )
        taps = self.taps
        windings = (
            tapped(w, taps, position) if w.name == taps.winding else w for w in self.windings
        )
        return replace(self, windings=tuple(windings), tap=position).read_from(self.source)

    def changed(self, settings: Mapping[str, Any] | None = None, /, **more: Any) -> Design:
        """A validated variant, with other values for some keys of the design file.

        Keys are dotted, with names for the items of a list, and values are in the file's units.
        None removes a key.
        """
        if self.source is None:
            raise InputError(
                f"The keys of {self.name} cannot be changed, because it does not carry its design "
                "file. Start from that file."
            )
        return self.source.changed({**(settings or {}), **more}).at_tap(self.tap)

    def read_from(self, source: Source | None) -> Design:
        """This design, marked as the one that `source` gives."""
        object.__setattr__(self, "source", source)
        return self

    def to_dict(self) -> dict[str, Any]:
        """Everything, steel included, as JSON data that `design_from_dict` reads."""
        return json.loads(json.dumps({"version": STORED_VERSION, **asdict(self)}))


def tapped(winding: Winding, taps: Taps, position: int) -> Winding:
    """The tapped winding, with only the turns of `position` in circuit."""
    wound = winding.wound_turns or winding.disk_turns
    resistance = winding.wound_resistance_ohm or winding.resistance_ohm
    live = taps.turns_in_circuit(np.array(wound), position)
    return replace(
        winding,
        disk_turns=tuple(live.tolist()),
        resistance_ohm=resistance * float(live.sum()) / sum(wound),
        wound_turns=wound,
        wound_resistance_ohm=resistance,
    )


def tap_text(tap: int) -> str:
    return f"{tap:+d}" if tap else "0"
