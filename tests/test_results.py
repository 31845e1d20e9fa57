import numpy as np
import pandas as pd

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
