"""The network of a fault inside a winding.

In place of the lines into a fault, each limb has the branch of the shorted turns. Its current
counts in the sense of its leg, and adds to the leg's in those turns.
"""

import math
from functools import cached_property

import numpy as np

from ampturn.circuit.connections import Connections
from ampturn.circuit.fault_case import Fault
from ampturn.circuit.fault_network import Network, NoFaultCurrentError, Stage
from ampturn.circuit.shorted_turns import ShortedTurns
from ampturn.results import Array


class InternalNetwork(Network):
    """`inductance_h` is that of `ShortedTurns.inductance_h`, and `fault` is resolved."""

    def __init__(
        self,
        shorted: ShortedTurns,
        inductance_h: Array,
        fault: Fault,
        wiring: Connections | None = None,
    ) -> None:
        design, side = shorted.design, fault.side
        self._lay_out(wiring or Connections(design), fault)
        self.shorted, branch = shorted, self.fault_lines
        self.inductance_h = inductance_h
        self.faulted = fault.lines(design.phases)
        self._net += shorted.net_turns / self.wiring.main_turns(side) * branch
        if fault.to_earth and design.terminal(side).connection != "star":
            # With no star point, the bridged turns start at a line.
            self.lines[self.wiring.part(side)] += self._ends @ branch

        unit = self._coils_ohm(
            np.vstack([self.coils, branch]), shorted.resistance_ohm, inductance_h
        )
        arc = complex(fault.r_ohm, fault.x_ohm) * branch.T @ branch
        self.ohm = unit + arc + self._systems_ohm() + self._earthing_ohm()
        if design.core.type == "three-limb" and not self._has_path():
            self.unbalanced = True
            open_ohm = fault.open_zero_ratio * self._short_circuit_ohm(unit)
            self.ohm += 1j * open_ohm * self._net.T @ self._net

    def first_stage(self) -> Stage:
        self._require_path()
        return self.stage(self.faulted, 0.0, self.before)

    @cached_property
    def steady(self) -> Array:
        """(branches,): the first stage's phasors alone, which is all that a search needs."""
        self._require_path()
        return self._steady(self._loops(self.faulted), self.ohm, self._load)

    @cached_property
    def neutrals(self) -> dict[str, Array]:
        """(branches,) by a terminal of each star point: the current from that point to earth."""
        design, rows = self.design, {}
        own = set(design.terminal(self.fault.side).windings)
        for terminal, row in self.wiring.star_points:
            rows[terminal.name] = row @ self.legs
            if self.fault.to_earth and own & set(terminal.windings):
                rows[terminal.name] += self._polarity * self.fault_lines.sum(axis=0)
        return rows

    @property
    def _polarity(self) -> float:
        """-1 for a star whose clock number reverses its legs."""
        return float(self.wiring.incidence(self.fault.side)[:, 0].sum())

    @property
    def _ends(self) -> Array:
        """(lines, limbs): -1 at the line by which each leg's current leaves a delta."""
        return np.minimum(self.wiring.incidence(self.fault.side), 0)

    def _earthing_ohm(self) -> Array:
        ohm = np.zeros((self.coils.shape[1],) * 2, complex)
        for name, row in self.neutrals.items():
            terminal = self.design.terminal(name)
            ohm += complex(terminal.neutral_r_ohm, terminal.neutral_x_ohm) * np.outer(row, row)
        return ohm

    def _short_circuit_ohm(self, unit_ohm: Array) -> float:
        """The reactance from the side to the nearest other terminal, per ampere of the side."""
        design, wiring, side = self.design, self.wiring, self.fault.side
        others = [t.name for t in design.terminals if t.name != side]
        if not others:
            return 0.0
        first_legs = {name: self.legs[wiring.part(name)][0] for name in (side, *others)}
        ratios = {name: wiring.main_turns(side) / wiring.main_turns(name) for name in others}
        opposed = (first_legs[side] - ratios[name] * first_legs[name] for name in others)
        return min(float(currents @ unit_ohm.imag @ currents) for currents in opposed)

    def _nodes(self) -> Array:
        """Kirchhoff's law at each line and at each floating star point."""
        floating = [row for t, row in self.neutrals.items() if not self.design.terminal(t).earthed]
        return np.vstack([self.lines - self.systems, *floating])

    def _has_path(self) -> bool:
        return bool(np.abs(self.fault_lines @ self._loops(self.faulted)).max(initial=0) > 1e-9)

    def _require_path(self) -> None:
        if self._has_path():
            return
        design, fault = self.design, self.fault
        start = f"A {fault.type} fault in {fault.side} of this {design.vector_group} unit"
        is_earthed = design.terminal(fault.side).earthed or (
            fault.side in (fault.fed_from or ()) and fault.system_zero_ratio < math.inf
        )
        if fault.to_earth and not is_earthed:
            raise NoFaultCurrentError(
                f"{start} draws no short-circuit current, because {fault.side} is not earthed. "
                f"Count an earthed system on {fault.side} among those that feed the fault."
            )
        raise NoFaultCurrentError(
            f"{start} is not modelled on its {design.core.type} core: no winding can balance the "
            "ampere-turns of one limb, so only the saturation of the others lets a current flow. "
            "Feed it from an earthed star, if the unit has one."
        )

    @cached_property
    def _load(self) -> Array:
        """(branches,): one set of currents that supplies the load, from the other feeds alone."""
        design, fault = self.design, self.fault
        if not (fault.load_pu and fault.load_on):
            return np.zeros(self.coils.shape[1], complex)
        peak_a = math.sqrt(2 / design.phases) * design.rating_va / design.voltage_v(fault.load_on)
        phasors = self.wiring.line_phasors(fault.load_on) / self.wiring.line_phasors(fault.side)[0]
        drawn_a = fault.load_pu * peak_a * np.exp(-1j * math.acos(fault.power_factor)) * phasors
        rows = self._constraints((), self._load_feeds)
        wanted = np.zeros(len(rows), complex)
        wanted[self.wiring.part(fault.load_on)] = -drawn_a
        return np.linalg.pinv(rows, rcond=1e-9) @ wanted

    @property
    def _load_feeds(self) -> set[str]:
        return {name for name in self.fault.fed_from or () if name != self.fault.load_on}

    @cached_property
    def _sources_v(self) -> Array:
        """A system on the loaded terminal has that terminal's voltage, so the load still passes."""
        sources_v, fault = super()._sources_v, self.fault
        if not (fault.load_pu and fault.load_on and fault.load_on in (fault.fed_from or ())):
            return sources_v
        through = self._loops((), self._load_feeds)
        drive = through.T @ (sources_v - self.ohm @ self._load)
        loaded_a = self._load + through @ np.linalg.solve(through.T @ self.ohm @ through, drive)
        loops, system = self._loops(()), self.systems[self.wiring.part(fault.load_on)]
        missing_v = loops.T @ (self.ohm @ loaded_a - sources_v)
        return sources_v + np.linalg.pinv(loops.T @ system.T, rcond=1e-9) @ missing_v @ system
