from stylescope.cli import options
from stylescope.cli.output import say
lazy from stylescope.engine.checkup import check_up


@options.command()
@options.model()
def check(model: options.ModelChoice) -> None:
    """Check that a model runs right on this machine, and how fast.

    It repeats the self-check that a model gets on first use. Paste what it prints into a bug report.

    \b
    Example:
      stylescope check --model HuggingFaceTB/SmolLM2-135M-Instruct
    """
    for label, value in check_up(model.load()):
        say(f"{label:12}{value}")
