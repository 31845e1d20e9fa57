"""mlx-lm's caches for a whole model, which already know how to filter, extend and pad their rows."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import mlx.core as mx
import numpy as np
from mlx.utils import tree_flatten, tree_map
from mlx_lm.models.cache import make_prompt_cache

_DECODING_STEP = 32  # columns that a cache grows by; the library's 256 would double a short batch's memory


@dataclass
class Cache:
    layers: list[Any]
    drop_share = 1 / 16  # dropping a row copies all the others

    @classmethod
    def empty(cls, network: Any, rows: int | None) -> Cache:
        layers = make_prompt_cache(network)
        return cls([layer.merge([layer] * rows) for layer in layers]) if rows else cls(layers)

    @property
    def recurrent(self) -> bool:
        return not all(hasattr(layer, "update_and_fetch") for layer in self._leaves())

    @contextmanager
    def padded(self, padding: np.ndarray, width: int) -> Iterator[None]:
        self._grow_by(1)
        for layer in self.layers if padding.any() else ():
            layer.prepare(lengths=(width - padding).tolist(), right_padding=padding.tolist())
        yield
        for layer in self._leaves() if padding.any() else ():
            if not layer.empty():  # its block was skipped
                layer.finalize()
        self._grow_by(_DECODING_STEP)

    def arrays(self) -> list[mx.array]:
        states = tree_flatten([layer.state for layer in self.layers])
        return [array for _, array in states if isinstance(array, mx.array)]

    def take(self, rows: np.ndarray) -> Cache:
        taken = Cache(copy.deepcopy(self.layers))  # arrays are shared until they are written to
        taken.keep(rows)
        return taken

    def join(self, others: Sequence[Cache]) -> Cache:
        if others:  # by halves, since each `extend` copies both sides
            half = len(others) // 2
            self.join(others[:half])
            rest = others[half].join(others[half + 1 :])
            for layer, more in zip(self.layers, rest.layers, strict=True):
                layer.extend(more)
            rest.layers = []
        return self

    def keep(self, rows: np.ndarray) -> None:
        for layer in self.layers:
            layer.filter(rows.tolist())

    def cast_like(self, other: Cache) -> None:
        for layer, model in zip(self._leaves(), other._leaves(), strict=True):
            if not layer.empty():
                layer.state = tree_map(_cast_like, layer.state, model.state)

    def row_bytes(self) -> tuple[int, int]:
        filled = [layer for layer in self._leaves() if not layer.empty()]
        keyed = [layer for layer in filled if isinstance(getattr(layer, "keys", None), mx.array)]
        return (
            sum(layer.nbytes // layer.keys.shape[2] for layer in keyed),
            sum(layer.nbytes for layer in filled) - sum(layer.nbytes for layer in keyed),
        )

    def _leaves(self) -> list[Any]:
        return [leaf for layer in self.layers for leaf in getattr(layer, "caches", [layer])]

    def _grow_by(self, columns: int) -> None:
        for layer in self._leaves():
            layer.step = columns


def _cast_like(value: Any, model: Any) -> Any:
    return value.astype(model.dtype) if isinstance(value, mx.array) and isinstance(model, mx.array) else value
