"""The page and figures of `corpus eval`."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import FixedLocator, NullLocator, PercentFormatter

from stylescope.corpus.records import standing
from stylescope.report import page, theme
from stylescope.report.drawing import band, select
from stylescope.report.grids import draw_grid, draw_intervals
from stylescope.results import Result, Table


def write(result: Result) -> Path:
    assert result.folder is not None
    folder, summary, tables = result.folder, result.summary, result.tables
    prefixed = [arm for arm in summary["arms"] if "fidelity" in arm]
    _draw_pass_at_k(folder, summary, tables["pass_at_k"])
    if prefixed:
        _draw_fidelity(folder, prefixed, tables["fidelity"])
        _draw_prefixes(folder, tables["by_prefix"])
        _draw_sensitivity(folder, prefixed, tables["sensitivity"])
    ahead = standing(tables["pass_at_k"], summary["reference"])
    return page.write_page(folder, "pass_at_k.html", summary=summary, tables=tables, prefixed=prefixed, standing=ahead)


def _draw_pass_at_k(folder: Path, summary: dict[str, Any], table: Table) -> None:
    looks = theme.looks(arm["arm"] for arm in summary["arms"])
    note = f"{summary['n_questions']:,} questions, {summary['samples']:,} samples of each from every arm; 95% intervals"
    reference = summary["reference"]
    with theme.figure(folder, "pass_at_k", "Questions solved within k samples", (8.5, 4.2), note) as fig:
        solved, *gained = axes = fig.subplots(1, min(len(looks), 2), squeeze=False)[0]
        for arm, look in looks.items():
            rows, line = select(table, arm=arm), look.line | {"marker": look.marker, "markersize": 4}
            band(solved, rows, "k", "pass", **line)
            if arm != reference:
                band(gained[0], rows, "k", "gain", **line)
        solved.set(title="Pass@k", ylim=(-0.02 * solved.get_ylim()[1], None))
        for ax in gained:
            ax.axhline(0, **looks[reference].line, zorder=1)
            ax.set(title=f"Difference from {theme.label(reference, 26)}")
        ks = [row["k"] for row in rows]
        for ax in axes:
            ax.set(xscale="log", xlabel="k")
            ax.xaxis.set(major_locator=FixedLocator(ks, 7), major_formatter="{x:.0f}", minor_locator=NullLocator())
            ax.yaxis.set_major_formatter(PercentFormatter(1))
            ax.grid(axis="y")
        theme.legend(fig, looks, lines=True)


def _draw_fidelity(folder: Path, arms: Table, table: Table) -> None:
    columns = min(len(arms), 2)
    rows, side = -(-len(arms) // columns), max(3.6, 0.5 / min(arm["chance"] for arm in arms))
    note = "Each row holds the replies to one prefix, by the style whose surface features are nearest"
    size = (max(8, side * columns), side * rows)
    with theme.figure(folder, "fidelity", "Does the requested style come out?", size, note) as fig:
        for place, arm in enumerate(arms, 1):
            requested, shares = _columns(table, arm["arm"], "requested", "share")
            styles = [f"{style:.0f}" for style in np.unique(requested)]
            shares = shares.reshape(len(styles), -1)
            ax = fig.add_subplot(rows, columns, place, xlabel="realised style", ylabel="requested style")
            draw_grid(ax, shares, np.vectorize(page.percent)(shares), styles, styles)
            share, chance = page.percent(arm["fidelity"]["estimate"]), page.percent(arm["chance"])
            ax.set_title(f"{theme.label(arm['arm'], 22)}: {share} (chance {chance})")


def _draw_prefixes(folder: Path, table: Table) -> None:
    size = (8, 1 + 0.32 * len(table))
    with theme.figure(folder, "prefixes", "Accuracy by requested style", size, "95% intervals over questions") as fig:
        ax = fig.subplots()
        draw_intervals(ax, table, "accuracy", [f"{theme.label(row['arm'], 30)}, style {row['style']}" for row in table])
        ax.set(xlabel="share of samples that are correct", xlim=(-0.02 * ax.get_xlim()[1], None))
        ax.xaxis.set_major_formatter(PercentFormatter(1))


def _draw_sensitivity(folder: Path, arms: Table, table: Table) -> None:
    note = "Questions from most to least sensitive; grey is what chance gives at each question's accuracy"
    with theme.figure(folder, "sensitivity", "How much the prefix matters", (8, 0.6 + 2 * len(arms)), note) as fig:
        for ax, arm in zip(fig.subplots(len(arms), squeeze=False)[:, 0], arms, strict=True):
            spread, by_chance = _columns(table, arm["arm"], "spread", "spread_by_chance")
            order = np.lexsort([-by_chance, -spread])
            ax.stairs(by_chance[order], fill=True, color=theme.FAINT)
            ax.stairs(spread[order], linewidth=1.8, color=theme.COLOURS[0])
            ax.set(title=theme.label(arm["arm"]), xlabel="questions", ylabel="best minus worst prefix")
            ax.yaxis.set_major_formatter(PercentFormatter(1))


def _columns(table: Table, arm: str, *names: str) -> np.ndarray:
    return np.array([[row[name] for name in names] for row in table if row["arm"] == arm], float).T
