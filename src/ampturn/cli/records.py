"""Commands for relay records: inspect, replay, history and serve."""

import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ampturn.cli import common
from ampturn.cli.common import (
    CsvOption,
    JsonOption,
    ReportOption,
    SetOption,
    TapOption,
    UnitArgument,
    note,
)
from ampturn.errors import InputError
from ampturn.files.kinds import DISK_TABLE, REPORT

if TYPE_CHECKING:
    from ampturn.records.record_map import RecordMap

ChannelsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--channels",
        metavar="SIDE=A,B,C",
        help="A side's line currents, by number or name. A minus reverses one. Once per side.",
    ),
]
RatioOption = Annotated[
    list[str] | None,
    typer.Option("--ct-ratio", metavar="SIDE=1200/5", help="Where the file's is missing or wrong."),
]
DeltaOption = Annotated[
    list[str] | None,
    typer.Option(
        "--delta-cts",
        metavar="SIDE[=AB|AC]",
        help="That side's CTs are joined in delta: its first channel is Ia - Ib, or Ia - Ic.  "
        "[default: by the vector group]",
    ),
]
NeutralOption = Annotated[
    list[str] | None,
    typer.Option("--neutral", metavar="SIDE=CHANNEL", help="The current of a side's star point."),
]
VoltagesOption = Annotated[
    list[str] | None,
    typer.Option("--voltages", metavar="SIDE=A,B,C", help="A side's voltages from line to earth."),
]
ModelOption = Annotated[
    str | None, typer.Option(help="axisymmetric, planar or 3d.  [default: axisymmetric]")
]
StrengthOption = Annotated[
    float | None,
    typer.Option(help="S-N curve: the amplitude that fails in one cycle.  [default: by material]"),
]
ExponentOption = Annotated[
    float | None,
    typer.Option(help="S-N curve: N = (strength / S) ** this.  [default: by material]"),
]
UltimateOption = Annotated[
    float | None,
    typer.Option(help="Tensile strength, for Goodman's correction.  [default: by material]"),
]
ScatterOption = Annotated[
    float | None,
    typer.Option(help="The S-N curve's uncertainty, as a factor in stress.  [default: 1.8]"),
]


def inspect(
    record: Annotated[Path, typer.Argument(help="A COMTRADE .cfg or .cff file, or a CSV file.")],
    as_json: JsonOption = False,
) -> None:
    """List a relay record's channels and peaks, and suggest a mapping."""
    from ampturn.report.document import Document
    from ampturn.studies.inspection import inspect_record

    _skip_pandas()
    result = inspect_record(record)
    _warn(result["notes"])
    if as_json:
        return common.print_json(result)
    about = (
        result["station"],
        result["start"],
        f"{result['samples']} samples in {result['length_s']:.4g} s",
    )
    document = Document(record.name, ", ".join(filter(None, about)))
    rows = [
        [c["number"], c["name"], c["peak"], c["unit"], "" if c["primary"] else "as stored"]
        for c in result["channels"]
    ]
    document.table(["Channel", "Name", "Peak", "Unit", ""], rows)
    document.bullets(result["suggested"], "These look like sets of phases")
    return common.print_document(document)


def replay(
    unit: UnitArgument,
    records: Annotated[list[Path], typer.Argument(metavar="RECORD...", help="Files or folders.")],
    channels: ChannelsOption = None,
    ct_ratio: RatioOption = None,
    delta_cts: DeltaOption = None,
    neutral: NeutralOption = None,
    voltages: VoltagesOption = None,
    ledger: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep each event in the unit's ledger.")
    ] = None,
    recorder: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            show_default=False,
            help="For files that name none, as CSV: the ledger keeps each one's mapping.",
        ),
    ] = "",
    model: ModelOption = None,
    tap: TapOption = None,
    sn_strength_mpa: StrengthOption = None,
    sn_exponent: ExponentOption = None,
    sn_ultimate_mpa: UltimateOption = None,
    sn_scatter: ScatterOption = None,
    settings: SetOption = None,
    report: ReportOption = None,
    csv: CsvOption = None,
    as_json: JsonOption = False,
) -> None:
    """Replay relay records: the kind of event, and every disk's stress and fatigue.

    Of several records, the report and the CSV file show the most serious. Exits with 1
    after a failed check or an internal fault.
    """
    from ampturn.records.reading import find_records
    from ampturn.report.replay import replay_document
    from ampturn.studies.batch import run_batch

    if settings and ledger:
        raise InputError(
            "A ledger keeps the unit as it is, so --set cannot go with --ledger. To try a variant "
            "on its events, run `ampturn history LEDGER --unit UNIT --set KEY=VALUE`."
        )
    _skip_pandas()
    common.check_outputs(
        [unit, ledger, *find_records(records)], (report, REPORT), (csv, DISK_TABLE)
    )
    batch = run_batch(
        common.opened(unit, settings),
        records,
        record_map(channels, ct_ratio, delta_cts, neutral, voltages),
        ledger=ledger,
        recorder=recorder,
        model=model,
        tap=tap,
        curve=_curve(sn_strength_mpa, sn_exponent, sn_ultimate_mpa, sn_scatter),
    )
    for failure in batch.failures:
        note(failure["error"])
    if batch.worst is None:
        raise typer.Exit(2)
    if csv:
        from ampturn.report.exports import write_disk_csv

        common.wrote(write_disk_csv(batch.worst.effect.peaks, csv))
    if as_json:
        _warn([*batch.worst.to_json()["notes"], *batch.other_ledger_notes()])
    document = replay_document(batch)
    document.bullets(batch.other_ledger_notes(), "The other records in the ledger")
    common.show(batch, document, as_json, report)
    raise typer.Exit(2 if batch.failures else int(batch.has_failed_check))


