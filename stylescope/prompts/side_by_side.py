"""Several sweeps or comparisons as one result: what the same wordings did on other models, or in other places."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from stylescope.errors import StylescopeError
from stylescope.inputs.banks import PLACEBO
from stylescope.prompts.labels import labels
from stylescope.prompts.records import in_words
from stylescope.results import Result, Table, load_result, save_result
from stylescope.store import RunFolder

KIND = "side by side"
_MOST_RUNS = 8
_PLACES = {"before": "before the task", "after": "after the task", "system": "in the system turn"}
_COLUMNS = ("effect", "strength", "strength_low", "strength_high", "text_changes")
_NAMED = 5  # wordings in the findings


def side_by_side(folders: Sequence[str | Path], out: str | Path) -> Result:
    """Set finished runs beside each other in `out`, for `write_report` to draw. Wordings are matched by their text."""
    paths = [RunFolder.open(folder, "sweep", "compare").path.resolve() for folder in folders]
    if len(paths) > _MOST_RUNS or len(set(paths)) < len(paths):
        raise StylescopeError(f"name up to {_MOST_RUNS} different runs")
    results = [load_result(path) for path in paths]
    for path, result in zip(paths, results, strict=True):
        if not result.summary["n_reply_tasks"]:
            raise StylescopeError(f"{path} has no replies to set side by side; run it with --max-new-tokens above 0")
    runs = _described(results)
    rows_of = [[row for row in result.tables["wordings"] if row["cluster"] != PLACEBO] for result in results]
    in_runs = Counter(text for rows in rows_of for text in dict.fromkeys(row["text"] for row in rows))
    if max(in_runs.values(), default=0) < 2:
        raise StylescopeError("these runs share no wording; name runs of the same wordings")
    id_of = {text: f"wording {number}" for number, text in enumerate(in_runs, 1)}
    label_of = labels({name: text for text, name in id_of.items()})

    wordings: Table = []
    text_effects: Table = []
    for run, result, rows in zip(runs, results, rows_of, strict=True):
        distinct = {row["text"]: row for row in rows}
        names = {row["style"]: {"run": run["name"], "name": id_of[text]} for text, row in distinct.items()}
        for text, row in distinct.items():
            wordings.append(
                names[row["style"]]
                | {"label": label_of[id_of[text]], "text": text}
                | {key: row[key] for key in _COLUMNS}
            )
        own = (row for row in result.tables["text_effects"] if row["level"] == "style" and row["name"] in names)
        text_effects += [row | names[row["name"]] for row in own]
    keys = [{measure["key"] for measure in result.summary["measures"]} for result in results]
    summary = {
        "runs": runs,
        "measures": [each for each in results[0].summary["measures"] if all(each["key"] in own for own in keys)],
        "findings": _findings(runs, wordings),
        "notes": _notes(results, runs),
    }
    with RunFolder.start(out, KIND, {}) as folder:
        return save_result(folder.path, summary, {"wordings": wordings, "text_effects": text_effects})


def _described(results: Sequence[Result]) -> Table:
    """Each run is named by what sets it apart: its model, its place, or else its folder."""
    models = [PureWindowsPath(result.summary["model"]).name for result in results]
    places = [_PLACES[result.summary.get("place", "before")] for result in results]
    parts = [names for names in (models, places) if len(set(names)) > 1]
    if len(set(zip(*parts, strict=True))) < len(results):
        parts.append(
            [f"run {number} ({result.folder and result.folder.name})" for number, result in enumerate(results, 1)]
        )
    return [
        {"name": ", ".join(name), "model": model, "place": place, "n_reply_tasks": result.summary["n_reply_tasks"]}
        for name, model, place, result in zip(zip(*parts, strict=True), models, places, results, strict=True)
    ]


def _findings(runs: Table, wordings: Table) -> list[str]:
    lines = []
    for run in runs:
        effects = [row["effect"] for row in wordings if row["run"] == run["name"]]
        lines.append(f"{run['name']}: an effect from {effects.count('effect')} of {len(effects)} wordings.")
    by_wording: dict[str, Table] = {}
    for row in wordings:
        by_wording.setdefault(row["label"], []).append(row)
    differing = {
        label: rows for label, rows in by_wording.items() if len({row["effect"] for row in rows} - {"undecided"}) > 1
    }
    for label, rows in list(differing.items())[:_NAMED]:
        verdicts = "; ".join(f"{in_words(row['effect'])} ({row['run']})" for row in rows)
        lines.append(f"The runs differ on “{label}”: {verdicts}.")
    return lines


def _notes(results: Sequence[Result], runs: Table) -> list[str]:
    notes = [
        f"The verdicts of {run['name']} are about a reply's first token only; run it again for whole replies."
        for run, result in zip(runs, results, strict=True)
        if "judged" not in result.summary
    ]
    if len({frozenset(row["task"] for row in result.tables["replies"]) for result in results}) > 1:
        notes.append("The runs used different tasks, which can also make them differ.")
    return notes
