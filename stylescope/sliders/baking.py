"""Bake a slider into a copy of its model, for apps that load no vectors.

Most families have no bias to hold a vector. But some linear read-out of the input to attention's output matrix is
nearly the same at every token, so a rank-one change to that matrix can carry the vector.
"""

import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import safetensors

from stylescope import stats
from stylescope.engine.files import NOT_TEXT
from stylescope.engine.learn import Lesson
from stylescope.engine.outputs import OUTPUT_MATRIX, carriers
from stylescope.engine.requests import Request
from stylescope.errors import StylescopeError
from stylescope.inputs import balanced
from stylescope.inputs.banks import short_tasks
from stylescope.records import Interval
from stylescope.sliders.courses import imitating
from stylescope.sliders.fitting import losses
from stylescope.sliders.slider import Slider
from stylescope.store import PARTIAL
lazy from stylescope.engine.load import load_model
lazy from stylescope.engine.model import Model

_FITTING_TASKS, _CHECKING_TASKS = 24, 12
_LEAST_KEPT = 0.5
_WEIGHT = re.compile(rf"layers\.(\d+)\.{OUTPUT_MATRIX}\.weight$")
_BESIDE_THE_WEIGHTS = (".json", ".jinja", ".txt", ".model", ".py")


def bake_slider(model: Model, slider: Slider, out: str | Path) -> Interval:
    """Write a model that has the slider built in, to a new folder. Returns the share of the effect that it keeps."""
    vectors, out = slider.vectors_for(model), Path(out).expanduser()
    if out.is_file() or any(out.glob("*")):
        raise StylescopeError(f"{out} is not empty; name a new folder for the model")
    if model.weights.adapter or model.weights.files[0].suffix != ".safetensors":
        raise StylescopeError(f"{model.name} is not one whole model in safetensors files; fuse or convert it first")
    if not vectors.any():
        raise StylescopeError("the slider is 0, so there is nothing to bake in; give it a strength")
    tasks = balanced(short_tasks(), _FITTING_TASKS + _CHECKING_TASKS)
    prompts = model.chat.prompts([task.prompt() for task in tasks])
    lessons = imitating(model, [Request(ids, vectors=vectors) for ids in prompts], prompts)
    checking = lessons[:: len(lessons) // _CHECKING_TASKS]
    changes = carriers(model, [one.prompt + one.reply for one in lessons if one not in checking], vectors)
    without = losses(model, checking, 0 * vectors)
    model.release()

    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=PARTIAL, dir=out.parent) as scratch:
        _write(model, changes, new := Path(scratch, "model"))
        kept = stats.share_of_total(without - _losses_of(new, model, checking), without)
        if not kept.estimate >= _LEAST_KEPT:
            raise StylescopeError(
                f"baked into {model.name}, the slider keeps only {max(kept.estimate, 0):.0%} of its effect, so nothing "
                "was written; export a .gguf, or use `stylescope serve`"
            )
        new.replace(out)
    return kept


def _write(model: Model, changes: dict[int, tuple[np.ndarray, np.ndarray]], folder: Path) -> None:
    folder.mkdir()
    for file in model.folder.iterdir():
        if file.suffix in _BESIDE_THE_WEIGHTS and file.is_file():
            shutil.copyfile(file, folder / file.name)
    for file in model.weights.files:
        with safetensors.safe_open(file, "numpy") as weights:
            names = [name for name in weights.keys() if not NOT_TEXT.search(name)]  # noqa: SIM118 - it is no dict
        blocks = {name: int(found[1]) for name in names if (found := _WEIGHT.search(name))}
        own = {name: np.outer(*changes[block]) for name, block in blocks.items() if block in changes}
        model.backend.copy_weights(file, folder / file.name, own)


def _losses_of(folder: Path, like: Model, lessons: list[Lesson]) -> np.ndarray:
    baked = load_model(folder, like.backend.name, like.backend.dtype_name, like.trust_remote_code)
    try:
        return losses(baked, lessons, np.zeros((like.n_blocks, like.hidden_size), np.float32))
    finally:
        baked.release()
