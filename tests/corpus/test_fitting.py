import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from toy_corpus import QUICK, toy_corpus

import stylescope as ss
from stylescope import corpus
from stylescope.corpus import recovery
from stylescope.corpus.fitted import Corpus
from stylescope.corpus.settings import LOSS_WEIGHTS


def test_fit_finds_the_teachers_and_numbers_them_by_length(fitted, styles):
    assert [style["traces"] for style in fitted.summary["styles"]] == [24, 24, 24]
    assert len(set(styles.names)) == 3
    ari = {row["features"]: row["ari"] for row in fitted.summary["recovery"]["scores"]}
    assert ari[recovery.STYLE] == ari[recovery.TAUGHT] == 1
    assert set(fitted.tables["losses"][0]) == {"step", "loss", *LOSS_WEIGHTS}
    new = [row["text"] for row in toy_corpus(28)[-3:]]
    assert styles.assign(new).tolist() == [1, 2, 3]


def test_the_loss_is_the_weighted_sum_of_the_six_terms(fitted):
    step = fitted.tables["losses"][-1]
    assert step["loss"] == pytest.approx(sum(step[name] for name in LOSS_WEIGHTS) - 0.85 * step["covariance"])


def test_a_trace_is_encoded_alone_as_it_is_in_company(fitted):
    styles = ss.load_corpus_styles(fitted.folder, backend="torch", dtype="float32")
    texts = ["a trace", "x", "1+2=3", "long " * 2000]
    content, style = styles.encode(texts)
    assert content.shape == style.shape == (4, 256)
    np.testing.assert_allclose(np.concatenate([styles.encode([text])[1] for text in texts]), style, atol=1e-3)
    assert styles.encode([])[0].shape == (0, 256)
    for bad in ("one text", ["fine", " "]):
        with pytest.raises(ss.StylescopeError, match="list of texts"):
            styles.encode(bad)


def test_training_sees_neither_labels_nor_held_out_questions(tiny_model, styles, fitted, tmp_path):
    rows = toy_corpus()
    for index in Corpus.read(rows, QUICK).held_out:
        rows[index]["text"] = f"something else entirely {index}"
    corpus.fit_styles(tiny_model, rows, tmp_path, replace(QUICK, label_column=None), features_from=fitted.folder)
    again = ss.load_corpus_styles(tmp_path)
    for name, array in styles.arrays.items():
        np.testing.assert_array_equal(again.arrays[name], array)


def test_odd_traces_are_counted(tiny_model, tmp_path):
    odd = [{"question": "Add 3 and 90.", "text": " "}, {"question": "Alone?", "text": "long " * 900}]
    settings = replace(QUICK, label_column=None, styles=2, steps=0)
    summary = corpus.fit_styles(tiny_model, toy_corpus(8) + odd, tmp_path, settings).summary
    assert (summary["excluded"], summary["n_cut_traces"], summary["n_unpaired_traces"]) == ({"empty": 1}, 1, 1)
    assert "Traces left out as empty: 1." in summary["findings"]


def test_copies_of_one_answer_hold_no_styles(cli, cases, tmp_path):
    done = cli("corpus", "fit", cases / "same_answers.jsonl", "--model", "?", "--out", tmp_path)
    assert "no styles found: no question(s) have answers that differ" in done.output and done.output.count("\n") == 1


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning", "error::RuntimeWarning")
def test_copies_among_other_answers_make_no_style_and_no_warning(tiny_model, cases, tmp_path):
    copies = [json.loads(line) for line in (cases / "same_answers.jsonl").read_text().splitlines()]
    texts = ["Yes.", "1. Take it.\n2. Add it.", "What is it? Is it so?", "2+2=4"]
    rows = [{"question": f"Add {number}.", "text": text} for number in range(16) for text in texts]
    settings = replace(QUICK, label_column=None, steps=0)
    summary = corpus.fit_styles(tiny_model, rows + copies, tmp_path, settings, name_styles=False).summary
    assert (len(summary["styles"]), summary["n_unpaired_traces"]) == (4, 40)


def test_labels_that_differ_in_case_are_one_teacher(tiny_model, cases, tmp_path):
    result = corpus.fit_styles(
        tiny_model, cases / "case_label.jsonl", tmp_path, replace(QUICK, styles=3, steps=0), name_styles=False
    )
    assert len({row["label"] for row in result.tables["styles_by_label"]}) == 3
    assert result.summary["recovery"]["chance"] == pytest.approx(1 / 3)


def test_damaged_parts_are_recomputed(tiny_model, corpus_file, fitted, styles, tmp_path):
    folder = shutil.copytree(fitted.folder, tmp_path / "copy")
    for stage in ("checkpoint", "start"):
        next((folder / "parts" / stage).iterdir()).write_bytes(b"damaged")
    (folder / "styles.safetensors").write_bytes(b"damaged")
    with pytest.raises(ss.StylescopeError, match="damaged"):
        ss.load_corpus_styles(folder)
    assert corpus.fit_styles(tiny_model, corpus_file, folder, QUICK).summary == fitted.summary
    np.testing.assert_array_equal(ss.load_corpus_styles(folder).arrays["style_out"], styles.arrays["style_out"])


def test_another_encoder_is_refused(fitted, tuned):
    with pytest.raises(ss.StylescopeError, match="other weights"):
        ss.load_corpus_styles(fitted.folder, ss.load_model(tuned.folder)).encode(["a trace"])


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (toy_corpus()[::3], [], "no question(s) in the corpus have two answers"),
        ([{**row, "text": ""} for row in toy_corpus()], [], "every trace in the corpus is empty"),
        ([{**row, "text": row["teacher"]} for row in toy_corpus()], [], "too few different traces"),
        (
            [{**row, "text": row["question"].replace(" ", "  ", n % 3)} for n, row in enumerate(toy_corpus())],
            [],
            "no styles found",
        ),
        (toy_corpus(), ["--label-column", "writer"], "no column named 'writer'"),
        (toy_corpus(), ["--styles", "1"], "ask for 2 to 32"),
        (toy_corpus(), ["--loss", "beauty=1"], "not a loss weight"),
        (toy_corpus(), ["--learning-rate", "nan"], "give a finite number"),
    ],
)
def test_mistakes_are_refused_before_a_model_loads(cli, tmp_path, rows, options, message):
    (tmp_path / "traces.json").write_text(json.dumps(rows))
    done = cli("corpus", "fit", tmp_path / "traces.json", "--model", "?", "--out", tmp_path / "run", *options)
    assert done.exit_code == 1 and message in done.output and done.output.count("\n") == 1
    assert not (tmp_path / "run").exists()


def test_a_missing_extra_says_how_to_install_it(cli, corpus_file, tmp_path, monkeypatch):
    monkeypatch.setattr("stylescope.errors.find_spec", lambda module: None)
    for command in ("fit", "train", "eval"):
        assert "[train]" in cli("corpus", command, corpus_file, "--out", tmp_path).output
