"""The windings' losses, against meshed strands and closed forms."""

import csv
import json
import math

import numpy as np
import pytest
from inrush_units import needs_3d
from random_constructions import random_construction
from typer.testing import CliRunner

from ampturn import InputError, load_design, run_losses
from ampturn.cli import app
from ampturn.design import parse_design
from ampturn.design.parts import METALS

RHO = METALS["copper"].resistivity_75c_ohm_m
WIDTH, HEIGHT, ACROSS = 3.0, 6.0, 5


def small_unit(disks, window=200, disk_height=HEIGHT, spacer=3, extra="", conductor=None):
    """Two windings of as many disks, each disk five strands in series."""
    conductor = conductor or f"strand_width = {WIDTH}, strand_height = {HEIGHT}, strands = 1"
    windings = "".join(
        f"""
        [[windings]]
        name = "{name}"
        voltage_v = {disks * ACROSS * volts}
        turns = {disks * ACROSS}
        inner_diameter = {inner}
        outer_diameter = {inner + 2 * ACROSS * (WIDTH + 0.4)}
        disks = {disks}
        disk_height = {disk_height}
        spacer = {spacer}
        conductor = {{ {conductor} }}
        """
        for name, inner, volts in (("LV", 130, 3), ("HV", 200, 3.0001))
    )
    return parse_design(
        f"""
        rating_kva = {disks * ACROSS * 3 * 50 / 1e3}
        frequency_hz = 50
        length_unit = "mm"
        {extra}
        [core]
        type = "single-phase-shell"
        limb_diameter = 110
        window_height = {window}
        window_width = 90
        yoke_height = 60
        steel = "grain-oriented"
        stacking_factor = 0.9
        {windings}"""
    )


