"""The stress paper: its staged study, its final network, and its Table 9."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from ampturn.design import load_design
from ampturn.errors import require
from ampturn.files.archive import Arrays
from ampturn.results import Array
from ampturn.studies.reproduce import published
from ampturn.studies.reproduce.steps import Finding, Wanted, best_time_s, kept_arrays, kept_models
from ampturn.studies.reproduce.stress_data import (
    MIDDLE_DISKS,
    drawn_faults,
    middle_stress_pa,
    outputs_of,
    table_9_case,
)
from ampturn.surrogate import Dataset, Surrogate, score
from ampturn.surrogate.tuning.staged import PLANS, SWEEPS, StagedResult, staged_study
from ampturn.surrogate.tuning.trials import Trial, Trials, best_of, fingerprint
from ampturn.twin import Twin, build_twin
from ampturn.workers import executor

NAMES = {
    "sgd": "SGD",
    "momentum": "SGDmom",
    "rmsprop": "RMSprop",
    "adam": "Adam",
    "relu": "ReLU",
    "leaky-relu": "Leaky ReLU",
    "elu": "ELU",
    "prelu": "PReLU",
}
METHODS = {"literal": "ANN, paper's recipe", "ours": "ANN, our training", "twin": "Our twin"}


@dataclass(frozen=True)
class Size:
    plan: str
    faults: int
    study_every: int
    """The staged study takes one in this many of the training faults."""
    literal_epochs: int


QUICK, FULL = Size("quick", 200, 4, 150), Size("standard", 400, 4, 10_000)
_VALIDATION_FAULTS = 53  # of 15 instants each: the paper's 795 samples
_TIMED_SAMPLES = (1, 10, 100, 1000, 10_000)


@dataclass(frozen=True)
class StressReproduction:
    size: Size
    study_cases: int
    trial_count: int
    stages: StagedResult
    models: dict[str, Surrogate]
    validation_loss: dict[str, float]
    """Mean squared error with each output's range as 1, by method."""
    cases: dict[int, Arrays]
    """By reactance: `table_9_case`, and each method's stresses under its key in `METHODS`."""
    solve_s: float
    predict_s: dict[str, dict[int, float]]

    def table_9(self) -> list[dict[str, Any]]:
        rows = []
        for x_ohm, case in self.cases.items():
            for phase, printed in enumerate(published.STRESS_MAPE_PCT[x_ohm]):
                for winding, paper in zip(MIDDLE_DISKS, printed, strict=True):
                    cell = np.ix_(case["phases"] == phase, outputs_of(phase, winding))
                    ours = {
                        m: score(case["outputs"][cell], case[m][cell])["mape_pct"] for m in METHODS
                    }
                    place = {"x_ohm": x_ohm, "phase": "ABC"[phase], "winding": winding}
                    rows.append(place | {"paper": paper} | ours)
        return rows

    def findings(self) -> list[Finding]:
        return [*_sweep_findings(self.stages), *_study_findings(self.stages), *self._accuracy()]

    def to_json(self) -> dict[str, Any]:
        return {
            "table_9_mape_pct": self.table_9(),
            "tables_6_and_8": self.stages.sweeps,
            "best_of_study": self.stages.best.options,
            "trial_count": self.trial_count,
            "validation_loss": self.validation_loss,
            "solve_s": self.solve_s,
            "predict_s": self.predict_s,
            "findings": [vars(finding) for finding in self.findings()],
        }

    def _accuracy(self) -> Iterator[Finding]:
        rows = self.table_9()
        for method in ("literal", "ours"):
            met = sum(row[method] <= row["paper"] for row in rows)
            yield Finding(
                f"Table 9's errors are reached ({METHODS[method]})",
                f"{met} of {len(rows)} cells are at or under the paper's",
                met == len(rows),
            )
        means = [np.mean([r["literal"] for r in rows if r["x_ohm"] == x]) for x in self.cases]
        yield Finding(
            "The error grows as the fault moves away",
            f"mean MAPE {', '.join(f'{m:.3g}' for m in means)} % at 15, 47 and 80 Ω",
            means == sorted(means),
        )


