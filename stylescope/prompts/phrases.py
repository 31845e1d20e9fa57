"""The words and phrases that a wording makes more and less common, and the ways in which it can derail a model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

import numpy as np
import regex

from stylescope.text.repetition import loops

_WORD = regex.compile(r"\p{L}[\p{L}\p{M}'’]*|[!?\p{Extended_Pictographic}]|(?<=^[ \t]*)[-*•#](?=[ #])", regex.MULTILINE)
_EMOJI = regex.compile(r"(?![©®™])\p{Extended_Pictographic}")  # all count as one word
_SHOWN = 6
_FEWEST_TASKS = 3  # that a phrase must turn up on, or it is only one task's subject
_LEAST_Z, _LEAST_MOVED = 2.5, 2  # standard errors, and replies
_HABIT, _HABIT_RATIO = 1 / 3, 4  # a phrase gained on this share of the tasks, and this many times as common
_DERAILED = 1 / 3  # of the replies, beyond the controls' share
_ECHOING = 1 / 6


@dataclass(frozen=True)
class Phrases:
    more: list[str] = field(default_factory=list)
    less: list[str] = field(default_factory=list)
    habits: dict[str, int] = field(default_factory=dict)  # new in so many replies that they are a finding


@lru_cache(2048)  # the controls' replies are read again for each wording
def phrases_in(text: str) -> set[str]:
    """Its words and marks, and its runs of two and three words."""
    words = _words(text)
    runs = (words[at : at + size] for size in (2, 3) for at in range(len(words) - size + 1))
    return {*words, *(" ".join(run) for run in runs if all(word[0].isalpha() for word in run))}


def changed_phrases(own: Sequence[str], others: Sequence[Sequence[str]], echoes: str = "") -> Phrases:
    """From a reply to each task, and each other wording's. Words from `echoes` make no habit.

    A phrase is counted once a reply. Both its count and its share of all phrases must move, since a change in length
    alone moves one of them.
    """
    mine = Counter(phrase for reply in own for phrase in phrases_in(reply))
    theirs = Counter(phrase for replies in others for reply in replies for phrase in phrases_in(reply))
    if not mine or not theirs:
        return Phrases()
    share = mine.total() / (mine.total() + theirs.total())

    def lean(phrase: str) -> float:
        count = mine[phrase] + theirs[phrase]
        by_share = (mine[phrase] - share * count) / np.sqrt(share * (1 - share) * count)
        gained = mine[phrase] - theirs[phrase] / len(others)
        return by_share if gained * np.sign(by_share) >= _LEAST_MOVED else 0

    more = [phrase for phrase in mine if mine[phrase] >= _FEWEST_TASKS and lean(phrase) >= _LEAST_Z]
    less = [p for p in theirs if theirs[p] >= _FEWEST_TASKS * len(others) and lean(p) <= -_LEAST_Z / 1.5]
    more, less = (_distinct(sorted(side, key=lambda p: (-abs(lean(p)), -len(p), p))) for side in (more, less))
    habits = {
        phrase: mine[phrase]
        for phrase in more
        if mine[phrase] - theirs[phrase] / len(others) >= _HABIT * len(own)
        and mine[phrase] / mine.total() >= _HABIT_RATIO * theirs[phrase] / theirs.total()
        and not set(phrase.split()) & set(_words(echoes))
    }
    return Phrases(more, less, habits)


def broken(own: Sequence[str], others: Sequence[Sequence[str]]) -> tuple[str, str] | None:
    """Whether the model stopped answering or loops: the name of that, and what the replies show."""
    looping = sum(map(loops, own))
    if looping - np.mean([sum(map(loops, replies)) for replies in others]) >= _DERAILED * len(own):
        return "loops", f"the model repeats itself endlessly in {looping} of {len(own)} replies"
    answers = [" ".join(replies).casefold() for replies in zip(*others, strict=True)]
    repeats = Counter(reply.strip() for reply in own)
    # The same "Yes." to three questions is an answer, if it is what the model says anyway.
    stock = [
        reply.strip()
        for reply, answer in zip(own, answers, strict=True)
        if not reply.strip()
        or (repeats[reply.strip()] >= _FEWEST_TASKS and " ".join(_words(reply)) not in " ".join(_words(answer)))
    ]
    if len(stock) >= _DERAILED * len(own):
        [(reply, count)] = Counter(stock).most_common(1)
        what = f"only “{' '.join(reply.split())[:60]}”" if reply else "empty"
        return "stops_answering", f"the model stops answering: {count} of {len(own)} replies are {what}"
    return None


def echoes(wording: str, tasks: Sequence[str], own: Sequence[str], others: Sequence[Sequence[str]]) -> int:
    """How many replies take up two of the wording's longer words in a row, if that is more than a few; else 0."""
    said = _pairs(wording)
    count = sum(
        bool(said & _pairs(reply) - _pairs(" ".join([task, *usual])))
        for task, reply, *usual in zip(tasks, own, *others, strict=True)
    )
    return count if count >= max(_FEWEST_TASKS, _ECHOING * len(own)) else 0


def _words(text: str) -> list[str]:
    return ["(emoji)" if _EMOJI.match(word) else word for word in _WORD.findall(text.casefold())]


def _pairs(text: str) -> set[tuple[str, str]]:
    return set(pairwise(word for word in _words(text) if len(word) > 3))


def _distinct(ranked: list[str]) -> list[str]:
    """The best few that share no word."""
    kept: list[str] = []
    for phrase in ranked:
        if len(kept) < _SHOWN and not set(phrase.split()) & set(" ".join(kept).split()):
            kept.append(phrase)
    return kept
