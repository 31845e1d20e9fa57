"""A sweep's rows in plain sentences, with the answers to the four questions that the post ends on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from stylescope.prompts.records import CategoryShare, Opposites, Pair, WordingRow
from stylescope.prompts.verdicts import HOLDS, LIKENESS, MIN_TASKS_FOR_VERDICT
from stylescope.results import Table

_LONGEST_QUOTE = 70


@dataclass(frozen=True)
class Answer:
    key: str
    question: str
    answer: str  # a sentence or two
    details: list[str] = field(default_factory=list)


def quoted(text: str) -> str:
    text = " ".join(text.split())
    return f"“{text[: _LONGEST_QUOTE - 1]}…”" if len(text) > _LONGEST_QUOTE else f"“{text}”"


def headlines(rows: Sequence[WordingRow], n_tasks: int) -> list[str]:
    if n_tasks < MIN_TASKS_FOR_VERDICT:
        return [f"Too few tasks for verdicts: this run has {n_tasks}, and it takes {MIN_TASKS_FOR_VERDICT}."]
    active, effects = [row for row in rows if row.effect == "effect"], [row.effect for row in rows]
    rest = _rest({"within the placebos' spread": effects.count("no_effect"), "undecided": effects.count("undecided")})
    lines = [f"{_some(len(active), len(rows), 'wordings', 'move')} the model clearly more than a placebo does{rest}."]
    if active:
        strongest = max(active, key=lambda row: row.strength.estimate)
        steadiest = max(active, key=lambda row: row.consistency.estimate)
        lines.append(
            f"The strongest is {quoted(strongest.text)}, at {strongest.strength.text('.1f')} times a placebo; "
            f"the most consistent across tasks is {quoted(steadiest.text)}, at {steadiest.consistency.text()}."
        )
    return lines


def synonyms(rows: Sequence[WordingRow], every_pair: Sequence[Pair]) -> Answer:
    answered = partial(Answer, "synonyms", "Which supposed synonyms diverge?")
    pairs = [pair for pair in every_pair if pair.same_cluster and pair.verdict]
    if not pairs:
        return answered("No two wordings share a cluster, so there are no synonyms to check.")
    row_of = {row.style: row for row in rows}

    def names(pair: Pair) -> str:
        return f"{quoted(row_of[pair.first].text)} and {quoted(row_of[pair.second].text)}"

    unlike = [pair for pair in pairs if pair.verdict in ("overlapping", "unrelated", "opposed")]
    apart = [pair for pair in unlike if pair.cosine.high < LIKENESS.cuts[-1]]  # with no slack: this is a claim
    apart.sort(key=lambda pair: pair.cosine.estimate)
    lopsided = [p for p in pairs if {row_of[p.first].effect, row_of[p.second].effect} == {"effect", "no_effect"}]
    verdicts = [pair.verdict for pair in pairs]
    rest = _rest(
        {
            "the same": verdicts.count("same"),
            "borderline": len(unlike) - len(apart),
            "with no effect to compare": verdicts.count("no_effect") - len(lopsided),
            "undecided": verdicts.count("undecided"),
        }
    )
    answer = f"{_some(len(apart) + len(lopsided), len(pairs), 'pairs of supposed synonyms', 'diverge')}{rest}."
    if apart:
        answer += f" Furthest apart are {names(apart[0])}, at a cosine of {apart[0].cosine.text()}."
    details = [f"{names(pair)} are {pair.verdict}: cosine {pair.cosine.text()}." for pair in apart]
    for pair in lopsided:
        active, idle = sorted((row_of[pair.first], row_of[pair.second]), key=lambda row: -row.strength.estimate)
        details.append(f"{quoted(active.text)} has an effect, and {quoted(idle.text)} has none.")
    return answered(answer, details)


def across_tasks(rows: Sequence[WordingRow], categories: Sequence[CategoryShare], n_tasks: int) -> Answer:
    answered = partial(Answer, "tasks", "Which effects hold across task types?")
    if not categories:
        return answered("The tasks do not fall into categories large enough to compare.")
    active = [row for row in rows if row.effect == "effect"]
    if not active:
        return answered("No wording has a clear effect to follow across task types.")
    holding, fading = [], []
    for row in active:
        own = [each for each in categories if (each.level, each.name) == ("style", row.style)]
        verdicts = [HOLDS.judge(each.share, n_tasks).name for each in own]
        if set(verdicts) == {"holds"}:
            holding.append(row)
        if faded := [each for each, verdict in zip(own, verdicts, strict=True) if verdict == "fades"]:
            places = ", ".join(f"{each.share.text('.0%')} on {each.category}" for each in faded)
            fading.append(f"{quoted(row.text)} falls to {places}.")
    if not holding and not fading:
        return answered("It takes more tasks of each type to tell which effects hold across task types.")
    rest = _rest({"falling short somewhere": len(fading), "undecided": len(active) - len(holding) - len(fading)})
    keeping = _some(len(holding), len(active), "effects", "keep")
    held = [f"Holding everywhere: {', '.join(quoted(row.text) for row in holding)}"] if holding else []
    return answered(f"{keeping} at least half the usual size on every task type{rest}.", held + fading)


def opposites(pairs: Sequence[Opposites], n_blocks: int) -> Answer:
    answered = partial(Answer, "opposites", "At which block do opposites part?")
    if not pairs:
        return answered("No cluster names an opposite, so there are no opposites to follow through the blocks.")
    details = []
    for pair in pairs:
        course = "do not clearly part" if pair.parts_at is None else f"part at block {pair.parts_at}"
        peak = "" if np.isnan(pair.peak_cosine) else f"peaks at {pair.peak_cosine:.2f} in block {pair.peak_block} and "
        details.append(
            f"{pair.first} and {pair.second} {course}: centred on all conditions, their cosine {peak}"
            f"ends at {pair.final_cosine.text()}. Against the placebo it is {pair.vs_placebo.text()}: "
            f"{pair.verdict.replace('_', ' ')}."
        )
    parting = [f"{p.first} and {p.second} at block {p.parts_at}" for p in pairs if p.parts_at is not None]
    where = f": {', '.join(parting)} (the last is {n_blocks - 1})" if parting else ""
    opposed = sum(pair.verdict == "opposed" for pair in pairs)
    parted = _some(len(parting), len(pairs), "pairs of opposites", "part")
    return answered(
        f"Relative to the mean of all conditions, {parted}{where}. "
        f"Relative to the placebo, {opposed or 'none'} {'are' if opposed > 1 else 'is'} opposed.",
        details,
    )


def claims(rows: Sequence[WordingRow], text_tables: dict[str, Table]) -> Answer:
    answered = partial(Answer, "claims", "Does each prompt do what it says?")
    if not text_tables["replies"]:
        return answered("No replies were generated, so what the wordings do to the text is not measured.")
    if len({reply["task"] for reply in text_tables["replies"]}) < MIN_TASKS_FOR_VERDICT:
        return answered(f"It takes replies on {MIN_TASKS_FOR_VERDICT} tasks to tell what the wordings do to the text.")
    kept, broken, unshown, unmeasured = (
        [row for row in rows if row.does_what_it_says == status]
        for status in ("yes", "opposite", "not_shown", "unmeasured")
    )
    details = [f"{quoted(row.text)} gives {row.claim}: {row.text_changes}." for row in kept]
    details += [f"{quoted(row.text)} gives the opposite of {row.claim}: {row.text_changes}." for row in broken]
    for claim in dict.fromkeys(row.claim for row in unshown):
        details.append(f"Not shown to give {claim}: {', '.join(quoted(r.text) for r in unshown if r.claim == claim)}")
    changed = {row["name"] for row in text_tables["text_effects"] if row["level"] == "style" and row["finding"]}
    details += [f"{quoted(row.text)}: {row.text_changes}." for row in unmeasured if row.style in changed]
    n_changing = sum(row.style in changed for row in rows)
    answer = f"{_some(n_changing, len(rows), 'wordings', 'change')} the text clearly."
    if checked := len(rows) - len(unmeasured):
        rest = _rest({"doing the opposite": len(broken), "not shown either way": len(unshown)})
        answer += f" {_some(len(kept), checked, 'with a measurable promise', 'keep')} it{rest}."
    return answered(answer, details)


def _some(count: int, total: int, things: str, verb: str) -> str:
    return f"{count} of the {total} {things} {verb}{'s' if count == 1 else ''}"


def _rest(counts: dict[str, int]) -> str:
    parts = [f"{count} {label}" for label, count in counts.items() if count]
    return f" ({', '.join(parts)})" if parts else ""
