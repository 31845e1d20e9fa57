"""An axes run's summary, findings and tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from stylescope.axes.components import SAME_AXIS
from stylescope.axes.poles import CloudAxis
from stylescope.axes.records import SIDES, Axis, AxisMeasures, Poles
from stylescope.axes.rediscovery import describe, rediscovery, same_direction, same_word
from stylescope.naming import Label
from stylescope.records import plain
from stylescope.results import Table

_PROMPTS_IN_FINDINGS = 20


@dataclass(frozen=True)
class NamedAxis:
    axis: CloudAxis
    poles: Poles
    label: Label

    @classmethod
    def turned_to_label(cls, axis: CloudAxis, poles: Poles, label: Label) -> NamedAxis:
        """A component's sign means nothing, so + goes to the end that the judge names more clearly."""
        if label.evidence >= label.opposite_evidence:
            return cls(axis, poles, label)
        component = replace(axis.component, direction=-axis.component.direction, scores=-axis.component.scores)
        return cls(replace(axis, component=component), poles.mirrored(), label.swapped())

    def measures(self) -> AxisMeasures:
        component, poles = self.axis.component, self.poles
        return AxisMeasures(
            axis=self.axis.number,
            label=self.label.name,
            opposite=self.label.opposite,
            explained_variance=component.explained_variance,
            stability=component.stability,
            stable=component.stability >= SAME_AXIS,
            samples_needed=component.samples_needed,
            entanglement=component.entanglement,
            length_share=component.length_share,
            sd=component.sd,
            negative_limit_sd=poles.limits[0] / component.sd,
            positive_limit_sd=poles.limits[1] / component.sd,
            separation=poles.separation,
            loops=sum(pole.loops for pole in poles.negative + poles.positive),
            redraws=sum(pole.redraws for pole in poles.negative + poles.positive),
        )

    def in_full(self) -> Axis:
        return Axis(
            **vars(self.measures()),
            direction=self.axis.component.direction,
            limits=self.poles.limits,
            poles={side: [pole.text for pole in getattr(self.poles, side)] for side in SIDES},
            slider=self.poles.slider,
        )


def summarise(
    about: dict[str, Any], prompts: Sequence[str], clouds: Sequence[list[NamedAxis]], problems: Table
) -> tuple[dict[str, Any], dict[str, Table]]:
    by_prompt: dict[str, dict[int, list[NamedAxis]]] = {prompt: {} for prompt in prompts}
    for axes in clouds:
        by_prompt[axes[0].axis.cloud.prompt][axes[0].axis.cloud.seed] = axes
    summary = {
        **about,
        "prompts": [_entry(prompt, seeds.get(about["seed"], [])) for prompt, seeds in by_prompt.items()],
        "problems": problems,
        "rediscovery": _rediscovery([list(seeds.values()) for seeds in by_prompt.values()]),
    }
    return {"findings": _findings(summary), **summary}, _tables(clouds)


def _entry(prompt: str, axes: list[NamedAxis]) -> dict[str, Any]:
    cloud = axes[0].axis.cloud if axes else None
    counts = {"empty": cloud.empty, "truncated": sum(cloud.truncated)} if cloud else {}
    return {"prompt": prompt, **counts, "axes": [named.in_full() for named in axes]}


def _rediscovery(found: list[list[list[NamedAxis]]]) -> dict[str, Any] | None:
    if all(len(seeds) < 2 for seeds in found):
        return None
    return {
        "geometry": rediscovery(found, lambda *pair: same_direction(*(n.axis.component.direction for n in pair))),
        "label": rediscovery(found, lambda *pair: same_word(*((n.label.name, n.label.opposite) for n in pair))),
    }


def _findings(summary: dict[str, Any]) -> list[str]:
    findings = []
    for number, entry in enumerate(summary["prompts"][:_PROMPTS_IN_FINDINGS], 1):
        if len(summary["prompts"]) > 1:
            findings.append(f'Prompt {number}: "{_short(entry["prompt"])}"')
        findings += [" ".join(axis.sentences(summary["strength"])) for axis in entry["axes"]]
        if entry.get("empty"):
            findings.append(f"{entry['empty']} of {summary['samples']} replies were empty, and are left out.")
    if (more := len(summary["prompts"]) - _PROMPTS_IN_FINDINGS) > 0:
        findings.append(f"The report and tables have {more:,} more prompts.")
    findings += [
        f'No axes for "{_short(row["prompt"])}" with seed {row["seed"]}: {row["problem"]}.'
        for row in summary["problems"][:_PROMPTS_IN_FINDINGS]
    ]
    if rates := summary["rediscovery"]:
        findings.append(
            f"Over {summary['seeds']} seeds, the share of axes that another seed finds again is "
            f"{describe(rates['geometry'])} by direction, and {describe(rates['label'])} by label."
        )
    return findings


def _tables(clouds: Sequence[list[NamedAxis]]) -> dict[str, Table]:
    tables: dict[str, Table] = {"axes": [], "samples": [], "poles": []}
    for axes in clouds:
        cloud = axes[0].axis.cloud
        where = {"prompt": cloud.prompt, "seed": cloud.seed}
        for sample, text in enumerate(cloud.texts):
            scores = {f"axis_{named.axis.number}": named.axis.component.scores[sample] for named in axes}
            size = {"n_tokens": len(cloud.token_ids[sample]), "truncated": cloud.truncated[sample]}
            tables["samples"].append({**where, **scores, **size, "text": text})
        for named in axes:
            tables["axes"].append({**where, **plain(named.measures())})
            tables["poles"] += [
                {**where, "axis": named.axis.number, "side": side, **plain(pole)}
                for side in SIDES
                for pole in getattr(named.poles, side)
            ]
    return tables


def _short(prompt: str) -> str:
    line = " ".join(prompt.split())
    return line if len(line) <= 80 else f"{line[:77]}..."
