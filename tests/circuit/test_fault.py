import math
from dataclasses import replace

import numpy as np
import pytest
from design_texts import VOLTS_PER_TURN, star_inductance, unit
from scipy.integrate import solve_ivp

from ampturn.circuit.fault import Fault, FaultCurrents
from ampturn.circuit.fault_case import FAULT_TYPES
from ampturn.circuit.fault_network import NoFaultCurrentError
from ampturn.design import load_design
from ampturn.errors import InputError

OMEGA = 100 * math.pi
LEAKAGE = [0.6e-7, 0.9e-7, 2.0e-7]
TURNS = {"LV": 100, "HV": 400}
A = np.exp(2j * np.pi / 3)
TO_PHASES = np.array([[1, 1, 1], [1, A**2, A], [1, A, A**2]])
OPEN = 1e12


def currents(design, fault):
    return FaultCurrents(design, star_inductance(design, LEAKAGE[: len(design.turns)]), fault)


def branch_ohm(design):
    """Each winding's arm of the star equivalent, for one turn."""
    resistance = np.array([w.resistance_ohm for w in design.windings]) / design.turns**2
    return resistance + 1j * OMEGA * np.array(LEAKAGE[: len(resistance)])


def sequences(kind, volts, positive, zero):
    """Zero-, positive- and negative-sequence currents into a fault that singles out phase A."""
    if kind == "three-phase":
        return np.array([0, 1, 0]) * volts / positive
    if kind == "line-to-line":
        return np.array([0, 1, -1]) * volts / (2 * positive)
    if kind == "line-to-earth":
        return np.ones(3) * volts / (2 * positive + zero)
    first = volts / (positive + positive * zero / (positive + zero))
    return first * np.array([-positive, positive + zero, -zero]) / (positive + zero)


def assert_coils(found, *by_winding):
    """Compares RMS currents with each winding's sequence currents."""
    expected = np.abs(np.concatenate([TO_PHASES @ each for each in by_winding]))
    assert found.steady_rms_a == pytest.approx(expected, abs=1e-6 * expected.max())


def test_equation_10_and_table_5_of_the_stress_paper():
    design = load_design("400mva")
    found = currents(design, Fault("LV", loop_r_ohm=1, loop_x_ohm=15, angle_deg=0))
    times = np.linspace(0, 0.1, 500)
    peak, decay, phi, theta, omega = 7495, 25.13, 1.504, 2.094, 120 * math.pi
    expected = [
        peak * (np.sin(omega * times - lag - phi) + math.sin(lag + phi) * np.exp(-decay * times))
        for lag in (0, theta, -theta)
    ]
    coils = found.winding_currents(times)
    assert -coils["LV"] == pytest.approx(np.transpose(expected), abs=10)  # the table is rounded
    assert coils["HV"] == pytest.approx(-0.6 * coils["LV"], abs=1e-6)
    loop = found.network.loop_ohm
    assert (round(abs(loop), 2), round(np.angle(loop), 3)) == (15.03, phi)
    assert round(found.steady_rms_a[0] * math.sqrt(2)) == peak
    assert found.steady_rms_a[0] * math.sqrt(2) * abs(loop) == pytest.approx(112.67e3, rel=1e-4)


def test_the_papers_sampling():
    times, phases = currents(load_design("400mva"), Fault("LV", cycles=1)).paper_times_s()
    assert times * 120 * math.pi == pytest.approx(np.arange(1, 7) * math.pi / 3)
    assert "".join("ABC"[phase] for phase in phases) == "CBACBA"


IEC_TABLE = {1: 1.51, 1.5: 1.64, 2: 1.76, 3: 1.95, 4: 2.09, 5: 2.19, 6: 2.27, 8: 2.38, 10: 2.46}


def test_the_peak_factor_table():
    design, table = unit("YNyn0", TURNS), IEC_TABLE | {14: 2.55}
    symmetrical = currents(design, Fault("LV")).steady_rms_a[0]
    for ratio, factor in table.items():
        found = currents(design, Fault("LV", x_over_r=ratio))
        peak = np.abs(found.coil_currents(found.extreme_times_s())[:, 0]).max()
        assert peak / symmetrical == pytest.approx(factor, abs=0.01)


@pytest.mark.parametrize("kind", FAULT_TYPES)
def test_star_star_against_symmetrical_components(kind):
    design = unit("YNyn0", TURNS, extra={"LV": "neutral_r_ohm = 0.1", "HV": "neutral_x_ohm = 2"})
    fault = Fault("LV", kind, r_ohm=0.05, x_ohm=0.1, system_mva=300, system_zero_ratio=2.5)
    own = branch_ohm(design).sum() * 100**2 + 0.05 + 0.1j
    system = 3j * (100 * VOLTS_PER_TURN) ** 2 / 300e6
    zero = own + 2.5 * system + 3 * (0.1 + 2j / 16)
    low = sequences(kind, 100 * VOLTS_PER_TURN, own + system, zero)
    assert_coils(currents(design, fault), low, low / 4)


