import csv
import gzip
import json
import tracemalloc
import unicodedata

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stylescope import StylescopeError
from stylescope.inputs import decoding, fields, json_files, read_rows, rows

CLEAN = 'id,text\n007,NA\nb,"Café, 你好; ""ok""\nnext line"\n'
ROWS = [{"id": "007", "text": "NA"}, {"id": "b", "text": 'Café, 你好; "ok"\nnext line'}]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


@pytest.fixture
def read(tmp_path):
    def read(name, content, required=("text",), **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_rows(tmp_path / name, required, ["id"], question="text", **options))

    return read


def delimited(delimiter):
    return CLEAN.replace("id,", f"id{delimiter}").replace("7,", f"7{delimiter}").replace("b,", f"b{delimiter}")


VARIANTS = {
    "clean.csv": CLEAN,
    "bom.csv": "\ufeff" + CLEAN,
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "semicolons.csv": "sep=;\n" + delimited(";"),
    "tabs.tsv": delimited("\t"),
    "excel.txt": delimited("\t"),
    "spaces.csv": delimited(" , ").replace('line"', 'line"  '),
    "header_case.CSV": CLEAN.replace("id,text", " ID ,Text "),
    "wide.csv": delimited("," * 16_000),
    "alias.csv": CLEAN.replace("text", "prompt", 1),
    "blank_rows.csv": CLEAN.replace("NA\n", "NA\n\n,\n  \n") + ",,,\n",
    "title.csv": 'My "best" wordings, text, and more\n\n' + CLEAN,
    "repeated_header.csv": CLEAN.replace("NA\n", "NA\nid,text\n"),
    "decomposed.csv": unicodedata.normalize("NFD", CLEAN),
    "details_above.csv": "Exported by,me,on Monday\nRows,2\n\n" + CLEAN,
    "title_like_a_header.csv": "Text\n\n" + CLEAN,
    "joined.csv": CLEAN.replace("NA\n", "NA\n\ufeffid,text\n"),
    "unicode_text.txt": ("My wordings\t\n" + delimited("\t")).replace("\n", "\r\n").encode("utf-16"),
    "fenced.csv": f"```csv\n{CLEAN}```\n",
    "no_suffix": CLEAN,
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "packed.gz": gzip.compress(LINES.encode()),
    "powershell.jsonl": LINES.encode("utf-16"),
    "list.json": json.dumps(ROWS, indent=2),
    "wrapped.json": json.dumps({"version": 1, "tasks": ROWS}),
    "lines.json": LINES,
    "lines.jsonl": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "list.jsonl": json.dumps(ROWS, indent=2),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_ordinary_variants_give_the_clean_rows(read, name):
    assert read(name, VARIANTS[name]) == ROWS


@pytest.mark.parametrize("source", [ROWS, iter(ROWS), pd.DataFrame(ROWS)])
def test_python_sources_give_the_same_rows(source):
    assert list(read_rows(source, ["text"], ["id"])) == ROWS


@pytest.mark.parametrize(("name", "header"), [("one.csv", "text\n"), ("one.tsv", "Title\nText\n"), ("one.txt", "")])
def test_one_column_is_never_split(read, name, header):
    texts = ["Be plain, short; kind.", '"Hello," she said.', "none", "007", "a|b"]
    assert [row["text"] for row in read(name, header + "\n".join(texts))] == texts


def test_json_scalars_keep_their_spelling(read):
    found = read("a.jsonl", '{"id": 1.10, "text": true}\n{"id": null, "text": 1e3}\n"bare"')
    assert found == [{"id": "1.10", "text": "true"}, {"id": "", "text": "1e3"}, {"id": "", "text": "bare"}]


def test_an_empty_text_is_kept_only_where_allowed(read):
    assert [row["text"] for row in read("a.jsonl", '{"text": ""}\n\n{"text": "a"}', may_be_empty=["text"])] == ["", "a"]


REFUSALS = {
    "two.csv": ("text,prompt\na,b\n", "row 2: both 'text' and 'prompt'"),
    "twice.jsonl": ('{"text": "a", "text": "b"}', "line 1: both 'text' and 'text'"),
    "latin.json": ('[\n"café"]'.encode("latin-1"), "line 2: not UTF-8"),
    "binary.txt": (b"\x89PNG\r\n\x1a\n\0\0", "line 1: not UTF-8"),
    "nul.csv": ("id,text\n1,A long text that ends in a NUL.\0\n", "line 2: holds a NUL"),
    "cut.csv.gz": (gzip.compress(CLEAN.encode())[:-12], "cut short"),
    "unknown_header.txt": ("name\twording\na\tb\n", "row 1: no column named 'text'"),
    "unknown_names.csv": ("name,kind,wording\n1,text,a\n2,code,b\n", "row 1: no column named 'text'"),
    "word_list.csv": ("word\napple\ntext\nzebra\n", "row 1: no column named 'text'"),
    "header_in_a_cell.csv": ('a,b\n1,"See:\n\n| ID | Text |\n| 1 | x |"\n', "row 1: no column named 'text'"),
    "half_a_text.csv": ("text, note\nName a plant, and say why.\n", "row 2: 'and say why.' may be the rest"),
    "sheet.xls": (b"\xd0\xcf", "save it as .csv"),
    "table.parquet": (b"PAR1", "not a Parquet file"),
    "column.csv": ("Title\nname,wording\na,b\n", "row 2: no column named 'text' among 'name', 'wording'"),
    "cell_like_a_header.csv": ("id,kind,wording\n1,text,a\n2,code,b\n", "row 1: no column named 'text'"),
    "no_header.csv": ("Be plain, always.\n", "add a header row"),
    "ragged.csv": ('id,text\n1,"a\nb"\n2,plain, short\n', "row 3: 3 cells under a header of 2"),
    "unclosed.csv": ('id,text\n1,"a\n2,b\n', "row 2: a quoted cell is not closed"),
    "hole.csv": ("id,text\n1,\n", "row 2: 'text' is empty"),
    "empty.csv": ("", "has no rows"),
    "header.csv": ("id,text\n", "has no rows"),
    "broken.jsonl": ('{"text": "a"}\n{"text": \n', "line 2: not valid JSON"),
    "deep.json": ("[" * 100_000, "nested too deeply"),
    "nested.json": ('[{"text": ["a"]}]', "item 1: 'text' holds a list"),
    "pairs.json": ('[["a", "b"], ["c", "d"]]', "item 1: has no column names"),
    "half.jsonl": ('{"text": "\\ud83d"}', "lone surrogate"),
    "sheet.xlsx": (b"PK", "not a workbook"),
    "long.txt": ("a" * (fields.MAX_CELL + 1), "line 1: 'text' is over the limit"),
    "endless.txt": ("a" * (decoding.MAX_LINE + 1), "line 1: over the limit"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_a_refusal_names_the_file_the_row_and_the_cause(read, name):
    content, cause = REFUSALS[name]
    with pytest.raises(StylescopeError, match=f"{name}.*{cause}") as refusal:
        read(name, content)
    assert "\n" not in str(refusal.value)


def test_limits_are_enforced(read, monkeypatch):
    monkeypatch.setattr(rows, "MAX_BLANK_ROWS", 5)
    monkeypatch.setattr(json_files, "MAX_VALUES", 5)
    for name, content, options, cause in [
        ("a.txt", "a\nb\nc", {"max_rows": 2}, "2 rows"),
        ("a.txt", "a\nb\nc", {"max_bytes": 2}, "MB"),
        ("a.txt.gz", gzip.compress(b"a" * 999), {"max_bytes": 99}, "MB unpacked"),
        ("a.txt", "\n" * 9, {}, "blank rows"),
        ("a.json", json.dumps(list("abcdefg")), {}, "JSON Lines"),
        ("a.txt", "a", {"required": ["question", "text"]}, "give each row 'question' and 'text'"),
    ]:
        with pytest.raises(StylescopeError, match=cause):
            read(name, content, **options)


@pytest.mark.parametrize("source", ["Keep it brief. " * 50, {"text": "a"}, 3])
def test_a_source_of_the_wrong_kind_is_refused(source):
    with pytest.raises(StylescopeError, match="pass a"):
        list(read_rows(source, ["text"]))


@pytest.mark.parametrize(("name", "header", "line"), [("a.csv", "text\n", "{}\n"), ("a.jsonl", "", '"{}"\n')])
def test_large_files_stream(tmp_path, name, header, line):
    (tmp_path / name).write_text(header + line.format("word " * 1000) * 2000)
    tracemalloc.start()
    count = sum(1 for _ in read_rows(tmp_path / name, ["text"]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 2000
    assert peak < (tmp_path / name).stat().st_size / 4


cells = (
    st.lists(st.sampled_from([*"ab é你,;|\t\n\"'=", "\nid,text\n", "|text|"]), min_size=1)
    .map("".join)
    .map(str.strip)
    .filter(bool)
)


@given(st.lists(cells, min_size=1), st.sampled_from(",;\t"), st.sampled_from([["text"], ["id", "text"]]))
def test_whatever_a_csv_writer_wrote_comes_back(tmp_path_factory, texts, delimiter, columns):
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([columns, *([text] * len(columns) for text in texts)])
    assert [row["text"] for row in read_rows(path, ["text"], ["id"])] == texts


@given(
    st.text('text,;"\n[]{}:1\\ '), st.sampled_from(["csv", "txt", "json", "jsonl"]), st.sampled_from(["", "text,id\n"])
)
def test_any_file_is_read_or_refused_in_one_line(tmp_path_factory, content, suffix, header):
    path = tmp_path_factory.getbasetemp() / f"any.{suffix}"
    path.write_text(header + content)
    try:
        assert all(row["text"] for row in read_rows(path, ["text"], ["id"]))
    except StylescopeError as refusal:
        assert str(refusal).startswith(str(path)) and "\n" not in str(refusal)
