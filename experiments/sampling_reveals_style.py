"""The rediscovery study of Mallavarapu and Gu, "Sampling Reveals Style" (arXiv 2609.19150), for any models.

    python experiments/sampling_reveals_style.py MODEL [MODEL ...] --out runs/axes-study

20 prompts x 9 seeds x 30 samples, top 2 axes. The paper's prompts are not public; axes_prompts.txt is model-written.
Directions need only the clouds, while labels need poles and a judge, so --named-prompts and --named-seeds can keep
that part smaller. A larger run in the same folder computes only what is new.
"""

from collections import defaultdict
from pathlib import Path

import click
import numpy as np

from stylescope import launch, write_report
from stylescope.axes.components import SAME_AXIS, Component
from stylescope.axes.discover import cloud_axes, find_axes, read_prompts, start_run
from stylescope.axes.evaluation import evaluate
from stylescope.axes.records import ENTANGLED
from stylescope.axes.rediscovery import describe, rediscovery, same_direction
from stylescope.cli import options
from stylescope.cli.output import say
from stylescope.errors import require_extra


@click.command(help=__doc__)
@click.argument("models", nargs=-1)
@click.option("--prompts", type=click.IntRange(2, 20), default=20)
@click.option("--seeds", type=click.IntRange(2), default=9)
@click.option("--named-prompts", type=click.IntRange(0, 20), default=20, help="0 leaves the labels out.")
@click.option("--named-seeds", type=click.IntRange(2), default=9)
@options.max_new_tokens(least=1)
@options.model(help="The model, when no MODELS are listed.")
@options.out
def main(
    models: tuple[str, ...],
    prompts: int,
    seeds: int,
    named_prompts: int,
    named_seeds: int,
    max_new_tokens: int,
    model: options.ModelChoice,
    out: Path,
) -> None:
    if named_prompts:
        require_extra("evaluate", "sentence_transformers")
    texts = read_prompts(Path(__file__).with_name("axes_prompts.txt"))[:prompts]
    for name in models or [model.name]:
        loaded = model.load(name)
        folder = out / Path(loaded.name).name
        with start_run(loaded, folder, max_new_tokens=max_new_tokens) as run:
            found = defaultdict(list)
            for axes in cloud_axes(run, loaded, texts, range(seeds))[0]:
                found[axes[0].cloud.prompt].append([axis.component for axis in axes])
        say(f"{name}: {len(found)} prompts x {seeds} seeds, {max_new_tokens} tokens. The paper's rate is 82.5%.")
        print_geometry(list(found.values()))
        if named := texts[:named_prompts]:
            find_axes(loaded, named, folder, max_new_tokens=max_new_tokens, seeds=min(seeds, named_seeds))
        loaded.release()
        if named and launch.is_main():
            say(f"  On {len(named)} prompts x {min(seeds, named_seeds)} seeds ({write_report(folder)}):")
            for measure, rates in evaluate(folder).summary["rediscovery"].items():
                print_rates(measure, rates)


def print_rates(measure: str, rates: dict) -> None:
    by_axis = " and ".join(f"{rate:.0%}" for rate in rates["by_axis"])
    any_seed, chance = rates["any_seed"]["estimate"], rates["any_seed_chance"]
    say(
        f"  by {measure}: {describe(rates)}; first and second axis {by_axis}; in any other seed {any_seed:.0%}"
        + (f" (chance {chance['estimate']:.0%})" if chance else "")
    )


def print_geometry(found: list[list[list[Component]]]) -> None:
    """Rediscovery by direction, and whether one cloud's stability foretells it."""
    print_rates("geometry", rediscovery(found, lambda first, second: same_direction(first.direction, second.direction)))
    foretold, cosines = [], []
    for seeds in found:
        for own in seeds:
            others = [np.stack([axis.direction for axis in other]) for other in seeds if other is not own]
            foretold += [axis.stability for axis in own for _ in others]
            cosines += [np.abs(other @ axis.direction).max() for axis in own for other in others]
    stable, again = np.array(foretold) >= SAME_AXIS, np.array(cosines) >= SAME_AXIS
    say(f"  mean stability {np.mean(foretold):.2f}, mean cosine with another seed {np.mean(cosines):.2f}")
    for kind, chosen in (("stable", stable), ("unstable", ~stable)):
        if chosen.any():
            say(f"  shown as {kind}: {chosen.mean():.0%} of axes, of which {again[chosen].mean():.0%} are found again")
    entangled = [axis.entanglement >= ENTANGLED for seeds in found for own in seeds for axis in own]
    say(f"  mostly length or formatting: {np.mean(entangled):.0%} of axes")


if __name__ == "__main__":
    main()
