import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.optimize import minimize

from ampturn.design import load_design
from ampturn.mechanics.stack import Stack
from ampturn.results import running_sum, slack_compression

MASS, STIFFNESS = 1500.0, 6e7


def rod(disks=200):
    """A uniform rod with both ends held, lumped at the middles of its slices."""
    compliance = np.convolve(np.ones(disks), [0.5, 0.5]) / disks / STIFFNESS
    return Stack(np.full(disks, MASS / disks), compliance)


def test_natural_frequencies_of_a_uniform_rod():
    expected = np.arange(1, 6) / 2 * math.sqrt(STIFFNESS / MASS)
    assert rod().frequencies_hz[:5] == pytest.approx(expected, rel=5e-4)


def test_a_rod_shaken_evenly_against_the_wave_equation():
    hertz, step = 40.0, 1e-4
    times = np.arange(0, 1.2, step)
    drive = np.sin(2 * math.pi * hertz * times) * np.sin(np.minimum(times, 1) * math.pi / 2) ** 2
    force = rod().dynamic_force_n(np.outer(drive, np.full(200, 1 / 200)), step, 0.001)
    half_phase = math.pi * hertz * math.sqrt(MASS / STIFFNESS)
    assert force[times > 1, 0].max() == pytest.approx(
        math.tan(half_phase) / half_phase / 2, rel=2e-3
    )


def test_slow_forces_reach_the_static_limit():
    shape = np.linspace(-1, 3, 200)
    forces = np.outer(np.sin(np.linspace(0, math.pi / 2, 400)) ** 2, shape)
    assert rod().dynamic_force_n(forces, 0.01, 0.05)[-1] == pytest.approx(
        rod().elastic_force_n(running_sum(shape)), abs=1e-3
    )


def test_a_point_force_is_shared_by_the_lever_rule_until_a_gap_opens():
    force = np.zeros(10)
    force[2] = 1000.0
    change = rod(10).elastic_force_n(running_sum(force))
    assert change == pytest.approx([750] * 3 + [-250] * 8)
    assert slack_compression(running_sum(force)) == pytest.approx([1000] * 3 + [0] * 8)


@pytest.mark.parametrize("seed", range(5))
def test_a_slack_stack_against_springs_that_cannot_pull(seed):
    """The disks settle where their energy is least, with a little play between the supports."""
    rng = np.random.default_rng(seed)
    force, play = rng.normal(size=8), 100.0

    def springs(rise):
        return np.maximum(np.diff(rise, prepend=0, append=0) - play, 0)

    def energy(rise):
        pressed = springs(rise)
        return pressed @ pressed / 2 - force @ rise, -np.diff(pressed) - force

    rise = minimize(energy, np.zeros(8), jac=True, method="BFGS", tol=1e-10).x
    assert slack_compression(running_sum(force)) == pytest.approx(springs(rise), abs=1e-5)


def test_an_uneven_stack_against_time_stepping():
    rng = np.random.default_rng(2)
    stack = Stack(rng.uniform(50, 150, 5), rng.uniform(1e-8, 5e-8, 6))
    shape, times = rng.normal(size=5), np.linspace(0, 0.05, 1001)

    def squeeze(position):
        return np.diff(position, prepend=0, append=0) / stack.compliance_m_n

    def rate(time, state):
        force = shape * math.cos(314 * time) + np.diff(squeeze(state[:5]))
        return np.append(state[5:], force / stack.mass_kg)

    states = solve_ivp(rate, (0, 0.05), np.zeros(10), t_eval=times, rtol=1e-9, atol=1e-16).y
    found = stack.dynamic_force_n(np.outer(np.cos(314 * times), shape), times[1], 0.0)
    assert found == pytest.approx(np.array([squeeze(row) for row in states[:5].T]), abs=2e-3)


def test_resonance_is_held_by_the_damping():
    stack = Stack(np.array([10.0]), np.array([1e-6, 1e-6]))
    omega = 2 * math.pi * stack.frequencies_hz[0]
    times = np.linspace(0, 400 / omega, 20_000)
    force = stack.dynamic_force_n(np.sin(omega * times)[:, None], times[1], 0.05)
    assert force[-1000:, 0].max() == pytest.approx(0.5 / (2 * 0.05), rel=1e-3)


def test_a_windings_mass_and_stiffness_from_its_sizes():
    design = load_design("6300kva")
    stack = Stack.of(design, design.layout.columns[1])
    assert stack.mass_kg.sum() == pytest.approx(1204 * 4 * 10.6e-6 * math.pi * 0.612 * 2700)
    insulation_m, area_m2 = 1.3 - 76 * 10.6e-3, 16 * 0.040 * 0.072
    expected = (insulation_m / 500e6 + 76 * 10.6e-3 / 69e9) / area_m2
    assert stack.compliance_m_n.sum() == pytest.approx(expected)
