"""What both reproductions share: steps that are kept on disk, timing, and verdicts."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ampturn.files.archive import Arrays, load_archive, save_archive
from ampturn.files.identity import identity
from ampturn.progress import track
from ampturn.surrogate import Dataset, Surrogate, fit, load_surrogate
from ampturn.surrogate.families import recipe_for
from ampturn.surrogate.tuning.trials import fingerprint
from ampturn.workers import Workers

KIND, VERSION = "data set", 1
Wanted = dict[tuple[str, bool], dict[str, Any]]
"""Options, by family and whether the recipe is the paper's."""


@dataclass(frozen=True)
class Finding:
    """One of a paper's claims, and what we measure."""

    claim: str
    measured: str
    reproduced: bool | None
    """None where our run cannot tell."""


def kept_arrays(folder: Path, name: str, make: Callable[[], Arrays]) -> Arrays:
    """What `make` gives, made at most once for this folder and this code."""
    path = folder / f"{name}-{identity()[:8]}.data"
    if not path.exists():
        save_archive(path, KIND, VERSION, {}, make())
    return load_archive(path, KIND, VERSION)[2]


def kept_models(
    folder: Path, known: Dataset, unseen: Dataset, wanted: Wanted, pool: Workers
) -> dict[tuple[str, bool], Surrogate]:
    """The `wanted` models, each trained at most once. Each notes its CPU `seconds`."""
    paths = {}
    for (family, paper), options in wanted.items():
        subject = fingerprint(known, recipe_for(family, paper, **options), identity())
        paths[family, paper] = (
            folder / f"{family}-{'paper' if paper else 'ours'}-{subject[:8]}.twin"
        )
    missing = [key for key, path in paths.items() if not path.exists()]
    trained = pool.map(partial(_trained, known, unseen), [(*key, wanted[key]) for key in missing])
    for key in track(missing, "Training the models"):
        next(trained).save(paths[key])
    return {key: load_surrogate(path) for key, path in paths.items()}


def _trained(known: Dataset, unseen: Dataset, job: tuple[str, bool, dict[str, Any]]) -> Surrogate:
    (family, paper, options), start = job, time.process_time()
    model = fit(known, family, test=unseen, paper=paper, **options)
    return replace(model, training={**model.training, "seconds": time.process_time() - start})


def best_time_s(call: Callable[[], Any], allowance_s: float = 0.05) -> float:
    """The shortest of as many calls as fit the allowance, and at least two."""
    times: list[float] = []
    while len(times) < 2 or sum(times) < allowance_s:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)
