import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import stylescope as ss
from stylescope.engine.requests import Request

TEXTS = [f"Keep it short and simple.\n\nTell me about {'many ' * n}things." for n in range(6)]


def replies_of(model, new_tokens=4):
    return model.generate([Request(prompt) for prompt in model.chat.prompts(TEXTS)], new_tokens, block=-2, capture=True)


def assert_same(found, expected):
    assert [reply.token_ids for reply in found] == [reply.token_ids for reply in expected]
    for field in ("residuals", "pooled"):
        np.testing.assert_allclose(*([getattr(r, field) for r in side] for side in (found, expected)), atol=1e-3)


def test_a_missing_backend_says_how_to_install_it(tiny_folder, monkeypatch):
    monkeypatch.setattr("stylescope.errors.find_spec", lambda name: None)
    with pytest.raises(ss.StylescopeError, match=r'pip install ".\[mlx\]"'):
        ss.load_model(tiny_folder, "mlx")


def test_mistakes_are_refused_before_the_weights_load(tiny_folder):
    model = ss.load_model(tiny_folder)
    with pytest.raises(ss.StylescopeError, match=r'"wordy wordy.*past the context .*\(2,048\)'):
        model.generate([Request(model.chat.prompts(["wordy " * 330])[0])], 128)
    with pytest.raises(ss.StylescopeError, match=r'"huge huge.*past the context'):
        model.chat.prompts(["huge " * 10**6] * 10)
    with pytest.raises(ss.StylescopeError, match="its weights do not"):
        model.generate([Request([5, 272])], 1)
    with pytest.raises(ss.StylescopeError, match="no block 4; choose one from 0 to 3"):
        model.generate([Request([5])], 1, block=4)
    with pytest.raises(ss.StylescopeError, match="vector of 64 values"):
        model.generate([Request([5], push=np.ones(3))], 1, block=1)
    assert model.backend.network is None


def test_a_residual_of_70000_survives_bfloat16(tiny_folder, backend):
    model = ss.load_model(tiny_folder, backend, "bfloat16")
    [reply] = model.generate([Request([5, 6], push=np.full(64, 70_000.0))], 2, block=1, capture=True)
    assert reply.residuals[1:] == pytest.approx(70_000, abs=50)


def test_running_out_of_memory_halves_the_batch_and_carries_on(tiny_folder, tiny_model, backend, monkeypatch):
    model = ss.load_model(tiny_folder, backend, "float32")
    model.ready()
    call, budget = model.backend._call, model.budget
    error = torch.OutOfMemoryError() if backend == "torch" else RuntimeError("[metal::malloc] Resource limit exceeded")
    limit = SimpleNamespace(rows=2)

    def cramped(tokens, *rest, **options):
        if len(tokens) > limit.rows:
            raise error
        return call(tokens, *rest, **options)

    monkeypatch.setattr(model.backend, "_call", cramped)
    assert_same(replies_of(model), replies_of(tiny_model))
    assert model.budget == budget
    limit.rows = 0
    with pytest.raises(ss.StylescopeError, match="out of memory on a single text"):
        replies_of(model)


def test_running_out_of_memory_at_the_last_wait_is_retried_and_limits_are_restored(
    tiny_folder, tiny_model, monkeypatch
):
    mx = pytest.importorskip("stylescope.engine.mlx").mx
    model, failures = ss.load_model(tiny_folder, "mlx", "float32"), [RuntimeError("Insufficient Memory")]
    model.ready()

    def synchronize():
        if failures:
            raise failures.pop()

    monkeypatch.setattr(mx, "synchronize", synchronize)
    before = mx.set_cache_limit(12345)
    assert_same(replies_of(model), replies_of(tiny_model))
    assert not failures and mx.set_cache_limit(before) == 12345 and os.environ["MLX_ENABLE_TF32"] == "0"


def test_a_model_with_only_empty_replies_is_an_error(tiny_model, monkeypatch):
    monkeypatch.setattr(tiny_model.chat, "stop_tokens", set(range(272)))
    with pytest.raises(ss.StylescopeError, match="every reply .* is empty"):
        ss.sweep(tiny_model, ["Be brief."], limit=2, max_new_tokens=4)


def test_finished_rows_leave_the_batch(tiny_model, monkeypatch):
    first = [reply.token_ids[0] for reply in replies_of(tiny_model, 1)]
    monkeypatch.setattr(tiny_model.chat, "stop_tokens", {first[0]})
    rows, forward = [], tiny_model.backend.forward
    monkeypatch.setattr(tiny_model.backend, "forward", lambda x, *a, **k: rows.append(len(x)) or forward(x, *a, **k))
    replies = replies_of(tiny_model, 20)
    assert replies[0].token_ids == [] and replies[0].pooled is None
    # A row is seen to have stopped one step late.
    assert sum(rows) == sum(min(len(reply.token_ids) + 2, 21) for reply in replies)


def test_released_weights_come_back(tiny_folder, backend):
    model = ss.load_model(tiny_folder, backend, "float32")
    before = replies_of(model)
    model.release()
    assert_same(replies_of(model), before)


def test_a_whole_sweep_on_mlx_needs_no_torch(tiny_folder, tmp_path):
    pytest.importorskip("stylescope.engine.mlx")
    (tmp_path / "styles.txt").write_text("Be brief.")
    packages = tmp_path / "packages"  # all that are installed, less PyTorch and what the extras bring
    packages.mkdir()
    for package in Path(np.__file__).parents[1].iterdir():
        if not package.name.startswith(("torch", "functorch", "accelerate", "peft", "sentence_transformers")):
            (packages / package.name).symlink_to(package)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(ss.__file__).parents[1]), str(packages)])}
    options = f"sweep --backend mlx --styles styles.txt --limit 6 --max-new-tokens 2 --out run --model {tiny_folder}"
    command = [sys.executable, "-S", "-m", "stylescope", *options.split()]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "run" / "report.html").exists()
