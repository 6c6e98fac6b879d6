"""Results as files for other programs."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ampturn.design.parts import tap_text
from ampturn.files.kinds import DISK_TABLE, WAVEFORMS
from ampturn.files.table import write_csv
from ampturn.loads.envelope import Envelope
from ampturn.mechanics.checks import Check
from ampturn.results import PHASES, Array

if TYPE_CHECKING:
    from ampturn.studies.inrush import InrushResult
    from ampturn.studies.losses import Losses

_FRAMES_PER_CYCLE, _MAX_CYCLES = 24, 5
_DISK_COLUMNS = (
    "winding",
    "phase",
    "disk",
    "z_m",
    "peak_hoop_stress_mpa",
    "hoop_time_s",
    "peak_radial_force_kn",
    "peak_axial_force_kn",
    "axial_time_s",
    "peak_compression_kn",
    "hoop_case",
    "axial_case",
)


def write_disk_csv(peaks: Envelope, path: str | Path) -> Path:
    """The peaks of every disk, one row each."""
    return write_csv(path, DISK_TABLE, _DISK_COLUMNS, _disk_rows(peaks))


def write_utilisation_csv(checks: list[Check], path: str | Path) -> Path:
    """Each check on each disk, one row each."""
    rows = []
    for check in checks:
        columns = zip(check.values, check.limits, check.utilisations, check.cases, strict=True)
        for k, (*numbers, case) in enumerate(columns):
            place = check.winding, check.name, check.disk_at(k)
            rows.append([*place, *map(_cell, numbers), check.unit, case and case.describe()])
    header = ["winding", "check", "disk", "value", "limit", "utilisation", "unit", "case"]
    return write_csv(path, DISK_TABLE, header, rows)


def write_loss_csv(result: Losses, path: str | Path) -> Path:
    """The losses of every disk over all phases, one row for each disk and tap."""
    rows = (
        [w.name, "all", k + 1, tap_text(each.design.tap), *map(_cell, values)]
        for each in result.by_tap
        for w in each.design.windings
        for k, values in enumerate(
            np.column_stack([w.disk_centre_m, *vars(each.disks[w.name]).values()])
        )
    )
    header = (
        "winding",
        "phase",
        "disk",
        "tap",
        "z_m",
        "dc_w",
        "eddy_axial_w",
        "eddy_radial_w",
        "idle_w",
    )
    return write_csv(path, DISK_TABLE, header, rows)


def write_damage_csv(damage: dict[str, Array], path: str | Path) -> Path:
    """Of (phases, disks) by winding."""
    rows = (
        (name, PHASES[phase], disk + 1, _cell(value))
        for name, by_phase in damage.items()
        for (phase, disk), value in np.ndenumerate(by_phase)
    )
    return write_csv(path, DISK_TABLE, ("winding", "phase", "disk", "fatigue_damage"), rows)


def write_waveforms(result: InrushResult, path: str | Path) -> Path:
    """One row for each sample: the line currents, then each winding's current, flux and voltage."""
    run, layout = result.waveforms, result.design.layout
    phases = [f"_{phase}" for phase in PHASES] if layout.phases > 1 else [""]
    header = ["time_s", *(f"line{phase}_current_a" for phase in phases)]
    for quantity in ("current_a", "flux_linkage_wb", "induced_v"):
        header += [f"{name}{phase}_{quantity}" for name in layout.names for phase in phases]
    columns = [run.time_s, run.line_currents_a]
    columns += [values for quantity in run.by_winding(layout) for values in quantity.values()]
    return write_csv(path, WAVEFORMS, header, np.column_stack(columns).tolist())


def write_field_series(result: InrushResult, path: str | Path) -> Path:
    """The 3D field of the first cycles, as a time series for ParaView."""
    from ampturn.report.vtu import write_time_series

    frames = result.frames(_FRAMES_PER_CYCLE, _MAX_CYCLES)
    rows = (
        result.stepper.field(frames.rows(slice(k, k + 1)))[0] for k in range(len(frames.time_s))
    )
    return write_time_series(path, result.basis, frames.time_s, rows)


def _disk_rows(peaks: Envelope) -> Iterator[list[Any]]:
    loads = (
        peaks.hoop_stress_pa(),
        peaks.radial_force_n(),
        peaks.axial_force_n(),
        peaks.compression_n(),
    )
    for winding in peaks.design.windings:
        hoop, radial, axial, pressed = (load[winding.name] for load in loads)
        heights_m = winding.disk_centre_m
        for at in np.ndindex(hoop.value.shape):
            cases: tuple[Any, Any] = hoop.case[at], axial.case[at]
            hoop_s, axial_s = (case.time_s if case else 0.0 for case in cases)
            place = winding.name, PHASES[at[0]], at[1] + 1, round(float(heights_m[at[1]]), 6)
            numbers: list[Any] = [hoop.value[at] / 1e6, hoop_s, radial.value[at] / 1e3]
            numbers += [axial.value[at] / 1e3, axial_s, pressed.value[at] / 1e3]
            yield [*place, *map(_cell, numbers), *(case and case.describe() for case in cases)]


def _cell(value: float) -> float | None:
    return float(f"{value:.7g}") + 0.0 if math.isfinite(value) else None
