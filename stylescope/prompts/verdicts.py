"""From intervals to words. docs/statistics.md gives the calibration of each threshold."""

import math
from typing import NamedTuple

import numpy as np

from stylescope.stats import Interval

MIN_TASKS = 15  # the fewest at which the intervals' coverage is checked
THRESHOLDS = {"same": 0.8, "overlapping": 0.3, "opposed": -0.3, "effect": 1.5, "enough": 0.75, "holds": 0.5}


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
            return Verdict("undecided", MIN_TASKS - n_tasks if n_tasks < MIN_TASKS else None)
        band = int(np.searchsorted(self.cuts, value.estimate, "right"))
        least, most = (-np.inf, *self.cuts, np.inf)[band : band + 2]
        too_wide = max(
            (value.estimate - value.low) / (value.estimate - least + self.slack),
            (value.high - value.estimate) / (most + self.slack - value.estimate),
        )
        needed = max(MIN_TASKS, math.ceil(n_tasks * too_wide**2))  # an interval narrows with the root of the tasks
        return Verdict(self.names[band]) if needed <= n_tasks else Verdict("undecided", needed - n_tasks)


EFFECT = Scale(("no_effect", "effect"), (THRESHOLDS["effect"],), 0.15)
LIKENESS = Scale(
    ("opposed", "unrelated", "overlapping", "same"),
    (THRESHOLDS["opposed"], THRESHOLDS["overlapping"], THRESHOLDS["same"]),
    0.05,
)
ENOUGH = Scale(("short", "enough"), (THRESHOLDS["enough"],), 0.05)
HOLDS = Scale(("fades", "holds"), (THRESHOLDS["holds"],), 0.05)


def judge_pair(cosine: Interval, first: Interval, second: Interval, n_tasks: int) -> Verdict:
    """From two wordings' cosine and their strengths. A direction means nothing until both have an effect."""
    effects = [EFFECT.judge(strength, n_tasks) for strength in (first, second)]
    if any(effect.name == "no_effect" for effect in effects):
        return Verdict("no_effect")
    likeness = LIKENESS.judge(cosine, n_tasks)
    return unsettled([*effects, likeness]) or likeness


def unsettled(verdicts: list[Verdict]) -> Verdict | None:
    """If any is undecided, an undecided verdict with the tasks that would settle them all."""
    waiting = [verdict.more_tasks for verdict in verdicts if verdict.name == "undecided"]
    return Verdict("undecided", max(filter(None, waiting), default=None)) if waiting else None
