"""The three-phase saturation twin against direct stepping.

    python benchmarks/inrush_three_phase.py UNIT FOLDER [--workers N] [--closings N] [--cycles N]

The build is timed by the clock, and runs by CPU time on one thread. FOLDER keeps the twin and its
solves, so only a first call times the build. The direct ten-cycle time is extended from runs of
one cycle and of `--cycles`; 0 leaves it out.
"""

import argparse
import resource
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import ampturn
from ampturn.studies.inrush import Inrush, run_inrush
from ampturn.surrogate import train
from ampturn.twin.inrush.sampling import read_sample

SIDE = "HV"
KEYS = "peak_current_a", "peak_hoop_stress_mpa", "peak_axial_force_kn"


def built(unit: str, folder: Path, workers: int):
    if not (folder / "unit.twin").exists():
        clock, cpu = time.perf_counter(), time.process_time()
        design = ampturn.load_design(unit)
        twin = ampturn.build_twin(design, "3d", energised=SIDE, workers=workers, checkpoint=folder)
        print(
            f"build on {workers} workers: {time.perf_counter() - clock:.0f} s; this process "
            f"{time.process_time() - cpu:.0f} s of CPU and "
            f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10:.0f} MiB"
        )
        twin.save(folder / "unit.twin")
    twin = ampturn.load_twin(folder / "unit.twin")
    print(twin.inrush.notes, twin.inrush.errors_pct)
    return twin


def closings(count: int) -> list[Inrush]:
    """Any angle and residual flux; every third has a late pole, and every other a weak source."""
    rng, cases = np.random.default_rng(2027), []
    for k in range(count):
        flux = rng.normal(size=3)
        flux -= flux.mean()
        flux *= rng.uniform(0.3, 0.8) / np.abs(flux).max()
        delays = rng.permutation([0, 0, rng.uniform(0, 0.003)]) if k % 3 == 2 else None
        cycles = 1 if delays is None else 1.2
        cases.append(Inrush(SIDE, rng.uniform(0, 360), flux, cycles, delays, x_ohm=5.0 * (k % 2)))
    return cases


def plain_networks(twin, folder: Path):
    """The stress paper's network on the twin's solves and their negatives, for each of two maps."""
    solves = [read_sample(path) for path in sorted(folder.glob("*.solve"))]
    currents = np.array([s.currents_a for s in solves])
    linkage = np.array([s.flux_linkage_wb for s in solves])
    loads = twin.solver.load_per_ampere(np.array([s.state for s in solves])).mean(axis=1)
    loads = (loads * currents[:, None, twin.layout.disk_coil]).reshape(len(solves), -1)
    both, groups = np.vstack([currents, -currents]), np.tile(np.arange(len(solves)), 2)
    return (
        train(np.vstack([linkage, -linkage]), both, "ann", groups=groups),
        train(both, np.vstack([loads, loads]), "ann", groups=groups),
    )


def figures(layout, currents, hoop, axial) -> np.ndarray:
    """The energised winding's peak current, hoop stress and axial force."""
    parts = layout.by_winding(currents), layout.by_disk(hoop), layout.by_disk(axial)
    return np.array([np.abs(part[SIDE]).max() for part in parts])


def accuracy(twin, folder: Path, count: int) -> None:
    """The plain network is given the direct run's exact flux and currents, which flatters it."""
    to_currents, to_loads = plain_networks(twin, folder)
    errors = []
    for case in closings(count):
        ours, direct = (run_inrush(twin, case, direct=flag) for flag in (False, True))
        assert ours.peaks.solved_samples == 0
        found, true = (
            np.abs([result.peaks.windings()[SIDE][key] for key in KEYS]) * [1, 1e6, 1e3]
            for result in (ours, direct)
        )
        run = direct.waveforms
        loads = np.split(to_loads.evaluate(run.coil_currents_a), 2, axis=1)
        plain = figures(twin.layout, to_currents.evaluate(run.coil_linkage_wb), *loads)
        errors.append(100 * (np.array([found, plain]) / true - 1))
        size = true[0] / direct.run.supply.rated_current_a
        print(
            f"{size:5.2f} pu: twin {errors[-1][0].round(2)}, network {errors[-1][1].round(1)} %",
            flush=True,
        )
    for name, summary in (("worst", np.max), ("median", np.median)):
        print(name, "current, hoop, axial:", summary(np.abs(errors), axis=0).round(2).tolist())


def speed(twin, cycles: float) -> None:
    def seconds(cycles: float, direct: bool) -> float:
        start = time.process_time()
        run_inrush(twin, Inrush(SIDE, 0, 0.8, cycles), direct=direct)
        return time.process_time() - start

    ours, first = min(seconds(10, False) for _ in range(5)), seconds(1, True)
    direct = first + (seconds(cycles, True) - first) * 9 / (cycles - 1)
    print(f"ten cycles: twin {ours:.3f} s, direct {direct:.0f} s: {direct / ours:.0f} times")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("unit")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--closings", type=int, default=10)
    parser.add_argument("--cycles", type=float, default=10)
    options = parser.parse_args()
    with threadpool_limits(1):
        twin = built(options.unit, options.folder, options.workers)
        if options.cycles > 1:
            speed(twin, options.cycles)
        if options.closings:
            accuracy(twin, options.folder, options.closings)
