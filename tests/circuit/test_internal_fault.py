"""The currents of faults inside a winding, against closed forms and a netlist of real coils."""

import math
from dataclasses import replace

import numpy as np
import pytest
from netlist import EARTH, Netlist
from random_constructions import random_construction
from random_units import CONSTRUCTIONS, random_unit
from units import unseen
from window_series import leakage_h

from ampturn import Fault, InputError, load_design
from ampturn.circuit.fault import FaultCurrents
from ampturn.circuit.fault_case import FAULT_TYPES
from ampturn.circuit.fault_network import NoFaultCurrentError
from ampturn.circuit.fault_set import bolted_faults
from ampturn.fem.axisymmetric import wall_radii_m
from ampturn.fem.impedance import pair_impedance_pu, winding_inductance_h
from ampturn.studies.internal_fault import internal_fault_currents

MAGNETISING_H = 1.0
"""Of one turn: a million times its leakage."""


def between_turns(design, side="HV", **options):
    return internal_fault_currents(design, Fault(side, "turn-to-turn", **options))


def to_earth(design, side, position_pct, **options):
    fault = Fault(side, "winding-to-earth", position_pct=position_pct, **options)
    return internal_fault_currents(design, fault)


def at_terminal(design, fault):
    return FaultCurrents(design, winding_inductance_h(design), fault)


def with_terminal(design, name, **changes):
    terminals = (replace(t, **changes) if t.name == name else t for t in design.terminals)
    return replace(design, terminals=tuple(terminals))


def winding(design, name):
    return design.windings[design.layout.names.index(name)]


def piece(w, first=1, last=None, across=(0, 1), real=1):
    """Some disks, or a radial part of them, as blocks. `real` undoes a parallel path's share."""
    inner, outer = (w.inner_radius_m + at * w.build_m for at in across)
    share = across[1] - across[0]
    disks = range(first - 1, last or w.disks)
    blocks = [
        (inner, outer, w.disk_bottom_m[k], w.disk_top_m[k], w.disk_turns[k] * share * real)
        for k in disks
    ]
    return blocks, sum(w.disk_ohm[k] for k in disks) * share * real**2


def both(*pieces):
    return [block for blocks, _ in pieces for block in blocks], sum(ohm for _, ohm in pieces)


def circuit(design, pieces, arc, arc_ohm=0.0):
    """Fed on A, B and C. `pieces` has (piece, start, end), with {0} for the limb and {1} the next.

    The last coil is the arc, from the node `arc` to one named "arc".
    """
    blocks = [own for (own, _), *_ in pieces]
    turns = np.array([sum(block[-1] for block in own) for own in blocks])
    leakage = leakage_h(blocks, *wall_radii_m(design), design.core.window_height_m)
    limbs = MAGNETISING_H * np.eye(3)
    inductance_h = np.kron(leakage, np.eye(3)) + np.kron(np.outer(turns, turns), limbs)
    coils = [
        tuple(node.format(own, following) for node in ends)
        for _, *ends in pieces
        for own, following in zip("ABC", "BCA", strict=True)
    ]
    ohm = np.repeat([own_ohm for (_, own_ohm), *_ in pieces], 3)
    peak_v = math.sqrt(2 / 3) * design.voltage_v("HV")
    sources = {line: peak_v * np.exp(-2j * np.pi / 3 * k) for k, line in enumerate("ABC")}
    return Netlist(
        [*coils, (arc, "arc")],
        np.append(ohm, arc_ohm),
        np.pad(inductance_h, (0, 1)),
        sources,
        design.frequency_hz,
    )


def rms(phasors):
    return np.abs(phasors) / math.sqrt(2)


@pytest.mark.parametrize(
    ("disks", "turns", "arc_ohm", "rel"),
    [
        ((1, 1), None, 0, 0.002),
        ((50, 53), None, 0, 0.002),
        ((50, 53), None, 0.1, 0.002),
        ((55, 55), 1, 0, 0.05),
        ((110, 110), 1, 0, 0.05),
    ],
)
def test_shorted_turns_follow_a_netlist_through_the_first_peak(disks, turns, arc_ohm, rel):
    design = unseen("large")
    hv, (first, last) = winding(design, "HV"), disks
    share = turns / hv.disk_turns[0] if turns else 1
    low, high = (1 - share) / 2, (1 + share) / 2
    sound = [piece(hv, 1, first - 1)] * (first > 1) + [piece(hv, last + 1)] * (last < hv.disks)
    sound += [piece(hv, *disks, across) for across in ((0, low), (high, 1)) if turns]
    pieces = [
        (both(*sound), "{0}", "p{0}"),
        (piece(hv, *disks, (low, high)), "p{0}", EARTH),
        (piece(winding(design, "LV")), "x{0}", "x{1}"),
    ]
    times_s = np.linspace(0, 0.04, 1601)
    theirs = circuit(design, pieces, "pA", arc_ohm).transient({"arc": EARTH}, 20, times_s)

    ours = between_turns(design, disks=disks, turns=turns, r_ohm=arc_ohm, angle_deg=20)
    for own_a, their_a in (
        (ours.line_currents("HV", times_s), theirs[:, :3]),
        (ours.shorted_current(times_s), theirs[:, 3]),
        (ours.neutral_currents(times_s)["HV"], theirs[:, :3].sum(axis=1)),
    ):
        assert np.abs(own_a - their_a).max() < rel * np.abs(their_a).max()


