from random import Random

import pytest
from scipy import stats

from isaaclab_sapg.algorithms.pbt.rounds import inherited, mutated, select


@pytest.mark.parametrize(
    ("fitness", "candidates", "donors", "takes_weights"),
    [
        # Without the worst, the deviation of 2, ..., 8 is 2. The smallest lead is 6 - 1.
        ([3, 1, 2, 8, 5, 4, 7, 6], {1}, {3, 6, 7}, {True}),
        # The lead of 4 is far above the deviation, but under 5% of 104.
        ([100, 103, 103, 103, 104, 104], {0}, {4, 5}, {False}),
        ([-104, -101, -101, -101, -100, -100], {0}, {4, 5}, {False}),
        ([-106, -101, -101, -101, -100, -100], {0}, {4, 5}, {True}),
        # The deviation of 1, 1, 1, 2, 21 is 7.9. So learner 5 leads clearly, and learner 4 does not.
        ([0, 1, 1, 1, 2, 21], {0}, {4, 5}, {True, False}),
        # With the worst left in, the deviation would be 373, and learner 1's lead of 100 too small.
        ([-1500, 0, *[90] * 9, *[100] * 5], {0, 1}, set(range(11, 16)), {True}),
        ([5], {0}, {0}, {False}),
    ],
)
def test_selection(fitness, candidates, donors, takes_weights):
    rng = Random(0)
    matches = [match for _ in range(40) for match in select(fitness, rng)]
    assert len(matches) == 40 * len(candidates)
    assert [set(column) for column in zip(*matches, strict=True)] == [candidates, donors, takes_weights]


def test_ties_fall_at_random():
    rng = Random(0)
    assert {select([0.0] * 4, rng)[0].candidate for _ in range(40)} == {0, 1, 2, 3}


@pytest.mark.parametrize(
    ("key", "value", "down", "up"),
    [
        ("learning_rate", 3.3, (2.2, 3.0), (3.63, 4.95)),
        ("gamma", 0.868, (0.8416, 0.8548), (0.88, 0.89)),
        ("clip_param", 0.22, (0.22 / 1.5, 0.2), (0.242, 0.3)),
        ("clip_param", 0.011, (0.01, 0.01), (0.0121, 0.0165)),
        ("num_learning_epochs", 4, (3, 3), (5, 5)),
    ],
)
def test_a_mutation_fills_its_range_both_ways(key, value, down, up):
    rng = Random(0)
    values = [mutated(key, value, rng) for _ in range(2000)]
    for side, expected in (([x for x in values if x < value], down), ([x for x in values if x > value], up)):
        assert (min(side), max(side)) == pytest.approx(expected, rel=2e-3)
        assert stats.binomtest(len(side), 2000).pvalue > 1e-3


def test_epochs_stay_whole_and_from_1_to_8():
    rng = Random(0)
    assert {repr(mutated("num_learning_epochs", start, rng)) for start in (1, 8) * 20} == {"1", "2", "7", "8"}


def test_all_keys_come_from_one_learner_and_each_mutates_by_itself():
    rng = Random(0)
    children = [inherited({"a": 1, "b": 1}, {"a": 100, "b": 100}, 0.15, rng) for _ in range(4000)]
    assert all((child["a"] > 10) == (child["b"] > 10) for child in children)
    counts = {
        0.5: sum(child["a"] > 10 for child in children),
        0.15: sum(child["a"] not in (1, 100) for child in children),
        0.15**2: sum(not {1, 100} & {*child.values()} for child in children),
    }
    assert all(stats.binomtest(count, 4000, chance).pvalue > 1e-3 for chance, count in counts.items())
