"""The loads of a fault inside a winding, what a relay sees of it, and the command."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from random_units import random_unit
from typer.testing import CliRunner
from units import unseen

from ampturn import Fault, InputError, Solver, load_design, run_fault
from ampturn.circuit.differential import DifferentialSetting
from ampturn.cli import app
from ampturn.studies.internal_fault import internal_fault_currents
from ampturn.studies.relay_coverage import relay_coverage


def earthed_through(design, side, ohm):
    changed = (replace(t, neutral_r_ohm=ohm) if t.name == side else t for t in design.terminals)
    return replace(design, terminals=tuple(changed))


def test_the_loads_are_those_of_a_solver_in_which_each_disk_has_its_own_current():
    design = unseen("small")
    result = run_fault(design, Fault("HV", "turn-to-turn", disks=(2, 2), phase="B", load_pu=1))
    currents, (lv, hv) = result.currents, design.windings
    by_disk = replace(design, windings=(lv, replace(hv, path_starts=(1, 2, 3, 4, 5))))
    times_s = currents.times_s()
    times_s = times_s[[np.abs(currents.shorted_current(times_s)).argmax()]]
    coils_a = np.repeat(currents.coil_currents(times_s).reshape(2, 3), [1, 6], axis=0)
    coils_a[2, 1] = currents.shorted_current(times_s)[0]
    loads = design.layout.by_disk(Solver(by_disk).mean_loads(coils_a.reshape(1, -1))[0])

    hoop_pa, axial_n = loads["HV"][:, 1, 1]
    assert result.peaks.hoop_stress_pa()["HV"].value[1, 1] == pytest.approx(hoop_pa, rel=0.002)
    # Saturation lowers this disk's axial force, so the unsaturated one stands.
    assert 1 < result.peaks.axial_force_n()["HV"].value[1, 1] / axial_n < 1.1
    assert result.peaks.shorted_hoop_pa == pytest.approx(hoop_pa, rel=0.002)


def test_an_earth_fault_at_the_line_end_has_the_line_to_earth_faults_loads():
    design = unseen("small")
    inside = run_fault(design, Fault("LV", "winding-to-earth", position_pct=100, cycles=2))
    outside = run_fault(design, Fault("LV", "line-to-earth", cycles=2)).peaks.windings()
    for name, peaks in inside.peaks.windings().items():
        for key in ("peak_hoop_stress_mpa", "peak_axial_force_kn", "hoop_stress_across_mpa"):
            assert peaks[key] == pytest.approx(outside[name][key], rel=0.005)


def test_a_few_turns_are_stressed_more_than_their_disks_mean():
    result = run_fault(unseen("small"), Fault("HV", "turn-to-turn", disks=(3, 3), turns=46))
    mean_pa = result.peaks.hoop_stress_pa()["HV"].value[0, 2]
    assert abs(result.peaks.shorted_hoop_pa) > 9 * abs(mean_pa)


@pytest.mark.parametrize("conditions", [{}, {"r_ohm": 0.5}, {"load_pu": 2.0}])
def test_the_least_turns_operate_everywhere_and_one_fewer_do_not(conditions):
    design, setting = unseen("small"), DifferentialSetting()
    fault = Fault("HV", "turn-to-turn", **conditions)
    (least,) = relay_coverage(design, fault, setting).least

    def margins(turns):
        faults = (replace(fault, turns=turns, disks=(k, k)) for k in range(1, 7))
        return [setting.margin(internal_fault_currents(design, f).compensated_pu) for f in faults]

    assert min(margins(least.turns - 1)) < 1 < min(margins(least.turns))
    assert min(margins(2 * least.turns)) > 1


def test_through_a_high_arc_resistance_the_least_turns_follow_ohms_law():
    design, arc_ohm = unseen("small"), 200
    (least,) = relay_coverage(design, Fault("HV", "turn-to-turn", r_ohm=arc_ohm)).least
    # The arc's power (n·e)²/R is drawn through two lines of the delta.
    turns = math.sqrt(0.3 * design.rating_va / math.sqrt(3) * arc_ohm) / design.volts_per_turn
    assert turns < least.turns < 1.05 * turns


def test_a_setting_that_sees_nothing_says_so():
    coverage = relay_coverage(unseen("small"), Fault("HV", "turn-to-turn", r_ohm=1e6))
    assert coverage.to_json()["least_seen"]["HV"]["turns"] is None


def test_the_uncovered_share_of_a_resistance_earthed_star_is_the_textbooks():
    design = load_design("6300kva")
    rated_ohm = design.voltage_v("LV") ** 2 / design.rating_va
    design = earthed_through(design, "LV", rated_ohm)
    setting = DifferentialSetting(pickup_pu=0.2)
    uncovered = relay_coverage(design, Fault("LV", "winding-to-earth"), setting, tap=0).uncovered
    # The primary current is x²/√3 of the rated one.
    assert uncovered.stretches_pct == [(0, pytest.approx(100 * (0.2 * 3**0.5) ** 0.5, abs=0.6))]


def test_a_bucking_tap_winding_adds_a_blind_spot_where_the_net_turns_pass_zero():
    design = random_unit(1)
    uncovered = relay_coverage(design, Fault("HV", "winding-to-earth"), tap=-4).uncovered
    zero_pct = 100 * 2 * 0.1 / 1.1
    assert any(start < zero_pct < end for start, end in uncovered.stretches_pct)


def test_a_relay_setting_is_checked_and_needs_a_fault_in_its_zone():
    with pytest.raises(InputError, match="pickup is 0 pu"):
        DifferentialSetting(pickup_pu=0)
    with pytest.raises(InputError, match="outside the zone"):
        run_fault("31mva", Fault("HV"), relay=DifferentialSetting())
    with pytest.raises(InputError, match="3d model"):
        run_fault("31mva", Fault("HV", "turn-to-turn"), model="3d")


@pytest.mark.parametrize(
    ("unit", "options"),
    [
        ("31mva", "--type turn-to-turn"),
        ("31mva", "--type winding-to-earth --position-pct 10 --load-pu 1 --slope-pct 40"),
        ("400mva", "--type turn-to-turn --disks 7-8 --pickup-pu 0.2"),
    ],
)
def test_the_command_gives_json_a_page_and_every_disk(unit, options, tmp_path):
    files = ["--report", str(tmp_path / "a.html"), "--csv", str(tmp_path / "a.csv")]
    run = CliRunner().invoke(
        app, ["fault", unit, "--side", "HV", *options.split(), *files, "--json"]
    )
    assert run.exit_code == 0, run.output
    result = json.loads(run.stdout)
    assert result["shorted"]["rms_current_a"] > max(result["lines"]["HV"]["rms_current_a"])
    assert result["windings"]["HV"]["peak_axial_force_kn"] > 0
    assert result["model"] == ("planar" if unit == "400mva" else "axisymmetric")
    assert any("removes the zero sequence" in note for note in result["assumptions"])
    assert "smallest fault" in (tmp_path / "a.html").read_text("utf-8")


def test_the_command_refuses_what_is_no_run_of_disks():
    options = ["--side", "HV", "--type", "turn-to-turn", "--disks", "7-"]
    run = CliRunner().invoke(app, ["fault", "31mva", *options])
    assert run.exit_code == 2
    assert "no run of disks" in run.output
