import ast
from pathlib import Path

import numpy as np
import pytest

import stylescope as ss
from stylescope import corpus
from stylescope.engine import public

CHAT = [
    {"role": "system", "content": "Be kind."},
    {"role": "user", "content": "Hi"},
    {"role": "assistant", "content": "Hello."},
    {"role": "user", "content": "Name a fruit."},
]


@pytest.fixture
def model(tiny_folder, backend):
    return ss.load_model(tiny_folder, backend, "float32")


def test_capture_takes_texts_and_chats(model):
    states = ss.capture(model, ["Hi", CHAT, [{"role": "user", "content": "Hi"}]])
    assert states.residuals.shape == (3, 4, 64) and states.logits.shape == (3, 272)
    np.testing.assert_allclose(states.residuals[0], states.residuals[2], atol=1e-4)
    np.testing.assert_allclose(ss.capture(model, CHAT).logits[0], states.logits[1], atol=1e-4)
    assert states.prompts[1].startswith("<|im_start|>system\nBe kind.<|im_end|>")
    assert ss.generate(model, [CHAT], 1)[0].token_ids == [states.logits[1].argmax()]
    assert ss.capture(model, []).logits.shape == (0, 272)


def test_the_lens_lists_tokens_and_never_the_embeddings_spare_rows(tiny_model):
    states = ss.capture(tiny_model, "Hi")
    tops = ss.lens(tiny_model, states.residuals[0], count=272)
    assert len(tops) == 4 and len(tops[-1]) == 260 and all(tops[-1])
    assert tops[-1][0] == tiny_model.chat.token_text(states.logits[0, :260].argmax())
    with pytest.raises(ss.StylescopeError, match=r"states.residuals\[0\]"):
        ss.lens(tiny_model, states.residuals)


@pytest.mark.parametrize("temperature", [0, 1.0])
def test_a_stream_is_the_reply_in_pieces(model, temperature):
    pieces = list(ss.stream(model, CHAT, 40, temperature, seed=4))
    assert len(pieces) > 1 and "".join(pieces) == ss.generate(model, ["Hi", CHAT], 40, temperature, seed=4)[1].text


def test_a_stream_holds_back_half_a_character(tiny_model):
    [ids] = tiny_model.chat.encode(["é日本"])
    assert list(public._pieces(tiny_model, (token for token in ids))) == ["é", "日", "本"]


def test_a_stream_can_be_cancelled_or_paused_for_other_work(model, monkeypatch):
    whole = "".join(ss.stream(model, "Hi", 60, 1.0))
    paused, cancelled = ss.stream(model, "Hi", 60, 1.0), ss.stream(model, CHAT, 1000, 1.0)
    start, steps, forward = next(paused), [], model.backend.forward
    monkeypatch.setattr(model.backend, "forward", lambda *args, **options: steps.append(1) or forward(*args, **options))
    next(cancelled)
    cancelled.close()
    assert len(steps) < 20 and not list(cancelled)
    assert start + "".join(paused) == whole


def test_repeated_prompts_get_different_samples(tiny_model):
    assert len({reply.text for reply in ss.generate(tiny_model, ["Hi"] * 3, 12, 1.0)}) == 3


@pytest.mark.parametrize("prompt", [[{"role": "robot", "content": "x"}], [{"role": "user"}], CHAT[:3], 7, None])
def test_a_bad_prompt_is_refused_at_once(tiny_model, prompt):
    with pytest.raises(ss.StylescopeError, match="a prompt is a text|does not end with a user"):
        ss.stream(tiny_model, prompt)


@pytest.mark.parametrize("package", [ss, corpus])
def test_an_editor_sees_every_public_name(package):
    source = ast.parse(Path(package.__file__).read_text())
    names = [alias.name for node in source.body if isinstance(node, ast.ImportFrom) for alias in node.names]
    assert sorted(names) == package.__all__ and all(callable(getattr(package, name)) for name in names)
