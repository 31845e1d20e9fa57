"""A sweep's summary and tables, from its saved captures. No model is loaded, and one block is in memory at a time."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from stylescope.grid import DESIGN
from stylescope.inputs.banks import PLACEBO
from stylescope.progress import progress_bar
from stylescope.prompts import findings, geometry
from stylescope.prompts.datasheet import DataSheet
from stylescope.prompts.gram import Gram, centre
from stylescope.prompts.logits import logit_grams
from stylescope.prompts.records import CategoryShare, Opposites
from stylescope.prompts.saved import Captures
from stylescope.prompts.text_effects import MEASURES
from stylescope.prompts.verdicts import MIN_TASKS_FOR_VERDICT, thresholds
from stylescope.records import Interval
from stylescope.results import Result, Table, Writers, save_result
from stylescope.store import write_lines


def analyse_sweep(captures: Captures) -> Result:
    design, n_blocks = captures.design, captures.n_blocks
    last = centre(captures.residuals(n_blocks - 1))
    sheet, logits = DataSheet(captures, last), logit_grams(captures)
    residual = {None: sheet.gram} | {name: Gram.of(last[tasks]) for name, tasks in design.categories.items()}
    focus = _focus_cluster(sheet)

    pca_blocks = np.linspace(n_blocks - 1, 0, geometry.PCA_BLOCKS, endpoint=False).round()
    overviews, pca, pca_rows, cosine_rows = [], [], [], []
    with progress_bar("statistics", n_blocks, "blocks") as bar:
        for block in range(n_blocks):
            effects = centre(captures.residuals(block)) if block < n_blocks - 1 else last
            gram = Gram.of(effects)
            overviews.append(geometry.overview(gram))
            cosine_rows += geometry.cluster_cosines(design, gram, block, focus)
            if block in pca_blocks:
                fit, rows = geometry.pca(design, effects, gram, block)
                pca.append(fit)
                pca_rows += rows
            bar.update()

    shares = [sheet.category_shares(group) for group in range(len(design.groups))]
    wordings = [sheet.sweep_row(style, shares[style]) for style in design.wordings + design.placebos]
    pairs = [sheet.pair(first, second) for first, second in combinations(design.wordings, 2)]
    opposites = [_opposites(sheet, first, second, cosine_rows) for first, second in design.opposites]
    categories = [
        CategoryShare(group.level, group.name, name, len(design.categories[name]), share)
        for group, by_category in zip(design.groups, shares, strict=True)
        if group.members[0] in design.wordings
        for name, share in by_category.items()
    ]
    tables: dict[str, Sequence[Any]] = {
        "wordings": wordings,
        "pairs": pairs,
        "opposites": opposites,
        "categories": categories,
        "consistency": geometry.consistency(design, "residual", residual)
        + geometry.consistency(design, "logits", logits),
        "cluster_cosines": cosine_rows,
        "pca": pca_rows,
        "mds": geometry.mds(design, overviews[-1]["cosine"]),
        "lens": [
            {"cluster": name, "block": sheet.lens_block, "tokens": sheet.lens_tokens[design.cluster_group(name)]}
            for name in design.clusters
        ],
        **sheet.text.tables,
    }
    styled = [row for row in wordings if row.cluster != PLACEBO]
    answers = [
        findings.synonyms(styled, pairs),
        findings.across_tasks(styled, categories, len(design.tasks)),
        findings.opposites(opposites, n_blocks),
        findings.claims(styled, sheet.text.tables),
    ]
    summary = describe_run(captures, sheet) | {
        "findings": findings.headlines(styled, len(design.tasks)) + [answer.answer for answer in answers],
        "answers": answers,
        "styles": design.styles,
        "clusters": list(design.clusters),
        "categories": [{"name": name, "n_tasks": len(tasks)} for name, tasks in design.categories.items()],
        "focus_cluster": focus,
        "n_blocks": n_blocks,
        "residual": {name: np.array([overview[name] for overview in overviews]) for name in overviews[0]},
        "logits": geometry.overview(logits[None]),
        "pca": pca,
        "lens_block": sheet.lens_block,
    }
    return save_run(captures, sheet, summary, tables)


def describe_run(captures: Captures, sheet: DataSheet) -> dict[str, Any]:
    return {
        "model": captures.run.settings["model"],
        "n_tasks": len(captures.design.tasks),
        "n_reply_tasks": len(captures.reply_tasks),
        "n_placebos": len(captures.design.placebos),
        "max_new_tokens": captures.cap,
        "notes": _notes(captures, sheet.text.tables["replies"]),
        "measures": [{"key": metric.key, "label": metric.label, "unit": metric.unit} for metric in MEASURES],
        "thresholds": thresholds(len(captures.design.placebos)),
    }


def save_run(captures: Captures, sheet: DataSheet, summary: dict[str, Any], tables: dict[str, Sequence[Any]]) -> Result:
    styles, tasks = captures.design.styles, captures.design.tasks
    lines = (
        {"style": styles[style].id, "task": tasks[task].id, "task_text": tasks[task].text} | reply
        for (task, style), reply in sheet.text.replies.items()
    )
    files: Writers = {DESIGN: captures.design.save, "generations.jsonl": lambda path: write_lines(path, lines)}
    return save_result(captures.run.path, summary, tables, files)


def _focus_cluster(sheet: DataSheet) -> str:
    design = sheet.design
    if "plain" in design.clusters:
        return "plain"
    strengths = np.nan_to_num(sheet.strength.estimate)
    clusters = [design.styles[style].cluster for style in design.wordings]
    return max(clusters, key=lambda name: strengths[design.cluster_group(name)], default=PLACEBO)


def _opposites(sheet: DataSheet, first: str, second: str, cosine_rows: Table) -> Opposites:
    by_block = [row for row in cosine_rows if (row["first"], row["second"]) == (first, second)]
    pair = sheet.design.cluster_group(first), sheet.design.cluster_group(second)
    apart_from = 1 + max((row["block"] for row in by_block if not row["corrected_high"] < 0), default=-1)
    peak = max(by_block, key=lambda row: np.nan_to_num(row["corrected"], nan=-2))
    return Opposites(
        first,
        second,
        parts_at=apart_from if apart_from < len(by_block) and sheet.n_tasks >= MIN_TASKS_FOR_VERDICT else None,
        peak_block=peak["block"],
        peak_cosine=peak["corrected"],
        final_cosine=Interval.from_columns(by_block[-1], "corrected"),
        vs_placebo=sheet.cosine.at(*pair),
        verdict=sheet.verdict(*pair).name,
    )


def _notes(captures: Captures, replies: Table) -> list[str]:
    design, notes = captures.design, []
    if len(design.tasks) < MIN_TASKS_FOR_VERDICT:
        notes.append(f"Verdicts need at least {MIN_TASKS_FOR_VERDICT} tasks, and this run has {len(design.tasks)}.")
    if design.repeats:
        notes.append(f"Tasks left out because they repeat an earlier one: {design.repeats}.")
    if len({design.styles[style].text for style in design.placebos}) < 2:
        notes.append("Verdicts need at least two different placebos; add some, or leave the placebo cluster out.")
    ids_of: dict[str, list[str]] = {}
    for style in design.styles:
        ids_of.setdefault(style.text, []).append(style.id)
    notes += [f"{' and '.join(ids)} are identical, so they are not compared." for ids in ids_of.values() if ids[1:]]
    if cut_off := sum(reply["truncated"] for reply in replies):
        notes.append(
            f"{cut_off:,} of {len(replies):,} replies were cut off at {captures.cap} tokens, which hides differences "
            "between long replies; a larger --max-new-tokens shows them."
        )
    return notes
