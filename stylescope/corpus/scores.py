"""Graded samples as tables and findings. Every interval treats the question as the unit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stylescope import stats
from stylescope.corpus.pass_at_k import pass_at_k, selected_accuracy, sensitivity
from stylescope.corpus.records import points, standing
from stylescope.results import Table


@dataclass
class Graded:
    """The arrays are [questions, prefixes, samples of each]."""

    name: str
    styles: list[int]
    correct: np.ndarray
    truncated: np.ndarray
    lengths: np.ndarray
    realised: np.ndarray  # the place in `styles` of the centroid nearest to each reply


def score_arms(arms: list[Graded], seed: int) -> tuple[dict[str, Any], dict[str, Table]]:
    """Arms are compared with the vanilla one or, failing that, the first."""
    questions, samples = len(arms[0].correct), arms[0].correct[0].size
    ks = sorted({2**power for power in range(samples.bit_length())} | {samples})
    reference = next((arm for arm in arms if arm.name == "vanilla"), arms[0])
    tables: dict[str, Table] = {"pass_at_k": [], "by_prefix": [], "fidelity": [], "sensitivity": []}
    baseline = {k: pass_at_k(reference.correct, k) for k in ks}
    entries = []
    findings = [f"{questions:,} questions, and {samples:,} samples of each from every arm. Intervals are 95%."]
    for arm in arms:
        passes = {k: pass_at_k(arm.correct, k) for k in ks}
        gains = {k: stats.share_difference_interval(passes[k] - baseline[k]) for k in ks}
        tables["pass_at_k"] += [
            {"arm": arm.name, "k": k, **stats.share_interval(passes[k]).columns("pass")}
            | ({} if arm is reference else gains[k].columns("gain"))
            for k in ks
        ]
        shown = " and ".join(f"Pass@{k} {stats.share_interval(passes[k]).text('.1%')}" for k in sorted({1, samples}))
        findings.append(f"{arm.name}: {shown}.")
        entry = {"arm": arm.name, "mean_tokens": arm.lengths.mean(), "truncated": arm.truncated.mean()}
        if entry["truncated"] > 0.1:
            findings.append(
                f"{arm.name}: {entry['truncated']:.0%} of the replies hit the token cap, which costs accuracy."
            )
        if len(arm.styles) > 1:
            entry |= _fidelity(arm, tables, findings) | _prefix_effects(arm, seed, tables, findings)
        entries.append(entry)
    summary = {"n_questions": questions, "samples": samples, "reference": reference.name, "arms": entries}
    findings = standing(tables["pass_at_k"], reference.name) + findings
    return {**summary, "findings": findings}, {name: table for name, table in tables.items() if table}


def _fidelity(arm: Graded, tables: dict[str, Table], findings: list[str]) -> dict[str, Any]:
    places = np.arange(len(arm.styles))
    tables["fidelity"] += [
        {
            "arm": arm.name,
            "requested": requested,
            "realised": realised,
            "share": (arm.realised == column)[:, row].mean(),
        }
        for row, requested in enumerate(arm.styles)
        for column, realised in enumerate(arm.styles)
    ]
    fidelity, chance = stats.share_interval((arm.realised == places[:, None]).mean((1, 2))), 1 / len(places)
    verdict = "above" if fidelity.low > chance else "not clearly above"
    findings.append(
        f"{arm.name}: {fidelity.text('.1%')} of the replies have the requested style, {verdict} chance ({chance:.1%})."
    )
    return {"fidelity": fidelity, "chance": chance}


def _prefix_effects(arm: Graded, seed: int, tables: dict[str, Table], findings: list[str]) -> dict[str, Any]:
    tables["by_prefix"] += [
        {
            "arm": arm.name,
            "style": style,
            **stats.share_interval(arm.correct[:, place].mean(1)).columns("accuracy"),
            "mean_tokens": arm.lengths[:, place].mean(),
        }
        for place, style in enumerate(arm.styles)
    ]
    spread, by_chance = sensitivity(arm.correct, seed)
    tables["sensitivity"] += [
        {"arm": arm.name, "question": number, "spread": seen, "spread_by_chance": expected}
        for number, (seen, expected) in enumerate(zip(spread, by_chance, strict=True), 1)
    ]
    selected = selected_accuracy(arm.correct)
    gain = stats.share_difference_interval(selected - arm.correct.mean((1, 2)))
    findings.append(
        f"{arm.name}: picking a style for each question {'helps' if gain.low > 0 else 'does not clearly help'}; it "
        f"adds {points(gain)} of accuracy. A question's best and worst style differ by {100 * spread.mean():.1f} "
        f"points, where luck gives {100 * by_chance.mean():.1f}."
    )
    return {
        "sensitivity": stats.share_interval(spread),
        "sensitivity_by_chance": by_chance.mean(),
        "selected_accuracy": stats.share_interval(selected),
        "selection_gain": gain,
    }
