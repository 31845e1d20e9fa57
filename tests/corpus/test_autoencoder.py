import math

import numpy as np
import pytest
import torch

from stylescope.corpus import autoencoder, features, training
from stylescope.corpus.features import WIDTH


def test_each_loss_has_its_value_on_codes_worked_out_by_hand():
    axes = torch.eye(WIDTH)
    content = axes[[0, 0, 1, 1]]
    style = torch.stack([axes[2], -axes[2], axes[1], axes[1] + axes[3]])
    losses = {name: loss.item() for name, loss in autoencoder.code_losses(content, style).items()}
    covariance = np.cov(style.T)
    assert losses["content"] == pytest.approx(math.log1p(math.exp(-1 / 0.07)), abs=1e-6)
    assert losses["orthogonality"] == pytest.approx((1 + 0.5) / 4)
    assert losses["diversity"] == pytest.approx(0.5**0.5 / 2)  # the opposed pair earns nothing past the hinge
    assert losses["variance"] == pytest.approx(np.mean(1 - np.sqrt(covariance.diagonal() + 1e-4)))
    assert losses["covariance"] == pytest.approx(np.mean(covariance[~np.eye(WIDTH, dtype=bool)] ** 2), rel=1e-4)


def test_reconstruction_is_the_cross_entropy_after_an_eight_token_prefix(tiny_model):
    network = training.load_language_model(tiny_model, "float32")
    tokens = [[5, 6, 7, 8, 9, 10], [11], [12, 13]]
    decoder = autoencoder.Decoder(network, [3], lambda traces: [tokens[trace] for trace in traces], most_tokens=4)
    codes = torch.randn(3, 2 * WIDTH)
    expected = 0
    for code, ids in zip(codes, tokens, strict=True):
        ids = torch.tensor(ids[:4])
        embed, prefix = network.get_input_embeddings(), decoder.scale * decoder.to_prefix(code).view(8, -1)
        embedded = torch.cat([embed(torch.tensor([3])), prefix, embed(ids)])
        labels = torch.cat([torch.full((9,), -100), ids])
        expected += network(inputs_embeds=embedded[None], labels=labels[None]).loss.item() * len(ids) / 7
    for parts in (1, 2, 4):
        shares = [decoder(codes, np.arange(3), slice(part, None, parts)).item() for part in range(parts)]
        assert sum(shares) == pytest.approx(expected, rel=1e-5)


def test_an_encoder_in_training_gives_what_the_engine_gives(tiny_model, styles):
    texts = ["What is 2 and 2? Is it 4?", "x", "1. Take 5.\n2. Add 6 to that."]
    encoder = features.Encoder(tiny_model, most_tokens=20)
    counts, read = encoder.read(texts)
    counted = features.counted_features(texts, counts, styles.ngrams)
    network = training.load_language_model(tiny_model, "float32")
    live = autoencoder.LiveInputs(network, encoder, styles.arrays, lambda _: encoder.tokens(texts), lambda _: counted)
    expected = features.project(styles.arrays, read["pooled"], counted)
    np.testing.assert_allclose(live(np.arange(3), torch.device("cpu")).detach(), expected, atol=1e-4)
