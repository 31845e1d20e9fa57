"""From intervals to words. docs/statistics.md gives the calibration of each threshold."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from stylescope.records import Interval

MIN_TASKS_FOR_VERDICT = 15  # the fewest at which the intervals' coverage is checked


class Verdict(NamedTuple):
    name: str
    more_tasks: int | None = None  # roughly how many would settle an undecided one


class Scale(NamedTuple):
    """Named bands. An interval may reach past its band by `slack`, or a value on a cut would never be decided."""

    names: tuple[str, ...]
    cuts: tuple[float, ...]
    slack: float

    def judge(self, value: Interval, n_tasks: int) -> Verdict:
        if not np.isfinite(value).all():
            return Verdict("undecided", MIN_TASKS_FOR_VERDICT - n_tasks if n_tasks < MIN_TASKS_FOR_VERDICT else None)
        band = int(np.searchsorted(self.cuts, value.estimate, "right"))
        least, most = (-np.inf, *self.cuts, np.inf)[band : band + 2]
        too_wide = max(
            (value.estimate - value.low) / (value.estimate - least + self.slack),
            (value.high - value.estimate) / (most + self.slack - value.estimate),
        )
        # An interval narrows with the root of the tasks.
        needed = max(MIN_TASKS_FOR_VERDICT, math.ceil(n_tasks * too_wide**2))
        return Verdict(self.names[band]) if needed <= n_tasks else Verdict("undecided", needed - n_tasks)


LIKENESS = Scale(("opposed", "unrelated", "overlapping", "same"), (-0.3, 0.3, 0.8), 0.05)  # a cosine
ENOUGH = Scale(("short", "enough"), (0.75,), 0.05)  # one wording's share of a joint effect
HOLDS = Scale(("fades", "holds"), (0.5,), 0.05)  # an effect in one category, as a share of its usual size


def effect_scale(n_placebos: int) -> Scale:
    """For a strength. The cut is higher with few placebos, which give only a rough idea of their own spread.

    It is the 95th percentile of a fresh placebo's strength if placebos vary along five directions (an F ratio).
    """
    cut = math.sqrt(special.fdtri(5, 5 * max(1, n_placebos - 1), 0.95))
    return Scale(("no_effect", "effect"), (round(cut, 1),), 0.15)


def thresholds(n_placebos: int) -> dict[str, float]:
    cuts = (*LIKENESS.cuts, *effect_scale(n_placebos).cuts, *ENOUGH.cuts, *HOLDS.cuts)
    return dict(zip(("opposed", "overlapping", "same", "effect", "enough", "holds"), cuts, strict=True))


def judge_pair(cosine: Interval, effects: list[Verdict], n_tasks: int) -> Verdict:
    """From two wordings' cosine and their own verdicts. A direction means nothing until both have an effect."""
    if any(effect.name == "no_effect" for effect in effects):
        return Verdict("no_effect")
    likeness = LIKENESS.judge(cosine, n_tasks)
    return unsettled([*effects, likeness]) or likeness


def unsettled(verdicts: list[Verdict]) -> Verdict | None:
    """If any is undecided, an undecided verdict with the tasks that would settle them all."""
    waiting = [verdict.more_tasks for verdict in verdicts if verdict.name == "undecided"]
    return Verdict("undecided", max(filter(None, waiting), default=None)) if waiting else None
