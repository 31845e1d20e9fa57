import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import stylescope as ss
from stylescope.engine.requests import Request
from stylescope.prompts import logits
from stylescope.prompts.saved import Captures
from stylescope.sliders.vectors import style_effect
from stylescope.store import RunFolder

STYLES = [
    {"id": "go", "cluster": "placebo", "text": "Go on."},
    {"id": "see", "cluster": "placebo", "text": "See below."},
    {"id": "brief", "cluster": "short", "opposite": "long", "text": "Keep it brief."},
    {"id": "concise", "cluster": "short", "text": "Be concise."},
    {"id": "long", "cluster": "long", "text": "Explain at length."},
]
STAGES = ["cells", "longer-replies", "word-mixes", "centred-logit-grams", "lens"]
WORDS = ["sea", "tax", "owls", "Paris", "tea", "chess", "rain", "maps", "jazz"]
TASKS = [{"id": word, "text": f"Describe {word}.", "category": "ababababc"[i]} for i, word in enumerate(WORDS)]


def sweep(model, out, styles=STYLES, tasks=TASKS, max_new_tokens=4):
    return ss.sweep(model, styles, tasks, out, max_new_tokens)


@pytest.fixture(scope="module")
def finished(tiny_model, tmp_path_factory):
    return sweep(tiny_model, tmp_path_factory.mktemp("sweep"))


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished.folder, tmp_path / "run")


@pytest.fixture
def computed(tiny_model, monkeypatch):
    """The number of prompts in each call that captures."""
    calls, generate = [], tiny_model.generate

    def counting(requests, *args, **options):
        if options.get("capture"):
            calls.append(len(requests))
        return generate(requests, *args, **options)

    monkeypatch.setattr(tiny_model, "generate", counting)
    return calls


@pytest.fixture(scope="module")
def states(tiny_model):
    """[tasks, styles, blocks, hidden]"""
    texts = [f"{style['text']}\n\n{task['text']}".strip() for task in TASKS for style in [{"text": ""}, *STYLES]]
    replies = tiny_model.generate([Request(prompt) for prompt in tiny_model.chat.prompts(texts)], 0, capture=True)
    return np.array([reply.residuals for reply in replies], float).reshape(len(TASKS), len(STYLES) + 1, 4, -1)


def centred(states):
    return states - states.mean(1, keepdims=True)


def rho(effects):
    return (effects.mean(0) ** 2).sum(-1) / (effects**2).sum(-1).mean(0)


def cosine(effects):
    units = effects.mean(0) / np.linalg.norm(effects.mean(0), axis=-1, keepdims=True)
    return units @ units.T


def test_the_summary_holds_the_posts_definitions(finished, states, tiny_model):
    summary, last = finished.summary, states[:, :, -1]
    assert [style["id"] for style in summary["styles"]] == ["none", "go", "see", "brief", "concise", "long"]
    for block in range(4):
        np.testing.assert_allclose(summary["residual"]["rho"][block], rho(centred(states[:, :, block])), atol=1e-4)
        np.testing.assert_allclose(
            summary["residual"]["cosine"][block], cosine(centred(states[:, :, block])), atol=1e-4
        )
    raw = tiny_model.unembed(last.reshape(-1, 64)).reshape(*last.shape[:2], -1)
    scores = centred(raw - raw.mean(2, keepdims=True))
    np.testing.assert_allclose(summary["logits"]["rho"], rho(scores), atol=1e-4)
    np.testing.assert_allclose(summary["logits"]["cosine"], cosine(scores), atol=1e-4)
    found = {(r["space"], r["category"]): r["rho"] for r in finished.tables["consistency"] if r["name"] == "short"}
    for space, effects in (("residual", centred(last)), ("logits", scores)):
        for category, tasks in ((None, slice(None)), ("a", slice(0, 8, 2)), ("b", slice(1, 8, 2))):
            assert found.pop((space, category)) == pytest.approx(rho(effects[tasks, 3:5].mean(1)), abs=1e-4)
    assert not found


def test_pca_and_the_lens_are_those_of_the_effects(finished, states, tiny_model):
    squares = np.linalg.svd(centred(states[:, :, -1]).reshape(-1, 64), compute_uv=False) ** 2
    assert finished.summary["pca"][-1]["explained_variance"] == pytest.approx(squares[:3] / squares.sum(), abs=1e-3)
    [row] = [row for row in finished.tables["lens"] if row["cluster"] == "short"]
    scores = tiny_model.unembed(centred(states[:, :, row["block"]])[:, 3:5].mean((0, 1))[None])[0]
    assert row["tokens"] == [tiny_model.chat.token_text(token) for token in np.argsort(-scores)[:10].tolist()]


def test_logits_do_not_depend_on_how_they_are_cut_up(finished, tiny_model, monkeypatch):
    monkeypatch.setattr(logits, "_CHUNK", 1)
    monkeypatch.setattr(logits, "_BATCH", 3)
    for row, expected in zip(
        sweep(tiny_model, None).tables["consistency"], finished.tables["consistency"], strict=True
    ):
        assert row == pytest.approx(expected, abs=1e-5)


def test_a_run_holds_its_replies_and_neither_logits_nor_figures(finished):
    lines = [json.loads(line) for line in (finished.folder / "generations.jsonl").read_text().splitlines()]
    assert len(lines) == (1 + 3 + 3) * 9  # the task alone, the wordings, and three controls
    assert list(lines[0])[:6] == ["style", "task", "task_text", "text", "n_tokens", "truncated"]
    assert {path.name for path in (finished.folder / "parts").iterdir()} == set(STAGES)
    assert not (finished.folder / "figures").exists()


