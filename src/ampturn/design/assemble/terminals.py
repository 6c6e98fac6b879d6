"""From `[[terminals]]`, the windings' voltages and the vector group to a design's terminals."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from ampturn.design.assemble.vector_group import connected
from ampturn.design.keys import DesignKeys, TerminalKeys, WindingKeys
from ampturn.design.model import Branches, Design
from ampturn.design.parts import Terminal, tap_text
from ampturn.design.typed import Problems
from ampturn.design.winding import Winding

TURNS_TOLERANCE = 0.01

_SAME_TURNS = 1e-4
"""Parallel paths that differ by this circulate about 0.1 % of the rated current at no load."""


def assemble_terminals(
    keys: DesignKeys, design: Design, problems: Problems
) -> tuple[Terminal, ...]:
    """The terminals in the order of the file's windings; none if they cannot be told."""
    before, windings = len(problems.found), keys.windings
    shares = {n: 1 / len(g) for g in _listed_branches(keys) for branch in g for n in branch}
    listed = _listed(keys, windings, problems)
    terminals = [_terminal(entry, windings, shares, problems) for entry in listed]
    if len(problems.found) > before or any(math.isnan(t.voltage_v) for t in terminals):
        return ()
    falling = sorted(terminals, key=lambda terminal: -terminal.voltage_v)
    by_name = {t.name: t for t in connected(falling, keys.vector_group, design.phases, problems)}
    if not by_name:
        return ()
    _check_shared(list(by_name.values()), problems)
    _check_loads(falling, problems)
    for terminal in by_name.values():
        _check_options(terminal, problems)
    joined = (_with_common_neutral(by_name[t.name], terminals) for t in terminals)
    return tuple(_by_layer(terminal, design.windings) for terminal in joined)


def assemble_parallel(keys: DesignKeys, design: Design, problems: Problems) -> tuple[Branches, ...]:
    """The groups of parallel branches; none unless all are sound."""
    groups, seen = _listed_branches(keys), set[str]()
    for group in groups:
        names = [name for branch in group for name in branch]
        layers = set(_layers(names, design.windings))
        parts = [
            set(part)
            for t in design.terminals
            for part in (t.shifting, set(t.windings) - set(t.shifting))
        ]
        is_known = set(names) <= {w.name for w in keys.windings} - seen
        is_whole = all(layers <= part for part in parts if layers & part)
        if not (is_known and is_whole and len(set(names)) == len(names)):
            rule = "Name each winding once. A terminal that lists one of them must list them all."
            problems.add("parallel", "branches", f"is {list(map(list, group))}. {rule}")
            return ()
        seen |= set(names)
    return tuple(tuple(_layers(branch, design.windings) for branch in g) for g in groups)


def check_parallel_turns(design: Design, problems: Problems) -> None:
    """Paths with unequal turns would carry a current at no load, which is not modelled."""
    for tapped in map(design.at_tap, design.tap_positions if design.has_loops else ()):
        signed = np.sum([tapped.senses(t.name) for t in design.terminals], axis=0)
        turns = dict(zip(design.layout.names, np.sign(signed) * tapped.turns, strict=True))
        groups: dict[tuple[str, str], list[Any]] = {
            ("parallel", "branches"): [
                [sum(turns[n] for n in b) for b in g] for g in design.parallel
            ]
        }
        for w in tapped.windings:
            if w.path_starts and not (w.is_foil or w.unstated):
                real = len(w.path_disks) * design.limbs_per_phase
                each = [real * sum(w.disk_turns[run]) for run in w.path_disks]
                groups[f"winding {w.part_of or w.name}", "parallel_paths"] = [each]
        for (place, key), group in groups.items():
            for each in (each for each in group if np.ptp(each) > _SAME_TURNS * np.abs(each).max()):
                shown = " and ".join(f"{count:.6g}" for count in each)
                where = f" at tap {tap_text(tapped.tap)}" if design.taps else ""
                rule = "Unequal turns in parallel cannot be modelled: tap each path alike."
                problems.add(place, key, f"have {shown} turns in circuit{where}. {rule}")


