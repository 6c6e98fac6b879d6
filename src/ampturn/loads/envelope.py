"""The highest demand on every disk over any number of cases, and the case behind each."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any, TypedDict

import numpy as np

from ampturn.design.model import Design
from ampturn.design.sharing import circulating_part
from ampturn.loads.case import Case
from ampturn.mechanics.demand import (
    CUT_OFF,
    Demand,
    Peak,
    Quantity,
    demand_beside_duct,
    demands_of,
    spring_demands,
    stress_across_pa,
)
from ampturn.mechanics.stack import Stack
from ampturn.results import PHASES, Array, Column

CaseOf = Callable[[int], Case]
"""From the number of a sample to its case."""

_TIE = 1 + 1e-4
"""A case must beat another by this to govern, so a tie stays with the plainer, earlier one."""
_ROUNDING = 1e-5
"""Of a stack's compression: what single precision leaves of a force that is zero by symmetry."""
_NEGLIGIBLE = 1e-3
_UPSIDE_DOWN: dict[Quantity, Quantity] = {"upward_n": "downward_n", "downward_n": "upward_n"}


class WindingPeaks(TypedDict):
    """A winding's peaks over all phases and cases, as every study gives them."""

    peak_current_a: float
    circulating_current_a: float
    peak_hoop_stress_mpa: float
    hoop_stress_across_mpa: dict[str, float]
    peak_axial_force_kn: float
    peak_compression_kn: float
    end_thrust_kn: float
    support_force_kn: dict[str, float]
    hoop_stress_at: dict[str, Any]
    axial_force_at: dict[str, Any]
    cases: dict[str, str | None]


@dataclass(frozen=True)
class Place:
    """Where a peak is largest in size."""

    winding: str
    phase: str
    disk: int
    value: float
    case: Case | None

    @property
    def time_s(self) -> float:
        return self.case.time_s if self.case else 0.0

    def to_json(self) -> dict[str, Any]:
        return {"phase": self.phase, "disk": self.disk, "time_s": self.time_s}


