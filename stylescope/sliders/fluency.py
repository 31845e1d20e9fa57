"""The fluent limit: the strongest push along a direction at which a model still writes text. It is strength 1.0.

A push that is too strong fails in one of two ways: the reply loops, or it turns into words that the unsteered model
would never write. Both are judged against unsteered replies, so lists, verse and code are not held to prose's rules.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stylescope.engine.requests import Request, random_stream
from stylescope.progress import progress_bar
from stylescope.sliders.sampling import TEMPERATURE, TOP_P
from stylescope.text.repetition import repetition
lazy from stylescope.engine.model import Model

TRIALS, _MUST_PASS = 4, 3  # replies at each push
BASELINE_REPLIES = 8
_EXTRA_SURPRISE = 2.0  # nats a token
_EXTRA_REPETITION = 0.4
# Pushes as shares of the residual's norm: where the search starts, and where it gives up.
_FIRST, _WEAKEST, _STRONGEST = 0.45, 0.01, 4.0
_STEP, _PRECISION = 1.5, 1.12


@dataclass(frozen=True)
class Baseline:
    """What unsteered replies are like, and the prompts to try pushes on."""

    prompts: Sequence[list[int]]
    norm: float
    surprise: float
    repetition: float

    @classmethod
    def of(cls, model: Model, prompts: Sequence[list[int]], replies: Sequence[list[int]], block: int) -> Baseline:
        readings = model.read(prompts, replies, [block], score=True)
        return cls(
            prompts,
            norm=float(np.mean([np.linalg.norm(reading.pooled) for reading in readings])),
            surprise=float(np.median([-reading.logprobs.mean() for reading in readings])),
            repetition=float(np.median([repetition(reply) for reply in replies])),
        )

    def loops(self, token_ids: Sequence[int]) -> bool:
        return repetition(token_ids) > min(self.repetition + _EXTRA_REPETITION, (1 + self.repetition) / 2)


def fluent_limits(
    model: Model, directions: Sequence[np.ndarray], baselines: Sequence[Baseline], block: int, max_new_tokens: int
) -> np.ndarray:
    """[directions, 2]: the longest fluent push against and along each unit direction. The searches share batches."""
    sides = [(sign * d * base.norm, base) for d, base in zip(directions, baselines, strict=True) for sign in (-1, 1)]
    searches = [_Search() for _ in sides]
    with progress_bar("fluent limits", len(sides), "sides") as bar:
        while live := [(side, search) for side, search in zip(sides, searches, strict=True) if not search.done]:
            pushes = [(search.next * push, baseline) for (push, baseline), search in live]
            for (_, search), fluent in zip(live, _stay_fluent(model, pushes, block, max_new_tokens), strict=True):
                search.record(fluent)
            bar.update(sum(search.done for _, search in live))
    limits = [max(search.fluent, _WEAKEST) * base.norm for search, (_, base) in zip(searches, sides, strict=True)]
    return np.reshape(limits, (-1, 2))


@dataclass
class _Search:
    """Step until the limit is bracketed, then halve the bracket on a log scale."""

    fluent: float = 0.0
    broken: float = math.inf

    @property
    def next(self) -> float:
        if self.broken == math.inf:
            return self.fluent * _STEP or _FIRST
        return math.sqrt(self.fluent * self.broken) or self.broken / _STEP

    @property
    def done(self) -> bool:
        return self.broken <= max(self.fluent * _PRECISION, _WEAKEST) or self.fluent >= _STRONGEST

    def record(self, fluent: bool) -> None:
        self.fluent, self.broken = (self.next, self.broken) if fluent else (self.fluent, self.next)


def _stay_fluent(
    model: Model, pushes: Sequence[tuple[np.ndarray, Baseline]], block: int, max_new_tokens: int
) -> np.ndarray:
    requests = [
        Request(baseline.prompts[trial % len(baseline.prompts)], random_stream(0, "trial", trial), push)
        for push, baseline in pushes
        for trial in range(TRIALS)
    ]
    baselines = [baseline for _, baseline in pushes for _ in range(TRIALS)]
    replies = model.generate(requests, max_new_tokens, TEMPERATURE, TOP_P, block)
    passed = np.array(
        [bool(r.text.strip()) and not b.loops(r.token_ids) for r, b in zip(replies, baselines, strict=True)]
    )
    undecided = np.repeat(passed.reshape(-1, TRIALS).sum(1) >= _MUST_PASS, TRIALS)
    rows = np.flatnonzero(passed & undecided)
    readings = model.read([requests[row].prompt for row in rows], [replies[row].token_ids for row in rows], score=True)
    for row, reading in zip(rows, readings, strict=True):
        passed[row] = -reading.logprobs.mean() <= baselines[row].surprise + _EXTRA_SURPRISE
    return passed.reshape(-1, TRIALS).sum(1) >= _MUST_PASS
