"""A cloud: many replies to one prompt, each with a block's activations averaged over the reply's own tokens."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from stylescope.engine.requests import Request, random_stream
from stylescope.errors import StylescopeError
from stylescope.inputs import Task
from stylescope.sliders.sampling import TEMPERATURE, TOP_P, check_sampling
from stylescope.store import Batch, RunFolder, content_key
lazy from stylescope.engine.model import Model

PENULTIMATE = -2


@dataclass(frozen=True)
class Cloud:
    """Empty replies have nothing to average, so they are counted in `empty` and left out of the rest."""

    prompt: str  # a chat's transcript
    seed: int
    texts: list[str] = field(repr=False)
    token_ids: list[list[int]] = field(repr=False)  # without the end marker
    truncated: list[bool] = field(repr=False)
    activations: np.ndarray = field(repr=False)  # [samples, hidden]
    empty: int
    prompt_ids: list[int] = field(default_factory=list, repr=False)


def sample_cloud(
    model: Model, prompt: str, samples: int = 30, max_new_tokens: int = 128, seed: int = 0, block: int = PENULTIMATE
) -> Cloud:
    """Sample replies at temperature 0.9 and top-p 0.95, pooling `block` while they are decoded."""
    check_sampling([prompt], samples, max_new_tokens, seed)
    [ids] = model.chat.prompts([prompt])
    model.check_fits([ids], max_new_tokens)
    draws = [(prompt, seed, sample) for sample in range(samples)]
    records, arrays = sample_replies(model, draws, {prompt: ids}, max_new_tokens, model.block(block))
    cloud = cloud_of(prompt, seed, ids, records, arrays["pooled"])
    if not cloud.texts:
        raise StylescopeError(f"all {samples} replies are empty; try another prompt, or an instruction-tuned model")
    return cloud


def saved_clouds(run: RunFolder, model: Model, prompts: Sequence[Task], seeds: Sequence[int]) -> list[Cloud]:
    """A cloud for each prompt and seed, at the run's settings. They share batches, and saved samples are reused."""
    samples, max_new_tokens, block = (run.settings[name] for name in ("samples", "max_new_tokens", "block"))
    tokenised = model.chat.prompts([task.prompt() for task in prompts])
    ids = {task.transcript: own for task, own in zip(prompts, tokenised, strict=True)}
    keys = {(p, seed): [content_key(p, seed, sample) for sample in range(samples)] for p in ids for seed in seeds}
    draws = {key: (*cloud, sample) for cloud, own in keys.items() for sample, key in enumerate(own)}
    rows = run.fill(
        "samples",
        list(draws),
        lambda batch: sample_replies(model, [draws[key] for key in batch], ids, max_new_tokens, block),
        model.batch_size(max_new_tokens),
        "replies",
    )
    return [cloud_of(p, seed, ids[p], rows.records(own), rows.array("pooled", own)) for (p, seed), own in keys.items()]


def sample_replies(
    model: Model, draws: Sequence[tuple[str, int, int]], ids: dict[str, list[int]], max_new_tokens: int, block: int
) -> Batch:
    requests = [Request(ids[prompt], random_stream(seed, prompt, sample)) for prompt, seed, sample in draws]
    replies = model.generate(requests, max_new_tokens, TEMPERATURE, TOP_P, block)
    nothing = np.zeros(model.hidden_size, np.float32)
    records = [{"text": reply.text, "token_ids": reply.token_ids, "truncated": reply.truncated} for reply in replies]
    return records, {"pooled": np.stack([nothing if reply.pooled is None else reply.pooled for reply in replies])}


def cloud_of(prompt: str, seed: int, ids: list[int], records: list[dict], pooled: np.ndarray) -> Cloud:
    kept = [sample for sample, record in enumerate(records) if record["text"].strip()]
    texts, token_ids, truncated = ([records[i][name] for i in kept] for name in ("text", "token_ids", "truncated"))
    return Cloud(prompt, seed, texts, token_ids, truncated, pooled[kept], len(records) - len(kept), ids)
