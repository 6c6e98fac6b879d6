"""The withstand rules, after IEC 60076-5: from the demands on a design to its checks."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ampturn.design.limits import limit_values
from ampturn.design.model import Design
from ampturn.design.readings import DUCTS
from ampturn.design.winding import Winding
from ampturn.mechanics import formulas
from ampturn.mechanics.checks import Check
from ampturn.mechanics.demand import Demand, Peak
from ampturn.mechanics.stack import bearing_length_m, radial_copper_m
from ampturn.results import Array

ALL_WINDINGS = "all windings"

_PER_SI = {"MPa": 1e-6, "kN": 1e-3, "°C": 1.0}
_PROOF, _CLAMPING = "conductor.proof_stress_mpa", "supports.clamping_force_kn"
_WIDTH, _HEIGHT = "conductor.strand_width", "conductor.strand_height"
_STICKS, _STICK_WIDTH = "supports.sticks", "supports.stick_width"
_SPACERS = "supports.spacers", "supports.spacer_width"
_CABLE, _MODULUS = "conductor.cable_strands", "supports.modulus_mpa"
_OVER_THE_ASSUMED, _OVER_THE_MEAN = 1.35, 2.2
"""The hoop stress of the thinnest layer that a duct could cut off, over that of the assumed
one, and over the mean: 5/4 and 2 for a field that falls evenly to zero, plus the radius's."""
_FROM_HOOP_STRESS = (
    "hoop_tension",
    "hoop_compression",
    "buckling",
    "radial_bending",
    "bending_and_hoop",
    "side_bending",
)


def check_withstand(
    design: Design, demands: Mapping[str, Demand], vibrating: Mapping[str, Demand] | None = None
) -> list[Check]:
    """Every check, winding by winding, and then that of the clamp that they share."""
    limits, checks = limit_values(design.limits), []
    for w in design.windings:
        clamped, as_seated = _in_its_columns(design, w)
        own = check_winding(
            clamped, demands[w.name], limits, vibrating[w.name] if vibrating else None
        )
        checks += [_doubting_reading(as_seated(check), w) for check in own]
    if design.clamp_force_n:
        total = demands[design.windings[0].name]["clamp_n"].on_worst_phase()
        sizes_kn = total.value / 1e3, np.full(2, limits["end_thrust"] * design.clamp_force_n / 1e3)
        rules = ("end_thrust",)
        checks.append(
            Check("common_clamp", ALL_WINDINGS, "kN", *sizes_kn, total.case, 0, rules, ())
        )
    return checks


def _in_its_columns(design: Design, winding: Winding) -> tuple[Winding, Callable[[Check], Check]]:
    """The winding under the most clamping that it may have, and what turns its checks to the least.

    One force runs through a column, whatever its windings state. Only its ends meet a support.
    """
    columns = [column for column in design.layout.columns if winding.name in column.names]
    stated_n = {w.name: w.supports.clamping_force_n for w in design.windings}
    each_n = [
        [
            share * force_n
            for n, share in zip(c.names, c.shares, strict=True)
            if (force_n := stated_n[n])
        ]
        for c in columns
    ]
    if stated_n[winding.name]:
        least_n, most_n = sum(map(min, each_n)), sum(map(max, each_n))
        winding = replace(winding, supports=replace(winding.supports, clamping_force_n=most_n))
    else:
        least_n = most_n = 1.0
    is_supported = [any(c.names[end] == winding.name for c in columns) for end in (0, -1)]

    def as_seated(check: Check) -> Check:
        if check.name == "end_thrust":
            check = replace(check, values=check.values * is_supported)
        is_held = check.name in ("end_thrust", "contact")
        return replace(check, limits=check.limits * (least_n / most_n)) if is_held else check

    return winding, as_seated


