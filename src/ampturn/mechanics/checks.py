"""The withstand checks, after IEC 60076-5: each compares a demand on a winding with its limit."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ampturn.design.model import Winding
from ampturn.mechanics import formulas
from ampturn.mechanics.demand import Demand, Peak
from ampturn.mechanics.stack import bearing_length_m, radial_copper_m
from ampturn.results import Array

Status = Literal["pass", "fail", "not checked"]
Verdict = Literal["pass", "fail", "incomplete"]

TITLES = {
    "hoop_tension": "Hoop tension",
    "hoop_compression": "Hoop compression",
    "buckling": "Buckling",
    "radial_bending": "Radial bending",
    "axial_bending": "Axial bending",
    "tilting": "Tilting",
    "spacer_pressure": "Spacer pressure",
    "paper_pressure": "Pressure between turns",
    "end_ring_pressure": "End ring pressure",
    "end_thrust": "End thrust",
    "contact": "Contact",
    "temperature": "Temperature",
}

_PER_SI = {"MPa": 1e-6, "kN": 1e-3, "°C": 1.0}
_PROOF, _CLAMPING = "conductor.proof_stress_mpa", "supports.clamping_force_kn"
_WIDTH, _HEIGHT = "conductor.strand_width", "conductor.strand_height"
_STICKS, _STICK_WIDTH = "supports.sticks", "supports.stick_width"
_SPACERS = "supports.spacers", "supports.spacer_width"
_CABLE, _MODULUS = "conductor.cable_strands", "supports.modulus_mpa"
_OF_THE_WINDING = ("contact", "temperature")
_OF_THE_ENDS = ("end_ring_pressure", "end_thrust")


@dataclass(frozen=True, eq=False)
class Check:
    """One check of one winding. Values and limits are in `unit`, and NaN where data are missing."""

    name: str
    winding: str
    unit: str
    values: Array
    """For each disk; or for the two ends; or one for the whole winding."""
    limits: Array
    cases: Array
    """What lay behind each value; None where nothing loads the winding in that way."""
    disks: int
    """How many the winding has."""
    rules: tuple[str, ...]
    """The names of the limits and assumed values that it uses."""
    missing: tuple[str, ...]
    """The winding's keys that it needs and lacks."""
    origin: float = 0.0
    """The value before the fault, which utilisation is counted from."""

    @property
    def title(self) -> str:
        return TITLES[self.name]

    @property
    def is_by_disk(self) -> bool:
        return self.name not in (*_OF_THE_WINDING, *_OF_THE_ENDS)

    def disk_at(self, index: int) -> int | None:
        """The disk of one of the values, from 1; None for a check of the whole winding."""
        if self.name in _OF_THE_ENDS:
            return self.disks if index else 1
        return index + 1 if self.is_by_disk else None

    @property
    def disk(self) -> int | None:
        return self.disk_at(self.index)

    @property
    def case(self) -> Any:
        return self.cases[self.index]

    @property
    def utilisations(self) -> Array:
        """Value over limit. A limit of zero is met only by a value of zero."""
        return np.minimum(
            (self.values - self.origin) / np.maximum(self.limits - self.origin, 1e-30), 1e6
        )

    @property
    def index(self) -> int:
        """Where the check is nearest to failing."""
        known = np.isfinite(self.utilisations).all()
        return int(np.argmax(self.utilisations if known else np.nan_to_num(self.values)))

    @property
    def utilisation(self) -> float:
        return float(self.utilisations[self.index])

    @property
    def status(self) -> Status:
        """A missing clamping force can only add to a pressure, so a failure stands without it."""
        return "fail" if self.utilisation > 1 else "not checked" if self.missing else "pass"


def verdict(checks: Iterable[Check]) -> Verdict:
    """Any failure decides it. It is never "pass" while a check lacks data."""
    statuses = {check.status for check in checks}
    return "fail" if "fail" in statuses else "pass" if statuses == {"pass"} else "incomplete"


def check_winding(
    winding: Winding, peaks: Demand, limits: Mapping[str, float], vibrating: Demand | None = None
) -> list[Check]:
    """The checks that apply to a winding, from the peaks of its (phases, places) demands.

    `vibrating` holds those of its springs in motion. They count in full where the insulation's
    modulus is given. With an assumed one they decide contact, and can only cast doubt on the rest.
    """
    static = {quantity: peak.on_worst_phase() for quantity, peak in peaks.items()}
    moving = {
        quantity: static[quantity].or_higher(peak.on_worst_phase())
        for quantity, peak in (vibrating or {}).items()
        if peak.value.any()
    }
    dynamic = _Rules(winding, static, static | moving, limits).checks()
    if winding.supports.modulus_pa or not moving:
        return dynamic
    contact: Demand = {"lift_n": (static | moving)["lift_n"]}
    counted = _Rules(winding, static, static | contact, limits).checks()
    return [
        replace(check, missing=(*check.missing, _MODULUS))
        if other.status == "fail" and check.status != "fail"
        else check
        for check, other in zip(counted, dynamic, strict=True)
    ]


