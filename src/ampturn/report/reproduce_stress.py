"""The stress paper's Tables 6, 8 and 9 and Figures 9 to 18, from our data."""

from typing import Any

import numpy as np

from ampturn.report.document import Document
from ampturn.report.plots import COLOURS, titled
from ampturn.report.surrogate import TableParts, findings_table
from ampturn.studies.reproduce import published
from ampturn.studies.reproduce.stress import METHODS, NAMES, StressReproduction
from ampturn.studies.reproduce.stress_data import MIDDLE_DISKS, outputs_of
from ampturn.surrogate.network import Network
from ampturn.surrogate.tuning.staged import PAPER_ARCHITECTURES, PLANS, SWEEPS
from ampturn.surrogate.tuning.trials import Trial

_LOSS = titled("Validation loss", type="log", exponentformat="power")
_METHOD_COLOURS = {"literal": COLOURS[1], "ours": COLOURS[0], "twin": COLOURS[2]}


def _main_table(result: StressReproduction) -> TableParts:
    keys = ("x_ohm", "phase", "winding", "paper", *METHODS)
    rows: list[Any] = [[row[key] for key in keys] for row in result.table_9()]
    header = ["X, Ω", "Phase", "Winding", "Paper", *METHODS.values()]
    return header, rows, "Table 9. MAPE in % at each phase's peak instants, with R = 1 Ω"


def document(result: StressReproduction) -> Document:
    doc = Document("Winding stress by neural network, reproduced", published.STRESS_TITLE)
    _add_overview(doc, result)
    doc.heading("Against the field solver")
    doc.table(*_main_table(result))
    for add in (_add_cases, _add_study, _add_times):
        doc.details(add, result)
    return doc


def _add_overview(doc: Document, result: StressReproduction) -> None:
    rows = result.table_9()
    if result.size.plan == "quick":
        doc.banner("A quick run: its epoch limits decide much of the study's ranking.", "warn")
    doc.cards(
        (label, f"{max(row[key] for row in rows):.3g} %", "worst cell of Table 9")
        for key, label in {"paper": "The paper", **METHODS}.items()
    )
    findings = result.findings()
    doc.table(
        *findings_table(findings), tones=["good" if f.reproduced else "warn" for f in findings]
    )
    doc.details(_add_differences, result)


def _add_differences(doc: Document, result: StressReproduction) -> None:
    plan = PLANS[result.size.plan]
    doc.heading("What differs from the paper")
    doc.bullets(
        [
            "Our turns and steel are not the paper's. It gives no turns or yoke, and our "
            "steel is a fit to the curve that it names. So compare errors, not stresses.",
            "Stresses come from our planar solver, with tension positive. The paper used FEMM.",
            f"The final networks train on {result.models['ours'].training['cases']:,} samples, and "
            f"the staged study on {result.study_cases:,}. The paper gives neither number.",
            f"The study ran {result.trial_count} trials on {len(plan.architectures)} of the "
            f"paper's {len(PAPER_ARCHITECTURES)} architectures, for at most {plan.max_epochs} "
            f"epochs ({3 * plan.max_epochs} in its last stage).",
            "The paper does not say how it scales its data. We map each output's range to 1, so "
            "losses compare only in their trend.",
            "Table 9's faults start from rated load at unity power factor; training faults are "
            "unloaded, as in the paper. Where a phase's current is almost zero at its sampled "
            "instant, that one sample rules the cell's MAPE.",
            "Our training keeps the network, loss and optimiser. It fits the square root of "
            "stress, damps idle inputs, lowers the rate in steps, and ends with least squares on "
            "the output layer.",
        ]
    )


def _add_cases(doc: Document, result: StressReproduction) -> None:
    case = result.cases[15]
    angles, waves = np.linspace(0, 360, len(case["first_cycle_a"])), case["first_cycle_a"] / 1e3
    traces = []
    for phase, name in enumerate("ABC"):
        read = 20 * (1 + np.flatnonzero(case["phases"][:6] == phase))
        line = {"name": name, "line": {"color": COLOURS[phase]}, "marker": {"size": 10}}
        traces.append({"x": angles, "y": waves[:, phase], "mode": "lines", **line})
        dots = {"x": angles[read], "y": waves[read, phase], "mode": "markers", "showlegend": False}
        traces.append(line | dots)
    axes = {"xaxis": titled("ωt, degrees", dtick=60), "yaxis": titled("LV current, kA")}
    doc.figure(traces, axes, "Figure 14. The instants at which each phase is read.", height=300)
    for figure, x_ohm in ((15, 80), (16, 47), (17, 15)):
        caption = f"Figure {figure}. R = 1 Ω and X = {x_ohm} Ω"
        stresses, errors = _case_traces(result.cases[x_ohm])
        time = {"xaxis": titled("Time, s")}
        axes = {**time, "yaxis": titled("Hoop stress, MPa")}
        text = f"{caption}: the solver (dots) and our ANN (rings). HV is above zero, LV below."
        doc.figure(stresses, axes, text, half=True)
        axes = {**time, "yaxis": titled("Error, %", type="log", exponentformat="power")}
        doc.figure(errors, axes, f"{caption}: each method's error on the LV disks.", half=True)


