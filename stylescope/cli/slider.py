from pathlib import Path

import click

from stylescope.cli import options
from stylescope.cli.output import say
lazy from stylescope.sliders.fitting import fit_slider
lazy from stylescope.sliders.slider import SUFFIX, check_target
lazy from stylescope.store import RunFolder


@options.command()
@click.argument("wording", required=False)
@click.option("--against", metavar="WORDING", help="What the other end does, at strength -1.")
@click.option("--samples", type=options.TEXTS, multiple=True, help="Your own writing: a folder, documents or a table.")
@click.option("--run", type=options.FOLDER, help="A run of axes, corpus assign or corpus weights.")
@click.option("--axis", type=int, metavar="N", help="With --run: the axis, from 1.")
@click.option("--of-prompt", default=1, metavar="N", help="With --axis: which prompt's.")
@click.option("--style", type=int, metavar="N", help="With --run: the corpus style, from 1.")
@click.option(
    "--tasks", type=options.TEXTS, multiple=True, help="Tasks or chats to fit a wording on.  [default: built in]"
)
@options.column(help="The column of --samples or --tasks that holds the texts.")
@click.option("--place", type=options.PLACES, help="Where the wording goes.  [default: before; system for a file]")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), required=True, help="NAME.safetensors")
@options.seed
@options.model(default=None, help=f"Hub name or folder.  [default: that of an axes run, or {options.DEFAULT_MODEL}]")
def slider(
    wording: str | None,
    against: str | None,
    samples: tuple[str, ...],
    run: Path | None,
    axis: int | None,
    of_prompt: int,
    style: int | None,
    tasks: tuple[str, ...],
    column: dict[str, str],
    place: str | None,
    out: Path,
    seed: int,
    model: options.ModelChoice,
) -> None:
    """Make a slider from a wording, your own writing, an axis or a corpus style.

    WORDING can also be the name of a file that holds a system prompt.

    \b
    Example:
      stylescope slider "Talk like a pirate." --out pirate.safetensors
    """
    check_target(out, SUFFIX)
    out.parent.mkdir(parents=True, exist_ok=True)  # a folder that cannot be made is refused before the work
    writing = options.files(samples, column) if samples else None
    chats = options.files_if_given(tasks, {} if samples else column, "--tasks")
    loaded = model.load_for(RunFolder.open(run).settings["model"], run) if run and axis else model.load()
    made = fit_slider(loaded, wording, against, writing, run, axis, style, of_prompt, chats, place, seed)
    made.save(out)
    say(f"Wrote {out}.\n{made.describe()}")