def reproduce(
    folder: str | Path,
    quick: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
) -> StressReproduction:
    """Data, trials and models are kept in `folder`, so a second run resumes."""
    require("jax", "learn")
    folder, size = Path(folder), QUICK if quick else FULL
    twin = build_twin(load_design("400mva"), "planar")
    training, validation = (
        kept_arrays(folder, f"faults-{count}", partial(_faults, twin, count, seed))
        for seed, count in enumerate((size.faults, _VALIDATION_FAULTS))
    )
    cases = {
        x_ohm: kept_arrays(folder, f"fault-{x_ohm}-ohm", partial(_case, twin, x_ohm))
        for x_ohm in published.STRESS_MAPE_PCT
    }
    known, unseen = (
        Dataset.of(a["inputs"], a["outputs"], a["groups"]) for a in (training, validation)
    )
    studied = known.rows(training["groups"] % size.study_every == 0)
    with executor(workers, scheduler) as pool:
        path = folder / f"trials-{fingerprint(studied)[:8]}.study"
        trials = Trials(path, studied, "ann", True, 0, pool)
        stages = staged_study(trials, PLANS[size.plan])
        wanted: Wanted = {("ann", True): {"epochs": size.literal_epochs}, ("ann", False): {}}
        trained = kept_models(folder, known, unseen, wanted, pool)
    models = {"literal": trained["ann", True], "ours": trained["ann", False]}
    for arrays in (validation, *cases.values()):
        arrays |= {name: model.evaluate(arrays["inputs"]) for name, model in models.items()}
    span = np.ptp(known.outputs, axis=0)
    losses = {m: float(np.mean(((validation[m] - unseen.outputs) / span) ** 2)) for m in METHODS}
    times = _prediction_times(twin, models["ours"], known.inputs)
    solve_s = float(training["solve_s"])
    return StressReproduction(
        size, len(studied), len(trials.done), stages, models, losses, cases, solve_s, times
    )


def _faults(twin: Twin, count: int, seed: int) -> Arrays:
    arrays = drawn_faults(twin.design, twin.solver, count, seed)
    return arrays | {"twin": middle_stress_pa(twin, arrays["inputs"])}


def _case(twin: Twin, x_ohm: int) -> Arrays:
    arrays = table_9_case(twin.design, twin.solver, x_ohm)
    return arrays | {"twin": middle_stress_pa(twin, arrays["inputs"])}


def _prediction_times(twin: Twin, model: Surrogate, inputs: Array) -> dict[str, dict[int, float]]:
    times: dict[str, dict[int, float]] = {"ours": {}, "twin": {}}
    for samples in _TIMED_SAMPLES:
        batch = np.resize(inputs, (samples, inputs.shape[1]))
        times["ours"][samples] = best_time_s(partial(model.predict, batch))
        times["twin"][samples] = best_time_s(partial(twin.loads, twin.layout.by_winding(batch)))
    return times


def _sweep_findings(stages: StagedResult) -> Iterator[Finding]:
    for name, (option, values) in SWEEPS.items():
        theirs = values[int(np.argmin(published.SWEEP_LOSSES[name]))]
        ours = min(stages.sweeps[name], key=lambda pair: pair[1] or np.inf)[0]
        yield Finding(
            f"The best {option} for {NAMES[name]} is {theirs:g}", f"{ours:g}", ours == theirs
        )


def _study_findings(stages: StagedResult) -> Iterator[Finding]:
    def medians(groups: dict[str, list[Trial]], name: str = "rank") -> dict[str, float]:
        return {k: median(getattr(trial, name) for trial in group) for k, group in groups.items()}

    def listed(losses: dict[str, float]) -> str:
        return "median loss: " + ", ".join(
            f"{NAMES[name]} {loss:.2g}" for name, loss in losses.items()
        )

    seconds = medians(stages.optimisers, "seconds")
    ratio = seconds["sgd"] / seconds["adam"]
    capped = sum(trial.epochs == trial.options["epochs"] for trial in stages.optimisers["sgd"])
    yield Finding(
        "SGD takes about 40 times as long as Adam",
        f"{ratio:.2g} times; {capped} of the SGD runs ended at our epoch limit",
        None if capped and ratio < 20 else 20 <= ratio <= 80,
    )
    losses = medians(stages.optimisers)
    leaders = set(stages.finalists) == {"rmsprop", "adam"}
    yield Finding("RMSprop and Adam have the lowest errors", listed(losses), leaders)
    losses = medians(stages.finalists)
    leads = losses.get("adam") == min(losses.values())
    measured = listed(losses) if "adam" in losses else "Adam was not among the two that went on"
    yield Finding("Adam is the best at patience 40", measured, leads if "adam" in losses else None)
    losses = medians(stages.activations)
    leads = set(sorted(losses, key=losses.__getitem__)[:2]) == {"relu", "leaky-relu"}
    yield Finding("ReLU and Leaky ReLU have the lowest errors", listed(losses), leads)
    hidden = best_of(stages.final).options["hidden"]
    yield Finding(
        "One hidden layer does better than two", f"the best is {hidden}", len(hidden) == 1
    )
