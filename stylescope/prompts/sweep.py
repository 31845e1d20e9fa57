"""Many wordings on many tasks: what each does to a model's residuals, logits and text."""

from dataclasses import replace
from pathlib import Path

from stylescope.inputs import Source
from stylescope.prompts.analysis import analyse_sweep
from stylescope.prompts.capture import gathered
from stylescope.prompts.design import Design, plan_sweep
from stylescope.prompts.logits import fill_lens, fill_logits
from stylescope.prompts.metrics import Measures, OwnMetrics
from stylescope.results import Result
lazy from stylescope.engine.model import Model


def sweep(
    model: Model,
    styles: Source | None = None,
    tasks: Source | None = None,
    out: str | Path | None = None,
    max_new_tokens: int = 128,
    limit: int | None = None,
    replies: int | None = None,
    place: str = "before",
    metrics: OwnMetrics | None = None,
) -> Result:
    """Run every style on every task, and save the numbers in `out`. `write_report(out)` draws them.

    `styles` and `tasks` are files or lists, and default to the built-in banks. `limit` takes that many tasks,
    balanced over categories; `replies` generates on only that many of them. Prompts already run in `out` are reused.
    `place` is "before" the task, "after" it, or "system". `metrics` names regular expressions to count in each reply,
    or functions from a reply to a number.
    """
    design = plan_sweep(styles, tasks, limit, replies, place)
    return run_sweep(model, design, out, max_new_tokens, Measures(metrics, design.styles))


def run_sweep(model: Model, design: Design, out: str | Path | None, max_new_tokens: int, measures: Measures) -> Result:
    with gathered(model, design, out, "sweep", max_new_tokens) as evidence:
        fill_logits(model, evidence.captures)
        fill_lens(model, evidence.captures)
        result = analyse_sweep(evidence, measures)
    return replace(result, folder=None) if out is None else result
