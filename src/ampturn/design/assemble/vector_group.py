"""From a vector group to each terminal's connection and clock number."""

import cmath
import math
import re
from dataclasses import replace
from typing import Any

from ampturn.design.model import Design
from ampturn.design.parts import Terminal
from ampturn.design.typed import Problems

_KINDS: dict[str, Any] = {
    "y": ("star", "plain"),
    "d": ("delta", "plain"),
    "z": ("star", "zigzag"),
    "p": ("delta", "polygon"),
    "e": ("delta", "extended-delta"),
    "i": ("single", "plain"),
}
_LETTERS = "yn|zn|[ydzpei]"
_FIRST, _NEXT = rf"({_LETTERS})0?", rf"({_LETTERS}|auto|a)((?:1[01]|\d)(?:\.\d+)?)?"
_CLOCK_TOLERANCE = 0.05
"""1.5°. Whole turns give a phase shift no more nearly than about 1°."""


def connected(
    falling: list[Terminal], group: str | None, phases: int, problems: Problems
) -> list[Terminal]:
    """The terminals, by falling voltage, with their connections and clock numbers."""

    def refuse(rule: str) -> list[Terminal]:
        problems.add("", "vector_group", f"is {repr(group) if group else 'missing'}. {rule}")
        return []

    text = re.sub(r"[\s,+/-]", "", (group or "").lower())
    if group is None and phases == 1:
        text = "i" * len(falling)
    if not (match := re.fullmatch(f"{_FIRST}(?P<rest>(?:{_NEXT})*)", text)):
        return refuse("Write it like YNd1, Dyn11, Dzn0, YNyn0d5 or YNa0d1.")
    parts = [(match[1], "0"), *re.findall(_NEXT, match["rest"])]
    if len(parts) != len(falling):
        names = ", ".join(t.name for t in falling)
        return refuse(f"It needs one connection for each terminal, by falling voltage: {names}.")
    result: list[Terminal] = []
    for terminal, (letters, digits) in zip(falling, parts, strict=True):
        clock = float(digits or 0)
        if letters[0] == "a":
            above = [t for t in result if set(terminal.windings) < set(t.windings)]
            if not above or clock not in (0, above[0].clock):
                return refuse(
                    f"An auto connection has clock number 0, and needs [[terminals]] in which a "
                    f"higher terminal also lists the windings of {terminal.name}."
                )
            kind, shape = above[0].connection, above[0].shape
            clock, earthed = above[0].clock, above[0].earthed
        elif (letters == "i") != (phases == 1):
            return refuse("A single-phase core takes Ii0 or none; a three-phase one Y, D or Z.")
        else:
            (kind, shape), earthed = _KINDS[letters[0]], letters.endswith("n")
        terminal = replace(terminal, connection=kind, shape=shape, clock=clock, earthed=earthed)
        result.append(_with_shifting(terminal, problems))

    for terminal in result if all(t.shape == "plain" for t in result) else ():
        odd = terminal.connection != result[0].connection
        if terminal.clock % 2 != odd or (phases == 1 and terminal.clock % 6):
            rule = "0 or 6" if phases == 1 else "odd" if odd else "even"
            return refuse(f"The clock number of {terminal.name} must be {rule}.")
    return result


def with_hands(design: Design, problems: Problems) -> Design:
    """With each shifting winding on the side that gives the clock numbers."""
    highest = max(design.terminals, key=lambda terminal: terminal.voltage_v)

    def lag(terminal: Terminal, hand: int) -> float:
        """Of the lines behind the limbs, in clock hours. Other joints add multiples of 2."""
        ahead = cmath.phase(design.leg_turns(terminal.name)) * 6 / math.pi
        return (terminal.connection == "delta") - hand * ahead

    def error(terminal: Terminal, hand: int, first_hand: int) -> float:
        return math.remainder(lag(terminal, hand) - lag(highest, first_hand) - terminal.clock, 2)

    def best_hand(terminal: Terminal, first_hand: int) -> int:
        hands = (first_hand,) if terminal is highest else (1, -1)
        return min(hands, key=lambda hand: round(abs(error(terminal, hand, first_hand)), 9))

    def worst_error(first_hand: int) -> float:
        errors = (error(t, best_hand(t, first_hand), first_hand) for t in design.terminals)
        return round(max(map(abs, errors)), 9)

    first_hand = min((1, -1), key=worst_error)
    terminals = tuple(replace(t, hand=best_hand(t, first_hand)) for t in design.terminals)
    for t in terminals:
        if abs(off := error(t, t.hand, first_hand)) > _CLOCK_TOLERANCE:
            rule = f"The nearest clock number that the turns give {t.name} is"
            nearest = round(t.clock + off, 2) % 12
            problems.add("", "vector_group", f"is {design.vector_group!r}. {rule} {nearest:.4g}.")
    return replace(design, terminals=terminals)


def _with_shifting(terminal: Terminal, problems: Problems) -> Terminal:
    """A zigzag of two windings need not say which is the line half: it is the second."""
    place = f"terminal {terminal.name}"
    if terminal.shape == "zigzag" and not terminal.shifting and len(terminal.windings) == 2:
        return replace(terminal, shifting=terminal.windings[1:])
    if terminal.shape == "plain" and terminal.shifting:
        problems.add(place, "shifting", "needs Z, P or E for this terminal in vector_group.")
    elif terminal.shape != "plain" and not terminal.shifting:
        rule = f"A {terminal.shape} has two windings or more: name those that turn the phase."
        problems.add(place, "shifting", f"is missing. {rule}")
    return terminal
