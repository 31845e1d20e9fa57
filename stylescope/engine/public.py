"""The engine for Python users: chats in; states, tokens and text out."""

from collections import Counter
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stylescope.engine.chat import Prompt
from stylescope.engine.model import Model
from stylescope.engine.requests import Reply, Request, random_stream
from stylescope.engine.spelling import Speller
from stylescope.errors import StylescopeError

_LOGIT_ROWS = 256  # unembedded at a time


class Steering(Protocol):
    """Such as a `Slider`."""

    def vectors_for(self, model: Model) -> np.ndarray: ...


@dataclass(eq=False)
class States:
    """A model's state at the last token of each prompt."""

    residuals: NDArray[np.float32] = field(repr=False)  # [prompts, blocks, hidden]
    _model: Model
    _prompts: Sequence[Prompt] = field(repr=False)

    @cached_property
    def logits(self) -> NDArray[np.float32]:
        """[prompts, vocabulary], for the reply's first token. They are large, so they are made when first read."""
        logits = np.empty((len(self.residuals), self._model.vocab_size), np.float32)
        for start in range(0, len(logits), _LOGIT_ROWS):
            logits[start : start + _LOGIT_ROWS] = self._model.unembed(self.residuals[start : start + _LOGIT_ROWS, -1])
        return logits

    @property
    def prompts(self) -> list[str]:
        """Each prompt as the model saw it, with whatever its chat template adds."""
        return [self._model.chat.shown(prompt) for prompt in self._prompts]


def capture(model: Model, prompts: Prompt | Sequence[Prompt]) -> States:
    """Every block's output at each prompt's last token. A prompt is a text, or a list of messages."""
    listed = _listed(prompts)
    replies = model.generate([Request(ids) for ids in model.chat.prompts(listed)], 0, capture=True)
    residuals = np.array([reply.residuals for reply in replies], np.float32)
    return States(residuals.reshape(-1, model.n_blocks, model.hidden_size), model, listed)


def lens(model: Model, residuals: ArrayLike, count: int = 5) -> list[list[str]]:
    """The `count` tokens that each of the residuals [blocks, hidden] would make likeliest if it were the last."""
    residuals = np.atleast_2d(np.asarray(residuals, np.float32))
    if residuals.shape[1:] != (model.hidden_size,) or count < 1:
        raise StylescopeError(
            f"the lens takes residuals [blocks, {model.hidden_size}] and a count of 1 or more, "
            f"not {list(residuals.shape)} and {count}; pass one prompt's, such as states.residuals[0]"
        )
    return model.top_tokens(residuals, count)


def generate(
    model: Model,
    prompts: Prompt | Sequence[Prompt],
    max_new_tokens: int = 128,
    temperature: float = 0.0,
    top_p: float = 1.0,
    seed: int = 0,
    slider: Steering | None = None,
) -> list[Reply]:
    """A reply to each prompt, with `text`, `token_ids` and `truncated`. Greedy, unless `temperature` is above 0."""
    return model.generate(requests_for(model, _listed(prompts), seed, slider), max_new_tokens, temperature, top_p)


def stream(
    model: Model,
    prompt: Prompt,
    max_new_tokens: int = 128,
    temperature: float = 0.0,
    top_p: float = 1.0,
    seed: int = 0,
    slider: Steering | None = None,
) -> Generator[str]:
    """One reply's text, in pieces as it comes. Nothing more is computed once you stop reading, or call `close()`."""
    [request] = requests_for(model, [prompt], seed, slider)
    return _pieces(model, model.stream(request, max_new_tokens, temperature, top_p))


def _pieces(model: Model, tokens: Generator[int]) -> Generator[str]:
    speller = Speller(model.chat)
    with closing(tokens):
        yield from filter(None, map(speller.add, tokens))
    yield from filter(None, [speller.rest()])


def _listed(prompts: Prompt | Sequence[Prompt]) -> list[Prompt]:
    """A text, or a list of messages, is one prompt."""
    items: list = [prompts] if isinstance(prompts, str | Mapping) else list(prompts)
    return [items] if items and isinstance(items[0], Mapping) else items


def requests_for(model: Model, prompts: Sequence[Prompt], seed: int, slider: Steering | None) -> list[Request]:
    """A sample depends on its seed and its prompt alone; a prompt that is repeated gets another each time."""
    if seed < 0:
        raise StylescopeError(f"the seed is {seed}; use 0 or more")
    repeats: Counter[tuple[int, ...]] = Counter()
    requests, vectors = [], None if slider is None else slider.vectors_for(model)
    for ids in model.chat.prompts(prompts):
        requests.append(Request(ids, random_stream(seed, *ids, repeats[tuple(ids)]), vectors=vectors))
        repeats[tuple(ids)] += 1
    return requests
