"""Run whole sequences through the model, each shared prefix once."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from stylescope.engine.backend import NOWHERE, Array, Backend, Cache, Precise, Tap
from stylescope.engine.plan import LEAST_SAVING, Segment, rectangles, share_prefixes
from stylescope.engine.pushes import Pushes

# Long rows go through the model this many tokens at a time, which bounds attention's memory and skips masked work.
_STRIDE = 256


@dataclass
class Prefill:
    backend: Backend
    batch_tokens: int
    batched: bool = True  # if not, there is one sequence, on the library's own cache
    least_saving: float = LEAST_SAVING  # in tokens, for a prefix to be shared
    precise: Precise = NOWHERE
    depth: int | None = None  # how many blocks to run, if not all
    vectors: np.ndarray | None = None  # [blocks, D], added at every token of every row

    def leaves(self, sequences: Sequence[list[int]], shareable: Sequence[int]) -> Iterator[tuple[list[Segment], Cache]]:
        """Feed the shared prefixes, then yield batches of what remains of the sequences, each with its prefixes."""
        levels, leaves = share_prefixes(sequences, shareable, self.least_saving)
        pool: list[Cache] = []  # all prefixes so far, once there are any
        place: dict[int, int] = {}  # a prefix's row there
        for level in levels:
            for batch, cache in list(self._batches(level, pool, place)):
                self.feed(batch, cache)
                place |= {prefix.row: len(place) + number for number, prefix in enumerate(batch)}
                pool.append(cache)
            pool = [pool[0].join(pool[1:])]
        yield from self._batches(leaves, pool, place)

    def feed(
        self, batch: list[Segment], cache: Cache, blocks: Collection[int] = (), tap_last: Tap | None = None
    ) -> dict[int, Array]:
        """Add a batch's tokens to its cache, and return the outputs [B, L, D] of `blocks`, padded on the right.
        `tap_last` taps each row's last token alone: [B, D]."""
        backend, width = self.backend, len(batch[0].tokens)
        lengths = np.array([len(segment.tokens) for segment in batch])
        tokens = padded([segment.tokens for segment in batch])
        starts = range(0, lengths.min(), _STRIDE)  # so the last stride holds every row's last token
        last_tokens = backend.put(np.arange(len(batch))), backend.put(lengths - 1 - starts[-1])
        outputs: dict[int, list[Array]] = {block: [] for block in blocks}
        pushes = Pushes(backend, [self.vectors])

        def tap(block: int, x: Array) -> Array:
            x = pushes(block, x)
            if tap_last and start == starts[-1]:
                last = x[last_tokens]
                if (changed := tap_last(block, last)) is not last:
                    x[last_tokens] = changed
            if block in outputs:
                outputs[block].append(x)
            return x

        with cache.padded(width - lengths, width):
            for start, end in pairwise([*starts, width]):
                backend.feed(backend.put(tokens[:, start:end]), cache, tap, self.depth, self.precise)
                backend.launch([*cache.arrays(), *(strides[-1] for strides in outputs.values())])
        return {block: backend.xp.concatenate(strides, 1) for block, strides in outputs.items()}

    def _batches(
        self, segments: list[Segment], pool: list[Cache], place: dict[int, int]
    ) -> Iterator[tuple[list[Segment], Cache]]:
        most_padding = self.batch_tokens // 20 if self.batched and not self.backend.new_cache(1).recurrent else 0
        for batch in rectangles([segment for segment in segments if segment.parent], self.batch_tokens, most_padding):
            yield batch, pool[0].take(np.array([place[segment.parent] for segment in batch]))
        for batch in rectangles([one for one in segments if not one.parent], self.batch_tokens, most_padding):
            yield batch, self.backend.new_cache(len(batch) if self.batched else None)


def padded(rows: Sequence[Sequence[int]]) -> np.ndarray:
    """On the right, with each row's last token: the embedding of a padding token may be zero, and turn into NaN."""
    width = max(map(len, rows))
    return np.array([[*row, *[row[-1]] * (width - len(row))] for row in rows])
