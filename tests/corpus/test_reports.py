import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from browser import AWKWARD, open_page
from toy_corpus import toy_corpus

import stylescope as ss
from stylescope.report import theme

SAVED = Path(__file__).parents[1] / "fixtures" / "format1"


def test_the_fit_report_shows_anyones_text_as_text(cli, tiny_folder, tmp_path):
    rows = [{column: f"{text} {AWKWARD}" for column, text in row.items()} for row in toy_corpus(9)]
    (tmp_path / "traces.json").write_text(json.dumps(rows))
    options = ["--model", tiny_folder, "--label-column", "teacher", "--steps", 2, "--encoder-tokens", 32]
    done = cli("corpus", "fit", tmp_path / "traces.json", *options, "--out", tmp_path / "run")
    assert "27 traces of 9 questions" in done.output
    figures = {path.stem for path in (tmp_path / "run" / "figures").glob("*.png")}
    assert figures == {"map", "profile", "counts", "losses", "recovery", "labels"}
    with open_page(tmp_path / "run" / "report.html", phone=True, dark=True) as page:
        assert str(tiny_folder.parent) not in page.content()
        assert "shorter answers" in page.inner_text(".difference")
        assert AWKWARD[:10] in page.inner_text("blockquote")


@pytest.mark.parametrize(
    ("kind", "figure", "words"),
    [
        ("corpus-fit", "recovery", "Beside the other styles it has shorter answers (9 tokens against 50)"),
        ("corpus-eval", "pass_at_k", "No sample gave a right answer, so no arm is ahead."),
    ],
)
def test_an_earlier_run_gets_plain_words_and_its_negative_values_drawn(tmp_path, monkeypatch, kind, figure, words):
    drawn, draw = {}, theme.figure

    @contextmanager
    def kept(folder, name, *rest):
        with draw(folder, name, *rest) as drawn[name]:
            yield drawn[name]

    monkeypatch.setattr(theme, "figure", kept)
    with open_page(ss.write_report(shutil.copytree(SAVED / kind, tmp_path / kind)), dark=True) as page:
        assert words in page.inner_text("main")
    for ax in drawn[figure].axes:
        assert all(ax.viewLim.padded(1e-9).contains(*corner) for corner in ax.dataLim.get_points())
