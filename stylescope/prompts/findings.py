"""A sweep's tables in plain sentences, with the answers to the four questions that the post ends on."""

from typing import Any

import numpy as np

from stylescope.inputs.banks import PLACEBO
from stylescope.prompts.verdicts import HOLDS, LIKENESS, MIN_TASKS_FOR_VERDICT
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
    if n_tasks < MIN_TASKS_FOR_VERDICT:
        return [f"Too few tasks for verdicts: this run has {n_tasks}, and it takes {MIN_TASKS_FOR_VERDICT}."]
    active, idle, undecided = (_where(rows, effect=effect) for effect in ("effect", "no_effect", "undecided"))
    rest = _rest({"within the placebos' spread": len(idle), "undecided": len(undecided)})
    lines = [f"{_some(len(active), len(rows), 'wordings', 'move')} the model clearly more than a placebo does{rest}."]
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

    unlike = [pair for pair in pairs if pair["verdict"] in ("overlapping", "unrelated", "opposed")]
    apart = [pair for pair in unlike if pair["cosine_high"] < LIKENESS.cuts[-1]]  # with no slack: this is a claim
    apart.sort(key=lambda pair: pair["cosine"])
    lopsided = [
        p for p in pairs if {rows[p[side]]["effect"] for side in ("first", "second")} == {"effect", "no_effect"}
    ]
    same, undecided = _where(pairs, verdict="same"), _where(pairs, verdict="undecided")
    idle = len(_where(pairs, verdict="no_effect")) - len(lopsided)
    close = len(unlike) - len(apart)
    rest = _rest(
        {"the same": len(same), "borderline": close, "with no effect to compare": idle, "undecided": len(undecided)}
    )
    answer = f"{_some(len(apart) + len(lopsided), len(pairs), 'pairs of supposed synonyms', 'diverge')}{rest}."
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
    rest = _rest({"falling short somewhere": len(fading), "undecided": len(active) - len(holding) - len(fading)})
    answer = (
        f"{_some(len(holding), len(active), 'effects', 'keep')} at least half the usual size on every task type{rest}."
    )
    if not holding and not fading:
        answer = "It takes more tasks of each type to tell which effects hold across task types."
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
    where = f": {', '.join(parting)} (the last is {n_blocks - 1})" if parting else ""
    opposed = len(_where(rows, verdict="opposed"))
    parted = _some(len(parting), len(rows), "pairs of opposites", "part")
    return (
        f"Relative to the mean of all conditions, {parted}{where}. "
        f"Relative to the placebo, {opposed or 'none'} {'are' if opposed > 1 else 'is'} opposed."
    ), details


def _claims(tables: Tables) -> Answer:
    if not tables["replies"]:
        return "No replies were generated, so what the wordings do to the text is not measured.", []
    if len({reply["task"] for reply in tables["replies"]}) < MIN_TASKS_FOR_VERDICT:
        return f"It takes replies on {MIN_TASKS_FOR_VERDICT} tasks to tell what the wordings do to the text.", []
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
    n_changing = sum(row["style"] in changed for row in rows)
    answer = f"{_some(n_changing, len(rows), 'wordings', 'change')} the text clearly."
    if checked := len(rows) - len(unmeasured):
        rest = _rest({"doing the opposite": len(broken), "not shown either way": len(unshown)})
        answer += f" {_some(len(kept), checked, 'with a measurable promise', 'keep')} it{rest}."
    return answer, details


def _some(count: int, total: int, things: str, verb: str) -> str:
    return f"{count} of the {total} {things} {verb}{'s' if count == 1 else ''}"


def _rest(counts: dict[str, int]) -> str:
    parts = [f"{count} {label}" for label, count in counts.items() if count]
    return f" ({', '.join(parts)})" if parts else ""


def _wordings(tables: Tables) -> Table:
    return [row for row in tables["wordings"] if row["cluster"] != PLACEBO]


def _where(rows: Table, **wanted: Any) -> Table:
    return [row for row in rows if all(row[column] == value for column, value in wanted.items())]


def _text(row: dict[str, Any], column: str, spec: str = ".2f") -> str:
    return Interval.from_columns(row, column).text(spec)
