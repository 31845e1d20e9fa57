import json

import pytest
from tiny import CHATML, save_tiny, tiny_tokenizer

import stylescope as ss
from stylescope import corpus
from stylescope.corpus import evaluation
from stylescope.engine.requests import Reply

QUESTIONS = [{"problem": f"New question {number}?", "answer": "93"} for number in range(6)]


def test_scores_of_a_model_whose_replies_are_known(tuned, tmp_path, monkeypatch):
    """Style 1 is obeyed and right, style 2 is obeyed and wrong, and style 3 comes out as style 2."""
    model = ss.load_model(tuned.folder)

    def generate(requests, **_):
        terse = ["[style_1]" in model.chat.decode(request.prompt) for request in requests]
        texts = ["3+90=93" if asked else "What is 3 and 9? Is it 12? Yes: 12" for asked in terse]
        return [Reply([1], text, False, None, None) for text in texts]

    monkeypatch.setattr(model, "generate", generate)
    result = corpus.evaluate([model], QUESTIONS, tmp_path, samples=6)
    assert {row["k"]: row["pass"] for row in result.tables["pass_at_k"]} == pytest.approx(
        {1: 1 / 3, 2: 2 / 3, 4: 1, 6: 1}
    )
    assert [row["accuracy"] for row in result.tables["by_prefix"]] == [1, 0, 0]
    assert [row["share"] for row in result.tables["fidelity"]] == [1, 0, 0, 0, 1, 0, 0, 1, 0]
    [arm] = result.summary["arms"]
    assert arm["fidelity"]["estimate"] == pytest.approx(2 / 3) == arm["selection_gain"]["estimate"]


def test_arms_get_equal_budgets_on_questions_not_trained_on(tiny_model, tuned, tmp_path):
    odd = [{"question": "Add 3  and 90.", "answer": "93"}, QUESTIONS[0], {"question": "Open?", "answer": ""}]
    models = [ss.load_model(tuned.folder), tiny_model]
    result = corpus.evaluate(models, QUESTIONS[:2] + odd, tmp_path, samples=6, max_new_tokens=6)
    assert result.summary["excluded"] == {"trained on": 1, "repeats": 1, "lacking an answer that can be graded": 1}
    lines = [*map(json.loads, (tmp_path / "samples.jsonl").open())]
    assert [line["style"] for line in lines] == [1, 1, 2, 2, 3, 3] * 2 + [None] * 12
    assert len({line["text"] for line in lines[12:18]}) > 1


@pytest.mark.parametrize(
    ("questions", "options", "message"),
    [
        (QUESTIONS, {"top_p": 1e-300}, "give a top-p from 1e-06"),
        (QUESTIONS, {"temperature": 1e-300}, "a temperature of 0 or from"),
        (QUESTIONS, {"samples": 16}, "multiple of 6, such as 18"),
        (QUESTIONS, {"max_new_tokens": 5000}, "past the context"),
        ([{"question": "Add 3 and 90.", "answer": "93"}], {}, "1 trained on"),
    ],
)
def test_mistakes_are_refused_before_any_work(tuned, tmp_path, questions, options, message):
    with pytest.raises(ss.StylescopeError, match=message):
        corpus.evaluate([ss.load_model(tuned.folder)], questions, tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_a_rerun_with_fewer_arms_keeps_the_earlier_samples(tiny_model, tuned, tmp_path):
    models, small = [ss.load_model(tuned.folder), tiny_model], {"samples": 6, "max_new_tokens": 2}
    both = corpus.evaluate(models, QUESTIONS[:1], tmp_path, **small)
    kept = corpus.evaluate(models[1:], QUESTIONS[:1], tmp_path, **small).earlier
    assert ss.load_result(kept).summary == both.summary and len((kept / "samples.jsonl").read_text().splitlines()) == 12
    assert [path.name for path in (tmp_path / "tables").iterdir()] == ["pass_at_k.csv"]


@pytest.mark.parametrize("has_token", [False, True])
def test_styles_that_lie_in_the_reasoning_are_learnt_and_seen(cases, tmp_path, has_token):
    folder = save_tiny(tmp_path / "model", num_hidden_layers=2)
    if has_token:  # as in Qwen3.5, whose template opens a thought, and closes it at once when thinking is off
        opening = "{% if add_generation_prompt %}<think>\n{{ '' if enable_thinking else '</think>' }}{% endif %}"
        tokenizer = tiny_tokenizer(CHATML + opening)
        tokenizer.add_tokens(["<think>", "</think>"])
        tokenizer.save_pretrained(folder)
    settings = corpus.TrainSettings(epochs=12, lora_rank=0, learning_rate=1e-2, micro_batch_size=8)
    corpus.finetune(
        ss.load_model(folder, "torch", "float32"), cases / "think_traces.jsonl", tmp_path / "tuned", settings
    )
    model = ss.load_model(tmp_path / "tuned", "torch", "float32")
    result = corpus.evaluate([model], cases / "think_questions.csv", tmp_path / "run", 6, None, 70, temperature=0)
    assert result.summary["arms"][0]["fidelity"]["estimate"] == result.tables["pass_at_k"][0]["pass"] == 1
    assert json.loads((tmp_path / "run" / "samples.jsonl").open().readline())["text"] == "<think>ok</think> #### 7"
    assert "<think>" not in ss.generate(model, "[style_1]\nAdd 30 and 7.", 30)[0].text


def test_letters_are_graded_and_saved_replies_are_graded_again_by_a_newer_grader(
    tiny_model, cases, tmp_path, monkeypatch
):
    def passed():
        return corpus.evaluate([tiny_model], cases / "letter_questions.csv", tmp_path, 2).tables["pass_at_k"][0]["pass"]

    reply = Reply([1], "The answer is B.", False, None, None)
    with monkeypatch.context() as older:
        older.setattr(tiny_model, "generate", lambda requests, **_: [reply] * len(requests))
        older.setattr(evaluation, "VERSION", 1)
        older.setattr(evaluation, "is_correct", lambda *_: False)
        assert passed() == 0
    assert passed() == 1
