"""What is left open takes its worst value, on units where the worst is not the obvious one."""

import math
from itertools import combinations

import numpy as np
import pytest
from recordings import in_memory
from typer.testing import CliRunner

from ampturn import Fault, Inrush, assess, build_twin, load_design, run_fault, run_inrush
from ampturn.cli import app
from ampturn.design import parse_design
from ampturn.design.curve import continued
from ampturn.errors import InputError
from ampturn.studies.replay import run_replay
from ampturn.studies.unit import open_unit


def shell(*windings):
    """An 80 MVA single-phase unit. Each winding is (name, turns, inner, outer, disk height)."""
    tables = [
        f'{{name = "{name}", turns = {turns}, voltage_v = {181.2 * turns}, disks = 24, '
        f"inner_diameter = {inner}, outer_diameter = {outer}, disk_height = {height}, "
        f"spacer = {height / 4}, copper_fill = 0.6}}"
        for name, turns, inner, outer, height in windings
    ]
    return parse_design(
        'rating_kva = 80000\nfrequency_hz = 50\nlength_unit = "mm"\n'
        'core = {type = "single-phase-shell", limb_diameter = 850, window_height = 2736, '
        'yoke_height = 510, window_width = 720, steel = "grain-oriented", stacking_factor = 0.9}\n'
        f"windings = [{', '.join(tables)}]"
    )


THREE = ("LV", 182, 918, 1209, 76.5), ("TV", 61, 1306, 1366, 78.3), ("HV", 607, 1487, 1790, 73.5)


def loads(windings):
    keys = "peak_hoop_stress_mpa", "peak_axial_force_kn", "peak_compression_kn"
    rows = [[*(w[key] for key in keys), *w["support_force_kn"].values()] for w in windings.values()]
    return np.abs(rows)


def assert_covers(envelope, other, rel=0.003):
    assert (loads(other) <= loads(envelope) * (1 + rel) + 0.1).all()


def test_a_later_cycle_can_load_a_support_most():
    design, fault = shell(*THREE), Fault("HV", cycles=10)
    first, whole = (run_fault(design, f).peaks.windings() for f in (Fault("HV", cycles=1), fault))
    assert whole["LV"]["support_force_kn"]["upper"] > 1.5 * first["LV"]["support_force_kn"]["upper"]
    assert_covers(assess(design, axial_tolerance_m=0, inrush=False).windings, whole, rel=0.01)


def test_every_set_of_feeds_is_tried():
    design = shell(*THREE, ("X", 90, 1900, 2050, 60))
    default = run_fault(design, Fault("HV", cycles=1)).peaks.windings()

    def fed(*sizes):
        groups = [group for size in sizes for group in combinations(("LV", "TV", "X"), size)]
        runs = (run_fault(design, Fault("HV", cycles=1, fed_from=group)) for group in groups)
        return np.max([loads(run.peaks.windings()) for run in runs], axis=0)

    assert (fed(2) > 1.05 * fed(1, 3) + 1).any()
    assert loads(default) == pytest.approx(fed(1, 2, 3), rel=1e-3, abs=0.1)


def test_a_small_residual_may_flow_in_a_side_that_is_not_measured():
    design = load_design("63mva").changed(
        {"terminals.TV.source": True, "terminals.TV.system_mva": 60}
    )
    study = run_fault(design, Fault("LV", cycles=3, fed_from=("HV", "TV")), tap=0)
    times = np.arange(-100, 300) / 5000
    lines = {side: study.currents.line_currents(side, times) for side in ("HV", "LV")}
    effect = run_replay(design, in_memory(times - times[0], lines), tap=0).effect
    assert "sides balance to" in " ".join(effect.notes)
    assert_covers(effect.peaks.windings(), study.peaks.windings(), rel=0.01)


def test_an_inrush_with_no_tap_takes_the_worst_loads():
    case, options = Inrush("HV", 0, 0.8, 0.6), {"model": "axisymmetric", "direct": True}
    default, fewest, most = (
        run_inrush("63mva", case, tap=tap, refinement=0.5, **options).peaks.windings()
        for tap in (None, -8, 8)
    )
    assert most["HV"]["peak_hoop_stress_mpa"] > 1.05 * fewest["HV"]["peak_hoop_stress_mpa"]
    assert_covers(default, most, rel=0.01)
    assert_covers(default, fewest)


@pytest.mark.parametrize(
    ("settings", "slip"),
    [
        ({"terminals.HV.system_mva": 1, "terminals.LV.source": False}, "GVA"),
        ({"frequency_hz": round(100 * math.pi)}, "ω"),
        ({"windings.LV.resistance_ohm": 0.48}, "resistance_ohm"),
        ({"windings.LV.voltage_v": 1100, "windings.HV.voltage_v": 3300}, "cannot be right"),
    ],
)
def test_a_slip_that_would_lower_the_loads_is_refused(settings, slip):
    with pytest.raises(InputError, match=slip):
        load_design("6300kva").changed(settings)


@pytest.mark.parametrize(
    ("h_a_per_m", "b_t", "saturation_t"),
    [
        ([2, 5, 10, 30, 80, 400, 800], [0.5, 1, 1.25, 1.4, 1.49, 1.54, 1.56], 1.58),  # amorphous
        ([50, 80, 121, 154, 222], [0.5, 0.85, 1.1, 1.2, 1.3], 2.03),  # non-oriented
    ],
)
def test_a_short_table_keeps_its_kind_of_metal(h_a_per_m, b_t, saturation_t):
    assert continued(h_a_per_m, b_t)[2] == pytest.approx(saturation_t, abs=0.02)


def test_a_variant_of_a_twin_keeps_its_model():
    twin = build_twin(load_design("400mva"), "planar", refinement=0.5)
    variant = open_unit(twin, {"core.stacking_factor": 0.95})
    assert (variant.model, variant.design.core.stacking_factor) == ("planar", 0.95)


def test_a_variant_cannot_rewrite_a_ledger(tmp_path):
    ledger = tmp_path / "unit.ledger"
    words = ["replay", "31mva", "event.csv", "--ledger", str(ledger), "--set", "core.steel=m19"]
    result = CliRunner().invoke(app, words)
    assert (result.exit_code, ledger.exists()) == (2, False) and "--set cannot" in result.output
