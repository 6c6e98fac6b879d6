"""Learned models: train, predict, tune and reproduce."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ampturn.cli import common
from ampturn.cli.common import JsonOption, ReportOption, SchedulerOption, WorkersOption
from ampturn.files.kinds import NETWORK, REPORT, archive

if TYPE_CHECKING:
    from ampturn.surrogate import Dataset, Surrogate

_MODEL = archive("surrogate")
_SHOWN_VALUES = 200
_COLUMNS = "Names, numbers from 1 or ranges, with commas between."

DataArgument = Annotated[
    Path,
    typer.Argument(
        metavar="DATA", help="An .npz, a CSV table, a COMSOL export or a table of field files."
    ),
]
ModelOutput = Annotated[
    Path, typer.Option("-o", "--output", metavar="FILE", help="The model file.")
]
InputsOption = Annotated[str, typer.Option(metavar="COLUMNS", help=f"Input columns. {_COLUMNS}")]
OutputsOption = Annotated[
    str, typer.Option(metavar="COLUMNS", help="Output columns or fields.  [default: the rest]")
]
GroupOption = Annotated[
    str,
    typer.Option(
        metavar="COLUMNS",
        help="Columns that identify a run, which is held out whole.  "
        "[default: all inputs but t or time]",
    ),
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Fix an option of the family. Repeatable."),
]
SeedOption = Annotated[int, typer.Option(min=0, max=2**30, help="Fixes splits and training.")]


def train(
    data: DataArgument,
    output: ModelOutput,
    family: Annotated[
        str, typer.Option(help="auto, gp, polynomial, ann, dnn, cnn, random-forest or xgboost.")
    ] = "auto",
    time_budget: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Stop by then.  [default: 120 for auto, else none]"),
    ] = None,
    inputs: InputsOption = "",
    outputs: OutputsOption = "",
    group: GroupOption = "",
    paper: Annotated[bool, typer.Option("--paper", help="Follow the paper to the letter.")] = False,
    settings: SetOption = None,
    onnx: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Export a network to ONNX as well.")
    ] = None,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Fit a model to your own data, and measure its error."""
    from ampturn.surrogate import fit
    from ampturn.surrogate.exchange.onnx_file import check_exportable, export_onnx
    from ampturn.surrogate.families import parse_options

    common.check_outputs([data], (output, _MODEL), (onnx, NETWORK))
    options = parse_options(family, settings or ())
    if onnx:
        check_exportable(family)
    cases = _read(data, inputs, outputs, group)
    model = fit(cases, family, paper=paper, seed=seed, time_budget_s=time_budget, **options)
    model.save(output)
    common.wrote(output)
    if onnx:
        export_onnx(model, onnx)
        common.wrote(onnx)
    return common.print_json(model.summary()) if as_json else _show(model)


