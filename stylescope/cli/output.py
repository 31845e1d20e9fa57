"""Printing. Everything a command prints passes through here, so no text can send escape codes to the terminal."""

import json
import shutil
from typing import Any

import click
lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

from stylescope import launch
from stylescope.text.printable import printable
lazy from stylescope.report import write_report
lazy from stylescope.results import Result

_SHOWN = 300  # characters of a task or a reply


def say(text: str = "", err: bool = False) -> None:
    if launch.is_main():
        click.echo(printable(text), err=err)


def say_json(value: Any) -> None:
    say(json.dumps(value, indent=2, allow_nan=False))


def say_findings(result: Result, *last_lines: str, as_json: bool = False) -> None:
    if as_json:
        say_json(result.summary)
    else:
        notes = [f"Note: {note}" for note in result.summary.get("notes", [])]
        say("\n".join([*result.summary["findings"], *_example(result), *notes, *last_lines]))
    if result.earlier:
        say(f"The result that this folder held before is kept in {result.earlier}", err=as_json)


def finish(result: Result, as_json: bool = False) -> None:
    """Print the findings and, for a saved run, draw its report."""
    say_findings(result, as_json=as_json)
    if result.folder and launch.is_main():
        say(f"\nReport: {write_report(result.folder)}", err=as_json)


def _example(result: Result) -> list[str]:
    """One task's replies side by side, over the words that each wording made more and less common."""
    if not (example := result.summary.get("example")):
        return []
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, expand=True)
    rows = {row["label"]: row for row in result.tables["wordings"]}
    cells = []
    for reply in example["replies"]:
        length = f"{'' if reply['ended'] else 'over '}{reply['full_tokens']} tokens"
        table.add_column(Text(printable(f"{reply['label'] or 'The task alone'} ({length})")), ratio=1, overflow="fold")
        cell = [shortened(reply["text"], reply["truncated"])]
        for side in ("more", "less"):
            if phrases := rows.get(reply["label"], {}).get(f"{side}_common"):
                cell.append(f"{side.capitalize()} common: {', '.join(phrases)}")
        cells.append(Text(printable("\n\n".join(cell))))
    table.add_row(*cells)
    console = Console(color_system=None, width=min(shutil.get_terminal_size((110, 0)).columns, 130))
    with console.capture() as drawn:
        console.print(table)
    return ["", f"Task: {shortened(example['task'])}", *(line.rstrip() for line in drawn.get().splitlines()), ""]


def shortened(text: str, unfinished: bool = False) -> str:
    line = " ".join(text.split())
    return line[:_SHOWN].rstrip() + "…" * (unfinished or len(line) > _SHOWN)
