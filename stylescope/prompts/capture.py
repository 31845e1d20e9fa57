"""The model's work on a design: every prompt's residuals, and its greedy reply from the same prefill."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np

from stylescope import launch
from stylescope.engine.requests import Request
from stylescope.errors import StylescopeError
from stylescope.grid import CAPTURES
from stylescope.prompts.design import Design
from stylescope.prompts.saved import Captures
from stylescope.store import Batch, RunFolder

if TYPE_CHECKING:
    from stylescope.engine.model import Model


@contextmanager
def captured(
    model: "Model", design: Design, out: str | Path | None, kind: str, max_new_tokens: int
) -> Iterator[Captures]:
    """Start or resume a run, compute its missing captures, and hold it. With no `out`, the run is then deleted."""
    if max_new_tokens < 0:
        raise StylescopeError(f"max_new_tokens is {max_new_tokens}; ask for 0 (no replies) or more")
    # Every prompt is checked as it is queued; these fail the common cases before a folder is made.
    longest = max(range(len(design.tasks)), key=lambda task: len(design.tasks[task].transcript))
    model.check_fits(
        model.chat.prompts([design.prompt(longest, style) for style in range(len(design.styles))]),
        max_new_tokens if longest in design.reply_tasks else 0,
    )
    with ExitStack() as held:
        if out is None:
            out = launch.gather(held.enter_context(TemporaryDirectory(prefix="stylescope-")))[0]
        run = held.enter_context(RunFolder.start(out, kind, {**model.identity, "max_new_tokens": max_new_tokens}))
        captures = Captures(run, design)
        _fill(model, captures)
        if (replies := captures.replies()) and not any(reply["text"].strip() for reply in replies.values()):
            raise StylescopeError(
                f"every reply of {model.name} is empty; check its chat template, or use another model"
            )
        yield captures


def _fill(model: "Model", captures: Captures) -> None:
    queues: dict[int, dict[str, list[int]]] = {}  # by the longest reply: the ids of each missing prompt
    for tokens in np.unique(captures.reply_caps).tolist():
        # Style by style, so that the prompts of a batch share their first tokens.
        queue = [(task, style) for style, task in np.argwhere(tokens == captures.reply_caps.T)]
        missing = [place for place in queue if captures.keys[place] not in captures.rows]
        texts = {captures.keys[place]: captures.design.prompt(*place) for place in missing}
        prompts = model.chat.prompts(list(texts.values())) if texts else []
        model.check_fits(prompts, tokens)
        queues[tokens] = dict(zip(texts, prompts, strict=True))
    _check_disk(captures.run.path, sum(map(len, queues.values())) * model.n_blocks * model.hidden_size * 4)
    launch.barrier()  # every process has seen the same rows missing
    for tokens, prompt_of in queues.items():
        _fill_queue(model, captures.run, prompt_of, tokens)


def _fill_queue(model: "Model", run: RunFolder, prompt_of: dict[str, list[int]], tokens: int) -> None:
    def compute(keys: list[str]) -> Batch:
        replies = model.generate([Request(prompt_of[key]) for key in keys], tokens, capture=True)
        records = [
            {"text": reply.text, "n_tokens": len(reply.token_ids), "truncated": reply.truncated} if tokens else None
            for reply in replies
        ]
        return records, {"residuals": np.array([reply.residuals for reply in replies], np.float32)}

    run.fill(CAPTURES, list(prompt_of), compute, model.batch_size(tokens), "replies" if tokens else "prompts")


def _check_disk(folder: Path, needed: int) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        raise StylescopeError(
            f"the residuals need {needed / 1e9:.1f} GB and {folder} has {free / 1e9:.1f} GB free; "
            "make room, or use fewer tasks with --limit"
        )
