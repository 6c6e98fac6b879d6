"""The inrush case of an assessment: each terminal that has a source is energised in turn."""

import math
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from ampturn.circuit.energisation import Closing, Supply
from ampturn.circuit.energisation_search import ADVERSE_RESIDUAL_PU, worst_closing
from ampturn.circuit.fault import Fault
from ampturn.design.model import Design, tap_text
from ampturn.loads.envelope import Envelope
from ampturn.progress import track
from ampturn.studies.inrush.study import first_peaks, rough_stepper
from ampturn.studies.taps import inrush_taps
from ampturn.twin import Twin
from ampturn.twin.inrush.stepping import Stepper

_RIVAL_SHARE = 0.5
"""An inrush with this share of a short circuit's load is tried at other taps, which add a fifth."""


@dataclass(frozen=True, eq=False)
class Energisation:
    """The first peaks after one terminal is closed."""

    side: str
    model: str
    closing: Closing
    peaks: Envelope

    @property
    def tap_words(self) -> str:
        design = self.peaks.design
        return f" and tap {tap_text(design.tap)}" if design.taps else ""

    def to_json(self) -> dict[str, object]:
        return {
            "model": self.model,
            "tap": self.peaks.design.tap,
            "angle_deg": self.closing.angle_deg,
            "residual_flux_pu": list(self.closing.residual_flux_pu),
            "windings": self.peaks.windings(),
        }


def energise_each_side(
    design: Design, template: Fault, twin: Twin | None, envelope: Envelope
) -> list[Energisation]:
    """Take in each inrush: from `twin` where it covers one, and else from the 2D solver."""
    stepper_at, faults, found = cache(partial(rough_stepper, design)), envelope.copy(), []

    def rough(side: str, tap: int, x_ohm: float) -> Energisation:
        stepper = stepper_at(tap)
        supply = stepper.supplied(Supply(stepper.solver.design, side, x_ohm=x_ohm))
        return _first_peaks(stepper, supply, _adverse_closing(supply), 0.6)

    for terminal in track([t for t in design.terminals if t.can_feed], "Energising each side"):
        side, x_ohm = terminal.name, terminal.voltage_v**2 / template.system_va(terminal)
        taps, runs = inrush_taps(design, side), []
        if twin and twin.gives_inrush_of(side):
            stepper = Stepper(twin.solver, twin.inrush)
            supply = stepper.supplied(Supply(twin.design, side, x_ohm=x_ohm))
            runs.append(_first_peaks(stepper, supply, worst_closing(twin.inrush, supply), 1.0))
        if not runs or runs[0].peaks.design.tap != taps[0]:
            runs.append(rough(side, taps[0], x_ohm))
        if _may_govern(runs[-1].peaks, faults):
            runs += [rough(side, tap, x_ohm) for tap in taps[1:]]
        for run in runs:
            envelope.include(run.peaks)
        found.append(runs[0])
    return found


def _adverse_closing(supply: Supply) -> Closing:
    """At a zero of the voltage that drives limb A's flux, with residual flux in the same sense."""
    wiring, terminal = supply.connections, supply.design.terminal(supply.side)
    legs = wiring.incidence(supply.side).T @ supply.line_voltages_v(np.zeros(1))[0]
    # Without an earth, limb A's current must return through limb B.
    drive = legs[0] - legs[1] if terminal.connection == "star" and not terminal.earthed else legs[0]
    residual = (ADVERSE_RESIDUAL_PU, -ADVERSE_RESIDUAL_PU, 0.0)[: wiring.phases]
    return Closing(round(-math.degrees(np.angle(drive))) % 360, residual)


def _first_peaks(stepper: Stepper, supply: Supply, closing: Closing, cycles: float) -> Energisation:
    peaks = first_peaks(stepper, supply, closing, cycles)
    return Energisation(supply.side, stepper.solver.model, closing, peaks)


def _may_govern(inrush: Envelope, faults: Envelope) -> bool:
    ours, theirs = inrush.windings(), faults.windings()
    return any(
        abs(ours[name][key]) > _RIVAL_SHARE * abs(theirs[name][key])
        for name in ours
        for key in ("peak_hoop_stress_mpa", "peak_axial_force_kn", "peak_compression_kn")
    )
