import re
from datetime import UTC

import comtrade
import numpy as np
import pytest
from recordings import in_memory, write_comtrade

from ampturn.design import load_design
from ampturn.errors import InputError
from ampturn.records.channels import RecordMap, line_currents, named_mapping, suggest_groups
from ampturn.records.reading import find_records, read_record
from ampturn.studies.inspection import inspect_record

TIMES = np.arange(400) / 2000
LINES = {"HV": 5000 * np.cos(100 * np.pi * TIMES[:, None] - 2 * np.pi / 3 * np.arange(3))}

# From an independent parse, listed with the records.
PUBLIC = {
    "dfr_xtz": ({17: 309.5, 18: 198.1, 19: 272.1}, "325 of 3077 samples"),
    "xfmr_relay_float32": ({1: 289.1, 2: 282.8, 3: 315.4, 10: 938.3, 11: 978.7, 12: 952.1}, ""),
    "c60_rate0_fault": ({1: 328.1, 2: 1464.8, 3: 292.9}, ""),
    "sepam_1997": ({1: 28.4, 2: 39.8, 3: 28.4}, "2400 samples, though it declares 2399"),
    "ritm_binary32": ({6: 4.7}, ""),
    "rates83_cp1251": ({}, "no current channel"),
    "ascii_1991_gaps": ({1: 19.5, 2: 11.1, 3: 10.4}, "5 gap.*no CT ratio"),
    "cff_truncated": ({}, "186 of 45600"),
    "ion7650_blank_time": ({1: 219.6, 2: 318.3, 3: 263.9}, ""),
    "cff_float32": ({}, "no current channel"),
}


@pytest.mark.parametrize("folder", PUBLIC)
def test_public_records(shared, folder):
    peaks, cause = PUBLIC[folder]
    result = inspect_record(shared / "records" / folder)
    for number, peak in peaks.items():
        assert result["channels"][number - 1]["peak"] == pytest.approx(peak, abs=0.06)
    assert re.search(cause, " ".join(result["notes"]))
    currents = [channel["peak"] for channel in result["channels"] if channel["unit"] == "A"]
    if folder == "dfr_xtz":
        assert max(currents) == pytest.approx(16949.7, abs=0.06)
        assert "--channels HV=17,18,19 (1号主变_高压侧_Ia" in " ".join(result["suggested"])
    if folder == "cff_truncated":
        assert currents[:3] == pytest.approx([71.2, 71.2, 65.9], abs=0.06)


@pytest.mark.parametrize("kind", ["ASCII", "BINARY", "BINARY32", "FLOAT32"])
def test_sound_files_read_as_the_comtrade_package_reads_them(tmp_path, kind):
    path = write_comtrade(tmp_path / "r.cfg", TIMES, LINES, kind, revision="2013", status=40)
    theirs, ours = comtrade.load(str(path)), read_record(path)
    np.testing.assert_allclose(ours.time_s, theirs.time, atol=1e-7)
    for channel, secondary in zip(ours.channels, theirs.analog, strict=True):
        np.testing.assert_allclose(channel.values, 400 * np.array(secondary), atol=2e-3)
    assert ours.start == theirs.start_timestamp.replace(tzinfo=UTC)


@pytest.mark.parametrize("kind", ["ASCII", "BINARY"])
@pytest.mark.parametrize("padding", [b"", b"\x1a" * 64, b"\0" * 64], ids=["bare", "1A", "00"])
def test_a_cut_record_gains_no_sample(tmp_path, kind, padding):
    whole = read_record(path := write_comtrade(tmp_path / "r.cfg", TIMES, LINES, kind, status=0))
    data = path.with_suffix(".dat").read_bytes()
    for size in range(3000, 3040, 3):
        path.with_suffix(".dat").write_bytes(data[:size] + padding)
        record = read_record(path)
        found = len(record.time_s)
        assert record.notes == (f"The record is cut short: {found} of 400 samples were found.",)
        np.testing.assert_equal(record.channels[2].values, whole.channels[2].values[:found])


def test_gaps_and_missing_values_are_named(tmp_path):
    times = TIMES + 2.0 * (TIMES >= 0.1)
    path = write_comtrade(
        tmp_path / "r.cfg", times, LINES, rates=["1", "2000,400"], missing=[(40, 0), (8, 1)]
    )
    first, near, far = inspect_record(path)["notes"]
    assert "1 gap(s) in time: 2 s after t = 0.0995 s" in first.replace("2.001", "2")
    assert "HV IA) has 1 missing" in near and "near its peak" in near
    assert "may hide a higher" in first
    assert "HV IB) has 1 missing" in far


@pytest.mark.parametrize("kind", ["ASCII", "BINARY"])
def test_damaged_files_give_a_record_or_a_message(tmp_path, kind):
    path = write_comtrade(tmp_path / "r.cff", TIMES[:30], {"HV": LINES["HV"][:30]}, kind)
    content, random, refused = path.read_bytes(), np.random.default_rng(0), 0
    pieces = [b"", b",", b"\n", b"-", b"9" * 30, b"nan", b"inf", b"0", b"\xff", b"1e300", b" "]
    for _ in range(500):
        start = random.integers(len(content))
        path.write_bytes(
            content[:start]
            + pieces[random.integers(len(pieces))]
            + content[start + random.integers(6) :]
        )
        try:
            result = inspect_record(path)
        except InputError:
            refused += 1
        else:
            assert np.isfinite(
                [result["length_s"], *(c["peak"] or 0 for c in result["channels"])]
            ).all()
    assert 0 < refused < 500


