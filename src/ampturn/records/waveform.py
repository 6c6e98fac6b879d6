"""Recorded samples as a waveform: peaks between the samples, and measures of each cycle."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ampturn.errors import InputError
from ampturn.records.record import MIN_SAMPLES_PER_CYCLE
from ampturn.results import Array

PER_CYCLE = 128
"""Points a cycle after resampling. A peak of stress falls at most 0.06 % short between them."""
MAX_CYCLES = 40_000

_WINDOWS_PER_CYCLE = 8
_BLOCK = 2**14


def resample(
    time_s: Array, values: Array, skew_s: Array, frequency_hz: float
) -> tuple[Array, Array]:
    """Put (samples, channels) on an even grid, wherever every channel holds a waveform.

    Missing values are NaN. A hole of up to a quarter of a cycle is crossed like any other interval
    between samples; longer ones, and slow stretches, are left out of the grid.
    """
    cycles = time_s * frequency_hz
    present = ~np.isnan(values)
    grid = _grid([cycles] if present.all() else [cycles[known] for known in present.T])
    if not len(grid):
        return grid, values[:0]
    if present.all() and np.ptp(skew_s) * frequency_hz < 1e-3:
        return grid / frequency_hz, _between(cycles, values, grid)
    columns = [
        _between(cycles[known] + skew * frequency_hz, column[known, None], grid)
        for column, known, skew in zip(values.T, present.T, skew_s - skew_s.min(), strict=True)
    ]
    return grid / frequency_hz, np.hstack(columns)


def system_frequency(time_s: Array, values: Array, stated_hz: float) -> float:
    """The stated frequency, unless the currents are clearly of a 50 Hz or a 60 Hz system."""
    crest_s = time_s[np.nan_to_num(np.abs(values)).max(axis=1).argmax()]
    near = np.abs(time_s - crest_s) < 0.1
    options = np.array([stated_hz, 50, 60])
    spectrum = np.exp(2j * np.pi * options[:, None] * time_s[near]) @ np.nan_to_num(values[near])
    strength = np.linalg.norm(spectrum, axis=1) * [1.5, 1, 1]
    # Noise has a strongest frequency too, but little of its energy lies there.
    is_clear = strength.max() ** 2 > 0.05 * near.sum() * np.nansum(values[near] ** 2)
    return float(options[strength.argmax()]) if is_clear else stated_hz


def _grid(channels: list[Array]) -> Array:
    """Even points, in cycles, over each stretch that all channels sample closely enough."""
    stretches = [_stretches(cycles) for cycles in channels]
    edges = np.concatenate([np.concatenate(pair) for pair in stretches])
    steps = np.concatenate([np.repeat([1, -1], len(starts)) for starts, _ in stretches])
    order = np.argsort(edges, kind="stable")
    inside = np.flatnonzero(np.cumsum(steps[order]) == len(channels))
    starts, lengths = edges[order][inside], np.diff(edges[order])[inside]
    if lengths.sum() > MAX_CYCLES:
        raise InputError(
            f"The record holds {lengths.sum():.0f} cycles; the limit is {MAX_CYCLES}. "
            "Check its unit of time, or feed it to the streaming monitor."
        )
    counts = (lengths * PER_CYCLE + 1e-6).astype(int) + 1
    within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.repeat(starts, counts) + within / PER_CYCLE


def _stretches(cycles: Array) -> tuple[Array, Array]:
    close = np.diff(cycles) <= 1 / MIN_SAMPLES_PER_CYCLE
    changes = np.diff(close.astype(int), prepend=0, append=0)
    first, last = np.flatnonzero(changes > 0), np.flatnonzero(changes < 0)
    return cycles[first[last - first > 2]], cycles[last[last - first > 2]]


def _between(cycles: Array, values: Array, grid: Array) -> Array:
    """Interpolate through four neighbours with a sinusoid plus a ramp: a fault current's own shape.

    Unlike a polynomial, this loses no peak even at four samples a cycle.
    """
    close = np.append(np.diff(cycles) <= 1 / MIN_SAMPLES_PER_CYCLE, [False, False])
    left = np.clip(np.searchsorted(cycles, grid, "right") - 1, 0, len(cycles) - 2)
    left -= ~close[left] & close[left - 1]
    first = _stencils(cycles, values, close)[left]
    blocks = (slice(start, start + _BLOCK) for start in range(0, len(grid), _BLOCK))
    return np.concatenate([_through_four(cycles, values, first[b], grid[b]) for b in blocks])


def _through_four(cycles: Array, values: Array, first: Array, grid: Array) -> Array:
    nodes = first + np.arange(4)[:, None]
    angle = 2 * np.pi * (cycles[nodes] - grid)
    # Weights that reproduce 1 and t: the chord of the middle pair, plus two second differences.
    gaps, zero = np.diff(angle, axis=0), np.zeros(len(grid))
    chord = np.stack([zero, angle[2], -angle[1], zero]) / gaps[1]
    g0, g1, g2 = 1 / gaps
    bends = np.stack([g0, -g0 - g1, g1, zero]), np.stack([zero, g1, -g1 - g2, g2])
    # Their shares are set so that the cosine and sine come out right too.
    versine, sine = 2 * np.sin(angle / 2) ** 2, np.sin(angle) - angle
    (a, b, p), (c, d, q) = (
        [np.einsum("kn,kn->n", weights, wave) for weights in (*bends, chord)]
        for wave in (versine, sine)
    )
    weights = chord + (bends[0] * (b * q - d * p) + bends[1] * (c * p - a * q)) / (a * d - b * c)
    return np.einsum("kn,knc->nc", weights, values.take(nodes, axis=0))


def _stencils(cycles: Array, values: Array, close: Array) -> Array:
    """For each interval, the first of its four neighbours.

    They lie evenly round it, unless that takes in a gap, or a step that would ring.
    """
    steps = np.diff(cycles)
    slopes = np.diff(values, axis=0) / steps[:, None]
    bend = slopes[:-2] - 2 * np.cos(2 * np.pi * steps[1:-1, None]) * slopes[1:-1] + slopes[2:]
    rough = np.sqrt(np.einsum("nc,nc->n", bend, bend)) * steps[1:-1]
    rough[~(close[:-4] & close[1:-3] & close[2:-2])] = np.inf
    rough = np.pad(rough, 2, constant_values=np.inf)
    handicap = 0.003 * np.abs(values).max()
    options = np.stack([rough[1:-1], 4 * rough[:-2] + handicap, 4 * rough[2:] + handicap])
    shift = np.array([-1, -2, 0])[options.argmin(axis=0)]
    return np.clip(np.arange(len(steps)) + shift, 0, len(cycles) - 4)


@cache
def _basis() -> tuple[Array, Array]:
    """An orthonormal basis of one cycle, and the map from it to the fundamental's phasor."""
    angle = 2 * np.pi * np.arange(PER_CYCLE) / PER_CYCLE
    waves = [wave(order * angle) for order in (1, 3, 5, 7, 2, 4) for wave in (np.cos, np.sin)]
    q, r = np.linalg.qr(np.column_stack([np.ones(PER_CYCLE), angle - angle.mean(), *waves]))
    cosine, sine = np.linalg.inv(r[:4, :4])[2:]
    return q.T / np.sqrt(PER_CYCLE), (cosine - 1j * sine) * np.sqrt(PER_CYCLE)


