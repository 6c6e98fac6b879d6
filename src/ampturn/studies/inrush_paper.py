"""The data set of "Prediction of Magnetic Fields in Single-Phase Transformers Under Excitation
Inrush Based on Machine Learning": 7 closing angles, 80 instants each, and 10,418 points."""

from dataclasses import dataclass

import numpy as np

from ampturn.circuit.energisation import Supply, Waveforms, run_closings
from ampturn.design import Design
from ampturn.errors import InputError
from ampturn.fem.problem import FieldBasis
from ampturn.progress import track
from ampturn.results import Array
from ampturn.studies.inrush import inrush_model
from ampturn.studies.unit import Unit, design_of, open_unit, twin_for
from ampturn.twin import Twin
from ampturn.twin.inrush.stepping import Stepper

ANGLES_DEG = np.linspace(0, 180, 7)
INSTANTS, CYCLES, POINTS = 80, 2, 10_418
FEATURES = ("primary_induced_v", "secondary_induced_v", "primary_current_a", "closing_angle_rad")
REGIONS = ("steel", "copper", "air")


@dataclass(frozen=True, eq=False)
class PaperData:
    """Rows run angle by angle, then instant by instant."""

    twin: Twin
    inputs: Array
    """(rows, 4): the `FEATURES`."""
    field_t: Array
    """(rows, points, 3)"""
    time_s: Array
    angle_deg: Array
    currents: dict[str, Array]
    """Of each row, as `twin.probe(points_m)` takes them."""
    points_m: Array
    region: Array
    """Of each point: one of `REGIONS`."""

    @property
    def flux_density_t(self) -> Array:
        """(rows, points): |B|, which is what the paper predicts."""
        return np.linalg.norm(self.field_t, axis=2)


def paper_data_set(
    unit: Unit = "ecore", *, direct: bool = False, model: str | None = None, points: int = POINTS
) -> PaperData:
    """Close the first terminal with no residual flux and an open secondary, at each angle.

    The twin gives the data, or with `direct` the solver, stepped through every instant.
    """
    opened = open_unit(unit)
    design = design_of(opened)
    if design.phases != 1 or len(design.terminals) < 2:
        raise InputError(
            f"{design.name} is not a single-phase unit with a secondary, as the paper's is."
        )
    supply = Supply(design, design.terminals[0].name)
    twin = twin_for(opened, inrush_model(opened, supply.side, model).name, energised=supply.side)
    stepper = Stepper(twin.solver, None if direct else twin.inrush)
    points_m = twin.basis.survey_points(points + 2)[:points]
    sample = twin.basis.sampler(points_m)
    times = np.arange(1, INSTANTS + 1) * CYCLES / INSTANTS / design.frequency_hz

    parts: list[Waveforms] = []
    fields = []
    # Closings in one batch share their steps, which suits a twin and would waste solves.
    for angles in track(np.split(ANGLES_DEG, len(ANGLES_DEG) if direct else 1), "Closing angles"):
        run = run_closings(stepper, supply, angles, np.zeros((len(angles), 1)), None, CYCLES)
        rows = np.repeat(np.arange(len(angles)), INSTANTS)
        parts.append(run.at(rows, np.tile(times, len(angles)), voltages=True))
        fields.append(stepper.field(parts[-1], lambda rows: sample(rows).astype(np.float32, "C")))

    currents = np.vstack([part.coil_currents_a for part in parts])
    induced = np.vstack([part.induced_v for part in parts]) @ supply.connections.coil_from_leg
    angle_deg = np.repeat(ANGLES_DEG, INSTANTS)
    line = np.vstack([part.line_currents_a for part in parts])
    return PaperData(
        twin=twin,
        inputs=np.column_stack([induced[:, :2], line, np.radians(angle_deg)]),
        field_t=np.concatenate(fields) if direct else fields[0],
        time_s=np.tile(times, len(ANGLES_DEG)),
        angle_deg=angle_deg,
        currents=design.layout.unstack(currents),
        points_m=points_m,
        region=regions(design, twin.basis, points_m),
    )


def regions(design: Design, basis: FieldBasis, points_m: Array) -> Array:
    """Which of `REGIONS` each point lies in. A winding's spacers count as copper."""
    x, y, z = points_m.T
    radius = np.hypot(np.abs(x[:, None] - design.core.limb_centres_m).min(axis=1), y)
    copper = [
        (radius > w.inner_radius_m)
        & (radius < w.outer_radius_m)
        & (z > w.disk_bottom_m[-1])
        & (z < w.disk_top_m[0])
        for w in design.windings
    ]
    return np.select([basis.in_steel(points_m), np.any(copper, axis=0)], REGIONS[:2], REGIONS[2])
