import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from plain_peaks import assert_same_peaks, flat, plain_peaks
from recordings import fault, in_memory, inrush, regrouped, write_comtrade, write_csv_record
from typer.testing import CliRunner

from ampturn import Solver, build_twin, load_design
from ampturn.cli import app
from ampturn.design import design_path, parse_design
from ampturn.errors import InputError
from ampturn.files import identity
from ampturn.mechanics.fatigue import fatigue_damage
from ampturn.records.ledger import Ledger
from ampturn.report.history import history_document
from ampturn.report.page import write_page
from ampturn.report.replay import replay_document
from ampturn.studies.batch import run_batch
from ampturn.studies.history import run_history
from ampturn.studies.replay import Replayer, run_replay
from ampturn.studies.replay.effect import UnitModels
from ampturn.studies.replay.study import peak_hoop_mpa

DESIGN = load_design("31mva")
TIMES, LINES, TRUTH = fault(DESIGN, rate_hz=1000, x_ohm=0.5)
COUNT = len(TIMES)
STAMPS = np.round(TIMES * 1e6).astype(np.int64)
CREST = int(np.abs(LINES["HV"][:, 0]).argmax())
BOTH = {"LV": [1, 2, 3], "HV": [4, 5, 6]}
MARKUP = "<img src=x onerror=alert(1)>"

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
def twin_file(twin, tmp_path_factory):
    twin.save(path := tmp_path_factory.mktemp("twin") / "unit.twin")
    return path


@pytest.fixture(scope="module")
def expected(twin):
    return plain_peaks(twin, TRUTH)


def write_events(folder, count, **options):
    folder.mkdir(exist_ok=True)
    scaled = ({side: i * (1 - 0.01 * k) for side, i in LINES.items()} for k in range(count))
    return [
        write_comtrade(folder / f"event{k}.cfg", TIMES, lines, **options)
        for k, lines in enumerate(scaled)
    ]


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
    np.testing.assert_allclose(twice.effect.damage, 2 * once.effect.damage, rtol=0.01)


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
    assert hoop == pytest.approx(np.array([1, 0.25]) * stress_mpa / (0.9 * proof_mpa), rel=0.01)


def test_an_unstated_tap_is_found_or_taken_at_its_worst():
    replayer = Replayer(load_design("6300kva"))
    times, lines, _ = fault(replayer.design.at_tap(-2), cycles=2)
    assert replayer.replay(in_memory(times, lines)).to_json()["tap"] == -2
    alone = in_memory(times, {"HV": lines["HV"] / 2})
    stresses = [peak_hoop_mpa(replayer.replay(alone, tap=tap).to_json()) for tap in (None, -2, 2)]
    assert stresses[0] == max(stresses) > min(stresses)


def test_each_event_stands_once(tmp_path, twin):
    def add(path, channels=BOTH):
        return run_batch(twin, [path], channels, ledger=tmp_path / "ledger").records[0]["ledger"][
            "status"
        ]

    cut = {side: i[:90] for side, i in LINES.items()}
    assert add(write_comtrade(tmp_path / "copying.cfg", TIMES[:90], cut)) == "added"
    assert (
        add(first := write_comtrade(tmp_path / "a.cfg", TIMES, LINES), {"HV": [4, 5, 6]})
        == "updated"
    )
    assert add(first) == "updated"
    assert add(first, {"HV": [4, 5, 6]}) == "known"
    assert add(tmp_path / "copying.cfg") == "known"
    assert add(write_comtrade(tmp_path / "renamed.cfg", TIMES, LINES, station="Other")) == "known"
    assert add(write_comtrade(tmp_path / "text.cff", TIMES, LINES, "ASCII")) == "known"
    assert add(write_csv_record(tmp_path / "table.csv", TIMES, LINES)) == "known"
    one = run_history(tmp_path / "ledger")
    assert (
        add(write_comtrade(tmp_path / "later.cfg", TIMES, LINES, start="02/03/2024,12:00:00.0"))
        == "added"
    )
    two = run_history(tmp_path / "ledger")
    assert (len(one.entries), len(two.entries)) == (1, 2)
    np.testing.assert_allclose(two.damage, 2 * one.damage)
    assert two.i2t_ka2s()["HV"] == pytest.approx(2 * np.array(one.i2t_ka2s()["HV"]))


def test_the_ledger_remembers_a_recorders_mapping(tmp_path, twin):
    unnamed = {"W1": LINES["HV"]}
    first = write_comtrade(tmp_path / "a.cfg", TIMES, unnamed, tail="1,1,S")
    later = write_comtrade(tmp_path / "b.cfg", TIMES, {"W1": LINES["HV"] / 2}, tail="1,1,S")
    assert (
        "say which channels" in run_batch(twin, [later], ledger=tmp_path / "l").failures[0]["error"]
    )
    run_batch(twin, [first], {"HV": [1, 2, 3]}, ct_ratios={"HV": 400}, ledger=tmp_path / "l")
    (result,) = run_batch(twin, [later], ledger=tmp_path / "l").records
    assert "as the ledger has them" in result["notes"][0] and "HV 400" in result["notes"][0]
    primary = write_comtrade(tmp_path / "c.cfg", TIMES, unnamed, ratio=1, tail="1,1,P")
    assert run_batch(twin, [primary], ledger=tmp_path / "l").failures
    assert result["windings"]["HV"]["peak_current_a"] == pytest.approx(
        np.abs(LINES["HV"]).max() / 2, rel=0.01
    )


