"""Records that have misled a verdict, each with its right value, and the public ones."""

import json
from functools import cache

import pytest
from typer.testing import CliRunner

from ampturn.cli import app
from ampturn.records.channels import RecordMap, line_currents
from ampturn.records.reading import read_record
from ampturn.studies.replay import Replayer
from ampturn.studies.replay.merged import peak_hoop_mpa

replayer = cache(Replayer)
HV, BOTH = {"HV": [1, 2, 3]}, {"HV": [1, 2, 3], "LV": [4, 5, 6]}


@pytest.fixture
def replayed(shared):
    def replay(name, channels=None, unit="6300kva", tap=0):
        (path,) = (shared / "cases" / "records").glob(f"{name}*.c??")
        unit = str(shared / "cases" / "designs" / unit) if unit.endswith("toml") else unit
        return replayer(unit).replay(path, channels, tap=tap).to_json()

    return replay


def said(result):
    return " ".join([*result["evidence"], *result["notes"], *result["reasons"]])


@pytest.mark.slow
@pytest.mark.parametrize(("name", "cause"), [("soft-hole", "hole"), ("soft-dead", "seems dead")])
def test_a_missing_crest_or_channel_hides_no_failure(replayed, name, cause):
    whole, result = (replayed(each, unit="soft.toml") for each in ("soft-whole", name))
    assert whole["verdict"] == result["verdict"] == "fail" and cause in said(result)
    low, high = result["windings"]["LV"]["range"]["peak_hoop_stress_mpa"]
    assert low < abs(whole["windings"]["LV"]["peak_hoop_stress_mpa"]) < high


def test_windings_out_of_line_fail_a_loose_clamp(replayed):
    result = replayed("loose", unit="loose.toml")
    failed = {check["check"] for check in result["checks"] if check["status"] == "fail"}
    assert "end_thrust" in failed and result["advice"]["action"] == "test first"
    assert "Frequency response" in " ".join(result["advice"]["tests"])


def test_a_spike_is_named_and_does_no_damage(replayed):
    result = replayed("spike", unit="31mva")
    assert result["windings"]["LV"]["peak_hoop_stress_mpa"] == pytest.approx(-41, abs=0.5)
    assert result["fatigue_damage"] == pytest.approx(4e-9, rel=0.2) and "spike" in said(result)


@pytest.mark.parametrize(
    ("name", "kind", "words"),
    [
        ("00", "through-fault", "What enters the unit leaves it"),
        ("01-ct", "through-fault", "What enters the unit leaves it"),
        ("04", "through-fault", "frozen"),
        ("05", "load", "frozen"),
        ("06", "load", "No line carries more"),
        ("07", "load", "No line carries more"),
        ("11-inrush-clean", "inrush", "one-sided crests"),
        ("11-inrush-over", "inrush", "one-sided crests"),
    ],
)
def test_sound_events_may_be_energised_on(replayed, name, kind, words):
    result = replayed(name)
    assert (result["event"], result["verdict"]) == (kind, "pass") and words in said(result)
    assert result["advice"]["action"] == "re-energise"


@pytest.mark.parametrize(("name", "size"), [("02", 1.2), ("12", 5)])
def test_faults_inside_fail(shared, replayed, name, size):
    result = replayed(name)
    assert (result["event"], result["verdict"]) == ("internal-fault", "fail")
    assert result["advice"]["action"] == "do not re-energise" and "87T TRIP" in said(result)
    (sentence,) = (line for line in result["evidence"] if "does not leave" in line)
    assert float(sentence.split(", ")[1].split()[0]) == pytest.approx(size, rel=0.2)

    path = shared / "cases" / "records" / result["record"]
    run = CliRunner().invoke(app, ["replay", "6300kva", str(path), "--tap", "0", "--json"])
    assert run.exit_code == 1 and json.loads(run.stdout)["event"] == "internal-fault"


def test_one_record_holds_two_events(replayed):
    through, inside = replayed("02")["events"]
    assert (through["event"], inside["event"]) == ("through-fault", "internal-fault")
    assert through["start_s"] == pytest.approx(0.04, abs=0.002) and inside["start_s"] > 0.06


