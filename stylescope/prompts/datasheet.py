"""One row for each wording, measured against the placebo at the last block: what both commands report."""

from dataclasses import replace

import numpy as np

from stylescope.inputs import read_styles
from stylescope.prompts.gram import Gram, diagonal
from stylescope.prompts.logits import lens
from stylescope.prompts.placebo import Effects, against, category_shares
from stylescope.prompts.records import Pair, SweepRow, WordingRow
from stylescope.prompts.saved import Captures
from stylescope.prompts.text_effects import TextEffects
from stylescope.prompts.verdicts import ENOUGH, MIN_TASKS_FOR_VERDICT, Verdict, effect_scale, judge_pair
from stylescope.records import Interval

# What a cluster of this name promises, as far as stylometrics can check it: the measure, its sign, and in words.
_CLAIMS = {
    ("flesch", 1, "easier reading"): ("plain", "simple"),
    ("flesch", -1, "harder reading"): ("ornate", "flowery"),
    ("longer", -1, "shorter replies"): ("brief", "tokens", "direct", "concise", "short", "terse"),
    ("longer", 1, "longer replies"): ("verbose", "cot", "detailed", "long"),
    ("syllables_per_word", 1, "longer words"): ("tone_formal", "formal"),
    ("syllables_per_word", -1, "shorter words"): ("tone_friendly", "friendly", "casual"),
}
CLAIMS = {cluster: claim for claim, clusters in _CLAIMS.items() for cluster in clusters}


