"""A sweep's figures, its data sheet (`report.html`) and the Markdown table."""

from pathlib import Path
from typing import Any

import numpy as np

from stylescope.prompts.records import in_words
from stylescope.records import plain
from stylescope.report import page, sweep_effects, sweep_geometry, sweep_text, theme
from stylescope.report.drawing import grouped, interval, select
from stylescope.report.sweep_markdown import write_markdown
from stylescope.report.sweep_view import View
from stylescope.results import Result

_MOST_HEAT_CELLS = 400_000  # about a megabyte of the page


def write(result: Result) -> Path:
    view = View(result, result.summary["styles"])
    sweep_effects.strength(view)
    for draw in (
        sweep_geometry.pca_by_block,
        sweep_geometry.pca_3d,
        sweep_geometry.cosine_by_block,
        sweep_geometry.cosine_matrix,
        sweep_geometry.wording_map,
        sweep_effects.consistency,
        sweep_effects.consistency_by_category,
        sweep_effects.lens,
        sweep_text.changes,
        sweep_text.stylometrics,
        sweep_text.stylometrics_by_category,
    ):
        draw(view)
    return page.write_page(
        view.folder,
        "sweep.html",
        "sheet",
        view=view,
        summary=view.summary,
        tables=view.tables,
        answers={answer["key"]: answer for answer in view.summary["answers"]},
        markdown=write_markdown(view).name,
        shares=grouped(select(view.tables["categories"], level="cluster"), "name"),
        cloud=_cloud(view),
        map=_map(view),
        heat=_heat(view),
        interval=interval,
        token=sweep_effects.token,
        in_words=in_words,
    )


def _cloud(view: View) -> dict[str, Any]:
    blocks = grouped(view.tables["pca"], "block")
    frames = [blocks[pca["block"]] for pca in view.summary["pca"]]  # every block lists the same points in one order
    points = frames[0]
    return page.scatter(
        [[(row["x"], row["y"], row["z"]) for row in rows] for rows in frames],
        [view.wording[row["style"]] for row in points],
        titles=[row["style"] if row["task"] is None else f"{row['style']}, on {row['task']}" for row in points],
        groups=[row["cluster"] for row in points],
        looks=view.looks,
        minor=[row["task"] is not None for row in points],
        axes=[sweep_geometry.component_names(pca) for pca in view.summary["pca"]],
        steps=[f"Block {pca['block']}" for pca in view.summary["pca"]],
    )


def _map(view: View) -> dict[str, Any] | None:
    if "wording_map" not in view.drawn:
        return None
    rows = view.tables["mds"]
    return page.scatter(
        [(row["x"], row["y"]) for row in rows],
        [view.wording[row["style"]] for row in rows],
        titles=[row["style"] for row in rows],
        labels=["" if row["cluster"] == "placebo" else view.labels[row["style"]] for row in rows],
        groups=[row["cluster"] for row in rows],
        looks=view.looks,
    )


def _heat(view: View) -> dict[str, Any]:
    """The cosines in hundredths, as lower triangles: the logits', after as many blocks' as there is room for."""
    order = sweep_geometry.by_cluster(view, view.clusters)
    styles = [view.summary["styles"][index] for index in order]
    rows, across = np.tril_indices(len(order))
    residual = view.summary["residual"]["cosine"]
    stride = -(-len(rows) * len(residual) // _MOST_HEAT_CELLS)
    matrices = {f"Block {block}": residual[block] for block in reversed(range(len(residual) - 1, -1, -stride))}
    matrices["Logits"] = view.summary["logits"]["cosine"]
    hundredths = [100 * np.array(matrix, float)[np.ix_(order, order)][rows, across] for matrix in matrices.values()]
    return {
        "steps": list(matrices),
        "cosines": [[None if value is None else round(value) for value in plain(step)] for step in hundredths],
        "wordings": [page.excerpt(view.wording[style["id"]], 160) for style in styles],
        "labels": [view.short[style["id"]] for style in styles],
        "colours": [view.looks[style["cluster"]].colour for style in styles],
        "ends": np.cumsum([len(members) for members in view.clusters.values()]),
        "scale": ["#" + bytes(colour[:3]).hex() for colour in theme.DIVERGING(np.linspace(0, 1, 201), bytes=True)],
    }
