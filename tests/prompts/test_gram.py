import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stylescope.prompts.gram import Gram, centre
from stylescope.prompts.placebo import category_share
from stylescope.stats import jackknife_interval


def between_tasks(effects):
    """The mean product of two different tasks' effects, pair by pair."""
    pairs = [one @ other.T for i, one in enumerate(effects) for j, other in enumerate(effects) if i != j]
    return np.mean(pairs, 0)


@given(st.integers(0, 999), st.integers(3, 7))
def test_replicates_equal_the_estimate_redone_without_each_task(seed, n_tasks):
    rng = np.random.default_rng(seed)
    effects, weights = rng.normal(size=(n_tasks, 3, 5)), rng.normal(size=(2, 3))
    samples = [effects, *(np.delete(effects, task, 0) for task in range(n_tasks))]
    expected = [between_tasks(weights @ sample) for sample in samples]
    np.testing.assert_allclose(Gram.of(effects).mix(weights).signal, expected, atol=1e-9)


def test_a_categorys_share_has_the_jackknife_interval_of_its_definition():
    effects, inside = np.random.default_rng(0).normal(1, 1, (12, 6)), np.arange(12) < 5

    def share(kept):
        along = np.array([effects[i] @ effects[kept & (np.arange(12) != i)].mean(0) for i in range(12)])
        return along[kept & inside].mean() / along[kept].mean()

    expected = jackknife_interval(share(np.ones(12, bool)), [share(kept) for kept in ~np.eye(12, dtype=bool)], 5)
    products = (effects**2).sum(1), effects @ effects.sum(0), effects @ effects[inside].sum(0)
    np.testing.assert_allclose(category_share(*products, list(range(5))), expected)


def test_a_zero_effect_is_missing_even_on_a_huge_residual():
    gram = Gram.of(centre(np.full((6, 3, 4), 70_000.1, np.float32)))
    assert np.isnan([gram.plain_rho(), gram.plain_cosine()[0], *gram.rho(), *gram.cosine().at(0)]).all()
