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


def finish(result: "Result", as_json: bool = False) -> None:
    """Print the findings and, for a saved run, draw its report."""
    from stylescope.report import write_report

    if as_json:
        say_json(result.summary)
    else:
        say("\n".join(result.summary["findings"]))
        for note in result.summary.get("notes", []):
            say(f"Note: {note}")
    if result.folder and launch.is_main():
        say(f"\nReport: {write_report(result.folder)}", err=as_json)
