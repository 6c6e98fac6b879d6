"""The inrush paper's Tables 2 and 3 and Figures 4 to 6, from our data."""

from typing import Any

import numpy as np

from ampturn.report.document import Document
from ampturn.report.plots import titled
from ampturn.report.surrogate import TableParts, findings_table
from ampturn.results import Array
from ampturn.studies.inrush_paper import REGIONS
from ampturn.studies.reproduce import published
from ampturn.studies.reproduce.inrush import FEATURES, RECIPES, InrushReproduction
from ampturn.studies.reproduce.inrush_data import HELD_OUT_DEG

_TABLE_3 = {
    "family": "Model",
    "method": "Method",
    "mae": "MAE, T",
    "mse": "MSE, T²",
    "rmse": "RMSE, T",
    "mape_pct": "MAPE, %",
    "r2": "R²",
    "modes": "Modes",
    "parameters": "Parameters",
    "predict_s": "One field, s",
}


def _main_table(result: InrushReproduction) -> TableParts:
    rows: list[Any] = [[row.get(key) for key in _TABLE_3] for row in result.table_3]
    return (
        list(_TABLE_3.values()),
        rows,
        f"Table 3. Errors at the held-out angle of {HELD_OUT_DEG}°",
    )


def document(result: InrushReproduction) -> Document:
    doc = Document(
        "The field during inrush by machine learning, reproduced", published.INRUSH_TITLE
    )
    _add_overview(doc, result)
    doc.heading("The models")
    doc.table(*_main_table(result))
    doc.details(_add_details, result)
    return doc


def _add_details(doc: Document, result: InrushReproduction) -> None:
    keys = [f"mape_{name}_pct" for name in REGIONS]
    rows = [
        [row["family"], row["method"], *map(row.get, [*keys, "max_error_pct", "train_s"])]
        for row in result.table_3
        if row["method"] != "paper"
    ]
    header = ["Model", "Method", *(f"MAPE in {name}, %" for name in REGIONS)]
    doc.table([*header, "Worst, % of peak", "Training, s"], rows, "The same errors, by region.")
    doc.heading("The inputs")
    table_2 = zip(FEATURES, published.INRUSH_IMPORTANCE, result.importance, strict=True)
    doc.table(["Input", "Paper", "Ours"], table_2, "Table 2. Importance in the random forest.")
    _add_currents(doc, result)
    doc.heading("The fields")
    _add_fields(doc, result)


def _add_overview(doc: Document, result: InrushReproduction) -> None:
    if result.quick:
        doc.banner("A quick run: the paper's recipes get a fraction of their training.", "warn")
    figures = {
        "DNN in the paper": published.INRUSH_SCORES["dnn"]["mape_pct"],
        **{f"DNN, {method}": result.mape_pct(method)["dnn"] for method in RECIPES.values()},
        "Our twin": result.mape_pct("ours")["twin"],
    }
    doc.cards((label, f"{mape:.3g} %", "MAPE of |B|") for label, mape in figures.items())
    findings = result.findings()
    doc.table(
        *findings_table(findings), tones=["good" if f.reproduced else "warn" for f in findings]
    )
    doc.details(_add_differences, result)


def _add_differences(doc: Document, result: InrushReproduction) -> None:
    doc.heading("What differs from the paper")
    doc.bullets(
        [
            "Our steel and dimensions are not the paper's. It gives no dimensions, so we use an "
            "E-core that fits its circuit and turns, with a stand-in for its B27G120 steel.",
            f"The fields come from our {result.data['model']} solver, at "
            f"{float(result.data['solve_s']):.2g} s an instant; the paper's COMSOL took "
            f"{published.INRUSH_SOLVE_S} s. Our {len(result.data['points_m']):,} points are not "
            "its mesh, and MAPE depends on where they lie.",
            f"We train on six closing angles and score on all 80 instants of {HELD_OUT_DEG}°. The "
            "paper does not say how it splits its data. With an open secondary and no hysteresis, "
            "the field depends on the current alone, so a new angle is an easy test.",
            "Its text gives no layer widths. Ours have exactly its numbers of parameters.",
            "Our training keeps the layers, loss, optimiser and rates. It fits log |B| on as few "
            "modes as the data needs, adds log |i| to the inputs, damps the idle ones, and takes "
            "far fewer steps.",
            "An R² near zero means that a model has collapsed to a constant. Most of 300 modes are "
            "almost zero, and they swamp the MAE loss.",
            "R² is against each point's own mean. The paper's MSE and RMSE disagree for its "
            "networks; they stand as printed.",
        ]
    )


