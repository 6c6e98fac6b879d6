import csv
import json

import pytest
from inrush_units import ecore_twin, needs_3d, three_phase_twin
from typer.testing import CliRunner

from ampturn.cli import app


def ampturn(*words):
    return CliRunner().invoke(app, ["inrush", *map(str, words)], catch_exceptions=False)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("inrush") / "unit.twin"
    three_phase_twin().save(path)
    return path


@pytest.mark.parametrize(
    "words",
    [
        ["0.6,-0.3,-0.3"],
        ["0.6", "-0.3", "-0.3"],
        ["0.6; -0.3; -0.3"],
        ["0.6", "--residual-flux", "-0.3", "--residual-flux=-0.3"],
        ["0.6"],
    ],
)
def test_residual_flux_is_read_however_it_is_typed(saved, words):
    done = ampturn(
        saved, "--side", "HV", "--residual-flux", *words, "--angle-deg", -5, "--cycles", 1, "--json"
    )
    result = json.loads(done.stdout)
    assert (result["residual_flux_pu"], result["angle_deg"]) == ([0.6, -0.3, -0.3], -5)
    assert result["windings"]["HV"]["peak_current_a"] > 1000


def test_the_advice_can_be_typed_back(saved):
    flux = "--side", "HV", "--residual-flux", "0,0.6,-0.6", "--cycles", 3, "--json"
    worst = json.loads(ampturn(saved, *flux).stdout)
    best = worst["best_closing"]
    delays = ",".join(str(1e3 * delay) for delay in best["pole_delays_s"])
    done = ampturn(saved, *flux, "--angle-deg", best["angle_deg"], "--pole-delays-ms", delays)
    assert json.loads(done.stdout)["peak_current_pu"] < 0.01 * worst["peak_current_pu"]


@pytest.mark.slow
def test_a_three_phase_report_and_its_files(saved, tmp_path, open_report):
    report, waves = tmp_path / "report.html", tmp_path / "waves.csv"
    done = ampturn(saved, "--side", "HV", "--cycles", 2, "--report", report, "--waveforms", waves)
    assert "Best closing" in done.stdout and "most adverse" in done.stdout
    rows = list(csv.DictReader(waves.read_text(encoding="utf-8").splitlines()))
    assert float(rows[-1]["time_s"]) == pytest.approx(0.04)
    assert all(row["line_B_current_a"] == row["HV_B_current_a"] for row in rows)
    text = open_report(report).inner_text("body")
    assert "Beside a short circuit" in text and "Best closing" in text


@needs_3d
@pytest.mark.slow
def test_the_3d_field_reaches_the_report_and_paraview(tmp_path):
    import meshio

    ecore_twin("3d").save(unit := tmp_path / "ecore.twin")
    files = "--report", tmp_path / "report.html", "--vtu", tmp_path / "field.pvd"
    assert ampturn(unit, "--side", "primary", "--cycles", 0.3, *files).exit_code == 0
    assert '"type":"mesh3d"' in (tmp_path / "report.html").read_text(encoding="utf-8")
    frames = sorted((tmp_path / "field_vtu").iterdir())
    first, last = (meshio.read(frames[k]) for k in (0, -1))
    steel = first.cells[0].data[first.cell_data["region"][0] == 1]
    means = [abs(mesh.point_data["B_T"][steel]).max(axis=2).mean() for mesh in (first, last)]
    assert 0.5 < means[0] < 1.2 < means[1] < 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--side", "MV"], "Use one of"),
        (["--side", "HV", "--residual-flux", "high"], "Give numbers"),
        (["--side", "HV", "--residual-flux", "0,8"], "2 values"),
        (["--side", "HV", "--load-ohm", "50"], "LV=50"),
        (["--side", "HV", "--cycles", "0"], "cycles"),
        (["--side", "HV", "--model", "4d"], "3d or axisymmetric"),
        (["--side", "HV", "--vtu", "field.vtu"], ".pvd"),
    ],
)
def test_bad_input_is_refused_before_any_build(words, message):
    done = ampturn("31mva", *words)
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr
