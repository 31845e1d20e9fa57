"""The stylometrics of one text, read as Markdown. Every figure is about its prose: code blocks do not count."""

import math
from dataclasses import dataclass

from stylescope.errors import StylescopeError
from stylescope.text.markdown import read_markdown
from stylescope.text.prose import count_commas, count_sentences, find_words, is_other_script, normalised
from stylescope.text.syllables import count_syllables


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
    Metric("words", "Word count", "words", 0),
    Metric("sentences", "Sentence count", "sentences", 0),
)


def measure(text: str) -> dict[str, float | None]:
    """Each of `METRICS` by its key; None where it is undefined.

    With no prose, the two counts are 0 and the rest are None. English-only scores are None for another script.
    """
    if not isinstance(text, str):
        raise StylescopeError(f"measure takes one string, not a {type(text).__name__}; call it once for each text")
    units = read_markdown(normalised(text)).units
    prose = "\n".join(units)
    words = find_words(prose.lower())
    values: dict[str, float | None] = dict.fromkeys(metric.key for metric in METRICS)
    if not words:
        return values | {"words": 0, "sentences": 0}
    n_words, n_sentences = len(words), max(1, count_sentences(units))
    values.update(
        chars_per_word=len("".join(words)) / n_words,
        commas_per_100_words=100 * count_commas(prose) / n_words,
        guiraud=len(set(words)) / math.sqrt(n_words),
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
    return values
