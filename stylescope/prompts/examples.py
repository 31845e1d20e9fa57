"""The task whose replies show a finding best."""

from collections.abc import Sequence

import numpy as np

from stylescope.prompts.gram import diagonal
from stylescope.prompts.judge import Judge
from stylescope.prompts.phrases import phrases_in
from stylescope.prompts.records import Example, ExampleReply

_VISIBLY = 1.3  # times as long


def example(judge: Judge, styles: Sequence[int], labels: dict[int, str]) -> Example | None:
    """Of the tasks on which most of these wordings' findings can be seen beside the plain reply, the typical one.
    If two wordings differ in length, showing that comes first."""
    if not (styles := judge.heard(list(styles))):
        return None
    shown = np.round(sum(_shown(judge, style) for style in styles), 3)
    if len(styles) == 2 and (length := judge.contrast(*styles).length) and not length.low <= 0 <= length.high:
        shown = shown + 2 * (_visibly_longer(*map(judge.said, styles)) * length.estimate > 0)
    candidates = np.flatnonzero(shown == shown.max())
    sizes = diagonal(judge.effects.gram.cross)[:, styles].sum(1)
    task = judge.tasks[candidates[np.argsort(sizes[candidates], kind="stable")[len(candidates) // 2]]]
    replies = [(labels.get(style), judge.replies[task, style]) for style in (0, *styles)]
    return Example(
        judge.lineup.tasks[task].transcript,
        [ExampleReply(label, reply.text, reply.truncated, reply.full_tokens, reply.ended) for label, reply in replies],
    )


def _shown(judge: Judge, style: int) -> np.ndarray:
    """[tasks]: the share of the wording's findings that its reply shows."""
    contrast, (verdict, _) = judge.contrast(style), judge.effect(style)
    own, plain = judge.said(style), judge.said(0)
    if verdict.name in ("no_effect", "undecided"):
        return np.zeros(len(own))
    paired = dict(zip(judge.texts.keys, judge.texts.paired([style], [0]).T, strict=True))
    paired["length"] = _visibly_longer(own, plain)
    found = [change for change in contrast.changes.values() if change.finding]
    signs = [paired[change.measure] * change.difference.estimate > 0 for change in found]
    signs.append(np.array([bool(set(contrast.phrases.more[:3]) & phrases_in(reply)) for reply in own]))
    if verdict.name == "stops_answering":
        signs = [np.array([own.count(reply) > 1 for reply in own])]
    return np.mean(signs, 0)


def _visibly_longer(own: Sequence[str], others: Sequence[str]) -> np.ndarray:
    """[tasks]: 1, -1 or 0, for the text that is shown."""
    ratios = np.log([(len(one) + 1) / (len(other) + 1) for one, other in zip(own, others, strict=True)])
    return np.sign(ratios) * (np.abs(ratios) > np.log(_VISIBLY))
