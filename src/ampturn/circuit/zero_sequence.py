"""The zero-sequence impedances that the windings give. Every limb then carries the same."""

import numpy as np

from ampturn.circuit.connections import null_space
from ampturn.design.model import Design
from ampturn.design.sharing import path_impedance_ohm, steady_sharing
from ampturn.results import Array


def zero_sequence_currents(design: Design, terminal: str) -> Array:
    """(paths,): the coil currents of one ampere in each of the terminal's three legs."""
    main, shifting = design.circuits(terminal)
    return main + shifting * design.terminal(terminal).shift_matrix[0].sum()


def loops_among_deltas(design: Design) -> Array:
    """(paths, loops): zero sequences that pass from one delta to another, and reach no line."""
    deltas = [t.name for t in design.terminals if t.connection == "delta"]
    if len(deltas) < 2:
        return np.empty((len(design.paths), 0))
    own = np.column_stack([zero_sequence_currents(design, name) for name in deltas])
    return own @ null_space((design.path_turns / design.turns.max() @ own)[None])


def zero_sequence_impedance_pu(
    design: Design, inductance_h: Array, fed: str, shorted: str | None
) -> complex | None:
    """Per phase, from an earthed terminal, with another's lines earthed too or with none.

    Every delta carries what it will. It is None where no winding can balance the ampere-turns.
    """
    if not design.terminal(fed).earthed:
        return None
    carriers = [
        zero_sequence_currents(design, t.name)
        for t in design.terminals
        if t.connection == "delta" or (t.name == shorted and t.earthed)
    ]
    free, currents = np.column_stack([*carriers, design.loops]), zero_sequence_currents(design, fed)
    turns = design.path_turns / design.turns.max()
    net = (turns @ free).round(12)[None]
    currents = currents - free @ np.linalg.pinv(net)[:, 0] * (turns @ currents)
    if abs(turns @ currents) > 1e-9:
        return None
    ohm = path_impedance_ohm(design, inductance_h)
    currents = steady_sharing(free @ null_space(net), ohm) @ currents
    return complex(currents @ ohm @ currents * design.rating_va / design.voltage_v(fed) ** 2)
