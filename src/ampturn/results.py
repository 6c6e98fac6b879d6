"""Currents in, loads out: the array layouts that every solver and twin shares.

A *coil* is one path of a winding on one phase; most windings are one path. Coils run path by path,
then phase by phase. Flat disks run winding by winding, then phase by phase, then from the top.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ampturn.errors import InputError

Array = NDArray[Any]
Currents = Mapping[str, ArrayLike]
Probe = Callable[[Currents], Array]

PHASES = ("A", "B", "C")
MAX_CURRENT_A = 1e8


@dataclass(frozen=True)
class Column:
    """Windings that stand on one another, from the top. Most columns are one winding."""

    names: tuple[str, ...]
    shares: tuple[float, ...]
    """Of each winding's build, that which stands in this column."""
    disk_counts: tuple[int, ...]

    def force_above_n(self, axial_force_n: Mapping[str, Array]) -> Array:
        """The `running_sum` of `force_n`."""
        return running_sum(self.force_n(axial_force_n))

    def force_n(self, axial_force_n: Mapping[str, Array]) -> Array:
        """(..., disks) of the column, from those of each winding."""
        if self.shares == (1,):
            return axial_force_n[self.names[0]]
        parts = zip(self.names, self.shares, strict=True)
        return np.concatenate([share * axial_force_n[name] for name, share in parts], axis=-1)

    @cached_property
    def springs(self) -> dict[str, slice]:
        """Each winding's, among the column's. Two that meet share one."""
        edges = pairwise(accumulate(self.disk_counts, initial=0))
        return {name: slice(a, b + 1) for name, (a, b) in zip(self.names, edges, strict=True)}


def springs_by_winding(by_column: Mapping[Column, Array]) -> dict[str, Array]:
    """From the (..., springs) forces in each column to those in each winding."""
    found: dict[str, Array] = {}
    for column, force_n in by_column.items():
        for name, own in column.springs.items():
            found[name] = found[name] + force_n[..., own] if name in found else force_n[..., own]
    return found


