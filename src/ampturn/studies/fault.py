"""A short circuit: from the fault's description to the peak loads on every disk."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from ampturn.circuit.differential import DifferentialSetting
from ampturn.circuit.fault import Fault, FaultCurrents
from ampturn.circuit.fault_case import MAX_COMBINED_FEEDS, feed_groups, is_fed_alone
from ampturn.circuit.fault_set import can_unbalance
from ampturn.design.model import Design
from ampturn.design.parts import Tap, taps_text
from ampturn.errors import InputError
from ampturn.fem.impedance import impedance_factor, winding_inductance_h
from ampturn.loads.case import Case
from ampturn.loads.envelope import Envelope, worst_place
from ampturn.loads.evaluator import Evaluator
from ampturn.results import PHASES, Array
from ampturn.studies.internal_loads import InternalFaultResult, run_internal_fault
from ampturn.studies.taps import governing_taps
from ampturn.studies.unit import (
    Unit,
    checked_design,
    design_of,
    fault_model,
    model_assumptions,
    open_unit,
    twin_for,
    unbalance_note,
)
from ampturn.threads import one_thread
from ampturn.twin import Twin


@dataclass(frozen=True, eq=False)
class FaultResult:
    """The peaks of every case, and the twin and currents of that with the highest hoop stress."""

    twin: Twin
    currents: FaultCurrents
    peaks: Envelope
    assumptions: list[str]

    @property
    def title(self) -> str:
        fault = self.currents.fault
        kind = f"{fault.type} fault" if self.twin.design.phases > 1 else "short circuit"
        return f"{kind.capitalize()} on {fault.side}"

    def to_json(self) -> dict[str, Any]:
        fault, design = self.currents.fault, self.twin.design
        return {
            "design": design.name,
            "model": self.twin.model,
            "tap": design.tap,
            "side": fault.side,
            "type": fault.type,
            "phase": fault.phase,
            "angle_deg": self.currents.angle_deg,
            "cycles": fault.cycles,
            "windings": self.peaks.windings(),
            "assumptions": self.assumptions,
            "twin": self.twin.accuracy,
            "samples": self.peaks.samples,
            "solved_samples": self.peaks.solved_samples,
        }


@one_thread()
def run_fault(
    unit: Unit,
    fault: Fault,
    *,
    model: str | None = None,
    tap: Tap | None = None,
    every_phase: bool = True,
    impedance_pct: float | None = None,
    impedance_tolerance_pct: float = 0.0,
    relay: DifferentialSetting | None = None,
) -> FaultResult | InternalFaultResult:
    """The loads of `fault`; and for one inside a winding, what a differential `relay` sees.

    The impedances are as `impedance_factor` takes them.
    """
    opened = open_unit(unit)
    design = checked_design(opened)
    factor = impedance_factor(design, impedance_pct, impedance_tolerance_pct)
    if fault.is_internal:
        measured = impedance_factor(design, impedance_pct, 0)
        return run_internal_fault(
            design,
            replace(fault, impedance_factor=fault.impedance_factor * measured),
            model=model,
            tap=tap,
            every_phase=every_phase,
            setting=relay,
            least_impedance_share=factor / measured,
        )
    if relay:
        raise InputError(
            f"A {fault.type} fault is outside the zone of a differential relay, so its pickup and "
            "slope play no part. Leave them out."
        )
    fault = replace(fault, impedance_factor=fault.impedance_factor * factor)
    return run_terminal_fault(opened, fault, model=model, tap=tap, every_phase=every_phase)


@one_thread()
def run_terminal_fault(
    opened: Design | Twin,
    fault: Fault,
    *,
    model: str | None = None,
    tap: Tap | None = None,
    every_phase: bool = True,
) -> FaultResult:
    """The loads of a fault on a terminal's lines.

    The peaks are the worst over whatever is left open: the tap, unless it is given or the unit is
    off its principal one; the feeds, alone and together; and with `every_phase`, the phase.
    """
    design = design_of(opened)
    groups = feed_groups(design, side := fault.resolved(design).side)
    groups += [(side,)] * (fault.to_earth and is_fed_alone(design, side))
    feeds = [fault.fed_from] if fault.fed_from else groups
    if not fault.fed_from and len(groups[0]) > MAX_COMBINED_FEEDS:
        raise InputError(
            f"{len(groups[0])} terminals can feed this fault, and the worst set is found for up to "
            f"{MAX_COMBINED_FEEDS}. Name those that feed it."
        )
    is_balanced = all(_balances(design, replace(fault, fed_from=feed)) for feed in feeds)
    model = fault_model(opened, model, is_balanced)
    taps = [tap] if tap is not None else [design.tap] if design.tap else governing_taps(design)

    twins = {tap: twin_for(opened, model, tap) for tap in taps}
    phases = _phases(twins[taps[0]], fault) if every_phase else [fault.phase]
    peaks, runs = Envelope(design), []
    for twin, feed, phase in product(twins.values(), feeds, phases):
        case = replace(fault, phase=phase, fed_from=feed)
        runs.append(FaultCurrents(twin.design, twin.winding_inductance_h, case))
        add_fault(peaks, twin, runs[-1])

    hardest = worst_place(peaks.hoop_stress_pa()).case
    currents = hardest.fault if hardest and hardest.fault else runs[0]
    twin = twins[currents.design.tap]
    notes = [
        *currents.assumptions,
        *_variations(currents, taps, len(feeds), len(phases)),
        *([] if is_balanced else [unbalance_note(model)]),
        *model_assumptions(twin.solver),
        *solver_notes(peaks),
    ]
    return FaultResult(twin, currents, peaks, notes)


def add_fault(peaks: Envelope, twin: Twin, currents: FaultCurrents) -> None:
    """Take in the whole of one fault."""
    times_s, coil_currents_a = sampled(currents)
    case = Case.of(currents, twin.model, currents.angle_deg)
    Evaluator(twin).add_peaks(peaks, coil_currents_a, lambda row: case.at(times_s[row]))


def sampled(currents: FaultCurrents) -> tuple[Array, Array]:
    """Times that include every crest, and the (samples, coils) currents at them."""
    times_s = currents.times_s()
    coil_currents_a = currents.coil_currents(times_s)
    peak_a = np.abs(coil_currents_a).max(axis=0)
    coil_currents_a[:, peak_a < 1e-10 * peak_a.max()] = 0  # an idle coil's rounding
    return times_s, coil_currents_a


def solver_notes(peaks: Envelope) -> list[str]:
    """That the currents left the twin's domain, if they did."""
    note = (
        "The currents leave the twin's domain. There the solver answered the "
        f"{peaks.solved_samples} highest crest(s), and the lower instants are left out."
    )
    return [note] if peaks.solved_samples else []


def _balances(design: Design, fault: Fault) -> bool:
    if not (fault.to_earth and can_unbalance(design)):  # This spares a solve of the inductances.
        return True
    return FaultCurrents(design, winding_inductance_h(design), fault).is_balanced


def _phases(twin: Twin, fault: Fault) -> list[str]:
    """The phases on which this fault has different outcomes."""
    limbs_alike = twin.solver.traits.independent_limbs
    same = limbs_alike if fault.angle_deg is None else fault.type == "three-phase"
    return [fault.phase] if same or twin.design.phases == 1 else list(PHASES)


def _variations(shown: FaultCurrents, taps: list[Tap], feeds: int, phases: int) -> list[str]:
    varied = {
        f"at the taps {taps_text(taps)}": len(taps),
        f"on each phase ({shown.fault.phase} above)": phases,
        f"fed from each of {feeds} sets of the other terminals": feeds,
    }
    ways = "; ".join(way for way, count in varied.items() if count > 1)
    note = (
        f"The peaks are the worst of this fault {ways}. "
        "The case above, which any waveforms show, has the highest hoop stress."
    )
    return [note] if ways else []
