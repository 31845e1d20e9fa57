"""An axis's poles: replies written under a push each way, then read again unsteered to see how far they moved."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from stylescope.axes.cloud import Cloud
from stylescope.axes.components import Component
from stylescope.engine.requests import Request
from stylescope.sliders.fluency import BASELINE_REPLIES, TRIALS, Baseline, fluent_limits
from stylescope.sliders.sampling import TEMPERATURE, TOP_P, random_stream
from stylescope.sliders.vectors import push
from stylescope.store import Batch, RunFolder, content_key

if TYPE_CHECKING:
    from stylescope.engine.model import Model

POLE_TEXTS = 4  # of each side
_REDRAWS = 2  # of a pole text that loops or is empty; where it lies on the axis plays no part
_SLIDER = (-1.0, -0.6, -0.3, 0.0, 0.3, 0.6, 1.0)


@dataclass(frozen=True)
class Axis:
    cloud: Cloud
    number: int  # from 1
    component: Component

    @property
    def key(self) -> str:
        return content_key(self.cloud.prompt, self.cloud.seed, self.cloud.token_ids, self.number)


def saved_poles(run: RunFolder, model: "Model", axes: Sequence[Axis]) -> list[dict[str, Any]]:
    """For each axis its `limits`, its `negative` and `positive` replies and, for the run's first seed, a `slider`.

    A reply has its `strength`, `text`, `position` on the axis in standard deviations of the cloud, whether it
    `loops`, and how many `redraws` came before it.
    """
    by_key = {axis.key: axis for axis in axes}
    rows = run.fill(
        "poles",
        list(by_key),
        lambda keys: _find_poles(model, [by_key[key] for key in keys], run.settings),
        max(1, model.batch_size(run.settings["max_new_tokens"]) // (2 * TRIALS)),
        "axes",
    )
    return rows.records([axis.key for axis in axes])


def separation(poles: dict[str, Any]) -> float:
    """How far the positive pole lies beyond the negative one, in standard deviations of the cloud."""
    negative, positive = ([r["position"] for r in poles[side] if r["text"]] for side in ("negative", "positive"))
    return float(np.mean(positive) - np.mean(negative)) if negative and positive else np.nan


def _find_poles(model: "Model", axes: Sequence[Axis], settings: dict[str, Any]) -> Batch:
    block, max_new_tokens, strength = settings["block"], settings["max_new_tokens"], settings["strength"]
    clouds = {id(axis.cloud): axis.cloud for axis in axes}
    of_cloud = {identity: _baseline(model, cloud, block) for identity, cloud in clouds.items()}
    baselines = [of_cloud[id(axis.cloud)] for axis in axes]
    limits = fluent_limits(model, [axis.component.direction for axis in axes], baselines, block, max_new_tokens)

    records: list[dict[str, Any]] = [{"limits": own, "negative": [], "positive": [], "slider": []} for own in limits]
    wanted = []
    for axis, baseline, record in zip(axes, baselines, records, strict=True):
        steps = [("negative", -strength), ("positive", strength)] * POLE_TEXTS
        if axis.cloud.seed == settings["seed"]:
            steps += [("slider", step) for step in _SLIDER]
        for part, step in steps:
            # The slider keeps one stream for all its steps, so that only the push changes.
            name = part if part == "slider" else f"{part} {len(record[part])}"
            record[part].append(reply := {"strength": step})
            wanted.append(_Wanted(axis, baseline, push(axis.component.direction, record["limits"], step), name, reply))
    for redraws in range(_REDRAWS + 1):
        _write(model, wanted, redraws, block, max_new_tokens)
        wanted = [one for one in wanted if one.name != "slider" and (one.reply["loops"] or not one.reply["text"])]
    return records, {}


class _Wanted(NamedTuple):
    axis: Axis
    baseline: Baseline
    push: np.ndarray
    name: str  # of its random stream
    reply: dict[str, Any]  # to fill in


def _write(model: "Model", wanted: Sequence[_Wanted], redraws: int, block: int, max_new_tokens: int) -> None:
    requests = [
        Request(baseline.prompts[0], random_stream(axis.cloud.seed, axis.cloud.prompt, name + "'" * redraws), push)
        for axis, baseline, push, name, _ in wanted
    ]
    replies = model.generate(requests, max_new_tokens, TEMPERATURE, TOP_P, block)
    for one, reply in zip(wanted, replies, strict=True):
        one.reply.update(text="", position=None, loops=one.baseline.loops(reply.token_ids), redraws=redraws)
    rows = [row for row, reply in enumerate(replies) if reply.text.strip()]
    readings = model.read([requests[row].prompt for row in rows], [replies[row].token_ids for row in rows], [block])
    for row, reading in zip(rows, readings, strict=True):
        position = wanted[row].axis.component.position(reading.pooled[0])
        wanted[row].reply.update(text=replies[row].text, position=position)


def _baseline(model: "Model", cloud: Cloud, block: int) -> Baseline:
    replies = cloud.token_ids[:BASELINE_REPLIES]
    return Baseline.of(model, model.chat.prompts([cloud.prompt]) * len(replies), replies, block)
