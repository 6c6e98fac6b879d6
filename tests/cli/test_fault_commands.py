"""demo, check, build and fault, as a user runs them."""

import csv
import json
import math
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from ampturn.cli import app
from ampturn.design import design_path


def run(*words, status=0):
    result = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def windings(*words):
    return json.loads(run("fault", *words, "--json").stdout)["windings"]


def test_bolted_fault_scales_the_series_solution():
    """The reference is at 13,600 A; loads go with the square of the current."""
    lv = windings("400mva", "--side", "LV")["LV"]
    symmetrical = math.sqrt(2) * 400e6 / (math.sqrt(3) * 138e3) / 0.3437
    assert 1.95 < lv["peak_current_a"] / symmetrical < 2
    scale = (lv["peak_current_a"] / 13600) ** 2
    assert lv["peak_axial_force_kn"] == pytest.approx(103.5 * scale, rel=0.005)
    # The middle of this LV is pulled apart, so its halves press on the supports.
    assert lv["support_force_kn"]["upper"] == pytest.approx(2293 * scale, rel=0.005)
    assert lv["peak_compression_kn"] > lv["support_force_kn"]["upper"]
    assert lv["peak_hoop_stress_mpa"] < 0
    assert lv["end_thrust_kn"] == 0


def test_added_reactance_and_a_kinder_angle_lower_the_peak():
    worst, kind, far = (
        windings("400mva", "--side", "LV", *more)["LV"]["peak_current_a"]
        for more in ([], ["--angle-deg", 90], ["--x-ohm", 16.36])
    )
    assert kind < 0.95 * worst
    assert far == pytest.approx(worst / 2, rel=0.015)


def test_default_phase_is_the_worst_for_every_quantity():
    words = "400mva", "--side", "LV", "--model", "planar", "--cycles", 1
    each = [windings(*words, "--phase", phase)["HV"] for phase in "ABC"]
    worst = windings(*words)["HV"]
    for key in ("peak_hoop_stress_mpa", "peak_axial_force_kn", "peak_compression_kn"):
        assert worst[key] == pytest.approx(max(one[key] for one in each))


def test_a_saved_twin_gives_its_designs_result_without_scipy(tmp_path):
    run("build", "31mva", "-o", tmp_path / "unit.twin")
    words = ["fault", str(tmp_path / "unit.twin"), "--side", "HV", "--json"]
    command = [sys.executable, "-X", "importtime", "-m", "ampturn", *words]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["windings"] == windings("31mva", "--side", "HV")
    assert "scipy" not in done.stderr


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "ampturn", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "fault" in done.stdout
    assert "numpy" not in done.stderr


def test_csv_has_every_disk(tmp_path):
    peaks = windings("400mva", "--side", "LV", "--csv", tmp_path / "disks.csv")
    with (tmp_path / "disks.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 615
    highest = max(float(row["peak_hoop_stress_mpa"]) for row in rows)
    assert highest == pytest.approx(peaks["HV"]["peak_hoop_stress_mpa"])


def test_check_gives_impedances():
    result = json.loads(run("check", "31mva", "--json").stdout)
    assert result["impedance_pct"]["LV-HV"] == pytest.approx(8.84, rel=0.005)
    assert "Impedance" in run("check", "63mva").stdout


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["fault", "absent.toml", "--side", "LV"], "no file absent.toml"),
        (["fault", "10mva", "--side", "MV"], "no terminal named 'MV'"),
        (["fault", "10mva", "--side", "LV", "--model", "4d"], "no model '4d'"),
        (["fault", "10mva", "--side", "LV", "--x-ohm", "nan"], "x_ohm is nan"),
        (["fault", "10mva", "--side", "LV", "--tap", "2"], "no taps"),
    ],
)
def test_bad_input_exits_2_with_its_cause(words, cause):
    result = run(*words, status=2)
    assert cause in result.stderr
    assert result.stdout == ""


def test_an_output_never_replaces_the_design(tmp_path):
    path = tmp_path / "unit.toml"
    path.write_bytes(design_path("10mva").read_bytes())
    run("build", path, "-o", path, status=2)
    assert path.read_bytes() == design_path("10mva").read_bytes()


def test_x_over_r_sets_the_first_peak():
    """IEC 60076-5 gives 2.55 at X/R = 14, and 1.76 at 2."""
    high, low = (
        windings("31mva", "--side", "LV", "--x-over-r", ratio)["HV"]["peak_current_a"]
        for ratio in (14, 2)
    )
    assert high / low == pytest.approx(2.55 / 1.76, rel=0.01)
