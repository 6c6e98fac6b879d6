"""Bad data, ranges of load, and the evidence beside the line currents."""

from dataclasses import replace

import numpy as np
import pytest
from recordings import fault, in_memory, regrouped, saturated

from ampturn.records.analysis.balance import Balance
from ampturn.records.analysis.events import analyse
from ampturn.records.analysis.protection import Protection
from ampturn.records.channels import RecordMap, line_currents
from ampturn.records.record import Channel, Status

UNIT = regrouped("YNd1")
RATED_A = 31.5e6 / 132e3 / 3**0.5


def waves(times, lag_deg=0.0):
    return 2**0.5 * np.cos(100 * np.pi * times[:, None] - np.radians(lag_deg + 120 * np.arange(3)))


def event_of(times, lines, unit=UNIT, extra=(), statuses=(), **mapped):
    record = in_memory(times, lines, statuses=statuses)
    more = (Channel(20 + k, f"x{k}", kind, values) for k, (kind, values) in enumerate(extra))
    record = replace(record, channels=(*record.channels, *more))
    channels = {side: [f"{side} I{phase}" for phase in "ABC"] for side in lines}
    found, _ = line_currents(record, unit, RecordMap(**{"channels": channels} | mapped))
    balance = Balance(unit, found.sides)
    return analyse(found, balance, bolted_pu=11.3).at_tap(balance)


def top_a(event):
    return max(np.abs(case.coil_currents_a).max() for case in event.cases)


@pytest.mark.parametrize("seed", range(12))
def test_the_range_holds_the_truth_wherever_a_hole_lies(seed):
    rng = np.random.default_rng(seed)
    kind = rng.choice(["three-phase", "line-to-line"])
    options = {"type": kind, "angle_deg": rng.uniform(0, 360), "x_over_r": rng.uniform(4, 60)}
    times, lines, truth = fault(UNIT, rate_hz=1600, **options)
    start_s = 0.04 + rng.uniform(-0.01, 0.02)
    lines["HV"][(times > start_s) & (times < start_s + rng.uniform(0.004, 0.03))] = np.nan
    event = event_of(times, {"HV": lines["HV"]})
    least_a = np.abs((event.least or event.cases)[0].coil_currents_a).max()
    assert event.kind == "through-fault"
    assert (
        least_a <= 1.001 * np.abs(truth).max() <= 1.002 * top_a(event) < 2.1 * np.abs(truth).max()
    )


