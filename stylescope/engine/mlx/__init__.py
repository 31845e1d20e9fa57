"""The MLX backend: mlx-lm runs the model, on Metal or the CPU. It needs no PyTorch."""

import ctypes
import ctypes.util
import gc
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from stylescope.engine import backend
from stylescope.engine.architecture import Architecture
from stylescope.engine.backend import wrap
from stylescope.engine.files import Weights

# The Linux wheel ships the reference BLAS, some fifty times slower than an OpenBLAS that is loaded before it.
if sys.platform == "linux" and (_openblas := ctypes.util.find_library("openblas")):
    ctypes.CDLL(_openblas, ctypes.RTLD_GLOBAL)
os.environ.setdefault("MLX_ENABLE_TF32", "0")  # with it, an M5 keeps only 10 bits in a float32 matmul

import mlx.core as mx
from mlx import nn
from mlx.utils import tree_flatten
from mlx_lm.generate import generate_step

from stylescope.engine.mlx.cache import Cache
from stylescope.engine.mlx.network import load_network

_UPCAST_ROWS = 16384  # of the unembedding at a time: the whole of it in float32 would take gigabytes


class Backend(backend.Backend):
    name = "mlx"
    xp = mx
    library = "mlx-lm"
    packages = ("mlx", "mlx-lm")
    _has_limits = False

    def __init__(self, architecture: Architecture, dtype: str) -> None:
        super().__init__(architecture)
        metal = mx.metal.is_available()
        self.device = "metal" if metal else "cpu"
        self.device_name = mx.device_info().get("device_name", "CPU")
        self.memory = mx.device_info()["max_recommended_working_set_size"] if metal else psutil.virtual_memory().total
        self.dtype_name = dtype if dtype != "auto" else "bfloat16" if metal else "float32"
        self.dtype = getattr(mx, self.dtype_name)

    def load(self, weights: Weights, trust_remote_code: bool) -> None:
        network = self.network = load_network(self.architecture, weights, trust_remote_code)
        blocks = network.layers
        parts = [(name, part) for block in blocks for name, part in block.items() if _holds_a_matrix(part)]
        inside = {id(module) for block in blocks for module in block.modules()}
        outside = [module for module in network.modules() if id(module) not in inside]
        linears = [module for module in outside if isinstance(module, nn.Linear | nn.QuantizedLinear)]
        embeddings = [module for module in outside if isinstance(module, nn.Embedding | nn.QuantizedEmbedding)]

        # Norms outside the parts read the residual stream. Only floats are cast, so quantised weights stay so.
        narrow = {id(module) for part in [*(part for _, part in parts), *linears] for module in part.modules()}
        may_cast = getattr(network, "cast_predicate", None) or (lambda path: True)
        for path, module in network.named_modules():
            for key, array in module.items():
                if isinstance(array, mx.array) and mx.issubdtype(array.dtype, mx.floating) and key[0] != "_":
                    wide = not may_cast(f"{path}.{key}") or (array.ndim < 2 and id(module) not in narrow)
                    module[key] = array.astype(mx.float32 if wide else self.dtype)
        mx.eval(network.parameters())

        for head in linears + embeddings:
            method = "as_linear" if hasattr(head, "as_linear") else "__call__"
            wrap(head, method, partial(_in_pieces, head))
            self._wrap_part(head, method=method)
        for embedding in embeddings:
            wrap(embedding, "__call__", lambda run, *args: run(*args).astype(mx.float32))
        for name, part in parts:
            self._wrap_part(part, name)
        self._wrap_blocks(blocks)

    def release(self) -> None:
        self.network, self.blocks = None, ()
        gc.collect()
        mx.clear_cache()

    def library_generator(self, weights: Weights, trust_remote_code: bool) -> Callable[[list[int], int], list[int]]:
        network = load_network(self.architecture, weights, trust_remote_code)
        network.set_dtype(self.dtype)
        mx.eval(network.parameters())
        return lambda prompt, length: [
            token for token, _ in generate_step(mx.array(prompt), network, max_tokens=length)
        ]

    def copy_weights(self, source: Path, target: Path, additions: dict[str, np.ndarray]) -> None:
        tensors, about = mx.load(str(source), return_metadata=True)
        for name, addition in additions.items():
            weight, stem, inputs = tensors[name], name.removesuffix("weight"), addition.shape[1]
            if (
                f"{stem}biases" in tensors
            ):  # it stays unquantised, since rounding to the same grid would undo the change
                scales, biases = tensors.pop(f"{stem}scales"), tensors.pop(f"{stem}biases")
                weight = mx.dequantize(
                    weight, scales, biases, inputs // scales.shape[1], 32 * weight.shape[1] // inputs
                )
            tensors[name] = (weight + mx.array(addition)).astype(weight.dtype)
        mx.save_safetensors(str(target), tensors, about)

    def memory_used(self) -> int:
        return mx.get_peak_memory()

    def new_cache(self, rows: int | None) -> Cache:
        return Cache.empty(self.network, rows)

    def _call(self, tokens: mx.array, cache: Cache | None, logits: bool) -> mx.array:
        """Logits that nobody reads are never computed. Blocks that share keys need a cache even for a single pass."""
        return self.network(tokens, cache=(cache or self.new_cache(None)).layers)

    def _gradient(self, loss: Callable[[mx.array], mx.array], at: mx.array) -> mx.array:
        self.network.train()  # the fused recurrent kernel has no gradient, and is used only in evaluation mode
        try:
            return mx.grad(loss)(at)
        finally:
            self.network.eval()

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            with ExitStack() as limits:
                if not self._has_limits:  # one piece of work may run inside another
                    self._set_limits(limits)
                yield
        except RuntimeError as error:
            if any(sign in str(error) for sign in ("malloc", "Insufficient Memory", "OutOfMemory")):
                raise MemoryError from None
            raise

    def _set_limits(self, limits: ExitStack) -> None:
        self._has_limits = True
        limits.callback(setattr, self, "_has_limits", False)
        # Wired memory is never paged out between steps. The limit may change only while nothing is running.
        if self.device == "metal":
            limits.callback(mx.set_wired_limit, mx.set_wired_limit(self.memory))
        # Each batch has its own shapes, so freed buffers would pile up unused.
        limits.callback(mx.set_cache_limit, mx.set_cache_limit(2**29))
        limits.callback(mx.clear_cache)
        limits.callback(mx.synchronize)

    def put(self, values: np.ndarray) -> mx.array:
        return mx.array(values.astype(np.int32) if values.dtype.kind == "i" else values)

    def get(self, array: mx.array) -> np.ndarray:
        mx.eval(array)  # so that a failure is an exception here, not inside NumPy's buffer request
        return np.asarray(array)

    def argmax(self, array: mx.array) -> mx.array:
        return array.argmax(-1)

    def largest(self, array: mx.array, count: int) -> mx.array:
        return mx.argpartition(array, -count, -1)[:, -count:].astype(mx.int32)

    def cast(self, array: mx.array, dtype: Any) -> mx.array:
        return array.astype(dtype)

    def launch(self, arrays: Iterable[mx.array]) -> None:
        mx.async_eval(list(arrays))


def _holds_a_matrix(module: Any) -> bool:
    return (
        isinstance(module, nn.Module)
        and callable(module)
        and any(array.ndim > 1 for _, array in tree_flatten(module.parameters()))
    )


def _in_pieces(head: Any, run: Callable, x: mx.array) -> mx.array:
    if "scales" in head or x.dtype == head.weight.dtype:
        return run(x)
    pieces = []
    for start in range(0, len(head.weight), _UPCAST_ROWS):
        pieces.append(x @ head.weight[start : start + _UPCAST_ROWS].T)
    return mx.concatenate(pieces, -1) + head.get("bias", 0)
