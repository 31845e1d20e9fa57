"""`corpus weights`: a training set in which each style that a question has counts about equally."""

from pathlib import Path
from typing import Any

import numpy as np

from stylescope.corpus.assigning import labelled_run
from stylescope.corpus.styles import CorpusStyles, style_prefix
from stylescope.corpus.traces import Traces
from stylescope.errors import StylescopeError
from stylescope.inputs import Source
from stylescope.inputs.chats import message
from stylescope.results import Result, load_result, save_result
from stylescope.store import MANIFEST, RunFolder, write_lines

WEIGHTED, RESAMPLED = "weighted.jsonl", "train.jsonl"
_SMOOTHING = 0.01


def write_weights(styles: CorpusStyles, source: Source, out: str | Path, seed: int = 0) -> Result:
    """Write `weighted.jsonl`, for `finetune`, and `train.jsonl`, a chat file resampled by weight for mlx_lm.lora."""
    traces = Traces(source, ["question"])
    with labelled_run(styles, traces, out, "corpus weights", {"seed": seed}) as (run, numbers, summary):
        weights = importance_weights(traces.questions, numbers, len(styles.names))
        drawn = resample(weights, seed)

        def weighted(index: int) -> dict[str, Any]:
            row, style = traces[index], int(numbers[index])
            return {**row, "style": style, "weight": weights[index], "prefixed": style_prefix(style, row["question"])}

        def chat(index: int) -> dict[str, Any]:
            row = weighted(index)
            turns = [message("user", row["prefixed"]), message("assistant", row["text"])]
            return {"messages": row.get("history", []) + turns}

        files = {
            WEIGHTED: lambda path: write_lines(path, map(weighted, range(len(traces)))),
            RESAMPLED: lambda path: write_lines(path, map(chat, drawn)),
        }
        for row in summary["styles"]:
            row["weighted_share"] = weights[numbers == row["style"]].sum() / len(weights)
            summary["findings"].append(
                f"Style {row['style']}, {row['name']}: {row['share']:.0%} of the traces, "
                f"{row['weighted_share']:.0%} of the weight."
            )
        summary["effective_traces"] = weights.sum() ** 2 / (weights**2).sum()
        summary["findings"].append(
            f"Weights run from {weights.min():.2f} to {weights.max():.2f}, and are worth "
            f"{summary['effective_traces']:,.0f} equally weighted traces."
        )
        return save_result(run.path, summary, {"styles": summary["styles"]}, files)


def check_whole(path: Path) -> None:
    """Refuse a `weighted.jsonl` that holds less than the run around it wrote, as after a copy that broke off."""
    if path.name == WEIGHTED and path.is_file() and (path.parent / MANIFEST).exists():
        written = load_result(RunFolder.open(path.parent, "corpus weights").path).summary["n_traces"]
        with path.open("rb") as file:
            found = sum(line.rstrip().endswith(b"}") for line in file)
        if found < written:
            raise StylescopeError(
                f'{path} is cut short: it holds {found:,} of its {written:,} traces; run "corpus weights" again, '
                "or, if you took traces out yourself, give the file another name and train on that"
            )


def importance_weights(questions: np.ndarray, styles: np.ndarray, count: int) -> np.ndarray:
    """(1 / the question's styles) over the smoothed share of the trace's style in its question, scaled to mean 1."""
    cells, cell, same_style = np.unique(questions * count + styles - 1, return_inverse=True, return_counts=True)
    share = (same_style[cell] / np.bincount(questions)[questions] + _SMOOTHING) / (1 + _SMOOTHING * count)
    weights = 1 / np.bincount(cells // count)[questions] / share
    return weights / weights.mean()


def resample(weights: np.ndarray, seed: int) -> np.ndarray:
    """As many draws as weights, shuffled. Systematic, so a trace appears its weight's worth of times, rounded."""
    random = np.random.default_rng(seed)
    order = random.permutation(len(weights))
    places = np.searchsorted(weights[order].cumsum(), np.arange(len(weights)) + random.random(), side="right")
    return random.permutation(order[places.clip(max=len(weights) - 1)])
