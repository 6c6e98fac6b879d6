"""Parallel paths and phase-shifting connections, against a netlist of coils and nodes."""

import math
from dataclasses import replace

import numpy as np
import pytest
from design_texts import unit
from netlist import EARTH, Netlist
from plain_peaks import assert_same_peaks
from random_constructions import random_construction
from recordings import in_memory

from ampturn import Fault, InputError, assess, load_design, run_fault, run_replay
from ampturn.circuit.connections import Connections
from ampturn.circuit.fault import FaultCurrents
from ampturn.circuit.fault_set import bolted_faults
from ampturn.design.sharing import Sharing
from ampturn.fem.impedance import winding_inductance_h
from ampturn.studies.check import check_design

LINES, NEXT, BEFORE = "ABC", "BCA", "CAB"


def netlist(design, ends, side, phase_deg=0):
    """`ends` gives each winding's two nodes on a limb. The lines of `side` are the sources."""
    coils = [ends[w.name](k) for w in design.windings for k in range(3)]
    peak_v = math.sqrt(2 / 3) * design.voltage_v(side)
    sources = {LINES[k]: peak_v * np.exp(1j * np.radians(phase_deg - 120 * k)) for k in range(3)}
    ohm = np.repeat([w.resistance_ohm for w in design.windings], 3)
    inductance_h = np.kron(winding_inductance_h(design), np.eye(3))
    return Netlist(coils, ohm, inductance_h, sources, design.frequency_hz)


def currents_of(design, fault):
    return FaultCurrents(design, winding_inductance_h(design), fault)


def assert_same_sizes(ours, theirs, design, rel):
    """Winding by winding. Which limb carries which line is the netlist's own choice."""
    turns = np.repeat(design.turns, 3)
    ours, theirs = (np.sort((np.abs(each) * turns).reshape(-1, 3)) for each in (ours, theirs))
    assert np.abs(ours - theirs).max() < rel * theirs.max()


def delta(k):
    return LINES[k], NEXT[k]


SPLIT = {
    "HV": delta,
    "HV2": delta,
    "LV": lambda k: ("abc"[k], EARTH),
    "LV2": lambda k: ("xyz"[k], "yzx"[k]),
}


@pytest.mark.parametrize("seed", [0, 1])
def test_parallel_branches_share_as_in_a_netlist_through_the_first_peak(seed):
    design = random_construction("split LV", seed)
    ours = currents_of(design, Fault("LV", "line-to-earth", fed_from=("HV",), angle_deg=0))
    times_s = np.linspace(0, 2 / design.frequency_hz, 2001)
    # The LV's line a is in phase with the delta's leg from A to B, which leads A by 30°.
    theirs = netlist(design, SPLIT, "HV", -30).transient({"a": EARTH}, 0, times_s)
    peaks = [np.abs(each).max(axis=0) for each in (ours.coil_currents(times_s), theirs)]
    assert_same_sizes(*peaks, design, rel=0.002)
    facing, other = peaks[1].reshape(-1, 3).max(axis=1)[2:]
    assert facing > 5 * other


def test_halves_within_one_winding_equal_two_windings_in_parallel(shared):
    whole, halves = (
        load_design(shared / "cases" / "designs" / f"splitlv-{name}.toml")
        for name in ("manual", "halves")
    )
    ends = {"HVa": delta, "HVb": delta, "LV1": SPLIT["LV"], "LV2": lambda k: ("xyz"[k], "n")}
    theirs = netlist(halves, ends, "HVa").steady(dict.fromkeys("abc", EARTH))[0]
    lower, upper = np.abs(theirs[[6, 9]])
    ours = currents_of(whole, Fault("LV1"))
    assert ours.steady_rms_a[[6, 9]] / 2 * 2**0.5 == pytest.approx(
        [upper, lower], abs=0.005 * lower
    )

    # Half of the halves' difference circulates.
    late = run_fault(whole, Fault("LV1", x_over_r=0.1, cycles=20)).peaks.windings()["HV"]
    assert late["circulating_current_a"] == pytest.approx(abs(theirs[6] - theirs[9]) / 2, rel=0.1)


def test_line_currents_alone_give_back_the_shares():
    design = random_construction("foil", 0)
    fault, step_s = currents_of(design, Fault("LV")), 1 / 128 / design.frequency_hz
    truth = fault.coil_currents(np.arange(-8, 300) * step_s)
    even = design.layout.stack(design.layout.winding_currents(truth))
    sharing = Sharing(design, winding_inductance_h(design), step_s)
    found = np.vstack([sharing.follow(block) for block in np.split(even, [1, 50, 51, 200])])
    assert np.abs(found - truth).max() < 0.01 * np.abs(even - truth).max()


