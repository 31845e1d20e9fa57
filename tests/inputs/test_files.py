"""Files as people bring them: prose that looks like a table, what Excel saves, workbooks and Parquet."""

import datetime

import openpyxl
import pandas as pd
import pytest

import stylescope as ss
from stylescope.inputs import Task, binary, read_rows, read_styles, read_tasks


def texts(source):
    return [task.text for task in read_tasks(source)]


@pytest.mark.parametrize(
    ("name", "count", "second"),
    [
        ("lines_listing_fields.txt", 5, "The second one too."),
        ("task_listing_fields.txt", 3, "Design a table with the fields name, id, category"),
        ("reply_holding_a_table.csv", 4, "The second reply is here too."),
        ("task_holding_a_csv.csv", 3, "Convert this to JSON:\nid,category,price\n1,fruit,2"),
        ("tasks_with_header.txt", 2, "What is rain?"),
        ("excel_1252.csv", 2, "Be brief."),
    ],
)
def test_every_row_is_read_and_no_other(cases, name, count, second):
    found = texts(cases / name)
    assert (len(found), found[1]) == (count, second)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("tasks_unquoted_comma.csv", "row 2: 'and say why.' may be the rest"),
        ("stray_quote.tsv", 'row 2: a " joins 3 lines'),
    ],
)
def test_a_row_that_could_mean_two_things_is_named(cases, name, cause):
    with pytest.raises(ss.StylescopeError, match=cause):
        read_tasks(cases / name)


@pytest.mark.parametrize("first", ["Define prompt, text, and token", "Sort these: id, text", "1,000 words,please"])
def test_a_first_line_of_prose_is_no_header(tmp_path, first):
    (tmp_path / "a.txt").write_text(f"{first}\nWhy, really, not?\n")
    assert texts(tmp_path / "a.txt") == [first, "Why, really, not?"]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Don’t waffle – it costs €5."),
        ("mac-roman", "Don’t say “café” twice."),
        ("cp1251", "Почему море солёное?"),
        ("cp932", "簡潔に書いてください。"),
        ("utf-16", "Don’t waffle."),
        ("utf-8", "\x1b[1m a+AGE-b ~{ab~} Ã©"),
    ],
)
def test_what_excel_saves(tmp_path, encoding, text):
    (tmp_path / "a.csv").write_bytes(f"text\r\n{text}\r\n".encode(encoding))
    assert texts(tmp_path / "a.csv") == [text]


def test_excels_own_files(cases):
    assert [style.text for style in read_styles(cases / "excel_1252.csv")] == ["Don’t waffle.", "Be brief."]
    assert [style.text for style in read_styles(cases / "styles.xlsx")] == ["Keep it brief."]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_is_read_from_the_sheet_with_the_columns(tmp_path, monkeypatch):
    table = [["Tasks"], [], [None, "ID", "Text"], [None, 1, "Two_x000D_\nlines"], [], [None, 2.5, datetime.time(9, 30)]]
    path = workbook(tmp_path / "a.xlsx", notes=[["Read me"]], tasks=table, hidden=table)
    assert read_tasks(path) == [Task("1", "Two\nlines"), Task("2.5", "09:30:00")]
    with pytest.raises(ss.StylescopeError, match="sheets 'old' and 'new' could both be meant"):
        read_tasks(workbook(tmp_path / "b.xlsx", old=table, new=table))
    with pytest.raises(ss.StylescopeError, match="row 2: 'text' is empty"):
        read_tasks(workbook(tmp_path / "c.xlsx", tasks=[["id", "text"], [1, "#NAME?"]]))
    monkeypatch.setattr(binary, "MAX_WORKBOOK", 100)
    with pytest.raises(ss.StylescopeError, match="over the limit"):
        read_tasks(path)


def test_parquet_needs_its_extra_and_holds_chats_too(tmp_path, monkeypatch):
    chat = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "Hi?"}]
    pd.DataFrame([{"id": 7, "messages": chat, "image": b"\0"}]).to_parquet(path := tmp_path / "a.parquet")
    assert read_tasks(path) == read_tasks(pd.read_parquet(path)) == [Task("7", "Hi?", history=chat[:1])]
    monkeypatch.setattr("stylescope.errors.find_spec", lambda module: None)
    with pytest.raises(ss.StylescopeError, match=r"pip install \".\[parquet\]"):
        read_tasks(path)


def test_several_files_and_folders_make_one_table(tmp_path, cases):
    (tmp_path / "guide.md").write_text("---\ntitle: Guide\n---\nBe brief.\n\nBe kind.\n")
    assert [(style.id, style.text) for style in read_styles(tmp_path)] == [("guide.md", "Be brief.\n\nBe kind.")]
    assert texts([cases / "openai.jsonl", cases / "styles.xlsx"]) == ["Hi?", "Keep it brief."]
    with pytest.raises(ss.StylescopeError, match="a document is one bare text"):
        list(read_rows(tmp_path, ["question", "text"]))


def test_a_named_column_is_used_or_refused(tmp_path):
    (path := tmp_path / "a.csv").write_text("text,prompt,kind\na,b,c\n")
    assert read_tasks(ss.Files(path, {"text": "Prompt", "category": "kind"})) == [Task("task_1", "b", "c")]
    (lines := tmp_path / "a.txt").write_text("One.\n")
    for file, columns in ((path, {"text": "body"}), (path, {"text": "text", "id": "body"}), (lines, {"text": "body"})):
        with pytest.raises(ss.StylescopeError, match="'body'"):
            read_tasks(ss.Files(file, columns))
