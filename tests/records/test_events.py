import numpy as np
import pytest
from design_texts import unit
from recordings import fault, in_memory, inrush, regrouped, saturated

from ampturn.design import load_design
from ampturn.errors import InputError
from ampturn.records.analysis.balance import Balance
from ampturn.records.analysis.events import analyse
from ampturn.records.channels import RecordMap, line_currents, named_mapping
from ampturn.records.reading import read_record
from ampturn.records.waveform import resample

GROUPS = ["YNd1", "YNd11", "Dyn1", "Dyn11", "Yd5", "YNyn0", "YNyn6", "Yy0", "Dd4"]
TYPES = ["three-phase", "line-to-line", "line-to-earth", "double-line-to-earth"]
YND1 = regrouped("YNd1")


def event_of(design, times, lines, noise=0.001):
    random = np.random.default_rng(0)
    power = max(np.abs(values).max() * design.voltage_v(side) for side, values in lines.items())
    noisy = {
        s: i + noise * power / design.voltage_v(s) * random.normal(size=i.shape)
        for s, i in lines.items()
    }
    record = in_memory(times, noisy)
    return analysed(line_currents(record, design, named_mapping(record, design)[0])[0], design)


def analysed(lines, design):
    balance = Balance(design, lines.sides)
    return analyse(lines, balance, bolted_pu=100).at_tap(balance)


def said(event):
    return " ".join(line for lines in vars(event.findings).values() for line in lines)


def peak_error(design, event, truth):
    """Of each winding's ampere-turns in the worst case, as a share of the highest."""

    def peaks(currents):
        return (
            np.abs(currents).reshape(len(currents), -1, design.phases).max(axis=(0, 2))
            * design.turns
        )

    found = np.max([peaks(case.coil_currents_a) for case in event.cases], axis=0)
    return (found - peaks(truth)) / peaks(truth).max()


def waves(times, lag_deg=0.0):
    return np.sqrt(2) * np.cos(
        100 * np.pi * times[:, None] - np.radians(lag_deg + 120 * np.arange(3))
    )


@pytest.mark.parametrize("per_cycle", [4, 8, 12.5, 200])
def test_peaks_between_samples_are_recovered(per_cycle):
    def current(t):
        return np.exp(-t / 0.05) - np.cos(100 * np.pi * t)

    times = 0.0023 + np.arange(6 * per_cycle) / (50 * per_cycle)
    grid, values = resample(times, current(times)[:, None], np.zeros(1), 50)
    np.testing.assert_allclose(values[:, 0], current(grid), atol=4e-3)


def test_nothing_is_made_up_within_a_gap():
    times = np.append(np.arange(100), 5000 + np.arange(100)) / 1000
    values = waves(times)
    values[20:40, 1] = np.nan
    grid, resampled = resample(times, values, np.zeros(3), 50)
    assert np.isnan(resampled[(grid > 0.0991) & (grid < 4.999)]).all()
    assert np.isnan(resampled[(grid > 0.0191) & (grid < 0.0399), 1]).all()
    known = ~np.isnan(resampled)
    assert known.sum() > 3 * 128 * 9 and len(grid) < 128 * 16
    np.testing.assert_allclose(resampled[known], waves(grid)[known], atol=1e-9)


@pytest.mark.parametrize("per_cycle", [12, 20, 80])
def test_a_step_does_not_ring_above_the_peak(per_cycle):
    times = np.arange(6 * per_cycle) / (50 * per_cycle)
    values = waves(times) * ((times > 0.0399) & (times < 0.0801))[:, None]
    assert np.abs(resample(times, values, np.zeros(3), 50)[1]).max() == pytest.approx(
        2**0.5, rel=2e-3
    )


@pytest.mark.parametrize("levels", [(1.2, 8, 1.2), (0.5, 8, 4), (0, 3, 9), (0.5, 2.5, 0)])
def test_a_fault_that_changes_is_not_taken_for_a_saturated_ct(levels):
    times = np.arange(800) / 2000
    rms_a = 138 * np.array(levels)[np.searchsorted([0.063, 0.121], times), None]
    lines = {"HV": rms_a * waves(times), "LV": 4 * rms_a * waves(times, 30)}
    for sides in (lines, {"HV": lines["HV"]}):
        event = event_of(YND1, times, sides)
        assert event.kind == "through-fault" and "saturated" not in said(event)


