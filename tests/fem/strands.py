"""Eddy loss by a time-harmonic model that meshes every strand, in plain NGSolve.

The unknown is u = r·A between ideal walls. A strand with the loop voltage 2π·U carries
J = σ·(U − jωu)/r, and each U is found so that its strand carries its own current.
"""

import math

import ngsolve as ng
import numpy as np
from netgen import occ

MU0 = 4e-7 * math.pi


def strand_losses_w(window, strands, currents_a, resistivity, hertz):
    """`window` and each strand are (r, z, width, height). The RMS currents sum to zero."""
    faces = [occ.MoveTo(r, z).Rectangle(width, height).Face() for r, z, width, height in strands]
    for k, face in enumerate(faces):
        face.name, face.maxh = f"s{k}", min(strands[k][2:])
    air = occ.MoveTo(*window[:2]).Rectangle(*window[2:]).Face() - occ.Glue(faces)
    mesh = ng.Mesh(occ.OCCGeometry(occ.Glue([air, *faces]), dim=2).GenerateMesh(maxh=0.01))
    space = ng.H1(mesh, order=3, complex=True)
    (u, v), omega, sigma = space.TnT(), 2 * math.pi * hertz, 1 / resistivity
    form = ng.grad(u) * ng.grad(v) / (
        MU0 * ng.x
    ) * ng.dx + 1j * omega * sigma * u * v / ng.x * ng.dx("s.*")
    inverse = ng.BilinearForm(form, symmetric=True).Assemble().mat.Inverse(inverse="sparsecholesky")

    loads, fields = [], []
    for k in range(len(strands)):
        load = ng.LinearForm(sigma * v / ng.x * ng.dx(f"s{k}")).Assemble().vec
        loads.append(load.FV().NumPy().copy())
        fields.append((inverse * load).Evaluate().FV().NumPy().copy())
    conductance = np.array([sigma * h * math.log1p(w / r) for r, _, w, h in strands])
    admittance = np.diag(conductance) - 1j * omega * np.array(loads) @ np.array(fields).T
    # A common flux changes every U alike and no current, so the first U may be zero.
    voltages = np.append(0, np.linalg.solve(admittance[1:, 1:], currents_a[1:]))
    flux = ng.GridFunction(space)
    flux.vec.FV().NumPy()[:] = voltages @ np.array(fields)

    def loss_w(k):
        density = sigma * ng.Norm(ng.CF(complex(voltages[k])) - 1j * omega * flux) ** 2 / ng.x
        return 2 * math.pi * ng.Integrate(density, mesh, order=8, definedon=mesh.Materials(f"s{k}"))

    dc_w = 2 * math.pi * np.square(currents_a) / conductance
    return np.array([loss_w(k) for k in range(len(strands))]).real, dc_w
