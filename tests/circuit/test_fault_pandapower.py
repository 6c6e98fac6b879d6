"""IEC 60909 with its correction factors at 1 is the same calculation as ours."""

import math

import numpy as np
import pytest

from ampturn.circuit.fault import Fault, FaultCurrents
from ampturn.design import load_design
from ampturn.fem.impedance import impedance_pct, winding_inductance_h

pp = pytest.importorskip("pandapower")
shortcircuit = pytest.importorskip("pandapower.shortcircuit")

pytestmark = pytest.mark.filterwarnings("ignore")

KINDS = {"3ph": "three-phase", "2ph": "line-to-line", "1ph": "line-to-earth"}
SYSTEM_MVA = 800


def nameplate(design, first, second):
    """Short-circuit voltage and its resistive part, in per cent of the unit's rating."""
    resistance = np.array([w.resistance_ohm for w in design.windings])
    resistive = sum(
        resistance @ design.senses(name) ** 2 / design.leg_voltage_v(name) ** 2
        for name in (first, second)
    )
    resistive *= 100 * design.rating_va / 3
    return math.hypot(impedance_pct(design)[f"{first}-{second}"], resistive), resistive


def grid(design, feed):
    net = pp.create_empty_network()
    buses = {t.name: pp.create_bus(net, t.voltage_v / 1e3) for t in design.terminals}
    pp.create_ext_grid(net, buses[feed], s_sc_min_mva=SYSTEM_MVA, rx_min=0.1)
    net.ext_grid[["x0x_min", "r0x0_min", "x0x_max", "r0x0_max"]] = 2.0, 0.1, 2.0, 0.1
    return net, buses


def compare(design, net, bus, side, feed, kind):
    # The minimum case has a voltage factor of 1 above 1 kV, and no transformer correction.
    shortcircuit.calc_sc(net, fault=kind, case="min", bus=bus)
    system = {"system_mva": SYSTEM_MVA, "system_x_over_r": 10, "system_zero_ratio": 2}
    fault = Fault(side, KINDS[kind], fed_from=(feed,), **system)
    ours = FaultCurrents(design, winding_inductance_h(design), fault).steady_line_rms_a(side).max()
    assert ours / 1e3 == pytest.approx(net.res_bus_sc.ikss_ka[bus], rel=0.0082)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("name", "group", "side", "feed"),
    [("6300kva", "Dyn", "LV", "HV"), ("31mva", "YNd", "HV", "LV"), ("10mva", "YNyn", "LV", "HV")],
)
def test_two_windings(name, group, side, feed, kind):
    design = load_design(name)
    net, buses = grid(design, feed)
    total, resistive = nameplate(design, "LV", "HV")
    pp.create_transformer_from_parameters(
        *(net, buses["HV"], buses["LV"], design.rating_va / 1e6),
        *(design.voltage_v("HV") / 1e3, design.voltage_v("LV") / 1e3, resistive, total, 0, 0),
        vector_group=group,
        vk0_percent=total,
        vkr0_percent=resistive,
        mag0_percent=1e6,
        mag0_rx=0,
        si0_hv_partial=0.5,
    )
    compare(design, net, buses[side], side, feed, kind)


@pytest.mark.parametrize(("side", "kind"), [*(("LV", kind) for kind in KINDS), ("TV", "3ph")])
def test_three_windings(side, kind):
    design = load_design("63mva")
    net, buses = grid(design, "HV")
    pairs = {"hv": ("LV", "HV"), "mv": ("TV", "LV"), "lv": ("TV", "HV")}
    plate = {key: nameplate(design, *pair) for key, pair in pairs.items()}
    values = {
        f"{quantity}{sequence}_{key}_percent": plate[key][k]
        for key in pairs
        for k, quantity in enumerate(("vk", "vkr"))
        for sequence in ("", "0")
    }
    pp.create_transformer3w_from_parameters(
        *(net, buses["HV"], buses["LV"], buses["TV"], 132, 33, 11, 63, 63, 63),
        pfe_kw=0,
        i0_percent=0,
        vector_group="YNynd",
        **values,
    )
    compare(design, net, buses[side], side, "HV", kind)
