"""From paths to records: files of each format, folders of documents, gzip and standard input."""

import gzip
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

from stylescope.errors import StylescopeError
from stylescope.inputs.binary import read_parquet, read_workbook
from stylescope.inputs.columns import Columns
from stylescope.inputs.decoding import MAX_LINE, SPREADSHEET, UNICODE, decoded, read_whole
from stylescope.inputs.delimited import read_table
from stylescope.inputs.headers import Record
from stylescope.inputs.json_files import read_json, read_json_lines
from stylescope.text.markdown import without_front_matter

STANDARD_INPUT = "-"
_MARKDOWN = (".md", ".markdown")
_BINARY_READERS = {".xlsx": read_workbook, ".xlsm": read_workbook, ".parquet": read_parquet}
_TEXT_READERS: dict[str, tuple[Callable[[IO[str], str, Columns], Iterator[Record]], tuple[str, ...]]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab"), (read_table, SPREADSHEET)),
    ".txt": (partial(read_table, may_be_lines=True), SPREADSHEET),
    ".json": (read_json, UNICODE),
    **dict.fromkeys((".jsonl", ".ndjson"), (read_json_lines, UNICODE)),
}
_SUFFIXES = (*_MARKDOWN, *_BINARY_READERS, *_TEXT_READERS)
# How a file with no suffix shows its format. Any other is read as .txt.
_STARTS = {".xlsx": rb"PK\x03\x04", ".parquet": rb"PAR1", ".jsonl": rb'(\xef\xbb\xbf)?\s*(\{\s*"|\[\s*[{\["])'}

PathName = str | os.PathLike[str]


@dataclass(frozen=True)
class Files:
    """Files or folders to read as one table, in order; "-" is standard input.

    `columns` gives your own names for columns, such as {"text": "reply"}. With `whole`, each file is one text.
    """

    paths: PathName | Sequence[PathName]
    columns: Mapping[str, str] = field(default_factory=dict)
    whole: bool = False

    @property
    def names(self) -> list[str]:
        return [os.fspath(path) for path in ([self.paths] if isinstance(self.paths, str | os.PathLike) else self.paths)]

    def __str__(self) -> str:
        return ", ".join(map(_shown, self.names[:3])) + ", ..." * (len(self.names) > 3)


class Document(NamedTuple):
    id: str  # its path, from the folder that all the documents share
    text: str


def names_a_file(text: str) -> bool:
    """Whether a text that could be a prompt is meant as a file. One word is, even if no such file exists."""
    return _suffix(text) in _SUFFIXES and (len(text.split()) == 1 or os.path.isfile(text))  # noqa: PTH113 (see _listed)


def read_files(files: Files, columns: Columns, max_bytes: int) -> Iterator[tuple[str, Any]]:
    """Each record, with its place: "tasks.csv, row 4"."""
    listed = [(path, whole or files.whole) for name in files.names for path, whole in _listed(name)]
    seen: set[Path] = set()
    for path, _ in listed:
        if path.resolve() in seen:
            raise StylescopeError(f"{_shown(str(path))} is given twice, so its texts would count twice; give it once")
        seen.add(path.resolve())
    folders = [os.path.abspath(path.parent) for path, whole in listed if whole]  # noqa: PTH100 - links stay as named
    shared = os.path.commonpath(folders or ["."])
    for path, whole in listed:
        name = _shown(str(path))
        try:
            with _opened(path, name, max_bytes) as file:
                if whole:
                    with decoded(file, SPREADSHEET) as document:
                        text = without_front_matter(read_whole(document, name, MAX_LINE, "split it"))
                    yield name, Document(Path(os.path.relpath(path, shared)).as_posix(), text)
                else:
                    yield from ((f"{name}, {where}", record) for where, record in _records(file, name, columns))
        except EOFError, gzip.BadGzipFile, zlib.error, UnicodeError:
            raise StylescopeError(f"{name} is cut short or damaged; save or download it again") from None


def _shown(name: str) -> str:
    return "standard input" if name == STANDARD_INPUT else name


def _path(name: str) -> Path:
    return Path(os.path.expanduser(name))  # noqa: PTH111 - Path.expanduser raises for a user who does not exist


def _suffix(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix


def _listed(name: str) -> list[tuple[Path, bool]]:
    """The files that a name stands for, and whether each is one text."""
    path = _path(name)
    # Path.exists raises when a long text is given in place of a name.
    if name != STANDARD_INPUT and not (name and os.path.exists(path)):  # noqa: PTH110
        raise StylescopeError(f"{name[:200]} is not a file; check the path (or pass a list of texts)")
    if not path.is_dir():
        return [(path, _suffix(name) in _MARKDOWN)]
    found = []
    for folder, subfolders, names in os.walk(path):
        subfolders[:] = [each for each in subfolders if not each.startswith(".")]
        found += [Path(folder, each) for each in names if each[0] != "." and _suffix(each) in (".txt", *_MARKDOWN)]
    if not found:
        raise StylescopeError(f"the folder {name} holds no .md or .txt file; to read tables, name the files themselves")
    return [(document, True) for document in sorted(found)]


@contextmanager
def _opened(path: Path, name: str, max_bytes: int) -> Iterator[IO[bytes]]:
    """Unpacked, and able to go back to its start: a pipe is copied to a temporary file first."""
    with ExitStack() as held:
        file: Any = sys.stdin.buffer if str(path) == STANDARD_INPUT else held.enter_context(path.open("rb"))
        if str(path) == STANDARD_INPUT or not path.is_file():
            pipe, file = file, held.enter_context(TemporaryFile())
            while file.tell() <= max_bytes and (chunk := pipe.read(2**20)):
                file.write(chunk)
        if file.seek(0, os.SEEK_END) > max_bytes:
            raise StylescopeError(f"{name} is over the limit of {max_bytes // 10**6:,} MB; split it")
        file.seek(0)
        if _start(file).startswith(b"\x1f\x8b"):
            file = held.enter_context(gzip.open(file))
        yield file


def _start(file: IO[bytes]) -> bytes:
    start = file.read(1000)
    file.seek(0)
    return start


def _records(file: IO[bytes], name: str, columns: Columns) -> Iterator[Record]:
    suffix = _suffix(name) or next((kind for kind, start in _STARTS.items() if re.match(start, _start(file))), ".txt")
    if suffix in _BINARY_READERS:
        yield from _BINARY_READERS[suffix](file, name, columns)
    elif suffix in _TEXT_READERS:
        read, encodings = _TEXT_READERS[suffix]
        with decoded(file, encodings) as text:
            yield from read(text, name, columns)
    else:
        raise StylescopeError(
            f"{name} is not a kind of file that stylescope reads; save it as .csv, .xlsx, .jsonl, .txt or .md"
        )
