"""An axis's poles: replies written under a push each way, then read again unsteered to see how far they moved."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from stylescope.axes.cloud import Cloud
from stylescope.axes.components import Component
from stylescope.axes.records import Pole, Poles
from stylescope.engine.requests import Request, random_stream
from stylescope.sliders.fluency import BASELINE_REPLIES, TRIALS, Baseline, fluent_limits
from stylescope.sliders.sampling import TEMPERATURE, TOP_P
from stylescope.sliders.vectors import push
from stylescope.store import Batch, RunFolder, content_key
lazy from stylescope.engine.model import Model

POLE_TEXTS = 4  # of each side
_REDRAWS = 2  # of a pole text that loops or is empty; where it lies on the axis plays no part
_SLIDER = (-1.0, -0.6, -0.3, 0.0, 0.3, 0.6, 1.0)


@dataclass(frozen=True)
class CloudAxis:
    """A component of a cloud, before it has poles and a name."""

    cloud: Cloud
    number: int  # from 1
    component: Component

    @property
    def key(self) -> str:
        return content_key(self.cloud.prompt, self.cloud.seed, self.cloud.token_ids, self.number)


def saved_poles(run: RunFolder, model: Model, axes: Sequence[CloudAxis]) -> list[Poles]:
    by_key = {axis.key: axis for axis in axes}
    rows = run.fill(
        "poles",
        list(by_key),
        lambda keys: _find_poles(model, [by_key[key] for key in keys], run.settings),
        max(1, model.batch_size(run.settings["max_new_tokens"]) // (2 * TRIALS)),
        "axes",
    )
    return [Poles.from_saved(saved) for saved in rows.records([axis.key for axis in axes])]


def _find_poles(model: Model, axes: Sequence[CloudAxis], settings: dict[str, Any]) -> Batch:
    block, max_new_tokens, strength = settings["block"], settings["max_new_tokens"], settings["strength"]
    clouds = {id(axis.cloud): axis.cloud for axis in axes}
    of_cloud = {identity: _baseline(model, cloud, block) for identity, cloud in clouds.items()}
    baselines = [of_cloud[id(axis.cloud)] for axis in axes]
    limits = fluent_limits(model, [axis.component.direction for axis in axes], baselines, block, max_new_tokens)

    found = [Poles(list(own), [], [], []) for own in limits]
    wanted = []
    for axis, baseline, poles in zip(axes, baselines, found, strict=True):
        steps = [
            (part, step, f"{side} {number}")
            for number in range(POLE_TEXTS)
            for side, part, step in (("negative", poles.negative, -strength), ("positive", poles.positive, strength))
        ]
        if axis.cloud.seed == settings["seed"]:  # one random stream for all its steps, so that only the push changes
            steps += [(poles.slider, step, "slider") for step in _SLIDER]
        wanted += [_Wanted(axis, baseline, poles.limits, *step) for step in steps]

    written: dict[int, Pole] = {}
    left = list(range(len(wanted)))
    for redraws in range(_REDRAWS + 1):
        written.update(zip(left, _write(model, [wanted[n] for n in left], redraws, block, max_new_tokens), strict=True))
        left = [n for n in left if wanted[n].stream != "slider" and (written[n].loops or not written[n].text)]
    for number, one in enumerate(wanted):
        one.part.append(written[number])
    return found, {}


class _Wanted(NamedTuple):
    axis: CloudAxis
    baseline: Baseline
    limits: list[float]
    part: list[Pole]  # where the reply belongs
    strength: float
    stream: str  # the name of its random stream


def _write(model: Model, wanted: Sequence[_Wanted], redraws: int, block: int, max_new_tokens: int) -> list[Pole]:
    requests = [
        Request(
            one.baseline.prompts[0],
            random_stream(one.axis.cloud.seed, one.axis.cloud.prompt, one.stream + "'" * redraws),
            push(one.axis.component.direction, one.limits, one.strength),
        )
        for one in wanted
    ]
    replies = model.generate(requests, max_new_tokens, TEMPERATURE, TOP_P, block)
    poles = [
        Pole(one.strength, "", None, one.baseline.loops(reply.token_ids), redraws)
        for one, reply in zip(wanted, replies, strict=True)
    ]
    rows = [row for row, reply in enumerate(replies) if reply.text.strip()]
    readings = model.read([requests[row].prompt for row in rows], [replies[row].token_ids for row in rows], [block])
    for row, reading in zip(rows, readings, strict=True):
        position = wanted[row].axis.component.position(reading.pooled[0])
        poles[row] = replace(poles[row], text=replies[row].text, position=position)
    return poles


def _baseline(model: Model, cloud: Cloud, block: int) -> Baseline:
    replies = cloud.token_ids[:BASELINE_REPLIES]
    return Baseline.of(model, [cloud.prompt_ids] * len(replies), replies, block)
