"""Rectangular and oval coils, against 3D."""

import math

import numpy as np
import pytest
from inrush_units import needs_3d

from ampturn import Fault, InputError, Solver, assess, run_fault
from ampturn.design import parse_design
from ampturn.design.parts import Outline
from ampturn.fem.impedance import impedance_pct
from ampturn.mechanics.formulas import frame_moment_m2


def shell_unit(width, depth, limb_corner, high=420):
    windings = "".join(
        f"""
        [[windings]]
        name = "{name}"
        voltage_v = {turns * 11}
        turns = {turns}
        inner_width = {width + 2 * gap}
        inner_depth = {depth + 2 * gap}
        corner_radius = {limb_corner + gap}
        radial_build = {build}
        height = {height}
        ducts = []
        copper_fill = 0.6
        conductor = {{ strand_width = 2, strand_height = 6, bonded = true, proof_stress_mpa = 120 }}
        """
        for name, turns, gap, build, height in (("LV", 40, 10, 25, 460), ("HV", 900, 50, 35, high))
    )
    return parse_design(
        f"""
        rating_kva = 200
        frequency_hz = 50
        length_unit = "mm"
        [core]
        type = "single-phase-shell"
        limb_width = {width}
        limb_depth = {depth}
        limb_corner_radius = {limb_corner}
        window_height = 520
        window_width = 100
        yoke_height = {width / 2}
        steel = "grain-oriented"
        stacking_factor = 0.95
        {windings}"""
    )


@needs_3d
@pytest.mark.slow
@pytest.mark.parametrize(
    "limb", [(140, 240, 0), (110, 330, 0, 460), (150, 260, 74), (200, 200, 99)]
)
def test_impedance_forces_and_bending_against_3d(limb):
    """The last is all but round. It errs as much, for the model's yokes go all round the limb."""
    from fem.rectangular import RectangularUnit

    design = shell_unit(*limb)
    result = assess(design, axial_tolerance_m=0, inrush=False)
    peak_a = result.windings["LV"]["peak_current_a"]
    truth = RectangularUnit(design, 40 * peak_a)
    reactance_pct = 100 * 100 * math.pi * 2 * truth.energy_j / peak_a**2 / (440**2 / 200e3)
    assert impedance_pct(design)["LV-HV"] == pytest.approx(reactance_pct, rel=0.035)

    loads = Solver(design).loads({"LV": [[peak_a]], "HV": [[-peak_a * 40 / 900]]})
    truths = np.array([truth.forces_n(k) for k in range(2)])
    radial_n = [force.sum() for force in loads.radial_force_n.values()]
    axial_n = np.array([force[0, 0, :30].sum() for force in loads.axial_force_n.values()])
    assert radial_n == pytest.approx(truths[:, 0], rel=0.05)
    pressing_n = -truths[:, 1].min()
    worst_kn = max(peaks["peak_compression_kn"] for peaks in result.windings.values())
    assert 0.75 * pressing_n < -axial_n.min() < 1.4 * pressing_n and worst_kn * 1e3 > pressing_n

    ours = next(c for c in result.checks if (c.winding, c.name) == ("HV", "side_bending"))
    frame_mpa = truth.frame_stress_pa(1, fill=0.6, thickness_m=0.7 * 0.035) / 1e6
    if limb[0] != limb[1]:
        assert ours.values[30] == pytest.approx(frame_mpa, rel=0.05)


def test_the_frames_moment_meets_the_closed_forms():
    a, b = 0.5, 0.2
    # A rectangular frame's corners carry q·(a³ + b³)/12(a + b).
    assert frame_moment_m2(Outline(a, b, 0)) == pytest.approx((a**3 + b**3) / 12 / (a + b))
    assert frame_moment_m2(Outline(a, a, a / 2)) == pytest.approx(0, abs=1e-15)


def side_bending(**keys):
    design = shell_unit(140, 240, 0).changed({f"windings.HV.{k}": v for k, v in keys.items()})
    checks = assess(design, inrush=False, axial_tolerance_m=0).checks
    return next(c for c in checks if (c.winding, c.name) == ("HV", "side_bending"))


def test_bonded_cables_slide_on_one_another_and_a_duct_may_part_a_bonded_coil():
    whole = side_bending()
    cable = side_bending(**{"conductor.type": "ctc", "conductor.cable_strands": 9})
    assert 0.85 * 35 / 8 < cable.values.max() / whole.values.max() < 35 / 8
    silent = side_bending(ducts=None, copper_fill=0.4)
    assert (whole.missing, silent.missing) == ((), ("ducts",))


def test_an_oval_with_no_straight_side_is_round():
    oval = shell_unit(200, 200, 100)
    keys = {"core.limb_diameter": 200} | dict.fromkeys(
        f"core.limb_{key}" for key in ("width", "depth", "corner_radius")
    )
    for name, inner, build in (("LV", 220, 25), ("HV", 300, 35)):
        keys |= dict.fromkeys(
            f"windings.{name}.{key}"
            for key in ("inner_width", "inner_depth", "corner_radius", "radial_build")
        )
        keys |= {
            f"windings.{name}.inner_diameter": inner,
            f"windings.{name}.outer_diameter": inner + 2 * build,
        }
    assert impedance_pct(oval) == pytest.approx(impedance_pct(oval.changed(keys)), rel=1e-6)
    checks = {
        c.name: c.values.max() for c in assess(oval, inrush=False).checks if c.winding == "HV"
    }
    assert checks["side_bending"] == pytest.approx(checks["hoop_tension"])


def test_what_cannot_be_drawn_is_refused_by_name():
    design = shell_unit(140, 240, 0)
    with pytest.raises(InputError, match="rectangular or oval coils"):
        run_fault(design, Fault("LV"), model="3d")
    with pytest.raises(InputError, match="into the limb"):
        design.changed({"windings.LV.corner_radius": 60})
