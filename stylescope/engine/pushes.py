"""What is added to the blocks' outputs, for rows that are each steered in their own way."""

from collections.abc import Sequence

import numpy as np

from stylescope.engine.backend import Array, Backend


class Pushes:
    """A tap. Each row has vectors [blocks, D], or None. A block that no row pushes costs nothing."""

    def __init__(self, backend: Backend, vectors: Sequence[np.ndarray | None]) -> None:
        self.by_block: dict[int, Array] = {}  # [rows, 1, D]
        if given := [own for own in vectors if own is not None]:
            nothing = np.zeros_like(given[0])
            stacked = np.stack([nothing if own is None else own for own in vectors], 1, dtype=np.float32)
            blocks = np.flatnonzero(stacked.any((1, 2))).tolist()
            self.by_block = {block: backend.put(stacked[block, :, None]) for block in blocks}

    def __call__(self, block: int, x: Array) -> Array:
        return x + self.by_block[block] if block in self.by_block else x

    def keep(self, rows: Array) -> None:
        self.by_block = {block: pushes[rows] for block, pushes in self.by_block.items()}