@needs_3d
@pytest.mark.parametrize(("order", "most"), [(1, 1.05), (7, 1.06), (25, 1.7)])
def test_eddy_loss_against_meshed_strands(order, most):
    from fem.strands import strand_losses_w

    design = small_unit(14)
    strands = [
        (w.inner_radius_m + (k * (WIDTH + 0.4) + 0.2) / 1e3, bottom, WIDTH / 1e3, HEIGHT / 1e3)
        for w in design.windings
        for bottom in w.disk_bottom_m
        for k in range(ACROSS)
    ]
    currents_a = np.repeat([50.0, -50.0], len(strands) // 2)
    total_w, dc_w = strand_losses_w((0.055, -0.1, 0.09, 0.2), strands, currents_a, RHO, 50 * order)
    truth = (total_w - dc_w).reshape(2, 14, ACROSS).sum(axis=2)

    found = run_losses(design).loading.losses(order)
    for own, eddy_w, ohmic_w in zip(found.values(), truth, dc_w.reshape(2, -1), strict=True):
        assert own.dc_w.sum() == pytest.approx(ohmic_w.sum(), rel=0.001)
        assert 0.97 < own.eddy_w.sum() / eddy_w.sum() < most
        assert 0.95 < own.eddy_w[0] / eddy_w[0] < most


@pytest.mark.parametrize(
    ("conductor", "section_mm2", "second_moment_mm2"),
    [(None, WIDTH * HEIGHT, WIDTH**2 / 12), ("diameter = 3", math.pi * 9 / 4, 9 / 16)],
)
def test_windings_that_fill_the_window_meet_the_closed_form(
    conductor, section_mm2, second_moment_mm2
):
    """The field is axial, and rises evenly from nothing to μ0·N·I/H."""
    design = small_unit(20, window=140, disk_height=7, spacer=0, conductor=conductor)
    low, peak_t = design.windings[0], 4e-7 * math.pi * 100 * 50 / 0.14
    weighted_m = low.inner_radius_m / 3 + low.build_m / 4  # the mean of r·(B/peak)²
    metal_m2 = 100 * section_mm2 * 1e-6
    eddy_w = (
        (100 * math.pi * peak_t) ** 2
        * second_moment_mm2
        * 1e-6
        / RHO
        * metal_m2
        * 2
        * math.pi
        * weighted_m
    )
    found = run_losses(design).to_json()["windings"]["LV"]
    assert found["eddy_axial_kw"] * 1e3 == pytest.approx(eddy_w, rel=0.005)
    assert found["eddy_radial_kw"] < 1e-3 * found["eddy_axial_kw"]
    assert found["hot_spot_q"] == pytest.approx(1, abs=1e-3)


def test_harmonics_add_by_the_square_of_their_order():
    result = run_losses("6300kva", harmonics={3: 0.1})
    plain, distorted = result.shown, result.with_harmonics
    assert distorted.kw("dc_w") == pytest.approx(1.01 * plain.kw("dc_w"))
    assert distorted.kw("eddy_w") == pytest.approx(1.09 * plain.kw("eddy_w"))


def test_each_tap_carries_the_rated_power():
    result = run_losses("63mva")
    assert [each.design.tap for each in result.by_tap] == list(range(-8, 9))
    for each in result.by_tap[::8]:
        current_a = 63e6 / 3**0.5 / each.design.voltage_v("HV")
        ohm = each.design.windings[2].resistance_ohm
        assert each.disks["HV"].dc_w.sum() == pytest.approx(3 * current_a**2 * ohm, rel=1e-6)
        assert each.disks["TV"].dc_w.sum() == 0 < each.disks["TV"].eddy_w.sum()
    assert result.shown.disks["TAP"].eddy_w.sum() == 0 < result.shown.disks["TAP"].idle_w.sum()


def test_two_limbs_in_parallel_each_carry_half():
    design = random_construction("round wire on parallel limbs", 0)
    high = design.windings[1]
    wires_m2 = 8 * math.pi / 4 * high.conductor.strand_width_m**2
    limb_ohm = RHO * design.turns[1] * 2 * math.pi * high.mean_radius_m / wires_m2
    limb_a = design.rating_va / design.voltage_v("HV") / 2
    assert run_losses(design).shown.disks["HV"].dc_w.sum() == pytest.approx(
        2 * limb_a**2 * limb_ohm
    )


def test_the_terminals_loads_choose_the_windings_that_carry():
    both = run_losses("5000kva").to_json()["windings"]
    loads = {"terminals.LV1.load_kva": 2500, "terminals.LV2.load_kva": 0}
    one = run_losses(load_design("5000kva").changed(loads)).to_json()["windings"]
    assert one["LV1"]["dc_loss_kw"] == pytest.approx(both["LV1"]["dc_loss_kw"])
    assert one["LV2"]["dc_loss_kw"] == 0 and both["HV"]["circulating_current_a"] < 1e-6
    assert one["HV"]["circulating_current_a"] > 0.4 * 2500 / 3 / 33
    with pytest.raises(InputError, match="must sum to 0"):
        load_design("5000kva").changed(loads | {"terminals.HV.load_kva": 2500})


def test_the_command_says_what_it_leaves_out(tmp_path, open_report):
    def run(*words):
        return CliRunner().invoke(app, ["losses", *map(str, words)], catch_exceptions=False)

    table, page = tmp_path / "disks.csv", tmp_path / "losses.html"
    text = run("6300kva", "--harmonic", "5=20", "--csv", table, "--report", page).stdout
    assert "Loss in the tank, the clamps" in " ".join(text.split()) and "order 5" in text
    assert open_report(page).locator(".js-plotly-plot").count() == 2
    found = json.loads(run("6300kva", "--json").stdout)
    rows = [
        row
        for row in csv.DictReader(table.read_text("utf-8-sig").splitlines())
        if row["tap"] == "0"
    ]
    watts = sum(float(row[key]) for row in rows for key in row if key.endswith("_w"))
    assert watts == pytest.approx(found["load_loss_kw"] * 1e3, rel=1e-6)

    assert "needs the strands" in " ".join(run("31mva").stdout.split())
    assert (
        run("31mva", "--harmonic", "5").exit_code
        == run("31mva", "--harmonic", "1=5").exit_code
        == 2
    )
