from pathlib import Path

import click

from stylescope.cli import options
from stylescope.cli.output import say_findings
lazy from stylescope.axes import evaluation
lazy from stylescope.report.axes import draw_threshold_sweep


@options.command()
@click.argument("folder", metavar="DIR", type=options.FOLDER)
@click.option("--wishes", type=options.FILE, multiple=True, help="A filled-in wishes sheet; repeat for each person.")
@click.option("--ratings", type=options.FILE, multiple=True, help="A filled-in ratings sheet; repeat for each person.")
@options.as_json
def evaluate(folder: Path, wishes: tuple[Path, ...], ratings: tuple[Path, ...], as_json: bool) -> None:
    """Score an axes run against people's wishes and ratings.

    With no files given, it reads every sheet in DIR/sheets, whatever its name.

    \b
    Example:
      stylescope evaluate runs/dog --wishes first.csv --wishes second.csv --ratings ratings.csv
    """
    result = evaluation.evaluate(folder, wishes, ratings)
    draw_threshold_sweep(result)
    say_findings(result, f"\nSaved in {result.folder}", as_json=as_json)
