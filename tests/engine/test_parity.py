"""Each family, on both backends, against plain transformers run one prompt at a time with no cache."""

import functools
import json
import shutil

import numpy as np
import pytest
import torch
from published import edit_json, read_weights, save_published, write_weights
from tiny import load_plain, save_tiny

import stylescope as ss
from stylescope.engine import prefill
from stylescope.engine.learn import Lesson
from stylescope.engine.live import LiveBatch, Stream
from stylescope.engine.requests import Prediction, Request

FAMILIES = [
    *("llama", "mistral", "phi3", "granite", "smollm3", "olmo2", "olmo3", "lfm2", "gpt_oss"),
    *("qwen2", "qwen3", "qwen3_moe", "qwen3_5", "qwen3_5_moe"),
    *("gemma2", "gemma3_text", "gemma3", "gemma3n", "gemma4"),
]
STYLES = ["", "Keep it brief and to the point.\n\n", "Keep it brief and friendly, please.\n\n"]
TASKS = ["Hi", "Name a fruit.", "Name a planet that has rings."]
TEXTS = [style + task for style in STYLES for task in TASKS]
NEW_TOKENS = 6
BLOCK = 2


class Reference:
    def __init__(self, folder):
        self.model = load_plain(folder)

    def forward(self, ids, push=None, push_from=0):
        """Residuals [blocks, L, D] and logits [L, V]."""
        outputs = []

        def tap(block, inputs, output):
            streams = output[:, 0] if output.ndim == 4 else output  # [streams, L, D]; only Gemma 3n has several
            if push is not None and len(outputs) == BLOCK:
                streams[:, push_from:] += torch.tensor(push).view(len(streams), 1, -1)
            outputs.append(torch.cat(list(streams), -1))

        hooks = [block.register_forward_hook(tap) for block in self.model.get_decoder().layers]
        logits = self.model(torch.tensor([ids]), use_cache=False).logits[0]
        for hook in hooks:
            hook.remove()
        return torch.stack(outputs).numpy(), logits.numpy()

    def steered(self, ids, vectors):
        """Log-probabilities [L, V], with `vectors` [blocks, D] added at every token."""
        hooks = [
            block.register_forward_hook(
                lambda _, __, x, own=own: x + (own.view(len(x), 1, 1, -1) if x.ndim == 4 else own)
            )
            for block, own in zip(self.model.get_decoder().layers, torch.as_tensor(vectors), strict=True)
        ]
        logits = self.model(torch.tensor([ids]), use_cache=False).logits[0]
        for hook in hooks:
            hook.remove()
        return logits.log_softmax(-1)

    def assert_is_greedy(self, prompt, reply, stops, push=None, most=NEW_TOKENS):
        """One pass over prompt and reply shows every token that greedy decoding picks."""
        residuals, logits = self.forward(prompt + reply.token_ids, push, len(prompt) - 1)
        *picked, following = logits[len(prompt) - 1 :].argmax(-1).tolist()
        assert reply.token_ids == picked
        assert not stops & set(picked)
        assert reply.truncated == (len(picked) == most)
        assert reply.truncated or following in stops
        if picked:
            assert_close(reply.pooled, residuals[BLOCK, len(prompt) :].mean(0))
        else:
            assert reply.pooled is None


def assert_close(found, expected, tolerance=1e-4):
    np.testing.assert_allclose(found, expected, atol=tolerance * np.abs(expected).max(), rtol=0)


@pytest.fixture(autouse=True)
def short_prefixes_are_shared(monkeypatch):
    monkeypatch.setattr("stylescope.engine.speedups.LEAST_SAVING", 32)


@pytest.fixture(scope="module", params=FAMILIES)
def folders(request, tmp_path_factory):
    return save_published(tmp_path_factory.mktemp(request.param), request.param)


@pytest.fixture(scope="module")
def folder(folders):
    return folders[0]


@pytest.fixture(scope="module")
def reference(folders):
    return Reference(folders[1])


@pytest.fixture(scope="module", params=["torch", "mlx"])
def load(request, folder):
    if request.param == "mlx":
        pytest.importorskip("stylescope.engine.mlx")
    return functools.cache(lambda dtype: ss.load_model(folder, backend=request.param, dtype=dtype))


@pytest.fixture
def model(load):
    return load("float32")


def test_residuals_and_lens_match_a_cold_run_with_every_speedup(model, reference):
    speedups = model.ready().speedups
    assert speedups.batches and speedups.prefixes and speedups.kernels == model.backend.has_kernels
    prompts = model.chat.prompts(TEXTS)
    replies = model.generate([Request(prompt) for prompt in prompts], 0, capture=True)
    for prompt, reply in zip(prompts, replies, strict=True):
        residuals, logits = reference.forward(prompt)
        assert_close(reply.residuals, residuals[:, -1])
        assert_close(model.unembed(reply.residuals[-1:])[0], logits[-1])


