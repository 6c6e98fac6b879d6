"""Measured line currents as ampere-turns, and the ways to bring those into balance.

Line currents are per unit of each side's rated RMS current, and ampere-turns per unit of a leg's
at that current. An array of ampere-turns is (samples, parts, limbs). The parts are the terminals,
and then for each zigzag the zero sequence of its two halves, which its own part leaves out.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from ampturn.circuit.connections import Connections
from ampturn.design.model import Design
from ampturn.errors import InputError
from ampturn.results import Array


def rated_line_current_a(design: Design, terminal: str) -> float:
    """RMS, at the unit's rating."""
    return design.rating_va / (math.sqrt(design.phases) * design.voltage_v(terminal))


class Balance:
    """What the line currents of some `sides` say about all of a design's terminals."""

    def __init__(self, design: Design, sides: Sequence[str]) -> None:
        self.design, self.phases, self.terminals = design, design.phases, design.terminals
        self.measured = [self.terminals.index(design.terminal(side)) for side in sides]
        if buried := [self.name(k) for k in self.measured if self.terminals[k].buried]:
            raise InputError(f"{buried[0]} is buried, so it has no line currents to measure.")
        everything = range(len(self.terminals))
        self.unmeasured = [
            k for k in everything if k not in self.measured and not self.terminals[k].buried
        ]
        self.deltas = [k for k in everything if self.terminals[k].connection == "delta"]
        zigzags = [k for k in everything if self.terminals[k].shape == "zigzag"]
        self.halves = {k: len(everything) + 2 * n + np.arange(2) for n, k in enumerate(zigzags)}
        """By zigzag, the parts of its halves."""
        stars = [k for k in everything if self.terminals[k].connection == "star"]
        self.stars = [k for k in self.measured if k in stars and k not in zigzags]
        self.earthed_unmeasured = [k for k in self.unmeasured if self.terminals[k].is_earthed_star]
        self.sees_earth = any(self.terminals[k].earthed for k in self.stars)
        self.hidden_stars = [
            k for k in self.unmeasured if k in zigzags and self.terminals[k].earthed
        ]
        self.hidden_stars += self.earthed_unmeasured if self.deltas or not self.sees_earth else []
        """Those whose zero sequence can flow without showing in the measured lines."""
        self.rated_a = np.repeat([rated_line_current_a(design, s) for s in sides], self.phases)
        self._zero = np.full((3, 3), 1 / 3) if self.phases == 3 else np.zeros((1, 1))

        self._base = design.rating_va / self.phases / design.leg_voltage_v(self.name(0))
        self._base *= design.terminal_turns(self.name(0))
        self._wiring = wiring = Connections(design)
        self._from_legs = [self._parts_per_ampere(k) for k in everything]
        self._to_coils = self._coils_per_part()
        self._from_lines = (
            np.concatenate(
                [
                    np.tensordot(np.linalg.pinv(wiring.incidence(self.name(k)), 1e-9).T, own, 1)
                    for k, own in ((k, self._from_legs[k]) for k in self.measured)
                ]
                or [self._from_legs[0][:0]]
            )
            * self.rated_a[:, None, None]
        )

    def _parts_per_ampere(self, terminal: int) -> Array:
        """(legs, parts, limbs): the ampere-turns of one ampere in each of a terminal's legs."""
        wiring, name = self._wiring, self.name(terminal)
        parts = np.zeros((self.phases, len(self.terminals) + 2 * len(self.halves), self.phases))
        net = (wiring.limb_ampere_turns @ wiring.coil_from_leg[:, wiring.part(name)]).T
        parts[:, terminal] = net
        if terminal in self.halves:
            main = wiring.main_turns(name) * self._zero
            parts[:, terminal] -= self.zero_sequence(net)
            parts[:, self.halves[terminal]] = np.stack([main, self.zero_sequence(net) - main], 1)
        return parts / self._base

    def _coils_per_part(self) -> Array:
        """(parts × limbs, coils)"""
        wiring = self._wiring
        coils = np.zeros((*self._from_legs[0].shape[1:], self.design.layout.coils))
        for k, terminal in enumerate(self.terminals):
            legs = wiring.coil_from_leg[:, wiring.part(terminal.name)].T
            coils[k] = self.leg_currents_a(k, np.eye(self.phases)) @ legs
            if k in self.halves:
                per_main_turn = self._zero * self._base / wiring.main_turns(terminal.name)
                coils[self.halves[k][0]] = per_main_turn @ legs
                # A CT's error can leave a zero sequence in its own part, which must still balance.
                coils[k] += per_main_turn @ wiring.main_coils(terminal.name).T
        return coils.reshape(-1, coils.shape[-1])

    def leg_currents_a(self, terminal: int, own_part: Array) -> Array:
        """(samples, legs) from a terminal's (samples, limbs)."""
        return own_part @ np.linalg.pinv(self._from_legs[terminal][:, terminal], 1e-9)

    def of_legs(self, terminal: int, leg_currents_a: Array) -> Array:
        """The ampere-turns of (samples, legs) in a terminal."""
        return np.tensordot(leg_currents_a, self._from_legs[terminal], 1)

    def name(self, terminal: int) -> str:
        return self.terminals[terminal].name

    def names(self, terminals: Sequence[int]) -> str:
        return " and ".join(map(self.name, terminals))

    @cached_property
    def channel_names(self) -> list[str]:
        return [f"{self.name(k)} {phase}" for k in self.measured for phase in "ABC"[: self.phases]]

    def lines_named(self, channels: Iterable[int]) -> str:
        return ", ".join(self.channel_names[channel] for channel in channels)

    @property
    def columns(self) -> Array:
        """(sides, phases): where each side's lines are among the channels."""
        return np.arange(len(self.rated_a)).reshape(-1, self.phases)

    def ampere_turns(self, lines: Array) -> Array:
        """Of the measured terminals, with nothing circulating in a delta; 0 for the others."""
        return np.tensordot(lines, self._from_lines, 1)

    def coil_currents_a(self, ampere_turns: Array) -> Array:
        return ampere_turns.reshape(len(ampere_turns), -1) @ self._to_coils

    def zero_sequence(self, limbs: Array) -> Array:
        return limbs @ self._zero

    @cached_property
    def residual(self) -> Array:
        """(channels, limbs): the net ampere-turns, less the zero sequence that a delta may hide."""
        net = self._from_lines.sum(axis=1)
        return net - self.zero_sequence(net)

    @cached_property
    def pairs(self) -> Array:
        """(channels, pairs): the differential between limbs A and B, B and C, and C and A."""
        residual = self.residual
        return (residual - np.roll(residual, -1, 1)) / math.sqrt(3) if self.phases > 1 else residual

    @cached_property
    def line_sums(self) -> Array:
        """(channels, sums): those of `checks` that take in one side alone."""
        sides = np.abs(self.checks).reshape(len(self.measured), self.phases, -1).sum(axis=1) > 1e-9
        return self.checks[:, sides.sum(axis=0) == 1]

    @cached_property
    def checks(self) -> Array:
        """(channels, checks): sums of the channels that are 0 in a through-fault with sound CTs."""
        sums = [np.isin(self.columns.ravel(), lines)[:, None] / 3 for lines in self.columns]
        is_alone = len(self.measured) == 1
        checks = [np.zeros((len(self.rated_a), 1)) if is_alone else self.residual]
        for k, line_sum in zip(self.measured, sums, strict=True):
            floats = self.terminals[k].connection == "star" and not self.terminals[k].earthed
            if k in self.deltas or (floats and (is_alone or k in self.halves)):
                checks.append(line_sum)
        alike = len({self.terminals[k].earthed for k in self.stars}) == 1
        if len(self.stars) > 1 and alike and not self.deltas + self.earthed_unmeasured:
            checks.append(self.zero_sequence(self._from_lines.sum(axis=1))[:, :1])
        return np.hstack(checks)

    def restored(self, lines: Array, lost: Array, sums: Array) -> tuple[Array, Array]:
        """`lines` with the `lost` channels such that some `sums` vanish; and which those decide.

        Of the others, what the sums leave open is 0.
        """
        known = np.where(lost, 0, lines)
        inverse = np.linalg.pinv(sums[lost], 1e-9)
        known[:, lost] = -known @ sums @ inverse
        is_decided = np.zeros(len(lost), bool)
        is_decided[lost] = np.diag(sums[lost] @ inverse) > 1 - 1e-6
        return known, is_decided

    def zero_carriers(self, through: int | None) -> list[int | None]:
        """Each terminal that could balance the measured zero sequence; None for the measured.

        The first delta stands for all, since their impedances tell how they share it.
        """
        carriers = self.deltas[:1] + (self.earthed_unmeasured if through is not None else [])
        return [*carriers] or [through]

    def balanced(
        self,
        ampere_turns: Array,
        through: int | None,
        zero: int | None,
        weights: Array | None = None,
    ) -> Array:
        """Ampere-turns that sum to 0 on every limb.

        The net goes to the terminal `through`, and its zero sequence to `zero`. For None, it is
        taken off the measured sides in proportion to `weights`, as an error of their CTs.
        """
        net = ampere_turns.sum(axis=1)
        common = self.zero_sequence(net)
        weights = np.ones(len(self.terminals)) if weights is None else weights + 1e-30
        result = ampere_turns.copy()
        for part, takers in (
            (net - common, self.measured if through is None else [through]),
            (common, (self.stars or self.measured) if zero is None else [zero]),
        ):
            for k in takers:
                result[:, k] -= part * (weights[k] / weights[takers].sum())
        return result
