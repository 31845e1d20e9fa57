"""One or two wordings: do they do anything, do they do the same, and are both needed?"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from stylescope.errors import StylescopeError
from stylescope.inputs import Source, Style
from stylescope.prompts.analysis import describe_run, save_run, shared_tables
from stylescope.prompts.both import BOTH, FIRST, SECOND, need_for_both
from stylescope.prompts.capture import Evidence, gathered
from stylescope.prompts.datasheet import DataSheet
from stylescope.prompts.design import ADDED_PLACEBOS, UNSTYLED, Design, fresh_placebos
from stylescope.prompts.examples import example
from stylescope.prompts.gram import Gram, centre
from stylescope.prompts.labels import labels
from stylescope.prompts.logits import fill_lens
from stylescope.prompts.metrics import Measures, OwnMetrics
from stylescope.prompts.placebo import Effects
from stylescope.prompts.records import WordingRow, in_words
from stylescope.prompts.saved import Captures
from stylescope.prompts.verdicts import DERAILED, Verdict, what_would_settle
from stylescope.records import MISSING
from stylescope.results import Result
lazy from stylescope.engine.model import Model

TASKS = 24  # of the built-in bank

_MEANINGS = {
    "same": "Same: one can replace the other.",
    "overlapping": "Overlapping: they change the replies partly in the same way, but one cannot replace the other.",
    "unrelated": "Unrelated: they change different things about the replies.",
    "opposed": "Opposed: they pull the replies in opposite directions.",
}


def compare(
    model: Model,
    first: str,
    second: str | None = None,
    tasks: Source | None = None,
    out: str | Path | None = None,
    max_new_tokens: int = 128,
    limit: int | None = None,
    replies: int | None = None,
    place: str = "before",
    metrics: OwnMetrics | None = None,
) -> Result:
    """Compare two wordings, or describe one. `summary["verdict"]` is the answer; nothing is kept without `out`.

    It uses 24 built-in tasks or all of `tasks`, unless `limit` gives a number. The other options are `sweep`'s.
    """
    design = plan_compare(first, second, tasks, limit, replies, place)
    return run_compare(model, design, out, max_new_tokens, Measures(metrics))


def plan_compare(
    first: str, second: str | None, tasks: Source | None, limit: int | None, replies: int | None, place: str = "before"
) -> Design:
    texts = {"first": first} if second is None else {"first": first, "second": second}
    if not all(isinstance(text, str) and text.strip() for text in texts.values()):
        raise StylescopeError('a wording is empty or not text; give one such as "Keep it brief."')
    styles = [UNSTYLED, *(Style(name, text.strip(), name) for name, text in texts.items())]
    silent = []
    if second is not None:
        one, other = styles[FIRST].text, styles[SECOND].text
        if one == other:
            raise StylescopeError("the two wordings are identical; change one, or give just one to see what it does")
        # In both orders, so that the answer does not favour whichever is read last.
        styles += [Style("both", _joined(one, other), "both"), Style("both_reversed", _joined(other, one), "both")]
        silent = [BOTH + 1]
    styles += fresh_placebos(styles)[:ADDED_PLACEBOS]
    return Design.plan(styles, tasks, TASKS if tasks is None and limit is None else limit, replies, place, silent)


def run_compare(
    model: Model, design: Design, out: str | Path | None, max_new_tokens: int, measures: Measures
) -> Result:
    with gathered(model, design, out, "compare", max_new_tokens) as evidence:
        fill_lens(model, evidence.captures)
        result = analyse_compare(evidence, measures)
    return replace(result, folder=None) if out is None else result


def analyse_compare(evidence: Evidence, measures: Measures) -> Result:
    captures, last_block = evidence.captures, evidence.captures.n_blocks - 1
    sheet = DataSheet(evidence, centre(captures.residuals(last_block)), measures)
    judge, two = sheet.judge, "second" in captures.design.clusters
    given = [FIRST, SECOND] if two else [FIRST]
    texts = labels({sheet.lineup.styles[style].id: sheet.lineup.styles[style].text for style in given})
    sheet.labels = dict(zip(given, texts.values(), strict=True)) | {BOTH: "Both together"}
    wordings = [sheet.row(style) for style in given + [BOTH] * two]
    verdict = judge.pair(FIRST, SECOND) if two else judge.effect(FIRST)[0]
    likeness = judge.likeness.at(FIRST, SECOND) if two else MISSING
    differences = judge.differences(FIRST, SECOND, sheet.labels) if two else None
    both = need_for_both(judge, sheet.labels) if two else None

    scope = "" if evidence.replies else "At the first token only. "
    findings = [scope + _headline(verdict, wordings[:2], judge.n_tasks), *filter(None, [differences])]
    findings += [_line(row) for row in wordings]
    if np.isfinite(likeness).all() and all(row.effect == "effect" for row in wordings[:2]):
        findings.append(f"Likeness {likeness.text()} on {judge.n_tasks} tasks, where 1 is alike and -1 is opposite.")
    summary = describe_run(sheet) | {
        "verdict": None if verdict.name == "effect" else "no_effect" if verdict.name in DERAILED else verdict.name,
        "cosine": likeness,
        "last_token_cosine": sheet.last_token_cosine.at(FIRST, SECOND) if two else MISSING,
        "more_tasks": verdict.more_tasks,
        "differences": differences,
        "both": both,
        "wordings": wordings,
        "example": example(judge, given, sheet.labels),
        "block": last_block,
        "findings": findings + ([f"Do you need both? {both['sentence']}"] if both else []),
    }
    tables: dict[str, Sequence[Any]] = {
        "wordings": wordings,
        "cosines": [_cosine_at(captures, block) for block in range(last_block + 1) if two],
        **shared_tables(sheet),
    }
    return save_run(sheet, summary, tables)


def _joined(first: str, second: str) -> str:
    if "\n" in first + second:
        return f"{first}\n{second}"
    return f"{first}. {second}" if first[-1].isalnum() else f"{first} {second}"


def _cosine_at(captures: Captures, block: int) -> dict[str, Any]:
    design = captures.design
    effects = Effects(Gram.of(centre(captures.residuals(block))), design.weights[[FIRST, SECOND]], design.baselines)
    return {"block": block} | effects.cosine().at(0, 1).columns("cosine")


def _headline(verdict: Verdict, rows: list[WordingRow], n_tasks: int) -> str:
    if derailed := [row for row in rows if row.effect in DERAILED]:
        return " ".join(f"With “{row.label}”, {row.text_changes}." for row in derailed)
    idle, active = ([f"“{row.label}”" for row in rows if row.effect == name] for name in ("no_effect", "effect"))
    if verdict.name == "undecided":
        known = f"{' and '.join(active)} {'have' if active[1:] else 'has'} an effect. " if active else ""
        return f"{known}Cannot tell{' how they compare' * bool(active)}: {what_would_settle(verdict, n_tasks)}"
    if len(idle) == len(rows):
        verb = "do" if idle[1:] else "does"
        return f"No effect: {' and '.join(idle)} {verb} no more than a sentence that asks for nothing."
    if idle:
        return f"Only {active[0]} has an effect; {idle[0]} has none." if active else f"{idle[0]} has no effect."
    return _MEANINGS.get(verdict.name, f"{active[0]} has an effect.")


def _line(row: WordingRow) -> str:
    name = row.label if row.style == "both" else f"“{row.label}”"
    strength = f" Strength {row.strength.text('.1f')}." if np.isfinite(row.strength).all() else ""
    verdict = f"{in_words(row.effect)}; " if row.effect in ("no_effect", "undecided") else ""
    return f"{name}: {verdict}{row.text_changes}.{strength}"
