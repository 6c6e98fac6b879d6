"""What a transformer's differential relay makes of its line currents.

The relay turns each terminal's positive sequence forward by its phase shift θ and the negative
sequence back, and drops the zero sequence. In phase quantities that is the matrix

    M[j, k] = 2/3 · cos(θ + 120° · (k − j)),

which for 30° is the usual (Ia − Ib)/√3. Its ratios match the turns at the design's tap.
"""

import math
from dataclasses import dataclass

import numpy as np

from ampturn.circuit.connections import Connections
from ampturn.design.model import Design
from ampturn.design.parts import Terminal
from ampturn.errors import check_range
from ampturn.results import Array


@dataclass(frozen=True)
class DifferentialSetting:
    """A phase operates above the pickup, and above the slope times its restraint current."""

    pickup_pu: float = 0.3
    slope_pct: float = 25.0

    def __post_init__(self) -> None:
        check_range("The relay's pickup", self.pickup_pu, 0.01, 10, "pu")
        check_range("The relay's slope", self.slope_pct, 0, 150, "%")

    def margin(self, compensated_pu: Array) -> float:
        """The differential current over that which operates, on the phase where it is highest."""
        needed_pu = np.maximum(self.pickup_pu, self.slope_pct / 100 * restraint_pu(compensated_pu))
        return float((differential_pu(compensated_pu) / needed_pu).max())


def differential_pu(compensated_pu: Array) -> Array:
    """(phases,): |ΣI|, of (terminals, phases) phasors."""
    return np.abs(compensated_pu.sum(axis=0))


def restraint_pu(compensated_pu: Array) -> Array:
    """(phases,): Σ|I|/2, which is the current that passes through a sound unit."""
    return np.abs(compensated_pu).sum(axis=0) / 2


def reference_terminal(design: Design) -> Terminal:
    """That whose phases the relay's are: the highest delta with lines, or else the highest."""
    with_lines = (t for t in design.terminals if not t.buried)
    return max(with_lines, key=lambda t: (t.connection == "delta", t.voltage_v))


def compensation(wiring: Connections) -> Array:
    """(terminals, phases, phases): from line currents in amperes to the relay's, in per unit."""
    design = wiring.design
    reference = wiring.line_phasors(reference_terminal(design).name)[0]
    steps = np.arange(design.phases)
    spread = 2 * np.pi / 3 * (steps - steps[:, None])
    matrices = []
    for terminal in design.terminals:
        shift = np.angle(reference / wiring.line_phasors(terminal.name)[0])
        turned = np.cos(shift + spread) * (2 / 3 if design.phases == 3 else 1)
        matrices.append(turned / _base_a(design, terminal))
    return np.array(matrices)


def _base_a(design: Design, terminal: Terminal) -> float:
    """The line current at the unit's rating, and at the voltage that the turns give."""
    leg_v = design.volts_per_turn * design.terminal_turns(terminal.name)
    leg_a = design.rating_va / design.phases / leg_v
    return leg_a * (math.sqrt(3) if terminal.connection == "delta" else 1)
