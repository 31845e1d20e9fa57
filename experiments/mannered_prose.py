"""Matthew Ritch's study of "mannered prose" (matthewritch.com, 2026-09-08), for any model, beside his findings.

It runs on the built-in banks unless given files. The post lists its wordings; put them in a file with the built-in
bank's ids and clusters (plain_1, ..., tone_friendly) for --styles. --ifeval takes the post's tasks, the IFEval base
prompts of Stolfo et al. (github.com/microsoft/llm-steer-instruct). They have no public categories, so the figures
by category then come from a second sweep on the built-in tasks.

    python experiments/mannered_prose.py --model google/gemma-2-2b-it --ifeval --out runs/mannered
"""

import hashlib
import json
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import click
import numpy as np
from scipy.stats import spearmanr

import stylescope as ss
from stylescope.cli import options
from stylescope.cli.output import say
from stylescope.engine.model import Model
from stylescope.prompts.design import plan_sweep
from stylescope.prompts.saved import Captures
from stylescope.records import Interval
from stylescope.results import Result
from stylescope.store import atomic

IFEVAL_URL = (
    "https://raw.githubusercontent.com/microsoft/llm-steer-instruct/"
    "9dac937ef6fc3e483b1efc13863deeb03ec38dbe/data/ifeval_wo_instructions.jsonl"
)
IFEVAL_SHA256 = "34bb7423dd7e63a2eab592e0809b3ec1de9cd78a71b5a8c99ac9683bf498449a"

# The post's figures for gemma-2-2b-it, model-transcribed from its text and plots. Its layer k of 26 is taken to be
# the output of block k - 1.
POST_BLOCKS = 26
POST_LAYERS = (4, 13, 25, 26)
POST_CLUSTERS = {  # rho of the last residual, rho of the logits, median Flesch
    "placebo": (0.183, 0.350, 57.6),
    "plain": (0.244, 0.255, 68.5),
    "ornate": (0.550, 0.582, 54.6),
    "brief": (0.153, 0.199, 59.0),
    "tokens": (0.211, 0.253, 59.9),
    "verbose": (0.197, 0.147, 52.3),
    "tone_formal": (0.340, 0.297, 45.1),
    "tone_friendly": (0.437, 0.464, 71.6),
    "cot": (0.274, 0.262, 48.7),
    "direct": (0.123, 0.098, 58.7),
    "careful": (0.135, 0.207, 56.5),
    "careless": (0.254, 0.235, 68.8),
}
POST_COSINE_BY_LAYER = {
    ("plain", "ornate"): (0.919, 0.234, -0.405, -0.513),
    ("brief", "verbose"): (0.020, -0.455, -0.613, -0.536),
    ("tone_formal", "tone_friendly"): (0.439, 0.103, -0.613, -0.618),
    ("cot", "direct"): (0.668, -0.088, -0.531, -0.359),
    ("careful", "careless"): (0.534, 0.251, 0.104, -0.151),
    ("none", "placebo"): (-0.075, 0.809, 0.906, 0.938),
    ("placebo", "plain"): (-0.343, -0.581, -0.238, -0.108),
}
POST_COSINES = {
    ("plain_1", "brief_1"): 0.38,
    ("plain_1", "plain_2"): 0.69,
    ("plain_1", "plain_3"): 0.45,
    ("plain_2", "plain_3"): 0.81,
    ("plain_1", "ornate_1"): -0.53,
    ("none", "placebo_1"): 0.95,
    ("none", "careful_2"): 0.90,
    ("none", "careless_3"): 0.66,
}
POST_PLAIN_RHO = {
    "generation": 0.277,
    "open_qa": 0.318,
    "closed_qa": 0.217,
    "rewrite": 0.244,
    "brainstorming": 0.353,
    "summarization": 0.344,
}


def is_ifeval(data: bytes) -> bool:
    return hashlib.sha256(data).hexdigest() == IFEVAL_SHA256


