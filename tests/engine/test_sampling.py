import numpy as np
import pytest
from scipy import stats

import stylescope as ss
from stylescope.engine.requests import Request
from stylescope.engine.sampling import Sampler


@pytest.fixture(scope="module", params=["torch", "mlx"])
def model(request, tiny_folder):
    pytest.importorskip(f"stylescope.engine.{request.param}")
    return ss.load_model(tiny_folder, request.param, "float32")


@pytest.mark.parametrize("top_p", [1.0, 0.95, 0.5, 0.05])
@pytest.mark.parametrize("width", [16, 272])
def test_draws_follow_the_true_nucleus(model, top_p, width):
    backend, draws = model.backend, 4000
    logits = np.random.default_rng(0).normal(0, 2, model.vocab_size).astype(np.float32)
    chances = np.exp(logits.astype(float) / 0.9)
    chances /= chances.sum()
    order = np.argsort(-chances)
    chances[order[chances[order].cumsum() - chances[order] >= top_p]] = 0
    expected = draws * chances / chances.sum()

    sampler = Sampler(backend, 0.9, top_p, [(row,) for row in range(draws)], 1)
    sampler.width = width
    tokens = backend.get(sampler(backend.put(np.tile(logits, (draws, 1))), backend.put(np.arange(draws)), 0))
    counts = np.bincount(tokens, minlength=model.vocab_size)
    assert not counts[expected == 0].any()
    common = expected >= 5
    rest = [(draws - counts[common].sum(), draws - expected[common].sum())] if expected[~common].any() else []
    found, wanted = zip(*zip(counts[common], expected[common], strict=True), *rest, strict=True)
    assert len(found) == 1 or stats.chisquare(found, wanted).pvalue > 0.001


def test_samples_differ_and_a_seed_repeats_them_in_any_batch(model, tiny_model):
    prompts = model.chat.prompts(["Describe the sea.", "Hi"])
    requests = [Request(prompts[row % 2], seed=(7, row)) for row in range(8)]

    def sample(model, requests):
        return [tuple(reply.token_ids) for reply in model.generate(requests, 12, 0.9, 0.95)]

    together = sample(model, requests)
    assert len(set(together)) == 8
    assert sample(model, requests[::-1][:3]) == together[::-1][:3]
    assert sample(tiny_model, requests[:1]) == together[:1]
    assert len(set(sample(model, [Request(prompts[0])] * 4 + [Request(prompts[0], seed=(0, 0))]))) == 5
