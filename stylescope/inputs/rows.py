"""The one reader: any supported file or Python list, as rows of text under the caller's column names.

for row in read_rows("corpus.csv", required=["question", "text"], optional=["answer"]):
    row["text"], row["answer"]                    # always str; "" for an optional cell that is absent
    raise StylescopeError(f"{row.place}: ...")    # "corpus.csv, row 4: ..."
"""

import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, is_dataclass
from functools import lru_cache
from numbers import Number
from pathlib import Path
from typing import Any

from stylescope.errors import StylescopeError
from stylescope.inputs.files import MAX_CELL, NAMES_SHOWN, Cells, Record, read_records, undecoded_at

MAX_ROWS = 2_000_000
MAX_BYTES = 10_000_000_000
MAX_BLANK_ROWS = 1_100_000  # a spreadsheet can export its whole empty grid

Source = str | os.PathLike[str] | Iterable[Any]


class Row(dict[str, str]):
    place: str


def read_rows(
    source: Source,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    aliases: Mapping[str, str] | None = None,
    may_be_empty: Collection[str] = (),
    name: str = "the list",
    max_rows: int = MAX_ROWS,
    max_bytes: int = MAX_BYTES,
) -> Iterator[Row]:
    """Stream the rows of a file, of a list of strings or dicts, or of a DataFrame. Cells are stripped text.

    A `required` column must be there, and filled in every row unless it is in `may_be_empty`. `aliases` maps other
    headers to columns ({"prompt": "text"}). Bare texts go to the only required column. Blank rows are skipped, and a
    source with no rows is refused. `name` stands for a list in messages.
    """
    columns = _Columns(required, optional, aliases or {})
    if isinstance(source, str | os.PathLike):
        name, records = os.fspath(source), read_records(_checked_file(source, max_bytes), columns.score)
    else:
        records = _python_records(source, name)
    count, keep_empty_records = 0, all(column in may_be_empty for column in required)
    for seen, (where, record) in enumerate(records):
        if seen - count > MAX_BLANK_ROWS:
            raise StylescopeError(f"{name} has over {MAX_BLANK_ROWS:,} blank rows; delete them")
        if _is_blank(record) and not (isinstance(record, Cells) and keep_empty_records):
            continue
        row = columns.row(record, f"{name}, {where}")
        for column in required:
            if not row[column] and column not in may_be_empty:
                raise StylescopeError(f"{row.place}: {column!r} is empty; fill it in, or delete the row")
        if (count := count + 1) > max_rows:
            raise StylescopeError(f"{name} is over the limit of {max_rows:,} rows; split it")
        yield row
    if not count:
        raise StylescopeError(f"{name} has no rows; add at least one, with {' and '.join(map(repr, required))}")


class _Columns:
    def __init__(self, required: Sequence[str], optional: Sequence[str], aliases: Mapping[str, str]) -> None:
        self.required = required
        self.wanted = [*required, *optional]
        spellings = {**aliases, **{column: column for column in self.wanted}}
        self.by_key = {_key(header): column for header, column in spellings.items()}

    def score(self, headers: Sequence[str]) -> int:
        return len({self.by_key.get(_key(header)) for header in headers if len(header) < 200} - {None})

    def row(self, record: Any, place: str) -> Row:
        if not isinstance(record, Cells):
            if len(self.required) > 1 or isinstance(record, list | tuple):
                raise StylescopeError(f"{place}: has no column names; give each row {self._listed(self.required)}")
            record = Cells([(self.required[0], record)])
        row = Row(dict.fromkeys(self.wanted, ""))
        headers: dict[str, str] = {}
        for header, value in record:
            if column := self.by_key.get(_key(header)):
                if column in headers:
                    raise StylescopeError(
                        f"{place}: both {headers[column]!r} and {header!r} could be the {column} column; "
                        "rename or delete one"
                    )
                headers[column], row[column] = header, _text(value, header, place)
        if missing := [column for column in self.required if column not in headers]:
            found = ", ".join(repr(header.strip()[:40]) for header, _ in record[:NAMES_SHOWN])
            raise StylescopeError(
                f"{place}: no column named {self._listed(missing)} among {found}; rename one, or add a header row"
            )
        row.place = place
        return row

    @staticmethod
    def _listed(columns: Sequence[str]) -> str:
        return " and ".join(map(repr, columns))


@lru_cache(maxsize=1024)
def _key(header: str) -> str:
    return re.sub(r"[\W_]+", "", header.casefold())


def _text(value: Any, header: str, place: str) -> str:
    if _is_missing(value):
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str | Number):
        raise StylescopeError(f"{place}: {header!r} holds a list or an object; give it a text")
    text = str(value).strip()
    if len(text) > MAX_CELL:
        raise StylescopeError(f"{place}: {header!r} is over the limit of {MAX_CELL:,} characters; shorten it")
    if undecoded_at(text) >= 0:
        raise StylescopeError(f"{place}: {header!r} holds half of a Unicode character (a lone surrogate); delete it")
    return unicodedata.normalize("NFC", text)  # "é" has two encodings, which a tokenizer may tell apart


def _is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and value != value)


def _is_blank(record: Any) -> bool:
    if isinstance(record, Cells):
        return all(_is_blank_value(value) for _, value in record)
    return _is_blank_value(record)


def _is_blank_value(value: Any) -> bool:
    return not value.strip() if isinstance(value, str) else _is_missing(value)


def _checked_file(source: str | os.PathLike[str], max_bytes: int) -> Path:
    path = Path(source).expanduser()
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises when a long text is given in place of a name
        raise StylescopeError(f"{os.fspath(source)[:200]} is not a file; check the path (or pass a list of texts)")
    if path.stat().st_size > max_bytes:
        raise StylescopeError(f"{path} is over the limit of {max_bytes // 10**6:,} MB; split it")
    return path


def _python_records(source: Any, name: str) -> Iterator[Record]:
    if hasattr(source, "columns"):  # iterating over a DataFrame would give its column names
        source = source.to_dict("records")
    if isinstance(source, Mapping | bytes) or not isinstance(source, Iterable):
        raise StylescopeError(f"{name} is a {type(source).__name__}; pass a path, or a list of strings or dicts")
    for number, item in enumerate(source, 1):
        if is_dataclass(item) and not isinstance(item, type):
            item = asdict(item)
        if isinstance(item, Mapping):
            item = Cells((str(header), value) for header, value in item.items())
        yield f"item {number}", item
