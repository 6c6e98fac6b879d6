"""A seeded part of `benchmarks/events.py`: records with every defect, against their truth."""

import pytest
from judged_events import classed, judged


def assert_no_false_pass(results):
    assert [each for each in results if (each.verdict, each.true_verdict) == ("pass", "fail")] == []
    wrong = [each for each in results if each.kind != each.true_kind]
    assert len(wrong) <= 0.08 * len(results), wrong
    assert {"pass", "fail"} <= {each.verdict for each in results}


def test_on_a_plain_unit():
    assert_no_false_pass([judged(seed, unit=18) for seed in range(25)])


def test_a_cts_error_cancels_no_small_fault_inside():
    found = classed(100_433, unit=1)
    assert (found.true_kind, found.verdict) == ("internal-fault", "barred")


@pytest.mark.slow
@pytest.mark.parametrize("unit", [1, 3])
def test_with_taps_and_a_tertiary(unit):
    assert_no_false_pass([judged(seed, unit) for seed in range(40)])
