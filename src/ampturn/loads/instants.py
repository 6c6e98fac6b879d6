"""The instants of some faults at which a load can peak, over every angle of inception."""

from dataclasses import dataclass, replace

import numpy as np

from ampturn.circuit.fault import Fault, FaultCurrents
from ampturn.loads.case import Case
from ampturn.loads.picking import Strongest
from ampturn.results import Array

_ANGLES = np.radians(np.arange(0, 180, 6))
_STEPS_PER_CYCLE = 72


@dataclass(frozen=True, eq=False)
class Instants:
    """Each row has its coil currents, and the fault, inception angle and time that give them."""

    faults: list[FaultCurrents]
    currents_a: Array
    fault_index: Array
    angle_deg: Array
    time_s: Array

    @classmethod
    def of(cls, faults: list[FaultCurrents]) -> Instants:
        """Each coil's highest peak in each fault, and the other inception angles at that time."""
        parts = []
        for k, fault in enumerate(faults):
            coils, times_s = _peak_times_s(fault)
            at_peaks = fault.at_every_angle(times_s)
            # Im(z·exp(jα)) is greatest at α = 90° − arg z.
            best = np.pi / 2 - np.angle(at_peaks[np.arange(len(coils)), coils])
            angles = np.append(best, _ANGLES) % np.pi
            peak = np.append(np.arange(len(coils)), np.zeros(len(_ANGLES), int))
            currents_a = (at_peaks[peak] * np.exp(1j * angles)[:, None]).imag
            parts.append((currents_a, np.full(len(peak), k), np.degrees(angles), times_s[peak]))
        return cls(faults, *map(np.concatenate, zip(*parts, strict=True)))

    def throughout(self, cycles: float) -> Instants:
        """Every instant of the balanced faults' first cycles, at the angle of the highest peak.

        The limbs are taken to be alike, so a fault takes part on one of its phases alone.
        """
        parts, seen = [], set()
        for k, fault in enumerate(self.faults):
            if fault.is_balanced and (kind := replace(fault.fault, phase="A")) not in seen:
                seen.add(kind)
                times_s = fault.times_s(until_s=cycles / fault.design.frequency_hz)
                index, angle_deg = (np.full(len(times_s), each) for each in (k, fault.angle_deg))
                parts.append((fault.coil_currents(times_s), index, angle_deg, times_s))
        return Instants(self.faults, *map(np.concatenate, zip(*parts, strict=True)))

    def governing(self, step: float, share: float) -> list[Fault]:
        """The faults behind the `strongest` instants, were parallel paths to share evenly."""
        layout = self.faults[0].design.layout
        even = replace(self, currents_a=layout.stack(layout.winding_currents(self.currents_a)))
        return [self.faults[k].fault for k in np.unique(even.strongest(step, share).fault_index)]

    def __len__(self) -> int:
        return len(self.currents_a)

    def __getitem__(self, rows: Array) -> Instants:
        columns = self.currents_a, self.fault_index, self.angle_deg, self.time_s
        return Instants(self.faults, *(column[rows] for column in columns))

    def case(self, row: int, model: str = "") -> Case:
        fault = self.faults[self.fault_index[row]]
        return Case.of(fault, model, float(self.angle_deg[row])).at(self.time_s[row])

    def balanced(self) -> Instants:
        """Those whose ampere-turns sum to zero on every limb."""
        return self[self._is_balanced]

    def unbalanced(self) -> Instants:
        return self[~self._is_balanced]

    @property
    def _is_balanced(self) -> Array:
        return np.array([fault.is_balanced for fault in self.faults])[self.fault_index]

    def strongest(self, step: float, share: float) -> Instants:
        """Those that `picking.Strongest` keeps. Of equal ones, the first."""
        design = self.faults[0].design
        turned = self.currents_a * np.repeat(design.path_turns, design.phases)
        # Many faults give the same currents, or their negatives, which load the unit alike.
        sign = np.sign(turned @ np.sqrt(np.arange(2, turned.shape[1] + 2)))
        rounded = (turned * sign[:, None] / np.abs(turned).max()).round(5) + 0.0
        distinct = self[np.sort(np.unique(rounded, axis=0, return_index=True)[1])]
        return distinct[Strongest(design, step, share).rows(distinct.currents_a)]


def _peak_times_s(fault: FaultCurrents) -> tuple[Array, Array]:
    """The coils that carry current, the strongest first, and when each one's can be highest."""
    design = fault.design
    step_s = 1 / (_STEPS_PER_CYCLE * design.frequency_hz)
    size = np.abs(fault.at_every_angle(np.arange(_STEPS_PER_CYCLE + 1) * step_s))
    peak = size.max(axis=0) * np.repeat(design.path_turns, design.phases)
    peak *= np.isin(np.arange(len(peak)), design.crest_coils)
    coils = np.argsort(-peak, kind="stable")[: np.count_nonzero(peak > 1e-6 * peak.max())]

    # The vertex of the parabola through the highest step and its neighbours.
    step = np.clip(size[:, coils].argmax(axis=0), 1, _STEPS_PER_CYCLE - 1)
    before, at, after = (size[step + k, coils] for k in (-1, 0, 1))
    shift = (after - before) / np.maximum(2 * (2 * at - before - after), 1e-12 * at)
    return coils, (step + np.clip(shift, -1, 1)) * step_s
