"""A file's bytes as text, a line at a time or whole, within limits."""

from collections.abc import Iterator
from io import TextIOWrapper
from typing import IO

lazy import chardet

from stylescope.errors import StylescopeError
from stylescope.inputs.fields import MAX_CELL
from stylescope.text.characters import undecoded_at

MAX_LINE = 4 * MAX_CELL

UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
# What Excel saves as plain CSV: on Windows and on a Mac in western Europe and America, then elsewhere.
SPREADSHEET = (*UNICODE, "cp1252", "mac-roman", "cp1250", "cp1251", "cp932", "gb18030", "cp949")
_SAMPLE = 500_000  # bytes


def decoded(file: IO[bytes], encodings: tuple[str, ...]) -> TextIOWrapper:
    """The file in the likeliest of `encodings`. A byte that does not fit becomes a lone surrogate."""
    found = chardet.detect(file.read(_SAMPLE), max_bytes=_SAMPLE, include_encodings=encodings, no_match_encoding=None)
    file.seek(0)
    encoding = "utf-8-sig" if found["encoding"] in (None, "ascii") else found["encoding"]
    return TextIOWrapper(file, encoding, errors="surrogateescape")


def read_lines(text: IO[str], name: str) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
        _check_decoded(line, name, number)
        if len(line) > MAX_LINE:
            raise StylescopeError(f"{name}, line {number}: over the limit of {MAX_LINE:,} characters; split it")
        yield line.removeprefix("\ufeff")  # files that were joined keep their byte-order marks


def read_whole(text: IO[str], name: str, limit: int, cure: str) -> str:
    whole = text.read(limit + 1)
    _check_decoded(whole, name, 1)
    if len(whole) > limit:
        raise StylescopeError(f"{name} is over the limit of {limit:,} characters; {cure}")
    return whole


def _check_decoded(text: str, name: str, first_line: int) -> None:
    if (position := max(undecoded_at(text), text.find("\0"))) >= 0:
        line = first_line + text.count("\n", 0, position)
        cause = "holds a NUL byte, as binary files do" if text[position] == "\0" else "not UTF-8 text"
        raise StylescopeError(f"{name}, line {line}: {cause}; save it as UTF-8 text (in Excel, 'CSV UTF-8')")
