"""The family `auto`: a race by cross-validation, then the winner or a blend of the best."""

import time
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ampturn.errors import ConvergenceError, MissingDependencyError
from ampturn.progress import track
from ampturn.results import Array
from ampturn.surrogate.coding import follows_a_magnitude, quantity_scales
from ampturn.surrogate.data import Dataset, folds
from ampturn.surrogate.families import RECIPES, Recipe
from ampturn.surrogate.regressor import Job

FOLDS = 8
_ENOUGH_CASES = 300
"""Folds stop once they have scored this many."""
_STILL_IN_THE_RACE = 1.7
"""RMSE over the best's on the same folds."""
_RESAMPLES = 100
_LEAST_WEIGHT = 0.1
_EXACT = 1e-7
"""RMSE over the outputs' spread, at which no other family can matter."""
_SCORED_OUTPUTS = 2000
_START_UP_S = {"random-forest": 0.5, "xgboost": 0.5, "ann": 1.5, "dnn": 2.5, "cnn": 2.5}


@dataclass
class Entrant:
    label: str
    recipe: Recipe
    residuals: list[Array] = field(default_factory=list)
    note: str = ""
    weight: float = 0.0

    def rmse(self, folds: int = FOLDS) -> float:
        return float(np.sqrt(np.mean(np.concatenate(self.residuals[:folds]) ** 2)))

    def lag(self, others: list[Entrant]) -> float:
        """Its RMSE over the best of those that ran the same folds."""
        folds = len(self.residuals)
        rivals = [o.rmse(folds) for o in others if o is not self and len(o.residuals) >= folds]
        return self.rmse() / max(min(rivals), 1e-300) if rivals else 0.0

    def summary(self) -> dict[str, Any]:
        return {
            "candidate": self.label,
            "folds": len(self.residuals),
            "relative_rmse": self.rmse() if self.residuals else None,
            "weight": self.weight,
            "note": self.note,
        }


def race(data: Dataset, job: Job, positive: bool) -> list[Entrant]:
    """Every candidate, with a weight above zero on those chosen.

    Cheapest first, each runs fold after fold while it keeps near the best and has time. Errors
    are relative to each quantity's spread. Logarithms are tried if every output that the winner
    will be fitted to is `positive`.
    """
    data = _thinned(data, job.seed)
    entrants = _entrants(data, positive)
    masks = folds(data.inputs, data.groups, FOLDS, job.seed + 1)
    scored = np.cumsum(np.count_nonzero(masks, axis=1))
    masks = masks[: np.searchsorted(scored, _ENOUGH_CASES) + 1]
    scale = quantity_scales(data)

    def run(entrant: Entrant, turn: Job) -> None:
        allowance_s = turn.left_s
        for held, count in zip(masks, scored, strict=False):
            start = time.monotonic()
            member = entrant.recipe.fit(data.rows(~held), Job(job.seed, start + allowance_s))
            error = (member(data.inputs[held]) - data.outputs[held]) / scale
            entrant.residuals.append(np.clip(np.nan_to_num(error, nan=1e9), -1e9, 1e9))
            # Few scored cases say little, so they drop only a candidate that is far behind.
            behind = entrant.lag(entrants) > _STILL_IN_THE_RACE * (1 + 10 / count)
            if behind or time.monotonic() - start > turn.left_s:
                return

    for k, entrant in enumerate(track(entrants, "Cross-validating each family")):
        turn = job.share(max(0.3, 1 / (len(entrants) - k)))
        errors = [other.rmse() for other in entrants if other.residuals]
        if errors and min(errors) < _EXACT:
            entrant.note = "not needed"
        elif errors and turn.left_s < _START_UP_S.get(entrant.recipe.family, 0):
            entrant.note = "out of time"
        else:
            try:
                run(entrant, turn)
            except (MissingDependencyError, ConvergenceError) as error:
                entrant.note, entrant.residuals = str(error), []
    _weigh(_finalists([entrant for entrant in entrants if entrant.residuals], scored))
    return entrants


def _thinned(data: Dataset, seed: int) -> Dataset:
    """A large mesh ranks the families as well on a sample of its points."""
    if data.outputs.shape[1] <= _SCORED_OUTPUTS:
        return data
    fields = data.outputs.reshape(len(data), len(data.columns.quantities) or 1, -1)
    points = np.random.default_rng(seed).permutation(fields.shape[2])
    chosen = fields[:, :, points[: max(_SCORED_OUTPUTS // fields.shape[1], 1)]]
    return replace(data, outputs=chosen.reshape(len(data), -1))


def _entrants(data: Dataset, positive: bool) -> list[Entrant]:
    entrants = [Entrant(name, recipe) for name, recipe in RECIPES.items()]
    variants = [Entrant("gp, Matérn 5/2", RECIPES["gp"].changed(kernel="matern52"))]
    if positive:
        other = "linear" if follows_a_magnitude(data) else "log"
        variants += [
            Entrant(f"{name}, {other}", RECIPES[name].changed(scaling=other))
            for name in ("polynomial", "gp")
        ]
    return [*entrants[:2], *variants, *entrants[2:]]


def _finalists(entrants: list[Entrant], scored: Array) -> list[Entrant]:
    """Those near the best. One that ran few cases must lead clearly, as it limits the evidence."""
    most = max(len(entrant.residuals) for entrant in entrants)

    def margin(folds: int) -> float:
        return _STILL_IN_THE_RACE if folds == most or scored[folds - 1] >= 100 else 0.8

    return [e for e in entrants if e.lag(entrants) <= margin(len(e.residuals))] or entrants[:1]


def _weigh(finalists: list[Entrant]) -> None:
    """The best convex blend, averaged over resamples of the cases.

    A clear winner takes all the weight. Candidates that the cases cannot tell apart share it, since
    their mean is a safer bet than either.
    """
    from scipy.optimize import nnls

    shared, count = min(len(entrant.residuals) for entrant in finalists), len(finalists)
    residuals = np.stack([np.concatenate(e.residuals[:shared]) for e in finalists], axis=1)
    residuals /= np.linalg.norm(residuals, axis=(0, 2)).min() or 1
    by_case, rng = residuals @ residuals.transpose(0, 2, 1), np.random.default_rng(0)
    weights = np.zeros(count)
    for _ in range(_RESAMPLES):
        energy, axes = np.linalg.eigh(np.tensordot(rng.exponential(size=len(by_case)), by_case, 1))
        # Least squares with a row that pulls the sum to one; rescaled, that is the convex optimum.
        system = np.vstack([(axes * np.sqrt(np.maximum(energy, 0))).T, np.ones(count)])
        found = nnls(system, np.eye(count + 1)[-1])[0]
        weights += found / found.sum() / _RESAMPLES
    weights[weights < min(_LEAST_WEIGHT, weights.max())] = 0
    for entrant, weight in zip(finalists, weights / weights.sum(), strict=True):
        entrant.weight = float(weight)
