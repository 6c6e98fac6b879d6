"""The withstand of a design: assess and limits."""

from typing import Annotated

import typer

from ampturn.cli import common
from ampturn.cli.common import (
    CsvOption,
    JsonOption,
    ReportOption,
    SetOption,
    UnitArgument,
    XOverROption,
)
from ampturn.errors import InputError
from ampturn.files.kinds import DISK_TABLE, REPORT


def assess(
    unit: UnitArgument,
    system_mva: Annotated[
        float | None,
        typer.Option(help="Fault level of every system.  [default: the design's, or infinite]"),
    ] = None,
    x_over_r: XOverROption = None,
    peak_factor: common.PeakFactorOption = None,
    standard: common.StandardOption = None,
    voltage_pu: common.VoltageOption = 1.0,
    impedance_pct: common.ImpedanceOption = None,
    impedance_tolerance_pct: common.ImpedanceToleranceOption = 0.0,
    axial_tolerance_mm: Annotated[
        float | None,
        typer.Option(help="How far a winding may sit off.  [default: 0.4 % of the height]"),
    ] = None,
    limit: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Override one of `ampturn limits`. Repeatable."),
    ] = None,
    every_tap: Annotated[
        bool, typer.Option("--every-tap", help="Not only those that can govern.")
    ] = False,
    inrush: Annotated[
        bool, typer.Option(help="Also energise each side; in 3D if UNIT is such a twin.")
    ] = True,
    settings: SetOption = None,
    report: ReportOption = None,
    csv: CsvOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check short-circuit withstand, after IEC 60076-5. Exit status 1 if a check fails."""
    from ampturn.report.assess import assess_document
    from ampturn.report.exports import write_utilisation_csv
    from ampturn.studies.assess import assess as run

    common.check_outputs([unit], (report, REPORT), (csv, DISK_TABLE))
    result = run(
        common.opened(unit, settings),
        system_mva=system_mva,
        x_over_r=common.loop_x_over_r(x_over_r, peak_factor),
        standard=standard,
        voltage_pu=voltage_pu,
        impedance_pct=impedance_pct,
        impedance_tolerance_pct=impedance_tolerance_pct,
        axial_tolerance_m=None if axial_tolerance_mm is None else axial_tolerance_mm / 1e3,
        limits=dict(map(_setting, limit or ())),
        every_tap=every_tap,
        inrush=inrush,
    )
    if csv:
        common.wrote(write_utilisation_csv(result.checks, csv))
    common.show(result, assess_document(result), as_json, report)
    raise typer.Exit(int(result.verdict == "fail"))


def limits(as_json: JsonOption = False) -> None:
    """List the withstand limits and assumed values, with their sources."""
    from dataclasses import asdict

    from ampturn.design.limits import LIMITS
    from ampturn.report.checks import add_limits
    from ampturn.report.document import Document

    rows = {name: asdict(limit) for name, limit in LIMITS.items()}
    add_limits(document := Document("ampturn", "limits and assumed values"), rows)
    return common.print_json(rows) if as_json else common.print_document(document)


def _setting(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name.strip(), float(value)
    except ValueError:
        raise InputError(f"--limit is {text!r}. Write it like hoop_tension=0.8.") from None


COMMANDS = [assess, limits]
