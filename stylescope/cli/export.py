import os
from pathlib import Path

import click

from stylescope.cli import options
from stylescope.cli.output import say
from stylescope.cli.steer import mix, names_a_run, vector_options
lazy from stylescope.sliders.baking import bake_slider
lazy from stylescope.sliders.export import check_export, export_slider
lazy from stylescope.sliders.slider import check_strength
lazy from stylescope.sliders.vectors import DEFAULT_STRENGTH, read_vector


@options.command()
@click.argument("sources", metavar="SLIDER[:STRENGTH]...", nargs=-1, required=True)
@vector_options
@click.option("--out", metavar="PATH", required=True, help="FILE.gguf, FILE.safetensors, or FOLDER/ for a whole model.")
def export(
    sources: tuple[str, ...],
    axis: int | None,
    of_prompt: int | None,
    style: str | None,
    block: int | None,
    strength: float | None,
    model: options.ModelChoice,
    out: str,
) -> None:
    """Save a mix of sliders, or a run's vector, for llama.cpp, for your own code, or inside a copy of the model.

    The strengths are built in. A folder is an ordinary model, which any app that runs the original can load.

    \b
    Examples:
      stylescope export pirate.safetensors:0.8 --out pirate.gguf
      stylescope export pirate.safetensors --out pirate-model/
      stylescope export runs/dog --axis 1 --out dog.gguf
    """
    path, about = Path(out).expanduser(), {}
    is_folder = out.endswith(("/", os.sep)) or path.is_dir() or not path.suffix
    if names_a_run(sources, axis, of_prompt, style, block):
        check_strength(strength := DEFAULT_STRENGTH if strength is None else strength)
        vector = read_vector(sources[0], axis, style, of_prompt, block)
        if not is_folder:
            check_export(path, vector.block == 0)
        if model.name or not vector.limits:
            vector = vector.fitted_to(model.load_for(vector.run.settings["model"], vector.run.path))
        slider, what = vector.as_slider(strength), f'"{vector.name}" at strength {strength:g}, for block {vector.block}'
        about = {"stylescope.block": str(vector.block), "stylescope.strength": str(strength)}
    else:
        slider = mix(sources, strength)
        what = " + ".join(sources)
    if not is_folder:
        export_slider(slider, path, about)
        return say(f"Wrote {out}: {what}.")
    kept = bake_slider(model.load_for(slider.model, sources[0]), slider, path)
    say(f"Wrote a model to {out}. It keeps {kept.clip(0, 1).text('.0%')} of the effect of {what}.")