def test_history_is_recomputed_without_the_records(tmp_path, twin):
    paths, ledger = write_events(tmp_path / "in", 2), tmp_path / "ledger"
    thinner = parse_design(
        design_path("31mva").read_text().replace("fill = 0.6", "fill = 0.4"), "thinner"
    )
    fresh = sum(run_replay(thinner, path).effect.damage for path in paths)
    run_batch(twin, paths, ledger=ledger)
    shutil.rmtree(tmp_path / "in")
    before = run_history(ledger).damage
    np.testing.assert_allclose(run_history(ledger, thinner).damage, fresh, rtol=1e-6)
    stronger = run_history(ledger, twin, curve={"strength_mpa": 440}).damage
    np.testing.assert_allclose(stronger, before / 2**9.346, rtol=1e-4)
    np.testing.assert_equal(run_history(ledger).damage, before)
    run_history(ledger, twin, curve={"strength_mpa": 440}, save=True)
    run_batch(thinner, write_events(tmp_path / "in", 1), ledger=ledger)
    np.testing.assert_allclose(run_history(ledger).damage, fresh / 2**9.346, rtol=1e-4)
    with pytest.raises(InputError, match="Give each unit its own"):
        run_batch(replace(DESIGN, name="Its sister"), [tmp_path / "in"], ledger=ledger)


def test_a_ledger_is_recomputed_for_another_model_or_other_code(tmp_path, twin, monkeypatch):
    run_batch(twin, write_events(tmp_path / "in", 1), ledger=(ledger := tmp_path / "ledger"))
    computed, effect = [], UnitModels.effect
    monkeypatch.setattr(UnitModels, "effect", lambda *a: computed.append(1) or effect(*a))
    fine = run_history(ledger, twin).damage
    assert not computed
    coarse = run_history(ledger, build_twin(DESIGN, refinement=0.3)).damage
    assert len(computed) == 1 and not np.array_equal(coarse, fine)
    monkeypatch.setattr(identity, "_code", lambda: "a later release")
    np.testing.assert_allclose(run_history(ledger).damage, fine, rtol=1e-3)
    assert len(computed) == 2


def test_other_damaged_and_newer_files_are_refused_untouched(tmp_path, twin):
    paths = write_events(tmp_path / "in", 1)
    run_batch(twin, paths, ledger=(good := tmp_path / "good"))
    (tmp_path / "text").write_text("Not a database at all." * 20)
    (tmp_path / "cut").write_bytes(good.read_bytes()[:6000])
    shutil.copy(good, tmp_path / "newer")
    for name, statement in (
        ("newer", "PRAGMA user_version = 2"),
        ("foreign", "CREATE TABLE t (x)"),
    ):
        (db := sqlite3.connect(tmp_path / name)).execute(statement)
        db.close()
    causes = {
        "text": "not an ampturn",
        "cut": "damaged",
        "newer": "Upgrade",
        "foreign": "not an ampturn",
    }
    for name, cause in causes.items():
        content = (tmp_path / name).read_bytes()
        with pytest.raises(InputError, match=cause):
            run_history(tmp_path / name)
        with pytest.raises(InputError, match=cause):
            run_batch(twin, paths, ledger=tmp_path / name)
        assert (tmp_path / name).read_bytes() == content


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE events SET damage = zeroblob(length(damage))",
        "UPDATE events SET summary = replace(summary, 'current_pu', 'current_pv')",
        "UPDATE basis SET settings = replace(settings, '220', '320')",
        "UPDATE waveforms SET currents = substr(currents, 2)",
        "CREATE TRIGGER lose AFTER INSERT ON events BEGIN DELETE FROM events; END",
    ],
)
def test_a_change_within_a_ledgers_rows_is_noticed(tmp_path, twin, statement):
    run_batch(twin, write_events(tmp_path / "in", 1), ledger=tmp_path / "ledger")
    (db := sqlite3.connect(tmp_path / "ledger", isolation_level=None)).execute(statement)
    db.close()
    with pytest.raises(InputError, match="damaged"):
        run_history(tmp_path / "ledger", twin, curve={"exponent": 9})


def test_the_stored_sample_still_opens():
    path = Path(__file__).parents[1] / "data" / "stored" / "ledger-1.ledger"
    (event,) = run_history(path, curve={"strength_mpa": 300}).events()
    assert event["event"] == "through-fault"
    assert event["windings"]["HV"]["peak_current_a"] == pytest.approx(
        np.abs(LINES["HV"]).max(), rel=0.01
    )


