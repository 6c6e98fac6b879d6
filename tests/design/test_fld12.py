"""FLD12's input files, against its own results and a converged series."""

import json
import math

import numpy as np
import pytest
from typer.testing import CliRunner

from ampturn import Fault, InputError, Solver, assess, load_design, run_fault, run_losses
from ampturn.cli import app
from ampturn.design import parse_design
from ampturn.design.fld12 import import_fld12
from ampturn.fem.impedance import impedance_pct
from ampturn.results import Loads, running_sum, slack_compression

WITH_SERIES = ["ABIN", "CDIN", "IJIN", "KLIN-lower"]

OWN = [
    [1, 3, 50, 3, 1, 0, 800, 290],
    [60, 0, 0, 0, 1.8, 2, 2],
    [0, 0, 0, 0, 0, 1, 25],
    [1, 2, 2.5, 20],
    [2, 1, 2.5, 6.3],
    [1, 1, 155, 26],
    [2, 1, -1, 1, 0, 0],
    [2, 3, 207, 40],
    [1, 1, 1, 1, 12, 30.5],
    [1, 50, 750, 162, 162],
    [2, 6, 3.2, 11.8],
    [2, 50, 400, 445.5, 445.5],
    [1, 14, 2.2, 6],
    [3, 400, 750, 445.5, 445.5],
    [1, 14, 2.2, 6],
]
"""A unit of our own."""


def fixed(row):
    return "".join(f"{value:<10.4f}" for value in row)


@pytest.fixture
def imported(tmp_path):
    def read(rows=OWN, write=fixed, title="own\n", end="\n", encoding="utf-8"):
        path = tmp_path / "own.inp"
        path.write_bytes((title + end.join(map(write, rows)) + end).encode(encoding))
        return parse_design(import_fld12(path)[0])

    return read


def edited(*changes):
    rows = [list(row) for row in OWN]
    for row, column, value in changes:
        rows[row][column] = value
    return rows


@pytest.fixture(scope="module")
def real(shared):
    return lambda name: parse_design(
        import_fld12(shared / "reference" / "fld12" / f"{name}.inp")[0]
    )


@pytest.fixture(scope="module")
def results(shared):
    return json.loads((shared / "reference" / "fld12" / "results.json").read_text())


@pytest.mark.parametrize("name", WITH_SERIES)
def test_against_the_converged_series(real, results, name):
    design, reference = real(name), results[name]
    losses = run_losses(design)
    found = losses.to_json()
    assert found["reactance_pct"] == pytest.approx(reference["reactance_pct"]["series"], rel=0.005)
    assert found["tank_peak_t"] == pytest.approx(reference["tank_peak_t"], rel=0.05)

    peak_a = losses.loading.even_a.real * 1.8 * math.sqrt(2) / reference["impedance_for_forces_pu"]
    solver, currents_a = Solver(design), np.kron(peak_a, [1, 0, 0])
    unsaturated = solver.load_per_ampere((currents_a @ solver.tangent().states)[None])[:, 0]
    loads = Loads(unsaturated * currents_a[design.layout.disk_coil], design.layout)
    for number, layer in enumerate(reference["layers"], 1):
        truth, own, hoop_pa = (
            layer["series"],
            found["windings"][f"L{number}"],
            loads.hoop_stress_pa[f"L{number}"],
        )
        assert own["dc_loss_kw"] / 3 == pytest.approx(truth["dc_kw"], rel=0.01)
        assert hoop_pa.flat[np.abs(hoop_pa).argmax()] / 1e6 == pytest.approx(
            truth["hoop_mpa"], rel=0.01
        )
        for part in ("eddy_axial_kw", "eddy_radial_kw"):
            assert own[part] / 3 == pytest.approx(truth[part], rel=0.03)
        # The reference gives each layer supports of its own, even where it stands on another.
        springs_n = slack_compression(running_sum(loads.axial_force_n[f"L{number}"][0, 0]))
        forces_n = springs_n.max(), springs_n[0], springs_n[-1]
        if (f"L{number}",) in [column.names for column in design.layout.columns]:
            assert forces_n == (
                loads.accumulated_force_n[f"L{number}"][0, 0],
                *loads.support_force_n[f"L{number}"][0, 0],
            )
        forces_kn = [truth[key] for key in ("within_kn", "upper_kn", "lower_kn")]
        assert np.divide(forces_n, 1e3) == pytest.approx(forces_kn, abs=0.03 * forces_kn[0])


