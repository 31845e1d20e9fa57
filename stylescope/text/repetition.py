"""How far a text repeats itself."""

from collections.abc import Hashable, Sequence

import numpy as np

_WINDOW = 48  # tokens or words
_LOOP = 0.9


def repetition(items: Sequence[Hashable]) -> float:
    """In the most repetitive stretch, the share of tokens or words that end a run of three which has come before."""
    first_at: dict[tuple[Hashable, ...], int] = {}
    repeats = [first_at.setdefault(tuple(items[at : at + 3]), at) < at for at in range(len(items) - 2)]
    window = min(_WINDOW, len(repeats))
    return float(np.convolve(repeats, np.ones(window), "valid").max() / window) if repeats else 0.0


def loops(text: str) -> bool:
    """Whether it says the same again and again. A list whose items differ only in their numbers does."""
    words = [word for word in text.split() if not word[0].isdigit()]
    return repetition(words if len(text) < 20 * len(words) else [text[at : at + 5] for at in range(len(text))]) >= _LOOP