def test_a_fault_in_one_of_two_parallel_halves_follows_a_netlist():
    design = load_design("200mva")
    design = with_terminal(design, "HV", system_va=None)
    hv = winding(design, "HV")
    pieces = [
        (piece(hv, 13, 48, real=2), "{0}", "p{0}"),
        (piece(hv, 49, 96, real=2), "{0}", EARTH),
        (piece(hv, 1, 12, real=2), "p{0}", EARTH),
        (piece(winding(design, "LV")), "x{0}", "x{1}"),
    ]
    theirs, _ = circuit(design, pieces, "pA").steady({"arc": EARTH})
    position_pct = 100 * sum(hv.disk_turns[:12]) / sum(hv.disk_turns[:48])
    ours = to_earth(design, "HV", position_pct)
    assert ours.steady_line_rms_a("HV") == pytest.approx(rms(theirs[:3] + theirs[3:6]), rel=0.002)
    assert ours.steady_shorted_rms_a == pytest.approx(rms(theirs[6]), rel=0.002)
    assert ours.steady_neutral_rms_a["HV"] == pytest.approx(rms(theirs[3:9].sum()), rel=0.002)
    shorted = between_turns(design, disks=(1, 12))
    assert shorted.steady_arc_rms_a == pytest.approx(rms(theirs[-1]), rel=0.002)


def test_an_earth_fault_in_an_autotransformers_series_winding_follows_a_netlist():
    design = with_terminal(random_unit(3), "HV", neutral_r_ohm=0.5)
    design = with_terminal(design, "LV", neutral_r_ohm=0.5)
    series, common = winding(design, "series"), winding(design, "common")
    pieces = [
        (piece(series, 1, 16), "{0}", "p{0}"),
        (both(piece(series, 17), piece(common)), "p{0}", "n"),
        (piece(winding(design, "TV")), "x{0}", "x{1}"),
    ]
    netlist = circuit(design, pieces, "pA", 0.5)
    netlist = Netlist(
        [*netlist.coils, ("n", EARTH)],
        np.append(np.diag(netlist.resistance), 0.5),
        np.pad(netlist.inductance, (0, 1)),
        netlist.sources_v,
        design.frequency_hz,
    )
    theirs, _ = netlist.steady({"arc": EARTH})
    position_pct = 100 * (1 - sum(series.disk_turns[:16]) / design.terminal_turns("HV"))
    ours = to_earth(design, "HV", position_pct, r_ohm=0.5)
    assert ours.steady_line_rms_a("HV") == pytest.approx(rms(theirs[:3]), rel=0.002)
    assert ours.steady_arc_rms_a == pytest.approx(rms(theirs[-2]), rel=0.002)
    assert [*ours.steady_neutral_rms_a.values()] == pytest.approx([rms(theirs[-1])], rel=0.002)


def test_an_earth_fault_in_a_delta_follows_a_netlist():
    design = unseen("small")
    hv = winding(design, "HV")
    pieces = [
        (piece(hv, 1, 4), "{0}", "p{0}"),
        (piece(hv, 5), "p{0}", "{1}"),
        (piece(winding(design, "LV")), "x{0}", EARTH),
    ]
    theirs, _ = circuit(design, pieces, "pA", 20).steady({"arc": EARTH})
    lines_a = theirs[:3] - np.roll(theirs[3:6], 1)
    ours = to_earth(design, "HV", 100 / 3, r_ohm=20)
    assert ours.steady_arc_rms_a == pytest.approx(rms(theirs[-1]), rel=0.002)
    assert ours.steady_line_rms_a("HV") == pytest.approx(rms(lines_a), rel=0.002, abs=1e-3)


