"""Effects measured against wordings that ask for nothing, which no other style in the run can move."""

from collections.abc import Sequence

import numpy as np

from stylescope.prompts.gram import Gram, cosines, diagonal, interval
from stylescope.records import Interval
from stylescope.stats import jackknife_interval, ratio

Baselines = Sequence[Sequence[int]]  # for each style, the placebos or controls that it is measured against


def against(weights: np.ndarray, baselines: Baselines) -> np.ndarray:
    """Weights [mixes, styles] with the mean of each style's baseline taken off."""
    means = np.array([np.bincount(own, minlength=len(baselines)) / len(own) for own in baselines])
    return weights - weights @ means


def without_oddest(gram: Gram, placebos: Sequence[int]) -> list[int]:
    """All but the one furthest from the rest. Now and then a sentence that asks for nothing does set a model off."""
    styles = gram.own.shape[1]
    distances = diagonal(gram.mix(against(np.eye(styles)[placebos], [placebos] * styles)).cross.sum(0))
    return [placebo for placebo in placebos if placebo != placebos[int(distances.argmax())]]


class Effects:
    """The effects of styles or clusters, given as weights [mixes, styles] whose rows sum to 1.

    A baseline is a sample of all the wordings that ask for nothing, so its mean is off by spread / placebos, and
    effects against it share that error. Taking it off is the same as using different placebos for the two sides of
    each product. With one placebo there is no spread, and so no strength and no cosine.
    """

    def __init__(self, gram: Gram, weights: np.ndarray, baselines: Baselines) -> None:
        self.gram = gram.mix(against(weights, baselines))
        distinct = list(dict.fromkeys(map(tuple, baselines)))
        shares = weights @ np.array([[tuple(own) == one for one in distinct] for own in baselines])  # [mixes, distinct]
        spreads = np.stack([_spread(gram, list(placebos)) for placebos in distinct], 1)  # [replicates, distinct]
        self._units = spreads @ shares.T  # [replicates, mixes]
        errors = spreads / [len(placebos) for placebos in distinct]
        self._signal = self.gram.signal - (errors[:, None] * shares) @ shares.T

    def cosine(self) -> Interval:
        return interval(cosines(self._signal)).clip(-1, 1)

    def strength(self) -> Interval:
        """The length of each effect in units of its baseline's own spread: about 1 for a fresh placebo."""
        return _lengths(diagonal(self._signal), self._units)

    def distance(self, first: int, second: int) -> Interval:
        """Between two effects, in the same units: about 1.4 for two fresh placebos."""
        inner = self._signal
        squared = inner[:, first, first] - 2 * inner[:, first, second] + inner[:, second, second]
        return _lengths(squared, self._units[:, [first, second]].mean(1))

    def share_given_by(self, part: int, whole: int) -> Interval:
        """How much of one effect another gives: 1 - |whole - part|^2 / |whole|^2, and 0 if it is worse than nothing."""
        inner = self._signal
        return interval(ratio(2 * inner[:, part, whole] - inner[:, part, part], inner[:, whole, whole])).clip(0, 1)

    def share_kept_in(self, part: int, whole: int) -> Interval:
        """How far one effect goes along another, where 1 is as far as that other does by itself."""
        return interval(ratio(self._signal[:, part, whole], self._signal[:, part, part]))


def _spread(gram: Gram, placebos: list[int]) -> np.ndarray:
    """[replicates]: the variance of the placebos' mean effects."""
    inner = gram.signal[:, placebos][:, :, placebos]
    return ratio(diagonal(inner).sum(1) - inner.sum((1, 2)) / len(placebos), len(placebos) - 1)


def _lengths(squared: np.ndarray, units: np.ndarray) -> Interval:
    # A length is closer to normal than its square; the sign keeps it defined where the square falls below zero.
    squared = ratio(squared, units)
    return interval(np.sign(squared) * np.sqrt(np.abs(squared))).clip(0, np.inf)


def category_share(own: np.ndarray, with_total: np.ndarray, with_category: np.ndarray, tasks: list[int]) -> Interval:
    """How far one category's tasks move along the mean effect; 1 is as far as all tasks do.

    The arrays are [tasks]: each task's effect times itself, the sum of all effects, and the sum of the category's.
    """
    n, cross = len(own), with_total - own
    overall = ratio(np.append(cross.sum(), cross.sum() - 2 * cross), np.append(n, np.full(n, n - 1)))
    inside = np.isin(np.arange(n), tasks)
    lost = with_category + inside * (cross - own)  # the products in which each task has a part
    within = (cross[tasks].sum() - np.append(0, lost)) / (len(tasks) - np.append(0, inside))
    share = ratio(within, overall)
    return jackknife_interval(share[0], share[1:], samples=len(tasks))
