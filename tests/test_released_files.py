"""What release 0.1.0 stored opens whole. `answers-1.json` holds what that release answered."""

import json
from pathlib import Path

import numpy as np
import pytest

from ampturn import Fault, Inrush, load_twin, run_fault, run_inrush
from ampturn.errors import AmpturnWarning

STORED = Path(__file__).parent / "data" / "stored"
ANSWERS = json.loads((STORED / "answers-1.json").read_text(encoding="utf-8"))

pytestmark = pytest.mark.filterwarnings("error::ampturn.errors.OutsideDomainWarning")


@pytest.mark.parametrize("name", ANSWERS)
def test_a_twin_answers_as_it_did_and_can_be_saved_again(name, tmp_path):
    then = ANSWERS[name]
    load_twin(STORED / name).save(tmp_path / name)
    for twin in (load_twin(STORED / name), load_twin(tmp_path / name)):
        loads = twin.loads(then["currents"])
        field_t = twin.probe([then["point_m"]])(then["currents"])
        np.testing.assert_allclose(np.abs(loads.flat).max(axis=2), then["largest_loads"], rtol=1e-4)
        np.testing.assert_allclose(field_t.ravel(), then["field_t"], rtol=1e-4, atol=1e-7)
        assert twin.accuracy[-1]["errors_pct"] == then["errors_pct"][-1]


def test_a_three_phase_inrush_twin_steps_as_it_did():
    name = "three-phase-inrush-1.twin"
    result = run_inrush(load_twin(STORED / name), Inrush("HV", 0, 0.6, cycles=1))
    assert result.peak_current_a == pytest.approx(ANSWERS[name]["peak_current_a"], rel=1e-4)


def test_a_twin_that_took_a_foil_for_a_plain_winding_opens_and_is_replaced(tmp_path):
    with pytest.warns(AmpturnWarning, match="parallel paths"):
        load_twin(STORED / "foil-1.twin").save(tmp_path / "again.twin")
        twin = load_twin(tmp_path / "again.twin")
    assert twin.loads({"LV": [[714, 0, 0]], "HV": [[-15, 0, 0]]}).solved_samples == 0
    with pytest.warns(AmpturnWarning, match="does not cover"):
        peaks = run_fault(twin, Fault("LV", x_over_r=14)).peaks.windings()
    assert peaks["HV"]["end_thrust_kn"] == pytest.approx(20, rel=0.1)
