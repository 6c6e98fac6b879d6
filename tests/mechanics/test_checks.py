import math

import numpy as np
import pytest
from design_texts import example

from ampturn.design import load_design, parse_design
from ampturn.design.limits import limit_values
from ampturn.loads.case import Case
from ampturn.loads.envelope import Envelope
from ampturn.mechanics.checks import verdict
from ampturn.mechanics.rules import check_winding


def checks_of(design, winding, hoop_mpa, axial_kn):
    """The checks of one winding, under the given loads on limb B alone."""
    flat = np.zeros((1, 2, len(design.layout.disk_coil)))
    loads = design.layout.by_disk(flat)[winding]
    loads[0, 0, 1], loads[0, 1, 1] = np.multiply(hoop_mpa, 1e6), np.multiply(axial_kn, 1e3)
    envelope = Envelope(design)
    envelope.add_loads(
        design, np.zeros((1, design.layout.coils)), flat[:, None], lambda _: Case(design, "made up")
    )
    wound = next(w for w in design.windings if w.name == winding)
    found = check_winding(wound, envelope.demands[winding], limit_values(design.limits))
    return {check.name: check for check in found}


def worst(check):
    return check.values[check.index], check.limits[check.index]


def test_a_disk_winding_worked_in_millimetres():
    """The HV of 6300kva: 16 strands of 4 × 10.6 across, 612 in diameter, clamped with 300 kN."""
    hoop, axial = np.full(76, 10.0), np.zeros(76)
    hoop[9], axial[0], axial[-1] = -20, -900, 900
    checks = checks_of(load_design("6300kva"), "HV", hoop, axial)
    assert worst(checks["hoop_tension"]) == pytest.approx((10, 0.9 * 70))
    assert worst(checks["hoop_compression"]) == pytest.approx((20, 0.35 * 70))
    assert checks["hoop_compression"].index == 9
    elastic = 69_000 * 4**2 * 16**2 / (12 * 612**2)
    assert 0.7 * elastic < worst(checks["buckling"])[1] < elastic

    circumference = math.pi * 612
    newtons_per_mm, span = 20 * 4 * 10.6 / 306, circumference / 16 - 15 / 2
    radial = newtons_per_mm * span**2 / 12 / (10.6 * 4**2 / 6)
    assert worst(checks["radial_bending"]) == pytest.approx((radial, 63))
    newtons_per_mm, span = 900e3 / 16 / circumference, circumference / 16 - 40 / 2
    bending = newtons_per_mm * span**2 / 12 / (4 * 10.6**2 / 6)
    assert worst(checks["axial_bending"]) == pytest.approx((bending, 63))

    # The ends lift off, the yokes add a tenth, and the tap sections' disks are the narrowest.
    assert worst(checks["spacer_pressure"]) == pytest.approx((990e3 / (16 * 40 * 14.5 * 4), 80))
    assert checks["spacer_pressure"].index == 17
    tilt = 0.5 * 69_000 * 4 * 10.6**2 / 612 + 45 * 16 * 40 * 4**3 / 10.6
    assert worst(checks["tilting"]) == pytest.approx((990, 0.8 * 14.5 * tilt / 1e3))
    assert worst(checks["end_ring_pressure"]) == pytest.approx((300e3 / (16 * 40 * 72), 40))
    assert worst(checks["end_thrust"]) == pytest.approx((0, 300))


def test_a_gap_that_pushes_both_ways_loads_both_supports():
    """The net force is zero, and each half presses on its own end."""
    axial = np.zeros(76)
    axial[37], axial[38] = 400, -400
    checks = checks_of(load_design("6300kva"), "HV", 0, axial)
    assert checks["end_thrust"].values == pytest.approx([400, 400], rel=1e-5)
    assert checks["end_thrust"].status == checks["contact"].status == "fail"


def test_ends_that_lift_off_their_clamps_fail_contact_alone():
    axial = np.zeros(76)
    axial[0], axial[-1] = -400, 400
    checks = checks_of(load_design("6300kva"), "HV", 0, axial)
    assert (checks["end_thrust"].status, checks["contact"].status) == ("pass", "fail")
    assert checks_of(load_design("6300kva"), "HV", 0, axial / 2)["contact"].status == "pass"


def test_a_bonded_cable_bends_as_a_bundle_and_does_not_tilt():
    checks = checks_of(load_design("63mva"), "LV", -50, 10)
    assert "tilting" not in checks
    assert worst(checks["hoop_compression"]) == pytest.approx((50, 0.6 * 180))
    span, bundle = math.pi * 934 / 24 - 20 / 2, 0.7 * 17 * 1.6
    assert worst(checks["radial_bending"])[0] == pytest.approx(50 / 467 * span**2 / (2 * bundle))
    assert worst(checks["end_thrust"])[0] == pytest.approx(800)


def test_a_layer_winding_bears_on_its_whole_circumference():
    checks = checks_of(load_design("6300kva"), "LV", -1, 0)
    assert "axial_bending" not in checks and "spacer_pressure" not in checks
    copper_mm = 221 * 4 * 3.75 * 14 / 1150
    assert worst(checks["paper_pressure"]) == pytest.approx(
        (300e3 / (math.pi * 422 * copper_mm), 35)
    )


def test_missing_data_are_named_and_never_pass():
    checks = checks_of(load_design("400mva"), "LV", -1, 0.1)
    assert {check.status for check in checks.values()} == {"not checked"}
    assert checks["end_thrust"].missing == ("supports.clamping_force_kn",)
    assert "conductor.strand_width" in checks["buckling"].missing
    assert verdict(checks.values()) == "incomplete"


def test_a_failure_outranks_missing_data():
    design = parse_design(example("6300kva", ("sticks = 16 ", "#"), ("# [limits]", "[limits]")))
    assert verdict(checks_of(design, "LV", -5, 0).values()) == "incomplete"
    assert verdict(checks_of(design, "LV", -30, 0).values()) == "fail"


def test_the_design_file_overrides_a_limit():
    design = parse_design(example("6300kva", ("# [limits]", "[limits]\nhoop_tension = 0.5\n#")))
    assert worst(checks_of(design, "HV", 10, 0)["hoop_tension"]) == pytest.approx((10, 35))
