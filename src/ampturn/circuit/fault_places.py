"""From where a user puts a fault inside a winding to the turns that it bridges.

A design file does not say which way its windings run, so this module does. A winding runs from
its foot, nearest the neutral, to its top. Two parallel halves run from the ends to the centre.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ampturn.circuit.fault_case import Fault
from ampturn.circuit.shorted_turns import Part, ShortedTurns
from ampturn.design.model import Design
from ampturn.design.winding import Winding
from ampturn.errors import InputError
from ampturn.results import Array

_ROUNDING_TURNS = 1e-7
"""Less of a turn than this is what summing the disks leaves over."""


@dataclass(frozen=True, eq=False)
class Run:
    """One path of a winding, as a row of real turns that starts nearest the neutral."""

    design: Design
    winding: Winding
    number: int
    """Among the winding's paths, from the top."""

    @cached_property
    def disks(self) -> Array:
        """Those that have turns in circuit, in the row's order and counted from 0 at the top."""
        own = np.arange(self.winding.disks)[self.winding.path_disks[self.number]]
        is_upper_half = len(self.winding.path_disks) == 2 and self.number == 0
        return np.array([k for k in (own if is_upper_half else own[::-1]) if self._whole[k]], int)

    @cached_property
    def edges(self) -> Array:
        """(disks + 1,): the turns before each of those disks, and then all of them."""
        return np.append(0, np.cumsum(self._whole[self.disks]))

    @property
    def centres(self) -> Array:
        """(disks,): the turns before the middle of each."""
        return (self.edges[1:] + self.edges[:-1]) / 2

    @property
    def turns(self) -> float:
        return round(float(self.edges[-1]), 7)

    def between(self, start: float, end: float, sense: int = 1) -> Part:
        """The turns from `start` to `end` of the row."""
        turns = np.zeros(self.winding.disks)
        turns[self.disks] = np.diff(np.clip(self.edges, start, end))
        turns[turns < _ROUNDING_TURNS] = 0
        return Part(self.winding, self._path, turns, self._whole, sense)

    def around(self, centre: float, turns: float) -> ShortedTurns:
        """So many turns, with their middle as near `centre` as the row's ends allow."""
        start = min(max(centre - turns / 2, 0), self.turns - turns)
        return ShortedTurns(self.design, (self.between(start, start + turns),))

    @cached_property
    def _path(self) -> int:
        index = self.design.layout.names.index(self.winding.name)
        return int(np.searchsorted(self.design.layout.path_winding, index)) + self.number

    @cached_property
    def _whole(self) -> Array:
        """A parallel path is held with its share of its real turns."""
        return np.array(self.winding.disk_turns) / self.design.layout.path_share[self._path]


def runs_of(design: Design, winding: Winding) -> list[Run]:
    return [Run(design, winding, number) for number in range(len(winding.path_disks))]


def live_windings(design: Design, side: str) -> list[Winding]:
    """Those of a terminal that have turns in circuit at this tap."""
    by_name = {w.name: w for w in design.windings if any(w.disk_turns)}
    return [by_name[name] for name in design.terminal(side).windings if name in by_name]


def faulted_winding(design: Design, fault: Fault) -> Winding:
    """That of a turn-to-turn fault: as named, or else the side's with the most turns."""
    live = live_windings(design, fault.side)
    name = fault.winding or max(live, key=lambda w: round(sum(w.disk_turns), 7)).name
    for winding in live:
        if winding.name.casefold() == name.casefold():
            _require_wound(design, [winding])
            return winding
    raise InputError(
        f"{fault.side} has no winding named {name!r} with turns in circuit at this tap. "
        f"Use {' or '.join(w.name for w in live)}."
    )


def candidates(design: Design, fault: Fault) -> list[ShortedTurns]:
    """The turns that `fault` bridges; or where it leaves the place open, those of every place."""
    if fault.to_earth:
        assert fault.position_pct is not None
        return [to_earth(design, fault.side, fault.position_pct)]
    runs = runs_of(design, faulted_winding(design, fault))
    if fault.disks:
        return [_in_disks(runs, fault)]
    if fault.position_pct is not None:
        run = runs[0]
        centre = fault.position_pct / 100 * run.turns
        disk = max(int(np.searchsorted(run.edges, centre - _ROUNDING_TURNS)) - 1, 0)
        turns = _given_turns(run, fault)
        return [run.around(centre, turns) if turns else _one_disk(run, disk)]
    if turns := _given_turns(runs[0], fault):
        return [run.around(centre, turns) for run in runs for centre in run.centres]
    return [_one_disk(run, disk) for run in runs for disk in range(len(run.disks))]


