"""Which row of a table is its header, and the rows below it as records."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from stylescope.errors import StylescopeError
from stylescope.inputs.columns import Columns
from stylescope.inputs.fields import Fields, is_blank

MAX_TITLE_ROWS = 50

Record = tuple[str, Any]  # where it is ("row 4"), and its Fields or its bare text; "" for a blank row


def width(cells: Sequence[Any]) -> int:
    return sum(not is_blank(cell) for cell in cells)


def find_header(head: Sequence[Sequence[str]], columns: Columns) -> int | None:
    """The first row that has the required columns, if the rows right above it are only a title: narrower than it, or
    a single line. So a cell that reads like a column's name does not make a header of a row of data."""
    above: list[int] = []  # the widths of the rows since the last blank one
    for index, names in enumerate(head):
        if not columns.lacking(names) and (max(above, default=0) < width(names) or above == [1]):
            # A title can be a column's name too ("Prompt"), and then a fuller header comes next.
            below = next((later for later in range(index + 1, len(head)) if width(head[later])), index)
            is_title = not columns.lacking(head[below]) and known(head[below], columns) > known(names, columns)
            return below if is_title and all(map(columns.knows, filter(None, head[below]))) else index
        above = [*above, width(names)] if width(names) else []
    return None


def known(names: Sequence[str], columns: Columns) -> int:
    return len(set(filter(columns.knows, names)))


def _short_names(cells: Sequence[str]) -> int:
    return sum(0 < len(cell.split()) <= 2 for cell in cells)


def no_header(head: Sequence[Sequence[str]], columns: Columns, name: str) -> StylescopeError:
    """The refusal, which quotes the row that looks most like a header."""
    filled = [index for index, cells in enumerate(head) if width(cells)]
    index = max(filled[:5], key=lambda index: _short_names(head[index]))
    return StylescopeError(f"{name}, row {index + 1}: {columns.refusal(head[index])}")


def records(rows: Iterable[Sequence[Any]], names: Sequence[str], first_number: int) -> Iterator[Record]:
    named = [column for column, name in enumerate(names) if name.strip()]  # a sheet can export thousands of others
    for number, cells in enumerate(rows, first_number):
        values = [cells[column] if column < len(cells) else "" for column in named]
        repeats_header = len(named) > 1 and values == [names[column] for column in named]  # as joined files do
        fields = Fields((names[column], value) for column, value in zip(named, values, strict=True))
        yield f"row {number}", fields if width(values) and not repeats_header else ""
