"""A fault inside a winding: its currents, the loads on every disk, and what a relay sees."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ampturn.circuit.differential import DifferentialSetting, restraint_pu
from ampturn.circuit.fault_case import Fault
from ampturn.circuit.internal_fault import InternalFaultCurrents
from ampturn.design.model import Design
from ampturn.design.parts import Tap
from ampturn.design.readings import design_notes
from ampturn.errors import InputError
from ampturn.fem.models import AXISYMMETRIC, PLANAR, model_named
from ampturn.loads.envelope import worst_place
from ampturn.loads.shorted import ShortedEnvelope, ShortedField
from ampturn.results import PHASES, Array
from ampturn.studies.internal_fault import internal_fault_currents
from ampturn.studies.relay_coverage import Coverage, relay_coverage


@dataclass(frozen=True, eq=False)
class InternalFaultResult:
    """The peaks of every limb that was tried, and the currents with the highest hoop stress."""

    field: ShortedField
    currents: InternalFaultCurrents
    peaks: ShortedEnvelope
    coverage: Coverage
    assumptions: list[str]

    @property
    def title(self) -> str:
        fault = self.currents.fault
        return f"{fault.type.capitalize()} fault in {fault.side}"

    @property
    def operates(self) -> bool:
        """Whether the relay sees this fault."""
        return self.coverage.setting.margin(self.currents.compensated_pu) > 1

    def to_json(self) -> dict[str, Any]:
        currents, fault, design = self.currents, self.currents.fault, self.currents.design
        return {
            "design": design.name,
            "model": self.field.solver.model,
            "tap": design.tap,
            "side": fault.side,
            "type": fault.type,
            "phase": fault.phase,
            "angle_deg": currents.angle_deg,
            "cycles": fault.cycles,
            "fed_from": list(fault.fed_from or ()),
            "position_pct": fault.position_pct,
            "shorted": self.shorted(),
            "lines": self.lines(),
            "neutrals": self.neutrals(),
            "differential_pu": currents.differential_pu,
            "restraint_pu": float(restraint_pu(currents.compensated_pu).max()),
            "relay": {"operates": self.operates} | self.coverage.to_json(),
            "windings": self.peaks.windings(),
            "assumptions": self.assumptions,
            "twin": None,
            "samples": self.peaks.samples,
            "solved_samples": self.peaks.solved_samples,
        }

    def shorted(self) -> dict[str, Any]:
        """Which turns the fault bridges, and what they carry."""
        currents = self.currents
        return {
            "turns": currents.shorted.count,
            "disks": {part.winding.name: list(part.disks) for part in currents.shorted.parts},
            "rms_current_a": currents.steady_shorted_rms_a,
            "peak_current_a": _peak(currents.shorted_current(currents.times_s())),
            "arc_rms_current_a": currents.steady_arc_rms_a,
            "peak_hoop_stress_mpa": self.peaks.shorted_hoop_pa / 1e6,
        }

    def lines(self) -> dict[str, dict[str, list[float]]]:
        """By terminal, for each of its lines."""
        currents, times_s = self.currents, self.currents.times_s()
        return {
            t.name: {
                "rms_current_a": _rounded(currents.steady_line_rms_a(t.name)),
                "peak_current_a": _rounded(np.abs(currents.line_currents(t.name, times_s)).max(0)),
            }
            for t in currents.design.terminals
            if not t.buried
        }

    def neutrals(self) -> dict[str, dict[str, float]]:
        """By the first terminal of each earthed star point."""
        waves_a = self.currents.neutral_currents(self.currents.times_s())
        return {
            name: {"rms_current_a": _rounded(rms_a), "peak_current_a": _peak(waves_a[name])}
            for name, rms_a in self.currents.steady_neutral_rms_a.items()
        }


def run_internal_fault(
    design: Design,
    fault: Fault,
    *,
    model: str | None,
    tap: Tap | None,
    every_phase: bool,
    setting: DifferentialSetting | None,
    least_impedance_share: float,
) -> InternalFaultResult:
    """At `tap`, or else the design's.

    A tolerance on the impedance raises the currents, so it counts for the loads and not for the
    smallest fault that the relay sees.
    """
    if model_named(model := model or AXISYMMETRIC.name).is_solid:
        raise InputError(
            f"A {fault.type} fault does not run in the {model} model. Use {AXISYMMETRIC.name} or "
            f"{PLANAR.name}."
        )
    tapped = design if tap is None else design.at_tap(tap)
    severe = replace(fault, impedance_factor=fault.impedance_factor * least_impedance_share)
    runs = [internal_fault_currents(tapped, severe)]
    is_balanced = runs[0].is_balanced
    field = ShortedField(runs[0].shorted, model if is_balanced else PLANAR.name)
    if every_phase and design.phases == 3 and not field.solver.traits.independent_limbs:
        runs = [runs[0].on_limb(phase) for phase in PHASES]

    peaks = ShortedEnvelope(tapped)
    for run in runs:
        peaks.add_fault(field, run)
    hardest = worst_place(peaks.hoop_stress_pa()).case
    currents = next((run for run in runs if hardest and hardest.fault is run), runs[0])
    coverage = relay_coverage(design, fault, setting, tap)
    notes = [
        *currents.assumptions,
        *["The peaks are the worst of this fault on each limb."] * (len(runs) > 1),
        *coverage.assumptions,
        *_field_notes(field, is_balanced),
    ]
    return InternalFaultResult(field, currents, peaks, coverage, notes)


def _field_notes(field: ShortedField, is_balanced: bool) -> list[str]:
    unbalanced = "Ampere-turns that do not balance take the planar model, whose loads err high."
    return [
        *[unbalanced] * (not is_balanced),
        field.solver.traits.assumption,
        "The loads are those of the unsaturated core, or at the highest crest of the real steel, "
        "whichever is higher.",
        "A disk's load is the mean over its turns, shorted or sound. The shorted turns' own hoop "
        "stress is that of their current in the disk's mean field. A winding's current is that of "
        "its sound turns. The stress at a disk's faces takes its neighbours to carry the same "
        "current, so it errs high on a shorted disk.",
        "The windings sit where the design puts them and do not move, whatever the loads. No "
        "withstand check is made: a unit with such a fault has failed.",
        *design_notes(field.design),
    ]


def _peak(currents_a: Array) -> float:
    return _rounded(np.abs(currents_a).max())


def _rounded(currents_a: Array | float) -> Any:
    """To a microampere, which removes the rounding of an idle line."""
    return np.round(currents_a, 6).tolist()
