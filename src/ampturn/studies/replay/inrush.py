"""The loads of a recorded inrush, for a unit that has no twin of it.

Each limb's highest crests are solved limb by limb, as an assessment does. That can be a sixth low,
so the highest of all is solved in 3D too, and each disk takes the higher result.
"""

from functools import cache

import numpy as np

from ampturn.design import Design
from ampturn.fem.models import SOLID, WITH_RETURN
from ampturn.fem.solver import Solver
from ampturn.loads.case import Case
from ampturn.loads.envelope import Envelope
from ampturn.loads.picking import ampere_turns, crests, reversals
from ampturn.mechanics.fatigue import CurveChoice, Fatigue
from ampturn.records.analysis.cases import Flow
from ampturn.records.analysis.events import Event
from ampturn.records.waveform import PER_CYCLE
from ampturn.results import Array
from ampturn.studies.unit import rough_solver

_COARSE = 0.25
"""The refinement of a three-phase mesh: a quarter of the time, and within 3 % in hoop stress."""


class InrushModels:
    """With the model "3d" asked for, or one phase, every crest is solved on the full mesh."""

    def __init__(self, design: Design, asked: str, curve: CurveChoice) -> None:
        can_be_solid = asked != WITH_RETURN.name and SOLID.can_solve(design)
        self.model = (SOLID if can_be_solid else WITH_RETURN).name
        self._curve, self._is_exact = (
            curve,
            can_be_solid and (asked == SOLID.name or design.phases == 1),
        )
        refinement = 1 if self._is_exact else _COARSE
        self._rough = cache(rough_solver)
        self._solid = cache(lambda at_tap: Solver(at_tap, SOLID.name, refinement=refinement))

    @property
    def note(self) -> str:
        if self._is_exact or self.model != SOLID.name:
            return f"Inrush is solved at its highest crests, in the {self.model} model."
        return "Inrush is solved limb by limb at its highest crests, and in 3D at the highest."

    def loads(self, design: Design, event: Event, flow: Flow) -> tuple[Envelope, Envelope, Array]:
        """The peaks of each disk's mean, those of its worst cut, and its fatigue damage."""
        currents_a = flow.coil_currents_a
        rows, net = crests(design, currents_a), ampere_turns(design, currents_a).sum(axis=0)
        jobs = [] if self._is_exact else [(self._rough(design), rows)]
        if self.model == SOLID.name:
            highest = np.abs(net).max(axis=0).argmax(keepdims=True)
            jobs.append((self._solid(design), rows if self._is_exact else highest))
        means, cuts = Envelope(design), Envelope(design)
        for solver, own in jobs:
            by_cut = solver.loads_by_cut(currents_a[own])
            cases = [Case(design, "inrush", solver.model, time_s=event.time_of(k)) for k in own]
            for envelope, loads in ((means, by_cut.mean(axis=1, keepdims=True)), (cuts, by_cut)):
                envelope.add_loads(design, currents_a[own], loads, cases.__getitem__)
                envelope.add_currents(currents_a[own], cases.__getitem__)
        return means, cuts, self._damage(means, currents_a)

    def _damage(self, peaks: Envelope, currents_a: Array) -> Array:
        """The lower crests are not solved: a disk's stress follows the square of its current."""
        design, size = peaks.design, np.abs(currents_a.T)
        picks = reversals(size, PER_CYCLE // 4)
        shares = np.take_along_axis(size.T, picks, axis=0) / np.maximum(size.max(axis=1), 1e-30)
        peak_pa = np.concatenate([peak.value.ravel() for peak in peaks.hoop_stress_pa().values()])
        fatigue = Fatigue.of(design, self._curve)
        fatigue.push_in_proportion(shares**2, design.layout.disk_coil, peak_pa.astype(np.float32))
        return fatigue.damage
