"""What an inrush study takes for granted, in sentences."""

from ampturn.circuit.energisation import Closing, Supply
from ampturn.design.parts import tap_text
from ampturn.studies.taps import inrush_taps
from ampturn.studies.unit import model_assumptions
from ampturn.twin.inrush.stepping import Stepper


def assumptions(
    supply: Supply, closing: Closing, stepper: Stepper, angle_given: bool, residual_given: bool
) -> list[str]:
    design, solver = supply.design, stepper.solver
    source = "an infinite bus"
    if supply.r_ohm or supply.x_ohm:
        source = f"a source of {supply.r_ohm:g} + j{supply.x_ohm:g} Ω in each line"
    loads = [f"{name} feeds {ohm:g} Ω on each line" for name, ohm in supply.load_ohm.items()]
    others = "; ".join(loads) + "; any other side is open" if loads else "The other sides are open"
    fluxes = ", ".join(f"{flux:.3g}" for flux in closing.residual_flux_pu)
    notes = [
        f"{supply.side} is closed on to {source} at {supply.voltage_pu:g} pu voltage. {others}.",
        f"The closing angle is {closing.angle_deg:g}° after the rising zero of "
        + ("phase A's voltage" if design.phases > 1 else "the voltage")
        + ("." if angle_given else ", which gives the largest current."),
        f"The residual flux is {fluxes} pu"
        + ("." if residual_given else ": the most adverse, with at most 0.8 pu in a limb."),
    ]
    if any(delays := supply.pole_delays(closing.pole_delays_s)):
        after = ", ".join(f"{delay * 1e3:.4g}" for delay in delays)
        notes.append(f"The poles close {after} ms later. An open limb keeps its magnetisation.")
    elif design.phases > 1:
        notes.append("The three poles close together.")
    if design.taps:
        worst = inrush_taps(design, supply.side)[0]
        higher = f" Tap {tap_text(worst)} draws more." if worst and worst != design.tap else ""
        notes.append(f"The tap changer is at position {tap_text(design.tap)}.{higher}")
    notes.append("Only resistance damps the inrush: there is no core loss or capacitance.")
    if solver.traits.independent_limbs and design.phases > 1:
        notes.append(
            "This 2D model gives each limb a return path of its own, so it leaves out how the "
            "limbs drive each other through the yokes. The 3d model has that."
        )
    if supply.tie_limbs:
        notes.append(
            "To keep the floating star point from drifting, a loop round the three limbs stands "
            "for the yokes. It errs towards high forces."
        )
    if stepper.regime is None:
        notes.append("The finite-element solver took every step.")
    return [*notes, *model_assumptions(solver)]
