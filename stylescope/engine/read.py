"""Read given replies: pool their residuals, score their tokens, or average the model's expectations along them."""

from collections.abc import Iterator, Sequence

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
    for rows, in_reply, outputs in _batches(prefill, prompts, replies, [*blocks, last] if score else blocks):
        counts = in_reply.sum(1)
        if blocks:
            weights = backend.put((in_reply / counts[:, None]).astype(np.float32)[:, None])
            pooled[rows] = backend.get(backend.xp.concatenate([weights @ outputs[block] for block in blocks], 1))
        if score:
            lines, columns = np.nonzero(in_reply)
            targets = np.concatenate([replies[row] for row in rows])
            scored = _logprobs(backend, outputs[last][backend.put(lines), backend.put(columns - 1)], targets)
            for row, values in zip(rows, np.split(scored, counts.cumsum()[:-1]), strict=True):
                logprobs[row] = values
    return [Reading(*fields) for fields in zip(pooled, logprobs, strict=True)]


def expect_wave(
    prefill: Prefill, prompts: Sequence[list[int]], replies: Sequence[list[int]], first_weight: float
) -> list[np.ndarray]:
    """For each reply, the mean [V] of the distributions that its tokens were drawn from."""
    backend, last, xp = prefill.backend, prefill.backend.n_blocks - 1, prefill.backend.xp
    means = np.zeros((len(prompts), backend.architecture.vocab_size), np.float32)
    for rows, in_reply, outputs in _batches(prefill, prompts, replies, [last]):
        lines, columns = np.nonzero(in_reply)
        weights = np.where(in_reply[lines, columns - 1], 1, first_weight) * (lines == np.arange(len(rows))[:, None])
        weights = backend.put((weights / weights.sum(1, keepdims=True)).astype(np.float32))  # [rows, tokens]
        total = 0
        for some, logits in _logits(backend, outputs[last][backend.put(lines), backend.put(columns - 1)]):
            for group in row_groups(backend, logits):
                total = total + weights[:, some][:, group] @ xp.softmax(backend.cast(logits[group], xp.float32), -1)
            backend.launch([total])
        means[rows] = backend.get(total)
    return list(means)


def _batches(
    prefill: Prefill, prompts: Sequence[list[int]], replies: Sequence[list[int]], blocks: Sequence[int]
) -> Iterator[tuple[list[int], np.ndarray, dict[int, Array]]]:
    """Each batch's rows, where their replies are [B, L], and the outputs [B, L, D] of `blocks`."""
    sequences = [prompt + reply for prompt, reply in zip(prompts, replies, strict=True)]
    # The last prompt token stays in the leaf, since it predicts the reply's first.
    for batch, cache in prefill.leaves(sequences, [max(len(prompt) - 1, 0) for prompt in prompts]):
        rows = [segment.row for segment in batch]
        counts = np.array([len(replies[row]) for row in rows])[:, None]
        to_end = np.array([len(segment.tokens) for segment in batch])[:, None] - np.arange(len(batch[0].tokens))
        yield rows, (to_end > 0) & (to_end <= counts), prefill.feed(batch, cache, blocks)


def _logits(backend: Backend, x: Array) -> Iterator[tuple[slice, Array]]:
    size = max(128, _MOST_LOGITS // backend.architecture.vocab_size)
    for start in range(0, len(x), size):
        yield slice(start, start + size), backend.unembed(x[start : start + size])


def _logprobs(backend: Backend, x: Array, targets: np.ndarray) -> np.ndarray:
    xp, parts = backend.xp, []
    for some, scores in _logits(backend, x):
        wanted = targets[some]
        chosen = scores[backend.put(np.arange(len(wanted))), backend.put(wanted)]
        totals = [xp.logsumexp(backend.cast(scores[group], xp.float32), -1) for group in row_groups(backend, scores)]
        parts.append(backend.get(chosen - xp.concatenate(totals)))
    return np.concatenate(parts)
