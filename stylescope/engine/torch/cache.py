"""transformers' cache, with what it lacks for batches: copying rows, and joining rows of different lengths."""

import copy
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers import cache_utils
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

_ATTENTION = (DynamicLayer, DynamicSlidingWindowLayer)
_RECURRENT = (cache_utils.LinearAttentionLayer, cache_utils.LinearAttentionAndFullAttentionLayer)


class Cache:
    drop_share = 0.0  # only the rows that move are copied

    def __init__(self, inner: Any, lengths: np.ndarray) -> None:
        self.inner = inner  # None until the library has made its own
        self.lengths = lengths  # [B] the tokens in each row
        self.width = int(lengths.max())  # the columns in use
        self.padding = np.zeros_like(lengths)  # [B] the columns after a row's tokens; `take` and `join` drop them
        self._last_positions: np.ndarray | None = None

    @staticmethod
    def can_hold(config: Any) -> bool:
        known = {*_ATTENTION, *_RECURRENT, cache_utils.DummyLayer}
        return all(type(layer) in known for layer in DynamicCache(config=config).layers)

    @classmethod
    def empty(cls, config: Any, rows: int | None) -> Cache:
        if not cls.can_hold(config):
            raise NotImplementedError("the rows of this kind of cache cannot be copied")
        inner = DynamicCache(config=config)
        inner.layers = [_Growing() if type(layer) in _ATTENTION else layer for layer in inner.layers]
        return cls(inner, np.zeros(rows or 1, int))

    @property
    def recurrent(self) -> bool:
        return any(type(layer) in _RECURRENT for layer in self.inner.layers)

    def inputs(self, tokens: Tensor) -> dict[str, Any]:
        """The library's arguments for feeding these tokens, which then count as fed."""
        positions = self.lengths[:, None] + np.arange(tokens.shape[1])
        if self._last_positions is not None:  # padding must not pass the end of the context
            positions = positions.clip(0, self._last_positions[:, None])
        self.lengths, self.width = self.lengths + tokens.shape[1], self.width + tokens.shape[1]
        mask = np.arange(self.width) >= self.width - self.lengths[:, None]
        return {
            "position_ids": torch.from_numpy(positions).to(tokens.device),
            "attention_mask": None if mask.all() else torch.from_numpy(mask).long().to(tokens.device),
        }

    @contextmanager
    def padded(self, padding: np.ndarray, width: int) -> Iterator[None]:
        self._last_positions = (self.lengths + width - padding - 1).clip(0)
        yield
        self.lengths, self.padding, self._last_positions = self.lengths - padding, padding, None

    def take(self, rows: np.ndarray) -> Cache:
        return _gather([(self, rows)], used_up=False)

    def join(self, others: Sequence[Cache]) -> Cache:
        return _gather([(part, np.arange(len(part.lengths))) for part in (self, *others)], used_up=True)

    @torch.inference_mode()
    def keep(self, rows: np.ndarray) -> None:
        moves = [(place, row) for place, row in enumerate(rows.tolist()) if place != row]
        for slot in self.slots():
            if (array := slot.array) is not None:
                for place, row in moves:
                    array[place] = array[row]
                slot.holder[slot.key] = array[: len(rows)]
        self.lengths, self.padding = self.lengths[rows], self.padding[rows]

    def cast_like(self, other: Cache) -> None:
        for slot, model in zip(self.slots(), other.slots(), strict=True):
            if slot.array is not None:
                slot.holder[slot.key] = slot.array.to(model.array.dtype)

    def arrays(self) -> list[Tensor]:
        return []

    def row_bytes(self) -> tuple[int, int]:
        filled = [(slot.by_column, slot.array[0]) for slot in self.slots() if slot.array is not None]
        return (
            sum(row[:, 0].nbytes for by_column, row in filled if by_column),
            sum(row.nbytes for by_column, row in filled if not by_column),
        )

    def slots(self) -> list[_Slot]:
        found = []
        for layer in self.inner.layers if self.inner is not None else ():
            found += [_Slot(layer, vars(layer), name, True) for name in ("keys", "values") if name in vars(layer)]
            for states in (getattr(layer, "conv_states", {}), getattr(layer, "recurrent_states", {})):
                found += [_Slot(layer, states, key, False) for key in states]
        return found


class _Slot(NamedTuple):
    """Where a layer keeps one array: keys or values [B, heads, columns, size], or a recurrent state [B, ...]."""

    layer: Any
    holder: dict
    key: Any
    by_column: bool

    @property
    def array(self) -> Any:
        return self.holder[self.key]