def test_only_new_or_edited_cells_are_computed(finished, copy, tiny_model, computed):
    assert sweep(tiny_model, copy).summary == finished.summary
    renamed = sweep(tiny_model, copy, [{**style, "id": f"{style['id']}2"} for style in reversed(STYLES)])
    assert renamed.summary["logits"]["rho"][:0:-1] == pytest.approx(finished.summary["logits"]["rho"][1:], abs=1e-5)
    assert computed == []
    edited, more = [*STYLES[:-1], {**STYLES[-1], "text": "Say more."}], [*TASKS, {"text": "Sing."}]
    sweep(tiny_model, copy, edited)
    grown = sweep(tiny_model, copy, edited, more)
    assert computed == [9, 2, 7]
    fresh = sweep(tiny_model, None, edited, more)
    np.testing.assert_allclose(grown.summary["logits"]["cosine"], fresh.summary["logits"]["cosine"], atol=1e-4)


@pytest.mark.parametrize(
    ("method", "calls"), [("generate", 2), ("generate", 6), ("expect", 0), ("unembed", 1), ("unembed", 3)]
)
def test_an_interrupted_run_resumes_to_the_same_bits(tiny_model, tmp_path, monkeypatch, method, calls):
    monkeypatch.setattr(tiny_model, "batch_size", lambda tokens: 20)
    whole, work, left = sweep(tiny_model, None), getattr(tiny_model, method), iter(range(calls))

    def interrupted(*args, **options):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return work(*args, **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(tiny_model, method, interrupted)
        sweep(tiny_model, tmp_path)
    resumed = sweep(tiny_model, tmp_path)
    assert (resumed.summary, resumed.tables) == (whole.summary, whole.tables)


@pytest.mark.parametrize("stage", STAGES)
def test_a_damaged_part_is_recomputed(finished, copy, tiny_model, stage):
    part = min((copy / "parts" / stage).iterdir())
    part.write_bytes(part.read_bytes()[:-9])
    assert sweep(tiny_model, copy).tables == finished.tables


@pytest.mark.parametrize("fewer", [{"styles": STYLES[:3]}, {"tasks": TASKS[:2]}])
def test_a_smaller_rerun_keeps_the_earlier_result_as_a_run(finished, copy, tiny_model, fewer):
    kept = sweep(tiny_model, copy, **fewer).earlier
    assert ss.load_result(kept).tables == finished.tables != ss.load_result(copy).tables
    assert (kept / "generations.jsonl").read_bytes() == (finished.folder / "generations.jsonl").read_bytes()
    effects = [style_effect(RunFolder.open(folder), "long", 2)[0] for folder in (kept, finished.folder)]
    np.testing.assert_array_equal(*effects)


def test_a_wording_goes_before_the_last_turn_of_a_chat(tiny_model, tmp_path):
    history = [{"role": role, "content": role} for role in ("system", "user", "assistant")]
    chats = [[*history, {"role": "user", "content": "More?"}], [{"role": "user", "content": "More?"}]]
    assert sweep(tiny_model, tmp_path, tasks=chats).summary["n_tasks"] == 2
    prompts = [[*history, {"role": "user", "content": "Keep it brief.\n\nMore?"}], "Keep it brief.\n\nMore?"]
    replies = tiny_model.generate([Request(ids) for ids in tiny_model.chat.prompts(prompts)], 0, capture=True)
    saved = Captures.open(tmp_path).residuals(3)[:, 3]
    np.testing.assert_allclose(saved, [reply.residuals[3] for reply in replies], atol=1e-4)


def test_another_setting_is_refused(copy, tiny_model):
    with pytest.raises(ss.StylescopeError, match="max_new_tokens 4, not 5"):
        sweep(tiny_model, copy, max_new_tokens=5)


def test_a_task_past_the_context_is_refused_before_anything_is_made(tiny_model, tmp_path):
    with pytest.raises(ss.StylescopeError, match="context"):
        sweep(tiny_model, tmp_path / "run", tasks=["Hi", "word " * 500])
    assert not (tmp_path / "run").exists()


def test_a_disk_too_small_is_refused_before_the_work(tiny_model, tmp_path, monkeypatch, computed):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    with pytest.raises(ss.StylescopeError, match="make room"):
        sweep(tiny_model, tmp_path)
    assert computed == []


def test_style_effect_is_against_the_mean_placebo(finished, states):
    means, run = states[:, :, 2].mean(0), RunFolder.open(finished.folder)
    np.testing.assert_allclose(style_effect(run, "brief", 2)[0], means[3] - means[1:3].mean(0), atol=1e-4)
    with pytest.raises(ss.StylescopeError, match="name one of none, go"):
        style_effect(run, "breif", 2)
    with pytest.raises(ss.StylescopeError, match="0 to 3"):
        style_effect(run, "brief", 4)


def test_the_command_captures_without_generating_and_draws_the_report(cli, tiny_folder, tmp_path):
    (tmp_path / "styles.txt").write_text("Be brief, please.\n")
    options = "--limit", 2, "--max-new-tokens", 0, "--model", tiny_folder, "--out", tmp_path / "run"
    run = cli("sweep", "--styles", tmp_path / "styles.txt", *options)
    assert "Too few tasks" in run.stdout and "No replies were generated" in run.stdout
    assert (tmp_path / "run/report.html").exists() and not (tmp_path / "run/generations.jsonl").read_text()
