from importlib.util import find_spec

import numpy as np
import pytest
from plain_peaks import assert_same_peaks, flat, plain_peaks
from recordings import fault, in_memory, inrush, regrouped, write_comtrade, write_csv_record

from ampturn import Solver, build_twin, load_design
from ampturn.mechanics.fatigue import fatigue_damage
from ampturn.studies.replay import Replayer, run_replay
from ampturn.studies.replay.study import peak_hoop_mpa

DESIGN = load_design("31mva")
TIMES, LINES, TRUTH = fault(DESIGN, rate_hz=1000, x_ohm=0.5)
COUNT = len(TIMES)
STAMPS = np.round(TIMES * 1e6).astype(np.int64)
CREST = int(np.abs(LINES["HV"][:, 0]).argmax())
BOTH = {"LV": [1, 2, 3], "HV": [4, 5, 6]}

QUIRKS = {
    **{kind: {"kind": kind} for kind in ("ASCII", "BINARY")},
    **{kind: {"kind": kind, "revision": "2013"} for kind in ("BINARY32", "FLOAT32")},
    "1991 ASCII": {"kind": "ASCII", "revision": "1991", "ratio": 1, "tail": ""},
    "1991 binary": {"revision": "1991", "ratio": 1, "tail": ""},
    "1997": {
        "revision": "1997",
        "multiplier": "10",
        "stamps": STAMPS // 10,
        "rates": ["0", f"0,{COUNT}"],
    },
    "cff ASCII": {"name": "r.cff", "kind": "ASCII", "revision": "2013"},
    "cff FLOAT32": {"name": "r.cff", "kind": "FLOAT32", "revision": "2013", "frequency_hz": 0},
    "primary": {"ratio": 1, "tail": "400,1,P"},
    "kA": {"ratio": 1, "tail": "400,1,p", "unit": "kA"},
    "ampere": {"unit": "ampere"},
    "1:1": {"ratio": 1, "tail": "1,1,S"},
    "no ratio or multiplier": {"ratio": 1, "tail": "", "multiplier": None},
    "blank ratio and skew": {"ratio": 1, "tail": ",,P", "skew": ""},
    "0x1A ASCII": {
        "kind": "ASCII",
        "revision": "2013",
        "config_end": b"\x1a" * 9,
        "data_end": b"\x1a" * 99,
    },
    "0x1A binary": {"config_end": b"\x1a", "data_end": b"\x1a" * 99},
    "trailing bytes": {"data_end": bytes(range(90, 160))},
    "letter case": {"name": "R.CFG"},
    "GBK": {"station": "220kV变电站", "encoding": "gbk"},
    "cp1251": {"station": "Подстанция, север", "encoding": "cp1251"},
    "mark": {"encoding": "utf-8-sig"},
    "numbered from 0": {"numbers": np.arange(COUNT), "status": 300},
    "no stamps": {"stamps": np.full(COUNT, 2**32 - 1)},
    "blank stamps": {"kind": "ASCII", "stamps": [""] * COUNT},
    "negative stamps": {"kind": "ASCII", "stamps": STAMPS - 40_000},
    "16-bit stamps": {"stamps": STAMPS % 2**16},
    "16-bit stamps, no rate": {"stamps": STAMPS % 2**16, "rates": ["0", f"0,{COUNT}"]},
    "nanoseconds wrap": {
        "revision": "2013",
        "start": "01/03/2024,12:00:00.000000000",
        "stamps": (STAMPS * 1000 - 70_000_000) % 2**32,
        "rates": ["0", f"0,{COUNT}"],
    },
    "one more sample": {"rates": ["1", f"1000,{COUNT - 1}"]},
    "cut short": {"rates": ["1", "1000,9999"]},
    **{
        f"missing crest {k}": {"kind": k, "missing": [(CREST, 3), (5, 0)]}
        for k in ("ASCII", "BINARY", "BINARY32", "FLOAT32")
    },
}


@pytest.fixture(scope="module")
def twin():
    return build_twin(DESIGN)


@pytest.fixture(scope="module")
def expected(twin):
    return plain_peaks(twin, TRUTH)


@pytest.mark.parametrize("quirk", QUIRKS)
def test_a_known_fault_gives_the_same_stress_in_every_encoding(tmp_path, twin, expected, quirk):
    options = dict(QUIRKS[quirk])
    path = write_comtrade(tmp_path / options.pop("name", "r.cfg"), TIMES, LINES, **options)
    for channels in (BOTH, {"HV": BOTH["HV"]}):
        result = run_replay(twin, path, channels).to_json()
        assert result["event"] == "through-fault"
        assert result["station"] == options.get("station", "Test bay")
        assert_same_peaks(result["windings"], expected)