def test_a_record_of_the_other_frequency_is_noticed():
    times = np.arange(400) / 2000
    record = in_memory(times, {"HV": 900 * waves(1.2 * times)})
    lines, notes = line_currents(record, YND1, RecordMap({"HV": [1, 2, 3]}))
    assert analysed(lines, YND1).kind == "through-fault" and "60 Hz system" in notes[0]


def test_skew_is_undone():
    times, skew = np.arange(100) / 1000, np.array([0, 2e-4, 4e-4])
    values = np.column_stack([waves(times + late)[:, k] for k, late in enumerate(skew)])
    grid, resampled = resample(times, values, skew, 50)
    np.testing.assert_allclose(resampled, waves(grid), atol=1e-9)


@pytest.mark.parametrize("clock", [1, 11])
@pytest.mark.parametrize("polarity", [1, -1])
def test_load_by_the_clock_numbers_definition(clock, polarity):
    design, times = regrouped(f"YNd{clock}"), np.arange(200) / 1000
    lines = {"HV": 120 * waves(times), "LV": polarity * 480 * waves(times, 30 * clock)}
    event = event_of(design, times, lines)
    assert event.kind == "load"
    peaks = np.abs(event.cases[0].coil_currents_a).max(axis=0) / np.sqrt(2)
    np.testing.assert_allclose(peaks, [480 / np.sqrt(3)] * 3 + [120] * 3, rtol=0.01)


@pytest.mark.parametrize("group", GROUPS)
def test_through_faults_from_any_sides_and_polarity(group):
    design, random = regrouped(group), np.random.default_rng(1)
    for side in ("LV", "HV"):
        for kind in TYPES if design.terminal(side).earthed else TYPES[:2]:
            options = {"angle_deg": random.uniform(0, 360), "before": random.choice([0, 2])}
            options |= {"load_pu": random.choice([0, 0.6]), "x_over_r": random.choice([4, 15, 60])}
            times, lines, truth = fault(design, side, 1000, type=kind, phase="B", **options)
            for sides in (["LV"], ["HV"], ["LV", "HV"]):
                event = event_of(
                    design, times, {s: lines[s] * random.choice([1, -1]) for s in sides}
                )
                error = peak_error(design, event, truth)
                assert event.kind == "through-fault"
                if "worst case" in said(event):
                    assert error.min() > -0.02  # With no cycle of load, that is not allowed for.
                else:
                    assert np.abs(error).max() < 0.01


def test_a_delta_side_alone_gives_the_whole_earth_fault():
    design = regrouped("Dyn11")
    times, lines, truth = fault(design, "LV", type="line-to-earth")
    event = event_of(design, times, {"HV": lines["HV"]})
    assert np.abs(peak_error(design, event, truth)).max() < 0.01
    assert "do not show the zero sequence" in said(event)


@pytest.mark.parametrize("sides", [["HV"], ["LV"], ["HV", "LV"], ["TV", "HV", "LV"]])
def test_three_windings_and_a_tap(sides):
    design = load_design("63mva").at_tap(-4)
    times, lines, truth = fault(design, "LV", type="line-to-earth")
    event = event_of(design, times, {side: lines[side] for side in sides})
    error = peak_error(design, event, truth)
    assert event.kind == "through-fault"
    assert error.min() > -0.01
    assert len(sides) == 1 or error.max() < 0.01


