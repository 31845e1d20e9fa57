"""Where the wordings' effects point: PCA, cosines and the map."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from stylescope.report import drawing, theme
from stylescope.report.drawing import column, grouped, select
from stylescope.report.page import percent
from stylescope.report.sweep_view import CONTROLS, View
from stylescope.results import Table

_MOST_IN_LEGEND = 30
_MOST_PAIRS = 15
_MOST_NAMED = 120
_CENTRED = "Effects are measured from the mean of all conditions."


def component_names(pca: dict[str, Any]) -> list[str]:
    return [f"PC{number} ({percent(share)})" for number, share in enumerate(pca["explained_variance"], 1)]


def pca_by_block(view: View) -> None:
    blocks = view.summary["pca"]
    across = _across(len(blocks))
    note = "Large markers: a wording's mean effect. Dots: single tasks. Each block has its own principal components."
    size = (9, 0.7 + 2.9 * -(-len(blocks) // across))
    with view.figure("pca_by_block", "How the style prompts separate, block by block", size, note) as fig:
        for ax, pca in zip(drawing.panels(fig, len(blocks), across), blocks, strict=True):
            _cloud(ax, view, select(view.tables["pca"], block=pca["block"]), "xy")
            first, second, _ = component_names(pca)
            ax.set(title=f"Block {pca['block']}", xlabel=first, ylabel=second, xticks=[], yticks=[])
            ax.spines[:].set(visible=True, color=theme.FAINT)
        _legend(fig, view)


def pca_3d(view: View) -> None:
    pca = view.summary["pca"][-1]
    note = f"Block {pca['block']}. Large markers: a wording's mean effect. Dots: single tasks."
    with view.figure("pca_3d", "The three main directions of style at the last block", (8, 6.2), note) as fig:
        ax: Any = fig.add_subplot(projection="3d", computed_zorder=False, elev=20, azim=-62)
        _cloud(ax, view, select(view.tables["pca"], block=pca["block"]), "xyz")
        for axis, name in zip((ax.xaxis, ax.yaxis, ax.zaxis), component_names(pca), strict=True):
            axis.set(label_text=name, ticklabels=[], pane_color="#fafbfc")
            axis.labelpad = -8
        ax.set_box_aspect((5, 4, 3), zoom=1.15)
        floor = ax.get_zlim()[0]
        ax.set_autoscale_on(False)
        for row in select(view.tables["pca"], block=pca["block"], task=None)[:_MOST_NAMED]:  # stems show the depth
            ax.plot(
                [row["x"]] * 2,
                [row["y"]] * 2,
                [floor, row["z"]],
                c=view.looks[row["cluster"]].colour,
                lw=0.6,
                alpha=0.4,
                zorder=1,
            )
        _legend(fig, view)


def cosine_by_block(view: View) -> None:
    pairs = [
        rows
        for same in grouped(view.tables["cluster_cosines"], "first").values()
        for rows in grouped(same, "second").values()
    ]
    shown = sorted(pairs, key=lambda rows: not rows[0]["opposites"])[:_MOST_PAIRS]
    if not shown:
        return
    parts_at = {(row["first"], row["second"]): row["parts_at"] for row in view.tables["opposites"]}
    across = _across(len(shown))
    title = "Where opposite style prompts part ways" if parts_at else "How closely clusters align, block by block"
    note = "Cosine of two clusters' mean effects on the last token: 1 is the same direction, −1 the opposite one."
    note += f" The first {len(shown)} of {len(pairs)} pairs are shown." if len(shown) < len(pairs) else ""
    with view.figure("cosine_by_block", title, (9.5, 0.8 + 2.2 * -(-len(shown) // across)), note) as fig:
        for place, (ax, rows) in enumerate(zip(drawing.panels(fig, len(shown), across), shown, strict=True)):
            pair = rows[0]["first"], rows[0]["second"]
            colour = view.looks[pair[0] if pair[0] != "placebo" else pair[1]].colour
            drawing.cosine_axes(ax)
            drawing.band(ax, rows, "block", "vs_placebo", color=theme.MUTED, lw=1.1, linestyle="--")
            ax.plot(column(rows, "block"), column(rows, "cosine"), color=colour, lw=2.2)
            ax.set_title(" vs ".join(theme.label(view.names[name], 50 // across) for name in pair), size=9.5)
            ax.set(xlabel="Block" * (place >= len(shown) - across), ylabel="Cosine" * (place % across == 0))
            ax.tick_params(labelleft=place % across == 0)
            if (block := parts_at.get(pair)) is not None:
                ax.plot([block, block], [-0.78, 0], color=colour, lw=0.8)
                side = "left" if block < len(rows) / 3 else "right" if block > 2 * len(rows) / 3 else "center"
                ax.text(block, -0.88, f"part at block {block}", size=8.5, ha=side, va="center")
        lines = {"Centred on the mean of all conditions": Line2D([], [], color=theme.INK, lw=2.2)}
        if any(row["vs_placebo"] is not None for rows in shown for row in rows):
            lines["From the placebos, with 95% interval"] = Line2D([], [], color=theme.MUTED, lw=1.1, linestyle="--")
        fig.legend(lines.values(), lines, loc="outside lower center", ncols=2)


def by_cluster(view: View, clusters: Mapping[str, Table]) -> list[int]:
    """The positions of their styles, with each cluster's together."""
    position = {style: index for index, style in enumerate(view.wording)}
    return [position[style["id"]] for styles in clusters.values() for style in styles]


