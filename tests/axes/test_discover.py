import json
import subprocess
import sys
from dataclasses import replace
from itertools import chain, repeat
from pathlib import Path

import numpy as np
import pytest

import stylescope as ss
from stylescope.axes import discover, poles
from stylescope.axes.records import Axis
from stylescope.naming import Label


def test_the_summary_holds_the_public_keys(axes_run):
    summary = json.loads((axes_run.folder / "summary.json").read_text())
    assert summary["block"] == 2
    assert [entry["prompt"] for entry in summary["prompts"]] == ["Describe the ocean.", "Write to my neighbour."]
    for entry in summary["prompts"]:
        first, second = entry["axes"]
        assert len({axis[end] for axis in (first, second) for end in ("label", "opposite")}) == 4
        assert 1 > first["explained_variance"] >= second["explained_variance"] > 0
        assert 0 <= first["stability"] <= 1
        assert np.linalg.norm(first["direction"]) == pytest.approx(1) and len(first["direction"]) == 64
        assert [len(first["poles"][side]) for side in ("negative", "positive")] == [4, 4]
    assert len(axes_run.tables["axes"]) == 8 and 0 <= summary["rediscovery"]["geometry"]["rate"]["estimate"] <= 1


def test_turning_an_axis_to_its_label_turns_everything_with_it(tiny_model, tmp_path, monkeypatch):
    runs = []
    for label in (Label("up", "down", 2, 1), Label("up", "down", 1, 2)):
        monkeypatch.setattr(discover, "name_difference", lambda *args, label=label: label)
        runs.append(ss.find_axes(tiny_model, "Hi.", tmp_path / str(len(runs)), samples=6, count=1, max_new_tokens=8))
    kept, turned = (run.summary["prompts"][0]["axes"][0] for run in runs)
    assert (kept["label"], turned["label"]) == ("up", "down")
    assert turned["direction"] == [-value for value in kept["direction"]]
    assert turned["poles"]["positive"] == kept["poles"]["negative"] and turned["limits"] == kept["limits"][::-1]
    assert turned["separation"] == pytest.approx(kept["separation"])
    assert runs[1].tables["samples"][0]["axis_1"] == -runs[0].tables["samples"][0]["axis_1"]
    for step in turned["slider"]:
        steered = ss.steer(tiny_model, runs[1].folder, "Hi.", axis=1, strength=step["strength"], max_new_tokens=8)
        assert steered == step["text"]


def test_a_finished_run_is_reused_and_a_damaged_one_mended(axes_run, axes_copy, rerun, tiny_model, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(tiny_model, "generate", None)
        assert rerun(axes_copy).summary == axes_run.summary
    for stage in ("samples", "names"):
        next((axes_copy / "parts" / stage).iterdir()).write_bytes(b"cut short")
    (axes_copy / "summary.json").write_text("{")
    assert rerun(axes_copy).summary == axes_run.summary


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"samples": 9}, "was run with samples 8"),
        ({"prompts": "Something else."}, "other prompts"),
        ({"seeds": 1}, "more seeds"),
        ({"count": 8}, "8 axes need more than 8 samples"),
        ({"strength": float("nan")}, "the strength is nan"),
        ({"seeds": 10**6}, "over the limit"),
    ],
)
def test_what_would_spoil_a_run_is_refused(axes_run, axes_copy, rerun, changes, cause):
    with pytest.raises(ss.StylescopeError, match=cause):
        rerun(axes_copy, **changes)
    assert ss.load_result(axes_copy).summary == axes_run.summary


def test_a_prompt_with_one_answer_is_reported_and_the_rest_go_on(tiny_model, tmp_path, monkeypatch):
    sampled = discover.saved_clouds
    monkeypatch.setattr(
        discover,
        "saved_clouds",
        lambda *args: [replace(c, texts=["4"] * 4) if c.prompt == "2+2?" else c for c in sampled(*args)],
    )
    small = {"samples": 4, "count": 1, "max_new_tokens": 4}
    with pytest.raises(ss.StylescopeError, match="replies are all identical"):
        ss.find_axes(tiny_model, "2+2?", tmp_path, **small)
    summary = ss.find_axes(tiny_model, ["2+2?", "Hi."], tmp_path, **small).summary
    assert [len(entry["axes"]) for entry in summary["prompts"]] == [0, 1]
    assert any('No axes for "2+2?"' in finding for finding in summary["findings"])