def check_turns(design: Design, problems: Problems) -> None:
    """Add each terminal whose volts per turn differ from the others'."""
    for tapped in map(design.at_tap, (design.tap_positions[0], 0)):
        for terminal in design.terminals:
            turns = tapped.circuits(terminal.name)[0] @ tapped.path_turns
            if turns <= 0 and any(set(t.windings) & set(terminal.windings) for t in design.taps):
                rule = "Put the tap winding in series with a larger one under [[terminals]]."
                problems.add("taps", "winding", f"leaves {terminal.name} {turns:g} turns. {rule}")
            elif turns <= 0:
                rule = "Check its idle turns, and which windings are bucking or shifting."
                problems.add(
                    f"terminal {terminal.name}", "windings", f"net {turns:g} turns. {rule}"
                )
            if turns <= 0:
                return
    turns_of = {t.name: design.terminal_turns(t.name) for t in design.terminals}
    per_turn = {name: design.leg_voltage_v(name) / turns for name, turns in turns_of.items()}
    if any(map(math.isnan, per_turn.values())):
        return
    anchor = min(
        per_turn, key=lambda a: sum(abs(math.log(v / per_turn[a])) for v in per_turn.values())
    )
    for t in design.terminals:
        ratio = per_turn[t.name] / per_turn[anchor]
        if (mismatch := max(ratio, 1 / ratio)) > 1 + TURNS_TOLERANCE + 1e-9:
            own_layers = _layers([t.name], design.windings)
            is_in_kv = 500 < mismatch < 2000
            remedy = "is one voltage in kV?" if is_in_kv else "check both, and vector_group."
            problems.add(
                f"winding {t.name}" if t.windings == own_layers else f"terminal {t.name}",
                "turns",
                f"is {turns_of[t.name]:g}, but a voltage_v of {t.voltage_v:g} V ({t.connection}) "
                f"needs {turns_of[t.name] * ratio:.1f} at the {per_turn[anchor]:.4g} V per turn of "
                f"{anchor}. Turns must match the voltages within {TURNS_TOLERANCE * 100:g} %: "
                f"{remedy}",
            )


def _listed(
    keys: DesignKeys, windings: Sequence[WindingKeys], problems: Problems
) -> list[TerminalKeys]:
    """The file's terminals, and one for each winding that they leave out."""
    names = [w.name for w in windings]
    listed = [t for t in keys.terminals or () if t and t.name and t.windings]
    for t in listed:
        if not set(t.windings) <= set(names) or len(set(t.windings)) < len(t.windings):
            rule = f"Name each at most once, from {', '.join(names)}."
            problems.add(f"terminal {t.name}", "windings", f"is {list(t.windings)}. {rule}")
    used = {name for t in listed for name in t.windings}
    listed += [TerminalKeys(name=name, windings=(name,)) for name in names if name not in used]
    for kind, group in (("winding", names), ("terminal", [t.name for t in listed])):
        folded = [name.casefold() for name in group]
        if twice := next((name for name in group if folded.count(name.casefold()) > 1), None):
            problems.add(f"{kind} {twice}", "name", f"is used twice. Give each {kind} its own.")
            break
    order = {name: k for k, name in enumerate(names)}
    return sorted(listed, key=lambda t: sorted(order.get(name, 0) for name in t.windings))


def _listed_branches(keys: DesignKeys) -> list[Branches]:
    return [g.branches for g in keys.parallel or () if g and g.branches and all(g.branches)]


def _layers(names: Sequence[str], windings: Sequence[Winding]) -> tuple[str, ...]:
    """The file's names of windings, with each that has ducts replaced by its layers."""
    return tuple(w.name for name in names for w in windings if name == (w.part_of or w.name))


def _by_layer(terminal: Terminal, windings: Sequence[Winding]) -> Terminal:
    return replace(
        terminal,
        windings=_layers(terminal.windings, windings),
        bucking=_layers(terminal.bucking, windings),
        shifting=_layers(terminal.shifting, windings),
    )