KILLED_MID_EVENT = """
import os, signal, sys
from ampturn.records import ledger
from ampturn.studies.batch import run_batch

write = ledger.Ledger._write

def write_then_die(self, *arguments):
    self._db.execute("PRAGMA cache_size = 1")  # so that the unfinished event reaches the file
    if (number := write(self, *arguments)) == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    return number

ledger.Ledger._write = write_then_die
run_batch(sys.argv[1], [sys.argv[2]], ledger=sys.argv[3])
"""


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_writer_killed_mid_event_loses_and_doubles_nothing(tmp_path, twin, twin_file):
    paths, ledger = write_events(tmp_path / "in", 5), tmp_path / "ledger"
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_MID_EVENT, twin_file, tmp_path / "in", ledger]
    )
    assert killed.returncode == -signal.SIGKILL
    assert (tmp_path / "ledger-journal").exists()
    assert len(run_history(ledger).entries) == 2
    again = run_batch(twin, paths, ledger=ledger).records
    assert [record["ledger"]["status"] for record in again] == ["known"] * 2 + ["added"] * 3
    np.testing.assert_allclose(
        run_history(ledger).damage, sum(run_replay(twin, p).effect.damage for p in paths), rtol=1e-6
    )


WRITER = """
import sys
from ampturn.studies.batch import run_batch

print("ready", flush=True)
sys.stdin.readline()
records = run_batch(sys.argv[1], sys.argv[3:], ledger=sys.argv[2]).records
print(sum(record["ledger"]["status"] == "added" for record in records))
"""


def test_two_writers_at_once(tmp_path, twin, twin_file):
    paths, ledger = write_events(tmp_path / "in", 40), tmp_path / "ledger"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, twin_file, ledger, *some], **pipes)
        for some in (paths[:35], paths[:30] + paths[35:])
    ]
    assert [writer.stdout.readline() for writer in writers] == ["ready\n"] * 2
    for writer in writers:
        print(file=writer.stdin, flush=True)
    assert sum(int(writer.communicate()[0]) for writer in writers) == 40
    with Ledger(ledger) as book:
        assert sorted(entry.origin["record"] for entry in book.entries()) == sorted(
            p.name for p in paths
        )
    np.testing.assert_allclose(
        run_history(ledger).damage, sum(run_replay(twin, p).effect.damage for p in paths), rtol=1e-6
    )


def test_commands_from_a_folder_with_a_bad_file_to_a_history(tmp_path, twin_file, expected):
    def run(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)))

    paths, ledger = write_events(tmp_path / "in", 3), tmp_path / "ledger"
    (tmp_path / "in" / "broken.cfg").write_text("garbage")
    (tmp_path / "in" / "broken.dat").touch()
    channels = json.loads(run("inspect", paths[0], "--json").stdout)["channels"]
    assert channels[3] == {
        "number": 4,
        "name": "HV IA",
        "unit": "A",
        "primary": True,
        "peak": pytest.approx(np.abs(LINES["HV"][:, 0]).max(), rel=1e-3),
    }
    assert "--channels HV=4,5,6" in run("inspect", paths[0]).stdout

    replayed = run(
        "replay",
        twin_file,
        tmp_path / "in",
        "--channels",
        "HV=4,5,6",
        "--channels",
        "LV=LV IA,LV IB,LV IC",
        "--ledger",
        ledger,
        "--json",
    )
    assert replayed.exit_code == 2 and "broken.cfg: line 2" in replayed.stderr
    assert_same_peaks(json.loads(replayed.stdout)["windings"], expected)
    again = run("replay", twin_file, *paths, "--ledger", ledger)
    assert again.exit_code == 0 and "3 known" in again.stdout

    history = json.loads(run("history", ledger, "--json", "--csv", tmp_path / "damage.csv").stdout)
    damage = np.loadtxt(tmp_path / "damage.csv", delimiter=",", skiprows=1, usecols=3)
    assert history["event_count"] == 3
    assert history["fatigue_damage"] == pytest.approx(damage.max(), rel=1e-4, abs=0)
    assert "C57.109" in run("history", ledger).stdout
    assert run("history", ledger, "--csv", ledger).exit_code == 2
    assert run("history", tmp_path / "absent").exit_code == 2 and not (tmp_path / "absent").exists()


def test_reports_open_offline_and_keep_markup_as_text(tmp_path, twin, open_report):
    (path,) = write_events(tmp_path / "in", 1, station=MARKUP)
    batch = run_batch(twin, [path], ledger=tmp_path / "ledger")
    page = open_report(write_page(replay_document(batch), tmp_path / "replay.html"))
    assert MARKUP in page.inner_text("main") and page.locator("main img").count() == 0
    page = open_report(
        write_page(history_document(run_history(tmp_path / "ledger")), tmp_path / "history.html")
    )
    assert "uncertain by a factor of 1.8" in page.inner_text("main")
