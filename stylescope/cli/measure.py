import json
from collections.abc import Iterator
from typing import Any

import click

from stylescope.cli import options
from stylescope.cli.output import say
lazy from stylescope.measuring import measure_files, summarise
lazy from stylescope.text.slop import PARTS
lazy from stylescope.text.stylometrics import SLOP_PARTS


@options.command()
@click.argument("paths", metavar="PATH...", type=options.TEXTS, nargs=-1, required=True)
@options.column()
@click.option("--whole", is_flag=True, help="Read each file as one text, as a .md file always is.")
@click.option("--show-slop", is_flag=True, help="Show each hit of slop in its text.")
@options.as_json
def measure(paths: tuple[str, ...], column: dict[str, str], whole: bool, show_slop: bool, as_json: bool) -> None:
    """Measure the readability and the slop of any texts, with no model.

    A PATH is a table of texts or chats, a .txt file with one text a line, a Markdown document, a folder of documents,
    or - for standard input. Prints a summary, or with --json a list with the figures for each text.

    \b
    Example:
      stylescope measure runs/sweep/generations.jsonl
    """
    records = measure_files(options.files(paths, column, whole), show_slop)
    if as_json:
        _say_list(records)
        return
    summary = summarise(_say_hits(records) if show_slop else records)
    several = any((row["texts"] or 0) > 1 for row in summary.values())
    names = ["mean", "median", "min", "max", "texts"] if several else ["mean"]
    if several:
        say(" " * 22 + "".join(f"{name:>10}" for name in names))
    for metric, row in summary.items():
        decimals = {"texts": 0} | ({"mean": metric.decimals or 1, "median": metric.decimals or 1} if several else {})
        label = "  " * (metric in SLOP_PARTS) + metric.label
        say(f"{label:22}" + "".join(_cell(row[name], decimals.get(name, metric.decimals)) for name in names))


def _say_hits(records: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Pass the records on, and print the hits of each as it goes by."""
    for record in records:
        if record["hits"]:
            say(f"{record['id']}: {record['slop']:.1f} hits per 100 words")
            for hit in record["hits"]:
                say(f"  {PARTS[hit['part']]:19}" + " ".join(f"{hit['before']}[{hit['text']}]{hit['after']}".split()))
            say()
        yield record


def _cell(value: float | None, decimals: int) -> str:
    return f"{'-' if value is None else format(value, f'.{decimals}f'):>10}"


def _say_list(records: Iterator[dict[str, Any]]) -> None:
    """One JSON list, a record a line, printed as the records come."""
    line = "[" + json.dumps(next(records))
    for record in records:
        say(line + ",")
        line = " " + json.dumps(record)
    say(line + "]")
