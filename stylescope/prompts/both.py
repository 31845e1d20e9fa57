"""Do you need both wordings? Judged from what each does alone and what they do together."""

from typing import Any

import numpy as np

from stylescope.prompts.judge import Judge
from stylescope.prompts.phrases import phrases_in
from stylescope.prompts.verdicts import DERAILED, ENOUGH, KEPT, Verdict, unsettled, what_would_settle

FIRST, SECOND, BOTH = 1, 2, 3  # places among the styles, after the unstyled condition
_NAMES = {FIRST: "first", SECOND: "second"}


def need_for_both(judge: Judge, labels: dict[int, str]) -> dict[str, Any]:
    together = judge.lineup.cluster_group("both")
    shares = {style: judge.effects.share_given_by(style, together) for style in _NAMES}
    answer, sentence = _answer(judge, together, {style: f"“{labels[style]}”" for style in _NAMES})
    if answer in ("both", "undecided") and np.isfinite(list(shares.values())).all():
        first, second = (share.text(".0%") for share in shares.values())
        sentence += f" Alone, the first gives {first} of the joint effect, the second {second}."
    return {"answer": answer, "sentence": sentence, "first_alone": shares[FIRST], "second_alone": shares[SECOND]}


def _answer(judge: Judge, together: int, quoted: dict[int, str]) -> tuple[str, str]:
    alone = {style: judge.effect(style)[0] for style in _NAMES}
    joint, shown = judge.effect(BOTH)
    active = [style for style in _NAMES if alone[style].name == "effect"]
    lost = [style for style in active if _lost(judge, style, together)]
    enough = {style: _enough(judge, style, together) for style in active}
    if derailing := [style for style in _NAMES if alone[style].name in DERAILED]:
        return _NAMES[active[0]] if active else "neither", f"No: drop {quoted[derailing[0]]}, which derails the model."
    if joint.name in DERAILED:
        return "conflict", f"No: they conflict. With both, {shown}."
    if judge.pair(FIRST, SECOND).name == "opposed" or lost:
        outcome = f" Together, little is left of {' or '.join(quoted[style] for style in lost)}." if lost else ""
        return "conflict", f"No: they conflict, so keep the one that you mean.{outcome}"
    if not active and joint.name == "no_effect":
        return "neither", "No: alone or together, they do no more than a sentence that asks for nothing."
    sufficient = [style for style in active if enough[style].name == "enough"]
    if sufficient and judge.pair(FIRST, SECOND).name == "same":
        return "either", "No: either is enough."
    if len(sufficient) == 2:
        nearer = max(sufficient, key=lambda style: judge.effects.share_given_by(style, together).estimate)
        return "one", f"No: keep the one that you mean. Together they are most like {quoted[nearer]}."
    if sufficient:
        return _NAMES[sufficient[0]], f"No: {quoted[sufficient[0]]} is enough."
    idle = [style for style in _NAMES if alone[style].name == "no_effect"]
    if active and idle and not judge.contrast(BOTH, active[0]).findings:
        return _NAMES[active[0]], f"No: the model ignores {quoted[idle[0]]}."
    if waiting := unsettled([joint, *alone.values(), *enough.values()]):
        return "undecided", f"Cannot tell: {what_would_settle(waiting, judge.n_tasks)}"
    if joint.name == "no_effect":
        return "undecided", f"Cannot tell: {what_would_settle(Verdict('undecided'), judge.n_tasks)}"
    return "both", "Yes: neither alone does what they do together."


def _lost(judge: Judge, style: int, together: int) -> bool:
    """Whether little of a wording's effect is left in the joint one: in the text if it shows there, else in the mix."""
    alone, joint = judge.contrast(style), judge.contrast(BOTH)
    kept = [
        joint.changes[key].difference.estimate / change.difference.estimate
        for key, change in alone.changes.items()
        if change.finding
    ]
    kept += [
        sum(phrase in phrases_in(reply) for reply in judge.said(BOTH)) / count
        for phrase, count in alone.phrases.habits.items()
    ]
    if kept:
        return max(kept) < KEPT.cuts[0]
    return KEPT.judge(judge.effects.share_kept_in(style, together), judge.n_tasks).name == "lost"


def _enough(judge: Judge, style: int, together: int) -> Verdict:
    """Not if adding the other wording changes the text."""
    if judge.contrast(BOTH, style).findings:
        return Verdict("short")
    return ENOUGH.judge(judge.effects.share_given_by(style, together), judge.n_tasks)
