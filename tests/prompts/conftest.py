import re
import zlib
from types import SimpleNamespace

import numpy as np
import pytest

HIDDEN = 64


def noise(text, size):
    """About `size` long, and the same for the same text."""
    return np.random.default_rng(zlib.crc32(text.encode())).normal(size=HIDDEN) * size / HIDDEN**0.5


class PlantedModel:
    """Stands in for a model, with effects that a wording spells out.

    "x3" pushes 3 along the axis x, and "y-2" pushes -2 along y. At block 0 every push is along +x. A wording with
    "fragile" has no effect on a task with "sum". "short" and "long" set the length of the reply, and "hard" its words.
    """

    n_blocks, hidden_size, vocab_size = 4, HIDDEN, HIDDEN
    identity = {"model": "planted"}
    chat = SimpleNamespace(prompts=list)

    def generate(self, requests, max_new_tokens, capture):
        return [self._reply(request.prompt, max_new_tokens) for request in requests]

    def _reply(self, prompt, cap):
        wording, task = prompt.split("\n\n", 1) if "\n\n" in prompt else ("", prompt)
        push = np.zeros(HIDDEN)
        if not ("fragile" in wording and "sum" in task):
            for axis, size in set(re.findall(r"\b([xyz])(-?\d+)", wording)):
                push["xyz".index(axis)] += int(size)
        rest = noise(task, 20) + noise(wording, 0.5) + noise(prompt, 1)
        early = np.eye(HIDDEN)[0] * np.linalg.norm(push)
        length = zlib.crc32(prompt.encode()) % 7 + (3 if "short" in wording else 99 if "long" in wording else 15)
        word = "Incomprehensibility" if "hard" in wording else "Cat"
        return SimpleNamespace(
            residuals=rest + np.stack([early, push, push, push]),
            text=" ".join([word] * min(length, cap)),
            token_ids=[0] * min(length, cap),
            truncated=length > cap,
        )

    def unembed(self, residuals):
        return residuals.copy()

    def top_tokens(self, residuals, count):
        return [["xyz"[token] if token < 3 else "other" for token in np.argsort(-row)[:count]] for row in residuals]

    def batch_size(self, max_new_tokens):
        return 500

    def check_fits(self, prompts, max_new_tokens):
        """Every prompt fits."""


@pytest.fixture(scope="session")
def planted():
    return PlantedModel()


@pytest.fixture(scope="session")
def planted_tasks():
    return [{"text": f"{kind} {number}", "category": kind} for number in range(20) for kind in ("sum", "poem")]
