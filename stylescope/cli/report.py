from pathlib import Path

import click

from stylescope.cli import options
from stylescope.cli.output import finish, say
lazy from stylescope.prompts.side_by_side import side_by_side
lazy from stylescope.report import write_report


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
    if not folders[1:]:
        return say(f"Report: {write_report(folders[0], out)}")

    finish(side_by_side(folders, out or "side-by-side"))
