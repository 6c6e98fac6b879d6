import json
from dataclasses import replace
from pathlib import Path

import pytest

from ampturn.design import design_from_dict, example_names, load_design
from ampturn.errors import InputError


@pytest.mark.parametrize("name", example_names())
def test_a_changed_design_survives_json(name):
    design = load_design(name)
    design = design.at_tap(design.tap_positions[0])
    design = replace(design, windings=(design.windings[0].raised(1e-3), *design.windings[1:]))
    copy = design_from_dict(json.loads(json.dumps(design.to_dict())))
    assert copy == design and hash(copy) == hash(design)
    assert copy != load_design(name)


def test_the_stored_sample_still_opens():
    path = Path(__file__).parents[1] / "data" / "stored" / "design-1.json"
    design = design_from_dict(json.loads(path.read_text(encoding="utf-8")))
    assert design.at_tap(1).turns == pytest.approx([85, 417])


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["version"], 3, "Upgrade"),
        (["version"], None, "no version"),
        (["core"], [], "core is"),
        (["core", "steel", "b_t"], [2.0, 1.0], "steel holds impossible"),
        (["windings", 0, "disk_turns"], [1.0], "windings holds impossible"),
        (["windings", 0, "outer_radius_m"], 0.3, "cannot overlap"),
        (["windings", 0, "copper_fill"], float("inf"), "finite"),
        (["terminals", 0, "windings"], ["gone"], "terminals holds impossible"),
        (["tap"], 7, "taps holds impossible"),
    ],
)
def test_damage_is_refused(path, value, message):
    place = data = load_design("6300kva").to_dict()
    for key in path[:-1]:
        place = place[key]
    place[path[-1]] = value
    with pytest.raises(InputError, match=message):
        design_from_dict(data)