def test_another_judge_is_never_in_memory_with_the_model(tiny_folder, other_folder, tmp_path, monkeypatch):
    model, judge = (ss.load_model(folder, "torch", "float32") for folder in (tiny_folder, other_folder))
    events = []
    for name, backend in (("model", model.backend), ("judge", judge.backend)):
        for action in ("load", "release"):
            act = getattr(backend, action)
            monkeypatch.setattr(backend, action, lambda *a, e=f"{action} {name}", act=act: (events.append(e), act(*a)))
    result = ss.find_axes(model, "Hi.", tmp_path, samples=4, count=1, max_new_tokens=4, judge=judge)
    assert events == ["load model", "release model", "load judge", "release judge"]
    assert result.summary["judge"] == judge.name


def test_doubts_about_an_axis_are_spelt_out(axes_run):
    sound = {"stable": True, "entanglement": 0.1, "length_share": 0.0, "separation": 2.5, "loops": 0}
    axis = axes_run.summary["prompts"][0]["axes"][0] | sound
    sentences = Axis.from_saved(axis).sentences(0.6)
    assert len(sentences) == 3 and "perhaps" not in sentences[0]
    doubts = {"stable": False, "samples_needed": 120, "entanglement": 0.8, "separation": 0.2, "loops": 1}
    text = " ".join(Axis.from_saved(axis | doubts).sentences(0.6))
    assert all(part in text for part in ("unstable, perhaps", "120 samples", "mostly formatting", "a guess", "repeat"))


def test_both_backends_find_the_same_axes(tiny_model, tiny_folder, tmp_path):
    pytest.importorskip("mlx.core")
    torch_axis, mlx_axis = (
        ss.find_axes(model, "Hi.", tmp_path / name, samples=5, count=1, max_new_tokens=4).summary["prompts"][0]["axes"][
            0
        ]
        for name, model in (("torch", tiny_model), ("mlx", ss.load_model(tiny_folder, "mlx", "float32")))
    )
    np.testing.assert_allclose(mlx_axis["direction"], torch_axis["direction"], atol=1e-3)
    assert (mlx_axis["poles"], mlx_axis["label"]) == (torch_axis["poles"], torch_axis["label"])


def test_the_command_checks_its_input_before_it_looks_for_a_model(cli, tmp_path):
    for args, cause in (
        ([], "either a PROMPT or --prompts"),
        (["Hi.", "--samples", 2], "more samples"),
        ([""], "empty"),
    ):
        result = cli("axes", *args, "--model", tmp_path, "--out", tmp_path / "run")
        assert result.exit_code == 1 and cause in result.output and result.output.count("\n") == 1
    assert not (tmp_path / "run").exists()


def test_analysis_imports_no_backend():
    modules = "stylescope.axes.discover, stylescope.sliders.export, stylescope.axes.evaluation, stylescope.report.axes"
    code = f"import sys, {modules}; print([name for name in ('torch', 'mlx', 'transformers') if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_a_chat_is_sampled_with_its_history(tiny_model, tmp_path):
    question = {"role": "user", "content": "Hi."}
    chats = [[{"role": "system", "content": "Be kind."}, question], [question]]
    result = ss.find_axes(tiny_model, chats, tmp_path, samples=4, count=1, max_new_tokens=4)
    assert [entry["prompt"] for entry in result.summary["prompts"]] == ["System: Be kind.\n\nUser: Hi.", "Hi."]
    with discover.start_run(tiny_model, tmp_path, samples=4, count=1, max_new_tokens=4) as run:
        clouds = discover.saved_clouds(run, tiny_model, discover.read_prompts(chats), [0])
    assert [cloud.prompt_ids for cloud in clouds] == tiny_model.chat.prompts(chats)


def test_a_pole_text_that_loops_is_drawn_again_and_counted(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr(poles, "fluent_limits", lambda *args: np.ones((1, 2)))
    verdicts = chain([True], repeat(False))
    monkeypatch.setattr(poles.Baseline, "loops", lambda *args: next(verdicts))
    runs = [ss.find_axes(tiny_model, "Hi.", tmp_path / name, samples=4, count=1, max_new_tokens=8) for name in "ab"]
    assert [(run.tables["axes"][0]["redraws"], run.tables["axes"][0]["loops"]) for run in runs] == [(1, 0), (0, 0)]
    redrawn, first_drawn = ({row["text"] for row in run.tables["poles"]} for run in runs)
    assert len(redrawn - first_drawn) == 1


def test_a_file_name_is_not_taken_for_a_prompt(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("my prompts.txt").write_text("Say hi.\nSay bye.\n")

    def read(prompts):
        return [task.text for task in discover.read_prompts(prompts)]

    assert read("my prompts.txt") == ["Say hi.", "Say bye."]
    for prompt in ("Explain robots.txt", "Very " * 99 + "long.txt", "Hi."):
        assert read(prompt) == [prompt]
    assert read(["robots.txt"]) == ["robots.txt"]
    with pytest.raises(ss.StylescopeError, match="promts.txt"):
        discover.read_prompts("promts.txt")
