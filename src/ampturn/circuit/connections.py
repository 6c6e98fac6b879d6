"""Terminals to coils: the one set of connection matrices.

A *leg* is a terminal's main windings on one limb, in series with any that shift its phase. Legs
and lines run terminal by terminal, then phase by phase; coils run as in `results.Layout`. Line
currents flow into the transformer.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from ampturn.design.model import Design
from ampturn.design.parts import POSITIVE_SEQUENCE, Terminal
from ampturn.results import Array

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
        columns = [self.main_coils(t.name) for t in self.design.terminals]
        for t, coils in zip(self.design.terminals, columns, strict=True):
            if t.shifting:
                coils += np.kron(self.design.circuits(t.name)[1][:, None], t.shift_matrix)
        return np.hstack(columns)

    def main_coils(self, terminal: str) -> Array:
        """(coils, limbs): one ampere in the terminal's main windings on each limb."""
        return np.kron(self.design.circuits(terminal)[0][:, None], np.eye(self.phases))

    def main_turns(self, terminal: str) -> float:
        return float(self.design.circuits(terminal)[0] @ self.design.path_turns)

    @cached_property
    def circulating(self) -> Array:
        """(coils, loops): the currents among parallel paths, which reach no line."""
        return np.kron(self.design.loops, np.eye(self.phases))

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
        return np.kron(self.design.path_turns, np.eye(self.phases))

    @cached_property
    def neutral_ohm(self) -> Array:
        """(legs, legs): complex impedance that the star points' earthing adds to the legs."""
        matrix = np.zeros((self.legs, self.legs), complex)
        for t, row in self.star_points:
            matrix += complex(t.neutral_r_ohm, t.neutral_x_ohm) * np.outer(row, row)
        return matrix

    def constraints(self, closed: Mapping[str, Collection[int]]) -> Array:
        """(rows, legs): sums of leg currents that are zero when only the `closed` poles conduct."""
        is_open = np.ones(self.legs, bool)
        for name, poles in closed.items():
            is_open[self.part(name)][list(poles)] = False
        floating = [row for t, row in self.star_points if not t.earthed]
        return np.vstack([self.line_from_leg[is_open], *floating])

    def loops(self, closed: Mapping[str, Collection[int]]) -> Loops:
        """The loops when the `closed` poles of each terminal (0 for A) join an earthed system.

        Every delta has its circulating loop, and the loops among parallel paths come last.
        """
        legs = _whole_basis(null_space(self.constraints(closed)))
        coils = np.hstack([self.coil_from_leg @ legs, self.circulating])
        legs = np.pad(legs, ((0, 0), (0, self.circulating.shape[1])))
        lines, neutral = self.line_from_leg @ legs, legs.T @ self.neutral_ohm @ legs
        by_terminal = {t.name: lines[self.part(t.name)] for t in self.design.terminals}
        return Loops(coils, by_terminal, neutral.real, neutral.imag)

    def line_phasors(self, terminal: str) -> Array:
        """(phases,): unit phasors of the no-load line voltages; the highest terminal's A is 1."""
        own = self.design.terminal(terminal)
        lines = np.exp(-1j * np.pi / 6 * own.clock) * POSITIVE_SEQUENCE[: self.phases]
        if not self.design.is_shifting:
            return lines
        # A clock number is rounded, and a tap moves it. The turns give the exact angle.
        return lines * np.exp(-1j * self._mismatch(own, self.incidence(terminal)))

    @cached_property
    def star_points(self) -> list[tuple[Terminal, Array]]:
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
    def limb_phasor(self) -> complex:
        """Of limb A's voltage. A highest delta runs whichever way keeps a star's line a on it."""
        highest, *others = sorted(self.design.terminals, key=lambda t: -t.voltage_v)
        shift = np.angle(self.design.at_tap(0).leg_turns(highest.name)) if highest.shifting else 0
        if highest.connection != "delta":
            return np.exp(-1j * shift)
        star = next((t for t in others if t.connection == "star"), None)
        return np.exp(1j * np.pi / 6 * (-1 if star and star.clock % 6 == 1 else 1) - 1j * shift)

    def _mismatch(self, terminal: Terminal, incidence: Array) -> float:
        """The angle by which the clock number puts a leg's voltage ahead of that of its turns."""
        lines = np.exp(-1j * np.pi / 6 * terminal.clock) * POSITIVE_SEQUENCE
        induced = self.limb_phasor * self.design.leg_turns(terminal.name)
        return float(np.angle(incidence[:, 0] @ lines / induced))

    def _incidence(self, terminal: Terminal) -> Array:
        """The plainest way to join the legs that gives the terminal's clock number."""
        if self.phases == 1:
            return np.array([[-1.0 if terminal.clock else 1.0]])
        shapes = _DELTAS if terminal.connection == "delta" else (np.eye(3),)
        options = (
            sign * np.roll(shape, shift, axis=0) + 0.0
            for shift, sign, shape in product(range(3), (1, -1), shapes)
        )
        # They lie 60° apart.
        return next(m for m in options if abs(self._mismatch(terminal, m)) < np.pi / 6)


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
