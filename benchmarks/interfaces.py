"""Each feature through the API, the command and the service, at a usual size and ten times it.

Twins are cached before the timing starts, and the service is called within this process.
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

import numpy as np
from fastapi.testclient import TestClient

import ampturn
from ampturn.design import design_path
from ampturn.service.app import create_app
from ampturn.service.unit import UnitInService
from ampturn.studies.batch import run_batch
from ampturn.studies.history import run_history
from ampturn.surrogate import train

AMPTURN = str(Path(sys.executable).with_name("ampturn"))
RNG = np.random.default_rng(0)


def seconds(job: Callable[[], object], repeats: int = 2) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def command(line: str, program: str = AMPTURN) -> Callable[[], object]:
    return lambda: subprocess.run([program, *line.split()], check=True, capture_output=True)


def write_design(scale: int) -> str:
    """The 400 MVA unit, with `scale` times the disks."""
    text = design_path("400mva").read_text().replace("spacer = 10", f"spacer = {10 / scale}")
    for key, value in (("disks", 100), ("disks", 105)):
        text = text.replace(f"{key} = {value}\n", f"{key} = {value * scale}\n")
    for height in (17.5, 13.6):
        text = text.replace(f"disk_height = {height}", f"disk_height = {height / scale}")
    Path(f"unit{scale}.toml").write_text(text)
    return f"unit{scale}.toml"


def write_records(folder: str, count: int, length_s: float) -> list[Path]:
    t, phase = np.arange(0, length_s, 1 / 4800)[:, None], 2 * np.pi / 3 * np.arange(3)
    wave = np.cos(phase) * np.exp(-t / 0.05) - np.cos(120 * np.pi * t - phase)
    paths = [Path(folder, f"{k}.csv") for k in range(count)]
    Path(folder).mkdir()
    for path in paths:
        amperes = RNG.uniform(2500, 3900) * wave + RNG.normal(0, 3, wave.shape)
        header = "time (s),HV IA (A),HV IB (A),HV IC (A)"
        np.savetxt(path, np.hstack([t, amperes]), "%.6f", ",", header=header, comments="")
    return paths


def service(unit: str, route: str, files: list[Path] | None = None) -> Callable[[], object]:
    served = UnitInService(unit, Path(tempfile.mkdtemp(dir="."), "t"))
    client = TestClient(create_app([served]), "http://127.0.0.1", client=("127.0.0.1", 1))
    if files is None:
        return lambda: client.get(f"/api/units/t/{route}").raise_for_status()
    upload = [("files", (path.name, path.read_bytes())) for path in files]
    return lambda: client.post(f"/api/units/t/{route}", files=upload).raise_for_status()


def jobs(scale: int) -> dict[str, tuple]:
    """For each feature: how often it may be repeated, then its API, command and service calls."""
    unit, cycles, hv = write_design(scale), 10 * scale, {"HV": [1, 2, 3]}
    long, many = write_records(f"long{scale}", 1, scale), write_records(f"many{scale}", cycles, 0.5)
    twin = ampturn.build_twin(ampturn.load_design("400mva"))
    lv = RNG.normal(0, 3000, (10_000 * scale, 3))
    points = RNG.uniform([0.5, 0, -1.4], [1.2, 0.1, 1.4], (10_000 * scale, 3)) * [0.7, 1, 1] + [
        0.2,
        0,
        0,
    ]
    x = RNG.random((100 * scale, 3))
    y = np.sin(x @ RNG.normal(size=(3, 1000)))
    np.savez(f"data{scale}.npz", inputs=x, outputs=y)
    closing = ampturn.Inrush("primary", 0, 0.6, cycles=cycles)
    return {
        "Fault, by disks (615)": (
            2,
            lambda: ampturn.run_fault(unit, ampturn.Fault("LV")),
            command(f"fault {unit} --side LV"),
            service(unit, "fault?side=LV"),
        ),
        "Fault, by cycles (10)": (
            2,
            lambda: ampturn.run_fault(twin, ampturn.Fault("LV", cycles=cycles)),
            command(f"fault 400mva --side LV --cycles {cycles}"),
        ),
        "Assess, by disks (615)": (1, lambda: ampturn.assess(unit), command(f"assess {unit}")),
        "Loads, by samples (10,000)": (2, lambda: twin.loads({"LV": lv, "HV": -0.6 * lv})),
        "Probe set-up, by points (10,000)": (2, lambda: twin.probe(points)),
        "Inrush, by cycles (10)": (
            2,
            lambda: ampturn.run_inrush("ecore", closing),
            command(
                f"inrush ecore --side primary --angle-deg 0 --residual-flux 0.6 --cycles {cycles}"
            ),
            *[service("ecore", "inrush?side=primary&angle_deg=0")] * (scale == 1),
        ),
        "Replay, by seconds (1)": (
            2,
            lambda: ampturn.run_replay("400mva", long[0], hv),
            command(f"replay 400mva {long[0]} --channels HV=1,2,3"),
        ),
        "Ledger, by records (10)": (
            1,
            lambda: run_batch("400mva", many, hv, ledger=f"api{scale}.ledger"),
            command(f"replay 400mva many{scale} --channels HV=1,2,3 --ledger cli{scale}.ledger"),
            service("400mva", "records", many),
        ),
        "History, by records (10)": (
            2,
            lambda: run_history(f"api{scale}.ledger").to_json(),
            command(f"history cli{scale}.ledger"),
        ),
        "Train `gp`, by cases (100)": (
            1,
            lambda: train(x, y, "gp"),
            command(f"train data{scale}.npz -o model{scale}.twin --family gp"),
        ),
        "Predict, by cases (100)": (
            2,
            lambda: ampturn.load_surrogate(f"model{scale}.twin").predict(x),
            command(f"predict model{scale}.twin data{scale}.npz -o out.npz"),
        ),
    }


def start_up() -> None:
    command("build 400mva -o unit.twin")()
    numpy_s = seconds(command("-c __import__('numpy')", sys.executable), 9)
    for line in ("--help", "fault unit.twin --side LV"):
        took = seconds(command(line), 9)
        print(f"ampturn {line}: {took:.3f} s, {took / numpy_s:.1f} times NumPy's import")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["AMPTURN_CACHE"] = folder
        start_up()
        usual, large = jobs(1), jobs(10)
        print("| Feature (usual size) | API, s | Command, s | Service, s |")
        for name, (repeats, *calls) in usual.items():
            cells = [[seconds(call, repeats) for call in run] for run in (calls, large[name][1:])]
            pairs = [" → ".join(f"{run[k]:.3g}" for run in cells if k < len(run)) for k in range(3)]
            print(f"| {name} | {' | '.join(pairs)} |", flush=True)
