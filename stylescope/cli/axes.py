from pathlib import Path

import click

from stylescope.cli import options
from stylescope.cli.output import finish
from stylescope.errors import StylescopeError
lazy from stylescope.axes.discover import check_request, find_axes, read_prompts


@options.command()
@click.argument("prompt", required=False)
@click.option("--prompts", "paths", type=options.TEXTS, multiple=True, help="Prompts or chats, in place of PROMPT.")
@options.column(help="The column of --prompts that holds them.")
@click.option("--samples", default=30, help="Replies in a cloud.")
@click.option("--count", "--axes", default=2, help="Axes to keep.")
@click.option("--block", default=-2, help="Zero-based block to read and steer; negative counts from the end.")
@click.option("--strength", default=0.6, help="Strength of the poles; 1 is the strongest fluent push.")
@click.option("--seeds", default=1, help="Repeat with this many seeds, for the rediscovery rate.")
@click.option("--judge", metavar="MODEL", help="The model that names the axes; by default, --model.")
@options.max_new_tokens(least=1)
@options.seed
@options.model()
@options.out
def axes(
    prompt: str | None,
    paths: tuple[str, ...],
    column: dict[str, str],
    samples: int,
    count: int,
    block: int,
    strength: float,
    seeds: int,
    judge: str | None,
    max_new_tokens: int,
    seed: int,
    model: options.ModelChoice,
    out: Path,
) -> None:
    """Find and name the style axes in a prompt's samples.

    \b
    Example:
      stylescope axes "Write to my neighbour about their dog." --out runs/dog
    """
    if (prompt is None) == (not paths):
        raise StylescopeError("give either a PROMPT or --prompts FILE")
    prompts = read_prompts(options.files_if_given(paths, column, "--prompts") or prompt or "")
    check_request(prompts, samples, count, strength, max_new_tokens, seed, seeds)
    writer = model.load()
    namer = model.load(judge) if judge and judge != model.name else None
    finish(find_axes(writer, prompts, out, samples, count, block, strength, max_new_tokens, seed, seeds, namer))
