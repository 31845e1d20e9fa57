from types import SimpleNamespace

import gguf
import numpy as np
import pytest
import safetensors.numpy
import torch
from hypothesis import given
from hypothesis import strategies as st
from tiny import load_plain, save_tiny, some_slider

import stylescope as ss
from stylescope.engine.requests import Request
from stylescope.results import save_result, write_csv
from stylescope.sliders import courses, fitting, strengths
from stylescope.store import RunFolder
from stylescope.text.printable import printable

STRENGTHS = st.floats(-3, 3, width=16)


@pytest.fixture(autouse=True)
def short_trials(monkeypatch):
    monkeypatch.setattr(strengths, "_TOKENS", 4)


@given(STRENGTHS, STRENGTHS)
def test_each_end_scales_and_sliders_add(tiny_model, one, other):
    plain, ends = some_slider(tiny_model, 0), some_slider(tiny_model, 1, two_ended=True)
    expected = one * plain.vectors + abs(other) * (ends.vectors if other >= 0 else ends.opposite)
    for mixed in (
        np.float64(one) * plain + ends * other,
        sum([one * plain, other * ends]),
        -(-one * plain - other * ends),
    ):
        np.testing.assert_allclose(mixed.vectors_for(tiny_model), expected, atol=1e-6)


def test_a_file_keeps_all_and_replaces_no_other_kind(tiny_model, tiny_folder, tmp_path):
    slider = some_slider(tiny_model, two_ended=True)
    slider.save(path := tmp_path / "ends.safetensors")
    loaded = ss.load_slider(path)
    assert repr(loaded) == repr(slider) and (2 * loaded).fluent == (-0.25, 1.0)
    np.testing.assert_array_equal([loaded.vectors, loaded.opposite], [slider.vectors, slider.opposite])
    with pytest.raises(ss.StylescopeError, match="not a steering vector"):
        slider.save(tiny_folder / "model.safetensors")
    path.write_bytes(path.read_bytes()[:-9])
    for file in (path, tiny_folder / "model.safetensors", tmp_path):
        with pytest.raises(ss.StylescopeError, match="not a slider"):
            ss.load_slider(file)


def test_a_vector_that_the_first_release_exported_is_a_slider(tiny_model, tmp_path):
    about = {
        "model": "m",
        "revision": tiny_model.identity["revision"],
        "label": "warm",
        "block": "2",
        "strength": "0.6",
    }
    about = {f"stylescope.{key}": value for key, value in about.items()}
    safetensors.numpy.save_file({"direction.2": np.ones(64, np.float32)}, tmp_path / "v.safetensors", about)
    assert ss.load_slider(tmp_path / "v.safetensors").vectors_for(tiny_model).mean(1).tolist() == [0, 0, 1, 0]


def test_the_range_ends_before_loops_gibberish_and_other_subjects(tiny_folder, monkeypatch):
    model = ss.load_model(tiny_folder, "torch", "float32")
    slider = ss.Slider.of(model, np.ones((4, 64), np.float32), "ones")

    def generate(requests, *_):
        """A reply's first token names its fault."""
        faults = [fault * (own.vectors[0, 0] >= 1.5 or own.vectors[0, 0] <= -1) for own in requests]
        return [SimpleNamespace(token_ids=[kind, *([7] * 20 if kind == 1 else range(20))]) for kind in faults]

    def scores(model, prompts, replies):
        return np.array([[9 if ids[0] == 2 else 1, 0 if ids[0] == 3 else 1] for ids in replies], float).T

    monkeypatch.setattr(model, "generate", generate)
    monkeypatch.setattr(strengths, "_scores", scores)
    for fault in (0, 1, 2, 3):
        assert strengths.with_fluent_range(model, slider).fluent == ((-0.5, 1) if fault else (-3, 3))


def test_other_weights_are_refused(tiny_model, tmp_path):
    other = ss.load_model(save_tiny(tmp_path, seed=1), "torch")
    with pytest.raises(ss.StylescopeError, match="from another model"):
        ss.generate(other, "Hi", slider=some_slider(tiny_model))
    with pytest.raises(ss.StylescopeError, match="cannot be added"):
        some_slider(tiny_model) + some_slider(other)


def test_steer_and_export_take_a_mix(cli, tiny_model, tmp_path):
    one, other = some_slider(tiny_model, 0), some_slider(tiny_model, 1)
    one.save(tmp_path / "a:b.safetensors"), other.save(tmp_path / "c.safetensors")
    sources, mixed = (f"{tmp_path}/a:b.safetensors:-0.5", tmp_path / "c.safetensors"), other - 0.5 * one
    text = ss.generate(tiny_model, "Hi", 8, 0.7, 0.95, slider=mixed)[0].text
    assert (
        text
        == "".join(ss.stream(tiny_model, "Hi", 8, 0.7, 0.95, slider=mixed))
        != ss.generate(tiny_model, "Hi", 8, 0.7, 0.95)[0].text
    )
    assert (
        cli("steer", *sources, "Hi", "--max-new-tokens", 8, "--backend", "torch", "--dtype", "float32").stdout
        == printable(text) + "\n"
    )
    assert cli("export", *sources, "--out", tmp_path / "v.gguf").exit_code == 0
    tensors = {tensor.name: tensor.data for tensor in gguf.GGUFReader(tmp_path / "v.gguf").tensors}
    np.testing.assert_allclose([tensors.pop(f"direction.{block}") for block in (1, 2, 3)], mixed.vectors[1:], atol=1e-7)
    assert not tensors
    assert "not a strength" in cli("steer", f"{sources[1]}:much", "Hi").output