@pytest.mark.parametrize(
    "design",
    [
        unit(
            "YNa0d1",
            {"TV": 60, "common": 200, "series": 300},
            {"HV": ["common", "series"], "LV": ["common"], "TV": ["TV"]},
            extra={"TV": "buried = true"},
        ),
        unit(
            "YNa0", {"common": 200, "series": 300}, {"HV": ["common", "series"], "LV": ["common"]}
        ),
        unit("YNd5", {"LV": 100, "HV": 400}, core="five-limb"),
        unit("Ii0", {"LV": 100, "HV": 400}, core="two-limb"),
        unit("Ii6", {"LV": 100, "HV": 400}, core="single-phase-shell"),
    ],
    ids=lambda design: design.vector_group,
)
def test_other_kinds_of_unit(design):
    kind = "line-to-earth" if design.terminal("LV").earthed else "three-phase"
    times, lines, truth = fault(design, "LV", type=kind)
    for sides in (["LV"], ["HV"], ["HV", "LV"]):
        event = event_of(design, times, {side: lines[side] for side in sides})
        assert event.kind == "through-fault"
        error = peak_error(design, event, truth)
        assert error.min() > -0.01
        assert error.max() < 0.01 or "worst case" in said(event)


@pytest.mark.parametrize("ct_error", [0.01, 0.05, -0.1])
def test_the_side_that_shows_more_is_believed(ct_error):
    times, lines, truth = fault(YND1)
    event = event_of(YND1, times, {"HV": lines["HV"] * (1 + ct_error), "LV": lines["LV"]})
    (case,) = event.cases
    assert event.kind == "through-fault"
    assert np.abs(YND1.turns @ case.coil_currents_a.reshape(-1, 2, 3)).max() < 1e-6
    np.testing.assert_allclose(peak_error(YND1, event, truth), max(ct_error, 0), atol=0.008)


@pytest.mark.parametrize("group", ["YNd1", "Dyn11", "YNyn0"])
@pytest.mark.parametrize("lv_share", [0, -0.4, -1, 0.6])
@pytest.mark.parametrize("polarity", [1, -1])
def test_internal_faults(group, lv_share, polarity):
    """At -1 both sides feed it equally, and only the load tells it from a through-fault."""
    design = regrouped(group)
    times, lines, _ = fault(design, "LV", type="line-to-line")
    _, unloaded, _ = fault(design, "LV", type="line-to-line", load_pu=0)
    lines["LV"] = polarity * (lines["LV"] + (lv_share - 1) * unloaded["LV"])
    event = event_of(design, times, lines)
    assert event.kind == "internal-fault"
    assert "worst case" in said(event)


def test_shorted_turns_at_load_current():
    times = np.arange(400) / 2000
    lines = {"HV": 100 * waves(times), "LV": -400 * waves(times, 30)}
    lines["HV"][:, 0] += 70 * waves(times, 60)[:, 0] * (times > 0.0583)
    assert event_of(YND1, times, lines).kind == "internal-fault"


def test_an_internal_fault_that_saturates_its_ct_is_no_inrush():
    times, lines, _ = fault(YND1, load_pu=0)
    lines = {"HV": saturated(lines["HV"], times, 1.5), "LV": 0 * lines["LV"]}
    assert event_of(YND1, times, lines).kind == "internal-fault"


def test_a_wrong_ratio_or_order_is_no_internal_fault():
    times, lines, _ = fault(YND1)
    event = event_of(YND1, times, {"HV": lines["HV"], "LV": lines["LV"] / 2})
    assert event.kind == "unknown" and "Check the CT ratios" in said(event)
    with pytest.raises(InputError, match="LV in the order first, minus second, third"):
        event_of(YND1, times, {"HV": lines["HV"], "LV": lines["LV"] * [1, -1, 1]})
    with pytest.raises(InputError, match="in the order first, third, second"):
        event_of(YND1, times, {"HV": lines["HV"], "LV": lines["LV"][:, [0, 2, 1]]})


@pytest.mark.parametrize(
    ("group", "side", "kind"), [("YNd1", "HV", 0), ("YNd1", "LV", 1), ("Dyn11", "LV", 2)]
)
@pytest.mark.parametrize("cut", ["clipped", (0.6, 0), (2, 0.3)])
def test_saturated_cts(group, side, kind, cut):
    design = regrouped(group)
    times, lines, truth = fault(design, "LV", 2000, type=TYPES[kind], load_pu=0.6 * (kind == 1))
    limit = 0.6 * np.abs(lines[side]).max()
    bad = (
        np.clip(lines[side], -limit, limit)
        if cut == "clipped"
        else saturated(lines[side], times, *cut)
    )
    event = event_of(design, times, lines | {side: -bad})
    assert event.kind == "through-fault" and "sound channels are trusted" in said(event)
    assert np.abs(peak_error(design, event, truth)).max() < 0.01
    alone = event_of(design, times, {side: bad})
    assert alone.kind == "through-fault" and "saturated" in said(alone)
    assert peak_error(design, alone, truth).min() > -0.05


