import csv
import json
import subprocess
import sys
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stylescope import corpus
from stylescope.corpus.finetuning import TrainingSet, tokenise
from stylescope.corpus.weighting import importance_weights, resample

traces = st.lists(st.tuples(st.integers(0, 5), st.integers(1, 4)), min_size=1, max_size=40)


@given(traces)
def test_weights_follow_the_formula(rows):
    expected = []
    for question, style in rows:
        siblings = [other for asked, other in rows if asked == question]
        expected.append((1 / len(set(siblings))) / ((siblings.count(style) / len(siblings) + 0.01) / 1.04))
    np.testing.assert_allclose(importance_weights(*np.array(rows).T, 4), np.array(expected) / np.mean(expected))


@given(traces, st.integers(0, 99))
def test_a_trace_is_drawn_as_often_as_its_weight_rounded(rows, seed):
    weights = importance_weights(*np.array(rows).T, 4)
    counts = np.bincount(resample(weights, seed), minlength=len(rows))
    assert counts.sum() == len(rows) and np.abs(counts - weights).max() < 1


def test_a_rare_style_is_weighted_up_in_both_files(styles, tmp_path):
    texts = ["1+2=3", "2+1=3", "3+0=3", "What is 1 and 2? Is it 3? Yes: 3"]
    corpus.write_weights(styles, [{"question": "Sum?", "text": text} for text in texts * 10], tmp_path)
    rows, chats = ([*map(json.loads, (tmp_path / name).open())] for name in ("weighted.jsonl", "train.jsonl"))
    assert (rows[3]["style"], rows[3]["prefixed"]) == (2, "[style_2]\nSum?")
    assert rows[3]["weight"] / rows[0]["weight"] == pytest.approx(0.76 / 0.26)
    assert [turn["role"] for turn in chats[0]["messages"]] == ["user", "assistant"]
    assert Counter(chat["messages"][0]["content"] for chat in chats)["[style_2]\nSum?"] in range(16, 22)


def test_a_chats_history_reaches_the_training_set(styles, tiny_model, tmp_path):
    def chat(system, first):
        roles = "system", "user", "assistant", "user", "assistant"
        return [
            {"role": r, "content": c} for r, c in zip(roles, (system, first, "1+1=2", "Again?", "1+2=3"), strict=True)
        ]

    corpus.write_weights(
        styles, [chat("Be brief.", "Add."), chat("Be kind.", "Add."), chat("Be kind.", "Sum.")], tmp_path
    )
    data = TrainingSet(tmp_path)
    assert data.traces.questions.tolist() == [0, 1, 0, 1, 2, 3]
    examples, _ = tokenise(tiny_model, data, corpus.TrainSettings(arm="vanilla"))
    assert [examples[1]["prompt"]] == tiny_model.chat.prompts([chat("Be brief.", "Add.")[:-1]])
    assert {len(json.loads(line)["messages"]) for line in (tmp_path / "train.jsonl").read_text().splitlines()} == {3, 5}


def test_assign_keeps_row_numbers_and_guards_formulas(cli, fitted, tmp_path):
    (tmp_path / "new.csv").write_text("text,note\n,empty\n=1+2=3,formula\n")
    done = cli("corpus", "assign", fitted.folder, tmp_path / "new.csv", "--out", tmp_path / "run")
    assert "Traces left out as empty: 1." in done.output
    [row] = csv.DictReader((tmp_path / "run" / "assigned.csv").open(encoding="utf-8-sig"))
    assert (row["row"], row["style"], row["text"]) == ("2", "1", "'=1+2=3")


def test_assign_names_each_document_of_a_folder(styles, tmp_path):
    (tmp_path / "sum.md").write_text("1+2=3")
    corpus.assign_styles(styles, tmp_path, tmp_path / "run")
    [row] = csv.DictReader((tmp_path / "run" / "assigned.csv").read_text("utf-8-sig").splitlines())
    assert (row["document"], row["style"]) == ("sum.md", "1")


def test_memory_does_not_grow_with_the_text(styles, tmp_path, monkeypatch):
    monkeypatch.setattr("stylescope.corpus.assigning.CHUNK", 50)

    def peak(count):
        rows = ({"question": f"{index // 3} " + "?" * 5000, "text": "3+90=93"} for index in range(count))
        tracemalloc.start()
        corpus.write_weights(styles, rows, tmp_path / str(count))
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(1000) - peak(100) < 900 * 500


def test_assigning_needs_no_torch(fitted):
    pytest.importorskip("mlx_lm")
    script = (
        "import sys; sys.modules['torch'] = None; import stylescope as ss, stylescope.corpus.weighting;"
        "print(ss.load_corpus_styles(sys.argv[1], backend='mlx', dtype='float32').assign(['7+7=14']))"
    )
    done = subprocess.run([sys.executable, "-c", script, fitted.folder], capture_output=True, text=True)
    assert done.stdout.strip() == "[1]", done.stderr