def fetch_ifeval(path: Path) -> Path:
    if not (path.exists() and is_ifeval(path.read_bytes())):
        with urlopen(IFEVAL_URL, timeout=60) as response:
            data = response.read()
        if not is_ifeval(data):
            raise ss.StylescopeError(f"{IFEVAL_URL} does not have the published checksum; give a copy with --tasks")
        with atomic(path) as partial:
            partial.write_bytes(data)
    return path


def task_source(path: Path | None) -> Path | list[str] | None:
    """In the publisher's file the base prompt is `model_output`; its `prompt` is the request that produced it."""
    if path and is_ifeval(data := path.read_bytes()):
        return [json.loads(line)["model_output"] for line in data.splitlines()]
    return path


def find(result: Result, table: str, **wanted: Any) -> dict[str, Any]:
    """The first matching row, or an empty one."""
    return next((row for row in result.tables[table] if all(row[key] == wanted[key] for key in wanted)), {})


def interval(row: dict[str, Any], column: str, spec: str = ".2f") -> str:
    return Interval.from_columns(row, column).text(spec) if row else "not run"


def plain_cosine(result: Result, first: str, second: str) -> float | None:
    ids = [style["id"] for style in result.summary["styles"]]
    return (
        result.summary["residual"]["cosine"][-1][ids.index(first)][ids.index(second)]
        if {first, second} <= set(ids)
        else None
    )


def show(title: str, headers: list[str], rows: list[list[Any]]) -> None:
    say(f"\n### {title}\n")
    for row in (headers, ["---"] * len(headers), *rows):
        cells = ("-" if cell is None else f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row)
        say(f"| {' | '.join(cells)} |")


def show_findings(result: Result) -> None:
    answers = {answer["key"]: answer["answer"] for answer in result.summary["answers"]}
    cosine, pair = plain_cosine(result, "plain_1", "brief_1"), find(result, "pairs", first="plain_1", second="brief_1")
    weakly = None
    if pair:
        weakly = f"{cosine:.2f}; against the placebo {interval(pair, 'last_token_cosine')}; replies: {pair['verdict']}"
    flesch = []
    for name in ("plain", "brief", "direct", "tone_friendly"):
        row = find(result, "text_effects", level="cluster", name=name, measure="flesch")
        flesch.append(f"{name} {interval(row, 'difference', '+.1f')}{', a finding' if row.get('finding') else ''}")
    rows = [
        ["Wordings meant as synonyms often diverge", answers["synonyms"]],
        ["Opposites can align part-way and be opposed at the output", answers["opposites"]],
        ['"Avoid mannered prose" and "Keep it brief" align only weakly (0.38)', weakly],
        [
            "Plain, brief and direct read more easily, friendly most",
            f"Flesch against the controls: {'; '.join(flesch)}",
        ],
    ]
    show("The four findings", ["The post", "Here"], rows)


def raw_logit_rho(model: Model, result: Result) -> dict[str, float]:
    """By cluster, as the post has it. A sweep first drops the shift that is common to all logits."""
    captures = Captures.open(result.folder)
    design, total, energy = captures.design, 0, 0
    for residuals in captures.residuals(captures.n_blocks - 1):
        logits = model.unembed(residuals).astype(float)
        effects = design.weights[len(design.styles) :] @ (logits - logits.mean(0))
        total, energy = total + effects, energy + (effects**2).sum(1)
    return dict(zip(design.clusters, (total**2).sum(1) / (len(design.tasks) * energy), strict=True))


def show_clusters(result: Result, raw: dict[str, float]) -> None:
    rows = []
    for name, post in POST_CLUSTERS.items():
        residual, shift_dropped = [
            find(result, "consistency", level="cluster", name=name, space=space, category=None).get("rho")
            for space in ("residual", "logits")
        ]
        scores = [
            row["flesch"] for row in result.tables["replies"] if row["cluster"] == name and row["flesch"] is not None
        ]
        here = (residual, raw.get(name), np.median(scores) if scores else None)
        rows.append([name, *(value for pair in zip(here, post, strict=True) for value in pair), shift_dropped])
    headers = ["Cluster", "rho, residual", "post", "rho, raw logits", "post", "Median Flesch", "post", "rho, no shift"]
    show("Consistency and readability", headers, rows)
    values = np.array([row[1:] for row in rows], float)
    ranks = [spearmanr(values[:, i], values[:, i + 1], nan_policy="omit").statistic for i in (0, 2, 4)]
    say("\nRank correlation with the post: {:.2f} (residual), {:.2f} (logits), {:.2f} (Flesch).".format(*ranks))


