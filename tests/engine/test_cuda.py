"""CUDA against the CPU. Where there is a CUDA device, the other engine tests run on it too, against transformers."""

from itertools import zip_longest

import numpy as np
import pytest
import torch
from tiny import save_tiny

import stylescope as ss
from stylescope.engine.requests import Request

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")]

TEXTS = [f"Keep it short and simple.\n\nTell me about {'many ' * n}things." for n in range(6)]


@pytest.fixture(scope="module", params=["llama", "gemma2", "gemma3_text", "qwen3_5_text", "qwen3_moe"])
def models(request, tmp_path_factory):
    folder = save_tiny(tmp_path_factory.mktemp(request.param), request.param)
    cuda = ss.load_model(folder, "torch", "float32")
    with pytest.MonkeyPatch.context() as patched:
        patched.setattr(torch.cuda, "is_available", lambda: False)
        cpu = ss.load_model(folder, "torch", "float32")
    assert (cuda.backend.device, cpu.backend.device) == ("cuda", "cpu")
    return cuda, cpu


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max(), rtol=0)


def assert_same_replies(models, requests, new_tokens, temperature=0.0):
    found, expected = (model.generate(requests, new_tokens, temperature, 0.95, -2, capture=True) for model in models)
    for reply, other in zip(found, expected, strict=True):
        assert reply.token_ids == other.token_ids
        assert_close(reply.residuals, other.residuals)
        if reply.token_ids:
            assert_close(reply.pooled, other.pooled)
    return found


def test_captures_clouds_and_poles(models):
    prompts = models[0].chat.prompts(TEXTS)
    poles = [Request(prompts[0], push=np.linspace(-1, 1, 64) * strength) for strength in (-4, 0, 4)]
    assert_same_replies(models, [Request(prompt) for prompt in prompts], 4)
    assert_same_replies(models, [Request(prompts[0])] * 8, 8, 0.9)
    assert_same_replies(models, poles, 8)


def test_long_steered_replies_that_end_at_different_steps(models, monkeypatch):
    for model in models:
        monkeypatch.setattr(model.chat, "stop_tokens", {40, 80, 120})
    pushes = np.random.default_rng(0).normal(size=(12, 64))
    prompts = models[0].chat.prompts(TEXTS * 2)
    requests = [Request(prompt, push=push) for prompt, push in zip(prompts, pushes, strict=True)]
    replies = assert_same_replies(models, requests, 160, 1.5)
    assert len({len(reply.token_ids) for reply in replies}) > 3


def test_two_streams_at_once(models):
    requests = [Request(prompt) for prompt in models[0].chat.prompts(TEXTS[:2])]
    found, expected = (list(zip_longest(*(model.stream(one, 40) for one in requests))) for model in models)
    assert found == expected


def test_reading_expecting_and_the_lens(models):
    prompts = models[0].chat.prompts(TEXTS)
    replies = models[0].chat.encode(["A", "A pear, or else a ripe plum. " * 12, "Saturn"] * 2)
    found, expected = (model.read(prompts, replies, [0, -1], score=True) for model in models)
    for reading, other in zip(found, expected, strict=True):
        assert_close(reading.pooled, other.pooled)
        assert_close(reading.logprobs, other.logprobs)
    assert_close(*(model.expect(prompts, replies, 3) for model in models))
    assert_close(*(model.unembed(expected[0].pooled) for model in models))
