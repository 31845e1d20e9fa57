"""Runs saved by release 0.1.0 open, redraw, resume and steer. `fixtures/make_format1.py` tells how they were made."""

import contextlib
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from toy_corpus import toy_corpus

import stylescope as ss
from stylescope.axes.evaluation import evaluate
from stylescope.corpus import training
from stylescope.engine.model import Model
from stylescope.text import stylometrics

FIXTURES = Path(__file__).parent / "fixtures"
FIGURES = {"sweep": 12, "compare": 3, "axes": 1, "corpus-fit": 6, "corpus-eval": 4}
KINDS = [*FIGURES, "corpus-assign", "corpus-weights", "corpus-train"]


@pytest.fixture
def saved(tmp_path):
    return shutil.copytree(FIXTURES / "format1", tmp_path / "saved")


@pytest.fixture
def model(saved):
    return ss.load_model(saved / "model", "torch", "float32")


@pytest.mark.parametrize("kind", KINDS)
def test_each_opens_with_all_its_tables(kind):
    result = ss.load_result(FIXTURES / "format1" / kind)
    assert result.summary["findings"] and set(result.tables) == {path.stem for path in result.folder.glob("tables/*")}


@pytest.mark.parametrize("kind", FIGURES)
def test_each_redraws_though_a_metric_has_been_added_since(saved, kind, monkeypatch):
    added = (*stylometrics.METRICS, stylometrics.Metric("newer", "A newer metric", "points", 1))
    monkeypatch.setattr(stylometrics, "METRICS", added)
    monkeypatch.setattr("stylescope.report.sweep_text.METRICS", added, raising=False)
    page = ss.write_report(saved / kind).read_text(encoding="utf-8")
    assert len(list((saved / kind / "figures").glob("*.png"))) == FIGURES[kind] and "A newer metric" not in page


def test_each_resumes_with_no_work_done_again_though_its_model_is_elsewhere(saved, model, monkeypatch):
    made = runpy.run_path(FIXTURES / "make_format1.py")
    generate, captured = Model.generate, []

    def recorded(self, requests, *args, **options):
        captured.extend(self.chat.decode(request.prompt) for request in requests if options.get("capture"))
        return generate(self, requests, *args, **options)

    with contextlib.chdir(saved):
        # Verdicts on whole replies need more than these two saved: the controls, and the word mixes.
        monkeypatch.setattr(Model, "generate", recorded)
        ss.sweep(model, made["STYLES"], made["TASKS"], "sweep", max_new_tokens=4)
        ss.compare(model, "Keep it brief.", "Be concise.", made["TASKS"][:4], "compare", max_new_tokens=4, replies=2)
        assert captured and not [prompt for prompt in captured if "brief" in prompt or "concise" in prompt]
        for work in ("generate", "read", "unembed", "expect"):
            monkeypatch.setattr(Model, work, None)
        monkeypatch.setattr(training, "_PartTrainer", None)
        made["run_everything"](model, lambda: ss.load_model("corpus-train", "torch", "float32"))
    old, new = ({kind: ss.load_result(top / kind).summary for kind in KINDS} for top in (FIXTURES / "format1", saved))
    np.testing.assert_allclose(new["sweep"]["residual"]["cosine"], old["sweep"]["residual"]["cosine"], atol=1e-4)
    for kind in ("sweep", "compare"):
        assert ss.load_result(saved / kind / "earlier" / "1").summary == old[kind]
    for kind in ("axes", "corpus-assign", "corpus-weights", "corpus-train"):
        assert new[kind]["findings"] == old[kind]["findings"]


def test_an_axis_steers_as_it_did(saved, model):
    [entry] = ss.load_result(saved / "axes").summary["prompts"]
    steps = {step["strength"]: step["text"] for step in entry["axes"][0]["slider"]}
    assert len(set(steps.values())) > 1
    for strength, text in steps.items():
        assert ss.steer(model, saved / "axes", entry["prompt"], axis=1, strength=strength, max_new_tokens=8) == text


@pytest.mark.parametrize(("kind", "style"), [("sweep", "brief_1"), ("compare", "first")])
def test_a_wording_steers(saved, model, kind, style, monkeypatch):
    monkeypatch.setattr("stylescope.sliders.vectors._CALIBRATION_TOKENS", 4)
    if kind == "sweep":  # its fluent limits were saved too
        monkeypatch.setattr("stylescope.sliders.vectors.fluent_limits", None)
    replies = {ss.steer(model, saved / kind, "Hi.", style=style, strength=s, max_new_tokens=12) for s in (0, 5)}
    assert len(replies) == 2


def test_an_axis_exports_with_no_model(cli, saved):
    assert cli("export", saved / "axes", "--axis", 2, "--strength", 1, "--out", saved / "v.safetensors").exit_code == 0
    axis = ss.load_result(saved / "axes").summary["prompts"][0]["axes"][1]
    push = safetensors.numpy.load_file(saved / "v.safetensors")["direction.2"]
    np.testing.assert_allclose(push, axis["limits"][1] * np.array(axis["direction"]), rtol=1e-5)


def test_its_filled_sheet_scores_as_it_did(saved):
    ratings = evaluate(saved / "axes", embed=lambda phrases: np.eye(len(phrases))).summary["ratings"]
    assert (ratings["ratings"], ratings["median"]) == (4, 4)


def test_a_fit_labels_new_traces(saved, model):
    new = [row["text"] for row in toy_corpus(9)[-3:]]
    assert ss.load_corpus_styles(saved / "corpus-fit", model).assign(new).tolist() == [1, 2, 3]
