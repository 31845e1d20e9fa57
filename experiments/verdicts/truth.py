"""What each wording really does, by whether a classifier can tell its sampled replies from others.

    python experiments/verdicts/truth.py runs/samples-360M tuning

It shares no task, reply, control or code with stylescope's verdicts. The classifier sees counts of a reply's surface
and its words, but not the words of the wordings at hand. It is fitted on all tasks but one and scores the replies to
that one. A *win rate* is how often the wording's reply then outscores another's: 0.5 is chance. A case that falls
between the bands has no clear truth, and is left out.
"""

import re
from functools import cache
from itertools import combinations
from pathlib import Path

import click
import numpy as np
from samples import read_wordings, saved_replies

EFFECT, NO_EFFECT = 0.70, 0.58  # win rates against the controls, and likewise between two wordings
OPPOSED, UNRELATED, ALIKE = 0.38, (0.44, 0.56), 0.62  # of one wording, under the other's classifier
_SHRINK = 2.0  # standard errors, taken off each feature's difference
_WORD = re.compile(r"[^\W\d]+(?:'[a-z]*)?")
_MARKS = ("!", r"\?", ",", ":", "'", '"', r"\d", "[A-Z]", r"[^\x00-\x7f]", r"(?m)^\s*[-*•]", r"(?m)^\s*\d+\.", r"\n")


def surface(text: str) -> list[float]:
    words, size = _WORD.findall(text) or [""], len(text) + 20
    sentences = len(re.findall(r"[.!?]+(?:\s|$)|\n+", text)) + 1
    rates = [np.sqrt(len(re.findall(mark, text)) / size) for mark in _MARKS]
    return [np.log(size), np.mean([len(word) for word in words]), np.log(len(words) / sentences), *rates]


class Truth:
    def __init__(self, folder: Path, split: str) -> None:
        self.wordings = {row["id"]: row for row in read_wordings(split)}
        self.controls = [row["text"] for row in read_wordings("control")]
        texts = self.controls + [row["text"] for row in self.wordings.values() if row["family"] != "idle"]
        self.replies = {text: saved_replies(folder, text) for text in texts}
        words = {text: [_WORD.findall(reply.lower()) for reply in own] for text, own in self.replies.items()}
        tasks_with: dict[str, set[int]] = {}
        for own in words.values():
            for task, reply in enumerate(own):
                for word in [*reply, *(f"^{first}" for first in reply[:1])]:
                    tasks_with.setdefault(word, set()).add(task)
        self.vocabulary = sorted(word for word, tasks in tasks_with.items() if len(tasks) >= 8)
        self.features = {
            text: np.array([surface(reply) + self._rates(own) for reply, own in zip(replies, words[text], strict=True)])
            for text, replies in self.replies.items()
        }
        self.win_rate = cache(self._win_rate)

    def effect(self, wording: str) -> str | None:
        row = self.wordings[wording]
        if row["family"] == "idle":
            return "no_effect"
        rate = self.win_rate(row["text"], row["text"])
        return "effect" if rate >= EFFECT else "no_effect" if rate <= NO_EFFECT else None

    def pair(self, first: str, second: str) -> str | None:
        effects = {self.effect(first), self.effect(second)}
        if effects != {"effect"}:
            return "no_effect" if "no_effect" in effects else None
        apart, transfer = self.apart_and_transfer(first, second)
        if transfer >= ALIKE:
            return "same" if apart <= NO_EFFECT else "overlapping" if apart >= EFFECT else None
        return "opposed" if transfer <= OPPOSED else "unrelated" if UNRELATED[0] <= transfer <= UNRELATED[1] else None

    def apart_and_transfer(self, first: str, second: str) -> tuple[float, float]:
        one, other = self.wordings[first]["text"], self.wordings[second]["text"]
        return self.win_rate(one, one, other), (self.win_rate(one, other) + self.win_rate(other, one)) / 2

    def _rates(self, words: list[str]) -> list[float]:
        """Whether each word is among the reply's first 30, and for "^word", whether it is the very first."""
        present = {*words[:30], *(f"^{first}" for first in words[:1])}
        return [float(word in present) for word in self.vocabulary]

    def _win_rate(self, fitted_on: str, scored: str, against: str | None = None) -> float:
        others = [against] if against else [text for text in self.controls if text != fitted_on]
        told = set(_WORD.findall(f"{fitted_on} {scored} {against or ''}".lower()))
        kept = [True] * len(surface("")) + [word.lstrip("^") not in told for word in self.vocabulary]
        baseline = np.stack([self.features[text][:, kept] for text in others])  # [others, tasks, features]
        differences = self.features[fitted_on][:, kept] - baseline.mean(0)
        wins = []
        for task in range(len(differences)):
            rest = np.delete(differences, task, 0)
            mean, spread = rest.mean(0), rest.std(0) + 0.02
            excess = np.abs(mean) - _SHRINK * spread / np.sqrt(len(rest))
            margins = (self.features[scored][task, kept] - baseline[:, task]) @ (
                np.sign(mean) * excess.clip(0) / spread**2
            )
            wins.append((np.sign(margins).mean() + 1) / 2)
        return float(np.mean(wins))


@click.command(help=__doc__)
@click.argument("folder", type=Path)
@click.argument("split", type=click.Choice(["tuning", "held_out"]))
def main(folder: Path, split: str) -> None:
    truth = Truth(folder, split)
    click.echo("Controls, each against the rest: " + " ".join(f"{truth.win_rate(c, c):.2f}" for c in truth.controls))
    rows = [row for row in truth.wordings.values() if row["family"] != "idle"]
    for row in rows:
        rate, length = truth.win_rate(row["text"], row["text"]), np.median(list(map(len, truth.replies[row["text"]])))
        click.echo(
            f"{row['id']:14}{rate:.2f} {truth.effect(row['id'])!s:10}{length:5.0f} characters  {row['text'][:60]!r}"
        )
    for first, second in combinations([row["id"] for row in rows if truth.effect(row["id"]) == "effect"], 2):
        apart, transfer = truth.apart_and_transfer(first, second)
        click.echo(f"{first:14}{second:14}apart {apart:.2f} transfer {transfer:.2f} {truth.pair(first, second)}")


if __name__ == "__main__":
    main()
