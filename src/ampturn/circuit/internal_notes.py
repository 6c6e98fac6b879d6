"""What the currents of a fault inside a winding take for granted, in sentences."""

import math

from ampturn.circuit.fault_notes import feeds_note
from ampturn.circuit.fault_places import leg_order
from ampturn.circuit.internal_network import InternalNetwork
from ampturn.circuit.shorted_turns import Part, ShortedTurns
from ampturn.design.parts import tap_text


def assumptions(network: InternalNetwork, angle_deg: float) -> list[str]:
    """Every value that shapes the currents, whether the user gave it or not."""
    fault, design = network.fault, network.design
    arc = f"The arc is a constant {fault.r_ohm:g} + j{fault.x_ohm:g} Ω."
    worst = " That is the worst instant." if fault.angle_deg is None else ""
    load = (
        f"{fault.load_on} delivers {fault.load_pu:g} of rated current at a power factor of "
        f"{fault.power_factor:g}, and that load keeps its current during the fault."
    )
    notes = [
        _to_earth(network) if fault.to_earth else _between_turns(network),
        arc if fault.r_ohm or fault.x_ohm else "It is bolted. An arc would draw less current.",
        feeds_note(network),
        f"It starts at {angle_deg:.1f}° of the phase A voltage of {fault.side}.{worst}",
        load if fault.load_pu else "The unit carries no load.",
        _zero_sequence(network) if design.phases == 3 else "",
        fault.impedance_factor != 1
        and f"Every impedance is {fault.impedance_factor:.4g} times that of the field.",
        fault.standard and f"Systems that are not given follow {fault.standard}, as recalled.",
        design.taps and f"The tap is {tap_text(design.tap)}. Turns out of circuit take no part.",
        "The currents leave out the heating of the shorted turns, the spread of the fault to "
        "others, eddy currents within the strands, and the saturation of the core.",
    ]
    return [note for note in notes if note]


def place_text(shorted: ShortedTurns) -> str:
    """Such as "disks 3 to 5 of HV"."""
    return " and ".join(map(_part_text, shorted.parts))


def _part_text(part: Part) -> str:
    (first, last), kind = part.disks, "slice" if part.winding.is_layer else "disk"
    disks = f"{kind} {first}" if first == last else f"{kind}s {first} to {last}"
    return f"{disks} of {part.winding.name}"


def _on_limb(network: InternalNetwork) -> str:
    return f", on limb {network.fault.phase}" if network.design.phases == 3 else ""


def _between_turns(network: InternalNetwork) -> str:
    fault, shorted = network.fault, network.shorted
    note = f"It shorts {shorted.count:.4g} turn(s) in {place_text(shorted)}{_on_limb(network)}."
    if fault.disks is None and fault.position_pct is None:
        note += " Of all places in that winding, this one gives the least differential current."
    if shorted.parts[0].winding.is_layer:
        note += (
            " In this layer winding they are taken as one compact block. Turns that spread along "
            "a layer would draw more current."
        )
    return note


def _to_earth(network: InternalNetwork) -> str:
    design, fault = network.design, network.fault
    terminal = design.terminal(fault.side)
    start = "its neutral" if terminal.connection == "star" else "the leg's end"
    neutral_ohm = f"{terminal.neutral_r_ohm:g} + j{terminal.neutral_x_ohm:g} Ω"
    return (
        f"It earths {fault.side}{_on_limb(network)}, {fault.position_pct:g} % of the turns from "
        f"{start}. From there the leg runs through {', then '.join(leg_order(design, fault.side))}"
        "; each winding from its foot up, and parallel halves from their ends to the centre."
    ) + (f" The neutral is earthed through {neutral_ohm}." if terminal.earthed else "")


def _zero_sequence(network: InternalNetwork) -> str:
    ratio = network.fault.system_zero_ratio
    earthing = "not earthed" if ratio == math.inf else f"earthed, with Z0/Z1 = {ratio:g}"
    through_air = (
        "No winding can balance the ampere-turns of one limb, so their flux returns through the "
        f"air, with {network.fault.open_zero_ratio:g} times the short-circuit reactance. "
    )
    return f"{through_air * network.unbalanced}The systems are {earthing}."
