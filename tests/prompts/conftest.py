import re
import zlib
from types import SimpleNamespace

import numpy as np
import pytest

HIDDEN = 64
LETTERS = list("bcdfghjklmnpqrstvw")


def noise(text, size):
    """About `size` long, and the same for the same text."""
    return np.random.default_rng(zlib.crc32(text.encode())).normal(size=HIDDEN) * size / HIDDEN**0.5


class PlantedModel:
    """Stands in for a model, with effects that a wording spells out.

    "x3" pushes 3 along the axis x, and "y-2" pushes -2 along y. At block 0 every push is along +x. A wording with
    "fragile" has no effect on a task with "sum". "short" and "long" set the length of the reply, and "hard" its words.
    "mute", "loop" and "echo" derail it, and "ahoy" opens a reply with "matey" unless "never" is there too. A prompt is
    one token, and a reply's tokens are its words. "sloppy" adds stock words.
    """

    n_blocks, hidden_size, vocab_size, context_length = 4, HIDDEN, HIDDEN, 10_000
    name, identity = "planted", {"model": "planted"}
    chat = SimpleNamespace(
        prompts=lambda texts: [[text] for text in texts],
        replies=lambda texts: [text.split() for text in texts],
        decode=" ".join,
        shown=str,
        end_of_turn="",
    )

    def generate(self, requests, max_new_tokens, capture=False):
        return [self._reply(request.prompt[0], len(request.prompt) - 1, max_new_tokens) for request in requests]

    def expect(self, prompts, replies, first_weight):
        return np.array([(30 + self._states(prompt)[-1]) ** 2 for [prompt] in prompts])

    def _states(self, prompt):
        wording, _, task = prompt.rpartition("\n\n")
        push = np.zeros(HIDDEN)
        if not ("fragile" in wording and "sum" in task):
            for axis, size in set(re.findall(r"\b([xyz])(-?\d+)", wording)):
                push["xyz".index(axis)] += int(size)
        early = np.eye(HIDDEN)[0] * np.linalg.norm(push)
        return noise(task, 20) + noise(wording, 0.5) + noise(prompt, 1) + np.stack([early, push, push, push])

    def _reply(self, prompt, begun, cap):
        wording = prompt.rpartition("\n\n")[0]
        asks, rng = set(wording.replace(".", "").split()), np.random.default_rng(zlib.crc32(prompt.encode()))
        length = rng.integers(7) + (5 if "short" in asks else 99 if "long" in asks else 15)
        words = ["".join(letters) + "ationality" * ("hard" in asks) for letters in rng.choice(LETTERS, (length, 3))]
        words[0] = "matey" if "ahoy" in asks and "never" not in asks else words[0]
        words[1:3] = ["delve", "tapestry"] if "sloppy" in asks else words[1:3]
        derailed = {"mute": ["DONE"], "loop": ["and", "so", "on", "again"] * 40, "echo": wording.split() + words[3:]}
        words = next((own for key, own in derailed.items() if key in asks), words)[begun:]
        return SimpleNamespace(
            residuals=self._states(prompt),
            text=" ".join(words[:cap]),
            token_ids=words[:cap],
            truncated=len(words) > cap,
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
