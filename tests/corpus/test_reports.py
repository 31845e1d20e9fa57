import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from browser import AWKWARD, open_page
from toy_corpus import toy_corpus

import stylescope as ss
from stylescope.corpus.finetuning import TrainingSet
from stylescope.corpus.styles import likeliest_style
from stylescope.store import RunFolder, content_key

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format1"


def test_the_fit_report_shows_anyones_text_as_text(cli, tiny_folder, tmp_path):
    rows = [{column: f"{text} {AWKWARD}" for column, text in row.items()} for row in toy_corpus(9)]
    (tmp_path / "traces.json").write_text(json.dumps(rows))
    options = ["--model", tiny_folder, "--label-column", "teacher", "--steps", 2, "--encoder-tokens", 32]
    done = cli("corpus", "fit", tmp_path / "traces.json", *options, "--out", tmp_path / "run")
    assert "27 traces of 9 questions" in done.output
    figures = {path.stem for path in (tmp_path / "run" / "figures").glob("*.png")}
    assert figures == {"map", "profile", "counts", "losses", "recovery", "labels"}
    with open_page(tmp_path / "run" / "report.html", phone=True) as page:
        assert AWKWARD[:10] in page.inner_text("blockquote")


def test_a_saved_evaluation_opens_and_draws(tmp_path):
    folder = shutil.copytree(FIXTURES / "corpus-eval", tmp_path / "run")
    result = ss.load_result(folder)
    assert [arm["arm"] for arm in result.summary["arms"]] == ["weighted", "vanilla"]
    assert sum(row["share"] for row in result.tables["fidelity"]) == pytest.approx(3)
    with open_page(ss.write_report(folder)) as page:
        assert page.locator("img").count() == 4


def test_a_saved_fit_opens_and_labels():
    styles = ss.load_corpus_styles(FIXTURES / "corpus-fit")
    assert [row["traces"] for row in ss.load_result(styles.folder).tables["styles"]] == [8, 8, 8]
    # Features as the fit's own encoder gave them, so that the check needs no model.
    texts = [row["text"] for row in toy_corpus(1)]
    saved = [content_key(styles.encoder_settings["revision"], "float32", 512, text) for text in texts]
    rows = RunFolder.open(styles.folder).rows("features")
    style = styles.codes(texts, rows.records(saved), {"pooled": rows.array("pooled", saved)})[1]
    np.testing.assert_array_equal(likeliest_style(styles.arrays, style), [1, 2, 3])


def test_saved_weights_and_training_open():
    assert TrainingSet(FIXTURES / "corpus-weights").styles[:3].tolist() == [1, 2, 3]
    assert ss.load_result(FIXTURES / "corpus-assign").summary["n_traces"] == 24
    assert ss.load_result(FIXTURES / "corpus-train").summary["profile"]["styles"] == [1, 2, 3]
