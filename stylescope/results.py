"""What a finished run hands back: its summary and its tidy tables, saved beside each other."""

import csv
import html
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from stylescope import launch
from stylescope.records import plain
from stylescope.store import MANIFEST, PARTIAL, RunFolder, atomic, checksum, read_json, remove, write_json

Table = list[dict[str, Any]]
Writers = Mapping[str, Callable[[Path], None]]  # by a file's name: what writes it, given a path

SUMMARY = Path("summary.json")
_DRAWN_FROM_A_RESULT = ("report.html", "datasheet.md", "figures", "evaluation")


@dataclass
class Result:
    """`summary["findings"]` holds the result in plain sentences; `pandas.DataFrame(tables[name])` loads a table."""

    folder: Path | None
    summary: dict[str, Any] = field(repr=False)
    tables: dict[str, Table] = field(repr=False)
    earlier: Path | None = field(default=None, repr=False, compare=False)  # where the result that it replaced is kept

    def _repr_html_(self) -> str:
        findings = "".join(f"<li>{html.escape(finding)}</li>" for finding in self.summary["findings"])
        # The class keeps MathJax from reading "$5 or $6" as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore"><ul>{findings}</ul>Tables: {", ".join(self.tables)}</div>'


def save_result(
    folder: Path, summary: Mapping[str, Any], tables: Mapping[str, Sequence[Any]], files: Writers | None = None
) -> Result:
    """Save a result whole, with any other `files` that belong to it. A table's rows are dicts or records.

    A different result that was there is kept in `earlier/N`, with everything that was drawn from it.
    """
    result, earlier = Result(folder, plain(summary), plain(tables)), None
    if launch.is_main():
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=PARTIAL, dir=folder) as scratch:
            new = Path(scratch, "new")
            for name, write in (files or {}).items():
                write(new / name)
            for name, rows in result.tables.items():
                write_csv(new / "tables" / f"{name}.csv", rows)
            # CSV guards text against spreadsheets and has no types, so the exact values are kept as well.
            write_json(new / "tables.json", result.tables)
            write_json(new / SUMMARY, result.summary)
            earlier = _publish(new, folder)
    result.earlier = launch.gather(earlier)[0]
    return result


def _publish(new: Path, folder: Path) -> Path | None:
    """Move a result into its folder. The summary marks a whole one, so it leaves first and arrives last."""
    names = sorted(
        (path.relative_to(new) for path in new.rglob("*") if path.is_file()), key=lambda name: name == SUMMARY
    )
    changed = any((folder / name).exists() and checksum(folder / name) != checksum(new / name) for name in names)
    orphans = not (folder / SUMMARY).exists() and any((folder / entry).exists() for entry in _DRAWN_FROM_A_RESULT)
    earlier = None
    if changed or orphans:
        old = list(dict.fromkeys([SUMMARY.name, *(name.parts[0] for name in names), *_DRAWN_FROM_A_RESULT]))
        earlier = _set_aside(folder, old, new.with_name("old"))
        for entry in old:
            remove(folder / entry)
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (new / name).replace(folder / name)
    return earlier


def _set_aside(folder: Path, entries: Sequence[str], scratch: Path) -> Path:
    """Copy them to the next `earlier/N`, which is a run of its own to every command that reads one."""
    scratch.mkdir()
    for entry in entries:
        if (folder / entry).is_dir():
            shutil.copytree(folder / entry, scratch / entry)
        elif (folder / entry).exists():
            shutil.copy2(folder / entry, scratch / entry)
    if (folder / MANIFEST).exists():
        write_json(scratch / MANIFEST, read_json(folder / MANIFEST) | {"set_aside": True})
    (earlier := folder / "earlier").mkdir(exist_ok=True)
    numbers = [int(path.name) for path in earlier.iterdir() if path.name.isdecimal()]
    return scratch.replace(earlier / str(max(numbers, default=0) + 1))


def load_result(folder: str | Path) -> Result:
    """Open a finished run of any kind. No model is loaded."""
    path = RunFolder.open(folder).path
    return Result(path, read_json(path / SUMMARY), read_json(path / "tables.json"))


def write_csv(path: Path, rows: Iterable[Mapping[str, Any]], columns: Sequence[str] | None = None) -> None:
    """Write a table that spreadsheets open as UTF-8 and never as formulas. Given `columns`, the rows stream."""
    if columns is None:
        rows = list(rows)
        columns = list(dict.fromkeys(column for row in rows for column in row))
    with atomic(path) as partial, partial.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_as_text, columns))
        writer.writerows([_as_text(row.get(column)) for column in columns] for row in rows)


def _as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
