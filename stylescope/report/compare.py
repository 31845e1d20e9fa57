"""The page of a comparison: one wording, or two apart and together."""

from dataclasses import replace
from pathlib import Path

from stylescope.prompts.records import in_words
from stylescope.report import drawing, page, sweep_effects, sweep_text, theme
from stylescope.report.sweep_view import View
from stylescope.results import Result


def write(result: Result) -> Path:
    # Each wording is drawn as a cluster of its own.
    strengths = [
        row | {"id": row["style"], "cluster": "placebo" if row["cluster"] == "placebo" else row["style"]}
        for row in result.tables["strengths"]
    ]
    wordings = [row | {"cluster": row["style"]} for row in result.tables["wordings"]]
    view = View(
        replace(result, tables=result.tables | {"wordings": wordings}),
        [row | {"text": "Both together"} if row["id"] == "both" else row for row in strengths],
    )
    sweep_effects.strength(view)
    sweep_text.changes(view)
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
        in_words=in_words,
    )


def _cosine_by_block(view: View) -> None:
    rows = view.tables["cosines"]
    if all(row["cosine"] is None for row in rows):
        return
    first, second = view.short["first"], view.short["second"]
    note = "Cosine of the two effects on the last token, each measured from the placebos, with its 95% interval."
    with view.figure(
        "cosine_by_block", f"How closely “{first}” and “{second}” align inside the model", (8.5, 3.8), note
    ) as fig:
        ax = fig.subplots()
        drawing.cosine_axes(ax)
        drawing.band(ax, rows, "block", "cosine", color=theme.INK)
        ax.set(xlabel="Block", ylabel="Last-token cosine")
