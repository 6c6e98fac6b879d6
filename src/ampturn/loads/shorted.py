"""The loads on every disk while some turns are shorted.

The shorted turns stand in the field model as one more coil, in the place of their disks. A disk's
load is its load per ampere, in the field of all coils, times the mean current of its turns.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ampturn.circuit.internal_fault import InternalFaultCurrents
from ampturn.circuit.shorted_turns import ShortedTurns
from ampturn.design.model import Design
from ampturn.fem.solver import Solver
from ampturn.loads.case import Case
from ampturn.loads.envelope import CaseOf, Envelope, Place, _placed
from ampturn.loads.evaluator import chunks
from ampturn.mechanics.demand import CUT_OFF, demand_beside_duct, demands_of, stress_across_pa
from ampturn.results import PHASES, Array

_ROUNDING = 1e-10
"""Of the largest current: what the circuit's solve leaves in an idle coil."""


class _OverlappingSolver(Solver):
    """The coil of the shorted turns overlaps their winding on purpose."""

    _check = staticmethod(lambda design: None)


class ShortedField:
    """The field of a design and of the same turns on each of its limbs."""

    def __init__(self, shorted: ShortedTurns, model: str) -> None:
        self.shorted, self.design = shorted, shorted.design
        windings = (*self.design.windings, *(part.coil for part in shorted.parts))
        bare = replace(self.design, windings=windings, terminals=(), taps=(), tap=0, parallel=())
        self.solver: Solver = _OverlappingSolver(bare, model)
        self._per_ampere = self._on_real_disks(self.solver.tangent().states)

    def coil_currents_a(self, currents: InternalFaultCurrents, times_s: Array) -> Array:
        """(samples, coils) of `solver`."""
        on_limb = np.eye(self.design.phases)[currents.limb]
        senses = np.kron([part.sense for part in self.shorted.parts], on_limb)
        branch_a = np.outer(currents.branch_current(times_s), senses)
        rms_a = currents.steady_rms_a
        is_live = rms_a > _ROUNDING * max(rms_a.max(), currents.steady_arc_rms_a)
        return np.hstack([currents.coil_currents(times_s) * is_live, branch_a])

    def unsaturated(self, coil_currents_a: Array) -> Array:
        """(samples, 2, flat disks): hoop stress and axial force, per ampere in each disk."""
        return np.tensordot(coil_currents_a, self._per_ampere, 1)

    def solved(self, coil_currents_a: Array) -> Array:
        """The same with the real steel, by a solve of each sample."""
        return self._on_real_disks(np.array([self.solver.solve(a).state for a in coil_currents_a]))

    def on_disks(self, limb: int, by_part: list[Array]) -> Array:
        """(flat disks,), from (disks,) values for each part of the shorted turns."""
        flat = np.zeros(len(self.design.layout.disk_coil))
        for part, values in zip(self.shorted.parts, by_part, strict=True):
            self.design.layout.by_disk(flat)[part.winding.name][limb] = values
        return flat

    def _on_real_disks(self, states: Array) -> Array:
        real_disks = len(self.design.layout.disk_coil)
        return self.solver.load_per_ampere(states)[..., :real_disks].mean(axis=1)


class ShortedEnvelope(Envelope):
    """An envelope in which the disks of one coil need not carry the same current."""

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        self.shorted_hoop_pa = 0.0
        """The highest in size in the shorted turns themselves, which may be part of a disk."""
        self._disk_peak_a = np.zeros(len(self.layout.disk_coil))

    def add_fault(self, field: ShortedField, currents: InternalFaultCurrents) -> None:
        """Take in every sample of one fault, and its highest crest again with the real steel."""
        times_s = currents.times_s()
        for rows in chunks(self.design, np.arange(len(times_s))):
            self._add(field, currents, times_s[rows], field.unsaturated)
        crest = np.abs(currents.shorted_current(times_s)).argmax()
        self._add(field, currents, times_s[[crest]], field.solved)
        self.samples += len(times_s)
        self.solved_samples += 1

    def _add(
        self,
        field: ShortedField,
        currents: InternalFaultCurrents,
        times_s: Array,
        load_per_ampere: Callable[[Array], Array],
    ) -> None:
        case, parts = Case.of(currents, field.solver.model, currents.angle_deg), field.shorted.parts

        def case_of(sample: int) -> Case:
            return case.at(times_s[sample])

        coils_a = field.coil_currents_a(currents, times_s)
        per_ampere = load_per_ampere(coils_a)
        sound_a, branch_a = coils_a[:, self.layout.disk_coil], currents.branch_current(times_s)
        in_mean = field.on_disks(currents.limb, [part.per_ampere for part in parts])
        disks_a = sound_a + np.outer(branch_a, in_mean)
        self._add_disks(disks_a, per_ampere * disks_a[:, None], case_of)
        self.add_currents(coils_a[:, : self.layout.coils], case_of)

        in_turns = field.on_disks(currents.limb, [part.in_turns for part in parts])
        own_pa = (per_ampere[:, 0] * (sound_a + np.outer(branch_a, in_turns)))[:, in_turns != 0]
        highest_pa = float(own_pa.flat[np.abs(own_pa).argmax()])
        self.shorted_hoop_pa = max(self.shorted_hoop_pa, highest_pa, key=abs)

    def _add_disks(self, disks_a: Array, flat_loads: Array, case_of: CaseOf) -> None:
        """As `add_loads`, for (samples, flat disks) currents and (samples, 2, flat disks) loads."""
        loads, own_a = (self.layout.by_disk(each[:, None]) for each in (flat_loads, disks_a))
        asked, placed = demands_of(self.design, self.stacks, loads), _placed(case_of)
        for w in self.design.windings:
            if w.assumes_duct:
                asked[w.name] |= demand_beside_duct(w, loads[w.name][:, :, 0], own_a[w.name])
            self._raise(w.name, asked[w.name], placed)
        self._disk_peak_a = np.maximum(self._disk_peak_a, np.abs(disks_a).max(axis=0))

    def _across_mpa(self, hoop: Place) -> dict[str, float]:
        """At the two faces of the worst disk, at that disk's own peak current."""
        winding, disk = self.design.windings[self.layout.names.index(hoop.winding)], hoop.disk - 1
        current_a = self.layout.by_disk(self._disk_peak_a)[winding.name][PHASES.index(hoop.phase)]
        at = -np.sign(hoop.value) * CUT_OFF if winding.assumes_duct else None
        return {
            face: float(stress_across_pa(winding, hoop.value, current_a, place, at)[disk]) / 1e6
            for face, place in (("inner", -1), ("outer", 1))
        }
