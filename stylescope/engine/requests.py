"""What goes into the engine and what comes out."""

from dataclasses import dataclass, field

import numpy as np

from stylescope.store import content_key


@dataclass(frozen=True, eq=False)
class Request:
    prompt: list[int]
    seed: tuple[int, ...] = ()  # names the row's own random stream; by default, its place in the call does
    push: np.ndarray | None = None  # [hidden], added at the last prompt token and at every generated one


@dataclass(eq=False)
class Reply:
    token_ids: list[int]  # without the end marker
    text: str
    truncated: bool
    residuals: np.ndarray | None = field(repr=False)  # [blocks, hidden] at the last prompt token
    pooled: np.ndarray | None = field(repr=False)  # [hidden], the mean over the reply's tokens, if it has any


@dataclass(eq=False)
class Reading:
    pooled: np.ndarray  # [blocks asked for, hidden], means over the reply's tokens
    logprobs: np.ndarray  # [reply tokens]; empty unless scored


def random_stream(seed: int, *names: str | int) -> tuple[int, int]:
    """The `seed` of one request, which depends on these and on nothing else in the batch."""
    return seed, int(content_key(*names)[:15], 16)
