"""The inputs that a model was trained on."""

from dataclasses import dataclass

import numpy as np

from ampturn.results import Array

_SLACK = 1e-6
"""Share of an input's range, for values that were rounded on their way through a file."""
_THIN = 1e-3


@dataclass(frozen=True, eq=False)
class Domain:
    """Each input's range, and the linear ties that held among the inputs in every case.

    Balanced currents are such a tie: unbalanced ones are new to the model, though each is in range.
    """

    low: Array
    high: Array
    ties: Array
    """(inputs, ties)"""
    limits: Array
    """(2, inputs + ties): the least and greatest that is accepted."""

    @classmethod
    def of(cls, inputs: Array) -> Domain:
        low, high = inputs.min(axis=0), inputs.max(axis=0)
        ties = _ties(inputs)
        tied = inputs @ ties
        slack = _SLACK * np.where(high > low, high - low, np.abs(high)) + 1e-7 * np.abs(high)
        least = np.r_[low - slack, tied.min(axis=0) - _THIN]
        return cls(
            low, high, ties, np.array([least, np.r_[high + slack, tied.max(axis=0) + _THIN]])
        )

    def inside(self, inputs: Array) -> Array:
        """(samples, inputs + ties): whether each range and each tie is kept."""
        values = np.concatenate([inputs, inputs @ self.ties], axis=1) if self.ties.size else inputs
        return (values >= self.limits[0]) & (values <= self.limits[1])


def _ties(inputs: Array) -> Array:
    span = np.ptp(inputs, axis=0)
    varied = span > 0
    unit = (inputs - inputs.mean(axis=0))[:, varied] / span[varied]
    directions = np.linalg.eigh(unit.T @ unit)[1]
    thin = directions[:, np.ptp(unit @ directions, axis=0) < _THIN]
    ties = np.zeros((len(span), thin.shape[1]))
    ties[varied] = thin / span[varied, None]
    return ties