def to_earth(design: Design, side: str, position_pct: float) -> ShortedTurns:
    """All the turns from the neutral to a share of those that the side's leg has in circuit."""
    leg = _leg(design, side)
    senses = dict(zip(design.layout.names, np.sign(design.senses(side)), strict=True))
    left, parts = position_pct / 100 * sum(run.turns for run in leg), []
    for run in leg:
        if left > _ROUNDING_TURNS:
            parts.append(run.between(0, left, int(senses[run.winding.name])))
        left -= run.turns
    return ShortedTurns(design, tuple(parts))


def leg_order(design: Design, side: str) -> list[str]:
    """The windings that `to_earth` passes, from the neutral."""
    return [run.winding.name for run in _leg(design, side)]


def _leg(design: Design, side: str) -> list[Run]:
    """One way from the neutral to the line: any common winding, any tap winding, then the rest."""
    terminal = design.terminal(side)
    if terminal.shifting:
        raise InputError(
            f"{side} has the {terminal.shape} connection, whose legs lie on two limbs. An earth "
            "fault inside such a winding is not modelled; a turn-to-turn fault is."
        )
    beside = {name for group in design.parallel for branch in group[1:] for name in branch}
    windings = [w for w in live_windings(design, side) if w.name not in beside]
    _require_wound(design, windings)
    for winding in windings:
        if len(winding.path_disks) > 2:
            raise InputError(
                f"{winding.name} has {len(winding.path_disks)} parallel paths, and the design does "
                "not say where each starts. An earth fault is modelled in up to two."
            )
    common = {name for t in design.terminals if t is not terminal for name in t.windings}
    switched = {name for t in design.taps for name in t.windings if not t.sections_of(name)}
    windings.sort(key=lambda w: (w.name not in common, w.name not in switched))
    return [Run(design, winding, 0) for winding in windings]


def _require_wound(design: Design, windings: list[Winding]) -> None:
    if design.limbs_per_phase > 1:
        raise InputError(
            f"{design.name} has a two-limb core, whose limbs the field model takes as alike. "
            "A fault inside a winding of one of them is not modelled."
        )
    for winding in windings:
        if winding.is_foil:
            raise InputError(
                f"{winding.name} is a foil winding, whose turns lie side by side over its whole "
                "height. A fault inside a foil is not modelled; use another winding."
            )


def _given_turns(run: Run, fault: Fault) -> float | None:
    turns = fault.turns_pct / 100 * run.turns if fault.turns_pct else fault.turns
    if turns and turns > run.turns + _ROUNDING_TURNS:
        raise InputError(
            f"The fault shorts {turns:g} turns, but {run.winding.name} has {run.turns:g} in "
            "circuit. Give at most those."
        )
    return turns


def _one_disk(run: Run, disk: int) -> ShortedTurns:
    """A slice of a layer has no ends of its own, so it stands for whole turns: at least one."""
    start, end = run.edges[disk : disk + 2]
    turns = round(end - start) if run.winding.is_layer else end - start
    return run.around((start + end) / 2, min(max(turns, 1), run.turns))


def _in_disks(runs: list[Run], fault: Fault) -> ShortedTurns:
    assert fault.disks
    (first, last), winding = fault.disks, runs[0].winding
    where = f"The fault is in disks {first} to {last} of {winding.name}"
    if last > winding.disks:
        raise InputError(f"{where}, which has {winding.disks}. Count them from 1 at the top.")
    places = {run: np.flatnonzero((first <= run.disks + 1) & (run.disks < last)) for run in runs}
    touched = [run for run in runs if len(places[run])]
    if not touched:
        raise InputError(f"{where}, which are out of circuit at this tap. Use other disks.")
    if len(touched) > 1:
        raise InputError(f"{where}, which lie in several parallel paths. Keep to those of one.")
    run = touched[0]
    start, end = run.edges[places[run][0]], run.edges[places[run][-1] + 1]
    turns = _given_turns(run, fault) or end - start
    if turns > end - start + _ROUNDING_TURNS:
        raise InputError(f"{where}, which hold {end - start:.4g} turns, not {turns:g}. Add disks.")
    return run.around((start + end) / 2, turns)
