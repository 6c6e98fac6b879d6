import json
import re
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import httpx
import numpy as np
import pytest
from recordings import fault, write_comtrade
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect
from websockets.sync.client import connect

from ampturn import build_twin, load_design
from ampturn.circuit.fault import Fault
from ampturn.errors import InputError
from ampturn.service.app import create_app
from ampturn.service.server import run_server
from ampturn.service.simulation import simulate_feed, simulate_past
from ampturn.service.unit import UnitInService
from ampturn.studies.fault import run_fault
from ampturn.studies.monitor import Monitor

DESIGN = load_design("31mva")
TIMES, LINES, _ = fault(DESIGN, x_ohm=1.0)
MARKUP = "<img src=x onerror=document.title='run'><b>North</b>"
TOKEN = "a-token-of-some-length"
UNIT = "/api/units/t1"
STREAM = f"ws://127.0.0.1{UNIT}/stream"


@pytest.fixture(scope="module")
def twin():
    return build_twin(DESIGN, refinement=0.5)


@pytest.fixture
def unit(twin, tmp_path):
    return UnitInService(twin, tmp_path / "t1")


def client_of(unit, token=None, peer="127.0.0.1"):
    """It calls the application within this process, with no socket."""
    return TestClient(create_app([unit], token), "http://127.0.0.1", client=(peer, 1))


def files_of(path, name=None):
    return [
        ("files", ((name or p.stem) + p.suffix, p.read_bytes()))
        for p in (path, path.with_suffix(".dat"))
    ]


def test_uploads_go_into_the_ledger_once(unit, tmp_path):
    client, path = client_of(unit), write_comtrade(tmp_path / "a.cfg", TIMES, {"W1": LINES["HV"]})
    unmapped = client.post(f"{UNIT}/records", files=files_of(path))
    assert unmapped.status_code == 422
    assert unmapped.json()["failures"][0]["error"].startswith("a.cfg: say which channels")
    for name, status in (("a", "added"), ("C:\\records\\copy", "known")):
        answer = client.post(
            f"{UNIT}/records", files=files_of(path, name), data={"channels": "HV=1,2,3"}
        )
        assert answer.json()["records"][0]["ledger"]["status"] == status
    assert client.get(f"{UNIT}/history").json()["event_count"] == 1
    assert client.get("/api/units/other/history").status_code == 404


def test_the_watched_folder_waits_for_files_and_survives_bad_ones(unit):
    path = write_comtrade(unit.inbox / "a.cfg", TIMES, LINES)
    whole = path.with_suffix(".dat").read_bytes()
    path.with_suffix(".dat").write_bytes(whole[:6000])
    (unit.inbox / "bad.csv").write_text("no record")
    unit.scan()
    assert not unit.history().entries
    unit.scan()
    assert "cut short" in " ".join(unit.history().events()[0]["notes"])
    path.with_suffix(".dat").write_bytes(whole)
    unit.scan()
    unit.scan()
    (event,) = unit.history().events()
    assert "cut short" not in " ".join(event["notes"])
    (failure,) = unit.live()["inbox_failures"]
    assert "bad.csv holds no rows" in failure


def test_a_stream_over_the_socket_equals_the_monitor(unit, twin):
    client, header = client_of(unit), {"sides": ["HV", "LV"], "rate_hz": 4000}
    rows = np.hstack([LINES["HV"], LINES["LV"]]).astype("<f4")
    with client.websocket_connect(STREAM) as socket:
        socket.send_json(header)
        assert socket.receive_json()["samples"] == 0
        socket.send_bytes(rows[:300].tobytes())
        assert socket.receive_json()["alarms"][0]["kind"] == "stress"
        with client.websocket_connect(STREAM) as second:
            second.send_json(header)
            assert "already has a stream" in second.receive_json()["detail"]
        socket.send_bytes(b"odd")
        assert "3 bytes" in socket.receive_json()["detail"]
    with client.websocket_connect(STREAM) as socket:
        socket.send_json(header)
        assert socket.receive_json()["samples"] == 300
        socket.send_json({side: values[300:].tolist() for side, values in LINES.items()})
        assert socket.receive_json()["samples"] == len(rows)
    monitor = Monitor(twin, ["HV", "LV"], 4000)
    monitor.push(LINES)
    stream = client.get(f"{UNIT}/live").json()["stream"]
    assert stream["fatigue_damage"] == pytest.approx(monitor.damage["HV"].max(), rel=1e-3, abs=0)


def test_what_if_is_the_fault_study(unit, twin):
    client = client_of(unit)
    assert client.get(f"{UNIT}/fault?side=LV").json()["windings"]["HV"][
        "peak_hoop_stress_mpa"
    ] == pytest.approx(run_fault(twin, Fault("LV")).peaks.windings()["HV"]["peak_hoop_stress_mpa"])
    assert "no terminal named" in client.get(f"{UNIT}/fault?side=MV").json()["detail"]


