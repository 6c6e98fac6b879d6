import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ampturn.errors import InputError
from ampturn.files.kinds import DISK_TABLE
from ampturn.files.table import parse_table, read_table, write_csv

VALUES = [[0, 0], [15.5, 0.25], [1200, 1.5], [31000.5, 2.125]]
CLEAN = "H (A/m),B (T)\n0,0\n15.5,0.25\n1200,1.5\n31000.5,2.125\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

SAVED = {
    "clean": CLEAN.encode(),
    "mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac": CLEAN.replace("\n", "\r").encode(),
    "Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "accents": f"Tôle à 20 °C\n{CLEAN}".encode("cp1252"),
    "semicolons": GERMAN.encode(),
    "grouped": GERMAN.replace("1200", "1.200").replace("31000", "31.000").encode(),
    "quoted commas": b'H (A/m),B (T)\n0,0\n"15,5","0,25"\n1200,"1,5"\n"31000,5","2,125"\n',
    "quoted thousands": CLEAN.replace("1200", '"1,200"').replace("31000.5", '"31,000.5"').encode(),
    "blanks": CLEAN.replace(",", "   ").encode(),
    "blanks and commas": GERMAN.replace(";", " ").encode(),
    "titles": f"Steel M-19, lot 7\n2024\n\n{CLEAN}\n,\nEnd of table\n".encode(),
    "empty rows": CLEAN.replace("\n", "\n,\n\n").encode(),
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()).encode(),
    "units row": CLEAN.replace("H (A/m),B (T)", "H,B\nA/m,T").encode(),
    "units twice": CLEAN.replace("(T)", "(T)\nA/m,-").encode(),
    "commented header": f"# made by a script\n# {CLEAN}".encode(),
    "units in names": CLEAN.replace("H (A/m),B (T)", "H_A_per_m,B_T").encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_table(tmp_path, way):
    (path := tmp_path / "steel.csv").write_bytes(SAVED[way])
    table = read_table(path)
    assert (table.names, table.units) == (("H", "B"), ("A/m", "T"))
    assert table.values.tolist() == VALUES
    assert table.find("b") == 1


def test_a_table_needs_no_header():
    table = parse_table("# a remark\n1 2\n\n3 4\n", "t")
    assert parse_table("1 2\n\n3 4\n", "t").header is None
    assert table.lines.tolist() == [2, 4]


def test_text_and_missing_cells():
    table = parse_table("case,x,y\nfirst,1,\nsecond,2,NaN\nthird,3,4\n", "t")
    assert table.text[0] == ["first", "second", "third"]
    np.testing.assert_equal(table.numbers(2, allow_missing=True), [np.nan, np.nan, 4])
    with pytest.raises(InputError, match="line 2, column 'y': the value is missing"):
        table.numbers(2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x;y\n1,234;2\n5,678;3\n", "line 2: the comma in '1,234' may mark decimals or thousands"),
        ("x,y\n1,2\n3,4,5\n6,7\n8,9\n", "line 3 has 3 cells"),
        ("x,y\n1,2\n3,4O\n5,6\n", "line 3, column 'y': '4O' is not a number"),
        ("x,y\n1,oops\n3,4\n5,6\n", "line 2, column 'y': 'oops' is not a number"),
        ("x;y\n1,5;2,5\n3,5;4.5\n", "line 3, column 'y': '4.5' is not a number"),
        ("only words\nhere\n", "no rows of numbers"),
        ("", "no rows of numbers"),
    ],
)
def test_the_cause_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_table(text, "t").numbers(1)


def test_a_flawed_first_row_is_not_taken_for_the_header():
    table = parse_table("x,y\n#DIV/0!,2\n3,4\n5,6\n", "t")
    with pytest.raises(InputError, match="line 2, column 'x': '#DIV/0!' is not a number"):
        table.numbers(0)
    assert parse_table("Title,,\nx,50,60\n1,2,3\n4,5,6\n", "t").header == ("x", "50", "60")


def test_absent_and_oversized_files(tmp_path):
    with pytest.raises(InputError, match="Cannot read"):
        read_table(tmp_path / "absent.csv")
    (path := tmp_path / "big.csv").write_text(CLEAN)
    with pytest.raises(InputError, match="limit"):
        read_table(path, max_bytes=10)


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.text('0123456789.,;\t\n\n "e-x#%()', max_size=60))
def test_any_text_is_a_table_or_an_input_error(text):
    try:
        table = parse_table(text, "t")
    except InputError:
        return
    assert table.values.shape == (len(table.lines), len(table.units))


def test_public_exports(shared):
    table = read_table(shared / "exports" / "pressure_acceleration_parametric_time.csv")
    twin = read_table(shared / "exports" / "pressure_acceleration_parametric_time.txt")
    assert table.header == twin.header
    assert table.values.shape == (46, 267)
    np.testing.assert_allclose(table.values, twin.values)


def test_written_text_stays_text(tmp_path):
    write_csv(
        path := tmp_path / "out.csv",
        DISK_TABLE,
        ["=name", "x"],
        [["@SUM(A1)", -1.5], ["a,b", "-2"]],
    )
    with path.open(newline="") as file:
        assert list(csv.reader(file)) == [["'=name", "x"], ["'@SUM(A1)", "-1.5"], ["a,b", "-2"]]
