from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import permutations

import numpy as np
import pytest
from ledgers import DESIGN, Book, unit_twin
from recordings import fault, in_memory, saturated

from ampturn.errors import InputError
from ampturn.records.ledger import Ledger
from ampturn.studies.corrections import correcting
from ampturn.studies.history import recording
from ampturn.studies.history_words import change_json
from ampturn.studies.replay.merged import MergedEvent

NOON = datetime(2024, 3, 1, 12)
FAULT = {"type": "line-to-line", "x_ohm": 1.0, "angle_deg": 20}


def seen(station, sides, late_s=0.0, rate_hz=4000, before=2, gain=1.0, change=None, **other):
    """`FAULT`, as a recorder sees it whose clock reads `late_s` past noon at its inception."""
    times, lines, _ = fault(DESIGN, rate_hz=rate_hz, before=before, **FAULT | other)
    noise = np.random.default_rng(len(station) + rate_hz).normal
    lines = {s: gain * (change(lines[s], times) if change else lines[s]) for s in sides.split()}
    lines = {s: i + noise(0, 0.002 * np.nanmax(np.abs(i)), i.shape) for s, i in lines.items()}
    start = None if late_s is None else NOON + timedelta(seconds=late_s - before / 50)
    return in_memory(times, lines, station=station, start=start)


def filed(path, *records, unit=None):
    with recording(path, unit or unit_twin()) as (replayer, ledger):
        return [replayer.replay(record, ledger=ledger).to_json() for record in records]


def statuses(path, *records):
    return [result["ledger"]["status"] for result in filed(path, *records)]


SAME = {
    "another rate and length": {"rate_hz": 1200, "before": 5, "gain": 1.01},
    "12 samples a cycle": {"rate_hz": 600, "late_s": 0.4},
    "the other side": {"sides": "LV", "rate_hz": 1600, "late_s": -0.7},
    "both sides": {"sides": "HV LV", "rate_hz": 2000},
    "reversed CTs": {"gain": -1, "rate_hz": 2400},
    "a zone away": {"late_s": 5.5 * 3600 + 0.3, "rate_hz": 1000},
    "no date": {"late_s": None, "sides": "LV", "rate_hz": 2000, "before": 3},
    "cut short": {"change": lambda i, t: np.where(t[:, None] < 0.1, i, np.nan), "rate_hz": 2000},
    "a saturating CT": {"change": lambda i, t: saturated(i, t, knee=4.0), "rate_hz": 2000},
}
OTHER = {
    "a reclosure": {"late_s": 3.0},
    "a fast reclosure": {"late_s": 0.5, "angle_deg": 60},
    "the next day": {"late_s": 86_400},
    "other phases": {"phase": "B"},
    "other phases, from the other side": {"phase": "B", "sides": "LV", "late_s": 0.5},
    "half the size": {"gain": 0.5},
    "a little larger, without a date": {"gain": 1.06, "late_s": None},
    "longer, without a date": {"cycles": 9, "late_s": None, "before": 3},
    "another angle, an hour later": {"angle_deg": 45, "late_s": 3600},
}


@pytest.mark.parametrize("case", SAME)
def test_one_fault_from_two_recorders_is_one_event(tmp_path, case):
    first, second = seen("Relay", "HV"), seen("Recorder", **{"sides": "HV"} | SAME[case])
    assert statuses(tmp_path / "l", first, second, second) == ["added", "merged", "known"]
    assert statuses(tmp_path / "other way", second, first) == ["added", "merged"]


@pytest.mark.parametrize("case", OTHER)
def test_a_like_fault_is_another_event(tmp_path, case):
    def cleared(lines, times):
        return lines * (times[:, None] < 0.12)

    first = seen("Relay", "HV", cycles=9, change=cleared if "longer" in case else None)
    second = seen("Recorder", **{"sides": "HV", "rate_hz": 2000} | OTHER[case])
    assert statuses(tmp_path / "l", first, second) == ["added", "added"]


