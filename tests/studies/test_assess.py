import json
import math
from dataclasses import replace

import numpy as np
import pytest
from design_texts import example, unit

from ampturn import Solver, build_twin, run_fault
from ampturn.circuit.fault import Fault, FaultCurrents
from ampturn.circuit.fault_set import bolted_faults
from ampturn.design import load_design, parse_design
from ampturn.errors import InputError
from ampturn.fem.impedance import impedance_pct, winding_inductance_h
from ampturn.fem.section.equations import SectionEquations
from ampturn.mechanics.demand import demands_of
from ampturn.studies.assess import assess
from ampturn.studies.inrush import Inrush, run_inrush
from ampturn.twin.fault.response import Geometry, Response

ALIGNED = {"axial_tolerance_m": 0, "inrush": False}


def changed(*changes, **options):
    return assess(parse_design(example("6300kva", *changes)), **ALIGNED | options)


def failures(result):
    return {(check.winding, check.name) for check in result.checks if check.status == "fail"}


@pytest.fixture(scope="module")
def sound():
    return assess("6300kva")


@pytest.fixture(scope="module")
def bare():
    return assess("400mva", system_mva=20_000, x_over_r=14, **ALIGNED)


def test_a_sound_design_passes_and_says_what_governs(sound):
    assert sound.verdict == "pass" and not sound.missing and not sound.warnings
    for check in json.loads(json.dumps(sound.to_json(), allow_nan=False))["checks"]:
        start = 105 if check["check"] == "temperature" else 0
        share = (check["value"] - start) / (check["limit"] - start)
        assert check["utilisation"] == pytest.approx(share)
        assert check["case"]["side"] in ("LV", "HV")


@pytest.mark.parametrize(
    ("changes", "reasons"),
    [
        ([("sticks = 16 ", "sticks = 10 ")], {("LV", "radial_bending")}),
        ([("sticks = 16 ", "sticks = 4 ")], {("LV", "radial_bending"), ("LV", "buckling")}),
        (
            [("spacers = 16 ", "spacers = 5 ")],
            {("HV", "axial_bending"), ("HV", "bending_and_hoop")},
        ),
        ([("axial_offset = 0 ", "axial_offset = 12 ")], {("HV", "end_thrust")}),
        (
            [
                ("proof_stress_mpa = 70 ", "proof_stress_mpa = 25 "),
                ("sticks = 16 ", "sticks = 32 "),
            ],
            {("LV", "hoop_compression")},
        ),
    ],
)
def test_a_weak_design_fails_for_its_weakness_alone(changes, reasons):
    result = changed(*changes)
    assert result.verdict == "fail" and failures(result) == reasons


def test_a_design_without_mechanical_data_is_incomplete(bare):
    assert bare.verdict == "incomplete"
    assert {check.name for check in bare.checks if check.status == "pass"} == {"temperature"}
    assert "conductor.proof_stress_mpa" in bare.missing["HV"]


def test_the_peak_current_is_that_of_the_standard(bare):
    ohm = 230e3**2 * (impedance_pct(bare.design)["LV-HV"] / 100 / 400e6 + 1 / 20e9)
    peak = 2.55 * 230e3 / math.sqrt(3) / ohm
    assert bare.windings["HV"]["peak_current_a"] == pytest.approx(peak, rel=0.003)


def test_misalignment_raises_the_end_thrust(sound):
    assert changed().windings["HV"]["end_thrust_kn"] < 0.5
    assert sound.windings["HV"]["end_thrust_kn"] > 100
    assert sound.case_of(next(c for c in sound.checks if c.name == "end_thrust")).moved


def test_the_mirror_image_stands_for_the_shift_down():
    sound = changed(axial_tolerance_m=None)
    askew = changed(("axial_offset = 0 ", "axial_offset = 1e-4 "), axial_tolerance_m=None)
    assert (sound.counts["field_models"], askew.counts["field_models"]) == (6, 10)
    for ours, theirs in zip(sound.checks, askew.checks, strict=True):
        assert ours.utilisation == pytest.approx(theirs.utilisation, abs=1e-3)
        # Only the governing instants are solved with the core's flux, and ties pick different ones.
        assert ours.utilisations == pytest.approx(theirs.utilisations, abs=5e-3)


def test_inrush_stretches_the_winding_that_faults_compress(sound):
    check = next(c for c in sound.checks if (c.winding, c.name) == ("LV", "hoop_tension"))
    assert sound.case_of(check).to_json()["type"] == "inrush"
    closing = Inrush("LV", 0, (0.8, -0.4, -0.4), cycles=0.6)
    study = run_inrush("6300kva", closing, model="axisymmetric", direct=True).peaks.windings()
    assert check.values.max() == pytest.approx(study["LV"]["peak_hoop_stress_mpa"], rel=0.03)
    assert sound.windings["LV"]["peak_hoop_stress_mpa"] < 0


def test_a_twin_that_covers_inrush_supplies_it():
    pytest.importorskip("ngsolve")
    twin = build_twin(load_design("ecore"), "3d", energised="primary", refinement=0.5, workers=1)
    found, other = assess(twin, axial_tolerance_m=0).to_json()["inrush"].values()
    assert (found["model"], other["model"]) == ("3d", "axisymmetric-return")
    study = run_inrush(twin, Inrush("primary", cycles=1)).to_json()
    ours, theirs = (each["windings"]["primary"]["peak_current_a"] for each in (found, study))
    assert ours == pytest.approx(theirs, rel=0.005)


