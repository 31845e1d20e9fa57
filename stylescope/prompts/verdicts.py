"""From intervals to words. docs/statistics.md tells how each threshold was chosen, and how often it is right."""

import math
from typing import NamedTuple

import numpy as np

from stylescope.records import Interval

MIN_TASKS_FOR_VERDICT = 15  # the fewest at which the intervals' coverage is checked
DERAILED = ("stops_answering", "loops", "talks_about_it")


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


EFFECT = Scale(("no_effect", "effect"), (2.6,), 0.6)  # a strength
LIKENESS = Scale(("opposed", "unrelated", "overlapping"), (-0.2, 0.25), 0.2)  # a cosine
APART = Scale(("same", "overlapping"), (2.0,), 0.6)  # the distance between two effects, in the units of a strength
UNCHANGED = Scale(("changed", "unchanged", "changed"), (-0.75, 0.75), 0)  # log2 of a ratio of lengths
ENOUGH = Scale(("short", "enough"), (0.75,), 0.1)  # one wording's share of a joint effect
KEPT = Scale(("lost", "kept"), (0.35,), 0.15)  # how much of one wording's effect is in the joint effect
HOLDS = Scale(("fades", "holds"), (0.5,), 0.05)  # an effect in one category, as a share of its usual size


def what_would_settle(verdict: Verdict, n_tasks: int) -> str:
    if verdict.more_tasks is None:
        return "the effects are too faint to measure on these tasks."
    in_all = n_tasks + verdict.more_tasks
    return f"about {verdict.more_tasks:,} more tasks would settle it ({in_all:,} in all; see --limit and --tasks)."


def thresholds() -> dict[str, float]:
    cuts = (*LIKENESS.cuts, *APART.cuts, *EFFECT.cuts, *ENOUGH.cuts, *HOLDS.cuts)
    return dict(zip(("opposed", "overlapping", "apart", "effect", "enough", "holds"), cuts, strict=True))


def judge_effect(strength: Interval, length: Interval | None, text_changes: bool, n_tasks: int) -> Verdict:
    """A change in the text is an effect. Its absence shows none only if strength and length are pinned down."""
    verdict = EFFECT.judge(strength, n_tasks)
    if text_changes:
        return Verdict("effect")
    if verdict.name == "no_effect":
        verdict = EFFECT._replace(slack=0).judge(strength, n_tasks)
    return _if_length_is_pinned(verdict, length, n_tasks) if verdict.name == "no_effect" else verdict


def judge_apart(distance: Interval, length: Interval | None, text_differs: bool, n_tasks: int) -> Verdict:
    """Likewise for two wordings, which are the same only if their replies are shown to be about as long."""
    verdict = Verdict("overlapping") if text_differs else APART.judge(distance, n_tasks)
    return _if_length_is_pinned(verdict, length, n_tasks) if verdict.name == "same" else verdict


def _if_length_is_pinned(verdict: Verdict, length: Interval | None, n_tasks: int) -> Verdict:
    if length and (pinned := UNCHANGED.judge(length, n_tasks)).name != "unchanged":
        return Verdict("undecided", pinned.more_tasks)
    return verdict


def judge_pair(effects: list[Verdict], likeness: Verdict, apart: Verdict | None) -> Verdict:
    """A direction means nothing until both wordings have an effect. `apart` is needed where they overlap."""
    if any(effect.name in ("no_effect", *DERAILED) for effect in effects):
        return Verdict("no_effect")
    return unsettled([*effects, likeness]) or apart or likeness


def unsettled(verdicts: list[Verdict]) -> Verdict | None:
    """If any is undecided, an undecided verdict with the tasks that would settle them all."""
    waiting = [verdict.more_tasks for verdict in verdicts if verdict.name == "undecided"]
    return Verdict("undecided", max(filter(None, waiting), default=None)) if waiting else None
