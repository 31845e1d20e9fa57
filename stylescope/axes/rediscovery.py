"""How often an axis of one seed is among the axes of another, beside the same rate between unrelated prompts."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stylescope.axes.components import SAME_AXIS
from stylescope.records import plain
from stylescope.stats import mean_interval

Found = Sequence[Sequence[Sequence[Any]]]  # [prompt][seed][axis]


def rediscovery(found: Found, same: Callable[[Any, Any], bool]) -> dict[str, Any]:
    """Rates with intervals over prompts; None with no prompt of two seeds. `same` says whether two axes match.

    `rate` is for one other seed, so it does not grow with their number as `any_seed` does. `chance` and
    `any_seed_chance` take the other seeds from other prompts.
    """
    found = [seeds for seeds in found if len(seeds) > 1]
    own, unrelated = [], []  # for each prompt [seeds, axes, other seeds]
    for p, seeds in enumerate(found):
        own.append(_matches(seeds, [seeds] * len(seeds), same))
        if len(found) > 1:
            others = [found[(p + 1 + turn % (len(found) - 1)) % len(found)] for turn in range(len(seeds))]
            unrelated.append(_matches(seeds, others, same))
    return {
        "rate": _over_prompts([matches.mean() for matches in own]),
        "chance": _over_prompts([matches.mean() for matches in unrelated]),
        "any_seed": _over_prompts([matches.any(2).mean() for matches in own]),
        "any_seed_chance": _over_prompts([matches.any(2).mean() for matches in unrelated]),
        "by_axis": np.mean([matches.mean((0, 2)) for matches in own], 0) if own else [],
    }


def same_direction(first: np.ndarray, second: np.ndarray) -> bool:
    return abs(np.dot(first, second)) >= SAME_AXIS


def same_word(first: Sequence[str], second: Sequence[str]) -> bool:
    """Two axes, as (label, opposite), that share the word at either end."""
    return not set(first).isdisjoint(second)


def describe(rates: dict[str, Any]) -> str:
    """Such as "62% (51% to 73%; 4% between unrelated prompts)"."""
    rate, chance = rates["rate"], rates["chance"]
    if chance is None:
        return f"{rate['estimate']:.0%}"
    span = f"{rate['low']:.0%} to {rate['high']:.0%}"
    return f"{rate['estimate']:.0%} ({span}; {chance['estimate']:.0%} between unrelated prompts)"


def _matches(seeds: Sequence[Sequence[Any]], others: Found, same: Callable[[Any, Any], bool]) -> np.ndarray:
    """Each seed's axes against every later seed, in a circle, of that seed's entry in `others`."""
    return np.array(
        [
            [
                [any(same(axis, match) for match in other[(s + step) % len(other)]) for step in range(1, len(seeds))]
                for axis in axes
            ]
            for s, (axes, other) in enumerate(zip(seeds, others, strict=True))
        ]
    )


def _over_prompts(rates: list[float]) -> dict[str, float] | None:
    return plain(mean_interval(rates).clip(0, 1)) if rates else None
