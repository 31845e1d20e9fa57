"""What goes into the engine and what comes out."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from stylescope.store import content_key

TOP_TOKENS = 64  # that a prediction lists
_LEAST_REST = 1e-6  # about what float32 can tell from 0, beside 1


@dataclass(frozen=True, eq=False)
class Request:
    prompt: list[int]
    seed: tuple[int, ...] = ()  # names the row's own random stream; by default, its place in the call does
    push: np.ndarray | None = None  # [hidden], added at the last prompt token and at every generated one
    vectors: np.ndarray | None = None  # [blocks, hidden], added to each block's output at every token


class Prediction(NamedTuple):
    """What a model expects at each token of a reply. Both are [reply tokens, listed tokens]."""

    ids: np.ndarray
    logprobs: np.ndarray

    @classmethod
    def certain_of(cls, reply: list[int]) -> Prediction:
        return cls(np.array(reply)[:, None], np.zeros((len(reply), 1), np.float32))


def with_rest(logprobs: Any, xp: Any = np) -> Any:
    """[..., listed] -> [..., listed + 1]: all the tokens that are not listed count as one more."""
    rest = xp.clip(1 - xp.exp(logprobs).sum(-1), _LEAST_REST, 1)
    return xp.concatenate([logprobs, xp.log(rest)[..., None]], -1)


def divergence(wanted: Any, found: Any, xp: Any = np) -> Any:
    """The KL divergence at each token, in nats, between log-probabilities [tokens, listed] of the same tokens."""
    wanted, found = with_rest(wanted, xp), with_rest(found, xp)
    return (xp.exp(wanted) * (wanted - found)).sum(-1)


@dataclass(eq=False)
class Reply:
    token_ids: list[int]  # without the end marker
    text: str
    truncated: bool
    residuals: np.ndarray | None = field(repr=False)  # [blocks, hidden] at the last prompt token
    pooled: np.ndarray | None = field(repr=False)  # [hidden], the mean over the reply's tokens, if it has any
    prediction: Prediction | None = field(default=None, repr=False)  # for each token, and for the end marker


@dataclass(eq=False)
class Reading:
    pooled: np.ndarray  # [blocks asked for, hidden], means over the reply's tokens
    logprobs: np.ndarray  # [reply tokens]; empty unless scored


def random_stream(seed: int, *names: str | int) -> tuple[int, int]:
    """The `seed` of one request, which depends on these and on nothing else in the batch."""
    return seed, int(content_key(*names)[:15], 16)