@pytest.mark.parametrize("backend", ["torch", "mlx"])
def test_fitting_recovers_a_known_slider_on_unseen_tasks(tiny_folder, backend, monkeypatch):
    pytest.importorskip(f"stylescope.engine.{backend}")
    monkeypatch.setattr(courses, "REPLY_TOKENS", 8)
    monkeypatch.setattr(fitting, "MAX_ROUNDS", 2)
    model = ss.load_model(tiny_folder, backend, "float32")
    known = 0.3 * some_slider(model).vectors

    def lessons(number):
        prompts = model.chat.prompts([f"{number} and {other}?" for other in range(32)])
        return courses.imitating(model, [Request(ids, vectors=known) for ids in prompts], prompts)

    slider = fitting.fit(model, [courses.Course("known", lessons(-1), lessons, is_wording=True)])
    unseen = lessons(99)
    kept = 1 - fitting.losses(model, unseen, slider.vectors).sum() / fitting.losses(model, unseen, 0 * known).sum()
    assert kept > 0.8 and slider.kept.estimate == pytest.approx(kept, abs=0.05) and not slider.vectors[0].any()


def test_the_command_fits_two_wordings_and_own_writing(cli, tiny_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(courses, "REPLY_TOKENS", 4)
    monkeypatch.setattr(fitting, "MAX_ROUNDS", 1)
    options = "--model", tiny_folder, "--out", (out := tmp_path / "s.safetensors")
    (tmp_path / "prompt.md").write_text("Be formal.")
    (tmp_path / "tasks.txt").write_text("\n".join(f"Count to {number}." for number in range(12)))
    assert (
        cli(
            "slider", tmp_path / "prompt.md", "--against", "Be casual.", "--tasks", tmp_path / "tasks.txt", *options
        ).exit_code
        == 0
    )
    slider = ss.load_slider(out)
    assert slider.source == "“Be formal.” against “Be casual.”" and slider.opposite.any() and slider.kept.estimate > 0

    (writing := tmp_path / "writing").mkdir()
    for number in range(5):
        (writing / f"{number}.md").write_text(f"Aha! Oho! {number} aha, oho! " * 3)
    assert cli("slider", "--samples", writing, *options).exit_code == 0
    assert ss.load_slider(out).source == "5 writing samples"

    with RunFolder.start(tmp_path / "assigned", "corpus assign", {}) as run:
        rows = [{"style": 1 + number % 2, "text": f"- {'Aha! ' * 9}{number}"} for number in range(12)]
        save_result(
            run.path,
            {"styles": [{"style": 2, "name": "loud"}]},
            {},
            {"assigned.csv": lambda path: write_csv(path, rows)},
        )
    assert cli("slider", "--run", run.path, "--style", 2, *options).exit_code == 0
    assert ss.load_slider(out).source == "the corpus style loud"
    for arguments, cause in (
        (["Hi", "--samples", writing], "one source"),
        ([" "], "is empty"),
        (["Hi", "--axis", 1], "with a run"),
    ):
        assert cause in cli("slider", *arguments, *options).output


@pytest.mark.parametrize("family", ["llama", "gemma2"])
def test_a_baked_model_has_the_effect_in_plain_transformers(tmp_path, family, monkeypatch):
    monkeypatch.setattr(courses, "REPLY_TOKENS", 16)
    model = ss.load_model(save_tiny(tmp_path / "model", family), "torch", "float32")
    slider = some_slider(model)
    slider.vectors[:-1] = 0  # a random model's MLP is too wild to see a vector early
    steered = model.predict(prompts := model.chat.prompts(["An unseen task."]), [[70] * 9], vectors=slider.vectors)[0]
    kept = ss.bake_slider(model, slider, tmp_path / "baked")
    errors = [
        np.take_along_axis(
            load_plain(tmp_path / name)(torch.tensor([prompts[0] + [70] * 8])).logits[0, -9:].log_softmax(-1).numpy(),
            steered.ids,
            -1,
        )
        - steered.logprobs
        for name in ("baked", "model")
    ]
    assert kept.estimate > 0.5 and (errors[0] ** 2).sum() < 0.5 * (errors[1] ** 2).sum()
    with pytest.raises(ss.StylescopeError, match="is not empty"):
        ss.bake_slider(model, slider, tmp_path / "model")
