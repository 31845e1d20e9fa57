"""The model's work on a design: every prompt's residuals and greedy reply, and then the word mixes."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stylescope import launch
from stylescope.engine.requests import Request
from stylescope.errors import StylescopeError
from stylescope.grid import CAPTURES
from stylescope.prompts.design import Design, Lineup
from stylescope.prompts.mixes import Mixes
from stylescope.prompts.replies import Replies, follow_replies
from stylescope.prompts.saved import Captures
from stylescope.store import Batch, RunFolder
lazy from stylescope.engine.model import Model


class Evidence(NamedTuple):
    captures: Captures  # of the design, for the look inside the model
    lineup: Lineup
    mixes: Mixes
    replies: Replies  # of the lineup
    prompt_as_seen: str  # the first wording on the first task, with whatever the chat template adds


@contextmanager
def gathered(
    model: Model, design: Design, out: str | Path | None, kind: str, max_new_tokens: int
) -> Iterator[Evidence]:
    """Start or resume a run, compute what it lacks, and hold it. With no `out`, the run is then deleted."""
    if max_new_tokens < 0:
        raise StylescopeError(f"max_new_tokens is {max_new_tokens}; ask for 0 (no replies) or more")
    lineup = Lineup.of(design)
    # Every prompt is checked as it is queued; these fail the common cases before a folder is made.
    longest = max(range(len(design.tasks)), key=lambda task: len(design.tasks[task].transcript))
    for each in (design, lineup):
        for style in range(len(each.styles)):  # the task alone comes first, so an error quotes the user's own text
            prompts = model.chat.prompts([each.prompt(longest, style)])
            model.check_fits(prompts, max_new_tokens if longest in design.reply_tasks else 0)
    with RunFolder.start(out, kind, {**model.identity, "max_new_tokens": max_new_tokens}) as run:
        captures, judged = Captures(run, design), Captures(run, lineup)
        mixes = Mixes(judged)
        _fill(model, captures, judged, mixes.missing_bytes())
        replies = follow_replies(model, judged)
        if replies and not any(reply.text.strip() for reply in replies.values()):
            raise StylescopeError(
                f"every reply of {model.name} is empty; check its chat template, or use another model"
            )
        mixes.fill(model)
        yield Evidence(captures, lineup, mixes, replies, model.chat.shown(lineup.prompt(0, 1)))


def _fill(model: Model, captures: Captures, judged: Captures, more_bytes: int) -> None:
    """All of the design's prompts, and those of the controls that get a reply."""
    missing: dict[int, dict[str, Any]] = {}  # by the longest reply: each missing prompt
    for each in (captures, judged):
        # Style by style, so that the prompts of a batch share their first tokens.
        for (style, task), cap in np.ndenumerate(each.reply_caps.T):
            if (cap or each is captures) and (key := str(each.keys[task, style])) not in each.rows:
                missing.setdefault(int(cap), {})[key] = each.design.prompt(task, style)
    queues = {cap: dict(zip(own, model.chat.prompts(list(own.values())), strict=True)) for cap, own in missing.items()}
    for cap, prompt_of in queues.items():
        model.check_fits(list(prompt_of.values()), cap)
    _check_disk(captures.run.path, sum(map(len, queues.values())) * model.n_blocks * model.hidden_size * 4 + more_bytes)
    launch.barrier()  # every process has seen the same rows missing
    for cap, prompt_of in sorted(queues.items()):
        _fill_queue(model, captures.run, prompt_of, cap)


def _fill_queue(model: Model, run: RunFolder, prompt_of: dict[str, list[int]], tokens: int) -> None:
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
            f"the run needs {needed / 1e9:.1f} GB and {folder} has {free / 1e9:.1f} GB free; "
            "make room, or use fewer tasks with --limit"
        )