@pytest.mark.parametrize("size", [1, 2, 8])
def test_rows_of_different_lengths_equal_their_solo_runs(model, reference, size):
    prompts = model.chat.prompts(TEXTS[::-1][:size])
    replies = model.generate([Request(prompt) for prompt in prompts], NEW_TOKENS, block=BLOCK)
    for prompt, reply in zip(prompts, replies, strict=True):
        reference.assert_is_greedy(prompt, reply, model.chat.stop_tokens)


def test_steered_rows_stay_right_while_the_batch_shrinks(model, reference, monkeypatch):
    prompts = model.chat.prompts(TEXTS[:4] * 2 + TEXTS[-1:] * 3)
    pushes = np.random.default_rng(0).normal(0, 8, (len(prompts), model.hidden_size)).astype(np.float32)
    pushes[-1] = 0
    requests = [Request(prompt, push=push) for prompt, push in zip(prompts, pushes, strict=True)]
    requests[-2] = Request(prompts[-2])
    whole = model.generate(requests, NEW_TOKENS, block=BLOCK)
    assert whole[-1].token_ids == whole[-2].token_ids
    stops = {reply.token_ids[step] for step, reply in enumerate(whole[:4]) if len(reply.token_ids) > step}
    monkeypatch.setattr(model.chat, "stop_tokens", stops)

    replies = model.generate(requests, NEW_TOKENS, block=BLOCK)
    assert len({len(reply.token_ids) for reply in replies}) > 1
    for request, reply in zip(requests, replies, strict=True):
        reference.assert_is_greedy(request.prompt, reply, stops, request.push)


def test_replies_stay_right_when_a_shrunken_batch_outgrows_its_cache(model, reference, monkeypatch):
    requests = [Request(prompt) for prompt in model.chat.prompts(TEXTS[:4])]
    monkeypatch.setattr(model.chat, "stop_tokens", set())
    whole = [reply.token_ids for reply in model.generate(requests, 36)]
    stop = min({token for ids in whole for token in ids[:30]}, key=lambda token: sum(token in ids for ids in whole))
    monkeypatch.setattr(model.chat, "stop_tokens", {stop})
    replies = model.generate(requests, 36, block=BLOCK)
    assert {reply.truncated for reply in replies} == {True, False}
    for request, reply in zip(requests, replies, strict=True):
        reference.assert_is_greedy(request.prompt, reply, {stop}, most=36)


def test_reading_matches_in_strides_too(model, reference, monkeypatch):
    monkeypatch.setattr(prefill, "_STRIDE", 16)
    monkeypatch.setattr("stylescope.engine.sampling._CPU_LOGITS", 1000)
    prompts = model.chat.prompts(TEXTS)
    replies = model.chat.encode(["A", "A pear, or else a ripe plum.", "Saturn"] * 3)
    readings = model.read(prompts, replies, blocks=[2, 0], score=True)
    for prompt, reply, reading in zip(prompts, replies, readings, strict=True):
        residuals, logits = reference.forward(prompt + reply)
        logprobs = torch.tensor(logits[len(prompt) - 1 : -1]).log_softmax(-1).numpy()
        assert_close(reading.pooled, residuals[[2, 0], len(prompt) :].mean(1))
        assert_close(reading.logprobs, logprobs[np.arange(len(reply)), reply])
    shallow = model.read(prompts, replies, blocks=[0])  # which skips the later blocks
    assert_close([reading.pooled[0] for reading in shallow], np.array([reading.pooled[1] for reading in readings]))


def test_expectations_are_the_mean_distribution_along_a_reply(model, reference):
    prompts = model.chat.prompts(TEXTS[-3:])
    replies = model.chat.encode(["A", "A pear, or else a ripe plum.", "Saturn"])
    for prompt, reply, found in zip(prompts, replies, model.expect(prompts, replies, first_weight=3), strict=True):
        each = torch.tensor(reference.forward(prompt + reply)[1][len(prompt) - 1 : -1]).softmax(-1).numpy()
        assert_close(found, np.average(each, 0, [3] + [1] * (len(reply) - 1)))


def test_bfloat16_stays_near(load):
    exact, fast = load("float32"), load("bfloat16")
    requests = [Request(prompt) for prompt in exact.chat.prompts([*TEXTS[:4], "A long one. " * 25])]
    expected, found = (
        np.stack([reply.residuals for reply in model.generate(requests, 2, capture=True)]) for model in (exact, fast)
    )
    assert found.dtype == np.float32
    # A near tie between experts may go the other way, so a mixture is judged by its typical prompt.
    mixture = "moe" in fast.model_type or fast.model_type == "gpt_oss"
    errors = np.abs(found - expected).max((1, 2)) / np.abs(expected).max()
    assert (np.median(errors) if mixture else errors.max()) < 0.05
    assert mixture or fast.ready().speedups.always != fast.backend.everywhere
    assert_close(fast.unembed(expected[:, -1]), exact.unembed(expected[:, -1]), 0.01)
    lessons = [Lesson(requests[0].prompt, [70, 80], Prediction.certain_of([70, 80]))]
    rough, fine = (model.gradient(lessons, some_vectors(model, 1)).ravel() for model in (fast, exact))
    assert rough @ fine > (0.5 if mixture else 0.95) * np.linalg.norm(rough) * np.linalg.norm(fine)


