import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hybridsearch.evaluation.background import Background
from hybridsearch.significance.far import MONTH

tied = st.lists(st.integers(0, 30), min_size=1, max_size=40).map(np.array)
distinct = st.lists(st.integers(0, 99), min_size=1, max_size=40, unique=True).map(np.array)


def test_one_a_month_is_above_the_second_loudest():
    background = Background.of_events(np.array([7.0, 9.0, 5.0, 8.0]), MONTH)
    assert background.threshold(1 / MONTH) == 8
    assert background.resolves([0.99 / MONTH, 1 / MONTH]).tolist() == [False, True]
    assert background.threshold([0, 1]).tolist() == [9, 5]


@given(tied, st.integers(0, 50), st.floats(1, 1e9))
def test_threshold_is_the_lowest_that_few_enough_events_exceed(stat, count, livetime):
    expected = min(value for value in stat if np.sum(stat > value) <= count)
    assert Background.of_events(stat, livetime).threshold(count / livetime) == expected


@given(distinct, distinct)
def test_combined_slides_equal_their_pooled_events(first, second):
    parts = []
    for stat, livetime in ((np.sort(first), 3e7), (np.sort(second), 1.1e6)):
        far = np.array([np.sum(stat >= value) for value in stat]) / livetime
        parts.append(Background.of_rates(stat, far.astype(np.float32), livetime))
    pooled = Background.of_events(np.r_[first, second], 3.11e7)
    far = np.arange(90) / 3.11e7
    np.testing.assert_array_equal(Background.combine(parts).threshold(far), pooled.threshold(far))


def test_thinning_never_lowers_a_threshold():
    stat = np.sort(np.random.default_rng(0).exponential(size=1000))
    far = np.arange(1000, 0, -1) / MONTH
    kept = np.r_[0:900:50, 900:1000]
    whole = Background.of_events(stat, MONTH).threshold(far)
    thinned = Background.of_rates(stat[kept], far[kept], MONTH).threshold(far)
    assert np.all(thinned >= whole)
    np.testing.assert_array_equal(thinned[-99:], whole[-99:])


@pytest.mark.parametrize("count", [1, 20, 200])
def test_threshold_range_matches_the_scatter_of_repeats(count):
    rng = np.random.default_rng(1)
    repeats = [Background.of_events(rng.exponential(size=rng.poisson(900)), 1) for _ in range(1000)]
    quoted = np.mean([np.diff(repeat.threshold_range(count)) / 2 for repeat in repeats])
    assert quoted == pytest.approx(np.std([r.threshold(count) for r in repeats]), rel=0.15)
