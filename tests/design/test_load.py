import math
import random
import re
import tomllib

import numpy as np
import pytest
from design_texts import example, unit

from ampturn.design import example_names, load_design, parse_design
from ampturn.design.keys import json_schema
from ampturn.errors import InputError


def refusal(text):
    with pytest.raises(InputError) as caught:
        parse_design(text, "unit.toml")
    return str(caught.value)


def test_disks_are_centred_then_raised():
    lv = load_design("400mva").windings[0]
    assert lv.disk_top_m[0] == pytest.approx((100 * 0.0175 + 99 * 0.010) / 2)
    assert lv.disk_top_m[0] - lv.disk_top_m[1] == pytest.approx(0.0275)
    layer = load_design("31mva").windings[0]
    assert (layer.disks, layer.is_layer) == (60, True)
    assert (layer.disk_top_m[0], layer.disk_bottom_m[-1]) == pytest.approx((0.70, -0.82))


def test_resistance_is_that_of_the_conductor_at_75_degrees():
    copper = 0.02096 * 85 * math.pi * 0.495 / (0.7 * 35 * 1100 / 85)
    assert load_design("10mva").windings[0].resistance_ohm == pytest.approx(copper, rel=1e-3)
    aluminium = 0.0346 * 221 * math.pi * 0.422 / (4 * 3.75 * 14)
    assert load_design("6300kva").windings[0].resistance_ohm == pytest.approx(aluminium, rel=1e-3)


@pytest.mark.parametrize(("name", "per_mm"), [("m", 1e-3), ("in", 1 / 25.4)])
def test_length_unit_changes_nothing_else(name, per_mm):
    lengths = r"(?m)^(\w*(?:diameter|height|pitch|offset) = )(\S+)"
    text = example("10mva", ('"mm"', f'"{name}"'))
    design = parse_design(re.sub(lengths, lambda m: f"{m[1]}{float(m[2]) * per_mm}", text))
    for ours, theirs in zip(design.windings, load_design("10mva").windings, strict=True):
        assert ours.disk_top_m == pytest.approx(theirs.disk_top_m)
        assert ours.resistance_ohm == pytest.approx(theirs.resistance_ohm)


def test_all_faults_come_out_together():
    lines = refusal(
        example(
            "400mva",
            ("inner_diameter = 1429", "inner_diameter = 1290"),
            ("turns = 675", "turns = 700"),
            ("spacer = 10", "spacer = 20\ncolour = 1"),
            ("limb_pitch = 1853", "limb_pitch = 1600"),
            ("stacking_factor = 0.98", "stacking_factor = nan"),
            ("us-steel-2s", "cheese"),
        )
    ).splitlines()
    expected = [
        "core: stacking_factor is nan",
        "winding LV: colour is not a known key",
        "core: steel is 'cheese'",
        "winding LV: height of its disks and spacers is 3730 mm",
        "winding HV: inner_diameter is 1290 mm, but LV extends to 1309 mm",
        "winding HV: outer_diameter is 1625 mm, but the limb pitch",
        "turns is",
    ]
    assert len(lines) == len(expected)
    for line, part in zip(lines, expected, strict=True):
        assert line.startswith("unit.toml: ") and part in line


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("10mva", "turns = 85", "Turns = 85", "Did you mean turns"),
        ("10mva", "turns = 85", 'turns = "85"', "without quotes"),
        ("10mva", "turns = 85", "turns = true", "finite number"),
        ("10mva", "copper_fill = 0.7", "copper_fill = 0,7", "decimal point"),
        ("10mva", "copper_fill = 0.7", "copper_fill = 70", "from 0.01 to 1"),
        ("10mva", "copper_fill = 0.7", "", "copper_fill is missing"),
        ("10mva", "height = 1100", "height = 1100\ndisks = 4", "or height alone"),
        ("10mva", "axial_offset = 0", "axial_offset = 120", "axial_offset of 120 mm"),
        ("10mva", "inner_diameter = 460", "inner_diameter = 400", "clear the limb"),
        ("10mva", "outer_diameter = 530", "outer_diameter = 450", "must exceed"),
        ("10mva", '"HV"', '"lv"', "used twice"),
        ("10mva", '"mm"', '"m"', "Check length_unit"),
        ("10mva", "name =", "format = 2\nname =", "Upgrade"),
        ("10mva", "YNyn0", "YNd1", "vector_group"),
        ("10mva", "YNyn0", "YNyn1", "must be even"),
        ("10mva", "YNyn0", "YNyn0d1", "one connection for each terminal"),
        ("10mva", "YNyn0", "Yzn11", "zigzag has two windings"),
        ("10mva", "YNyn0", "YNa0", "auto connection"),
        ("10mva", 'vector_group = "YNyn0"', "", "vector_group is missing"),
        ("400mva", "disks = 100", "disks = 100000000", "from 1 to 2000"),
        ("ecore", "outer_diameter = 48", "outer_diameter = 61", "return limb"),
        ("ecore", "inner_diameter = 32", "inner_diameter = 25", "28.2843 mm across"),
        ("10mva", "[core]", "[tank]\nlength = 9e3\nwidth = 700\nheight = 9e3\n[core]", "716.8"),
        ("63mva", '["HV", "TAP"]', '["HV", "TOP"]', "Name each at most once"),
        ("63mva", '["LV"]', '["LV", "TAP"]', "Only an autotransformer"),
        ("63mva", "source = false", "neutral_r_ohm = 5", "needs an earthed star"),
        ("6300kva", "strands = 4", "strands = 8", "times over"),
        ("6300kva", "[56, 59]]", "[20, 59]]", "no disk twice"),
        ("6300kva", "steps = 4", "steps = 3", "no middle"),
        ("6300kva", "turns = 58", "turns = 5800", "zones hold"),
        ("6300kva", "spacers = 16", "spacers = 160", "do not fit"),
        ("6300kva", "# [limits]", "[limits]\ntilt = 1", "Did you mean tilting"),
    ],
)
def test_a_fault_is_named(name, old, new, message):
    assert message in refusal(example(name, (old, new)))