def offset_fault(times, amperes, start_s=0.02, decay_s=0.3):
    """One line's fully offset current, as (samples, 1)."""
    since = np.maximum(times - start_s, 0)[:, None]
    return amperes * (np.exp(-since / decay_s) - np.cos(100 * np.pi * since))


def behind_ideal_ct(currents, knee):
    """A CT that passes nothing while its flux, in ampere-samples, stands at the knee."""
    flux = [np.zeros(currents.shape[1])]
    for row in currents:
        flux.append(np.clip(flux[-1] + row, -knee, knee))
    return np.diff(flux, axis=0)


def test_a_fault_recorded_for_one_cycle_is_no_inrush():
    times = np.arange(40) / 1000
    lines = {"HV": offset_fault(times, 1800, decay_s=0.03) * [1, -1, 0]}
    event = event_of(YND1, times, lines)
    assert event.kind == "through-fault" and event.outlasts_record
    assert np.abs(event.cases[0].coil_currents_a[:, :3]).max() > 6000


def test_part_of_a_cycle_from_a_delta_side_gives_the_whole_earth_fault():
    design, times = regrouped("Dyn11"), np.arange(48) / 3200
    star = offset_fault(times, 5000, start_s=0)
    event = event_of(design, times, {"HV": star * design.turns[0] / design.turns[1] * [1, -1, 0]})
    found = max(np.abs(case.coil_currents_a[:, :3]).max() for case in event.cases)
    assert found == pytest.approx(star.max(), rel=0.01)


@pytest.mark.parametrize("sides", [["LV"], ["HV", "LV"]])
def test_a_ct_that_stays_saturated_is_neither_inrush_nor_an_internal_fault(sides):
    design, times = regrouped("Yy0"), np.arange(512) / 3200
    true = offset_fault(times, 7000) * [0, 1, -1]
    lines = {"HV": -true * design.turns[0] / design.turns[1], "LV": true.copy()}
    lines["LV"][:, [1]] = behind_ideal_ct(true[:, [1]], 140_000)
    event = event_of(design, times, {side: lines[side] for side in sides})
    assert event.kind == "through-fault" and not event.least
    peaks = np.abs(event.cases[0].coil_currents_a[:, 1:3]).max(axis=0)
    np.testing.assert_allclose(peaks, true.max(), rtol=0.01)


@pytest.mark.parametrize("knee", [20_000, 50_000, 150_000])
@pytest.mark.parametrize("decay_s", [0.02, 0.3])
def test_a_saturated_ct_alone_is_never_taken_for_the_truth(knee, decay_s):
    times = np.arange(512) / 3200
    seen = behind_ideal_ct(offset_fault(times, 7000, decay_s=decay_s), knee)
    event = event_of(regrouped("Dyn11"), times, {"LV": seen * [1, 0, 0]})
    assert (
        event.findings.doubts
        or event.kind == "unknown"
        or np.max([np.abs(c.coil_currents_a).max() for c in event.cases])
        > offset_fault(times, 7000, decay_s=decay_s).max()
    )


@pytest.mark.parametrize("per_cycle", [12, 16, 80])
@pytest.mark.parametrize("dead_level", [-0.5, 0, 0.3])
def test_textbook_inrush(per_cycle, dead_level):
    times = np.arange(10 * per_cycle) / (50 * per_cycle)
    lobes = np.maximum(-waves(times)[:, :1] / np.sqrt(2) - dead_level, 0)
    lines = {"HV": 900 * lobes * np.exp(-times[:, None] / 0.3) * [1, 0, 0]}
    assert event_of(YND1, times, lines).kind == "inrush"


