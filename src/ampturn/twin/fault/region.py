"""The coil currents of through-faults: the space that they span, and how far they reach in it."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from ampturn.circuit.connections import null_space
from ampturn.circuit.fault_case import Fault
from ampturn.circuit.fault_set import bolted_faults
from ampturn.design.model import Design
from ampturn.results import Array

ROUNDING = 2e-6
"""The ampere-turns outside a space that count as rounding, as a share of those inside it. A net
of 1 % saturates the limb, so this is as small as single-precision currents allow."""
MARGIN = 1.1
"""How far the region reaches beyond the worst bolted fault."""

_OFFSET_PEAK_PU = 2.0
"""A fully offset fault holds one terminal's flux at −1 while another's swings to +1."""
_PATH_MARGIN = 1.25
"""On a parallel path's current. Its share changes with X/R, and as the offset dies away."""
_CYCLES = np.linspace(0.25, 0.625, 10)
"""From the inception: every first peak lies here, whatever the X/R."""
_LATER_CRESTS = (1.5, 2.5, 4.5, 9.5)
_NOTHING_PU = 1e-7
"""Of rated ampere-turns: only rounding, such as a fault's current at the instant it starts."""


@dataclass(frozen=True, eq=False)
class Space:
    """Currents whose ampere-turns balance on each limb, but perhaps for a common zero sequence.

    Its coordinates are orthonormal in ampere-turns. They run pattern by pattern, then limb by
    limb, and the zero sequence comes last.
    """

    coordinates: Array
    """(coils, dimensions): from currents to coordinates."""
    stray: Array
    """(coils, the other dimensions): to the ampere-turns that lie outside the space."""
    nothing_a: float

    @classmethod
    def of(cls, design: Design, circuits: Array, zero_sequence: bool = False) -> Space:
        """The currents that `circuits`, (paths, circuits), can carry on each limb."""
        turns = design.path_turns / design.turns.max()
        carried = null_space(null_space((turns[:, None] * circuits).T).T)
        net = carried.sum(axis=0, keepdims=True)
        basis = np.kron(carried @ null_space(net), np.eye(design.phases))
        if zero_sequence:
            common = np.repeat(carried @ net[0], design.phases)
            basis = np.column_stack([basis, common / np.linalg.norm(common)])
        return cls.spanned(design, basis)

    @classmethod
    def spanned(cls, design: Design, basis: Array) -> Space:
        """From orthonormal columns of ampere-turns."""
        turns = np.repeat(design.path_turns / design.turns.max(), design.phases)[:, None]
        rated_a = design.rating_va / design.phases / design.volts_per_turn / design.turns.max()
        return cls(turns * basis, turns * null_space(basis.T), float(_NOTHING_PU * rated_a))

    @cached_property
    def currents_a(self) -> Array:
        """(dimensions, coils): from coordinates back to currents."""
        return np.linalg.pinv(np.hstack([self.coordinates, self.stray]))[: self.dimensions]

    @property
    def dimensions(self) -> int:
        return self.coordinates.shape[1]

    def holds(self, coil_currents_a: Array) -> Array:
        inside = squared_size(coil_currents_a @ self.coordinates)
        return (
            squared_size(coil_currents_a @ self.stray) <= ROUNDING**2 * inside + self.nothing_a**2
        )


@dataclass(frozen=True, eq=False)
class Region:
    """The currents of a space for which no measure is over the limit."""

    space: Space
    measures: Array
    """(coils, measures) per ampere."""
    limit: float = 1.0
    steel_load: Array | None = None
    """Further measures, which count through `load_on_steel`."""

    def reach(self, coil_currents_a: Array) -> Array:
        """How far out each sample lies: 1 at the edge."""
        reach = np.abs(coil_currents_a @ self.measures).max(axis=1) / self.limit
        if self.steel_load is None:
            return reach
        return np.maximum(reach, load_on_steel(coil_currents_a, self.steel_load).max(axis=1))

    def covers(self, coil_currents_a: Array) -> Array:
        return self.space.holds(coil_currents_a) & (self.reach(coil_currents_a) <= 1)

    def at_edge(self, coil_currents_a: Array) -> Array:
        """The same directions, just inside the edge."""
        return coil_currents_a * ((1 - 1e-9) / self.reach(coil_currents_a))[:, None]

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """(count, coils): random currents at the edge, as even in flux as the region allows."""
        measures = self.space.currents_a @ self.measures
        targets = rng.normal(size=(count, measures.shape[1]))
        return self.at_edge(targets @ np.linalg.pinv(measures) @ self.space.currents_a)