@pytest.mark.parametrize("per_cycle", [4, 8, 16])
@pytest.mark.parametrize("angle_deg", [0, 50, 100, 140])
def test_a_filter_is_known_from_the_waveform_alone(per_cycle, angle_deg):
    times, lines, truth = fault(UNIT, "LV", 800, before=4, type="line-to-line", angle_deg=angle_deg)
    taps = np.cos(2 * np.pi * np.arange(16) / 16) * 2**0.5 / 16
    filtered = np.column_stack([np.convolve(line, taps, "valid") for line in lines["HV"].T])
    every = slice(None, None, 16 // per_cycle)
    event = event_of(times[:-15][every], {"HV": filtered[every]})
    assert event.waveforms.signals.is_filtered and top_a(event) > np.abs(truth).max()
    assert not event_of(times, {"HV": lines["HV"]}).waveforms.signals.is_filtered


def test_a_hole_that_could_hold_a_fault_is_doubted():
    times = np.arange(800) / 2000
    load = 80 * waves(times)
    assert not event_of(times, {"HV": load}).findings.doubts
    load[300:450] = np.nan
    assert "could hold a fault" in event_of(times, {"HV": load}).findings.doubts[0]


def test_two_cts_on_an_earthed_star_cannot_show_an_earth_fault():
    times = np.arange(400) / 2000
    event = event_of(times, {"HV": 80 * waves(times)}, channels={"HV": [1, "", 3]})
    assert "HV B" in event.findings.doubts[0]


def test_a_small_fault_at_the_end_of_a_long_load_is_not_cropped_away():
    times = np.arange(20_000) / 2000
    lines = {"HV": 100 * waves(times), "LV": -400 * waves(times, 30)}
    for growth in (times > 9.9, times / 10):
        faulty = lines["HV"] + 0.5 * RATED_A * waves(times, 90) * [1, 0, 0] * growth[:, None]
        assert event_of(times, lines | {"HV": faulty}).kind == "internal-fault"
    assert event_of(times, lines).kind == "load"


@pytest.mark.parametrize(
    ("name", "role"),
    [
        *(
            (name, "differential")
            for name in (
                "87T TRIP",
                "TRIP87",
                "T2WPDIF TRIP",
                "Idiff> Trip",
                "87R",
                "Diff Trip",
                "Срабатывание ДЗТ",
            )
        ),
        *(
            (name, "gas")
            for name in (
                "63 BUCHHOLZ TRIP",
                "Sudden_Pressure",
                "Gas relay activated",
                "PRV TRIP",
                "Срабатывание ГЗТ 1",
            )
        ),
        *(
            (name, None)
            for name in (
                "87L",
                "SF6 gas low",
                "DI 63",
                "Freq diff",
                "87BL1",
                "ПО ДЗТ IA>",
                "2nd harm block 87T",
                "50P",
            )
        ),
        ("52A", "breaker"),
        ("86T LOCKOUT", "trip"),
    ],
)
def test_status_channels_by_name(name, role):
    operations = Protection.of([Status(name, False, (0.1,))]).operations
    assert [each.role for each in operations] == [role] * bool(role)


def test_a_trip_decides_only_what_the_currents_leave_open():
    times, lines, _ = fault(UNIT)
    trip, quiet = (Status("87T TRIP", False, (0.08,)),), (Status("87T TRIP", False),)
    assert event_of(times, {"HV": lines["HV"]}, statuses=trip).kind == "internal-fault"
    assert event_of(times, {"HV": lines["HV"]}, statuses=quiet).rules_out_inside
    assert not event_of(times, {"HV": lines["HV"]}).rules_out_inside
    both = event_of(times, lines, statuses=trip)
    assert both.kind == "through-fault" and "tripped" in both.findings.doubts[0]
    assert (
        event_of(times, lines, statuses=(Status("Buchholz", False, (0.1,)),)).kind
        == "internal-fault"
    )


def test_a_dip_of_voltage_makes_a_balanced_rise_a_fault():
    times = np.arange(600) / 2000
    is_on = ((times > 0.08) & (times < 0.2))[:, None]
    lines = {"HV": RATED_A * np.where(is_on, 1.7, 0.5) * waves(times)}
    for dip, kind in ((0.97, "load"), (0.4, "through-fault")):
        volts = 76e3 * np.where(is_on, dip, 1) * waves(times)
        extra = [("V", column) for column in volts.T]
        assert event_of(times, lines, extra=extra, voltages={"HV": [20, 21, 22]}).kind == kind


def test_neutral_current_that_the_lines_lack_is_a_fault_inside():
    unit = regrouped("Dyn11")
    times, lines, _ = fault(unit, type="line-to-earth")
    neutral = lines["LV"].sum(axis=1)
    near_the_neutral = 300 * waves(times)[:, 0] * (times > 0.04)
    quiet = fault(unit, x_ohm=1e6)[1]
    for own, values, kind in (
        (lines, -neutral, "through-fault"),
        (lines, 0 * neutral, "through-fault"),
        (quiet, near_the_neutral, "internal-fault"),
    ):
        assert event_of(times, own, unit, [("A", values)], neutrals={"LV": 20}).kind == kind


def on_limb_a(times, size_pu, start_s, end_s=np.inf):
    """What a fault inside draws from HV."""
    is_on = ((times > start_s) & (times < end_s))[:, None]
    return size_pu * RATED_A * waves(times, 90) * [1, 0, 0] * is_on


def lobes(times, start_s):
    return (
        6
        * RATED_A
        * np.maximum(-waves(times)[:, :1] - 0.2, 0)
        * [1, 0, 0]
        * (times > start_s)[:, None]
    )


def may_pass(event):
    return event.kind in ("load", "inrush", "through-fault") and not event.findings.doubts


@pytest.mark.parametrize("knee", [1.0, 2.0, 4.0])
def test_saturated_cts_on_both_sides_hide_no_fault_inside(knee):
    unit = regrouped("Dyn11")
    times, lines, _ = fault(unit, type="line-to-earth", x_over_r=30)
    lines["HV"] += 3**0.5 * on_limb_a(times, 1, 0.06)[:, :1] * [1, -1, 0]
    assert not may_pass(
        event_of(times, {s: saturated(i, times, knee) for s, i in lines.items()}, unit)
    )


@pytest.mark.parametrize("cycles", [0.4, 1.0, 1.5])
@pytest.mark.parametrize("x_ohm", [1, 1e6])
def test_a_flashover_in_the_last_cycles_does_not_pass(cycles, x_ohm):
    times, lines, _ = fault(UNIT, x_ohm=x_ohm)
    assert may_pass(event_of(times, lines))
    lines["HV"] += on_limb_a(times, 3, times[-1] - cycles / 50)
    assert not may_pass(event_of(times, lines))


@pytest.mark.parametrize(("sides", "end_s"), [(["HV"], np.inf), (["HV", "LV"], 0.36)])
def test_a_fault_that_strikes_during_inrush_does_not_pass(sides, end_s):
    times = np.arange(1600) / 3200
    lines = {"HV": lobes(times, 0.04), "LV": 0 * waves(times)}
    assert may_pass(event_of(times, {side: lines[side] for side in sides}))
    lines["HV"] += on_limb_a(times, 1, 0.3, end_s)
    assert not may_pass(event_of(times, {side: lines[side] for side in sides}))


@pytest.mark.parametrize("share", [0.6, 0.85])
def test_inputs_that_limit_alike_on_both_sides(share):
    times, lines, truth = fault(UNIT, type="line-to-line")
    noise = np.random.default_rng(0).normal(0, 1e-3, lines["HV"].shape)
    limits = {side: share * np.abs(i).max() for side, i in lines.items()}
    cut = {s: (np.clip(i / limits[s], -1, 1) + noise) * limits[s] for s, i in lines.items()}
    assert top_a(event_of(times, cut)) > 0.99 * np.abs(truth).max()


def test_inrush_as_the_voltage_recovers_is_an_event_of_its_own():
    times, lines, _ = fault(UNIT, cycles=15, x_ohm=2)
    lines = {side: i * (times < 0.14)[:, None] for side, i in lines.items()}
    lines["HV"] += lobes(times, 0.14)
    event = event_of(times, lines)
    assert [each.kind for each in event.episodes] == ["through-fault", "inrush"]
    assert may_pass(event) and event.duty.duration_s == pytest.approx(0.1, abs=0.015)


@pytest.mark.parametrize("samples", range(43, 50))
def test_a_filtered_record_that_ends_as_its_fault_rises_does_not_pass(samples):
    times = np.arange(samples) / 400
    rising = 0.5 + 30 * np.maximum(times - 0.1, 0)[:, None] * 50
    record = in_memory(times, {"HV": RATED_A * rising * waves(times)}, is_filtered=True)
    lines, _ = line_currents(record, UNIT, RecordMap({"HV": [1, 2, 3]}))
    assert not may_pass(analyse(lines, Balance(UNIT, lines.sides), 11.3))