@dataclass(frozen=True, eq=False)
class Layout:
    """Where each winding's coils and disks sit in the flat arrays."""

    names: tuple[str, ...]
    phases: int
    path_disks: tuple[tuple[int, ...], ...]
    """How many disks each of a winding's parallel paths has."""
    path_turns: Array
    hoop_per_newton: Array
    """Hoop stress in Pa per newton of outward force, for each flat disk."""
    columns: tuple[Column, ...] = ()

    @classmethod
    def of_lines(cls, sides: tuple[str, ...], phases: int) -> Layout:
        """For stacking the line currents of some terminals, as if each were a winding."""
        return cls(sides, phases, ((0,),) * len(sides), np.ones(len(sides)), np.empty(0))

    @cached_property
    def disk_counts(self) -> tuple[int, ...]:
        return tuple(map(sum, self.path_disks))

    @property
    def coils(self) -> int:
        return len(self.path_turns) * self.phases

    @cached_property
    def path_winding(self) -> Array:
        """The winding that each path belongs to."""
        return np.repeat(np.arange(len(self.names)), list(map(len, self.path_disks)))

    @cached_property
    def path_share(self) -> Array:
        """A path's real current over its coil current: its share of its winding's turns."""
        turns = self.path_turns + 1e-30  # A winding that is tapped out shares evenly.
        return turns / np.bincount(self.path_winding, turns)[self.path_winding]

    @cached_property
    def disk_coil(self) -> Array:
        """The coil that each flat disk belongs to."""
        coils = np.arange(self.coils).reshape(-1, self.phases)
        by_winding = (coils[self.path_winding == k].T for k in range(len(self.names)))
        pairs = zip(by_winding, self.path_disks, strict=True)
        return np.concatenate([np.repeat(own, disks, axis=1).ravel() for own, disks in pairs])

    @cached_property
    def coil_disks(self) -> list[slice]:
        """Each coil's flat disks."""
        _, firsts, counts = np.unique(self.disk_coil, return_index=True, return_counts=True)
        return [slice(a, a + n) for a, n in zip(firsts.tolist(), counts.tolist(), strict=True)]

    @cached_property
    def from_coil_order(self) -> Array:
        """Picks the flat disks from an array that runs coil by coil."""
        return np.argsort(np.argsort(self.disk_coil, kind="stable"))

    @cached_property
    def disk_slices(self) -> dict[str, slice]:
        ends = np.cumsum(self.disk_counts) * self.phases
        return {
            name: slice(int(end) - count * self.phases, int(end))
            for name, count, end in zip(self.names, self.disk_counts, ends, strict=True)
        }

    def stack(self, currents: Currents) -> Array:
        """Check currents by winding, and join them to (samples, coils).

        Each is (samples, phases), which parallel paths share evenly, or (samples, phases, paths).
        """
        if not isinstance(currents, Mapping) or not currents:
            raise InputError(f"Give currents by winding name: {', '.join(self.names)}.")
        given = {name: self._checked(name, values) for name, values in currents.items()}
        lengths = {name: len(values) for name, values in given.items()}
        if len(set(lengths.values())) > 1:
            raise InputError(f"Every winding needs the same number of samples, not {lengths}.")
        stacked = np.zeros((max(lengths.values()), len(self.path_turns), self.phases))
        for name, values in given.items():
            paths = self._path_slices[name]
            if values.ndim == 3:
                values = (values / np.maximum(self.path_share[paths], 1e-12)).swapaxes(1, 2)
            stacked[:, paths] = values if values.ndim == 3 else values[:, None]
        return stacked.reshape(len(stacked), self.coils)

    def by_path(self, coil_values: Array) -> dict[str, Array]:
        """Split (..., coils) into (..., phases, paths) for each winding."""
        shape = *coil_values.shape[:-1], len(self.path_turns), self.phases
        by_phase = coil_values.reshape(shape).swapaxes(-1, -2)
        return {name: by_phase[..., paths] for name, paths in self._path_slices.items()}

    def by_winding(self, coil_values: Array) -> dict[str, Array]:
        """Sum (..., coils), such as flux linkages, to (..., phases) for each winding."""
        return {name: paths.sum(axis=-1) for name, paths in self.by_path(coil_values).items()}

    def winding_currents(self, coil_currents_a: Array) -> dict[str, Array]:
        """(..., phases): the whole current of each winding."""
        return self.by_winding(coil_currents_a * np.repeat(self.path_share, self.phases))

    def unstack(self, coil_currents_a: Array) -> dict[str, Array]:
        """The currents that `stack` takes, with the real current of each of several paths."""
        real_a = self.by_path(coil_currents_a * np.repeat(self.path_share, self.phases))
        return {name: a if a.shape[-1] > 1 else a[..., 0] for name, a in real_a.items()}

    @cached_property
    def _path_slices(self) -> dict[str, slice]:
        ends = np.cumsum([0, *map(len, self.path_disks)]).tolist()
        return dict(zip(self.names, starmap(slice, pairwise(ends)), strict=True))

    def by_disk(self, disk_values: Array) -> dict[str, Array]:
        """Split (..., flat disks) into (..., phases, disks) for each winding."""
        lead, split = disk_values.shape[:-1], {}
        for name, index, shape in self._disk_parts:
            split[name] = disk_values[index].reshape(lead + shape)
        return split

    @cached_property
    def _disk_parts(self) -> list[tuple[str, Any, tuple[int, int]]]:
        parts = zip(self.disk_slices.items(), self.disk_counts, strict=True)
        return [(name, (..., part), (self.phases, count)) for (name, part), count in parts]

    def _checked(self, name: str, values: ArrayLike) -> Array:
        if name not in self.names:
            raise InputError(f"No winding is named {name!r}. Use {', '.join(self.names)}.")
        try:
            array = np.asarray(values).astype(float, casting="same_kind", copy=False)
        except (TypeError, ValueError) as error:
            raise InputError(f"The currents of {name} must be real numbers: {error}") from error
        paths = len(self.path_disks[self.names.index(name)])
        if array.shape[1:] not in ((self.phases,), (self.phases, paths)):
            by_path = f", or (samples, {self.phases}, {paths}) by path" if paths > 1 else ""
            raise InputError(
                f"The currents of {name} have shape {array.shape}; "
                f"they must be (samples, {self.phases}){by_path}."
            )
        bad = ~(np.abs(array) <= MAX_CURRENT_A)
        if bad.any():
            raise InputError(
                f"The currents of {name} hold {array[bad][0]} at sample {np.nonzero(bad)[0][0]}; "
                f"they must be finite and at most {MAX_CURRENT_A:g} A."
            )
        return array


