"""How parallel paths share their current.

With C the design's loops and x the coil currents of even shares, the circulating currents e obey

    Cᵀ·(R + L·d/dt)·(x + C·e) = 0,

since no loop has a source. Each limb is taken alone.
"""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from ampturn.design.model import Design
from ampturn.design.parts import Terminal
from ampturn.design.winding import Winding
from ampturn.results import Array, Currents


def steady_sharing(loops: Array, ohm: Array) -> Array:
    """(paths, paths): from phasors to those that flow, for a complex impedance matrix."""
    own = loops.T @ ohm @ loops
    return np.eye(len(ohm)) - loops @ np.linalg.solve(own, loops.T @ ohm)


def path_impedance_ohm(design: Design, inductance_h: Array) -> Array:
    """(paths, paths) at the rated frequency, from one phase's inductances."""
    return np.diag(design.path_ohm) + 2j * math.pi * design.frequency_hz * inductance_h


def circulating_part(design: Design) -> Array:
    """(paths, paths): from coil currents to each path's real current beyond its even share."""
    if not design.has_loops:
        return np.zeros((len(design.paths),) * 2)
    # Ampere-turns weigh the paths, so that even shares are orthogonal to every loop.
    even = steady_sharing(design.loops, np.diag(design.path_turns))
    return design.layout.path_share[:, None] * (np.eye(len(even)) - even)


def with_even_shares(design: Design) -> Design:
    """The design whose series windings equal these, if no current circulates among the paths."""
    branches = {name: len(g) for g in design.parallel for branch in g for name in branch}

    def merged(w: Winding) -> Winding:
        count = branches.get(w.name, 1)
        turns = tuple(each / count for each in w.disk_turns)
        ohm = w.resistance_ohm / count**2
        bare = replace(w, wound_turns=None, wound_resistance_ohm=None, idle_turns=None)
        return replace(bare, disk_turns=turns, resistance_ohm=ohm, path_starts=())

    at_tap = tuple(
        replace(t, voltage_v=design.voltage_v(t.name), bucking=_bucking(design, t))
        for t in design.terminals
    )
    windings = tuple(map(merged, design.windings))
    return replace(design, windings=windings, terminals=at_tap, parallel=(), taps=(), tap=0)


def _bucking(design: Design, terminal: Terminal) -> tuple[str, ...]:
    return tuple(np.array(design.layout.names)[design.senses(terminal.name) < 0].tolist())


def shared_at_crest(design: Design, inductance_h: Array, currents: Currents) -> Array:
    """`Layout.stack`, but a winding's whole current divides as at the crest of a steady wave."""
    layout, coil_currents_a = design.layout, design.layout.stack(currents)
    is_whole = np.array([np.ndim(currents.get(name, 0)) < 3 for name in layout.names])
    inside = np.abs(np.eye(len(is_whole))[layout.path_winding].T * layout.path_share @ design.loops)
    is_free = (inside.max(axis=0) < 1e-9) & ~design.loops[~is_whole[layout.path_winding]].any(
        axis=0
    )
    shares = steady_sharing(design.loops[:, is_free], path_impedance_ohm(design, inductance_h))
    return coil_currents_a @ np.kron(shares.real.T, np.eye(design.phases))


class Sharing:
    """Adds the circulating currents to evenly sampled coil currents, block after block.

    `among_deltas` holds further loops, which only a zero sequence takes.
    """

    def __init__(
        self, design: Design, inductance_h: Array, step_s: float, among_deltas: Array | None = None
    ) -> None:
        self._phases = design.phases
        self._paths = _Loops(design, design.loops, inductance_h, step_s)
        self._zero = None
        if among_deltas is not None and among_deltas.size:
            loops = np.hstack([among_deltas, design.loops])
            self._zero = _Loops(design, loops, inductance_h, step_s)
        self.is_needed = design.has_loops or self._zero is not None

    def follow(self, coil_currents_a: Array) -> Array:
        """The next (samples, coils). Between samples, the currents are taken to run straight."""
        if not self.is_needed or not len(coil_currents_a):
            return coil_currents_a
        by_limb_a = coil_currents_a.reshape(len(coil_currents_a), -1, self._phases)
        by_limb_a = by_limb_a + self._paths.circulating_a(by_limb_a)
        if self._zero:
            by_limb_a += self._zero.circulating_a(by_limb_a.mean(axis=2, keepdims=True))
        return by_limb_a.reshape(coil_currents_a.shape)


class _Loops:
    def __init__(self, design: Design, loops: Array, inductance_h: Array, step_s: float) -> None:
        self._design, self._loops = design, loops
        self._inductance_h, self._step_s = inductance_h, step_s
        self._state: Array | None = None

    def circulating_a(self, even_a: Array) -> Array | float:
        """C·e, for the next (samples, paths, limbs) of x."""
        if not self._loops.size:
            return 0.0
        from scipy.signal import lfilter

        modes, rates, linking, driving = self._modes
        # A mode y links the flux ψ = y + linking·x, and dψ/dt + rate·ψ = driving·x.
        linked, drive = linking @ even_a, driving @ even_a
        decay = np.exp(-rates * self._step_s)
        mean = -np.expm1(-rates * self._step_s) / (rates * self._step_s)
        now, before = (1 - mean) / rates, (mean - decay) / rates
        if self._state is None:  # The part of a steady wave that is in phase with the current.
            in_phase = rates / (rates**2 + (2 * math.pi * self._design.frequency_hz) ** 2)
            self._state = ((in_phase - now)[:, None] * drive[0])[:, None]
        flux = np.empty(drive.shape)
        for k, state in enumerate(self._state):
            flux[:, k], state[:] = lfilter(
                [now[k], before[k]], [1, -decay[k]], drive[:, k], 0, state
            )
        return modes @ (flux - linked)

    @cached_property
    def _modes(self) -> tuple[Array, Array, Array, Array]:
        from scipy.linalg import eigh

        loops, inductance_h = self._loops, self._inductance_h
        resistance = np.diag(self._design.path_ohm)
        rates, shapes = eigh(loops.T @ resistance @ loops, loops.T @ inductance_h @ loops)
        rates, modes = np.maximum(rates, 1e-3), loops @ shapes  # A path may have no resistance.
        linking = modes.T @ inductance_h
        return modes, rates, linking, rates[:, None] * linking - modes.T @ resistance
