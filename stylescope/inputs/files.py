"""File formats: CSV, TSV, JSON, JSON Lines and plain text, as a stream of records that know their place."""

import csv
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from stylescope.errors import StylescopeError

MAX_CELL = 1_000_000  # characters
MAX_LINE = 4 * MAX_CELL
MAX_WHOLE = 100_000_000  # characters of a file that has to be parsed in one piece
MAX_JSON_VALUES = 5_000_000
MAX_TITLE_LINES = 50
NAMES_SHOWN = 8  # in the message about a missing column

_LONGEST_HEADER = 100_000
_DELIMITERS = (",", ";", "\t", "|")
_NO_DELIMITER = "\0"  # `read_lines` lets none through
_NOT_SPACE = re.compile(r"\S")


class Cells(list[tuple[str, Any]]):
    """A record's (column, value) pairs. Unlike a dict, it still shows a column that is there twice."""


# Where it is ("row 4"), and its Cells or, in a list of texts, the text; "" for a blank row.
Record = tuple[str, Any]
# How many of the wanted columns a row of names has.
HeaderScore = Callable[[Sequence[str]], int]


def names_a_file(text: str) -> bool:
    """Whether a text that could be a prompt is meant as a file. One word is, even if no such file exists."""
    has_suffix = text.lower().endswith(tuple(_READERS))
    return has_suffix and (len(text.split()) == 1 or os.path.isfile(text))  # noqa: PTH113 (Path raises on long names)


def read_records(path: Path, score: HeaderScore) -> Iterator[Record]:
    if reader := _READERS.get(path.suffix.lower()):
        return reader(path, score)
    raise StylescopeError(
        f"{path} is not a kind of file that stylescope reads; save it as .csv, .tsv, .json(l) or .txt"
    )


def read_lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE + 1), ""), 1):
            _check_encoding(line, path, number)
            if len(line) > MAX_LINE:
                raise StylescopeError(f"{path}, line {number}: over the limit of {MAX_LINE:,} characters; split it")
            yield line


def read_whole(path: Path, limit: int = MAX_WHOLE, cure: str = "split it") -> str:
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        text = file.read(limit + 1)
    _check_encoding(text, path, 1)
    if len(text) > limit:
        raise StylescopeError(f"{path} is over the limit of {limit:,} characters; {cure}")
    return text