def cosine_matrix(view: View) -> None:
    clusters = {name: members for name, members in view.clusters.items() if name not in CONTROLS}
    if len(by_cluster(view, clusters)) < 2:  # then only the controls give it something to be compared with
        clusters = view.clusters
    order = by_cluster(view, clusters)
    styles = [view.summary["styles"][index] for index in order]
    cosines = np.array(view.summary["residual"]["cosine"][-1], float)[np.ix_(order, order)]
    n = len(order)
    side = float(np.clip(0.135 * n, 5, 0.11 * _MOST_NAMED))
    size = (side + 3.7, side + 0.4 + 0.06 * max(map(theme.columns, view.names.values())))
    note = f"Centred cosine of mean effects on the last token, at the last block. {_CENTRED}"
    with view.figure("cosine_matrix", "Which wordings push the last token the same way", size, note) as fig:
        ax = fig.subplots()
        image = ax.imshow(cosines, cmap=theme.DIVERGING.with_extremes(bad=theme.FAINT), vmin=-1, vmax=1, aspect="auto")
        image.set_interpolation("none")
        bar = fig.colorbar(image, shrink=0.4, aspect=18, pad=0.015, ticks=[-1, -0.5, 0, 0.5, 1])
        bar.ax.spines[:].set_visible(False)
        ax.spines[:].set_visible(False)
        ax.set(xticks=[], yticks=[], autoscale_on=False)
        if n > _MOST_NAMED:
            ax.set_xlabel("Wordings, in the order of the data sheet")
            return
        ends = np.cumsum([len(members) for members in clusters.values()])
        middles = (np.r_[0, ends[:-1]] + ends - 1) / 2
        type_size = min(9.5, 60 * side / n)
        ax.set_yticks(range(n), [view.short[style["id"]] for style in styles], size=type_size)
        ax.set_xticks(middles, [view.names[name] for name in clusters], size=type_size, rotation=90)
        ax.tick_params(length=0, pad=15)
        for lines in (ax.hlines, ax.vlines):
            lines(ends[:-1] - 0.5, -0.5, n - 0.5, color="white", lw=1.2 if n < 60 else 0.4)
        beside = -0.09 * n / side - 0.5
        for (cluster, members), end, middle in zip(clusters.items(), ends, middles, strict=True):
            x, y = [beside] * len(members) + [middle], [*range(end - len(members), end), n - 1 - beside]
            points = view.looks[cluster].points
            ax.plot(x, y, **points | {"ms": points["ms"] * type_size / 9.5}, clip_on=False, in_layout=False)
        if n <= 14:
            for row, across in np.argwhere(np.isfinite(cosines)).tolist():
                value = cosines[row, across]
                colour = "white" if abs(value) > 0.75 else theme.INK
                ax.text(across, row, f"{value:z.1f}".replace("-", "−"), size=8, ha="center", va="center", color=colour)


def wording_map(view: View) -> None:
    rows = [row for row in view.tables["mds"] if None not in (row["x"], row["y"])]
    if not rows:
        return
    size = (8, 5.8) if len(rows) < 20 else (10, 8.2) if len(rows) < 60 else (12, 10)
    # The placebos crowd together and ask for nothing, so their words get no room.
    named = [row for row in rows if row["cluster"] != "placebo"][:_MOST_NAMED]
    note = f"Multidimensional scaling of the centred cosines at the last block: near means alike. {_CENTRED}"
    with view.figure("wording_map", "A map of the wordings, by what they do inside the model", size, note) as fig:
        ax = fig.subplots()
        for cluster, members in grouped(rows, "cluster").items():
            ax.plot(column(members, "x"), column(members, "y"), **view.looks[cluster].points)
        ax.margins(0.08)
        ax.set(xticks=[], yticks=[])
        ax.set_aspect("equal", adjustable="datalim")
        ax.spines[:].set(visible=True, color=theme.FAINT)
        _legend(fig, view)
        points = np.array([(row["x"], row["y"]) for row in named + [row for row in rows if row not in named]])
        drawing.label_points(ax, points, [view.short[row["style"]] for row in named], 9 if len(rows) < 20 else 8)


def _across(panels: int) -> int:
    return 2 if panels == 4 else min(panels, 3)


def _cloud(ax: Axes, view: View, rows: Table, coordinates: str) -> None:
    clusters = grouped(rows, "cluster")
    for cluster in sorted(clusters, key=lambda name: name not in CONTROLS):
        look, means = view.looks[cluster], select(clusters[cluster], task=None)
        tasks = [row for row in clusters[cluster] if row["task"] is not None]
        ax.plot(*(column(tasks, key) for key in coordinates), ".", c=look.colour, ms=4.5, mew=0, alpha=0.35, zorder=2)
        ax.plot(*(column(means, key) for key in coordinates), **look.points, zorder=4 if cluster == "none" else 3)


def _legend(fig: Figure, view: View) -> None:
    if len(view.looks) <= _MOST_IN_LEGEND:
        theme.legend(fig, view.looks, shown_as=view.names)
