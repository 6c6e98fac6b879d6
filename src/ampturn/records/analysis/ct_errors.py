"""The errors of unsaturated CTs, learnt from the part of a record in which the unit is sound.

They are a Bayesian linear fit to the load, and to a fault's start. Each CT may be off in ratio and
in angle, so its current and that current's derivative are the regressors.
"""

import numpy as np

from ampturn.records.analysis.arcs import POINTS, Sampling
from ampturn.records.analysis.balance import Balance
from ampturn.records.analysis.thresholds import (
    CT_ERROR,
    FAULT_PU,
    IDLE_PU,
    RATIO_ERROR,
    SMALLEST_FAULT_PU,
)
from ampturn.results import Array

_BEFORE_CREST = 3 * POINTS // 8
"""So long after a fault starts, its forces have not yet peaked, and have broken nothing."""
_UNEVEN = 0.001
"""Of the current: the part of a CT's error that is no constant ratio or angle."""
_CLEAR_OF_NOISE = 10
_LEARNING_POINTS = 6 * POINTS


def without_ct_errors(
    points: Array, balance: Balance, sampling: Sampling
) -> tuple[Array, Array, Array]:
    """The (points, pairs) differential less each side's ratio error; less each CT's own as well;
    and the (points,) standard deviation of the latter."""
    pairs, channels = balance.pairs, points.shape[1]
    whole, filled = points @ pairs, np.nan_to_num(points)
    slopes = np.gradient(filled, axis=0) * (POINTS / (2 * np.pi))
    rows = _learning_rows(points, whole)
    # Noise is in the differential and in its regressors alike, so it would be learnt as an error.
    rows = rows[np.abs(filled[rows]).max(axis=1) > _CLEAR_OF_NOISE * sampling.noise.max()]
    terms = np.hstack([filled[rows], slopes[rows]])
    both = np.vstack([pairs, pairs])
    variance = (sampling.noise.max() * np.sqrt(POINTS / sampling.per_cycle) + IDLE_PU / 25) ** 2
    variance += (_UNEVEN * np.abs(filled[rows]).max(initial=0)) ** 2
    # Three pairs hold only two independent currents.
    weight = min(1, 2 / pairs.shape[1]) / variance
    normal = (terms.T @ terms) * (both @ both.T) * weight
    drive = np.sum((whole[rows] @ both.T) * terms, axis=0) * weight

    sides = np.kron(np.eye(len(balance.measured)), np.ones((balance.phases, 1)))
    sides = np.vstack([sides, np.zeros_like(sides)])
    # Only their ratios matter, so the side that carries most is taken as right.
    sides[:, (normal.diagonal() @ sides).argmax()] = 0
    by_side = np.linalg.solve(
        sides.T @ normal @ sides + np.eye(sides.shape[1]) / RATIO_ERROR**2, sides.T @ drive
    )
    if (
        np.ptp(by_side) > RATIO_ERROR + CT_ERROR
    ):  # That is no tap: something else is out of balance.
        by_side[:] = 0
    ratios = sides @ by_side
    prior = np.repeat([CT_ERROR / 2, CT_ERROR / 3], channels)
    covariance = np.linalg.inv(normal + np.diag(prior**-2))
    own = np.clip(covariance @ (drive - normal @ ratios), -2 * prior, 2 * prior)

    terms = np.hstack([filled, slopes])
    plain = whole - terms @ (both * ratios[:, None])
    learnt = plain - terms @ (both * own[:, None])
    sizes, directions = np.linalg.eigh(covariance)
    roots = (directions * np.sqrt(np.maximum(sizes, 0)))[:, None, :] * both[:, :, None]
    spread = terms @ roots.reshape(len(both), -1)
    doubt = np.sqrt(np.einsum("nk,nk->n", spread, spread) / pairs.shape[1])
    return plain, learnt, doubt


def _learning_rows(points: Array, differential: Array) -> Array:
    """The load before the first change, and the start of a through-fault until a CT saturates."""
    change = np.fmax.reduce(np.abs(points[POINTS:] - points[:-POINTS]), axis=1)
    size = np.nan_to_num(np.fmax.reduce(np.abs(points), axis=1))
    has_changed = np.append(
        size[:POINTS] > 2 * FAULT_PU, change > SMALLEST_FAULT_PU + size.max() / 100
    )
    onset = int(has_changed.argmax()) if has_changed.any() else POINTS
    end = max(onset - POINTS // 8, 0) if has_changed.any() else onset
    if size[onset : onset + POINTS].max() > np.sqrt(2) * FAULT_PU:
        early = slice(onset, onset + _BEFORE_CREST - POINTS // 16)
        error, risen = np.abs(differential[early]).max(axis=1), np.maximum.accumulate(size[early])
        # A ratio error is the same share of the current from the first, and saturation is not.
        first = int(np.argmax(risen > risen[-1] / 4))
        share = min(np.nan_to_num(error[first] / risen[first]), RATIO_ERROR) + CT_ERROR / 2
        is_sound = ~(error > IDLE_PU + share * risen)
        # Saturation sets in gradually, so the points just before it go too.
        end = early.stop if is_sound.all() else max(end, onset + int(is_sound.argmin()) - 3)
    rows = np.arange(max(end - _LEARNING_POINTS, 0), min(end, len(points)))
    is_whole = np.pad(~np.isnan(differential[:, 0]), 1)
    return rows[is_whole[rows] & is_whole[rows + 1] & is_whole[rows + 2]]
