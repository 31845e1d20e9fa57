import json
import shutil

import numpy as np
import pytest
import safetensors.numpy
import torch
from published import read_weights, save_published
from transformers import AutoModelForCausalLM

import stylescope as ss
from stylescope import corpus
from stylescope.corpus import training
from stylescope.corpus.finetuning import TrainingSet, tokenise
from stylescope.corpus.replies import ReplyLoss

ROWS = [
    {"question": "One?", "text": "A long first answer.", "style": 1, "weight": 2},
    {"question": "The second question?", "text": "Two.", "style": 2, "weight": 1},
    {"question": "Three?", "text": "The third.", "style": 2, "weight": 1},
]


def gradient(model, rows, passes, folder, monkeypatch):
    """What the Trainer hands to gradient clipping, for one step on all of the rows."""
    seen = []

    def record(_, objective):
        seen.append(torch.cat([weight.grad.flatten() for weight in objective.parameters()]))

    monkeypatch.setattr(training._PartTrainer, "_clip_grad_norm", record)
    examples, _ = tokenise(model, TrainingSet(rows), corpus.TrainSettings())
    network = training.load_language_model(model, "float32")
    training.optimise(
        ReplyLoss(network, examples, len(rows), 0, autocast=False, labelled=True), folder, 1, 1e-3, passes
    )
    return seen[0]


@pytest.mark.parametrize("passes", [1, 2, 5])
def test_a_weight_of_two_gives_the_gradient_of_a_duplicate(tiny_model, tmp_path, monkeypatch, passes):
    unweighted = [{**row, "weight": 1} for row in ROWS]
    duplicated = gradient(tiny_model, [*unweighted, unweighted[0]], 1, tmp_path / "a", monkeypatch)
    weighted = gradient(tiny_model, ROWS, passes, tmp_path / "b", monkeypatch)
    assert (weighted - duplicated).norm() < 1e-4 * duplicated.norm()
    assert (
        gradient(tiny_model, unweighted, passes, tmp_path / "c", monkeypatch) - weighted
    ).norm() > 0.05 * weighted.norm()


def test_replies_cut_to_their_openings_get_no_early_end(tiny_model):
    examples, _ = tokenise(tiny_model, TrainingSet(ROWS), corpus.TrainSettings(reply_tokens=6))
    long, short = tiny_model.chat.encode([row["text"] for row in ROWS[:2]])
    assert [examples[0]["reply"], examples[1]["reply"]] == [long[:6], [*short, tiny_model.chat.end_of_turn]]


@pytest.mark.parametrize("labelled", [False, True])
def test_the_loss_covers_the_reply_and_its_end_and_stresses_the_opening_for_a_label(tiny_model, labelled):
    examples, _ = tokenise(tiny_model, TrainingSet(ROWS), corpus.TrainSettings("vanilla"))
    prompts = tiny_model.chat.prompts([row["question"] for row in ROWS])
    replies = [[*ids, tiny_model.chat.end_of_turn] for ids in tiny_model.chat.encode([row["text"] for row in ROWS])]
    logprobs = np.concatenate([reading.logprobs for reading in tiny_model.read(prompts, replies, score=True)])
    places = np.concatenate([np.arange(len(reply)) + 1 for reply in replies])
    weights = 1 + labelled * len(places) / 3 * 0.6079 / places**2
    losses = ReplyLoss(training.load_language_model(tiny_model, "float32"), examples, 3, 0, False, labelled)(0, 0, 1)
    assert losses["loss"].item() == pytest.approx(-np.average(logprobs, weights=weights), rel=1e-5)
    assert losses["cross_entropy"].item() == pytest.approx(-logprobs.mean(), rel=1e-5)


@pytest.mark.parametrize(
    ("arm", "labels", "weight"),
    [
        ("weighted", "true", 2),
        ("vanilla", None, 1),
        ("labels", "true", 1),
        ("random-labels", "random", 1),
        ("weights", None, 2),
    ],
)
def test_each_arm_gets_its_labels_and_weights(tiny_model, arm, labels, weight):
    examples, _ = tokenise(tiny_model, TrainingSet(ROWS * 10), corpus.TrainSettings(arm))
    asked = [tiny_model.chat.decode(example["prompt"]).partition("[style_")[2][:3] for example in examples]
    true = [f"{row['style']}]\n" for row in ROWS * 10]
    assert examples[0]["weight"] == weight
    assert sorted(asked) == (sorted(true) if labels else [""] * 30)
    assert (asked == true) == (labels == "true")


@pytest.mark.parametrize(("rank", "dtype"), [(0, "float32"), (8, "bfloat16")])
def test_the_result_loads_and_has_learnt_its_replies(tiny_folder, tmp_path, rank, dtype):
    model = ss.load_model(tiny_folder, backend="torch", dtype=dtype)
    settings = corpus.TrainSettings(epochs=8, lora_rank=rank, learning_rate=3e-3, micro_batch_size=3, max_tokens=200)
    result = corpus.finetune(model, [*ROWS, {**ROWS[0], "text": "long " * 99}], tmp_path, settings)
    assert result.summary["excluded"] == {"longer than 200 tokens with their question": 1}
    before, after = (
        each.read(each.chat.prompts(["[style_1]\nOne?"]), each.chat.encode([ROWS[0]["text"]]), score=True)[0].logprobs
        for each in (model, ss.load_model(tmp_path))
    )
    assert after.mean() > before.mean() + 1
    assert {path.suffix for path in tmp_path.rglob("*.*")} <= {"", ".json", ".safetensors", ".jinja", ".csv"}


