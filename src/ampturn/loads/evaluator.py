"""The one way from coil currents to peaks and fatigue.

Inside a twin's domain, every sample that can matter is evaluated. Outside it the solver answers,
for the highest crests alone. Only a stream, which cannot wait, carries the twin on instead.
"""

import copy
from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np

from ampturn.design.model import Design
from ampturn.errors import InputError
from ampturn.fem.models import MODELS
from ampturn.loads.case import Case
from ampturn.loads.envelope import CaseOf, Envelope
from ampturn.loads.picking import MINOR, Strongest, ampere_turns, crests, reversals
from ampturn.mechanics.fatigue import Fatigue
from ampturn.progress import track
from ampturn.results import Array

MAX_SOLVES = 20_000

_CHUNK_VALUES = 2**17
"""Loads of this many disks and samples stay in the processor's cache."""
_SHARE_STEP = 0.002
"""Samples whose ampere-turns are shared alike to within this stand for one another."""
_SAME_PATTERN = 1e-6
"""Of the largest current: only rounding."""


class LoadModel(Protocol):
    """A twin or a solver, as the evaluator sees it. Currents are (samples, coils)."""

    @property
    def design(self) -> Design: ...

    @property
    def model(self) -> str: ...

    def needs_solve(self, coil_currents_a: Array) -> Array:
        """Whether each sample costs a finite-element solve."""

    def saturates(self, coil_currents_a: Array) -> Array:
        """Whether each sample's loads depart from a quadratic form."""

    def mean_loads(self, coil_currents_a: Array) -> Array:
        """(samples, 2, flat disks)"""

    def loads_by_cut(self, coil_currents_a: Array) -> Array:
        """(samples, cuts, 2, flat disks)"""


