import json

import numpy as np
import pytest
from ledgers import HV, LINES, TIMES, Book, peak_a, run, scaled
from recordings import in_memory, write_comtrade, write_csv_record

from ampturn.errors import InputError
from ampturn.records.ledger import Ledger, packing
from ampturn.records.reading import read_record
from ampturn.studies.corrections import correcting, list_changes

RIGHT, WRONG = {"HV": [4, 5, 6]}, {"HV": [1, 2, 3]}


@pytest.fixture
def book(tmp_path):
    return Book(tmp_path / "ledger")


@pytest.fixture
def day(tmp_path):
    """That day's record from one relay, whose first three channels are of a smaller current."""

    def write(number, size=1.0):
        lines = {"W1": LINES["HV"] * size / 2, "W2": LINES["HV"] * size}
        start = f"{number:02}/03/2024,12:00:00.0"
        return write_comtrade(tmp_path / f"day{number}.cfg", TIMES, lines, start=start)

    return write


def test_a_removed_event_is_kept_but_counts_only_once_restored(book, day):
    book.add(day(1), RIGHT)
    book.add(day(2, 0.8))
    both = book.history().damage
    with correcting(book.path) as ledger:
        ledger.remove(1, reason="a relay test")
        with pytest.raises(InputError, match="is removed"):
            ledger.remove(1)
    assert book.add(day(1)) == book.add(day(1), RIGHT) == "removed"
    result = book.history().to_json()
    assert [e["number"] for e in result["events"]] == [2] and result["removed"][0]["number"] == 1
    assert result["fatigue_damage"] < both.max() / 10
    assert result["changes"][0]["reason"] == "a relay test"
    with correcting(book.path) as ledger:
        ledger.restore(1)
    np.testing.assert_equal(book.history().damage, both)


def test_a_reclassification_outlasts_replays_and_recomputation(book, day):
    book.add(day(1), RIGHT)
    with correcting(book.path) as ledger:
        ledger.reclassify(1, "internal-fault", "gas in the Buchholz relay")
        with pytest.raises(InputError, match="must be one of"):
            ledger.reclassify(1, "gremlins")
    assert book.add(day(1), curve={"exponent": 8}) == "known"
    assert book.last["reclassified_as"] == book.events()[0]["reclassified_as"] == "internal-fault"
    with correcting(book.path) as ledger:
        ledger.reclassify(1, "auto")
    assert [(e["event"], e["reclassified_as"]) for e in book.events()] == [("through-fault", None)]


def test_a_mapping_with_fewer_sides_replaces_the_event_and_can_be_undone(book, day):
    book.add(day(1), {"LV": [1, 2, 3], "HV": [4, 5, 6]})
    before = book.events()
    assert book.add(day(1), RIGHT) == "updated"
    assert any("replaces no. 1" in note for note in book.last["notes"])
    assert book.add(day(1)) == "known"
    assert [list(event["channels"]) for event in book.events()] == [["HV"]]
    (change,) = list_changes(book.path)
    assert list(change["before"][0]["channels"]) == ["LV", "HV"]
    with correcting(book.path) as ledger:
        ledger.undo(1)
        with pytest.raises(InputError, match="no change to undo"):
            ledger.undo(1)
    assert book.events()[0]["channels"] == before[0]["channels"]
    assert book.events()[0]["fatigue_damage"] == pytest.approx(before[0]["fatigue_damage"], 1e-3)


def test_the_next_file_takes_the_latest_correction(book, day):
    book.add(day(1), WRONG)
    book.add(day(2))
    day(1).with_suffix(".dat").unlink()
    with correcting(book.path) as ledger:
        ledger.remap(1, RIGHT)
    book.add(day(3))
    assert book.add(day(1)) == "known"
    assert [peak_a(event) for event in book.events()] == [1, 0.5, 1]
    assert "No. 2 still has the mapping that was corrected" in book.history().notes()[-1]


def test_a_removed_event_teaches_no_mapping(book, day):
    book.add(day(1), RIGHT)
    book.add(day(2), WRONG)
    book.add(day(3))
    with correcting(book.path) as ledger:
        ledger.remove(2)
    book.add(day(4))
    assert peak_a(book.last) == 1


