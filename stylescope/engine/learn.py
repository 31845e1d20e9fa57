"""How far a steered model is from given predictions, and the gradient of that. The model's weights stay as they are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stylescope.engine.backend import Array, Backend, Precise
from stylescope.engine.prefill import padded
from stylescope.engine.read import log_probabilities
from stylescope.engine.requests import Prediction, divergence


@dataclass(frozen=True, eq=False)
class Lesson:
    """What the model should predict along `reply`, after `prompt`, once it is steered."""

    prompt: list[int]
    reply: list[int]
    wanted: Prediction

    def __len__(self) -> int:
        return len(self.prompt) + len(self.reply)


def gradient(backend: Backend, lessons: Sequence[Lesson], vectors: np.ndarray, precise: Precise) -> np.ndarray:
    """Of the divergence, summed over the replies' tokens, with respect to `vectors` [blocks, D]."""
    tokens = backend.put(padded([lesson.prompt + lesson.reply[:-1] for lesson in lessons]))
    lines = np.repeat(np.arange(len(lessons)), [len(lesson.reply) for lesson in lessons])
    columns = np.concatenate([np.arange(len(lesson.prompt), len(lesson)) - 1 for lesson in lessons])
    ids, wanted = (backend.put(np.concatenate(part)) for part in zip(*(one.wanted for one in lessons), strict=True))

    def loss(vectors: Array) -> Array:
        output = None

        def tap(block: int, x: Array) -> Array:
            nonlocal output
            output = x + vectors[block] if block else x  # llama.cpp cannot steer block 0
            return output

        backend.feed(tokens, None, tap, None, precise)
        assert output is not None
        logits = backend.unembed(output[backend.put(lines), backend.put(columns)], precise)
        return divergence(wanted, log_probabilities(backend, logits, ids), backend.xp).sum()

    return backend.gradient(loss, vectors)
