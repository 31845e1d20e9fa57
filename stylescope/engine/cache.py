"""What blocks remember of earlier tokens.

Column p of a row holds its token at position p. So rows of different lengths need no left padding, a mask is a
comparison of positions, and the padding after a short row is overwritten as the row grows. Nothing is ever trimmed
or rotated: a prefix is reused by copying its row, which is also right for sliding windows and recurrent states.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stylescope.engine.backend import Array, Backend


@dataclass
class BlockState:
    """Keys and values [rows, heads, columns, size], or a recurrent block's convolution tail and state."""

    arrays: list[Array]  # empty before the first token
    columns: int  # how many the keys and values are to have
    keys_only: bool = False  # leave the block, by `KeysWritten`, once the new keys and values are in


class KeysWritten(Exception):
    pass


class Step:
    """The places of a rectangle of new tokens: `width` in each row, from that row's start."""

    def __init__(self, backend: Backend, starts: np.ndarray, width: int) -> None:
        self.backend = backend
        self.rows, self.width, self.end = len(starts), width, int(starts.max()) + width
        self.aligned = bool(starts.min() == starts.max())
        self.positions = backend.put(starts[:, None] + np.arange(width))  # [B, L]
        self.shared: dict[Any, Any] = {}  # what a backend makes once for all blocks
        if not self.aligned:
            heads = np.arange(backend.architecture.config.num_key_value_heads)
            self._places = (
                backend.put(np.arange(self.rows)[:, None, None]),
                backend.put(heads[:, None]),
                self.positions[:, None],
            )

    def mask(self, window: int | None, columns: int) -> Array:
        """[B or 1, 1, L, columns], true where a token may look."""
        positions = self.positions[:1] if self.aligned else self.positions
        back = positions[:, None, :, None] - self.backend.put(np.arange(columns))
        return (back >= 0) & (back < window) if window else back >= 0

    def append(self, state: BlockState, keys: Array, values: Array, columns: int) -> list[Array]:
        """Write the new keys and values in place, and return the first `columns` of each."""
        if not state.arrays or state.arrays[0].shape[2] < state.columns:
            grown = [
                self.backend.zeros((*new.shape[:2], state.columns, new.shape[3]), new.dtype) for new in (keys, values)
            ]
            for array, old in zip(grown, state.arrays, strict=False):
                array[:, :, : old.shape[2]] = old[: self.rows]
            state.arrays = grown
        for array, new in zip(state.arrays, (keys, values), strict=True):
            if self.aligned:
                array[: self.rows, :, self.end - self.width : self.end] = new
            else:
                array[self._places] = new
        if state.keys_only:
            raise KeysWritten
        return [array[: self.rows, :, :columns] for array in state.arrays]


class Cache:
    """Every block's state for a fixed number of rows. With `dtype`, kept in that precision."""

    def __init__(self, backend: Backend, rows: int, columns: int, dtype: Any = None) -> None:
        self.backend, self.rows, self.columns, self.dtype = backend, rows, columns, dtype
        self.states = [BlockState([], columns) for _ in range(backend.architecture.n_blocks)]

    @property
    def arrays(self) -> list[Array]:
        return [array for state in self.states for array in state.arrays]

    def reserve(self, used: int, most: int) -> None:
        """Have room for `used` columns, and some to spare: growing is a copy, but a step may read every column."""
        if used > self.columns:
            self.columns = min(used + max(32, used // 4), most)
            for state in self.states:
                state.columns = self.columns

    def fork(self, block: int, rows: Array, used: int) -> list[Array]:
        """A copy of the first `used` columns of `rows`."""
        return [array[self._index(block, rows, used)] for array in self.states[block].arrays] if used else []

    def store(self, block: int, rows: Array, arrays: list[Array], used: int) -> None:
        state, recurrent = self.states[block], self.backend.architecture.is_recurrent(block)
        if not state.arrays:
            for place, array in enumerate(arrays):
                shape = array.shape[1:] if recurrent else (array.shape[1], self.columns, array.shape[3])
                narrows = self.dtype is not None and not (recurrent and place)  # a recurrent state stays float32
                state.arrays.append(self.backend.zeros((self.rows, *shape), self.dtype if narrows else array.dtype))
        for kept, array in zip(state.arrays, arrays, strict=True):
            new = array[self._index(block, slice(None), used)]
            kept[self._index(block, rows, used)] = self.backend.cast(new, kept.dtype)

    def move(self, sources: np.ndarray, targets: np.ndarray, used: int) -> None:
        source_rows, target_rows = self.backend.put(sources), self.backend.put(targets)
        for block in range(len(self.states)):
            self.store(block, target_rows, self.fork(block, source_rows, used), used)

    def _index(self, block: int, rows: Array, used: int) -> tuple:
        return (rows,) if self.backend.architecture.is_recurrent(block) else (rows, slice(None), slice(used))
