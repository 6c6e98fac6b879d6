"""A short circuit as a linear R-L network, solved in closed form.

Its *branches* are the terminals' legs, then the lines of the systems behind them, then the lines
into the fault, then the loops among parallel paths. The core is ideal: each limb's ampere-turns
sum to zero. A phasor P stands for Im(P·exp(jωt)), and its size is the peak.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ampturn.circuit.connections import Connections, null_space
from ampturn.circuit.fault_case import Fault
from ampturn.circuit.standards import standard_x_over_r
from ampturn.design.model import Design
from ampturn.errors import InputError
from ampturn.results import Array

# An infinite bus on the faulted side is the limit of a system this many times the unit's rating.
_INFINITE_PU = 1e7


class NoFaultCurrentError(InputError):
    """The connections leave no path for this fault's current."""


@dataclass(frozen=True, eq=False)
class Stage:
    """Complex currents from `start_s` on. For a closing angle α, take Im(value·exp(jα))."""

    start_s: float
    omega: float
    steady: Array
    """(currents,) phasors."""
    decay_per_s: Array
    """(modes,)"""
    offsets: Array
    """(modes, currents) at the start."""

    def at(self, times_s: Array, derivative: int = 0) -> Array:
        """(samples, currents)"""
        wave = (1j * self.omega) ** derivative * np.exp(1j * self.omega * times_s)
        fading = np.exp(-np.outer(times_s - self.start_s, self.decay_per_s))
        fading *= (-self.decay_per_s) ** derivative
        return np.outer(wave, self.steady) + fading @ self.offsets

    def integral(self, time_s: float) -> Array:
        """(currents,): their integral from the start."""
        span_s = time_s - self.start_s
        swing = np.exp(1j * self.omega * time_s) - np.exp(1j * self.omega * self.start_s)
        rate = np.maximum(self.decay_per_s, 1e-9)
        return (
            self.steady * swing / (1j * self.omega) - np.expm1(-rate * span_s) / rate @ self.offsets
        )

    def mapped(self, matrix: Array) -> Stage:
        """The currents `matrix` · these."""
        return replace(self, steady=matrix @ self.steady, offsets=self.offsets @ matrix.T)


