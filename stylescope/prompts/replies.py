"""Replies as they were saved, and followed past the cap, so that their lengths are known however long they are."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from stylescope.engine.requests import Request
from stylescope.prompts.saved import Captures
from stylescope.store import Batch, content_key
from stylescope.text.repetition import loops
lazy from stylescope.engine.model import Model

_LONGER = "longer-replies"
_MOST_TOKENS, _MOST_DOUBLINGS = 4096, 4
_LEFT_UNFINISHED = 0.25  # of a wording's replies: the last few would take as many steps as all the others


@dataclass(frozen=True)
class Reply:
    text: str  # up to the run's cap
    n_tokens: int
    truncated: bool
    full_text: str  # as far as it was followed
    full_tokens: int
    ended: bool


Replies = dict[tuple[int, int], Reply]  # by (task, style)


def follow_replies(model: Model, captures: Captures) -> Replies:
    """Each reply, followed past the cap while many of its wording's are unfinished."""
    run, design = captures.run, captures.design
    replies = {
        place: Reply(saved["text"], saved["n_tokens"], saved["truncated"], *_so_far(saved))
        for place, saved in captures.replies().items()
    }
    limit = captures.cap
    for _ in range(_MOST_DOUBLINGS):
        going = [
            place for place, r in replies.items() if r.full_tokens == limit and not (r.ended or loops(r.full_text))
        ]
        counts = np.bincount([style for _, style in going], minlength=len(design.styles))
        going = [place for place in going if counts[place[1]] > _LEFT_UNFINISHED * len(captures.reply_tasks)]
        if not going or 2 * limit > _MOST_TOKENS:
            break
        keys = [content_key(captures.keys[place], limit) for place in going]
        begun = {key: (design.prompt(*place), replies[place]) for key, place in zip(keys, going, strict=True)}
        rows = run.fill(_LONGER, keys, partial(_go_on, model, begun, limit), model.batch_size(limit), "replies")
        for place, saved in zip(going, rows.records(keys), strict=True):
            first = replies[place]
            replies[place] = Reply(first.text, first.n_tokens, first.truncated, *_so_far(saved))
        limit *= 2
    return replies


def _so_far(saved: dict) -> tuple[str, int, bool]:
    return saved["text"], saved["n_tokens"], not saved["truncated"]


def _go_on(model: Model, by_key: dict[str, tuple], tokens: int, keys: list[str]) -> Batch:
    """A reply that would pass the end of the context stays as it is."""
    begun = [by_key[key] for key in keys]
    prompts = model.chat.prompts([prompt for prompt, _ in begun])
    starts = model.chat.replies([reply.full_text for _, reply in begun])
    records = [{"text": reply.full_text, "n_tokens": reply.full_tokens, "truncated": True} for _, reply in begun]
    rows = [row for row, ids in enumerate(starts) if len(prompts[row]) + len(ids) + tokens <= model.context_length]
    for row, rest in zip(
        rows, model.generate([Request(prompts[row] + starts[row]) for row in rows], tokens), strict=True
    ):
        text = model.chat.decode(starts[row] + rest.token_ids)
        records[row] = {"text": text, "n_tokens": tokens + len(rest.token_ids), "truncated": rest.truncated}
    return records, {}
