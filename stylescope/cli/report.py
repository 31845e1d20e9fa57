from pathlib import Path

import click

from stylescope.cli import options
from stylescope.cli.output import say


@options.command()
@click.argument("folder", metavar="DIR", type=options.FOLDER)
def report(folder: Path) -> None:
    """Redraw a saved run's figures and page, with no model.

    \b
    Example:
      stylescope report runs/sweep
    """
    from stylescope.report import write_report

    say(f"Report: {write_report(folder)}")
