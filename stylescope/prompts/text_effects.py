"""What each wording does to the text of its replies: paired differences from its controls' replies."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stylescope import stats
from stylescope.prompts.metrics import Measures, change_in_words
from stylescope.prompts.records import Change
from stylescope.prompts.replies import Replies
from stylescope.prompts.verdicts import MIN_TASKS_FOR_VERDICT
from stylescope.records import Interval

_ALPHA = 0.01  # for all of one wording's measures together, whatever else is in the run
_COUNTS = ("words", "sentences")  # only lower bounds in a reply that was cut off
_SHARES = ("longer", "truncated")
_OF_LENGTH = (*_COUNTS, *_SHARES, "guiraud")  # they follow length, so they are no news beside it
_FEWEST_WORDS = 5  # for a rate, such as commas per 100 words, to mean anything
_RATES = ("flesch", "syllables_per_word", "chars_per_word", "polysyllable_share", "commas_per_100_words", "slop")
_UNITS = {
    "flesch": "Flesch points",
    "syllables_per_word": "syllables a word",
    "chars_per_word": "letters a word",
    "polysyllable_share": "of the words with 3+ syllables",
    "commas_per_100_words": "in 100 words",
    "slop": "in 100 words",
    "guiraud": "distinct words per √words",
}
_PADDING = 5  # tokens added to each length, so that 1 against 3 is not a threefold change
# The least change that counts: a quarter in length, a third of the tasks, or this many of the controls' deviations.
_LEAST_LENGTH, _LEAST_SHARE, _LEAST_DEVIATIONS = np.log2(1.25), 1 / 3, 0.3


@dataclass
class Texts:
    """Arrays are [tasks, styles], NaN where a style has no replies."""

    keys: Sequence[str]
    values: np.ndarray  # [tasks, styles, keys], of the text up to the cap
    lengths: np.ndarray  # in tokens, as far as each reply was followed
    ended: np.ndarray
    measured: dict[tuple[int, int], dict[str, float | None]]  # by (task, style), as the measures gave them

    @classmethod
    def of(cls, replies: Replies, tasks: Sequence[int], n_styles: int, measures: Measures) -> Texts:
        row_of, shape = {task: row for row, task in enumerate(tasks)}, (len(tasks), n_styles)
        texts = cls(
            measures.keys,
            np.full((*shape, len(measures.keys)), np.nan),
            np.full(shape, np.nan),
            np.ones(shape, bool),
            {},
        )
        for (task, style), reply in replies.items():
            measured = texts.measured[task, style] = measures.of(reply.text) | {"truncated": reply.truncated}
            place = row_of[task], style
            texts.values[place] = [measured.get(key) for key in measures.keys]
            texts.lengths[place], texts.ended[place] = reply.full_tokens, reply.ended
        return texts

    def changes(self, styles: Sequence[int], others: Sequence[int]) -> dict[str, Change]:
        """A finding must also lie beyond each of the others, since with enough tasks any two wordings differ."""
        own, theirs, paired = self._usable(styles), self._usable(others), self.paired(styles, others)
        is_share, is_length = np.isin(self.keys, _SHARES), np.isin(self.keys, ("length", "longer"))
        censored = np.isin(self.keys, _COUNTS) & np.any(self.column("truncated")[:, [*styles, *others]])
        paired[:, censored] = np.nan
        difference = Interval(*np.where(is_share, stats.share_difference_interval(paired), stats.mean_interval(paired)))
        p = np.where(is_length, stats.paired_p(paired), stats.matched_p(own, theirs))
        adjusted = stats.holm(np.where(censored, np.nan, p))

        each_other = np.nan_to_num([stats.mean(self.paired([other], others)) for other in others])
        beyond = (difference.estimate < each_other.min(0)) | (difference.estimate > each_other.max(0))
        deviations = np.sqrt(stats.variance(theirs.reshape(-1, len(self.keys))))
        least = np.select([is_share, is_length], [_LEAST_SHARE, _LEAST_LENGTH], _LEAST_DEVIATIONS * deviations)
        both = np.isfinite(paired)
        found = (
            (adjusted < _ALPHA)
            & beyond
            & (np.abs(difference.estimate) >= least)
            & (len(paired) >= MIN_TASKS_FOR_VERDICT)
        )
        # The measures of length tell one story: a finding in any of them is one in length, if the ratio agrees.
        length = difference.at(self.keys.index("length"))
        found[is_length | is_share] &= length.low > 0 or length.high < 0
        found[is_length] = found[is_length | is_share].any()
        means = [stats.mean(np.where(both, stats.mean(side, 1), np.nan)) for side in (own, theirs)]
        return {
            key: Change(
                key,
                int(both[:, at].sum()),
                means[0][at],
                means[1][at],
                difference.at(at),
                adjusted[at],
                bool(found[at]),
                bool(censored[at]),
            )
            for at, key in enumerate(self.keys)
        }

    def paired(self, styles: Sequence[int], others: Sequence[int]) -> np.ndarray:
        """[tasks, keys]. Where a reply was not followed to its end, the other of its pair is cut at the same length."""
        paired = stats.mean(self._usable(styles), 1) - stats.mean(self._usable(others), 1)
        bounds = np.where(self.ended, np.inf, self.lengths)
        bound = np.minimum(bounds[:, styles, None], bounds[:, None, others])
        own, theirs = np.minimum(self.lengths[:, styles, None], bound), np.minimum(self.lengths[:, None, others], bound)
        ratios = np.log2((own + _PADDING) / (theirs + _PADDING))
        paired[:, self.keys.index("length")] = ratios.mean((1, 2))
        paired[:, self.keys.index("longer")] = np.sign(ratios).mean((1, 2))
        return paired

    def column(self, key: str) -> np.ndarray:
        return self.values[:, :, self.keys.index(key)]

    def median_length(self, styles: Sequence[int]) -> str:
        lengths, ended = self.lengths[:, styles], self.ended[:, styles]
        median = np.median(np.where(ended, lengths, np.inf))
        return f"{median:.0f}" if np.isfinite(median) else f"over {np.median(lengths):.0f}"

    def describe(self, changes: dict[str, Change], styles: Sequence[int], others: Sequence[int]) -> list[str]:
        """The findings in words, length first, and each kind of change once."""
        found = [change for change in changes.values() if change.finding]
        phrases: dict[str, str] = {}
        if any(change.measure in ("length", *_SHARES) for change in found):
            phrases["length"] = self.describe_length(changes["length"].difference, styles, others)
            found = [change for change in found if change.measure not in ("length", *_OF_LENGTH)]
        for change in found:
            words = change_in_words(change.measure, change.difference.estimate)
            unit = _UNITS.get(change.measure, "a reply")
            phrases.setdefault(words, f"{words}, {change.mean:.3g} {unit} against {change.placebo_mean:.3g}")
        return list(phrases.values())

    def describe_length(self, log_ratio: Interval, styles: Sequence[int], others: Sequence[int]) -> str:
        factor = Interval(*np.exp2(log_ratio))
        medians = f"median {self.median_length(styles)} tokens against {self.median_length(others)}"
        return f"{change_in_words('length', factor.estimate - 1)}, {factor.text('.2g')} times the length, {medians}"

    def _usable(self, styles: Sequence[int]) -> np.ndarray:
        values, few_words = self.values[:, styles], self.column("words")[:, styles] < _FEWEST_WORDS
        return np.where(few_words[:, :, None] & np.isin(self.keys, _RATES), np.nan, values)