def test_a_users_class_wins_but_the_loads_still_count(shared):
    unit, record = replayer("6300kva"), read_record(next(shared.glob("cases/records/02*.cfg")))
    lines, _ = line_currents(record, unit.design, RecordMap(BOTH))
    summary = unit.outcome(unit.models.effect(lines, 0, "through-fault")).summary
    assert (summary["event"], summary["verdict"]) == ("through-fault", "pass")
    assert summary["duration_s"] > 0.1 and peak_hoop_mpa(summary) > 7


def test_calling_a_fault_load_takes_none_of_its_forces_away(shared):
    unit = replayer(str(shared / "cases/designs/loose.toml"))
    record = read_record(shared / "cases/records/loose.csv")
    lines, _ = line_currents(record, unit.design, RecordMap(BOTH))
    for kind in ("load", "inrush"):
        summary = unit.outcome(unit.models.effect(lines, 0, kind)).summary
        assert (summary["event"], summary["verdict"]) == (kind, "fail")


def test_a_filtered_record_has_its_offset_allowed_for(replayed):
    truth = peak_hoop_mpa(replayed("03-truth"))
    assert truth == pytest.approx(8.93, rel=0.01)
    assert truth < peak_hoop_mpa(replayed("03-filtered")) < 1.3 * truth


@pytest.mark.parametrize(
    ("name", "mapping", "true_sides", "most"),
    [
        ("01-ct", None, None, 1.01),
        ("04", None, BOTH, 1.03),
        ("09", None, HV, 1.01),
        ("10", RecordMap({"HV": ["1+4", "2+5", "3+6"], "LV": [7, 8, 9]}), BOTH, 1.01),
        ("15", RecordMap(BOTH, delta_cts={"LV": "auto"}), BOTH, 1.01),
    ],
)
def test_the_same_fault_gives_the_same_stress(replayed, name, mapping, true_sides, most):
    result, truth = (
        replayed(name, mapping),
        replayed("00" if true_sides else "01-truth", true_sides),
    )
    assert (result["event"], result["verdict"]) == ("through-fault", "pass")
    assert 0.995 < peak_hoop_mpa(result) / peak_hoop_mpa(truth) < most


def test_a_fault_that_outlasts_its_record(replayed):
    cut, whole = replayed("14"), replayed("00")
    assert cut["duration_is_lower_bound"] and not whole["duration_is_lower_bound"]
    assert "lower bounds" in said(cut) and cut["advice"]["action"] == "test first"


def test_a_fault_seen_from_one_side_may_lie_inside(replayed):
    result = replayed("13")
    assert result["verdict"] == "fail" and "rule out a fault inside" in result["advice"]["text"]


def test_amplitudes_are_no_waveform(replayed):
    result = replayed("17", unit="31mva")
    assert result["windings"]["HV"]["peak_current_a"] == pytest.approx(100, rel=0.005)


@pytest.mark.parametrize(
    ("path", "channels"),
    [
        ("relay_inrush/transformer_inrush.cfg", BOTH),
        ("relay_inrush/transformer_inrush.cfg", HV),
        ("field_inrush/524e846b.cfg", {"HV": [1, 2]}),
        ("field_inrush/855cfbb2.cfg", {"HV": [7, 8]}),
    ],
)
def test_recorded_inrush(shared, path, channels):
    path = shared / "records" / path
    unit = replayer(path.with_name("guessed.toml"), "axisymmetric-return")
    event = unit.replay(path, channels).effect.event
    assert event.kind == "inrush" and not event.findings.doubts


@pytest.mark.parametrize("unit", ["31mva", "400mva"])
def test_a_filtered_report_bounds_its_raw_twin(shared, unit):
    raw, filtered = (
        replayer(unit).replay(shared / "records" / "sel421_pair" / name, HV).to_json()["windings"]
        for name in ("HR_13360.CFG", "C8_13360.CEV")
    )
    for name, winding in filtered.items():
        low, high = winding["range"]["peak_hoop_stress_mpa"]
        assert low < abs(raw[name]["peak_hoop_stress_mpa"]) < high < 4 * low


def test_a_crest_after_the_records_end_is_checked_out_of_line_too(shared, replayed, tmp_path):
    rows = (shared / "cases/records/loose.csv").read_text().splitlines()
    (tmp_path / "cut.csv").write_text("\n".join([*rows[:176], ""]))
    unit = replayer(str(shared / "cases/designs/loose.toml"))
    whole = replayed("loose", unit="loose.toml")
    assert unit.replay(tmp_path / "cut.csv").to_json()["utilisation"] > whole["utilisation"]
