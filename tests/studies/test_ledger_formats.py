"""Release 0.1.0 wrote the ledgers of format 1, from the records that `original` writes again."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from ledgers import HV, LINES, STORED, TIMES, Book, peak_a, scaled
from recordings import write_comtrade, write_csv_record

from ampturn.errors import InputError
from ampturn.records.ledger import Ledger, format_1
from ampturn.studies.corrections import correcting
from ampturn.studies.history import run_history

# Each event's HV hoop stress in MPa as that release gave it, but for the one that it had mismapped.
THEN = {1: 32.056, 2: 20.516, 3: 11.540, 4: 5.129}


def original(folder, name, size=1):
    def on(day, station, lines, **options):
        start = f"0{day if size == 1 else 9}/03/2024,08:00:00.0"
        lines = {side: size * values for side, values in lines.items()}
        return write_comtrade(folder / name, TIMES, lines, station=station, start=start, **options)

    match name:
        case "named.cfg":
            return write_comtrade(folder / name, TIMES, LINES)
        case "secondary.cfg":
            return on(2, "Bay 2", {"W": 0.8 * LINES["HV"]}, tail="1,1,S")
        case "zoned.cfg":
            return on(3, "Bay 3", scaled(0.4, "HV"), revision="2013", missing=[(5, 0)])
        case "wrong.cfg":
            return on(4, "Bay 4", {"W": 0.7 * LINES["LV"]})
    return write_csv_record(folder / name, TIMES, {"X": -0.6 * LINES["LV"], "Y": 0.6 * LINES["HV"]})


def query(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


def stresses(history):
    return {e["number"]: e["windings"]["HV"]["peak_hoop_stress_mpa"] for e in history.events()}


@pytest.fixture
def old(tmp_path):
    return Book(shutil.copy(STORED / "ledger-1-varied.ledger", tmp_path / "old.ledger"))


@pytest.mark.parametrize("name", ["ledger-1", "ledger-1-varied", "ledger-2"])
def test_a_stored_ledger_opens_and_reading_leaves_it_as_it_is(tmp_path, name):
    path = shutil.copy(STORED / f"{name}.ledger", tmp_path / "l")
    path.chmod(0o444)
    first = run_history(path, curve={"strength_mpa": 300}).events()[0]
    assert (first["event"], peak_a(first)) == ("through-fault", 1)
    assert path.read_bytes() == (STORED / f"{name}.ledger").read_bytes()
    assert list(tmp_path.iterdir()) == [path]


def test_the_stored_sample_of_format_2_keeps_its_corrections():
    result = run_history(STORED / "ledger-2.ledger").to_json()
    assert [c["action"] for c in result["changes"]] == ["merge", "remap", "reclassify", "remove"]
    assert [[r["number"] for r in e["recordings"]] for e in result["events"]] == [[1, 2], [3]]
    assert [event["number"] for event in result["removed"]] == [4]


def test_migration_loses_nothing(old):
    before = stresses(old.history())
    assert {number: before[number] for number in THEN} == pytest.approx(THEN, rel=0.02)
    currents = query(old.path, "SELECT * FROM waveforms")
    origins = {n: json.loads(text) for n, text in query(old.path, "SELECT id, origin FROM events")}
    run_history(old.path, save=True)
    assert query(old.path, "PRAGMA user_version") == [(2,)]
    assert query(old.path, "SELECT * FROM records") == currents
    assert {entry.number: entry.origin for entry in old.history().recordings} == origins
    assert stresses(old.history()) == before
    with Ledger(old.path) as ledger:
        assert ledger.settings["curve"] == {}


def test_a_migration_that_fails_leaves_format_1(old, monkeypatch):
    def half_way(db, migrate=format_1.migrate):
        migrate(db)
        raise sqlite3.OperationalError("database or disk is full")

    content = old.path.read_bytes()
    with correcting(old.path) as ledger:
        with pytest.raises(InputError, match="no event 9"):
            ledger.remove(9)
        with monkeypatch.context() as patch, pytest.raises(InputError, match="disk is full"):
            patch.setattr(format_1, "migrate", half_way)
            ledger.remove(1)
        assert old.path.read_bytes() == content
        ledger.remove(1)
    assert len(old.events()) == 4


def test_a_reader_carries_on_while_another_migrates(old):
    with Ledger(old.path) as reader:
        with correcting(old.path) as ledger:
            ledger.remove(1)
        assert reader.entry(1).is_removed and reader.record(reader.entry(2)).station == "Bay 2"


def test_a_damaged_ledger_of_format_1_is_refused_untouched(old):
    query(old.path, "UPDATE events SET origin = replace(origin, 'Bay 4', 'Bay 5')")
    content = old.path.read_bytes()
    with pytest.raises(InputError, match="damaged"):
        run_history(old.path, save=True)
    assert old.path.read_bytes() == content


def test_its_files_and_its_recorders_are_still_known(old, tmp_path):
    for name in ("named.cfg", "secondary.cfg", "reversed.csv", "zoned.cfg", "wrong.cfg"):
        assert old.add(original(tmp_path, name)) == "known", name
    assert old.add(original(tmp_path, "secondary.cfg", size=0.5)) == "added"
    assert peak_a(old.last) == 0.4


def test_its_events_can_be_remapped_as_far_as_their_currents_allow(old, tmp_path):
    with correcting(old.path) as ledger:
        ledger.remap(5, {"LV": [1, 2, 3]})
        ledger.remap(2, ct_ratios={"HV": 200})
        for asked in ({"ct_ratios": {"HV": 200}}, {"channels": {"HV": [7, 8, 9]}}):
            with pytest.raises(InputError, match="format 1"):
                ledger.remap(1, **asked)
    assert old.add(original(tmp_path, "zoned.cfg"), HV, ct_ratios={"HV": 800}) == "updated"
    assert [peak_a(event) for event in old.events()] == [1, 0.4, 0.8, 0.7, 0.6]
