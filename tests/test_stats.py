import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from stylescope import stats
from stylescope.stats import Interval

VALUES = np.random.default_rng(0).lognormal(size=20) - 1


def test_mean_interval_and_p_are_students_and_skip_missing_values():
    test = scipy.stats.ttest_1samp(VALUES, 0)
    with_gaps = [*VALUES, None, np.nan]
    assert stats.mean_interval(with_gaps) == pytest.approx((VALUES.mean(), *test.confidence_interval()))
    assert stats.paired_p(with_gaps) == pytest.approx(test.pvalue)


def test_the_jackknife_of_a_mean_is_its_t_interval():
    leave_one_out = (VALUES.sum() - VALUES) / (len(VALUES) - 1)
    assert stats.jackknife_interval(VALUES.mean(), leave_one_out) == pytest.approx(stats.mean_interval(VALUES))


@given(st.integers(1, 200).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n))))
def test_proportion_interval_is_wilsons(counts):
    expected = scipy.stats.binomtest(*counts).proportion_ci(method="wilson")
    assert stats.proportion_interval(*counts)[1:] == pytest.approx(expected, abs=1e-9)


def test_pairs_that_all_agree_still_leave_room_for_doubt():
    estimate, low, high = stats.share_difference_interval([0] * 16)
    assert low < -0.1 < estimate == 0 < 0.1 < high


@pytest.mark.filterwarnings("error")
def test_too_little_data_gives_missing_values_quietly():
    assert stats.mean_interval([]).text() == stats.proportion_interval(0, 0).text() == "undefined"
    assert stats.mean_interval([3]).text() == "3.00"
    assert stats.paired_p([0, 0, 0]) == stats.matched_p(np.ones((5, 1)), np.ones((5, 3))) == 1


def test_holm_steps_down_and_leaves_untested_values_out():
    np.testing.assert_allclose(stats.holm([[0.01, np.nan], [0.04, 0.03]]), [[0.03, np.nan], [0.06, 0.06]])


def test_matched_p_holds_in_the_far_tail_where_the_t_test_of_skewed_values_does_not():
    values = np.random.default_rng(0).lognormal(0, 1.2, (15, 9, 20_000))
    assert np.mean(stats.paired_p(values[:, 0] - values[:, 1:].mean(1)) < 0.001) > 0.005
    assert np.mean(stats.matched_p(values[:, :1], values[:, 1:]) < 0.001) <= 0.001


def test_an_interval_goes_into_columns_and_back():
    interval = Interval(0.381, 0.31, 0.45)
    assert Interval.from_columns(interval.columns("cosine"), "cosine").text() == "0.38 (0.31 to 0.45)"