class DataSheet:
    """Indices are into `design.groups`, which starts with the styles."""

    def __init__(self, captures: Captures, last_effects: np.ndarray) -> None:
        design = self.design = captures.design
        self.n_tasks = len(design.tasks)
        self.gram = Gram.of(last_effects)
        self.text = TextEffects(captures)
        self.lens_block, self.lens_tokens = lens(captures)
        self._last_effects = last_effects
        self.effects = Effects(self.gram, design.weights, design.placebos)
        self.cosine, self.strength = self.effects.cosine(), self.effects.strength()
        self.consistency = self.effects.gram.rho()
        self._built_in = {style.text: style.cluster for style in read_styles()}
        self._scale = effect_scale(len(design.placebos))
        self._verdicts = [self._scale.judge(Interval(*each), self.n_tasks) for each in zip(*self.strength, strict=True)]
        for placebo in design.placebos:  # each is measured against the others, as a fresh one would be
            if others := [other for other in design.placebos if other != placebo]:
                alone = Effects(self.gram, design.weights[[placebo]], others)
                for bounds, own in zip(self.strength, alone.strength(), strict=True):
                    bounds[placebo] = own[0]
                for bounds, own in zip(self.consistency, alone.gram.rho(), strict=True):
                    bounds[placebo] = own[0]
                self._verdicts[placebo] = effect_scale(len(others)).judge(self.strength.at(placebo), self.n_tasks)

    def effect(self, group: int) -> Verdict:
        return self._verdicts[group]

    def verdict(self, first: int, second: int) -> Verdict:
        """A cluster is as active as its most active wording: the mean of wordings that diverge is short."""
        groups, order = self.design.groups, ("effect", "undecided", "no_effect")
        effects = [
            min(map(self.effect, groups[group].members), key=lambda verdict: order.index(verdict.name))
            for group in (first, second)
        ]
        return judge_pair(self.cosine.at(first, second), effects, self.n_tasks)

    def enough(self, kept: int, dropped: int, together: int) -> Verdict:
        """Whether one wording does the work of two: it gives most of their joint effect, or the other one does no
        more than a placebo can, both alone and when added to it."""
        addition = self._scale.judge(self.effects.distance(kept, together), self.n_tasks)
        if (self.effect(kept).name, self.effect(dropped).name, addition.name) == ("effect", "no_effect", "no_effect"):
            return Verdict("enough")
        return ENOUGH.judge(self.effects.share_given_by(kept, together), self.n_tasks)

    def row(self, style: int) -> WordingRow:
        wording = self.design.styles[style]
        claim, kept = self._claim(style)
        row = WordingRow(
            style=wording.id,
            cluster=wording.cluster,
            text=wording.text,
            effect=self.effect(style).name,
            strength=self.strength.at(style),
            consistency=self.consistency.at(style),
            text_changes=self.text.changes(style),
            claim=claim,
            does_what_it_says=kept,
            lens_tokens=self.lens_tokens[style],
        )
        return self._with_example(row, style)

    def sweep_row(self, style: int, shares: dict[str, Interval]) -> SweepRow:
        """`shares` are the style's `category_shares`. Only wordings that may have an effect are ranked."""
        styles, cosines = self.design.styles, self.cosine.estimate[style]
        row = SweepRow(**vars(self.row(style)))
        active = [other for other in self.design.wordings if self.effect(other).name != "no_effect"]
        if style not in active:
            return row
        if known := [name for name, share in shares.items() if np.isfinite(share.estimate)]:
            weakest = min(known, key=lambda name: shares[name].estimate)
            row = replace(row, weakest_category=weakest, weakest_share=shares[weakest])
        others = [other for other in active if styles[other].text != styles[style].text and np.isfinite(cosines[other])]
        if not others:
            return row
        nearest, farthest = max(others, key=cosines.__getitem__), min(others, key=cosines.__getitem__)
        return replace(
            row,
            nearest=styles[nearest].id,
            nearest_cosine=self.cosine.at(style, nearest),
            nearest_verdict=self.verdict(style, nearest).name,
            farthest=styles[farthest].id,
            farthest_cosine=self.cosine.at(style, farthest),
            farthest_verdict=self.verdict(style, farthest).name,
        )

    def pair(self, first: int, second: int) -> Pair:
        one, other = self.design.styles[first], self.design.styles[second]
        pair = Pair(one.id, other.id, same_cluster=one.cluster == other.cluster)
        if one.text == other.text:
            return pair
        verdict = self.verdict(first, second)
        return replace(pair, cosine=self.cosine.at(first, second), verdict=verdict.name, more_tasks=verdict.more_tasks)

    def category_shares(self, group: int) -> dict[str, Interval]:
        contrast = against(self.design.weights[[group]], self.design.placebos)[0]
        used = np.flatnonzero(contrast)
        effects = contrast[used] @ self._last_effects[:, used]
        categories = self.design.categories
        return dict(zip(categories, category_shares(effects, list(categories.values())), strict=True))

    def _claim(self, style: int) -> tuple[str | None, str]:
        """What the wording promises, and whether it does so."""
        wording = self.design.styles[style]
        claim = CLAIMS.get(wording.cluster.casefold()) or CLAIMS.get(self._built_in.get(wording.text, ""))
        row = claim and self.text.row(style, claim[0])
        if not claim or not row or row["n_tasks"] < MIN_TASKS_FOR_VERDICT:
            return claim[2] if claim else None, "unmeasured"
        kept = "yes" if np.sign(row["difference"]) == claim[1] else "opposite"
        return claim[2], kept if row["finding"] else "not_shown"

    def _with_example(self, row: WordingRow, style: int) -> WordingRow:
        """The task on which the wording's effect is of median size, so that the example is a typical one."""
        tasks = [task for task in self.design.reply_tasks if (task, style) in self.text.replies]
        if not tasks:
            return row
        along_mean = diagonal(self.effects.gram.cross)[:, style]
        task = sorted(tasks, key=along_mean.__getitem__)[len(tasks) // 2]
        styled, unstyled = self.text.replies[task, style], self.text.replies[task, 0]
        return replace(
            row,
            example_task=self.design.tasks[task].transcript,
            example_reply=styled["text"],
            example_truncated=styled["truncated"],
            unstyled_reply=unstyled["text"],
            unstyled_truncated=unstyled["truncated"],
        )
