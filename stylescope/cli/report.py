from pathlib import Path

import click

from stylescope.cli import options
from stylescope.cli.output import say, say_findings


@options.command()
@click.argument("folders", metavar="DIR...", type=options.FOLDER, nargs=-1, required=True)
@click.option("--out", type=options.FOLDER, help="Where the page goes.  [default: DIR; for several, side-by-side]")
def report(folders: tuple[Path, ...], out: Path | None) -> None:
    """Redraw a run's figures and page, or set several runs side by side.

    No model is loaded. Several sweeps or comparisons, such as one for each model or each --place, give one figure
    with a row for each wording.

    \b
    Example:
      stylescope report runs/before runs/system --out runs/places
    """
    from stylescope.report import write_report
    from stylescope.results import load_result

    page = write_report(*folders, out=out)
    if folders[1:]:
        say_findings(load_result(page.parent), "")
    say(f"Report: {page}")
