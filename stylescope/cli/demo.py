from pathlib import Path

import click

from stylescope.cli import options
from stylescope.cli.output import finish
lazy from stylescope.prompts.design import plan_demo
lazy from stylescope.prompts.metrics import Measures
lazy from stylescope.prompts.sweep import run_sweep


@options.command()
@click.option("--out", type=options.FOLDER, default="stylescope-demo", help="Run folder; the same command resumes it.")
@options.model(default=options.DEMO_MODEL)
def demo(out: Path, model: options.ModelChoice) -> None:
    """Run a small sweep on a small model, and write its report.

    \b
    Example:
      stylescope demo
    """
    finish(run_sweep(model.load(), plan_demo(), out, 64, Measures()))