def test_slow_stretches_and_gaps_are_left_out(tmp_path, twin, expected):
    times = np.concatenate([TIMES, TIMES[-1] + 0.02 * np.arange(1, 11), 5 + TIMES])
    lines = {side: np.vstack([i, np.full((10, 3), 1.2 * i.max()), i]) for side, i in LINES.items()}
    rates = ["3", f"1000,{COUNT}", f"50,{COUNT + 10}", f"1000,{len(times)}"]
    twice = run_replay(twin, write_comtrade(tmp_path / "r.cfg", times, lines, rates=rates))
    assert_same_peaks(twice.to_json()["windings"], expected)
    notes = twice.to_json()["notes"]
    assert "10 of 290 samples" in notes[1] and "1 gap(s)" in notes[2]
    once = run_replay(twin, write_csv_record(tmp_path / "r.csv", TIMES, LINES))
    assert_same_peaks(once.to_json()["windings"], expected)
    # Each fault is cut off by the stretch after it, and is taken to go on there.
    np.testing.assert_allclose(twice.effect.damage, 2.05 * once.effect.damage, rtol=0.025)


@pytest.mark.parametrize("case", ["plain", "planar", "beyond the twin", "three windings", "Yyn"])
def test_every_shortcut_equals_evaluating_every_sample(case):
    design = {"three windings": load_design("63mva"), "Yyn": regrouped("Yyn0")}.get(case, DESIGN)
    twin = build_twin(
        design, "planar" if case in ("planar", "Yyn") else "axisymmetric", refinement=0.5
    )
    kind = "line-to-earth" if case in ("three windings", "Yyn") else "three-phase"
    times, lines, _ = fault(design, type=kind, before=0, cycles=2, load_pu=0, x_ohm=1.0)
    scale = 2.5 if case == "beyond the twin" else 1
    effect = run_replay(
        twin, in_memory(times, {side: scale * i for side, i in lines.items()})
    ).effect
    assert bool(effect.peaks.solved_samples) == (case == "beyond the twin")
    currents = effect.event.cases[0].coil_currents_a
    model = twin.solver if effect.peaks.solved_samples else effect.twin
    hoop = model.loads(design.layout.by_winding(currents)).flat[:, 0]
    np.testing.assert_allclose(
        flat(effect.peaks.hoop_stress_pa()).max(), np.abs(hoop).max(), rtol=1e-3
    )
    damage = fatigue_damage(hoop)
    np.testing.assert_allclose(effect.damage, damage, atol=0.02 * damage.max())


def test_recorded_inrush_gives_the_simulated_loads():
    design = load_design("ecore")
    times, lines, truth = inrush(design, "primary", 0, (0.8,), cycles=2)
    result = run_replay(design, in_memory(times, {"primary": lines})).to_json()
    crest = truth[[np.abs(truth[:, 0]).argmax()]]
    expected = plain_peaks(
        Solver(design, "3d" if find_spec("ngsolve") else "axisymmetric-return"), crest
    )
    assert result["event"] == "inrush" and result["duration_s"] == 0
    assert_same_peaks(result["windings"], expected)


def test_utilisation_follows_the_square_of_the_current():
    twin = build_twin(load_design("6300kva"), refinement=0.5)
    times, lines, _ = fault(twin.design, load_pu=0)
    full, half = (run_replay(twin, in_memory(times, {"LV": k * lines["LV"]})) for k in (0.9, 0.45))
    hoop = [
        {c.name: c.utilisation for c in r.effect.checks if c.winding == "HV"}["hoop_tension"]
        for r in (full, half)
    ]
    proof_mpa = twin.design.windings[1].conductor.proof_stress_pa / 1e6
    stress_mpa = full.to_json()["windings"]["HV"]["peak_hoop_stress_mpa"]
    assert hoop[1] == pytest.approx(hoop[0] / 4, rel=0.01)
    # The checks take the worst field model and alignment.
    assert 1 <= hoop[0] / (stress_mpa / (0.9 * proof_mpa)) < 1.1


def test_an_unstated_tap_is_found_or_taken_at_its_worst():
    replayer = Replayer(load_design("6300kva"))
    times, lines, _ = fault(replayer.design.at_tap(-2), cycles=2)
    assert replayer.replay(in_memory(times, lines)).to_json()["tap"] == -2
    alone = in_memory(times, {"HV": lines["HV"] / 2})
    stresses = [peak_hoop_mpa(replayer.replay(alone, tap=tap).to_json()) for tap in (None, -2, 2)]
    assert stresses[0] == max(stresses) > min(stresses)
