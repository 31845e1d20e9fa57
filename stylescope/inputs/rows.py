"""The one reader: any supported files or Python list, as rows of text under the caller's column names.

for row in read_rows("corpus.csv", required=["question", "text"], question="question", reply="text"):
    row["question"], row["text"]                  # always str; "" for an optional cell that is absent
    row.get("history", [])                        # the messages before the question, in a chat that has some
    row.get("document")                           # the file's name, where a whole file is one text
    raise StylescopeError(f"{row.place}: ...")    # "corpus.csv, row 4: ..."
"""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, is_dataclass
from typing import Any

from stylescope.errors import StylescopeError
from stylescope.inputs.columns import Columns
from stylescope.inputs.fields import Fields, is_blank
from stylescope.inputs.files import Document, Files, read_files
from stylescope.text.characters import composed

MAX_ROWS = 2_000_000
MAX_BYTES = 10_000_000_000
MAX_BLANK_ROWS = 1_100_000  # a spreadsheet can export its whole empty grid

Source = Files | str | os.PathLike[str] | Iterable[Any]


class Row(dict[str, Any]):
    place: str


def read_rows(
    source: Source,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    question: str | None = None,
    reply: str | None = None,
    may_be_empty: Collection[str] = (),
    name: str = "the list",
    option: str = "--column",
    max_rows: int = MAX_ROWS,
    max_bytes: int = MAX_BYTES,
) -> Iterator[Row]:
    """Stream the rows of files, of a list of strings, dicts or chats, or of a DataFrame. Cells are stripped text.

    A `required` column must be there, and filled in every row unless it is in `may_be_empty`. Chats and data sets in
    other layouts give the user's turn to the column `question`, and the reply to the column `reply`. Bare texts go to
    the only required column. Blank rows are skipped, and a source with no rows is refused. In messages, `name` stands
    for a list, and `option` is the way to name a column.
    """
    files = as_files(source)
    columns = Columns(required, optional, question, reply, files.columns if files else {}, option if files else "")
    name = str(files) if files else name
    records = read_files(files, columns, max_bytes) if files else _python_records(source, name)
    keeps_empty = all(column in may_be_empty for column in required)
    count = blanks = size = 0
    for place, record in records:
        if _is_blank(record) and not (keeps_empty and isinstance(record, Fields)):
            if (blanks := blanks + 1) > MAX_BLANK_ROWS:
                raise StylescopeError(f"{name} has over {MAX_BLANK_ROWS:,} blank rows; delete them")
            continue
        for row in _rows_of(record, place, columns):
            for column in required:
                if not row[column] and column not in may_be_empty:
                    raise StylescopeError(f"{row.place}: {column!r} is empty; fill it in, or delete it")
            if (count := count + 1) > max_rows:
                raise StylescopeError(f"{name} is over the limit of {max_rows:,} rows; split it")
            size += sum(map(len, row.values())) + sum(len(turn["content"]) for turn in row.get("history", ()))
            if size > max_bytes:
                raise StylescopeError(f"{name} is over the limit of {max_bytes // 10**6:,} MB unpacked; split it")
            yield row
    if not count:
        raise StylescopeError(f"{name} has no rows; add at least one, with {' and '.join(map(repr, required))}")


def as_files(source: Source) -> Files | None:
    if isinstance(source, str | os.PathLike):
        return Files(source)
    if isinstance(source, list | tuple) and source and all(isinstance(item, os.PathLike) for item in source):
        return Files(source)
    return source if isinstance(source, Files) else None


def _rows_of(record: Any, place: str, columns: Columns) -> Iterator[Row]:
    try:
        found = [_document_row(record, columns)] if isinstance(record, Document) else list(columns.rows(record))
    except StylescopeError as error:
        raise StylescopeError(f"{place}: {error}") from None
    for number, cells in enumerate(found, 1):
        row = Row(cells)
        row.place = f"{place} (reply {number})" if len(found) > 1 else place
        yield row


def _document_row(document: Document, columns: Columns) -> dict[str, str]:
    if list(columns.required) != ["text"]:
        raise StylescopeError(
            f"a document is one bare text; give a table or chats with {' and '.join(columns.required)}"
        )
    cells = {"text": composed(document.text.strip()), "id": document.id}
    return {column: cells.get(column, "") for column in columns.wanted} | {"document": document.id}


def _is_blank(record: Any) -> bool:
    return all(is_blank(value) for _, value in record) if isinstance(record, Fields) else is_blank(record)


def _python_records(source: Any, name: str) -> Iterator[tuple[str, Any]]:
    if hasattr(source, "columns"):  # iterating over a DataFrame would give its column names
        source = source.to_dict("records")
    if isinstance(source, Mapping | bytes) or not isinstance(source, Iterable):
        raise StylescopeError(f"{name} is a {type(source).__name__}; pass a path, or a list of strings or dicts")
    for number, item in enumerate(source, 1):
        is_record = is_dataclass(item) and not isinstance(item, type)
        yield f"{name}, item {number}", Fields.of(asdict(item) if is_record else item)
