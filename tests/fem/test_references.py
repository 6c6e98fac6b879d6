"""The 2D solvers against results that were computed in other ways."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.special import i0e, i1e, k0e, k1e
from units import unseen

from ampturn import Solver, load_design
from ampturn.design.curve import MU0
from ampturn.fem.impedance import impedance_pct

LV = np.array([[13600.0, -6800, -6800]])
CASES = {
    "balanced": {"LV": LV, "HV": -0.6 * LV},
    "imbalanced": {"LV": LV, "HV": -0.6 * LV * [0.99, 1, 1]},
    "one-winding": {"HV": [[3000.0, 0, 0]]},
}


@pytest.fixture(params=["built-in steel", "steel table"])
def unit(request):
    if request.param == "built-in steel":
        return load_design("400mva")
    return load_design(request.getfixturevalue("shared") / "designs" / "400mva.toml")


@pytest.mark.parametrize(
    ("model", "case", "limit_pct"),
    [
        ("planar", "balanced", 0.3),
        ("planar", "imbalanced", 0.6),
        ("planar", "one-winding", 0.6),
        ("axisymmetric", "balanced", 0.5),
    ],
)
def test_disk_loads_match_the_reference(unit, model, case, limit_pct):
    with (Path(__file__).parents[1] / "data" / f"400mva_{model}.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["case"] == case]
    loads = Solver(unit, model).loads(CASES[case])
    for quantity in ("hoop_stress_pa", "axial_force_n"):
        values = getattr(loads, quantity)
        ours = [values[r["winding"]][0, "ABC".index(r["phase"]), int(r["disk"]) - 1] for r in rows]
        truth = np.array([float(row[quantity]) for row in rows])
        assert 100 * np.abs(ours - truth).max() / np.abs(truth).max() < limit_pct


@pytest.mark.parametrize(("name", "series"), [("400mva", 34.37), ("10mva", 7.40), ("31mva", 8.84)])
def test_impedance_matches_the_series_solution(name, series):
    assert impedance_pct(load_design(name)) == {"LV-HV": pytest.approx(series, rel=0.005)}


def rabins_inductance_h(design, turns_sense, harmonics=80, rings=60):
    """Leakage inductance from Rabins' cosine series, between an ideal limb, yokes and wall."""
    core = design.core
    height, limb = core.window_height_m, core.limb_width_m / 2
    wall = core.limb_pitch_m - limb
    k = np.arange(1, harmonics + 1)[:, None] * np.pi / height
    radii, sheets, mean = [], [], []
    for winding, current in zip(design.windings, turns_sense, strict=True):
        edges = np.linspace(winding.inner_radius_m, winding.outer_radius_m, rings + 1)
        top, low = (np.add(z, height / 2) for z in (winding.disk_top_m, winding.disk_bottom_m))
        density = current * np.array(winding.disk_turns) / (top - low) / rings
        radii += list((edges[1:] + edges[:-1]) / 2)
        sheets += [2 / height * (np.sin(k * top) - np.sin(k * low)) / k @ density] * rings
        mean += [current * sum(winding.disk_turns) / rings / height] * rings
    r, sheets = np.array(radii), np.transpose(sheets)
    total = MU0 * height * np.pi * np.cumsum(mean)[:-1] ** 2 @ np.diff(r**2)
    near, far = np.minimum.outer(r, r), np.maximum.outer(r, r)
    for (q,), sheet in zip(k, sheets, strict=True):
        at_limb, at_wall = i0e(q * limb) / k0e(q * limb), k0e(q * wall) / i0e(q * wall)
        inner = i1e(q * near) + at_limb * k1e(q * near) * np.exp(2 * q * (limb - near))
        outer = k1e(q * far) + at_wall * i1e(q * far) * np.exp(2 * q * (far - wall))
        green = inner * outer * np.exp(q * (near - far))
        green /= 1 - at_limb * at_wall * np.exp(2 * q * (limb - wall))
        total += MU0 * np.pi * height * (sheet * r) @ green @ (sheet * r)
    return total


@pytest.mark.parametrize("size", ["small", "large"])
def test_impedance_of_unseen_units_matches_a_series(size):
    design = unseen(size)
    inductance = rabins_inductance_h(design, [1, -1] / design.turns)
    base = design.volts_per_turn**2 / (design.rating_va / 3)
    expected = 100 * 2 * np.pi * design.frequency_hz * inductance / base
    assert impedance_pct(design)["LV-HV"] == pytest.approx(expected, rel=0.002)


@pytest.mark.parametrize("size", ["small", "large"])
@pytest.mark.parametrize("model", ["axisymmetric", "planar"])
def test_default_grid_has_converged_on_unseen_units(size, model):
    design = unseen(size)
    rated = design.rating_va / 3 / design.volts_per_turn * np.array([1, -0.3, -0.7])
    currents = {
        "LV": np.outer([15, 15, 0], rated) / design.turns[0],
        "HV": np.outer([-15, -14.8, 4], rated) / design.turns[1],
    }
    default, fine = (Solver(design, model, refinement=r).loads(currents).flat for r in (1, 2))
    error_pct = 100 * np.abs(default - fine).max(axis=2) / np.abs(fine).max(axis=2)
    assert (error_pct.max(axis=1) < [0.3, 0.6, 0.6]).all()


def test_default_air_margin_has_converged():
    design = replace(load_design("400mva"), air_margin_m=None)
    default, wider = (
        Solver(d, "planar").loads(CASES["one-winding"]).flat
        for d in (design, replace(design, air_margin_m=1000))
    )
    assert (np.abs(default - wider).max(axis=2) < 2e-3 * np.abs(wider).max(axis=2)).all()


def test_end_thrust_of_an_offset_matches_the_series():
    """Force is ½·dL/dz for one ampere-turn."""
    design = load_design("31mva")

    def offset(metres):
        return replace(design, windings=(design.windings[0], design.windings[1].raised(metres)))

    low, high = (rabins_inductance_h(offset(z), [1, -1] / design.turns) for z in (0.005, 0.007))
    currents = {"LV": [[2e6 / 424, 0, 0]], "HV": [[-2e6 / 980, 0, 0]]}
    thrust = Solver(offset(0.006)).loads(currents).end_thrust_n["HV"][0, 0]
    assert thrust == pytest.approx(2e6**2 * (high - low) / 0.004, rel=0.005)
