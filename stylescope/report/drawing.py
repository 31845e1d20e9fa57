"""Pieces of drawing that several figures share, and the picking of rows to draw."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from stylescope.report import theme
from stylescope.results import Table


def select(rows: Table, **wanted: Any) -> Table:
    for key, value in wanted.items():
        rows = [row for row in rows if row[key] == value]
    return rows


def grouped(rows: Table, key: str) -> dict[Any, Table]:
    groups: dict[Any, Table] = {}
    for row in rows:
        groups.setdefault(row[key], []).append(row)
    return groups


def column(rows: Table, key: str) -> np.ndarray:
    """NaN where a value is missing, which matplotlib leaves undrawn."""
    return np.array([row[key] for row in rows], float)


def interval(row: dict[str, Any], key: str) -> dict[str, float | None]:
    return {"estimate": row[key], "low": row[f"{key}_low"], "high": row[f"{key}_high"]}


def panels(fig: Figure, count: int, across: int) -> list[Axes]:
    """`count` panels in rows of `across`."""
    grid = fig.add_gridspec(-(-count // across), across)
    return [fig.add_subplot(grid[place]) for place in range(count)]


def name_rows(axes: Sequence[Axes], names: Sequence[str], width: int = 32) -> None:
    """Set panels that stand side by side up for one row a name, from the top down."""
    for ax in axes:
        ax.set(ylim=(len(names) - 0.4, -0.6), yticks=[])
        ax.hlines(range(len(names)), 0, 1, transform=ax.get_yaxis_transform(), color=theme.FAINT, lw=0.6, zorder=0)
        ax.spines.left.set_visible(False)
        ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10]))
    axes[0].set_yticks(range(len(names)), [theme.label(name, width) for name in names])
    axes[0].tick_params(axis="y", length=0, labelsize=9.5)


def estimate(ax: Axes, y: float, row: dict[str, Any], key: str, look: theme.Look, hollow: bool = False) -> None:
    """A marker on its interval."""
    value, low, high = np.array(list(interval(row, key).values()), float)
    ax.plot([low, high], [y, y], color=look.colour, lw=1.8, alpha=0.45 if hollow else 0.8)
    outline = {"mfc": "white", "mec": look.colour, "mew": 1, "ms": 0.8 * look.points["ms"]}
    ax.plot(value, y, **look.points | (outline if hollow else {}))


def band(ax: Axes, rows: Table, x: str, key: str, **line: Any) -> None:
    """A line in its interval."""
    at = column(rows, x)
    ax.fill_between(at, column(rows, f"{key}_low"), column(rows, f"{key}_high"), fc=line["color"], alpha=0.18)
    line.setdefault("marker", "." if len(rows) < 3 else "")
    ax.plot(at, column(rows, key), **line)


def cosine_axes(ax: Axes) -> None:
    ax.axhline(0, color=theme.MUTED, lw=0.7, zorder=1)
    ax.set(ylim=(-1.05, 1.05), yticks=[-1, -0.5, 0, 0.5, 1])
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    ax.grid(axis="y")


def label_points(ax: Axes, points: np.ndarray, labels: Sequence[str], size: float) -> None:
    """Put each label at the nearest spot where it covers no point and no other label; leave out one with no room.

    Call it last: it fixes the layout. Earlier labels get first pick, and points past the labels are only avoided.
    """
    fig = ax.get_figure(root=True)
    assert fig is not None
    theme.settle(fig)
    ax.apply_aspect()
    unit = fig.dpi / 72  # pixels in a point
    centres = ax.transData.transform(points)
    taken = [Bbox([centre - 4 * unit, centre + 4 * unit]) for centre in centres]
    angles = np.radians([0, 180, 90, 270, 25, 155, 335, 205, 50, 130, 310, 230, 70, 110, 290, 250])
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    for centre, label in zip(centres, labels, strict=False):
        text = ax.text(0, 0, label, size=size, ha="center", va="center", in_layout=False)
        half = np.array(text.get_window_extent().size) / 2 + unit
        spots = ((gap, way) for gap in (6, 13, 22, 32, 44) for way in directions)
        for gap, way in spots:
            touch = centre + way * gap * unit
            middle = touch + half * np.clip(2.5 * way, -1, 1)
            box = Bbox([middle - half, middle + half])
            crosses = gap > 6 and any(
                other.contains(*spot) for spot in np.linspace(centre, touch, 8)[1:] for other in taken[len(centres) :]
            )
            if all(ax.bbox.contains(*corner) for corner in box.get_points()) and not (
                crosses or box.count_overlaps(taken)
            ):
                start, end, place = ax.transData.inverted().transform([centre, touch, middle])
                text.set_position(place)
                taken.append(box)
                if gap > 6:
                    ax.plot(*zip(start, end, strict=True), c="#b4bac2", lw=0.6, zorder=1, scalex=False, scaley=False)
                    taken += [Bbox([spot - unit, spot + unit]) for spot in np.linspace(centre, touch, 6)[2:]]
                break
        else:
            text.remove()
