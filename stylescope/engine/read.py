"""Read given replies: pool their residuals, and score their tokens."""

from collections.abc import Sequence

import numpy as np

from stylescope.engine.backend import Array, Backend
from stylescope.engine.prefill import Prefill, logits
from stylescope.engine.requests import Reading
from stylescope.engine.sampling import row_groups

_MOST_LOGITS = 2**23  # held at once


def read_wave(
    prefill: Prefill, prompts: Sequence[list[int]], replies: Sequence[list[int]], blocks: Sequence[int], score: bool
) -> list[Reading]:
    backend = prefill.backend
    pooled = np.empty((len(prompts), len(blocks), backend.architecture.config.hidden_size), np.float32)
    logprobs = [np.empty(0, np.float32)] * len(prompts)
    sequences = [prompt + reply for prompt, reply in zip(prompts, replies, strict=True)]
    # The last prompt token stays in the leaf, since it predicts the reply's first.
    for batch, outputs in prefill.run(sequences, [max(len(prompt) - 1, 0) for prompt in prompts]):
        rows = [segment.row for segment in batch]
        counts = np.array([len(replies[row]) for row in rows])[:, None]
        to_end = np.array([len(segment.tokens) for segment in batch])[:, None] - np.arange(len(batch[0].tokens))
        in_reply = (to_end > 0) & (to_end <= counts)  # [B, L]
        weights = backend.put((in_reply / counts).astype(np.float32)[:, None])
        means = {}
        for block, x in outputs:
            if block in blocks:
                means[block] = (weights @ x)[:, 0]
        if blocks:
            pooled[rows] = backend.get(backend.xp.stack([means[block] for block in blocks], 1))
        if score:
            lines, columns = np.nonzero(in_reply)
            targets = np.concatenate([replies[row] for row in rows])
            scored = _logprobs(backend, x[backend.put(lines), backend.put(columns - 1)], targets)
            for row, values in zip(rows, np.split(scored, counts.cumsum()[:-1]), strict=True):
                logprobs[row] = values
    return [Reading(*fields) for fields in zip(pooled, logprobs, strict=True)]


def _logprobs(backend: Backend, x: Array, targets: np.ndarray) -> np.ndarray:
    xp, size = backend.xp, max(128, _MOST_LOGITS // backend.architecture.config.vocab_size)
    parts = []
    for start in range(0, len(targets), size):
        wanted = targets[start : start + size]
        scores = logits(backend, x[start : start + size], backend.dtype)
        chosen = scores[backend.put(np.arange(len(wanted))), backend.put(wanted)]
        totals = [xp.logsumexp(backend.cast(scores[group], xp.float32), -1) for group in row_groups(backend, scores)]
        parts.append(backend.get(chosen - xp.concatenate(totals)))
    return np.concatenate(parts)
