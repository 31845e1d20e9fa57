"""CSV, TSV, and plain text with one text a line. Python's `csv` reads the rows; this adds what typed files need."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, pairwise
from typing import IO

from stylescope.errors import StylescopeError
from stylescope.inputs.columns import Columns
from stylescope.inputs.decoding import MAX_LINE, read_lines
from stylescope.inputs.headers import MAX_TITLE_ROWS, Record, find_header, known, no_header, records, width

_DELIMITERS = (",", ";", "\t", "|")
_NO_DELIMITER = "\0"  # `read_lines` lets none through
_LONGEST_HEADER = 100_000
_FENCE = "```"
_SENTENCE_ENDS = (".", "?", "!")


def read_table(text: IO[str], name: str, columns: Columns, may_be_lines: bool = False) -> Iterator[Record]:
    """With `may_be_lines`, a file that does not start as a table holds one text a line."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    lines = read_lines(text, name)
    first_lines = list(islice(lines, MAX_TITLE_ROWS + 1))
    rows = _joined_at_open_quotes(first_lines)
    delimiters = [_likeliest_delimiter(row, columns) for row in rows]
    head = list(map(_split, rows, delimiters, strict=True))
    if not any(map(width, head)) and not may_be_lines:
        return
    index = find_header(head, columns)
    if may_be_lines and not _starts_as_a_table(rows, delimiters, head, index, columns):
        yield from ((f"line {number}", line) for number, line in enumerate(chain(first_lines, lines), 1))
        return
    if index is None:
        raise no_header(head, columns, name)
    n_read = sum(row.count("\n") for row in rows[: index + 1]) + (not rows[index].endswith("\n"))
    body = _Body(name, rows[index], delimiters[index], columns).rows(chain(first_lines[n_read:], lines), index + 2)
    if index and rows[index - 1].startswith(_FENCE):  # copied from a chat
        body = ([] if [cell.strip() for cell in cells] == [_FENCE] else cells for cells in body)
    yield from records(body, head[index], index + 2)


class _Body:
    """The rows under a header. A row that could mean two things is refused."""

    def __init__(self, name: str, header: str, delimiter: str, columns: Columns) -> None:
        self.name, self.names = name, _split(header, delimiter)
        self.delimiter = delimiter if len(self.names) > 1 else _NO_DELIMITER  # one column is never split
        self.is_spaced = f"{delimiter} " in header
        self.before_labels = [
            column
            for column, (own, following) in enumerate(pairwise(self.names))
            if columns.is_required(own) and not columns.may_hold_prose(following) and delimiter in ",;"
        ]

    def rows(self, lines: Iterator[str], number: int) -> Iterator[list[str]]:
        row_lines: list[str] = []

        def remembered() -> Iterator[str]:
            for line in lines:
                row_lines.append(line)
                yield line

        reader = csv.reader(remembered(), delimiter=self.delimiter, skipinitialspace=True, strict=True)
        while True:
            try:
                cells: list[str] | None = next(reader)
            except StopIteration:
                return
            except csv.Error:
                cells = self._typed_cells(row_lines)
            if problem := self._problem(cells, row_lines):
                raise StylescopeError(f"{self.name}, row {number}: {problem}")
            yield cells or []
            row_lines.clear()
            number += 1

    def _typed_cells(self, lines: list[str]) -> list[str] | None:
        """A row that breaks CSV's rules for quotes, where it is still plain what was meant."""
        unpadded = [re.sub(f'" +(?={re.escape(self.delimiter)}|$)', '"', line) for line in lines]
        with suppress(csv.Error):  # only spaces after a closing quote
            next(csv.reader(unpadded, delimiter=self.delimiter, skipinitialspace=True, strict=True))
            return next(csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True))
        if len(lines) == 1 and self.delimiter in (_NO_DELIMITER, "\t"):  # bare quotes: "Hello," she said.
            return lines[0].split(self.delimiter)
        return None

    def _problem(self, cells: list[str] | None, lines: list[str]) -> str:
        if cells is None:
            return 'a quoted cell is not closed properly; end it with ", and write "" for a " in it'
        cure = f"put double quotes around a text that holds {self.delimiter!r}"
        if width(cells[len(self.names) :]):
            return f"{len(cells)} cells under a header of {len(self.names)}; {cure}"
        # Many programs write TSV with no quoting at all, and a stray " then swallows whole rows.
        if self.delimiter == "\t" and len(lines) > 1 and all(line.count("\t") == len(self.names) - 1 for line in lines):
            return f'a " joins {len(lines)} lines that each look like a row; delete it, or save the table as CSV'
        for column in self.before_labels:
            text, label = [*cells[column : column + 2], "", ""][:2]
            is_one_sentence = not text.endswith(_SENTENCE_ENDS) and (
                not self.is_spaced or label.endswith(_SENTENCE_ENDS)
            )
            if text and label and is_one_sentence and f"{text}{self.delimiter} {label}" in lines[-1]:
                return f"{label[:40]!r} may be the rest of the text before it; {cure}, or delete the space after it"
        return ""


def _joined_at_open_quotes(lines: Sequence[str]) -> list[str]:
    """Lines as rows, so that nothing inside a quoted cell is taken for a header."""
    rows: list[str] = []
    is_open = False
    for line in lines:
        rows.append(rows.pop() + line if is_open else line)
        is_open ^= line.count('"') % 2 == 1
    return rows


def _split(row: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([row[:_LONGEST_HEADER]], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # a stray quote joined two lines
        return [row]


def _likeliest_delimiter(row: str, columns: Columns) -> str:
    def promise(delimiter: str) -> tuple[int, int, int]:
        cells = _split(row, delimiter)
        return known(cells, columns), width(cells), len(cells)

    return max(_DELIMITERS, key=promise)


def _starts_as_a_table(
    rows: list[str], delimiters: list[str], head: list[list[str]], index: int | None, columns: Columns
) -> bool:
    """Prose can list column names too, but it has a space after each comma, and no tabs."""
    filled = [number for number, cells in enumerate(head) if width(cells)]
    if index is None:  # a table still, if it has a row of short names over a row of as many cells
        if len(filled) < 2:
            return False
        names, delimiter = head[filled[0]], delimiters[filled[0]]
        are_names = all(re.fullmatch(r"[^\W\d][\w-]*( [\w-]+)?", name) for name in names)
        is_tight = f"{delimiter} " not in rows[filled[0]]
        return are_names and is_tight and 1 < len(names) == len(_split(rows[filled[1]], delimiter))
    names, delimiter = head[index], delimiters[index]
    all_known = known(names, columns) == width(names)
    if index == filled[0]:
        return all_known or f"{delimiter} " not in rows[index]
    return width(names) > 1 and (delimiter == "\t" or (all_known and not width(head[index - 1])))