class Envelope:
    """`demands[winding][quantity]` holds the peaks so far, as (phases, places)."""

    def __init__(self, design: Design) -> None:
        self.design, self.layout = design, design.layout
        self.stacks, unloaded, self._to_circulating = _unloaded(design)
        self.demands = {name: dict(demands) for name, demands in unloaded.items()}
        self.samples = self.solved_samples = 0

    def add_loads(
        self, design: Design, coil_currents_a: Array, by_cut: Array, case_of: CaseOf
    ) -> None:
        """Take in (samples, coils) and their (samples, cuts, 2, flat disks), at some tap."""
        placed, layout = _placed(case_of), self.layout
        loads = layout.by_disk(by_cut)
        for w, asked in zip(
            design.windings, demands_of(design, self.stacks, loads).values(), strict=True
        ):
            if w.assumes_duct:
                own_a = layout.by_disk(coil_currents_a[:, None, layout.disk_coil])[w.name]
                asked |= demand_beside_duct(w, loads[w.name][:, :, 0], own_a)
            self._raise(w.name, asked, placed)

    def add_currents(self, coil_currents_a: Array, case_of: CaseOf) -> None:
        """Take in (samples, coils)."""
        placed, layout = _placed(case_of), self.layout
        by_path, whole = layout.by_path(coil_currents_a), layout.winding_currents(coil_currents_a)
        circulating = layout.by_path(np.abs(coil_currents_a @ self._to_circulating))
        for name, paths_a in by_path.items():
            asked: dict[Quantity, Array] = {
                "current_a": np.abs(whole[name])[:, None, :, None],
                "coil_a": np.abs(paths_a)[:, None],
                "circulating_a": circulating[name].max(axis=-1)[:, None, :, None],
            }
            self._raise(name, asked, placed)

    def add_symmetrical_currents(self, rms_a: Array, case_of: CaseOf) -> None:
        """Take in (faults, coils)."""
        for name, paths_a in self.layout.by_path(rms_a).items():
            self._raise(name, {"rms_a": paths_a[:, None]}, _placed(case_of))

    def add_springs(self, winding: str, change_n: Mapping[Column, Array], case_of: CaseOf) -> None:
        """Take in the (samples, springs) forces of a winding's vibrating columns, on all phases."""
        cases = np.frompyfunc(cache(case_of), 1, 1)
        for quantity, values in spring_demands(change_n)[winding].items():
            rows = values.argmax(axis=0)
            shape = self.layout.phases, len(rows)
            highest = np.broadcast_to(values[rows, np.arange(len(rows))], shape)
            self.keep_higher(winding, quantity, Peak(highest, cases(rows)))

    def include(self, other: Envelope) -> None:
        self.samples += other.samples
        self.solved_samples += other.solved_samples
        for name, demands in other.demands.items():
            for quantity, peak in demands.items():
                self.keep_higher(name, quantity, peak)

    def keep_higher(self, winding: str, quantity: Quantity, peak: Peak) -> None:
        old = self.demands[winding].get(quantity, peak)
        cases = np.where(peak.value > old.value * _TIE, peak.case, old.case)
        self.demands[winding][quantity] = Peak(np.maximum(old.value, peak.value), cases)

    def add_mirror_image(self) -> None:
        """Take in every case so far upside down, on a unit that is symmetric in z = 0."""
        mirrored = np.frompyfunc(cache(lambda c: c and replace(c, shift_m=-c.shift_m)), 1, 1)
        for name, demands in self.copy().demands.items():
            for quantity, peak in demands.items():
                image = Peak(peak.value[:, ::-1], mirrored(peak.case[:, ::-1]))
                self.keep_higher(name, _UPSIDE_DOWN.get(quantity, quantity), image)

    def named(self, effect: str) -> Envelope:
        """A copy in which every case has this effect."""
        rename = np.frompyfunc(cache(lambda case: case and replace(case, effect=effect)), 1, 1)
        renamed = self.copy()
        for demands in renamed.demands.values():
            demands |= {q: Peak(peak.value, rename(peak.case)) for q, peak in demands.items()}
        return renamed

    def copy(self) -> Envelope:
        """A peak is never changed in place, so the copy shares them."""
        twin = copy.copy(self)
        twin.demands = {name: dict(demands) for name, demands in self.demands.items()}
        return twin

    def leaders(self) -> dict[tuple[str, str], Place]:
        """By winding and load, where it is highest. The force on each support counts as a load.

        One that is negligible beside the winding's others of its kind is left out.
        """
        found = {}
        for name, demands in self.demands.items():
            loads: dict[str, Peak] = {q: p for q, p in demands.items() if not q.endswith("_a")}
            loads |= {"upper_n": loads["slack_n"][:, :1], "lower_n": loads["slack_n"][:, -1:]}
            for load, peak in loads.items():
                place, unit = worst_place({name: peak}), load.rpartition("_")[2]
                most = max(p.value.max() for q, p in loads.items() if q.endswith(f"_{unit}"))
                if place.value > _NEGLIGIBLE * most:
                    found[name, load] = place
        return found

    def leading_cases(self) -> list[Case]:
        return list(dict.fromkeys(place.case for place in self.leaders().values() if place.case))

    def hoop_stress_pa(self) -> dict[str, Peak]:
        """Of each disk, signed: tension is positive."""
        return self._signed("tension_pa", "compression_pa")

    def axial_force_n(self) -> dict[str, Peak]:
        """On each disk, signed: upward is positive."""
        return self._signed("upward_n", "downward_n")

    def compression_n(self) -> dict[str, Peak]:
        """On each disk's more loaded face, in a slack stack."""
        return {name: demands["slack_n"].on_disks() for name, demands in self.demands.items()}

    def radial_force_n(self) -> dict[str, Peak]:
        """Round each disk, when its hoop stress peaks. Its conductor is that of the case's tap."""
        forces = {}
        for k, (name, hoop) in enumerate(self.hoop_stress_pa().items()):
            areas = cache(lambda case, k=k: (case or self).design.windings[k].copper_area_m2)
            area_m2 = [[areas(case)[disk] for disk, case in enumerate(row)] for row in hoop.case]
            forces[name] = Peak(2 * np.pi * hoop.value * area_m2, hoop.case)
        return forces

    def windings(self) -> dict[str, WindingPeaks]:
        hoop, axial = self.hoop_stress_pa(), self.axial_force_n()
        return {name: self._summary(name, hoop[name], axial[name]) for name in self.demands}

    def _summary(self, name: str, hoop_pa: Peak, axial_n: Peak) -> WindingPeaks:
        demands = self.demands[name]
        slack = demands["slack_n"]
        peaks = {
            "peak_current_a": demands["current_a"],
            "peak_hoop_stress_mpa": hoop_pa,
            "peak_axial_force_kn": axial_n,
            "peak_compression_kn": slack,
            "end_thrust_kn": demands["thrust_n"],
            "upper_support": slack[:, :1],
            "lower_support": slack[:, -1:],
        }
        places = {key: worst_place({name: peak}) for key, peak in peaks.items()}
        current, hoop, axial, compression, *ends = places.values()
        thrust, upper, lower = (
            end.value / 1e3 if end.value > _ROUNDING * compression.value else 0.0 for end in ends
        )
        return {
            "peak_current_a": current.value,
            "circulating_current_a": float(demands["circulating_a"].value.max()),
            "peak_hoop_stress_mpa": hoop.value / 1e6,
            "hoop_stress_across_mpa": self._across_mpa(hoop),
            "peak_axial_force_kn": abs(axial.value) / 1e3,
            "peak_compression_kn": compression.value / 1e3,
            "end_thrust_kn": thrust,
            "support_force_kn": {"upper": upper, "lower": lower},
            "hoop_stress_at": hoop.to_json(),
            "axial_force_at": axial.to_json(),
            "cases": {key: p.case.describe() if p.case else None for key, p in places.items()},
        }

    def _across_mpa(self, hoop: Place) -> dict[str, float]:
        """At the two faces of the worst disk, with its coil at its own peak current."""
        number, disk = self.layout.names.index(hoop.winding), hoop.disk - 1
        winding = (hoop.case or self).design.windings[number]
        path = np.searchsorted(winding.path_starts, disk, "right")
        current_a = self.demands[hoop.winding]["coil_a"].value[PHASES.index(hoop.phase), path]
        # Where a duct may divide the disk, the peak is that of the layer that it cuts off.
        at = -np.sign(hoop.value) * CUT_OFF if winding.assumes_duct else None
        return {
            face: float(stress_across_pa(winding, hoop.value, current_a, place, at)[disk]) / 1e6
            for face, place in (("inner", -1), ("outer", 1))
        }

    def clamp_force_n(self) -> Peak:
        """(phases, 2): all the windings of a limb together, on its upper and its lower clamp."""
        return self.demands[self.layout.names[0]]["clamp_n"]

    def _signed(self, positive: Quantity, negative: Quantity) -> dict[str, Peak]:
        return {
            name: demands[positive].or_higher(demands[negative].scaled(-1))
            for name, demands in self.demands.items()
        }

    def _raise(
        self, winding: str, asked: dict[Quantity, Array], placed: Callable[[int, int, int], Case]
    ) -> None:
        """Take in values of shape (samples, cuts, phases, places)."""
        for quantity, values in asked.items():
            cuts, shape = values.shape[1], values.shape[2:]
            rows = values.reshape(-1, shape[0] * shape[1])
            highest, old = rows.max(axis=0), self.demands[winding].get(quantity)
            old = old or Peak(np.zeros(shape), np.full(shape, None))
            cases = old.case.flatten()
            wins = np.flatnonzero(highest > old.value.ravel() * _TIE)
            if len(wins):
                row = (rows[:, wins] * _TIE >= highest[wins]).argmax(axis=0)
                codes = row * shape[0] + wins // shape[1]  # one for each sample, cut and limb
                by_code = np.empty(len(rows) * shape[0], object)
                for code in set(codes.tolist()):
                    sample, cut = divmod(code // shape[0], cuts)
                    by_code[code] = placed(sample, cut, code % shape[0])
                cases[wins] = by_code[codes]
            value = np.maximum(old.value, highest.reshape(shape))
            self.demands[winding][quantity] = Peak(value, cases.reshape(shape))


def worst_place(peaks: dict[str, Peak]) -> Place:
    """The largest in size of some windings' (phases, places). Of equals, the first."""
    name = max(peaks, key=lambda name: np.abs(peaks[name].value).max())
    value, size = peaks[name].value, np.abs(peaks[name].value)
    phase, disk = np.unravel_index(np.argmax(size >= size.max() * (1 - 1e-6)), size.shape)
    case = peaks[name].case[phase, disk]
    return Place(name, PHASES[phase], int(disk) + 1, float(value.flat[size.argmax()]), case)


@lru_cache(maxsize=8)
def _unloaded(design: Design) -> tuple[dict[Column, Stack], dict[str, Demand], Array]:
    """Each column's stack, the demands with no load, and `circulating_part` for all phases."""
    stacks = {column: Stack.of(design, column) for column in design.layout.columns}
    idle = {w.name: np.zeros((2, design.phases, w.disks)) for w in design.windings}
    peaks: dict[str, Demand] = {}
    for w, asked in zip(design.windings, demands_of(design, stacks, idle).values(), strict=True):
        shapes = {quantity: value.shape for quantity, value in asked.items()}
        shapes |= {"current_a": (design.phases, 1), "circulating_a": (design.phases, 1)}
        shapes["coil_a"] = design.phases, len(w.path_disks)
        peaks[w.name] = {q: Peak(np.zeros(s), np.full(s, None)) for q, s in shapes.items()}
    return stacks, peaks, np.kron(circulating_part(design).T, np.eye(design.phases))


def _placed(case_of: CaseOf) -> Callable[[int, int, int], Case]:
    """From a sample, a cut and a limb to their case. Many disks share one."""
    return cache(lambda sample, cut, limb: replace(case_of(sample), cut=cut, limb=limb))