ZIGZAG = {
    "LV": lambda k: (f"joint{k}", EARTH),
    "ZAG": lambda k: (f"joint{(k + 1) % 3}", "abc"[(k + 1) % 3]),
}


@pytest.mark.parametrize(
    ("group", "high"), [("Dzn0", delta), ("Yzn11", lambda k: (LINES[k], "star"))]
)
@pytest.mark.parametrize(
    ("kind", "joined"),
    [
        ("line-to-earth", {"a": EARTH}),
        ("double-line-to-earth", {"b": EARTH, "c": EARTH}),
        ("line-to-line", {"b": "c"}),
    ],
)
def test_a_zigzags_faults_agree_with_a_netlist(group, high, kind, joined):
    drawn = random_construction("zigzag", 0)
    leg_v = drawn.leg_voltage_v("HV") * (1 if group[0] == "D" else 3**0.5)
    design = drawn.changed({"vector_group": group, "terminals.HV.voltage_v": leg_v})
    theirs = netlist(design, ZIGZAG | {"HV": high}, "HV").steady(joined)[0]
    ours = currents_of(design, Fault("LV", kind))
    assert ours.is_balanced
    assert_same_sizes(ours.steady_rms_a * 2**0.5, theirs, design, rel=0.002)


def earthing_transformer():
    drawn = random_construction("zigzag", 0).source
    keys = drawn.keys | {"vector_group": "ZN", "windings": drawn.keys["windings"][:2]}
    keys["terminals"] = [drawn.keys["terminals"][1] | {"neutral_r_ohm": 0.5}]
    return replace(drawn, keys=keys).design()


def test_an_earthing_transformer_carries_a_third_of_the_earth_fault_in_each_leg():
    design = earthing_transformer()
    ends = {
        "LV": lambda k: (f"joint{k}", "n"),
        "ZAG": lambda k: (f"joint{k - 2 * (k > 1) + (k < 2)}", NEXT[k]),
    }
    circuit = netlist(design, ends, "LV")
    # The system has no earth of its own, so the fault puts line A there, and the resistor with it.
    circuit.coils.append(("n", "A"))
    circuit.resistance, circuit.inductance = (
        np.pad(m, (0, 1)) for m in (circuit.resistance, circuit.inductance)
    )
    circuit.resistance[-1, -1] = 0.5
    theirs = np.abs(circuit.steady()[0])
    ours = currents_of(design, Fault("LV", "line-to-earth"))
    assert ours.steady_rms_a * 2**0.5 == pytest.approx(theirs[:6], rel=0.002)
    assert theirs[:6] == pytest.approx(theirs[6] / 3, rel=0.002)

    zero_ohm = (
        check_design(design).earthing_pct["LV"]
        / 100
        * design.voltage_v("LV") ** 2
        / design.rating_va
    )
    assert math.sqrt(2 / 3) * design.voltage_v("LV") / abs(zero_ohm + 1.5) == pytest.approx(
        theirs[0], rel=0.002
    )
    found = assess(design, inrush=False).windings
    assert found["LV"]["peak_current_a"] >= theirs[0] and found["LV"]["peak_hoop_stress_mpa"] < 0
    with pytest.raises(InputError, match="only earths"):
        run_fault(design, Fault("LV"))


def test_an_auxiliary_winding_that_might_feed_does_not_hide_the_earthing_duty():
    drawn = random_construction("zigzag", 0).source
    zig, zag, third = drawn.keys["windings"]
    line_v = drawn.keys["terminals"][1]["voltage_v"]
    auxiliary = {"name": "AUX", "windings": ["HV"], "voltage_v": line_v / 3**0.5}
    keys = drawn.keys | {
        "vector_group": "ZNyn11",
        "terminals": [drawn.keys["terminals"][1], auxiliary],
    }
    keys["windings"] = [zig, zag, third | {"turns": zig["turns"]}]
    silent = replace(drawn, keys=keys).design()
    unfed = silent.changed({"terminals.AUX.source": False})
    for study in (
        lambda design: assess(design, inrush=False, axial_tolerance_m=0).windings,
        lambda design: run_fault(design, Fault("LV", "line-to-earth")).peaks.windings(),
    ):
        currents_a = [study(design)["ZAG"]["peak_current_a"] for design in (silent, unfed)]
        assert currents_a[0] >= 0.999 * currents_a[1]


def test_an_earth_fault_that_only_its_own_system_feeds_loads_the_delta():
    turns = {"TV": 50, "LV": 100, "HV": 400}
    design = unit("YNy0d1", turns, extra={"TV": "buried = true", "LV": "source = false"})
    faults = bolted_faults(design, winding_inductance_h(design), Fault(""))
    own = next(each for each in faults if each.fault.fed_from == ("HV",) == (each.fault.side,))
    # With Z0 = 3·Z1 in a stiff system, the zero-sequence voltage is 3/5 of the phase voltage.
    zero_pu = abs(check_design(design).earthing_pct["HV"]) / 100
    rated_a = design.rating_va / 3**0.5 / design.voltage_v("HV")
    assert own.steady_rms_a[6:] == pytest.approx(0.6 * rated_a / zero_pu, rel=0.02)


