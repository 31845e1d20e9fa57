"""Word mixes: what a wording does along whole replies, at the price of one pass with no decoding.

A *word mix* is the model's next-token distribution, averaged along the reply that it gave with no wording. Read under
a wording, it says which words that wording makes more and less likely. Its square root is kept, so that the distance
between two is Hellinger's, in which rare words count too.
"""

from collections.abc import Iterator

import numpy as np

from stylescope.prompts.design import large_categories
from stylescope.prompts.gram import Gram, products
from stylescope.prompts.placebo import category_share
from stylescope.prompts.saved import Captures
from stylescope.records import Interval
from stylescope.store import Batch, content_key
lazy from stylescope.engine.model import Model

MIX_SIZE = 8192
_MIXES = "word-mixes"
_FIRST_TOKEN_WEIGHT = 0.25  # any added text shakes a reply's first token, which says little about the rest
_READ_AT_ONCE = 128


class Mixes:
    """Every condition's word mix on the tasks with replies or, where there are none, its first token on all."""

    def __init__(self, captures: Captures) -> None:
        self.captures, design = captures, captures.design
        self.tasks = captures.reply_tasks or list(range(len(design.tasks)))
        styles = range(len(design.styles))
        cap = captures.cap if captures.reply_tasks else 0
        # The plain reply follows from the task and the cap, so they stand for it.
        self.keys = np.array(
            [[content_key(design.prompt(task, s), design.prompt(task, 0), cap) for s in styles] for task in self.tasks]
        )

    def missing_bytes(self) -> int:
        return sum(key not in self.captures.run.rows(_MIXES) for key in self.keys.flat) * MIX_SIZE * 4

    def fill(self, model: Model) -> None:
        design, saved = self.captures.design, self.captures.replies()
        # Style by style, so that the prompts of a batch share their first tokens.
        place_of = {key: (self.tasks[row], style) for (style, row), key in np.ndenumerate(self.keys.T)}

        def read(keys: list[str]) -> Batch:
            prompts = model.chat.prompts([design.prompt(*place_of[key]) for key in keys])
            plain = [saved.get((place_of[key][0], 0), {"text": "", "truncated": False}) for key in keys]
            replies = [
                [*ids[: self.captures.cap], model.chat.end_of_turn][: model.context_length - len(prompt) or 1]
                for prompt, ids in zip(prompts, model.chat.replies([reply["text"] for reply in plain]), strict=True)
            ]
            return [None] * len(keys), {"mix": _folded(np.sqrt(model.expect(prompts, replies, _FIRST_TOKEN_WEIGHT)))}

        self.captures.run.fill(_MIXES, [str(key) for key in place_of], read, _READ_AT_ONCE, "readings")

    def gram(self) -> Gram:
        """Of each mix less the plain one's, so that what a task's mixes share costs no precision."""
        total = sum((some - some[:, :1]).sum(0, dtype=np.float64) for some in self.by_task())
        shifts = (some - some[:, :1] for some in self.by_task())
        parts = [(products(some, some), products(some, np.asarray(total, np.float32))) for some in shifts]
        return Gram.from_products(*map(np.concatenate, zip(*parts, strict=True)))

    def category_shares(self, contrasts: np.ndarray) -> list[dict[str, Interval]]:
        """For each effect, given as weights [effects, styles]: its share on each category that is large enough."""
        design, weights = self.captures.design, contrasts.astype(np.float32)
        categories = large_categories([design.tasks[task] for task in self.tasks])
        if not categories:
            return [{} for _ in weights]
        members = np.array([np.isin(range(len(self.tasks)), rows) for rows in categories.values()], np.float32)
        members = np.vstack([np.ones_like(members[:1]), members])  # [all and each category, tasks]
        sums, done = np.zeros((len(weights), len(members), MIX_SIZE), np.float32), 0
        for some in self.by_task():
            sums += members[:, done : done + len(some)] @ (weights @ some).swapaxes(0, 1)
            done += len(some)
        effects = ((weights @ some).swapaxes(0, 1) for some in self.by_task())
        parts = [((each**2).sum(2), each @ sums.swapaxes(1, 2)) for each in effects]
        own, with_sums = (np.concatenate(part, 1).astype(float) for part in zip(*parts, strict=True))
        return [
            {
                name: category_share(own[effect], with_sums[effect, :, 0], with_sums[effect, :, place], rows)
                for place, (name, rows) in enumerate(categories.items(), 1)
            }
            for effect in range(len(weights))
        ]

    def by_task(self) -> Iterator[np.ndarray]:
        """[a few tasks, styles, MIX_SIZE] at a time."""
        keys = self.keys
        step = max(1, 4096 // keys.shape[1])
        for start in range(0, len(keys), step):
            some = keys[start : start + step]
            yield self.captures.run.rows(_MIXES).array("mix", some.flatten().tolist()).reshape(*some.shape, -1)


def _folded(vectors: np.ndarray) -> np.ndarray:
    """[N, vocabulary] -> [N, MIX_SIZE]. With random signs, what is folded together cancels in inner products."""
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), vectors.shape[1])
    padded = np.pad(vectors * signs, ((0, 0), (0, -vectors.shape[1] % MIX_SIZE)))
    return padded.reshape(len(vectors), -1, MIX_SIZE).sum(1)
