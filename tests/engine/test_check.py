"""The self-check meets faults planted in each speed-up, and the answers stay right."""

from contextlib import nullcontext
from importlib import import_module

import numpy as np
import pytest
from tiny import save_tiny

import stylescope as ss
from stylescope.engine import startup
from stylescope.engine.prefill import Prefill
from stylescope.engine.torch import kernels

PROMPTS = [f"Keep it short and simple, please.\n\nTell me about {'many ' * n}things." for n in range(6)]


@pytest.fixture(autouse=True)
def fresh_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(startup, "user_cache_path", lambda name: tmp_path / "cache")


@pytest.fixture
def expected(tiny_model):
    return ss.capture(tiny_model, PROMPTS).residuals, [reply.token_ids for reply in ss.generate(tiny_model, PROMPTS, 4)]


def assert_right(model, expected):
    np.testing.assert_allclose(ss.capture(model, PROMPTS).residuals, expected[0], atol=1e-3)
    assert [reply.token_ids for reply in ss.generate(model, PROMPTS, 4)] == expected[1]


@pytest.mark.parametrize("off", [{"prefixes"}, {"batches", "prefixes"}])
def test_a_speedup_that_changes_the_answer_is_switched_off(tiny_folder, backend, expected, monkeypatch, off):
    model = ss.load_model(tiny_folder, backend, "float32")
    cache = import_module(f"stylescope.engine.{backend}.cache").Cache
    if "batches" in off:
        monkeypatch.setattr(cache, "padded", lambda *args: nullcontext())  # padding counts as text
    else:
        monkeypatch.setattr(cache, "take", lambda self, rows, take=cache.take: take(self, 0 * rows))
    speedups = model.ready().speedups
    assert {name for name in ("batches", "prefixes") if not getattr(speedups, name)} == off
    assert_right(model, expected)


def test_a_wrong_kernel_is_taken_out_again(tiny_folder, expected, monkeypatch):
    monkeypatch.setattr(
        kernels, "_tested", lambda module, make, *rest: (lambda x: x) if make is kernels._norm else None
    )
    model = ss.load_model(tiny_folder, "torch", "float32")
    assert (model.ready().speedups.kernels, model.ready().speedups.prefixes) == (False, True)
    assert_right(model, expected)


def test_a_model_whose_cache_is_wrong_is_refused_by_name(tiny_folder, backend, monkeypatch):
    feed = Prefill.feed

    def forgetful(prefill, batch, cache, **options):
        return feed(prefill, batch, prefill.backend.new_cache(None), **options)

    monkeypatch.setattr(Prefill, "feed", forgetful)
    with pytest.raises(ss.StylescopeError, match=f"a llama model, cannot be read on {backend}.*off its plain ones"):
        ss.generate(ss.load_model(tiny_folder, backend, "float32"), "Hi")


def test_a_family_that_nobody_listed_runs_with_its_own_cache(tmp_path):
    model = ss.load_model(save_tiny(tmp_path / "model", "mamba"), "torch", "float32")
    together = [reply.token_ids for reply in ss.generate(model, PROMPTS[:2], 3)]
    assert not model.ready().speedups.batches and together[1] == ss.generate(model, PROMPTS[1], 3)[0].token_ids


def test_the_outcome_is_remembered_for_those_weights_and_that_precision(tiny_folder, tmp_path, monkeypatch):
    checks, check = [], startup.self_check
    monkeypatch.setattr(startup, "self_check", lambda *args: checks.append(1) or check(*args))
    first, again = (ss.load_model(tiny_folder, "torch", "bfloat16").ready() for _ in range(2))
    assert first == again and len(checks) == 1
    [saved] = (tmp_path / "cache").rglob("*.json")
    saved.write_text('{"cut off')
    assert ss.load_model(tiny_folder, "torch", "bfloat16").ready() == first and len(checks) == 2
    ss.load_model(tiny_folder, "torch", "float32").ready()
    ss.load_model(save_tiny(tmp_path / "other", seed=1), "torch", "float32").ready()
    assert len(checks) == 4


def test_a_cache_folder_that_cannot_be_written_stops_nothing(tiny_folder, tmp_path, expected):
    (tmp_path / "cache").write_text("a file")
    assert_right(ss.load_model(tiny_folder, "torch", "float32"), expected)


def test_the_command_prints_a_report_with_no_path(cli, tiny_folder, backend):
    output = cli("check", "--model", tiny_folder, "--backend", backend, "--dtype", "bfloat16").output
    for wanted in ("Self-check  passed", "shared prefixes on", "In float32", "Memory", "tokens a second", "alone"):
        assert wanted in output
    assert str(tiny_folder.parent) not in output
