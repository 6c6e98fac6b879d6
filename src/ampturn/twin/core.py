"""The twin: each sample goes to the first regime that covers it, or else to the solver."""

import warnings
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ampturn.design.model import Design
from ampturn.design.sharing import shared_at_crest
from ampturn.errors import AmpturnWarning, OutsideDomainWarning
from ampturn.fem.problem import FieldBasis
from ampturn.fem.solver import checked_points
from ampturn.results import Array, Currents, Loads, Probe
from ampturn.twin.fault.regime import ThroughFault
from ampturn.twin.regime import Regime
from ampturn.twin.storage import Contents, read_twin, write_twin

_LOADS = "hoop_stress"


class Twin:
    """Answers the solver's calls in microseconds, within the domain where its error was measured.

    Samples outside that domain go to the solver, with an `OutsideDomainWarning`.
    """

    def __init__(self, contents: Contents) -> None:
        self.contents, self.solver, self.regimes = contents, contents.solver, contents.regimes
        self.design: Design = self.solver.design
        self.model, self.layout = self.solver.model, self.solver.layout
        self.energised = contents.energised
        """The terminal whose inrush the last regime covers."""
        self.winding_inductance_h = contents.winding_inductance_h
        """One phase's axisymmetric inductance matrix, from which fault currents follow."""
        first = self.regimes[0]
        self._fault = first if isinstance(first, ThroughFault) else None
        self._form = self._fault.quadratic_form(self.layout) if self._fault else None
        self._one_shape = None if self.design.has_loops else (1, self.layout.phases)

    @cached_property
    def basis(self) -> FieldBasis:
        return self.contents.basis()

    @property
    def inrush(self) -> Any:
        """The regime of the energised terminal, or None."""
        return self.regimes[-1] if self.energised else None

    def gives_inrush_of(self, side: str) -> bool:
        """Whether it covers that terminal's inrush, in a model that is right for one."""
        is_sound = self.solver.traits.for_inrush == self.model and not self.contents.is_outdated
        return is_sound and side == self.energised

    @property
    def accuracy(self) -> list[dict[str, Any]]:
        """Each regime's domain, and its error there against solves that it was not fitted to."""
        return [
            {"regime": r.kind, "domain": r.domain, "errors_pct": r.errors_pct} for r in self.regimes
        ]

    def stack(self, currents: Currents) -> Array:
        """(samples, coils) of currents by winding, divided among any parallel paths."""
        if not self.design.has_loops:
            return self.layout.stack(currents)
        return shared_at_crest(self.design, self.winding_inductance_h, currents)

    def covers(self, currents: Currents) -> Array:
        """Whether the twin itself gives the loads of each sample."""
        return ~self.needs_solve(self.stack(currents))

    def loads(self, currents: Currents) -> Loads:
        """The loads on every disk, in single precision."""
        one = self._one_instant(currents)
        if one is not None and (flat := self._form.one(one)) is not None:  # type: ignore[union-attr]
            return Loads(flat, self.layout, lambda: self.loads_by_cut(one))
        coil_currents, solved = self.stack(currents), dict[int, Array]()
        flat = self.mean_loads(coil_currents, solved)
        if solved:
            self._warn(len(solved), len(coil_currents), _LOADS)
        return Loads(
            flat, self.layout, lambda: self.loads_by_cut(coil_currents, solved), len(solved)
        )

    def needs_solve(self, coil_currents_a: Array) -> Array:
        """Whether each of (samples, coils) lies outside the domain."""
        is_outside = np.zeros(len(coil_currents_a), bool)
        for regime, rows in self._dispatch(coil_currents_a, _LOADS):
            is_outside[rows] = regime is None
        return is_outside

    def saturates(self, coil_currents_a: Array) -> Array:
        """Whether each sample's loads depart from the quadratic form."""
        if self._fault is None:
            return np.ones(len(coil_currents_a), bool)
        saturates = np.any(self._fault.saturates(coil_currents_a), axis=1)
        if self.energised:  # Its inrush regime answers unbalanced currents, and is no such form.
            return saturates | ~self._fault.space.holds(coil_currents_a)
        return saturates

    def mean_loads(self, coil_currents_a: Array, solved: dict[int, Array] | None = None) -> Array:
        """(samples, 2, flat disks) for checked currents, with no warning.

        Each cut of the rows that the solver answers is put in `solved`.
        """
        flat = np.empty((0, 2, len(self.layout.disk_coil)), np.float32)
        for regime, rows in self._dispatch(coil_currents_a, _LOADS):
            currents = (
                coil_currents_a if len(rows) == len(coil_currents_a) else coil_currents_a[rows]
            )
            if regime is None:
                by_cut = self.solver.loads_by_cut(currents).astype(np.float32)
                part = by_cut.mean(axis=1)
                if solved is not None:
                    solved.update(zip(rows.tolist(), by_cut, strict=True))
            else:
                part = self.regime_loads(regime, currents)
            flat = _placed(flat, rows, part, len(coil_currents_a))
        return flat

    def loads_by_cut(self, coil_currents_a: Array, solved: dict[int, Array] | None = None) -> Array:
        """(samples, cuts, 2, flat disks). The rows that are in `solved` are not solved again."""
        shape = self.regimes[0].modes.load_per_ampere.shape[1:]
        by_cut = np.empty((len(coil_currents_a), *shape), np.float32)
        for regime, rows in self._dispatch(coil_currents_a, _LOADS):
            if regime is not None:
                table = regime.modes.load_per_ampere.astype(np.float32)
                by_cut[rows] = self._disk_loads(regime, coil_currents_a[rows], table)
            elif solved:
                by_cut[rows] = [solved[row] for row in rows]
            else:
                by_cut[rows] = self.solver.loads_by_cut(coil_currents_a[rows])
        return by_cut

    def regime_loads(self, regime: Regime, coil_currents_a: Array) -> Array:
        """(samples, 2, flat disks) from one regime, whether it covers the currents or not."""
        table = self._mean_tables[regime.kind]
        if regime is not self._fault or self._form is None:
            return self._disk_loads(regime, coil_currents_a, table)
        flat = self._form(coil_currents_a)
        if self._fault.correction and (rows := self.saturates(coil_currents_a)).any():
            flat[rows] = self._disk_loads(regime, coil_currents_a[rows], table)
        return flat

    def probe(self, points_m: ArrayLike) -> Probe:
        """A function from currents to B in tesla at (points, 3), as (samples, points, 3)."""
        points = checked_points(points_m)
        sample = self.basis.sampler(points)
        quantity = "field_in_steel" if self.basis.in_steel(points).any() else "field_in_air"
        tables = {
            r.kind: sample(r.modes.field).reshape(len(r.modes.field), -1).astype(np.float32, "C")
            for r in self.regimes
            if quantity in r.errors_pct
        }
        solved: list[Probe] = []

        def field(currents: Currents) -> Array:
            coil_currents = self.stack(currents)
            result = np.empty((0, points.size), np.float32)
            for regime, rows in self._dispatch(coil_currents, quantity):
                if regime is None:
                    self._warn(len(rows), len(coil_currents), quantity)
                    solved[:] = solved or [self.solver.probe(points)]
                    part = solved[0](self.layout.unstack(coil_currents[rows]))
                    part = part.reshape(len(rows), -1).astype(np.float32)
                else:
                    part = regime.blend(coil_currents[rows], tables[regime.kind])
                result = _placed(result, rows, part, len(coil_currents))
            return result.reshape(len(coil_currents), len(points), 3)

        return field

    def flux_linkage(self, currents: Currents) -> dict[str, Array]:
        """Flux linkage in Wb by winding, each (samples, phases)."""
        coil_currents = self.stack(currents)
        linkage = np.empty_like(coil_currents)
        for regime, rows in self._dispatch(coil_currents, "flux_linkage"):
            if regime is None:
                self._warn(len(rows), len(coil_currents), "flux_linkage")
                linkage[rows] = [s.flux_linkage_wb for s in self.solver.sweep(coil_currents[rows])]
            else:
                linkage[rows] = regime.blend(coil_currents[rows], regime.modes.flux_linkage_wb)
        return self.layout.by_winding(linkage)

    def save(self, path: str | Path) -> None:
        """Write one file, which embeds the design and its steel."""
        write_twin(self.contents, path)

    def _one_instant(self, currents: Currents) -> Array | None:
        """(1, coils) if `currents` is plainly one instant of every winding. It skips the checks."""
        try:
            if self._form is None or len(currents) != len(self.layout.names):
                return None
            parts: list[Any] = [currents[name] for name in self.layout.names]
            for part in parts:
                if part.shape != self._one_shape:
                    return None
            return np.concatenate(parts, 1, dtype=float)
        except AttributeError, LookupError, TypeError:
            return None

    def _dispatch(self, currents: Array, quantity: str) -> Iterator[tuple[Regime | None, Array]]:
        """The rows that each regime answers, then those left to the solver."""
        left = np.arange(len(currents))
        for regime in self.regimes:
            if len(left) and quantity in regime.errors_pct:
                covered = regime.covers(currents if len(left) == len(currents) else currents[left])
                if covered.all():
                    yield regime, left
                    return
                if covered.any():
                    yield regime, left[covered]
                left = left[~covered]
        if len(left):
            yield None, left

    def _warn(self, solved: int, samples: int, quantity: str) -> None:
        reach = "; or ".join(r.domain for r in self.regimes if quantity in r.errors_pct)
        why = f"It covers {reach}." if reach else f"It gives no {quantity.replace('_', ' ')}."
        message = f"The twin handed {solved} of {samples} samples to the solver. {why}"
        warnings.warn(message, OutsideDomainWarning, stacklevel=3)

    @cached_property
    def _mean_tables(self) -> dict[str, Array]:
        return {
            r.kind: r.modes.load_per_ampere.mean(axis=1, dtype=np.float32) for r in self.regimes
        }

    def _disk_loads(self, regime: Regime, currents: Array, per_ampere: Array) -> Array:
        blended = regime.blend(currents, per_ampere.reshape(len(per_ampere), -1))
        blended = blended.reshape(len(currents), -1, len(self.layout.disk_coil))
        blended *= currents.astype(np.float32)[:, None, self.layout.disk_coil]
        return blended.reshape(len(currents), *per_ampere.shape[1:])


def load_twin(path: str | Path) -> Twin:
    """Open a twin file. Loading runs no code from it."""
    contents = read_twin(path)
    if contents.is_outdated:
        warnings.warn(
            f"{path} was fitted to a steel table that stops short of saturation, or without the "
            "parallel paths of its windings, so its loads can be wrong. Studies build a new twin "
            "from its design.",
            AmpturnWarning,
            stacklevel=2,
        )
    return Twin(contents)


def _placed(whole: Array, rows: Array, part: Array, samples: int) -> Array:
    """`whole` with `part` in its `rows`. A part that is the whole answer is not copied."""
    if len(rows) == samples:
        return part
    if len(whole) != samples:
        whole = np.empty((samples, *whole.shape[1:]), whole.dtype)
    whole[rows] = part
    return whole