def _doubting_reading(check: Check, winding: Winding) -> Check:
    """A check cannot pass if another reading of a silent file might fail it."""
    thinnest = _OVER_THE_ASSUMED if winding.assumes_duct else _OVER_THE_MEAN
    may_fail = check.name in _FROM_HOOP_STRESS and check.utilisation * thinnest > 1
    # A duct also thins the beam, and that by any amount.
    of_the_build = ("side_bending", *(("radial_bending", "buckling") if winding.is_foil else ()))
    may_fail |= winding.is_cured_whole and check.name in of_the_build
    keys = [
        key
        for key in winding.unstated
        if (may_fail if key == DUCTS else check.name == "end_thrust")
    ]
    return replace(check, missing=(*check.missing, *keys))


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
            _WIDTH: winding.strand_width_m,
            _HEIGHT: winding.strand_height_m,
            _CABLE: strand.cable_strands if strand.bonded and strand.type == "ctc" else 1,
            _CLAMPING: held.clamping_force_n,
            _STICKS: held.sticks,
            _STICK_WIDTH: held.stick_width_m,
            **dict(zip(_SPACERS, (held.spacers, held.spacer_width_m), strict=True)),
        }
        self.data: dict[str, Any] = {
            key: math.nan if value is None else value for key, value in given.items()
        }
        self.spacer_keys = () if winding.is_layer else _SPACERS
        self.bearing_m = math.nan if self._lacks(self.spacer_keys) else bearing_length_m(winding)
        self.bond = ("bond_share",) if strand.bonded else ()

    def checks(self) -> list[Check]:
        return [*self.radial(), *self.axial(), *self.ends(), *self.thermal()]

    def radial(self) -> Iterator[Check]:
        proof, limits = self.data[_PROOF], self.limits
        tension, inward = self.peaks["tension_pa"], self.peaks["compression_pa"]
        allowed = limits["hoop_tension"] * proof
        yield self._check("hoop_tension", tension, 1, allowed, ["hoop_tension"], [_PROOF])
        if self.winding.outline:
            yield self._side_bending(tension)
        if not inward.value.max() > 0:
            return
        rule = "hoop_compression_bonded" if self.conductor.bonded else "hoop_compression"
        allowed = limits[rule] * proof
        yield self._check("hoop_compression", inward, 1, allowed, [rule], [_PROOF])

        thickness, keys = self._radial_beam_m(), [_PROOF, _WIDTH, _CABLE, _STICKS]
        allowed = math.nan if self._lacks(keys) else self._by_thickness(thickness)
        rules = ["stick_margin", "hardening_exponent", *self.bond]
        yield self._check("buckling", inward, 1, allowed, rules, keys)

        per_pa = self._bending(1 / self.radius_m, _STICKS, _STICK_WIDTH, thickness)
        allowed, rules = limits["bending"] * proof, ["bending", *self.bond]
        keys.append(_STICK_WIDTH)
        yield self._check("radial_bending", inward, per_pa, allowed, rules, keys)

    def _side_bending(self, tension: Peak) -> Check:
        """An outward load bends a coil with straight sides as a closed frame, and stretches it."""
        winding, keys = self.winding, [_PROOF, _WIDTH, _CABLE]
        middle = winding.inside.grown(winding.build_m / 2)
        thickness_m = self._radial_beam_m()
        if winding.is_cured_whole:
            thickness_m = self._beam_m(self.data[_WIDTH], winding.build_m / self.data[_WIDTH])
        bending_m = 6 * formulas.frame_moment_m2(middle) / thickness_m
        stretching_m = middle.reach_m(np.linspace(0, math.pi / 2, 91)).max()
        # The force per volume is the round coil's hoop stress over its radius.
        per_pa = (bending_m + stretching_m) / self.radius_m
        allowed, rules = self.limits["bending"] * self.data[_PROOF], ["bending", *self.bond]
        return self._check("side_bending", tension, per_pa, allowed, rules, keys)

    def _sheet_compression(self) -> Check:
        """A foil carries its axial force in its own plane, so it yields or wrinkles."""
        winding, limits = self.winding, self.limits
        sheets = radial_copper_m(winding) / self.data[_WIDTH]
        wrinkling_pa = limits["sheet_buckling"] * formulas.sheet_buckling_pa(
            modulus_pa=self.conductor.metal.modulus_pa,
            thickness_m=float(self._beam_m(self.data[_WIDTH], sheets).min()),
            radius_m=self.radius_m,
        )
        allowed = np.minimum(limits["hoop_tension"] * self.data[_PROOF], wrinkling_pa)
        per_n = 1 / (self.bearing_m * radial_copper_m(winding))
        rules, keys = ["sheet_buckling", "hoop_tension", *self.bond], [_PROOF, _WIDTH, _CLAMPING]
        return self._check(
            "sheet_compression", self.spring_n.on_disks(), per_n, allowed, rules, keys
        )

    def axial(self) -> Iterator[Check]:
        winding, strand, limits = self.winding, self.conductor, self.limits
        if winding.is_foil:
            yield self._sheet_compression()
            return
        if not winding.is_layer:
            thickness = self._beam_m(self.data[_HEIGHT], 2 if strand.type == "ctc" else 1)
            per_n_m3 = self._bending(1, *_SPACERS, thickness)
            allowed, keys = limits["bending"] * self.data[_PROOF], [_PROOF, _HEIGHT, *_SPACERS]
            rules = ["bending", *self.bond]
            force_n_m3 = self.peaks["axial_n_m3"]
            yield self._check("axial_bending", force_n_m3, per_n_m3, allowed, rules, keys)
            hoop = self.peaks["tension_pa"].or_higher(self.peaks["compression_pa"])
            both = hoop.plus(force_n_m3.scaled(per_n_m3))
            allowed = limits["bending_and_hoop"] * self.data[_PROOF]
            yield self._check(
                "bending_and_hoop", both, 1, allowed, ["bending_and_hoop", *self.bond], keys
            )
        # Round wire has no edge to tilt on, and resin makes one block of a cable.
        if not (strand.type == "round" or (strand.bonded and strand.type == "ctc")):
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
        per_n = 1 / (self.bearing_m * winding.build_m)
        keys = [*self.spacer_keys, _CLAMPING]
        rings_n = self.spring_n[[0, -1]]
        yield self._check("end_ring_pressure", rings_n, per_n, limits[rule] * 1e6, [rule], keys)
        allowed = limits["end_thrust"] * self.data[_CLAMPING]
        supports_n = self.peaks["slack_n"][[0, -1]]
        yield self._check("end_thrust", supports_n, 1, allowed, ["end_thrust"], [_CLAMPING], "kN")
        yield self._check("contact", self.lift_n, 1, self.data[_CLAMPING], [], [_CLAMPING], "kN")

    def thermal(self) -> Iterator[Check]:
        if "rms_a" in self.peaks:
            rms_a, runs = self.peaks["rms_a"], self.winding.path_disks
            sections_m2 = [self.winding.disk_turn_area_m2[run].min() for run in runs]
            densities = rms_a.value / sections_m2
            hottest = [int(densities.argmax())]
            if self.winding.is_foil:  # The standard limits the mean, and a sheet spreads its heat.
                heights = [run.stop - run.start for run in runs]
                densities[hottest] = np.sqrt(np.average(densities**2, weights=heights))
            values = formulas.final_temperature_c(
                self.conductor.metal,
                current_density_a_m2=densities[hottest],
                duration_s=self.limits["duration_s"],
                initial_c=self.limits["initial_c"],
            )
            rules = (f"{self.conductor.material}_c", "initial_c", "duration_s")
            allowed = np.array([self.limits[rules[0]]])
            name, initial = self.winding.name, self.limits["initial_c"]
            cases, disks = rms_a.case[hottest], self.winding.disks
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
        return tuple(key for key in keys if np.isnan(self.data[key]).any())

    def _radial_beam_m(self) -> Array:
        side_by_side = {
            "twin": 2,
            "ctc": (self.data[_CABLE] - 1) / 2,
            "foil": radial_copper_m(self.winding) / self.data[_WIDTH],
        }
        return self._beam_m(self.data[_WIDTH], side_by_side.get(self.conductor.type, 1))

    def _beam_m(self, strand_m: Array, strands: float | Array) -> Array:
        """The thickness that bends as one, where `strands` lie side by side.

        A round wire is as strong as a flat strand of three quarters of its diameter, and stiffer.
        """
        together = strands * self.limits["bond_share"] if self.conductor.bonded else 0
        return strand_m * np.maximum(together, 0.75 if self.conductor.type == "round" else 1)

    def _bending(self, force_n_m3: float, count: str, width: str, thickness_m: Array) -> Array:
        span_m = formulas.free_span_m(
            radius_m=self.radius_m, supports=self.data[count], support_width_m=self.data[width]
        )
        return formulas.bending_stress_pa(
            force_n_m3=force_n_m3, span_m=span_m, thickness_m=thickness_m
        )

    def _by_thickness(self, thickness_m: Array) -> Array:
        """Each disk's buckling stress. Most have the same strands."""
        distinct, place = np.unique(thickness_m.round(9), return_inverse=True)
        return np.array([self._buckling_pa(one) for one in distinct])[place]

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
            width_m=self.data[_WIDTH],
            height_m=self.data[_HEIGHT],
            diameter_m=2 * self.radius_m,
            coverage=self.bearing_m / (2 * math.pi * self.radius_m),
            is_layer=self.winding.is_layer,
        )
