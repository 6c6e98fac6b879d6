from collections import Counter

import numpy as np
import pytest
import rainflow

from ampturn.errors import InputError
from ampturn.mechanics.fatigue import Fatigue, SNCurve, fatigue_damage
from ampturn.mechanics.rainflow import MAX_OPEN_REVERSALS, Cycles, Rainflow
from ampturn.mechanics.through_fault import ThroughFaultCurve


def count_cycles(histories):
    counter = Rainflow(histories.shape[1])
    return Cycles.join([*counter.push(histories), counter.open_cycles()])


def tally(rows):
    counts = Counter()
    for size, mean, count in rows:
        if size:
            counts[round(float(size), 9), round(float(mean), 9)] += float(count)
    return counts


def ours(cycles, column):
    return tally(zip(*(part[cycles.column == column] for part in cycles[1:]), strict=True))


def theirs(history):
    return tally(cycle[:3] for cycle in rainflow.extract_cycles(history.tolist()))


def histories(seed):
    random = np.random.default_rng(seed)
    n = int(random.integers(3, 900))
    k = np.arange(n)
    return np.column_stack(
        [
            random.normal(size=n),
            random.normal(size=n).cumsum(),
            random.integers(0, 4, n),  # ties and flat stretches
            random.integers(-1, 2, n).cumsum(),
            (-1.0) ** k,
            (-1.0) ** k * (1 + np.abs(k - n / 2)),  # closes one cycle a pass
            (np.cos(k / 5) - np.exp(-k / 200)) ** 2,
            np.zeros(n),
        ]
    )


def test_the_standards_example():
    cycles = count_cycles(np.array([[-2.0, 1, -3, 5, -1, 3, -4, 4, -2]]).T)
    counts = [cycles.weight[cycles.range == size].sum() for size in range(1, 11)]
    assert counts == [0, 0, 0.5, 1.5, 0, 0.5, 0, 1, 0.5, 0]


@pytest.mark.parametrize("seed", range(25))
def test_counts_equal_the_rainflow_package(seed):
    values = histories(seed)
    cycles = count_cycles(values)
    for column in range(values.shape[1]):
        assert ours(cycles, column) == theirs(values[:, column])


@pytest.mark.parametrize("seed", range(15))
def test_any_blocks_give_the_same_cycles(seed):
    values = histories(seed)
    cuts = np.sort(np.random.default_rng(seed).integers(0, len(values), 10 * seed + 1))
    counter = Rainflow(values.shape[1])
    parts = [cycles for block in np.split(values, cuts) for cycles in counter.push(block)]
    cycles = Cycles.join([*parts, counter.open_cycles()])
    for column in range(values.shape[1]):
        assert ours(cycles, column) == theirs(values[:, column])


def test_many_columns_keep_their_own_cycles():
    values = np.random.default_rng(1).normal(size=(3000, 100))
    cycles = count_cycles(values)
    for column in (0, 42, 43, 99):
        assert ours(cycles, column) == theirs(values[:, column])


@pytest.mark.parametrize("growth", [-1e-5, 0, 1e-5])
def test_open_reversals_stay_bounded(growth):
    k = np.arange(20_000)
    counter, counted = Rainflow(1), 0
    for block in np.split(((-1.0) ** k * (1 + growth * k))[:, None], 20):
        counted += sum(cycles.weight.sum() for cycles in counter.push(block))
        assert len(counter.open_cycles().range) < (MAX_OPEN_REVERSALS if growth < 0 else 4)
    assert counted + counter.open_cycles().weight.sum() == (len(k) - 1) / 2


def test_miner_sum_follows_basquin_and_goodman():
    curve = SNCurve(strength_mpa=300, exponent=8, ultimate_mpa=250)
    swing = np.append(np.tile([-1.0, 1.0], 10), -1.0)[:, None] * 50e6
    damage = fatigue_damage(swing + np.array([0, 50e6, -50e6]), curve)
    plain = 10 * (50 / 300) ** 8
    np.testing.assert_allclose(damage, [plain, plain / (1 - 50 / 250) ** 8, plain], rtol=1e-5)


def test_a_cycle_past_the_tensile_strength_uses_the_whole_life():
    assert fatigue_damage(np.array([[0], [600e6], [0]])) == pytest.approx([1])


def test_bad_curves_and_stresses_are_refused():
    with pytest.raises(InputError, match=r"exponent is -0\.107"):
        SNCurve(exponent=-0.107)
    with pytest.raises(InputError, match="strength_mpa is nan"):
        SNCurve(strength_mpa=float("nan"))
    with pytest.raises(InputError, match="finite"):
        fatigue_damage(np.array([[0.0], [np.nan]]))


def test_through_fault_curve_meets_published_points():
    curve = ThroughFaultCurve.of(rating_va=20e6, phases=3, impedance_pu=0.0856)
    assert curve.category == 3
    assert curve.allowed_s(0.5 / 0.0856) == pytest.approx(8.0)
    assert curve.allowed_s(1 / 0.0856) == pytest.approx(2.0)
    np.testing.assert_allclose(curve.allowed_s(np.array([2, 3, 4.75])), [1800, 300, 60])
    assert ThroughFaultCurve.of(rating_va=20e6, phases=1, impedance_pu=0.1).category == 4


@pytest.mark.parametrize("blocks_alike", [1, 2, 4])
def test_counting_in_proportion_changes_no_sum(blocks_alike):
    rng, column = np.random.default_rng(5), np.array([0, 1, 2, 0, 1, 2, 2])
    factors = 6e7 * rng.normal(size=(4, len(column)))
    factors[:blocks_alike] = factors[0]
    histories, fatigue = rng.normal(size=(4, 50, 3)), Fatigue(SNCurve(), len(column))
    for block, factor in zip(histories, factors, strict=True):
        fatigue.push_in_proportion(block, column, factor)
    stress = np.vstack(histories[..., column] * factors[:, None])
    assert fatigue.damage == pytest.approx(fatigue_damage(stress), rel=1e-4, abs=0)