@pytest.mark.parametrize("kind", FAULT_TYPES)
def test_delta_star_against_symmetrical_components(kind):
    design = unit("Dyn11", TURNS)
    found = currents(design, Fault("LV", kind, system_mva=300))
    own, system = branch_ohm(design).sum() * 100**2, 3j * (100 * VOLTS_PER_TURN) ** 2 / 300e6
    low = sequences(kind, 100 * VOLTS_PER_TURN, own + system, own)
    assert_coils(found, low, low / 4)
    lag = np.exp(-1j * np.pi / 6)
    lines = TO_PHASES @ (low * [0, lag, 1 / lag]) * math.sqrt(3) / 4
    assert found.steady_line_rms_a("HV") == pytest.approx(np.abs(lines), abs=1e-3)


@pytest.mark.parametrize("kind", FAULT_TYPES)
def test_an_earthed_star_with_a_delta_as_part_of_a_fed_system(kind):
    design = unit("YNd1", TURNS)
    fault = Fault("HV", kind, fed_from=("LV", "HV"), system_mva=300, system_zero_ratio=3)
    own, system = branch_ohm(design).sum() * 400**2, 3j * (400 * VOLTS_PER_TURN) ** 2 / 300e6
    through = np.array([own, own + system, own + system])
    seen = 1 / (1 / through + 1 / (system * np.array([3, 1, 1])))
    high = sequences(kind, 400 * VOLTS_PER_TURN, seen[1], seen[0]) * seen / through
    assert_coils(currents(design, fault), 4 * high, high)


@pytest.mark.parametrize("kind", ["three-phase", "line-to-line", "double-line-to-earth"])
def test_a_fault_on_a_delta_against_symmetrical_components(kind):
    design = unit("YNd1", TURNS)
    per_leg = branch_ohm(design).sum() * 100**2
    lines = sequences(kind, 100 * VOLTS_PER_TURN / math.sqrt(3), per_leg / 3, OPEN)
    lead = np.exp(1j * np.pi / 6)
    legs = lines * [0, lead, 1 / lead] / math.sqrt(3)
    assert_coils(currents(design, Fault("LV", kind)), legs, legs / 4)


@pytest.mark.parametrize("kind", FAULT_TYPES)
def test_an_autotransformer_with_a_tertiary_against_symmetrical_components(kind):
    terminals = {"HV": ["common", "series"], "LV": ["common"], "TV": ["TV"]}
    turns = {"TV": 60, "common": 200, "series": 300}
    design = unit("YNa0d1", turns, terminals, extra={"TV": "buried = true"})
    tertiary, common, series = branch_ohm(design) * 200**2
    # The textbook's conversion from winding pairs to terminal pairs, referred to LV.
    share = 300 / 500
    high_low = (common + series) * share**2
    low_third = common + tertiary
    high_third = share * (series + tertiary) + (1 - share) * low_third
    high_third -= share * (1 - share) * (common + series)
    half = (high_low + low_third + high_third) / 2
    high, low, third = half - low_third, half - high_third, half - high_low
    system = 3j * (200 * VOLTS_PER_TURN) ** 2 / 500e6
    upstream = high + 2 * system
    zero = low + upstream * third / (upstream + third)
    out = sequences(kind, 200 * VOLTS_PER_TURN, high_low + system, zero)
    from_high = out * [third / (upstream + third), 1, 1]
    found = currents(design, Fault("LV", kind, system_mva=500, system_zero_ratio=2))
    assert_coils(found, (out - from_high) * 200 / 60, out - from_high * 0.4, from_high * 0.4)


def test_a_three_limb_core_lets_an_unbalanced_zero_sequence_flow():
    design = unit("Yyn0", TURNS)
    arms = branch_ohm(design) * 100**2
    zero = arms[0].real + 3j * arms.sum().imag
    low = sequences("line-to-earth", 100 * VOLTS_PER_TURN, arms.sum(), zero)
    assert_coils(currents(design, Fault("LV", "line-to-earth")), low, low * [0, 1, 1] / 4)


@pytest.mark.parametrize(
    ("group", "core"), [("Yy0", "three-limb"), ("YNd1", "three-limb"), ("Yyn0", "five-limb")]
)
def test_an_earth_fault_with_no_path_says_so(group, core):
    with pytest.raises(NoFaultCurrentError, match="draws no short-circuit current"):
        currents(unit(group, TURNS, core=core), Fault("LV", "line-to-earth"))


