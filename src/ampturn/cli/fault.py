"""The main job: demo, build and fault."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ampturn.cli import common
from ampturn.cli.common import (
    CsvOption,
    JsonOption,
    ReportOption,
    SchedulerOption,
    SetOption,
    TapOption,
    UnitArgument,
    WorkersOption,
    WorstTapOption,
    XOverROption,
)
from ampturn.files.kinds import DISK_TABLE, REPORT, archive

if TYPE_CHECKING:
    from ampturn.studies.fault import FaultResult
    from ampturn.studies.internal_loads import InternalFaultResult

_MODELS = "axisymmetric, planar or 3d."


def _disks(text: str) -> tuple[int, int]:
    first, dash, last = text.partition("-")
    try:
        return int(first), int(last if dash else first)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is no run of disks. Write it like 7, or 7-8.") from None


def demo(as_json: JsonOption = False) -> None:
    """Short-circuit a 400 MVA unit, and write a report."""
    from ampturn.circuit.fault import Fault
    from ampturn.studies.fault import run_fault

    result = run_fault("400mva", Fault("LV", cycles=5), model="planar")
    _show(result, as_json, Path("ampturn-demo.html"), None)


def build(
    unit: UnitArgument,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="The twin file.")],
    model: Annotated[
        str | None, typer.Option(help=f"{_MODELS}  [default: axisymmetric; 3d with --energised]")
    ] = None,
    energised: Annotated[
        str | None, typer.Option(metavar="TERMINAL", help="Cover this terminal's inrush too.")
    ] = None,
    family: Annotated[
        str | None, typer.Option(help="Use a learned model, such as ann, for through-faults.")
    ] = None,
    tap: TapOption = None,
    settings: SetOption = None,
    refinement: Annotated[float, typer.Option(help="Divide every element's size by this.")] = 1.0,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Build a twin, measure its error, and save it."""
    from ampturn.report.design import twin_document
    from ampturn.twin.cache import cached_twin

    common.check_outputs([unit], (output, archive("twin")))
    twin = cached_twin(
        common.design_at(unit, settings, tap),
        model or ("3d" if energised else "axisymmetric"),
        energised=energised,
        family=family,
        refinement=refinement,
        workers=workers,
        scheduler=scheduler,
    )
    twin.save(output)
    common.wrote(output)
    if as_json:
        return common.print_json({"file": str(output), "model": twin.model, "twin": twin.accuracy})
    return common.print_document(twin_document(twin))


