"""The 3D model against measurements, closed forms and other solvers."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from fem.air_core import air_core_inductance_h

from ampturn import Solver, load_design

pytest.importorskip("ngsolve")

DATA = Path(__file__).parents[1] / "data"
THREE_PHASE = ["400mva", "31mva", "10mva", "63mva", "6300kva"]


def field_of(solver, solution, points):
    model = solver.discretisation
    return model.basis.sampler(np.array(points))(model.field_coefficients(solution.state[None]))[0]


def fault_currents(design):
    """Balanced ampere-turns in the two innermost windings."""
    shares = np.zeros(len(design.windings))
    shares[:2] = np.array([1e5, -1e5]) / design.turns[:2]
    return np.outer(shares, [1, -0.3, -0.7][: design.phases]).ravel()


def test_ecore_currents_and_flux_densities():
    reference = json.loads((DATA / "ecore_3d.json").read_text())
    solver = Solver(load_design("ecore"), "3d")
    for state in reference["states"]:
        solution = solver.solve_flux(np.array([[1.0], [0]]), np.array([state["flux_linkage_wb"]]))
        size = np.linalg.norm(field_of(solver, solution, reference["points_m"]), axis=1)
        assert solution.currents_a[0] == pytest.approx(state["current_a"], rel=0.02)
        assert size == pytest.approx(state["flux_density_t"], rel=0.02)


@pytest.mark.parametrize("name", sorted(path.stem for path in (DATA / "solid").glob("*.toml")))
def test_every_core_type_against_tetrahedra(name):
    design = load_design(DATA / "solid" / f"{name}.toml")
    solver = Solver(design, "3d")
    for kind, case in json.loads((DATA / "solid" / f"{name}.json").read_text()).items():
        currents, linkage, forces, field = (
            np.array(case[key])
            for key in ("currents_a", "flux_linkage_wb", "forces_n", "flux_density_t")
        )
        solution = solver.solve(currents)
        assert currents @ solution.flux_linkage_wb == pytest.approx(currents @ linkage, rel=0.01)
        found = field_of(solver, solution, case["points_m"])
        assert found == pytest.approx(field, abs=0.02 * np.abs(field).max())
        by_disk = solver.discretisation.force_per_ampere(solution.state[None])[0].mean(axis=0)
        by_coil = (by_disk * currents[design.layout.disk_coil]).reshape(2, len(currents), 60)
        error = np.abs(by_coil[..., :30].sum(axis=-1).T - forces).max(axis=0)
        assert (error < 0.015 * np.abs(forces).max(axis=0)).all()
        if kind == "inrush":
            paths = np.eye(len(currents))[:, design.phases :]
            again = solver.solve_flux(paths, linkage @ paths, solution.unknowns)
            assert again.currents_a == pytest.approx(currents, abs=0.01 * currents.max())


@pytest.mark.slow
def test_team_13_against_its_measurements(shared):
    from fem import team13

    folder = shared / "reference" / "team13"
    sections = team13.rows(folder / "measured.csv")
    means = team13.section_means(*team13.solve(folder), sections)
    assert len(means) == 25
    for specimen in ("B_gap052_T", "B_gap047_T"):
        measured = np.array([float(section[specimen]) for section in sections])
        assert np.abs(means / measured - 1).mean() <= 0.03


@pytest.mark.parametrize("name", ["ecore", DATA / "solid" / "round_shell.toml"], ids=["E", "round"])
def test_the_saturated_slope_falls_to_the_air_core_inductance(name):
    design = replace(load_design(name), air_margin_m=None)
    solver, paths = Solver(design, "3d"), np.array([[1.0], [0]])
    slopes = [
        solver.tangent(solver.solve_flux(paths, linkage[None])).inductance_h[0, 0]
        for linkage in np.array([2.5, 4, 500]) * design.turns[0] * design.core.limb_area_m2
    ]
    ratios = np.array(slopes) / air_core_inductance_h(design.windings[0])
    assert 1.3 > ratios[0] > ratios[1] > ratios[2]
    assert ratios[2] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("name", THREE_PHASE)
def test_impedance_and_hoop_stress_are_near_the_axisymmetric_ones(name):
    design = load_design(name)
    currents, found = fault_currents(design), []
    for model in ("3d", "axisymmetric"):
        solver = Solver(design, model)
        tangent = solver.tangent()
        loads = solver.load_per_ampere(currents[None] @ tangent.states)[0].mean(axis=0)
        hoop = list(design.layout.by_disk(loads[0]).values())[:2]
        found.append([currents @ tangent.inductance_h @ currents, *(h[0].mean() for h in hoop)])
    assert found[0] == pytest.approx(found[1], rel=0.05)


@pytest.mark.parametrize(
    "name", [THREE_PHASE[0], *(pytest.param(n, marks=pytest.mark.slow) for n in THREE_PHASE[1:])]
)
def test_a_finer_mesh_moves_no_disk_load_by_2_percent(name):
    design = load_design(name)
    inrush = np.zeros((len(design.windings), 3))
    inrush[1] = 8e5 * design.core.window_height_m / design.turns[1] * np.array([1, -0.05, -0.3])
    currents = np.array([fault_currents(design), inrush.ravel()])
    coarse, fine = (Solver(design, "3d", refinement=r).loads_by_cut(currents) for r in (1, 1.5))
    for part in design.layout.disk_slices.values():
        change, peak = (np.abs(x[..., part]).max(axis=(1, 3)) for x in (coarse - fine, fine))
        assert (change <= 0.02 * peak).all()
