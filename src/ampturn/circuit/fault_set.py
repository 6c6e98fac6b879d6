"""Every bolted fault that a unit can meet."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product

from ampturn.circuit.fault import FaultCurrents
from ampturn.circuit.fault_case import FAULT_TYPES, Fault, feed_groups, is_fed_alone
from ampturn.circuit.fault_network import NoFaultCurrentError
from ampturn.circuit.zero_sequence import zero_sequence_currents
from ampturn.design.model import Design
from ampturn.results import PHASES, Array

EARTHED_ZERO_RATIO = 3.0
"""The highest Z0/Z1 of an effectively earthed system."""


def bolted_faults(
    design: Design, inductance_h: Array, template: Fault, phases: tuple[str, ...] = PHASES
) -> list[FaultCurrents]:
    """Every fault on `phases` that draws a current, with the system and X/R of `template`."""
    found = []
    for fault in _candidates(design, template, phases if design.phases == 3 else ()):
        with suppress(NoFaultCurrentError):
            found.append(FaultCurrents(design, inductance_h, fault))
    return found


def can_unbalance(design: Design) -> bool:
    """Whether an earth fault can drive flux from yoke to yoke through the air.

    That takes a three-limb core, an earthed star to let a zero sequence in, and no delta.
    """
    earthed = [zero_sequence_currents(design, t.name) for t in design.terminals if t.earthed]
    has_earth = any(currents @ design.path_turns for currents in earthed)  # A zigzag's cancel.
    has_delta = any(terminal.connection == "delta" for terminal in design.terminals)
    return design.core.type == "three-limb" and has_earth and not has_delta


def _candidates(design: Design, template: Fault, phases: tuple[str, ...]) -> Iterator[Fault]:
    for side in (terminal for terminal in design.terminals if not terminal.buried):
        if is_fed_alone(design, side.name):
            alone = replace(template, side=side.name, fed_from=(side.name,))
            for kind, phase in product(FAULT_TYPES[2:], phases):
                yield replace(alone, type=kind, phase=phase, system_zero_ratio=EARTHED_ZERO_RATIO)
        for feeds in feed_groups(design, side.name):
            three_phase = replace(template, side=side.name, fed_from=feeds)
            yield three_phase
            for kind, phase in product(FAULT_TYPES[1:], phases):
                fault = replace(three_phase, type=kind, phase=phase)
                if not fault.to_earth:
                    yield fault
                elif side.earthed:
                    yield fault
                    yield from _other_earthing(design, fault)


def _other_earthing(design: Design, fault: Fault) -> Iterator[Fault]:
    """Systems that earth less well drive more zero-sequence current round a delta."""
    feeds = fault.fed_from or ()
    is_finite = all(fault.system_va(design, name) < math.inf for name in feeds)
    yield replace(fault, system_zero_ratio=EARTHED_ZERO_RATIO if is_finite else math.inf)
    if design.terminal(fault.side).can_feed:
        for ratio in (1.0, EARTHED_ZERO_RATIO):
            yield replace(fault, fed_from=(*feeds, fault.side), system_zero_ratio=ratio)
