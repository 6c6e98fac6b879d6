"""The inrush paper: its ranking of features, its PCA, and its four models on a held-out angle."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ampturn.errors import require
from ampturn.files.archive import Arrays
from ampturn.results import Array
from ampturn.studies.inrush_paper import REGIONS
from ampturn.studies.reproduce import published
from ampturn.studies.reproduce.inrush_data import HELD_OUT_DEG, inrush_arrays
from ampturn.studies.reproduce.steps import Finding, Wanted, best_time_s, kept_arrays, kept_models
from ampturn.surrogate import Dataset, Surrogate, score
from ampturn.surrogate.coding import encode
from ampturn.surrogate.families import PAPER_RECIPES
from ampturn.workers import executor

FEATURES = ("Primary voltage", "Secondary voltage", "Primary current", "Closing angle")
RECIPES = {True: "paper's recipe", False: "our training"}

_QUICK: Wanted = {
    ("random-forest", True): {"trees": 64},
    ("xgboost", True): {"trees": 90},
    ("dnn", True): {"epochs": 400},
    ("cnn", True): {"epochs": 400},
    ("cnn", False): {"steps": 10_000},
}


@dataclass(frozen=True)
class InrushReproduction:
    quick: bool
    data: Arrays
    """From `inrush_arrays`."""
    models: dict[tuple[str, bool], Surrogate]
    """By family, and whether the recipe is the paper's."""
    restored: Array
    """Every field after the paper's PCA and its inverse, fitted without the held-out angle."""
    table_3: list[dict[str, Any]]

    @property
    def importance(self) -> list[float]:
        return self.models["random-forest", True].members[0].summary["importance"]

    @property
    def pca_mape_pct(self) -> float | None:
        return score(self.data["outputs"], self.restored)["mape_pct"]

    def instant(self, angle_deg: float, time_s: float) -> int:
        """The row of the data at this closing angle and time."""
        near = np.isclose(self.data["angles_deg"], angle_deg)
        return int(np.argmax(near & np.isclose(self.data["times_s"], time_s)))

    def mape_pct(self, method: str) -> dict[str, float]:
        return {row["family"]: row["mape_pct"] for row in self.table_3 if row["method"] == method}

    def findings(self) -> list[Finding]:
        return list(self._findings())

    def to_json(self) -> dict[str, Any]:
        return {
            "table_2_importance": dict(zip(FEATURES, self.importance, strict=True)),
            "table_3": self.table_3,
            "pca_mape_pct": self.pca_mape_pct,
            "solve_s": float(self.data["solve_s"]),
            "findings": [vars(finding) for finding in self.findings()],
        }

    def _findings(self) -> Iterator[Finding]:
        ranked = sorted(zip(self.importance, FEATURES, strict=True), reverse=True)
        yield Finding(
            "The primary current is by far the most important input (0.974)",
            ", ".join(f"{name.lower()} {value:.4f}" for value, name in ranked),
            ranked[0][1] == "Primary current" and ranked[0][0] > 0.9,
        )
        peaks = np.abs(self.data["inputs"][:, 2]).reshape(7, -1).max(axis=1)
        yield Finding(
            "Inrush is greatest at 0° and 180°, and least at 90°",
            "peaks of " + ", ".join(f"{1e3 * peak:.3g}" for peak in peaks) + " mA, by 30°",
            int(peaks.argmax()) in (0, 6) and int(peaks.argmin()) == 3,
        )
        lost = self.pca_mape_pct or 0
        yield Finding(
            f"300 modes restore the field to {published.INRUSH_PCA_MAPE_PCT} % MAPE",
            f"{lost:.2g} %",
            lost <= published.INRUSH_PCA_MAPE_PCT,
        )
        for method in RECIPES.values():
            mape = self.mape_pct(method)
            yield Finding(
                f"The DNN reaches 4.02 % MAPE ({method})",
                f"{mape['dnn']:.3g} %",
                mape["dnn"] <= 4.02,
            )
            order = sorted(published.INRUSH_SCORES, key=mape.__getitem__)
            yield Finding(
                f"DNN is best, CNN next, and the trees far behind ({method})",
                ", ".join(f"{family} {mape[family]:.3g} %" for family in order),
                order[:2] == ["dnn", "cnn"],
            )


def reproduce(
    folder: str | Path,
    quick: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
) -> InrushReproduction:
    """Data and models are kept in `folder`, so a second run resumes."""
    require("jax", "learn")
    data = kept_arrays(Path(folder), "ecore", inrush_arrays)
    every = Dataset.of(data["inputs"], data["outputs"], data["angles_deg"])
    held = np.isclose(data["angles_deg"], HELD_OUT_DEG)
    known, unseen = every.rows(~held), every.rows(held)
    keys = [(family, paper) for family in published.INRUSH_SCORES for paper in RECIPES]
    wanted = {key: _QUICK.get(key, {}) if quick else {} for key in [*keys, ("gp", False)]}
    with executor(workers, scheduler) as pool:
        models = kept_models(Path(folder), known, unseen, wanted, pool)
    rows: list[dict[str, Any]] = []
    for (family, paper), model in models.items():
        if paper:
            rows.append({"family": family, "method": "paper", **published.INRUSH_SCORES[family]})
        member = model.members[0].summary
        rows.append(
            {"family": family, "method": RECIPES[paper], "modes": member["modes"]}
            | _scores(unseen.outputs, model.evaluate(unseen.inputs), data["regions"])
            | {"parameters": member.get("parameters"), "train_s": model.training["seconds"]}
            | {"predict_s": best_time_s(partial(model.evaluate, unseen.inputs[:1]))}
        )
    rows.append(
        {"family": "twin", "method": "ours", "predict_s": float(data["twin_predict_s"])}
        | _scores(unseen.outputs, data["twin"], data["regions"])
    )
    code = encode(known, PAPER_RECIPES["dnn"].coding)[1]
    restored = code((every.outputs - code.centre) @ code.basis.T)
    return InrushReproduction(quick, data, models, restored, rows)


def _scores(truth: Array, predicted: Array, regions: Array) -> dict[str, Any]:
    """MAPE is ruled by the weak fields outside the core, so it is given by region too."""
    by_region = {
        f"mape_{name}_pct": score(truth[:, regions == k], predicted[:, regions == k])["mape_pct"]
        for k, name in enumerate(REGIONS)
        if (regions == k).any()
    }
    return {**score(truth, predicted), **by_region}
