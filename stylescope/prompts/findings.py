"""A sweep's rows in plain sentences, with the answers to the four questions that the post ends on, and one on slop."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from stylescope.prompts.records import CategoryShare, Change, Opposites, Pair, WordingRow, in_words
from stylescope.prompts.verdicts import DERAILED, HOLDS, MIN_TASKS_FOR_VERDICT

_NAMED = 3  # wordings or pairs in one sentence


@dataclass(frozen=True)
class Answer:
    key: str
    question: str
    answer: str  # a sentence or two
    details: list[str] = field(default_factory=list)


def quoted(row: WordingRow) -> str:
    return f"“{row.label}”"


def leading(rows: Sequence[WordingRow]) -> list[WordingRow]:
    """The strongest effect, if possible one that shows in length, and the one that differs most from it in length."""
    active = [row for row in rows if row.effect == "effect"]
    active.sort(key=lambda row: (row.length_ratio.low <= 1 <= row.length_ratio.high, -row.strength.estimate))
    if len(active) < 2:
        return active
    lengths = np.nan_to_num(np.log([row.length_ratio.estimate for row in active]))
    return [active[0], active[1 + np.abs(lengths[1:] - lengths[0]).argmax()]]


def headlines(rows: Sequence[WordingRow], n_tasks: int, replies: bool) -> list[str]:
    if n_tasks < MIN_TASKS_FOR_VERDICT:
        return [f"Too few tasks for verdicts: this run has {n_tasks}, and it takes {MIN_TASKS_FOR_VERDICT}."]
    effects, derailed = [row.effect for row in rows], [row for row in rows if row.effect in DERAILED]
    rest = _rest(
        {
            "with no effect": effects.count("no_effect"),
            "derailing the model": len(derailed),
            "too close to tell": effects.count("undecided"),
        }
    )
    changed = "the replies" if replies else "a reply's first token"
    lines = [f"{_some(effects.count('effect'), len(rows), 'wordings', 'change')} {changed}{rest}."]
    for row in leading(rows):
        lines.append(f"{quoted(row)} has a strength of {row.strength.text('.1f')}{f': {row.text_changes}' * replies}.")
    return lines + [f"With {quoted(row)}, {row.text_changes}." for row in derailed[:_NAMED]]


def synonyms(rows: Sequence[WordingRow], every_pair: Sequence[Pair]) -> Answer:
    answered = partial(Answer, "synonyms", "Which wordings do the same, and which supposed synonyms diverge?")
    row_of = {row.style: row for row in rows}

    def names(pair: Pair) -> str:
        return f"{quoted(row_of[pair.first])} and {quoted(row_of[pair.second])}"

    same = sorted((pair for pair in every_pair if pair.verdict == "same"), key=lambda pair: -pair.cosine.estimate)
    alike = f" {names(same[0])} do the same{f', as do {len(same) - 1} more pairs' * (len(same) > 2)}." if same else ""
    details = [f"{names(pair)} do the same: likeness {pair.cosine.text()}." for pair in same]
    if not (pairs := [pair for pair in every_pair if pair.same_cluster and pair.verdict]):
        return answered(f"No two wordings share a cluster, so there are no synonyms to check.{alike}", details)

    apart = [pair for pair in pairs if pair.verdict in ("overlapping", "unrelated", "opposed")]
    apart.sort(key=lambda pair: pair.cosine.estimate)
    lopsided = [p for p in pairs if {row_of[p.first].effect, row_of[p.second].effect} == {"effect", "no_effect"}]
    verdicts = [pair.verdict for pair in pairs]
    rest = _rest(
        {
            "the same": verdicts.count("same"),
            "with no effect to compare": verdicts.count("no_effect") - len(lopsided),
            "too close to tell": verdicts.count("undecided"),
        }
    )
    answer = f"{_some(len(apart) + len(lopsided), len(pairs), 'pairs of supposed synonyms', 'diverge')}{rest}."
    if apart:
        answer += f" Furthest apart are {names(apart[0])}, at a likeness of {apart[0].cosine.text()}."
    details += [f"{names(p)} are {p.verdict}: likeness {p.cosine.text()}. {p.differences or ''}".strip() for p in apart]
    for pair in lopsided:
        active, idle = sorted((row_of[pair.first], row_of[pair.second]), key=lambda row: row.effect != "effect")
        details.append(f"{quoted(active)} has an effect, and {quoted(idle)} has none.")
    details += [f"Cannot tell for {names(pair)}." for pair in pairs if pair.verdict == "undecided"]
    return answered(answer + alike, details)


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
            fading.append(f"{quoted(row)} falls to {places}.")
    if not holding and not fading:
        return answered("It takes more tasks of each type to tell which effects hold across task types.")
    if not holding:
        return answered(f"{_some(len(fading), len(active), 'effects', 'fade')} on some task type.", fading)
    rest = _rest(
        {"falling short somewhere": len(fading), "too close to tell": len(active) - len(holding) - len(fading)}
    )
    keeping = _some(len(holding), len(active), "effects", "keep")
    held = [f"Holding everywhere: {', '.join(quoted(row) for row in holding)}"]
    return answered(f"{keeping} at least half the usual size on every task type{rest}.", held + fading)


def opposites(pairs: Sequence[Opposites], n_blocks: int) -> Answer:
    answered = partial(Answer, "opposites", "Are opposites opposed, and at which block do they part?")
    if not pairs:
        return answered("No cluster names an opposite, so there are no opposites to follow through the blocks.")
    details = []
    for pair in pairs:
        course = "do not clearly part" if pair.parts_at is None else f"part at block {pair.parts_at}"
        peak = "" if np.isnan(pair.peak_cosine) else f"peaks at {pair.peak_cosine:.2f} in block {pair.peak_block} and "
        verdict = f"{in_words(pair.verdict)}, at a likeness of {pair.likeness.text()}"
        verdict = "at least one has no effect" if pair.verdict == "no_effect" else verdict
        details.append(
            f"{pair.first} and {pair.second}: {verdict}. "
            f"Inside the model they {course}: their centred cosine {peak}ends at {pair.final_cosine.text()}."
        )
    opposed = [f"{pair.first} and {pair.second}" for pair in pairs if pair.verdict == "opposed"]
    answer = f"{_some(len(opposed), len(pairs), 'pairs of opposites', 'pull')} in opposite directions"
    answer += f": {', '.join(opposed)}." if opposed else "."
    if parting := [f"{p.first} and {p.second} at block {p.parts_at}" for p in pairs if p.parts_at is not None]:
        answer += f" Inside the model, these part: {', '.join(parting)} (the last is {n_blocks - 1})."
    return answered(answer, details)


def claims(rows: Sequence[WordingRow], n_reply_tasks: int) -> Answer:
    answered = partial(Answer, "claims", "Does each prompt do what it says?")
    if not n_reply_tasks:
        return answered("No replies were generated, so what the wordings do to the text is not measured.")
    if n_reply_tasks < MIN_TASKS_FOR_VERDICT:
        return answered(f"It takes replies on {MIN_TASKS_FOR_VERDICT} tasks to tell what the wordings do to the text.")
    kept, broken, unshown, unmeasured = (
        [row for row in rows if row.does_what_it_says == status]
        for status in ("yes", "opposite", "not_shown", "unmeasured")
    )
    details = [f"{quoted(row)} keeps its promise: {row.text_changes}." for row in kept]
    details += [f"{quoted(row)} gives the opposite of {row.claim}: {row.text_changes}." for row in broken]
    for claim in dict.fromkeys(row.claim for row in unshown):
        details.append(f"Not shown to give {claim}: {', '.join(quoted(r) for r in unshown if r.claim == claim)}")
    details += [f"{quoted(row)}: {row.text_changes}." for row in unmeasured if row.effect in ("effect", *DERAILED)]
    if not (checked := len(rows) - len(unmeasured)):
        return answered(
            "No wording states a promise to check; a styles file can give one in a promise column.", details
        )
    rest = _rest({"doing the opposite": len(broken), "not shown either way": len(unshown)})
    return answered(f"{_some(len(kept), checked, 'wordings with a promise', 'keep')} it{rest}.", details)


def slop(changes: Sequence[tuple[WordingRow, Change]]) -> Answer:
    """From each wording that has replies, and its change in slop."""
    answered = partial(Answer, "slop", "Which wordings remove the most slop?")
    ranked = [
        (row, change) for row, change in changes if np.isfinite(change.difference).all() and row.effect not in DERAILED
    ]
    if not ranked:
        return answered("There are too few replies to rank the wordings by slop.")
    ranked.sort(key=lambda pair: pair[1].difference.estimate)
    details = [
        f"{quoted(row)}: {change.difference.text('+.1f')} hits in 100 words, from {change.placebo_mean:.1f}."
        for row, change in ranked
    ]
    removing = [row for row, change in ranked if change.finding and change.difference.estimate < 0]
    answer = f"{_some(len(removing), len(ranked), 'wordings', 'clearly remove')} slop."
    return answered(f"{answer} The least is left by {details[0]}", details)


def _some(count: int, total: int, things: str, verb: str) -> str:
    if total == 1:  # the first word of `things` is its plural noun
        noun, _, rest = things.partition(" ")
        return " ".join(filter(None, ["The one", noun[:-1], rest, f"{verb}s" if count else f"is not shown to {verb}"]))
    return f"{count} of the {total} {things} {verb}{'s' if count == 1 else ''}"


def _rest(counts: dict[str, int]) -> str:
    parts = [f"{count} {label}" for label, count in counts.items() if count]
    return f" ({', '.join(parts)})" if parts else ""
