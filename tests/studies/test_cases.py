"""Inputs on which release 0.1.0 was wrong, each with its right value from `../shared/cases/`."""

import json

import numpy as np
import pytest
from inrush_units import needs_3d
from plain_peaks import assert_same_peaks, plain_peaks
from typer.testing import CliRunner

from ampturn import Fault, Inrush, Solver, build_twin, load_design, run_fault, run_inrush
from ampturn.cli import app
from ampturn.studies.assess import assess
from ampturn.studies.monitor import Monitor
from ampturn.studies.replay import run_replay


@pytest.fixture
def case(shared):
    return lambda name: shared / "cases" / "designs" / f"{name}.toml"


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def test_a_failing_unit_with_its_voltages_in_kv_is_refused(case):
    assert run("assess", case("soft"), "--no-inrush").exit_code == 1
    refused = run("assess", case("soft-kv"))
    assert refused.exit_code == 2 and "kV" in refused.stderr and refused.stdout == ""


def test_assess_and_fault_mean_the_same_by_compression():
    alone = run_fault("400mva", Fault("LV")).peaks.windings()["LV"]
    every = assess("400mva", inrush=False).windings["LV"]
    assert alone["support_force_kn"]["lower"] == pytest.approx(2266, rel=0.005)
    assert every["peak_compression_kn"] >= alone["peak_compression_kn"] >= 2266


def test_a_planar_twin_gives_no_inrush():
    design = load_design("ecore")
    twin = build_twin(design, "planar", energised="primary", workers=1)
    ours, right = (assess(unit).to_json()["inrush"]["primary"] for unit in (twin, design))
    assert ours["model"] == "axisymmetric-return"
    assert_same_peaks(ours["windings"], right["windings"], rel=1e-6)


@needs_3d
@pytest.mark.slow
def test_an_earth_fault_on_yyn_takes_the_3d_model(case, shared):
    path = shared / "cases" / "records" / "yyn-earth.csv"
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    stream = Monitor(case("yyn"), ["HV", "LV"], 4000)
    stream.push({"HV": table[:, 1:4], "LV": table[:, 4:]})
    assert [alarm.kind for alarm in stream.alarms] == ["stress"]
    study = run_fault(case("yyn"), Fault("LV", "line-to-earth", phase="A"), every_phase=False)
    for peaks in (study.peaks, run_replay(case("yyn"), path).effect.peaks, stream.peaks):
        low = peaks.windings()["LV"]
        assert low["peak_hoop_stress_mpa"] == pytest.approx(-8.1, rel=0.02)
        assert low["peak_compression_kn"] == pytest.approx(291, rel=0.02)


def test_a_fault_with_no_tap_takes_the_worst():
    found = json.loads(run("fault", "63mva", "--side", "LV", "--json").stdout)
    tap, high = found["windings"]["TAP"], found["windings"]["HV"]
    assert abs(tap["peak_hoop_stress_mpa"]) == pytest.approx(10, rel=0.05)
    assert high["peak_axial_force_kn"] == pytest.approx(139, rel=0.01)
    assert "tap -8" in high["cases"]["peak_axial_force_kn"]
    assert found["solved_samples"] == 0


def test_a_stream_follows_a_fault_that_saturates_the_limb(case):
    study = run_fault(case("saturating"), Fault("LV", cycles=2), every_phase=False)
    design, times = study.twin.design, np.arange(200) / 4800
    lines = {t.name: study.currents.line_currents(t.name, times) for t in design.terminals}
    stream = Monitor(design, list(lines), 4800)
    stream.push(lines)
    assert_same_peaks(stream.peaks.windings(), study.peaks.windings())
    assert_same_peaks(stream.peaks.windings(), solved_crests(study), rel=0.005)


def solved_crests(study):
    times = study.currents.times_s(24)
    crests = study.currents.coil_currents(times[times < 0.75 / study.twin.design.frequency_hz])
    return plain_peaks(Solver(study.twin.design, study.twin.model), crests)


@pytest.mark.parametrize("name", ["ijin", "cdin"])
def test_real_three_winding_units_stay_with_the_twin(case, name):
    assert run_fault(case(name), Fault("LV")).peaks.solved_samples == 0


@pytest.mark.slow
def test_a_short_steel_table_is_continued_and_that_is_said(case):
    closing = Inrush("HV", 0, (0.8, -0.4, -0.4), cycles=0.6)
    short, whole = (
        run_inrush(unit, closing, model="axisymmetric", direct=True).to_json()
        for unit in (case("short-steel"), "31mva")
    )
    stresses = [each["windings"]["HV"]["peak_hoop_stress_mpa"] for each in (short, whole)]
    assert stresses[0] == pytest.approx(stresses[1], rel=0.03)
    assert any("1.7 T" in note for note in short["assumptions"])
    assert "1.7 T" in run("check", case("short-steel")).stdout


