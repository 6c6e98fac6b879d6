"""The data sheet, and its exports as the other programs load them."""

import json
import math
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from design_texts import unit
from random_constructions import random_construction
from typer.testing import CliRunner

from ampturn import Fault, InputError, load_design, run_losses
from ampturn.circuit.fault import FaultCurrents
from ampturn.cli import app
from ampturn.errors import AmpturnWarning
from ampturn.fem.impedance import winding_inductance_h
from ampturn.report.grid_models import grid_parameters
from ampturn.studies.check import check_design

# It needs a pandas that pandapower cannot use, so `scripts/setup` gives it its own environment.
THERMAL_PYTHON = Path(sys.prefix) / "thermal" / "bin" / "python"


@cache
def sheet(name, tap=0):
    design = random_construction(name, 0) if name == "zigzag" else load_design(name)
    return check_design(design.at_tap(tap))


def fault_ka(design, side, kind="three-phase"):
    fault = Fault(side, kind, fed_from=("HV",), system_mva=math.inf)
    currents = FaultCurrents(design, winding_inductance_h(design), fault)
    return currents.steady_line_rms_a(side).max() / 1e3


def test_the_sheet_has_terminals_alone_and_every_tap():
    found = sheet("63mva")
    assert list(found.impedance_pct) == ["TV-LV", "TV-HV", "LV-HV"]
    assert len(found.impedances) == 3 * 17
    for tap in (-8, 8):
        design, own = found.design.at_tap(tap), found.between("HV", "LV", tap)
        assert 100 * 63 / 3**0.5 / 33 / own.z_pct == pytest.approx(
            fault_ka(design, "LV"), rel=0.002
        )
        assert own.r_pct * 630 == pytest.approx(run_losses(design).shown.kw("total_w"))


def test_zero_sequence_impedances_form_the_star_of_three_windings():
    found = sheet("63mva")
    pairs = (("HV", "LV"), ("HV", "TV"), ("LV", "TV"))
    high_low, high_third, low_third = (found.between(*pair).x_pct for pair in pairs)
    high, third = (high_low + high_third - low_third) / 2, (high_third + low_third - high_low) / 2
    both = high + 1 / (1 / third + 1 / (high_low - high))
    assert found.between("HV", "LV").x0_pct == pytest.approx(both, rel=0.002)
    assert found.earthing_pct["HV"].imag == pytest.approx(high_third, rel=0.002)
    assert check_design(unit("Yyn0", {"LV": 100, "HV": 400})).impedances[0].x0_pct is None


def test_air_core_inductance_and_masses_meet_closed_forms():
    found = sheet("31mva")
    radius_m, build_m, height_m = 0.4265, 0.065, 1.52
    # Wheeler's formula for a thick solenoid, good to about 1 %, with Rosa's term for the build.
    sheet_h = 4e-7 * math.pi**2 * radius_m**2 * 980**2 / (height_m + 0.9 * radius_m)
    thick_h = sheet_h - 4e-7 * math.pi * 980**2 * radius_m * build_m / height_m * (
        math.pi / 3 - 0.05
    )
    assert found.air_core_h["HV"] == pytest.approx(thick_h, rel=0.02)
    copper_m3 = 3 * 0.6 * math.pi / 4 * (0.918**2 - 0.788**2) * height_m
    assert found.conductor_kg["HV"] == pytest.approx(8890 * copper_m3)
    steel_m3 = 0.9 * math.pi / 4 * 0.54**2 * (3 * 1.8 + 2 * (2 * 0.97 + 0.54))
    assert found.core_kg == pytest.approx(7650 * steel_m3)


CASES = [("6300kva", -2), ("31mva", 0), ("zigzag", 0), ("63mva", 5), ("5000kva", 0)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("name", "tap"), CASES)
def test_pandapower_gives_our_voltages_and_loss(name, tap):
    import pandapower as pp

    found = sheet(name, tap)
    data = json.loads(json.dumps(grid_parameters(found, "pandapower", 0.01)))
    sides = sorted(found.design.terminals, key=lambda t: -t.voltage_v)
    net = pp.create_empty_network(f_hz=found.design.frequency_hz)
    buses = [pp.create_bus(net, t.voltage_v / 1e3) for t in sides]
    create = (
        pp.create_transformer_from_parameters
        if len(buses) == 2
        else pp.create_transformer3w_from_parameters
    )
    create(net, *buses, **data)
    pp.create_ext_grid(net, buses[0], vm_pu=found.design.voltage_v("HV") / sides[0].voltage_v)
    pp.runpp(net, calculate_voltage_angles=True, init="dc", numba=False)
    assert net.res_bus.vm_pu[1] == pytest.approx(1, abs=1e-3)
    assert math.remainder(net.res_bus.va_degree[1] + 30 * sides[1].clock, 360) == pytest.approx(
        0, abs=0.1
    )

    pp.create_load(net, buses[1], found.design.rating_va / 1e6)
    pp.runpp(net, calculate_voltage_angles=True, init="dc", numba=False)
    table, own = (
        net.res_trafo if len(buses) == 2 else net.res_trafo3w,
        found.between("HV", sides[1].name),
    )
    per_cent = 100e6 / found.design.rating_va * net.res_bus.vm_pu[1] ** 2
    assert (table.pl_mw[0] - 1e-5) * per_cent == pytest.approx(own.r_pct, rel=0.002)
    assert table.ql_mvar[0] * per_cent == pytest.approx(own.x_pct, rel=0.002)