class _Growing(DynamicLayer):
    """Writes in place, where the library's layer copies itself at each step. Nothing is trimmed: the library's masks
    hide what is outside a window, and the spare columns too."""

    keys: Any
    values: Any
    used = 0

    def update(self, keys: Tensor, values: Tensor, *args: Any, **options: Any) -> tuple[Tensor, Tensor]:
        new, (columns, _) = keys.shape[2], self.get_mask_sizes(keys.shape[2])
        if self.keys is None or columns > self.keys.shape[2]:
            by_channel = new == 1 and keys.is_cpu  # the order in which our attention reads a CPU's keys fastest
            self.keys = self._grown(self.keys, keys, columns, values.dtype, by_channel)
            self.values = self._grown(self.values, values, columns, values.dtype, False)
        self.keys.narrow(2, self.used, new).copy_(keys)
        self.values.narrow(2, self.used, new).copy_(values)
        self.used += new
        return self.keys, self.values

    def get_seq_length(self) -> int:
        return self.used

    def get_mask_sizes(self, query_length: int) -> tuple[int, int]:
        needed = self.used + query_length
        if self.keys is not None and needed <= self.keys.shape[2]:
            return self.keys.shape[2], 0
        # Decoding gets some to spare: growing is a copy, but a step reads every column. A CPU likes multiples of 16.
        spare = max(16, needed // 8) if query_length == 1 else 0
        return -(-(needed + spare) // 16) * 16, 0

    def _grown(self, old: Tensor | None, new: Tensor, columns: int, dtype: torch.dtype, by_channel: bool) -> Tensor:
        shape = (*new.shape[:2], new.shape[3], columns) if by_channel else (*new.shape[:2], columns, new.shape[3])
        grown = _zeros(shape, dtype, new.device)
        grown = grown.mT if by_channel else grown
        if old is not None:
            grown[:, :, : self.used] = old[:, :, : self.used]
        return grown


@torch.inference_mode()
def _gather(parts: list[tuple[Cache, np.ndarray]], used_up: bool) -> Cache:
    """The chosen rows of each part in one cache, with their last tokens in one column."""
    fullest = max((part for part, _ in parts), key=lambda part: part.width)
    inner = copy.deepcopy(fullest.inner, {id(slot.array): slot.array for slot in fullest.slots()})
    whole = Cache(inner, np.concatenate([part.lengths[rows] for part, rows in parts]))

    @cache
    def places(number: int, heads: int, old_columns: int, device: torch.device) -> Tensor:
        """Where each new (row, head, column) is in a part. Those before a row, though masked, repeat its first."""
        part, rows = parts[number]
        ends = (part.width - part.padding[rows])[:, None, None]
        shifted = (np.arange(whole.width) + ends - whole.width).clip(ends - part.lengths[rows, None, None])
        lines = (rows[:, None] * heads + np.arange(heads))[:, :, None]
        return torch.from_numpy(lines * old_columns + shifted.clip(0, old_columns - 1)).flatten().to(device)

    for slot, *sources in zip(whole.slots(), *(part.slots() for part, _ in parts), strict=True):
        if (like := slot.array) is None:
            continue
        shape = [len(whole.lengths), *like.shape[1:]]
        if slot.by_column:
            shape[2] = slot.layer.used = whole.width
        slot.holder[slot.key] = _zeros(shape, like.dtype, like.device)
        targets = slot.array.split([len(rows) for _, rows in parts])
        for number, (source, target) in enumerate(zip(sources, targets, strict=True)):
            if (old := source.array) is None or not old.numel():
                continue
            if slot.by_column:
                index = places(number, shape[1], old.shape[2], old.device)
                torch.index_select(old.flatten(0, 2), 0, index, out=target.flatten(0, 2))
            else:
                target.copy_(old[parts[number][1]])
            if used_up:
                source.holder[source.key] = None
    return whole


def _zeros(shape: Sequence[int], dtype: torch.dtype, device: torch.device) -> Tensor:
    if device.type != "cpu" or math.prod(shape) * dtype.itemsize < 2**22:
        return torch.zeros(shape, dtype=dtype, device=device)
    # From this size NumPy asks for huge pages, already zeroed, which spares a cache most of its page faults.
    return torch.from_numpy(np.zeros(shape, f"i{dtype.itemsize}")).view(dtype)
