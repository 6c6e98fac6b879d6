import shutil
from pathlib import Path

import numpy as np
import pytest

from ampturn.errors import InputError
from ampturn.surrogate import Dataset
from ampturn.surrogate.tuning import trials as trial_module
from ampturn.surrogate.tuning.staged import PAPER_ARCHITECTURES, Plan, staged_study
from ampturn.surrogate.tuning.study import tune
from ampturn.surrogate.tuning.trials import Trial, Trials, load_trials
from ampturn.workers import Workers

pytest.importorskip("optuna")

X = np.random.default_rng(0).random((60, 2))
DATA = Dataset.of(X, np.sin(3 * X))
STORED = Path(__file__).parents[1] / "data" / "stored"
SMALL = {"family": "xgboost", "trees": 20}


def test_the_staged_study_finds_a_planted_optimum(tmp_path, monkeypatch):
    def planted(_, options, *__):
        optimiser, activation = options["optimiser"], options.get("activation", "relu")
        loss = {"sgd": 9, "momentum": 6, "rmsprop": 1, "adam": 3}[optimiser]
        loss += abs(np.log10(options.get("epsilon", 1e-2) / 1e-2)) / 10
        loss += abs(options.get("alpha", 0.7) - 0.7) + 0.1 * (activation != "elu")
        loss += abs(sum(options["hidden"]) - 314) / 1e4
        return Trial(options, None if options["hidden"] == [126] else loss, 0, 1)

    monkeypatch.setattr(trial_module, "_run_trial", planted)
    monkeypatch.setattr(Trials, "_save", lambda _: None)
    trials = Trials(tmp_path / "s", DATA, "ann", True, 0, Workers(1))
    result = staged_study(trials, Plan(PAPER_ARCHITECTURES, 10))
    best = result.best.options
    chosen = [best[key] for key in ("optimiser", "epsilon", "activation", "alpha", "patience")]
    assert (chosen, sum(best["hidden"])) == (["rmsprop", 1e-2, "elu", 0.7, 100], 314)
    assert (len(result.optimisers["sgd"]), len(result.final)) == (41, 11)
    assert list(result.finalists) == ["rmsprop", "adam"]


def test_an_interrupted_search_resumes(tmp_path, monkeypatch):
    run, calls = trial_module._run_trial, []

    def interrupted(*arguments):
        calls.append(arguments[1])
        if len(calls) == 3:
            raise KeyboardInterrupt
        return run(*arguments)

    monkeypatch.setattr(trial_module, "_run_trial", interrupted)
    with pytest.raises(KeyboardInterrupt):
        tune(DATA, tmp_path / "s", trials=5, workers=1, **SMALL)
    result = tune(DATA, tmp_path / "s", trials=5, workers=1, **SMALL)
    assert (result.resumed, len(result.trials), len(calls)) == (2, 5, 6)
    assert result.best.loss == min(trial.loss for trial in result.trials)
    with pytest.raises(InputError, match="trials of other data"):
        tune(Dataset.of(X, X), tmp_path / "s", workers=1, **SMALL)


@pytest.mark.slow
def test_trials_run_on_a_dask_cluster(tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=2, **options) as cluster:
        result = tune(DATA, tmp_path / "s", trials=4, scheduler=cluster.scheduler_address, **SMALL)
        assert cluster.scheduler.n_tasks >= 4
    local = tune(DATA, tmp_path / "local", trials=4, workers=1, **SMALL)
    assert sorted(t.loss for t in result.trials) == sorted(t.loss for t in local.trials)


def test_a_stored_study_still_resumes(tmp_path):
    path = shutil.copy(STORED / "unfinished-1.study", tmp_path)
    assert tune(DATA, path, trials=2, workers=1, **SMALL).resumed == 1


def test_a_stored_study_still_opens():
    _, trials = load_trials(STORED / "study-1.study")
    assert [trial.options["trees"] for trial in trials] == [20, 20]


def test_a_search_resumes_after_an_option_was_fixed_outside_its_space(tmp_path):
    options = {"family": "random-forest", "trials": 1, "workers": 1, "trees": 3}
    tune(DATA, tmp_path / "s", depth=2, **options)
    result = tune(DATA, tmp_path / "s", **options)
    assert [trial.options["depth"] >= 4 for trial in result.trials] == [True]