def test_without_a_balancing_winding_the_flux_returns_through_the_air():
    design = load_design("400mva")
    hv = winding(design, "HV")
    pieces = [
        (both(piece(hv, 1, 39), piece(hv, 61)), "{0}", "p{0}"),
        (piece(hv, 40, 60), "p{0}", EARTH),
    ]
    earthed_a, _ = circuit(design, pieces, "pA").steady({"arc": EARTH})
    # Without its earth, the star point shifts by a third of the zero-sequence impedance's drop.
    leakage_pu = pair_impedance_pu(design, winding_inductance_h(design), "HV", "LV").imag
    zero_ohm = 3j * leakage_pu * design.voltage_v("HV") ** 2 / design.rating_va
    peak_v = math.sqrt(2 / 3) * design.voltage_v("HV")
    limb_a = rms(peak_v / (peak_v / earthed_a[0] + zero_ohm / 3))
    ours = between_turns(design, disks=(40, 60))
    assert not ours.is_balanced
    assert ours.steady_line_rms_a("HV") == pytest.approx(limb_a * np.r_[2, 1, 1] / 3, rel=0.002)


@pytest.mark.parametrize("seed", range(len(CONSTRUCTIONS)))
def test_the_lines_balance_the_shorted_turns_ampere_turns(seed):
    design = random_unit(seed)
    design = design.at_tap(design.tap_positions[0])
    rated_ampere_turns = design.rating_va / 3 / design.volts_per_turn
    has_delta = any(t.connection == "delta" for t in design.terminals)
    for side in design.terminals:
        ours = between_turns(design, side.name, turns=3, position_pct=30, load_pu=0.8, phase="B")
        # One limb's ampere-turns reach two lines of a delta, or keep 2/3 without a zero sequence.
        seen = 3 * ours.steady_arc_rms_a * (1 / math.sqrt(3) if has_delta else 2 / 3)
        assert ours.differential_pu == pytest.approx(seen / rated_ampere_turns, rel=1e-6)


@pytest.mark.parametrize("name", ["zigzag", "polygon", "extended delta", "split LV", "oval"])
def test_a_sound_unit_under_load_has_no_differential_current(name):
    design = random_construction(name, 0)
    ours = between_turns(design, turns=1, position_pct=50, r_ohm=1e8, load_pu=1, power_factor=0.8)
    assert ours.differential_pu < 1e-6
    assert np.abs(ours.compensated_pu).max() == pytest.approx(1, rel=0.02)


@pytest.mark.parametrize("fed_from", [("HV",), ("HV", "LV")])
def test_the_load_passes_through_before_the_fault(fed_from):
    design = load_design("31mva")
    ours = between_turns(design, turns=5, position_pct=50, load_pu=0.7, fed_from=fed_from)
    cycle_s = np.arange(-100, 0) / 100 / design.frequency_hz
    for side in ("HV", "LV"):
        rated_a = design.rating_va / math.sqrt(3) / design.voltage_v(side)
        lines_a = ours.line_currents(side, cycle_s)
        assert lines_a.std(axis=0) == pytest.approx([0.7 * rated_a] * 3, rel=0.005)
        assert ours.line_currents(side, -1e-12) == pytest.approx(ours.line_currents(side, 0.0))
    assert ours.branch_current(cycle_s) == pytest.approx(0, abs=1e-6)


def test_one_turn_of_thin_wire_is_limited_by_its_resistance():
    design = unseen("small")
    turn_ohm = winding(design, "HV").resistance_ohm / 2763
    for arc_ohm in (0, 0.05):
        ours = between_turns(design, turns=1, position_pct=50, r_ohm=arc_ohm)
        expected_a = design.volts_per_turn / (turn_ohm + arc_ohm)
        assert ours.steady_arc_rms_a == pytest.approx(expected_a, rel=0.005)


def test_shorting_a_whole_winding_is_the_terminal_short_circuit():
    design, times_s = load_design("ecore"), np.linspace(0, 0.05, 200)
    options = {"fed_from": ("primary",), "angle_deg": 10}
    ours = between_turns(design, "secondary", turns_pct=100, **options)
    theirs = at_terminal(design, Fault("secondary", **options))
    assert ours.line_currents("primary", times_s) == pytest.approx(
        theirs.line_currents("primary", times_s), rel=1e-6, abs=1e-9
    )


@pytest.mark.parametrize("seed", [0, 2, 3, 4, 5, 7])
def test_an_earth_fault_at_the_line_end_is_the_line_to_earth_fault(seed):
    design, times_s = random_unit(seed), np.linspace(0, 0.05, 200)
    design = design.at_tap(design.tap_positions[0])
    side, feed = ("HV", "LV") if seed in (3, 4) else ("LV", "HV")
    options = {"fed_from": (feed,), "angle_deg": 30, "phase": "C", "system_mva": 500}
    ours = to_earth(design, side, 100, **options).line_currents(feed, times_s)
    theirs = at_terminal(design, Fault(side, "line-to-earth", **options))
    theirs_a = theirs.line_currents(feed, times_s)
    assert np.abs(ours - theirs_a).max() < 1e-5 * np.abs(theirs_a).max()


