"""What a short circuit's currents take for granted, in sentences."""

import math

from ampturn.circuit.fault_case import Fault
from ampturn.circuit.fault_network import Network
from ampturn.design.parts import tap_text
from ampturn.results import PHASES


def assumptions(network: Network, angle_deg: float) -> list[str]:
    """Every value that shapes the currents, whether the user gave it or not."""
    fault = network.fault
    worst = " That is the worst instant." if fault.angle_deg is None else ""
    load = f"{fault.load_pu:g} of rated current at a power factor of {fault.power_factor:g}"
    pauses = ", ".join(f"{pause:g}" for pause in fault.dead_times_s)
    notes = [
        _place(network),
        feeds_note(network),
        _loop(network),
        f"It starts at {angle_deg:.1f}° of the phase A voltage of {fault.side}.{worst}",
        f"The load is {load}." if fault.load_pu else "The unit carries no load.",
        _zero_sequence(network) if fault.to_earth and network.design.phases == 3 else "",
        pauses
        and f"A breaker on {fault.side} clears it at current zeros after {fault.cycles:g} cycles, "
        f"and recloses onto it at the same angle after about {pauses} s.",
        *conditions(fault),
        f"The tap is {tap_text(network.design.tap)}." if network.design.taps else "",
    ]
    return [note for note in notes if note]


def conditions(fault: Fault) -> list[str]:
    """How a standard or a measured impedance changes the currents."""
    notes = []
    if fault.impedance_factor != 1:
        notes.append(f"Every impedance is {fault.impedance_factor:.4g} times that of the field.")
    if fault.standard:
        name = "IEEE C57.12.00" if fault.standard == "ieee" else "IEC 60076-5"
        notes.append(f"Systems and peak factors that are not given follow {name}, as recalled.")
    return notes


def _place(network: Network) -> str:
    fault, phases = network.fault, network.design.phases
    lines = " and ".join(PHASES[line] for line in fault.lines(phases))
    what = f"a {fault.type} fault" + ("" if fault.type == "three-phase" else f" of {lines}")
    what = f"{what} on {fault.side}" if phases == 3 else f"a short circuit across {fault.side}"
    if fault.r_ohm or fault.x_ohm:
        return f"It is {what}, behind {fault.r_ohm:g} + j{fault.x_ohm:g} Ω in each line."
    return f"It is {what}." if fault.loop_x_ohm else f"It is {what}, bolted at the terminals."


def feeds_note(network: Network) -> str:
    """Which systems feed the fault, and which lines are idle."""
    fault, design = network.fault, network.design
    feeds = []
    for name in fault.fed_from or ():
        power = network.system_va(name)
        system = "an infinite bus" if power == math.inf else f"a {power / 1e6:,g} MVA system"
        feeds.append(f"{system} on {name}")
    drawing = fault.load_on if fault.is_internal else fault.side
    idle = [t.name for t in design.terminals if t.name not in (drawing, *(fault.fed_from or ()))]
    voltage = "no-load voltage" if fault.voltage_pu == 1 else f"{fault.voltage_pu:g} pu voltage"
    rest = f" The lines of {' and '.join(idle)} carry nothing." if idle else ""
    return f"It is fed from {' and '.join(feeds)}, at {voltage}.{rest}"


def _loop(network: Network) -> str:
    loop, unit = network.loop_ohm, network.unit_ohm
    ratio = f" (X/R = {loop.imag / loop.real:.3g})" if loop.real > 1e-9 * loop.imag else ""
    return (
        f"Seen from {network.fault.side}, the loop has {loop.real:.4g} + j{loop.imag:.4g} Ω per "
        f"phase{ratio}; the unit's own impedance is {unit.real:.4g} + j{unit.imag:.4g} Ω."
    )


def _zero_sequence(network: Network) -> str:
    fault = network.fault
    ratio = fault.system_zero_ratio
    earthing = "not earthed" if ratio == math.inf else f"earthed, with Z0/Z1 = {ratio:g}"
    if not network.design.terminal(fault.side).earthed:
        unit = f"{fault.side} has no earthed star point."
    elif network.design.terminal(fault.side).shape == "zigzag" and not network.unbalanced:
        unit = "The two halves of the zigzag balance each other's zero sequence."
    elif network.unbalanced:
        unit = (
            "No winding can balance a zero-sequence current, so its flux returns through the air, "
            f"with {fault.open_zero_ratio:g} times the short-circuit reactance."
        )
    else:
        unit = "Between windings, the zero-sequence impedances equal the positive-sequence ones."
    return f"{unit} The systems are {earthing}."
