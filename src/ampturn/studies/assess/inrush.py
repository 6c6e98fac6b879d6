"""The inrush case of an assessment: each terminal that has a source is energised in turn."""

from dataclasses import dataclass
from functools import cache, partial

from ampturn.circuit.energisation import Closing, Supply
from ampturn.circuit.energisation_search import adverse_closing, worst_closing
from ampturn.circuit.fault import Fault
from ampturn.design.model import Design
from ampturn.design.parts import Tap, tap_text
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

    def rough(side: str, tap: Tap, x_ohm: float) -> Energisation:
        stepper = stepper_at(tap)
        supply = stepper.supplied(
            Supply(stepper.solver.design, side, template.voltage_pu, x_ohm=x_ohm)
        )
        return _first_peaks(stepper, supply, adverse_closing(supply), 0.6)

    for terminal in track([t for t in design.terminals if t.can_feed], "Energising each side"):
        side, x_ohm = (
            terminal.name,
            terminal.voltage_v**2 / template.system_va(design, terminal.name),
        )
        taps, runs = inrush_taps(design, side), []
        if twin and twin.gives_inrush_of(side):
            stepper = Stepper(twin.solver, twin.inrush)
            supply = stepper.supplied(Supply(twin.design, side, template.voltage_pu, x_ohm=x_ohm))
            runs.append(_first_peaks(stepper, supply, worst_closing(twin.inrush, supply), 1.0))
        if not runs or runs[0].peaks.design.tap != taps[0]:
            runs.append(rough(side, taps[0], x_ohm))
        if _may_govern(runs[-1].peaks, faults):
            runs += [rough(side, tap, x_ohm) for tap in taps[1:]]
        for run in runs:
            envelope.include(run.peaks)
        found.append(runs[0])
    return found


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
