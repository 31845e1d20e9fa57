"""What a backend provides. Everything else in the engine is written once, on operations that MLX and PyTorch share."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from stylescope.engine.architecture import Architecture

if TYPE_CHECKING:
    from stylescope.engine.cache import BlockState, Step

ITEMSIZE = {"float32": 4, "bfloat16": 2}
Array = Any  # an mlx.core.array or a torch.Tensor


class Backend(Protocol):
    name: str
    xp: Any  # the array library
    architecture: Architecture
    dtype_name: str
    dtype: Any
    device: str  # "cpu", "cuda" or "metal"
    memory: int  # bytes that the device offers; the total, not what is free, so that batches repeat between runs

    def load(self, folder: Path, trust_remote_code: bool) -> None: ...

    def release(self) -> None: ...

    def running(self) -> AbstractContextManager:
        """Wraps each wave of work, and turns the library's way of running out of memory into `MemoryError`."""

    def put(self, values: np.ndarray) -> Array: ...

    def get(self, array: Array) -> np.ndarray: ...

    def zeros(self, shape: tuple[int, ...], dtype: Any) -> Array: ...

    def argmax(self, array: Array) -> Array: ...

    def cast(self, array: Array, dtype: Any) -> Array: ...

    def launch(self, arrays: list[Array]) -> None:
        """Start computing `arrays`, without waiting for them."""

    def embed(self, tokens: Array) -> Array:
        """[B, L] -> [B, L, D] in float32, before any scaling."""

    def block(self, index: int, x: Array, step: "Step", state: "BlockState", dtypes: list[Any]) -> Array:
        """Run the library's own block on the float32 residuals [B, L, D]. `dtypes` are its attention's and MLP's."""

    def head(self, x: Array, dtype: Any) -> Array:
        """The final norm and the unembedding, before any soft-cap: [N, D] -> [N, V] in `dtype`."""
