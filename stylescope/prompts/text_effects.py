"""What each style does to the replies: paired differences from the placebo, and lengths censored at the cap."""

from typing import Any

import numpy as np

from stylescope import stats
from stylescope.inputs.banks import PLACEBO
from stylescope.prompts.saved import Captures
from stylescope.prompts.verdicts import MIN_TASKS_FOR_VERDICT
from stylescope.records import Interval
from stylescope.results import Table
from stylescope.text.stylometrics import METRICS, Metric, measure

MEASURES = (
    *METRICS,
    Metric("longer", "Longer than the placebo's reply", "net share of tasks", 2),
    Metric("truncated", "Cut off at the cap", "share of replies", 2),
)
KEYS = [metric.key for metric in MEASURES]
_COUNTS = np.isin(KEYS, ["words", "sentences"])  # only lower bounds in a reply that was cut off
_SHARES = np.isin(KEYS, ["longer", "truncated"])
_LENGTH_STEPS = 17


def differences_from_placebo(values: np.ndarray, groups: list[list[int]], placebos: list[int]) -> dict[str, Any]:
    """Compare each group of styles with the placebos, on values [tasks, styles, KEYS]. Arrays are [groups, KEYS].

    All the comparisons form one family. A finding must also lie beyond every placebo's own difference, since with
    enough tasks any wording differs from the mean placebo.
    """
    controls = values[:, placebos]
    baseline = stats.mean(controls, 1)
    means = np.stack([stats.mean(values[:, members], 1) for members in groups], 1)
    paired = means - baseline[:, None]
    cut_off = np.array([np.nansum(values[:, members + placebos, KEYS.index("truncated")]) > 0 for members in groups])
    censored = cut_off[:, None] & _COUNTS
    paired[:, censored] = np.nan
    difference = Interval(*np.where(_SHARES, stats.share_difference_interval(paired), stats.mean_interval(paired)))

    p = np.array([stats.matched_p(values[:, members], controls) for members in groups])
    p[np.array([members[0] in placebos for members in groups])[:, None] | censored] = np.nan
    # A cluster of one wording repeats that wording's test, and counts once.
    _, distinct, copies = np.unique([str(members) for members in groups], return_index=True, return_inverse=True)
    adjusted = stats.holm(p[distinct])[copies]
    own = np.nan_to_num(stats.mean(controls - baseline[:, None]))
    beyond = (difference.estimate < own.min(0)) | (difference.estimate > own.max(0))
    both = np.isfinite(paired)
    return {
        "n_tasks": both.sum(0),
        "mean": stats.mean(np.where(both, means, np.nan)),
        "placebo_mean": stats.mean(np.where(both, baseline[:, None], np.nan)),
        **difference.columns("difference"),
        "p_adjusted": adjusted,
        "finding": (adjusted < stats.ALPHA) & beyond & (both.sum(0) >= MIN_TASKS_FOR_VERDICT),
        "censored": censored,
    }


def net_longer(lengths: np.ndarray, placebos: list[int]) -> np.ndarray:
    """[tasks, styles]: the share of the placebos' replies that are shorter, minus the share that are longer.

    A reply that was cut off has infinite length, so it is longer than any that ended and ties with its like.
    """
    mine, theirs = lengths[:, :, None], lengths[:, None, placebos]
    return np.where(np.isnan(lengths), np.nan, (mine > theirs).mean(2) - (mine < theirs).mean(2))


class TextEffects:
    """The tables `replies`, `lengths` and `text_effects`, and phrases drawn from them."""

    def __init__(self, captures: Captures) -> None:
        design = self.design = captures.design
        self.cap, self.replies = captures.cap, captures.replies()
        self.tables: dict[str, Table] = {"replies": [], "lengths": [], "text_effects": []}
        self._placebos = [style for style in design.placebos if style not in design.silent]
        self._rows: dict[tuple[int, str], dict[str, Any]] = {}
        values = np.full((*captures.keys.shape, len(KEYS)), np.nan)
        lengths = np.full(captures.keys.shape, np.nan)
        for (task, style), reply in self.replies.items():
            measured = measure(reply["text"]) | {"truncated": reply["truncated"]}
            values[task, style] = [measured.get(key) for key in KEYS]
            lengths[task, style] = np.inf if reply["truncated"] else reply["n_tokens"]
            names = {"style": design.styles[style].id, "cluster": design.styles[style].cluster}
            names |= {"task": design.tasks[task].id, "category": design.tasks[task].category}
            self.tables["replies"].append(names | {"n_tokens": reply["n_tokens"]} | measured)
        self._lengths = lengths[captures.reply_tasks]
        if self.replies:
            values[:, :, KEYS.index("longer")] = net_longer(lengths, self._placebos)
            self._tabulate(values[captures.reply_tasks])

    def row(self, group: int, key: str) -> dict[str, Any] | None:
        return self._rows.get((group, key))

    def changes(self, group: int) -> str:
        """A group's findings as one phrase."""
        if self.row(group, "longer") is None:
            return "no replies were generated"
        if len(self._lengths) < MIN_TASKS_FOR_VERDICT:
            return f"too few replies to tell (it takes {MIN_TASKS_FOR_VERDICT} tasks)"
        if self.design.styles[self.design.groups[group].members[0]].cluster == PLACEBO:
            return "not tested (a placebo)"
        found = [key for key in ("longer", *KEYS) if self._rows[group, key]["finding"]]
        return "; ".join(self.describe(group, key) for key in dict.fromkeys(found)) or "no clear change"

    def describe(self, group: int, key: str) -> str:
        row, metric = self._rows[group, key], MEASURES[KEYS.index(key)]
        change = Interval.from_columns(row, "difference")
        if key == "longer":
            own, placebo = self._median(self.design.groups[group].members), self._median(self._placebos)
            medians = "" if own == placebo else f", median {own} tokens against {placebo}"
            if change.estimate < 0:
                return f"shorter on a net {Interval(-change[0], -change[2], -change[1]).text('.0%')} of tasks{medians}"
            return f"longer on a net {change.text('.0%')} of tasks{medians}"
        if key == "truncated":
            return f"{row['mean']:.0%} of replies cut off against {row['placebo_mean']:.0%}"
        return f"{metric.label} {change.text(f'+.{metric.decimals}f')}"

    def _median(self, styles: list[int]) -> str:
        median = np.median(self._lengths[:, styles])
        return f"{median:.0f}" if np.isfinite(median) else f"over {self.cap}"

    def _tabulate(self, values: np.ndarray) -> None:
        heard = [[style for style in group.members if style not in self.design.silent] for group in self.design.groups]
        groups = {index: members for index, members in enumerate(heard) if members}
        columns = differences_from_placebo(values, list(groups.values()), self._placebos)
        steps = np.unique(np.linspace(0, self.cap, _LENGTH_STEPS).round().astype(int))
        for place, (index, members) in enumerate(groups.items()):
            names = {"level": self.design.groups[index].level, "name": self.design.groups[index].name}
            for column, key in enumerate(KEYS):
                row = {name: array[place, column] for name, array in columns.items()}
                self._rows[index, key] = names | {"measure": key} | row
            # A cluster's replies to one task are not independent, so the tasks are the sample.
            finished = (self._lengths[:, members, None] <= steps).mean(1).sum(0)
            shares = stats.proportion_interval(finished, len(values))
            self.tables["lengths"] += [
                names | {"tokens": tokens} | shares.at(step).columns("finished") for step, tokens in enumerate(steps)
            ]
        self.tables["text_effects"] = list(self._rows.values())