def test_recomputing_activations_when_memory_is_short_changes_nothing(tiny_model, tmp_path, monkeypatch):
    settings = corpus.TrainSettings(epochs=3, learning_rate=1e-2)
    kept = corpus.finetune(tiny_model, ROWS, tmp_path / "kept", settings).tables["losses"]
    monkeypatch.setattr(tiny_model.backend, "memory", 0)
    recomputed = corpus.finetune(tiny_model, ROWS, tmp_path / "recomputed", settings).tables["losses"]
    assert recomputed[-1] == pytest.approx(kept[-1], rel=1e-3) and kept[-1]["loss"] < 0.9 * kept[0]["loss"]


def test_damaged_weights_are_trained_again(tiny_model, weighted, tuned, tmp_path):
    folder = shutil.copytree(tuned.folder, tmp_path / "copy")
    (folder / "model.safetensors").write_bytes(b"damaged")
    corpus.finetune(tiny_model, weighted.folder, folder, corpus.TrainSettings(epochs=0.2, lora_rank=2))
    again, first = (safetensors.numpy.load_file(each / "model.safetensors") for each in (folder, tuned.folder))
    assert all(np.array_equal(again[name], first[name]) for name in first)


def test_a_diverging_loss_stops_the_run(tiny_model, tmp_path):
    with pytest.raises(ss.StylescopeError, match="diverged at step .* lower --learning-rate"):
        corpus.finetune(tiny_model, ROWS, tmp_path, corpus.TrainSettings(epochs=5, lora_rank=0, learning_rate=10))
    assert not (tmp_path / "config.json").exists()


@pytest.mark.parametrize("cells", [{"style": "terse"}, {"style": 0}, {"weight": -1}, {"weight": "nan"}])
def test_bad_styles_and_weights_name_their_row(cells):
    with pytest.raises(ss.StylescopeError, match="row 2 of the training set"):
        TrainingSet([ROWS[0], {**ROWS[1], **cells}])


def test_a_style_that_is_too_long_is_refused_with_the_length_that_would_do(tiny_model, cases):
    data = TrainingSet(cases / "long_style.jsonl")
    with pytest.raises(ss.StylescopeError, match="12 of the 12 traces of style 3 are longer .* --reply-tokens"):
        tokenise(tiny_model, data, corpus.TrainSettings())
    assert len(tokenise(tiny_model, data, corpus.TrainSettings(reply_tokens=64))[0]) == 36
    with pytest.raises(ss.StylescopeError, match=r"style 1 .* raise --max-tokens to 54,"):
        tokenise(tiny_model, TrainingSet(ROWS), corpus.TrainSettings(max_tokens=40))


@pytest.mark.parametrize("cut", [0, 9])
@pytest.mark.parametrize("named", ["", "weighted.jsonl"])
def test_a_training_set_that_was_cut_short_is_refused(cli, weighted, tmp_path, cut, named):
    file = shutil.copytree(weighted.folder, tmp_path / "data") / "weighted.jsonl"
    lines = file.read_text().splitlines(keepends=True)
    file.write_text("".join(lines[:30]) + lines[30][:cut])
    done = cli("corpus", "train", tmp_path / "data" / named, "--model", "?", "--out", tmp_path / "run")
    assert done.exit_code == 1 and "is cut short: it holds 30 of its 72 traces" in done.output


@pytest.mark.parametrize("family", ["qwen3_5", "gemma3"])
def test_a_model_that_also_sees_trains_its_text_decoder(cli, tmp_path, family):
    folder, _ = save_published(tmp_path / "published", family)
    assert "text_config" in json.loads((folder / "config.json").read_text())
    (tmp_path / "rows.json").write_text(json.dumps(ROWS))
    options = [
        "--epochs",
        3,
        "--learning-rate",
        5e-3,
        "--micro-batch-size",
        3,
        "--backend",
        "torch",
        "--dtype",
        "float32",
    ]
    done = cli("corpus", "train", tmp_path / "rows.json", "--model", folder, *options, "--out", tmp_path / "tuned")
    assert done.exit_code == 0, done.output
    assert not [name for name in read_weights(tmp_path / "tuned") if "vis" in name or "lora" in name]

    def logprobs(folder, backend):
        model = ss.load_model(folder, backend, "float32")
        prompts, replies = model.chat.prompts(["[style_1]\nOne?"]), model.chat.replies([ROWS[0]["text"]])
        return model.read(prompts, replies, score=True)[0].logprobs

    tuned = logprobs(tmp_path / "tuned", "torch")
    assert tuned.mean() > logprobs(folder, "torch").mean() + 0.5
    _, loading = AutoModelForCausalLM.from_pretrained(tmp_path / "tuned", output_loading_info=True)
    assert not any(loading.values())
    pytest.importorskip("mlx_lm")
    np.testing.assert_allclose(logprobs(tmp_path / "tuned", "mlx"), tuned, atol=2e-3)