def test_removing_a_corrected_event_does_not_bring_the_mistake_back(book, day):
    book.add(day(1), WRONG)
    book.add(day(2))
    with correcting(book.path) as ledger:
        ledger.remap(2, RIGHT)
        ledger.remove(2)
    assert "say which channels" in book.add(day(3))


def test_no_replay_restores_or_remaps_a_removed_event(book, day):
    book.add(day(1), WRONG)
    with correcting(book.path) as ledger:
        ledger.remap(1, RIGHT)
        ledger.remove(1)
    assert book.add(day(1), WRONG) == book.add(day(1), ct_ratios={"HV": 200}) == "removed"
    assert not book.events() and len(list_changes(book.path)) == 2


def test_every_replacement_in_a_folder_is_printed(book, day, tmp_path):
    for number in (1, 2, 3):
        book.add(day(number, 1 - number / 10), RIGHT)
    result = run("replay", "31mva", tmp_path, "--channels", "HV=1,2,3", "--ledger", book.path)
    assert [result.stdout.count(f"This replaces no. {k} ") for k in (1, 2, 3)] == [1, 1, 1]


def test_the_history_has_one_column_of_verdicts(book, day):
    book.add(day(1), RIGHT)
    assert run("history", book.path).stdout.count("Verdict") == 1


def test_a_ratio_alone_changes_only_itself_and_a_bad_remap_nothing(book, day):
    book.add(day(1), RIGHT)
    content = book.path.read_bytes()
    with correcting(book.path) as ledger:
        for number, mapping, why in ((1, {"HV": [7, 8, 9]}, "no channel"), (9, HV, "no event 9")):
            with pytest.raises(InputError, match=why):
                ledger.remap(number, mapping)
        assert book.path.read_bytes() == content
        ledger.remap(1, ct_ratios={"HV": 200})
    assert book.add(day(1)) == "known" and peak_a(book.events()[0]) == 0.5


def test_csv_recorders_with_the_same_headings_share_no_mapping(book, tmp_path):
    def table(name, side, size):
        return write_csv_record(tmp_path / f"{name}.csv", TIMES, {"W": size * LINES[side]})

    assert book.add(table("a", "HV", 1), HV) == "added"
    assert book.add(table("a", "HV", 1)) == "known"
    assert "--recorder NAME" in book.add(table("b", "LV", 0.9))
    book.add(table("b", "LV", 0.9), {"LV": [1, 2, 3]}, recorder="low")
    assert book.add(table("a", "HV", 1), HV, recorder="high") == "updated"
    book.add(table("c", "HV", 0.7), recorder="high")
    book.add(table("d", "LV", 0.5), recorder="low")
    assert [peak_a(event) for event in book.events()] == [1, 0.9, 0.7, 0.5]


def test_headings_that_were_corrected_are_not_trusted_again(book, tmp_path):
    book.add(write_csv_record(tmp_path / "a.csv", TIMES, {"LV": LINES["HV"]}))
    with correcting(book.path) as ledger:
        ledger.remap(1, HV)
    later = write_csv_record(tmp_path / "b.csv", TIMES, {"LV": LINES["HV"] / 2})
    assert "by a correction" in book.add(later)


@pytest.mark.parametrize("kind", ["csv", "ASCII", "BINARY"])
def test_a_file_cut_anywhere_and_then_completed_counts_once(tmp_path, kind):
    if kind == "csv":
        path = data = write_csv_record(tmp_path / "r.csv", TIMES, LINES)
    else:
        path = write_comtrade(tmp_path / "r.cfg", TIMES, LINES, kind)
        data = path.with_suffix(".dat")
    whole = data.read_bytes()
    for cut in len(whole) // 2 + 7 * np.arange(12):
        book = Book(tmp_path / f"{cut}.ledger")
        statuses = []
        for content in (whole[:cut], whole, whole[:cut]):
            data.write_bytes(content)
            statuses.append(book.add(path))
        assert statuses == ["added", "updated", "known"], cut
        assert [event["length_s"] for event in book.events()] == [pytest.approx(TIMES[-1])]


