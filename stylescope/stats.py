"""Intervals and tests. Intervals are 95%, samples run along the first axis, and NaN stands for a missing value."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from stylescope.records import Interval

ALPHA = 0.05
_Z = special.ndtri(1 - ALPHA / 2)


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Any:
    """Missing wherever the denominator is not positive."""
    return np.asarray(numerator, float) / np.where(np.asarray(denominator, float) > 0, denominator, np.nan)


def mean(values: ArrayLike, axis: int = 0) -> Any:
    """The mean of the values that are there; missing, with no warning, where none is."""
    values = np.asarray(values, float)
    return ratio(np.nansum(values, axis), np.isfinite(values).sum(axis))


def variance(values: ArrayLike, axis: int = 0) -> Any:
    values = np.asarray(values, float)
    squares = (values - np.expand_dims(mean(values, axis), axis)) ** 2
    return ratio(np.nansum(squares, axis), np.isfinite(values).sum(axis) - 1)


def mean_interval(values: ArrayLike) -> Interval:
    """Student's t interval. For a paired design, pass the differences."""
    values = np.asarray(values, float)
    n = np.isfinite(values).sum(0)
    return _t_interval(mean(values), np.sqrt(ratio(variance(values), n)), n)


def proportion_interval(successes: ArrayLike, n: ArrayLike) -> Interval:
    """Wilson's interval, which keeps its width at 0 and at 1."""
    share, weight = ratio(successes, n), ratio(_Z**2, n)
    centre = (share + weight / 2) / (1 + weight)
    half = np.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return Interval(share, np.clip(centre - half, 0, share), np.clip(centre + half, share, 1))


def share_interval(shares: np.ndarray) -> Interval:
    """The mean of per-question shares. Wilson's interval, at the sample size that their variance implies (Korn and
    Graubard), stays honest near 0 and 1, where a t interval shrinks to nothing."""
    padded = np.append(shares, [0, 1])  # a made-up question each way, so that a few alike do not look certain
    size = len(shares) * padded.mean() * (1 - padded.mean()) / padded.var()
    return proportion_interval(shares.mean() * size, size)


def share_difference_interval(differences: ArrayLike) -> Interval:
    """The mean of paired differences that lie between -1 and 1.

    One made-up pair each way (Bonett and Price's adjustment) keeps the interval open when all the pairs agree.
    """
    differences = np.asarray(differences, float)
    one = np.ones((1, *differences.shape[1:]))
    estimate, wide = mean(differences), mean_interval(np.concatenate([differences, one, -one]))
    return Interval(estimate, np.minimum(wide.low, estimate), np.maximum(wide.high, estimate)).clip(-1, 1)


def jackknife_interval(estimate: ArrayLike, leave_one_out: ArrayLike, samples: int | None = None) -> Interval:
    """An interval for any smooth statistic, from its value without each sample in turn: [samples, ...].

    Where most of the variance comes from a few of the samples, give their number as `samples`.
    """
    leave_one_out = np.asarray(leave_one_out, float)
    n = len(leave_one_out)
    return _t_interval(np.asarray(estimate, float)[()], np.sqrt((n - 1) * leave_one_out.var(0)), samples or n)


def share_of_total(parts: ArrayLike, wholes: ArrayLike) -> Interval:
    """The sum of `parts` over the sum of `wholes`, with one of each for every sample."""
    parts, wholes = np.asarray(parts, float), np.asarray(wholes, float)
    return jackknife_interval(ratio(parts.sum(), wholes.sum()), ratio(parts.sum() - parts, wholes.sum() - wholes))


def paired_p(differences: ArrayLike) -> Any:
    """Two-sided p of Student's t test that the mean difference is zero."""
    differences = np.asarray(differences, float)
    n = np.isfinite(differences).sum(0)
    error = np.maximum(np.sqrt(ratio(variance(differences), n)), 1e-150)
    return 2 * special.stdtr(n - 1, -np.abs(mean(differences)) / error)


def matched_p(treated: np.ndarray, controls: np.ndarray) -> Any:
    """Two-sided p that `treated` [samples, a, ...] and `controls` [samples, b, ...] have the same mean.

    Far out in the tail, where a correction for many comparisons reads it, the t test of skewed values is too
    eager on one side and the within-sample permutation test (in its normal form) on the other. Both must agree.
    """
    differences = mean(treated, 1) - mean(controls, 1)
    sizes = ratio(1, np.isfinite(treated).sum(1)) + ratio(1, np.isfinite(controls).sum(1))
    shuffled_variance = np.nansum(variance(np.concatenate([treated, controls], 1), 1) * sizes, 0)
    z = np.nan_to_num(ratio(np.nansum(differences, 0), np.sqrt(shuffled_variance)))
    return np.maximum(paired_p(differences), 2 * special.ndtr(-np.abs(z)))


def holm(p_values: ArrayLike) -> np.ndarray:
    """Holm's adjusted p values: taking those under ALPHA as findings, the chance of any false one is at most ALPHA."""
    p = np.asarray(p_values, float)
    tested = np.isfinite(p).sum()
    order = np.argsort(p, axis=None)[:tested]
    adjusted = np.full(p.shape, np.nan)
    adjusted.flat[order] = np.minimum(np.maximum.accumulate(p.flat[order] * np.arange(tested, 0, -1)), 1)
    return adjusted


def _t_interval(estimate: Any, error: Any, n: Any) -> Interval:
    half = special.stdtrit(n - 1, 1 - ALPHA / 2) * error
    return Interval(estimate, estimate - half, estimate + half)
