"""The tables `replies`, `lengths` and `text_effects`."""

import numpy as np

from stylescope import stats
from stylescope.inputs.banks import NONE, PLACEBO
from stylescope.prompts.judge import Judge
from stylescope.records import plain
from stylescope.results import Table

_LENGTH_STEPS = 17


def text_tables(judge: Judge, cap: int) -> dict[str, Table]:
    tables: dict[str, Table] = {"replies": _replies(judge), "lengths": [], "text_effects": []}
    steps = np.unique(np.linspace(0, cap, _LENGTH_STEPS).round().astype(int))
    lengths = np.where(judge.texts.ended, judge.texts.lengths, np.inf)
    for group in judge.lineup.groups:
        if not (members := judge.heard(group.members)):
            continue
        names = {"level": group.level, "name": group.name}
        alone = group.level == "style" or len(members) == 1
        changes = judge.contrast(members[0]).changes if alone else judge.texts.changes(members, judge.controls(members))
        untested = (
            {"p_adjusted": None, "finding": False} if judge.lineup.styles[members[0]].cluster in (NONE, PLACEBO) else {}
        )
        tables["text_effects"] += [names | plain(change) | untested for change in changes.values()]
        # A cluster's replies to one task are not independent, so the tasks are the sample.
        shares = stats.proportion_interval((lengths[:, members, None] <= steps).mean(1).sum(0), len(lengths))
        tables["lengths"] += [
            names | {"tokens": tokens} | shares.at(step).columns("finished") for step, tokens in enumerate(steps)
        ]
    return tables


def _replies(judge: Judge) -> Table:
    styles, tasks = judge.lineup.styles, judge.lineup.tasks
    return [
        {"style": styles[style].id, "cluster": styles[style].cluster}
        | {"task": tasks[task].id, "category": tasks[task].category, "n_tokens": reply.n_tokens}
        | judge.texts.measured[task, style]
        | {"full_tokens": reply.full_tokens, "ended": reply.ended}
        for (task, style), reply in judge.replies.items()
    ]
