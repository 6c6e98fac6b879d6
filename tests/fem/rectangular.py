"""An eighth of a shell unit with rectangular coils, on tetrahedra in plain NGSolve."""

import math

import ngsolve as ng
import numpy as np
from netgen import occ

MU0 = 4e-7 * math.pi


class RectangularUnit:
    """Each winding carries `ampere_turns`, the second in reverse. The steel is linear."""

    def __init__(self, design, ampere_turns):
        self.design = design
        self.mesh = mesh = _mesh(design)
        self.densities = [
            sign * ampere_turns / (w.build_m * w.height_m) * _along(w.inside)
            for sign, w in zip((1, -1), design.windings, strict=True)
        ]
        space = ng.HCurl(mesh, order=2, nograds=True, dirichlet="wall")
        u, v = space.TnT()
        reluctivity = mesh.MaterialCF({"steel": 1e-4}, default=1) / MU0
        form = reluctivity * ng.curl(u) * ng.curl(v) * ng.dx + 1e-3 * u * v * ng.dx
        load = sum(j * v * ng.dx(f"w{k}", bonus_intorder=3) for k, j in enumerate(self.densities))
        matrix, load = (
            ng.BilinearForm(form, symmetric=True).Assemble().mat,
            ng.LinearForm(load).Assemble().vec,
        )
        potential = ng.GridFunction(space)
        potential.vec.data = matrix.Inverse(space.FreeDofs(), inverse="sparsecholesky") * load
        self.field = ng.curl(potential)
        self.energy_j = 8 * ng.Integrate(reluctivity * self.field**2 / 2, mesh)

    def forces_n(self, k):
        """A winding's outward force summed round it, and the axial force on its upper half."""
        along = _along(self.design.windings[k].inside)
        force, region = ng.Cross(self.densities[k], self.field), self.mesh.Materials(f"w{k}")
        outward = force * ng.Cross(along, ng.CF((0, 0, 1)))
        return tuple(
            n * ng.Integrate(f, self.mesh, definedon=region)
            for n, f in ((8, outward), (4, force[2]))
        )

    def frame_stress_pa(self, k, fill, thickness_m):
        """The most bending plus tension at mid-height, by the statics of a quarter of the frame."""
        w = self.design.windings[k]
        x, y = _quarter(w.inside.grown(w.build_m / 2)).T
        middle, step = (x[1:] + x[:-1]) / 2 + 1j * (y[1:] + y[:-1]) / 2, np.diff(x + 1j * y)
        outward = -1j * step / np.abs(step)
        offsets = np.polynomial.legendre.leggauss(2)[0] * w.build_m / 2
        at = middle + offsets[:, None] * outward
        force = ng.Cross(self.densities[k], self.field)(
            self.mesh(at.real.ravel(), at.imag.ravel(), 0.004)
        )
        pieces = (
            (force[:, 0] + 1j * force[:, 1]).reshape(at.shape).mean(axis=0) * np.abs(step) / fill
        )

        # The cut at y = 0 has no shear, and holds all of the quarter's load along y.
        through = -1j * pieces.imag.sum() + np.cumsum(pieces)
        moment = np.cumsum((step.conj() * (through - pieces / 2)).imag)
        moment -= np.average(moment, weights=np.abs(step))
        tension = -(through * step.conj()).real / np.abs(step)
        return float(np.max(6 * np.abs(moment) / thickness_m + tension))


def _quarter(outline, points=60):
    x, y, r = (
        outline.width_m / 2 - outline.corner_m,
        outline.depth_m / 2 - outline.corner_m,
        outline.corner_m,
    )
    share = np.linspace(0, 1, points, endpoint=False)
    corner = x + 1j * y + r * np.exp(0.5j * np.pi * share)
    path = np.concatenate(
        [x + r + 1j * y * share, corner, x * (1 - share) + 1j * (y + r), [1j * (y + r)]]
    )
    path = path[np.append(True, np.abs(np.diff(path)) > 1e-12)]
    return np.column_stack([path.real, path.imag])


def _along(outline):
    """The unit vector along the turns."""
    dx, dy = (
        ng.IfPos(at - size / 2 + outline.corner_m, at - size / 2 + outline.corner_m, 0)
        for at, size in ((ng.x, outline.width_m), (ng.y, outline.depth_m))
    )
    return ng.CF((-dy, dx, 0)) / ng.sqrt(dx**2 + dy**2 + 1e-30)


def _prism(outline, height_m):
    x, y, r = outline.width_m / 2, outline.depth_m / 2, outline.corner_m
    solid = occ.Box((0, 0, 0), (x, y, height_m))
    if r:
        solid -= occ.Box((x - r, y - r, 0), (x, y, height_m)) - occ.Cylinder(
            (x - r, y - r, 0), occ.Z, r, height_m
        )
    return solid


def _mesh(design):
    core = design.core
    window, inner = core.window_height_m / 2, core.limb_width_m / 2 + core.window_width_m
    top, end, depth = (
        window + core.yoke_height_m,
        inner + core.return_limb_width_m,
        core.limb_depth_m / 2,
    )
    steel = occ.Box((0, 0, 0), (end, depth, top)) - occ.Box((0, 0, 0), (inner, depth, window))
    steel += _prism(core.outline, window)
    steel.mat("steel")
    steel.maxh = 0.06
    coils = []
    for k, w in enumerate(design.windings):
        coils.append(
            (_prism(w.outside, w.height_m / 2) - _prism(w.inside, w.height_m / 2)).mat(f"w{k}")
        )
        coils[-1].maxh = 0.022
    air = occ.Box((0, 0, 0), (3 * top,) * 3) - steel - coils[0] - coils[1]
    whole = occ.Glue([air.mat("air"), steel, *coils])
    for face in whole.faces:
        at = face.center
        if min(at.x, at.y) < 1e-9 or max(at.x, at.y, at.z) > 3 * top - 1e-9:
            face.name = "wall"
    mesh = ng.Mesh(occ.OCCGeometry(whole).GenerateMesh(maxh=0.4, grading=0.5))
    mesh.Curve(3)
    return mesh