def running_sum(axial_force_n: Array) -> Array:
    """(..., springs) from (..., disks): S, the upward force on all the disks above each spring.

    The springs are the insulation above the top disk, between the disks, and under the last.
    """
    above = np.zeros((*axial_force_n.shape[:-1], axial_force_n.shape[-1] + 1), axial_force_n.dtype)
    np.cumsum(axial_force_n, axis=-1, out=above[..., 1:])
    return above


def slack_compression(above_n: Array) -> Array:
    """(..., springs): the force in a stack that stands loose between two supports, max S − S.

    No spring can pull, so a gap opens where S is highest. The disks above it press on the upper
    support, and those below on the lower.

    >>> slack_compression(running_sum(np.array([3.0, -1.0, -4.0]))).tolist()
    [3.0, 0.0, 1.0, 5.0]
    """
    return above_n.max(axis=-1, keepdims=True) - above_n


class Loads:
    """The loads on every disk. Each is a dict by winding of (samples, phases, disks).

    Hoop tension, outward force and upward force are positive.
    """

    __slots__ = ("_by_cut", "flat", "layout", "solved_samples")

    def __init__(
        self,
        flat: Array,
        layout: Layout,
        by_cut: Callable[[], Array] | None = None,
        solved_samples: int = 0,
    ) -> None:
        self.flat = flat
        """(samples, 2, flat disks): hoop stress in Pa, then axial force in N."""
        self.layout = layout
        self.solved_samples = solved_samples
        """How many samples the finite-element solver answered."""
        self._by_cut = by_cut

    @property
    def hoop_stress_pa(self) -> dict[str, Array]:
        return self.layout.by_disk(self.flat[:, 0])

    @property
    def axial_force_n(self) -> dict[str, Array]:
        return self.layout.by_disk(self.flat[:, 1])

    @property
    def radial_force_n(self) -> dict[str, Array]:
        """Outward force, summed round the circumference."""
        return self.layout.by_disk(self.flat[:, 0] / self.layout.hoop_per_newton)

    @property
    def compression_n(self) -> dict[str, Array]:
        """Force on the underside of each disk, in a slack stack between two supports."""
        return {name: springs[..., 1:] for name, springs in self._slack_n.items()}

    @property
    def accumulated_force_n(self) -> dict[str, Array]:
        """The largest force in that stack, (samples, phases)."""
        return {name: springs.max(axis=-1) for name, springs in self._slack_n.items()}

    @property
    def support_force_n(self) -> dict[str, Array]:
        """That stack's force on its upper and its lower support, (samples, phases, 2)."""
        return {name: springs[..., [0, -1]] for name, springs in self._slack_n.items()}

    @property
    def _slack_n(self) -> dict[str, Array]:
        forces_n = self.axial_force_n
        slack_n = {c: slack_compression(c.force_above_n(forces_n)) for c in self.layout.columns}
        by_winding = springs_by_winding(slack_n)
        return {name: by_winding[name] for name in forces_n}

    @property
    def end_thrust_n(self) -> dict[str, Array]:
        """Each winding's net upward force, (samples, phases)."""
        return {name: force.sum(axis=-1) for name, force in self.axial_force_n.items()}

    @property
    def cuts(self) -> tuple[Loads, ...]:
        """The loads at each place round the limb, each as if it held all the way round.

        They start on the +x side and go anticlockwise, seen from above; these loads are their mean.
        """
        if self._by_cut is None:
            return (self,)
        return tuple(Loads(flat, self.layout) for flat in np.moveaxis(self._by_cut(), 1, 0))


class FieldModel(Protocol):
    """What a solver and a twin both answer."""

    @property
    def layout(self) -> Layout: ...

    def loads(self, currents: Currents) -> Loads:
        """The loads on every disk."""

    def probe(self, points_m: ArrayLike) -> Probe:
        """A function from currents to B in tesla at (points, 3), as (samples, points, 3)."""

    def flux_linkage(self, currents: Currents) -> dict[str, Array]:
        """Flux linkage in Wb by winding, each (samples, phases)."""