def _terminal(
    keys: TerminalKeys,
    windings: Sequence[WindingKeys],
    shares: dict[str, float],
    problems: Problems,
) -> Terminal:
    """`shares` has each parallel winding's share of its branches."""
    for key in ("bucking", "shifting"):
        if not set(getattr(keys, key) or ()) < set(keys.windings):
            rule = f"must name some, but not all, of its windings: {', '.join(keys.windings)}."
            problems.add(f"terminal {keys.name}", key, rule)
    members = [w for w in windings if w.name in keys.windings]
    own = [w.voltage_v and w.voltage_v * shares.get(w.name, 1) for w in members]
    voltage = keys.voltage_v or sum(v or math.nan for v in own)
    if keys.voltage_v is None and (None in own or keys.bucking or keys.shifting):
        place = "winding" if keys.windings == (keys.name,) else "terminal"
        remedy = "Add it" + (", or list the winding in a terminal." if place == "winding" else ".")
        problems.add(f"{place} {keys.name}", "voltage_v", f"is missing. {remedy}")
    elif len(own) == 1 and own[0] and abs(own[0] / voltage - 1) > TURNS_TOLERANCE:
        rule = f"but its only winding gives {own[0]:g} V. Remove one of them."
        problems.add(f"terminal {keys.name}", "voltage_v", f"is {voltage:g} V, {rule}")
    return Terminal(
        name=keys.name,
        windings=keys.windings,
        voltage_v=voltage,
        connection="single",
        neutral_r_ohm=keys.neutral_r_ohm,
        neutral_x_ohm=keys.neutral_x_ohm,
        source=keys.source,
        system_va=keys.system_mva and keys.system_mva * 1e6,
        buried=keys.buried,
        only_earth=keys.only_earth,
        load_va=keys.load_kva and keys.load_kva * 1e3,
        bucking=keys.bucking or (),
        shifting=keys.shifting or (),
    )


def _check_shared(falling: list[Terminal], problems: Problems) -> None:
    for high, low in combinations(falling, 2):
        same = (high.connection, high.clock, high.earthed) == (
            low.connection,
            low.clock,
            low.earthed,
        )
        auto = set(low.windings) < set(high.windings) and same and low.connection != "delta"
        auto &= not (low.shifting or high.shifting)
        if set(low.windings) & set(high.windings) and not auto:
            problems.add(
                f"terminal {low.name}",
                "windings",
                f"are shared with {high.name}. Only an autotransformer shares windings: it is a "
                "star such as YNa0, whose higher terminal lists all of the lower one's and more. "
                "One with shifting windings cannot be modelled.",
            )
        ohms = {(t.neutral_r_ohm, t.neutral_x_ohm) for t in (high, low)} - {(0, 0)}
        if auto and len(ohms) > 1:
            rule = f"differs from that of {high.name}, which has the same star point."
            problems.add(f"terminal {low.name}", "neutral_r_ohm", f"or neutral_x_ohm {rule}")


def _check_loads(terminals: list[Terminal], problems: Problems) -> None:
    """What goes in must come out. The highest terminal that gives no load takes up the rest."""
    loads = [t.load_va for t in terminals if t.load_va is not None or t.buried]
    given = np.array([load or 0.0 for load in loads])
    if len(loads) == len(terminals) and abs(given.sum()) > 0.01 * np.abs(given).sum():
        rule = "Power that enters is negative, and they must sum to 0; or leave one out."
        problems.add("terminals", "load_kva", f"sum to {given.sum() / 1e3:g}. {rule}")


def _check_options(t: Terminal, problems: Problems) -> None:
    place = f"terminal {t.name}"
    if (t.neutral_r_ohm > 0 or t.neutral_x_ohm > 0) and not t.earthed:
        key = "neutral_r_ohm" if t.neutral_r_ohm else "neutral_x_ohm"
        problems.add(place, key, "needs an earthed star: write YN, yn or zn in vector_group.")
    if t.buried and (t.connection != "delta" or t.source or t.system_va or t.load_va):
        problems.add(place, "buried", "is for a delta with no system behind it.")
    if t.only_earth and not (t.earthed and t.can_feed):
        problems.add(place, "only_earth", "needs an earthed star with a system behind it.")
    if t.system_va and t.source is False:
        problems.add(place, "system_mva", "is given, but source is false. Remove one of them.")


def _with_common_neutral(terminal: Terminal, terminals: Sequence[Terminal]) -> Terminal:
    """An autotransformer has one star point, whichever terminal gives its impedance."""
    joined = (t for t in terminals if set(t.windings) & set(terminal.windings))
    r_ohm, x_ohm = max((t.neutral_r_ohm, t.neutral_x_ohm) for t in joined)
    return replace(terminal, neutral_r_ohm=r_ohm, neutral_x_ohm=x_ohm)
