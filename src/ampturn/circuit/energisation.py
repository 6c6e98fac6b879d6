"""Energise a transformer: closings in, waveforms out.

The steel's curve is single-valued, so residual flux needs a stand-in for the magnetisation that
holds it: a constant *holding* current that flows in no wire. Each limb loses it when its pole
closes, and from then on follows the curve from its residual flux.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ampturn.circuit.energisation_steps import Magnetics, Stretch, integrate
from ampturn.circuit.energisation_supply import Supply
from ampturn.errors import InputError, check_range
from ampturn.results import Array, Layout

MAX_CYCLES = 2000
TOLERANCE = 1e-5
_ROWS_AT_ONCE = 4096
_NEIGHBOURS: Array = np.array([-1, 0, 1])


@dataclass(frozen=True)
class Closing:
    """Phase A's source, to neutral, is V·sin(ωt + angle). Each pole closes at t = its delay."""

    angle_deg: float
    residual_flux_pu: tuple[float, ...]
    """Of each limb, per unit of the rated peak flux linkage."""
    pole_delays_s: tuple[float, ...] | None = None


@dataclass(frozen=True, eq=False)
class Waveforms:
    """A run at rising times. Coil arrays are (samples, coils), which a `Layout` splits."""

    time_s: Array
    coil_currents_a: Array
    states: Array
    """What the model's `link` found."""
    induced_v: Array
    """dλ/dt of each coil."""
    line_currents_a: Array
    """(samples, phases), into the energised terminal."""
    holding_a: Array
    """Flows in no wire. Add it to the coil currents to find the field."""

    @property
    def coil_linkage_wb(self) -> Array:
        return self.states[:, : self.coil_currents_a.shape[1]]

    def by_winding(self, layout: Layout) -> tuple[dict[str, Array], ...]:
        """Each winding's current, flux linkage and induced voltage, as (samples, phases)."""
        sums = map(layout.by_winding, (self.coil_linkage_wb, self.induced_v))
        return layout.winding_currents(self.coil_currents_a), *sums

    def rows(self, rows: Array | slice) -> Waveforms:
        return Waveforms(*(values[rows] for values in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Run:
    """A batch of closings that share their pole delays, to be read at any time up to `end_s`."""

    model: Magnetics
    supply: Supply
    end_s: float
    held_states: Array
    """Of each closing, until current can flow."""
    holding_a: Array
    stretches: tuple[Stretch, ...]

    @property
    def step_times_s(self) -> Array:
        return np.unique(np.concatenate([[0, self.end_s], *(s.time_s for s in self.stretches)]))

    def at(self, rows: Array, time_s: Array, voltages: bool = False) -> Waveforms:
        """The closings `rows`, each at its own time. Voltages are 0 unless asked for."""
        states, holding = self.held_states[rows], self.holding_a[rows]
        currents, induced = np.zeros((2, *holding.shape))
        lines = np.zeros((len(rows), self.supply.design.phases))
        owner = np.searchsorted([s.time_s[0] for s in self.stretches], time_s, "right") - 1
        for k, stretch in enumerate(self.stretches):
            net, own = stretch.network, np.flatnonzero(owner == k)
            for part in (own[j : j + _ROWS_AT_ONCE] for j in range(0, len(own), _ROWS_AT_ONCE)):
                loops, states[part] = stretch.at(self.model, rows[part], time_s[part])
                currents[part], lines[part] = loops @ net.wires.T, loops @ net.lines.T
                holding[part] = net.holding_a[rows[part]] + loops @ (net.paths - net.wires).T
                if voltages:
                    slopes = self.model.slopes(
                        net.paths, currents[part] + holding[part], states[part]
                    )
                    left = net.source(rows[part], time_s[part]) - loops @ net.resistance_ohm
                    rates = np.linalg.solve(net.paths.T @ slopes + net.series_h, left[..., None])
                    induced[part] = (slopes @ rates)[..., 0]
        return Waveforms(time_s, currents, states, induced, lines, holding)

    def peak_times_s(self, coils: Array) -> Array:
        """(closings, coils): when each of `coils` carries its largest current."""
        times, count = self.step_times_s, len(self.holding_a)
        rows = np.repeat(np.arange(count), len(times))
        sizes = np.abs(self.at(rows, np.tile(times, count)).coil_currents_a[:, coils])
        sizes = sizes.reshape(count, len(times), -1).transpose(0, 2, 1).reshape(-1, len(times))
        # Steps can flatter one of two near-equal peaks, so the best two are both refined.
        padded = np.pad(sizes, ((0, 0), (1, 1)))
        summits = np.where((sizes >= padded[:, :-2]) & (sizes > padded[:, 2:]), sizes, 0)
        best = np.argsort(-summits, axis=1, kind="stable")[:, :2]
        heights = np.take_along_axis(summits, best, axis=1)
        series, rank = np.nonzero((heights >= 0.7 * heights[:, :1]) & (heights > 0))
        around = np.clip(best[series, rank][:, None] + _NEIGHBOURS, 0, len(times) - 1)
        found = self._climb(
            series // len(coils),
            coils[series % len(coils)],
            times[around],
            sizes[series[:, None], around],
        )
        peak_times, peaks = np.zeros((2, *best.shape))
        peak_times[series, rank], peaks[series, rank] = found
        return peak_times[np.arange(len(peaks)), peaks.argmax(axis=1)].reshape(count, -1)

    def crest_times_s(self) -> Array:
        """When the coils of the first closing peak."""
        return np.unique(self.peak_times_s(self.supply.design.crest_coils)[0])

    def waveforms(self, samples_per_cycle: int) -> Waveforms:
        """The first closing at equal intervals, at the integrator's steps and at its peaks."""
        cycles = self.end_s * self.supply.design.frequency_hz
        grid = np.linspace(0, self.end_s, round(cycles * samples_per_cycle) + 1)
        times = np.unique(np.concatenate([grid, self.step_times_s, self.crest_times_s()]))
        times = times[np.diff(times, append=np.inf) > 1e-7 / self.supply.omega]
        return self.at(np.zeros(len(times), int), times, voltages=True)

    def _climb(self, rows: Array, coils: Array, times: Array, sizes: Array) -> tuple[Array, Array]:
        """Narrow brackets of three samples on to their peaks, by parabolas."""
        for _ in range(4):
            (a, b, c), (fa, fb, fc) = times.T, sizes.T
            left, right = (b - a) * (fb - fc), (c - b) * (fb - fa)
            shift = ((c - b) * right - (b - a) * left) / np.maximum(2 * (left + right), 1e-300)
            # Where the parabola adds nothing, as at the end of a run, halve the wider side.
            wider = np.where(c - b > b - a, c - b, a - b) / 2
            new = b + np.where(
                np.abs(shift) > 0.02 * (c - a), shift, wider * np.where(left + right > 0, 0.2, 1)
            )
            size = np.abs(self.at(rows, new).coil_currents_a[np.arange(len(new)), coils])
            order = np.argsort(np.column_stack([times, new]), axis=1, kind="stable")
            times = np.take_along_axis(np.column_stack([times, new]), order, axis=1)
            sizes = np.take_along_axis(np.column_stack([sizes, size]), order, axis=1)
            keep = np.clip(sizes.argmax(axis=1)[:, None] + _NEIGHBOURS, 0, 3)
            times, sizes = (np.take_along_axis(v, keep, axis=1) for v in (times, sizes))
        return times[:, 1], sizes[:, 1]


def check_run(supply: Supply, angle_deg: float, delays_s: Sequence[float], cycles: float) -> None:
    check_range("The closing angle", angle_deg, -720, 720, "degrees")
    check_range("The run", cycles, 0.1, MAX_CYCLES, "cycles")
    last = max(delays_s) * supply.design.frequency_hz
    if last and last + 1 > cycles * (1 + 1e-9):
        raise InputError(
            f"The last pole closes after {last:.3g} cycles, so a run of {cycles:g} could miss its "
            f"peak. Run at least {math.ceil(last + 1)} cycles."
        )


def energise(
    model: Magnetics, supply: Supply, closing: Closing, cycles: float, tolerance: float = TOLERANCE
) -> Run:
    """Step one closing through `cycles` cycles from t = 0."""
    check_run(supply, closing.angle_deg, supply.pole_delays(closing.pole_delays_s), cycles)
    residual = np.array([supply.residual_flux(closing.residual_flux_pu)])
    angle = np.array([closing.angle_deg], dtype=float)
    return run_closings(model, supply, angle, residual, closing.pole_delays_s, cycles, tolerance)


def run_closings(
    model: Magnetics,
    supply: Supply,
    angle_deg: Array,
    residual_flux_pu: Array,
    pole_delays_s: Sequence[float] | None,
    cycles: float,
    tolerance: float = TOLERANCE,
) -> Run:
    """Step (closings,) angles and (closings, phases) residual fluxes together."""
    delays, end_s = np.array(supply.pole_delays(pole_delays_s)), cycles / supply.design.frequency_hz
    legs, phases = supply.legs, supply.design.phases
    residual_wb = residual_flux_pu * supply.rated_flux_linkage_wb
    currents = np.zeros((len(angle_deg), len(legs)))
    held, held_states = model.link(legs, np.zeros((phases, phases)), residual_wb, currents, None)
    holding, states, stretches = held @ legs.T, held_states, []
    for span in pairwise(np.unique([*delays[delays < end_s], end_s]).tolist()):
        net = supply.network(np.flatnonzero(delays <= span[0]).tolist(), angle_deg, holding)
        if net is not None:
            start = states[:, : len(legs)] @ net.paths
            start += currents @ np.linalg.pinv(net.paths).T @ net.series_h
            stretches.append(integrate(model, net, span, start, states, tolerance))
            currents = stretches[-1].loop_currents_a[-1] @ net.paths.T
            states = stretches[-1].states[-1]
    return Run(model, supply, end_s, held_states, holding, tuple(stretches))
