"""From `[[terminals]]`, the windings' voltages and the vector group to a design's terminals."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from ampturn.design.keys import DesignKeys, TerminalKeys, WindingKeys
from ampturn.design.model import Design
from ampturn.design.parts import Terminal
from ampturn.design.typed import Problems

TURNS_TOLERANCE = 0.01

_FIRST, _NEXT = r"(yn|y|d|i)0?", r"(yn|y|d|auto|a|i)(1[01]|\d)?"


def assemble_terminals(
    keys: DesignKeys, windings: Sequence[WindingKeys], phases: int, problems: Problems
) -> tuple[Terminal, ...]:
    """The terminals in the order of the file's windings; none if they cannot be told."""
    before = len(problems.found)
    listed = _listed(keys, windings, problems)
    terminals = [_terminal(entry, windings, problems) for entry in listed]
    if len(problems.found) > before or any(math.isnan(t.voltage_v) for t in terminals):
        return ()
    falling = sorted(terminals, key=lambda terminal: -terminal.voltage_v)
    connected = {t.name: t for t in _connected(falling, keys.vector_group, phases, problems)}
    if not connected:
        return ()
    _check_shared(list(connected.values()), problems)
    for terminal in connected.values():
        _check_options(terminal, problems)
    return tuple(_with_common_neutral(connected[t.name], terminals) for t in terminals)


def check_turns(design: Design, problems: Problems) -> None:
    """Add each terminal whose volts per turn differ from the others'."""
    for tap in (design.tap_positions[0], 0):
        for terminal in design.terminals:
            if (turns := design.at_tap(tap).terminal_turns(terminal.name)) <= 0:
                rule = "Put the tap winding in series with a larger one under [[terminals]]."
                problems.add("taps", "winding", f"leaves {terminal.name} {turns:g} turns. {rule}")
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
            is_in_kv = 500 < mismatch < 2000
            remedy = "is one voltage in kV?" if is_in_kv else "check both, and vector_group."
            problems.add(
                f"winding {t.name}" if t.windings == (t.name,) else f"terminal {t.name}",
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


def _terminal(keys: TerminalKeys, windings: Sequence[WindingKeys], problems: Problems) -> Terminal:
    own = [w.voltage_v for w in windings if w.name in keys.windings]
    voltage = keys.voltage_v or sum(v or math.nan for v in own)
    if keys.voltage_v is None and None in own:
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
    )


def _connected(
    falling: list[Terminal], group: str | None, phases: int, problems: Problems
) -> list[Terminal]:
    """The terminals with their connections and clock numbers."""

    def refuse(rule: str) -> list[Terminal]:
        problems.add("", "vector_group", f"is {repr(group) if group else 'missing'}. {rule}")
        return []

    if group is None and phases == 1:
        return falling
    text = re.sub(r"[\s,+/-]", "", (group or "").lower())
    if "z" in text:
        return refuse("Zigzag windings are not supported: use star (Y, YN) or delta (D).")
    if not (match := re.fullmatch(f"{_FIRST}(?P<rest>(?:{_NEXT})*)", text)):
        return refuse("Write it like YNd1, Dyn11, YNyn0d5 or YNa0d1.")
    parts = [(match[1], "0"), *re.findall(_NEXT, match["rest"])]
    if len(parts) != len(falling):
        names = ", ".join(t.name for t in falling)
        return refuse(f"It needs one connection for each terminal, by falling voltage: {names}.")
    result: list[Terminal] = []
    for terminal, (letters, digits) in zip(falling, parts, strict=True):
        if letters[0] == "a":
            above = [t for t in result if set(terminal.windings) < set(t.windings)]
            if not above or int(digits or 0) not in (0, above[0].clock):
                return refuse(
                    f"An auto connection has clock number 0, and needs [[terminals]] in which a "
                    f"higher terminal also lists the windings of {terminal.name}."
                )
            kind, clock, earthed = above[0].connection, above[0].clock, above[0].earthed
        elif (letters == "i") != (phases == 1):
            return refuse("A single-phase core takes Ii0 or none; a three-phase one Y, YN or D.")
        else:
            kind = "single" if letters == "i" else "delta" if letters == "d" else "star"
            clock, earthed = int(digits or 0), letters == "yn"
        odd = bool(result) and kind != result[0].connection
        if clock % 2 != odd or (phases == 1 and clock % 6):
            rule = "0 or 6" if phases == 1 else "odd" if odd else "even"
            return refuse(f"The clock number of {terminal.name} must be {rule}.")
        result.append(replace(terminal, connection=kind, clock=clock, earthed=earthed))
    return result


def _check_shared(falling: list[Terminal], problems: Problems) -> None:
    for high, low in combinations(falling, 2):
        same = (high.connection, high.clock, high.earthed) == (
            low.connection,
            low.clock,
            low.earthed,
        )
        auto = set(low.windings) < set(high.windings) and same and low.connection != "delta"
        if set(low.windings) & set(high.windings) and not auto:
            problems.add(
                f"terminal {low.name}",
                "windings",
                f"are shared with {high.name}. Only an autotransformer shares windings: it is a "
                "star such as YNa0, whose higher terminal lists all of the lower one's and more.",
            )
        ohms = {(t.neutral_r_ohm, t.neutral_x_ohm) for t in (high, low)} - {(0, 0)}
        if auto and len(ohms) > 1:
            rule = f"differs from that of {high.name}, which has the same star point."
            problems.add(f"terminal {low.name}", "neutral_r_ohm", f"or neutral_x_ohm {rule}")


def _check_options(t: Terminal, problems: Problems) -> None:
    place = f"terminal {t.name}"
    if (t.neutral_r_ohm > 0 or t.neutral_x_ohm > 0) and not t.earthed:
        key = "neutral_r_ohm" if t.neutral_r_ohm else "neutral_x_ohm"
        problems.add(place, key, "needs an earthed star: write YN or yn in vector_group.")
    if t.buried and (t.connection != "delta" or t.source or t.system_va):
        problems.add(place, "buried", "is for a delta with no system behind it.")
    if t.system_va and t.source is False:
        problems.add(place, "system_mva", "is given, but source is false. Remove one of them.")


def _with_common_neutral(terminal: Terminal, terminals: Sequence[Terminal]) -> Terminal:
    """An autotransformer has one star point, whichever terminal gives its impedance."""
    joined = (t for t in terminals if set(t.windings) & set(terminal.windings))
    r_ohm, x_ohm = max((t.neutral_r_ohm, t.neutral_x_ohm) for t in joined)
    return replace(terminal, neutral_r_ohm=r_ohm, neutral_x_ohm=x_ohm)
