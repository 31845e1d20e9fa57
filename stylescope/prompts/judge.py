"""Verdicts on wordings and on pairs, from their word mixes and the text of their replies. Both commands use this one
judge, and a verdict depends on nothing but the wordings, their controls and the tasks."""

from dataclasses import dataclass, field
from functools import cache

from stylescope.prompts.design import Lineup
from stylescope.prompts.gram import Gram
from stylescope.prompts.metrics import Measures
from stylescope.prompts.phrases import Phrases, broken, changed_phrases, echoes
from stylescope.prompts.placebo import Effects, without_oddest
from stylescope.prompts.records import Change
from stylescope.prompts.replies import Replies
from stylescope.prompts.text_effects import Texts
from stylescope.prompts.verdicts import (
    APART,
    EFFECT,
    LIKENESS,
    MIN_TASKS_FOR_VERDICT,
    Verdict,
    judge_apart,
    judge_effect,
    judge_pair,
)
from stylescope.records import Interval


@dataclass(frozen=True)
class Contrast:
    """How some replies differ from others."""

    changes: dict[str, Change] = field(default_factory=dict)
    phrases: Phrases = field(default_factory=Phrases)
    findings: list[str] = field(default_factory=list)  # in words

    @property
    def length(self) -> Interval | None:
        """The log2 of the ratio."""
        return self.changes["length"].difference if self.changes else None


class Judge:
    """Indices are into `lineup.groups`, which starts with the styles."""

    def __init__(self, lineup: Lineup, gram: Gram, replies: Replies, measures: Measures) -> None:
        self.lineup, self.replies, self.n_tasks = lineup, replies, gram.n_tasks
        self.tasks = lineup.reply_tasks if replies else []
        self.texts = Texts.of(replies, self.tasks, len(lineup.styles), measures)
        usual = {tuple(own): without_oddest(gram, own) for own in lineup.controls_of}
        self.baselines = [
            [control for control in usual[tuple(own)] if control != style]
            for style, own in enumerate(lineup.controls_of)
        ]
        self.effects = Effects(gram, lineup.weights, self.baselines)
        self.likeness, self.strength = self.effects.cosine(), self.effects.strength()
        self.consistency = self.effects.gram.rho()
        self.contrast, self.effect = cache(self._contrast), cache(self._effect)

    def heard(self, styles: list[int]) -> list[int]:
        """Those that have replies."""
        return [style for style in styles if self.replies and style not in self.lineup.silent]

    def controls(self, styles: list[int]) -> list[int]:
        """Those with replies."""
        return self.heard(sorted({control for style in styles for control in self.lineup.controls_of[style]}))

    def said(self, style: int) -> list[str]:
        return [self.replies[task, style].text for task in self.tasks]

    def pair(self, first: int, second: int) -> Verdict:
        """A cluster is as active as its most active wording."""
        effects = [
            max((self.effect(style)[0] for style in self.lineup.groups[group].members), key=_activity)
            for group in (first, second)
        ]
        likeness = LIKENESS.judge(self.likeness.at(first, second), self.n_tasks)
        overlapping = likeness.name == "overlapping" and all(effect.name == "effect" for effect in effects)
        return judge_pair(effects, likeness, self.apart(first, second) if overlapping else None)

    def apart(self, first: int, second: int) -> Verdict:
        """One can replace the other if they differ no more than controls do, and their replies do not differ."""
        distance = self.effects.distance(first, second)
        if (verdict := APART.judge(distance, self.n_tasks)).name == "overlapping" or self._is_cluster(first, second):
            return verdict
        forth, back = self.contrast(first, second), self.contrast(second, first)
        return judge_apart(distance, forth.length, bool(forth.findings or back.findings), self.n_tasks)

    def differences(self, first: int, second: int, labels: dict[int, str]) -> str | None:
        """How the replies of two wordings differ, if they are found to."""
        for one, other in ((first, second), (second, first)):
            if findings := self.contrast(one, other).findings:
                return f"Beside “{labels[other]}”, “{labels[one]}” gives {'; '.join(findings)}."
        # Their word mixes may have shown that they differ, and then a length needs no correction for many tests.
        length = self.contrast(first, second).length
        if length and (length.low > 0 or length.high < 0) and self.pair(first, second).name == "overlapping":
            change = self.texts.describe_length(length, [first], [second])
            return f"Beside “{labels[second]}”, “{labels[first]}” gives {change}."
        return None

    def _is_cluster(self, *groups: int) -> bool:
        return max(groups) >= len(self.lineup.styles)

    def _contrast(self, style: int, other: int | None = None) -> Contrast:
        """With the wording's controls, or with one `other` wording."""
        others = self.controls([style]) if other is None else self.heard([other])
        if not self.heard([style]) or not others:
            return Contrast()
        changes = self.texts.changes([style], others)
        if self.n_tasks < MIN_TASKS_FOR_VERDICT:
            return Contrast(changes)
        echoed = self.lineup.styles[style].text if self._echoes(style) else ""
        phrases = changed_phrases(self.said(style), [self.said(one) for one in others], echoed)
        habits = [f"“{phrase}” in {count} of {self.n_tasks} replies" for phrase, count in phrases.habits.items()]
        return Contrast(changes, phrases, self.texts.describe(changes, [style], others) + habits[:2])

    def _effect(self, style: int) -> tuple[Verdict, str]:
        """The verdict, and what the replies show."""
        contrast = self.contrast(style)
        verdict = judge_effect(self.strength.at(style), contrast.length, bool(contrast.findings), self.n_tasks)
        if not contrast.changes:
            return verdict, "no replies were generated"
        if self.n_tasks < MIN_TASKS_FOR_VERDICT:
            return verdict, f"too few replies to tell (it takes {MIN_TASKS_FOR_VERDICT} tasks)"
        if fault := broken(self.said(style), [self.said(control) for control in self.controls([style])]):
            return Verdict(fault[0]), fault[1]
        strong = EFFECT.judge(self.strength.at(style), self.n_tasks).name == "effect"
        if not (strong or contrast.changes["length"].finding) and (count := self._echoes(style)):
            return Verdict("talks_about_it"), f"the model talks about the wording in {count} of {self.n_tasks} replies"
        if contrast.findings:
            return verdict, "; ".join(contrast.findings)
        if verdict.name == "effect":
            return verdict, "a different choice of words, with no clear change in length or readability"
        return verdict, "no clear change"

    def _echoes(self, style: int) -> int:
        tasks = [self.lineup.tasks[task].transcript for task in self.tasks]
        usual = [self.said(control) for control in self.controls([style])]
        return echoes(self.lineup.styles[style].text, tasks, self.said(style), usual)


def _activity(verdict: Verdict) -> int:
    return {"effect": 2, "undecided": 1}.get(verdict.name, 0)
