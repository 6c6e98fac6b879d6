import json
from pathlib import Path

import numpy as np
import pytest

from ampturn import load_design
from ampturn.files.archive import load_archive
from ampturn.report import reproduce_inrush, reproduce_stress
from ampturn.report.page import write_page
from ampturn.studies import inrush_paper
from ampturn.studies.reproduce import inrush, inrush_data, steps, stress, stress_data
from ampturn.surrogate.families import RECIPES
from ampturn.surrogate.tuning import staged
from ampturn.twin import build_twin

pytest.importorskip("jax")


def test_table_9s_currents_follow_equation_10():
    twin = build_twin(load_design("400mva"))
    case = stress_data.table_9_case(twin.design, twin, 15)
    angle, phi = 2 * np.pi * 60 * case["times_s"], np.arctan2(15, 1)
    expected = 7495 * (np.sin(angle - phi) + np.sin(phi) * np.exp(-25.13 * case["times_s"]))
    np.testing.assert_allclose(-case["inputs"][:, 0], expected, atol=3)
    assert np.degrees(angle[:6][case["phases"][:6] == 1]) == pytest.approx([120, 300])
    assert stress_data.outputs_of(1, "HV").tolist() == [11, 12, 13]


@pytest.mark.slow
def test_a_small_stress_run_reports_and_resumes(tmp_path, monkeypatch):
    monkeypatch.setitem(staged.PLANS, "quick", staged.Plan(((8,),), 2))
    monkeypatch.setattr(stress, "QUICK", stress.Size("quick", 40, 4, 2))
    monkeypatch.setitem(RECIPES, "ann", RECIPES["ann"].changed(hidden=200, steps=2000))
    monkeypatch.setattr(stress, "_VALIDATION_FAULTS", 4)
    monkeypatch.setattr(stress_data, "CYCLES", 3)
    result = stress.reproduce(tmp_path, quick=True, workers=1)
    rows = json.loads(json.dumps(result.to_json()))["table_9_mape_pct"]
    assert len(rows) == 18
    assert max(row["twin"] for row in rows) < 0.2
    assert np.median([row["ours"] for row in rows]) < 1
    page = write_page(reproduce_stress.document(result), tmp_path / "report.html").read_text(
        "utf-8"
    )
    assert all(f"Figure {number}" in page for number in range(9, 19))
    assert all(f"Table {number}." in page for number in (6, 8, 9))

    kept = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*.[dt]*")}
    assert stress.reproduce(tmp_path, quick=True, workers=1).table_9() == result.table_9()
    assert kept == {path: path.stat().st_mtime_ns for path in tmp_path.glob("*.[dt]*")}


@pytest.mark.slow
def test_a_small_inrush_run_ranks_the_current_first(tmp_path, monkeypatch, open_report):
    def small(unit, direct=False):
        return inrush_paper.paper_data_set(unit, direct=direct, model="axisymmetric", points=60)

    monkeypatch.setattr(inrush_data, "paper_data_set", small)
    tiny = {"dnn": {"hidden": (32, 32)}, "cnn": {"channels": (4,)}}
    for family, paper in [(f, p) for f in inrush.published.INRUSH_SCORES for p in (True, False)]:
        options = {**tiny[family], "epochs": 400} if family in tiny else {"trees": 5}
        monkeypatch.setitem(inrush._QUICK, (family, paper), options)
    result = inrush.reproduce(tmp_path, quick=True, workers=1)
    assert json.loads(json.dumps(result.to_json()))["table_2_importance"]["Primary current"] > 0.9
    assert 0 < result.mape_pct("ours")["twin"] < 0.1
    assert result.mape_pct("our training")["gp"] < 0.2
    page = open_report(write_page(reproduce_inrush.document(result), tmp_path / "report.html"))
    assert all(f"Figure {number}." in page.inner_text("body") for number in (4, 5, 6))


def test_a_stored_data_set_still_opens():
    path = Path(__file__).parents[1] / "data" / "stored" / "data-set-1.data"
    assert load_archive(path, steps.KIND, steps.VERSION)[2]["inputs"].tolist() == [[1, 2]]


@pytest.mark.slow
def test_our_ann_meets_every_cell_of_table_9(tmp_path):
    rows = stress.reproduce(tmp_path, quick=True).table_9()
    assert all(row["ours"] <= row["paper"] for row in rows)


@pytest.mark.slow
def test_our_dnn_is_within_2_percent_on_a_held_out_angle(tmp_path):
    assert inrush.reproduce(tmp_path, quick=True).mape_pct("our training")["dnn"] <= 2
