"""The turns of one limb that a fault inside a winding bridges.

They are a branch of their own, whose current adds to the winding's in those turns. Between turns
it closes through the arc. To earth, the bridged turns are all those from the neutral to the fault.
"""

from dataclasses import dataclass, replace

import numpy as np

from ampturn.design.curve import MU0
from ampturn.design.model import Design
from ampturn.design.winding import Winding
from ampturn.results import Array


@dataclass(frozen=True, eq=False)
class Part:
    """Those of one path of one winding."""

    winding: Winding
    path: int
    """Among the design's paths."""
    turns: Array
    """(disks,): real turns, in each disk of the winding."""
    whole_turns: Array
    """(disks,): all the real turns that each disk has in circuit."""
    sense: int = 1
    """-1 where the winding is connected in reverse."""

    @property
    def share(self) -> Array:
        """(disks,): of each disk's turns in circuit."""
        return _ratio(self.turns, self.whole_turns)

    @property
    def per_ampere(self) -> Array:
        """(disks,): the coil current that equals one ampere of the branch, as a disk's mean."""
        return self.sense * _ratio(self.turns, np.array(self.winding.disk_turns))

    @property
    def in_turns(self) -> Array:
        """(disks,): the same in the bridged turns themselves."""
        return _ratio(self.per_ampere, self.share)

    @property
    def disks(self) -> tuple[int, int]:
        """The first and the last, from 1 at the top."""
        touched = np.flatnonzero(self.turns) + 1
        return int(touched[0]), int(touched[-1])

    @property
    def coil(self) -> Winding:
        """For a field model: a winding of these turns alone, in the same place."""
        winding, own = self.winding, slice(self.disks[0] - 1, self.disks[1])
        return replace(
            winding,
            name=f"{winding.name} shorted",
            disk_top_m=winding.disk_top_m[own],
            disk_bottom_m=winding.disk_bottom_m[own],
            disk_turns=tuple(self.turns[own].tolist()),
            wound_turns=None,
            idle_turns=None,
            strand_runs=(),
            path_starts=(),
        )

    @property
    def crowding_h(self) -> float:
        """What a field model lacks of their self-inductance, as it spreads turns over a disk.

        A ring of n turns and radius r has L = μ0·r·n²·(ln(8r/g) − 2), with g the geometric mean
        distance of its section (Maxwell). For a rectangle, g is close to 0.2235·(width + height).
        Turns that fill a share s of a disk's build b therefore add μ0·r·n²·ln((b + h)/(s·b + h)).
        """
        winding = self.winding
        build_m, height_m = winding.build_m, winding.disk_height_m
        narrower = (build_m + height_m) / (self.share * build_m + height_m)
        is_side_by_side = self.whole_turns > 1  # A slice of a helix holds less than a turn.
        squares = self.turns**2 * is_side_by_side
        return float(MU0 * winding.mean_radius_m * squares @ np.log(narrower))


@dataclass(frozen=True, eq=False)
class ShortedTurns:
    """The branch, from the neutral or the foot of a winding onwards."""

    design: Design
    parts: tuple[Part, ...]

    @property
    def count(self) -> float:
        return sum(float(part.turns.sum()) for part in self.parts)

    @property
    def net_turns(self) -> float:
        """Ampere-turns per ampere of the branch."""
        return sum(part.sense * float(part.turns.sum()) for part in self.parts)

    def inductance_h(self, with_parts_h: Array) -> Array:
        """(paths + 1, paths + 1), from a field's matrix of the paths and each part's `coil`."""
        return self._joined(with_parts_h, np.array([part.sense for part in self.parts]))

    def inductance_from_disks_h(self, with_disks_h: Array) -> Array:
        """The same, from that of the paths and each disk of the only part's winding."""
        (part,) = self.parts
        return self._joined(with_disks_h, part.per_ampere)

    @property
    def resistance_ohm(self) -> Array:
        """(paths + 1, paths + 1). The branch shares the resistance of its turns with their path."""
        ohm = np.diag(np.append(self.design.path_ohm, 0.0))
        for part in self.parts:
            bridged_ohm = part.share * part.winding.disk_ohm
            ohm[part.path, -1] = ohm[-1, part.path] = bridged_ohm @ part.in_turns
            ohm[-1, -1] += bridged_ohm @ part.in_turns**2
        return ohm

    def _joined(self, inductance_h: Array, weights: Array) -> Array:
        paths = len(self.design.paths)
        sums = np.eye(paths + 1, len(inductance_h))
        sums[-1, paths:] = weights
        joined_h = sums @ inductance_h @ sums.T
        joined_h[-1, -1] += sum(part.crowding_h for part in self.parts)
        return joined_h


def _ratio(above: Array, below: Array) -> Array:
    """Zero for a disk that has no such turns."""
    return np.divide(above, below, out=np.zeros(len(above)), where=below > 0)
