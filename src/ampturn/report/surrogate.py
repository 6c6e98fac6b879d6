"""Tables that describe a learned model, and a reproduction's findings."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ampturn.surrogate import Surrogate

if TYPE_CHECKING:
    from ampturn.studies.reproduce.steps import Finding

TableParts = tuple[Sequence[str], list[Sequence[Any]], str]
"""A header, rows and a title."""

_FEW_CASES = 5
SCORE_COLUMNS = {
    "mae": "MAE",
    "rmse": "RMSE",
    "mape_pct": "MAPE, %",
    "r2": "R²",
    "max_error_pct": "Worst, % of peak",
}


def model_tables(model: Surrogate) -> Iterator[TableParts]:
    summary = model.summary()
    if "candidates" in summary:
        keys = ("candidate", "folds", "relative_rmse", "weight", "note")
        rows: list[Sequence[Any]] = [[c[key] for key in keys] for c in summary["candidates"]]
        yield ["Candidate", "Folds", "RMSE / spread", "Weight", ""], rows, "Cross-validation"
    header = ["Input", "From", "To"]
    rows = [[name, *span] for name, span in summary["input_range"].items()]
    if importance := summary["members"][0].get("importance"):
        header, rows = (
            [*header, "Importance"],
            [[*r, i] for r, i in zip(rows, importance, strict=False)],
        )
    title = f"{model.family} on {summary['cases']} cases, with {summary['outputs']} outputs"
    yield header, rows, title
    scores = summary["held_out_by_output"] or {"all": model.held_out}
    rows = [[name, *(row[key] for key in SCORE_COLUMNS)] for name, row in scores.items()]
    runs = summary["held_out_runs"]
    split = f"in {runs} whole run{'s' * (runs > 1)}" if runs else "drawn one by one"
    title = f"Error on {summary['held_out_cases']} held-out cases, {split}"
    if summary["held_out_cases"] < _FEW_CASES:
        title += ". So few may miss the true error tenfold"
    yield ["Output", *SCORE_COLUMNS.values()], rows, title


def findings_table(findings: list[Finding]) -> TableParts:
    rows: list[Sequence[Any]] = [
        [f.claim, f.measured, {True: "yes", False: "no", None: "undecided"}[f.reproduced]]
        for f in findings
    ]
    return ["The paper finds", "We measure", "Reproduced"], rows, "Findings"
