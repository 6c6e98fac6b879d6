"""Ducts, paths, tap changers, shared supports and the fault's conditions, through the studies."""

import json
import math

import numpy as np
import pytest
from inrush_units import needs_3d
from random_constructions import random_construction
from recordings import in_memory
from typer.testing import CliRunner

from ampturn import (
    Fault,
    InputError,
    Inrush,
    Solver,
    assess,
    build_twin,
    load_design,
    load_twin,
    run_fault,
    run_inrush,
    run_replay,
)
from ampturn.cli import app
from ampturn.design import design_from_dict
from ampturn.design.sharing import with_even_shares
from ampturn.fem.impedance import impedance_pct


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def peak_a(*options, unit="31mva"):
    found = json.loads(run("fault", unit, "--side", "LV", "--json", *options).stdout)
    return found["windings"]["HV"]["peak_current_a"]


@pytest.mark.parametrize(
    ("name", "side"), [("1000kva", "LV"), ("5000kva", "LV1"), ("200mva", "HV")]
)
def test_an_examples_twin_answers_every_instant_and_is_stored_whole(name, side, tmp_path):
    study = run_fault(name, Fault(side))
    currents = study.currents.winding_currents(study.currents.times_s())
    assert study.twin.covers(currents).all()
    study.twin.save(tmp_path / "unit.twin")
    opened = load_twin(tmp_path / "unit.twin")
    assert opened.design == design_from_dict(opened.design.to_dict()) == load_design(name)
    assert np.array_equal(opened.loads(currents).flat, study.twin.loads(currents).flat)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["1000kva", "5000kva", "200mva"])
def test_the_examples_pass(name, tmp_path, open_report):
    result = run("assess", name, "--report", tmp_path / "report.html")
    assert result.exit_code == 0 and "PASS" in open_report(tmp_path / "report.html").content()


def test_a_whole_windings_current_goes_to_the_path_that_balances_it():
    solver = Solver(load_design("5000kva"))
    currents = {"LV1": [[-1160.0, 0, 0]], "HV": [[14.0, 0, 0]]}
    upper, lower = solver.layout.unstack(solver.stack(currents))["HV"][0, 0]
    assert upper + lower == pytest.approx(14) and upper > 13
    by_path = {"HV": np.array([[[7.0, 7.0], [0, 0], [0, 0]]])}
    assert solver.layout.unstack(solver.stack(currents | by_path))["HV"][0, 0] == pytest.approx(7)


def test_the_stress_across_a_disk_is_that_of_thin_layers():
    design = load_design("31mva")
    ducts = [{"from_inside": at, "width": 1e-4} for at in (0.5, 51.5)]
    whole, layers = (
        run_fault(each, Fault("LV")).peaks
        for each in (design, design.changed({"windings.LV.ducts": ducts}))
    )
    faces = [layers.hoop_stress_pa()[name].value[0, 30] / 1e6 for name in ("LV.1", "LV.3")]
    across = list(whole.windings()["LV"]["hoop_stress_across_mpa"].values())
    assert across == pytest.approx(faces, abs=0.03 * abs(faces[1]))


def test_each_tap_changer_has_its_own_position():
    design = random_construction("two tap changers", 0)
    fine, coarse = design.at_tap((1, 0)), design.at_tap((0, -1))
    assert design.at_tap(1) == fine and design.at_tap((0, 0)) is design
    assert coarse.turns[2] == 0 and coarse.turns[1] == design.turns[1] < fine.turns[1]
    every = assess(design, inrush=False, axial_tolerance_m=0, every_tap=True)
    chosen = assess(design, inrush=False, axial_tolerance_m=0)
    for name, peaks in every.windings.items():
        assert chosen.windings[name]["peak_compression_kn"] == pytest.approx(
            peaks["peak_compression_kn"], rel=0.005
        )
    with pytest.raises(InputError, match="use -1 to 1, then -1 to 0"):
        design.at_tap((0, 1))


def test_a_record_shows_the_position_of_both_tap_changers():
    design = random_construction("two tap changers", 0)
    study, times = run_fault(design, Fault("LV"), tap=(1, -1)), np.arange(300) / 4800
    lines = {t.name: study.currents.line_currents(t.name, times) for t in design.terminals}
    assert run_replay(design, in_memory(times, lines)).effect.twin.design.tap == (1, -1)


