"""The through-fault twin against the solver, and its file and cache."""

import tracemalloc
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from plain_peaks import flat
from units import THREE_WINDINGS, unseen

from ampturn import Fault, InputError, OutsideDomainWarning, build_twin, load_design, load_twin
from ampturn.circuit.fault import FaultCurrents
from ampturn.design import parse_design
from ampturn.loads.case import Case
from ampturn.loads.envelope import Envelope
from ampturn.loads.evaluator import Evaluator
from ampturn.twin import cache

pytestmark = pytest.mark.filterwarnings("error::ampturn.errors.OutsideDomainWarning")

LV = np.array([[13600.0, -6800, -6800], [100, 4000, -9000]])
BALANCED = {"LV": LV, "HV": -0.6 * LV}


@pytest.fixture(scope="module")
def twin():
    return build_twin(load_design("400mva"), "planar")


def assert_close(ours, truth, share):
    assert (np.abs(ours - truth).max(axis=-1) <= share * np.abs(truth).max(axis=-1)).all()


@pytest.mark.parametrize("x_ohm", [15, 47, 80])
def test_mape_in_each_cell_of_the_stress_papers_table_9(twin, x_ohm):
    fault = Fault("LV", loop_r_ohm=1, loop_x_ohm=x_ohm, angle_deg=0, cycles=50, load_pu=1)
    run = FaultCurrents(twin.design, twin.winding_inductance_h, fault)
    times, read = run.paper_times_s()
    currents = run.winding_currents(times)
    ours, truth = (model.loads(currents).hoop_stress_pa for model in (twin, twin.solver))
    for phase in range(3):
        for name, disks in (("LV", slice(47, 51)), ("HV", slice(48, 51))):
            a, b = (stress[name][read == phase, phase, disks] for stress in (ours, truth))
            assert 100 * np.abs(a / b - 1).mean() <= 0.05


@pytest.mark.parametrize("design", [unseen("small"), unseen("large"), load_design("63mva")])
@pytest.mark.parametrize("model", ["axisymmetric", "planar"])
def test_twin_holds_to_the_edge_of_its_domain(design, model):
    twin = build_twin(design, model)
    cases = twin.regimes[0].faults.draw(8, np.random.default_rng(99))
    currents = design.layout.by_winding(cases)
    assert_close(twin.loads(currents).flat, twin.solver.loads(currents).flat, 0.003)
    assert max(twin.regimes[0].errors_pct.values()) < 0.3


def test_a_fault_that_saturates_the_limb_stays_with_the_twin(tmp_path):
    design = load_design("10mva")
    build_twin(design).save(tmp_path / "unit.twin")
    twin = load_twin(tmp_path / "unit.twin")
    lv = np.array([[31500.0, -21000, 0], [-500, 28000, -30000]])
    currents = {"LV": lv, "HV": -lv * 85 / 407}
    truth = twin.solver.loads(currents).flat
    assert_close(twin.loads(currents).flat, truth, 0.002)
    unsaturated = twin.regimes[0].quadratic_form(twin.layout)(twin.layout.stack(currents))
    with pytest.raises(AssertionError):
        assert_close(unsaturated, truth, 0.004)


def test_one_instant_equals_its_row_of_a_batch(twin):
    one = twin.loads({name: i[1:].astype(np.float32) for name, i in BALANCED.items()})
    assert_close(one.flat, twin.loads(BALANCED).flat[1:], 1e-5)
    assert one.hoop_stress_pa["HV"].shape == (1, 3, 105)


@pytest.mark.parametrize("hv", [-0.599 * LV[:1], 0 * LV[:1]])
def test_unbalanced_currents_go_to_the_solver(twin, hv):
    currents = {"LV": LV[:1], "HV": hv}
    with pytest.warns(OutsideDomainWarning, match="1 of 1 samples"):
        loads = twin.loads(currents)
    assert loads.solved_samples == 1
    assert_close(loads.flat, twin.solver.loads(currents).flat, 1e-6)


def test_only_the_samples_outside_go_to_the_solver(twin):
    currents = {name: i * [[10], [1]] for name, i in BALANCED.items()}
    assert twin.covers(currents).tolist() == [False, True]
    with pytest.warns(OutsideDomainWarning, match="1 of 2 samples"):
        loads = twin.loads(currents)
    for ours, truth in zip(loads.cuts, twin.solver.loads(currents).cuts, strict=True):
        assert_close(ours.flat, truth.flat, 1e-3)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_one_instant_that_is_not_finite_is_refused(twin, bad):
    with pytest.raises(InputError, match="finite"), np.errstate(all="ignore"):
        twin.loads({"LV": np.array([[bad, 0, 0]]), "HV": np.zeros((1, 3))})


def test_no_samples_give_no_loads(twin):
    for model in (twin, twin.solver):
        assert model.loads({"LV": np.empty((0, 3))}).axial_force_n["HV"].shape == (0, 3, 105)


