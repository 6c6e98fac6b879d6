"""Terminals to coils: the one set of connection matrices.

A *leg* is a terminal's windings on one limb, in series. Legs and lines run terminal by terminal,
then phase by phase; coils run as in `results.Layout`. Line currents flow into the transformer.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from ampturn.design.model import Design
from ampturn.design.parts import Terminal
from ampturn.results import Array

POSITIVE_SEQUENCE = np.exp(-2j * np.pi / 3 * np.arange(3))
"""Phasors of phases A, B and C."""

_NEXT = np.roll(np.eye(3), 1, axis=0)
_DELTAS = (np.eye(3) - _NEXT, np.eye(3) - _NEXT.T)


@dataclass(frozen=True, eq=False)
class Loops:
    """Independent currents that the connections allow. Each column is one ampere in a loop."""

    coil_currents: Array
    """(coils, loops). Its transpose sums coil voltages or flux linkages round each loop."""
    line_currents: dict[str, Array]
    """(phases, loops) by terminal. Its transpose turns line voltages to earth into the loops'."""
    neutral_r_ohm: Array
    """(loops, loops), of the impedances between star points and earth."""
    neutral_x_ohm: Array


class Connections:
    """How a design's coils are joined, at its tap.

    >>> from ampturn.design import load_design
    >>> Connections(load_design("31mva")).incidence("LV")[0].tolist()  # YNd1: line a
    [1.0, 0.0, -1.0]
    """

    def __init__(self, design: Design) -> None:
        self.design = design
        self.phases = design.phases
        self.legs = self.phases * len(design.terminals)

    def part(self, terminal: str) -> slice:
        """Where a terminal sits among the legs, and among the lines."""
        start = self.phases * self.design.terminals.index(self.design.terminal(terminal))
        return slice(start, start + self.phases)

    def incidence(self, terminal: str) -> Array:
        """(lines, legs) of one terminal. Its transpose turns line voltages into leg voltages."""
        return self.line_from_leg[self.part(terminal), self.part(terminal)]

    @cached_property
    def coil_from_leg(self) -> Array:
        """(coils, legs): coil currents per ampere in each leg."""
        senses = np.column_stack([self.design.senses(t.name) for t in self.design.terminals])
        return np.kron(senses, np.eye(self.phases))

    @cached_property
    def line_from_leg(self) -> Array:
        """(lines, legs): line currents per ampere in each leg."""
        matrix = np.zeros((self.legs, self.legs))
        for t in self.design.terminals:
            matrix[self.part(t.name), self.part(t.name)] = self._incidence(t)
        return matrix

    @cached_property
    def limb_ampere_turns(self) -> Array:
        """(phases, coils): each limb's net ampere-turns per ampere in each coil."""
        return np.kron(self.design.turns, np.eye(self.phases))

    @cached_property
    def neutral_ohm(self) -> Array:
        """(legs, legs): complex impedance that the star points' earthing adds to the legs."""
        matrix = np.zeros((self.legs, self.legs), complex)
        for t, row in self._star_points:
            matrix += complex(t.neutral_r_ohm, t.neutral_x_ohm) * np.outer(row, row)
        return matrix

    def constraints(self, closed: Mapping[str, Collection[int]]) -> Array:
        """(rows, legs): sums of leg currents that are zero when only the `closed` poles conduct."""
        is_open = np.ones(self.legs, bool)
        for name, poles in closed.items():
            is_open[self.part(name)][list(poles)] = False
        floating = [row for t, row in self._star_points if not t.earthed]
        return np.vstack([self.line_from_leg[is_open], *floating])

    def loops(self, closed: Mapping[str, Collection[int]]) -> Loops:
        """The loops when the `closed` poles of each terminal (0 for A) join an earthed system.

        Every delta has its circulating loop. The entries are small whole numbers.
        """
        legs = _whole_basis(null_space(self.constraints(closed)))
        lines, neutral = self.line_from_leg @ legs, legs.T @ self.neutral_ohm @ legs
        by_terminal = {t.name: lines[self.part(t.name)] for t in self.design.terminals}
        return Loops(self.coil_from_leg @ legs, by_terminal, neutral.real, neutral.imag)

    def line_phasors(self, terminal: str) -> Array:
        """(phases,): unit phasors of the no-load line voltages; the highest terminal's A is 1."""
        lag = np.exp(-1j * np.pi / 6 * self.design.terminal(terminal).clock)
        return lag * POSITIVE_SEQUENCE[: self.phases]

    @cached_property
    def _star_points(self) -> list[tuple[Terminal, Array]]:
        """A terminal of each star point, and the sum of leg currents that leaves the point."""
        stars = [t for t in self.design.terminals if t.connection == "star"]
        points = []
        for t in stars:
            joined = [other for other in stars if set(other.windings) & set(t.windings)]
            if joined[0] is t:
                rows = [self.line_from_leg[self.part(other.name)].sum(axis=0) for other in joined]
                points.append((t, np.sum(rows, axis=0)))
        return points

    @cached_property
    def _limb_phasor(self) -> complex:
        """Of limb A's voltage. A highest delta runs whichever way keeps a star's line a on it."""
        by_voltage = sorted(self.design.terminals, key=lambda t: -t.voltage_v)
        if by_voltage[0].connection != "delta":
            return 1.0
        star = next((t for t in by_voltage if t.connection == "star"), None)
        return np.exp(1j * np.pi / 6 * (-1 if star and star.clock % 6 == 1 else 1))

    def _incidence(self, terminal: Terminal) -> Array:
        """The plainest way to join the legs that gives the terminal's clock number."""
        if self.phases == 1:
            return np.array([[-1.0 if terminal.clock else 1.0]])
        shapes = _DELTAS if terminal.connection == "delta" else (np.eye(3),)
        options = [
            sign * np.roll(shape, shift, axis=0) + 0.0
            for shift, sign, shape in product(range(3), (1, -1), shapes)
        ]
        lines = self.line_phasors(terminal.name)
        return next(m for m in options if abs(np.angle(m[:, 0] @ lines / self._limb_phasor)) < 0.1)


def null_space(rows: Array) -> Array:
    """Orthonormal columns that `rows`, of size near 1, map to zero.

    SciPy has this too, but importing it would add half to the time of a fault on a saved twin.
    """
    if not rows.size:
        return np.eye(rows.shape[1])
    _, sizes, directions = np.linalg.svd(rows)
    return directions[np.count_nonzero(sizes > 1e-9) :].T


def _whole_basis(columns: Array) -> Array:
    """The same space, with one column for each of the first legs whose currents are free."""
    free: list[int] = []
    for leg in range(len(columns) if columns.size else 0):
        if np.linalg.matrix_rank(columns[[*free, leg]], tol=1e-9) > len(free):
            free.append(leg)
    return (columns @ np.linalg.inv(columns[free])).round(9) + 0.0