def _case_traces(case: dict[str, Any]) -> tuple[list[Any], list[Any]]:
    def read(key: str, winding: str) -> Any:
        columns = np.array([outputs_of(phase, winding) for phase in range(3)])[case["phases"]]
        return np.take_along_axis(case[key], columns, axis=1)

    stresses = []
    for phase, name in enumerate("ABC"):
        own = case["phases"] == phase
        for key, symbol, size in (("outputs", "circle", 3), ("ours", "circle-open", 7)):
            values = np.concatenate([read(key, w)[own].mean(axis=1) for w in MIDDLE_DISKS]) / 1e6
            marker = {"color": COLOURS[3 + phase], "symbol": symbol, "size": size}
            trace = {"x": np.tile(case["times_s"][own], 2), "y": values, "marker": marker}
            stresses.append(trace | {"mode": "markers", "name": name, "showlegend": key == "ours"})
    errors = [
        {
            "x": case["times_s"],
            "y": 100 * np.abs(read(key, "LV") / read("outputs", "LV") - 1).mean(axis=1),
            "mode": "markers",
            "marker": {"size": 4, "color": _METHOD_COLOURS[key]},
            "name": label,
        }
        for key, label in METHODS.items()
    ]
    return stresses, errors


def _add_study(doc: Document, result: StressReproduction) -> None:
    stages = result.stages
    doc.heading("The staged study")
    for table, names in ((6, ("momentum", "rmsprop", "adam")), (8, ("leaky-relu", "elu"))):
        rows = [
            (
                NAMES[name],
                SWEEPS[name][0],
                f"{value:g}",
                paper,
                "diverged" if loss is None else loss,
            )
            for name in names
            for (value, loss), paper in zip(
                stages.sweeps[name], published.SWEEP_LOSSES[name], strict=True
            )
        ]
        caption = f"Table {table}. Mean loss of the three quartile architectures."
        doc.table(["For", "Option", "Value", "Paper", "Ours"], rows, caption)
    for groups, name, axis, caption in (
        (stages.optimisers, "seconds", titled("Seconds", type="log"), "9. Training time"),
        (stages.optimisers, "loss", _LOSS, "10a. Optimisers at patience 10"),
        (stages.finalists, "loss", _LOSS, "10b. The two best at patience 40"),
        (stages.activations, "loss", _LOSS, "11. Activations"),
    ):
        boxes = [_box(NAMES[label], trials, name) for label, trials in groups.items()]
        text = f"Figure {caption}. Each dot is an architecture."
        doc.figure(boxes, {"yaxis": axis, "showlegend": False}, text, half=True)
    final = sorted(stages.final, key=lambda trial: trial.rank)
    bars = {"x": [_layers(trial) for trial in final], "y": [trial.loss for trial in final]}
    axes = {"xaxis": titled("Hidden layers", type="category"), "yaxis": _LOSS}
    caption = "Figure 12. The best quarter of the architectures, at patience 100."
    doc.figure([{"type": "bar", **bars}], axes, caption, half=True)
    network = result.models["literal"].members[0].regressor
    assert isinstance(network, Network)
    names = ("Training", "Validation")
    curves = [{"y": y, "x0": 1, "name": n} for n, y in zip(names, network.history.T, strict=True)]
    axes = {"xaxis": titled("Epoch", type="log"), "yaxis": _LOSS | titled("Loss")}
    doc.figure(curves, axes, "Figure 13. Training the paper's final design.", half=True)
    losses = [(METHODS[key], loss) for key, loss in result.validation_loss.items()]
    caption = "On 795 samples of faults that took no part in the design."
    doc.table(["Method", "Loss"], [("Paper", published.STRESS_VALIDATION_LOSS), *losses], caption)


def _box(label: str, trials: list[Trial], name: str) -> dict[str, Any]:
    values, layers = [getattr(trial, name) for trial in trials], list(map(_layers, trials))
    return {"type": "box", "name": label, "y": values, "text": layers, "boxpoints": "all"}


def _layers(trial: Trial) -> str:
    return " × ".join(map(str, trial.options["hidden"]))


def _add_times(doc: Document, result: StressReproduction) -> None:
    doc.heading("Time")
    samples = np.array(list(result.predict_s["ours"]))
    series = {
        "FEMM, paper": (samples, samples * published.STRESS_SOLVE_S, COLOURS[7], "dash"),
        "Our solver": (samples, samples * result.solve_s, COLOURS[7], "solid"),
        "ANN, paper": (*zip(*published.STRESS_PREDICT_S.items(), strict=True), COLOURS[0], "dash"),
        "Our ANN": (samples, list(result.predict_s["ours"].values()), COLOURS[0], "solid"),
        "Our twin": (samples, list(result.predict_s["twin"].values()), COLOURS[2], "solid"),
    }
    traces = [
        {"name": name, "x": x, "y": y, "line": {"color": colour, "dash": dash}}
        for name, (x, y, colour, dash) in series.items()
    ]
    log = {"type": "log", "exponentformat": "power"}
    doc.figure(
        traces,
        {"xaxis": titled("Samples", **log), "yaxis": titled("Seconds", **log)},
        "Figure 18. Solver times are the mean solve times the samples. The paper's are from "
        "its own laptop. The twin gives both loads on all 615 disks, and the ANN 21 stresses.",
    )