def test_a_single_phase_unit():
    design = unit("Ii0", TURNS, core="two-limb")
    ohm = branch_ohm(design).sum() * 100**2 + 1j * 5000**2 / 200e6 + 0.3
    found = currents(design, Fault("LV", r_ohm=0.3, system_mva=200))
    assert found.steady_rms_a == pytest.approx(5000 / abs(ohm) * np.array([1, 0.25]))


def test_a_three_winding_transient_against_time_stepping():
    design = unit("Ii0i0", {"TV": 50, "LV": 100, "HV": 400}, core="single-phase-shell")
    found = currents(design, Fault("TV", r_ohm=0.02, angle_deg=25))
    arms = branch_ohm(design) + np.array([0.02 / 50**2, 0, 0])
    loops = np.diag(arms[1:]) + arms[0]

    def rate(time, ampere_turns):
        volts = math.sqrt(2) * VOLTS_PER_TURN * math.sin(OMEGA * time + math.radians(25))
        return np.linalg.solve(loops.imag / OMEGA, volts - loops.real @ ampere_turns)

    times = np.linspace(0, 0.06, 50)
    fed = solve_ivp(rate, (0, 0.06), [0, 0], t_eval=times, rtol=1e-9, atol=1e-3).y.T
    expected = np.column_stack([-fed.sum(axis=1), fed]) / design.turns
    assert found.coil_currents(times) == pytest.approx(expected, abs=1e-5 * np.abs(expected).max())


def test_the_load_current_decays_into_a_three_phase_fault():
    design, fault = load_design("400mva"), Fault("LV", loop_r_ohm=1, loop_x_ohm=47, angle_deg=0)
    loaded = currents(design, replace(fault, load_pu=1, power_factor=0.8))
    times = np.array([-1e-12, 0, 0.01, 0.1])
    rated = math.sqrt(2) * 400e6 / (math.sqrt(3) * 138e3)
    start = -rated * np.sin(-math.acos(0.8) - np.arange(3) * 2 * math.pi / 3)
    extra = loaded.coil_currents(times) - currents(design, fault).coil_currents(times)
    assert extra[:, :3] == pytest.approx(np.outer(np.exp(-120 * math.pi / 47 * times), start))


@pytest.mark.parametrize("group", ["YNyn0", "Dyn5", "YNd11"])
@pytest.mark.parametrize("kind", FAULT_TYPES)
def test_no_angle_or_instant_beats_the_default(group, kind):
    design = unit(group, TURNS)
    fault = Fault("HV" if group == "YNd11" else "LV", kind, phase="B", cycles=1)
    found = currents(design, fault)
    coils = found.coil_currents(found.times_s(per_cycle=4))
    assert np.abs(coils @ found.network.wiring.limb_ampere_turns.T).max() < 1e-5
    scanned = max(
        np.abs(currents(design, replace(fault, angle_deg=angle)).coil_currents(times)).max()
        for times in [np.linspace(0, 0.02, 2000)]
        for angle in range(0, 180, 5)
    )
    assert scanned * (1 - 1e-9) <= np.abs(coils).max() < scanned * 1.001


def test_reclosing_clears_at_current_zeros_and_repeats_the_peak():
    found = currents(unit("Dyn11", TURNS), Fault("LV", cycles=4, dead_times_s=(0.3, 15)))
    (_, cleared), (second, _), (third, end) = found.shots_s
    assert 0.08 < cleared < 0.1 and second == pytest.approx(cleared + 0.3, abs=0.01)
    assert end - third == pytest.approx(0.08)
    coils = found.coil_currents(np.linspace(0, 0.2, 20_000))
    assert np.abs(np.diff(coils, axis=0)).max() < 0.005 * np.abs(coils).max()
    assert np.abs(coils[-5000:]).max() < 1e-6
    first_cycle = np.linspace(0, 0.02, 30)
    again = found.coil_currents(third + first_cycle)
    assert again == pytest.approx(found.coil_currents(first_cycle), abs=1e-3)
    assert len(found.times_s()) < 1000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"side": "MV"}, "no terminal named 'MV'"),
        ({"type": "arc"}, "three-phase, line-to-line"),
        ({"r_ohm": -1}, "r_ohm is -1"),
        ({"cycles": math.nan}, "cycles is nan"),
        ({"loop_r_ohm": 1}, "together"),
        ({"fed_from": ("LV",)}, "No other terminal feeds"),
    ],
)
def test_a_bad_fault_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        currents(unit("Yy0", TURNS), Fault(**{"side": "LV"} | options))
