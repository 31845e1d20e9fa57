import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA

from stylescope import StylescopeError
from stylescope.axes.cloud import Cloud
from stylescope.axes.components import SAME_AXIS, principal_components


def cloud_of(activations, texts=None, lengths=None):
    n = len(activations)
    texts = texts or [f"Reply {sample}." for sample in range(n)]
    ids = [[1] * length for length in ([5] * n if lengths is None else lengths)]
    return Cloud("prompt", 0, texts, ids, [False] * n, np.asarray(activations, np.float32), 0)


def planted(seed, samples=30, spreads=(12, 3)):
    """Two directions that stand out from 100 of noise."""
    return np.random.default_rng(seed).normal(size=(samples, 100)) * [*spreads, *[1] * 98] + 50


def test_components_are_those_of_scikit_learn():
    cloud = cloud_of(planted(0))
    pca = PCA(2, svd_solver="full").fit(cloud.activations.astype(float))
    for k, component in enumerate(principal_components(cloud, 2)):
        assert abs(component.direction @ pca.components_[k]) == pytest.approx(1, abs=1e-5)
        assert component.explained_variance == pytest.approx(pca.explained_variance_ratio_[k])
        assert component.sd**2 == pytest.approx(pca.explained_variance_[k])
        assert component.position(cloud.activations[3]) == pytest.approx(component.scores[3], abs=1e-4)


def test_stability_foretells_the_cosine_with_another_seed():
    seeds = [principal_components(cloud_of(planted(seed)), 2) for seed in range(16)]
    for k in range(2):
        cosines = [abs(a[k].direction @ b[k].direction) for a, b in zip(seeds, seeds[1:], strict=False)]
        assert np.mean([axes[k].stability for axes in seeds]) == pytest.approx(np.mean(cosines), abs=0.15)


def test_noise_is_never_stable():
    for seed in range(8):
        for component in principal_components(cloud_of(planted(seed, spreads=(1, 1))), 2):
            assert component.stability < 0.4 and component.samples_needed > 100


def test_the_samples_hinted_at_are_enough():
    def second_axes(samples):
        return [principal_components(cloud_of(planted(seed, samples, (12, 2.5))), 2)[1] for seed in range(6)]

    needed = int(np.median([axis.samples_needed for axis in second_axes(30)]))
    larger = second_axes(needed)
    assert 30 < needed < 200
    assert np.mean([abs(larger[0].direction @ axis.direction) for axis in larger[1:]]) >= SAME_AXIS


def test_length_and_formatting_are_told_from_tone():
    activations = planted(0)
    leading = activations[:, 0] - 50
    by_length = principal_components(cloud_of(activations, lengths=(40 * np.exp(leading / 20)).astype(int)), 2)
    assert by_length[0].length_share > 0.9 and by_length[1].entanglement < 0.2
    texts = [f"- a {n}\n- b\n- c" if value > 0 else f"One line, {n}." for n, value in enumerate(leading)]
    first = principal_components(cloud_of(activations, texts), 2)[0]
    assert first.entanglement > 0.5 and first.length_share == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(("texts", "cause"), [(["a"] * 6, "all identical"), (["a", "b"] * 3, "only 2 of the replies")])
def test_a_cloud_with_too_little_variety_is_refused(texts, cause):
    with pytest.raises(StylescopeError, match=cause):
        principal_components(cloud_of(planted(0, 6), texts), 2)


@given(st.integers(0, 999), st.integers(1, 3), st.integers(1, 8))
def test_any_small_cloud_gives_orthonormal_axes_and_shares(seed, count, spare):
    rng = np.random.default_rng(seed)
    n = count + spare
    components = principal_components(cloud_of(rng.normal(size=(n, 6)), lengths=rng.integers(1, 9, n)), count)
    directions = np.stack([component.direction for component in components])
    np.testing.assert_allclose(directions @ directions.T, np.eye(count), atol=1e-5)
    for c in components:
        assert 0 <= c.stability <= 1 and 0 <= c.length_share <= c.entanglement <= 1 and 0 < c.explained_variance <= 1
