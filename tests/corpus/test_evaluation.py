import json

import pytest

import stylescope as ss
from stylescope import corpus
from stylescope.corpus.grading import is_correct
from stylescope.engine.requests import Reply

QUESTIONS = [{"problem": f"New question {number}?", "answer": "93"} for number in range(6)]


@pytest.mark.parametrize(
    ("reply", "answer", "expected"),
    [
        ("3 + 4 = 7, twice is 14.\n#### 14", "First 7.\n#### 14", True),
        ("The answer is 14.\n#### 15", "14", False),
        ("#### 1,200", "1200", True),
        ("She pays $18.", "$18", True),
        ("It is -3.", "3", False),
        ("#### Step 2\nSo we get $\\boxed{0.5}$.", "\\frac{1}{2}", True),
        ("$\\boxed{(3, \\pi/2)}$", "\\left( 3, \\frac{\\pi}{2} \\right)", True),
        ("$\\boxed{2}$", "2\\sqrt{3}", False),
        ("$\\boxed{\\text{Evelyn}}$", "\\text{Evelyn}", True),
        ("So it is 5.", "Adding 2 and 3 gives $\\boxed{5}$.", True),
        ("", "5", False),
    ],
)
def test_grading(reply, answer, expected):
    assert is_correct(reply, answer) is expected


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