def test_files_that_do_not_belong_together(tmp_path):
    path = write_comtrade(tmp_path / "r.cfg", TIMES, LINES, "BINARY")
    path.write_text(path.read_text().replace("BINARY", "BINARY32"))
    with pytest.raises(InputError, match="not numbered in order"):
        read_record(path)
    path.with_suffix(".dat").unlink()
    with pytest.raises(InputError, match=r"no r\.dat beside it"):
        read_record(path)


def test_csv_units_and_instants(tmp_path):
    (path := tmp_path / "r.csv").write_text(
        "Bay 1\nNo;T (MS);IA [kA];Remark\n1;0,0;1,5;\n2;0,5;;x\n3;1,0;-2;\n"
    )
    record = read_record(path)
    assert record.time_s.tolist() == [0, 0.0005, 0.001]
    np.testing.assert_equal(record.channels[-1].values, [1500, np.nan, -2000])
    path.write_text("timestamp,IA (A)\n2024-03-01 12:00:00.000,1\n2024-03-01 12:00:00.001,2\n")
    assert read_record(path).start.year == 2024
    path.write_text("time,IA (A)\n0,1\n1,2\n")
    with pytest.raises(InputError, match="no unit of time"):
        read_record(path)
    path.write_text("time (s),IA (A)\n0,1\n0,2\n")
    with pytest.raises(InputError, match=r"line 3.*does not rise"):
        read_record(path)


def test_each_record_in_a_folder_is_found_once(tmp_path):
    write_comtrade(tmp_path / "A.CFG", TIMES, LINES)
    (tmp_path / "deep").mkdir()
    write_comtrade(tmp_path / "deep" / "b.cff", TIMES, LINES)
    for name in ("orphan.dat", "A.hdr", "README.txt", "._A.CFG"):
        (tmp_path / name).touch()
    assert [path.name for path in find_records([tmp_path])] == ["A.CFG", "b.cff", "orphan.dat"]


@pytest.mark.parametrize("options", [{"revision": "1991", "tail": ""}, {"tail": "1,1,S"}])
def test_an_unknown_ct_ratio_is_asked_for(tmp_path, options):
    record, design = (
        read_record(write_comtrade(tmp_path / "r.cfg", TIMES, LINES, **options)),
        load_design("31mva"),
    )
    with pytest.raises(InputError, match="--ct-ratio HV=1200/5"):
        line_currents(record, design, RecordMap({"HV": [1, 2, 3]}, {}))
    lines, _ = line_currents(
        record, design, RecordMap({"hv": ["hv ia", "2", "-HV IC"]}, {"HV": 400})
    )
    np.testing.assert_allclose(lines.values_a, LINES["HV"] * [1, 1, -1], atol=0.1)


@pytest.mark.parametrize("tail", ["400,1,", "400,1", "0.4,1,S"])
def test_a_stated_ratio_that_was_not_applied_does_not_cancel_the_given_one(tmp_path, tail):
    record = read_record(write_comtrade(tmp_path / "r.cfg", TIMES, LINES, tail=tail))
    with pytest.raises(InputError, match="--ct-ratio"):
        line_currents(record, load_design("31mva"), RecordMap({"HV": [1, 2, 3]}, {}))
    lines, _ = line_currents(
        record, load_design("31mva"), RecordMap({"HV": [1, 2, 3]}, {"HV": 400})
    )
    np.testing.assert_allclose(lines.values_a, LINES["HV"], atol=0.1)


@pytest.mark.parametrize("tail", ["400,1,P", "400,1,S"])
def test_a_ratio_of_one_says_that_the_values_are_primary(tmp_path, tail):
    record = read_record(write_comtrade(tmp_path / "r.cfg", TIMES, LINES, ratio=1, tail=tail))
    lines, _ = line_currents(record, load_design("31mva"), RecordMap({"HV": [1, 2, 3]}, {"HV": 1}))
    np.testing.assert_allclose(lines.values_a, LINES["HV"], atol=0.1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"skew": "0,5"}, "decimal points"), ({"rates": ["1", "2000,-5"]}, "negative")],
)
def test_impossible_configurations(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        read_record(write_comtrade(tmp_path / "r.cfg", TIMES, LINES, **options))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("t (s),I (A)\n-1e308,1\n1e308,2\n", "time is over"),
        ("t (s),I (A)\n0,1\n1e-320,2\n1,3\n", "does not rise"),
        (f"t (s){',I (A)' * 10_001}\n0{',1' * 10_001}\n1{',1' * 10_001}\n", "10000 channels"),
    ],
    ids=["huge time", "tiny step", "wide"],
)
def test_tables_past_the_limits(tmp_path, text, cause):
    (tmp_path / "r.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_record(tmp_path / "r.csv")


def test_a_mapping_comes_only_from_clear_names():
    design = load_design("31mva")
    mapping, note = named_mapping(in_memory(TIMES, LINES), design)
    assert mapping.channels == {"HV": [1, 2, 3]} and "chosen by their names" in note
    unclear = in_memory(TIMES, {"W1": LINES["HV"], "W2": LINES["HV"]})
    assert [group.side for group in suggest_groups(unclear, design)] == [None, None]
    with pytest.raises(InputError, match=r"--channels SIDE=4,5,6 \(W2 IA"):
        named_mapping(unclear, design)
