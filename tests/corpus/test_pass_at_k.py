from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from stylescope.corpus.pass_at_k import pass_at_k, selected_accuracy, sensitivity
from stylescope.stats import share_interval


@given(arrays(bool, st.tuples(st.integers(1, 3), st.integers(1, 3))), st.integers(0, 8))
def test_pass_at_k_is_the_mean_over_every_even_draw(correct, k):
    prefixes, samples = correct.shape
    k = k % correct.size + 1
    solved = [
        np.mean([any(map(any, draw)) for draw in product(*map(combinations, correct, sizes, strict=True))])
        for sizes in product(range(samples + 1), repeat=prefixes)
        if sum(sizes) == k and max(sizes) - min(sizes) <= 1
    ]
    assert pass_at_k(correct[None], k)[0] == pytest.approx(np.mean(solved))


def test_pass_at_k_is_unbiased_where_the_pooled_formula_is_not():
    correct = np.random.default_rng(0).random((5000, 2, 4)) < np.array([[0.9], [0.0]])
    assert pass_at_k(correct, 2).mean() == pytest.approx(0.9, abs=0.01)
    assert pass_at_k(correct.reshape(5000, 1, 8), 2).mean() < 0.8


def test_prefixes_that_do_nothing_show_no_sensitivity_and_no_gain():
    correct = np.random.default_rng(0).random((4000, 3, 6)) < 0.3
    spread, by_chance = sensitivity(correct, seed=0)
    assert spread.mean() == pytest.approx(by_chance.mean(), abs=0.015) and spread.mean() > 0.25
    assert selected_accuracy(correct).mean() == pytest.approx(0.3, abs=0.01)


def test_each_questions_own_prefix_is_found():
    correct = np.repeat(np.eye(3, dtype=bool)[:, :, None], 4, 2)
    assert selected_accuracy(correct).tolist() == sensitivity(correct, seed=0)[0].tolist() == [1, 1, 1]


@pytest.mark.parametrize("rate", [0.02, 0.4])
def test_intervals_cover_the_truth_when_questions_differ(rate):
    random = np.random.default_rng(0)
    shares = random.binomial(16, random.beta(2 * rate, 2 * (1 - rate), (1000, 60))) / 16
    assert np.mean([low <= rate <= high for _, low, high in map(share_interval, shares)]) > 0.9
    assert share_interval(np.zeros(60)).high > 0.05