def test_no_damaged_file_crashes_the_reader():
    rng = random.Random(5)
    values = ["nan", "-1", "0", "1e30", '""', '"x"', "[]", "[1]", "[[1, 2]]", "[{}]", "{}", "true"]
    values += ["1", "2.5", "1e-5", "1000", '[["a", 2]]', "1979-05-27"]
    for _ in range(600):
        lines = example(rng.choice(example_names())).splitlines()
        for k in rng.sample(range(len(lines)), rng.choice([1, 1, 2, 5])):
            key = lines[k].partition("=")[0]
            lines[k] = f"{key}= {rng.choice(values)}" if "=" in lines[k] else ""
        try:
            design = parse_design("\n".join(lines))
        except InputError:
            continue
        assert np.isfinite(design.layout.hoop_per_newton).all()
        assert design.terminals


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = example("31mva", ("31.5 MVA", "Müller"), ("YNd1", "ynD1"), ("three-limb", "Three-Limb"))
    path = tmp_path / "unit.toml"
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    design, clean = load_design(path), load_design("31mva")
    assert design.name.startswith("Müller")
    assert (design.core, design.windings) == (clean.core, clean.windings)
    assert design.terminals == clean.terminals


def test_a_two_limb_core_carries_half_of_each_winding_on_each_limb():
    design = unit("Ii0", {"LV": 100, "HV": 400}, core="two-limb")
    assert design.turns == pytest.approx([100, 400])
    assert sum(design.windings[0].disk_turns) == pytest.approx(50)


def test_windings_may_be_stacked_at_one_radius():
    upper = "height = 500\naxial_offset = 300\ncopper_fill = 0.7"
    lower = '[[windings]]\nname = "LV2"\nvoltage_v = 6900\nturns = 85\ninner_diameter = 460\n'
    lower += "outer_diameter = 530\nheight = 500\naxial_offset = -300"
    text = example("10mva", ("height = 1100\naxial_offset = 0", f"{upper}\n{lower}"))
    text = text.replace("YNyn0", "YNyn0yn0")
    assert [t.name for t in parse_design(text).terminals] == ["LV", "LV2", "HV"]
    assert "cannot overlap" in refusal(text.replace("-300", "-100"))


def test_zones_set_turns_and_gaps():
    hv = load_design("63mva").windings[2]
    assert hv.disk_turns[:5] == pytest.approx([7, 7, 7, 7, 584 / 74])
    gaps = np.subtract(hv.disk_bottom_m[:-1], hv.disk_top_m[1:])
    assert gaps[[0, 3, 4, 76, 77, 80]] == pytest.approx([7e-3, 7e-3, 5e-3, 5e-3, 7e-3, 7e-3])
    assert hv.copper_area_m2[0] == pytest.approx(7 * 2 * 3.55e-3 * 14e-3)


def test_a_reversing_tap_winding_boosts_and_bucks():
    design = load_design("63mva")
    for tap in design.tap_positions:
        tapped = design.at_tap(tap)
        assert tapped.voltage_v("HV") == pytest.approx(132e3 * (1 + 0.0125 * tap))
        assert tapped.voltage_v("LV") == 33e3
        assert tapped.senses("HV")[3] == np.sign(tap)
        assert tapped.at_tap(0) == design
    with pytest.raises(InputError, match="-8 to 8"):
        design.at_tap(9)


def test_tapped_out_sections_lose_their_middle_turns_first():
    design = load_design("6300kva")
    sections = [design.at_tap(tap).windings[1].disk_turns[17:21] for tap in (2, 1, 0, -2)]
    shares = [[1, 1, 1, 1], [1, 0.5, 0.5, 1], [1, 0, 0, 1], [0, 0, 0, 0]]
    assert np.array(sections) == pytest.approx(14.5 * np.array(shares))
    low, high = (design.at_tap(tap).windings[1].resistance_ohm for tap in (-2, 2))
    assert low / high == pytest.approx(1088 / 1204)


def test_the_schema_knows_the_keys_of_every_example():
    schema = json_schema()

    def walk(data, rules):
        forms = rules.get("anyOf", [rules])
        rules = next((f for f in forms if "$ref" in f and isinstance(data, dict)), forms[0])
        rules = schema["$defs"][rules["$ref"].rpartition("/")[2]] if "$ref" in rules else rules
        if isinstance(data, dict):
            assert rules["additionalProperties"] is False
            assert set(rules.get("required", [])) <= set(data)
            for key, value in data.items():
                walk(value, rules["properties"][key])
        elif isinstance(data, list):
            for item in data if "items" in rules else ():
                walk(item, rules["items"])
        elif "minimum" in rules:
            assert rules["minimum"] <= data <= rules["maximum"]

    for name in example_names():
        walk(tomllib.loads(example(name)), schema)
    assert "Radial" in schema["$defs"]["ConductorKeys"]["properties"]["strand_width"]["description"]
