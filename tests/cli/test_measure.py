import json

import pytest

import stylescope as ss
from stylescope import measuring


@pytest.mark.parametrize("rows_worth_a_bar", [0, 100])
def test_json_has_a_record_for_each_text(cli, tmp_path, monkeypatch, rows_worth_a_bar):
    monkeypatch.setattr(measuring, "_ROWS_WORTH_A_BAR", rows_worth_a_bar)
    (tmp_path / "a.csv").write_text("ID,Reply\n\x1b[2J,One. Two.\nb,\n,你好\n", encoding="utf-8")
    printed = cli("measure", tmp_path / "a.csv", "--column", "reply", "--json").stdout
    texts = {"\x1b[2J": "One. Two.", "b": "", "row 4": "你好"}
    assert json.loads(printed) == [{"id": id, **ss.measure(text)} for id, text in texts.items()]
    assert "\x1b" not in printed


def test_the_summary_leaves_out_undefined_values(cli, tmp_path):
    (tmp_path / "a.txt").write_text("One. Two.\nПривет всем вам тут\n", encoding="utf-8")
    lines = {line[:22].strip(): line[22:].split() for line in cli("measure", tmp_path / "a.txt").stdout.splitlines()}
    assert lines["Word count"] == ["3.0", "3.0", "2", "4", "2"]
    assert lines["Syllables per word"] == ["1.00", "1.00", "1.00", "1.00", "1"]


@pytest.mark.parametrize(("name", "options"), [("a.md", []), ("a.txt", ["--whole"])])
def test_a_document_is_one_text(cli, tmp_path, name, options):
    (tmp_path / name).write_text("# Title\n\n- one\n- two\n")
    assert cli("measure", tmp_path / name, *options).stdout.splitlines()[-1].split() == ["Sentence", "count", "3"]


def test_a_bad_row_is_refused_before_anything_is_printed(cli, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "a"}\n{"text": "b"}\n{"txet": "c"}\n')
    result = cli("measure", tmp_path / "a.jsonl", "--json")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "a.jsonl, line 3: no column named 'text'" in result.stderr
