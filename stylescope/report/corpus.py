"""The page and figures of `corpus fit`."""

from pathlib import Path

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from stylescope.corpus.records import Style
from stylescope.report import page, theme
from stylescope.report.grids import draw_grid, draw_intervals
from stylescope.results import Result, Table


def write(result: Result) -> Path:
    assert result.folder is not None
    folder, summary, tables = result.folder, result.summary, result.tables
    titles = {row["style"]: f"{row['style']} {row['name']}" for row in summary["styles"]}
    looks = theme.looks(titles.values())
    _draw_map(folder, tables["map"], titles, looks)
    _draw_profile(folder, tables["profile"], titles)
    _draw_counts(folder, tables["styles_per_question"], tables.get("style_count"))
    if "losses" in tables:
        _draw_losses(folder, tables["losses"])
    if summary["recovery"]:
        _draw_recovery(folder, summary["recovery"])
        _draw_labels(folder, tables["styles_by_label"], summary["recovery"]["column"], titles)
    mapped = sorted(tables["map"], key=lambda row: row["style"])
    points = page.scatter(
        [[row[axis] for axis in "xyz"] for row in mapped],
        [row["text"] for row in mapped],
        titles=[f"{titles[row['style']]}, row {row['row']}" for row in mapped],
        groups=[titles[row["style"]] for row in mapped],
        looks=looks,
        axes=("first", "second", "third"),
    )
    styles = Style.all_from(tables)
    return page.write_page(
        folder, "corpus.html", summary=summary, tables=tables, styles=styles, titles=titles, looks=looks, points=points
    )


def _draw_map(folder: Path, points: Table, titles: dict[int, str], looks: dict[str, theme.Look]) -> None:
    note = f"The style vectors of {len(points):,} traces, on their first three principal components"
    with theme.figure(folder, "map", "The styles in the corpus", (9, 4.6), note) as fig:
        for ax, axis, name in zip(fig.subplots(1, 2, sharex=True, sharey=True), "yz", ("second", "third"), strict=True):
            for style, title in titles.items():
                own = [row for row in points if row["style"] == style]
                look = {**looks[title].points, "ms": 5, "alpha": 0.8}
                ax.plot([row["x"] for row in own], [row[axis] for row in own], **look)
            ax.set(xlabel="first component", ylabel=f"{name} component", xticks=[], yticks=[])
        theme.legend(fig, looks)


def _draw_profile(folder: Path, profile: Table, titles: dict[int, str]) -> None:
    features = [row["feature"].replace("_", " ") for row in profile if row["style"] == 1]
    means, scores = (np.reshape([row[key] for row in profile], (len(titles), -1)).T for key in ("mean", "z_score"))
    varies = np.abs(scores).max(1) > 1e-6
    note = "Numbers are means; red is above the corpus's mean and blue below, at full colour by 1.5 standard deviations"
    size = (max(8, 2 + 0.7 * len(titles)), 1 + 0.28 * varies.sum())
    with theme.figure(folder, "profile", "What each style looks like on the surface", size, note) as fig:
        if varies.any():
            rows = [feature for feature, shown in zip(features, varies, strict=True) if shown]
            cells = np.vectorize(page.number)(means[varies])
            draw_grid(fig.subplots(), scores[varies] / 1.5, cells, rows, list(titles.values()), signed=True)


def _draw_counts(folder: Path, per_question: Table, choice: Table | None) -> None:
    with theme.figure(folder, "counts", "How styles spread over the answers to a question", (8, 3.2)) as fig:
        axes = fig.subplots(1, 2 if choice else 1, squeeze=False)[0]
        axes[0].bar([row["styles"] for row in per_question], [row["questions"] for row in per_question], width=0.7)
        axes[0].set(xlabel="styles among a question's answers", ylabel="questions")
        if choice:
            counts, sharing, low, high = (
                np.array([row[key] for row in choice], float)
                for key in ("styles", "sharing", "sharing_low", "sharing_high")
            )
            axes[1].errorbar(counts, sharing, [sharing - low, high - sharing], marker="o")
            axes[1].axhline(1, color=theme.MUTED, linestyle=":", linewidth=1)
            axes[1].set(xlabel="number of styles tried", ylabel="answers sharing a style (1 is chance)")
        for ax in axes:
            ax.xaxis.set_major_locator(MaxNLocator(integer=True))


def _draw_losses(folder: Path, losses: Table) -> None:
    terms = [term for term in losses[0] if term not in ("step", "loss")]
    with theme.figure(folder, "losses", "The autoencoder's losses", (8, 4), "Before their weights") as fig:
        for place, term in enumerate(terms, 1):
            ax = fig.add_subplot(2, 3, place, title=term, xlabel="step")
            ax.plot([row["step"] for row in losses], [row[term] for row in losses], linewidth=0.9)


def _draw_recovery(folder: Path, recovery: dict) -> None:
    scores, title = recovery["scores"], f"How well {theme.label(recovery['column'])} is recovered"
    note = f"{recovery['n_traces']:,} traces of held-out questions, with 95% intervals. Dotted lines are chance"
    with theme.figure(folder, "recovery", title, (8, 3.5), note) as fig:
        clusters, probes = fig.subplots(1, 2, sharey=True)
        draw_intervals(clusters, scores, "ari", [row["features"] for row in scores])
        draw_intervals(probes, scores, "probe", [row["features"] for row in scores])
        clusters.set(title="Groups against the labels", xlabel="adjusted Rand index")
        probes.set(title="Linear probe, with labels", xlabel="accuracy")
        for ax, chance in ((clusters, 0), (probes, recovery["chance"])):
            ax.axvline(chance, color=theme.MUTED, linestyle=":", linewidth=1)
            ax.set_xlim(min(-0.04, ax.get_xlim()[0]), 1.04)  # a score below chance is negative
        probes.xaxis.set_major_formatter(PercentFormatter(1))


def _draw_labels(folder: Path, by_label: Table, column: str, titles: dict[int, str]) -> None:
    labels = list(dict.fromkeys(row["label"] for row in by_label))
    counts = np.reshape([row["traces"] for row in by_label], (len(labels), -1))
    size = (max(8, 2 + 0.6 * len(titles)), 1 + 0.4 * len(labels))
    with theme.figure(folder, "labels", f"Styles by {theme.label(column)}", size, "Held-out traces") as fig:
        shares = counts / counts.sum(1, keepdims=True)
        draw_grid(fig.subplots(), shares, counts.astype(str), labels, list(titles.values()))
