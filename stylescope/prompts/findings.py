"""A sweep's tables in plain sentences, with the answers to the four questions that the post ends on."""

from typing import Any

import numpy as np

from stylescope.inputs.banks import PLACEBO
from stylescope.prompts.verdicts import HOLDS, MIN_TASKS
from stylescope.results import Table
from stylescope.stats import Interval

Tables = dict[str, Table]
Answer = tuple[str, list[str]]  # one sentence, and the details behind it

_LONGEST_QUOTE = 70


def quoted(text: str) -> str:
    text = " ".join(text.split())
    return f"“{text[: _LONGEST_QUOTE - 1]}…”" if len(text) > _LONGEST_QUOTE else f"“{text}”"


def headlines(tables: Tables, n_tasks: int) -> list[str]:
    rows = _wordings(tables)
    if n_tasks < MIN_TASKS:
        return [f"Too few tasks for verdicts: this run has {n_tasks}, and it takes {MIN_TASKS}."]
    active, idle, undecided = (_where(rows, effect=effect) for effect in ("effect", "no_effect", "undecided"))
    lines = [
        f"Over {n_tasks} tasks, wordings that move the model clearly more than a placebo does: {len(active)} of "
        f"{len(rows)} ({len(idle)} within the placebos' spread, {len(undecided)} undecided)."
    ]
    if active:
        strongest, steadiest = (max(active, key=lambda row: row[name]) for name in ("strength", "consistency"))
        lines.append(
            f"The strongest is {quoted(strongest['text'])}, at {_text(strongest, 'strength', '.1f')} times a placebo; "
            f"the most consistent across tasks is {quoted(steadiest['text'])}, at {_text(steadiest, 'consistency')}."
        )
    return lines


def answers(tables: Tables, n_tasks: int, n_blocks: int) -> list[dict[str, Any]]:
    questions = (
        ("synonyms", "Which supposed synonyms diverge?", _synonyms(tables)),
        ("tasks", "Which effects hold across task types?", _across_tasks(tables, n_tasks)),
        ("opposites", "At which block do opposites part?", _opposites(tables, n_blocks)),
        ("claims", "Does each prompt do what it says?", _claims(tables)),
    )
    return [
        {"key": key, "question": question, "answer": answer, "details": details}
        for key, question, (answer, details) in questions
    ]


def _synonyms(tables: Tables) -> Answer:
    pairs = [pair for pair in _where(tables["pairs"], same_cluster=True) if pair["verdict"]]
    if not pairs:
        return "No two wordings share a cluster, so there are no synonyms to check.", []
    rows = {row["style"]: row for row in tables["wordings"]}

    def names(pair: dict[str, Any]) -> str:
        return f"{quoted(rows[pair['first']]['text'])} and {quoted(rows[pair['second']]['text'])}"

    apart = [pair for pair in pairs if pair["verdict"] in ("overlapping", "unrelated", "opposed")]
    apart.sort(key=lambda pair: pair["cosine"])
    lopsided = [
        p for p in pairs if {rows[p[side]]["effect"] for side in ("first", "second")} == {"effect", "no_effect"}
    ]
    same, undecided = _where(pairs, verdict="same"), _where(pairs, verdict="undecided")
    idle = len(_where(pairs, verdict="no_effect")) - len(lopsided)
    answer = (
        f"Pairs of supposed synonyms that diverge: {len(apart) + len(lopsided)} of {len(pairs)} ({len(same)} the same, "
        f"{idle} where one or both have no effect, {len(undecided)} undecided)."
    )
    if apart:
        answer += f" Furthest apart are {names(apart[0])}, at a cosine of {_text(apart[0], 'cosine')}."
    details = [f"{names(pair)} are {pair['verdict']}: cosine {_text(pair, 'cosine')}." for pair in apart]
    for pair in lopsided:
        active, idle_one = sorted((rows[pair["first"]], rows[pair["second"]]), key=lambda row: -row["strength"])
        details.append(f"{quoted(active['text'])} has an effect, and {quoted(idle_one['text'])} has none.")
    return answer, details


