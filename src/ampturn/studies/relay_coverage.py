"""The smallest fault inside a winding that a differential setting sees."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from ampturn.circuit.differential import DifferentialSetting, reference_terminal
from ampturn.circuit.fault_case import LEAST_POSITION_PCT, Fault
from ampturn.circuit.fault_places import (
    Run,
    faulted_winding,
    live_windings,
    runs_of,
    to_earth,
)
from ampturn.circuit.internal_notes import place_text
from ampturn.circuit.shorted_turns import ShortedTurns
from ampturn.design.model import Design
from ampturn.design.parts import Tap, taps_text
from ampturn.errors import InputError
from ampturn.progress import track
from ampturn.studies.internal_fault import RelayView
from ampturn.studies.taps import end_taps
from ampturn.threads import one_thread

HIGH_OPEN_ZERO_RATIO = 10.0
"""Zero-sequence over short-circuit reactance where the flux returns through the air. A fault's own
default is low, to be severe on the windings. For a relay it is a high one that is severe."""
_LARGER_RATIO = 1.25
"""Between the counts of turns that are tried. The current changes slowly with their logarithm."""
_SCAN_STEP_PCT = 5.0
"""An earth fault's current changes smoothly along a leg, except where its net turns pass zero."""
_EDGE_PCT = 0.02
"""How closely the edge of an uncovered stretch is found: about a turn of a long winding."""


@dataclass(frozen=True)
class LeastTurns:
    """The fewest whole turns of a winding that operate the relay wherever they lie."""

    winding: str
    turns: int | None
    """None if not even the whole winding does."""
    of_turns: float
    """Those in circuit."""
    place: str
    """Where that many are hardest to see."""
    tap: Tap

    @property
    def share_pct(self) -> float | None:
        return self.turns and min(100 * self.turns / self.of_turns, 100)


@dataclass(frozen=True)
class Uncovered:
    """The stretches of a leg in which an earth fault does not operate the relay."""

    stretches_pct: list[tuple[float, float]]
    """From the neutral."""
    tap: Tap

    @property
    def share_pct(self) -> float:
        return sum(end - start for start, end in self.stretches_pct)


@dataclass(frozen=True)
class Coverage:
    """`least` answers for turn-to-turn faults, and `uncovered` for earth faults."""

    setting: DifferentialSetting
    least: list[LeastTurns]
    uncovered: Uncovered | None
    assumptions: list[str]

    def to_json(self) -> dict[str, Any]:
        found: dict[str, Any] = dict(vars(self.setting))
        if self.uncovered:
            return found | {
                "uncovered_pct": self.uncovered.share_pct,
                "uncovered_stretches_pct": self.uncovered.stretches_pct,
                "tap": self.uncovered.tap,
            }
        return found | {
            "least_seen": {
                each.winding: {
                    "turns": each.turns,
                    "turns_pct": each.share_pct,
                    "place": each.place,
                    "tap": each.tap,
                }
                for each in self.least
            }
        }


@one_thread()
def relay_coverage(
    design: Design,
    fault: Fault,
    setting: DifferentialSetting | None = None,
    tap: Tap | None = None,
) -> Coverage:
    """Of the faults that have the type, side, arc, feeds and load of `fault`, at any place.

    It is the worst of the principal tap and the ends, unless `tap` is given or the design is off
    its principal one.
    """
    if not fault.is_internal:
        raise InputError(f"A {fault.type} fault is outside the zone of a differential relay.")
    setting = setting or DifferentialSetting()
    fault = fault.resolved(design)
    fault = replace(fault, open_zero_ratio=max(fault.open_zero_ratio, HIGH_OPEN_ZERO_RATIO))
    taps = [tap] if tap is not None else [design.tap] if design.tap else end_taps(design)
    tapped = [design.at_tap(position) for position in taps]
    notes = _assumptions(design, fault, setting, taps)
    each_tap = track(tapped, "Finding the smallest fault that the relay sees")
    if fault.to_earth:
        uncovered = [_uncovered(each, fault, setting) for each in each_tap]
        return Coverage(setting, [], max(uncovered, key=lambda each: each.share_pct), notes)

    named = faulted_winding(tapped[0], fault)  # This refuses what cannot be modelled.
    fault = replace(fault, winding=fault.winding and named.name)
    by_winding: dict[str, list[LeastTurns]] = {}
    for each in each_tap:
        for runs in _searched(each, fault):
            least = _least_turns(runs, RelayView(each, fault), setting)
            by_winding.setdefault(least.winding, []).append(least)
    worst = [max(own, key=lambda each: each.turns or math.inf) for own in by_winding.values()]
    return Coverage(setting, worst, None, notes)


