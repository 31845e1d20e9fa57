"""A prompt's axes that another seed would find too. The cloud grows until one is stable, and is never saved."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stylescope.axes.cloud import PENULTIMATE, cloud_of, sample_replies
from stylescope.axes.components import SAME_AXIS, principal_components
from stylescope.naming import TEXTS_READ, Label, name_difference
lazy from stylescope.engine.model import Model

_SIZES, _TOKENS, _COUNT = (48, 96, 192), 64, 2


@dataclass(frozen=True)
class StableAxis:
    label: Label
    texts: list[str]
    scores: list[float]  # each text's place on it, in standard deviations


def stable_axes(model: Model, prompt: list[int], progress: Callable[[str], None]) -> list[StableAxis]:
    records: list[dict] = []
    pooled = np.empty((0, model.hidden_size), np.float32)
    for size in _SIZES:
        progress(f"Sampling {size} replies")
        draws = [("", 0, sample) for sample in range(len(records), size)]
        more, arrays = sample_replies(model, draws, {"": prompt}, _TOKENS, model.block(PENULTIMATE))
        records, pooled = records + more, np.concatenate([pooled, arrays["pooled"]])
        cloud = cloud_of("", 0, prompt, records, pooled)
        if stable := [one for one in principal_components(cloud, _COUNT) if one.stability >= SAME_AXIS]:
            break
    axes: list[StableAxis] = []
    for component in stable:
        progress("Naming an axis")
        ranked = [cloud.texts[at] for at in np.argsort(component.scores)]
        taken = [word for axis in axes for word in (axis.label.name, axis.label.opposite)]
        label = name_difference(model, ranked[:TEXTS_READ], ranked[::-1][:TEXTS_READ], taken)
        axes.append(StableAxis(label, cloud.texts, component.scores.tolist()))
    return axes
