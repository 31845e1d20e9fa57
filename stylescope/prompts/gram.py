"""Cosines and consistency, plain and corrected, from the inner products of per-task effects.

The plain estimates use |mean effect|^2, which counts each task's product with itself and so holds 1/tasks of the
noise. The corrected ones use products between different tasks alone. They are computed as *replicates*: arrays
whose row 0 uses every task and whose row i + 1 leaves out task i, so any function of them has a jackknife interval.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stylescope.records import Interval
from stylescope.stats import jackknife_interval, ratio

MIN_TASKS_FOR_INTERVAL = 4
_ROUNDING = 1e-5  # of a state's length, in float32


def centre(states: np.ndarray) -> np.ndarray:
    """Turn states [tasks, styles, size] into effects, in place: each minus its task's mean over styles."""
    shared = states[:, :1].copy()
    states -= shared  # first, so that a huge shared part costs no precision
    # A block that sees only the last few tokens gives equal states, but for rounding, which has no direction.
    states[np.linalg.norm(states, axis=2) < _ROUNDING * np.linalg.norm(shared, axis=2)] = 0
    states -= states.mean(1, keepdims=True)
    return states


def products(effects: np.ndarray, others: np.ndarray) -> np.ndarray:
    """[tasks, styles, styles], from effects [tasks, styles, size] and others of that shape or [styles, size]."""
    if others.ndim == 3:
        return effects @ others.swapaxes(1, 2)
    return (effects.reshape(-1, effects.shape[2]) @ others.T).reshape(len(effects), -1, len(others))


@dataclass(frozen=True)
class Gram:
    own: np.ndarray  # [tasks, styles, styles] a task's effects with each other
    cross: np.ndarray  # the same shape: a task's effects with the sum of all other tasks' effects, made symmetric

    @classmethod
    def of(cls, effects: np.ndarray) -> Gram:
        total = effects.sum(0, dtype=np.float64).astype(effects.dtype)
        return cls.from_products(products(effects, effects), products(effects, total))

    @classmethod
    def from_products(cls, own: np.ndarray, with_total: np.ndarray) -> Gram:
        own, with_total = own.astype(float), with_total.astype(float)
        return cls(own, (with_total + with_total.swapaxes(1, 2)) / 2 - own)

    @property
    def n_tasks(self) -> int:
        return len(self.own)

    def mix(self, weights: np.ndarray) -> Gram:
        """For weighted sums of the styles [mixes, styles], such as clusters or differences."""
        return Gram(weights @ self.own @ weights.T, weights @ self.cross @ weights.T)

    def plain_cosine(self) -> np.ndarray:
        return cosines((self.own + self.cross).sum(0)).clip(-1, 1)

    def plain_rho(self) -> np.ndarray:
        return ratio(diagonal(self.own + self.cross).sum(0), self.n_tasks * diagonal(self.own).sum(0)).clip(0, 1)

    def cosine(self) -> Interval:
        return interval(cosines(self.signal)).clip(-1, 1)

    def rho(self) -> Interval:
        energy = _replicates(diagonal(self.own), 1)
        return interval(ratio(diagonal(self.signal), energy)).clip(0, 1)

    @cached_property
    def signal(self) -> np.ndarray:
        """Replicates of the unbiased inner products between mean effects."""
        return _replicates(self.cross, 2)


def interval(replicates: np.ndarray) -> Interval:
    if len(replicates) <= MIN_TASKS_FOR_INTERVAL:
        return Interval(replicates[0], replicates[0] * np.nan, replicates[0] * np.nan)
    return jackknife_interval(replicates[0], replicates[1:])


def cosines(inner: np.ndarray) -> np.ndarray:
    """Missing for an effect whose squared length is not above zero."""
    lengths = np.sqrt(diagonal(inner).clip(0))
    return ratio(inner, lengths[..., :, None] * lengths[..., None, :])


def diagonal(matrices: np.ndarray) -> np.ndarray:
    return matrices.diagonal(0, -2, -1)


def _replicates(terms: np.ndarray, order: int) -> np.ndarray:
    """A mean over single tasks (order 1) or over ordered pairs of tasks (order 2), from each task's terms."""
    n, total = len(terms), terms.sum(0)
    counts = (n, n - 1) if order == 1 else (n * (n - 1), (n - 1) * (n - 2))
    return np.concatenate([ratio(total, counts[0])[None], ratio(total - order * terms, counts[1])])