@pytest.mark.parametrize(("name", "side"), [("ecore", "primary"), ("31mva", "HV"), ("31mva", "LV")])
def test_our_own_inrush_is_recognised(name, side):
    design = load_design(name)
    other = next(t.name for t in design.terminals if t.name != side)
    for angle, flux, ohm in [(0, 0.8, 0), (60, 0.5, 0), (30, 0, 0), (200, 0.3, 2), (100, -0.6, 1)]:
        residual = (flux, -flux / 2, -flux / 2)[: design.phases]
        times, lines, truth = inrush(design, side, angle, residual, r_ohm=ohm, x_ohm=2 * ohm)
        for measured in ({side: lines}, {side: -lines, other: 0 * lines}):
            event = event_of(design, times, measured, noise=0.003)
            assert event.kind == "inrush"
            assert np.abs(peak_error(design, event, truth)).max() < 0.03


@pytest.mark.parametrize("frequency_hz", [49, 50, 51])
def test_load_with_harmonics_or_a_step_is_load(frequency_hz):
    times = np.arange(600) / 2000
    angle = times * frequency_hz / 50
    load = 100 * (waves(angle) + 0.1 * waves(-5 * angle) + 0.05 * waves(7 * angle))
    assert event_of(YND1, times, {"HV": load}).kind == "load"
    assert (
        event_of(YND1, times, {"HV": load * np.where(times > 0.1, 1, 0.4)[:, None]}).kind == "load"
    )


def test_an_idle_record_is_load():
    noise = np.random.default_rng(0).normal(0, 1.5, (400, 3))
    for lines in (
        {"HV": noise},
        {"HV": 0 * noise},
        {"HV": noise, "LV": noise[::-1]},
        {"HV": 0 * noise, "LV": 0 * noise},
    ):
        assert event_of(YND1, np.arange(400) / 2000, lines).kind == "load"


def test_less_than_a_cycle_is_unknown():
    times = np.arange(30) / 2000
    assert event_of(YND1, times, {"HV": 2000 * waves(times)}).kind == "unknown"


def test_duty_of_a_symmetrical_fault():
    times = np.arange(1000) / 2000
    rms_a = np.where((times >= 0.1) & (times < 0.3), 1378, 100)[:, None]
    duty = event_of(YND1, times, {"HV": rms_a * waves(times)}).duty
    assert duty.current_pu == pytest.approx(10, rel=0.05)
    assert duty.duration_s == pytest.approx(0.2, rel=0.05)
    np.testing.assert_allclose(duty.i2t_a2s, 1378**2 * 0.2, rtol=0.03)


@pytest.mark.parametrize(
    ("folder", "name", "channels", "kind"),
    [
        ("dfr_xtz", "31mva", [17, 18, 19], "through-fault"),
        ("c60_rate0_fault", "31mva", [1, 2, 3], "through-fault"),
        ("xfmr_relay_float32", "63mva", [1, 2, 3], "load"),
        ("xfmr_relay_float32", "31mva", [1, 2, 3], "load"),
        ("xfmr_relay_float32", "400mva", [10, 11, 12], "load"),
        ("ion7650_blank_time", "10mva", [1, 2, 3], "load"),
        ("sepam_1997", "10mva", [1, 2, 3], "load"),
        ("sepam_1997", "400mva", [1, 2, 3], "load"),
        ("ritm_binary32", "10mva", [1, 2, 3], "load"),
        ("ion7650_blank_time", "31mva", [1, 2, 3], "load"),
        ("ascii_1991_gaps", "31mva", [1, 2, 3], "unknown"),
        ("cff_truncated", "31mva", None, "unknown"),
    ],
)
def test_public_events(shared, folder, name, channels, kind):
    record, design = read_record(shared / "records" / folder), load_design(name)
    channels = channels or [c.number for c in record.channels if c.unit == "A"][:3]
    lines, _ = line_currents(
        record, design, RecordMap({"HV": channels}, {"HV": 120} if "1991" in folder else {})
    )
    event = analysed(lines, design)
    assert event.kind == kind and (kind == "unknown" or "saturated" not in said(event))
