"""The paper's measures of a run: labels against people's wishes, their ratings of the poles, and rediscovery."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import wilcoxon
lazy from sentence_transformers import SentenceTransformer

from stylescope.axes.records import ENTANGLED
from stylescope.axes.rediscovery import describe, rediscovery
from stylescope.axes.sheets import RATINGS, WISHES, find_sheets, ratings_by_pole, read_sheets, wish_lists
from stylescope.errors import StylescopeError, require_extra
from stylescope.records import Interval
from stylescope.results import Result, Table, load_result, save_result
from stylescope.stats import mean, mean_interval
from stylescope.store import RunFolder

EMBEDDER = "sentence-transformers/all-mpnet-base-v2"
MATCH = 0.65
THRESHOLDS = [percent / 100 for percent in range(40, 101, 5)]

Embed = Callable[[list[str]], np.ndarray]  # phrases -> unit rows
Vectors = Mapping[str, np.ndarray]


def embed_phrases(phrases: list[str]) -> np.ndarray:
    require_extra("evaluate", "sentence_transformers")
    return SentenceTransformer(EMBEDDER, trust_remote_code=False).encode(phrases, normalize_embeddings=True)


def evaluate(
    folder: str | Path, wishes: Sequence[Path] = (), ratings: Sequence[Path] = (), embed: Embed = embed_phrases
) -> Result:
    """Score an axes run, and save the result in its `evaluation/`. With no files given, its `sheets/` are read."""
    path = RunFolder.open(folder, "axes").path
    run = load_result(path)
    found, others = find_sheets(path)
    sheets = {}
    for given, answer in ((wishes, WISHES), (ratings, RATINGS)):
        sheets[answer] = read_sheets(given or found[answer], answer)
        if given and (blank := [sheet.file for sheet in sheets[answer] if not sheet.rows]):
            raise StylescopeError(f"{blank[0]} has no answers; fill in its column {answer!r}, or leave it out")
    wished, rated = wish_lists(sheets[WISHES], run.summary), ratings_by_pole(sheets[RATINGS], run.summary)
    read = [
        {"file": sheet.file.name, "holds": kind, "answers": len(sheet.rows)}
        for kind, answer in (("wishes", WISHES), ("ratings", RATINGS))
        for sheet in sheets[answer]
    ]
    unread = [] if wishes and ratings else others
    if not (wished or rated or run.summary["rediscovery"]):
        raise StylescopeError(
            f"there is nothing to evaluate yet; fill in the sheets in {path / 'sheets'}, or run axes with --seeds"
            + "".join(f". {line}" for line in _sources([], unread))
        )

    axes = {entry["prompt"]: entry["axes"] for entry in run.summary["prompts"]}
    phrases = {row[end] for row in run.tables["axes"] for end in ("label", "opposite")}
    ordered = sorted(phrases.union(*(own for lists in wished.values() for own in lists)))
    vectors = dict(zip(ordered, embed(ordered), strict=True)) if wished or run.summary["rediscovery"] else {}

    summary: dict[str, Any] = {
        "threshold": MATCH,
        "wishes": match_wishes(axes, wished, vectors, MATCH) if wished else None,
        "ratings": pole_validity(rated) if rated else None,
        "rediscovery": run.summary["rediscovery"]
        and {**run.summary["rediscovery"], "meaning": rediscovery_by_meaning(run.tables["axes"], vectors)},
        "entangled": mean([axis["entanglement"] >= ENTANGLED for own in axes.values() for axis in own]),
    }
    sweep = [
        {"threshold": threshold, **{name: value.estimate for name, value in measures.items()}}
        for threshold in (THRESHOLDS if wished else [])
        for measures in [match_wishes(axes, wished, vectors, threshold)]
    ]
    counts = {"prompts_with_wishes": len(wished), "wish_lists": sum(map(len, wished.values()))}
    summary = {"findings": _findings({**summary, **counts}), **summary, **counts, "sheets": read}
    summary["findings"] += _sources(read, unread)
    return save_result(path / "evaluation", summary, {"threshold_sweep": sweep})


def match_wishes(
    axes: Mapping[str, Table], wished: Mapping[str, list[list[str]]], vectors: Vectors, threshold: float
) -> dict[str, Interval]:
    """Each measure is taken for one person's list, then averaged within a prompt, then over prompts."""

    def share_matched(phrases: Sequence[str], among: Sequence[str]) -> float:
        return mean([_matches([phrase], among, vectors, threshold) for phrase in phrases])

    by_prompt = defaultdict(list)
    for prompt, lists in wished.items():
        labels = [axis["label"] for axis in axes[prompt]]
        ends = [(axis["label"], axis["opposite"]) for axis in axes[prompt]]
        entangled = [axis["label"] for axis in axes[prompt] if axis["entanglement"] >= ENTANGLED]
        measures: dict[str, list[float]] = {
            "precision": [share_matched(labels, own) for own in lists],
            "recall": [share_matched(own, labels) for own in lists],
            "recall_ceiling": [min(1, len(labels) / len(own)) for own in lists],
            "agreement": [share_matched(*pair) for pair in permutations(lists, 2)],
            "precision_either_end": [_matches(both, own, vectors, threshold) for own in lists for both in ends],
            "precision_entangled": [share_matched(entangled, own) for own in lists],
        }
        for name, values in measures.items():
            by_prompt[name].append(mean(values))
    return {name: mean_interval(values).clip(0, 1) for name, values in by_prompt.items()}


