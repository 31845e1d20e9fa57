from pathlib import Path

import click

from stylescope.cli import options
from stylescope.cli.output import finish
lazy from stylescope.prompts.compare import plan_compare, run_compare
lazy from stylescope.prompts.metrics import Measures


@options.command()
@click.argument("first", metavar="WORDING")
@click.argument("second", metavar="[WORDING]", required=False)
@options.tasks
@click.option("--limit", type=click.IntRange(1), help="Use this many tasks.  [default: 24 built in, or all of --tasks]")
@click.option("--replies", type=click.IntRange(0), help="Generate replies on only this many of them.  [default: all]")
@options.verdicts
@click.option("--out", type=options.FOLDER, help="Keep the run here, with a report. Later runs reuse its controls.")
@options.as_json
@options.model()
def compare(
    first: str,
    second: str | None,
    tasks: tuple[str, ...],
    column: dict[str, str],
    limit: int | None,
    replies: int | None,
    max_new_tokens: int,
    place: str,
    metrics: dict[str, str],
    out: Path | None,
    as_json: bool,
    model: options.ModelChoice,
) -> None:
    """Say whether two wordings do the same, or what one does.

    \b
    Example:
      stylescope compare "Avoid mannered prose." "Keep it brief."
    """
    design = plan_compare(first, second, options.files_if_given(tasks, column, "--tasks"), limit, replies, place)
    measures = Measures(metrics)
    finish(run_compare(model.load(), design, out, max_new_tokens, measures), as_json)