@pytest.mark.parametrize("clock", [11, 5])
def test_a_resistance_earthed_stars_primary_current_goes_with_the_square_of_the_position(clock):
    design = with_terminal(load_design("6300kva"), "LV", neutral_r_ohm=200, clock=clock)
    full_a = design.leg_voltage_v("LV") / 200
    ratio = design.terminal_turns("LV") / design.terminal_turns("HV")
    for share in (0.1, 0.4, 0.9):
        ours = to_earth(design, "LV", 100 * share)
        assert ours.steady_neutral_rms_a["LV"] == pytest.approx(share * full_a, rel=0.002)
        primary_a = ours.steady_line_rms_a("HV").max()
        assert primary_a == pytest.approx(share**2 * full_a * ratio, rel=0.002)


@pytest.mark.parametrize("clock", [0, 6])
def test_an_earth_faults_current_is_what_the_lines_bring_and_the_neutral_does_not_take(clock):
    design, times_s = with_terminal(load_design("10mva"), "LV", clock=clock), np.linspace(0, 0.03)
    ours = to_earth(design, "LV", 30, fed_from=("HV", "LV"), system_mva=200)
    lost_a = ours.line_currents("LV", times_s).sum(axis=1) - ours.neutral_currents(times_s)["LV"]
    assert np.abs(lost_a) == pytest.approx(np.abs(ours.branch_current(times_s)), abs=1e-6)


def test_the_default_is_the_disk_that_a_relay_sees_least():
    design = unseen("small")
    by_disk = [between_turns(design, disks=(k, k)).differential_pu for k in range(1, 7)]
    ours = between_turns(design)
    assert ours.differential_pu == pytest.approx(min(by_disk), rel=1e-6)
    assert ours.fault.fed_from == ("HV",)


def test_assess_tries_no_fault_inside_a_winding():
    design = load_design("31mva")
    faults = bolted_faults(design, winding_inductance_h(design), Fault(""))
    assert {each.fault.type for each in faults} == set(FAULT_TYPES)
    with pytest.raises(InputError, match="takes internal_fault_currents"):
        at_terminal(design, Fault("HV", "turn-to-turn"))


@pytest.mark.parametrize(
    ("unit", "side", "kind", "options", "message"),
    [
        ("1000kva", "LV", "turn-to-turn", {}, "LV is a foil"),
        ("ecore", "primary", "winding-to-earth", {}, "single-phase"),
        ("31mva", "HV", "turn-to-turn", {"winding": "LV"}, "no winding named 'LV'"),
        ("31mva", "HV", "turn-to-turn", {"turns": 981}, "has 980 in circuit"),
        ("31mva", "HV", "turn-to-turn", {"disks": (60, 61)}, "which has 60"),
        ("31mva", "HV", "turn-to-turn", {"disks": (3, 2)}, "the first and the last"),
        ("31mva", "HV", "turn-to-turn", {"disks": (3, 3), "turns": 40}, "not 40"),
        ("31mva", "HV", "turn-to-turn", {"turns": 1, "turns_pct": 1}, "Give one of them"),
        ("31mva", "HV", "turn-to-turn", {"turns": math.nan}, "turns is nan"),
        ("31mva", "HV", "turn-to-turn", {"dead_times_s": (0.3,)}, "takes no dead_times_s"),
        ("31mva", "HV", "turn-to-turn", {"load_pu": 1, "load_on": "HV"}, "the only feed"),
        ("31mva", "HV", "three-phase", {"turns": 1}, "takes no turns"),
        ("31mva", "HV", "winding-to-earth", {"position_pct": 0}, "position is 0 %"),
        ("31mva", "LV", "winding-to-earth", {"fed_from": ("HV",)}, "LV is not earthed"),
        ("400mva", "HV", "winding-to-earth", {"position_pct": 100}, "infinite bus"),
        ("200mva", "HV", "turn-to-turn", {"disks": (48, 49)}, "several parallel paths"),
        ("63mva", "HV", "turn-to-turn", {"winding": "TAP"}, "in circuit at this tap"),
    ],
)
def test_refusals_name_their_reason(unit, side, kind, options, message):
    with pytest.raises(InputError, match=message):
        internal_fault_currents(load_design(unit), Fault(side, kind, **options))


def test_constructions_that_are_not_modelled_are_refused_by_name():
    with pytest.raises(InputError, match="two-limb core"):
        between_turns(random_construction("round wire on parallel limbs", 0))
    zigzag = random_construction("zigzag", 0)
    with pytest.raises(InputError, match="zigzag connection"):
        to_earth(zigzag, next(t.name for t in zigzag.terminals if t.shifting), 50)
    with pytest.raises(NoFaultCurrentError, match="five-limb core"):
        between_turns(random_unit(12), turns=1, position_pct=50)