def test_a_relays_raw_and_filtered_reports_are_one_event(tmp_path):
    def filtered(lines, _):
        window = np.cos(2 * np.pi * np.arange(16) / 16) * np.sqrt(2) / 16
        return np.column_stack([np.convolve(line, window)[: len(line)] for line in lines.T])

    reports = [
        replace(seen("Relay", "HV", late_s, 800, change=filtered), is_filtered=True)
        for late_s in (0.5, 0)
    ]
    assert statuses(tmp_path / "l", seen("Relay", "HV"), *reports) == ["added", "added", "merged"]


def test_a_fault_and_its_reclosure_from_two_recorders_are_two_events(tmp_path):
    relay = [seen("Relay", "HV", late_s) for late_s in (0, 0.6)]
    recorder = [seen("Recorder", "LV", late_s + 0.02, 2000) for late_s in (0.6, 0)]
    results = filed(tmp_path / "l", *relay, *recorder)
    assert [result["ledger"]["number"] for result in results] == [1, 2, 2, 1]


def test_a_merged_event_counts_once_at_its_worst_until_it_is_split(tmp_path):
    book = Book(tmp_path / "l")
    records = seen("Relay", "HV"), seen("Recorder", "LV", rate_hz=2000, gain=1.02)
    filed(book.path, *records)
    history = book.history()
    damages = [entry.outcome.damage for entry in history.recordings]
    np.testing.assert_equal(history.damage, np.maximum(*damages))
    (event,) = history.events()
    assert len(event["recordings"]) == 2 and set(history.i2t_ka2s()) == {"HV", "LV"}

    with correcting(book.path) as ledger:
        ledger.split(1, "two faults")
    assert statuses(book.path, *records) == ["known", "known"]
    np.testing.assert_allclose(book.history().damage, sum(damages))
    with correcting(book.path) as ledger:
        ledger.remap(2, {"LV": ["-1", "-2", "-3"]})
        assert len(book.events()) == 2
        ledger.merge(1, 2)
        ledger.remove(2)
    assert not book.events()


def test_the_worse_verdict_is_the_events(tmp_path):
    filed(tmp_path / "l", seen("Relay", "HV"), seen("Recorder", "LV", gain=1.02))
    with Ledger(tmp_path / "l") as ledger:
        lower, higher = ledger.entry(1), ledger.entry(2)
    higher.outcome.summary["verdict"] = "pass"
    for verdict in ("incomplete", "fail"):
        lower.outcome.summary["verdict"] = verdict
        event = MergedEvent.of([lower, higher]).to_json()
        assert (event["verdict"], event["windings"]["HV"]["peak_hoop_stress_mpa"]) == (
            verdict,
            higher.outcome.summary["windings"]["HV"]["peak_hoop_stress_mpa"],
        )


def test_like_waveforms_whose_clocks_disagree_are_pointed_out(tmp_path):
    _, late = filed(tmp_path / "l", seen("Relay", "HV"), seen("Recorder", "LV", 40))
    assert any("ampturn ledger merge LEDGER 1 2" in note for note in late["notes"])


def test_times_with_and_without_a_zone_sort_together(tmp_path):
    records = [seen("Relay", "HV", 7200 * k, gain=1 - k / 10) for k in (2, 0, 1)]
    records[2] = replace(records[2], start=records[2].start.replace(tzinfo=UTC))
    filed(tmp_path / "l", *records)
    assert [e["number"] for e in Book(tmp_path / "l").history().to_json()["events"]] == [2, 3, 1]


def fed_fault(station, rate_hz, gain):
    """Current enters at HV, and none leaves."""
    times, lines, _ = fault(DESIGN, rate_hz=rate_hz, **FAULT)
    lines = {"HV": gain * lines["HV"], "LV": 0 * lines["LV"]}
    return in_memory(times, lines, station=station, start=NOON)