def test_a_tap_gap_presses_on_both_supports(case):
    options = "--axial-tolerance-mm", 0, "--x-over-r", 14, "--json"
    result = run("assess", case("ijin-clamp"), *options)
    found = json.loads(result.stdout)
    assert (result.exit_code, found["verdict"]) == (1, "fail")
    failed = [(c["winding"], c["check"]) for c in found["checks"] if c["status"] == "fail"]
    high = found["windings"]["HV"]
    assert ("HV", "end_thrust") in failed and high["end_thrust_kn"] == pytest.approx(46, abs=1)
    # The planar model governs, and it overstates the push of a gap.
    supports = np.array([high["support_force_kn"][end] for end in ("upper", "lower")])
    assert (supports >= [225, 254]).all() and (supports < [1.35 * 225, 1.35 * 254]).all()
    assert "tap -2" in high["cases"]["lower_support"]


@needs_3d
@pytest.mark.slow
def test_the_tap_gaps_forces_in_3d(case):
    study = run_fault(case("ijin-clamp"), Fault("LV", x_over_r=14, cycles=1), tap=-2)
    currents = study.currents.winding_currents(study.currents.extreme_times_s())
    crest = np.abs(currents["HV"][:, 0]).argmax()
    solver = Solver(study.twin.design, "3d", refinement=0.6)
    window = solver.loads({name: i[[crest]] for name, i in currents.items()}).cuts[0]
    assert window.support_force_n["HV"][0, 0] == pytest.approx([225e3, 254e3], rel=0.04)
    assert window.accumulated_force_n["HV"][0, 0] == pytest.approx(526e3, rel=0.04)


def assessed(path, *options):
    return json.loads(run("assess", path, "--no-inrush", "--json", *options).stdout)


def failed(found):
    return {(c["winding"], c["check"]) for c in found["checks"] if c["status"] == "fail"}


def test_the_half_that_faces_the_fault_takes_the_current(case):
    found = assessed(case("splitlv-manual"), "--axial-tolerance-mm", 0)
    assert found["windings"]["LV1"]["peak_hoop_stress_mpa"] == pytest.approx(-23.6, rel=0.01)
    assert ("LV1", "hoop_compression") in failed(found)
    assert found["missing"] == {"HV": ["parallel_paths"]}


def test_a_silent_split_unit_cannot_pass_and_a_stated_one_is_believed(case):
    strong = {f"windings.{name}.conductor.proof_stress_mpa": 300 for name in ("LV1", "LV2", "HV")}
    strong |= {f"windings.{name}.supports.clamping_force_kn": 300 for name in ("LV1", "LV2", "HV")}
    silent = load_design(case("splitlv-manual")).changed(strong)
    assert assess(silent, axial_tolerance_m=0, inrush=False).verdict == "incomplete"
    series = run_fault(silent.changed({"windings.HV.parallel_paths": 1}), Fault("LV1"))
    assert abs(series.peaks.windings()["LV1"]["peak_hoop_stress_mpa"]) < 2


def test_the_layers_of_a_winding_shift_together(case):
    found = assessed(case("duct-split"))
    raised = assessed(case("duct-split-hvraised"), "--axial-tolerance-mm", 0)
    for each in (found, raised):
        assert each["windings"]["HV2"]["end_thrust_kn"] == pytest.approx(66, rel=0.02)
        assert ("HV2", "end_thrust") in failed(each)


def test_a_duct_that_the_file_leaves_out_still_counts(case):
    lumped = assessed(case("duct-lumped-soft"))
    assert lumped["windings"]["LV"]["peak_hoop_stress_mpa"] == pytest.approx(-56.8, rel=0.03)
    assert ("LV", "hoop_compression") in failed(lumped) and "ducts" in lumped["missing"]["LV"]
    outer = run_fault(case("ijin-lumped"), Fault("LV", x_over_r=14), tap=-2).peaks.windings()["LV"]
    assert outer["peak_hoop_stress_mpa"] == pytest.approx(-46.4, rel=0.03)


def test_a_stated_duct_gives_what_separate_layers_do(case):
    ducts = {"windings.LV.ducts": [{"from_inside": 13, "width": 6}]}
    ducts |= {"windings.HV.ducts": [{"from_inside": 17, "width": 6}]}
    stated = load_design(case("duct-lumped-soft")).changed(ducts)
    ours, theirs = (assess(unit, inrush=False) for unit in (stated, case("duct-split-soft")))
    assert list(ours.windings) == ["LV.1", "LV.2", "HV.1", "HV.2"]
    assert ours.windings["LV.2"]["peak_hoop_stress_mpa"] == pytest.approx(-56.8, rel=0.005)
    used = [[check.utilisation for check in each.checks] for each in (ours, theirs)]
    assert used[0] == pytest.approx(used[1], rel=1e-3)


def test_a_foils_current_follows_the_other_winding(case):
    found = assessed(case("foil1mva-dz5"), "--axial-tolerance-mm", 0, "--x-over-r", 14)
    assert found["windings"]["HV"]["end_thrust_kn"] == pytest.approx(20, rel=0.1)
    assert found["windings"]["LV"]["peak_hoop_stress_mpa"] == pytest.approx(-50, rel=0.05)
    assert not {check for _, check in failed(assessed(case("foil1mva")))} & {"end_thrust"}
