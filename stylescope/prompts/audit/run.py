"""Audit a system prompt, and put the findings in words."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from stylescope.errors import StylescopeError
from stylescope.inputs import Source, Task, balanced, read_tasks
from stylescope.inputs.banks import short_tasks, text_or_file
from stylescope.prompts.audit.changes import Changes, changes, examples
from stylescope.prompts.audit.evidence import Evidence
from stylescope.prompts.audit.readings import Readings
from stylescope.prompts.audit.records import Conflict, Line, Shorter
from stylescope.prompts.audit.rules import Rules
from stylescope.prompts.audit.shorter import share_of_effect, shorten
from stylescope.prompts.audit.verdicts import Finding, Verdicts
from stylescope.records import plain
from stylescope.results import Result, save_result
from stylescope.store import RunFolder
lazy from stylescope.engine.model import Model

TASKS = 15  # of the built-in bank
MIN_TASKS, MAX_RULES, MAX_CHARACTERS = 6, 200, 100_000
MAX_READINGS = 20_000  # rules x tasks, which are held in memory
_VERDICTS = ("needed", "redundant", "conflicting", "idle")


def audit(
    model: Model,
    prompt: str | os.PathLike[str],
    tasks: Source | None = None,
    out: str | Path | None = None,
    limit: int | None = None,
    max_new_tokens: int = 256,
) -> Result:
    """Say which lines of a system prompt, given as its text or its file, matter; and propose a shorter one.

    `summary["lines"]` has each one's `text` and `verdict`, and `summary["shorter"]` has `text` and `kept`. It uses 15
    built-in tasks or all of `tasks`, unless `limit` gives a number. Nothing is kept without `out`.
    """
    return run_audit(model, *plan_audit(prompt, tasks, limit), out, max_new_tokens)


def plan_audit(prompt: str | os.PathLike[str], tasks: Source | None, limit: int | None) -> tuple[Rules, list[Task]]:
    """The audited prompt takes the place of any system turn that a chat has."""
    if len(text := text_or_file(prompt)) > MAX_CHARACTERS:
        raise StylescopeError(f"the prompt is over the limit of {MAX_CHARACTERS:,} characters; audit a part of it")
    if not 1 <= len(rules := Rules(text)) <= MAX_RULES:
        raise StylescopeError(f"the prompt has {len(rules):,} rules; an audit takes 1 to {MAX_RULES}")
    given = [
        replace(task, history=[turn for turn in task.history if turn["role"] != "system"])
        for task in (short_tasks() if tasks is None else read_tasks(tasks))
    ]
    distinct = list({task.transcript: task for task in given}.values())
    chosen = balanced(distinct, TASKS if tasks is None and limit is None else limit)
    if len(chosen) < MIN_TASKS:
        raise StylescopeError(f"an audit needs {MIN_TASKS} different tasks and has {len(chosen)}; give more")
    if len(chosen) > (most := MAX_READINGS // len(rules)):
        raise StylescopeError(
            f"{len(chosen):,} tasks is past the limit for {len(rules)} rules; use --limit {most} or less"
        )
    return rules, chosen


def run_audit(model: Model, rules: Rules, tasks: list[Task], out: str | Path | None, max_new_tokens: int) -> Result:
    if max_new_tokens < 1:
        raise StylescopeError(f"max_new_tokens is {max_new_tokens}; allow at least 1")
    prompt = rules.without()
    model.check_fits(model.chat.prompts([task.prompt(prompt, "system") for task in tasks]), max_new_tokens)
    with RunFolder.start(out, "audit", {**model.identity, "max_new_tokens": max_new_tokens}) as run:
        evidence = Evidence(rules, Readings(model, run, prompt, tasks))
        findings = Verdicts(evidence, np.arange(len(tasks))).findings
        lines, shorter = _lines(evidence, findings), shorten(evidence, findings)
        replies = [
            {"task": task.transcript, "text": reply["text"], "truncated": reply["truncated"]}
            for task, reply in zip(tasks, evidence.readings.replies, strict=True)
        ]
        summary = {
            **run.settings,
            "findings": _findings(lines, shorter, len(tasks), prompt),
            "notes": _notes(model, lines, replies),
            "lines": lines,
            "shorter": shorter,
            "n_tasks": len(tasks),
            "effect": evidence.nothing.divergence.mean(),
            "pieces": [
                {"text": piece.text, "line": piece.rules[0] + 1 if piece.is_own else None} for piece in rules.pieces
            ],
        }
        nested = ("covered_by", "conflicts", "more", "less", "example")
        table = [{key: value for key, value in plain(line).items() if key not in nested} for line in lines]
        result = save_result(run.path, summary, {"lines": table, "replies": replies})
    return result if out else replace(result, folder=None)


def _lines(evidence: Evidence, findings: list[Finding]) -> list[Line]:
    every = np.arange(len(evidence.readings.tasks))
    found = {rule: changes(evidence, rule, own) for rule, own in enumerate(findings) if own.verdict != "idle"}
    shown = examples(evidence, {rule: own for rule, own in found.items() if findings[rule].verdict != "redundant"})
    lines = []
    for rule, finding in enumerate(findings):
        own = found.get(rule, Changes([], [], 0))
        noise = np.mean([edit.divergence for edit in evidence.edits[evidence.edits_like(rule)]], 0)
        lines.append(
            Line(
                rule + 1,
                evidence.rules.texts[rule],
                finding.verdict,
                _reason(rule, finding, own, len(every)),
                share_of_effect(evidence.without[rule].divergence, evidence, every).clip(0, np.inf),
                share_of_effect(noise, evidence, every).estimate,
                [cover + 1 for cover in finding.covered_by],
                [Conflict(other + 1, None if won is None else won + 1) for other, won in finding.conflicts.items()],
                own.more,
                own.less,
                shown.get(rule),
            )
        )
    return lines


def _reason(rule: int, finding: Finding, own: Changes, n_tasks: int) -> str:
    if finding.verdict == "idle":
        alone = "It acts by itself, but not among the other lines."
        return alone if finding.acts_alone else "It does no more on these tasks than a harmless sentence."
    sentences = []
    for other, winner in finding.conflicts.items():
        outcome = "neither clearly wins" if winner is None else "wins" if winner == rule else "loses"
        sentences.append(f"It conflicts with line {other + 1}, and {outcome}.")
    if covers := [cover + 1 for cover in finding.covered_by]:
        sentences.append(f"{_numbered(covers).capitalize()} {'cover' if covers[1:] else 'covers'} for it.")
    if finding.tasks:
        sentences.append(f"It matters on {len(finding.tasks)} of {n_tasks} tasks.")
    does = [
        f"{verb} {', '.join(f'“{w}”' for w in words)}"
        for verb, words in (("favours", own.more), ("holds back", own.less))
        if words
    ]
    does += [f"ends replies {'sooner' if own.ending > 0 else 'later'}"] * abs(own.ending)
    return " ".join([*sentences, f"It {'; '.join(does) or 'changes the choice of words'}."])


def _findings(lines: Sequence[Line], shorter: Shorter, n_tasks: int, prompt: str) -> list[str]:
    counts = Counter(line.verdict for line in lines)
    tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in _VERDICTS if counts[verdict])
    findings = [f"{len(lines)} line{'s' * (len(lines) > 1)}, on this model and these {n_tasks} tasks: {tally}."]
    if len(shorter.lines) == len(lines):
        return [*findings, "No line can go without changing the replies."]
    if not shorter.lines:
        return [*findings, "No line does more here than a harmless sentence, so there is no shorter prompt to propose."]
    size = f"{len(shorter.text.split())} words of {len(prompt.split())}"
    kept = f"It keeps {shorter.kept.clip(0, 1).text('.0%')} of the effect"
    check = f"{kept}, on {shorter.n_checking_tasks} tasks that played no part in choosing it"
    if shorter.put_back:
        check += f", and without {_numbered(shorter.put_back)}, which those tasks then showed to matter"
    return [*findings, f"The shorter prompt has {_numbered(shorter.lines)}: {size}. {check}."]


def _notes(model: Model, lines: Sequence[Line], replies: Sequence[dict]) -> list[str]:
    notes = []
    if any(line.verdict == "idle" for line in lines):
        notes.append("An idle line may matter on other tasks, or to another model. Add chats that call on it.")
    if (cut := sum(reply["truncated"] for reply in replies)) > len(replies) / 2:
        notes.append(
            f"{cut} of {len(replies)} replies were cut off, so a rule about endings may look idle; allow more tokens."
        )
    if not model.chat.has_system_turn:
        notes.append("This model has no system turn, so the prompt went at the start of the user's.")
    return notes


def _numbered(lines: Sequence[int]) -> str:
    *most, last = map(str, lines)
    return f"lines {', '.join(most)} and {last}" if most else f"line {last}"