@pytest.mark.parametrize("name", ["EFIN", "QRIN"])
def test_against_fld12_where_the_phases_differ(real, results, name):
    found = run_losses(real(name)).to_json()
    assert found["reactance_pct"] == pytest.approx(
        results[name]["reactance_pct"]["fld12"], rel=0.02
    )
    for number, layer in enumerate(results[name]["layers"], 1):
        truth, own = layer["fld12"], found["windings"][f"L{number}"]
        assert own["dc_loss_kw"] / 3 == pytest.approx(truth["dc_kw"], rel=0.1)
        eddy_kw = truth["eddy_axial_kw"] + truth["eddy_radial_kw"]
        assert own["eddy_loss_kw"] / 3 == pytest.approx(eddy_kw, rel=0.1)


def test_a_foil_against_its_strips(real):
    design = real("foil")
    assert impedance_pct(design)["T2-T1"] == pytest.approx(3.698, rel=0.005)
    foil = run_losses(design).to_json()["windings"]["L1"]
    assert foil["eddy_loss_kw"] / foil["dc_loss_kw"] == pytest.approx(0.040, rel=0.1)
    loop = Fault("T2", x_over_r=14, impedance_factor=3.698 / math.hypot(3.698, 0.76))
    thrusts_kn = [
        peaks["end_thrust_kn"] for peaks in run_fault(design, loop).peaks.windings().values()
    ]
    assert max(thrusts_kn) == pytest.approx(20.6, rel=0.1)


@pytest.mark.parametrize(
    "name",
    [
        "ABIN",
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in [*WITH_SERIES[1:], "EFIN", "KLIN", "MNIN", "QRIN", "foil"]
        ),
    ],
)
def test_every_file_assesses_and_none_passes_without_its_mechanical_data(real, name):
    result = assess(real(name))
    assert result.verdict != "pass" and "conductor.proof_stress_mpa" in result.missing["L1"]
    assert all(abs(peaks["peak_hoop_stress_mpa"]) > 5 for peaks in result.windings.values())


def test_the_parts_of_a_shifting_winding_take_the_lower_number(real):
    design = real("MNIN")
    assert {t.name: t.shape for t in design.terminals if t.shifting} == {
        "T3": "polygon",
        "T5": "polygon",
    }
    assert design.voltage_v("T3") == pytest.approx(14_400, rel=0.002)
    assert real("QRIN").voltage_v("T1") == pytest.approx(34_500, rel=0.002)


@pytest.mark.parametrize(
    "saved",
    [
        {"write": lambda row: ",".join(map(str, row))},
        {"write": lambda row: ", ".join(map(str, row)) + ","},
        {"write": lambda row: " ".join(map(str, row)) + "   ! a remark"},
        {"write": lambda row: "\t".join(map(str, row))},
        {"write": lambda row: ";".join(map(str, row)).replace(".", ",") + ";;"},
        {"write": lambda row: fixed(row).replace(".", ",")},
        {"write": lambda row: "".join(f"{value:.9f}"[:10] for value in row)},
        {"write": lambda row: "".join(f"{value or '':>10}" for value in row)},
        {"end": "\r\n\r\n"},
        {"encoding": "utf-16"},
        {"title": "\n"},
    ],
)
def test_a_file_as_users_save_it_gives_the_same_design(imported, saved):
    assert imported(**saved) == imported()


def test_inches_and_half_a_window_give_the_same_unit(imported):
    lengths = {0: (5, 6, 7), 1: (0,), 5: (2, 3), 7: (2, 3), 8: (5,)}
    lengths |= dict.fromkeys((9, 11, 13), (1, 2)) | dict.fromkeys((10, 12, 14), (2, 3))
    inches = edited((0, 0, 2), *((r, c, OWN[r][c] / 25.4) for r in lengths for c in lengths[r]))
    lower = edited((0, 4, 0.5), (0, 6, 400), (7, 1, 2), (9, 2, 400), (9, 3, 81), (9, 4, 81))[:-2]
    upper = [list(row) for row in lower]
    upper[9][1:3] = upper[11][1:3] = 0, 350
    for rows in (inches, lower, upper):
        assert impedance_pct(imported(rows)) == pytest.approx(impedance_pct(imported()), rel=1e-3)


