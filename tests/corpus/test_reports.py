import json

from browser import AWKWARD, open_page
from toy_corpus import toy_corpus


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
