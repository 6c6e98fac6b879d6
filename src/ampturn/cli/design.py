"""Design files and their data: init, import, check, losses and schema."""

from pathlib import Path
from typing import Annotated

import typer

from ampturn.cli import common
from ampturn.cli.common import JsonOption, ReportOption, SetOption, TapOption, UnitArgument
from ampturn.errors import InputError
from ampturn.files.kinds import DESIGN, DISK_TABLE, GRID_MODEL, REPORT


def init(
    path: Annotated[Path, typer.Argument(metavar="[FILE]")] = Path("unit.toml"),
    example: Annotated[str, typer.Option(help="The built-in design to start from.")] = "6300kva",
) -> None:
    """Write a commented design file to start from, and its schema for editors."""
    from ampturn.design.starter import write_starter

    for written in write_starter(path, example):
        common.wrote(written)


def import_(
    path: Annotated[Path, typer.Argument(metavar="FILE", help="An input file of FLD12.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DESIGN", help="A new file.")],
    as_json: JsonOption = False,
) -> None:
    """Turn an input file of Andersen's FLD12 into a commented design file."""
    from ampturn.design.fld12 import import_fld12
    from ampturn.files.atomic import atomic_write

    common.check_outputs([path], (output, DESIGN))
    text, notes = import_fld12(path)
    with atomic_write(output, DESIGN) as draft:
        draft.write_text(text, encoding="utf-8")
    for note in notes:
        common.note(note)
    common.wrote(output)
    if as_json:
        common.print_json({"file": str(output), "notes": notes})


def check(
    unit: UnitArgument,
    tap: TapOption = None,
    settings: SetOption = None,
    export: Annotated[
        str | None,
        typer.Option(
            metavar="PROGRAM", help="pandapower, power-grid-model or transformer-thermal-model."
        ),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="The export, as JSON.")
    ] = None,
    no_load_loss_kw: Annotated[
        float | None, typer.Option(help="For the export.  [default: 0]")
    ] = None,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Validate a design, and give its data sheet: impedances, inductances and masses."""
    from ampturn.report.data_sheet import check_document
    from ampturn.report.grid_models import grid_parameters, write_grid_parameters
    from ampturn.studies.check import check_design

    if bool(export) != bool(output):
        raise InputError("--export and -o go together, as in --export pandapower -o unit.json.")
    common.check_outputs([unit], (output, GRID_MODEL), (report, REPORT))
    result = check_design(common.design_at(unit, settings, tap))
    if export and output:
        common.wrote(
            write_grid_parameters(grid_parameters(result, export, no_load_loss_kw), output)
        )
        if no_load_loss_kw is None:
            common.note("Its no-load loss is 0. Give the measured one with --no-load-loss-kw.")
    common.show(result, check_document(result), as_json, report)


def losses(
    unit: UnitArgument,
    tap: TapOption = None,
    harmonic: Annotated[
        list[str] | None,
        typer.Option(metavar="ORDER=PCT", help="Of the rated current, as 5=20. Repeatable."),
    ] = None,
    settings: SetOption = None,
    report: ReportOption = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write every disk's losses at every tap.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """DC and eddy loss of the windings at rated load, without that of the tank and the clamps."""
    from ampturn.report.losses import losses_document
    from ampturn.studies.losses import run_losses

    common.check_outputs([unit], (report, REPORT), (csv, DISK_TABLE))
    result = run_losses(common.design_at(unit, settings, tap), harmonics=_harmonics(harmonic or []))
    if csv:
        from ampturn.report.exports import write_loss_csv

        common.wrote(write_loss_csv(result, csv))
    common.show(result, losses_document(result), as_json, report)


def schema() -> None:
    """Print the JSON schema of a design file."""
    from ampturn.design.keys import json_schema

    common.print_json(json_schema())


def _harmonics(texts: list[str]) -> dict[int, float]:
    found = {}
    for text in texts:
        order, _, pct = text.partition("=")
        try:
            found[int(order)] = float(pct.strip(" %")) / 100
        except ValueError:
            raise InputError(f"--harmonic is {text!r}. Write it like 5=20.") from None
    if len(found) < len(texts):
        raise InputError("--harmonic gives one order twice. Give each once.")
    return found


COMMANDS = [init, import_, check, losses, schema]
