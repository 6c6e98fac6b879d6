"""The transformer as frozen data, in SI units."""

import json
import math
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import pairwise, product
from typing import Any, ClassVar, Protocol

import numpy as np

from ampturn.design.columns import columns_of
from ampturn.design.core import Core, Tank
from ampturn.design.parts import Tap, Taps, Terminal, tap_steps, tap_text
from ampturn.design.winding import Winding
from ampturn.errors import InputError
from ampturn.results import Array, Layout

STORED_VERSION = 2

Branches = tuple[tuple[str, ...], ...]
"""In parallel with each other. Each is some windings in series."""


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
    taps: tuple[Taps, ...] = ()
    tap: Tap = 0
    limits: tuple[tuple[str, float], ...] = ()
    """Withstand limits that the file overrides."""
    parallel: tuple[Branches, ...] = ()
    tank_clearance_m: float | None = None
    """From the outermost winding to the tank's nearest wall."""
    clamp_force_n: float | None = None
    """What a clamp that is common to the windings of a limb can bear."""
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
    def paths(self) -> tuple[Winding, ...]:
        """Each winding's parallel paths in turn. Most windings are one path."""
        return tuple(path for winding in self.windings for path in winding.paths())

    @cached_property
    def path_turns(self) -> Array:
        """Each path's part of its winding's `turns`."""
        per_limb = np.array([sum(path.disk_turns) for path in self.paths])
        return (per_limb * self.limbs_per_phase).round(8)

    @cached_property
    def path_ohm(self) -> Array:
        return np.array([path.resistance_ohm for path in self.paths])

    @cached_property
    def loops(self) -> Array:
        """(paths, loops): coil currents that circulate among parallel paths and branches.

        They reach no terminal, and add no ampere-turns to a limb.
        """
        groups = [[self._in_series(branch) for branch in group] for group in self.parallel]
        for layers in self._divided_windings():
            first = np.searchsorted(self.layout.path_winding, layers)
            count = len(self.windings[layers[0]].path_disks)
            groups.append([np.eye(len(self.paths))[first + k].sum(axis=0) for k in range(count)])
        loops = []
        for group in groups:
            live = [branch / turns for branch in group if (turns := branch @ self.path_turns)]
            loops += [(a - b) / np.abs(a).max() for a, b in pairwise(live)]
        return np.reshape(loops, (len(loops), len(self.paths))).T

    @property
    def has_loops(self) -> bool:
        return bool(self.parallel) or len(self.paths) > len(self.windings)

    @property
    def has_foil(self) -> bool:
        return any(winding.is_foil for winding in self.windings)

    @cached_property
    def crest_coils(self) -> Array:
        """The coils whose crests are sought. The middle strip of a foil stands for all of them."""
        coils = self.layout.by_path(np.arange(self.layout.coils))
        chosen = [
            coils[w.name][:, len(w.path_disks) // 2] if w.is_foil else coils[w.name].ravel()
            for w in self.windings
        ]
        return np.sort(np.concatenate(chosen))

    @property
    def is_shifting(self) -> bool:
        """Whether some terminal's legs lie on more than one limb each."""
        return any(terminal.shifting for terminal in self.terminals)

    @property
    def has_straight_sides(self) -> bool:
        return any(winding.outline for winding in self.windings)

    @cached_property
    def layout(self) -> Layout:
        per_newton = [1 / (2 * math.pi * w.copper_area_m2) for w in self.windings]
        return Layout(
            names=tuple(w.name for w in self.windings),
            phases=self.phases,
            path_disks=tuple(tuple(path.disks for path in w.paths()) for w in self.windings),
            path_turns=self.path_turns,
            hoop_per_newton=np.concatenate([np.tile(f, self.phases) for f in per_newton]),
            columns=columns_of(self.windings),
        )

    @property
    def winding_height_m(self) -> float:
        """Of the tallest winding, with those that stand on it."""
        stacked = (pair for pair in product(self.windings, repeat=2) if Winding.shares_radii(*pair))
        return max(upper.disk_top_m[0] - lower.disk_bottom_m[-1] for upper, lower in stacked)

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
    def tap_positions(self) -> Sequence[Tap]:
        """Rising. With several tap changers, every combination."""
        if len(self.taps) < 2:
            return self.taps[0].positions if self.taps else range(1)
        return [self.tap_of(steps) for steps in product(*(taps.positions for taps in self.taps))]

    def tap_of(self, position: Tap) -> Tap:
        """A position as `tap` holds it. Tap changers that it leaves out are at their principal."""
        steps = tuple(map(int, tap_steps(position)))
        steps += (0,) * (len(self.taps) - len(steps))
        return 0 if not any(steps) else steps[0] if len(steps) == 1 else steps

    @property
    def changers(self) -> list[tuple[Taps, int]]:
        """Each tap changer, with its position."""
        return list(zip(self.taps, tap_steps(self.tap or (0,) * len(self.taps)), strict=True))

    def terminal(self, name: str) -> Terminal:
        """The terminal of this name, in any letter case."""
        for terminal in self.terminals:
            if terminal.name.casefold() == unicodedata.normalize("NFC", name).casefold():
                return terminal
        names = ", ".join(t.name for t in self.terminals)
        raise InputError(f"{self.name} has no terminal named {name!r}. Use one of {names}.")

    def senses(self, terminal: str) -> Array:
        """For each winding: 1 if it is in the terminal's leg, -1 if in reverse, else 0.

        One of several parallel branches has its even share of that.
        """
        members = self.terminal(terminal).windings
        return self._senses * [w.name in members for w in self.windings]

    def circuits(self, terminal: str) -> tuple[Array, Array]:
        """(paths,) each: the senses of the terminal's main windings, and of its shifting ones."""
        senses = self.senses(terminal)[self.layout.path_winding]
        shifts = np.array([path.name in self.terminal(terminal).shifting for path in self.paths])
        return senses * ~shifts, senses * shifts

    def leg_turns(self, terminal: str) -> complex:
        """A leg's voltage, over that of one turn on its own limb, in the positive sequence."""
        if terminal not in self._leg_turns:
            main, shifting = (circuit @ self.path_turns for circuit in self.circuits(terminal))
            factor = self.terminal(terminal).shift_factor
            self._leg_turns[terminal] = complex(main + shifting * factor)
        return self._leg_turns[terminal]

    def coil_phasors(self, terminal: str) -> Array:
        """(paths,): the currents of one ampere-turn a phase in a terminal.

        They are of the positive sequence, and parallel paths share them evenly.
        """
        main, shifting = self.circuits(terminal)
        currents = main + shifting * self.terminal(terminal).shift_factor.conjugate()
        return currents / (currents @ self.path_turns)

    def terminal_turns(self, terminal: str) -> float:
        """Net turns of one leg of the terminal, at this tap."""
        turns = self.leg_turns(terminal)
        return math.copysign(abs(turns), turns.real)

    def voltage_v(self, terminal: str) -> float:
        """The terminal's no-load RMS voltage at this tap, line to line on a three-phase unit."""
        ratio = self.terminal_turns(terminal) / self.at_tap(0).terminal_turns(terminal)
        return self.terminal(terminal).voltage_v * ratio

    def leg_voltage_v(self, terminal: str) -> float:
        """The no-load RMS voltage across one leg of the terminal, at this tap."""
        star = self.terminal(terminal).connection == "star"
        return self.voltage_v(terminal) / (math.sqrt(3) if star else 1)

    def at_tap(self, position: Tap) -> Design:
        """The same geometry, with the turns and resistance of another tap position."""
        tap = self.tap_of(position)
        if tap == self.tap:
            return self
        if not self.taps:
            raise InputError(f"{self.name} has no taps, so there is no tap {position}.")
        if tap not in self.tap_positions:
            ranges = (f"{taps.positions[0]} to {taps.positions[-1]}" for taps in self.taps)
            raise InputError(
                f"There is no tap {tap_text(tap).lstrip('+')}. Taps are counted from the principal "
                f"one: use {', then '.join(ranges)}."
            )
        return replace(self, tap=tap).with_turns_of_tap().read_from(self.source)

    def with_turns_of_tap(self) -> Design:
        def tapped(winding: Winding) -> Winding:
            own = [changer for changer in self.changers if winding.name in changer[0].windings]
            return winding.tapped(own) if own else winding

        return replace(self, windings=tuple(map(tapped, self.windings)))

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

    @cached_property
    def _leg_turns(self) -> dict[str, complex]:
        return {}

    @cached_property
    def _senses(self) -> Array:
        bucking = {name for terminal in self.terminals for name in terminal.bucking}
        for taps, position in self.changers:
            if taps.reversing and position < 0:
                bucking ^= set(taps.windings)
        shares = {name: 1 / len(g) for g in self.parallel for branch in g for name in branch}
        senses = [shares.get(w.name, 1) * (-1 if w.name in bucking else 1) for w in self.windings]
        return np.array(senses) * (self.turns > 0)

    def _in_series(self, windings: Sequence[str]) -> Array:
        """(paths,): the sense of each path of these windings, and 0 for the others."""
        own = np.sign(self._senses) * [w.name in windings for w in self.windings]
        return own[self.layout.path_winding]

    def _divided_windings(self) -> list[list[int]]:
        """Those with several paths. A path runs through all layers, but a foil's through one."""
        wholes: dict[str, list[int]] = {}
        for k, w in enumerate(self.windings):
            if w.path_starts:
                wholes.setdefault(w.name if w.is_foil else w.part_of or w.name, []).append(k)
        return list(wholes.values())
