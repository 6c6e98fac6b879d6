from datetime import datetime

import numpy as np
import pytest
from ledgers import Book

from ampturn.design import load_design
from ampturn.errors import InputError
from ampturn.records.channels import RecordMap, line_currents, suggest_groups
from ampturn.records.reading import find_records, read_record
from ampturn.studies.inspection import inspect_record

WINDINGS = [f"I{phase}W{winding}" for winding in (1, 2) for phase in "ABC"]


def fault(per_cycle, cycles=12, x_over_r=15, angle=0.0):
    """Three phases of 10 kA peak from the third cycle on, with their offsets."""
    radians = 2 * np.pi * (np.arange(cycles * per_cycle)[:, None] / per_cycle - 3)
    phase = angle + 2 * np.pi / 3 * np.arange(3)
    wave = np.cos(radians - phase) - np.cos(phase) * np.exp(-radians.clip(0) / x_over_r)
    return 1e4 * wave * (radians >= 0)


def filtered(raw, per_cycle):
    taps = 2 / per_cycle * np.cos(2 * np.pi * np.arange(per_cycle) / per_cycle)
    return np.column_stack([np.convolve(column, taps)[: len(raw)] for column in raw.T])


def write_cev(
    path, values, per_cycle, names=("IA", "IB", "IC"), *, model="351", settings="", end="\r\n"
):
    """The trigger is at the fourth cycle's start. Status bits come four times a cycle."""
    lines = [
        '"FID"',
        f'"FID=SEL-{model}-R000-V0-Z000000-D20000101"',
        '"MONTH_","DAY_","YEAR_","HOUR_","MIN_","SEC_","MSEC_"',
        "3,4,2021,5,6,7,250",
        '"FREQ","SAM/CYC_A","SAM/CYC_D","NUM_OF_CYC","EVENT"',
        f'49.98,{per_cycle},4,{len(values) / per_cycle:g},"TRIG"',
        ",".join(f'"{name}"' for name in (*names, "TRIG", "87R * 52A * TRIP1 * * *")),
    ]
    for k, row in enumerate(values):
        bits = "" if k % (per_cycle // 4) else "88" if k >= 4 * per_cycle else "20"
        mark = ">" if k == 3 * per_cycle else "*" if k == 5 * per_cycle else " "
        lines.append(",".join(f"{value:.2f}" for value in row) + f',{mark},"{bits}"')
    lines += ['"SETTINGS"', f'"{settings}"']
    summed = (f'{line},"{sum(f"{line},".encode()) % 2**16:04X}"{end}' for line in lines)
    path.write_bytes(f"\x02{''.join(summed)}\x03".encode())
    return path


def test_the_filtered_report_of_a_fault_matches_its_raw_record(shared):
    report, raw = map(read_record, find_records([shared / "records/sel421_pair"]))
    assert report.is_filtered and raw.is_filtered is None and not report.notes
    assert (report.station, report.frequency_hz, len(report.time_s)) == ("SE COLINAS", 60, 720)
    lag_s = (raw.start - report.start).total_seconds()
    assert abs(lag_s) < 1 / 480
    for ours, theirs in ((0, 0), (4, 6)):  # The load's current and voltage, in A and V.
        stored, sampled = report.channels[ours].values[:48], raw.channels[theirs].values[:200]
        assert np.sqrt(2) * stored.std() == pytest.approx(sampled.std(), rel=0.01)
    theirs = {status.name: status for status in raw.statuses}
    common = [status for status in report.statuses if status.name in theirs]
    assert len(common) > 200
    assert all(status.starts_on == theirs[status.name].starts_on for status in common)
    trip = next(status for status in common if status.name == "TRIP")
    assert trip.changes_s[0] == pytest.approx(theirs["TRIP"].changes_s[0] + lag_s, abs=1 / 480)


def test_inspect_says_that_a_report_is_filtered(shared):
    result = inspect_record(shared / "records/sel710_cev")
    assert result["filtered"] and "scaled to RMS" in result["notes"][0]
    assert result["start"] == "2013-04-22T09:17:46.309500"  # 159 rows before the trigger.
    # The header gives 1284.7 A RMS for the highest current, from two rows.
    values = read_record(shared / "records/sel710_cev").channels[2].values
    assert np.hypot(values[1:], values[:-1]).max() == pytest.approx(1284.7, abs=0.1)
    assert {"name": "TRIP", "starts_on": False, "changes_s": [159 / 240]} in result["statuses"]


@pytest.mark.parametrize("end", ["\r\n", "\r", "\n"])
def test_a_raw_report_of_windings_in_secondary_amperes(tmp_path, end):
    true = np.hstack([fault(16), -4 * fault(16)])
    stored = true / np.repeat([200, 800], 3) / np.sqrt(2)
    settings = "CTR1   = 200  CTR2   = 800  W1CT   = Y  W2CT   = D"
    record = read_record(
        write_cev(tmp_path / "r.CEV", stored, 16, WINDINGS, model="387", settings=settings, end=end)
    )
    assert record.is_filtered is False
    assert "multiplied by √2" in record.notes[0] and "winding 2 are joined" in record.notes[1]
    np.testing.assert_allclose(np.transpose([c.values for c in record.channels]), true, atol=6)
    assert [group.numbers for group in suggest_groups(record)] == [[1, 2, 3], [4, 5, 6]]
    assert record.start == datetime(2021, 3, 4, 5, 6, 7, 190_000)
    assert [(s.name, s.starts_on, s.changes_s) for s in record.statuses] == [
        ("87R", False, (0.08,)),
        ("52A", True, (0.08,)),
        ("TRIP1", False, (0.08,)),
    ]


def test_secondary_amperes_without_their_settings_need_a_ratio(tmp_path):
    path = write_cev(tmp_path / "r.cev", fault(4) / 200, 4, WINDINGS[:3], model="387")
    with pytest.raises(InputError, match="--ct-ratio HV="):
        line_currents(read_record(path), load_design("31mva"), RecordMap({"HV": [1, 2, 3]}))


@pytest.mark.parametrize("per_cycle", [16, 32])
def test_a_fast_report_is_raw_only_on_evidence(tmp_path, per_cycle):
    def is_filtered(values, **options):
        return read_record(write_cev(tmp_path / "r.cev", values, per_cycle, **options)).is_filtered

    random = np.random.default_rng(0)
    for _ in range(15):
        raw = fault(per_cycle, x_over_r=random.uniform(1, 100), angle=random.uniform(0, 7))
        raw[random.integers(4 * per_cycle, 12 * per_cycle) :] *= random.choice([0, -1, 1])
        assert is_filtered(filtered(raw, per_cycle), settings="LER = 12")
    assert not is_filtered(fault(per_cycle))
    assert is_filtered(fault(per_cycle, x_over_r=0.1))
    assert not is_filtered(fault(per_cycle, x_over_r=0.1), settings="LER = 11")


def test_a_cut_report_is_the_start_of_the_whole(tmp_path):
    whole = read_record(path := write_cev(tmp_path / "r.cev", fault(4), 4))
    content = path.read_bytes()
    for size in range(content.index(b"*,") - 60, len(content), 7):
        path.write_bytes(content[:size])
        record = read_record(path)
        found = len(record.time_s)
        assert found >= content[:size].count(b"\n") - 9
        assert (record.start, record.statuses) == (whole.start, whole.statuses)
        assert (f"{found} of 48" in " ".join(record.notes)) == (found < 48)
        np.testing.assert_equal(record.channels[2].values, whole.channels[2].values[:found])


def test_a_ratio_that_the_cut_runs_through_is_not_read(tmp_path):
    path = write_cev(
        tmp_path / "r.cev", fault(4) / 120, 4, WINDINGS[:3], model="387", settings="CTR1 = 120"
    )
    path.write_bytes(path.read_bytes().partition(b"= 120")[0] + b"= 12")
    assert not read_record(path).channels[0].is_primary


@pytest.mark.parametrize("model", ["351", "387"])
@pytest.mark.parametrize("before", [b",>,", b",*,", b'"SETTINGS"', b"0 LER"])
def test_a_cut_report_counts_once_when_it_is_completed(tmp_path, model, before):
    """Only the settings give the one's ratio, and show that the other is raw."""
    names, ratio = (WINDINGS[:3], 120) if model == "387" else (("IA", "IB", "IC"), 1)
    values = (fault(16, x_over_r=0.1) / 20 + np.arange(192)[:, None] % 3) / ratio
    settings = "CTR1 = 120 LER = 11"
    path = write_cev(tmp_path / "r.cev", values, 16, names, model=model, settings=settings)
    whole, book, statuses = path.read_bytes(), Book(tmp_path / "l"), []
    cut = whole.partition(before)[0]
    for content in (cut, whole, cut):
        path.write_bytes(content)
        statuses.append(book.add(path, {"HV": [1, 2, 3]}, ct_ratios={"HV": ratio}))
    assert statuses == ["added", "updated", "known"]
    path.write_bytes(whole)
    (alone := Book(tmp_path / "alone")).add(path, {"HV": [1, 2, 3]})
    assert [e["current_pu"] for e in book.events()] == [pytest.approx(alone.last["current_pu"])]


def test_a_damaged_row_is_missing(tmp_path):
    values = fault(4)
    values[20, 0], values[30, 1] = 1234.5, -99999
    path = write_cev(tmp_path / "r.cev", values, 4)
    path.write_bytes(path.read_bytes().replace(b"1234.50", b"7234.50"))
    record = read_record(path)
    assert np.flatnonzero(np.isnan(record.channels[1].values)).tolist() == [20, 30]
    assert "the first at sample 21" in record.notes[0]


def test_damaged_reports_give_a_record_or_a_message(tmp_path):
    path = write_cev(tmp_path / "r.cev", fault(16, cycles=4)[32:], 16, settings="LER = 1")
    content, random, refused = path.read_bytes(), np.random.default_rng(0), 0
    pieces = [b"", b",", b"\n", b'"', b"-", b"9" * 30, b"nan", b"inf", b"0", b"\xff", b"1e300"]
    for _ in range(400):
        start = random.integers(random.choice([400, len(content)]))
        piece = pieces[random.integers(len(pieces))]
        path.write_bytes(content[:start] + piece + content[start + random.integers(6) :])
        try:
            result = inspect_record(path)
        except InputError:
            refused += 1
        else:
            assert max([0, *(c["peak"] or 0 for c in result["channels"])]) < 3e4
    assert 0 < refused < 400
