"""Read given replies: pool their residuals, and score their tokens."""

from collections.abc import Sequence

import numpy as np

from stylescope.engine.backend import Array, Backend
from stylescope.engine.prefill import Prefill
from stylescope.engine.requests import Reading
from stylescope.engine.sampling import row_groups

_MOST_LOGITS = 2**23  # held at once


def read_wave(
    prefill: Prefill, prompts: Sequence[list[int]], replies: Sequence[list[int]], blocks: Sequence[int], score: bool
) -> list[Reading]:
    backend, last = prefill.backend, prefill.backend.n_blocks - 1
    pooled = np.empty((len(prompts), len(blocks), backend.architecture.hidden_size), np.float32)
    logprobs = [np.empty(0, np.float32)] * len(prompts)
    sequences = [prompt + reply for prompt, reply in zip(prompts, replies, strict=True)]
    # The last prompt token stays in the leaf, since it predicts the reply's first.
    for batch, cache in prefill.leaves(sequences, [max(len(prompt) - 1, 0) for prompt in prompts]):
        outputs = prefill.feed(batch, cache, [*blocks, last] if score else blocks)
        rows = [segment.row for segment in batch]
        counts = np.array([len(replies[row]) for row in rows])[:, None]
        to_end = np.array([len(segment.tokens) for segment in batch])[:, None] - np.arange(len(batch[0].tokens))
        in_reply = (to_end > 0) & (to_end <= counts)  # [B, L]
        if blocks:
            weights = backend.put((in_reply / counts).astype(np.float32)[:, None])
            pooled[rows] = backend.get(backend.xp.concatenate([weights @ outputs[block] for block in blocks], 1))
        if score:
            lines, columns = np.nonzero(in_reply)
            targets = np.concatenate([replies[row] for row in rows])
            scored = _logprobs(backend, outputs[last][backend.put(lines), backend.put(columns - 1)], targets)
            for row, values in zip(rows, np.split(scored, counts.cumsum()[:-1]), strict=True):
                logprobs[row] = values
    return [Reading(*fields) for fields in zip(pooled, logprobs, strict=True)]


def _logprobs(backend: Backend, x: Array, targets: np.ndarray) -> np.ndarray:
    xp, size = backend.xp, max(128, _MOST_LOGITS // backend.architecture.vocab_size)
    parts = []
    for start in range(0, len(targets), size):
        wanted = targets[start : start + size]
        scores = backend.unembed(x[start : start + size])
        chosen = scores[backend.put(np.arange(len(wanted))), backend.put(wanted)]
        totals = [xp.logsumexp(backend.cast(scores[group], xp.float32), -1) for group in row_groups(backend, scores)]
        parts.append(backend.get(chosen - xp.concatenate(totals)))
    return np.concatenate(parts)
