import numpy as np
import pandas as pd
import pytest
from full_disk import room_for

import stylescope as ss
from stylescope.results import save_result
from stylescope.store import RunFolder
from stylescope.text.printable import printable

TEXTS = ["=1+1", " @SUM(A1)", "- a list", 'naïve, "quoted"\nline']


def test_text_stays_text_in_spreadsheets_notebooks_and_python(tmp_path):
    rows = [{"text": text, "value": np.float32(-1.5), "missing": np.nan} for text in TEXTS]
    with RunFolder.start(tmp_path, "test", {}):
        saved = save_result(tmp_path, {"findings": ["<b>bold</b>"], "values": np.array([1, np.inf])}, {"rows": rows})
    result = ss.load_result(tmp_path)
    assert result == saved
    assert result.summary["values"] == [1, None]
    assert pd.DataFrame(result.tables["rows"]).text.tolist() == TEXTS
    sheet = pd.read_csv(tmp_path / "tables" / "rows.csv")
    assert sheet.text.tolist() == ["'=1+1", "' @SUM(A1)", "'- a list", TEXTS[3]]
    assert set(sheet.value) == {-1.5} and sheet.missing.isna().all()
    assert "&lt;b&gt;bold" in result._repr_html_()


def test_escape_codes_do_not_reach_the_terminal():
    assert printable("\x1b[2Jé\r\x9b\n\t日") == "\\x1b[2Jé\\r\\x9b\n\t日"


def save(folder, value, **tables):
    with RunFolder.start(folder, "test", {}):
        return save_result(folder, {"findings": [], "value": value}, tables)


def visible(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*") if path.is_file()}


def test_another_result_sets_the_earlier_one_aside_with_its_figures(tmp_path):
    first = save(tmp_path, 1, a=[{"x": 1}], b=[{"x": 2}])
    (tmp_path / "figures").mkdir()
    for name in ("figures/a.png", "report.html", "my notes.txt"):
        (tmp_path / name).write_text(name)
    before = visible(tmp_path)
    assert save(tmp_path, 1, a=[{"x": 1}], b=[{"x": 2}]).earlier is None and visible(tmp_path) == before

    kept = save(tmp_path, 2, a=[{"x": 1}]).earlier
    assert visible(kept) == before - {"my notes.txt"} and ss.load_result(kept).tables == first.tables
    now = {name for name in visible(tmp_path) if not name.startswith("earlier/1/")}
    assert now == {"run.json", "summary.json", "tables.json", "tables/a.csv", "my notes.txt"}
    assert ss.load_result(save(tmp_path, 3).earlier).summary["value"] == 2


@pytest.mark.parametrize(("old", "new"), [("x", "y" * 5000), ("x" * 5000, "y")], ids=["writing", "setting aside"])
def test_a_full_disk_leaves_the_earlier_result_whole(tmp_path, old, new):
    first, before = save(tmp_path, old, a=[{"x": 1}]), visible(tmp_path)
    with room_for(1000), pytest.raises(OSError):
        save(tmp_path, new, a=[{"x": 2}])
    assert ss.load_result(tmp_path) == first and visible(tmp_path) == before
