"""The data sheet as a Markdown table, for a post or a model card."""

import re
from pathlib import Path
from typing import Any

from stylescope.prompts.records import in_words
from stylescope.report.page import MISSING, number
from stylescope.report.sweep_view import View
from stylescope.store import atomic
from stylescope.text.printable import printable

FILE = "datasheet.md"
_HEADERS = ("Wording", "Strength", "Consistency", "Works least on", "Nearest", "Least alike", "Effect on the text")


def escaped(text: str | None) -> str:
    """Text that stays text in one cell: no markup, HTML, formula, link or new row."""
    line = printable(" ".join((text or MISSING).split()))
    line = re.sub(r"[\\`*_\[\]|~$!{}#@]|:(?=//)|(?<=www)\.", r"\\\g<0>", line)
    return line.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def write_markdown(view: View) -> Path:
    rows = [_cells(view, row) for row in view.rows]
    lines = [
        f"**Style prompts on {escaped(view.model)}**, measured with stylescope on {view.summary['n_tasks']:,} tasks.",
        "",
        *(f"| {' | '.join(cells)} |" for cells in [_HEADERS, ["---"] * len(_HEADERS), *rows]),
        "",
        "Everything is measured against sentences that ask for nothing, whose strength is about 1. Consistency 1 is "
        "the same change on every task. Other wordings are given with their likeness, from -1 to 1. Brackets hold 95% "
        f"intervals.{'' if view.whole_replies else ' The figures are about the first token of a reply only.'}",
    ]
    with atomic(view.folder / FILE) as partial:
        partial.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return view.folder / FILE


def _cells(view: View, row: dict[str, Any]) -> list[str]:
    def interval(key: str, digits: int = 2) -> str:
        value, low, high = (number(row[key + end], digits) for end in ("", "_low", "_high"))
        return value if MISSING in (low, high) else f"{value} ({low} to {high})"

    def neighbour(key: str) -> str:
        if row[key] is None:
            return MISSING
        text = view.labels[row[key]]
        return f"“{escaped(text[:60] + '…' * (len(text) > 60))}” {interval(f'{key}_cosine')}"

    return [
        escaped(row["text"]),
        interval("strength", 1) + ("" if row["effect"] == "effect" else f", {in_words(row['effect'])}"),
        interval("consistency"),
        escaped(row["weakest_category"]),
        neighbour("nearest"),
        neighbour("farthest"),
        escaped(row["text_changes"]),
    ]
