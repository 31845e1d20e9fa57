"""Generate a wave of replies: read the prompts, then take one token a step for the rows that are still going."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stylescope.engine.backend import Array, Cache, Precise
from stylescope.engine.plan import Segment
from stylescope.engine.prefill import Prefill
from stylescope.engine.pushes import Pushes
from stylescope.engine.requests import Request
from stylescope.errors import StylescopeError

Choose = Callable[[Array, Array, int], Array]  # logits [B, V], their rows and the step -> tokens [B]


class Decoding(NamedTuple):
    max_new_tokens: int
    choose: Choose
    stop_tokens: Collection[int]
    precise: Precise


class Wave:
    """Rows that fit in memory together. `block` is where pushes are added and replies are pooled."""

    def __init__(self, prefill: Prefill, requests: Sequence[Request], block: int | None) -> None:
        self.prefill, self.backend, self.block = prefill, prefill.backend, block
        self.requests = requests
        nothing = np.zeros(self.backend.architecture.hidden_size, np.float32)
        pushes = [nothing if request.push is None else request.push for request in requests]
        self.pushes = self.backend.put(np.array(pushes, np.float32))
        self.sums = self.backend.put(np.zeros_like(pushes, np.float32))  # of `block`, over each reply so far

    def capture(self) -> np.ndarray:
        """[rows, blocks, D] at the last prompt token."""
        for _ in self._read_prompts(every_block=True):
            pass
        return self.states

    def generate(self, decoding: Decoding, capture: bool = False) -> Iterator[dict[int, int]]:
        """Yield each step's new tokens by row, without the end marker. With `capture`, `states` is filled too."""
        backend = self.backend
        rows, cache = self._joined_prompts(decoding.precise, capture)
        logits = backend.unembed(backend.put(self.states[rows, -1]), decoding.precise)
        tokens = decoding.choose(logits, backend.put(rows), 0)
        backend.launch([tokens])
        going = np.ones(len(rows), bool)
        steering = Pushes(backend, [self.requests[row].vectors for row in rows])
        for step in range(decoding.max_new_tokens):
            # 1. Queue the next step before reading this one's tokens, so that a GPU never waits for the host.
            chosen, more = tokens, step + 1 < decoding.max_new_tokens
            if more or self.block is not None:
                logits, pooled = self._feed(chosen, rows, cache, steering, decoding.precise)
            if more:
                tokens = decoding.choose(logits, backend.put(rows), step + 1)
                backend.launch([tokens])

            # 2. Read the tokens, and pool those that do not end their reply.
            ids = backend.get(chosen)
            going &= np.array([token not in decoding.stop_tokens for token in ids.tolist()])
            if not going.any():
                return
            if self.block is not None:
                self.sums[backend.put(rows[going])] += pooled[backend.put(np.flatnonzero(going))]
                backend.launch([self.sums])
            yield dict(zip(rows[going].tolist(), ids[going].tolist(), strict=True))

            # 3. Drop the finished rows, once there are enough of them.
            if more and (~going).mean() > cache.drop_share:
                kept = fill_holes(going)
                cache.keep(kept)
                steering.keep(backend.put(kept))
                rows, going, tokens = rows[kept], going[kept], tokens[backend.put(kept)]

    def _read_prompts(self, every_block: bool) -> Iterator[tuple[list[int], Cache]]:
        """Fill `states` with every block, or with the last alone. Yields each batch's rows and cache."""
        backend = self.backend
        blocks = range(backend.n_blocks) if every_block else [backend.n_blocks - 1]
        self.states = np.empty((len(self.requests), len(blocks), backend.architecture.hidden_size), np.float32)
        alike: dict[int, list[int]] = {}  # only rows with the same vectors can share a prefix
        for row, request in enumerate(self.requests):
            alike.setdefault(id(request.vectors), []).append(row)
        for group in alike.values():
            prefill = replace(self.prefill, vectors=self.requests[group[0]].vectors)
            prompts = [self.requests[row].prompt for row in group]
            # A row's last token is its own, so no prefix gets its push.
            for batch, cache in prefill.leaves(prompts, [len(prompt) - 1 for prompt in prompts]):
                rows = [group[segment.row] for segment in batch]
                self.states[rows] = self._last_states(prefill, batch, rows, cache, blocks)
                check_finite(self.states[rows])
                yield rows, cache

    def _last_states(
        self, prefill: Prefill, batch: list[Segment], rows: list[int], cache: Cache, blocks: Collection[int]
    ) -> np.ndarray:
        backend, states = self.backend, []
        pushes = self.pushes[backend.put(np.array(rows))]

        def tap(block: int, x: Array) -> Array:
            x = x + pushes if block == self.block else x
            if block in blocks:
                states.append(x)
            return x

        prefill.feed(batch, cache, tap_last=tap)
        return backend.get(backend.xp.stack(states, 1))

    def _joined_prompts(self, precise: Precise, capture: bool) -> tuple[np.ndarray, Cache]:
        """One cache for all prompts, and which row each of its lines holds."""
        batches, caches = zip(*self._read_prompts(capture), strict=True)
        cache = caches[0].join(caches[1:]) if self.prefill.batched else caches[0]
        if precise != self.prefill.precise:  # one token shows which precision decoding gives each array
            sample = self.backend.new_cache(1 if self.prefill.batched else None)
            self.backend.feed(self.backend.put(np.zeros((1, 1), int)), sample, None, None, precise)
            cache.cast_like(sample)
        return np.concatenate(batches), cache

    def _feed(
        self, tokens: Array, rows: np.ndarray, cache: Cache, steering: Pushes, precise: Precise
    ) -> tuple[Array, Array]:
        """The next logits [B, V], and the output of `block` [B, D] for these tokens."""
        pooled = None

        def tap(block: int, x: Array) -> Array:
            nonlocal pooled
            x = steering(block, x)
            if block == self.block:
                x = x + self.pushes[self.backend.put(rows)][:, None]
                pooled = x[:, 0]
            return x

        logits = self.backend.forward(tokens[:, None], cache, tap, precise=precise)
        return logits, pooled


def check_finite(states: np.ndarray) -> None:
    if not np.isfinite(states).all():
        raise StylescopeError("the model's activations are not finite; check its weights, or lower the strength")


def fill_holes(going: np.ndarray) -> np.ndarray:
    """The lines to keep, with the last ones moved into the finished ones' places, which copies the fewest."""
    kept = np.arange(going.sum())
    kept[~going[: len(kept)]] = len(kept) + np.flatnonzero(going[len(kept) :])
    return kept
