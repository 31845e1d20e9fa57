"""Printing. Everything a command prints passes through here, so no text can send escape codes to the terminal."""

import json
import re
from typing import TYPE_CHECKING, Any

import click

from stylescope import launch

if TYPE_CHECKING:
    from stylescope.results import Result

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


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