def undecoded_at(text: str) -> int:
    """The position of the first lone surrogate, which is what an undecodable byte becomes; -1 if there is none."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        return error.start
    return -1


def _check_encoding(text: str, path: Path, first_line: int) -> None:
    # UTF-16 with no byte-order mark is valid UTF-8 full of NULs.
    if (position := max(undecoded_at(text), text.find("\0"))) >= 0:
        line = first_line + text.count("\n", 0, position)
        cause = "holds a NUL byte, as UTF-16 and binary files do" if text[position] == "\0" else "not UTF-8 text"
        raise StylescopeError(f"{path}, line {line}: {cause}; save it as UTF-8 (in Excel, 'CSV UTF-8')")


def _table(path: Path, score: HeaderScore, plain_text: bool) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    lines = read_lines(path)
    head = list(islice(lines, MAX_TITLE_LINES + 1))
    candidates = [
        (next(csv.reader([line[:_LONGEST_HEADER]], delimiter=delimiter, skipinitialspace=True)), index, delimiter)
        for index, line in enumerate(head)
        for delimiter in _DELIMITERS
    ]
    if not any(line.strip() for line in head) and not plain_text:
        return
    names, index, delimiter = max(candidates, key=lambda candidate: score(candidate[0]), default=([], 0, ""))
    # Spreadsheets export tab-separated tables as .txt, so a real header is honoured there too.
    if plain_text and score(names) < (1 if delimiter == "\t" else 2):
        yield from ((f"line {number}", line) for number, line in enumerate(chain(head, lines), 1))
    elif score(names):
        body = chain(head[index + 1 :], lines)
        yield from _table_body(path, body, names, delimiter if len(names) > 1 else _NO_DELIMITER, index + 2, score)
    else:
        # The likeliest header, as a record, so that the caller names the column that it lacks.
        names, index, _ = max(candidates[: 5 * len(_DELIMITERS)], key=lambda candidate: _name_count(candidate[0]))
        yield f"row {index + 1}", Cells((name, name) for name in names)


def _name_count(cells: Sequence[str]) -> int:
    return sum(0 < len(cell.split()) <= 2 for cell in cells)


def _table_body(
    path: Path, lines: Iterator[str], names: list[str], delimiter: str, number: int, score: HeaderScore
) -> Iterator[Record]:
    # A spreadsheet can export thousands of empty columns, so each row carries only those that matter.
    kept = [column for column, name in enumerate(names) if column < NAMES_SHOWN or score([name])]
    row_lines: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            row_lines.append(line)
            yield line

    reader = csv.reader(remembered(), delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cells = _typed_cells(row_lines, delimiter, f"{path}, row {number}")
        row_lines.clear()
        if "".join(cells[len(names) :]).strip():
            raise StylescopeError(
                f"{path}, row {number}: {len(cells)} cells under a header of {len(names)}; "
                f"put double quotes around a text that holds {delimiter!r}"
            )
        if not "".join(cells).strip() or (cells == names and len(names) > 1):  # joined files repeat their header
            yield f"row {number}", ""
        else:
            yield (
                f"row {number}",
                Cells((names[column], cells[column] if column < len(cells) else "") for column in kept),
            )
        number += 1


def _typed_cells(lines: list[str], delimiter: str, place: str) -> list[str]:
    """A row that breaks CSV's rules for quotes, where it is still plain what was meant."""
    unpadded = [re.sub(f'" +(?={re.escape(delimiter)}|$)', '"', line) for line in lines]
    with suppress(csv.Error):  # only spaces after a closing quote
        next(csv.reader(unpadded, delimiter=delimiter, skipinitialspace=True, strict=True))
        return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    if len(lines) == 1 and delimiter in (_NO_DELIMITER, "\t"):  # bare quotes: "Hello," she said.
        return lines[0].split(delimiter)
    raise StylescopeError(f'{place}: a quoted cell is not closed properly; end it with ", and write "" for a " in it')


# Numbers keep their spelling: an id of 1.10 is not 1.1.
_JSON = json.JSONDecoder(object_pairs_hook=Cells, parse_int=str, parse_float=str, parse_constant=lambda name: None)


def _json_values(text: str, path: Path, first_line: int) -> Iterator[Any]:
    position = 0
    while start := _NOT_SPACE.search(text, position):
        try:
            value, position = _JSON.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise StylescopeError(
                f"{path}, line {first_line + error.lineno - 1}: not valid JSON at column {error.colno} "
                f"({error.msg.removesuffix(' at')}); mend that line"
            ) from None
        except RecursionError:
            raise StylescopeError(f"{path}, line {first_line}: nested too deeply; use flat records") from None
        yield value


def _json(path: Path, score: HeaderScore) -> Iterator[Record]:
    cure = "save it as JSON Lines (.jsonl), which is read a line at a time"
    text = read_whole(path, cure=cure)
    if sum(map(text.count, ",[{\n")) > MAX_JSON_VALUES:
        raise StylescopeError(f"{path} is over the limit of {MAX_JSON_VALUES:,} values; {cure}")
    items = list(_json_values(text, path, 1))
    if len(items) == 1 and isinstance(items[0], Cells):  # {"tasks": [...]}
        lists = [value for _, value in items[0] if type(value) is list]
        if len(lists) == 1 and not score([name for name, _ in items[0]]):
            items = lists
    if len(items) == 1 and type(items[0]) is list:
        items = items[0]
    yield from ((f"item {number}", item) for number, item in enumerate(items, 1))


def _json_lines(path: Path, score: HeaderScore) -> Iterator[Record]:
    for number, line in enumerate(read_lines(path), 1):
        if number == 1 and (line.lstrip().startswith("[") or line.strip() == "{"):
            yield from _json(path, score)
            return
        for value in list(_json_values(line.rstrip(), path, number)) or [""]:
            yield f"line {number}", value


_READERS: dict[str, Callable[[Path, HeaderScore], Iterator[Record]]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab"), partial(_table, plain_text=False)),
    ".txt": partial(_table, plain_text=True),
    ".json": _json,
    **dict.fromkeys((".jsonl", ".ndjson"), _json_lines),
}
