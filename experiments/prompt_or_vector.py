"""How much of a style prompt's effect on the text does its vector recover?

    python experiments/prompt_or_vector.py --model HuggingFaceTB/SmolLM2-135M-Instruct --out runs/prompt-or-vector

Vectors come from a sweep on one half of the tasks. On the other half, the prompt's effect is its greedy reply less a
placebo's, and the vector's is the steered reply less the plain one. Recovery is the vector's effect projected on the
prompt's, as a share of the prompt's: 0 is nothing and 1 is all of it. Replies are compared as text alone, in two
ways: by their readability and length, and by the mean middle-block activation when the model reads them with no prompt.
"""

from operator import itemgetter
from pathlib import Path

import click
import numpy as np

import stylescope as ss
from stylescope import stats
from stylescope.cli import options
from stylescope.cli.output import say
from stylescope.engine.model import Model
from stylescope.engine.requests import Request
from stylescope.inputs import balanced, builtin_placebos, read_styles, read_tasks
from stylescope.results import write_csv
from stylescope.sliders.vectors import DEFAULT_STRENGTH, read_vector, style_effect
from stylescope.store import RunFolder
from stylescope.text.stylometrics import METRICS

STYLES = ("plain_1", "ornate_1", "brief_1", "tone_friendly_1")


@click.command(help=__doc__)
@click.option("--style", "ids", multiple=True, default=STYLES, help="Ids of built-in wordings.")
@click.option("--tasks", type=click.IntRange(6, 120), default=60, help="In each half.")
@options.max_new_tokens(least=1)
@options.model()
@options.out
def main(ids: tuple[str, ...], tasks: int, max_new_tokens: int, model: options.ModelChoice, out: Path) -> None:
    styles = [style for style in read_styles() if style.id in ids]
    if len(styles) < len(set(ids)):
        raise click.BadParameter("name wordings of the built-in bank", param_hint="--style")
    bank, loaded = balanced(read_tasks(), 2 * tasks), model.load()
    ss.sweep(loaded, styles, bank[::2], out, max_new_tokens=0)
    held_out, placebos = [task.text for task in bank[1::2]], builtin_placebos()

    def replies(texts: list[str], pushes: list | None = None, block: int | None = None) -> list[str]:
        prompts = loaded.chat.prompts(texts)
        requests = [Request(prompt, push=push) for push in pushes or [None] for prompt in prompts]
        return [reply.text for reply in loaded.generate(requests, max_new_tokens, block=block)]

    arms = {
        "plain": replies(held_out),
        "placebo": replies([f"{placebos[n % len(placebos)].text}\n\n{task}" for n, task in enumerate(held_out)]),
        "prompt": replies([f"{style.text}\n\n{task}" for style in styles for task in held_out]),
    }
    vectors = [read_vector(out, style=style.id).fitted_to(loaded) for style in styles]
    default = vectors[0].block
    for block in sorted({loaded.n_blocks // 3, default, loaded.block(-2)}):
        effects = [style_effect(RunFolder.open(out), style.id, block)[0] for style in styles]
        arms[f"block {block}, the effect as measured"] = replies(held_out, effects, block)
    for strength in (DEFAULT_STRENGTH / 2, DEFAULT_STRENGTH):
        arms[f"block {default}, strength {strength}"] = replies(held_out, [v.push(strength) for v in vectors], default)

    rows = []
    for space, features in (("activations", activations(loaded, arms)), ("stylometrics", stylometrics(arms))):
        by_arm = {arm: values.reshape(-1, tasks, values.shape[1]) for arm, values in features.items()}
        plain, prompted = by_arm.pop("plain"), by_arm.pop("prompt") - by_arm.pop("placebo")
        for arm, steered in by_arm.items():
            share = recovery(steered - plain, prompted)
            rows.append({"measured_by": space, "vector": arm, **share.columns("recovery")})
            say(f"{space:13} {arm:36} {share.text()}")
    write_csv(out / "recovery.csv", rows)
    write_csv(out / "replies.csv", [{"arm": arm, "text": text} for arm, texts in arms.items() for text in texts])


def recovery(vector: np.ndarray, prompt: np.ndarray) -> stats.Interval:
    """From effects [styles, tasks, features]. Only products of different tasks count, so noise adds no length."""
    grams = [np.einsum("sif,sjf->ij", effect, prompt) * (1 - np.eye(prompt.shape[1])) for effect in (vector, prompt)]
    without_each_task = [gram.sum() - gram.sum(0) - gram.sum(1) for gram in grams]
    return stats.jackknife_interval(stats.ratio(*(gram.sum() for gram in grams)), stats.ratio(*without_each_task))


def activations(model: Model, arms: dict[str, list[str]]) -> dict[str, np.ndarray]:
    """After a line break, since a text's very first token has an outsized residual in most models."""
    (start,) = model.chat.encode(["\n"])
    features = {}
    for arm, texts in arms.items():
        ids = [own or start for own in model.chat.encode(texts)]
        features[arm] = np.stack([r.pooled[0] for r in model.read([start] * len(ids), ids, [model.n_blocks // 2])])
    return standardised(features)


def stylometrics(arms: dict[str, list[str]]) -> dict[str, np.ndarray]:
    """As ranks, so that a few broken replies with absurd scores do not decide the result."""
    scores = itemgetter(*(metric.key for metric in METRICS if metric.key != "slop"))
    values = {arm: np.array([scores(ss.measure(text)) for text in texts], float) for arm, texts in arms.items()}
    reference = np.concatenate([values["plain"], values["placebo"], values["prompt"]])
    return standardised({arm: np.nan_to_num(np.sign(v[:, None] - reference)).mean(1) for arm, v in values.items()})


def standardised(features: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    spread = np.concatenate([features["plain"], features["placebo"], features["prompt"]]).std(0)
    return {arm: values / np.where(spread > 0, spread, 1) for arm, values in features.items()}


if __name__ == "__main__":
    main()
