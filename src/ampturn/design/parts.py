"""Terminals, taps, conductors and supports, in SI units. None marks data that the file omits."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ampturn.results import Array

Material = Literal["copper", "aluminium"]
ConductorType = Literal["strand", "twin", "ctc", "round", "foil"]
TapOrder = Literal["from-centre", "from-ends", "from-top", "from-bottom", "evenly"]
Shape = Literal["plain", "zigzag", "polygon", "extended-delta"]
Tap = int | tuple[int, ...]
"""Steps from the principal tap. With several tap changers: one for each, or 0 for all principal."""


POSITIVE_SEQUENCE = np.exp(-2j * np.pi / 3 * np.arange(3))
"""Phasors of phases A, B and C."""


@dataclass(frozen=True)
class Metal:
    """What the checks need to know of a conductor's metal."""

    resistivity_20c_ohm_m: float
    inferred_zero_c: float
    """Resistance is in proportion to the temperature plus this."""
    heating_constant: float
    """Of the adiabatic formula in IEC 60076-5, in (A/mm²)²·s."""
    modulus_pa: float
    density_kg_m3: float

    @property
    def resistivity_75c_ohm_m(self) -> float:
        zero = self.inferred_zero_c
        return self.resistivity_20c_ohm_m * (zero + 75) / (zero + 20)


METALS = {
    "copper": Metal(1.7241e-8, 235.0, 106_000.0, 110e9, 8890.0),
    "aluminium": Metal(2.8264e-8, 225.0, 45_700.0, 69e9, 2700.0),
}


@dataclass(frozen=True)
class Conductor:
    """What a winding is wound with."""

    material: Material = "copper"
    type: ConductorType = "strand"
    strand_width_m: float | None = None
    """Radial."""
    strand_height_m: float | None = None
    """Axial."""
    cable_strands: int | None = None
    """In one continuously transposed cable."""
    bonded: bool = False
    rounded: bool = False
    covering: Literal["paper", "enamel"] = "paper"
    proof_stress_pa: float | None = None
    strands_across: float | None = None
    """Side by side across the winding's build."""

    @property
    def metal(self) -> Metal:
        return METALS[self.material]


@dataclass(frozen=True)
class StrandRun:
    """Disks whose strands differ from those of their winding's conductor."""

    first: int
    last: int
    """Counted from 1."""
    width_m: float
    height_m: float
    section_ratio: float
    """A turn's section, over that of the winding's conductor."""
    across: float | None = None


@dataclass(frozen=True)
class Outline:
    """A rectangle with round corners, seen from above. Ovals and circles are such too."""

    width_m: float
    """Along the yoke."""
    depth_m: float
    corner_m: float

    @property
    def perimeter_m(self) -> float:
        return 2 * (self.width_m + self.depth_m) - (8 - 2 * math.pi) * self.corner_m

    def grown(self, by_m: float) -> Outline:
        return Outline(self.width_m + 2 * by_m, self.depth_m + 2 * by_m, self.corner_m + by_m)

    def reach_m(self, angle: Array) -> Array:
        """From the centre to the tangent whose normal points this way."""
        straight_x, straight_y = self.width_m / 2 - self.corner_m, self.depth_m / 2 - self.corner_m
        return straight_x * abs(np.cos(angle)) + straight_y * abs(np.sin(angle)) + self.corner_m

    def clearance_m(self, inner: Outline) -> float:
        """The least gap to an outline inside this one; negative where they cross."""
        angles = np.linspace(0, math.pi / 2, 91)
        return float(np.min(self.reach_m(angles) - inner.reach_m(angles)))


@dataclass(frozen=True)
class Supports:
    """What holds a winding in place."""

    spacers: int | None = None
    spacer_width_m: float | None = None
    sticks: int | None = None
    stick_width_m: float | None = None
    clamping_force_n: float | None = None
    """On the winding of one limb."""
    end_ring: Literal["wound", "stacked"] = "wound"
    end_insulation_m: float | None = None
    """Height of the pressboard at each end."""
    modulus_pa: float | None = None
    """Of the insulation in compression, under the clamping force."""