def earthed_units():
    two, three = {"LV": 100, "HV": 400}, {"TV": 50, "LV": 100, "HV": 400}
    zigzag, buried = random_construction("zigzag", 0), {"TV": "buried = true"}
    return {
        "Dyn11": unit("Dyn11", two, extra={"LV": "neutral_r_ohm = 0.5"}),
        "YNyn0": unit("YNyn0", two),
        "Yyn0": unit("Yyn0", two),
        "Yyn0+d": unit("Yyn0d1", three, extra=buried),
        "YNyn0+d": unit("YNyn0d1", three, extra=buried),
        "YNyn0d1": unit("YNyn0d1", three),
        "zigzag": zigzag,
    }


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("group", earthed_units())
def test_pandapower_gives_our_earth_fault(group):
    import pandapower as pp
    from pandapower.shortcircuit import calc_sc

    design = earthed_units()[group]
    data = grid_parameters(check_design(design), "pandapower")
    sides = sorted((t for t in design.terminals if not t.buried), key=lambda t: -t.voltage_v)
    net = pp.create_empty_network(f_hz=design.frequency_hz)
    buses = [pp.create_bus(net, t.voltage_v / 1e3) for t in sides]
    create = (
        pp.create_transformer3w_from_parameters
        if buses[2:]
        else pp.create_transformer_from_parameters
    )
    create(net, *buses, **data)
    pp.create_ext_grid(net, buses[0], s_sc_max_mva=1e8, rx_max=0.1, x0x_max=1, r0x0_max=0.1)
    theirs_ka = []
    for kind in (
        "1ph",
        "3ph",
    ):  # Their ratio is free of IEC 60909's voltage and correction factors.
        calc_sc(net, bus=buses[1], fault=kind)
        theirs_ka.append(net.res_bus_sc.ikss_ka[1])
    ours = fault_ka(design, "LV", "line-to-earth") / fault_ka(design, "LV")
    assert theirs_ka[0] / theirs_ka[1] == pytest.approx(ours, rel=0.03)


def test_a_zero_sequence_that_a_program_cannot_hold_is_left_out_and_named():
    found = check_design(unit("YNyn0", {"LV": 100, "HV": 400}, extra={"LV": "neutral_r_ohm = 10"}))
    with pytest.warns(AmpturnWarning, match="a neutral impedance"):
        assert "vk0_percent" not in grid_parameters(found, "pandapower")
    with pytest.warns(AmpturnWarning, match="a buried delta"):
        grid_parameters(check_design(earthed_units()["YNyn0+d"]), "power-grid-model")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("name", "tap"), CASES)
def test_power_grid_model_gives_our_fault_current(name, tap):
    from power_grid_model import PowerGridModel
    from power_grid_model.utils import json_deserialize

    found = sheet(name, tap)
    design, data = found.design, grid_parameters(found, "power-grid-model")
    side = sorted(design.terminals, key=lambda t: -t.voltage_v)[1].name
    data["data"]["source"] = [{"id": 10, "node": 1, "status": 1, "u_ref": 1, "sk": 1e15}]
    data["data"]["fault"] = [{"id": 11, "status": 1, "fault_type": 0, "fault_object": 2}]
    model = PowerGridModel(json_deserialize(json.dumps(data)))
    theirs_ka = np.max(model.calculate_short_circuit()["fault"]["i_f"]) / 1e3
    # It takes 1.1 times the rated voltage, whatever the tap.
    scale = 1.1 * design.terminal("HV").voltage_v / design.voltage_v("HV")
    assert theirs_ka == pytest.approx(scale * fault_ka(design, side), rel=0.01)


@pytest.mark.skipif(
    not (THERMAL_PYTHON.exists() or os.environ.get("CI")), reason="run scripts/setup"
)
@pytest.mark.parametrize("name", ["6300kva", "63mva"])
def test_transformer_thermal_model_runs_on_the_export(name, tmp_path):
    path = tmp_path / "thermal.json"
    words = ["check", name, "--export", "transformer-thermal-model", "-o", str(path)]
    for _ in range(2):  # An export may replace one.
        assert CliRunner().invoke(app, [*words, "--no-load-loss-kw", "5"]).exit_code == 0
    script = Path(__file__).with_name("thermal_model.py")
    rise_k = float(subprocess.check_output([THERMAL_PYTHON, script, path], text=True))
    data = json.loads(path.read_text())
    design = load_design(name)
    worst_kw = max(each.kw("total_w") for each in run_losses(design).by_tap)
    assert data.get("load_loss", data.get("load_loss_hv_mv")) == pytest.approx(worst_kw * 1e3)
    if name == "6300kva":  # IEC 60076-7's rise of the top oil at half load, with its ONAN defaults
        assert rise_k == pytest.approx(60 * ((5 + worst_kw / 4) / (5 + worst_kw)) ** 0.8, rel=0.01)
    assert 5 < rise_k < 60


def test_what_a_program_cannot_hold_is_refused_by_name():
    for design, program, words in [
        (random_construction("polygon", 0), "power-grid-model", "between clock numbers"),
        (random_construction("two tap changers", 0), "pandapower", "several tap changers"),
        (load_design("ecore"), "pandapower", "one phase"),
        (load_design("ecore"), "psse", "no export"),
    ]:
        with pytest.raises(InputError, match=words):
            grid_parameters(check_design(design), program)
