"""The currents of a short circuit, at any instant.

A three-phase fault on a two-winding unit follows Equations 10 and 11 of "Prediction of Stress in
Power Transformer Winding Conductors Using Artificial Neural Networks: Hyperparameter Analysis".
Those count current out of the faulted side, so its coil currents here have the opposite sign.
"""

import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ampturn.circuit.fault_case import Fault
from ampturn.circuit.fault_network import Network, Stage
from ampturn.circuit.fault_notes import assumptions
from ampturn.design.model import Design
from ampturn.results import PHASES, Array

__all__ = ["Fault", "FaultCurrents"]

_SCAN_PER_CYCLE = 24
_SCAN_CHUNK = 8192


class FaultCurrents:
    """The currents of `fault`, which starts at t = 0.

    `inductance_h` is one phase's (paths, paths) matrix at the design's tap.
    """

    def __init__(self, design: Design, inductance_h: Array, fault: Fault) -> None:
        self._start(Network(design, inductance_h, fault.resolved(design)))

    def _start(self, network: Network) -> None:
        self.design, self.fault, self.network = network.design, network.fault, network
        self._period_s = 1 / self.design.frequency_hz
        self._first = network.first_stage()

    @cached_property
    def angle_deg(self) -> float:
        """The inception angle: as given, or else the one with the highest peak on the side."""
        if self.fault.angle_deg is not None:
            return self.fault.angle_deg
        stage, times = self._first.mapped(self._leading_rows()), self._steps(0, self._period_s, 200)
        highest = np.abs(stage.at(times)).max(axis=0)
        leg = np.argmax(highest > (1 - 1e-9) * highest.max())
        for _ in range(3):
            values = stage.at(times)[:, leg]
            best = int(np.abs(values).argmax())
            times = np.linspace(times[max(best - 1, 0)], times[min(best + 1, 200)], 201)
        return round(90 - math.degrees(np.angle(values[best])), 2) % 180

    @property
    def is_balanced(self) -> bool:
        """Whether the ampere-turns sum to zero on every limb."""
        return not self.network.unbalanced

    @property
    def duration_s(self) -> float:
        """Until the last shot ends."""
        return self.shots_s[-1][1]

    @property
    def shots_s(self) -> list[tuple[float, float]]:
        """Start and end of each time that the fault is fed."""
        return self._history[1]

    @property
    def assumptions(self) -> list[str]:
        """What these currents take for granted, in sentences."""
        return assumptions(self.network, self.angle_deg)

    @property
    def steady_rms_a(self) -> Array:
        """(coils,): the symmetrical RMS currents, once the offsets have died away."""
        return np.abs(self.network.coils @ self._first.steady) / math.sqrt(2)

    def steady_line_rms_a(self, terminal: str) -> Array:
        """(phases,): the same in a terminal's lines."""
        lines = self.network.lines[self.network.wiring.part(terminal)]
        return np.abs(lines @ self._first.steady) / math.sqrt(2)

    def coil_currents(self, times_s: ArrayLike) -> Array:
        """(samples, coils) in amperes. Before t = 0 they are the load's."""
        return self._sample(self.network.coils, times_s)

    def winding_currents(self, times_s: ArrayLike) -> dict[str, Array]:
        """By winding, as a solver or a twin takes them: (samples, phases), or by path too."""
        return self.design.layout.unstack(self.coil_currents(times_s))

    def line_currents(self, terminal: str, times_s: ArrayLike) -> Array:
        """(samples, phases) in amperes, into the terminal."""
        return self._sample(self.network.lines[self.network.wiring.part(terminal)], times_s)

    def at_every_angle(self, times_s: Array) -> Array:
        """Complex (samples, coils) of the first shot. Im(this·exp(jα)) flows at angle α."""
        return self._first.mapped(self.network.coils).at(times_s)

    def side_linkage_wb(self, time_s: float) -> Array:
        """Complex (phases,) in the same way: the flux linkage of the side's main windings."""
        return self.network.side_linkage_wb(self._first, time_s)

    def times_s(self, per_cycle: int = 48, until_s: float = math.inf) -> Array:
        """Even steps through each shot, and every extreme, so that no peak falls between them."""
        even = [self._steps(start, end, per_cycle) for start, end in self._shots_until(until_s)]
        return self._merged([*even, self.extreme_times_s(until_s)])

    def extreme_times_s(self, until_s: float = math.inf) -> Array:
        """The instants at which some coil's current has a maximum or a minimum."""
        rows, found = self._crest_rows(), []
        for start, end in self._shots_until(until_s):
            scan = self._steps(start, end, _SCAN_PER_CYCLE)
            for k in range(0, len(scan) - 1, _SCAN_CHUNK):
                found.append(self._zeros(rows, scan[k : k + _SCAN_CHUNK + 1], derivative=1))
        return self._merged(found)

    def paper_times_s(self) -> tuple[Array, Array]:
        """The stress paper's sampling, each 60°, and the phase (0 for A) that it reads at each."""
        steps = np.arange(1, int(6 * self.fault.cycles) + 1)
        return steps * self._period_s / 6, -steps % self.design.phases

    def _leading_rows(self) -> Array:
        """The currents whose highest peak decides the worst angle."""
        legs = self.network.legs[self.network.wiring.part(self.fault.side)]
        is_symmetrical = self.fault.type == "three-phase" and self.design.phases == 3
        return legs[[PHASES.index(self.fault.phase)]] if is_symmetrical else legs

    def _crest_rows(self) -> Array:
        """The currents whose extremes are sampled."""
        coils, rms_a = self.design.crest_coils, self.steady_rms_a
        return self.network.coils[coils[rms_a[coils] > 1e-9 * rms_a.max()]]

    @cached_property
    def _history(self) -> tuple[list[Stage], list[tuple[float, float]]]:
        """Every stage in turn, and the shots. A breaker clears each line at a current zero."""
        network, period = self.network, self._period_s
        lines = self.fault.lines(self.design.phases)
        stages, shots = [self._first], []
        for pause in self.fault.dead_times_s:
            start, closed = stages[-1].start_s, list(lines)
            now = start + self.fault.cycles * period
            while closed:
                now, line = self._next_zero(stages[-1], closed, now)
                closed.remove(line)
                stages.append(network.stage(closed, now, stages[-1]))
            shots.append((start, now))
            stages.append(network.stage(lines, round((now + pause) / period) * period, stages[-1]))
        start = stages[-1].start_s
        return stages, [*shots, (start, start + self.fault.cycles * period)]

    def _shots_until(self, until_s: float) -> list[tuple[float, float]]:
        return [(start, min(end, until_s)) for start, end in self.shots_s if start < until_s]

    def _next_zero(self, stage: Stage, lines: list[int], after_s: float) -> tuple[float, int]:
        """When, and in which of the fault's lines, the current next passes or nears zero."""
        times = self._steps(after_s, after_s + self._period_s, 3600)
        size = np.abs((stage.mapped(self.network.fault_lines[lines]).at(times) * self._turn).imag)
        near = size <= max(size.min(), 1e-3 * size.max())
        sample, line = np.argwhere(near)[0]
        return float(times[sample]), lines[line]

    @cached_property
    def _turn(self) -> complex:
        return complex(np.exp(1j * math.radians(self.angle_deg)))

    def _sample(self, rows: Array, times_s: ArrayLike, derivative: int = 0) -> Array:
        times = np.atleast_1d(np.asarray(times_s, dtype=float))
        stages = [self.network.before, *self._history[0]]
        which = np.searchsorted([stage.start_s for stage in stages[1:]], times, side="right")
        values = np.empty((len(times), len(rows)))
        for k in np.flatnonzero(np.bincount(which)):
            chosen = which == k
            values[chosen] = (
                stages[k].mapped(rows).at(times[chosen], derivative) * self._turn
            ).imag
        return values

    def _zeros(self, rows: Array, scan_s: Array, derivative: int) -> Array:
        """Where the rows' derivative changes sign between the instants of `scan_s`."""
        values = self._sample(rows, scan_s, derivative)
        step, row = np.nonzero(values[:-1] * values[1:] < 0)
        low, high = scan_s[step], scan_s[step + 1]
        times = low + (high - low) * values[step, row] / (values[step, row] - values[step + 1, row])
        own = np.arange(len(row)), row
        slope = self._sample(rows, times, derivative + 1)[own]
        value = self._sample(rows, times, derivative)[own]
        newton = np.divide(value, slope, out=np.zeros_like(value), where=slope != 0)
        return np.clip(times - newton, low, high)

    def _steps(self, start_s: float, end_s: float, per_cycle: int) -> Array:
        count = math.ceil((end_s - start_s) / self._period_s * per_cycle - 1e-9)
        return np.linspace(start_s, end_s, count + 1)

    def _merged(self, parts: list[Array]) -> Array:
        times = np.sort(np.concatenate(parts))
        return times[np.diff(times, prepend=-np.inf) > 1e-6 * self._period_s]
