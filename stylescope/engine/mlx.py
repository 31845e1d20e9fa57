"""The MLX backend: mlx-lm's own blocks, on Metal or the CPU. It needs no PyTorch."""

import ctypes
import ctypes.util
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from stylescope.engine.architecture import Architecture
from stylescope.engine.cache import BlockState, Step

# The Linux wheel ships the reference BLAS, some fifty times slower than an OpenBLAS that is loaded before it.
if sys.platform == "linux" and (_openblas := ctypes.util.find_library("openblas")):
    ctypes.CDLL(_openblas, ctypes.RTLD_GLOBAL)

import mlx.core as mx
from mlx_lm.models.cache import ArraysCache
from mlx_lm.utils import load_model

_UPCAST_ROWS = 16384  # of the unembedding at a time: the whole of it in float32 would take gigabytes


class Backend:
    name = "mlx"
    xp = mx

    def __init__(self, architecture: Architecture, dtype: str) -> None:
        self.architecture = architecture
        metal = mx.metal.is_available()
        self.device = "metal" if metal else "cpu"
        self.memory = mx.device_info()["max_recommended_working_set_size"] if metal else psutil.virtual_memory().total
        self.dtype_name = dtype if dtype != "auto" else "bfloat16" if metal else "float32"
        self.dtype = getattr(mx, self.dtype_name)
        self._block_dtypes = [self.dtype] * 2

    def load(self, folder: Path, trust_remote_code: bool) -> None:
        model, _ = load_model(folder, lazy=True, get_model_classes=self._classes, trust_remote_code=trust_remote_code)
        model = getattr(model, "language_model", model)
        # Only floats are cast, so quantised weights stay quantised. A decay rate needs its float32.
        model.apply(
            lambda array: array.astype(self.dtype) if mx.issubdtype(array.dtype, mx.floating) else array,
            lambda module, key, value: module.valid_parameter_filter(module, key, value) and key != "A_log",
        )
        mx.eval(model.parameters())
        self._embedding, self._norm, self._blocks = model.model.embed_tokens, model.model.norm, model.model.layers
        self._head = model.get("lm_head", self._embedding)
        for block in self._blocks:
            for part, name in enumerate(self.architecture.input_norms):
                # Without the cast, the float32 residual would promote every matmul after it.
                block[name] = lambda x, norm=block[name], part=part: norm(x).astype(self._block_dtypes[part])

    def release(self) -> None:
        self._blocks, self._head, self._embedding = [], None, None
        gc.collect()
        mx.clear_cache()

    @contextmanager
    def running(self) -> Iterator[None]:
        # Wired memory is never paged out between steps. The limit may change only while nothing is running.
        wired = mx.set_wired_limit(self.memory) if self.device == "metal" else None
        # Each batch has its own shapes, so freed buffers would pile up unused.
        cached = mx.set_cache_limit(2**29)
        try:
            yield
        except RuntimeError as error:
            if any(sign in str(error) for sign in ("malloc", "Insufficient Memory", "OutOfMemory")):
                raise MemoryError from None
            raise
        finally:
            mx.synchronize()
            mx.clear_cache()
            mx.set_cache_limit(cached)
            if wired is not None:
                mx.set_wired_limit(wired)

    def put(self, values: np.ndarray) -> mx.array:
        return mx.array(values.astype(np.int32) if values.dtype.kind == "i" else values)

    def get(self, array: mx.array) -> np.ndarray:
        mx.eval(array)  # so that a failure is an exception here, not inside NumPy's buffer request
        return np.asarray(array)

    def zeros(self, shape: tuple[int, ...], dtype: Any) -> mx.array:
        return mx.zeros(shape, dtype)

    def argmax(self, array: mx.array) -> mx.array:
        return array.argmax(-1)

    def cast(self, array: mx.array, dtype: Any) -> mx.array:
        return array.astype(dtype)

    def launch(self, arrays: list[mx.array]) -> None:
        mx.async_eval(arrays)

    def embed(self, tokens: mx.array) -> mx.array:
        return self._embedding(tokens).astype(mx.float32)

    def block(self, index: int, x: mx.array, step: Step, state: BlockState, dtypes: list[Any]) -> mx.array:
        self._block_dtypes, block = dtypes, self._blocks[index]
        if self.architecture.is_recurrent(index):
            cache = ArraysCache(2)
            cache.cache = [array[: step.rows] for array in state.arrays] or cache.cache
            x = block(x, None, cache)
            state.arrays = cache.cache
            return x
        window = self.architecture.window(index)
        if window not in step.shared:
            step.shared[window] = self._mask(step, window), step.positions[:, 0]
        mask, offset = step.shared[window]
        return block(x, mask, _Attention(step, state, offset))

    def head(self, x: mx.array, dtype: Any) -> mx.array:
        x, head = self._norm(x).astype(dtype), self._head
        if dtype == self.dtype or "scales" in head:
            return getattr(head, "as_linear", head)(x)
        parts = []
        for start in range(0, len(head.weight), _UPCAST_ROWS):
            parts.append(x @ head.weight[start : start + _UPCAST_ROWS].T)
            mx.eval(parts[-1])
        return mx.concatenate(parts, -1)

    def _mask(self, step: Step, window: int | None) -> mx.array | str | None:
        config, gemma2 = self.architecture.config, self.architecture.model_type == "gemma2"
        if step.aligned and step.end <= (window or step.end) and not gemma2:
            return "causal" if step.width > 1 else None  # Metal's kernel skips the masked half of "causal"
        mask = step.mask(window, step.end)
        # mlx-lm's Gemma 2 scores are [B, KV heads, repeats, L, S]; a mask with four axes would lay rows on heads.
        return mask[:, None] if gemma2 and config.num_attention_heads > config.num_key_value_heads else mask

    def _classes(self, config: dict[str, Any]) -> tuple[type, type]:
        """mlx-lm's classes for a config, which is put in the words that mlx-lm reads."""
        architecture = self.architecture
        text = config.get("text_config", config)
        filled_in = architecture.config.to_dict()
        text.update({key: value for key, value in filled_in.items() if key not in text and value is not None})
        rope = architecture.ropes.get("full_attention") or architecture.ropes["sliding_attention"]
        text.update(rope_theta=rope["rope_theta"], rope_scaling=None if rope["rope_type"] == "default" else rope)
        if architecture.model_type.startswith("gemma3"):
            config["vocab_size"] = architecture.config.vocab_size
            text["rope_local_base_freq"] = architecture.ropes.get("sliding_attention", rope)["rope_theta"]
            text["sliding_window_pattern"] = [*architecture.layer_types, "full_attention"].index("full_attention") + 1
        elif architecture.model_type.startswith("qwen3_5"):
            text["full_attention_interval"] = architecture.layer_types.index("full_attention") + 1
        module = import_module(f"mlx_lm.models.{architecture.model_type.replace('qwen3_5_text', 'qwen3_5')}")

        class Model(module.Model):  # type: ignore[name-defined]
            def sanitize(self, weights: dict[str, mx.array]) -> dict[str, mx.array]:
                # Qwen3.5's norms get 1 added here, which in bfloat16 would round their weights away.
                wide = {key: array.astype(mx.float32) for key, array in weights.items() if key.endswith("norm.weight")}
                return getattr(super(), "sanitize", dict)(weights | wide)

        return Model, module.ModelArgs


class _Attention:
    """The part of mlx-lm's cache that an attention block calls."""

    def __init__(self, step: Step, state: BlockState, offset: mx.array) -> None:
        self.step, self.state, self.offset = step, state, offset

    def update_and_fetch(self, keys: mx.array, values: mx.array) -> list[mx.array]:
        return self.step.append(self.state, keys, values, self.step.end)
