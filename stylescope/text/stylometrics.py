"""The stylometrics of one text, read as Markdown. Every figure is about its prose: code blocks do not count."""

import math
from dataclasses import dataclass

from stylescope.errors import StylescopeError
from stylescope.text.markdown import read_markdown
from stylescope.text.prose import count_commas, count_sentences, find_words, is_other_script, normalised
from stylescope.text.slop import PARTS, find_slop
from stylescope.text.syllables import count_syllables

_CONTEXT = 40  # characters on each side of a hit


@dataclass(frozen=True)
class Metric:
    key: str
    label: str  # for a title or a column
    unit: str  # for an axis
    decimals: int


METRICS = (
    Metric("flesch", "Flesch reading ease", "points, higher is easier", 1),
    Metric("syllables_per_word", "Syllables per word", "syllables", 2),
    Metric("chars_per_word", "Characters per word", "characters", 2),
    Metric("polysyllable_share", "Words of 3+ syllables", "share of words", 3),
    Metric("commas_per_100_words", "Commas per 100 words", "commas", 1),
    Metric("guiraud", "Guiraud's index", "distinct words / √words", 2),
    Metric("slop", "Slop per 100 words", "stock phrases and the like", 1),
    Metric("words", "Word count", "words", 0),
    Metric("sentences", "Sentence count", "sentences", 0),
)
# They add up to "slop". A sweep compares only the total.
SLOP_PARTS = tuple(Metric(f"slop_{part}", name, "hits per 100 words", 1) for part, name in PARTS.items())


def measure(text: str) -> dict[str, float | None]:
    """Each of `METRICS` and `SLOP_PARTS` by its key; None where it is undefined.

    With no prose, the two counts are 0 and the rest are None. English-only scores are None for another script.
    """
    if not isinstance(text, str):
        raise StylescopeError(f"measure takes one string, not a {type(text).__name__}; call it once for each text")
    units = read_markdown(normalised(text)).units
    prose = "\n".join(units)
    words = find_words(prose.lower())
    values: dict[str, float | None] = dict.fromkeys(metric.key for metric in METRICS + SLOP_PARTS)
    if not words:
        return values | {"words": 0, "sentences": 0}
    distinct, n_words, n_sentences = set(words), len(words), max(1, count_sentences(units))
    values.update(
        chars_per_word=len("".join(words)) / n_words,
        commas_per_100_words=100 * count_commas(prose) / n_words,
        guiraud=len(distinct) / math.sqrt(n_words),
        words=n_words,
        sentences=n_sentences,
    )
    if not is_other_script(prose):
        syllables = list(map(count_syllables, words))
        per_word = sum(syllables) / n_words
        values.update(
            flesch=206.835 - 1.015 * n_words / n_sentences - 84.6 * per_word,
            syllables_per_word=per_word,
            polysyllable_share=(n_words - syllables.count(1) - syllables.count(2)) / n_words,
        )
        parts = [hit.part for hit in find_slop(prose, distinct)]
        values.update({f"slop_{part}": 100 * parts.count(part) / n_words for part in PARTS})
        values["slop"] = 100 * len(parts) / n_words
    return values


def slop_hits(text: str) -> list[dict[str, str]]:
    """What `measure` counts as slop: each hit's `part` and `text`, with some of the prose `before` and `after` it."""
    prose = "\n".join(read_markdown(normalised(text)).units)
    hits = [] if is_other_script(prose) else find_slop(prose, set(find_words(prose.lower())))
    return [
        {
            "part": part,
            "before": _whole_words(prose[max(0, start - _CONTEXT) : start][::-1])[::-1],
            "text": prose[start:end],
            "after": _whole_words(prose[end : end + _CONTEXT]),
        }
        for start, end, part in hits
    ]


def _whole_words(context: str) -> str:
    """Up to the end of its line, or else of its last whole word."""
    line = context.partition("\n")[0]
    return line if len(line) < _CONTEXT else line.rpartition(" ")[0] + "…"