@pytest.mark.parametrize("backend", ["torch", "mlx"])
def test_large_query_and_key_biases_do_not_drown_the_scores(tmp_path, backend):
    """As in Qwen2.5, on the slowest rotary channel of the first block; heads are of a size that Metal fuses."""
    pytest.importorskip(f"stylescope.engine.{backend}")
    folder = save_tiny(tmp_path, "qwen2", head_dim=64, hidden_size=256, rope_parameters={"rope_theta": 1e6})
    weights = read_weights(folder)
    for part in "qk":
        weights[f"model.layers.0.self_attn.{part}_proj.bias"][31::64] = 256
    write_weights(folder, weights)
    model, reference = ss.load_model(folder, backend, "bfloat16"), Reference(folder)
    prompts = model.chat.prompts(TEXTS[:3])
    for prompt, reply in zip(prompts, model.generate([Request(p) for p in prompts], 8, block=0), strict=True):
        assert_close(reply.pooled, reference.forward(prompt + reply.token_ids)[0][0, len(prompt) :].mean(0), 0.02)
    assert 0 in model.ready().speedups.always.attention


@pytest.mark.parametrize("length", [1, 5])
def test_attention_keeps_large_scores_out_of_bfloat16(length):
    from stylescope.engine.torch.attention import attend

    torch.manual_seed(0)
    queries, keys, values = torch.randn(1, 4, length, 64), torch.randn(1, 2, 9, 64), torch.randn(1, 2, 9, 64)
    queries[..., 0] = keys[..., 0] = 256
    narrow, mask = [part.bfloat16() for part in (queries, keys, values)], torch.zeros(1, 1, length, 9)
    expected, _ = attend(None, *(part.float() for part in narrow), mask)
    assert_close(attend(None, *narrow, mask)[0].float(), expected.numpy(), 0.02)


@pytest.mark.parametrize("onednn", [True, False])
def test_wide_weights_and_plain_matmuls_give_the_same(tmp_path, monkeypatch, onednn):
    """A real model's unembedding is upcast in pieces, and CUDA and Arm do without oneDNN."""
    monkeypatch.setattr("stylescope.engine.torch.kernels._UPCAST", 64 * 48)
    if not onednn:
        monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: False)
    folder = save_tiny(tmp_path, "qwen2")
    model = ss.load_model(folder, "torch", "bfloat16")
    [prompt] = model.chat.prompts(TEXTS[-1:])
    [reply] = model.generate([Request(prompt)], 2, capture=True)
    residuals, logits = Reference(folder).forward(prompt)
    assert_close(reply.residuals, residuals[:, -1], 0.05)
    assert_close(model.unembed(residuals[-1, -1:])[0], logits[-1])


@pytest.mark.parametrize("bits", [4, 8])
def test_a_quantised_model_stays_quantised_and_equals_mlx_lm(tmp_path, bits):
    pytest.importorskip("stylescope.engine.mlx")
    import mlx.core as mx
    import mlx_lm

    source = save_tiny(tmp_path / "source", rope_parameters={"rope_type": "default", "rope_theta": 10000.0})
    folder = tmp_path / "quantised"
    mlx_lm.convert(str(source), str(folder), quantize=True, q_bits=bits, dtype="float32")
    plain, _ = mlx_lm.load(str(folder))
    model = ss.load_model(folder, backend="mlx", dtype="float32")
    prompts = model.chat.prompts(TEXTS)
    replies = model.generate([Request(prompt) for prompt in prompts], 0, capture=True)
    expected = np.stack([np.array(plain(mx.array([prompt]))[0, -1]) for prompt in prompts])
    assert_close(model.unembed(np.stack([reply.residuals[-1] for reply in replies])), expected)
    assert model.backend.network.model.embed_tokens.weight.dtype == mx.uint32
    with pytest.raises(ss.StylescopeError, match="quantised.*--backend mlx"):
        ss.load_model(folder, backend="torch")


