from pathlib import Path

import click

from stylescope.cli import options
from stylescope.cli.output import finish
lazy from stylescope.prompts.design import plan_sweep
lazy from stylescope.prompts.metrics import Measures
lazy from stylescope.prompts.sweep import run_sweep


@options.command()
@click.option(
    "--styles",
    type=options.TEXTS,
    multiple=True,
    help="Wordings: text, and optionally id, cluster, opposite, promise. Repeat for more files.  [default: built in]",
)
@options.column("--style-column", "The column of --styles that holds the wordings, or cluster=NAME for another.")
@options.tasks
@click.option("--limit", type=click.IntRange(1), help="Use this many tasks, balanced over categories.  [default: all]")
@click.option("--replies", type=click.IntRange(0), help="Generate replies on only this many of them.  [default: all]")
@options.verdicts
@options.out
@options.model()
def sweep(
    styles: tuple[str, ...],
    style_column: dict[str, str],
    tasks: tuple[str, ...],
    column: dict[str, str],
    limit: int | None,
    replies: int | None,
    max_new_tokens: int,
    place: str,
    metrics: dict[str, str],
    out: Path,
    model: options.ModelChoice,
) -> None:
    """Measure what each style prompt does, and write a data sheet.

    Every wording runs on every task, beside sentences that ask for nothing. Adding a wording or a task computes only
    the new prompts.

    \b
    Example:
      stylescope sweep --limit 60 --out runs/sweep
    """
    wordings = options.files_if_given(styles, style_column, "--styles")
    design = plan_sweep(wordings, options.files_if_given(tasks, column, "--tasks"), limit, replies, place)
    measures = Measures(metrics, design.styles)

    finish(run_sweep(model.load(), design, out, max_new_tokens, measures))
