"""mlx-lm: its continuous-batching generator, and padded batches through its model for what that cannot do."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import mlx.core as mx
import numpy as np
from mlx_lm.generate import BatchGenerator
from mlx_lm.sample_utils import make_sampler
from mlx_lm.utils import load_model

from peers import TEMPERATURE, TOP_P, by_length


class _Tapped:
    def __init__(self, block: Any, tap: Callable) -> None:
        self.block, self.tap = block, tap

    def __call__(self, *args: Any, **options: Any) -> mx.array:
        return self.tap(self.block(*args, **options))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.block, name)


class Peer:
    name = "mlx-lm"

    def __init__(self, folder: Path, dtype: str, stops: set[int]) -> None:
        self.model, self.stops = load_model(folder)[0], stops
        self.model.set_dtype(getattr(mx, dtype))
        mx.eval(self.model.parameters())
        self.text = getattr(self.model, "language_model", self.model)

    def capture(self, prompts: list[list[int]], size: int) -> np.ndarray:
        found, taps = {}, []
        head = self.text.get("lm_head", self.text.model.embed_tokens.as_linear)
        with self._tap(slice(None), lambda x: taps.append(x[last]) or x):
            for rows in by_length(prompts, size):
                last = mx.arange(len(rows)), mx.array([len(prompts[row]) - 1 for row in rows])
                taps.clear()
                logits = head(self._forward([prompts[row] for row in rows])[last])
                states = mx.stack(taps, 1).astype(mx.float32)
                mx.eval(logits, states)
                found.update(zip(rows, np.array(states), strict=True))
        return np.stack([found[row] for row in range(len(prompts))])

    def generate(self, prompts: list[list[int]], size: int, tokens: int, sampler: Any = None) -> list[list[int]]:
        stops = [[token] for token in self.stops]
        generator = BatchGenerator(self.model, stop_tokens=stops, sampler=sampler, completion_batch_size=size)
        order = next(by_length(prompts, len(prompts)))
        row_of = dict(zip(generator.insert([prompts[row] for row in order], [tokens] * len(order)), order, strict=True))
        replies: list[list[int]] = [[] for _ in prompts]
        while responses := generator.next_generated():
            for response in responses:
                if response.finish_reason != "stop":
                    replies[row_of[response.uid]].append(response.token)
        generator.close()
        return replies

    def steer(self, prompts: list[list[int]], size: int, tokens: int, push: np.ndarray) -> list[list[int]]:
        # The generator feeds each prompt's last token as a step of its own.
        vector = mx.array(push)
        with self._tap(slice(-2, -1), lambda x: x + vector.astype(x.dtype) if x.shape[1] == 1 else x):
            return self.generate(prompts, size, tokens)

    def cloud(self, prompts: list[list[int]], size: int, tokens: int) -> tuple[list[list[int]], list[np.ndarray]]:
        """The generator reorders its rows as it goes, so replies are pooled in a second pass, as in the paper."""
        replies = self.generate(prompts, size, tokens, make_sampler(TEMPERATURE, TOP_P))
        found, taps, start = {}, [], len(prompts[0])
        with self._tap(slice(-2, -1), lambda x: taps.append(x) or x):
            for rows in by_length(replies, 8):
                self._forward([prompts[row] + replies[row] for row in rows])
                for row, x in zip(rows, np.array(taps.pop().astype(mx.float32)), strict=True):
                    found[row] = x[start : start + len(replies[row])].sum(0) / max(len(replies[row]), 1)
        return replies, [found[row] for row in range(len(prompts))]

    def _forward(self, sequences: list[list[int]]) -> mx.array:
        width = max(map(len, sequences))
        return self.text.model(mx.array([sequence + [0] * (width - len(sequence)) for sequence in sequences]))

    @contextmanager
    def _tap(self, which: slice, tap: Callable) -> Iterator[None]:
        blocks = self.text.model.layers
        plain = blocks[which]
        blocks[which] = [_Tapped(block, tap) for block in plain]
        try:
            yield
        finally:
            blocks[which] = plain
