"""What each rule does by itself, and what it adds to the others, beside sentences that ask for nothing.

An effect is a change in a *word mix*: the square root of how often the model expects each token along a reply.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stylescope.progress import progress_bar
from stylescope.prompts.audit.readings import Reading, Readings
from stylescope.prompts.audit.rules import Rules
from stylescope.prompts.controls import controls

_IDLE = [control.text for control in controls(0)[1:6:2]]


@dataclass(frozen=True)
class Effects:
    """Several effects on some tasks."""

    totals: np.ndarray  # [effects, tokens of the vocabulary]: the mean over the tasks
    strength: np.ndarray  # [effects]: the squared size of what different tasks share, so chance adds nothing to it


class Evidence:
    """Two readings for each rule, and eight more."""

    def __init__(self, rules: Rules, readings: Readings) -> None:
        self.rules, self.readings, count = rules, readings, len(rules)
        places = (0, count // 2 or 1, count)
        groups = [
            ["", readings.prompt],
            _IDLE,
            [rules.with_added(sentence, place) for sentence, place in zip(_IDLE, places, strict=True)],
            [rules.without(rule) for rule in range(count)],
            [rules.only([rule]) for rule in range(count)],
        ]
        read: list[list[Reading]] = [[] for _ in groups]
        with progress_bar("reading the replies", sum(map(len, groups)), "prompts") as bar:
            for prompts, own in zip(groups, read, strict=True):
                for prompt in prompts:
                    own.append(readings.under(prompt))
                    bar.update()
        (self.nothing, self.whole), self.idle, self.edits, self.without, self.alone = read
        self.plain = Reading(np.mean([one.probabilities for one in self.idle], 0), self.idle[0].divergence)
        self.tokens = np.unique(readings.ids)
        self._columns = np.searchsorted(self.tokens, readings.ids).reshape(len(readings.tasks), -1)

    def edits_like(self, rule: int) -> slice:
        """Models heed a prompt's first line most, so any edit there moves them further."""
        return slice(0, 1) if rule == 0 else slice(1, None)

    def replaced(self, rule: int) -> Reading:
        """With an idle sentence in its place, which leaves the other rules where they were."""
        return self.readings.under(self.rules.with_replaced(rule, _IDLE[1]))

    def effects(self, pairs: Sequence[tuple[Reading, Reading]], tasks: np.ndarray) -> Effects:
        """Of the first of each pair, against the second."""
        totals, strength = np.zeros((len(pairs), len(self.tokens)), np.float32), np.zeros(len(pairs))
        for place, (one, other) in enumerate(pairs):
            changes = np.array([self._mix(one, task) - self._mix(other, task) for task in tasks])
            totals[place] = changes.mean(0)
            strength[place] = ((changes.sum(0) ** 2).sum() - (changes**2).sum()) / (len(tasks) * (len(tasks) - 1))
        return Effects(totals, strength)

    def _mix(self, reading: Reading, task: int) -> np.ndarray:
        listed = reading.probabilities[task, :, :-1].ravel()
        return np.sqrt(np.bincount(self._columns[task], listed, len(self.tokens)))
