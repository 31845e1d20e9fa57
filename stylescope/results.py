"""What a finished run hands back: its summary and its tidy tables, saved beside each other."""

import csv
import html
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stylescope import launch
from stylescope.records import plain
from stylescope.store import RunFolder, atomic, read_json, write_json

Table = list[dict[str, Any]]


@dataclass
class Result:
    """`summary["findings"]` holds the result in plain sentences; `pandas.DataFrame(tables[name])` loads a table."""

    folder: Path | None
    summary: dict[str, Any] = field(repr=False)
    tables: dict[str, Table] = field(repr=False)

    def _repr_html_(self) -> str:
        findings = "".join(f"<li>{html.escape(finding)}</li>" for finding in self.summary["findings"])
        # The class keeps MathJax from reading "$5 or $6" as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore"><ul>{findings}</ul>Tables: {", ".join(self.tables)}</div>'


def save_result(folder: Path, summary: Mapping[str, Any], tables: Mapping[str, Sequence[Any]]) -> Result:
    """A table's rows are dicts or records."""
    result = Result(folder, plain(summary), plain(tables))
    if launch.is_main():
        for name, rows in result.tables.items():
            write_csv(folder / "tables" / f"{name}.csv", rows)
        # CSV guards text against spreadsheets and has no types, so the exact values are kept as well.
        write_json(folder / "tables.json", result.tables)
        write_json(folder / "summary.json", result.summary)
    launch.barrier()
    return result


def load_result(folder: str | Path) -> Result:
    """Open a finished run of any kind. No model is loaded."""
    path = RunFolder.open(folder).path
    return Result(path, read_json(path / "summary.json"), read_json(path / "tables.json"))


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
