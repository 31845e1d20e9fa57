"""The stages that unembed stored residuals: Gram matrices of the logits, and the lens. No logits are kept."""

import shutil
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from stylescope import launch
from stylescope.prompts.gram import Gram, centre, products
from stylescope.prompts.saved import Captures
from stylescope.store import Batch, content_key
lazy from stylescope.engine.model import Model

LENS_TOKENS = 10
_SUMS, _GRAMS, _LENS = "centred-logit-sums", "centred-logit-grams", "lens"
_CHUNK = 2**26  # logits in memory at a time
_BATCH = 32  # tasks
_MOST_SUMS = 12  # besides one a category; each is [styles, vocab] on disk until the Gram matrices are done


def fill_logits(model: Model, captures: Captures) -> None:
    """Two passes over the tasks: one sums the logit effects, and one multiplies each task's with those sums."""
    run, design, keys = captures.run, captures.design, _task_keys(captures)
    # A process that skipped the stage would leave the others waiting, so all follow the first.
    if launch.gather(any(key not in run.rows(_GRAMS) for key in keys))[0]:
        last = captures.residuals(model.n_blocks - 1)
        groups = list(design.categories.values())
        groups.append(sorted(set(range(len(keys))).difference(*groups)))
        group_of = {task: group for group, tasks in enumerate(groups) for task in tasks}
        size = max(_BATCH, -(-len(keys) // _MOST_SUMS))
        slices = {
            content_key(captures.fingerprint, tasks[start : start + size]): tasks[start : start + size]
            for tasks in groups
            for start in range(0, len(tasks), size)
        }

        def add_up(wanted: list[str]) -> Batch:
            parts = (effects.sum(0) for effects in _logit_effects(model, last[slices[wanted[0]]]))
            return [None], {"sum": np.asarray(sum(parts))[None]}

        sums = run.fill(_SUMS, list(slices), add_up, 1, "groups of tasks")

        @lru_cache(1)
        def sum_of(group: int | None) -> np.ndarray:
            wanted = [key for key, tasks in slices.items() if group in (None, group_of[tasks[0]])]
            return np.asarray(sum(sums.array("sum", [key])[0] for key in wanted))

        total, task_of = sum_of(None), {key: task for task, key in enumerate(keys)}

        def multiply(wanted: list[str]) -> Batch:
            tasks = [task_of[key] for key in wanted]
            each = (effects[None] for chunk in _logit_effects(model, last[tasks]) for effects in chunk)
            grams = [
                [products(effects, others)[0] for others in (effects, total, sum_of(group_of[task]))]
                for task, effects in zip(tasks, each, strict=True)
            ]
            return [None] * len(tasks), {"grams": np.array(grams)}

        run.fill(_GRAMS, [keys[task] for task in group_of], multiply, _BATCH, "tasks")
    if launch.is_main():
        shutil.rmtree(run.rows(_SUMS).folder, ignore_errors=True)


def logit_grams(captures: Captures) -> dict[str | None, Gram]:
    """For all tasks (under None) and for each category."""
    own, with_total, with_category = captures.run.rows(_GRAMS).array("grams", _task_keys(captures)).swapaxes(0, 1)
    grams: dict[str | None, Gram] = {None: Gram.from_products(own, with_total)}
    for name, tasks in captures.design.categories.items():
        grams[name] = Gram.from_products(own[tasks], with_category[tasks])
    return grams


def fill_lens(model: Model, captures: Captures) -> None:
    def top_tokens(effects: np.ndarray) -> list[list[str]]:
        tops = model.top_tokens(effects, LENS_TOKENS)
        # The final norm would blow the rounding error of a zero effect up into tokens.
        lengths = np.linalg.norm(effects, axis=1)
        real = lengths > 1e-9 * lengths.max()
        return [top if keep else [] for top, keep in zip(tops, real, strict=True)]

    def compute(_: list[str]) -> Batch:
        block, n_styles = max(0, model.n_blocks - 3), len(captures.design.styles)
        centred, vs_placebo = captures.mean_effects(block)
        tokens = top_tokens(np.concatenate([vs_placebo[:n_styles], centred[n_styles:]]))
        return [{"block": block, "tokens": tokens}], {}

    captures.run.fill(_LENS, [captures.fingerprint], compute, 1)


def lens(captures: Captures) -> tuple[int, list[list[str]]]:
    """The block read, and the top tokens of each group: styles against the placebo, clusters centred."""
    [record] = captures.run.rows(_LENS).records([captures.fingerprint])
    return record["block"], record["tokens"]


def _task_keys(captures: Captures) -> list[str]:
    return [content_key(captures.fingerprint, task) for task in range(len(captures.design.tasks))]


def _logit_effects(model: Model, residuals: np.ndarray) -> Iterator[np.ndarray]:
    """[a few tasks, styles, vocab] at a time."""
    _, n_styles, hidden = residuals.shape
    step = max(1, _CHUNK // (n_styles * model.vocab_size))
    for start in range(0, len(residuals), step):
        chunk = residuals[start : start + step]
        logits = model.unembed(chunk.reshape(-1, hidden)).reshape(len(chunk), n_styles, -1)
        yield centre(logits - logits.mean(2, keepdims=True))  # a shift common to all logits changes no probability
