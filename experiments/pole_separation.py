"""Do the poles differ? Push along each prompt's first axis, read the replies again unsteered, and measure the gap.

    python experiments/pole_separation.py --model HuggingFaceTB/SmolLM2-360M-Instruct --out runs/axes-study

Given the same --out and --max-new-tokens, sampling_reveals_style.py reuses the clouds and poles.
"""

from pathlib import Path

import click
import numpy as np

from stylescope.axes.discover import cloud_axes, read_prompts, start_run
from stylescope.axes.poles import saved_poles
from stylescope.cli import options
from stylescope.cli.output import say


@click.command(help=__doc__)
@click.option("--prompts", type=click.IntRange(1, 20), default=10, help="How many of the 20 prompts.")
@options.max_new_tokens(least=1)
@options.model()
@options.out
def main(prompts: int, max_new_tokens: int, model: options.ModelChoice, out: Path) -> None:
    loaded, texts = model.load(), read_prompts(Path(__file__).with_name("axes_prompts.txt"))[:prompts]
    with start_run(loaded, out / Path(loaded.name).name, max_new_tokens=max_new_tokens) as run:
        axes = [own[0] for own in cloud_axes(run, loaded, texts, [0])[0]]
        found = saved_poles(run, loaded, axes)

    say("apart (sd)  limits (sd)  prompt")
    for axis, poles in zip(axes, found, strict=True):
        against, along = np.divide(poles.limits, axis.component.sd)
        say(f"{poles.separation:10.1f}  {-against:5.1f} {along:+5.1f}  {axis.cloud.prompt}")
    texts_at_poles = [reply for poles in found for reply in poles.negative + poles.positive]
    loops, redraws = sum(pole.loops for pole in texts_at_poles), sum(pole.redraws for pole in texts_at_poles)
    at_limit = [pole.loops for poles in found for pole in poles.slider if abs(pole.strength) == 1]
    say(f"Median separation at strength 0.6: {np.nanmedian([poles.separation for poles in found]):.2f} sd.")
    say(f"Pole texts that loop: {loops} of {len(texts_at_poles)}, after {redraws} redraws.")
    say(f"Replies that loop at strength 1: {sum(at_limit)} of {len(at_limit)}.")


if __name__ == "__main__":
    main()
