import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stylescope.prompts.verdicts import LIKENESS, Verdict, judge_apart, judge_effect, judge_pair
from stylescope.stats import Interval


@given(st.floats(-1, 1), st.floats(0, 2), st.integers(4, 500))
def test_the_tasks_asked_for_settle_the_verdict(estimate, half, n_tasks):
    def judge(n):
        narrowed = 0.9999 * half * (n_tasks / n) ** 0.5
        return LIKENESS.judge(Interval(estimate, estimate - narrowed, estimate + narrowed), n)

    assert judge(n_tasks + (judge(n_tasks).more_tasks or 0)).name != "undecided"


@pytest.mark.parametrize(
    ("interval", "name"),
    [((0.3, 0.1, 0.5), "overlapping"), ((0.3, -0.1, 0.7), "undecided"), ((0.0, -0.3, 0.3), "unrelated")],
)
def test_an_interval_must_keep_to_its_band_give_or_take_the_slack(interval, name):
    assert LIKENESS.judge(Interval(*interval), 60).name == name


def test_a_missing_value_is_undecided():
    assert LIKENESS.judge(Interval(np.nan, np.nan, np.nan), 60) == ("undecided", None)


def test_no_effect_needs_the_length_pinned_down_and_no_change_in_the_text():
    weak, steady, loose = Interval(1, 0.8, 1.2), Interval(0, -0.2, 0.2), Interval(0, -1.5, 1.5)
    assert judge_effect(weak, steady, False, 24).name == "no_effect"
    assert judge_effect(weak, loose, False, 24) == ("undecided", 72)
    assert judge_effect(weak, steady, True, 24).name == "effect"


def test_no_effect_is_not_said_while_the_strength_may_pass_the_threshold():
    assert judge_effect(Interval(2.4, 1.9, 2.8), Interval(0, -0.2, 0.2), False, 24).name == "undecided"


def test_same_needs_near_word_mixes_and_the_length_pinned_down():
    near, steady = Interval(0.9, 0.6, 1.3), Interval(0, -0.2, 0.2)
    assert judge_apart(near, steady, False, 16).name == "same"
    assert judge_apart(near, steady, True, 16).name == "overlapping"
    assert judge_apart(near, Interval(0.5, -0.2, 1.2), False, 16).name == "undecided"
    assert judge_apart(Interval(2.35, 1.83, 2.87), steady, False, 16).name == "overlapping"


def test_a_direction_counts_only_once_both_wordings_have_an_effect():
    opposed = Verdict("opposed")
    assert judge_pair([Verdict("effect"), Verdict("undecided", 30)], opposed, None) == ("undecided", 30)
    assert judge_pair([Verdict("no_effect"), Verdict("undecided", 30)], opposed, None).name == "no_effect"
