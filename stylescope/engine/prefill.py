"""Run whole sequences through the blocks, each shared prefix once."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from stylescope.engine.backend import Array, Backend
from stylescope.engine.cache import BlockState, Cache, KeysWritten, Step
from stylescope.engine.plan import Segment, rectangles, share_prefixes

# Long rows go through a block this many tokens at a time, which bounds attention's memory and skips masked work.
_STRIDE = 256


@dataclass
class Prefill:
    backend: Backend
    batch_tokens: int
    depth: int  # how many blocks to run
    precise: bool = False  # whether the blocks that need it run in float32
    tips_only: bool = False  # whether the last block's output is wanted just at each row's last token: [B, 1, D]

    def run(
        self, sequences: Sequence[list[int]], shareable: Sequence[int], keep: Cache | None = None
    ) -> Iterator[tuple[list[Segment], Iterator[tuple[int, Array]]]]:
        """Yield each batch of leaves with its blocks' outputs [B, L, D], which the caller reads to the end and may
        change in place. With `keep`, sequence i's state goes to its row i."""
        levels, leaves = share_prefixes(sequences, shareable)
        shared = [prefix for level in levels for prefix in level]
        prefixes = Cache(self.backend, len(shared) + 1, max((prefix.end for prefix in shared), default=0))
        # Padding would enter a recurrent state.
        padding = 0 if "linear_attention" in self.backend.architecture.layer_types else self.batch_tokens // 20
        for level in levels:
            for batch in rectangles(level, self.batch_tokens, padding):
                for _ in self._blocks(batch, prefixes, prefixes):
                    pass
        for batch in rectangles(leaves, self.batch_tokens, padding):
            yield batch, self._blocks(batch, prefixes, keep)

    def _blocks(self, batch: list[Segment], prefixes: Cache, keep: Cache | None) -> Iterator[tuple[int, Array]]:
        backend, xp = self.backend, self.backend.xp
        width = len(batch[0].tokens)
        tokens = np.array([[*segment.tokens, *[0] * (width - len(segment.tokens))] for segment in batch])
        starts = np.array([segment.start for segment in batch])
        parents = backend.put(np.array([segment.parent for segment in batch]))
        rows = backend.put(np.array([segment.row for segment in batch]))
        steps = {at: Step(backend, starts + at, min(_STRIDE, width - at)) for at in range(0, width, _STRIDE)}
        inherited, used = int(starts.max()), max(segment.end for segment in batch)

        x = embed(backend, backend.put(tokens))
        for block in range(self.depth):
            needs = backend.architecture.needs_float32(block)
            dtypes = [xp.float32 if self.precise and need else backend.dtype for need in needs]
            state = BlockState(prefixes.fork(block, parents, inherited), inherited + width)
            unused = block == self.depth - 1 and (self.tips_only or keep is prefixes)
            state.keys_only = unused and width > 1 and not backend.architecture.is_recurrent(block)
            parts = []
            for at, step in steps.items():
                with suppress(KeysWritten):
                    parts.append(backend.block(block, x[:, at : at + _STRIDE], step, state, dtypes))
            if parts:
                x = xp.concatenate(parts, 1) if len(parts) > 1 else parts[0]
            elif keep is not prefixes:
                state.keys_only = False
                tips = Step(backend, np.array([segment.end - 1 for segment in batch]), 1)
                x = backend.block(block, x[last_tokens(backend, batch)][:, None], tips, state, dtypes)
            if keep:
                keep.store(block, rows, state.arrays, used)
            yield block, x
        if keep:
            backend.launch(keep.arrays)


def last_tokens(backend: Backend, batch: list[Segment]) -> tuple[Array, Array]:
    """Indexes each row's last token in [B, L, D]."""
    return backend.put(np.arange(len(batch))), backend.put(np.array([len(segment.tokens) - 1 for segment in batch]))


def embed(backend: Backend, tokens: Array) -> Array:
    scale = backend.architecture.embedding_scale
    return backend.embed(tokens) if scale == 1 else backend.embed(tokens) * scale


def logits(backend: Backend, x: Array, dtype: object) -> Array:
    """The model's own logits [N, V] for last-block residuals [N, D]."""
    raw, cap = backend.head(x, dtype), backend.architecture.logit_cap
    return backend.xp.tanh(backend.cast(raw, backend.xp.float32) / cap) * cap if cap else raw
