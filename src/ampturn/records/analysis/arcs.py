"""The sinusoid that fits each short stretch of a current.

A saturating core or CT spoils only a part of each cycle. So the parts between tell what the whole
cycle cannot: how large a fault current is, and whether a differential current ever pauses.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ampturn.records.analysis.thresholds import SIGMAS
from ampturn.records.waveform import PER_CYCLE
from ampturn.results import Array

POINTS = 32
"""A cycle, after `thinned`."""
STRIDE = PER_CYCLE // POINTS
LENGTHS = (32, 16, 11, 8, 6, 4)
"""In points: from a whole cycle down to 45°, below which noise hides the curvature."""

_LEAST_SAMPLES = 4
"""One more than the fit has unknowns."""
_FASTEST_TAIL = 0.2
"""Per radian: how fast a CT's error dies away in the public record of an inrush."""


@dataclass(frozen=True)
class Sampling:
    """How good the recorded samples behind a waveform are."""

    per_cycle: float
    noise: Array
    """(channels,): the standard deviation of one sample."""

    def through(self, sums: Array) -> Sampling:
        """Of (channels, sums) of them."""
        return Sampling(self.per_cycle, np.sqrt(self.noise**2 @ sums**2))

    @property
    def lengths(self) -> list[int]:
        """Those of the arcs that hold enough samples."""
        least = _LEAST_SAMPLES * POINTS / self.per_cycle - 0.5
        return [length for length in LENGTHS if length >= least or length == POINTS]


@dataclass(frozen=True, eq=False)
class Arcs:
    """One for each point at which it can start. Arrays are (arcs, channels); NaN beside a hole."""

    phasor: Array
    """The complex peak value, as seen from the arc's middle."""
    offset: Array
    misfit: Array
    """RMS."""
    error: Array
    """The standard deviation of the phasor."""

    @classmethod
    def of(cls, points: Array, length: int, sampling: Sampling, has_tail: bool = False) -> Arcs:
        """With `has_tail`, a slope that a CT's fading error explains counts only as error."""
        basis, to_parts, spread, ramp = _basis(length)
        stretches = sliding_window_view(points.T, length, axis=1)
        along = stretches @ basis
        squares = np.einsum("cak,cak->ca", stretches, stretches)
        left = np.maximum(squares - np.einsum("cak,cak->ca", along, along), 0)
        misfit = np.sqrt(left / (length - basis.shape[1])).T
        offset, cosine, sine = (along @ to_parts).T
        tail: Array | float = 0.0
        if has_tail:
            steepest = -ramp * _FASTEST_TAIL * (offset + cosine)
            tail = np.clip(sine, np.minimum(steepest, 0), np.maximum(steepest, 0))
        # Points are means of several samples, or else several points share one.
        per_point = np.sqrt(POINTS / sampling.per_cycle)
        scatter = np.maximum(misfit * max(per_point, 1), sampling.noise * per_point)
        error = spread * scatter + np.abs(tail) / SIGMAS
        return cls(cosine - 1j * (sine - tail), offset, misfit, error)


def thinned(values: Array) -> Array:
    """(samples, channels) as means of `STRIDE` in a row."""
    count = len(values) // STRIDE * STRIDE
    return sum(values[k:count:STRIDE] for k in range(STRIDE)) / STRIDE  # type: ignore[return-value]


@cache
def _basis(length: int) -> tuple[Array, Array, float, float]:
    """An orthonormal basis; the map from it to offset, cosine and sine; the phasor's error for
    noise of 1; and the sine that a ramp of 1 a radian looks like."""
    angle = 2 * np.pi * (np.arange(length) - (length - 1) / 2) / POINTS
    shapes = [np.ones(length), np.cos(angle), np.sin(angle), *[angle] * (length == POINTS)]
    basis, triangle = np.linalg.qr(np.column_stack(shapes))
    to_parts = np.linalg.inv(triangle)[:3].T
    spread = np.linalg.norm(to_parts[:, 1:], axis=0).max()
    return basis, to_parts, float(spread), abs(float(angle @ basis @ to_parts[:, 2]))
