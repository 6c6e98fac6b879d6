"""Which positions of the tap changer a study must try, where none is given."""

from functools import lru_cache

from ampturn.circuit.fault_case import Fault
from ampturn.circuit.fault_set import bolted_faults
from ampturn.design.model import Design
from ampturn.fem.models import AXISYMMETRIC
from ampturn.loads.envelope import Envelope
from ampturn.loads.instants import Instants
from ampturn.twin.fault.response import Geometry, Response

_MATTERS = 1.002
"""A tap between the ends is tried if it raises some load by this factor."""


def governing_taps(design: Design) -> list[int]:
    """The taps among which every load of a short circuit peaks, the principal one first.

    Those are the ends, unless a winding is partly in circuit along its height, or the unit is an
    autotransformer. Then any position can be the worst, and the unsaturated field shows which.
    """
    positions = design.tap_positions
    ends = list(dict.fromkeys([0, positions[0], positions[-1]]))
    if design.taps is None or len(positions) == len(ends):
        return ends
    listed = [name for terminal in design.terminals for name in terminal.windings]
    if design.taps.order == "evenly" and len(set(listed)) == len(listed):
        return ends
    return [*ends, *_between(design.at_tap(0), tuple(ends))]


def inrush_taps(design: Design, side: str) -> list[int]:
    """The taps that can govern an inrush. The first has the fewest turns and the most current."""
    if not (design.taps and design.taps.winding in design.terminal(side).windings):
        return [0]
    positions = design.tap_positions
    return sorted({0, positions[0], positions[-1] // 2, positions[-1]})


@lru_cache(maxsize=16)
def _between(design: Design, ends: tuple[int, ...]) -> list[int]:
    order = [*ends, *(tap for tap in design.tap_positions if tap not in ends)]
    tapped = [design.at_tap(tap) for tap in order]
    geometry, envelope = Geometry(tapped, AXISYMMETRIC.name), Envelope(design)
    for each in tapped:
        if each.tap == order[len(ends)]:
            at_ends = envelope.leaders()
        response = Response(geometry, each)
        inductance_h = response.inductance_h[:: design.phases, :: design.phases]
        if faults := bolted_faults(each, inductance_h, Fault(""), phases=("A",)):
            instants = Instants.of(faults).strongest(step=0.01, share=1)
            envelope.add_loads(each, response.unsaturated(instants.currents_a), instants.case)
    raised = (
        place.case.design.tap
        for key, place in envelope.leaders().items()
        if place.case and (key not in at_ends or place.value > _MATTERS * at_ends[key].value)
    )
    return sorted(set(raised) - set(ends))
