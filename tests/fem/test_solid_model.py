"""Laws that the 3D model obeys on any design, its field basis, and what it refuses."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from ampturn import InputError, Solver, load_design
from ampturn.design.core import Tank
from ampturn.errors import MissingDependencyError
from ampturn.fem.solid.drawing import draw
from ampturn.files.codec import encode

CORES = ["single-phase-shell", "two-limb", "three-limb", "five-limb"]


def solid(design, refinement=0.5):
    pytest.importorskip("ngsolve")
    return Solver(design, "3d", refinement=refinement)


def layer(winding, inner, outer, bottom, top, turns):
    edges = np.linspace(top, bottom, len(turns) + 1)
    sizes = {"inner_radius_m": inner, "outer_radius_m": outer, "disk_turns": tuple(turns)}
    return replace(winding, disk_top_m=tuple(edges[:-1]), disk_bottom_m=tuple(edges[1:]), **sizes)


def random_unit(seed, centred=False):
    """From a bench coil to a generator transformer, tight or roomy, with any core."""
    rng, base = np.random.default_rng(seed), load_design("10mva")
    kind, round_limb = CORES[seed % 4], seed % 3 > 0
    width = 10 ** rng.uniform(-1.7, 0.1)
    depth = width if round_limb else width * rng.uniform(0.6, 2.5)
    bore = width / 2 if round_limb else np.hypot(width, depth) / 2
    radii = bore * (1 + np.cumsum(10 ** rng.uniform([-2.5, -1.3, -3, -1.3], -0.6)))
    height = bore * rng.uniform(3, 7)
    windings = []
    for winding, span in zip(base.windings, radii.reshape(2, 2), strict=True):
        bottom, top = height / 2 * rng.uniform(0.85, 1, 2)
        windings.append(layer(winding, *span, -(top if centred else bottom), top, [5.0] * 20))
    room = radii[-1] * (1 + 10 ** rng.uniform(-2.5, -0.3)) - width / 2
    returns = kind in ("single-phase-shell", "five-limb")
    core = replace(
        base.core,
        type=kind,
        round_limb=round_limb,
        limb_width_m=width,
        limb_depth_m=depth,
        window_height_m=height,
        window_width_m=room if kind == "single-phase-shell" else 2 * room,
        yoke_height_m=width * (0.55 if returns else 1),
        return_limb_width_m=width * 0.5 * returns,
        return_window_width_m=room * returns,
    )
    return replace(base, core=core, windings=tuple(windings))


def leakage(solver):
    """The energy and the loads of balanced ampere-turns, with the core unsaturated."""
    design, tangent = solver.design, solver.tangent()
    shares = np.array([1] * (len(design.windings) - 1) + [1 - len(design.windings)]) / design.turns
    currents = np.outer(shares, [1, -0.3, -0.7][: design.phases]).ravel()
    loads = solver.load_per_ampere(currents[None] @ tangent.states)[0]
    return currents @ tangent.inductance_h @ currents, loads * currents[design.layout.disk_coil]


@pytest.mark.parametrize("seed", range(40))
def test_any_unit_is_meshed_without_gaps_and_with_its_own_steel(seed):
    design = random_unit(seed)
    drawing, core = draw(design, 1 + seed % 2 / 2), design.core
    points = np.polynomial.legendre.leggauss(2)[0]
    local = np.array([(u, v, 0) for u in points for v in points]) / 2 + 0.5
    volume = np.linalg.det(drawing.prisms.jacobians(local)).mean(axis=1) * drawing.copies
    corners = drawing.prisms.hexahedra[0]
    assert volume.sum() == pytest.approx(8 * corners.max(axis=0).prod())
    outside = corners[drawing.prisms.surface(np.arange(len(volume)))]
    on_box = np.isclose(outside, corners.min(axis=0)) | np.isclose(outside, corners.max(axis=0))
    assert on_box.all(axis=1).any(axis=1).all()
    in_window = np.abs(drawing.prisms.centres()[:, 2]) < core.window_height_m / 2
    limbs = len(core.limb_centres_m) + 2 * core.return_limb_width_m / core.limb_width_m
    assert volume[drawing.steel & in_window].sum() == pytest.approx(
        limbs * core.limb_area_m2 * core.window_height_m
    )


@pytest.mark.parametrize("seed", range(8))
def test_any_unit_has_the_leakage_of_its_axisymmetric_limb(seed):
    design = random_unit(seed, centred=True)
    (energy, loads), (flat_energy, flat) = leakage(solid(design, 1)), leakage(Solver(design))
    assert energy == pytest.approx(flat_energy, rel=0.08)
    assert np.abs(loads[:, 0].mean(axis=0)).max() == pytest.approx(
        np.abs(flat[0, 0]).max(), rel=0.08
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_symmetry_in_z_changes_nothing(seed):
    design = random_unit(seed, centred=True)
    nudged = replace(design, windings=(design.windings[0].raised(1e-8), design.windings[1]))
    half, whole = solid(design), solid(nudged)
    assert (half.discretisation.basis.mirrors[2], whole.discretisation.basis.mirrors[2]) == (-1, 0)
    drive = 5e5 * design.core.window_height_m / 100
    currents = {"LV": drive * np.array([[1, -0.2, 0.1][: design.phases]])}
    points = half.discretisation.basis.survey_points(300)
    field, expected = (solver.probe(points)(currents) for solver in (half, whole))
    assert np.abs(field - expected).mean() < 0.01 * np.abs(expected).max()
    loads, expected = (solver.loads(currents).flat[0] for solver in (half, whole))
    assert (np.abs(loads - expected).max(axis=1) < 0.05 * np.abs(expected).max(axis=1)).all()


def test_end_thrust_is_the_change_of_energy_under_a_shift():
    design = random_unit(4)
    shift = 0.002 * design.core.window_height_m

    def moved(by):
        return solid(
            replace(design, windings=(design.windings[0].raised(by), design.windings[1])), 1
        )

    work = (leakage(moved(shift))[0] - leakage(moved(-shift))[0]) / (4 * shift)
    assert leakage(moved(0))[1][:, 1, :20].mean(axis=0).sum() == pytest.approx(work, rel=0.03)


def test_stacked_and_tapped_windings_load_each_disk_as_in_the_axisymmetric_model():
    base = load_design("10mva")
    lv, hv = base.windings
    tapped = [8.0] * 20 + [0.0] * 4 + [8.0] * 26
    windings = (
        layer(replace(lv, name="top"), 0.23, 0.265, 0.03, 0.5, [2.0] * 20),
        layer(replace(lv, name="bottom"), 0.23, 0.265, -0.5, -0.03, [2.0] * 20),
        layer(hv, 0.315, 0.358, -0.5, 0.5, tapped),
    )
    design = replace(base, core=replace(base.core, type="two-limb"), windings=windings)
    loads, flat = leakage(solid(design, 1))[1], leakage(Solver(design))[1][0]
    assert not loads[..., 60:64].any()
    assert (
        np.abs(loads.mean(axis=0) - flat).max(axis=1) < [0.05, 0.1] * np.abs(flat).max(axis=1)
    ).all()


def test_cuts_start_on_the_plus_x_side_and_mirror_from_a_to_c():
    solver = solid(load_design("400mva"))
    currents = np.array([[0, 0, 0, 3000.0, 0, 0], [0, 0, 0, 0, 0, 3000.0]])
    on_a, on_c = solver.layout.by_disk(solver.loads_by_cut(currents))["HV"]
    assert on_a[:, :, 0] == pytest.approx(on_c[(4 - np.arange(8)) % 8, :, 2], rel=1e-4, abs=1)

    hv, turn = solver.design.windings[1], np.exp(2j * np.pi * np.arange(8) / 8)
    at = solver.design.core.limb_centres_m[0] + hv.mean_radius_m * turn
    points = np.column_stack([at.real, at.imag, np.full(8, hv.disk_centre_m[10])])
    field = solver.probe(points)({"HV": currents[:1, 3:]})[0]
    outward = field[:, 0] * turn.real + field[:, 1] * turn.imag
    assert np.corrcoef(-outward, on_a[:, 1, 0, 10])[0, 1] > 0.95


def test_flux_circulates_as_the_conventions_say():
    design = random_unit(1, centred=True)
    x, z = design.core.limb_centres_m[1], design.core.window_height_m / 2
    y, z = 0.1 * design.core.limb_depth_m, z + design.core.yoke_height_m / 2
    points = [[-x, y, 0], [0.1 * x, -y, z], [x, -y, 0], [-0.1 * x, y, -z]]
    field = solid(design).probe(points)({"LV": [[design.core.window_height_m]]})[0]
    directions = field / np.linalg.norm(field, axis=1, keepdims=True)
    assert directions == pytest.approx(
        np.array([[0, 0, 1], [1, 0, 0], [0, 0, -1], [-1, 0, 0]]), abs=0.1
    )


def test_a_tank_draws_the_zero_sequence_flux():
    design, together = load_design("400mva"), np.repeat([0.0, 1], 3)
    units = [
        replace(design, air_margin_m=None, tank=t)
        for t in (None, Tank(40, 40, 40), Tank(6, 2.2, 5.4))
    ]
    bare, far, near = (together @ solid(unit).tangent().inductance_h @ together for unit in units)
    assert far == pytest.approx(bare, rel=0.02)
    assert near > 2 * bare


def test_another_process_numbers_the_unknowns_alike_and_reads_the_basis_without_ngsolve(tmp_path):
    solver = solid(load_design("ecore"))
    model, state = solver.discretisation, solver.solve(np.array([5.0, 0])).state[None]
    points, coefficients = model.basis.survey_points(90), model.field_coefficients(state)
    field = model.basis.sampler(points)(coefficients)
    saved = {"points": points, "rows": coefficients, "field": field, "sources": model.sources}
    stored = json.dumps(encode(model.basis, saved))
    np.savez(tmp_path / "saved.npz", **saved, stored=stored)
    script = """