def _across_tasks(tables: Tables, n_tasks: int) -> Answer:
    if not tables["categories"]:
        return "The tasks do not fall into categories large enough to compare.", []
    active = _where(_wordings(tables), effect="effect")
    if not active:
        return "No wording has a clear effect to follow across task types.", []
    holding, fading = [], []
    for wording in active:
        shares = _where(tables["categories"], level="style", name=wording["style"])
        verdicts = [HOLDS.judge(Interval.from_columns(row, "share"), n_tasks).name for row in shares]
        if set(verdicts) == {"holds"}:
            holding.append(wording)
        if faded := [row for row, verdict in zip(shares, verdicts, strict=True) if verdict == "fades"]:
            places = ", ".join(f"{_text(row, 'share', '.0%')} on {row['category']}" for row in faded)
            fading.append(f"{quoted(wording['text'])} falls to {places}.")
    answer = (
        f"Effects that keep at least half their usual size on every task type: {len(holding)} of {len(active)} "
        f"({len(fading)} falling below it somewhere, {len(active) - len(holding) - len(fading)} undecided)."
    )
    held = [f"Holding everywhere: {', '.join(quoted(row['text']) for row in holding)}"] if holding else []
    return answer, held + fading


def _opposites(tables: Tables, n_blocks: int) -> Answer:
    rows = tables["opposites"]
    if not rows:
        return "No cluster names an opposite, so there are no opposites to follow through the blocks.", []
    details = []
    for row in rows:
        course = "do not clearly part" if row["parts_at"] is None else f"part at block {row['parts_at']}"
        peak = (
            ""
            if np.isnan(row["peak_cosine"])
            else f"peaks at {row['peak_cosine']:.2f} in block {row['peak_block']} and "
        )
        details.append(
            f"{row['first']} and {row['second']} {course}: centred on all conditions, their cosine {peak}"
            f"ends at {_text(row, 'final_cosine')}. Against the placebo it is {_text(row, 'vs_placebo')}: "
            f"{row['verdict'].replace('_', ' ')}."
        )
    parting = [
        f"{row['first']} and {row['second']} at block {row['parts_at']}" for row in rows if row["parts_at"] is not None
    ]
    where = f" ({'; '.join(parting)}; the last block is {n_blocks - 1})" if parting else ""
    return (
        f"Pairs of opposites that part, relative to the mean of all conditions: {len(parting)} of {len(rows)}{where}. "
        f"Pairs that are opposed relative to the placebo: {len(_where(rows, verdict='opposed'))}."
    ), details


def _claims(tables: Tables) -> Answer:
    if not tables["replies"]:
        return "No replies were generated, so what the wordings do to the text is not measured.", []
    rows = _wordings(tables)
    kept, broken, unshown, unmeasured = (
        _where(rows, does_what_it_says=status) for status in ("yes", "opposite", "not_shown", "unmeasured")
    )
    details = [f"{quoted(row['text'])} gives {row['claim']}: {row['text_changes']}." for row in kept]
    details += [f"{quoted(row['text'])} gives the opposite of {row['claim']}: {row['text_changes']}." for row in broken]
    for claim in dict.fromkeys(row["claim"] for row in unshown):
        details.append(
            f"Not shown to give {claim}: {', '.join(quoted(r['text']) for r in _where(unshown, claim=claim))}"
        )
    changed = {row["name"] for row in _where(tables["text_effects"], level="style", finding=True)}
    details += [f"{quoted(row['text'])}: {row['text_changes']}." for row in unmeasured if row["style"] in changed]
    answer = f"Wordings that clearly change the text: {sum(row['style'] in changed for row in rows)} of {len(rows)}."
    if checked := len(rows) - len(unmeasured):
        answer += (
            f" Of those with a promise that stylometrics can check ({checked}), it is kept by {len(kept)}, "
            f"reversed by {len(broken)} and not shown for {len(unshown)}."
        )
    return answer, details


def _wordings(tables: Tables) -> Table:
    return [row for row in tables["wordings"] if row["cluster"] != PLACEBO]


def _where(rows: Table, **wanted: Any) -> Table:
    return [row for row in rows if all(row[column] == value for column, value in wanted.items())]


def _text(row: dict[str, Any], column: str, spec: str = ".2f") -> str:
    return Interval.from_columns(row, column).text(spec)
