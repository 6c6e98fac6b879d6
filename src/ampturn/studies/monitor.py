"""Live use: blocks of line currents in; peaks, alarms and fatigue out, in bounded memory."""

import copy
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ampturn.circuit.fault_set import can_unbalance
from ampturn.circuit.zero_sequence import loops_among_deltas
from ampturn.design.parts import Tap
from ampturn.design.sharing import Sharing
from ampturn.errors import InputError
from ampturn.loads.case import Case
from ampturn.loads.envelope import Envelope
from ampturn.loads.evaluator import Evaluator
from ampturn.mechanics.fatigue import CurveChoice, Fatigue
from ampturn.records.analysis.balance import Balance
from ampturn.records.analysis.thresholds import FAULT_PU, RATIO_ERROR
from ampturn.results import Array, Layout
from ampturn.studies.unit import Unit, checked_design, fault_model, open_unit, twin_for
from ampturn.threads import one_thread
from ampturn.twin.carried_on import CarriedOn

MAX_ALARMS = 1000
"""The newest are kept."""
SAMPLES_PER_CYCLE = (32, 100_000)
"""At the least, a peak of stress falls at most 1 % short between samples."""

_BATCH = 8192
"""Samples wait until there are this many, since one costs as much to count as thousands."""
_HOLD_CYCLES = 3
_UNBALANCE_PU = 0.3

AlarmKind = Literal["stress", "unbalance", "extrapolated"]


@dataclass
class Alarm:
    """A spell above a level. It goes on growing until three quiet cycles have passed.

    stress: the largest hoop stress, in MPa.
    unbalance: the measured sides disagree, by `peak` times the rated current. That is inrush, an
        internal fault or a bad CT, and the stress shown is that of the larger side.
    extrapolated: the currents are `peak` times those up to which the twin's error was measured.
    """

    kind: AlarmKind
    start_s: float
    end_s: float
    peak: float


@dataclass(frozen=True, eq=False)
class _Totals:
    evaluator: Evaluator
    peaks: Envelope
    fatigue: Fatigue

    def copy(self) -> _Totals:
        return _Totals(self.evaluator.copy(), self.peaks.copy(), copy.deepcopy(self.fatigue))