def _searched(design: Design, fault: Fault) -> list[list[Run]]:
    """The paths of the winding that the fault names, or else of each of the side's but a foil."""
    live = live_windings(design, fault.side)
    return [runs_of(design, w) for w in live if fault.winding in (None, w.name) and not w.is_foil]


def _least_turns(runs: Sequence[Run], view: RelayView, setting: DifferentialSetting) -> LeastTurns:
    """Raise the count until the hardest place operates, and again until no other is harder.

    More turns usually draw more current. That is checked at that place, up to the whole winding.
    """
    design, name, of_turns = runs[0].design, runs[0].winding.name, runs[0].turns
    places = [(run, centre) for run in runs for centre in run.centres]

    def shorted(place: int, turns: int) -> ShortedTurns:
        run, centre = places[place]
        return run.around(centre, min(turns, run.turns))

    @cache
    def margin(place: int, turns: int) -> float:
        return setting.margin(view.compensated_pu(shorted(place, turns)))

    def found(turns: int | None, place: int) -> LeastTurns:
        where = place_text(shorted(place, turns or most))
        return LeastTurns(name, turns, of_turns, where, design.tap)

    turns, most = 1, math.ceil(of_turns)
    while True:
        hardest = min(range(len(places)), key=lambda place: round(margin(place, turns), 6))
        steps = math.ceil(math.log(most / turns, _LARGER_RATIO))
        larger = np.geomspace(turns, most, steps + 1).round().astype(int).tolist()
        unseen = max((count for count in larger if margin(hardest, count) <= 1), default=0)
        if not unseen:
            return found(turns, hardest)
        if unseen == most:
            return found(None, hardest)
        turns = min(count for count in larger if count > unseen)
        while turns - unseen > 1:
            middle = (unseen + turns) // 2
            unseen, turns = (unseen, middle) if margin(hardest, middle) > 1 else (middle, turns)


def _uncovered(design: Design, fault: Fault, setting: DifferentialSetting) -> Uncovered:
    view = RelayView(design, fault)

    @cache
    def is_blind(position_pct: float) -> bool:
        return setting.margin(view.solved_pu(to_earth(design, fault.side, position_pct))) <= 1

    def is_reversed(position_pct: float) -> bool:
        return to_earth(design, fault.side, position_pct).net_turns < 0

    steps = np.arange(_SCAN_STEP_PCT, 100, _SCAN_STEP_PCT).tolist()
    scan = [LEAST_POSITION_PCT, *steps, 100 - LEAST_POSITION_PCT]
    # Beyond a bucking winding the voltage to earth passes through zero, as at the neutral.
    scan = sorted([*scan, *_edges(is_reversed, scan, _EDGE_PCT / 100)])
    edges = [0.0] * is_blind(scan[0]) + _edges(is_blind, scan, _EDGE_PCT)
    edges += [100.0] * is_blind(scan[-1])
    return Uncovered(list(zip(edges[::2], edges[1::2], strict=True)), design.tap)


def _edges(holds: Callable[[float], bool], scan: list[float], within: float) -> list[float]:
    """Where `holds` changes along `scan`, by bisection. Each is on the side where it does not."""
    edges = []
    for low, high in pairwise(scan):
        if holds(low) != holds(high):
            inside, outside = (low, high) if holds(low) else (high, low)
            while abs(outside - inside) > within:
                middle = (inside + outside) / 2
                inside, outside = (middle, outside) if holds(middle) else (inside, middle)
            edges.append(outside)
    return edges


def _assumptions(
    design: Design, fault: Fault, setting: DifferentialSetting, taps: list[Tap]
) -> list[str]:
    notes = [
        f"A phase of the relay operates when its steady differential current exceeds "
        f"{setting.pickup_pu:g} pu and {setting.slope_pct:g} % of the restraint, which is half the "
        "sum of all terminals' currents. One per unit is the current at the unit's rating.",
        design.phases == 3
        and "The relay compensates the vector group to the phases of "
        f"{reference_terminal(design).name}, and removes the zero sequence on every side.",
        "Its CTs are ideal and match the ratio at each tap. It has no second slope, no harmonic "
        "restraint, and no negative-sequence or restricted earth-fault element.",
        len(taps) > 1 and f"What it sees is the worst of the taps {taps_text(taps)}.",
        design.core.type == "three-limb"
        and not any(t.connection == "delta" for t in design.terminals)
        and "For the smallest fault, any flux that returns through the air meets "
        f"{fault.open_zero_ratio:g} times the short-circuit reactance.",
    ]
    return [note for note in notes if note]
