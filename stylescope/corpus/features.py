"""From a trace to the heads' input, and the heads themselves.

A trace's features are the encoder's mean residual at three blocks, its log length, and which of the corpus's
commonest n-grams (words, punctuation, line breaks and pairs of those) it holds. Means alone blur such habits as "•"
against "-". `project` and `head` take NumPy arrays or PyTorch tensors, so training and assigning share them.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress, pairwise
from typing import Any

import numpy as np
import scipy.linalg

from stylescope.store import Batch, Rows, content_key
lazy from stylescope.engine.model import Model

WIDTH = 256  # of content and of style
_COMPONENTS = 768
_NGRAMS = 2500
_NGRAMS_WEIGHT, _LENGTH_WEIGHT = 1.7, 0.33  # against 1 for each block
_COUNTED_CHARACTERS = 20_000
_WORD_OR_PUNCTUATION = re.compile(r"\w+|\n+ *|[^\w\s]+")

Arrays = Mapping[str, Any]


class Encoder:
    """Reads traces with the shared engine. Traces found in `known`, a fit's saved rows, are not read again."""

    def __init__(self, model: Model, most_tokens: int, known: Rows | None = None) -> None:
        self.model, self.known = model, known
        self.most_tokens = min(most_tokens, model.context_length)
        self.blocks = [min(int(depth * model.n_blocks), model.n_blocks - 1) for depth in (0.1, 0.3, 0.5)]

    def key(self, text: str) -> str:
        return content_key(self.model.identity["revision"], self.model.identity["dtype"], self.most_tokens, text)

    def tokens(self, texts: Sequence[str]) -> list[list[int]]:
        start = opening(self.model)
        return [start + ids for ids in self.model.chat.encode(texts)]

    def read(self, texts: Sequence[str]) -> Batch:
        """Each text's token count, and {"pooled": [texts, blocks, hidden]}."""
        keys = [self.key(text) for text in texts]
        is_known = np.array([self.known is not None and key in self.known for key in keys], bool)
        counts = np.empty(len(texts), int)
        pooled = np.empty((len(texts), len(self.blocks), self.model.hidden_size), np.float32)
        if self.known is not None and is_known.any():
            found = list(compress(keys, is_known))
            counts[is_known], pooled[is_known] = self.known.records(found), self.known.array("pooled", found)
        if not is_known.all():
            tokens = self.tokens(list(compress(texts, ~is_known)))
            starts = [first_pooled(ids) for ids in tokens]
            readings = self.model.read(
                [ids[:start] for ids, start in zip(tokens, starts, strict=True)],
                [ids[start : self.most_tokens] for ids, start in zip(tokens, starts, strict=True)],
                self.blocks,
            )
            counts[~is_known], pooled[~is_known] = list(map(len, tokens)), [reading.pooled for reading in readings]
        return counts.tolist(), {"pooled": pooled}


def opening(model: Model) -> list[int]:
    """What the model expects before plain text: Gemma and Llama work badly without their BOS."""
    return model.chat.tokenizer("")["input_ids"]


def first_pooled(ids: Sequence[int]) -> int:
    """The first token's residual is huge whatever it says, so means start after it where they can."""
    return min(1, len(ids) - 1)


def common_ngrams(texts: Iterable[str]) -> list[str]:
    counts = Counter(ngram for text in texts for ngram in _ngrams(text))
    return sorted((ngram for ngram in counts if counts[ngram] > 1), key=lambda ngram: (-counts[ngram], ngram))[:_NGRAMS]


def counted_features(texts: Sequence[str], token_counts: Sequence[int], ngrams: Sequence[str]) -> np.ndarray:
    """[texts, 1 + ngrams]: the log length, then 1 for each n-gram that is present."""
    column = {ngram: index for index, ngram in enumerate(ngrams, 1)}
    counted = np.zeros((len(texts), 1 + len(ngrams)), np.float32)
    counted[:, 0] = np.log(token_counts)
    for row, text in zip(counted, texts, strict=True):
        row[[column[ngram] for ngram in _ngrams(text) & column.keys()]] = 1
    return counted


def fit_projection(pooled: np.ndarray, counted: np.ndarray) -> dict[str, np.ndarray]:
    """The scales and principal components that `project` applies. Its output has a mean squared length of 1."""
    pooled, counted = unit(pooled.astype(float)), counted.astype(float)
    scales = {
        "pooled_mean": pooled.mean(0),
        "pooled_scale": pooled.std(0) + 1e-6,
        "counted_mean": counted.mean(0),
        "counted_scale": counted.std(0) + 0.1,
    }
    groups = standardise(scales, pooled, counted)
    features = np.concatenate(groups, 1)
    centre = features.mean(0)
    features -= centre
    variances, scores = scipy.linalg.eigh(features @ features.T, driver="evd")
    kept = np.flatnonzero(variances > 1e-6 * variances[-1])[::-1][:_COMPONENTS]
    basis = fix_signs(features.T @ (scores[:, kept] / np.sqrt(variances[kept])))
    basis /= np.sqrt(variances[kept].sum() / len(features))
    bases = np.split(basis, np.cumsum([group.shape[1] for group in groups[:-1]]))
    return {**scales, **{f"basis_{index}": part for index, part in enumerate(bases)}, "centre": centre @ basis}


def standardise(scales: Arrays, pooled: Any, counted: Any) -> list[Any]:
    """The blocks, the length and the n-grams, each [texts, features]. Unit lengths keep a one-word trace in range."""
    pooled = unit((unit(pooled) - scales["pooled_mean"]) / scales["pooled_scale"])
    counted = (counted - scales["counted_mean"]) / scales["counted_scale"]
    return [pooled.reshape(len(pooled), -1), _LENGTH_WEIGHT * counted[:, :1], _NGRAMS_WEIGHT * unit(counted[:, 1:])]


def project(projection: Arrays, pooled: Any, counted: Any) -> Any:
    """[texts, components]"""
    groups = standardise(projection, pooled, counted)
    return sum(group @ projection[f"basis_{index}"] for index, group in enumerate(groups)) - projection["centre"]


def head(weights: Arrays, name: str, x: Any) -> Any:
    """The "content" or the "style" head, an MLP with a linear bypass: [texts, components] -> [texts, WIDTH]."""
    hidden = (x @ weights[f"{name}_in"] + weights[f"{name}_bias"]).clip(0)
    return x @ weights[f"{name}_bypass"] + hidden @ weights[f"{name}_out"]


def unit(x: Any) -> Any:
    return x / ((x * x).sum(-1)[..., None] + 1e-12) ** 0.5


def fix_signs(vectors: np.ndarray) -> np.ndarray:
    """Turn each column so that its largest entry is positive; an eigenvector's sign depends on the machine."""
    return vectors * np.sign(vectors[np.abs(vectors).argmax(0), np.arange(vectors.shape[1])])


def _ngrams(text: str) -> set[str]:
    single = _WORD_OR_PUNCTUATION.findall(text[:_COUNTED_CHARACTERS])
    return {*single, *map("\t".join, pairwise(single))}