class _Rules:
    """Missing data are NaN here, and so is all that follows from them."""

    def __init__(
        self, winding: Winding, peaks: Demand, springs: Demand, limits: Mapping[str, float]
    ) -> None:
        self.winding, self.peaks, self.limits = winding, peaks, limits
        # A spring holds the clamping force and what it gains, or the slack stack's force once a
        # gap has opened. The allowance raises the 2D forces to those under the yokes.
        allowance, clamping_n = limits["yoke_allowance"], winding.supports.clamping_force_n or 0.0
        clamped = springs["squeeze_n"].scaled(allowance, clamping_n)
        self.spring_n = clamped.or_higher(springs["slack_n"].scaled(allowance))
        self.lift_n = springs["lift_n"].scaled(allowance)
        self.conductor, self.held = strand, held = winding.conductor, winding.supports
        self.radius_m = winding.mean_radius_m
        given = {
            _PROOF: strand.proof_stress_pa,
            _WIDTH: strand.strand_width_m,
            _HEIGHT: strand.strand_height_m,
            _CABLE: strand.cable_strands if strand.bonded and strand.type == "ctc" else 1,
            _CLAMPING: held.clamping_force_n,
            _STICKS: held.sticks,
            _STICK_WIDTH: held.stick_width_m,
            **dict(zip(_SPACERS, (held.spacers, held.spacer_width_m), strict=True)),
        }
        self.data = {key: math.nan if value is None else value for key, value in given.items()}
        self.spacer_keys = () if winding.is_layer else _SPACERS
        self.bearing_m = math.nan if self._lacks(self.spacer_keys) else bearing_length_m(winding)
        self.bond = ("bond_share",) if strand.bonded else ()

    def checks(self) -> list[Check]:
        return [*self.radial(), *self.axial(), *self.ends(), *self.thermal()]

    def radial(self) -> Iterator[Check]:
        proof, limits, data = self.data[_PROOF], self.limits, self.data
        tension, inward = self.peaks["tension_pa"], self.peaks["compression_pa"]
        allowed = limits["hoop_tension"] * proof
        yield self._check("hoop_tension", tension, 1, allowed, ["hoop_tension"], [_PROOF])
        if not inward.value.max() > 0:
            return
        rule = "hoop_compression_bonded" if self.conductor.bonded else "hoop_compression"
        allowed = limits[rule] * proof
        yield self._check("hoop_compression", inward, 1, allowed, [rule], [_PROOF])

        across = {"strand": 1, "twin": 2, "ctc": (data[_CABLE] - 1) / 2}[self.conductor.type]
        thickness, keys = self._beam_m(data[_WIDTH], across), [_PROOF, _WIDTH, _CABLE, _STICKS]
        allowed = math.nan if self._lacks(keys) else self._buckling_pa(thickness)
        rules = ["stick_margin", "hardening_exponent", *self.bond]
        yield self._check("buckling", inward, 1, allowed, rules, keys)

        per_pa = self._bending(1 / self.radius_m, _STICKS, _STICK_WIDTH, thickness)
        allowed, rules = limits["bending"] * proof, ["bending", *self.bond]
        keys.append(_STICK_WIDTH)
        yield self._check("radial_bending", inward, per_pa, allowed, rules, keys)

    def axial(self) -> Iterator[Check]:
        winding, strand, limits = self.winding, self.conductor, self.limits
        if not winding.is_layer:
            thickness = self._beam_m(self.data[_HEIGHT], 2 if strand.type == "ctc" else 1)
            per_n_m3 = self._bending(1, *_SPACERS, thickness)
            allowed, keys = limits["bending"] * self.data[_PROOF], [_PROOF, _HEIGHT, *_SPACERS]
            rules = ["bending", *self.bond]
            force_n_m3 = self.peaks["axial_n_m3"]
            yield self._check("axial_bending", force_n_m3, per_n_m3, allowed, rules, keys)
        if not (strand.bonded and strand.type != "strand"):
            keys = [_PROOF, _WIDTH, _HEIGHT, *self.spacer_keys]
            force = math.nan if self._lacks(keys) else limits["tilting"] * self._tilting_n()
            keys.append(_CLAMPING)
            yield self._check(
                "tilting", self.spring_n.on_disks(), 1, force, ["tilting"], keys, "kN"
            )
        name = "paper_pressure" if winding.is_layer else "spacer_pressure"
        rule = "layer_paper_mpa" if winding.is_layer else f"spacer_{strand.covering}_mpa"
        per_n, keys = (
            1 / (self.bearing_m * radial_copper_m(winding)),
            [*self.spacer_keys, _CLAMPING],
        )
        yield self._check(name, self.spring_n.on_disks(), per_n, limits[rule] * 1e6, [rule], keys)

    def ends(self) -> Iterator[Check]:
        winding, limits, rule = self.winding, self.limits, f"ring_{self.held.end_ring}_mpa"
        per_n = 1 / (self.bearing_m * (winding.outer_radius_m - winding.inner_radius_m))
        keys = [*self.spacer_keys, _CLAMPING]
        rings_n = self.spring_n[[0, -1]]
        yield self._check("end_ring_pressure", rings_n, per_n, limits[rule] * 1e6, [rule], keys)
        allowed = limits["end_thrust"] * self.data[_CLAMPING]
        supports_n = self.peaks["slack_n"][[0, -1]]
        yield self._check("end_thrust", supports_n, 1, allowed, ["end_thrust"], [_CLAMPING], "kN")
        yield self._check("contact", self.lift_n, 1, self.data[_CLAMPING], [], [_CLAMPING], "kN")

    def thermal(self) -> Iterator[Check]:
        if "rms_a" in self.peaks:
            values = formulas.final_temperature_c(
                self.conductor.metal,
                current_density_a_m2=self.peaks["rms_a"].value / self.winding.turn_area_m2,
                duration_s=self.limits["duration_s"],
                initial_c=self.limits["initial_c"],
            )
            rules = (f"{self.conductor.material}_c", "initial_c", "duration_s")
            allowed = np.array([self.limits[rules[0]]])
            name, initial = self.winding.name, self.limits["initial_c"]
            cases, disks = self.peaks["rms_a"].case, self.winding.disks
            yield Check(
                "temperature", name, "°C", values, allowed, cases, disks, rules, (), initial
            )

    def _check(
        self,
        name: str,
        peak: Peak,
        factor: float | Array,
        allowed: float | Array,
        rules: list[str],
        keys: list[str],
        unit: str = "MPa",
    ) -> Check:
        values = peak.value * factor * _PER_SI[unit]
        limits = np.broadcast_to(allowed, values.shape) * _PER_SI[unit]
        winding, disks, missing = self.winding.name, self.winding.disks, self._lacks(keys)
        return Check(name, winding, unit, values, limits, peak.case, disks, tuple(rules), missing)

    def _lacks(self, keys: Iterable[str]) -> tuple[str, ...]:
        return tuple(key for key in keys if math.isnan(self.data[key]))

    def _beam_m(self, strand_m: float, strands: float) -> float:
        """The thickness that bends as one, where `strands` lie side by side."""
        together = strands * self.limits["bond_share"] if self.conductor.bonded else 1
        return strand_m * float(np.maximum(together, 1))

    def _bending(self, force_n_m3: float, count: str, width: str, thickness_m: float) -> float:
        span_m = formulas.free_span_m(
            radius_m=self.radius_m, supports=self.data[count], support_width_m=self.data[width]
        )
        return formulas.bending_stress_pa(
            force_n_m3=force_n_m3, span_m=span_m, thickness_m=thickness_m
        )

    def _buckling_pa(self, thickness_m: float) -> float:
        modulus = self.conductor.metal.modulus_pa
        elastic = formulas.elastic_buckling_pa(
            modulus_pa=modulus,
            thickness_m=thickness_m,
            radius_m=self.radius_m,
            sticks=self.data[_STICKS] / self.limits["stick_margin"],
        )
        return formulas.inelastic_buckling_pa(
            elastic_pa=elastic,
            modulus_pa=modulus,
            proof_stress_pa=self.data[_PROOF],
            exponent=self.limits["hardening_exponent"],
        )

    def _tilting_n(self) -> Array:
        return formulas.tilting_force_n(
            self.conductor,
            strands=radial_copper_m(self.winding) / self.data[_WIDTH],
            diameter_m=2 * self.radius_m,
            coverage=self.bearing_m / (2 * math.pi * self.radius_m),
            is_layer=self.winding.is_layer,
        )