def test_every_family_runs_after_mlx_lm_quantises_it(folder, reference, tmp_path):
    pytest.importorskip("stylescope.engine.mlx")
    import mlx_lm

    from stylescope.engine.mlx.network import _in_mlx_words

    source = shutil.copytree(folder, tmp_path / "source")
    edit_json(source / "config.json", **_in_mlx_words(ss.load_model(folder, "mlx").architecture))
    mlx_lm.convert(str(source), str(tmp_path / "quantised"), quantize=True, q_bits=8)
    (tmp_path / "quantised" / "generation_config.json").unlink(missing_ok=True)
    model = ss.load_model(tmp_path / "quantised", "mlx", "bfloat16")
    [prompt] = model.chat.prompts(TEXTS[-1:])
    [reply] = model.generate([Request(prompt)], 2, capture=True)
    residuals, logits = reference.forward(prompt)
    assert np.linalg.norm(reply.residuals - residuals[:, -1]) < 0.15 * np.linalg.norm(residuals[:, -1])
    assert_close(model.unembed(residuals[-1, -1:])[0], logits[-1], 0.05)


@pytest.mark.parametrize("backend", ["torch", "mlx"])
@pytest.mark.parametrize("family", ["llama", "qwen2", "gemma2", "gemma3_text", "gemma3"])
def test_a_config_in_the_older_words_means_the_same(family, backend, tmp_path):
    """Published checkpoints say `rope_theta` and `rope_scaling` where transformers now writes `rope_parameters`."""
    pytest.importorskip(f"stylescope.engine.{backend}")
    folder = save_tiny(tmp_path / "newer", family)
    config = json.loads((folder / "config.json").read_text())
    text = config.get("text_config", config)
    rope = text.pop("rope_parameters")
    if "full_attention" in rope:
        del text["layer_types"], text["_sliding_window_pattern"]
        scaling = {"rope_type": "linear", "factor": 2.0}
        text.update(rope_theta=9000.0, rope_local_base_freq=500.0, rope_scaling=scaling, sliding_window_pattern=2)
    else:
        text["rope_theta"] = rope["rope_theta"]
    older = shutil.copytree(folder, tmp_path / "older")
    (older / "config.json").write_text(json.dumps(config))
    model = ss.load_model(folder, backend, "float32")
    requests = [Request(model.chat.prompts(TEXTS)[-1])]
    found = ss.load_model(older, model.backend.name, "float32").generate(requests, 0, capture=True)
    assert_close(found[0].residuals, model.generate(requests, 0, capture=True)[0].residuals)


def some_vectors(model, seed):
    vectors = 0.05 * np.random.default_rng(seed).normal(size=(model.n_blocks, model.hidden_size)).astype(np.float32)
    vectors[0] = 0
    return vectors


def test_rows_with_their_own_vectors_in_a_wave_and_in_a_live_batch(model, reference, monkeypatch):
    monkeypatch.setattr("stylescope.engine.live._WORTH_A_PASS", 1)
    one, other = some_vectors(model, 1), some_vectors(model, 2)
    prompts = model.chat.prompts(TEXTS[3:7])
    requests = [Request(ids, vectors=own) for ids, own in zip(prompts, [one, None, one, other], strict=True)]
    replies = model.generate(requests, NEW_TOKENS, predict=True)
    for request, reply in zip(requests, replies, strict=True):
        vectors = 0 * one if request.vectors is None else request.vectors
        expected = reference.steered(request.prompt + reply.token_ids, vectors)[len(request.prompt) - 1 :].numpy()
        ids, logprobs = reply.prediction
        assert reply.token_ids == expected[: len(reply.token_ids)].argmax(-1).tolist()
        assert_close(logprobs, np.take_along_axis(expected[: len(ids)], ids, -1))

    batch, streams = LiveBatch(model), [Stream(one, NEW_TOKENS, 0, 1, lambda _: None) for one in requests * 2]
    batch.runs_ahead = model.backend.name == "mlx"  # as on a GPU
    with model.running():
        for stream in streams:  # each joins a step after the last, so the first ones have left by the end
            batch.add(stream)
            batch.step()
        while batch.rows:
            batch.step()
    assert [stream.token_ids for stream in streams] == [reply.token_ids for reply in replies] * 2
    assert [stream.remembered > 0 for stream in streams] == [False] * 4 + [True] * 4


def test_the_gradient_of_the_vectors_is_the_librarys(model, reference):
    prompts, replies = model.chat.prompts(TASKS[:2]), model.chat.replies(["Hello", "A pear."])
    lessons = [Lesson(ids, reply, Prediction.certain_of(reply)) for ids, reply in zip(prompts, replies, strict=True)]
    vectors, loss = torch.tensor(some_vectors(model, 1), requires_grad=True), 0
    for one in lessons:
        logprobs = reference.steered(one.prompt + one.reply, vectors)[len(one.prompt) - 1 : -1]
        loss = loss - logprobs[range(len(one.reply)), one.reply].sum()
    loss.backward()
    assert_close(model.gradient(lessons, some_vectors(model, 1))[1:], vectors.grad.numpy()[1:], 1e-3)
