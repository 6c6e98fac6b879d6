"""Designs that cannot be transformers, and validated variants of those that can."""

import json
import re
from dataclasses import replace

import pytest
from design_texts import example
from random_units import random_text, random_unit
from typer.testing import CliRunner

from ampturn import Fault, InputError, Solver, build_twin, load_design, load_twin, run_fault
from ampturn.cli import app
from ampturn.design import parse_design


def scaled(text, key, factor):
    def times(found):
        return f"{found[1]}{float(found[2]) * factor}"

    return re.sub(rf"(\b{key} *= *)([\d_.]+)", times, text)


SLIPS = {
    "in kV": lambda text: scaled(text, "voltage_v", 1e-3),
    "in MVA": lambda text: scaled(text, "rating_kva", 1e-3),
    "in VA": lambda text: scaled(text, "rating_kva", 1e3),
    "radius": lambda text: scaled(text, "limb_diameter", 0.5),
    "length_unit": lambda text: text.replace('unit = "mm"', 'unit = "in"'),
}


@pytest.mark.parametrize("slip", SLIPS)
@pytest.mark.parametrize("seed", range(12))
def test_a_slip_of_units_is_refused_by_name(seed, slip):
    with pytest.raises(InputError, match=slip):
        parse_design(SLIPS[slip](random_text(seed)))


def test_inches_typed_as_millimetres_are_refused():
    text = example("31mva")
    for key in re.findall(r"^(\w*(?:diameter|height|pitch|offset)) ", text, re.MULTILINE)[::-1]:
        text = scaled(text, key, 1 / 25.4).replace(f"{key} =", f"{key}\t=")
    with pytest.raises(InputError, match="in inches"):
        parse_design(text)


def test_every_random_unit_and_the_bench_unit_are_valid():
    ratings = [random_unit(seed).rating_va for seed in range(120)]
    assert min(ratings) < 0.2e6 and max(ratings) > 700e6
    assert load_design("ecore").rating_va < 100


def test_a_variant_is_the_design_of_the_changed_file():
    design = load_design("6300kva")
    changed = design.changed({"windings.LV.supports.sticks": 10, "core.stacking_factor": 0.85})
    changes = ("sticks = 16 ", "sticks = 10 "), ("stacking_factor = 0.9", "stacking_factor = 0.85")
    assert changed == parse_design(example("6300kva", *changes)) != design
    assert design == load_design("6300kva")
    assert design.at_tap(-2).changed({"core.stacking_factor": 0.85}).tap == -2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"windings.HV.inner_diameter": 400}, "overlap"),
        ({"windings.MV.turns": 5}, "Name one of LV, HV"),
        ({"windings.HV.supports.stick": 5}, "sticks"),
        ({"rating_kva": 6.3}, "in MVA"),
        ({"rating_kva.value": 1}, "is a value"),
        ({"tank": None}, "does not give it"),
    ],
)
def test_a_bad_variant_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        load_design("6300kva").changed(settings)


def test_overlapping_windings_from_replace_reach_no_solver():
    design = load_design("31mva")
    low, high = design.windings
    overlapping = replace(design, windings=(low, replace(high, inner_radius_m=low.mean_radius_m)))
    for use in (Solver, build_twin, lambda unit: run_fault(unit, Fault("LV"))):
        with pytest.raises(InputError, match="overlap"):
            use(overlapping)


def test_set_changes_a_design_and_the_design_in_a_twin(tmp_path):
    def impedance(unit, *more):
        result = CliRunner().invoke(app, ["check", str(unit), "--json", *more])
        return json.loads(result.stdout)["impedance_pct"]["LV-HV"]

    build_twin(load_design("31mva"), refinement=0.5).save(path := tmp_path / "unit.twin")
    for unit in ("31mva", path):
        assert impedance(unit, "--set", "rating_kva=63000") == pytest.approx(2 * impedance("31mva"))
    assert load_twin(path).design == load_design("31mva")
