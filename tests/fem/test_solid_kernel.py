"""The 3D kernel on its own: its linear algebra, and a geometry that is no transformer."""

import numpy as np
import pytest

from ampturn import ConvergenceError, Solver, load_design
from ampturn.design.curve import MU0, Curve
from ampturn.fem import newton
from ampturn.fem.solid.frontal import Dissection


@pytest.mark.parametrize("seed", range(5))
def test_dissection_gives_the_dense_schur_complement_and_solution(seed):
    rng = np.random.default_rng(seed)
    places = rng.uniform(0, 150, (90, 2))
    dofs = places[:, :1].astype(int) + np.array([rng.permutation(12)[:6] for _ in places])
    dofs[rng.random(dofs.shape) < 0.1] = -1
    roots = rng.normal(size=(90, 6, 8))
    matrices = roots @ roots.transpose(0, 2, 1)
    kept = rng.permutation(np.unique(dofs[dofs >= 0]))[:20]
    dissection = Dissection(dofs, dofs, places, kept)

    whole = np.zeros((dofs.max() + 2,) * 2)
    np.add.at(whole, (dofs[:, :, None], dofs[:, None, :]), matrices)
    whole, k = whole[np.ix_(dissection.order, dissection.order)], dissection.eliminated
    schur = whole[k:, k:] - whole[k:, :k] @ np.linalg.solve(whole[:k, :k], whole[:k, k:])
    factors, lower = dissection.factorise(matrices)
    assert np.tril(lower) == pytest.approx(np.tril(schur), abs=1e-9)

    loads = rng.normal(size=(len(whole), 3))
    values = loads.copy()
    dissection.forward(factors, values)
    values[k:] = np.linalg.solve(schur, values[k:])
    dissection.backward(factors, values)
    assert whole @ values == pytest.approx(loads, abs=1e-9)


def test_a_singular_matrix_gives_no_numbers():
    dofs = np.array([[0, 1], [1, 2]])
    with pytest.raises(ConvergenceError, match="singular"):
        Dissection(dofs, dofs, np.eye(2), np.array([2])).factorise(np.zeros((2, 2, 2)))


@pytest.mark.parametrize("applied_t", [0.1, 1.5])
def test_a_steel_sphere_on_curved_tetrahedra(applied_t):
    """In a uniform field the sphere's own is uniform, with B + 2·μ0·H = 3·B_applied."""
    ng = pytest.importorskip("ngsolve")
    from netgen import occ

    from ampturn.fem.solid.kernel import Kernel
    from ampturn.fem.solid.space import WALL, EdgeSpace

    box = occ.Box((0, 0, 0), (12, 12, 12))
    box.faces.name = "open"
    box.faces.Min(occ.X).name = box.faces.Min(occ.Y).name = WALL
    ball = occ.Sphere((0, 0, 0), 1) * box
    ball.solids.name, ball.solids.maxh = "steel", 0.3
    geometry = occ.OCCGeometry(occ.Glue([ball, box - ball]))
    mesh = ng.Mesh(geometry.GenerateMesh(grading=0.4, parallel_meshing=False)).Curve(2)
    space = EdgeSpace(mesh, np.array([element.mat == "steel" for element in mesh.Elements()]))
    mapped, shape = mesh.MapToAllElements(space.rule, ng.VOL), (mesh.ne, len(space.points), 3)
    jacobians = ng.specialcf.JacobianMatrix(3)(mapped).reshape(*shape, 3)
    centres = ng.CF((ng.x, ng.y, ng.z))(mapped).reshape(shape).mean(axis=1)
    curve = Curve([100, 1000, 50_000], [1.0, 1.6, 2.1], 1.0)
    solenoid = np.broadcast_to([0.0, 0, 1], jacobians.shape[:3])
    kernel = Kernel(space, jacobians, curve, [solenoid], centres, copies=8)

    state = newton.solve(kernel, np.array([applied_t / MU0])).state
    steel = np.flatnonzero(space.steel)
    potentials = kernel.potentials(state[None])[space.dofs[steel], 0]
    field = np.einsum("epil,el->epi", space.curls(space.points, jacobians, steel), potentials)
    b = np.linspace(0, 5, 50_000)
    exact = np.interp(3 * applied_t, b + 2 * MU0 * curve.field_strength(b), b)
    assert field.mean(axis=(0, 1)) == pytest.approx([0, 0, exact], abs=0.01 * exact)


def test_the_factorised_matrix_is_the_gradients_derivative():
    pytest.importorskip("ngsolve")
    solver = Solver(load_design("ecore"), "3d", refinement=0.5)
    model, unknowns = solver.discretisation, solver.solve(np.array([20.0, -3])).unknowns
    step = 1e-7 * unknowns * np.random.default_rng(0).normal(size=len(unknowns))
    change = (model.gradient(unknowns + step) - model.gradient(unknowns - step)) / 2
    assert model.factorise(unknowns)(change) == pytest.approx(step, abs=1e-3 * np.abs(step).max())
