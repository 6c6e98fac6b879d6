import csv
import json

import pytest
from design_texts import example
from typer.testing import CliRunner

from ampturn.cli import app
from ampturn.design import load_design

ALIGNED = "--axial-tolerance-mm", "0", "--no-inrush"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(app, words)


def test_init_writes_a_design_that_passes_and_never_overwrites_one(run, tmp_path):
    assert run("init").exit_code == 0
    assert load_design("unit.toml") == load_design("6300kva")
    assert json.loads((tmp_path / "ampturn.schema.json").read_text()) == json.loads(
        run("schema").stdout
    )
    (tmp_path / "mine.toml").write_text("mine")
    assert run("init", "mine.toml").exit_code == 2
    assert (tmp_path / "mine.toml").read_text() == "mine"
    result = run("assess", "unit.toml", *ALIGNED)
    assert result.exit_code == 0 and result.stdout.splitlines()[-1].startswith("PASS")


def test_a_weak_design_exits_with_1_and_reports_why(run, tmp_path):
    text = example("6300kva", ("sticks = 16 ", "sticks = 10 "), ('"LV"', '"=<b>LV"'))
    (tmp_path / "weak.toml").write_text(text, encoding="utf-8")
    result = run("assess", "weak.toml", "--json", "--report", "r.html", "--csv", "u.csv", *ALIGNED)
    found = json.loads(result.stdout)
    assert (result.exit_code, found["verdict"]) == (1, "fail")
    assert found["governing"]["check"] == "radial_bending"
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "FAIL: 1 of" in page and "unconfirmed" in page and "<b>LV" not in page
    with (tmp_path / "u.csv").open(encoding="utf-8") as file:
        worst = max(csv.DictReader(file), key=lambda row: float(row["utilisation"]))
    assert (worst["winding"], worst["check"]) == ("'=<b>LV", "radial_bending")


def test_an_incomplete_design_exits_with_0_and_names_the_keys(run):
    result = run("assess", "ecore", "--report", "r.html")
    assert result.exit_code == 0
    assert "INCOMPLETE" in result.stdout and "supports.clamping_force_kn" in result.stdout


def test_a_limit_from_the_command_line_is_used_and_marked(run):
    result = run("assess", "10mva", "--json", "--limit", "copper_c=110", *ALIGNED)
    assert result.exit_code == 1
    assert json.loads(result.stdout)["limits"]["copper_c"]["standing"] == "overridden"
    assert run("assess", "10mva", "--limit", "copper_c").exit_code == 2
    assert json.loads(run("limits", "--json").stdout)["copper_c"]["value"] == 250


@pytest.mark.slow
def test_the_tapped_three_winding_example_passes(run):
    found = json.loads(run("assess", "63mva", "--json").stdout)
    assert (found["verdict"], found["warnings"]) == ("pass", [])
    assert found["counts"]["field_models"] == 2 * (1 + 4 + 1)  # as drawn; each; HV with TAP


def test_the_report_opens_with_the_verdict_and_draws_every_figure(run, tmp_path, open_report):
    run("assess", "6300kva", "--report", "r.html", *ALIGNED)
    page = open_report(tmp_path / "r.html")
    assert page.locator("main > header + *").inner_text().startswith("PASS")
    assert page.locator("figure .main-svg .cartesianlayer").count() == 5
    assert page.locator("figure").nth(1).locator(".point").count() == 60 + 76 + 4
