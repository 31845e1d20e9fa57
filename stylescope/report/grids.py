"""Two small charts that the corpus pages share."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from stylescope.report import theme
from stylescope.results import Table


def draw_grid(
    ax: Axes, shades: np.ndarray, cells: np.ndarray, rows: Sequence[str], columns: Sequence[str], signed: bool = False
) -> None:
    """A heat map with a text in each cell. `shades` runs from 0, or from -1 if `signed`, to 1."""
    ax.imshow(shades, theme.DIVERGING if signed else theme.SEQUENTIAL, vmin=-signed, vmax=1, aspect="auto")
    for (row, column), cell in np.ndenumerate(cells):
        colour = "white" if abs(shades[row, column]) > 0.75 else theme.INK
        ax.text(column, row, cell, ha="center", va="center", size=9, color=colour)
    ax.set_yticks(range(len(rows)), [theme.label(row, 30) for row in rows])
    ax.set_xticks(range(len(columns)), [theme.label(column, 20) for column in columns])
    if len(columns) > 5 and max(map(len, columns)) > 8:
        ax.tick_params("x", labelrotation=45, labelrotation_mode="xtick")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


def draw_intervals(ax: Axes, table: Table, name: str, labels: Sequence[str]) -> None:
    """A line of the chart for each row, top down, from its columns `name`, `name_low` and `name_high`."""
    estimate, low, high = (np.array([row.get(name + end) for row in table], float) for end in ("", "_low", "_high"))
    ax.hlines(range(len(table)), low, high, theme.COLOURS[0])
    ax.plot(estimate, range(len(table)), "o", color=theme.COLOURS[0])
    ax.set_yticks(range(len(table)), [theme.label(label, 44) for label in labels])
    ax.set_ylim(len(table) - 0.5, -0.5)
    ax.grid(axis="x")
