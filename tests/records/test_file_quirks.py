"""Status channels, encodings, clocks and cut rows, in COMTRADE and CSV."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from recordings import write_comtrade

from ampturn.errors import InputError
from ampturn.records import statuses
from ampturn.records.reading import read_record
from ampturn.records.record import Status
from ampturn.studies.inspection import inspect_record

TIMES = np.arange(120) / 2000
WAVE = 5000 * np.cos(100 * np.pi * TIMES[:, None] - 2 * np.pi / 3 * np.arange(3) + 0.1)
LINES = {"HV": WAVE}


def with_states(path, kind, states):
    """A record whose status channels have these (samples, channels) of 0 and 1."""
    count = states.shape[1]
    data = write_comtrade(path, TIMES, LINES, kind, status=count).with_suffix(".dat")
    if kind == "ASCII":
        rows = zip(data.read_text().split(), states.tolist(), strict=True)
        lines = (",".join([*row.split(",")[:5], *map(str, bits)]) for row, bits in rows)
        data.write_text("".join(f"{line}\n" for line in lines))
    else:
        rows = np.fromfile(data, np.uint8).reshape(len(TIMES), -1)
        for k in range(count):
            rows[:, rows.shape[1] - 2 * -(-count // 16) + k // 8] |= states[:, k] << k % 8
        rows.tofile(data)
    return path


@pytest.mark.parametrize("kind", ["ASCII", "BINARY", "BINARY32", "FLOAT32"])
@pytest.mark.parametrize("count", [1, 16, 37])
def test_status_channels(tmp_path, kind, count):
    flips = np.random.default_rng(count).random((120, count)) < 0.02
    flips[0, ::3] = True
    states = (np.cumsum(flips, axis=0) % 2).astype(np.uint8)
    record = read_record(with_states(tmp_path / "r.cfg", kind, states))
    assert [status.name for status in record.statuses] == [f"Trip {k}" for k in range(count)]
    for status, column in zip(record.statuses, flips.T, strict=True):
        assert status.starts_on == column[0]
        assert status.changes_s == pytest.approx(tuple(TIMES[1:][column[1:]]))


def test_an_illegible_status_keeps_its_state(tmp_path):
    states = np.ones((120, 2), object)
    states[50] = "", "x"
    record = read_record(with_states(tmp_path / "r.cfg", "ASCII", states))
    assert record.statuses == (Status("Trip 0", True), Status("Trip 1", True))
    assert "neither 0 nor 1" in record.notes[0]


def test_chatter_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(statuses, "MAX_STATUS_CHANGES", 100)
    states = (np.arange(120, dtype=np.uint8) % 2)[:, None]
    with pytest.raises(InputError, match="chatter"):
        read_record(with_states(tmp_path / "r.cfg", "BINARY", states))


def test_status_columns_keep_their_channel_numbers(tmp_path):
    (path := tmp_path / "r.csv").write_text(
        "t (s),Trip A,IA (A),52a,Gas,No\n0,0,0,1,FALSE,1\n1,,1,1,TRUE,2\n2,1,0,0,TRUE,3\n"
    )
    record = read_record(path)
    assert record.channels[1].name == "IA"
    assert record.statuses == (
        Status("Trip A", False, (2.0,)),
        Status("52a", True, (2.0,)),
        Status("Gas", False, (1.0,)),
    )


def test_inspect_lists_the_statuses_that_change(shared):
    result = inspect_record(shared / "cases/records/02-turn-fault-in-through-fault.cfg")
    assert [status["name"] for status in result["statuses"]] == ["87T TRIP", "63 BUCHHOLZ TRIP"]
    record = read_record(shared / "records/relay_inrush")
    assert len(record.statuses) == 79 and record.statuses[2].name == "Срабатывание ДЗТ"


def test_cyrillic_cases(shared):
    record = read_record(shared / "cases/records/08-cp866.cfg")
    assert [channel.unit for channel in record.channels] == ["A"] * 3
    assert record.station == "Шина ПС Новая"
    record = read_record(shared / "cases/records/cp1251-ka.cfg")
    assert record.peak(record.channels[0]) == pytest.approx(2000)


@pytest.mark.parametrize("encoding", ["cp1251", "cp866", "koi8_r", "utf_8", "utf_16", "utf_16_be"])
@pytest.mark.parametrize("unit", ["кА", "kА", "кA", "КА", "А", "мА"])
def test_no_number_depends_on_the_encoding(tmp_path, encoding, unit):
    factor = {"А": 1, "мА": 1e-3}.get(unit, 1e3)
    random = np.random.default_rng(0)
    for size in (0, 1, 3, 12):
        station = "".join(random.choice(list("абвгдеёжзЕЖЗИкаАВС"), size))
        options = {"unit": unit, "station": station, "encoding": encoding, "ratio": factor}
        record = read_record(
            write_comtrade(tmp_path / "r.cfg", TIMES, LINES, tail="1,1,P", **options)
        )
        np.testing.assert_allclose(record.channels[0].values, WAVE[:, 0], atol=0.1)
        text = f"{station}\nt, мс;Ia, {unit};{station}b ({unit})\n0;1,5;2\n0,5;2;3\n"
        (tmp_path / "r.csv").write_bytes(text.encode(encoding))
        record = read_record(tmp_path / "r.csv")
        assert record.time_s[1] == 5e-4
        assert [(c.unit, c.values[1]) for c in record.channels] == [
            ("A", 2 * factor),
            ("A", 3 * factor),
        ]


@pytest.mark.parametrize(
    ("station", "encoding"),
    [("Umspannwerk Süd", "cp1252"), ("Подстанция", "cp1251"), ("变电站", "gb18030")],
)
def test_labels_are_guessed(tmp_path, station, encoding):
    path = write_comtrade(tmp_path / "r.cfg", TIMES, LINES, station=station, encoding=encoding)
    assert read_record(path).station == station


def test_a_unit_with_two_readings_is_refused(tmp_path):
    (path := tmp_path / "r.csv").write_bytes(b"t (s),I (\xe1)\n0,1\n1,2\n")
    with pytest.raises(InputError, match=r"cp866.*koi8_r.*UTF-8"):
        read_record(path)


def test_clocks(shared):
    def start(name):
        return read_record(shared / f"{name}.cfg").start

    east, west = start("cases/records/utc-plus9"), start("cases/records/utc-minus5h30")
    assert east == datetime(2021, 3, 2, 1, tzinfo=UTC) and east.utcoffset() == timedelta(0)
    assert west - east == timedelta(hours=14.5)
    assert start("cases/records/leap-second") == datetime(2016, 12, 31, 23, 59, 59, 999_999, UTC)
    assert start("cases/records/cp1251-ka") == datetime(2021, 3, 2, 10)
    assert start("records/field_inrush/524e846b") is None


def test_zones_in_a_table(tmp_path):
    path = tmp_path / "r.csv"
    path.write_text("time,IA (A)\n2024-03-31T01:59:59.999+01:00,1\n2024-03-31T03:00:00+02:00,2\n")
    record = read_record(path)
    assert record.start.isoformat() == "2024-03-31T00:59:59.999000+00:00"
    assert record.time_s[1] == 0.001
    path.write_text("time,IA (A)\n2024-03-01T12:00:00Z,1\n2024-03-01T12:00:01,2\n")
    with pytest.raises(InputError, match=r"line 3.*only some times"):
        read_record(path)


def test_ffff_is_missing_in_1991(shared):
    record = read_record(shared / "cases/records/missing-ffff-1991.cfg")
    assert [np.flatnonzero(np.isnan(c.values)).tolist() for c in record.channels] == [[20]] * 3


@pytest.mark.parametrize("revision", ["1991", "1999"])
def test_minus_one_is_also_a_sample(tmp_path, revision):
    counts = np.round(32_000 * np.cos(100 * np.pi * TIMES))[:, None].repeat(3, axis=1)
    counts[10, 0] = counts[20, 0] = -1  # A zero crossing, and a crest.
    counts[:, 1] = np.random.default_rng(0).integers(-3, 3, 120)
    counts[:60, 2] = -1  # An idle input, until the breaker closes.
    path = write_comtrade(tmp_path / "r.cfg", TIMES, {"HV": counts}, revision=revision)
    missing = np.argwhere(np.isnan([channel.values for channel in read_record(path).channels]))
    assert missing.tolist() == ([[0, 20]] if revision == "1991" else [])


def test_labels_that_say_filtered(shared, tmp_path):
    assert inspect_record(shared / "cases/records/03-filtered-rms-scaled.cfg")["filtered"]
    for title, step_s, expected in [
        ("Filtered event", 1e-3, True),
        ("Unfiltered event", 1e-3, None),
        ("FID=SEL-787-R200", 1 / 400, True),
        ("FID=SEL-787-R200", 1 / 800, None),
        ("Diesel 100", 1 / 400, None),
    ]:
        (tmp_path / "r.csv").write_text(f"{title}\nt (s),IA (A)\n0,1\n{step_s},2\n")
        assert read_record(tmp_path / "r.csv").is_filtered is expected


def test_a_dead_current_is_no_status_at_a_cut(tmp_path):
    (path := tmp_path / "r.csv").write_text("t_s,IA_A\n0,0\n1,0\n2,10")
    assert read_record(path).channels[0].values.tolist() == [0, 0]


def write_table(path, form, separator=",", status=False):
    columns = [TIMES, WAVE, *[TIMES > 0.01] * status]
    header = separator.join(["t (s)", "IA (A)", "IB (A)", "IC (A)", *["Trip"] * status])
    forms = ["%.4f", *[form] * 3, *["%d"] * status]
    np.savetxt(path, np.column_stack(columns), forms, separator, header=header, comments="")
    if separator == ";":
        path.write_text(path.read_text().replace(".", ","))
    return path


WRITERS = {
    "fixed": (lambda d: write_table(d / "r.csv", "%.2f"), True),
    "commas": (lambda d: write_table(d / "r.csv", "%.2f", ";"), True),
    "exponents": (lambda d: write_table(d / "r.csv", "%.5e", " "), True),
    "quoted": (lambda d: write_table(d / "r.csv", '"%g"'), True),
    "status": (lambda d: write_table(d / "r.csv", "%g", status=True), True),
    "free": (lambda d: write_table(d / "r.csv", "%g"), False),
    "whole numbers": (lambda d: write_table(d / "r.csv", "%d", "\t"), False),
    "dat": (lambda d: write_comtrade(d / "r.cfg", TIMES, LINES, "ASCII", status=0), False),
    "dat status": (lambda d: with_states(d / "r.cfg", "ASCII", np.ones((120, 3), int)), True),
    "cff": (lambda d: write_comtrade(d / "r.cff", TIMES, LINES, "ASCII", status=0), False),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_file_cut_at_any_byte_is_the_start_of_the_whole(tmp_path, writer):
    write, shows_its_end = WRITERS[writer]
    path = write(tmp_path)
    data = path.with_suffix(".dat") if path.suffix == ".cfg" else path
    whole, content = read_record(path), data.read_bytes().rstrip()
    for size in range(len(content) - 70, len(content) + 1):
        data.write_bytes(content[:size])
        record = read_record(path)
        found = len(record.time_s)
        assert found >= 119 - content[size:].count(b"\n")
        for ours, theirs in zip(record.channels, whole.channels, strict=True):
            np.testing.assert_equal(ours.values, theirs.values[:found])
        assert [len(s.changes_s) for s in record.statuses] == [
            len(s.changes_s) for s in whole.statuses
        ]
    assert found == (120 if shows_its_end else 119)
    assert bool(record.notes) != shows_its_end