def fault_region(
    design: Design, inductance_h: Array, zero_sequence: bool, coupled: bool
) -> tuple[Region, Array]:
    """A region that holds every bolted fault, and those faults' first cycles.

    The cycles are complex (instants, coils), whose size is the peak over every inception angle.

    Its measure is the flux per turn between two terminals. Where the limbs are `coupled` through
    the yokes, sums and differences of the limbs' fluxes are bounded too.
    """
    legs = np.column_stack(
        [c for t in design.terminals for c in design.circuits(t.name) if c.any()]
    )
    if legs.shape[1] == 1:  # No fault passes through one terminal, so its windings stand in.
        legs = np.eye(len(design.windings))[design.layout.path_winding][:, design.turns > 0]
    space = Space.of(design, np.hstack([legs, design.loops]), zero_sequence)
    flux_pu = inductance_h @ legs / (design.path_turns @ legs) / design.peak_flux_wb
    between = np.column_stack([a - b for a, b in combinations(flux_pu.T, 2)])

    limbs = np.eye(design.phases)
    if coupled:
        limbs = np.column_stack([limbs, limbs - np.roll(limbs, 1, axis=0), np.ones(3)])
    measures = np.kron(between, limbs)
    # A pair that no fault reaches, such as one with a buried delta, still gets the usual flux.
    least = np.full(measures.shape[1], _OFFSET_PEAK_PU)
    if zero_sequence:
        measures = np.column_stack([measures, space.coordinates[:, -1]])
        least = np.append(least, space.nothing_a)

    waves = _fault_waves(design, inductance_h, zero_sequence)
    limits = np.maximum(np.abs(waves @ measures).max(axis=0, initial=0), least)
    measures = measures / (MARGIN * limits)
    if design.has_loops:
        measures = np.hstack([measures, _path_measures(design, waves)])
    return Region(space, measures), waves


def _path_measures(design: Design, waves: Array) -> Array:
    """The currents of the parallel paths, over their limits."""
    coils = np.flatnonzero(np.repeat(design.loops.any(axis=1), design.phases))
    rated_a = design.rating_va / design.phases / design.volts_per_turn / design.turns.max()
    highest_a = np.abs(waves[:, coils]).max(axis=0, initial=rated_a)
    return np.eye(design.layout.coils)[:, coils] / (MARGIN * _PATH_MARGIN * highest_a)


def load_on_steel(coil_currents_a: Array, steel_load: Array) -> Array:
    """(samples, copies): the length of (coils, measures, copies) per ampere, on each copy."""
    return np.sqrt(squared_size(np.tensordot(coil_currents_a, steel_load.transpose(0, 2, 1), 1)))


def _fault_waves(design: Design, inductance_h: Array, zero_sequence: bool) -> Array:
    """Each fault from the stiffest systems, through the middle of its first cycle."""
    stiffest = tuple(replace(t, source=None, system_va=None) for t in design.terminals)
    faults = bolted_faults(replace(design, terminals=stiffest), inductance_h, Fault(""), ("A",))
    # The offset drifts from one parallel path to another as it dies away.
    later = _LATER_CRESTS if design.has_loops else ()
    times_s = np.append(_CYCLES, later) / design.frequency_hz
    waves = [f.at_every_angle(times_s) for f in faults if zero_sequence or f.is_balanced]
    by_limb = np.reshape(waves, (len(waves) * len(times_s), len(design.paths), design.phases))
    # The circuit's limbs are alike, so a fault on another phase has the same currents, turned.
    turned = np.concatenate([np.roll(by_limb, k, axis=2) for k in range(design.phases)])
    return turned.reshape(len(turned), design.layout.coils)


def squared_size(rows: Array) -> Array:
    return np.einsum("...k,...k->...", rows, rows)