def test_taps_in_part_of_a_layer():
    taps = {"winding": "HV.2", "turns": 148, "steps": 4, "order": "from-ends"}
    design = load_design("1000kva").changed({"taps": taps, "windings.HV.turns": 1559})
    assert [design.at_tap(tap).terminal_turns("HV") for tap in (-2, 0, 2)] == [1411, 1485, 1559]
    live = design.at_tap(-2).windings[2].disk_turns
    assert live[0] == live[-1] == 0 < live[30]


def test_an_unmeasured_zigzag_takes_the_whole_earth_fault():
    design = random_construction("zigzag", 0)
    study, times = run_fault(design, Fault("LV", "line-to-earth")), np.arange(-96, 400) / 4800
    record = in_memory(times - times[0], {"HV": study.currents.line_currents("HV", times)})
    found = run_replay(design, record).effect.peaks.windings()
    for name, peaks in study.peaks.windings().items():
        assert found[name]["peak_current_a"] == pytest.approx(peaks["peak_current_a"], rel=0.02)


def test_the_current_of_an_unmeasured_side_is_not_taken_for_a_saturated_ct():
    design = random_construction("split LV", 0)
    fault = Fault("LV", "double-line-to-earth", fed_from=("LV2", "LV"))
    study, times = run_fault(design, fault, every_phase=False), np.arange(-96, 192) / 4800
    lines = {side: study.currents.line_currents(side, times) for side in ("LV", "HV")}
    found = run_replay(design, in_memory(times - times[0], lines)).effect.peaks.windings()
    for name, peaks in study.peaks.windings().items():
        assert found[name]["peak_current_a"] >= 0.99 * peaks["peak_current_a"]


def test_symmetric_halves_draw_the_inrush_of_one_series_winding():
    design, closing = load_design("200mva"), Inrush("HV", 0, (0.8, -0.4, -0.4), cycles=0.6)
    halves, series = (
        run_inrush(each, closing, model="axisymmetric", direct=True, refinement=0.5).to_json()[
            "windings"
        ]["HV"]
        for each in (design, with_even_shares(design))
    )
    for key in ("peak_current_a", "peak_hoop_stress_mpa", "peak_compression_kn"):
        assert halves[key] == pytest.approx(series[key], rel=0.01)
    assert halves["circulating_current_a"] < 1e-3 * halves["peak_current_a"]
    with pytest.raises(InputError, match="parallel paths"):
        build_twin(design, energised="HV")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "side"), [("split LV", "HV"), ("foil", "HV"), ("polygon", "HV"), ("zigzag", "LV")]
)
def test_the_closing_that_is_found_without_a_twin_beats_others(name, side):
    design = random_construction(name, 0)
    worst = run_inrush(design, Inrush(side, cycles=1), refinement=0.5)
    for turn_deg in (-40, 40):
        other = Inrush(
            side, worst.closing.angle_deg + turn_deg, worst.closing.residual_flux_pu, cycles=1
        )
        assert 0 < run_inrush(design, other, refinement=0.5).peak_current_a < worst.peak_current_a


def test_a_common_clamp_bears_the_layers_together():
    ducts = {
        "windings.HV.ducts": [{"from_inside": 35, "width": 2}],
        "windings.HV.conductor.strand_width": 3.9,
    }
    design = load_design("6300kva").changed(ducts | {"clamp.force_kn": 150})
    result = assess(design, inrush=False)
    thrusts_kn = [result.windings[name]["end_thrust_kn"] for name in ("HV.1", "HV.2")]
    clamp = result.checks[-1]
    assert (clamp.name, clamp.status) == ("common_clamp", "fail") and max(thrusts_kn) < 150
    assert clamp.values.max() >= 0.95 * sum(thrusts_kn)
    assert result.to_json()["clamp_force_kn"]["upper"] == pytest.approx(clamp.values[0])


def test_bonded_twin_can_tilt_and_bending_adds_to_hoop_stress():
    keys = {"windings.HV.conductor.type": "twin", "windings.HV.conductor.bonded": True}
    found = assess(load_design("6300kva").changed(keys), inrush=False, axial_tolerance_m=0).checks
    checks = {check.name: check.values for check in found if check.winding == "HV"}
    hoop = np.maximum(checks["hoop_tension"], checks.get("hoop_compression", 0))
    assert "tilting" in checks and checks["bending_and_hoop"] == pytest.approx(
        hoop + checks["axial_bending"]
    )


