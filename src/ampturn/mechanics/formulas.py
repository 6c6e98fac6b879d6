"""The strength formulas, in SI units. A strand's width is radial and its height axial."""

import math

import numpy as np

from ampturn.design.parts import Conductor, Metal, Outline
from ampturn.results import Array

MAX_TEMPERATURE_C = 1000.0
"""Past this the adiabatic formula has no meaning, and it soon diverges."""


def free_span_m(*, radius_m: float, supports: float, support_width_m: float) -> float:
    """The span that bends: the supports' pitch less half their width, as FLD12 takes it."""
    return 2 * math.pi * radius_m / supports - support_width_m / 2


def bending_stress_pa(*, force_n_m3: float, span_m: float, thickness_m: Array) -> Array:
    """At the ends of a clamped rectangular beam, loaded through its volume along `thickness_m`.

    >>> round(bending_stress_pa(force_n_m3=1e8, span_m=0.1, thickness_m=0.01))
    50000000
    """
    return force_n_m3 * span_m**2 / (2 * thickness_m)


def elastic_buckling_pa(
    *, modulus_pa: float, thickness_m: float, radius_m: float, sticks: float
) -> float:
    """Hoop stress that buckles an arc clamped at its sticks, or else the whole free ring."""
    return modulus_pa * (thickness_m / radius_m) ** 2 * max(sticks**2 / 12, 1 / 4)


def inelastic_buckling_pa(
    *, elastic_pa: float, modulus_pa: float, proof_stress_pa: float, exponent: float
) -> float:
    """The same with the tangent modulus of the law ε = σ/E + 0.002·(σ/Rp0.2)ⁿ."""
    from scipy.optimize import brentq

    def excess(stress: float) -> float:
        plastic = 0.002 * exponent * modulus_pa * (stress / proof_stress_pa) ** exponent
        return stress + plastic - elastic_pa

    return float(brentq(excess, 0, min(elastic_pa, 10 * proof_stress_pa)))


def sheet_buckling_pa(*, modulus_pa: float, thickness_m: float, radius_m: float) -> float:
    """Axial stress that wrinkles a perfect thin cylinder, with Poisson's ratio at 0.3.

    Timoshenko and Gere, Theory of Elastic Stability, section 11.1.
    """
    return modulus_pa * thickness_m / radius_m / math.sqrt(3 * (1 - 0.3**2))


def frame_moment_m2(outline: Outline) -> float:
    """The largest bending moment in a closed frame, over the even outward load on its length.

    With two planes of symmetry, equilibrium gives M = q·(c − r²)/2 at a distance r from the centre.
    The frame closes, so M has a mean of zero, and c is the mean of r² round it.

    >>> round(frame_moment_m2(Outline(1.0, 1.0, 0.0)), 4)  # a clamped beam's q·L²/12
    0.0833
    """
    corner = outline.corner_m
    x, y = outline.width_m / 2 - corner, outline.depth_m / 2 - corner
    along_sides = x * ((y + corner) ** 2 + x**2 / 3) + y * ((x + corner) ** 2 + y**2 / 3)
    round_corner = corner * (math.pi / 2 * (x**2 + y**2 + corner**2) + 2 * corner * (x + y))
    mean = (along_sides + round_corner) / (outline.perimeter_m / 4)
    nearest, farthest = min(x, y) + corner, math.hypot(x, y) + corner
    return max(mean - nearest**2, farthest**2 - mean) / 2


def tilting_force_n(
    conductor: Conductor,
    *,
    strands: Array,
    width_m: Array,
    height_m: Array,
    diameter_m: float,
    coverage: float,
    is_layer: bool,
) -> Array:
    """Axial force that tilts a disk with `strands` across it, after IEC 60076-5, Annex A.

    `coverage` is the share of the circumference that spacers cover.
    """
    width, height, proof = width_m, height_m, conductor.proof_stress_pa
    assert proof
    ctc = conductor.type == "ctc"
    bedding_pa_m = (22e9 if ctc else 45e9) * (0.85 if conductor.rounded else 1)
    twisting = 0.5 * conductor.metal.modulus_pa * width * height**2 / diameter_m
    biting = bedding_pa_m * coverage * width**3 * math.pi * diameter_m / height
    hardness = 1 + 0.1 * sum(proof >= step for step in (150e6, 180e6, 230e6, 230.001e6))
    hardness = hardness if conductor.material == "copper" else 1.0
    form = (1.3 if is_layer else 1.7) if ctc else (1.1 if is_layer else 1.0)
    return hardness * form * strands * (twisting + biting)


def final_temperature_c(
    metal: Metal, *, current_density_a_m2: Array, duration_s: float, initial_c: float
) -> Array:
    """A conductor's temperature after an RMS current, if no heat leaves it (IEC 60076-5)."""
    heat = (current_density_a_m2 * 1e-6) ** 2 * duration_s / metal.heating_constant
    rise = 2 * (initial_c + metal.inferred_zero_c) * heat / np.maximum(1 - heat, 1e-9)
    return np.minimum(initial_c + rise, MAX_TEMPERATURE_C)
