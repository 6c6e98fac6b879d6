import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from plain_peaks import assert_same_peaks, plain_peaks
from recordings import fault, write_comtrade, write_csv_record
from typer.testing import CliRunner

from ampturn import build_twin, load_design
from ampturn.cli import app
from ampturn.design import design_path, parse_design
from ampturn.errors import InputError
from ampturn.files import identity
from ampturn.records.ledger import Ledger
from ampturn.report.history import history_document
from ampturn.report.page import write_page
from ampturn.report.replay import replay_document
from ampturn.studies.batch import run_batch
from ampturn.studies.history import run_history
from ampturn.studies.replay import run_replay
from ampturn.studies.replay.effect import UnitModels

DESIGN = load_design("31mva")
TIMES, LINES, TRUTH = fault(DESIGN, rate_hz=1000, x_ohm=0.5)
BOTH = {"LV": [1, 2, 3], "HV": [4, 5, 6]}
MARKUP = "<img src=x onerror=alert(1)>"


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
    assert add(first) == add(first, None) == "known"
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
    assert "as the ledger has them" in result["notes"][0] and "HV=400" in result["notes"][0]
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
        ("newer", "PRAGMA user_version = 3"),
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
        "UPDATE entries SET damage = zeroblob(length(damage))",
        "UPDATE entries SET summary = replace(summary, 'current_pu', 'current_pv')",
        "UPDATE basis SET settings = replace(settings, 'axisymmetric', 'planar')",
        "UPDATE records SET content = substr(content, 2)",
        "CREATE TRIGGER lose AFTER INSERT ON entries BEGIN DELETE FROM entries; END",
    ],
)
def test_a_change_within_a_ledgers_rows_is_noticed(tmp_path, twin, statement):
    run_batch(twin, write_events(tmp_path / "in", 1), ledger=tmp_path / "ledger")
    (db := sqlite3.connect(tmp_path / "ledger", isolation_level=None)).execute(statement)
    db.close()
    with pytest.raises(InputError, match="damaged"):
        run_history(tmp_path / "ledger", twin, curve={"exponent": 9})


KILLED_MID_EVENT = """
import os, signal, sys
from ampturn.records import ledger
from ampturn.studies import batch
from ampturn.studies.batch import run_batch

batch.STORE_EVERY_S = 0
write = ledger.Ledger.add

def write_then_die(self, *arguments):
    self._db.execute("PRAGMA cache_size = 1")  # so that the unfinished event reaches the file
    if (entry := write(self, *arguments)).number == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    return entry

ledger.Ledger.add = write_then_die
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
