"""The words and marks that give a style away."""

import numpy as np
from scipy.stats import binom

from stylescope import stats
from stylescope.corpus.features import common_ngrams, counted_features
from stylescope.results import Table

_LEAST_GAP = 0.25  # between the shares of traces that hold a phrase
_MOST_PHRASES = 8  # of each style


def telltale_phrases(texts: list[str], styles: np.ndarray) -> Table:
    """For each style, phrases that far more of its traces hold than of the others, the widest gap first.

    Long traces hold more of everything, so the gap must also be wider than their length explains.
    """
    ngrams = [ngram for ngram in common_ngrams(texts) if "\n" not in ngram]
    holds = counted_features(texts, [1] * len(texts), ngrams)[:, 1:] > 0  # [traces, ngrams]
    table = []
    for style in np.unique(styles):
        own = styles == style
        share, others = holds[own].mean(0), stats.proportion_interval(holds[~own].sum(0), (~own).sum())
        times_as_many = max(1, stats.ratio(share.sum(), others.estimate.sum()))
        expected, at_most = (1 - (1 - rate) ** times_as_many for rate in (others.estimate, others.high))
        gaps = share - expected
        by_luck = binom.sf(holds[own].sum(0) - 1, own.sum(), at_most) * len(ngrams)
        clear = np.flatnonzero((gaps >= _LEAST_GAP) & (by_luck < stats.ALPHA)).tolist()
        kept: list[int] = []
        for column in sorted(clear, key=lambda column: (-gaps[column], -len(ngrams[column]))):
            if len(kept) < _MOST_PHRASES and not any(_overlap(ngrams[column], ngrams[other]) for other in kept):
                kept.append(column)
        table += [
            {
                "style": style,
                "phrase": _as_written(ngrams[column], texts),
                "share": share[column],
                "others": others.estimate[column],
            }
            for column in kept
        ]
    return table


def _overlap(ngram: str, other: str) -> bool:
    return bool(set(ngram.split("\t")) & set(other.split("\t")))


def _as_written(ngram: str, texts: list[str]) -> str:
    """A pair is saved with a tab in place of whatever space it had."""
    spellings = ngram.replace("\t", " "), ngram.replace("\t", "")
    return max(spellings, key=lambda spelling: sum(spelling in text for text in texts))