def history(
    ledger: Annotated[Path, typer.Argument(help="A ledger that `replay --ledger` wrote.")],
    unit: Annotated[
        str | None,
        typer.Option("--unit", metavar="UNIT", help="Recompute for this design or twin."),
    ] = None,
    model: ModelOption = None,
    sn_strength_mpa: StrengthOption = None,
    sn_exponent: ExponentOption = None,
    sn_ultimate_mpa: UltimateOption = None,
    sn_scatter: ScatterOption = None,
    save: Annotated[
        bool, typer.Option("--save", help="Make the given unit, model and curve the ledger's own.")
    ] = False,
    settings: SetOption = None,
    report: ReportOption = None,
    csv: Annotated[
        Path | None, typer.Option("--csv", metavar="FILE", help="Write every disk's damage as CSV.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show a unit's failures, its past events, their I²t, and the fatigue damage by disk."""
    from ampturn.report.exports import write_damage_csv
    from ampturn.report.history import history_document
    from ampturn.studies.history import run_history

    curve = _curve(sn_strength_mpa, sn_exponent, sn_ultimate_mpa, sn_scatter)
    common.check_outputs([ledger, unit], (report, REPORT), (csv, DISK_TABLE))
    if settings and not unit:
        raise InputError("--set changes a design, so name one with --unit.")
    opened = common.opened(unit, settings) if unit else None
    past = run_history(ledger, opened, model=model, curve=curve, save=save)
    if csv:
        common.wrote(write_damage_csv(past.design.layout.by_disk(past.damage), csv))
    common.show(past, history_document(past), as_json, report)


def serve(
    units: Annotated[
        list[str] | None,
        typer.Argument(metavar="UNIT...", help="Design files, twin files or examples."),
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            help="For each unit's ledger and watched folder.  [default: ampturn-data]",
        ),
    ] = None,
    host: Annotated[
        str, typer.Option(help="Any but a loopback address needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8750,
    token: Annotated[
        str | None, typer.Option(envvar="AMPTURN_TOKEN", help="Demand this of every request.")
    ] = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="Feed the units simulated currents.")
    ] = False,
    settings: SetOption = None,
) -> None:
    """Monitor units in the browser: live stress, history, uploads and what-if sliders."""
    from ampturn.design.settings import parse_settings
    from ampturn.service.server import run_server

    run_server(
        units or [],
        data=data,
        host=host,
        port=port,
        token=token,
        demo=demo,
        settings=parse_settings(settings or ()),
        say=note,
    )


def record_map(*options: list[str] | None) -> RecordMap:
    """From --channels, --ct-ratio, --delta-cts, --neutral and --voltages, in that order."""
    from ampturn.records.record_map import RecordMap

    return RecordMap.parse(*(texts or () for texts in options))


def _skip_pandas() -> None:
    """`comtrade` imports pandas where it can, for an export that no command uses. That would
    double the time of a replay.
    """
    if "pandas" not in sys.modules:
        sys.modules["pandas"] = None  # type: ignore[assignment]
        try:
            import_module("comtrade")
        finally:
            del sys.modules["pandas"]


def _curve(*values: float | None) -> dict[str, float]:
    names = ("strength_mpa", "exponent", "ultimate_mpa", "scatter")
    return {name: value for name, value in zip(names, values, strict=True) if value is not None}


def _warn(notes: list[str]) -> None:
    for text in notes:
        note(f"Note: {text}")


COMMANDS = [inspect, replay, history, serve]
