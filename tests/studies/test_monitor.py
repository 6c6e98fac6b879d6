import tracemalloc

import numpy as np
import pytest
from plain_peaks import assert_same_peaks, flat, plain_peaks
from recordings import fault

from ampturn import build_twin, load_design
from ampturn.errors import InputError
from ampturn.mechanics.fatigue import fatigue_damage
from ampturn.studies.monitor import Monitor

RATE_HZ = 4000


@pytest.fixture(scope="module")
def twin():
    return build_twin(load_design("31mva"), refinement=0.5)


def two_faults(design):
    shots = [
        fault(
            design,
            type=kind,
            before=60,
            x_ohm=0.05 * design.voltage_v("LV") ** 2 / design.rating_va,
        )[1]
        for kind in ("three-phase", "line-to-line")
    ]
    return {side: np.vstack([shot[side] for shot in shots]) for side in shots[0]}


def streamed(twin, lines, cuts, look=False):
    monitor, raised = Monitor(twin, list(lines), RATE_HZ), []
    for rows in np.split(np.arange(len(lines["HV"])), cuts):
        raised += monitor.push({side: values[rows] for side, values in lines.items()})
        if look:
            assert monitor.damage["HV"].min() >= 0
    assert sorted(map(id, raised)) == sorted(map(id, monitor.alarms))
    return monitor


@pytest.mark.parametrize(
    ("unit", "model"), [("31mva", "axisymmetric"), ("31mva", "planar"), ("63mva", "axisymmetric")]
)
def test_any_block_sizes_equal_the_batch_result(unit, model):
    twin = build_twin(load_design(unit), model, refinement=0.5)
    design, random = twin.design, np.random.default_rng(0)
    lines = {
        side: i + 1e-3 * i.std() * random.normal(size=i.shape)
        for side, i in two_faults(design).items()
    }
    whole, count = streamed(twin, lines, []), len(lines["HV"])
    assert [alarm.kind for alarm in whole.alarms] == ["stress", "stress"]
    for cuts, look in [
        (np.arange(4700, 5300), False),
        (np.arange(0, count, 80), False),
        (np.sort(random.integers(0, count, 25)), True),
    ]:
        cut = streamed(twin, lines, cuts, look)
        for name, damage in whole.damage.items():
            np.testing.assert_allclose(cut.damage[name], damage, rtol=1e-4)
        for load in ("hoop_stress_pa", "axial_force_n", "compression_n"):
            found, wanted = (flat(getattr(m.peaks, load)()) for m in (cut, whole))
            np.testing.assert_allclose(found, wanted, atol=1e-5 * wanted.max())
        spells = [[(a.start_s, a.end_s, a.peak) for a in m.alarms] for m in (cut, whole)]
        np.testing.assert_allclose(*spells, rtol=1e-5)


def test_a_stream_equals_the_twin_on_the_true_winding_currents(twin):
    _, lines, _ = fault(twin.design, rate_hz=RATE_HZ, x_ohm=1.0)
    coils = np.hstack([-lines["HV"] * 980 / 424, lines["HV"]])
    monitor, loads = streamed(twin, lines, [100]), twin.loads(twin.layout.by_winding(coils))
    highest = np.abs(loads.flat[:, 0]).max(axis=0)
    np.testing.assert_allclose(flat(monitor.peaks.hoop_stress_pa()), highest, rtol=1e-4)
    assert_same_peaks(monitor.peaks.windings(), plain_peaks(twin, coils), rel=1e-4)
    hoop = loads.hoop_stress_pa["HV"]
    np.testing.assert_allclose(monitor.damage["HV"], fatigue_damage(hoop), rtol=1e-3)
    np.testing.assert_allclose(monitor.hoop_stress_pa["HV"], hoop[-80:].max(axis=0), rtol=1e-4)
    assert monitor.alarms[0].peak == pytest.approx(highest.max() / 1e6, rel=1e-4)


def test_imbalance_and_extrapolation_raise_alarms(twin):
    _, lines, _ = fault(twin.design, rate_hz=RATE_HZ, x_ohm=1.0)
    sound = streamed(twin, lines, [])
    dead = streamed(twin, lines | {"LV": 0 * lines["LV"]}, [])
    assert {alarm.kind for alarm in dead.alarms} == {"stress", "unbalance"}
    np.testing.assert_allclose(
        flat(dead.peaks.hoop_stress_pa()), flat(sound.peaks.hoop_stress_pa()), rtol=1e-4
    )
    huge = streamed(twin, {"HV": 5 * lines["HV"]}, [])
    assert "extrapolated" in {alarm.kind for alarm in huge.alarms}


def test_memory_stays_flat(twin):
    monitor, lines, held = Monitor(twin, ["HV"], RATE_HZ), two_faults(twin.design)["HV"], []
    tracemalloc.start()
    for k in range(60):
        monitor.push({"HV": lines * (1 - k / 100)})
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(held[30:]) - max(held[5:30]) < 50_000


def test_bad_streams_are_refused_and_change_nothing(twin):
    with pytest.raises(InputError, match="Stream HV too"):
        Monitor(twin, ["LV"], RATE_HZ)
    with pytest.raises(InputError, match="rate is 360 Hz"):
        Monitor(twin, ["HV"], 360)
    monitor, good = Monitor(twin, ["HV", "LV"], RATE_HZ), np.ones((5, 3))
    for block in ({"HV": good}, {"HV": good, "LV": good[:4]}, {"HV": good, "LV": good * np.nan}):
        with pytest.raises(InputError):
            monitor.push(block)
    assert monitor.samples == 0 and not monitor.damage["HV"].any()
