"""The currents of a fault inside a winding, at any instant."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ampturn.circuit import differential
from ampturn.circuit.fault import FaultCurrents
from ampturn.circuit.internal_network import InternalNetwork
from ampturn.circuit.internal_notes import assumptions
from ampturn.results import Array


class InternalFaultCurrents(FaultCurrents):
    """A coil's current is that of its sound turns. The shorted ones carry the branch's as well."""

    network: InternalNetwork

    def __init__(self, network: InternalNetwork) -> None:
        self._start(network)
        self.shorted = network.shorted
        self.limb = network.faulted[0]

    def on_limb(self, phase: str) -> InternalFaultCurrents:
        """The same fault in another phase."""
        fault = replace(self.fault, phase=phase)
        return InternalFaultCurrents(
            InternalNetwork(self.shorted, self.network.inductance_h, fault)
        )

    @property
    def assumptions(self) -> list[str]:
        return assumptions(self.network, self.angle_deg)

    @property
    def differential_pu(self) -> float:
        """Steady RMS over the rated current, on the relay's phase where it is highest."""
        return float(differential.differential_pu(self.compensated_pu).max())

    @cached_property
    def compensated_pu(self) -> Array:
        """(terminals, phases): steady RMS phasors, as a differential relay adds them."""
        return compensated_pu(self.network, differential.compensation(self.network.wiring))

    def branch_current(self, times_s: ArrayLike) -> Array:
        """(samples,) in amperes: that of the arc, in the sense in which it adds to the leg's."""
        return self._sample(self._branch[None], times_s)[:, 0]

    def shorted_current(self, times_s: ArrayLike) -> Array:
        """(samples,) in amperes: the whole current of the shorted turns next to the arc."""
        return self._sample(self._in_shorted[None], times_s)[:, 0]

    def neutral_currents(self, times_s: ArrayLike) -> dict[str, Array]:
        """(samples,) in amperes from each earthed star point to earth, by its first terminal."""
        return {name: self._sample(row[None], times_s)[:, 0] for name, row in self._earthed.items()}

    @property
    def steady_arc_rms_a(self) -> float:
        return self._rms_a(self._branch)

    @property
    def steady_shorted_rms_a(self) -> float:
        return self._rms_a(self._in_shorted)

    @property
    def steady_neutral_rms_a(self) -> dict[str, float]:
        return {name: self._rms_a(row) for name, row in self._earthed.items()}

    def _rms_a(self, row: Array) -> float:
        return float(abs(row @ self._first.steady)) / math.sqrt(2)

    @property
    def _branch(self) -> Array:
        return self.network.fault_lines[self.limb]

    @property
    def _in_shorted(self) -> Array:
        design, part = self.design, self.shorted.parts[-1]
        coil = self.network.coils[part.path * design.phases + self.limb]
        return design.layout.path_share[part.path] * coil + part.sense * self._branch

    @property
    def _earthed(self) -> dict[str, Array]:
        neutrals = self.network.neutrals.items()
        return {name: row for name, row in neutrals if self.design.terminal(name).earthed}

    def _leading_rows(self) -> Array:
        return self._in_shorted[None]

    def _crest_rows(self) -> Array:
        return np.vstack([super()._crest_rows(), self._in_shorted])


def compensated_pu(network: InternalNetwork, compensation: Array) -> Array:
    """(terminals, phases): the steady line currents, through `differential.compensation`."""
    lines_a = (network.lines @ network.steady).reshape(len(compensation), -1) / math.sqrt(2)
    return np.einsum("tjk,tk->tj", compensation, lines_a)
