from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from ampturn.twin.inrush.convex import Potential, Shapes, following
from ampturn.twin.inrush.convex_fit import grow
from ampturn.twin.inrush.convex_misfit import Samples, symmetrised

NODES = np.arange(600) * 0.01
SHAPES = Shapes(0.01, np.array([expit((NODES - 2) / width) for width in (0.03, 0.1, 0.3)]))


def random_potential(rng, inputs=4, ridges=12):
    directions, strengths = rng.normal(size=(ridges, inputs)), rng.uniform(0.1, 2, ridges)
    quadratic = np.diag(np.geomspace(1e-5, 1, inputs))
    return Potential(quadratic, directions, strengths, rng.integers(3, size=ridges), SHAPES)


@pytest.mark.parametrize("seed", range(5))
def test_derivatives_are_those_of_a_convex_value(seed):
    rng = np.random.default_rng(seed)
    potential, x, step = (
        random_potential(rng),
        3 * rng.normal(size=(50, 4)),
        1e-6 * rng.normal(size=4),
    )
    gradient, hessian = potential.derivatives(x)
    rise = potential.value(x + step) - potential.value(x - step)
    assert rise == pytest.approx(2 * gradient @ step, rel=1e-5, abs=1e-12)
    turn = potential.derivatives(x + step)[0] - potential.derivatives(x - step)[0]
    assert turn == pytest.approx(2 * hessian @ step, rel=1e-4, abs=1e-11)
    assert np.linalg.eigvalsh(hessian).min() > 0


@pytest.mark.parametrize("seed", range(5))
def test_inversion_works_from_zero_over_six_decades(seed):
    rng = np.random.default_rng(seed)
    potential, x = (
        random_potential(rng),
        rng.normal(size=(200, 4)) * np.geomspace(1e-3, 1e3, 200)[:, None],
    )
    assert potential.invert(potential.derivatives(x)[0]) == pytest.approx(x, abs=1e-5)


def test_a_fit_finds_a_symmetric_potential_with_a_hidden_input():
    rng, orders = np.random.default_rng(0), np.array([[0, 1, 2], [1, 0, 2]])
    directions = np.array([[1.0, 0.1, 0.6], [0.5, 0.5, -0.4]])
    half = Potential(np.diag([0.05, 0.05, 1]), directions, np.ones(2), np.array([1, 1]), SHAPES)

    def seen(core, x):
        whole = symmetrised(core, orders)
        gradient, hessian = whole.derivatives(whole.settle(x))
        return gradient[:, :2], hessian[:, :2] @ following(hessian, 2)

    x, unseen = rng.uniform(-4, 4, (2, 60, 2))
    samples = Samples(x, *seen(half, x), np.ones(60), np.full(60, 0.2), orders)
    start = replace(half, directions=np.array([[0.8, 0, 0.3]])).only(np.array([0]))
    fitted = grow(start, samples, 6, start.directions, rng, steps=25, retries=1)
    truth = seen(half, unseen)[0]
    assert np.abs(seen(start, unseen)[0] - truth).max() > 0.1 * np.abs(truth).max()
    assert seen(fitted, unseen)[0] == pytest.approx(truth, abs=2e-3 * np.abs(truth).max())
