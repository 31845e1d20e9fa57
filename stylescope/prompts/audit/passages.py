"""The part of a long reply that is read under every prompt: its opening, its ending, and the sentences between that
owe most to the system prompt. Style shows soon, some rules are about the end, and others about one fact."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

OPENING, _MIDDLE, _ENDING = 20, 28, 16  # tokens
MOST_READ = OPENING + _MIDDLE + _ENDING
_USUAL_SURPRISE = 2.0  # nats; a token that the model would have written anyway has less


def places_to_read(texts: Sequence[str], surprise: np.ndarray, ended: bool) -> list[int]:
    """From each token's text, and how surprising it is with no system prompt. Cuts go between sentences if they can."""
    count = len(texts)
    if count <= MOST_READ:
        return list(range(count))
    breaks = [at for at in range(1, count) if texts[at - 1].endswith((".", "!", "?", "\n")) and texts[at].strip()]
    start = max((at for at in breaks if OPENING // 2 <= at <= OPENING), default=OPENING)
    end = next((at for at in breaks if at >= count - _ENDING), count - _ENDING) if ended else count
    sentences = pairwise([start, *(at for at in breaks if start < at < end), end])
    pieces = [range(at, min(at + _MIDDLE, last)) for first, last in sentences for at in range(first, last, _MIDDLE)]
    excess = (surprise - _USUAL_SURPRISE).clip(0)
    places = [*range(start), *range(end, count)]
    for piece in sorted(pieces, key=lambda piece: -excess[piece].sum()):
        if len(places) + len(piece) <= MOST_READ:
            places += piece
    return sorted(places)
