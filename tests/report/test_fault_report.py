"""The fault report, in a real browser."""

import pytest
from typer.testing import CliRunner

from ampturn import Fault, run_fault
from ampturn.cli import app
from ampturn.design import design_path, parse_design
from ampturn.report.fault import write_fault_report


def test_demo_report_draws_offline(tmp_path, monkeypatch, open_report):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(app, ["demo"], catch_exceptions=False)
    page = open_report(tmp_path / "ampturn-demo.html")
    worst = result.stdout.split("Worst hoop stress (")[1].split("): ")[1].split(" (")[0]
    assert worst.endswith("MPa") and worst in page.inner_text(".cards")
    assert page.locator(".plot .main-svg .trace, .plot .hm image").count() > 40
    assert page.locator(".contourlevel path").count() > 10
    assert "took no part in the fit" in page.inner_text("main")


def test_names_with_markup_stay_text(tmp_path, open_report):
    name = "</script><img src=x onerror=alert(1)>"
    text = design_path("10mva").read_text().replace('name = "10 MVA 33/6.9 kV"', f'name = "{name}"')
    design = parse_design(text.replace('"HV"', '"<b>HV</b>"'))
    page = open_report(
        write_fault_report(run_fault(design, Fault("LV", x_ohm=1)), tmp_path / "a.html")
    )
    assert page.inner_text("h1") == name
    assert page.locator("img").count() == 0
    assert "<b>HV</b> A" in page.locator(".legendtext").all_text_contents()


@pytest.mark.parametrize("model", ["axisymmetric", "planar"])
def test_single_phase_units_have_a_report_too(tmp_path, model):
    result = run_fault("ecore", Fault("secondary"), model=model)
    assert "Short circuit on secondary" in write_fault_report(
        result, tmp_path / "a.html"
    ).read_text("utf-8")