def pole_validity(by_pole: Sequence[Sequence[int]]) -> dict[str, Any]:
    ratings = np.concatenate(by_pole)
    lower, median, upper = np.percentile(ratings, [25, 50, 75])
    off_mode = np.array([abs(rating - _mode(own)) for own in by_pole if len(own) > 1 for rating in own])
    return {
        "ratings": len(ratings),
        "poles": len(by_pole),
        "median": median,
        "iqr": upper - lower,
        "share_4_or_5": mean(ratings >= 4),
        "wilcoxon_p": wilcoxon(ratings[ratings != 3] - 3).pvalue if (ratings != 3).any() else 1.0,
        "exact_agreement": mean(off_mode == 0),
        "within_one_agreement": mean(off_mode <= 1),
    }


def rediscovery_by_meaning(axes: Table, vectors: Vectors) -> dict[str, Any]:
    """From a run's table of axes: two match when a word at an end of one means a word at an end of the other."""
    found: dict[str, dict[int, list[Sequence[str]]]] = defaultdict(lambda: defaultdict(list))
    for row in axes:
        found[row["prompt"]][row["seed"]].append((row["label"], row["opposite"]))
    same = partial(_matches, vectors=vectors, threshold=MATCH)
    return rediscovery([list(seeds.values()) for seeds in found.values()], same)


def _matches(first: Sequence[str], second: Sequence[str], vectors: Vectors, threshold: float) -> bool:
    # Rounding can leave a phrase's cosine with itself just under 1.
    return any(vectors[one] @ vectors[other] >= threshold - 1e-6 for one in first for other in second)


def _mode(ratings: Sequence[int]) -> int:
    """Of tied modes, the one nearest the median."""
    counts, median = Counter(ratings), np.median(ratings)
    return min(counts, key=lambda rating: (-counts[rating], abs(rating - median), rating))


def _sources(read: Table, unread: list[str]) -> list[str]:
    sheets = ", ".join(f"{sheet['file']} ({sheet['answers'] or 'no'} {sheet['holds']})" for sheet in read)
    lines = [f"Sheets read: {sheets}."] if read else []
    if unread:
        lines.append(f"Not read as sheets: {', '.join(unread)}. Give one with --wishes or --ratings to see why.")
    return lines


def _findings(summary: dict[str, Any]) -> list[str]:
    def percent(share: float) -> str:
        return f"{share:.1%}" if np.isfinite(share) else "undefined (it takes two people)"

    findings = []
    if summary["wishes"]:
        shown = {name: percent(value.estimate) for name, value in summary["wishes"].items()}
        findings += [
            f"Against {summary['wish_lists']} wish lists for {summary['prompts_with_wishes']} prompts: precision "
            f"{shown['precision']}, macro recall {shown['recall']} of a possible {shown['recall_ceiling']} "
            "(the paper: 72.8% and 43.6%).",
            f"Agreement between people: {shown['agreement']} (the paper: 47.2%).",
        ]
    if rated := summary["ratings"]:
        findings += [
            f"{rated['ratings']} ratings of {rated['poles']} poles: median {rated['median']:.1f}, IQR "
            f"{rated['iqr']:.1f}, {rated['share_4_or_5']:.1%} 4s and 5s, Wilcoxon against 3 p = "
            f"{rated['wilcoxon_p']:.2g} (the paper: 4.0, 1.0, 75.6%).",
            f"Agreement with each pole's commonest rating: exact {percent(rated['exact_agreement'])}, within one "
            f"{percent(rated['within_one_agreement'])} (the paper: 57.5% and 90.9%).",
        ]
    if rates := summary["rediscovery"]:
        findings.append(
            f"Rediscovery by another seed: {describe(rates['meaning'])} by the labels' meaning, and "
            f"{describe(rates['geometry'])} by direction (the paper: 82.5%)."
        )
    return [*findings, f"{summary['entangled']:.0%} of the axes are mostly length or formatting."]
