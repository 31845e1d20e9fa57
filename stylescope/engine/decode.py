"""Generate a wave of replies: prefill, then one token a step for the rows that are still going."""

from collections.abc import Sequence

import numpy as np

from stylescope.engine.backend import Array
from stylescope.engine.cache import Cache, Step
from stylescope.engine.chat import Chat
from stylescope.engine.prefill import Prefill, embed, last_tokens, logits
from stylescope.engine.requests import Reply, Request
from stylescope.engine.sampling import Sampler
from stylescope.errors import StylescopeError


class Wave:
    """`block` is where pushes are added and replies are pooled."""

    def __init__(
        self, prefill: Prefill, chat: Chat, requests: Sequence[Request], max_new_tokens: int, block: int | None
    ) -> None:
        self.prefill, self.backend, self.chat = prefill, prefill.backend, chat
        self.prompts = [request.prompt for request in requests]
        self.lengths = np.array([len(prompt) for prompt in self.prompts])
        self.max_new_tokens, self.block = max_new_tokens, block
        self.most_columns = int(self.lengths.max()) + max_new_tokens
        self.cache = Cache(self.backend, len(requests), 0, self.backend.dtype)
        self.cache.reserve(int(self.lengths.max()), self.most_columns)
        self.pushes = None
        if any(request.push is not None for request in requests):
            still = np.zeros(self.backend.architecture.config.hidden_size)
            pushes = [still if request.push is None else request.push for request in requests]
            self.pushes = self.backend.put(np.array(pushes, np.float32))

    def run(self, sampler: Sampler, capture: bool) -> list[Reply]:
        states = self._read_prompts(capture)
        if not np.isfinite(states).all():
            raise StylescopeError("the model's activations are not finite; check its weights, or lower the strength")
        token_ids, sums = self._generate(states[:, -1], sampler)
        return [
            Reply(
                ids,
                self.chat.decode(ids) if ids else "",
                0 < self.max_new_tokens == len(ids),
                states[row] if capture else None,
                sums[row] / len(ids) if ids and self.block is not None else None,
            )
            for row, ids in enumerate(token_ids)
        ]

    def _read_prompts(self, capture: bool) -> np.ndarray:
        """[rows, blocks, D] at the last prompt token; without `capture`, the last block alone."""
        backend, n_blocks = self.backend, self.backend.architecture.n_blocks
        states = np.empty(
            (len(self.prompts), n_blocks if capture else 1, backend.architecture.config.hidden_size), np.float32
        )
        # A row's last token is its own, so no prefix is ever steered.
        for batch, outputs in self.prefill.run(
            self.prompts, (self.lengths - 1).tolist(), self.cache if self.max_new_tokens else None
        ):
            rows = np.array([segment.row for segment in batch])
            tips, taps = last_tokens(backend, batch), []
            for block, x in outputs:
                last = tips if x.shape[1] > 1 else (slice(None), 0)
                if block == self.block and self.pushes is not None:
                    x[last] = x[last] + self.pushes[backend.put(rows)]
                if capture or block == n_blocks - 1:
                    taps.append(x[last])
                    backend.launch(taps[-1:])  # left lazy, a tap would keep its whole block's output alive
            states[rows] = backend.get(backend.xp.stack(taps, 1))
        return states

    def _generate(self, states: np.ndarray, sampler: Sampler) -> tuple[list[list[int]], np.ndarray]:
        """Each row's tokens, and the sum of `block` over them."""
        backend = self.backend
        token_ids: list[list[int]] = [[] for _ in self.prompts]
        sums = np.zeros_like(states)
        if not self.max_new_tokens:
            return token_ids, sums
        live = np.arange(len(self.prompts))  # which row each line of the cache holds
        rows, running = backend.put(live), backend.put(np.zeros_like(states))
        tokens = self._choose(backend.put(states), sampler, rows, 0)
        backend.launch([tokens])
        finished = []
        for step in range(self.max_new_tokens):
            # The next step is queued before this one's tokens are read, so that a GPU never waits for the host.
            chosen, before, more = tokens, running, step + 1 < self.max_new_tokens
            if more or self.block is not None:
                x, running = self._advance(tokens, rows, self.lengths[live] + step, running)
                tokens = self._choose(x, sampler, rows, step + 1) if more else tokens
                backend.launch([tokens, running])

            ids = backend.get(chosen).tolist()
            going = np.array([token not in self.chat.stop_tokens for token in ids])
            for line in np.flatnonzero(going):
                token_ids[live[line]].append(ids[line])
            if not going.all():
                finished.append((live[~going], before[backend.put(np.flatnonzero(~going))]))
                order = self._drop_lines(going, int(self.lengths[live].max()) + step + 1)
                live, lines = live[order], backend.put(order)
                if not len(live):
                    break
                rows, tokens, running = rows[lines], tokens[lines], running[lines]
        else:
            finished.append((live, running))
        for done, total in finished:
            sums[done] = backend.get(total)
        return token_ids, sums

    def _advance(self, tokens: Array, rows: Array, positions: np.ndarray, running: Array) -> tuple[Array, Array]:
        backend = self.backend
        step, x = Step(backend, positions, 1), embed(backend, tokens[:, None])
        self.cache.reserve(step.end, self.most_columns)
        for block, state in enumerate(self.cache.states):
            x = backend.block(block, x, step, state, [backend.dtype] * 2)
            if block == self.block:
                x = x if self.pushes is None else x + self.pushes[rows][:, None]
                running = running + x[:, 0]
        return x[:, 0], running

    def _choose(self, x: Array, sampler: Sampler, rows: Array, step: int) -> Array:
        scores = logits(self.backend, x, self.backend.dtype)
        if self.chat.think_token is not None:
            scores[:, self.chat.think_token] = -np.inf
        return sampler(scores, rows, step)

    def _drop_lines(self, going: np.ndarray, used: int) -> np.ndarray:
        """Fill the finished lines from the end, which copies the fewest. Returns where each line came from."""
        order = np.arange(going.sum())
        holes = np.flatnonzero(~going[: len(order)])
        order[holes] = len(order) + np.flatnonzero(going[len(order) :])
        if len(holes):
            self.cache.move(order[holes], holes, used)
        return order