class Monitor:
    """Follows a stream of line currents, in primary amperes counted into the unit.

    Its results do not depend on how the stream is cut into blocks. Without `alarm_mpa`, the stress
    alarm stands at the stress of twice the rated current.
    """

    def __init__(
        self,
        unit: Unit,
        sides: Sequence[str],
        rate_hz: float,
        *,
        model: str | None = None,
        tap: Tap | None = None,
        curve: CurveChoice = None,
        alarm_mpa: float | None = None,
    ) -> None:
        opened = open_unit(unit)
        design = checked_design(opened)
        design = design if tap is None else design.at_tap(tap)
        low, high = (count * design.frequency_hz for count in SAMPLES_PER_CYCLE)
        if not low <= rate_hz <= high:
            raise InputError(
                f"The rate is {rate_hz:g} Hz; it must be from {low:g} to {high:g} Hz. "
                "Replay slower samples as a record, which recovers the peaks between them."
            )
        self.sides, self.rate_hz = tuple(design.terminal(side).name for side in sides), rate_hz
        balance = _determined(Balance(design, self.sides))
        is_in_air = _has_open_zero_sequence(balance)
        self.twin = twin_for(opened, fault_model(opened, model, not is_in_air), design.tap)
        self._model = CarriedOn(self.twin)
        self._lines = Layout.of_lines(self.sides, design.phases)
        inductance_h = self.twin.winding_inductance_h
        self._sharing = Sharing(design, inductance_h, 1 / rate_hz, loops_among_deltas(design))
        self._to_coils = _coil_maps(balance, is_in_air)
        self._to_pu = 1 / balance.rated_a
        self._to_residual = balance.residual / balance.rated_a[:, None]
        self._is_redundant = not balance.unmeasured
        fatigue = Fatigue.of(design, curve)
        self._settled = _Totals(Evaluator(self._model), Envelope(design), fatigue)
        self._so_far: _Totals | None = None
        self.alarm_mpa = self._default_alarm_mpa(balance) if alarm_mpa is None else alarm_mpa
        if not self.alarm_mpa > 0:
            raise InputError(f"The alarm level is {alarm_mpa} MPa; it must be above 0.")

        self.samples = self._waiting = 0
        self.alarms: deque[Alarm] = deque(maxlen=MAX_ALARMS)
        self._latest: dict[str, Alarm] = {}
        self._highest: dict[str, float] = {}
        self._hold_s = (round(_HOLD_CYCLES * rate_hz / design.frequency_hz) + 0.5) / rate_hz
        self._buffer = np.empty((_BATCH, design.layout.coils))
        self._cycle = self._buffer[:0]

    def push(self, currents: Mapping[str, ArrayLike]) -> list[Alarm]:
        """Take the next (samples, phases) of every side. Returns the alarms that begin in them."""
        lines = self._lines.stack(currents)
        if len(currents) != len(self.sides):
            raise InputError(f"Each block needs the currents of {' and '.join(self.sides)}.")
        raised, self._so_far = [], None
        while len(lines):
            part, lines = lines[: _BATCH - self._waiting], lines[_BATCH - self._waiting :]
            raised += self._take(part)
            if self._waiting == _BATCH:
                self._add_waiting(self._settled)
                self._cycle, self._waiting = self._latest_cycle(), 0
        return sorted(raised, key=lambda alarm: alarm.start_s)

    @property
    def format(self) -> tuple[tuple[str, ...], float, Tap]:
        """The sides, the rate and the tap: what a stream must share to carry this one on."""
        return self.sides, self.rate_hz, self.twin.design.tap

    @property
    def peaks(self) -> Envelope:
        """The largest loads on every disk so far."""
        return self._totals().peaks

    @property
    def damage(self) -> dict[str, Array]:
        """Miner's sum so far, as (phases, disks) by winding."""
        return self.twin.layout.by_disk(self._totals().fatigue.damage)

    @property
    def hoop_stress_pa(self) -> dict[str, Array]:
        """Each disk's peak over the latest cycle, as (phases, disks) by winding."""
        still = np.zeros((1, self.twin.layout.coils))
        hoop = self._model.mean_loads(np.vstack([still, self._latest_cycle()]))[:, 0]
        worst = np.take_along_axis(hoop, np.abs(hoop).argmax(axis=0)[None], axis=0)[0]
        return self.twin.layout.by_disk(worst)

    def _take(self, lines: Array) -> list[Alarm]:
        coils = self._buffer[self._waiting : self._waiting + len(lines)]
        np.matmul(lines, self._to_coils[0], out=coils)
        raised = self._follow_larger_side(lines, coils) if self._is_redundant else []
        if self._sharing.is_needed:
            coils[:] = self._sharing.follow(coils)
        raised += self._watch_stress(coils)
        if (reach := self._model.reach_beyond(coils)) is not None:
            raised += self._watch("extrapolated", reach, reach > 1)
        self.samples += len(lines)
        self._waiting += len(lines)
        return raised

    def _watch_stress(self, coils: Array) -> list[Alarm]:
        """Each coil's most loaded disk tells when, and every disk then tells the peak."""
        stress_pa = np.abs(self._model.leading_hoop_pa(coils))
        if stress_pa.max() <= self.alarm_mpa * 1e6:
            return []
        stress_mpa = stress_pa.max(axis=1) / 1e6

        def peak_mpa(row: int) -> float:
            return float(np.abs(self._model.mean_loads(coils[[row]])[0, 0]).max() / 1e6)

        return self._watch("stress", stress_mpa, stress_mpa > self.alarm_mpa, peak_mpa)

    def _follow_larger_side(self, lines: Array, coils: Array) -> list[Alarm]:
        """Averaging would hide a large residual, so there the larger side is believed."""
        residual = np.abs(lines @ self._to_residual)
        if residual.max() <= _UNBALANCE_PU:
            return []
        residual, size = residual.max(axis=1), np.abs(lines * self._to_pu)
        is_off = residual > np.maximum(2 * RATIO_ERROR * size.max(axis=1), _UNBALANCE_PU)
        larger = size.argmax(axis=1) // self._lines.phases
        for side, to_coils in enumerate(self._to_coils[1:]):
            rows = is_off & (larger == side)
            coils[rows] = lines[rows] @ to_coils
        return self._watch("unbalance", residual, is_off)

    def _watch(
        self,
        kind: AlarmKind,
        values: Array,
        is_high: Array,
        exact: Callable[[int], float] | None = None,
    ) -> list[Alarm]:
        """Open or extend alarms. `exact` gives the peak at a row, where `values` only rank them."""
        if not is_high.any():
            return []
        rows = np.flatnonzero(is_high)
        times_s, raised = (self.samples + rows) / self.rate_hz, []
        for spell in np.split(
            np.arange(len(rows)), np.flatnonzero(np.diff(times_s) > self._hold_s) + 1
        ):
            start_s, alarm = float(times_s[spell[0]]), self._latest.get(kind)
            if alarm is None or start_s - alarm.end_s > self._hold_s:
                alarm = self._latest[kind] = Alarm(kind, start_s, start_s, 0.0)
                raised.append(alarm)
                self._highest[kind] = 0.0
            alarm.end_s = float(times_s[spell[-1]])
            row = rows[spell[values[rows[spell]].argmax()]]
            if values[row] > self._highest[kind]:
                self._highest[kind] = values[row]
                alarm.peak = exact(row) if exact else float(values[row])
        self.alarms.extend(raised)
        return raised

    def _totals(self) -> _Totals:
        """With the waiting samples. They go into a copy, so that looking changes no result."""
        if self._so_far is None:
            self._so_far = self._settled.copy()
            self._add_waiting(self._so_far)
        return self._so_far

    @one_thread()
    def _add_waiting(self, totals: _Totals) -> None:
        if not self._waiting:
            return
        design, coils = self.twin.design, self._buffer[: self._waiting]
        case, first = Case(design, "stream", self.twin.model), self.samples - self._waiting
        totals.evaluator.add_peaks(
            totals.peaks, coils, lambda k: case.at((first + k) / self.rate_hz)
        )
        totals.evaluator.add_fatigue(totals.fatigue, coils, self.rate_hz / design.frequency_hz)

    def _latest_cycle(self) -> Array:
        per_cycle = round(self.rate_hz / self.twin.design.frequency_hz)
        waiting = self._buffer[: self._waiting][-per_cycle:]
        return np.vstack([self._cycle, waiting])[-per_cycle:]

    def _default_alarm_mpa(self, balance: Balance) -> float:
        """Of the highest side's current, returned through the others."""
        angles = np.arange(24)[:, None] * np.pi / 12 - 2 * np.pi / 3 * np.arange(balance.phases)
        side = int(np.argmax([balance.terminals[k].voltage_v for k in balance.measured]))
        lines = np.zeros((len(angles), len(balance.rated_a)))
        lines[:, balance.columns[side]] = FAULT_PU * np.sqrt(2) * np.cos(angles)
        to_coils = self._to_coils[1 + side if self._is_redundant else 0]
        return float(
            np.abs(self._model.leading_hoop_pa(lines * balance.rated_a @ to_coils)).max() / 1e6
        )