@dataclass(frozen=True, eq=False)
class Windows:
    """Overlapping windows of one cycle, none across a gap. Arrays are (windows, channels)."""

    start: Array
    rms: Array
    mean: Array
    phasor: Array
    """The fundamental's complex peak value, as seen from the window's start."""
    distortion: Array
    """RMS of all that is not a sinusoid on a decaying offset."""
    even: Array
    """RMS of the second and fourth harmonics, beyond what such an offset has."""

    @classmethod
    def of(cls, values: Array, time_cycles: Array) -> Windows:
        basis, to_phasor = _basis()
        starts, parts, squares = [], [], []
        for shift in range(0, PER_CYCLE, PER_CYCLE // _WINDOWS_PER_CYCLE):
            count = max(len(values) - shift, 0) // PER_CYCLE
            cycles = values[shift : shift + count * PER_CYCLE].reshape(
                count, PER_CYCLE, values.shape[1]
            )
            starts.append(shift + PER_CYCLE * np.arange(count))
            parts.append(basis @ cycles)
            squares.append(np.einsum("wkc,wkc->wc", cycles, cycles) / PER_CYCLE)
        start = np.concatenate(starts)
        length = time_cycles[start + PER_CYCLE - 1] - time_cycles[start]
        order = np.argsort(start)
        order = order[length[order] < 1]
        part, square = np.concatenate(parts)[order], np.concatenate(squares)[order]
        return cls(
            start[order],
            np.sqrt(square),
            part[:, 0] * basis[0].sum(),
            np.einsum("k,wkc->wc", to_phasor, part[:, :4]),
            np.sqrt(np.maximum(square - (part[:, :4] ** 2).sum(axis=1), 0)),
            np.linalg.norm(part[:, -4:], axis=1),
        )

    @property
    def level(self) -> Array:
        """The highest channel's symmetrical RMS: (windows,). Across a step, the fit overshoots."""
        about_mean = np.sqrt(np.maximum(self.rms**2 - self.mean**2, 0))
        return np.minimum(np.abs(self.phasor) / np.sqrt(2), about_mean).max(axis=1)

    @property
    def swing(self) -> Array:
        """RMS of each window about its mean, over all channels: (windows,)."""
        return np.sqrt(np.maximum(self.rms**2 - self.mean**2, 0).sum(axis=1))

    @property
    def strong(self) -> Array:
        """Whether each window has at least half the energy of the strongest."""
        swing = self.swing
        return swing >= swing.max() / np.sqrt(2)

    def share(self, part: Array) -> Array:
        """`distortion` or `even` as a share of each window's swing."""
        return np.linalg.norm(part, axis=1) / np.maximum(self.swing, 1e-12)