def predict(
    model_file: Annotated[Path, typer.Argument(metavar="MODEL", help="A file from train or tune.")],
    cases: Annotated[
        Path | None, typer.Argument(metavar="CASES", help="A table or an .npz of inputs.")
    ] = None,
    at: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE,...", help="One case's inputs. Repeatable."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="A .csv, .vtu or .npz.")
    ] = None,
    onnx: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Export the network to ONNX.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Predict new cases. Without any, describe the model."""
    from ampturn.surrogate import load_surrogate
    from ampturn.surrogate.exchange import predictions

    written = [(output, predictions.kind_of(output))] if output else []
    common.check_outputs([model_file, cases], (onnx, NETWORK), *written)
    model = load_surrogate(model_file)
    if onnx:
        from ampturn.surrogate.exchange.onnx_file import export_onnx

        export_onnx(model, onnx)
        common.wrote(onnx)
    if not (cases or at or output):
        return common.print_json(model.summary()) if as_json else _show(model)
    x = predictions.gather_cases(model, cases, at or ())
    y = model.predict(x)
    files = predictions.write_predictions(output, model, x, y) if output else []
    for file in files:
        common.wrote(file)
    if as_json:
        result = {"input_names": model.input_names, "inputs": x, "in_range": model.covers(x)}
        result |= {"output_names": model.columns.outputs, "held_out": model.held_out}
        common.print_json(result | ({"files": list(map(str, files))} if files else {"outputs": y}))
    elif not files and y.size > _SHOWN_VALUES:
        common.print_table(*predictions.extremes(model, x[:20], y[:20]))
        common.note(f"That is a summary of {y.size:,} values. Write them all with -o FILE.")
    elif not files:
        common.print_table(*predictions.rows(model, x, y))
    return None


def tune(
    data: DataArgument,
    output: ModelOutput,
    family: Annotated[str, typer.Option(help="ann, dnn, cnn, random-forest or xgboost.")] = "ann",
    method: Annotated[
        str, typer.Option(help="search, by Optuna; or staged, the stress paper's study of ann.")
    ] = "search",
    trials: Annotated[int, typer.Option(help="How many the search runs in all.")] = 30,
    plan: Annotated[
        str, typer.Option(help="Size of the staged study: quick, standard or paper.")
    ] = "standard",
    study: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Keeps the trials.  [default: the model's, as .study]"),
    ] = None,
    inputs: InputsOption = "",
    outputs: OutputsOption = "",
    group: GroupOption = "",
    settings: SetOption = None,
    seed: SeedOption = 0,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Choose a family's hyperparameters. Run it again to resume."""
    from ampturn.surrogate.families import parse_options
    from ampturn.surrogate.tuning import study as studies

    study = study or output.with_suffix(".study")
    common.check_outputs([data, study], (output, _MODEL))
    cases = _read(data, inputs, outputs, group)
    result = studies.tune(
        cases,
        study,
        family,
        method=method,
        trials=trials,
        plan=plan,
        seed=seed,
        workers=workers,
        scheduler=scheduler,
        **parse_options(family, settings or ()),
    )
    result.model.save(output)
    common.wrote(output)
    if as_json:
        return common.print_json(result.summary())
    leaders = sorted(result.trials, key=lambda trial: trial.rank)[:5]
    rows = [(_settings(trial.options), trial.loss, trial.seconds) for trial in leaders]
    title = f"The best of {len(result.trials)} trials ({result.resumed} were in {study} already)"
    common.print_table(["Options", "Validation loss", "Seconds"], rows, title)
    typer.echo(f"Chosen: {_settings(result.best.options)}\n")
    return _show(result.model)


def reproduce(
    paper: Annotated[Literal["stress", "inrush"], typer.Argument(metavar="stress|inrush")],
    quick: Annotated[bool, typer.Option("--quick", help="Train for far fewer epochs.")] = False,
    folder: Annotated[
        Path | None,
        typer.Option(
            "-o", "--folder", help="Keeps data, trials and models.  [default: reproduce-PAPER]"
        ),
    ] = None,
    report: ReportOption = None,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Redo a paper on our solver's data, and report it beside ours. Run it again to resume."""
    from importlib import import_module

    folder = folder or Path(f"reproduce-{paper}")
    report = report or folder / "report.html"
    common.check_outputs([], (report, REPORT))
    study = import_module(f"ampturn.studies.reproduce.{paper}")
    result = study.reproduce(folder, quick, workers, scheduler)
    document = import_module(f"ampturn.report.reproduce_{paper}").document(result)
    common.show(result, document, as_json, report)


def _read(data: Path, inputs: str, outputs: str, group: str) -> Dataset:
    from ampturn.surrogate.exchange.sources import read_dataset

    return read_dataset(
        data, *(text.split(",") if text else () for text in (inputs, outputs, group))
    )


def _settings(options: dict[str, Any]) -> str:
    def text(value: Any) -> str:
        if isinstance(value, list):
            return ",".join(map(str, value))
        return f"{value:.3g}" if isinstance(value, float) else str(value)

    return " ".join(f"{name}={text(value)}" for name, value in options.items())


def _show(model: Surrogate) -> None:
    from ampturn.report.surrogate import model_tables

    for table in model_tables(model):
        common.print_table(*table)


COMMANDS = [train, predict, tune, reproduce]
