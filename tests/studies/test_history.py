import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from ledgers import DESIGN, LINES, TIMES, Book, run, scaled
from recordings import in_memory, write_comtrade, write_csv_record

from ampturn.errors import InputError
from ampturn.mechanics.fatigue import MATERIAL_CURVES, SNCurve
from ampturn.records.ledger import database
from ampturn.studies.batch import Batch, run_batch
from ampturn.studies.history import run_history
from ampturn.studies.monitor import Monitor
from ampturn.studies.replay import Replayer, run_replay
from ampturn.studies.replay.effect import UnitModels

FAILING = Path(__file__).parents[1] / "data" / "ledger" / "13-internal-hv-only.csv"


def test_a_failed_check_leads_the_history(tmp_path):
    ledger, page = tmp_path / "ledger", tmp_path / "history.html"
    assert run("replay", "6300kva", FAILING, "--tap", 0, "--ledger", ledger).exit_code == 1
    result = json.loads(run("history", ledger, "--json", "--report", page).stdout)
    assert next(iter(result.items())) == ("verdict", "fail")
    (alert,) = result["alerts"]
    assert f"fails at {result['events'][0]['utilisation']:.0%}" in alert["text"]
    lines = [line for line in run("history", ledger).stdout.splitlines() if line]
    assert lines[1:3] == ["Failures:", f"  - {alert['text']}"] and lines[-1].startswith("FAIL")
    html = page.read_text("utf-8")
    assert html.index("FAIL: ") < html.index("Fatigue damage")


def test_a_batch_shows_its_most_serious_record(tmp_path):
    def replayed(size, **found):
        replay = run_replay(Book(tmp_path).unit, in_memory(TIMES, scaled(size)))
        replay.entry.outcome.summary.update(found)
        return replay

    batch = Batch()
    for replay in (
        replayed(0.9, verdict="pass"),
        replayed(1.0, verdict="pass"),
        replayed(0.5, verdict="incomplete"),
        replayed(0.3, event="internal-fault"),
    ):
        assert not batch.has_failed_check
        batch.add(replay)
        assert batch.worst is replay
    batch.add(replayed(1.0, verdict="incomplete"))
    assert batch.has_failed_check and batch.to_json()["event"] == "internal-fault"


def test_each_winding_has_the_curve_of_its_material():
    low, high = DESIGN.windings
    low = replace(low, conductor=replace(low.conductor, material="aluminium"))
    mixed, record = replace(DESIGN, windings=(low, high)), in_memory(TIMES, LINES)

    def damage(curve):
        effect = Replayer(mixed, curve=curve).replay(record).effect
        return mixed.layout.by_disk(effect.damage)

    own, copper, aluminium = map(damage, (None, SNCurve(), MATERIAL_CURVES["aluminium"]))
    np.testing.assert_allclose(own["LV"], aluminium["LV"])
    np.testing.assert_allclose(own["HV"], copper["HV"])
    assert own["LV"].max() > 1000 * copper["LV"].max()
    replayer = Replayer(mixed, curve={"scatter": 2})
    assert replayer.curve.by_winding["LV"] == replace(MATERIAL_CURVES["aluminium"], scatter=2)
    assert "S-N curve of LV (annealed aluminium" in Replayer(mixed).curve.describe()
    streams = [Monitor(mixed, ["HV"], 2000, curve=curve) for curve in (None, SNCurve())]
    for stream in streams:
        stream.push({"HV": LINES["HV"]})
    assert streams[0].damage["LV"].max() > 1000 * streams[1].damage["LV"].max()


def test_an_event_that_cannot_be_recomputed_hides_no_other_and_does_not_pass(tmp_path, monkeypatch):
    def refusing(models, lines, *rest, effect=UnitModels.effect):
        if lines.sides == ("HV",):
            raise InputError("It cannot be done.")
        return effect(models, lines, *rest)

    book = Book(tmp_path / "ledger")
    book.add(write_csv_record(tmp_path / "a.csv", TIMES, scaled(1, "HV")))
    book.add(write_csv_record(tmp_path / "b.csv", TIMES, scaled(0.5)))
    monkeypatch.setattr(UnitModels, "effect", refusing)
    result = run_history(book.path, book.unit, curve={"exponent": 9}).to_json()
    assert result["event_count"] == 2 and "It cannot be done" in result["alerts"][0]["text"]
    with pytest.raises(InputError, match="Nothing was saved"):
        run_history(book.path, book.unit, curve={"exponent": 9}, save=True)


def test_a_batch_waits_only_once_for_a_locked_ledger(tmp_path, monkeypatch):
    paths = [write_comtrade(tmp_path / f"{k}.cfg", TIMES, scaled(1 - k / 10)) for k in range(3)]
    monkeypatch.setattr(database, "PATIENCE_S", 0.05)
    calls = []

    def locking(replayer, job, compute=Replayer.compute):
        calls.append(other.execute("BEGIN EXCLUSIVE"))
        return compute(replayer, job)

    monkeypatch.setattr(Replayer, "compute", locking)
    with closing(sqlite3.connect(tmp_path / "ledger", isolation_level=None)) as other:
        batch = run_batch(Book(tmp_path).unit, paths, ledger=tmp_path / "ledger")
    assert sorted(batch.to_retry) == paths and len(calls) == 1
    assert "is not stored. Another program" in batch.failures[2]["error"]


@pytest.mark.skipif(os.name != "posix", reason="needs SIGINT")
def test_a_wait_for_a_lock_is_shown_and_ctrl_c_ends_it(tmp_path):
    book = Book(tmp_path / "ledger")
    book.add(write_comtrade(tmp_path / "a.cfg", TIMES, LINES))
    start = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    command = [sys.executable, "-c", f"{start}; from ampturn.cli import main; main()"]
    with closing(sqlite3.connect(book.path, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        waiter = subprocess.Popen(
            [*command, "ledger", "remove", book.path, "1"], stderr=subprocess.PIPE, text=True
        )
        assert "Waiting for another program" in waiter.stderr.readline()
        waiter.send_signal(signal.SIGINT)
        assert "Traceback" not in waiter.communicate(timeout=10)[1] and waiter.returncode
    assert len(book.events()) == 1
