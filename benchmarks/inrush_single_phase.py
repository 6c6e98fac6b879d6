"""The single-phase field twin on the E-core.

    python benchmarks/inrush_single_phase.py [speed] [accuracy] [2d]

Times are the process's CPU time on one thread.
"""

import resource
import sys
import time
import timeit
from itertools import pairwise
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import ampturn
from ampturn.circuit.energisation import Supply
from ampturn.studies.inrush import Inrush, run_inrush
from ampturn.studies.inrush.closing import closing_map
from ampturn.studies.inrush_paper import POINTS, REGIONS, paper_data_set, regions
from ampturn.surrogate.metrics import score
from ampturn.twin.inrush import build_inrush

DESIGN = ampturn.load_design("ecore")
UNITS = Path(__file__).parents[1] / "tests" / "data" / "solid"
DNN_WIDTHS = (4, 128, 64, 256, 512, 512, 128, 300)


def timed(call, *args, **options):
    start = time.process_time()
    return call(*args, **options), time.process_time() - start


def best_s(call) -> float:
    return min(timeit.repeat(call, number=100, repeat=15, timer=time.process_time)) / 100


def paper_network(outputs: int):
    """The paper's DNN and its inverse PCA. Untrained weights take as long as trained ones."""
    rng = np.random.default_rng(0)
    *hidden, last, pca = (
        (rng.normal(0, a**-0.5, (a, b)).astype(np.float32), np.zeros(b, np.float32))
        for a, b in pairwise((*DNN_WIDTHS, outputs))
    )
    assert sum(w.size + b.size for w, b in (*hidden, last)) == 524_140

    def predict(x):
        for weight, bias in hidden:
            x = np.maximum(x @ weight + bias, 0)
        return (x @ last[0] + last[1]) @ pca[0] + pca[1]

    return predict


def scores_by_region(found, true, region) -> None:
    for name in ("all", *REGIONS):
        own = (region == name) | (name == "all")
        figures = score(true[:, own].astype(float), found[:, own].astype(float))
        print(f"  {name:6}", *(f"{key} {value:.9g}" for key, value in figures.items()))


def speed() -> None:
    ampturn.Solver(DESIGN, "3d").tangent()  # imports
    twin, build_s = timed(ampturn.build_twin, DESIGN, "3d", energised="primary")
    inrush_s = timed(build_inrush, ampturn.Solver(DESIGN, "3d"), "primary")[1]
    print(f"build: {build_s:.2f} s, of which inrush {inrush_s:.2f} s; {twin.inrush.notes}")
    paper_data_set(twin)
    data, twin_s = timed(paper_data_set, twin)
    stepped, direct_s = timed(paper_data_set, twin, direct=True)
    print(
        f"data set: twin {twin_s:.3f} s, solver {direct_s:.1f} s: {direct_s / twin_s:.0f} times; "
        f"{direct_s / (twin_s + build_s):.1f} with the whole build"
    )
    print("the twin at the stepped solver's currents:")
    probe = twin.probe(data.points_m)
    found = np.linalg.norm(probe(stepped.currents), axis=2)
    scores_by_region(found, stepped.flux_density_t, data.region)

    current, features = {"primary": np.array([[0.3]])}, np.ones((1, 4), np.float32)
    ours = best_s(lambda: probe(current))
    print(f"snapshot of {POINTS} vectors: {ours * 1e6:.0f} us")
    for label, outputs in (("|B| alone", POINTS), ("vectors", 3 * POINTS)):
        theirs = best_s(lambda network=paper_network(outputs): network(features))  # noqa: B008
        print(f"  the paper's DNN, {label}: {theirs * 1e6:.0f} us, {theirs / ours:.1f} times")
    print(f"37 x 17 map: {timed(closing_map, twin, Supply(DESIGN, 'primary'))[1]:.3f} s")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10:.0f} MiB")


def accuracy() -> None:
    """Random flux linkages over the worst closing's range. The twin is given only the flux."""
    for design in (DESIGN, ampturn.load_design(UNITS / "round_shell.toml")):
        supply = Supply(design, design.terminals[-1].name if design != DESIGN else "primary")
        twin = ampturn.build_twin(design, "3d", energised=supply.side)
        linkage = (
            np.random.default_rng(7).uniform(-2.8, 2.8, (40, 1)) * supply.rated_flux_linkage_wb
        )
        points = twin.basis.survey_points(POINTS + 2)[:POINTS]
        idle = np.zeros((len(linkage), design.layout.coils))
        currents = twin.inrush.link(supply.legs, np.zeros((1, 1)), linkage, idle, None)[0]
        found = twin.probe(points)(design.layout.by_winding(currents @ supply.legs.T))
        states = np.array([twin.solver.solve_flux(supply.legs, row).state for row in linkage])
        true = twin.basis.sampler(points)(twin.solver.discretisation.field_coefficients(states))
        print(design.name, twin.inrush.notes)
        sizes = (np.linalg.norm(field, axis=2) for field in (found, true))
        scores_by_region(*sizes, regions(design, twin.basis, points))


def flat_against_solid() -> None:
    """The 2D model's peaks, as per cent above the 3D model's."""
    keys = "peak_current_a", "peak_hoop_stress_mpa", "peak_axial_force_kn", "peak_compression_kn"
    units = [(DESIGN, "primary")]
    units += [(UNITS / f"{name}.toml", "HV") for name in ("round_shell", "deep_shell", "two_limb")]
    for unit, side in [*units, ("31mva", "HV"), ("400mva", "HV")]:
        case = Inrush(side, 0, 0.8, 0.55)
        flat, solid = (run_inrush(unit, case, model=m, direct=True) for m in ("axisymmetric", "3d"))
        ours, theirs = (result.peaks.windings()[side] for result in (flat, solid))
        print(solid.design.name, *(f"{k} {100 * (ours[k] / theirs[k] - 1):+.1f}" for k in keys))


if __name__ == "__main__":
    parts = {"speed": speed, "accuracy": accuracy, "2d": flat_against_solid}
    with threadpool_limits(1):
        for part in sys.argv[1:] or parts:
            parts[part]()