class Network:
    """The unit and its systems, for a resolved fault. The side's phase A has angle zero."""

    def __init__(self, design: Design, inductance_h: Array, fault: Fault) -> None:
        if fault.is_internal:
            raise InputError(f"A {fault.type} fault takes internal_fault_currents, or run_fault.")
        self._lay_out(wiring := Connections(design), fault)
        unit = self._coils_ohm(self.coils, np.diag(design.path_ohm), inductance_h)
        self.unit_ohm = self._seen_from_fault(unit)
        """Per phase at the side, with its feeds shorted."""
        added = complex(fault.r_ohm, fault.x_ohm) * self.side_lines.T @ self.side_lines
        # A given X/R is that of the whole loop. A standard's is that of the unit and its systems.
        within, beyond = (added, 0) if fault.x_over_r else (0, added)
        neutral = self.legs.T @ wiring.neutral_ohm @ self.legs
        self.ohm = self._scaled(unit + self._systems_ohm() + within) + beyond + neutral
        self.loop_ohm = self._seen_from_fault(self.ohm)
        """Per phase of the whole loop through the unit."""
        if fault.to_earth and design.core.type == "three-limb" and not self._earths():
            self.unbalanced = True
            self.unbalanced = self._earths()
            self.ohm += 1j * fault.open_zero_ratio * self.unit_ohm.imag * self._net.T @ self._net

    def _lay_out(self, wiring: Connections, fault: Fault) -> None:
        """Number the branches, and give the currents of coils and lines in terms of theirs."""
        design = wiring.design
        self.design, self.wiring, self.fault = design, wiring, fault
        self.omega = 2 * math.pi * design.frequency_hz
        sizes = np.cumsum([wiring.legs, wiring.legs, design.phases, wiring.circulating.shape[1]])
        self.legs, self.systems, self.fault_lines, circulating = np.split(
            np.eye(sizes[-1]), sizes[:-1]
        )
        self._outer = int(sizes[2])
        """How many branches come before those loops."""
        self.coils = wiring.coil_from_leg @ self.legs + wiring.circulating @ circulating
        """(coils, branches)"""
        self.lines = wiring.line_from_leg @ self.legs
        """(lines, branches)"""
        self.side_lines = self.lines[wiring.part(fault.side)]
        self._net = wiring.limb_ampere_turns @ self.coils / wiring.main_turns(fault.side)
        self._net[:, self._outer :] = 0  # It is only rounding.
        self.unbalanced = False
        """Whether zero-sequence ampere-turns drive flux through the air."""

    @cached_property
    def before(self) -> Stage:
        """The steady state without the fault."""
        steady = self._load  # With no load nothing flows, as the sources suit the turns.
        if self.fault.load_pu:
            steady = self._steady(self._loops(()), self.ohm, self._load)
        return Stage(0.0, self.omega, steady, np.empty(0), np.empty((0, len(steady))))

    def stage(self, lines: Collection[int], start_s: float, previous: Stage) -> Stage:
        """What follows `previous` once `lines` are the faulted ones. Each loop keeps its flux."""
        loops = self._loops(lines)
        steady = self._steady(loops, self.ohm, self._load)
        ohm = loops.T @ self.ohm @ loops
        root = np.linalg.inv(np.linalg.cholesky(ohm.imag))
        rates, shapes = np.linalg.eigh(root @ ohm.real @ root.T)
        modes = (loops @ root.T @ shapes).T
        jump = previous.at(np.array([start_s]))[0] - steady * np.exp(1j * self.omega * start_s)
        offsets = (modes @ self.ohm.imag @ jump)[:, None] * modes
        return Stage(start_s, self.omega, steady, np.maximum(rates, 0) * self.omega, offsets)

    def first_stage(self) -> Stage:
        """The fault, from t = 0."""
        stage = self.stage(self.fault.lines(self.design.phases), 0.0, self.before)
        change = self.side_lines @ (stage.steady - self.before.steady)
        if np.abs(change).max() < 1e-9 * abs(self._side_peak_v / self.loop_ohm):
            side = self.design.terminal(self.fault.side)
            why = "no winding can balance a zero sequence" if side.earthed else "it is not earthed"
            raise NoFaultCurrentError(
                f"A {self.fault.type} fault on {side.name} of this {self.design.vector_group} unit "
                f"draws no short-circuit current through it, because {why}. Use another type, or "
                f"count an earthed system on {side.name} among those that feed the fault."
            )
        return stage

    def side_linkage_wb(self, first: Stage, time_s: float) -> Array:
        """Complex (phases,): the flux linkage of the faulted side's main windings, from no load.

        The side's own voltage holds the ampere-turns in balance. So round each loop that may upset
        them, it is what the sources leave after the branches' drops, and it integrates to this.
        """
        wiring, side = self.wiring, self.fault.side
        leg_v = wiring.incidence(side).T @ self.systems[wiring.part(side)] @ self._sources_v
        main_v = leg_v * wiring.main_turns(side) / self.design.leg_turns(side)
        loops = null_space(self._constraints(self.fault.lines(self.design.phases), balanced=False))
        source_wb = self._sources_v * (np.exp(1j * self.omega * time_s) - 1) / (1j * self.omega)
        drop_wb = self.ohm.real @ first.integral(time_s)
        drop_wb += self.ohm.imag / self.omega @ first.at(np.array([time_s]))[0]
        change_wb = np.linalg.pinv((self._net @ loops).T, 1e-9) @ loops.T @ (source_wb - drop_wb)
        return main_v / (1j * self.omega) + change_wb

    def system_va(self, terminal: str) -> float:
        """Short-circuit power of the system behind a terminal."""
        return self.fault.system_va(self.design, terminal)

    @property
    def _side_peak_v(self) -> float:
        to_neutral = math.sqrt(2 / self.design.phases)
        return self.fault.voltage_pu * self.design.voltage_v(self.fault.side) * to_neutral

    @cached_property
    def _sources_v(self) -> Array:
        """(branches,): in the ratio of the turns, so that nothing flows at no load."""
        design, wiring, side = self.design, self.wiring, self.fault.side

        def turns(name: str) -> float:
            delta = design.terminal(name).connection == "delta"
            return design.terminal_turns(name) / (math.sqrt(3) if delta else 1)

        per_turn = self._side_peak_v / turns(side) / wiring.line_phasors(side)[0]
        lines = [per_turn * turns(t.name) * wiring.line_phasors(t.name) for t in design.terminals]
        return np.concatenate(lines) @ self.systems

    @cached_property
    def _load(self) -> Array:
        """(branches,): one set of currents that supplies the load."""
        design, fault = self.design, self.fault
        peak = math.sqrt(2 / design.phases) * design.rating_va / design.voltage_v(fault.side)
        phasors = self.wiring.line_phasors(fault.side)
        drawn = fault.load_pu * peak * np.exp(-1j * math.acos(fault.power_factor)) * phasors
        rows = self._constraints(())
        wanted = np.zeros(len(rows), complex)
        wanted[self.wiring.part(fault.side)] = -drawn / phasors[0]
        return np.linalg.pinv(rows, rcond=1e-9) @ wanted if fault.load_pu else rows.T @ wanted

    def _steady(self, loops: Array, ohm: Array, load: Array) -> Array:
        drive = loops.T @ (self._sources_v - ohm @ load)
        return load + loops @ np.linalg.solve(loops.T @ ohm @ loops, drive)

    def _constraints(
        self, lines: Collection[int], feeds: Collection[str] | None = None, balanced: bool = True
    ) -> Array:
        """Rows of branch currents that are zero; Kirchhoff's law on each line comes first."""
        design, wiring, fault = self.design, self.wiring, self.fault
        feeds = fault.fed_from or () if feeds is None else feeds
        rows = [self._nodes()]
        if balanced:
            rows.append(np.diff(self._net, axis=0) if self.unbalanced else self._net)
        rows.append(np.delete(self.fault_lines, list(lines), axis=0))
        if design.phases == 3 and not (fault.to_earth or fault.is_internal):
            rows.append(self.fault_lines.sum(axis=0))
        for t in design.terminals:
            system = self.systems[wiring.part(t.name)]
            if t.name not in feeds:
                rows.append(system)
            elif design.phases == 3 and fault.system_zero_ratio == math.inf:
                rows.append(system.sum(axis=0))
        return np.vstack(rows)

    def _nodes(self) -> Array:
        """Kirchhoff's law at each line and at each floating star point."""
        nodes = self.lines - self.systems
        nodes[self.wiring.part(self.fault.side)] += self.fault_lines
        every_pole = {t.name: range(self.design.phases) for t in self.design.terminals}
        return np.vstack([nodes, self.wiring.constraints(every_pole) @ self.legs])

    def _loops(self, lines: Collection[int], feeds: Collection[str] | None = None) -> Array:
        """Those among parallel paths are always free, so only the others need finding."""
        outer = null_space(self._constraints(lines, feeds)[:, : self._outer])
        inner = np.eye(self.coils.shape[1])[:, self._outer :]
        return np.hstack([np.pad(outer, ((0, inner.shape[1]), (0, 0))), inner])

    def _earths(self) -> bool:
        """Whether a zero-sequence current can flow in the side's lines."""
        return bool(np.abs(self.side_lines.sum(axis=0) @ self._loops(range(3))).max() > 1e-9)

    def _seen_from_fault(self, ohm: Array) -> complex:
        """In the positive sequence; or in the zero one, where only its own side's system feeds."""
        feeds, lines = set(self.fault.fed_from or ()) - {self.fault.side}, range(self.design.phases)
        loops = self._loops(lines, feeds) if feeds else self._earthing_loops()
        currents = self._steady(loops, ohm, np.zeros(len(ohm)))
        return complex(self._side_peak_v / (self.side_lines[0] @ -currents))

    def _earthing_loops(self) -> Array:
        """Those of a fault from line A to earth that return through the unit alone."""
        loops, side = self._loops([0]), self.fault.side
        loops = loops @ null_space(self.systems[self.wiring.part(side)].sum(axis=0)[None] @ loops)
        if np.abs(self.side_lines[0] @ loops).max(initial=0) < 1e-9:
            raise NoFaultCurrentError(
                f"No other terminal feeds a fault on {side}, and no winding can balance the zero "
                "sequence of its own system. Name a terminal that feeds it."
            )
        return loops

    def _coils_ohm(self, coils: Array, resistance_ohm: Array, inductance_h: Array) -> Array:
        """(branches, branches). Cancelling net ampere-turns removes the magnetising inductance."""
        per_limb = np.eye(self.design.phases)
        balanced = coils.copy()
        balanced[: len(self.coils)] -= self.wiring.main_coils(self.fault.side) @ self._net
        reactance = balanced.T @ np.kron(self.omega * inductance_h, per_limb) @ balanced
        resistance = coils.T @ np.kron(resistance_ohm, per_limb) @ coils
        return self.fault.impedance_factor * (resistance + 1j * reactance)

    def _systems_ohm(self) -> Array:
        design, fault = self.design, self.fault
        ohm = np.zeros((self.coils.shape[1],) * 2, complex)
        sequences = np.eye(design.phases)
        if design.phases == 3 and fault.system_zero_ratio < math.inf:
            sequences += (fault.system_zero_ratio - 1) / 3
        angle = np.exp(1j * math.atan(fault.system_x_over_r))
        for name in fault.fed_from or ():
            most_va = _INFINITE_PU * design.rating_va if name == fault.side else math.inf
            size = design.terminal(name).voltage_v ** 2 / min(self.system_va(name), most_va)
            system = self.systems[self.wiring.part(name)]
            ohm += size * angle * system.T @ sequences @ system
        return ohm

    def _scaled(self, ohm: Array) -> Array:
        """`ohm`, changed to meet the whole loop's R and X or its X/R, if the fault gives them."""
        if not ((fault := self.fault).x_over_r or fault.standard or fault.loop_x_ohm):
            return ohm
        own = self._seen_from_fault(ohm)
        if (x_over_r := self._x_over_r(own)) is not None:
            # What circulates among parallel paths keeps their own resistance.
            circulating = ohm.real - self._without_loops(ohm.real)
            shape = circulating + self._without_loops(ohm.imag) / x_over_r + 1j * ohm.imag
            return shape * abs(own / self._seen_from_fault(shape))
        if fault.loop_r_ohm is None or fault.loop_x_ohm is None:
            return ohm
        wanted = complex(fault.loop_r_ohm, fault.loop_x_ohm)
        # Shrink the unit only as far as leaves nothing negative to add.
        r_share = min(1, wanted.real / own.real) if own.real > 0 else 1
        ohm = r_share * ohm.real + 1j * min(1, wanted.imag / own.imag) * ohm.imag
        return ohm + (wanted - self._seen_from_fault(ohm)) * self.side_lines.T @ self.side_lines

    def _x_over_r(self, loop_ohm: complex) -> float | None:
        """That which the fault or its standard gives the loop; None if its parts decide."""
        fault, unit = self.fault, self.unit_ohm
        if fault.x_over_r or not fault.standard or fault.loop_x_ohm:
            return fault.x_over_r
        own, whole = (z.imag / max(z.real, 1e-9 * z.imag) for z in (unit, loop_ohm))
        return standard_x_over_r(fault.standard, self.design, own, whole)

    def _without_loops(self, matrix: Array) -> Array:
        """The Schur complement of the loops among parallel paths, with zeros in their place."""
        inner = slice(self._outer, None)
        return matrix - matrix[:, inner] @ np.linalg.pinv(matrix[inner, inner]) @ matrix[inner]
