"""What a backend provides, and how the engine reaches into a model: the library runs it, and its blocks are wrapped.

The residual stream is always float32. A block's *parts*, which are its children that hold matrices (attention, MLP,
experts), get their input in the model's precision, or in float32 where the block is to be precise.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from stylescope.engine.architecture import Architecture
from stylescope.engine.files import Weights

Array = Any  # an mlx.core.array or a torch.Tensor
Tap = Callable[[int, Array], Array]  # gets a block's number and output [B, L, D], and returns what goes on

_ATTENTION = re.compile("attn|attention|mixer|conv|mamba")  # in a part's name


class Precise(NamedTuple):
    """The blocks that run in float32, whole or just their attention. The head is the block after the last."""

    blocks: tuple[int, ...] = ()
    attention: tuple[int, ...] = ()


NOWHERE = Precise()


class Cache(Protocol):
    """The library's own cache for a batch of rows, whose tokens all end in the same column."""

    drop_share: float  # of the rows: how many must have finished for `keep` to pay

    @property
    def recurrent(self) -> bool:
        """Whether padding would enter a state."""

    def take(self, rows: np.ndarray) -> Self:
        """A copy of these rows, which may repeat."""

    def join(self, others: Sequence[Self]) -> Self:
        """These rows, then the others', which are all used up."""

    def keep(self, rows: np.ndarray) -> None:
        """Drop the other rows. It is cheapest where a row keeps its place."""

    def cast_like(self, other: Self) -> None:
        """Give each array the precision that it has in `other`."""

    def padded(self, padding: np.ndarray, width: int) -> AbstractContextManager:
        """Wraps the feeding of `width` tokens a row, whose last `padding` [B] are then forgotten."""

    def arrays(self) -> list[Array]:
        """What `launch` has to start for the cache to be up to date."""

    def row_bytes(self) -> tuple[int, int]:
        """What a row takes for each token, and whatever its length."""


@dataclass
class _Pass:
    tap: Tap | None
    depth: int
    precise: Precise
    block: int = 0  # the one that is running


