import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stylescope.prompts.verdicts import LIKENESS, Verdict, effect_scale, judge_pair
from stylescope.stats import Interval


@given(st.floats(-1, 1), st.floats(0, 2), st.integers(4, 500))
def test_the_tasks_asked_for_settle_the_verdict(estimate, half, n_tasks):
    def judge(n):
        narrowed = 0.9999 * half * (n_tasks / n) ** 0.5
        return LIKENESS.judge(Interval(estimate, estimate - narrowed, estimate + narrowed), n)

    assert judge(n_tasks + (judge(n_tasks).more_tasks or 0)).name != "undecided"


@pytest.mark.parametrize(
    ("interval", "name"),
    [((0.82, 0.76, 0.88), "same"), ((0.82, 0.7, 0.94), "undecided"), ((0.0, -0.3, 0.3), "unrelated")],
)
def test_an_interval_must_keep_to_its_band_give_or_take_the_slack(interval, name):
    assert LIKENESS.judge(Interval(*interval), 60).name == name


def test_a_missing_value_is_undecided():
    assert LIKENESS.judge(Interval(np.nan, np.nan, np.nan), 60) == ("undecided", None)


def test_fewer_placebos_raise_the_bar_for_an_effect():
    assert [effect_scale(n).cuts[0] for n in (2, 3, 8, 16)] == [2.2, 1.8, 1.6, 1.5]


def test_a_direction_counts_only_once_both_wordings_have_an_effect():
    cosine = Interval(0.95, 0.94, 0.96)
    assert judge_pair(cosine, [Verdict("effect"), Verdict("undecided", 30)], 60) == ("undecided", 30)
    assert judge_pair(cosine, [Verdict("no_effect"), Verdict("undecided", 30)], 60).name == "no_effect"
