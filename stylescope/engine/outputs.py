"""Changes to attention's output matrices that add given vectors to the residual stream, whatever the token."""

import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from stylescope.engine.backend import Array, Backend, wrap
from stylescope.engine.model import Model
from stylescope.engine.pushes import Pushes
from stylescope.errors import StylescopeError

OUTPUT_MATRIX = r"\w+\.(?:o_proj|out_proj)"  # its path within a block
_RIDGE = 0.01  # as a share of each input's own mean square


class _ReadOut:
    """Ridge regression from a matrix's input to the size that a vector must have in its output.

    That is 1, unless a norm follows, as in Gemma, which divides by the output's size and multiplies by `gain`.
    """

    def __init__(self, backend: Backend, norm: Any) -> None:
        self.backend, self.is_normed = backend, norm is not None
        large = backend.put(np.full(backend.architecture.hidden_size, 2.0**20, np.float32))
        self.gain = backend.get(norm(large)) if self.is_normed else np.ones(1)
        self.products: Any = 0
        self.with_sizes: Any = 0

    def watch(self, run: Callable, x: Array) -> Array:
        y = run(x)
        inputs, outputs = (self.backend.get(part)[0] for part in (x, y))  # [tokens, size]
        sizes = np.sqrt((outputs**2).mean(1)) if self.is_normed else np.ones(len(inputs))
        inputs = inputs / sizes[:, None].astype(np.float32)
        self.products, self.with_sizes = self.products + inputs.T @ inputs, self.with_sizes + inputs.sum(0)
        return y

    def carrier(self, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ridge = np.diag(_RIDGE * np.diag(self.products) + 1e-12).astype(float)
        row = np.linalg.solve(self.products + ridge, self.with_sizes)
        column = vector * self.gain / (self.gain**2 + 1e-3 * np.mean(self.gain**2))  # a gain may be about 0
        return column.astype(np.float32), row.astype(np.float32)


def carriers(model: Model, texts: Sequence[list[int]], vectors: np.ndarray) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """For each steered block, a column and a row whose product is to be added to its matrix. Fitted on `texts`."""
    model.ready()
    backend, read_outs = model.backend, {}
    with model.running(), ExitStack() as wrapped:
        for block in np.flatnonzero(vectors.any(1)).tolist():
            modules = dict(backend.blocks[block].named_modules())
            matrices = [module for path, module in modules.items() if re.fullmatch(OUTPUT_MATRIX, path)]
            if len(matrices) != 1 or len(vectors[block]) != model.architecture.text.hidden_size:
                raise StylescopeError(f"a slider cannot be baked into a {model.model_type} model; export a .gguf")
            norm = modules.get("post_attention_layernorm") if "post_feedforward_layernorm" in modules else None
            read_outs[block] = _ReadOut(backend, norm)
            wrapped.callback(object.__setattr__, matrices[0], "__class__", type(matrices[0]))
            wrap(matrices[0], "__call__", read_outs[block].watch)
        for ids in texts:
            backend.feed(backend.put(np.array([ids])), None, Pushes(backend, [vectors]), None, backend.everywhere)
    return {block: read_out.carrier(vectors[block]) for block, read_out in read_outs.items()}
