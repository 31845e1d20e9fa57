"""JSON and JSON Lines, whichever the file turns out to hold."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

from stylescope.errors import StylescopeError
from stylescope.inputs.chats import is_chat
from stylescope.inputs.columns import Columns
from stylescope.inputs.decoding import read_lines, read_whole
from stylescope.inputs.fields import Fields, is_list
from stylescope.inputs.headers import Record

MAX_WHOLE = 100_000_000  # characters of a file that has to be parsed in one piece
MAX_VALUES = 5_000_000

_NOT_SPACE = re.compile(r"\S")
# Numbers keep their spelling: an id of 1.10 is not 1.1.
_JSON = json.JSONDecoder(object_pairs_hook=Fields, parse_int=str, parse_float=str, parse_constant=lambda name: None)


def read_json(text: IO[str], name: str, columns: Columns) -> Iterator[Record]:
    cure = "save it as JSON Lines (.jsonl), which is read a line at a time"
    whole = read_whole(text, name, MAX_WHOLE, cure)
    if sum(map(whole.count, ",[{\n")) > MAX_VALUES:
        raise StylescopeError(f"{name} is over the limit of {MAX_VALUES:,} values; {cure}")
    items = list(_values(whole, name, 1))
    if len(items) == 1 and isinstance(items[0], Fields):  # {"tasks": [...]}
        lists = [value for _, value in items[0] if is_list(value)]
        others = [field for field, value in items[0] if not is_list(value)]
        if len(lists) == 1 and not is_chat(lists[0]) and columns.lacking(others):
            items = lists
    if len(items) == 1 and is_list(items[0]) and not is_chat(items[0]):
        items = items[0]
    yield from ((f"item {number}", item) for number, item in enumerate(items, 1))


def read_json_lines(text: IO[str], name: str, columns: Columns) -> Iterator[Record]:
    start = text.readline(1000).strip()
    text.seek(0)
    if start.startswith("[") or start == "{":
        yield from read_json(text, name, columns)
        return
    for number, line in enumerate(read_lines(text, name), 1):
        for value in list(_values(line.rstrip(), name, number)) or [""]:
            yield f"line {number}", value


def _values(text: str, name: str, first_line: int) -> Iterator[Any]:
    position = 0
    while start := _NOT_SPACE.search(text, position):
        try:
            value, position = _JSON.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            near = " ".join(text[max(0, error.pos - 12) : error.pos + 12].split())
            raise StylescopeError(
                f"{name}, line {first_line + error.lineno - 1}: not valid JSON at column {error.colno}, near {near!r} "
                f"({error.msg.removesuffix(' at')}); mend that line"
            ) from None
        except RecursionError:
            raise StylescopeError(f"{name}, line {first_line}: nested too deeply; use flat records") from None
        yield value
