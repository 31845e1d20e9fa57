"""The page and the figure of several runs set side by side."""

from pathlib import Path

from stylescope.prompts.records import in_words
from stylescope.report import drawing, page, text_changes, theme
from stylescope.report.sweep_effects import MOST_ROWS
from stylescope.report.sweep_view import captions
from stylescope.results import Result


def write(result: Result) -> Path:
    assert result.folder is not None
    runs, by_wording = result.summary["runs"], drawing.grouped(result.tables["wordings"], "name")
    strongest = sorted(by_wording, key=lambda name: -max(row["strength"] or 0 for row in by_wording[name]))[:MOST_ROWS]
    labels = captions({name: rows[0]["label"] for name, rows in by_wording.items() if name in strongest}, 42)
    rows = [row for row in result.tables["text_effects"] if row["name"] in labels]
    looks = theme.looks(run["name"] for run in runs)
    offsets = {name: 0.64 * ((place + 0.5) / len(looks) - 0.5) for place, name in enumerate(looks)}

    panels = text_changes.panels_for(result.summary["measures"])
    title = text_changes.title_for(rows, labels, {name: f" ({theme.label(name, 60)})" for name in looks})
    models, counts = (dict.fromkeys(str(run[key]) for run in runs) for key in ("model", "n_reply_tasks"))
    note = f"{text_changes.NOTE}\n{theme.label(', '.join(models), 120)}, {' or '.join(counts)} tasks."
    note += f" The {len(labels)} strongest of {len(by_wording)} wordings are shown." * (len(labels) < len(by_wording))
    size = text_changes.width_for(panels), 1.5 + (0.1 + 0.17 * len(runs)) * len(labels)
    with theme.figure(result.folder, "text_changes", title, size, note) as fig:
        text_changes.draw(fig, panels, labels, [(row, looks[row["run"]], offsets[row["run"]]) for row in rows])
        theme.legend(fig, looks, shown_as=captions({name: name for name in looks}, 60))
    return page.write_page(
        result.folder,
        "side_by_side.html",
        "sheet",
        summary=result.summary,
        by_wording=by_wording,
        interval=drawing.interval,
        in_words=in_words,
    )
