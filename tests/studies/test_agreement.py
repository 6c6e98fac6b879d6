"""The studies agree with each other and with the solver, on random units.

The first six seeds are one unit of each construction.
"""

from functools import cache

from importlib.util import find_spec

import numpy as np
import pytest
from plain_peaks import KEYS, assert_same_peaks
from random_units import random_unit
from recordings import in_memory

from ampturn import Fault, run_fault
from ampturn.circuit.fault import FaultCurrents
from ampturn.circuit.fault_set import bolted_faults
from ampturn.fem.models import SOLID
from ampturn.loads.instants import Instants
from ampturn.studies.assess import assess
from ampturn.studies.monitor import Monitor
from ampturn.studies.replay import run_replay
from ampturn.studies.unit import twin_for

pytestmark = pytest.mark.filterwarnings("error::ampturn.errors.OutsideDomainWarning")


def seeds(quick, slow):
    return [*range(quick), *(pytest.param(k, marks=pytest.mark.slow) for k in range(quick, slow))]


unit = cache(random_unit)


def some_faults(twin, count, seed):
    """Bolted faults of any side, type, phase and feed that the twin's model can carry."""
    faults = bolted_faults(twin.design, twin.winding_inductance_h, Fault("", cycles=2))
    carried = [f for f in faults if f.is_balanced or not twin.solver.traits.independent_limbs]
    return [carried[k] for k in np.random.default_rng(seed).permutation(len(carried))[:count]]


def sizes(peaks):
    supports = peaks["support_force_kn"]
    return {key: abs(peaks[key]) for key in (*KEYS, "end_thrust_kn")} | supports


@pytest.mark.parametrize("seed", seeds(6, 12))
def test_assess_is_never_below_fault(seed):
    """With no misalignment, so that nothing but the search itself lifts the assessment."""
    design, rng = unit(seed), np.random.default_rng(seed)
    envelope = assess(design, axial_tolerance_m=0, inrush=False).windings
    for each in some_faults(twin_for(design, "axisymmetric"), 4, seed):
        tap = int(rng.choice(design.tap_positions))
        for name, peaks in run_fault(design, each.fault, tap=tap).peaks.windings().items():
            most = sizes(envelope[name])
            for key, size in sizes(peaks).items():
                scale = most["peak_compression_kn"] if key not in KEYS else most[key]
                assert size <= most[key] + 1e-3 * scale, (each.fault, tap, name, key)


@pytest.mark.parametrize("seed", seeds(6, 18))
def test_a_fault_its_record_and_its_stream_agree(seed):
    design = unit(seed)
    twin, rate_hz = twin_for(design, "axisymmetric"), 96 * design.frequency_hz
    for each in some_faults(twin, 3, seed):
        study = run_fault(twin, each.fault, tap=0, every_phase=False)
        times = np.arange(-96, 2 * 96) / rate_hz
        lines = {t.name: study.currents.line_currents(t.name, times) for t in design.terminals}
        stream = Monitor(twin, list(lines), rate_hz, tap=0)
        stream.push(lines)
        record = run_replay(twin, in_memory(times - times[0], lines), tap=0).effect

        assert record.event.kind == "through-fault", each.fault
        assert [alarm.kind for alarm in stream.alarms if alarm.kind != "stress"] == [], each.fault
        for found in (stream.peaks, record.peaks):
            assert_same_peaks(found.windings(), study.peaks.windings())
            assert found.solved_samples == 0


@pytest.mark.parametrize(
    ("model", "seed"),
    [
        *(("axisymmetric", seed) for seed in range(6)),
        *(("planar", seed) for seed in (0, 2)),
        *(pytest.param("axisymmetric", seed, marks=pytest.mark.slow) for seed in range(6, 18)),
        *(pytest.param("planar", seed, marks=pytest.mark.slow) for seed in (1, 3, 4, 9)),
        *(pytest.param("3d", seed, marks=pytest.mark.slow) for seed in (0, 2)),
    ],
)
def test_the_twin_answers_every_bolted_fault_as_the_solver_does(model, seed):
    if model == "3d" and not find_spec("ngsolve"):
        pytest.skip("the 3d model needs NGSolve")
    design, rng = unit(seed), np.random.default_rng(seed)
    tap = int(rng.choice(design.tap_positions))
    twin = twin_for(design, model, tap, refinement=0.5 if model == "3d" else 1)
    faults = some_faults(twin, 1000, seed)
    for each in faults:
        timed = FaultCurrents(twin.design, twin.winding_inductance_h, each.fault)
        assert twin.covers(timed.winding_currents(timed.times_s(12))).all(), each.fault

    crests = Instants.of(faults).strongest(step=0.05, share=1).currents_a
    chosen = rng.permutation(crests)[: 12 if model == "axisymmetric" else 4]
    currents = twin.layout.by_winding(chosen)
    ours, truth = (each.loads(currents).flat for each in (twin, twin.solver))
    assert (np.abs(ours - truth).max(axis=2) / np.abs(truth).max(axis=2)).max() < 0.005
