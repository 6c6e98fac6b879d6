"""One layer of a winding as frozen data, in SI units.

A winding may be several *paths* in parallel: runs of disks, such as the halves of a centre-entry
winding or the strips of a foil. It is held as the one series winding that it equals while they
share its current evenly. So each of two halves has half of its real turns, of twice the real
section, and its *coil current* is twice its real current. Ampere-turns, current densities and
losses are the real ones.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from ampturn.design.parts import Conductor, Outline, StrandRun, Supports, Taps
from ampturn.results import Array


@dataclass(frozen=True)
class Winding:
    """One physical coil on each wound limb, with no duct in it. Disks run from the top."""

    name: str
    inner_radius_m: float
    """With straight sides: that of the round coil whose turns are as long."""
    outer_radius_m: float
    disk_top_m: tuple[float, ...]
    disk_bottom_m: tuple[float, ...]
    disk_turns: tuple[float, ...]
    """Turns in circuit in each disk of one limb; 0 where a disk is tapped out."""
    copper_fill: float
    resistance_ohm: float
    """Per phase, of the turns in circuit."""
    is_layer: bool
    conductor: Conductor = field(default_factory=Conductor)
    supports: Supports = field(default_factory=Supports)
    wound_turns: tuple[float, ...] | None = None
    """The turns in each disk, in circuit or not; None where all of them always are."""
    wound_resistance_ohm: float | None = None
    """Per phase, with every wound turn in circuit."""
    idle_turns: tuple[float, ...] | None = None
    """Those in each disk that are in circuit at no tap."""
    strand_runs: tuple[StrandRun, ...] = ()
    path_starts: tuple[int, ...] = ()
    """The disks above each of its parallel paths but the first."""
    outline: Outline | None = None
    """The inside of a coil with straight sides."""
    part_of: str = ""
    """The winding that ducts divide into this layer and others."""
    unstated: tuple[str, ...] = ()
    """Keys that its geometry calls for, and that its file does not give."""
    assumes_duct: bool = False
    """Whether its hoop stress is taken as that of a layer that a duct cuts off."""

    @property
    def disks(self) -> int:
        return len(self.disk_turns)

    @property
    def is_foil(self) -> bool:
        return self.conductor.type == "foil"

    @property
    def mean_radius_m(self) -> float:
        return (self.inner_radius_m + self.outer_radius_m) / 2

    @property
    def build_m(self) -> float:
        return self.outer_radius_m - self.inner_radius_m

    @property
    def height_m(self) -> float:
        return self.disk_top_m[0] - self.disk_bottom_m[-1]

    @property
    def inside(self) -> Outline:
        radius_m = self.inner_radius_m
        return self.outline or Outline(2 * radius_m, 2 * radius_m, radius_m)

    @property
    def outside(self) -> Outline:
        return self.inside.grown(self.build_m)

    @property
    def disk_height_m(self) -> Array:
        return np.subtract(self.disk_top_m, self.disk_bottom_m)

    @property
    def disk_area_m2(self) -> Array:
        """Gross section of each disk."""
        return self.disk_height_m * self.build_m

    @property
    def disk_centre_m(self) -> Array:
        return np.add(self.disk_top_m, self.disk_bottom_m) / 2

    @property
    def all_turns(self) -> Array:
        """In each disk, in circuit or not."""
        return np.array(self.wound_turns or self.disk_turns)

    @cached_property
    def turn_area_m2(self) -> float:
        """Conductor section of one turn. `copper_fill` is that of the fullest disk."""
        density = (self.all_turns * self._by_disk("section_ratio", 1) / self.disk_area_m2).max()
        return float(self.copper_fill / density) if density else math.nan

    @property
    def disk_turn_area_m2(self) -> Array:
        return self.turn_area_m2 * self._by_disk("section_ratio", 1)

    @property
    def strand_width_m(self) -> Array:
        """Radial, in each disk. This and the next two are NaN where they are not known."""
        return self._by_disk("width_m", self.conductor.strand_width_m)

    @property
    def strand_height_m(self) -> Array:
        return self._by_disk("height_m", self.conductor.strand_height_m)

    @property
    def strands_across(self) -> Array:
        return self._by_disk("across", self.conductor.strands_across)

    @cached_property
    def copper_area_m2(self) -> Array:
        """Conductor section that carries current in each disk; of an idle disk, as if full."""
        live = self.disk_turn_area_m2 * self.disk_turns
        return np.where(live > 0, live, self.copper_fill * self.disk_area_m2)

    @property
    def metal_volume_m3(self) -> Array:
        """Of each disk on one limb, in circuit or not."""
        return 2 * math.pi * self.mean_radius_m * self.all_turns * self.disk_turn_area_m2

    @property
    def disk_ohm(self) -> Array:
        """Each disk's part of `resistance_ohm`."""
        each = self.disk_turns / self.disk_turn_area_m2
        return self.resistance_ohm * each / (each.sum() or 1)

    def conductor_ohm(self, limbs: int) -> float:
        """The resistance of every wound turn on so many limbs, at 75 °C."""
        per_m = self.conductor.metal.resistivity_75c_ohm_m / self.disk_turn_area_m2
        return float(limbs * 2 * math.pi * self.mean_radius_m * self.all_turns @ per_m)

    @property
    def path_disks(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise((0, *self.path_starts, self.disks))]

    def paths(self) -> list[Winding]:
        """Each path as a winding of its own, as far as a field model needs one."""
        if not self.path_starts:
            return [self]
        bare = replace(self, wound_turns=None, idle_turns=None, strand_runs=(), path_starts=())
        return [
            replace(
                bare,
                disk_top_m=self.disk_top_m[run],
                disk_bottom_m=self.disk_bottom_m[run],
                disk_turns=self.disk_turns[run],
                resistance_ohm=float(self.disk_ohm[run].sum()),
            )
            for run in self.path_disks
        ]

    def layer(self, number: int, start_m: float, build_m: float, share: float) -> Winding:
        """The part that starts `start_m` from the inner face, with a `share` of the turns."""

        def shared(turns: tuple[float, ...] | None) -> Any:
            return turns and tuple(share * each for each in turns)

        strand, inner_m = self.conductor, self.inner_radius_m + start_m
        longer = (inner_m + build_m / 2) / self.mean_radius_m
        return replace(
            self,
            name=f"{self.name}.{number}",
            part_of=self.name,
            inner_radius_m=inner_m,
            outer_radius_m=inner_m + build_m,
            outline=self.outline and self.outline.grown(start_m),
            disk_turns=shared(self.disk_turns),
            wound_turns=shared(self.wound_turns),
            idle_turns=shared(self.idle_turns),
            resistance_ohm=self.resistance_ohm * share * longer,
            wound_resistance_ohm=(ohm := self.wound_resistance_ohm) and ohm * share * longer,
            conductor=replace(
                strand, strands_across=(n := strand.strands_across) and max(n * share, 1)
            ),
            strand_runs=tuple(
                replace(r, across=r.across and r.across * share) for r in self.strand_runs
            ),
        )

    def raised(self, offset_m: float) -> Winding:
        """This winding, moved up by `offset_m`."""
        return replace(
            self,
            disk_top_m=tuple(z + offset_m for z in self.disk_top_m),
            disk_bottom_m=tuple(z + offset_m for z in self.disk_bottom_m),
        )

    def tapped(self, changers: Iterable[tuple[Taps, int]]) -> Winding:
        """With only the turns in circuit that some tap changers' positions leave."""
        wound = self.all_turns
        live = wound - (self.idle_turns or 0)
        for taps, position in changers:
            live = taps.turns_in_circuit(self.name, live, position)
        wound_ohm = self.wound_resistance_ohm or self.resistance_ohm
        per_turn = 1 / self._by_disk("section_ratio", 1)
        return replace(
            self,
            disk_turns=tuple(live.tolist()),
            resistance_ohm=wound_ohm * float((live * per_turn).sum() / (wound * per_turn).sum()),
            wound_turns=tuple(wound.tolist()),
            wound_resistance_ohm=wound_ohm,
        )

    @property
    def is_cured_whole(self) -> bool:
        """Whether resin joins its turns, and not only the strands of each cable."""
        is_cable = self.conductor.type in ("twin", "ctc")
        return self.is_layer and self.conductor.bonded and not is_cable

    def shares_radii(self, other: Winding) -> bool:
        """Whether one of the two stands above the other."""
        overlap_m = min(self.outer_radius_m, other.outer_radius_m)
        return overlap_m - max(self.inner_radius_m, other.inner_radius_m) > 1e-9

    def _by_disk(self, key: str, usual: float | None) -> Array:
        values = np.full(self.disks, usual or math.nan, float)
        for run in self.strand_runs:
            values[run.first - 1 : run.last] = getattr(run, key) or math.nan
        return values