def test_an_auxiliary_winding_leaves_a_star_and_delta_their_earthing_duty():
    def delta_a(design):
        return run_fault(design, Fault("HV", "line-to-earth")).peaks.windings()["TV"][
            "peak_current_a"
        ]

    extra = {"TV": "buried = true", "LV": "source = false"}
    alone = unit("YNd1", {"TV": 50, "HV": 400}, extra=extra)
    auxiliary, main = (
        unit("YNd1yn0", {"TV": 50, "HV": 400, "LV": 5}, extra=extra),
        unit("YNyn0d1", {"TV": 50, "HV": 400, "LV": 100}, extra=extra),
    )
    assert delta_a(auxiliary) == pytest.approx(delta_a(alone), rel=0.01)
    said = main.changed({"terminals.HV.only_earth": True})
    assert delta_a(said) == pytest.approx(delta_a(alone), rel=0.01)
    assert delta_a(main) < 0.5 * delta_a(alone)


def test_a_fault_fed_by_its_own_side_sees_the_zero_sequence_impedance():
    design = unit("YNyn0d1", {"TV": 50, "LV": 100, "HV": 400}, extra={"TV": "buried = true"})
    network = currents_of(design, Fault("HV", "line-to-earth", fed_from=("HV",))).network
    base_ohm = design.voltage_v("HV") ** 2 / design.rating_va
    own_pct = check_design(design).earthing_pct["HV"]
    assert network.unit_ohm == pytest.approx(own_pct / 100 * base_ohm, rel=1e-3)
    no_delta = unit("YNy0", {"LV": 100, "HV": 400}, extra={"LV": "source = false"})
    faults = bolted_faults(no_delta, winding_inductance_h(no_delta), Fault(""))
    assert {each.fault.side for each in faults} == {"LV"}


def test_a_record_of_an_earthing_transformer_replays():
    design = earthing_transformer()
    study, times = run_fault(design, Fault("LV", "line-to-earth")), np.arange(-96, 400) / 4800
    lines = study.currents.line_currents("LV", times)
    effect = run_replay(design, in_memory(times - times[0], {"LV": lines})).effect
    assert_same_peaks(effect.peaks.windings(), study.peaks.windings())
    one_line = in_memory(times - times[0], {"LV": lines * [1, 0, 0]})
    assert run_replay(design, one_line).effect.event.kind == "internal-fault"
    short = in_memory(times[:40] - times[0], {"LV": lines[96:136]})
    assert run_replay(design, short).effect.event.kind == "unknown"


@pytest.mark.parametrize("seed", [0, 1, 2])
@pytest.mark.parametrize("name", ["polygon", "extended delta"])
def test_a_shifting_delta_gives_its_ratio_its_angle_and_its_fault(name, seed):
    design = random_construction(name, seed)
    ends = {"LV": SPLIT["LV"], "HV": lambda k: (f"corner{k}", f"corner{(k + 1) % 3}")}
    ends["SHIFT"] = lambda k: (LINES[k], f"corner{k}")
    if name == "polygon":
        ends["HV"] = lambda k: (LINES[k], f"corner{k}")
        ends["SHIFT"] = lambda k: (BEFORE[k], f"corner{(k + 1) % 3}")
    circuit = netlist(design, ends, "HV")
    low_v = circuit.steady()[1]["a"]
    assert abs(low_v) == pytest.approx(math.sqrt(2 / 3) * design.voltage_v("LV"), rel=1e-3)

    # Either hand, and any multiple of 60°, is a matter of joints.
    ours = Connections(design).line_phasors("LV")[0] / Connections(design).line_phasors("HV")[0]
    shifts = [abs(math.remainder(np.angle(v, deg=True), 60)) for v in (ours, low_v)]
    assert shifts[0] == pytest.approx(shifts[1], abs=0.02)
    assert -np.angle(ours, deg=True) / 30 == pytest.approx(design.terminal("LV").clock, abs=0.01)

    theirs = circuit.steady(dict.fromkeys("abc", EARTH))[0]
    ours = currents_of(design, Fault("LV"))
    assert_same_sizes(ours.steady_rms_a * 2**0.5, theirs, design, rel=0.002)
    rated_a = design.rating_va / 3**0.5 / design.voltage_v("LV") * 2**0.5
    ideal = check_design(design).between("HV", "LV")
    assert 100 * rated_a / abs(theirs[0]) == pytest.approx(ideal.z_pct, rel=0.002)