def test_other_sites_and_machines_are_refused(unit):
    client = client_of(unit)
    assert client.get("/", headers={"Origin": "http://127.0.0.1"}).status_code == 200
    for headers in (
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:9"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "other.example"},
    ):
        assert client.get(f"{UNIT}/live", headers=headers).status_code == 403
        assert client.post(f"{UNIT}/records", headers=headers).status_code == 403
        with pytest.raises(WebSocketDisconnect), client.websocket_connect(STREAM, headers=headers):
            pass
    assert client_of(unit, peer="192.0.2.1").get("/").status_code == 403
    assert client.post(f"{UNIT}/records", headers={"Content-Length": str(2**30)}).status_code == 413


def test_any_other_address_demands_a_token(unit):
    with pytest.raises(InputError, match="needs a token"):
        run_server(["31mva"], host="0.0.0.0")
    with pytest.raises(InputError, match="at least 16"):
        run_server(["31mva"], token="short")
    client = client_of(unit, TOKEN, peer="192.0.2.1")
    for path in ("/", f"{UNIT}/live", "/?token=wrong"):
        assert client.get(path).status_code == 401
    with pytest.raises(WebSocketDisconnect), client.websocket_connect(STREAM):
        pass
    assert (
        client.get(f"{UNIT}/live", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
    )
    assert client.get(f"/?token={TOKEN}").url.query == b""
    assert client.get(f"{UNIT}/live").status_code == 200


def test_the_demonstration_is_labelled_and_raises_alarms(twin, tmp_path):
    class Impatient(threading.Event):
        def wait(self, timeout):
            return bool(unit.live()["stream"]["alarms"])

    unit = UnitInService(twin, tmp_path / "t1", simulated=True)
    simulate_past(unit)
    simulate_feed(unit, Impatient())
    assert {(e["event"], e["station"]) for e in unit.history().events()} == {
        ("through-fault", "Simulated")
    }
    assert client_of(unit).get("/api/units").json()[0]["simulated"]
    assert "SIMULATED" in client_of(unit).get(f"{UNIT}/report").text


@contextmanager
def serving(*arguments):
    """`ampturn serve` on a free loopback port."""
    command = [sys.executable, "-c", "from ampturn.cli import main; main()", "serve", "--port", "0"]
    server = subprocess.Popen([*command, *arguments], stderr=subprocess.PIPE, text=True)
    try:
        yield next(
            found[0]
            for line in server.stderr
            if (found := re.search(r"http://127.0.0.1:\d+", line))
        )
    finally:
        server.send_signal(signal.SIGINT)
        assert "Traceback" not in server.communicate(timeout=60)[1]


def test_the_page_in_a_browser(browser, twin, tmp_path):
    from playwright.sync_api import expect

    expect.set_options(timeout=120_000)
    twin.save(tmp_path / "t1.twin")
    with serving(tmp_path / "t1.twin", "ecore", "--data", tmp_path / "data") as address:
        page, faults = browser.new_page(), []
        page.on("pageerror", faults.append)
        page.on("request", lambda r: r.url.startswith((address, "data:")) or faults.append(r.url))
        page.goto(address)
        expect(page.locator("#no-stream")).to_be_visible()

        path = write_comtrade(tmp_path / "a.cfg", TIMES, LINES, station=MARKUP)
        page.set_input_files("[name=files]", [path, path.with_suffix(".dat")])
        page.click("#upload button")
        expect(page.locator("#uploaded")).to_contain_text("a.cfg: through-fault, added")
        expect(page.locator("#events")).to_contain_text(MARKUP)
        assert page.locator("main img, #events b").count() == 0 and page.title() == DESIGN.name
        write_comtrade(tmp_path / "data/t1/inbox/b.cff", TIMES, {"HV": LINES["HV"] / 2})
        expect(page.locator("#events tr")).to_have_count(2)

        page.fill("#correct [name=number]", "1")
        page.select_option("#correct [name=change]", "reclassify")
        page.select_option("#correct [name=kind]", "unknown")
        page.fill("#correct [name=reason]", MARKUP)
        page.click("#correct button")
        expect(page.locator("#changes")).to_contain_text(MARKUP)
        expect(page.locator("#headline")).to_contain_text("2 event(s) have an incomplete verdict")
        assert page.locator("main img").count() == 0

        with connect(f"ws{address[4:]}{UNIT}/stream", proxy=None) as socket:
            socket.send(json.dumps({"sides": ["HV"], "rate_hz": 4000}))
            socket.send(LINES["HV"].astype("<f4").tobytes())
            expect(page.locator("#alarms")).to_contain_text("stress")
        live = httpx.get(f"{address}{UNIT}/live", trust_env=False).json()["stream"]
        expect(page.locator("#peak")).to_have_text(
            f"{live['windings']['HV']['peak_hoop_stress_mpa']:.3g} MPa"
        )
        assert page.locator("#peak-picture .disk").count() == 360

        bolted = page.inner_text("#fault-result")
        page.fill("[name=added_pct]", "20")
        expect(page.locator("#fault-result")).to_have_text(
            re.compile(f"^(?!{re.escape(bolted)})Peak hoop")
        )
        page.select_option("#unit", index=1)
        page.select_option("#inrush [name=side]", "primary")
        expect(page.locator("#inrush-result")).to_contain_text("Peak currents: primary")
        assert faults == []