def fault(
    unit: UnitArgument,
    side: Annotated[str, typer.Option(metavar="TERMINAL", help="Where the fault is.")],
    kind: Annotated[
        str,
        typer.Option(
            "--type",
            help="three-phase, line-to-line, line-to-earth or double-line-to-earth; "
            "or inside a winding, turn-to-turn or winding-to-earth.",
        ),
    ] = "three-phase",
    r_ohm: Annotated[
        float,
        typer.Option(help="Added per phase, referred to the side; or the arc's."),
    ] = 0.0,
    x_ohm: Annotated[float, typer.Option(help="Added per phase, referred to the side.")] = 0.0,
    angle_deg: Annotated[
        float | None, typer.Option(help="Phase A's voltage angle at inception.  [default: worst]")
    ] = None,
    phase: Annotated[
        str | None,
        typer.Option(
            help="The line to earth, the one a two-line fault spares, or the limb of a fault "
            "inside a winding.  [default: worst]"
        ),
    ] = None,
    cycles: Annotated[float, typer.Option(help="How long the fault lasts.")] = 10,
    reclose: Annotated[
        list[float] | None,
        typer.Option(
            metavar="SECONDS", help="Reclose onto the fault after this pause. Repeatable."
        ),
    ] = None,
    load_pu: Annotated[float, typer.Option(help="Load before and during the fault.")] = 0.0,
    power_factor: Annotated[float, typer.Option(help="Of that load, lagging.")] = 1.0,
    system_mva: Annotated[
        float | None,
        typer.Option(help="Fault level of each feed.  [default: the design's, or infinite]"),
    ] = None,
    x_over_r: XOverROption = None,
    peak_factor: common.PeakFactorOption = None,
    standard: common.StandardOption = None,
    voltage_pu: common.VoltageOption = 1.0,
    impedance_pct: common.ImpedanceOption = None,
    impedance_tolerance_pct: common.ImpedanceToleranceOption = 0.0,
    fed_from: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TERMINAL",
            help="A feeding side. Repeatable.  [default: the worst; inside a winding, the highest]",
        ),
    ] = None,
    tap: WorstTapOption = None,
    winding: Annotated[
        str | None,
        typer.Option(help="That with the shorted turns.  [default: the side's with most turns]"),
    ] = None,
    disks: Annotated[
        Any,
        typer.Option(
            parser=_disks,
            metavar="FIRST-LAST",
            help="The shorted disks, from 1 at the top.  [default: the one a relay sees least]",
        ),
    ] = None,
    turns: Annotated[float | None, typer.Option(help="How many turns are shorted.")] = None,
    turns_pct: Annotated[
        float | None, typer.Option(help="The same, as a share of the winding's.")
    ] = None,
    position_pct: Annotated[
        float | None,
        typer.Option(help="Of a fault inside a winding, from the neutral.  [default to earth: 50]"),
    ] = None,
    load_on: Annotated[
        str | None,
        typer.Option(metavar="TERMINAL", help="The loaded side, with a fault inside a winding."),
    ] = None,
    pickup_pu: Annotated[
        float | None, typer.Option(help="Of the differential relay.  [default: 0.3]")
    ] = None,
    slope_pct: Annotated[
        float | None, typer.Option(help="Of the differential relay.  [default: 25]")
    ] = None,
    model: Annotated[
        str | None, typer.Option(help=f"{_MODELS}  [default: the twin's, or axisymmetric]")
    ] = None,
    settings: SetOption = None,
    report: ReportOption = None,
    csv: CsvOption = None,
    as_json: JsonOption = False,
) -> None:
    """Force and stress on every disk in a short circuit, at a terminal or inside a winding."""
    from ampturn.circuit.differential import DifferentialSetting
    from ampturn.circuit.fault import Fault
    from ampturn.studies.fault import run_fault

    common.check_outputs([unit], (report, REPORT), (csv, DISK_TABLE))
    case = Fault(
        side,
        kind,
        r_ohm=r_ohm,
        x_ohm=x_ohm,
        angle_deg=angle_deg,
        phase=phase or "A",
        cycles=cycles,
        dead_times_s=tuple(reclose or ()),
        load_pu=load_pu,
        power_factor=power_factor,
        system_mva=system_mva,
        x_over_r=common.loop_x_over_r(x_over_r, peak_factor),
        standard=standard,
        voltage_pu=voltage_pu,
        fed_from=tuple(fed_from) if fed_from else None,
        winding=winding,
        disks=disks,
        turns=turns,
        turns_pct=turns_pct,
        position_pct=position_pct,
        load_on=load_on,
    )
    relay = {"pickup_pu": pickup_pu, "slope_pct": slope_pct}
    given = {name: value for name, value in relay.items() if value is not None}
    opened = common.opened(unit, settings)
    result = run_fault(
        opened,
        case,
        model=model,
        tap=tap,
        every_phase=not phase,
        impedance_pct=impedance_pct,
        impedance_tolerance_pct=impedance_tolerance_pct,
        relay=DifferentialSetting(**given) if given else None,
    )
    _show(result, as_json, report, csv)


def _show(
    result: FaultResult | InternalFaultResult, as_json: bool, report: Path | None, csv: Path | None
) -> None:
    from ampturn.report.fault import fault_document

    if csv:
        from ampturn.report.exports import write_disk_csv

        common.wrote(write_disk_csv(result.peaks, csv))
    common.show(result, fault_document(result), as_json, report)


COMMANDS = [demo, build, fault]