import json, sys, numpy as np, ampturn
from ampturn.files.codec import decode
from ampturn.twin.storage import _HOMES
saved = dict(np.load("saved.npz"))
basis = decode(json.loads(str(saved["stored"])), saved, _HOMES)
field = basis.sampler(saved["points"])(saved["rows"])
assert np.array_equal(field, saved["field"]) and "ngsolve" not in sys.modules
again = ampturn.Solver(ampturn.load_design("ecore"), "3d", refinement=0.5).discretisation
assert np.allclose(again.sources, saved["sources"], rtol=1e-6, atol=1e-6)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_on_a_mirror_plane_the_field_has_only_the_components_that_symmetry_allows():
    points = [[0, 0.015, 0.02], [0.015, 0, 0.02], [0.015, 0.015, 0]]
    field = solid(load_design("ecore")).probe(points)({"primary": [[50.0]]})[0]
    assert (field != 0).tolist() == [[False, True, True], [True, False, True], [False, False, True]]


def test_the_core_surface_encloses_the_steel():
    basis = solid(load_design("ecore")).discretisation.basis
    vertices, triangles = basis.core_surface()
    assert basis.in_steel(vertices).all()
    volume = np.linalg.det(vertices[triangles]).sum() / 6
    assert volume == pytest.approx((80 * 70 - 2 * 20 * 50) * 20e-9, rel=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_every_point_in_the_model_is_found(seed):
    prisms = draw(random_unit(seed + 4), 1).prisms
    local = np.vstack(
        [np.random.default_rng(seed).random((5, 3)), np.eye(3), np.zeros(3), np.ones(3)]
    )
    points = prisms.positions(local)[:: prisms.layers, :, :2]
    cell, found = prisms.locate_in_plan(points.reshape(-1, 2))
    assert (cell >= 0).all()
    assert (np.arange(len(points)) == cell.reshape(len(points), -1)[:, :5].T).all()
    assert np.abs(found.reshape(points.shape)[:, :5] - local[:5, :2]).max() < 1e-6


def test_a_point_outside_the_model_is_refused():
    with pytest.raises(InputError, match=r"\[0.0, 0.0, 30.0\] m lies outside the model"):
        solid(load_design("ecore")).probe([[0, 0, 0], [0, 0, 30]])


def test_a_mesh_past_the_limit_is_refused_before_any_solve():
    with pytest.raises(InputError, match="over the limit of"):
        draw(load_design("31mva"), 8)


def test_a_boundary_through_the_windings_is_refused():
    with pytest.raises(InputError, match=r"air_margin is 0.01 m, but .* 0.014 m beyond the core"):
        draw(replace(load_design("ecore"), air_margin_m=0.01), 1)


def test_without_ngsolve_the_error_points_to_the_axisymmetric_model(monkeypatch):
    monkeypatch.setitem(sys.modules, "ngsolve", None)
    with pytest.raises(MissingDependencyError, match="axisymmetric"):
        Solver(load_design("ecore"), "3d").loads({"primary": [[1.0]]})
