"""The currents of a fault inside a winding, with the field's inductances for its shorted turns."""

from ampturn.circuit.connections import Connections
from ampturn.circuit.differential import compensation, differential_pu
from ampturn.circuit.fault_case import INTERNAL_TYPES, Fault
from ampturn.circuit.fault_places import candidates
from ampturn.circuit.internal_fault import InternalFaultCurrents, compensated_pu
from ampturn.circuit.internal_network import InternalNetwork
from ampturn.circuit.shorted_turns import ShortedTurns
from ampturn.design.model import Design
from ampturn.errors import InputError
from ampturn.fem.part_inductance import disk_inductance_h, part_inductance_h
from ampturn.results import Array
from ampturn.threads import one_thread


@one_thread()
def internal_fault_currents(design: Design, fault: Fault) -> InternalFaultCurrents:
    """At the design's tap. A place that `fault` leaves open is the one that a relay sees least.

    >>> from ampturn.design import load_design
    >>> fault = Fault("HV", "turn-to-turn", turns=10, position_pct=50)
    >>> internal_fault_currents(load_design("31mva"), fault).differential_pu > 0.3
    True
    """
    if not fault.is_internal:
        raise InputError(
            f"A {fault.type} fault is not inside a winding. Use {' or '.join(INTERNAL_TYPES)}."
        )
    fault = fault.resolved(design)
    places = candidates(design, fault)
    shorted = places[0] if len(places) == 1 else _least_seen(design, places, fault)
    return InternalFaultCurrents(InternalNetwork(shorted, _solved_h(shorted), fault))


class RelayView:
    """The relay's currents for many faults in one design."""

    def __init__(self, design: Design, fault: Fault) -> None:
        """`fault` is resolved, and gives everything but the place."""
        self._design, self._fault = design, fault
        self._wiring = Connections(design)
        self._compensation = compensation(self._wiring)

    def compensated_pu(self, shorted: ShortedTurns) -> Array:
        """(terminals, phases) steady RMS phasors, for turns within one winding.

        One solve of that winding's disks serves every call.
        """
        with_disks_h = disk_inductance_h(self._design, shorted.parts[0].winding)
        return self._seen_pu(shorted, shorted.inductance_from_disks_h(with_disks_h))

    def solved_pu(self, shorted: ShortedTurns) -> Array:
        """The same for turns of any windings, by a solve of their own."""
        return self._seen_pu(shorted, _solved_h(shorted))

    def _seen_pu(self, shorted: ShortedTurns, inductance_h: Array) -> Array:
        network = InternalNetwork(shorted, inductance_h, self._fault, self._wiring)
        return compensated_pu(network, self._compensation)


def _solved_h(shorted: ShortedTurns) -> Array:
    coils = [part.coil for part in shorted.parts]
    return shorted.inductance_h(part_inductance_h(shorted.design, coils))


def _least_seen(design: Design, places: list[ShortedTurns], fault: Fault) -> ShortedTurns:
    view = RelayView(design, fault)
    # Rounding lets the first of two mirror images win on every machine.
    return min(places, key=lambda at: round(differential_pu(view.compensated_pu(at)).max(), 6))
