"""What a fit or an evaluation saved, read as plain sentences. Findings and pages share them."""

from dataclasses import dataclass

import numpy as np

from stylescope.records import Interval
from stylescope.results import Table

# For each surface feature: what a style has when it is high, what when it is low, and how to write a value.
_TRAITS = {
    "sentence_length": ("longer sentences", "shorter sentences", "{:.0f} words"),
    "word_length": ("longer words", "shorter words", "{:.1f} letters"),
    **{
        feature: (f"more {things}", f"{less} {things}", "{:.1f} per 100 words")
        for feature, things, less in (
            ("verification", "checking", "less"),
            ("backtracking", "backtracking", "less"),
            ("exploration", "trying of other ways", "less"),
            ("equals_signs", "equals signs", "fewer"),
            ("boxed_answers", "boxed answers", "fewer"),
            ("questions", "questions", "fewer"),
            ("numbered_steps", "numbered steps", "fewer"),
            ("bold", "bold text", "less"),
            ("line_breaks", "line breaks", "fewer"),
        )
    },
    **{
        feature: (f"more {things}", f"fewer {things}", "{:.0%} of lines")
        for feature, things in (
            ("headings", "headings"),
            ("bullets", "bullets"),
            ("table_rows", "table rows"),
            ("code_lines", "lines of code"),
        )
    },
}
_CLEAR_GAP = 0.5  # standard deviations between a style's mean and the other styles'
_CLEAR_LENGTH = 1.25  # times as long, or as short
_MOST_TRAITS = 3


@dataclass
class Style:
    number: int
    name: str
    share: float
    length: str  # against the other styles; empty if it is much the same
    traits: list[str]  # clearest first
    phrases: Table  # that it uses far more often than the others do

    @classmethod
    def all_from(cls, tables: dict[str, Table]) -> list[Style]:
        rows = tables["styles"]
        shares = np.array([row["share"] for row in rows])

        def own_and_others(values: list[float], place: int) -> tuple[float, float]:
            others = np.arange(len(rows)) != place
            return values[place], np.average(values, weights=shares * others) if others.any() else values[place]

        def traits(place: int) -> list[str]:
            gaps = {}
            for feature, (more, less, spec) in _TRAITS.items():
                profile = [row for row in tables["profile"] if row["feature"] == feature]
                gap = np.subtract(*own_and_others([row["z_score"] for row in profile], place))
                own, others = map(spec.format, own_and_others([row["mean"] for row in profile], place))
                if abs(gap) >= _CLEAR_GAP and own != others:
                    gaps[f"{more if gap > 0 else less} ({own} against {others.split()[0]})"] = abs(gap)
            return sorted(gaps, key=lambda trait: -gaps[trait])[:_MOST_TRAITS]

        def length(place: int) -> str:
            own, others = own_and_others([row["mean_tokens"] for row in rows], place)
            if max(own, others) < _CLEAR_LENGTH * min(own, others):
                return ""
            return f"{'longer' if own > others else 'shorter'} answers ({own:,.0f} tokens against {others:,.0f})"

        def phrases(style: int) -> Table:
            return [row for row in tables.get("phrases", []) if row["style"] == style]

        return [
            cls(row["style"], row["name"], row["share"], length(place), traits(place), phrases(row["style"]))
            for place, row in enumerate(rows)
        ]

    def difference(self) -> str:
        """What tells it from the other styles."""
        sentences = []
        if traits := [*filter(None, [self.length]), *self.traits]:
            sentences.append(f"Beside the other styles it has {_listed(traits)}.")
        if self.phrases:
            first, *rest = (f"“{row['phrase']}”" for row in self.phrases[:_MOST_TRAITS])
            shares = f"in {self.phrases[0]['share']:.0%} of its traces and {self.phrases[0]['others']:.0%} of the rest"
            sentences.append(f"It often writes {_listed([f'{first} ({shares})', *rest])}.")
        return " ".join(sentences) or "No length, layout or phrase clearly sets it apart; read its typical traces."


def standing(pass_at_k: Table, reference: str) -> list[str]:
    """Which arm is ahead: with every sample, and then with one. An arm is ahead only if its paired interval says so."""
    if not any(row["pass"] for row in pass_at_k):
        return ["No sample gave a right answer, so no arm is ahead."]
    sentences = []
    for k in sorted({pass_at_k[0]["k"], pass_at_k[-1]["k"]}, reverse=True):
        rows = sorted((row for row in pass_at_k if row["k"] == k), key=lambda row: -row["pass"])
        gains = {row["arm"]: Interval.from_columns(row, "gain") for row in rows if row["arm"] != reference}
        ahead = [f"{arm} is ahead of {reference} by {points(gain)}" for arm, gain in gains.items() if gain.low > 0]
        behind = [
            f"{reference} is ahead of {arm} by {points(Interval(-gain.estimate, -gain.high, -gain.low))}"
            for arm, gain in gains.items()
            if gain.high < 0
        ]
        unclear = [arm for arm, gain in gains.items() if gain.low <= 0 <= gain.high]
        if not gains:
            verdict = f"{reference} solves {rows[0]['pass']:.1%} of the questions"
        elif ahead or behind:
            rest = [f"{_listed(unclear)} cannot be told from {reference}"] if unclear else []
            verdict = "; ".join(ahead + behind + rest)
        else:
            solved = _listed([f"{row['arm']} {row['pass']:.1%}" for row in rows])
            tie = "neither arm is clearly ahead" if len(gains) == 1 else f"no arm clearly differs from {reference}"
            verdict = f"{tie} (questions solved: {solved})"
        sentences.append(f"With {'one try' if k == 1 else f'{k:,} tries'} at each question, {verdict}.")
    return sentences


def points(difference: Interval) -> str:
    """A difference of two shares, in percentage points."""
    return Interval(*(100 * part for part in difference)).text("z.1f") + " points"


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