@dataclass(frozen=True)
class Terminal:
    """One side as the grid sees it. Each of its legs is its windings in series."""

    name: str
    windings: tuple[str, ...]
    voltage_v: float
    """Rated RMS at the principal tap, line to line on a three-phase unit."""
    connection: Literal["star", "delta", "single"]
    clock: float = 0
    """Its voltages lag those of the highest terminal by this many times 30°."""
    earthed: bool = False
    """Whether its star point is earthed."""
    neutral_r_ohm: float = 0.0
    neutral_x_ohm: float = 0.0
    source: bool | None = None
    """Whether a system behind it can feed a fault; None where the file does not say."""
    system_va: float | None = None
    """That system's three-phase short-circuit power."""
    buried: bool = False
    """A stabilising delta whose corners are not brought out."""
    only_earth: bool | None = None
    """Whether its system has no other earth; None where the file does not say."""
    load_va: float | None = None
    """What it delivers at the unit's rating; None where the file does not say."""
    bucking: tuple[str, ...] = ()
    """Those of its windings that are connected in reverse."""
    shape: Shape = "plain"
    """A zigzag is a star, and the other two are deltas."""
    shifting: tuple[str, ...] = ()
    """Those of its windings that turn the phase. The others are its main ones."""
    hand: int = 1
    """1 if they advance the voltage of a leg, and -1 if they retard it."""

    @property
    def shift_matrix(self) -> Array:
        """(limbs, legs): a shifting winding's currents per ampere in each leg.

        That of a zigzag or a polygon lies reversed on a neighbouring limb. An extension carries
        the current of a line, which is the difference of two legs'.
        """
        return np.eye(3) * (self.shape == "extended-delta") - np.roll(np.eye(3), self.hand, axis=0)

    @property
    def shift_factor(self) -> complex:
        """What a shifting turn adds to a leg's voltage, in the positive sequence."""
        return complex(POSITIVE_SEQUENCE @ self.shift_matrix[:, 0])

    @property
    def is_earthed_star(self) -> bool:
        """Whether a zero sequence can enter it with all of its ampere-turns."""
        return self.earthed and self.shape == "plain"

    @property
    def can_feed(self) -> bool:
        return self.source is not False and not self.buried


@dataclass(frozen=True)
class Taps:
    """A tap changer. It switches the turns of some disks in equal steps."""

    windings: tuple[str, ...]
    sections: tuple[tuple[int, int], ...]
    """First and last disk, from 1, of each run that is switched; none for the whole winding."""
    steps: int
    """From none of their turns in circuit to all."""
    principal: int
    """Steps in circuit at tap 0."""
    reversing: bool
    order: TapOrder
    """Where in each section the turns leave the circuit first."""
    share: float = 1.0
    """Of the sections' turns, that which is switched."""
    name: str = ""
    own_sections: tuple[tuple[tuple[int, int], ...], ...] = ()
    """For each of the windings in place of `sections`, where they differ."""

    def sections_of(self, winding: str) -> tuple[tuple[int, int], ...]:
        own = self.own_sections
        return own[self.windings.index(winding)] if own else self.sections

    @property
    def positions(self) -> range:
        lowest = -self.steps if self.reversing else -self.principal
        return range(lowest, self.steps - self.principal + 1)

    def turns_in_circuit(self, winding: str, wound_turns: Array, position: int) -> Array:
        """Of the turns wound in each disk, those in circuit at a position."""
        out = self.share * (1 - abs(self.principal + position) / self.steps)
        gaps: dict[str, list[tuple[float, float]]] = {
            "from-top": [(0, out)],
            "from-bottom": [(1 - out, 1)],
            "from-centre": [((1 - out) / 2, (1 + out) / 2)],
            "from-ends": [(0, out / 2), (1 - out / 2, 1)],
        }
        live = wound_turns.astype(float)
        for first, last in self.sections_of(winding) or [(1, len(live))]:
            turns = live[first - 1 : last]
            if self.order == "evenly":
                turns *= 1 - out
                continue
            edges = np.append(0, np.cumsum(turns))
            for start, stop in gaps[self.order]:
                turns -= np.diff(np.clip(edges, start * edges[-1], stop * edges[-1]))
        return np.where(live > 1e-9 * wound_turns.max(), live, 0.0)


def tap_steps(tap: Tap) -> tuple[int, ...]:
    """For each tap changer that the position names. It also sorts positions."""
    return tuple(tap) if isinstance(tap, tuple | list) else (tap,)


def tap_text(tap: Tap) -> str:
    return ",".join(f"{step:+d}" if step else "0" for step in tap_steps(tap))


def taps_text(taps: Iterable[Tap]) -> str:
    """Such as "-8, 0, +8"."""
    ordered = sorted(taps, key=tap_steps)
    separator = "; " if any(isinstance(tap, tuple) for tap in ordered) else ", "
    return separator.join(map(tap_text, ordered))
