"""A circuit simulator that knows nothing of legs or loops: coupled coils between named nodes."""

import numpy as np

EARTH = "earth"
_LEAK_S = 1e-9
"""From every node to earth, so that none floats."""


class Netlist:
    """`coils` has each coil's (start, end). A coil's voltage is R·i + L·di/dt."""

    def __init__(self, coils, resistance_ohm, inductance_h, sources_v, hertz):
        """`sources_v` holds the complex peak of some nodes, as Im(V·exp(jωt))."""
        self.coils, self.sources_v, self.omega = coils, sources_v | {EARTH: 0}, 2 * np.pi * hertz
        self.resistance, self.inductance = np.diag(resistance_ohm), inductance_h

    def steady(self, joined=None):
        """The coils' phasors and the nodes', with some nodes `joined` to others."""
        nodes, free, driven = self._incidence(joined or {})
        ohm = self.resistance + 1j * self.omega * self.inductance
        found = np.linalg.solve(self._matrix(ohm, free), np.pad(driven, (0, len(nodes))))
        return found[: len(driven)], dict(zip(nodes, found[len(driven) :], strict=True))

    def transient(self, joined, angle_deg, times_s):
        """(samples, coils) by the trapezoidal rule, with the nodes joined at t = 0."""
        turn, step_s = np.exp(1j * np.radians(angle_deg)), times_s[1] - times_s[0]
        nodes, free, driven = self._incidence(joined)
        inverse = np.linalg.inv(self._matrix(self.resistance + 2 / step_s * self.inductance, free))
        currents = [(self.steady()[0] * turn).imag]
        for time_s in times_s[:-1] + step_s / 2:
            drive = (driven * turn * np.exp(1j * self.omega * time_s)).imag
            drive += 2 / step_s * self.inductance @ currents[-1]
            middle = (inverse @ np.pad(drive, (0, len(nodes))))[: len(driven)]
            currents.append(2 * middle - currents[-1])
        return np.array(currents)

    def _incidence(self, joined):
        ends = [[joined.get(node, node) for node in coil] for coil in self.coils]
        nodes = sorted({node for pair in ends for node in pair} - set(self.sources_v))
        free = np.array([[(a == node) - (b == node) for node in nodes] for a, b in ends], float)
        driven = [self.sources_v.get(a, 0) - self.sources_v.get(b, 0) for a, b in ends]
        return nodes, free, np.array(driven, complex)

    @staticmethod
    def _matrix(ohm, free):
        return np.block([[ohm, -free], [free.T, _LEAK_S * np.eye(free.shape[1])]])
