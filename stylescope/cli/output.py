"""Printing. Everything a command prints passes through here, so no text can send escape codes to the terminal."""

import json
from typing import TYPE_CHECKING, Any

import click

from stylescope import launch
from stylescope.text.printable import printable

if TYPE_CHECKING:
    from stylescope.results import Result


def say(text: str = "", err: bool = False) -> None:
    if launch.is_main():
        click.echo(printable(text), err=err)


def say_json(value: Any) -> None:
    say(json.dumps(value, indent=2, allow_nan=False))


def say_findings(result: "Result", *last_lines: str, as_json: bool = False) -> None:
    if as_json:
        say_json(result.summary)
    else:
        notes = [f"Note: {note}" for note in result.summary.get("notes", [])]
        say("\n".join([*result.summary["findings"], *notes, *last_lines]))
    if result.earlier:
        say(f"The result that this folder held before is kept in {result.earlier}", err=as_json)


def finish(result: "Result", as_json: bool = False) -> None:
    """Print the findings and, for a saved run, draw its report."""
    from stylescope.report import write_report

    say_findings(result, as_json=as_json)
    if result.folder and launch.is_main():
        say(f"\nReport: {write_report(result.folder)}", err=as_json)
