from pathlib import Path

import pytest
from browser import AWKWARD, open_page

import stylescope as ss
from stylescope.report.text_changes import title_for

TASKS = ["One.", "Two?", "Three!", "Four."]
RELEASED = Path(__file__).parents[1] / "fixtures" / "format1"


@pytest.fixture(scope="module")
def runs(tiny_model, tmp_path_factory):
    top = tmp_path_factory.mktemp("runs")
    ss.sweep(tiny_model, ["Keep it brief.", AWKWARD], TASKS, top / "before", 2)
    ss.compare(tiny_model, AWKWARD, None, TASKS, top / "system", 2, place="system")
    ss.compare(tiny_model, "Other.", None, TASKS, top / "other", 2)
    return top


def test_runs_are_named_by_what_differs_and_wordings_are_matched_by_text(cli, runs, tmp_path):
    run = cli("report", runs / "before", runs / "system", "--out", tmp_path)
    assert "in the system turn: an effect from 0 of 1 wordings." in run.stdout
    rows = ss.load_result(tmp_path).tables["wordings"]
    assert [(row["run"], row["name"]) for row in rows if row["text"] == AWKWARD] == [
        ("before the task", "wording 2"),
        ("in the system turn", "wording 2"),
    ]
    with open_page(tmp_path / "report.html", phone=True) as page:
        assert page.locator("img").count() == 1 and page.locator("table tr").count() == 4


def test_a_released_run_goes_beside_a_new_one(runs, tmp_path):
    result = ss.side_by_side([runs / "before", RELEASED / "compare"], tmp_path)
    assert "first token only" in result.summary["notes"][0] and ss.write_report(tmp_path).exists()


@pytest.mark.parametrize(
    ("second", "out", "message"),
    [("before", "new", "different runs"), ("other", "new", "share no"), ("system", "other", "holds a run of compare")],
)
def test_what_cannot_go_side_by_side_is_refused(runs, second, out, message):
    with pytest.raises(ss.StylescopeError, match=message):
        ss.side_by_side([runs / "before", runs / second], runs / out)
    assert not (runs / "new").exists()


def test_one_run_is_drawn_elsewhere_but_never_over_other_files(runs, tmp_path):
    assert ss.write_report(runs / "other", out=tmp_path / "page").exists() and not (runs / "other/report.html").exists()
    with pytest.raises(ss.StylescopeError, match="not empty"):
        ss.write_report(runs / "system", out=tmp_path / "page")


def test_the_title_is_the_largest_clear_change_in_length():
    rows = [
        {"name": name, "measure": "length", "difference": difference, "finding": finding}
        for name, difference, finding in (("a", 1, True), ("b", -2, True), ("c", 3, False))
    ]
    assert title_for(rows, {"a": "A", "b": "B", "c": "C"}) == "“B” cuts replies by 75%"
    assert title_for(rows[2:], {"c": "C"}).startswith("None of the")
