"""Estimates from graded samples. `correct` is [questions, prefixes, samples of each]; results are per question."""

import numpy as np
from scipy.stats import hypergeom

_SHUFFLES = 200


def pass_at_k(correct: np.ndarray, k: int) -> np.ndarray:
    """The unbiased chance that k samples, split evenly over the prefixes, hold a correct one.

    Where the prefixes do not divide k, it is the mean over every choice of those that get one sample more.
    """
    questions, prefixes, samples = correct.shape
    each, extra = divmod(k, prefixes)
    hits = correct.sum(2)
    miss, miss_with_extra = (hypergeom.pmf(0, samples, hits, min(draws, samples)) for draws in (each, each + 1))
    # sums[j]: over all ways to give j of the prefixes so far an extra sample, the chance that every sample misses.
    sums, ways = np.zeros((extra + 1, questions)), np.zeros(extra + 1)
    sums[0], ways[0] = 1, 1
    for prefix in range(prefixes):
        sums[1:], sums[0] = (
            sums[1:] * miss[:, prefix] + sums[:-1] * miss_with_extra[:, prefix],
            sums[0] * miss[:, prefix],
        )
        ways[1:] = ways[1:] + ways[:-1]
    return (1 - sums[extra] / ways[extra]).clip(0, 1)


def sensitivity(correct: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The best prefix's accuracy minus the worst's, and what that comes to when the samples are dealt at random."""
    _, prefixes, samples = correct.shape
    random = np.random.default_rng(seed)
    totals, index = np.unique(correct.sum((1, 2)), return_inverse=True)
    dealt = [random.multivariate_hypergeometric([samples] * prefixes, total, _SHUFFLES) for total in totals]
    return np.ptp(correct.mean(2), axis=1), np.ptp(dealt, axis=2).mean(1)[index] / samples


def selected_accuracy(correct: np.ndarray) -> np.ndarray:
    """Choose each question's best prefix on half of the samples and score it on the other half, both ways round."""
    halves = [correct[..., ::2].mean(2), correct[..., 1::2].mean(2)]
    scores = []
    for chosen_on, scored_on in (halves, halves[::-1]):
        best = chosen_on == chosen_on.max(1, keepdims=True)  # ties share the choice
        scores.append((best * scored_on).sum(1) / best.sum(1))
    return np.mean(scores, 0)
