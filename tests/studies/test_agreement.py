"""The studies agree with each other and with the solver, on random units.

The first six seeds are one unit of each of `random_units`; a name stands for a rebuilt one.
"""

from functools import cache
from importlib.util import find_spec

import numpy as np
import pytest
from plain_peaks import KEYS, assert_same_peaks
from random_constructions import REBUILT, random_construction
from random_units import random_unit
from recordings import in_memory

from ampturn import Fault, run_fault
from ampturn.circuit.fault import FaultCurrents
from ampturn.circuit.fault_set import bolted_faults
from ampturn.loads.instants import Instants
from ampturn.studies.assess import assess
from ampturn.studies.monitor import Monitor
from ampturn.studies.replay import run_replay
from ampturn.studies.unit import twin_for

pytestmark = pytest.mark.filterwarnings("error::ampturn.errors.OutsideDomainWarning")


def seeds(quick, slow):
    """With the name of a construction, or None for a plain unit."""
    later = [*((None, k) for k in range(quick, slow)), *((name, 1) for name in REBUILT)]
    first = [*((None, k) for k in range(quick)), *((name, 0) for name in REBUILT)]
    return [*first, *(pytest.param(*each, marks=pytest.mark.slow) for each in later)]


@cache
def unit(name, seed):
    return random_construction(name, seed) if name else random_unit(seed)


def some_faults(twin, count, seed):
    """Bolted faults of any side, type, phase and feed that the twin's model can carry."""
    faults = bolted_faults(twin.design, twin.winding_inductance_h, Fault("", cycles=2))
    carried = [f for f in faults if f.is_balanced or not twin.solver.traits.independent_limbs]
    return [carried[k] for k in np.random.default_rng(seed).permutation(len(carried))[:count]]


def sizes(peaks):
    supports = peaks["support_force_kn"]
    return {key: abs(peaks[key]) for key in (*KEYS, "end_thrust_kn")} | supports


@pytest.mark.parametrize(("kind", "seed"), seeds(2, 12))
def test_assess_is_never_below_fault(kind, seed):
    """With no misalignment, so that nothing but the search itself lifts the assessment."""
    design, rng = unit(kind, seed), np.random.default_rng(seed)
    envelope = assess(design, axial_tolerance_m=0, inrush=False).windings
    for each in some_faults(twin_for(design, "axisymmetric"), 4, seed):
        tap = design.tap_positions[rng.integers(len(design.tap_positions))]
        for name, peaks in run_fault(design, each.fault, tap=tap).peaks.windings().items():
            most = sizes(envelope[name])
            for key, size in sizes(peaks).items():
                scale = most["peak_compression_kn"] if key not in KEYS else most[key]
                assert size <= most[key] + 1e-3 * scale, (each.fault, tap, name, key)


@pytest.mark.parametrize(("kind", "seed"), seeds(6, 18))
def test_a_fault_its_record_and_its_stream_agree(kind, seed):
    design = unit(kind, seed)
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
    ("kind", "seed", "model"),
    [
        *((None, seed, "axisymmetric") for seed in range(6)),
        *((name, 0, "axisymmetric") for name in REBUILT),
        *((None, seed, "planar") for seed in (0, 2)),
        *(
            pytest.param(*each, marks=pytest.mark.slow)
            for each in [
                *((None, seed, "axisymmetric") for seed in range(6, 18)),
                *((name, 1, "axisymmetric") for name in REBUILT),
                *((None, seed, "planar") for seed in (1, 3, 4, 9)),
                *((name, 0, "planar") for name in ("centre entry", "zigzag", "oval")),
                *((None, seed, "3d") for seed in (0, 2)),
                ("centre entry", 0, "3d"),
            ]
        ),
    ],
)
def test_the_twin_answers_every_bolted_fault_as_the_solver_does(kind, seed, model):
    if model == "3d" and not find_spec("ngsolve"):
        pytest.skip("the 3d model needs NGSolve")
    design, rng = unit(kind, seed), np.random.default_rng(seed)
    tap = design.tap_positions[rng.integers(len(design.tap_positions))]
    twin = twin_for(design, model, tap, refinement=0.5 if model == "3d" else 1)
    faults = some_faults(twin, 1000, seed)
    for each in faults:
        timed = FaultCurrents(twin.design, twin.winding_inductance_h, each.fault)
        assert twin.covers(timed.winding_currents(timed.times_s(12))).all(), each.fault

    crests = Instants.of(faults).strongest(step=0.05, share=1).currents_a
    chosen = rng.permutation(crests)[: 12 if model == "axisymmetric" else 4]
    currents = twin.layout.unstack(chosen)
    ours, truth = (each.loads(currents).flat for each in (twin, twin.solver))
    assert (np.abs(ours - truth).max(axis=2) / np.abs(truth).max(axis=2)).max() < 0.005
