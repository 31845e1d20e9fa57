"""One row for each wording and each pair: what both commands report."""

from dataclasses import replace

import numpy as np

from stylescope.prompts.capture import Evidence
from stylescope.prompts.examples import example
from stylescope.prompts.gram import Gram
from stylescope.prompts.judge import Judge
from stylescope.prompts.labels import labels
from stylescope.prompts.logits import lens
from stylescope.prompts.metrics import Measures, change_in_words
from stylescope.prompts.placebo import Effects, against
from stylescope.prompts.records import Pair, SweepRow, WordingRow
from stylescope.prompts.verdicts import HOLDS, MIN_TASKS_FOR_VERDICT
from stylescope.records import Interval


class DataSheet:
    """Indices are into `lineup.groups`, which starts with the styles."""

    def __init__(self, evidence: Evidence, last_effects: np.ndarray, measures: Measures) -> None:
        self.evidence, self.measures, self.lineup = evidence, measures, evidence.lineup
        design = self.design = evidence.captures.design
        self.judge = Judge(self.lineup, evidence.mixes.gram(), evidence.replies, measures)
        styles = self.lineup.styles
        by_id = labels({styles[style].id: styles[style].text for style in self.lineup.wordings})
        self.labels = {style: by_id[styles[style].id] for style in self.lineup.wordings}

        # The look inside the model, indexed as the design is.
        self._in_design = dict(zip(self.lineup.wordings, design.wordings, strict=True))
        self.gram = Gram.of(last_effects)
        self.lens_block, self.lens_tokens = lens(evidence.captures)
        last_token = Effects(self.gram, design.weights, design.baselines)
        self.last_token_cosine, self._last_token_strength = last_token.cosine(), last_token.strength()

    def row(self, style: int) -> WordingRow:
        judge, wording, inside = self.judge, self.lineup.styles[style], self._in_design[style]
        (verdict, text_changes), contrast = judge.effect(style), judge.contrast(style)
        claim, kept = self._claim(style)
        row = WordingRow(
            style=wording.id,
            cluster=wording.cluster,
            text=wording.text,
            label=self.labels[style],
            text_changes=text_changes,
            last_token_strength=self._last_token_strength.at(inside),
            lens_tokens=self.lens_tokens[inside],
            effect=verdict.name,
            more_tasks=verdict.more_tasks,
            strength=judge.strength.at(style),
            consistency=judge.consistency.at(style),
            claim=claim,
            does_what_it_says=kept,
        )
        if verdict.name not in ("no_effect", "undecided"):  # else they are chance
            row = replace(row, more_common=contrast.phrases.more, less_common=contrast.phrases.less)
        if not (shown := example(judge, [style], self.labels)):
            return row
        unstyled, styled = shown.replies
        return replace(
            row,
            length_ratio=Interval(*np.exp2(contrast.changes["length"].difference)),
            example_task=shown.task,
            example_reply=styled.text,
            example_truncated=styled.truncated,
            unstyled_reply=unstyled.text,
            unstyled_truncated=unstyled.truncated,
        )

    def placebo_rows(self) -> list[SweepRow]:
        """Each is measured against the others, as a fresh one would be."""
        design, rows = self.design, []
        for placebo in design.placebos:
            others = [other for other in design.placebos if other != placebo] or [placebo]
            strength = Effects(self.gram, design.weights[[placebo]], [others] * len(design.styles)).strength().at(0)
            style, tokens = design.styles[placebo], self.lens_tokens[placebo]
            rows.append(
                SweepRow(style.id, style.cluster, style.text, style.text, "not tested (a placebo)", strength, tokens)
            )
        return rows

    def sweep_row(self, style: int, shares: dict[str, Interval]) -> SweepRow:
        """`shares` are the style's, by category. Only wordings with an effect are ranked."""
        judge, styles = self.judge, self.lineup.styles
        row, likeness = SweepRow(**vars(self.row(style))), judge.likeness.estimate[style]
        active = [other for other in self.lineup.wordings if judge.effect(other)[0].name == "effect"]
        if style not in active:
            return row
        if faded := [name for name, share in shares.items() if HOLDS.judge(share, judge.n_tasks).name == "fades"]:
            weakest = min(faded, key=lambda name: shares[name].estimate)
            row = replace(row, weakest_category=weakest, weakest_share=shares[weakest])
        others = [
            other for other in active if styles[other].text != styles[style].text and np.isfinite(likeness[other])
        ]
        if not others:
            return row
        nearest, farthest = max(others, key=likeness.__getitem__), min(others, key=likeness.__getitem__)
        return replace(
            row,
            nearest=styles[nearest].id,
            nearest_cosine=judge.likeness.at(style, nearest),
            nearest_verdict=judge.pair(style, nearest).name,
            farthest=styles[farthest].id,
            farthest_cosine=judge.likeness.at(style, farthest),
            farthest_verdict=judge.pair(style, farthest).name,
        )

    def pair(self, first: int, second: int) -> Pair:
        one, other = self.lineup.styles[first], self.lineup.styles[second]
        pair = Pair(one.id, other.id, same_cluster=one.cluster == other.cluster)
        if one.text == other.text:
            return pair
        verdict = self.judge.pair(first, second)
        return replace(
            pair,
            cosine=self.judge.likeness.at(first, second),
            verdict=verdict.name,
            more_tasks=verdict.more_tasks,
            last_token_cosine=self.last_token_cosine.at(self._in_design[first], self._in_design[second]),
            differences=self.judge.differences(first, second, self.labels) if pair.same_cluster else None,
        )

    def category_shares(self) -> list[dict[str, Interval]]:
        return self.evidence.mixes.category_shares(against(self.lineup.weights, self.judge.baselines))

    def _claim(self, style: int) -> tuple[str | None, str]:
        """What the wording promises, and whether it does so."""
        if not (promise := self.measures.promise(self.lineup.styles[style])):
            return None, "unmeasured"
        claim, change = change_in_words(*promise), self.judge.contrast(style).changes.get(promise.key)
        if not change or change.n_tasks < MIN_TASKS_FOR_VERDICT:
            return claim, "unmeasured"
        if not change.finding or self.judge.effect(style)[0].name != "effect":
            return claim, "not_shown"
        return claim, "yes" if np.sign(change.difference.estimate) == promise.sign else "opposite"