def test_the_conditions_of_a_fault_scale_its_current():
    own_pct = math.hypot(impedance_pct(load_design("31mva"))["LV-HV"], 0.35)
    rated_a = 31_500 / 132 / 3**0.5
    assert peak_a("--peak-factor", 2.55, "--impedance-pct", 8) == pytest.approx(
        2.55 * rated_a / 0.08, rel=0.003
    )
    plain = peak_a()
    assert peak_a("--voltage-pu", 1.05, "--impedance-tolerance-pct", 7.5) == pytest.approx(
        plain * 1.05 / 0.925
    )
    # A 145 kV system has 10,000 MVA in Europe, and category II a peak factor of 2.55.
    assert peak_a("--standard", "iec") == pytest.approx(
        2.55 * rated_a / (own_pct / 100 + 31.5 / 10e3), rel=0.003
    )
    assert peak_a("--standard", "ieee") == pytest.approx(
        plain * own_pct / (own_pct + 3150 / 38.2e3), rel=0.003
    )
    assert peak_a("--standard", "iec", "--system-mva", 1e9, "--x-over-r", 20) == pytest.approx(
        peak_a("--x-over-r", 20)
    )
    for options in (
        ["--impedance-pct", 0.08],
        ["--standard", "din"],
        ["--peak-factor", 1.8],
        ["--tap", "1;2"],
    ):
        assert run("fault", "31mva", "--side", "LV", *options).exit_code == 2


@pytest.mark.parametrize("condition", [{"standard": "iec"}, {"standard": "ieee"}, {"x_over_r": 14}])
def test_a_peak_factor_leaves_a_neutral_resistor_as_it_is(condition):
    design = load_design("6300kva").changed({"terminals.LV.neutral_r_ohm": 50})
    study = run_fault(design, Fault("LV", "line-to-earth", **condition), tap=0)
    assert study.peaks.windings()["LV"]["peak_current_a"] == pytest.approx(
        11e3 * (2 / 3) ** 0.5 / 50, rel=0.01
    )


def test_an_assessment_takes_the_same_conditions():
    options = "--standard", "iec", "--voltage-pu", 1.1, "--impedance-pct", 8
    found = json.loads(run("assess", "31mva", "--no-inrush", "--json", *options).stdout)
    assert found["windings"]["HV"]["peak_current_a"] >= 0.999 * peak_a(*options) > peak_a()


@needs_3d
@pytest.mark.slow
def test_five_limbs_are_assessed_in_front_of_the_core_too():
    """Both cuts of the planar model lie in a window, where the inner winding is pressed less."""
    design = load_design("31mva").changed({"core.type": "five-limb", "core.yoke_height": 310})
    study = run_fault(design, Fault("LV", cycles=1))
    crest = study.currents.winding_currents(
        [study.peaks.windings()["LV"]["hoop_stress_at"]["time_s"]]
    )
    cuts = Solver(design, "3d", refinement=0.8).loads(crest).cuts
    worst_kn = max(cut.accumulated_force_n["LV"].max() for cut in cuts) / 1e3
    found = assess(design, axial_tolerance_m=0, inrush=False).windings["LV"]
    assert 0.97 * worst_kn < found["peak_compression_kn"] < 1.25 * worst_kn


@pytest.mark.parametrize(
    ("name", "keys", "words"),
    [
        ("200mva", {"windings.HV.disks": 95}, "cannot be divided"),
        (
            "200mva",
            {"taps": {"winding": "HV", "sections": [[1, 1]], "steps": 2}},
            "Unequal turns in parallel",
        ),
        ("200mva", {"windings.HV.limbs": "parallel"}, "only to a two-limb core"),
        ("1000kva", {"windings.LV.parallel_paths": 2}, "foil in disks"),
        ("1000kva", {"taps": {"winding": "LV", "turns": 0.2, "steps": 2}}, "is a foil"),
        ("1000kva", {"windings.HV.ducts": [{"from_inside": 38, "width": 5}]}, "within the build"),
        ("1000kva", {"windings.HV.conductor.strand_width": 2}, "is for round wire"),
        (
            "1000kva",
            {"windings.HV.segments": [{"bottom": 40, "top": 520, "turns": 1485}]},
            "beside segments",
        ),
        ("5000kva", {"parallel": [{"branches": [["LV1"], ["LV2"]]}]}, "must list them all"),
        ("5000kva", {"terminals.HV.shifting": ["HV"]}, "but not all"),
    ],
)
def test_what_cannot_be_modelled_is_refused_by_name(name, keys, words):
    with pytest.raises(InputError, match=words):
        load_design(name).changed(keys)


def test_a_clock_number_must_be_one_that_the_turns_give():
    design = random_construction("extended delta", 0)
    with pytest.raises(InputError, match=f"give LV is {design.terminal('LV').clock:g}"):
        design.changed({"vector_group": f"Eyn{design.terminal('LV').clock + 0.1:.2f}"})
