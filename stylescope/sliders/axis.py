"""A slider for an axis. It needs no fitting: each block gets what it adds to the difference between the two ends."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from stylescope.errors import StylescopeError
from stylescope.results import load_result
from stylescope.sliders.slider import Slider
from stylescope.sliders.strengths import with_fluent_range
from stylescope.store import RunFolder
lazy from stylescope.engine.model import Model

_DEVIATIONS = 1.5  # of the cloud along the axis, at strength 1. Twice as far, replies begin to fall apart


def axis_slider(
    model: Model, ends: tuple[str, str], prompt: list[int], texts: Sequence[str], scores: Sequence[float]
) -> Slider:
    """From replies to a prompt, and each one's place on the axis, in standard deviations. `ends` names - and +."""
    readings = model.read([prompt] * len(texts), model.chat.replies(texts), range(model.n_blocks))
    centred = np.array(scores) - np.mean(scores)
    slopes = np.tensordot(
        centred / (centred @ centred), [reading.pooled for reading in readings], 1
    )  # [blocks, hidden]
    slopes[0] = 0  # llama.cpp cannot steer block 0, so block 1 adds its part too
    vectors = (_DEVIATIONS * np.diff(slopes, axis=0, prepend=0)).astype(np.float32)
    return with_fluent_range(model, Slider.of(model, vectors, f"the axis from {ends[0]} to {ends[1]}"))


def saved_axis_slider(model: Model, folder: str | Path, axis: int, of_prompt: int) -> Slider:
    result = load_result(RunFolder.open(folder, "axes").path)
    prompts, seed = result.summary["prompts"], result.summary["seed"]
    if not 1 <= of_prompt <= len(prompts) or not 1 <= axis <= len(prompts[of_prompt - 1]["axes"]):
        raise StylescopeError(f"{folder} has no axis {axis} of prompt {of_prompt}; its report lists those that it has")
    prompt, own = prompts[of_prompt - 1]["prompt"], prompts[of_prompt - 1]["axes"][axis - 1]
    rows = [row for row in result.tables["samples"] if (row["prompt"], row["seed"]) == (prompt, seed)]
    texts, scores = [row["text"] for row in rows], [row[f"axis_{axis}"] for row in rows]
    return axis_slider(model, (own["opposite"], own["label"]), model.chat.prompts([prompt])[0], texts, scores)