def chunks(design: Design, rows: Array) -> Iterator[Array]:
    """`rows`, as many at a time as keep memory small and the work quick."""
    step = max(4, _CHUNK_VALUES // len(design.layout.disk_coil))
    for start in track(range(0, len(rows), step), "Loads on every disk"):
        yield rows[start : start + step]


def gather(
    envelope: Envelope,
    design: Design,
    coil_currents_a: Array,
    rows: Array,
    loads_at: Callable[[Array], Array],
    case_of: CaseOf,
) -> None:
    """Take in some rows of a run. `loads_at` gives (rows, cuts, 2, flat disks)."""
    for part in chunks(design, rows):

        def case_in_part(sample: int, part: Array = part) -> Case:
            return case_of(int(part[sample]))

        envelope.add_loads(design, coil_currents_a[part], loads_at(part), case_in_part)


class Evaluator:
    """Takes run after run, or block after block, of one model's currents."""

    def __init__(
        self, model: LoadModel, every_cut: bool = False, step: float = _SHARE_STEP
    ) -> None:
        """The peaks are of each disk's mean round the limb, or of `every_cut`."""
        self.model, self.design, self._every_cut = model, model.design, every_cut
        self._strongest = Strongest(self.design, step)
        self._largest_ampere_turns = 0.0

    def add_peaks(self, envelope: Envelope, coil_currents_a: Array, case_of: CaseOf) -> None:
        model, design = self.model, self.design
        is_outside = model.needs_solve(coil_currents_a)
        inside, outside = np.flatnonzero(~is_outside), np.flatnonzero(is_outside)
        if len(outside):
            outside = outside[crests(design, coil_currents_a[outside])]
        if len(inside):
            own = coil_currents_a[inside] if len(outside) else coil_currents_a
            rows, saturates = crests(design, own), model.saturates(own)
            if self._one_pattern(own, saturates) is None:
                rows = np.union1d(rows, self._strongest.rows(own, saturates))
            inside = inside[rows]

        rows = np.union1d(inside, outside)
        gather(
            envelope,
            design,
            coil_currents_a,
            rows,
            lambda part: self._by_cut(coil_currents_a[part]),
            case_of,
        )
        envelope.add_currents(coil_currents_a[rows], lambda k: case_of(int(rows[k])))
        envelope.samples += len(coil_currents_a)
        envelope.solved_samples += len(outside)

    def add_fatigue(
        self, fatigue: Fatigue, coil_currents_a: Array, per_cycle: float, factor: Array | float = 1
    ) -> None:
        """Count evenly sampled currents. `factor` corrects each disk's hoop stress.

        A disk's hoop stress turns where its coil's current has a crest or a zero, so only those
        samples are evaluated. Cycles in which every current is minor are passed over.
        """
        design, layout = self.design, self.design.layout
        size = np.abs(ampere_turns(design, coil_currents_a)).reshape(layout.coils, -1)
        self._largest_ampere_turns = max(self._largest_ampere_turns, size.max())
        minor = MINOR * self._largest_ampere_turns
        kept = _near(size.max(axis=0) > minor, round(per_cycle))
        if not len(kept):
            return
        picks = kept[reversals(size[:, kept], max(int(per_cycle / 4), 1))]
        rows, place = np.unique(picks, return_inverse=True)
        picked_a = coil_currents_a[rows]
        is_solved = self.model.needs_solve(picked_a)

        pattern = self._one_pattern(picked_a, is_solved | self.model.saturates(picked_a))
        if pattern is not None:
            fatigue.push_in_proportion(*self._by_limb(pattern, coil_currents_a, picks, factor))
            return

        # A minor current is not worth a solve: its disks count as unstressed.
        counts = ~is_solved[place] | (np.take_along_axis(size.T, picks, axis=0) > minor)
        if (solves := len(np.unique(picks[counts & is_solved[place]]))) > MAX_SOLVES:
            raise InputError(
                f"The record needs {solves} field solves; the limit is {MAX_SOLVES}. "
                "Check its channels and CT ratios, or cut it to the event."
            )
        for part in chunks(design, np.arange(len(picks))):
            fatigue.push(self._hoop_at(coil_currents_a, picks[part], counts[part]) * factor)

    def copy(self) -> Evaluator:
        """One that goes on from here without changing this."""
        return copy.deepcopy(self, {id(shared): shared for shared in (self.model, self.design)})

    def _one_pattern(self, coil_currents_a: Array, saturates: Array) -> Array | None:
        """The windings' shares of the largest current, if they are always alike and set the loads.

        That is so on an unsaturated unit of two terminals. Each load is then a constant times the
        square of its limb's current.
        """
        if not MODELS[self.model.model].independent_limbs or saturates.any():
            return None
        phases = self.design.phases
        sample, coil = divmod(int(np.abs(coil_currents_a).argmax()), coil_currents_a.shape[1])
        if not (largest_a := coil_currents_a[sample, coil]):
            return None
        pattern = coil_currents_a[sample, coil % phases :: phases] / largest_a
        to_stray = np.eye(len(pattern))
        to_stray[coil // phases] -= pattern
        stray_a = coil_currents_a @ np.kron(to_stray, np.eye(phases))
        return pattern if np.abs(stray_a).max() <= _SAME_PATTERN * abs(largest_a) else None

    def _by_limb(
        self, pattern: Array, coil_currents_a: Array, picks: Array, factor: Array | float
    ) -> tuple[Array, Array, Array]:
        """Each limb's squared current at its picks, each disk's limb, and its stress per square."""
        phases = self.design.phases
        leading = np.flatnonzero(pattern == 1)[0] * phases + np.arange(phases)
        squares = coil_currents_a[picks[:, leading], leading] ** 2
        per_square = self.model.mean_loads(np.repeat(pattern, phases)[None])[0, 0] * factor
        return squares, self.design.layout.disk_coil % phases, per_square.astype(np.float32)

    def _by_cut(self, coil_currents_a: Array) -> Array:
        if self._every_cut:
            return self.model.loads_by_cut(coil_currents_a)
        return self.model.mean_loads(coil_currents_a)[:, None]

    def _hoop_at(self, coil_currents_a: Array, picks: Array, counts: Array) -> Array:
        """(picks, flat disks): each disk's hoop stress at its own coil's rows."""
        layout = self.design.layout
        rows, place = np.unique(picks[counts], return_inverse=True)
        hoop = self.model.mean_loads(coil_currents_a[rows])[:, 0]
        by_coil = np.zeros(picks.shape, int)
        by_coil[counts] = place
        stress = np.zeros((len(picks), len(layout.disk_coil)), np.float32)
        for coil in np.flatnonzero(counts.any(axis=0)):
            disks = layout.coil_disks[coil]
            stress[:, disks] = hoop[by_coil[:, coil], disks] * counts[:, coil, None]
        return stress


def _near(is_marked: Array, reach: int) -> Array:
    """The rows within `reach` of a marked one."""
    before = np.cumsum(np.pad(is_marked, (reach + 1, reach)))
    return np.flatnonzero(before[2 * reach + 1 :] > before[: -2 * reach - 1])
