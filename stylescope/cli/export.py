from pathlib import Path

import click

from stylescope.cli import options
from stylescope.cli.output import say
from stylescope.cli.steer import vector_options
lazy from stylescope.sliders.export import check_export, export_vector
lazy from stylescope.sliders.vectors import read_vector


@options.command()
@click.argument("folder", metavar="DIR", type=options.FOLDER)
@vector_options
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), required=True, help="A .gguf or .safetensors.")
def export(
    folder: Path,
    axis: int | None,
    of_prompt: int | None,
    style: str | None,
    block: int | None,
    strength: float,
    model: options.ModelChoice,
    out: Path,
) -> None:
    """Save a steering vector for llama.cpp or for your own code.

    The strength is baked in. An axis needs no model; a wording does, to find its fluent limit.

    \b
    Example:
      stylescope export runs/dog --axis 1 --out dog.gguf
    """
    vector = read_vector(folder, axis, style, of_prompt, block)
    check_export(vector, out, strength)
    if model.name or not vector.limits:
        vector = vector.fitted_to(model.load_for(vector.run))
    export_vector(vector, out, strength)
    say(f'Wrote {out}: "{vector.name}" at strength {strength:g}, for block {vector.block}.')
