import math

import numpy as np
import pytest
from scipy.integrate import solve_bvp, solve_ivp
from scipy.linalg import eigh

from ampturn.design.parts import METALS, Conductor
from ampturn.mechanics import formulas


def test_bending_against_the_beam_equation():
    span, width, height, force = 0.09, 0.003, 0.012, 2e8
    load = force * width * height

    def beam(x, y):
        return np.vstack([y[1:], np.full_like(x, load)])

    def clamped(left, right):
        return np.concatenate([left[:2], right[:2]])

    moment = solve_bvp(beam, clamped, np.linspace(0, span, 21), np.zeros((4, 21))).y[2]
    stress = formulas.bending_stress_pa(force_n_m3=force, span_m=span, thickness_m=width)
    assert stress == pytest.approx(np.abs(moment).max() / (height * width**2 / 6), rel=1e-4)


def test_buckling_against_a_clamped_column_by_finite_differences():
    radius, sticks, thickness, modulus, count = 0.4, 12, 0.003, 110e9, 400
    step = 2 * math.pi * radius / sticks / (count + 1)
    second = 2 * np.eye(count) - np.eye(count, k=1) - np.eye(count, k=-1)
    fourth = second @ second
    fourth[0, 0] = fourth[-1, -1] = 7
    critical = eigh(fourth, second, eigvals_only=True)[0] / step**2 * modulus * thickness**2 / 12
    sizes = {"modulus_pa": modulus, "thickness_m": thickness, "radius_m": radius}
    assert formulas.elastic_buckling_pa(**sizes, sticks=sticks) == pytest.approx(critical, rel=1e-3)
    free_ring = 3 * modulus * thickness**3 / 12 / radius**2 / thickness
    assert formulas.elastic_buckling_pa(**sizes, sticks=1) == pytest.approx(free_ring)


@pytest.mark.parametrize("elastic", [10e6, 100e6, 2e9])
def test_inelastic_buckling_uses_the_slope_of_the_stress_strain_curve(elastic):
    stress = formulas.inelastic_buckling_pa(
        elastic_pa=elastic, modulus_pa=110e9, proof_stress_pa=150e6, exponent=12
    )
    near = stress * np.array([0.9999, 1.0001])
    tangent = np.diff(near) / np.diff(near / 110e9 + 0.002 * (near / 150e6) ** 12)
    assert stress == pytest.approx(elastic * tangent[0] / 110e9, rel=1e-5)


def tilting_n(width, height, diameter, coverage, material="copper", kind="strand", **more):
    is_layer = more.pop("is_layer", False)
    more = {"rounded": False, "proof_stress_pa": 90e6} | more
    strand = Conductor(material, kind, width, height, **more)
    return formulas.tilting_force_n(
        strand,
        strands=np.array(1),
        width_m=width,
        height_m=height,
        diameter_m=diameter,
        coverage=coverage,
        is_layer=is_layer,
    )


@pytest.mark.parametrize("material", METALS)
@pytest.mark.parametrize("seed", range(4))
def test_tilting_against_the_stability_of_a_ring_on_an_elastic_bed(seed, material):
    """A ring tilts when the force's work on a small tilt outweighs the energy that it stores.

    The Annex credits just under half of the ring's own stiffness, and a bed of 540 MPa/mm.
    """
    rng = np.random.default_rng(seed)
    width, height, diameter, coverage = rng.uniform([1e-3, 6e-3, 0.3, 0.2], [5e-3, 16e-3, 2, 0.5])
    tilt, places = 1e-4, (np.arange(2000) + 0.5) / 2000 - 0.5
    drop = height * (1 - math.cos(tilt))
    hoop_strain = places * height * math.sin(tilt) / (diameter / 2)
    volume = math.pi * diameter * width * height
    ring_j = METALS[material].modulus_pa * np.mean(hoop_strain**2) / 2 * volume
    bearing = coverage * math.pi * diameter * width
    bed_j = 540e9 * np.mean((places * width * math.sin(tilt)) ** 2) / 2 * bearing

    free, bedded = (tilting_n(width, height, diameter, c, material) for c in (0, coverage))
    assert 0.47 < free / (ring_j / drop) < 0.48
    assert bedded - free == pytest.approx(bed_j / drop, rel=1e-4)


@pytest.mark.parametrize(
    ("change", "coverage", "factor"),
    [
        *(({"proof_stress_pa": mpa * 1e6}, 0.3, 1) for mpa in (60, 149)),
        *(({"proof_stress_pa": mpa * 1e6}, 0.3, 1.1) for mpa in (150, 179)),
        *(({"proof_stress_pa": mpa * 1e6}, 0.3, k) for mpa, k in ((180, 1.2), (230, 1.3))),
        ({"proof_stress_pa": 231e6}, 0.3, 1.4),
        ({"is_layer": True}, 0.3, 1.1),
        ({"kind": "ctc"}, 0, 1.7),
        ({"kind": "ctc", "is_layer": True}, 0, 1.3),
        ({"kind": "ctc"}, 1e9, 1.7 * 22 / 45),
        ({"rounded": True}, 0, 1),
        ({"rounded": True}, 1e9, 0.85),
    ],
)
def test_each_of_the_annexs_factors_acts_alone(change, coverage, factor):
    """No coverage leaves the ring's term, and an endless one the bed's."""
    sizes = 2.5e-3, 12e-3, 0.8, coverage
    assert tilting_n(*sizes, **change) / tilting_n(*sizes) == pytest.approx(factor)


def temperature(metal, amperes_per_mm2):
    return formulas.final_temperature_c(
        METALS[metal],
        current_density_a_m2=np.array(amperes_per_mm2 * 1e6),
        duration_s=2,
        initial_c=105,
    )


def test_temperature_worked_from_the_standards_formula():
    assert temperature("copper", 80) == pytest.approx(105 + 680 / (106_000 / 12_800 - 1))
    assert temperature("copper", 300) == formulas.MAX_TEMPERATURE_C


@pytest.mark.parametrize(
    ("name", "heat_j_kg_k", "density"), [("copper", 398, 70), ("aluminium", 935, 45)]
)
def test_temperature_against_adiabatic_heating(name, heat_j_kg_k, density):
    metal = METALS[name]

    def heating(_, celsius):
        ratio = (celsius + metal.inferred_zero_c) / (20 + metal.inferred_zero_c)
        watts_m3 = ratio * metal.resistivity_20c_ohm_m * (density * 1e6) ** 2
        return watts_m3 / (metal.density_kg_m3 * heat_j_kg_k)

    rise = solve_ivp(heating, (0, 2), [105.0], rtol=1e-8).y[0, -1] - 105
    assert temperature(name, density) - 105 == pytest.approx(rise, rel=0.05)
