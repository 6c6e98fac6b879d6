"""An output replaces only a file of its own kind."""

import shutil

import pytest
from recordings import fault, write_comtrade, write_csv_record
from typer.testing import CliRunner

from ampturn import load_design
from ampturn.cli import app
from ampturn.design import design_path
from ampturn.records.reading import find_records

WRITERS = [
    "fault ecore --side secondary --csv",
    "fault ecore --side secondary --report",
    "assess ecore --no-inrush --csv",
    "assess ecore --no-inrush --report",
    "build ecore -o",
    "inrush ecore --side primary --model axisymmetric --cycles 1 --waveforms",
    "replay 31mva event.cfg --csv",
    "replay 31mva event.cfg --report",
    "history unit.ledger --csv",
    "history unit.ledger --report",
    "train cases.csv --inputs x --family polynomial -o",
]
PRECIOUS = ["unit.ledger", "steel.csv", "event.dat", "event.cfg", "event.csv", "unit.toml"]


def run(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    times, lines, _ = fault(load_design("31mva"), rate_hz=1000, x_ohm=1)
    write_comtrade(folder / "event.cfg", times, lines)
    write_csv_record(folder / "event.csv", times, lines)
    (folder / "steel.csv").write_text("H (A/m),B (T)\n10,1.0\n100,1.8\n10000,2.0\n")
    (folder / "cases.csv").write_text("x,y\n" + "".join(f"{k},{k * k}\n" for k in range(20)))
    shutil.copy(design_path("10mva"), folder / "unit.toml")
    assert run(f"replay 31mva {folder}/event.cfg --ledger {folder}/unit.ledger").exit_code == 0
    return folder


@pytest.fixture
def folder(originals, tmp_path, monkeypatch):
    monkeypatch.chdir(copy := shutil.copytree(originals, tmp_path / "work"))
    return copy


@pytest.mark.parametrize("writer", WRITERS)
def test_a_command_replaces_its_own_output_and_nothing_else(folder, writer):
    for name in PRECIOUS:
        before = (folder / name).read_bytes()
        result = run(f"{writer} {name}")
        assert result.exit_code == 2 and name in result.stderr
        assert (folder / name).read_bytes() == before
    assert [run(f"{writer} result").exit_code for _ in range(2)] == [0, 0]


def test_one_kind_of_output_does_not_replace_another(folder):
    assert run("build ecore -o result").exit_code == 0
    assert run("train cases.csv --inputs x --family polynomial -o result").exit_code == 2
    assert run("fault ecore --side secondary --csv same --report same").exit_code == 2
    assert run("replay 31mva event.cfg --ledger event.csv").exit_code == 2


def test_a_table_among_the_records_is_not_taken_for_one(tmp_path):
    (tmp_path / "event.csv").write_text("time (s),IA (A)\n0,1\n")
    CliRunner().invoke(app, ["fault", "31mva", "--side", "LV", "--csv", str(tmp_path / "out.csv")])
    assert (tmp_path / "out.csv").exists()
    assert [path.name for path in find_records([tmp_path])] == ["event.csv"]