class Backend(ABC):
    name: str
    xp: Any  # the array library
    device: str  # "cpu", "cuda", "mps" or "metal"
    device_name: str  # such as "Apple M2"
    library: str  # that runs the model
    packages: tuple[str, ...]  # whose versions matter, besides transformers'
    memory: int  # bytes that the device offers; the total, not what is free, so that batches repeat between runs
    dtype_name: str
    dtype: Any
    has_kernels = False  # whether `load` can swap in faster sums

    def __init__(self, architecture: Architecture) -> None:
        self.architecture = architecture
        self.n_blocks = architecture.n_blocks
        self.everywhere = Precise(tuple(range(self.n_blocks + 1)))
        self.network: Any = None
        self.blocks: Sequence[Any] = ()
        self.interlude: Callable[[], None] | None = None  # called before each pass; it may run others, or raise
        self.differentiating = False
        self._extra_outputs: int | None = None  # after the residuals, where a block returns a tuple

    def weight_bytes(self, file_bytes: int) -> int:
        """The memory that weight files take once they are loaded. Only MLX keeps them quantised."""
        if self.architecture.quantisation and self.name == "mlx":
            return file_bytes
        return int(file_bytes / self.architecture.bytes_per_weight * (4 if self.dtype_name == "float32" else 2))

    def forward(
        self,
        tokens: Array,
        cache: Cache | None,
        tap: Tap | None = None,
        depth: int | None = None,
        precise: Precise = NOWHERE,
    ) -> Array:
        """The library's logits [B, V] after tokens [B, L]. Blocks from `depth` on hand on what they are given."""
        self._begin(tap, depth, precise)
        return self._call(tokens, cache, logits=True)[:, -1]

    def unembed(self, residuals: Array, precise: Precise = NOWHERE) -> Array:
        """[N, D] -> [N, V], by whatever the library does after its last block."""

        def replace(block: int, x: Array) -> Array:
            return residuals[:, None] if block == self.n_blocks - 1 else x

        return self.forward(self.put(np.zeros((len(residuals), 1), int)), None, replace, 0, precise)

    def feed(self, tokens: Array, cache: Cache | None, tap: Tap | None, depth: int | None, precise: Precise) -> None:
        """As `forward`, where no logits are wanted."""
        self._begin(tap, depth, precise)
        self._call(tokens, cache, logits=False)

    def gradient(self, loss: Callable[[Array], Array], at: np.ndarray) -> np.ndarray:
        """Of a number that `loss` computes with passes that use no cache."""
        self._begin(None, None, NOWHERE)
        self.differentiating = True
        try:
            return self.get(self._gradient(loss, self.put(at)))
        finally:
            self.differentiating = False

    def _begin(self, tap: Tap | None, depth: int | None, precise: Precise) -> None:
        if self.interlude and not self.differentiating:
            self.interlude()
        self._pass = _Pass(tap, self.n_blocks if depth is None else depth, precise)

    def _wrap_part(self, part: Any, name: str = "", method: str = "__call__") -> None:
        wrap(part, method, partial(self._through_part, bool(_ATTENTION.search(name))))

    def _wrap_blocks(self, blocks: Sequence[Any]) -> None:
        if len(blocks) != self.n_blocks:
            raise ValueError(f"its config promises {self.n_blocks} blocks and it has {len(blocks)}")
        self.blocks = blocks
        for index, block in enumerate(blocks):
            wrap(block, "__call__", partial(self._through_block, index))

    def _through_block(self, index: int, run: Callable, *args: Any, **options: Any) -> Any:
        x, *others = args or [options.pop(next(iter(options)))]
        rest = [None] * (self._extra_outputs or 0)
        if index < self._pass.depth:
            self._pass.block = index
            x = run(self.cast(x, self.xp.float32), *others, **options)
            if isinstance(x, tuple | list):
                x, *rest = x
                self._extra_outputs = len(rest)
            x = self.cast(x, self.xp.float32)
        self._pass.block = index + 1
        if self._pass.tap:
            x = self._tapped(index, x) if x.ndim == 4 else self._pass.tap(index, x)
        return x if self._extra_outputs is None else (x, *rest)

    def _tapped(self, index: int, x: Array) -> Array:
        """Several streams [streams, B, L, D] are tapped end to end."""
        assert self._pass.tap
        by_token = self.xp.moveaxis(x, 0, 2)
        flat = self._pass.tap(index, by_token.reshape(*by_token.shape[:2], -1))
        return self.xp.moveaxis(flat.reshape(by_token.shape), 2, 0)

    def _through_part(self, is_attention: bool, run: Callable, *args: Any, **options: Any) -> Any:
        x, *others = args or [options.pop(next(iter(options)))]
        block, precise = self._pass.block, self._pass.precise
        in_float32 = block in precise.blocks or (is_attention and block in precise.attention)
        return run(self.cast(x, self.xp.float32 if in_float32 else self.dtype), *others, **options)

    @abstractmethod
    def load(self, weights: Weights, trust_remote_code: bool) -> None: ...

    def use_kernels(self) -> None:
        raise NotImplementedError

    @abstractmethod
    def release(self) -> None: ...

    @abstractmethod
    def library_generator(self, weights: Weights, trust_remote_code: bool) -> Callable[[list[int], int], list[int]]:
        """Load the model again with nothing of ours, to be timed: a prompt and a length -> a greedy reply's tokens."""

    @abstractmethod
    def copy_weights(self, source: Path, target: Path, additions: dict[str, np.ndarray]) -> None:
        """Copy a safetensors file, adding to some of its matrices."""

    @abstractmethod
    def memory_used(self) -> int: ...

    @abstractmethod
    def new_cache(self, rows: int | None) -> Cache:
        """An empty one. With no `rows` it is for a single text, and need not be copied or joined."""

    @abstractmethod
    def _call(self, tokens: Array, cache: Any, logits: bool) -> Array: ...

    @abstractmethod
    def _gradient(self, loss: Callable[[Array], Array], at: Array) -> Array: ...

    @abstractmethod
    def running(self) -> AbstractContextManager:
        """Wraps each wave of work, and turns the library's way of running out of memory into `MemoryError`."""

    @abstractmethod
    def put(self, values: np.ndarray) -> Array: ...

    @abstractmethod
    def get(self, array: Array) -> np.ndarray: ...

    @abstractmethod
    def argmax(self, array: Array) -> Array: ...

    @abstractmethod
    def largest(self, array: Array, count: int) -> Array:
        """Where each row's `count` largest values are, in no order."""

    @abstractmethod
    def cast(self, array: Array, dtype: Any) -> Array: ...

    @abstractmethod
    def launch(self, arrays: Iterable[Array]) -> None:
        """Start computing `arrays`, without waiting for them."""


def wrap(module: Any, method: str, around: Callable) -> None:
    """Send this one module's calls through `around(run, ...)`. It keeps its weights, its attributes and its kind."""
    plain, call = type(module), staticmethod(partial(around, getattr(module, method)))
    object.__setattr__(module, "__class__", type(plain.__name__, (plain,), {method: call}))
