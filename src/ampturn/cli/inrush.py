"""Energisation."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from ampturn.cli import common
from ampturn.cli.common import (
    CsvOption,
    JsonOption,
    ReportOption,
    SchedulerOption,
    SetOption,
    UnitArgument,
    WorkersOption,
    WorstTapOption,
)
from ampturn.errors import InputError
from ampturn.files.kinds import DISK_TABLE, FIELD_SERIES, REPORT, WAVEFORMS

_LISTS = ("--residual-flux", "--pole-delays-ms")


class _TakesLists(TyperCommand):
    """Reads `--residual-flux 0.8 -0.4 -0.4` as one list, where a parser would see options."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        joined: list[str] = []
        for word in args:
            if len(joined) > 1 and joined[-2] in _LISTS and re.fullmatch(r"[-+]?[\d.,]+", word):
                joined[-1] += f" {word}"
            else:
                joined.append(word)
        return super().parse_args(ctx, joined)


def inrush(
    unit: UnitArgument,
    side: Annotated[str, typer.Option(metavar="TERMINAL", help="The side that is energised.")],
    angle_deg: Annotated[
        float | None, typer.Option(help="Phase A's voltage angle at closing.  [default: worst]")
    ] = None,
    residual_flux: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PU",
            help="Of the rated peak flux; for three limbs, as 0.8,-0.4,-0.4.  [default: worst]",
        ),
    ] = None,
    cycles: Annotated[float, typer.Option(help="How long to run.")] = 10,
    pole_delays_ms: Annotated[
        list[str] | None,
        typer.Option(metavar="MS", help="When each pole closes, as 0,5,5.  [default: together]"),
    ] = None,
    voltage_pu: Annotated[float, typer.Option(help="The source's voltage.")] = 1.0,
    r_ohm: Annotated[float, typer.Option(help="The source's resistance in each line.")] = 0.0,
    x_ohm: Annotated[float, typer.Option(help="The source's reactance in each line.")] = 0.0,
    load_ohm: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TERMINAL=OHM", help="A resistor on each line of another side. Repeatable."
        ),
    ] = None,
    tap: WorstTapOption = None,
    model: Annotated[
        str | None, typer.Option(help="3d or axisymmetric.  [default: the twin's, or 3d]")
    ] = None,
    direct: Annotated[
        bool, typer.Option("--direct", help="Use the solver for every step, not the twin.")
    ] = False,
    refinement: Annotated[float, typer.Option(help="Divide every element's size by this.")] = 1.0,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    settings: SetOption = None,
    report: ReportOption = None,
    csv: CsvOption = None,
    waveforms: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write currents, fluxes and voltages as CSV."),
    ] = None,
    vtu: Annotated[
        Path | None, typer.Option(metavar="FILE.pvd", help="Write the 3D field for ParaView.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Current, field and winding stress when a transformer is switched on."""
    from ampturn.report import exports
    from ampturn.report.inrush import inrush_document
    from ampturn.studies.inrush import Inrush, inrush_model, run_inrush

    outputs = (report, REPORT), (csv, DISK_TABLE), (waveforms, WAVEFORMS), (vtu, FIELD_SERIES)
    common.check_outputs([unit], *outputs)
    opened = common.opened(unit, settings)
    if vtu and not (vtu.suffix.lower() == ".pvd" and inrush_model(opened, side, model).is_solid):
        raise InputError(f"--vtu {vtu}: this needs the 3d model, and a name that ends in .pvd.")
    delays = _numbers("--pole-delays-ms", pole_delays_ms)
    case = Inrush(
        side,
        angle_deg,
        _numbers("--residual-flux", residual_flux),
        cycles,
        delays and [delay / 1e3 for delay in delays],
        voltage_pu,
        r_ohm,
        x_ohm,
        dict(map(_load, load_ohm or ())),
    )
    result = run_inrush(
        opened,
        case,
        model=model,
        direct=direct,
        tap=tap,
        refinement=refinement,
        workers=workers,
        scheduler=scheduler,
    )
    if csv:
        common.wrote(exports.write_disk_csv(result.peaks, csv))
    if waveforms:
        common.wrote(exports.write_waveforms(result, waveforms))
    if vtu:
        common.wrote(exports.write_field_series(result, vtu))
    common.show(result, inrush_document(result), as_json, report)


def _numbers(option: str, texts: list[str] | None) -> list[float] | None:
    """The numbers of a repeated option, each split at commas, semicolons or spaces."""
    if not texts:
        return None
    try:
        return [float(part) for part in re.split(r"[,;\s]+", " ".join(texts).strip())]
    except ValueError:
        raise InputError(
            f"{option} is {' '.join(texts)!r}. Give numbers with decimal points, between commas."
        ) from None


def _load(text: str) -> tuple[str, float]:
    name, _, ohm = text.rpartition("=")
    values = _numbers("--load-ohm", [ohm]) or []
    if not name or len(values) != 1:
        raise InputError(f"--load-ohm is {text!r}. Give a terminal and its ohms, as LV=50.")
    return name.strip(), values[0]


COMMANDS = [inrush]
COMMAND_CLASS = _TakesLists
