"""Records, fatigue, streaming and the ledger, beside `comtrade` and `rainflow`.

python benchmarks/records.py [reading] [fatigue] [stream] [ledger] [inrush]
"""

import resource
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import comtrade
import numpy as np
import rainflow
from threadpoolctl import threadpool_limits

from ampturn import build_twin, load_design
from ampturn.circuit.fault_case import FAULT_TYPES
from ampturn.mechanics.fatigue import SNCurve, fatigue_damage
from ampturn.records.reading import read_record
from ampturn.studies.batch import run_batch
from ampturn.studies.history import run_history
from ampturn.studies.monitor import Monitor
from ampturn.studies.replay import run_replay

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import recordings
from recordings import fault, in_memory, write_comtrade

RATE_HZ = 4800
DESIGN = load_design("400mva")
RANDOM = np.random.default_rng(0)


def best(job, repeats=3):
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = job()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def noisy(lines):
    """With noise of 0.2 % of the peak, which adds reversals."""
    return {s: i + 0.002 * np.abs(i).max() * RANDOM.normal(size=i.shape) for s, i in lines.items()}


def one_second(design=DESIGN, **options):
    """A fault of 6 cycles amid load."""
    before = round(design.frequency_hz) - 6
    times, lines, _ = fault(design, rate_hz=RATE_HZ, before=before, cycles=6, **options)
    return times[:RATE_HZ], noisy({side: i[:RATE_HZ] for side, i in lines.items()})


def reading(folder):
    for rows in (4800, 1_000_000):
        times = np.arange(rows) / RATE_HZ
        lines = {f"W{k}": RANDOM.normal(0, 1000, (rows, 3)) for k in range(4)}
        for kind in ("BINARY", "BINARY32", "FLOAT32"):
            path = write_comtrade(
                folder / "r.cfg",
                times,
                lines,
                kind,
                revision="2013",
                status=16,
                stamps=np.round(times * 1e6),
            )
            ours, _ = best(lambda path=path: read_record(path), 5)
            theirs = min(
                best(
                    lambda path=path, arrays=arrays: comtrade.load(
                        str(path), use_numpy_arrays=arrays
                    ),
                    2,
                )[0]
                for arrays in (False, True)
            )
            print(
                f"{kind}, {rows} rows of 12 channels: {ours * 1e3:.2f} ms; "
                f"comtrade {theirs * 1e3:.1f} ms; {theirs / ours:.1f} times"
            )


def fatigue(_):
    current = one_second()[1]["HV"]
    loads = build_twin(DESIGN, "planar").loads({"HV": current, "LV": -current * 675 / 405})
    stress, curve = np.ascontiguousarray(loads.flat[:, 0]), SNCurve()
    disks = stress.T.tolist()  # The package is fastest on lists; making them is not timed.

    def disk_by_disk():
        counted = (np.array(list(rainflow.extract_cycles(disk))) for disk in disks)
        return np.array([curve.damage_per_cycle(c[:, 0] / 2, c[:, 1]) @ c[:, 2] for c in counted])

    (ours, damage), (theirs, expected) = best(lambda: fatigue_damage(stress), 7), best(disk_by_disk)
    print(
        f"Fatigue of {stress.shape[1]} unlike disks, {len(stress)} samples: {ours * 1e3:.1f} ms; "
        f"rainflow {theirs * 1e3:.0f} ms; "
        f"{theirs / ours:.1f} times; largest difference {np.abs(damage / expected - 1).max():.1e}"
    )


def stream(_):
    two = [one_second(x_ohm=k, angle_deg=30.0 * k)[1] for k in range(12)]
    unit = load_design("63mva")
    three = [
        one_second(unit, x_ohm=k / 20, angle_deg=30.0 * k, type=FAULT_TYPES[k % 4])[1]
        for k in range(12)
    ]
    for design, seconds, model, block, length_s in (
        (DESIGN, two, "axisymmetric", 480, 3600),
        (DESIGN, two, "axisymmetric", 80, 300),
        (DESIGN, two, "planar", 480, 120),
        (unit, three, "axisymmetric", 480, 300),
    ):
        monitor, memory = Monitor(build_twin(design, model), list(seconds[0]), RATE_HZ), []
        start = time.perf_counter()
        for second in range(length_s):
            lines = seconds[second % len(seconds)]
            for k in range(0, RATE_HZ, block):
                monitor.push({side: i[k : k + block] for side, i in lines.items()})
            memory.append(resident_mib())
        assert monitor.damage["HV"].max() > 0
        print(
            f"Stream, {design.name}, {model}, blocks of {block}: "
            f"{length_s / (time.perf_counter() - start):.0f} times real time; "
            f"resident {memory[59]:.1f} MiB after 60 s, {memory[-1]:.1f} MiB after {length_s} s"
        )


def resident_mib():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def ledger(folder):
    """The second unit has conductor data, so each of its records gets every check."""
    for design, count in ((DESIGN, 1000), (load_design("6300kva"), 200)):
        twin, records = build_twin(design), folder / f"records-{count}"
        records.mkdir()
        base_ohm = design.voltage_v("LV") ** 2 / design.rating_va
        for k in range(count):
            times, lines = one_second(
                design,
                x_ohm=0.1 * base_ohm * k / count,
                angle_deg=k % 360,
                type=("three-phase", "line-to-line")[k % 2],
            )
            start = f"01/03/2024,{k // 60}:{k % 60:02}:00.0"
            frequency_hz = design.frequency_hz
            write_comtrade(
                records / f"{k}.cfg", times, lines, frequency_hz=frequency_hz, start=start
            )
        path = folder / f"ledger-{count}"
        seconds, _ = best(partial(run_batch, twin, [records], ledger=path), 1)
        reading_s, history = best(lambda path=path: run_history(path).to_json(), 1)
        print(
            f"Ledger, {design.name}: {history['event_count']} one-second records at "
            f"{count / seconds:.0f} a second, {path.stat().st_size / 2**20:.0f} MiB; "
            f"history in {reading_s:.2f} s"
        )


def inrush(_):
    """From nothing but a cached twin, as one command has it."""
    for name in ("6300kva", "31mva"):
        design = load_design(name)
        times, lines, _ = recordings.inrush(design, "HV", 30, (0.5, -0.25, -0.25), cycles=20)
        record = in_memory(times, {"HV": lines})
        for model in (None, "axisymmetric-return"):
            seconds, _ = best(partial(run_replay, design, record, model=model, tap=0), 2)
            print(f"Recorded inrush, {name}, {model or 'default'}: {seconds:.2f} s")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (reading, fatigue, stream, ledger, inrush)}
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        for name in sys.argv[1:] or jobs:
            jobs[name](Path(scratch))
