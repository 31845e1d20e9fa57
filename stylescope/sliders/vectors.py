"""Steering vectors from saved runs: an axis of an axes run, or a wording's mean effect in a sweep."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from stylescope.engine.requests import Request, random_stream
from stylescope.errors import StylescopeError
from stylescope.grid import CAPTURES, Grid
from stylescope.inputs import balanced, read_tasks
from stylescope.sliders.fluency import BASELINE_REPLIES, Baseline, fluent_limits
from stylescope.sliders.sampling import TEMPERATURE, TOP_P
from stylescope.sliders.slider import Slider, check_revision, check_strength
from stylescope.store import Batch, RunFolder, content_key, read_json
lazy from stylescope.engine.model import Model

DEFAULT_STRENGTH = 0.6
_STYLE_DEPTH = 0.6  # of the way through the model
_CALIBRATION_TOKENS = 128


@dataclass(frozen=True)
class Vector:
    run: RunFolder
    name: str
    block: int
    direction: np.ndarray  # [hidden], unit length
    # A wording has these once it is `fitted_to` its model.
    limits: tuple[float, ...] = ()  # the lengths of the pushes of strength -1 and +1
    model_type: str = ""

    def push(self, strength: float) -> np.ndarray:
        check_strength(strength)
        return push(self.direction, self.limits, strength)

    def as_slider(self, strength: float) -> Slider:
        """Which pushes the prompt's tokens too, as llama.cpp does."""
        vectors = np.zeros((self.block + 1, len(self.direction)), np.float32)
        vectors[-1] = self.push(strength)
        return Slider(vectors, self.run.settings["model"], self.run.settings["revision"], self.model_type, self.name)

    def fitted_to(self, model: Model) -> Vector:
        """Refuse any model but the vector's own. A wording's fluent limits are found once, and kept in its run."""
        settings = self.run.settings
        check_revision(f"the vector in {self.run.path}", settings["model"], settings["revision"], model)
        if self.limits:
            return self
        keys = [content_key(self.block, self.direction.tolist())]
        if keys[0] not in (rows := self.run.rows("limits")):
            with RunFolder.start(self.run.path, self.run.kind, settings) as run:
                rows = run.fill("limits", keys, lambda _: self._find_limits(model), 1)
        return replace(self, limits=tuple(rows.records(keys)[0]), model_type=model.model_type)

    def _find_limits(self, model: Model) -> Batch:
        prompts = model.chat.prompts([task.text for task in balanced(read_tasks(), BASELINE_REPLIES)])
        requests = [Request(prompt, random_stream(0, "baseline", number)) for number, prompt in enumerate(prompts)]
        replies = [reply.token_ids for reply in model.generate(requests, _CALIBRATION_TOKENS, TEMPERATURE, TOP_P)]
        if not any(replies):
            raise StylescopeError(f"{model.name} gives only empty replies; use an instruction-tuned model")
        prompts = [prompt for prompt, reply in zip(prompts, replies, strict=True) if reply]
        baseline = Baseline.of(model, prompts, list(filter(None, replies)), self.block)
        return list(fluent_limits(model, [self.direction], [baseline], self.block, _CALIBRATION_TOKENS)), {}


def push(direction: np.ndarray, limits: Sequence[float], strength: float) -> np.ndarray:
    """The vector to add. `limits` are the lengths of the pushes of strength -1 and +1."""
    return (strength * limits[int(strength > 0)] * direction).astype(np.float32)


def read_vector(
    folder: str | Path,
    axis: int | None = None,
    style: str | None = None,
    of_prompt: int | None = None,
    block: int | None = None,
) -> Vector:
    """Axis number `axis` of prompt number `of_prompt` (both from 1), or the wording `style` at `block`."""
    if style is not None and axis is None and of_prompt is None:
        return _wording(RunFolder.open(folder, "sweep", "compare"), style, block)
    if axis is not None and style is None and block is None:
        return _axis(RunFolder.open(folder, "axes"), axis, of_prompt)
    raise StylescopeError("name either --axis N (which takes --of-prompt) or --style ID (which takes --block)")


def _axis(run: RunFolder, number: int, of_prompt: int | None) -> Vector:
    summary = read_json(run.path / "summary.json")
    prompts, of_prompt = summary["prompts"], 1 if of_prompt is None else of_prompt
    if not 1 <= of_prompt <= len(prompts):
        raise StylescopeError(f"{run.path} has no prompt {of_prompt}; choose one from 1 to {len(prompts)}")
    if not (axes := prompts[of_prompt - 1]["axes"]):
        raise StylescopeError(f"prompt {of_prompt} of {run.path} has no axes; choose another with --of-prompt")
    if not 1 <= number <= len(axes):
        raise StylescopeError(f"{run.path} has no axis {number}; choose one from 1 to {len(axes)}")
    axis = axes[number - 1]
    direction = np.array(axis["direction"], np.float32)
    return Vector(run, axis["label"], summary["block"], direction, tuple(axis["limits"]), summary["model_type"])


def style_effect(run: RunFolder, style_id: str, block: int | None = None) -> tuple[np.ndarray, int]:
    """A wording's mean effect against the placebos [hidden], and its block. No other wording's rows are read."""
    grid, rows = Grid.load(run.path), run.rows(CAPTURES)
    ids = [style.id for style in grid.styles]
    if style_id not in ids:
        raise StylescopeError(f"{run.path} has no style {style_id!r}; name one of {', '.join(ids)}")
    keys = grid.row_keys(run.settings["max_new_tokens"])[:, [ids.index(style_id), *grid.placebos]]
    n_blocks = rows.array("residuals", [keys[0, 0]]).shape[1]
    block = int(_STYLE_DEPTH * n_blocks) if block is None else block
    if not -n_blocks <= block < n_blocks:
        raise StylescopeError(f"{run.path} has no block {block}; name one from 0 to {n_blocks - 1}")
    block %= n_blocks
    means = rows.array("residuals", list(keys.flat), block).reshape(*keys.shape, -1).mean(0, dtype=np.float64)
    return (means[0] - means[1:].mean(0)).astype(np.float32), block


def _wording(run: RunFolder, style: str, block: int | None) -> Vector:
    effect, block = style_effect(run, style, block)
    if not (length := np.linalg.norm(effect)) > 0:
        raise StylescopeError(f"{style!r} has no effect at block {block}, so no direction; name another style or block")
    return Vector(run, style, block, effect / length)
