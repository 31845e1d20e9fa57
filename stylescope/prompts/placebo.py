"""Effects measured against the mean placebo, which no other style in the run can move."""

from collections.abc import Sequence

import numpy as np

from stylescope.prompts.gram import Gram, cosines, diagonal, interval
from stylescope.records import Interval
from stylescope.stats import jackknife_interval, ratio


def against(weights: np.ndarray, placebos: Sequence[int]) -> np.ndarray:
    """Weights [mixes, styles] with the mean placebo taken off."""
    contrasts = weights.astype(float)
    contrasts[:, placebos] -= 1 / len(placebos)
    return contrasts


class Effects:
    """The effects of styles or clusters, given as weights [mixes, styles] whose rows sum to 1.

    The placebos are a sample of all the wordings that ask for nothing, so their mean is off by spread / placebos,
    and every effect shares that error. Taking it off is the same as using different placebos for the two sides of
    each product. With one placebo there is no spread, and so no strength and no cosine.
    """

    def __init__(self, gram: Gram, weights: np.ndarray, placebos: Sequence[int]) -> None:
        self.gram = gram.mix(against(weights, placebos))
        deviations = gram.mix(against(np.eye(weights.shape[1])[placebos], placebos))
        self._spread = ratio(diagonal(deviations.signal).sum(1), len(placebos) - 1)  # [replicates]
        self._signal = self.gram.signal - self._spread[:, None, None] / len(placebos)

    def cosine(self) -> Interval:
        return interval(cosines(self._signal)).clip(-1, 1)

    def strength(self) -> Interval:
        """The length of each effect in units of the placebos' own spread: about 1 for a fresh placebo."""
        return self._in_spreads(diagonal(self._signal))

    def distance(self, first: int, second: int) -> Interval:
        """Between two effects, in the same units."""
        inner = self._signal
        squared = inner[:, first, first] - 2 * inner[:, first, second] + inner[:, second, second]
        return self._in_spreads(squared[:, None]).at(0)

    def share_given_by(self, part: int, whole: int) -> Interval:
        """How much of one effect another gives: 1 - |whole - part|^2 / |whole|^2, and 0 if it is worse than nothing."""
        inner = self._signal
        return interval(ratio(2 * inner[:, part, whole] - inner[:, part, part], inner[:, whole, whole])).clip(0, 1)

    def _in_spreads(self, squared_lengths: np.ndarray) -> Interval:
        # A length is closer to normal than its square; the sign keeps it defined where the square falls below zero.
        squared = ratio(squared_lengths, self._spread[:, None])
        return interval(np.sign(squared) * np.sqrt(np.abs(squared))).clip(0, np.inf)


def category_shares(effects: np.ndarray, members: Sequence[list[int]]) -> list[Interval]:
    """For each category's tasks, how far they move along the mean effect [tasks, size]; 1 is as far as all tasks do."""
    n, own = len(effects), np.einsum("ij,ij->i", effects, effects)
    cross = effects @ effects.sum(0) - own
    overall = ratio(np.append(cross.sum(), cross.sum() - 2 * cross), np.append(n, np.full(n, n - 1)))
    shares = []
    for tasks in members:
        inside = np.isin(np.arange(n), tasks)
        lost = effects @ effects[tasks].sum(0) + inside * (cross - own)  # the products in which each task has a part
        within = (cross[tasks].sum() - np.append(0, lost)) / (len(tasks) - np.append(0, inside))
        share = ratio(within, overall)
        shares.append(jackknife_interval(share[0], share[1:], samples=len(tasks)))
    return shares
