"""Read given replies: pool their residuals, score their tokens, or average the model's expectations along them."""

from collections.abc import Iterator, Sequence

import numpy as np

from stylescope.engine.backend import Array, Backend
from stylescope.engine.prefill import Prefill
from stylescope.engine.requests import TOP_TOKENS, Prediction, Reading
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
            x = outputs[last][backend.put(lines), backend.put(columns - 1)]
            scored = _predict(backend, x, targets[:, None]).logprobs[:, 0]
            for row, values in zip(rows, np.split(scored, counts.cumsum()[:-1]), strict=True):
                logprobs[row] = values
    return [Reading(*fields) for fields in zip(pooled, logprobs, strict=True)]


def predict_wave(
    prefill: Prefill, prompts: Sequence[list[int]], replies: Sequence[list[int]], among: Sequence[np.ndarray] | None
) -> list[Prediction]:
    backend, last = prefill.backend, prefill.backend.n_blocks - 1
    found: dict[int, Prediction] = {}
    for rows, in_reply, outputs in _batches(prefill, prompts, replies, [last]):
        lines, columns = np.nonzero(in_reply)
        ids = None if among is None else np.concatenate([among[row] for row in rows])
        whole = _predict(backend, outputs[last][backend.put(lines), backend.put(columns - 1)], ids)
        found |= {row: Prediction(*(part[lines == line] for part in whole)) for line, row in enumerate(rows)}
    return [found[row] for row in range(len(prompts))]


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


def log_probabilities(backend: Backend, logits: Array, ids: Array) -> Array:
    """From logits [N, V], those of the tokens `ids` [N, listed]."""
    xp, groups = backend.xp, [slice(None)] if backend.differentiating else row_groups(backend, logits)
    totals = xp.concatenate([xp.logsumexp(backend.cast(logits[group], xp.float32), -1) for group in groups])
    return logits[backend.put(np.arange(len(logits))[:, None]), ids] - totals[:, None]


def likeliest(backend: Backend, logits: Array) -> Prediction:
    ids = backend.largest(logits, TOP_TOKENS)
    return Prediction(backend.get(ids), backend.get(log_probabilities(backend, logits, ids)))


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


def _predict(backend: Backend, x: Array, ids: np.ndarray | None) -> Prediction:
    parts = [
        likeliest(backend, logits)
        if ids is None
        else Prediction(ids[some], backend.get(log_probabilities(backend, logits, backend.put(ids[some]))))
        for some, logits in _logits(backend, x)
    ]
    return Prediction(*map(np.concatenate, zip(*parts, strict=True)))
