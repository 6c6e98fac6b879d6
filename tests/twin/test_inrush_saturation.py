"""The three-phase twin. The planar model stands in for 3D: its three limbs are coupled too."""

import os
import signal
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from design_texts import unit
from inrush_units import three_limb, three_phase_twin

from ampturn import OutsideDomainWarning, Solver, load_twin
from ampturn.circuit.energisation import Closing, Supply, energise
from ampturn.twin.inrush import build_inrush, learning, sampling
from ampturn.twin.inrush.learning import Rounds
from ampturn.twin.inrush.stepping import Stepper

STORED = Path(__file__).parents[1] / "data" / "stored"


def planar():
    return Solver(three_limb("YNd1"), "planar", refinement=0.4)


@pytest.fixture
def short_plan(monkeypatch):
    monkeypatch.setattr(learning, "COUPLED", Rounds((6, 6), (3, 4), 2, 4))


def peaks(stepper, supply, closing):
    run = energise(stepper, supply, closing, 0.7).waveforms(8)
    loads = np.abs(stepper.mean_loads(run)).max(axis=(0, 2))
    return [np.abs(run.coil_currents_a).max(), *loads]


@pytest.mark.slow
def test_coupled_limbs_are_learned_from_a_few_solves(monkeypatch):
    monkeypatch.setattr(learning, "COUPLED", Rounds((20, 20, 12), (8, 12, 16), 12, 4))
    solver = planar()
    twin, supply = build_inrush(solver, "HV"), Supply(solver.design, "HV")
    closing = Closing(25, (0.6, -0.1, -0.5))
    found, true = (peaks(Stepper(solver, regime), supply, closing) for regime in (twin, None))
    assert found == pytest.approx(true, rel=0.01)

    flux = np.random.default_rng(0).normal(0, 2, (200, 6))
    drive, hessian = twin.energy.derivatives(twin.energy.settle(flux))
    assert np.linalg.eigvalsh(hessian).min() > 0
    mirror = [2, 1, 0, 5, 4, 3]
    turned = twin.energy.derivatives(twin.energy.settle(-flux[:, mirror]))[0]
    assert turned[:, mirror] == pytest.approx(-drive[:, :6], abs=1e-6)
    leakage = twin.legs.stiffness(solver.tangent().inductance_h)
    assert twin.energy.derivatives(np.zeros((1, 18)))[1][0, :6, :6] == pytest.approx(
        leakage, abs=1e-4
    )


@pytest.mark.filterwarnings("error::ampturn.errors.OutsideDomainWarning")
def test_loads_follow_from_currents_alone(tmp_path):
    three_phase_twin().save(tmp_path / "unit.twin")
    twin = load_twin(tmp_path / "unit.twin")
    currents = {
        "HV": [[2500.0, -300, -900], [0, 1200, 0], [-2000, 200, 260]],
        "LV": [[-1500.0, -1500, -1500], [0, 0, 0], [900, -300, -500]],
    }
    found, true = (m.loads(currents).flat for m in (twin, twin.solver))
    assert (np.abs(found - true).max(axis=2) < 0.01 * np.abs(true).max(axis=2)).all()
    with pytest.warns(OutsideDomainWarning):
        assert twin.loads({"HV": [[5e4, 0, 0]]}).solved_samples == 1


def test_windings_in_series_must_carry_one_current(monkeypatch):
    monkeypatch.setattr(learning, "INDEPENDENT", Rounds((8, 6), (5, 8), 6, 3))
    design = unit(
        "YNa0", {"common": 200, "series": 200}, {"HV": ["common", "series"], "LV": ["common"]}
    )
    solver = Solver(design, "axisymmetric-return", refinement=0.4)
    twin, supply, closing = build_inrush(solver, "HV"), Supply(design, "HV"), Closing(0, (0.5,))
    found, true = (peaks(Stepper(solver, regime), supply, closing) for regime in (twin, None))
    assert found == pytest.approx(true, rel=0.01)
    assert twin.covers(np.array([[2e3, 0, 0, 2e3, 0, 0], [2e3, 0, 0, -2e3, 0, 0]])).tolist() == [
        True,
        False,
    ]


def test_an_interrupted_build_resumes(short_plan, tmp_path, monkeypatch):
    solved, solve = [], sampling.solve

    def counted(solver, job):
        solved.append(job)
        if len(solved) == 10:
            raise KeyboardInterrupt
        return solve(solver, job)

    whole = build_inrush(planar(), "HV")
    monkeypatch.setattr(sampling, "solve", counted)
    with pytest.raises(KeyboardInterrupt):
        build_inrush(planar(), "HV", checkpoint=tmp_path)
    next(tmp_path.iterdir()).write_bytes(b"PK\x03\x04 damaged")
    resumed = build_inrush(planar(), "HV", checkpoint=tmp_path)
    assert len(solved) == 10 + (16 - 9) + 1
    assert np.array_equal(resumed.modes.load_per_ampere, whole.modes.load_per_ampere)


@pytest.mark.slow
def test_killing_a_dask_worker_changes_nothing(short_plan, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=2, **options) as cluster:
        victim, done_when_killed = cluster.workers[0].pid, []

        def kill():
            deadline = time.monotonic() + 120
            while not any(tmp_path.glob("*.solve")) and time.monotonic() < deadline:
                time.sleep(0.005)
            os.kill(victim, signal.SIGTERM)
            done_when_killed.append(len(list(tmp_path.glob("*.solve"))))

        killer = threading.Thread(target=kill)
        killer.start()
        hurt = build_inrush(
            planar(), "HV", scheduler=cluster.scheduler_address, checkpoint=tmp_path
        )
        killer.join()
        assert 0 < done_when_killed[0] < 16
        whole = build_inrush(planar(), "HV", scheduler=cluster.scheduler_address)
        assert cluster.workers[0].pid != victim
    assert np.array_equal(hurt.modes.load_per_ampere, whole.modes.load_per_ampere)
    assert np.array_equal(hurt.energy.directions, whole.energy.directions)


def test_stored_samples_still_open():
    assert sampling.read_sample(STORED / "inrush-1.solve").inductance_h.shape == (2, 2)
    twin = load_twin(STORED / "inrush-1.twin")
    currents = {"primary": [[0.4], [3.0]], "secondary": [[0.0], [-0.2]]}
    found, true = (m.flux_linkage(currents)["primary"] for m in (twin, twin.solver))
    assert found == pytest.approx(true, rel=0.01)
