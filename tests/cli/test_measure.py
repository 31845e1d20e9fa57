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


def counted(result):
    return [(record["id"], record["words"]) for record in json.loads(result.stdout)]


def test_several_files_a_folder_and_standard_input(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"a.csv": "text\nOne two.", "docs/a.txt": "One\ntwo three", "docs/old/a.md": "One", "docs/.git/a.md": "No"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert counted(cli("measure", "docs", "--json")) == [("a.txt", 3), ("old/a.md", 1)]
    assert counted(cli("measure", "a.csv", "docs/old", "-", "--json", stdin="Hi there")) == [
        ("a.csv, row 2", 2),
        ("a.md", 1),
        ("standard input, line 1", 2),
    ]
    assert counted(cli("measure", "-", "--whole", "--json", stdin="One\n\ntwo")) == [("-", 2)]
    assert "given twice" in cli("measure", "docs", "docs/a.txt").stderr


def test_chats_with_no_reply_are_not_measured_as_empty_texts(cli):
    chat = json.dumps({"messages": [{"role": "user", "content": "Hi?"}]})
    assert "give chats that hold replies" in cli("measure", "-", stdin=chat).stderr


@pytest.mark.parametrize(("name", "words"), [("front_matter", 6), ("scene_break", 11), ("indented_dollar", 14)])
def test_all_of_a_documents_prose_counts_and_nothing_else(cli, cases, name, words):
    assert counted(cli("measure", cases / f"{name}.md", "--json")) == [(f"{name}.md", words)]
    assert ss.measure((cases / f"{name}.md").read_text())["words"] == words


def test_slop_is_summed_by_part_and_shown_in_its_text(cli):
    texts = "We **delve** into it.\x1b\nWe look into it.\n"
    shown = cli("measure", "-", "--show-slop", stdin=texts).stdout
    assert shown.startswith("line 1: 25.0 hits per 100 words\n  stock phrase       We [delve] into it.\\x1b\n\n")
    assert "\n  stock phrase              12.5" in shown and "line 2" not in shown
    first, second = json.loads(cli("measure", "-", "--show-slop", "--json", stdin=texts).stdout)
    assert (first["hits"][0]["text"], first["slop_phrases"], second["hits"]) == ("delve", 25, [])
