"""Closed forms and conservation laws that any field solution obeys."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import diags_array
from threadpoolctl import threadpool_info, threadpool_limits

from ampturn import ConvergenceError, InputError, Solver, load_design
from ampturn.design.curve import MU0, Curve
from ampturn.fem import newton
from ampturn.fem.section.axis import STEEL_EDGE, Axis, Line
from ampturn.fem.section.equations import SectionEquations
from ampturn.fem.section.geometry import Block, Section

MODELS = ["axisymmetric", "planar", "axisymmetric-return"]
CURRENTS = np.array([[9000.0, -2000, -7000, -1860, 430, 1460]])


def test_field_converges_at_third_order_on_a_closed_form():
    """J = sin(πx)·sin(πz) in a unit box of linear steel: A = μ·J / 2π²."""
    errors, mu = [], 50 * MU0
    for refinement in (4, 8, 16):
        axis = Axis.graded([Line(0, 1, STEEL_EDGE), Line(1, 1, STEEL_EDGE)], 1e-6, refinement)
        steel = Block(((0, 1),), ((0, 1),), Curve([1 / mu, 2 / mu], [1, 2], 1))
        equations = SectionEquations(Section(axis, axis, (steel,), (), (), 1.0, False))
        x, weight = axis.quadrature()
        value, slope = (axis.values(x, k).toarray()[:, 1:-1] for k in (0, 1))
        load = value.T @ diags_array(weight) @ np.sin(np.pi * x)
        solved = equations.factorise(None)(np.outer(load, load).ravel()).reshape(len(load), -1)
        exact = mu / (2 * np.pi) * np.outer(np.cos(np.pi * x), np.sin(np.pi * x))
        errors.append(np.sqrt(weight @ (slope @ solved @ value.T - exact) ** 2 @ weight))
    assert np.log2(np.divide(errors[:-1], errors[1:])) == pytest.approx([3, 3], abs=0.2)


@pytest.mark.parametrize("current_a", [0.05, 3, 5000])
def test_a_winding_as_tall_as_the_window_gives_a_solenoid_field(current_a):
    design = load_design("10mva")
    height, lv = design.core.window_height_m, design.windings[0]
    edges = np.linspace(height / 2, -height / 2, 61)
    lv = replace(lv, disk_top_m=tuple(edges[:-1]), disk_bottom_m=tuple(edges[1:]))
    solver = Solver(replace(design, windings=(lv, design.windings[1])))
    points = [[0, 0, 0.2], [0.1, 0.1, -0.5], [0, 0.22, 0.1], [0, lv.mean_radius_m, 0.3]]
    field = solver.probe(points)({"LV": [[0, current_a, 0]]})[0]
    h = 85 * current_a / height
    steel = float(design.core.curve.flux_density(h))
    assert field[:, 2] == pytest.approx([steel, steel, MU0 * h, MU0 * h / 2], rel=2e-3)
    assert np.abs(field[:, :2]).max() < 1e-3 * MU0 * h + 1e-6 * steel


@pytest.mark.parametrize("imbalance", [1.0, 0.97])
def test_end_thrust_is_the_change_of_coenergy_under_a_shift(imbalance):
    design = load_design("10mva")
    currents = np.array([20000, 0, 0, -20000 * 85 / 407 * imbalance, 0, 0])

    def coenergy(shift_m):
        moved = replace(design, windings=(design.windings[0], design.windings[1].raised(shift_m)))
        solver = Solver(moved, refinement=2)
        model, solution = solver.discretisation, solver.solve(currents)
        stored = sum(model.part.equations.energy(part) for part in np.split(solution.unknowns, 3))
        direct = currents @ model.direct_inductance_h @ currents / 2
        return currents @ solution.flux_linkage_wb - stored - direct

    thrust = Solver(design).loads(design.layout.by_winding(currents[None])).end_thrust_n["HV"][0, 0]
    assert thrust == pytest.approx((coenergy(0.002) - coenergy(-0.002)) / 0.004, rel=0.005)


@pytest.mark.parametrize("model", MODELS)
def test_reversed_currents_reverse_the_field_and_keep_the_loads(model):
    solver = Solver(load_design("10mva"), model)
    currents = solver.layout.by_winding(np.vstack([CURRENTS, -CURRENTS]))
    loads, field = solver.loads(currents).flat, solver.probe([[0.29, 0, 0.4]])(currents)
    np.testing.assert_allclose(loads[0], loads[1], rtol=1e-6, atol=1e-3)
    np.testing.assert_allclose(field[0], -field[1], rtol=1e-6)


@pytest.mark.parametrize("model", MODELS)
def test_flux_driven_solve_inverts_the_current_driven_one(model):
    solver = Solver(load_design("10mva"), model)
    currents, paths = np.array([0, 0, 0, 900.0, -40, 0.3]), np.eye(6)[:, 3:]
    linkage = solver.solve(currents).flux_linkage_wb[3:]
    assert solver.solve_flux(paths, linkage).currents_a == pytest.approx(
        currents, rel=1e-3, abs=1e-3
    )


@pytest.mark.parametrize("model", MODELS)
def test_inductance_is_symmetric_and_positive_in_saturation(model):
    solver = Solver(load_design("10mva"), model)
    inductance = solver.tangent(solver.solve(CURRENTS[0] * [1, 1, 1, 0, 0, 0])).inductance_h
    np.testing.assert_allclose(inductance, inductance.T, atol=1e-8 * inductance.max())
    assert np.linalg.eigvalsh(inductance).min() > 0


@pytest.mark.parametrize("model", MODELS)
def test_force_is_current_times_the_probed_field(model):
    design = load_design("400mva")
    solver, hv = Solver(design, model), design.windings[1]
    currents = {"LV": [[0, 13600, 0]], "HV": [[0, -8100, 0]]}
    share = (np.arange(24) + 0.5) / 24
    r = hv.inner_radius_m + share * (hv.outer_radius_m - hv.inner_radius_m)
    r, z = (v.ravel() for v in np.meshgrid(r, hv.disk_bottom_m[0] + share * 0.0136))
    field = solver.probe(np.column_stack([r, 0 * r, z]))(currents)[0]
    length = 2 * np.pi * (hv.mean_radius_m if model == "planar" else r[:, None])
    b_x, _, b_z = (field * length).mean(axis=0) * -8100 * hv.disk_turns[0]
    cut = solver.loads(currents).cuts[0]
    assert cut.radial_force_n["HV"][0, 1, 0] == pytest.approx(b_z, rel=2e-3)
    assert cut.axial_force_n["HV"][0, 1, 0] == pytest.approx(-b_x, rel=2e-3)


@pytest.mark.parametrize("model", ["axisymmetric", "planar"])
def test_a_winding_split_into_stacked_halves_keeps_its_loads(model):
    design = load_design("400mva")
    lv, hv = design.windings
    fields = ("disk_top_m", "disk_bottom_m", "disk_turns")
    halves = [
        replace(lv, name=name, **{key: getattr(lv, key)[part] for key in fields})
        for name, part in (("upper", slice(50)), ("lower", slice(50, None)))
    ]
    i = np.array([[13600.0, -6800, -6800]])
    whole = Solver(design, model).loads({"LV": i, "HV": -0.6 * i}).axial_force_n["LV"]
    split = Solver(replace(design, windings=(*halves, hv)), model)
    parts = split.loads({"upper": i, "lower": i, "HV": -0.6 * i}).axial_force_n
    joined = np.concatenate([parts["upper"], parts["lower"]], axis=-1)
    np.testing.assert_allclose(joined, whole, atol=1e-3 * np.abs(whole).max())


def test_random_currents_of_any_size_converge():
    solver, rng = Solver(load_design("400mva"), "planar"), np.random.default_rng(0)
    currents = rng.normal(size=(25, 6)) * 10 ** rng.uniform(-4, 6, (25, 1))
    for solution in solver.sweep(currents):
        load = solver.discretisation.sources @ solution.currents_a
        residual = solver.discretisation.gradient(solution.unknowns) - load
        assert np.linalg.norm(residual) < 1e-3 * np.linalg.norm(load)


def test_a_solve_that_does_not_converge_gives_no_numbers(monkeypatch):
    monkeypatch.setattr(newton, "MAX_STEPS", 2)
    with pytest.raises(ConvergenceError, match="did not converge"):
        Solver(load_design("400mva")).loads({"HV": [[3000, 0, 0]]})


@pytest.mark.parametrize(
    ("currents", "cause"),
    [
        ({"XV": [[1, 2, 3]]}, "No winding is named 'XV'"),
        ({"HV": [1, 2, 3]}, r"must be \(samples, 3\)"),
        ({"HV": [[1, np.nan, 3]]}, "nan at sample 0"),
        ({"HV": [[1j, 2, 3]]}, "real numbers"),
        ({"HV": [[1, 2, 3]], "LV": np.ones((2, 3))}, "same number of samples"),
    ],
)
def test_bad_currents_are_named(currents, cause):
    with pytest.raises(InputError, match=cause):
        Solver(load_design("400mva")).loads(currents)


def test_a_point_outside_the_model_is_refused():
    with pytest.raises(InputError, match="outside the model"):
        Solver(load_design("400mva")).probe([[0, 0, 1517]])


def test_steel_law_is_monotone_and_ends_at_the_slope_of_air():
    rng = np.random.default_rng(0)
    for _ in range(20):
        h, b = np.cumsum(10 ** rng.uniform(0, 5, 12)), np.cumsum(rng.uniform(0.005, 0.35, 12))
        curve = Curve(h, b, rng.uniform(0.5, 1))
        at = np.linspace(0, 8, 4000)
        assert (np.diff(curve.field_strength(at)) > 0).all()
        assert curve.reluctivity(at)[1].max() == pytest.approx(1 / MU0)
        np.testing.assert_allclose(curve.flux_density(curve.field_strength(at)), at, atol=1e-6)


def test_a_solve_runs_on_one_blas_thread_and_restores_the_rest(monkeypatch):
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    solver, seen = Solver(load_design("ecore")), []
    model = solver.discretisation
    gradient = model.gradient
    monkeypatch.setattr(model, "gradient", lambda a: seen.append(threads()) or gradient(a))
    with threadpool_limits(2):
        before = threads()
        solver.solve(np.array([1.0, 0]))
        assert (set.union(*seen), threads()) == ({1}, before)