def _determined(balance: Balance) -> Balance:
    """A stream has no room for cases, so its sides must determine the coil currents."""
    if not balance.measured or len(set(balance.measured)) < len(balance.measured):
        raise InputError("Name each measured side once.")
    if lacking := balance.hidden_stars or balance.unmeasured[1:]:
        raise InputError(
            f"The currents of {balance.names(balance.measured)} do not determine "
            f"those in the windings of {balance.design.name}. Stream "
            f"{balance.names(lacking)} too."
        )
    return balance


def _has_open_zero_sequence(balance: Balance) -> bool:
    """Whether a measured star can take a zero sequence that no other winding can return."""
    earthed = [terminal for terminal in balance.terminals if terminal.is_earthed_star]
    return can_unbalance(balance.design) and balance.sees_earth and len(earthed) == 1


def _coil_maps(balance: Balance, keeps_zero_sequence: bool) -> list[Array]:
    """(lines, coils) matrices: the usual one, then one that believes each side in turn."""
    through = next(iter(balance.unmeasured), None)
    measured = balance.ampere_turns(np.diag(1 / balance.rated_a))
    everyone = np.arange(len(balance.terminals))
    believers = [1.0 * (everyone != k) for k in balance.measured if through is None]
    maps = []
    for weights in (None, *believers):
        flows = balance.balanced(measured, through, balance.zero_carriers(through)[0], weights)
        if keeps_zero_sequence:
            flows += balance.zero_sequence(measured - flows)
        maps.append(balance.coil_currents_a(flows))
    return maps
