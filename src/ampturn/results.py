"""Currents in, loads out: the array layouts that every solver and twin shares.

A *coil* is one winding on one phase. Flat arrays run winding by winding, then phase by phase,
then disk by disk from the top.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ampturn.errors import InputError

Array = NDArray[Any]
Currents = Mapping[str, ArrayLike]
Probe = Callable[[Currents], Array]

PHASES = ("A", "B", "C")
MAX_CURRENT_A = 1e8


@dataclass(frozen=True, eq=False)
class Layout:
    """Where each winding's coils and disks sit in the flat arrays."""

    names: tuple[str, ...]
    phases: int
    disk_counts: tuple[int, ...]
    hoop_per_newton: Array
    """Hoop stress in Pa per newton of outward force, for each flat disk."""

    @property
    def coils(self) -> int:
        return len(self.names) * self.phases

    @cached_property
    def disk_coil(self) -> Array:
        """The coil that each flat disk belongs to."""
        return np.repeat(np.arange(self.coils), np.repeat(self.disk_counts, self.phases))

    @cached_property
    def disk_slices(self) -> dict[str, slice]:
        ends = np.cumsum(self.disk_counts) * self.phases
        return {
            name: slice(int(end) - count * self.phases, int(end))
            for name, count, end in zip(self.names, self.disk_counts, ends, strict=True)
        }

    def stack(self, currents: Currents) -> Array:
        """Check currents by winding, each (samples, phases), and join them to (samples, coils)."""
        if not isinstance(currents, Mapping) or not currents:
            raise InputError(f"Give currents by winding name: {', '.join(self.names)}.")
        given = {name: self._checked(name, values) for name, values in currents.items()}
        lengths = {name: len(values) for name, values in given.items()}
        if len(set(lengths.values())) > 1:
            raise InputError(f"Every winding needs the same number of samples, not {lengths}.")
        idle = np.zeros((max(lengths.values()), self.phases))
        return np.concatenate([given.get(name, idle) for name in self.names], axis=1)

    def by_winding(self, coil_values: Array) -> dict[str, Array]:
        """Split (samples, coils) into (samples, phases) for each winding."""
        return dict(zip(self.names, np.split(coil_values, len(self.names), axis=-1), strict=True))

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
        if array.ndim != 2 or array.shape[1] != self.phases:
            raise InputError(
                f"The currents of {name} have shape {array.shape}; "
                f"they must be (samples, {self.phases})."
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
        return {name: slack_compression(running_sum(f)) for name, f in self.axial_force_n.items()}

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