def test_field_in_air_is_the_twins_and_in_steel_the_solvers(twin):
    air, steel = [[0.68, 0, 0.3], [-1.1, 0, 1.3]], [[0.1, 0, 0.2]]
    np.testing.assert_allclose(
        twin.probe(air)(BALANCED), twin.solver.probe(air)(BALANCED), atol=2e-3
    )
    with pytest.warns(OutsideDomainWarning, match="no field in steel"):
        field = twin.probe(steel)(BALANCED)
    np.testing.assert_allclose(field, twin.solver.probe(steel)(BALANCED), atol=1e-6)


def test_a_saved_twin_answers_the_same(twin, tmp_path):
    twin.save(tmp_path / "unit.twin")
    opened = load_twin(tmp_path / "unit.twin")
    assert opened.design == twin.design
    assert opened.accuracy == twin.accuracy
    np.testing.assert_array_equal(opened.loads(BALANCED).flat, twin.loads(BALANCED).flat)
    np.testing.assert_array_equal(*(t.probe([[0.68, 0, 1]])(BALANCED) for t in (opened, twin)))


def test_a_twin_of_format_1_with_a_limb_table_still_opens():
    twin = load_twin(Path(__file__).parents[1] / "data" / "stored" / "limb-table-1.twin")
    bolted, far = ({"LV": [[amperes]], "HV": [[-amperes / 10]]} for amperes in (8000.0, 12900.0))
    assert_close(twin.loads(bolted).flat, twin.solver.loads(bolted).flat, 0.001)
    with warnings.catch_warnings(action="ignore", category=OutsideDomainWarning):
        assert_close(twin.loads(far).flat, twin.solver.loads(far).flat, 0.001)


def test_a_twin_of_format_1_still_opens():
    twin = load_twin(Path(__file__).parents[1] / "data" / "stored" / "fault-1.twin")
    currents = {"primary": [[2.0]], "secondary": [[-2.0]]}
    assert_close(twin.loads(currents).flat, twin.solver.loads(currents).flat, 0.005)
    field = [model.probe([[0.02, 0, 0.01]])(currents) for model in (twin, twin.solver)]
    assert_close(*field, 0.005)


def test_a_damaged_twin_is_refused_or_unharmed(twin, tmp_path):
    path, rng = tmp_path / "unit.twin", np.random.default_rng(0)
    twin.save(path)
    whole, refused = path.read_bytes(), 0
    for at in [*rng.integers(0, len(whole), 15), *rng.integers(len(whole) - 3000, len(whole), 15)]:
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        try:
            np.testing.assert_array_equal(
                load_twin(path).loads(BALANCED).flat, twin.loads(BALANCED).flat
            )
        except InputError:
            refused += 1
    assert refused >= 15


def test_cache_builds_once_and_again_when_anything_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("AMPTURN_CACHE", str(tmp_path))
    builds = []
    monkeypatch.setattr(
        cache, "build_twin", lambda *a, **k: builds.append(a) or build_twin(*a, **k)
    )
    design = load_design("ecore")
    softer = replace(design.core.steel, h_a_per_m=tuple(2 * h for h in design.core.steel.h_a_per_m))
    cache.cached_twin(design, "axisymmetric")
    cache.cached_twin(load_design("ecore"), "axisymmetric")
    assert len(builds) == 1
    next(tmp_path.iterdir()).write_bytes(b"PK\x03\x04 cut short")
    cache.cached_twin(design, "axisymmetric")
    cache.cached_twin(design, "planar")
    cache.cached_twin(replace(design, core=replace(design.core, steel=softer)), "axisymmetric")
    assert len(builds) == 4


def test_a_long_run_reduces_in_bounded_memory(twin):
    times = np.arange(20_000) / 4800
    lv = (
        9000 * np.sin(377 * times[:, None] - np.arange(3) * 2.094) * np.hanning(len(times))[:, None]
    )
    currents = np.hstack([lv, -0.6 * lv])
    tracemalloc.start()
    peaks, case = Envelope(twin.design), Case(twin.design, "made up")
    Evaluator(twin).add_peaks(peaks, currents, lambda row: case.at(times[row]))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    hoop = twin.mean_loads(currents)[:, 0]
    assert peak_bytes < hoop.nbytes / 2
    np.testing.assert_allclose(flat(peaks.hoop_stress_pa()), np.abs(hoop).max(axis=0), rtol=1e-3)


def test_three_windings_of_unequal_height_hold_to_the_edge():
    """The middle winding against both others has large currents but little flux between them."""
    design = parse_design(THREE_WINDINGS)
    twin = build_twin(design)
    cases = twin.regimes[0].faults.draw(60, np.random.default_rng(5))
    currents = design.layout.by_winding(cases)
    assert_close(twin.loads(currents).flat, twin.solver.loads(currents).flat, 0.005)
