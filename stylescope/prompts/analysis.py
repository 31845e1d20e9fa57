"""A sweep's summary and tables, from its saved captures. No model is loaded, and one block is in memory at a time."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from stylescope.grid import DESIGN
from stylescope.inputs.banks import PLACEBO
from stylescope.progress import progress_bar
from stylescope.prompts import findings, geometry
from stylescope.prompts.capture import Evidence
from stylescope.prompts.datasheet import DataSheet
from stylescope.prompts.design import large_categories
from stylescope.prompts.examples import example
from stylescope.prompts.gram import Gram, centre
from stylescope.prompts.logits import logit_grams
from stylescope.prompts.metrics import Measures
from stylescope.prompts.records import CategoryShare, Opposites
from stylescope.prompts.text_tables import text_tables
from stylescope.prompts.verdicts import MIN_TASKS_FOR_VERDICT, thresholds
from stylescope.records import Interval
from stylescope.results import Result, Table, Writers, save_result
from stylescope.store import write_lines


def analyse_sweep(evidence: Evidence, measures: Measures) -> Result:
    captures, lineup = evidence.captures, evidence.lineup
    design, n_blocks = captures.design, captures.n_blocks
    last = centre(captures.residuals(n_blocks - 1))
    sheet, logits = DataSheet(evidence, last, measures), logit_grams(captures)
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

    shares = sheet.category_shares()
    wordings = [sheet.sweep_row(style, shares[style]) for style in lineup.wordings]
    pairs = [sheet.pair(first, second) for first, second in combinations(lineup.wordings, 2)]
    opposites = [_opposites(sheet, first, second, cosine_rows) for first, second in design.opposites]
    judged = large_categories([design.tasks[task] for task in evidence.mixes.tasks])
    categories = [
        CategoryShare(group.level, group.name, name, len(judged[name]), share)
        for group, by_category in zip(lineup.groups, shares, strict=True)
        if group.members[0] in lineup.wordings
        for name, share in by_category.items()
    ]
    tables: dict[str, Sequence[Any]] = {
        "wordings": wordings + sheet.placebo_rows(),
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
        **shared_tables(sheet),
    }
    n_tasks, index_of = sheet.judge.n_tasks, {lineup.styles[style].id: style for style in lineup.wordings}
    changes = [sheet.judge.contrast(style).changes for style in lineup.wordings]
    answers = [
        findings.synonyms(wordings, pairs),
        findings.across_tasks(wordings, categories, n_tasks),
        findings.opposites(opposites, n_blocks),
        findings.claims(wordings, len(captures.reply_tasks)),
        findings.slop([(row, own["slop"]) for row, own in zip(wordings, changes, strict=True) if own]),
    ]
    leading = [index_of[row.style] for row in findings.leading(wordings)]
    summary = describe_run(sheet) | {
        "findings": findings.headlines(wordings, n_tasks, bool(evidence.replies))
        + [answer.answer for answer in answers if answer.details],
        "example": example(sheet.judge, leading, sheet.labels),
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
    return save_run(sheet, summary, tables)


def describe_run(sheet: DataSheet) -> dict[str, Any]:
    captures, styles = sheet.evidence.captures, sheet.lineup.styles
    return {
        "model": captures.run.settings["model"],
        "n_tasks": len(captures.design.tasks),
        "n_reply_tasks": len(captures.reply_tasks),
        "n_placebos": len(captures.design.placebos),
        "controls": [styles[control] for control in sheet.lineup.placebos],
        "judged": "replies" if captures.reply_tasks else "first token",
        "place": captures.design.place,
        "prompt_as_seen": sheet.evidence.prompt_as_seen,
        "max_new_tokens": captures.cap,
        "notes": _notes(sheet),
        "measures": [{"key": each.key, "label": each.label, "unit": each.unit} for each in sheet.measures.metrics],
        "thresholds": thresholds(),
    }


def shared_tables(sheet: DataSheet) -> dict[str, Table]:
    strengths = [
        {"style": style.id, "cluster": style.cluster, "text": style.text}
        | sheet.judge.strength.at(index).columns("strength")
        for index, style in enumerate(sheet.lineup.styles)
        if index in sheet.lineup.placebos or (index and index not in sheet.lineup.silent)
    ]
    return {"strengths": strengths, **text_tables(sheet.judge, sheet.evidence.captures.cap)}


def save_run(sheet: DataSheet, summary: dict[str, Any], tables: dict[str, Sequence[Any]]) -> Result:
    styles, tasks = sheet.lineup.styles, sheet.lineup.tasks
    lines = (
        {"style": styles[style].id, "task": tasks[task].id, "task_text": tasks[task].text} | vars(reply)
        for (task, style), reply in sheet.evidence.replies.items()
    )
    files: Writers = {DESIGN: sheet.design.save, "generations.jsonl": lambda path: write_lines(path, lines)}
    return save_result(sheet.evidence.captures.run.path, summary, tables, files)


def _focus_cluster(sheet: DataSheet) -> str:
    lineup = sheet.lineup
    if "plain" in lineup.clusters:
        return "plain"
    strengths = np.nan_to_num(sheet.judge.strength.estimate)
    clusters = [lineup.styles[style].cluster for style in lineup.wordings]
    return max(clusters, key=lambda name: strengths[lineup.cluster_group(name)], default=PLACEBO)


def _opposites(sheet: DataSheet, first: str, second: str, cosine_rows: Table) -> Opposites:
    by_block = [row for row in cosine_rows if (row["first"], row["second"]) == (first, second)]
    pair = sheet.lineup.cluster_group(first), sheet.lineup.cluster_group(second)
    apart_from = 1 + max((row["block"] for row in by_block if not row["corrected_high"] < 0), default=-1)
    peak = max(by_block, key=lambda row: np.nan_to_num(row["corrected"], nan=-2))
    return Opposites(
        first,
        second,
        parts_at=apart_from if apart_from < len(by_block) and sheet.gram.n_tasks >= MIN_TASKS_FOR_VERDICT else None,
        peak_block=peak["block"],
        peak_cosine=peak["corrected"],
        final_cosine=Interval.from_columns(by_block[-1], "corrected"),
        vs_placebo=Interval.from_columns(by_block[-1], "vs_placebo"),
        likeness=sheet.judge.likeness.at(*pair),
        verdict=sheet.judge.pair(*pair).name,
    )


def _notes(sheet: DataSheet) -> list[str]:
    design, replies, notes = sheet.design, sheet.evidence.replies.values(), []
    if not replies:
        notes.append("No replies were generated, so every verdict is about a reply's first token only.")
    if (n_tasks := sheet.judge.n_tasks) < MIN_TASKS_FOR_VERDICT:
        counted = "replies on " * bool(replies)
        notes.append(f"Verdicts need {counted}at least {MIN_TASKS_FOR_VERDICT} tasks, and this run has {n_tasks}.")
    if design.repeats:
        notes.append(f"Tasks left out because they repeat an earlier one: {design.repeats}.")
    if len({design.styles[style].text for style in design.placebos}) < 2:
        notes.append("Last-token strengths need two different placebos; add one, or leave the placebo cluster out.")
    ids_of: dict[str, list[str]] = {}
    for style in design.styles:
        ids_of.setdefault(style.text, []).append(style.id)
    notes += [f"{' and '.join(ids)} are identical, so they are not compared." for ids in ids_of.values() if ids[1:]]
    if cut_off := sum(reply.truncated for reply in replies):
        notes.append(
            f"{cut_off:,} of {len(replies):,} replies ran past {sheet.evidence.captures.cap} tokens. Their length is "
            "followed further, but their words are measured only that far (see --max-new-tokens)."
        )
    return notes
