"""A row for each wording and a panel for each measure: what the wordings did to the text, in one run or several."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from stylescope.report import drawing, theme
from stylescope.results import Table

NOTE = (
    "Against sentences that ask for nothing, with 95% intervals. Filled markers are clear; hollow ones may be chance."
)
_PANELS = {
    "length": ("Length", "times as long"),
    "longer": ("Longer replies", "net share of tasks"),
    "flesch": ("Reading ease", "Flesch points"),
    "syllables_per_word": ("Word length", "syllables a word"),
    "commas_per_100_words": ("Commas", "per 100 words"),
    "slop": ("Slop", "per 100 words"),
}
_MOST_OWN = 3


def panels_for(measures: Sequence[Mapping[str, str]]) -> dict[str, tuple[str, str]]:
    """A title and a unit by measure, from those that a run saved. The user's own come after `truncated`."""
    keys = [measure["key"] for measure in measures]
    panels = {key: names for key, names in _PANELS.items() if key in keys and (key != "longer" or "length" not in keys)}
    own = measures[keys.index("truncated") + 1 :][:_MOST_OWN]
    return panels | {measure["key"]: (theme.label(measure["label"], 16), measure["unit"]) for measure in own}


def width_for(panels: Mapping[str, Any]) -> float:
    return 3 + 1.55 * len(panels)


def title_for(rows: Table, labels: Mapping[str, str], where: Mapping[str, str] | None = None) -> str:
    """The largest clear change in length, or else how many wordings change anything. `where` places each run."""
    if lengths := [row for row in rows if row["measure"] == "length" and row["finding"]]:
        most = max(lengths, key=lambda row: abs(row["difference"]))
        ratio = 2 ** most["difference"]
        change = f"makes replies {ratio:.1f} times as long" if ratio > 1 else f"cuts replies by {1 - ratio:.0%}"
        return f"“{labels[most['name']]}” {change}{where[most['run']] if where else ''}"
    changing = {row["name"] for row in rows if row["finding"]}
    verb = "changes" if len(changing) < 2 else "change"
    return f"{len(changing) or 'None'} of the {len(labels)} wordings clearly {verb} these measures"


def draw(
    fig: Figure,
    panels: Mapping[str, tuple[str, str]],
    labels: Mapping[str, str],
    marks: Sequence[tuple[dict[str, Any], theme.Look, float]],
) -> None:
    """A mark is a row of `text_effects`, its look, and how far below its wording's line it goes."""
    axes = fig.subplots(1, len(panels), gridspec_kw={"wspace": 0.09})
    drawing.name_rows(axes, list(labels.values()), 42)
    line_of = {name: y for y, name in enumerate(labels)}
    for ax, (measure, (title, unit)) in zip(axes, panels.items(), strict=True):
        for row, look, offset in marks:
            if row["measure"] == measure:
                drawing.estimate(ax, line_of[row["name"]] + offset, row, "difference", look, hollow=not row["finding"])
        ax.axvline(0, color=theme.MUTED, lw=0.7, zorder=1)
        ax.set(title=title, xlabel=unit)
        _ticks(ax, measure)


def _ticks(ax: Axes, measure: str) -> None:
    ax.tick_params(axis="x", labelsize=8)
    ax.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 3, 4, 5, 10], min_n_ticks=2))
    if measure == "longer":
        ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:zg}%".replace("-", "−"))
    if measure == "length":  # a base-2 logarithm
        ax.set_xlim(min(ax.get_xlim()[0], -1.1), max(ax.get_xlim()[1], 1.1))
        ax.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        ax.xaxis.set_major_formatter(lambda power, _: f"{2**power:g}×" if power >= 0 else f"1/{2**-power:g}")