def test_a_segment_keeps_its_own_strands(imported):
    thin = imported(edited((14, 2, 1.1)))
    hoop = run_fault(thin, Fault("T2")).peaks.hoop_stress_pa()["L2"].value[0]
    assert hoop[20] == pytest.approx(2 * hoop[-21], rel=0.01)
    assert thin.windings[1].resistance_ohm == pytest.approx(
        1.5 * imported().windings[1].resistance_ohm
    )


def test_the_system_and_the_displacement_carry_over(imported):
    design = imported(edited((1, 2, 0.5), (2, 0, 1), (2, 1, 14)))
    assert design.terminal("T1").system_va == 500e6
    assert dict(design.limits) == {"axial_tolerance_pct": pytest.approx(2)}


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (OWN[:-1], "line 15: the file ends here"),
        ([*OWN, OWN[0]], "more numbers follow"),
        (edited((1, 1, 1)), "shield cannot be modelled"),
        (edited((0, 3, 6)), "no other core"),
        (edited((3, 1, 5)), "one part of a zigzag"),
        (edited((3, 1, 1)), "active turns give"),
        (edited((6, 0, 7)), "line 8: there is no terminal 7"),
        (edited((7, 2, 170)), "cannot overlap"),
        (edited((9, 4, 200)), "active turns must be"),
        ([[1, 2], [3]], "not an input file of FLD12"),
    ],
)
def test_a_fault_in_the_file_is_named(imported, rows, words):
    with pytest.raises(InputError, match=words):
        imported(rows)


@pytest.mark.parametrize("seed", range(4))
def test_no_number_crashes_the_import(imported, seed):
    rng = np.random.default_rng(seed)
    for _ in range(60):
        row = rng.integers(len(OWN))
        value = rng.choice([0, -1, 0.5, 1, 2, 3, 4, 9, 1e4, 1e-4])
        try:
            design = imported(edited((row, rng.integers(len(OWN[row])), value)))
        except InputError:
            continue
        assert np.isfinite(design.turns).all()


def test_the_command_writes_a_new_design_and_never_replaces_one(tmp_path):
    source, target = tmp_path / "own.inp", tmp_path / "own.toml"
    source.write_text('a "title"\n' + "\n".join(map(fixed, OWN)))
    words = ["import", str(source), "-o", str(target)]
    assert CliRunner().invoke(app, words).exit_code == 0
    assert load_design(target).name == 'a "title"' and "# proof_stress_mpa =" in target.read_text()
    assert CliRunner().invoke(app, words).exit_code == 2


def test_idle_turns_mean_other_taps_so_the_unit_cannot_pass(imported):
    design = imported(edited((11, 3, 470), (13, 3, 470)))
    held = {"conductor.proof_stress_mpa": 400, "supports.sticks": 48, "supports.stick_width": 10}
    held |= {"supports.clamping_force_kn": 250}
    keys = {f"windings.{name}.{key}": value for name in ("L1", "L2") for key, value in held.items()}
    keys |= {"windings.L2.supports.spacers": 36, "windings.L1.ducts": []}
    options = {"inrush": False, "axial_tolerance_m": 0}
    silent = assess(design.changed(keys), **options)
    assert (silent.verdict, silent.missing) == ("incomplete", {"L2": ["taps"]})
    assert assess(design.changed(keys | {"taps": []}), **options).verdict == "pass"


def test_lines_and_fields_that_are_left_blank_are_zero(imported):
    assert imported([*OWN[:2], [], *OWN[3:]]) == imported()
    idle = [*edited((7, 1, 4), (13, 1, 420)), [4, 400, 420, 20], OWN[-1]]
    assert sum(imported(idle).windings[1].idle_turns) == pytest.approx(20)


def test_parallel_groups_may_meet_inside_a_segment(imported):
    rows = edited(
        (8, 1, 2),
        (11, 2, 200),
        (11, 3, 400),
        (11, 4, 400),
        (13, 1, 200),
        (13, 3, 1382),
        (13, 4, 1382),
    )
    rows[12][3] = rows[14][3] = 3
    high = imported(rows).windings[1]
    assert [2 * sum(high.disk_turns[run]) for run in high.path_disks] == pytest.approx([891, 891])


def test_each_terminal_joins_two_limbs_in_its_own_way(imported):
    per_turn_kv = 20 / 891
    rows = edited(
        (0, 1, 1), (0, 3, 2), (3, 1, 1), (3, 3, 2 * 891 * per_turn_kv), (4, 3, 162 * per_turn_kv)
    )
    assert imported(rows).turns.tolist() == [162, 2 * 891]