def test_copies_within_one_batch_count_once(book, tmp_path):
    (folder := tmp_path / "in").mkdir()
    write_csv_record(folder / "a.csv", TIMES[:90], {side: i[:90] for side, i in LINES.items()})
    for name in "bc":
        write_csv_record(folder / f"{name}.csv", TIMES, LINES)
    statuses = [record["ledger"]["status"] for record in book.batch(folder).records]
    assert statuses == ["added", "updated", "known"] and len(book.events()) == 1


def test_a_copy_with_a_further_side_is_not_passed_over(book, tmp_path):
    book.add(write_csv_record(tmp_path / "a.csv", TIMES, scaled(1, "HV")))
    both = write_csv_record(tmp_path / "b.csv", TIMES, scaled(1, "HV") | scaled(0.2, "LV"))
    assert [book.add(both), book.add(both)] == ["merged", "known"]
    (event,) = book.events()
    assert [sorted(each["channels"]) for each in event["recordings"]] == [["HV"], ["HV", "LV"]]


def test_completing_a_file_keeps_its_corrections(book, tmp_path):
    lines = {"LV": LINES["HV"]}
    book.add(write_csv_record(tmp_path / "r.csv", TIMES[:90], {"LV": lines["LV"][:90]}))
    with correcting(book.path) as ledger:
        ledger.remap(1, HV)
        ledger.reclassify(1, "unknown")
        ledger.remove(1)
    assert book.add(write_csv_record(tmp_path / "r.csv", TIMES, lines)) == "removed"
    (event,) = book.history().to_json()["removed"]
    assert (list(event["channels"]), event["reclassified_as"]) == (["HV"], "unknown")
    assert event["length_s"] == pytest.approx(TIMES[-1])


def test_a_dead_channel_makes_no_record_a_copy_of_another(book, tmp_path):
    dead = {"X": np.full_like(LINES["HV"], np.nan)}
    book.add(write_csv_record(tmp_path / "a.csv", TIMES, scaled(1, "HV") | dead), HV)
    assert book.add(write_csv_record(tmp_path / "b.csv", TIMES, scaled(0.5, "HV"))) == "added"


def test_a_record_is_stored_whole(day):
    record = read_record(day(1))
    again = packing.unpacked(packing.packed(record))
    assert (again.digest, again.statuses, again.start) == (
        record.digest,
        record.statuses,
        record.start,
    )
    assert vars(again.channels[4]) | {"values": 0} == vars(record.channels[4]) | {"values": 0}
    assert packing.unpacked(packing.packed(in_memory(TIMES, LINES))).start is None


def test_of_a_large_record_only_the_mapped_channels_are_kept(book, day, monkeypatch):
    monkeypatch.setattr(packing, "MAX_WHOLE_BYTES", 1000)
    book.add(day(1), {"HV": ["W2 IA", 5, 6]})
    assert book.add(day(1)) == "known"
    with Ledger(book.path) as ledger:
        assert [c.number for c in ledger.record(ledger.entry(1)).channels] == [4, 5, 6]
    assert book.add(day(1), WRONG) == "updated" and peak_a(book.events()[0]) == 0.5


def test_the_commands(book, day):
    book.add(day(1), WRONG)
    remapped = run("ledger", "remap", book.path, 1, "--channels", "HV=4,5,6", "--reason", "swapped")
    assert "HV=4,5,6, in place of --channels HV=1,2,3" in remapped.stdout
    for words in (("reclassify", 1, "unknown"), ("remove", 1), ("restore", 1), ("undo", 1)):
        assert run("ledger", words[0], book.path, *words[1:]).exit_code == 0
    assert not book.events()
    for words in (("remove", 7), ("split", 1), ("merge", 1, 1), ("remove", 10**30)):
        assert run("ledger", words[0], book.path, *words[1:]).exit_code == 2
    changes = json.loads(run("ledger", "changes", book.path, 1, "--json").stdout)["changes"]
    assert [c["action"] for c in changes] == ["remap", "reclassify", "remove", "restore", "undo"]
    assert "swapped" in run("history", book.path).stdout
    assert "swapped" in run("ledger", "changes", book.path).stdout
