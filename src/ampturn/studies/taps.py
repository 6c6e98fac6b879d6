"""Which positions of the tap changers a study must try, where none is given."""

from functools import lru_cache
from itertools import product

from ampturn.circuit.fault_case import Fault
from ampturn.circuit.fault_set import bolted_faults
from ampturn.design.model import Design
from ampturn.design.parts import Tap, tap_steps
from ampturn.fem.models import AXISYMMETRIC
from ampturn.loads.envelope import Envelope
from ampturn.loads.instants import Instants
from ampturn.twin.fault.response import Geometry, Response

_MATTERS = 1.002
"""A tap between the ends is tried if it raises some load by this factor."""


def end_taps(design: Design) -> list[Tap]:
    """The principal tap, then each combination of the tap changers' ends."""
    ends = product(*((taps.positions[0], taps.positions[-1]) for taps in design.taps))
    return list(dict.fromkeys([0, *(design.tap_of(steps) for steps in ends)]))


def governing_taps(design: Design) -> list[Tap]:
    """The taps among which every load of a short circuit peaks, the principal one first.

    Those are the ends, unless a winding is partly in circuit along its height, the unit is an
    autotransformer, or it has several tap changers. Then any position can be the worst, and the
    unsaturated field shows which.
    """
    ends = end_taps(design)
    if len(design.tap_positions) == len(ends):
        return ends
    listed = [name for terminal in design.terminals for name in terminal.windings]
    is_even = [taps.order for taps in design.taps] == ["evenly"]
    if is_even and len(set(listed)) == len(listed):
        return ends
    return [*ends, *_between(design.at_tap(0), tuple(ends))]


def inrush_taps(design: Design, side: str) -> list[Tap]:
    """The taps that can govern an inrush. The first has the fewest turns and the most current."""
    windings = set(design.terminal(side).windings)
    ranges = [t.positions if windings & set(t.windings) else range(1) for t in design.taps]
    highest = tuple(steps[-1] for steps in ranges)
    tried = [tuple(steps[0] for steps in ranges), 0, tuple(step // 2 for step in highest), highest]
    taps = dict.fromkeys(map(design.tap_of, tried))  # type: ignore[arg-type]
    return sorted(taps, key=lambda tap: design.at_tap(tap).terminal_turns(side))


@lru_cache(maxsize=16)
def _between(design: Design, ends: tuple[Tap, ...]) -> list[Tap]:
    order = [*ends, *(tap for tap in design.tap_positions if tap not in ends)]
    tapped = [design.at_tap(tap) for tap in order]
    geometry, envelope = Geometry(tapped, AXISYMMETRIC.name), Envelope(design)
    for each in tapped:
        if each.tap == order[len(ends)]:
            at_ends = envelope.leaders()
        response = Response(geometry, each)
        if faults := bolted_faults(each, response.phase_inductance_h, Fault(""), phases=("A",)):
            instants = Instants.of(faults).strongest(step=0.01, share=1)
            currents_a = instants.currents_a
            envelope.add_loads(each, currents_a, response.unsaturated(currents_a), instants.case)
    raised = (
        place.case.design.tap
        for key, place in envelope.leaders().items()
        if place.case and (key not in at_ends or place.value > _MATTERS * at_ends[key].value)
    )
    return sorted(set(raised) - set(ends), key=tap_steps)
