from collections.abc import Callable, Sequence
from pathlib import Path

import click

from stylescope.cli import options
from stylescope.cli.output import say
from stylescope.errors import StylescopeError
lazy from stylescope.sliders.slider import Slider, check_strength, load_slider
lazy from stylescope.sliders.steer import slider_reply, steered_reply
lazy from stylescope.sliders.vectors import DEFAULT_STRENGTH, read_vector


def vector_options(command: Callable) -> Callable:
    """The options that pick a vector from a saved run, and its model."""
    for option in (
        options.model(default=None, help="Where the slider's or the run's model is now, if it has moved."),
        click.option(
            "--strength",
            type=float,
            help="If no :STRENGTH is given. For a run, 1 is the strongest fluent push.  [default: 1; 0.6 for a run]",
        ),
        click.option("--block", type=int, help="With --style: the block to steer; by default, 60% of the way up."),
        click.option("--style", metavar="ID", help="In place of sliders, a wording of a sweep's folder."),
        click.option("--of-prompt", type=int, metavar="N", help="With --axis: which prompt's; by default, the first."),
        click.option("--axis", type=int, metavar="N", help="In place of sliders, an axis of an axes run's folder."),
    ):
        command = option(command)
    return command


def names_a_run(sources: Sequence[str], *picks: int | str | None) -> bool:
    is_run = any(pick is not None for pick in picks) or Path(sources[0]).is_dir()
    if is_run and sources[1:]:
        raise StylescopeError("a run's folder goes alone; to mix an axis with sliders, use `stylescope slider --run`")
    return is_run


def mix(sources: Sequence[str], strength: float | None) -> Slider:
    """The sum of FILE[:STRENGTH]..."""
    parts = []
    for source in sources:
        name, _, own = source.rpartition(":")
        if not name.lower().endswith(".safetensors"):
            name, own = source, str(1 if strength is None else strength)
        try:
            times = float(own)
        except ValueError:
            raise StylescopeError(f"{own!r} is not a strength; write a number, as in {name}:0.5") from None
        slider = load_slider(name)
        if slider.fluent and not slider.fluent[0] <= times <= slider.fluent[1]:
            say(f"Note: {name} was found fluent from {slider.fluent[0]:g} to {slider.fluent[1]:g}.", err=True)
        parts.append(times * slider)
    return sum(parts[1:], parts[0])


@options.command()
@click.argument("sources", metavar="SLIDER[:STRENGTH]...", nargs=-1, required=True)
@click.argument("prompt")
@vector_options
@options.max_new_tokens(least=1)
@options.seed
def steer(
    sources: tuple[str, ...],
    prompt: str,
    axis: int | None,
    of_prompt: int | None,
    style: str | None,
    block: int | None,
    strength: float | None,
    model: options.ModelChoice,
    max_new_tokens: int,
    seed: int,
) -> None:
    """Reply to any prompt, under a mix of sliders or a run's vector.

    \b
    Examples:
      stylescope steer pirate.safetensors:0.5 brief.safetensors "Why is the sea salty?"
      stylescope steer runs/dog --axis 1 --strength -0.6 "Ask my landlord to fix the tap."
    """
    if not names_a_run(sources, axis, of_prompt, style, block):
        slider = mix(sources, strength)
        return say(slider_reply(model.load_for(slider.model, sources[0]), slider, prompt, max_new_tokens, seed))
    check_strength(strength := DEFAULT_STRENGTH if strength is None else strength)
    vector = read_vector(sources[0], axis, style, of_prompt, block)
    loaded = model.load_for(vector.run.settings["model"], vector.run.path)
    say(steered_reply(loaded, vector, prompt, strength, max_new_tokens, seed))
