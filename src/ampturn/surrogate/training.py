"""Fit a family, and score it on cases that it has not seen."""

import math
import time
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ampturn.errors import ConvergenceError, check_range
from ampturn.results import Array
from ampturn.surrogate.coding import FEW_OUTPUTS
from ampturn.surrogate.data import Columns, Dataset
from ampturn.surrogate.domain import Domain
from ampturn.surrogate.families import Member, Recipe, recipe_for
from ampturn.surrogate.metrics import Scores, score
from ampturn.surrogate.model import Surrogate, blend
from ampturn.surrogate.network import NetworkSettings
from ampturn.surrogate.regressor import Job
from ampturn.surrogate.selection import race

AUTO_BUDGET_S = 120.0


def train(
    inputs: ArrayLike,
    outputs: ArrayLike,
    family: str = "auto",
    *,
    groups: ArrayLike | None = None,
    **options: Any,
) -> Surrogate:
    """`fit` on (cases, inputs) and (cases, outputs). `groups` names the run of each case."""
    return fit(Dataset.of(inputs, outputs, groups), family, **options)


def fit(
    data: Dataset,
    family: str = "auto",
    *,
    test: Dataset | None = None,
    paper: bool = False,
    seed: int = 0,
    time_budget_s: float | None = None,
    **options: Any,
) -> Surrogate:
    """Train a model, and measure its error on `test`, or else on cases held out of `data`.

    Held-out cases then join a last fit, except for a network family, where that would double a
    long training, or where the time budget leaves too little for it. `paper` takes the paper's
    recipe to the letter, and `options` change fields of the family's settings or coding. A seed
    fixes the result, unless the time budget cuts it short.
    """
    check_range("The time budget", time_budget_s, 0.1, 1e7)
    check_range("seed", seed, 0, 2**31)
    start = time.monotonic()
    automatic = family == "auto" and not paper and not options
    chosen = [] if automatic else [(recipe_for(family, paper, **options), 1.0)]
    job = Job(seed, start + (time_budget_s or (AUTO_BUDGET_S if automatic else math.inf)))
    known, unseen = data.split(seed) if test is None else (data, test)
    refit = test is None and (automatic or not isinstance(chosen[0][0].settings, NetworkSettings))
    notes: dict[str, Any] = {}
    if automatic:
        least_s = 0.3 * job.left_s
        entrants = race(known, job.share(0.6), positive=bool(data.outputs.min() > 0))
        job = job.at_least(least_s)
        chosen = [(entrant.recipe, entrant.weight) for entrant in entrants if entrant.weight]
        chosen.sort(key=lambda pair: -pair[1])
        notes["candidates"] = [entrant.summary() for entrant in entrants]
    recipes, weights = zip(*chosen, strict=True)
    start = time.monotonic()
    members = _fit_each(recipes, known, job.share(0.4) if refit else job)
    # A hurried last fit would be worse than the model whose error is reported.
    refit = refit and job.left_s > time.monotonic() - start
    predicted = blend(members, weights, unseen.inputs)
    if not np.isfinite(predicted).all():
        raise ConvergenceError(f"The {family} model overflows on held-out cases. Try another.")
    if refit:
        members = _fit_each(recipes, data, job.share(0.95))
    training = {
        "cases": len(data),
        "held_out_cases": len(unseen),
        "held_out_runs": None if unseen.groups is None else len(np.unique(unseen.groups)),
        "held_out_by_output": _by_output(data.columns, unseen.outputs, predicted),
        "refitted_on_all_cases": refit,
        "seed": seed,
        **notes,
    }
    scores = score(unseen.outputs, predicted)
    return Surrogate(members, weights, Domain.of(data.inputs), data.columns, scores, training)


def _fit_each(recipes: tuple[Recipe, ...], data: Dataset, job: Job) -> tuple[Member, ...]:
    return tuple(r.fit(data, job.share(1 / (len(recipes) - k))) for k, r in enumerate(recipes))


def _by_output(columns: Columns, truth: Array, predicted: Array) -> dict[str, Scores]:
    """Outputs in different units need a score each."""
    count = len(columns.outputs) or len(columns.quantities) or truth.shape[1]
    if not 1 < count <= FEW_OUTPUTS:
        return {}
    names = columns.outputs or [f"y{k + 1}" for k in range(count)]
    parts = (np.split(values, count, axis=1) for values in (truth, predicted))
    return dict(zip(names, map(score, *parts, strict=True), strict=True))
