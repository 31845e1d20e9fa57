"""Find, steer and name the style axes of one or more prompts: clouds -> components -> poles -> names."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from stylescope import launch
from stylescope.axes.cloud import PENULTIMATE, saved_clouds
from stylescope.axes.components import principal_components
from stylescope.axes.poles import CloudAxis, saved_poles
from stylescope.axes.records import Poles
from stylescope.axes.sheets import write_sheets
from stylescope.axes.summary import NamedAxis, summarise
from stylescope.errors import StylescopeError
from stylescope.inputs import Source, Task, read_tasks
from stylescope.inputs.files import names_a_file
from stylescope.naming import Label, name_difference
from stylescope.results import Result, save_result
from stylescope.sliders.sampling import check_sampling
from stylescope.sliders.slider import MAX_STRENGTH
from stylescope.sliders.vectors import DEFAULT_STRENGTH
from stylescope.store import Batch, RunFolder, content_key, read_json
lazy from stylescope.engine.model import Model

MAX_AXES = 10
MAX_REPLIES = 200_000
_UNNAMED = Label("unnamed", "unnamed", 0.0, 0.0)


def find_axes(
    model: Model,
    prompts: Source,
    out: str | Path,
    samples: int = 30,
    count: int = 2,
    block: int = PENULTIMATE,
    strength: float = DEFAULT_STRENGTH,
    max_new_tokens: int = 128,
    seed: int = 0,
    seeds: int = 1,
    judge: Model | None = None,
) -> Result:
    """Find the top `count` axes of each prompt, and save them in the run folder `out`. Draws nothing.

    `prompts` is one prompt as a string, a list of prompts or chats, or a file. With `seeds` above 1, each further
    seed repeats the whole method, which gives the rediscovery rate; the first seed's axes are the ones reported.
    """
    tasks = read_prompts(prompts)
    texts = [task.transcript for task in tasks]
    check_request(tasks, samples, count, strength, max_new_tokens, seed, seeds)
    model.check_fits(model.chat.prompts([task.prompt() for task in tasks]), max_new_tokens)
    judge = judge or model
    with start_run(model, out, samples, count, block, strength, max_new_tokens, seed, judge) as run:
        _keep_earlier_results(run, texts, seeds)
        found, problems = cloud_axes(run, model, tasks, range(seed, seed + seeds))
        poles = saved_poles(run, model, [axis for axes in found for axis in axes])
        poles_by_cloud = [poles[start : start + count] for start in range(0, len(poles), count)]
        if judge is not model:
            model.release()
        labels = _saved_labels(run, judge, poles_by_cloud)
        if judge is not model:
            judge.release()
        named = [
            [NamedAxis.turned_to_label(*parts) for parts in zip(*cloud, strict=True)]
            for cloud in zip(found, poles_by_cloud, labels, strict=True)
        ]
        about = {**run.settings, "seeds": seeds, "model_type": model.model_type}
        result = save_result(run.path, *summarise(about, texts, named, problems))
        if launch.is_main():
            write_sheets(result)
        return result


def read_prompts(prompts: Source) -> list[Task]:
    if isinstance(prompts, str) and not names_a_file(prompts):
        return [Task("task_1", prompts)]
    return list({task.transcript: task for task in read_tasks(prompts)}.values())


def check_request(
    prompts: Sequence[Task], samples: int, count: int, strength: float, max_new_tokens: int, seed: int, seeds: int
) -> None:
    """Everything that can be refused without a model."""
    check_sampling([task.text for task in prompts], samples, max_new_tokens, seed)
    if not 1 <= count <= MAX_AXES:
        raise StylescopeError(f"the count of axes is {count}; ask for 1 to {MAX_AXES}")
    if count >= samples:
        raise StylescopeError(f"{count} axes need more than {count} samples, not {samples}; ask for more samples")
    if not 0 < strength <= MAX_STRENGTH:
        raise StylescopeError(f"the strength is {strength}; choose one above 0 and at most {MAX_STRENGTH:g}")
    if seeds < 1:
        raise StylescopeError(f"seeds is {seeds}; ask for at least 1")
    if (replies := len(prompts) * seeds * samples) > MAX_REPLIES:
        raise StylescopeError(
            f"{replies:,} replies are over the limit of {MAX_REPLIES:,} a run; use fewer prompts, seeds or samples"
        )


@contextmanager
def start_run(
    model: Model,
    out: str | Path,
    samples: int = 30,
    count: int = 2,
    block: int = PENULTIMATE,
    strength: float = DEFAULT_STRENGTH,
    max_new_tokens: int = 128,
    seed: int = 0,
    judge: Model | None = None,
) -> Iterator[RunFolder]:
    """Prompts and seeds can be added to a run later, so they are not among its settings."""
    settings = {
        **model.identity,
        "judge": (judge or model).name,
        "judge_revision": (judge or model).identity["revision"],
        "block": model.block(block),
        "samples": samples,
        "count": count,
        "strength": strength,
        "max_new_tokens": max_new_tokens,
        "seed": seed,
    }
    with RunFolder.start(out, "axes", settings) as run:
        yield run


def cloud_axes(
    run: RunFolder, model: Model, prompts: Sequence[Task], seeds: Sequence[int]
) -> tuple[list[list[CloudAxis]], list[dict[str, Any]]]:
    """Each cloud's axes, and why some clouds have none. One closed question does not stop a run of many prompts."""
    found, problems = [], []
    for cloud in saved_clouds(run, model, prompts, seeds):
        try:
            components = principal_components(cloud, run.settings["count"])
            found.append([CloudAxis(cloud, number, component) for number, component in enumerate(components, 1)])
        except StylescopeError as error:
            problems.append({"prompt": cloud.prompt, "seed": cloud.seed, "problem": str(error)})
    if not any(axes[0].cloud.seed == seeds[0] for axes in found):
        raise StylescopeError(problems[0]["problem"])
    return found, problems


def _keep_earlier_results(run: RunFolder, prompts: Sequence[str], seeds: int) -> None:
    try:
        earlier = read_json(run.path / "summary.json")
    except StylescopeError:
        return
    if not {entry["prompt"] for entry in earlier["prompts"]} <= set(prompts) or earlier["seeds"] > seeds:
        raise StylescopeError(
            f"{run.path} holds results for other prompts or more seeds, which this would replace; "
            "include them, or name another folder"
        )


def _saved_labels(run: RunFolder, judge: Model, clouds: Sequence[list[Poles]]) -> list[list[Label]]:
    texts = [
        [[[pole.text for pole in side] for side in (poles.negative, poles.positive)] for poles in cloud]
        for cloud in clouds
    ]
    keys = [content_key(own) for own in texts]
    by_key = dict(zip(keys, texts, strict=True))

    def name(batch: list[str]) -> Batch:
        return [_distinct_labels(judge, by_key[key]) for key in batch], {}

    return [[Label(**label) for label in own] for own in run.fill("names", keys, name, 1, "clouds").records(keys)]


def _distinct_labels(judge: Model, axes: Sequence[list[list[str]]]) -> list[Label]:
    labels: list[Label] = []
    for negative, positive in axes:
        taken = {word for label in labels for word in (label.name, label.opposite)}
        sides = [sorted(text.strip() for text in side if text) for side in (negative, positive)]
        differ = all(sides) and sides[0] != sides[1]
        labels.append(name_difference(judge, negative, positive, taken) if differ else _UNNAMED)
    return labels
