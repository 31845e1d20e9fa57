"""The page of an axes run: each prompt's cloud, and a slider for each of its axes."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from stylescope.axes.records import Axis
from stylescope.report import page, theme
from stylescope.results import Result, Table

MAX_FIGURES, MAX_SECTIONS = 20, 200  # prompts


def write(result: Result) -> Path:
    assert result.folder
    summary = result.summary
    samples = defaultdict(list)
    for row in result.tables["samples"]:
        if row["seed"] == summary["seed"]:
            samples[row["prompt"]].append(row)
    entries = [(number, entry) for number, entry in enumerate(summary["prompts"], 1) if entry["axes"]]
    sections: Table = []
    for number, entry in entries[:MAX_SECTIONS]:
        rows, figure = samples[entry["prompt"]], f"cloud-{number}" if len(sections) < MAX_FIGURES else None
        xy, names = _plane(entry["axes"], rows)
        texts = [row["text"] for row in rows]
        if figure:
            _draw_cloud(result.folder, figure, entry, texts, xy, names, summary)
        titles = [f"{x:+.1f}, {y:+.1f}" for x, y in xy]
        axes = [{**axis, "notes": Axis.from_saved(axis).sentences(summary["strength"])[1:]} for axis in entry["axes"]]
        points = page.scatter(xy, texts, titles=titles, axes=names)
        sections.append({**entry, "number": number, "figure": figure, "points": points, "axes": axes})
    return page.write_page(
        result.folder, "axes.html", summary=summary, sections=sections, left_out=len(entries) - len(sections)
    )


def draw_threshold_sweep(evaluation: Result) -> None:
    assert evaluation.folder
    if not (rows := evaluation.tables["threshold_sweep"]):
        return
    curves = {"precision": "Precision", "recall": "Macro recall", "agreement": "Agreement between people"}
    looks = theme.looks(title for name, title in curves.items() if rows[0][name] is not None)
    note = f"The dotted line is the reported threshold, {evaluation.summary['threshold']}."
    with theme.figure(evaluation.folder, "threshold-sweep", "Labels against wished-for sliders", (7, 4), note) as fig:
        ax = fig.subplots()
        for name, title in curves.items():
            if title in looks:
                ax.plot([row["threshold"] for row in rows], [100 * row[name] for row in rows], **looks[title].line)
        ax.axvline(evaluation.summary["threshold"], color=theme.MUTED, linestyle=":", linewidth=1)
        ax.set(xlabel="Cosine that counts as a match", ylabel="Matched (%)", ylim=(-2, 102))
        theme.legend(fig, looks, lines=True)


def _plane(axes: Table, rows: Table) -> tuple[np.ndarray, list[str]]:
    """The samples on the first two axes. With one axis, length takes the place of the second."""
    names = [
        f"Axis {axis['axis']}: {axis['opposite']} to {axis['label']}{'' if axis['stable'] else ' (unstable)'}"
        for axis in axes[:2]
    ]
    if len(axes) > 1:
        return np.array([[row["axis_1"], row["axis_2"]] for row in rows]), names
    lengths = np.array([row["n_tokens"] for row in rows])
    scores = [row["axis_1"] for row in rows]
    return np.column_stack([scores, (lengths - lengths.mean()) / (lengths.std() or 1)]), [*names, "Length"]


def _draw_cloud(
    folder: Path,
    name: str,
    entry: dict[str, Any],
    texts: list[str],
    xy: np.ndarray,
    names: list[str],
    summary: dict[str, Any],
) -> None:
    """The cloud, with the opening words of the reply furthest out at each end of each axis."""
    note = (
        f"{len(xy)} replies of {page.model_name(summary['model'])}, placed by their mean activation at block "
        f"{summary['block']}, in standard deviations."
    )
    with theme.figure(folder, name, f"“{theme.label(entry['prompt'], 120)}”", (8, 5.6), note) as fig:
        ax, key = fig.subplots(2, height_ratios=(5, 1))
        ax.axhline(0, color=theme.FAINT, linewidth=1, zorder=0)
        ax.axvline(0, color=theme.FAINT, linewidth=1, zorder=0)
        ax.plot(*xy.T, **theme.looks(["samples"])["samples"].points)
        shares = [f"\n{axis['explained_variance']:.0%} of the variance" for axis in entry["axes"]] + [""]
        ax.set(xlabel=theme.label(names[0], 60) + shares[0], ylabel=theme.label(names[1], 60) + shares[1])
        ax.margins(0.07)
        key.set_axis_off()
        ends = dict.fromkeys(pick(scores) for scores in xy.T for pick in (np.argmin, np.argmax))
        for line, (letter, sample) in enumerate(zip("ABCD", ends, strict=False)):
            ax.plot(*xy[sample], "o", color=theme.COLOURS[1], markersize=15)
            ax.text(*xy[sample], letter, color="white", weight="bold", size=9, ha="center", va="center_baseline")
            opening = f"{letter}   {theme.label(texts[sample], 100)}"
            key.text(0, 0.85 - line / 4, opening, size=9, va="center", in_layout=False)