def show_cosines(result: Result) -> None:
    blocks = [max(0, round(layer / POST_BLOCKS * result.summary["n_blocks"]) - 1) for layer in POST_LAYERS]
    rows = []
    for (first, second), post in POST_COSINE_BY_LAYER.items():
        here = [find(result, "cluster_cosines", first=first, second=second, block=k).get("cosine") for k in blocks]
        rows.append([f"{first}, {second}", *(value for pair in zip(here, post, strict=True) for value in pair)])
    headers = [name for k, layer in zip(blocks, POST_LAYERS, strict=True) for name in (f"Block {k}", f"post {layer}")]
    show("Cosines of clusters, at the same shares of the depth", ["Pair", *headers], rows)
    rows = [[", ".join(pair), plain_cosine(result, *pair), post] for pair, post in POST_COSINES.items()]
    show("Cosines of wordings at the last block", ["Pair", "Here", "post"], rows)


def show_categories(result: Result) -> None:
    rows = []
    for name, post in POST_PLAIN_RHO.items():
        row = find(result, "consistency", level="cluster", name="plain", space="residual", category=name)
        rows.append([name, row.get("n_tasks"), row.get("rho"), interval(row, "corrected"), post])
    show("Consistency of the plain cluster by task category", ["Category", "Tasks", "rho", "Corrected", "post"], rows)


@click.command(help=__doc__)
@click.option("--styles", type=options.FILE, help="Wordings.  [default: built in]")
@click.option(
    "--tasks", type=options.FILE, help="Tasks, such as a local copy of the base prompts.  [default: built in]"
)
@click.option("--ifeval", is_flag=True, help="Fetch the IFEval base prompts into the run folder, and use them.")
@click.option("--limit", type=click.IntRange(1), help="Use this many tasks.  [default: all]")
@click.option("--replies", type=click.IntRange(0), help="Generate on this many of them.  [default: all]")
@click.option("--category-limit", type=click.IntRange(1), help="Built-in tasks for the figures by category.")
@options.max_new_tokens()
@options.out
@options.model()
def main(
    styles: Path | None,
    tasks: Path | None,
    ifeval: bool,
    limit: int | None,
    replies: int | None,
    category_limit: int | None,
    max_new_tokens: int,
    out: Path,
    model: options.ModelChoice,
) -> None:
    if ifeval and tasks:
        raise click.UsageError("--ifeval and --tasks both name the tasks; give one")
    try:
        source = task_source(fetch_ifeval(out / "ifeval_wo_instructions.jsonl") if ifeval else tasks)
        plan_sweep(styles, source, limit)  # mistakes in the files come before the model's download
        loaded = model.load()
        result = by_category = ss.sweep(loaded, styles, source, out / "sweep", max_new_tokens, limit, replies)
        if not result.summary["categories"]:
            by_category = ss.sweep(loaded, styles, None, out / "categories", 0, category_limit or limit)
    except (ss.StylescopeError, OSError) as error:
        raise click.ClickException(str(error)) from error
    summary = result.summary
    say(f"## {summary['model']}: {summary['n_tasks']} tasks, replies on {summary['n_reply_tasks']}")
    show_findings(result)
    show_clusters(result, raw_logit_rho(loaded, result))
    show_cosines(result)
    show_categories(by_category)
    for folder in dict.fromkeys([result.folder, by_category.folder]):
        say(f"\nReport: {ss.write_report(folder)}")


if __name__ == "__main__":
    main()
