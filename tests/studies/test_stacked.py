"""However a unit's halves and layers are entered, it has the same loads and checks."""

import copy
import tomllib

import numpy as np
import pytest

from ampturn import Fault, Solver, assess, load_design, run_fault
from ampturn.design.load import DesignFile

UNIT = """
rating_kva = 20_000
frequency_hz = 50
vector_group = "Dyn11"
length_unit = "mm"
[core]
type = "three-limb"
limb_diameter = 560
window_height = 1300
limb_pitch = 1080
yoke_height = 560
steel = "grain-oriented"
stacking_factor = 0.9
[[windings]]
name = "LV"
turns = 100
inner_diameter = 600
outer_diameter = 720
height = 1100
ducts = []
conductor = { strand_width = 3, strand_height = 10, strands = 16, proof_stress_mpa = 220 }
supports = { sticks = 32, stick_width = 12, clamping_force_kn = 600 }
[[windings]]
name = "HV"
parallel_paths = 2
inner_diameter = 820
outer_diameter = 980
ducts = []
segments = [
    { bottom = 100, top = 250, turns = 300, disks = 10, disk_height = 11 },
    { bottom = 254, top = 640, turns = 800, disks = 26, disk_height = 11 },
    { bottom = 660, top = 1046, turns = 800, disks = 26, disk_height = 11 },
    { bottom = 1050, top = 1200, turns = 300, disks = 10, disk_height = 11 },
]
conductor = { strand_width = 2, strand_height = 10, strands = 1, proof_stress_mpa = 180 }
[windings.supports]
spacers = 24
spacer_width = 40
sticks = 24
stick_width = 12
clamping_force_kn = 500
[[terminals]]
name = "HV"
windings = ["HV"]
voltage_v = 66_000
[[terminals]]
name = "LV"
windings = ["LV"]
voltage_v = 10_392.3
"""


def centre_entry(apart, taps=False, **lower_supports):
    keys = tomllib.loads(UNIT)
    changer = {"winding": "HV", "segments": [1, 4], "steps": 4, "principal": 4}
    if apart:
        lower = keys["windings"][1] | {"name": "HVb", "parallel_paths": 1}
        upper = copy.deepcopy(lower) | {"name": "HVa", "segments": lower["segments"][:1:-1]}
        lower["segments"] = lower["segments"][:2]
        lower["supports"] |= lower_supports
        keys["windings"][1:] = upper, lower
        keys["terminals"][0]["windings"] = ["HVa", "HVb"]
        keys["parallel"] = [{"branches": [["HVa"], ["HVb"]]}]
        changer = {"windings": ["HVa", "HVb"], "segments": [1], "steps": 4, "principal": 4}
    return DesignFile(keys | ({"taps": changer} if taps else {}), "unit").design()


def utilisations(design):
    found = {}
    for check in assess(design, inrush=False).checks:
        key = check.winding[:2], check.name
        found[key] = max(found.get(key, 0), check.utilisation)
    return found


def test_halves_that_are_two_windings_have_the_checks_of_one():
    one, two = (utilisations(centre_entry(apart)) for apart in (False, True))
    del two["HV", "end_ring_pressure"]  # A ring now lies between them too.
    for key, utilisation in two.items():
        # Each half also shifts alone, so the two may be a little higher.
        assert one[key] * 0.99 <= utilisation <= one[key] + 0.06, key


def test_the_least_clamping_force_of_a_column_holds_all_of_it():
    loose = centre_entry(True, clamping_force_kn=50)
    checks = {(c.winding, c.name): c for c in assess(loose, inrush=False).checks}
    assert checks["HVa", "contact"].limits == pytest.approx(50)
    assert checks["HVa", "end_thrust"].status == "fail"
    assert checks["HVa", "tilting"].values.min() >= 500


def test_a_tap_changers_segments_count_in_each_of_its_windings():
    one, two = (centre_entry(apart, taps=True).at_tap(-2) for apart in (False, True))
    halves = np.concatenate([w.disk_turns for w in two.windings[1:]])
    assert halves == pytest.approx(2 * np.array(one.windings[1].disk_turns))
    assert halves.min() == 0


def test_a_slack_column_is_the_same_in_the_solvers_loads():
    currents = {"LV": [[11e3, 0, 0]], "HV": [[-1e3, 0, 0]]}
    one = Solver(centre_entry(False)).loads(currents).compression_n["HV"]
    halves = {"LV": currents["LV"], "HVa": [[-500.0, 0, 0]], "HVb": [[-500.0, 0, 0]]}
    two = Solver(centre_entry(True)).loads(halves).compression_n
    assert np.dstack([two["HVa"], two["HVb"]]) == pytest.approx(one, abs=1e-3 * one.max())


@pytest.mark.slow
def test_a_winding_on_two_layers_is_held_by_both():
    duct = {"windings.HVb.ducts": [{"from_inside": 39.5, "width": 1}]}
    design = centre_entry(True).changed(duct)
    checks = {(c.winding, c.name): c for c in assess(design, inrush=False).checks}
    held_kn = [checks[name, "end_thrust"].limits[0] for name in ("HVa", "HVb.1", "HVb.2")]
    assert held_kn == pytest.approx([500, 250, 250])
    currents = {"LV": [[11e3, 0, 0]], "HVa": [[-500.0, 0, 0]]}
    loads = Solver(design).loads(currents | dict.fromkeys(("HVb.1", "HVb.2"), currents["HVa"]))
    ends_n = {name: force[0, 0] for name, force in loads.support_force_n.items()}
    assert ends_n["HVa"][1] == pytest.approx(ends_n["HVb.1"][0] + ends_n["HVb.2"][0])
    assert ends_n["HVa"][1] > 0.95 * -loads.end_thrust_n["HVa"][0, 0] > 0


@pytest.mark.slow
def test_ducts_in_a_split_winding_do_not_add_parallel_paths():
    duct = [{"from_inside": 16, "width": 1}]
    ducts = {f"windings.{name}.ducts": duct for name in ("LV1", "LV2")}
    stated = load_design("5000kva").changed(ducts)
    silent = stated.changed(
        {"windings.HV.parallel_paths": None, "windings.HV.turns": 1160}
        | {"windings.HV.conductor.strands": 2}
    )
    assert silent.windings[-1].path_starts == stated.windings[-1].path_starts == (40,)
    thrusts = [
        run_fault(design, Fault("LV1")).peaks.windings()["HV"]["end_thrust_kn"]
        for design in (silent, stated)
    ]
    assert thrusts[0] == pytest.approx(thrusts[1], rel=0.01)


def test_the_two_ends_of_a_symmetric_stack_need_the_same_clamping():
    vibration = assess("5000kva", inrush=False).vibration
    needed_n = [vibration[name].clamping_needed_n for name in ("LV1", "LV2")]
    assert needed_n[0] == pytest.approx(needed_n[1], rel=0.01)


def test_silence_on_ducts_does_not_pass_what_they_would_fail():
    design = load_design("1000kva").changed({"windings.HV.conductor.proof_stress_mpa": 34})
    assert assess(design, inrush=False).verdict == "fail"
    assert assess(design.changed({"windings.HV.ducts": None}), inrush=False).verdict != "pass"
    roomy = {"windings.LV.ducts": None, "windings.LV.conductor.strand_width": 0.8}
    checks = assess(load_design("1000kva").changed(roomy), inrush=False).checks
    doubted = {check.name for check in checks if check.winding == "LV" and check.missing}
    assert {"buckling", "radial_bending"} <= doubted
