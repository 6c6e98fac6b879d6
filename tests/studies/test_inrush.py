"""Whole energisations, against reference results, theory and the solver itself."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from inrush_units import ecore_twin, needs_3d, shell_twin, three_limb, three_phase_twin
from lumped_core import LOOPS, LumpedCore, air_core_h

from ampturn import InputError, OutsideDomainWarning, Solver
from ampturn.studies.inrush import Inrush, run_inrush
from ampturn.studies.inrush_paper import paper_data_set

REFERENCE = json.loads((Path(__file__).parents[1] / "data" / "ecore_3d.json").read_text())
KEYS = ("peak_current_a", "peak_hoop_stress_mpa", "peak_axial_force_kn")


def figures(result, winding):
    return [result.peaks.windings()[winding][key] for key in KEYS]


@needs_3d
@pytest.mark.parametrize("case", REFERENCE["inrush"], ids=str)
def test_the_e_core_meets_its_reference_peaks(case):
    result = run_inrush(
        ecore_twin("3d"), Inrush("primary", case["angle_deg"], case["residual_flux_pu"], 2)
    )
    peak = result.waveforms.line_currents_a[result.peak_sample, 0]
    assert peak == pytest.approx(case["peak_current_a"], rel=0.004)


@pytest.mark.parametrize("model", [pytest.param("3d", marks=needs_3d), "axisymmetric-return"])
def test_the_saturated_slope_is_the_air_core_inductance(model):
    design = shell_twin().design
    solver = Solver(design, model, refinement=0.5)
    slope = solver.tangent(solver.solve(np.array([0, 3e5]))).inductance_h[1, 1]
    assert slope == pytest.approx(air_core_h(*[design.windings[1]] * 2), rel=0.02)


@needs_3d
def test_the_first_peak_follows_the_classical_formula():
    """From the saturation angle on, the winding is its air-core inductance and its resistance.

    The formula takes the whole core to saturate at once, so the yokes get the limb's section.
    """
    design = shell_twin().design
    design = replace(
        design, core=replace(design.core, yoke_height_m=0.21, return_limb_width_m=0.21)
    )
    result = run_inrush(design, Inrush("HV", 0, 0.8, 0.6), direct=True, refinement=0.5)
    saturated = design.turns[1] * design.core.limb_area_m2 * 0.9 * 2.03
    supply, winding = result.run.supply, design.windings[1]
    start = np.arccos(1.8 - saturated / supply.rated_flux_linkage_wb)
    z = complex(winding.resistance_ohm, supply.omega * air_core_h(winding, winding))
    angle, lag = np.linspace(start, np.pi, 500), np.angle(z)
    shape = np.sin(angle - lag) - np.sin(start - lag) * np.exp((start - angle) * z.real / z.imag)
    classical = supply.omega * supply.rated_flux_linkage_wb / abs(z) * shape.max()
    assert result.peak_current_a / classical == pytest.approx(0.986, abs=0.002)


@needs_3d
@pytest.mark.parametrize(
    "group", [pytest.param(g, marks=() if g == "Yd1" else pytest.mark.slow) for g in LOOPS]
)
def test_three_phase_currents_agree_with_a_lumped_magnetic_circuit(group):
    design, residual = three_limb(group), (0.7, -0.1, -0.6)
    run = run_inrush(design, Inrush("HV", 20, residual, 0.7), direct=True, refinement=0.5).waveforms
    lumped = LumpedCore(design).currents(group, 20, residual, run.time_s)
    turns = np.repeat(design.turns, 3)
    assert run.coil_currents_a * turns == pytest.approx(
        lumped * turns, abs=0.04 * np.abs(lumped * turns).max()
    )


def test_the_2d_model_holds_a_floating_star_point_as_the_yokes_do():
    design, residual = three_limb("Yy0"), (0.8, -0.4, -0.4)
    case = Inrush("HV", 0, residual, 0.55)
    result = run_inrush(design, case, model="axisymmetric", direct=True, refinement=0.3)
    run = result.waveforms
    lumped = LumpedCore(design).currents("Yy0", 0, residual, run.time_s)
    assert result.peak_current_a == pytest.approx(np.abs(lumped).max(), rel=0.08)
    assert run.coil_currents_a.sum(axis=1) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("twin", "case"),
    [
        (shell_twin, Inrush("HV", 30, 0.5, 1, r_ohm=1, x_ohm=3)),
        (
            lambda: ecore_twin("axisymmetric-return"),
            Inrush("primary", 10, 0, 0.6, load_ohm={"secondary": 0}),
        ),
        (three_phase_twin, Inrush("HV", 200, (-0.5, 0.6, -0.1), 1.2, (0, 0.001, 0.004), x_ohm=1)),
    ],
)
def test_the_twin_agrees_with_direct_stepping(twin, case):
    found, true = (run_inrush(twin(), case, direct=direct) for direct in (False, True))
    assert (found.peaks.solved_samples, true.peaks.solved_samples) == (0, true.peaks.samples)
    assert figures(found, case.side) == pytest.approx(figures(true, case.side), rel=0.01)


def test_energy_balances_over_a_run():
    result = run_inrush(ecore_twin("axisymmetric-return"), Inrush("primary", 0, 0.6, 2))
    run = result.run.waveforms(4000)
    time, current = run.time_s, run.line_currents_a[:, 0]
    given = np.trapezoid(50 * np.sin(100 * np.pi * time) * current, time)
    ends = [result.stepper.solver.solve(run.coil_currents_a[k]) for k in (0, -1)]
    # The steel is linear at both ends, so it holds half of flux times current.
    stored = np.diff([end.currents_a @ end.flux_linkage_wb / 2 for end in ends]).item()
    assert np.trapezoid(100 * current**2, time) + stored == pytest.approx(given, rel=2e-3)
    assert run.induced_v[:, 0] == pytest.approx(
        np.gradient(run.coil_linkage_wb[:, 0], time), abs=0.5
    )


@pytest.mark.parametrize("twin", [shell_twin, three_phase_twin])
def test_the_default_closing_is_the_worst_and_says_so(twin):
    result = run_inrush(twin(), Inrush("hv", cycles=1))
    assert np.abs(result.closing.residual_flux_pu).max() == 0.8
    assert "largest current" in result.assumptions[1] and "most adverse" in result.assumptions[2]
    assert result.closing_map().peak_current_a.max() < 1.002 * result.peak_current_a
    assert result.advice.peak_current_a < 0.03 * result.run.supply.rated_current_a


def test_what_is_left_out_turns_against_what_is_given():
    by_angle = run_inrush(shell_twin(), Inrush("HV", angle_deg=170, cycles=1)).closing
    by_flux = run_inrush(shell_twin(), Inrush("HV", residual_flux_pu=-0.3, cycles=1)).closing
    assert (by_angle.angle_deg, by_angle.residual_flux_pu) == (170, (-0.8,))
    assert by_flux.angle_deg == pytest.approx(180, abs=3)


def test_the_map_holds_the_peaks_of_single_runs():
    result = run_inrush(shell_twin(), Inrush("HV", 40, 0.3, 1))
    found = result.closing_map()
    assert found.peak_current_a.shape == (17, 37)
    assert (found.angle_deg[4], found.residual_flux_pu[11]) == pytest.approx((40, 0.3))
    assert found.peak_current_a[11, 4] == pytest.approx(result.peak_current_a, rel=1e-3)
    assert found.peak_axial_force_n[11, 4] / 1e3 == pytest.approx(
        figures(result, "HV")[2], rel=2e-3
    )


def test_the_inrush_decays_and_its_second_harmonic_grows():
    result = run_inrush(shell_twin(), Inrush("HV", 0, 0.8, 300))
    times, peaks = result.harmonics()
    assert times[[0, -1]] == pytest.approx([0.02, 6], abs=0.003)
    fundamental, second = peaks[::80, 0, 1], peaks[::80, 0, 2]
    assert (np.diff(fundamental) < 0).all() and fundamental[-1] < 0.05 * fundamental[0]
    # The first pulse is the top of a sine, of half-width a.
    a = np.arccos(1 - (2.8 - 0.9 * 2.03 * 400 * 0.13854 / result.run.supply.rated_flux_linkage_wb))
    expected = (np.sin(a) - np.sin(3 * a) / 3) / (2 * a - np.sin(2 * a))
    assert second[0] / fundamental[0] == pytest.approx(expected, abs=0.03)
    assert second[-1] / fundamental[-1] > 0.7


def test_an_overvoltage_past_the_domain_goes_to_the_solver():
    case = Inrush("HV", 0, 0.8, 0.6, voltage_pu=1.6)
    with pytest.warns(OutsideDomainWarning, match="the solver answered"):
        found = run_inrush(shell_twin(), replace(case, cycles=0.55))
    true = run_inrush(shell_twin(), case, direct=True)
    assert figures(found, "HV") == pytest.approx(figures(true, "HV"), rel=1e-3)
    assert np.isnan(found.closing_map().peak_current_a[-1, 0])


def test_a_planar_inrush_is_refused():
    with pytest.raises(InputError, match="air-core"):
        run_inrush("400mva", Inrush("HV"), model="planar")


def test_the_papers_data_set():
    data = paper_data_set(ecore_twin("axisymmetric-return"))
    assert (data.inputs.shape, data.field_t.shape) == ((560, 4), (560, 10_418, 3))
    assert data.time_s[[0, 79, 80]] == pytest.approx([5e-4, 0.04, 5e-4])
    primary, secondary, current, angle = data.inputs.T
    assert primary + 100 * current == pytest.approx(
        50 * np.sin(100 * np.pi * data.time_s + angle), abs=1e-3
    )
    assert secondary == pytest.approx(primary, abs=1)
    rows = [17, 333]
    true = data.twin.solver.probe(data.points_m)({"primary": current[rows, None]})
    assert data.field_t[rows] == pytest.approx(true, abs=2e-3)
