"""What the wordings do to the replies."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from stylescope.report import drawing, text_changes, theme
from stylescope.report.drawing import column, grouped, select
from stylescope.report.sweep_effects import MOST_ROWS
from stylescope.report.sweep_view import CONTROLS, View, captions
from stylescope.results import Table

_LENGTHS = ("words", "sentences", "n_tokens")  # of a reply that was cut off, these are only lower bounds
_CURVES = "Each curve is the share of replies at or below a value. Length curves end at the share that finished."


def changes(view: View) -> None:
    shown, left_out = view.strongest_wordings(MOST_ROWS)
    labels = {style: view.short[style] for style in shown}
    rows = [row for row in select(view.tables["text_effects"], level="style") if row["name"] in labels]
    if not rows:
        return
    panels = text_changes.panels_for(view.summary["measures"])
    title, size = text_changes.title_for(rows, labels), (text_changes.width_for(panels), 1.15 + 0.27 * len(labels))
    with view.figure("text_changes", title, size, text_changes.NOTE + left_out, replies=True) as fig:
        text_changes.draw(fig, panels, labels, [(row, view.look_of[row["name"]], 0) for row in rows])


def stylometrics(view: View) -> None:
    shown, left_out = view.strongest_wordings(len(theme.COLOURS))
    if not (every := view.tables["replies"]):
        return
    replies = {name: select(every, cluster=name) for name in CONTROLS}
    looks, names = (
        {name: view.looks[name] for name in CONTROLS},
        {"none": "the task alone", "placebo": f"{view.control}s"},
    )
    for style, own in theme.looks(shown).items():  # the colour tells the cluster, and the dash the wording
        replies[style], looks[style] = select(every, style=style), replace(own, colour=view.look_of[style].colour)
        names[style] = view.short[style]
    with view.figure(
        "stylometrics", "How the replies read under each wording", (10, 9), _CURVES + left_out, replies=True
    ) as fig:
        _distributions(fig, view, replies, looks, names)


def stylometrics_by_category(view: View) -> None:
    focus = view.summary["focus_cluster"]
    categories = [category["name"] for category in view.summary["categories"]]
    found = grouped(select(view.tables["replies"], cluster=focus), "category")
    replies = {name: found[name] for name in [name for name in categories if name in found][: len(theme.COLOURS)]}
    if len(replies) < 2:
        return
    title = f"How the replies to “{view.names[focus]}” read, by kind of task"
    note = _CURVES + f" {len(replies)} of {len(categories)} kinds are shown." * (len(replies) < len(categories))
    with view.figure("stylometrics_by_category", title, (10, 8.1), note, replies=True) as fig:
        _distributions(fig, view, replies, theme.shades(list(replies)), captions({name: name for name in replies}, 32))


def _distributions(
    fig: Figure, view: View, replies: Mapping[str, Table], looks: Mapping[str, theme.Look], names: Mapping[str, str]
) -> None:
    of_a_reply = view.tables["replies"][0].keys() - {"truncated"}
    titles = {
        each["key"]: (each["label"], each["unit"]) for each in view.summary["measures"] if each["key"] in of_a_reply
    }
    titles["n_tokens"] = ("Reply length", "tokens")
    for place, (ax, key) in enumerate(zip(drawing.panels(fig, len(titles), 3), titles, strict=True)):
        curves = {
            name: _cumulative(rows, key) for name, rows in replies.items() if any(row[key] is not None for row in rows)
        }
        _curves(ax, curves, looks, trim=0 if key in _LENGTHS else 0.08)
        ax.set(title=titles[key][0], xlabel=titles[key][1], ylim=(-0.01, 1.01), yticks=[0, 0.5, 1])
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        ax.tick_params(labelleft=place % 3 == 0)
        ax.grid(axis="y")
    theme.legend(fig, looks, lines=True, shown_as=names)


def _cumulative(rows: Table, key: str) -> tuple[np.ndarray, np.ndarray]:
    values = column(rows, key)
    known = np.isfinite(values)
    finished = known & (column(rows, "truncated") == 0) if key in _LENGTHS else known
    steps, counts = np.unique(values[finished], return_counts=True)
    shares = np.cumsum(counts) / max(int(known.sum()), 1)
    visible = np.diff(np.floor(300 * shares), prepend=-1) > 0  # finer steps than a pixel only swell the SVG
    return steps[visible], shares[visible]


def _curves(
    ax: Axes, curves: Mapping[str, tuple[np.ndarray, np.ndarray]], looks: Mapping[str, theme.Look], trim: float
) -> None:
    ranges = [np.quantile(steps, [trim, 1 - trim]) for steps, _ in curves.values() if len(steps)]
    if not ranges:
        ax.text(
            0.5,
            0.72,
            "No reply finished" if curves else "No reply has a value",
            transform=ax.transAxes,
            ha="center",
            color=theme.MUTED,
        )
        ax.set_xticks([])
        return
    low, high = np.quantile(
        ranges, [2 * trim, 1 - 2 * trim]
    )  # a few freak replies would squeeze the curves into a corner
    pad = (0.06 + trim) * (high - low) or 0.5
    for name, (steps, shares) in curves.items():
        x = np.r_[steps.min(initial=low - pad), steps, steps.max(initial=high + pad)]
        y = np.r_[0, shares, shares.max(initial=0)]
        ax.step(x, y, where="post", lw=1.3, zorder=3 if name in CONTROLS else 2, **looks[name].line)
    ax.set_xlim(low - pad, high + pad)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=not trim))