@pytest.mark.parametrize(("gain", "verdict"), [(0.1, "pass"), (10, "fail")])
@pytest.mark.slow
def test_a_users_class_holds_for_a_recording_that_joins_later(tmp_path, gain, verdict):
    book = Book(tmp_path / "l", "6300kva")  # It has the conductor data that the checks need.
    (first,) = filed(book.path, fed_fault("Relay", 4000, gain), unit=book.unit)
    with correcting(book.path) as ledger:
        ledger.reclassify(1, "through-fault")
    (second,) = filed(book.path, fed_fault("Recorder", 2000, gain), unit=book.unit)
    assert f"no. 2 is {first['event']}" in second["ledger"]["notes"][1]
    for result in (second, *book.events()):
        assert result["event"] == "through-fault"
        assert (result["verdict"] == "fail") == (verdict == "fail")
    with correcting(book.path) as ledger:
        ledger.split(2)
        assert [event["event"] for event in book.events()] == ["through-fault", first["event"]]
        ledger.reclassify(2, "load")
        with pytest.raises(InputError, match="One event has one class"):
            ledger.merge(1, 2)


def reclosure(gap_s):
    """A recorder's file of two equal shots, and a relay's file of each."""
    times, lines, _ = fault(DESIGN, rate_hz=1000, **FAULT)
    step = round(1000 * gap_s)
    both = np.zeros((step + len(times), 3))
    both[: len(times)] = both[step:] = lines["HV"]
    shots = [
        in_memory(times, {"LV": lines["LV"]}, station="Relay", start=NOON + timedelta(seconds=s))
        for s in (0, gap_s)
    ]
    whole = in_memory(np.arange(len(both)) / 1000, {"HV": both}, station="Recorder", start=NOON)
    return whole, *shots


@pytest.mark.parametrize("gap_s", [0.6, 2.0])
def test_the_shots_of_a_reclosure_each_count_once_in_any_order(tmp_path, gap_s):
    records = reclosure(gap_s)
    filed(tmp_path / "relay", *records[1:])
    truth = Book(tmp_path / "relay").history()
    for k, order in enumerate(permutations(records)):
        filed(tmp_path / f"{k}", *order)
        history = Book(tmp_path / f"{k}").history()
        assert len(history.entries) == 1, k
        assert history.i2t_ka2s()["LV"] == pytest.approx(truth.i2t_ka2s()["LV"])
        assert (history.damage >= 0.999 * truth.damage).all()

    with correcting(tmp_path / "relay") as ledger:
        ledger.merge(1, 2)
    by_hand = Book(tmp_path / "relay").history()
    np.testing.assert_allclose(by_hand.damage, truth.damage)
    assert by_hand.i2t_ka2s() == truth.i2t_ka2s()


def test_a_shot_within_a_merged_events_longest_recording_is_pointed_out(tmp_path):
    filed(tmp_path / "l", *reclosure(0.6))
    with correcting(tmp_path / "l") as ledger:
        ledger.split(3)
    assert "Events 1 and 3 overlap in time" in Book(tmp_path / "l").history().notes()[-1]


@pytest.mark.parametrize("action", ["restore", "undo"])
def test_a_restored_event_joins_a_recording_that_came_meanwhile(tmp_path, action):
    filed(tmp_path / "l", seen("Relay", "HV"))
    with correcting(tmp_path / "l") as ledger:
        ledger.remove(1)
        assert statuses(tmp_path / "l", seen("Recorder", "LV")) == ["added"]
        assert "same fault as no. 2" in change_json(getattr(ledger, action)(1))["text"]
    assert len(Book(tmp_path / "l").events()) == 1


def test_a_remap_that_merges_says_so_and_so_does_its_undo(tmp_path):
    filed(tmp_path / "l", seen("Relay", "HV"))
    with recording(tmp_path / "l", unit_twin()) as (replayer, book):
        replayer.replay(seen("Recorder", "HV", rate_hz=2000), {"LV": [1, 2, 3]}, ledger=book)
    with correcting(tmp_path / "l") as ledger:
        changes = [ledger.remap(2, {"HV": [1, 2, 3]}), ledger.undo(2), ledger.undo(2)]
    remap, first, second = (change_json(change)["text"] for change in changes)
    assert "same fault as no. 1" in remap
    assert "Joined to no. 1" in first and "(remap) still stands" in first
    assert "Mapped as --channels HV=1,2,3" in second