def _add_currents(doc: Document, result: InrushReproduction) -> None:
    data, traces = result.data, []
    for angle in np.unique(data["angles_deg"]):
        own = data["angles_deg"] == angle
        x, y = 1e3 * data["times_s"][own], 1e3 * data["inputs"][own, 2]
        traces.append({"x": x, "y": y, "name": f"{angle:g}°", "mode": "lines"})
    axes = {"xaxis": titled("Time, ms"), "yaxis": titled("Primary current, mA")}
    doc.figure(traces, axes, "Figure 4. The primary current at each closing angle.")


def _add_fields(doc: Document, result: InrushReproduction) -> None:
    data, row = result.data, result.instant(30, 0.005)
    _add_comparison(
        doc,
        data["points_m"],
        {"Solver": data["outputs"][row], "After PCA": result.restored[row]},
        f"Figure 5. |B| at 30°, 5 ms. The paper's PCA lost {published.INRUSH_PCA_WORST_T:g} T.",
    )
    row = result.instant(HELD_OUT_DEG, 0.0095)
    fields = {
        f"DNN, {method}": result.models["dnn", paper].evaluate(data["inputs"][row : row + 1])[0]
        for paper, method in RECIPES.items()
    }
    twin = data["twin"][np.count_nonzero(data["angles_deg"][:row] == HELD_OUT_DEG)]
    _add_comparison(
        doc,
        data["points_m"],
        {"Solver": data["outputs"][row], **fields, "Our twin": twin},
        f"Figure 6. |B| at {HELD_OUT_DEG}° and 9.5 ms. In the paper, the DNN was up to "
        f"{published.INRUSH_DNN_WORST_T:g} T off.",
    )


def _add_comparison(doc: Document, points_m: Array, fields: dict[str, Array], caption: str) -> None:
    """The first field, then each other beside its difference from the first."""
    (first, truth), *others = fields.items()
    doc.text(f"{caption} The pictures show the points within the core's depth, from the front.")
    _add_view(doc, points_m, truth, truth.max(), "Viridis", first, half=False)
    for name, field in others:
        error = np.abs(field - truth)
        _add_view(doc, points_m, field, truth.max(), "Viridis", name)
        _add_view(
            doc, points_m, error, error.max(), "YlOrRd", f"Its error: at most {error.max():.3g} T"
        )


def _add_view(
    doc: Document,
    points_m: Array,
    b_t: Array,
    top_t: float,
    scale: str,
    caption: str,
    half: bool = True,
) -> None:
    shown = np.flatnonzero(np.abs(points_m[:, 1]) <= 0.0101)
    shown = shown[np.argsort(b_t[shown])]
    marker = {"color": b_t[shown], "cmin": 0, "cmax": top_t, "size": 7, "colorscale": scale}
    marker |= {"reversescale": scale == "YlOrRd", "colorbar": titled("T", exponentformat="power")}
    x, z = 1e3 * points_m[shown, 0], 1e3 * points_m[shown, 2]
    axes = {"xaxis": titled("x, mm"), "yaxis": titled("z, mm", scaleanchor="x")}
    doc.figure([{"x": x, "y": z, "mode": "markers", "marker": marker}], axes, caption, half=half)
