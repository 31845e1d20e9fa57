from collections.abc import Callable
from pathlib import Path

import click

from stylescope.cli import options
from stylescope.cli.output import say
lazy from stylescope.sliders.steer import steered_reply
lazy from stylescope.sliders.vectors import check_strength, read_vector


def vector_options(command: Callable) -> Callable:
    """The options that pick a vector from a saved run, and its model."""
    for option in (
        options.model(default=None, help="Where the run's model is now, if it has moved."),
        click.option("--strength", default=0.6, help="1 is the strongest fluent push; negative pushes the other way."),
        click.option("--block", type=int, help="With --style: the block to steer; by default, 60% of the way up."),
        click.option("--style", metavar="ID", help="A wording of a sweep."),
        click.option("--of-prompt", type=int, metavar="N", help="With --axis: which prompt's; by default, the first."),
        click.option("--axis", type=int, metavar="N", help="An axis of an axes run, from 1."),
    ):
        command = option(command)
    return command


@options.command()
@click.argument("folder", metavar="DIR", type=options.FOLDER)
@click.argument("prompt")
@vector_options
@options.max_new_tokens(least=1)
@options.seed
def steer(
    folder: Path,
    prompt: str,
    axis: int | None,
    of_prompt: int | None,
    style: str | None,
    block: int | None,
    strength: float,
    model: options.ModelChoice,
    max_new_tokens: int,
    seed: int,
) -> None:
    """Reply to any prompt, pushed along an axis or a wording's vector.

    \b
    Example:
      stylescope steer runs/dog --axis 1 --strength -0.6 "Ask my landlord to fix the tap."
    """
    check_strength(strength)
    vector = read_vector(folder, axis, style, of_prompt, block)
    say(steered_reply(model.load_for(vector.run), vector, prompt, strength, max_new_tokens, seed))
