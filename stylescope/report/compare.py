"""The page of a comparison: one wording, or two apart and together."""

from pathlib import Path

from stylescope.report import drawing, page, sweep_effects, sweep_text, theme
from stylescope.report.sweep_view import View
from stylescope.results import Result


def write(result: Result) -> Path:
    # Each wording is drawn as a cluster of its own.
    strengths = [
        row | {"id": row["style"], "cluster": "placebo" if row["cluster"] == "placebo" else row["style"]}
        for row in result.tables["strengths"]
    ]
    view = View(result, [row | {"text": "Both together"} if row["id"] == "both" else row for row in strengths])
    wordings = [row | {"cluster": row["style"]} for row in view.tables["wordings"]]
    sweep_effects.strength(view, strengths)
    sweep_text.text_changes(view, "style", {row["style"]: view.names[row["style"]] for row in wordings})
    _cosine_by_block(view)
    return page.write_page(
        view.folder,
        "compare.html",
        "sheet",
        view=view,
        summary=view.summary,
        wordings=wordings,
        interval=drawing.interval,
        token=sweep_effects.token,
    )


def _cosine_by_block(view: View) -> None:
    rows = view.tables["cosines"]
    if all(row["cosine"] is None for row in rows):
        return
    first, second = view.short["first"], view.short["second"]
    note = "Cosine of the two effects, each measured from the placebos, with its 95% interval."
    with view.figure("cosine_by_block", f"How closely “{first}” and “{second}” align", (8.5, 3.8), note) as fig:
        ax = fig.subplots()
        drawing.cosine_axes(ax)
        drawing.band(ax, rows, "block", "cosine", color=theme.INK)
        ax.set(xlabel="Block", ylabel="Cosine")
        cuts = view.summary["thresholds"]
        edges = [-1, cuts["opposed"], cuts["overlapping"], cuts["same"], 1]
        ax.hlines(edges[1:-1], 0, 1, transform=ax.get_yaxis_transform(), color=theme.MUTED, lw=0.7, linestyle=":")
        ax.grid(False)
        for verdict, low, high in zip(("opposed", "unrelated", "overlapping", "same"), edges, edges[1:], strict=False):
            ax.text(1.01, (low + high) / 2, verdict, transform=ax.get_yaxis_transform(), va="center", c=theme.MUTED)
