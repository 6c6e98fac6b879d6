"""What an assessment takes for granted, and what it warns of, in sentences."""

import math
from collections.abc import Mapping

from ampturn.circuit.fault import FaultCurrents
from ampturn.circuit.fault_notes import conditions
from ampturn.circuit.fault_set import EARTHED_ZERO_RATIO
from ampturn.design.limits import limit_values
from ampturn.design.model import Design
from ampturn.design.parts import taps_text
from ampturn.design.readings import design_notes
from ampturn.fem.models import WITHOUT_YOKES
from ampturn.studies.assess.inrush import Energisation
from ampturn.studies.assess.plan import Plan
from ampturn.studies.assess.vibration import CYCLES, NEAR, Vibration

_PHASE_VOLTAGE_T = 1.04
"""The highest usual flux density, 1.8 T, over √3."""


def assumptions(
    plan: Plan,
    faults: list[FaultCurrents],
    vibration: Mapping[str, Vibration],
    inrush: list[Energisation],
) -> list[str]:
    """`faults` are those of the principal tap."""
    design = plan.tapped[0]
    taps = taps_text(d.tap for d in plan.tapped)
    allowance = limit_values(design.limits)["yoke_allowance"]
    notes = [
        _faults(faults),
        _systems(plan, faults),
        _resistance(plan),
        *conditions(plan.template),
        _earthing(faults),
        f"The taps are {taps}, each at its own no-load voltage." if design.taps else "",
        _tolerance(plan),
        "Each load is the highest of the axisymmetric model and of either cut of the planar one, "
        "taken round the whole circumference. The governing instants are solved again with the "
        "saturating steel, from an empty core and with the core's own flux, and the highest result "
        "stands.",
        "The axisymmetric model also runs without its yokes, for the front of the coils."
        * (WITHOUT_YOKES in plan.models),
        "With a foil, the planar model takes only unbalanced faults." * design.has_foil,
        *design_notes(design),
        "Stresses are means over a disk's conductors. Pressure and tilting count the clamping "
        f"force, between rigid clamps, and {allowance:g} times the magnetic forces, for the "
        "spacers under the yokes. Tie rods, leads and spiralling are not checked.",
        _vibration(plan, vibration),
        _inrush(inrush),
    ]
    return [note for note in notes if note]


def cautions(design: Design, vibration: Mapping[str, Vibration]) -> list[str]:
    """Findings that no limit covers."""
    found = []
    if design.phases == 3 and design.peak_flux_density_t < _PHASE_VOLTAGE_T:
        found.append(
            f"The limb runs at only {design.peak_flux_density_t:.2f} T. If the voltages were given "
            "per phase and not between lines, every load is a third of the truth."
        )
    for name, each in vibration.items():
        assumed = "" if each.winding.supports.modulus_pa else ", at the assumed modulus"
        if each.separation < NEAR:
            natural, driving = each.nearest
            found.append(
                f"{name} has a natural frequency of {natural:.0f} Hz{assumed}, close to the "
                f"{driving:g} Hz of the forces."
            )
    return found


def _faults(faults: list[FaultCurrents]) -> str:
    kinds: dict[str, dict[str, None]] = {}
    for each in faults:
        kind = each.fault.type if each.design.phases == 3 else "short circuit"
        kinds.setdefault(each.fault.side, {})[kind] = None
    sides = "; ".join(f"on {side}, {', '.join(found)}" for side, found in kinds.items())
    return (
        f"The faults are bolted, from no load, at the worst instant and phase: {sides}. "
        "Earth faults are left out on a side that cannot carry their zero sequence."
    )


def _systems(plan: Plan, faults: list[FaultCurrents]) -> str:
    names = dict.fromkeys(name for each in faults for name in each.fault.fed_from or ())
    powers = {name: faults[0].network.system_va(name) for name in names}
    systems = [
        f"{'an infinite bus' if power == math.inf else f'{power / 1e6:,g} MVA'} on {name}"
        for name, power in powers.items()
    ]
    several = " They feed in every combination." if len(plan.tapped[0].terminals) > 2 else ""
    voltage_pu = plan.template.voltage_pu
    voltage = "" if voltage_pu == 1 else f", at {voltage_pu:g} pu voltage"
    return f"The systems are {', '.join(systems)}{voltage}.{several}"


def _resistance(plan: Plan) -> str:
    if plan.template.x_over_r:
        return f"Each fault loop has X/R = {plan.template.x_over_r:g}, which sets the first peak."
    if plan.template.standard:
        return ""
    return "The systems have no resistance, so only the windings' own damps the first peak."


def _earthing(faults: list[FaultCurrents]) -> str:
    if not any(each.fault.to_earth for each in faults):
        return ""
    open_path = next((each for each in faults if not each.is_balanced), None)
    return (
        "Between windings, zero-sequence impedances equal the positive-sequence ones. Systems have "
        f"Z0/Z1 = 1 and {EARTHED_ZERO_RATIO:g}; an infinite bus is earthed solidly or not at all. "
        "In an earth fault the faulted side's own system is in service, and then out."
    ) + (
        " Where no winding balances it, the zero sequence meets "
        f"{open_path.fault.open_zero_ratio:g} times the short-circuit reactance."
        if open_path
        else ""
    )


def _tolerance(plan: Plan) -> str:
    if not plan.tolerance_m:
        return "The windings sit exactly as drawn, which flatters the end thrust."
    return (
        f"Each winding in turn, whole and layer by layer, sits {plan.tolerance_m * 1e3:.3g} mm "
        "higher and lower than drawn, or as far as the window allows."
    )


def _vibration(plan: Plan, vibration: Mapping[str, Vibration]) -> str:
    if not vibration:
        return "Axial vibration is left out, for want of data on the spacers."
    limits = limit_values(plan.tapped[0].limits)
    assumed = [name for name, each in vibration.items() if not each.winding.supports.modulus_pa]
    text = (
        f"Axial vibration runs for {CYCLES} cycles with linear springs and "
        f"{limits['damping_ratio'] * 100:g} % damping."
    )
    if not assumed:
        return f"{text} Its forces count in the pressure and tilting checks."
    return (
        f"{text} For {', '.join(assumed)} the insulation's modulus is assumed to be "
        f"{limits['insulation_modulus_mpa']:g} MPa, so there only the check of contact counts "
        "it, and another that it would fail reads 'not checked'."
    )


def _inrush(inrush: list[Energisation]) -> str:
    if not inrush:
        return "Inrush is left out."
    sides = ", ".join(
        f"{e.side} at {e.closing.angle_deg:g}°{e.tap_words} in the {e.model} model" for e in inrush
    )
    return (
        "The checks also cover the first peak of an inrush, with the windings as drawn and 0.8 pu "
        f"of adverse residual flux: {sides}."
    )
