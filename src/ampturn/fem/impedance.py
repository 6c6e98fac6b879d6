"""Inductances and short-circuit impedances, from the axisymmetric model."""

import math
from functools import lru_cache
from itertools import combinations

import numpy as np

from ampturn.design.model import Design
from ampturn.fem.solver import Solver
from ampturn.results import Array


@lru_cache(maxsize=64)
def winding_inductance_h(design: Design) -> Array:
    """(windings, windings): one phase's inductance matrix, with the core unsaturated."""
    inductance = Solver(design).tangent().inductance_h[:: design.phases, :: design.phases]
    inductance = (inductance + inductance.T) / 2
    inductance.setflags(write=False)
    return inductance


def impedance_pct(design: Design) -> dict[str, float]:
    """The leakage reactance of each pair of windings, and of terminals, on the unit's rating."""
    inductance = winding_inductance_h(design)
    base = design.volts_per_turn**2 / (design.rating_va / design.phases)
    windings = {
        w.name: own for w, own in zip(design.windings, np.eye(len(inductance)), strict=True)
    }
    terminals = {terminal.name: design.senses(terminal.name) for terminal in design.terminals}
    result = {}
    # Where a terminal has a winding's name, the terminal's value stands: it is the nameplate's.
    for circuits in (windings, terminals):
        per_turn = {k: s / turns for k, s in circuits.items() if (turns := s @ design.turns)}
        for a, b in combinations(per_turn, 2):
            currents = per_turn[a] - per_turn[b]
            reactance = 2 * math.pi * design.frequency_hz * (currents @ inductance @ currents)
            result[f"{a}-{b}"] = float(100 * reactance / base)
    return result
