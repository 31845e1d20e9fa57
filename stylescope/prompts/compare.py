"""One or two wordings against many placebos: do they do anything, do they do the same, and are both needed?"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from stylescope.errors import StylescopeError
from stylescope.inputs import Source, Style
from stylescope.prompts.analysis import describe_run, save_run
from stylescope.prompts.capture import captured
from stylescope.prompts.datasheet import DataSheet
from stylescope.prompts.design import UNSTYLED, Design, fresh_placebos
from stylescope.prompts.findings import quoted
from stylescope.prompts.gram import Gram, centre
from stylescope.prompts.logits import fill_lens
from stylescope.prompts.placebo import Effects
from stylescope.prompts.saved import Captures
from stylescope.prompts.verdicts import Verdict, unsettled
from stylescope.records import MISSING, Interval
from stylescope.results import Result

if TYPE_CHECKING:
    from stylescope.engine.model import Model

TASKS = 60  # of the built-in bank
REPLIES = 16
_PLACEBOS_WITH_REPLIES = 4
_FIRST, _SECOND, _BOTH = 1, 2, 3  # places among the styles, after the unstyled condition

_MEANINGS = {
    "same": "Same: they push the model the same way.",
    "overlapping": "Overlapping: they push the model partly the same way.",
    "unrelated": "Unrelated: they push the model in unrelated directions.",
    "opposed": "Opposed: they push the model in opposite directions.",
}


def compare(
    model: "Model",
    first: str,
    second: str | None = None,
    tasks: Source | None = None,
    out: str | Path | None = None,
    max_new_tokens: int = 128,
    limit: int | None = None,
    replies: int | None = REPLIES,
) -> Result:
    """Compare two wordings, or describe one. `summary["verdict"]` is the answer; nothing is kept without `out`.

    It uses 60 built-in tasks or all of `tasks`, unless `limit` gives a number, and generates on `replies` of them.
    """
    return run_compare(model, plan_compare(first, second, tasks, limit, replies), out, max_new_tokens)


def plan_compare(
    first: str, second: str | None, tasks: Source | None, limit: int | None, replies: int | None
) -> Design:
    texts = {"first": first} if second is None else {"first": first, "second": second}
    if not all(isinstance(text, str) and text.strip() for text in texts.values()):
        raise StylescopeError('a wording is empty or not text; give one such as "Keep it brief."')
    styles = [UNSTYLED, *(Style(name, text.strip(), name) for name, text in texts.items())]
    silent = []
    if second is not None:
        one, other = styles[_FIRST].text, styles[_SECOND].text
        if one == other:
            raise StylescopeError("the two wordings are identical; change one, or give just one to see what it does")
        # In both orders, so that the answer does not favour whichever is read last.
        styles += [Style("both", _joined(one, other), "both"), Style("both_reversed", _joined(other, one), "both")]
        silent = [_BOTH + 1]
    placebos = fresh_placebos(styles)
    silent += range(len(styles) + _PLACEBOS_WITH_REPLIES, len(styles) + len(placebos))
    return Design.plan(styles + placebos, tasks, TASKS if tasks is None and limit is None else limit, replies, silent)


def run_compare(model: "Model", design: Design, out: str | Path | None, max_new_tokens: int) -> Result:
    with captured(model, design, out, "compare", max_new_tokens) as captures:
        fill_lens(model, captures)
        result = analyse_compare(captures)
    return replace(result, folder=None) if out is None else result


def analyse_compare(captures: Captures) -> Result:
    design, last_block = captures.design, captures.n_blocks - 1
    sheet = DataSheet(captures, centre(captures.residuals(last_block)))
    two = "second" in design.clusters
    shown = [_FIRST, _SECOND, _BOTH] if two else [_FIRST]
    verdict = sheet.verdict(_FIRST, _SECOND) if two else sheet.effect(_FIRST)
    cosine = sheet.cosine.at(_FIRST, _SECOND) if two else MISSING
    both = _need_for_both(sheet) if two else None

    wordings = [sheet.row(style) for style in shown]
    summary = describe_run(captures, sheet) | {
        "verdict": None if verdict.name == "effect" else verdict.name,
        "cosine": cosine,
        "more_tasks": verdict.more_tasks,
        "both": both,
        "wordings": wordings,
        "block": last_block,
        "findings": [_headline(sheet, verdict, two), *_details(sheet, shown, cosine, both)],
    }
    tables: dict[str, Sequence[Any]] = {
        "wordings": wordings,
        "strengths": [
            {"style": style.id, "cluster": style.cluster, "text": style.text}
            | sheet.strength.at(index).columns("strength")
            for index, style in enumerate(design.styles)
            if index in shown + design.placebos
        ],
        "cosines": [_cosine_at(captures, block) for block in range(last_block + 1) if two],
        **sheet.text.tables,
    }
    return save_run(captures, sheet, summary, tables)


def _joined(first: str, second: str) -> str:
    return f"{first}. {second}" if first[-1].isalnum() else f"{first} {second}"


def _cosine_at(captures: Captures, block: int) -> dict[str, Any]:
    design = captures.design
    effects = Effects(Gram.of(centre(captures.residuals(block))), design.weights[[_FIRST, _SECOND]], design.placebos)
    return {"block": block} | effects.cosine().at(0, 1).columns("cosine")


def _headline(sheet: DataSheet, verdict: Verdict, two: bool) -> str:
    wordings = {style: quoted(sheet.design.styles[style].text) for style in (_FIRST, _SECOND)[: 1 + two]}
    if verdict.name == "undecided":
        return f"Undecided: {_what_would_settle(verdict, sheet.n_tasks)}"
    if verdict.name == "no_effect":
        idle = [text for style, text in wordings.items() if sheet.effect(style).name == "no_effect"]
        return (
            f"No effect: {' and '.join(idle)} {'move' if idle[1:] else 'moves'} the model no more than a placebo can."
        )
    if verdict.name == "effect":
        return (
            f"It has an effect: over {sheet.n_tasks} tasks it moves the model clearly more than a placebo does, "
            f"with a consistency of {sheet.consistency.at(_FIRST).text()}."
        )
    return _MEANINGS[verdict.name]


def _details(sheet: DataSheet, shown: list[int], cosine: Interval, both: dict[str, Any] | None) -> list[str]:
    lines = []
    if np.isfinite(cosine).all():
        lines.append(f"Cosine {cosine.text()}, against {len(sheet.design.placebos)} placebos on {sheet.n_tasks} tasks.")
    for style in shown:
        name = "Together" if style == _BOTH else quoted(sheet.design.styles[style].text)
        if np.isfinite(strength := sheet.strength.at(style)).all():
            lines.append(f"{name}: {strength.text('.1f')} times a placebo. Text: {sheet.text.changes(style)}.")
    return lines + ([f"Do you need both? {both['sentence']}"] if both else [])


def _what_would_settle(verdict: Verdict, n_tasks: int) -> str:
    if verdict.more_tasks is None:
        return "the effects are too faint to measure on these tasks."
    in_all = n_tasks + verdict.more_tasks
    return f"about {verdict.more_tasks:,} more tasks would settle it ({in_all:,} in all; see --limit and --tasks)."


def _need_for_both(sheet: DataSheet) -> dict[str, Any]:
    together = sheet.design.cluster_group("both")
    shares = [sheet.effects.share_given_by(style, together) for style in (_FIRST, _SECOND)]
    joint = sheet.effect(together)
    enough = [sheet.enough(_FIRST, _SECOND, together), sheet.enough(_SECOND, _FIRST, together)]
    first, second = (quoted(sheet.design.styles[style].text) for style in (_FIRST, _SECOND))
    sufficient = [name for name, one in zip(("first", "second"), enough, strict=True) if one.name == "enough"]
    if joint.name == "no_effect":
        answer, sentence = "neither", "No: together they do no more than a placebo can."
    elif joint.name == "effect" and len(sufficient) == 2:
        answer, sentence = "either", "No: either is enough."
    elif joint.name == "effect" and sufficient:
        answer, sentence = sufficient[0], f"No: {first if sufficient[0] == 'first' else second} is enough."
    elif waiting := unsettled([joint, *enough]):
        answer, sentence = "undecided", f"Undecided: {_what_would_settle(waiting, sheet.n_tasks)}"
    else:
        answer, sentence = "both", "Yes: neither alone does what they do together."
    if answer != "neither" and np.isfinite(shares).all():
        sentence += (
            f" Alone, the first gives {shares[0].text('.0%')} of the joint effect, the second {shares[1].text('.0%')}."
        )
    return {
        "answer": answer,
        "sentence": sentence,
        "first_alone": shares[0],
        "second_alone": shares[1],
    }
