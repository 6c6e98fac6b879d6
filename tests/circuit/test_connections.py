import numpy as np
import pytest
from design_texts import unit

from ampturn.circuit.connections import POSITIVE_SEQUENCE, Connections

TURNS = {"LV": 100, "HV": 400}
GROUPS = [f"{pair}{clock}" for pair in ("Yy", "Dd") for clock in range(0, 12, 2)]
GROUPS += [f"{pair}{clock}" for pair in ("Yd", "Dy") for clock in range(1, 12, 2)]


@pytest.mark.parametrize("group", GROUPS)
def test_the_low_side_lags_by_its_clock_number(group):
    design = unit(group, TURNS)
    wiring = Connections(design)
    limb_volts_per_turn = wiring.incidence("HV").T @ POSITIVE_SEQUENCE / 400
    low = np.linalg.pinv(wiring.incidence("LV").T) @ limb_volts_per_turn * 100
    ratio = design.voltage_v("LV") / design.voltage_v("HV")
    assert low == pytest.approx(
        ratio * np.exp(-1j * np.pi / 6 * int(group[2:])) * POSITIVE_SEQUENCE
    )


@pytest.mark.parametrize("group", ["Dy1", "Dy5", "Dy7", "Dy11"])
def test_the_usual_groups_keep_line_a_on_limb_a(group):
    assert np.abs(Connections(unit(group, TURNS)).incidence("LV")) == pytest.approx(np.eye(3))


@pytest.mark.parametrize(
    ("group", "counts"),
    [("YNd1", [1, 2, 3, 4]), ("Yd1", [1, 1, 2, 3]), ("Dy11", [1, 1, 2, 3]), ("Yy0", [0, 0, 1, 2])],
)
def test_each_closing_pole_adds_a_loop_once_it_has_a_return(group, counts):
    wiring = Connections(unit(group, TURNS))
    for poles, count in enumerate(counts):
        loops = wiring.loops({"HV": range(poles)})
        assert loops.coil_currents.shape == (6, count)
        assert not loops.line_currents["HV"][poles:].any() and not loops.line_currents["LV"].any()
        assert loops.line_currents["HV"].sum(axis=0).any() == (group == "YNd1" and poles > 0)


def test_an_autotransformer_has_one_star_point():
    terminals = {"HV": ["common", "series"], "LV": ["common"]}
    design = unit(
        "YNa0", {"common": 100, "series": 150}, terminals, extra={"LV": "neutral_r_ohm=7"}
    )
    loops = Connections(design).loops({"HV": [0], "LV": [0]})
    high, low = loops.line_currents["HV"][0], loops.line_currents["LV"][0]
    assert loops.coil_currents[[0, 3]] == pytest.approx(np.array([high + low, high]))
    assert loops.neutral_r_ohm == pytest.approx(7 * np.outer(high + low, high + low))