def test_an_earth_fault_governs_a_buried_tertiary():
    turns = {"TV": 60, "LV": 100, "HV": 400}
    result = assess(unit("YNyn0d1", turns, extra={"TV": "buried = true"}), **ALIGNED)
    hottest = next(c for c in result.checks if (c.winding, c.name) == ("TV", "temperature"))
    assert result.case_of(hottest).fault.fault.to_earth
    assert result.windings["TV"]["peak_current_a"] > 10_000


def test_an_assumed_modulus_casts_doubt_where_a_given_one_fails():
    """At this modulus the HV stack's second mode meets twice line frequency."""
    limits = {"insulation_modulus_mpa": 35, "spacer_paper_mpa": 11.3}
    doubted = assess("6300kva", limits=limits, inrush=False)
    assert doubted.verdict == "incomplete" and doubted.missing == {"HV": ["supports.modulus_mpa"]}
    given = changed(
        ("spacers = 16 ", "modulus_mpa = 35\nspacers = 16 "), limits=limits, axial_tolerance_m=None
    )
    assert failures(given) == {("HV", "spacer_pressure")}
    assert given.case_of(given.governing).effect == "with vibration"
    assert given.vibration["HV"].amplification > 1.3
    assert any("natural frequency" in text for text in given.warnings)


@pytest.mark.parametrize("model", ["axisymmetric", "planar"])
def test_one_factorisation_serves_every_tap(model, monkeypatch):
    unseen = parse_design(example("6300kva", ("stacking_factor = 0.9", "stacking_factor = 0.8765")))
    tapped = [unseen.at_tap(tap) for tap in (0, -2, 2)]
    factorise, calls = SectionEquations._cholesky, []
    with monkeypatch.context() as patch:
        patch.setattr(SectionEquations, "_cholesky", lambda *a: calls.append(1) or factorise(*a))
        geometry = Geometry(tapped, model, "LV", 0.00123)
        currents = [np.kron([1, -d.turns[0] / d.turns[1]], [[8e3, -3e3, -5e3]]) for d in tapped]
        found = [
            Response(geometry, d).unsaturated(i) for d, i in zip(tapped, currents, strict=True)
        ]
    assert len(calls) == 1
    for design, amperes, loads in zip(tapped, currents, found, strict=True):
        moved = replace(design, windings=(design.windings[0].raised(0.00123), design.windings[1]))
        alone = Solver(moved, model).loads_by_cut(amperes)
        error = np.abs(loads - alone).max(axis=(0, 1, 3)) / np.abs(alone).max(axis=(0, 1, 3))
        assert error.max() < 1e-3


def brute_force(result, angles):
    """The highest demands of a nonlinear solve of every fault's first peak, at every angle."""
    design, most = result.design, {}
    inductance = winding_inductance_h(design)
    for model in ("axisymmetric", "planar"):
        cases = [
            FaultCurrents(design, inductance, replace(each.fault, angle_deg=angle))
            for each in bolted_faults(design, inductance, Fault(""))
            for angle in angles
            if model == "planar" or not each.network.unbalanced
        ]
        currents = np.unique([case.coil_currents(0.0096)[0].round(4) for case in cases], axis=0)
        by_winding = design.layout.by_disk(Solver(design, model).loads_by_cut(currents))
        for name, asked in demands_of(design, result.peaks.stacks, by_winding).items():
            for quantity, values in asked.items():
                most[name, quantity] = max(most.get((name, quantity), 0), values.max())
    return most


@pytest.mark.slow
@pytest.mark.parametrize(
    "design",
    [
        parse_design(example("10mva", ("stacking_factor = 0.9", "stacking_factor = 0.6"))),
        unit("YNyn0d1", {"TV": 60, "LV": 100, "HV": 400}),
    ],
    ids=["saturating", "three-winding"],
)
def test_the_envelope_is_that_of_a_nonlinear_solve_of_everything(design):
    result = assess(design, **ALIGNED)
    for (name, quantity), value in brute_force(result, range(0, 180, 15)).items():
        peaks = {q: peak.value for q, peak in result.peaks.demands[name].items()}
        scale = max(peaks["tension_pa"].max(), peaks["compression_pa"].max())
        slack = 0.002 * (scale if quantity.endswith("_pa") else peaks["slack_n"].max())
        assert value <= peaks[quantity].max() * 1.002 + slack, (name, quantity)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"limits": {"hoop": 1}}, "not a known limit"),
        ({"limits": {"bending": math.nan}}, "from 0.01 to 2"),
        ({"axial_tolerance_m": -1}, "-1000 mm"),
        ({"system_mva": 0}, "system_mva is 0"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        assess("10mva", **options)


def test_a_unit_that_nothing_feeds_is_refused():
    extra = {"LV": "source = false", "HV": "source = false"}
    with pytest.raises(InputError, match="can feed a fault"):
        assess(unit("Yy0", {"LV": 100, "HV": 400}, extra=extra))


def test_a_fault_starts_from_the_cores_own_flux():
    """With no resistance the shorted winding keeps its crest of flux, and the other reverses it."""
    design = load_design("10mva")
    solver = Solver(design, "axisymmetric")
    linkage_wb = np.kron(design.turns * [1, -1], [1, -0.5, -0.5]) * design.peak_flux_wb
    state = solver.solve_flux(np.eye(6), linkage_wb)
    hoop_pa = solver.load_per_ampere(state.state[None])[0, 0, 0, 0:60] * state.currents_a[0]
    low = assess(design, x_over_r=1000, **ALIGNED).windings["LV"]
    empty = run_fault(design, Fault("LV", x_over_r=1000, cycles=1)).peaks.windings()["LV"]

    key = "peak_hoop_stress_mpa"
    assert low[key] == pytest.approx(hoop_pa.min() / 1e6, rel=0.005)
    assert low[key] < 1.01 * empty[key] and low["cases"][key].endswith("with the core's flux")
