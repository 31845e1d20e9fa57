"""The page of an audit: the prompt marked up line by line, and the shorter one."""

from pathlib import Path

from stylescope.report import page
from stylescope.results import Result


def write(result: Result) -> Path:
    assert result.folder
    summary, rows = result.summary, []
    for piece in summary["pieces"]:  # a line's examples are in its own text already
        if piece["line"] is None and piece["text"].strip():
            rows.append({"heading": piece["text"].strip()})
        elif piece["line"] and (line := summary["lines"][piece["line"] - 1]) not in rows:
            rows.append(line)
    return page.write_page(result.folder, "audit.html", summary=summary, rows=rows, replies=result.tables["replies"])
