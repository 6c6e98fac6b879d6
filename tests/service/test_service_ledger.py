import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from ledgers import LINES, TIMES, peak_a, scaled, unit_twin
from recordings import write_comtrade, write_csv_record
from starlette.testclient import TestClient

from ampturn.design import design_path, parse_design
from ampturn.records.ledger import Ledger, LedgerBusyError
from ampturn.service.app import create_app
from ampturn.service.unit import UnitInService
from ampturn.studies.history import run_history

UNIT = "/api/units/t1"


@pytest.fixture
def unit(tmp_path):
    return UnitInService(unit_twin(), tmp_path / "t1")


def client_of(unit, token=None):
    """It calls the application within this process, with no socket."""
    return TestClient(create_app([unit], token), "http://127.0.0.1", client=("127.0.0.1", 1))


def restarted(unit):
    return settled(UnitInService(unit_twin(), unit.inbox.parent))


def settled(unit):
    unit.scan()
    unit.scan()
    return unit


def upload(unit, path, **form):
    files = [("files", (path.name, path.read_bytes()))]
    return client_of(unit).post(f"{UNIT}/records", files=files, data=form).json()


def test_corrections_outlast_a_restart(unit):
    for day in (1, 2, 3):
        start = f"0{day}/03/2024,12:00:00.0"
        write_comtrade(unit.inbox / f"{day}.cfg", TIMES, scaled(1 - day / 10), start=start)
    client = client_of(settled(unit))
    for route, body in {
        "1/remove": None,
        "2/reclassify": {"kind": "unknown", "reason": "'); DROP TABLE entries; --"},
        "3/remap": {"channels": "HV=4,5,6", "ct_ratio": "HV=200"},
    }.items():
        assert client.post(f"{UNIT}/events/{route}", json=body).status_code == 200
    events = restarted(unit).history().events()
    assert [(e["reclassified_as"], peak_a(e)) for e in events][1:] == [
        (None, pytest.approx(0.35, abs=0.06))
    ]
    assert (events[0]["number"], events[0]["reclassified_as"]) == (2, "unknown")
    changes = client.get(f"{UNIT}/changes").json()["changes"]
    assert [change["action"] for change in changes] == ["remove", "reclassify", "remap"]
    assert client.post(f"{UNIT}/events/1/restore").json()["action"] == "restore"


def test_the_undo_of_a_longer_copy_outlasts_a_restart(unit):
    write_comtrade(unit.inbox / "a.cfg", TIMES[:90], {side: i[:90] for side, i in LINES.items()})
    settled(unit)
    whole = write_comtrade(unit.inbox / "a.cfg", TIMES, LINES)
    assert client_of(settled(unit)).post(f"{UNIT}/events/1/undo").status_code == 200
    history = restarted(unit).history()
    assert [change.action for change in history.changes] == ["complete", "undo"]
    assert [event["length_s"] for event in history.events()] == [pytest.approx(TIMES[89])]
    (again,) = unit.replay([whole]).records
    assert "took it back" in again["ledger"]["notes"][0]
    (taken,) = unit.replay([whole], {"HV": [1, 2, 3]}).records
    assert taken["length_s"] == pytest.approx(TIMES[-1])


def test_corrections_are_checked_and_guarded(unit):
    write_comtrade(unit.inbox / "a.cfg", TIMES, LINES)
    client = client_of(settled(unit))
    for route, body in {
        "9/remove": None,
        "1/erase": None,
        "1/reclassify": None,
        "1/merge": None,
        "1/remove": {"kind": "load"},
        "1/remap": {"channels": "HV=1,2,9"},
    }.items():
        assert client.post(f"{UNIT}/events/{route}", json=body).status_code == 422, route
    remove = f"{UNIT}/events/1/remove"
    assert client.post(remove, headers={"Origin": "https://other.example"}).status_code == 403
    assert client_of(unit, "a-token-of-some-length").post(remove).status_code == 401
    assert client.get(remove).status_code in (404, 405)
    assert not unit.history().changes


def test_the_service_never_undoes_a_save(unit, tmp_path):
    text = design_path("31mva").read_text().replace("fill = 0.6", "fill = 0.4")
    upload(unit, write_csv_record(tmp_path / "a.csv", TIMES, LINES))
    saved = run_history(unit.ledger, parse_design(text, "t"), curve={"exponent": 8}, save=True)
    with Ledger(unit.ledger) as ledger:
        settings = ledger.settings
        answer = upload(unit, write_csv_record(tmp_path / "b.csv", TIMES, scaled(0.5)))
        write_csv_record(unit.inbox / "c.csv", TIMES, scaled(0.3))
        assert len(settled(unit).history().entries) == len(restarted(unit).history().entries) == 3
        assert ledger.settings == settings
    hoop = [
        e["windings"]["HV"]["peak_hoop_stress_mpa"] for e in (*saved.events(), *answer["records"])
    ]
    assert hoop[1] == pytest.approx(hoop[0] / 4, rel=0.01)
    assert "keeps its own design" in client_of(unit).get(f"{UNIT}/history").json()["notes"][0]


def test_a_record_that_met_a_full_disk_is_tried_again(unit, monkeypatch):
    def on_a_full_disk(*arguments, connect=sqlite3.connect, **options):
        (db := connect(*arguments, **options)).execute("PRAGMA max_page_count = 1")
        return db

    write_comtrade(unit.inbox / "a.cfg", TIMES, LINES)
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", on_a_full_disk)
        (failure,) = settled(unit).live()["inbox_failures"]
    assert "disk is full" in failure and not unit.history().entries
    unit.scan()
    assert len(unit.history().entries) == 1 and not unit.live()["inbox_failures"]


def test_a_wait_for_the_ledger_is_shown_and_stopping_ends_it(unit):
    with closing(sqlite3.connect(unit.ledger)) as other, ThreadPoolExecutor() as pool:
        other.execute("BEGIN EXCLUSIVE")
        asked, deadline = pool.submit(unit.history), time.monotonic() + 20
        while not unit.live()["waiting"] and time.monotonic() < deadline:
            time.sleep(0.05)
        shown = unit.live()["waiting"]
        unit.stopping.set()
        assert isinstance(asked.exception(10), LedgerBusyError)
    assert "Waiting for another program" in shown


def test_a_folder_in_the_inbox_names_the_recorder_of_its_tables(unit, tmp_path):
    for folder, size in (("bay-3", 0.5), ("bay-4", 0.7)):
        (unit.inbox / folder).mkdir()
        write_csv_record(unit.inbox / folder / "r.csv", TIMES, {"W": size * LINES["HV"]})
    assert len(settled(unit).live()["inbox_failures"]) == 2
    first = write_csv_record(tmp_path / "first.csv", TIMES, {"W": LINES["HV"]})
    upload(unit, first, channels="HV=1,2,3", recorder="bay-3")
    (failure,) = settled(unit).live()["inbox_failures"]
    assert "bay-4" in failure and [peak_a(e) for e in unit.history().events()] == [1, 0.5]
