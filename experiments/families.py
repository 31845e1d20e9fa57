"""Try every family that both transformers and mlx-lm know, on both backends, with tiny random weights.

    python experiments/families.py                 # all of them
    python experiments/families.py granite olmo2

Batches with shared prefixes are compared with plain transformers, run one prompt at a time with no cache. Where MLX
differs from that, it is compared with plain mlx-lm, to tell a fault of stylescope from a difference between the two.
"""

import os
import pkgutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import click
import mlx.core as mx
import mlx_lm.models
import numpy as np
import torch
import transformers
from mlx_lm.utils import MODEL_REMAPPING

import stylescope as ss
from stylescope.engine.model import Model
from stylescope.engine.requests import Request

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from tiny import load_plain, save_tiny

STYLES = ["", "Keep it brief and to the point, whatever the question may be.\n\n"]
TASKS = ["Hi", "Name a fruit.", "Name a planet that has rings."]
TOLERANCE = 0.001


def families() -> list[str]:
    in_mlx = {module.name for module in pkgutil.iter_modules(mlx_lm.models.__path__)} | set(MODEL_REMAPPING)
    return sorted(in_mlx & set(transformers.CONFIG_MAPPING.keys()))


def error_against(plain: object, model: Model) -> float:
    """The worst of: the first logits, and the log-probabilities of greedy replies. Infinite if one is not greedy."""
    prompts = model.chat.prompts([style + task for style in STYLES for task in TASKS])
    replies = model.generate([Request(prompt) for prompt in prompts], 6, capture=True)
    first = model.unembed(np.array([reply.residuals[-1] for reply in replies]))
    tokens = [reply.token_ids or [5] for reply in replies]
    errors = []
    for prompt, reply, logits, reading in zip(prompts, replies, first, model.read(prompts, tokens, score=True)):  # noqa: B905
        ids = reply.token_ids or [5]
        expected = plain(prompt + ids)[len(prompt) - 1 : -1]
        logprobs = torch.tensor(expected).log_softmax(-1).numpy()[np.arange(len(ids)), ids]
        shortfall = (expected.max(-1) - expected[np.arange(len(ids)), ids]) * bool(reply.token_ids)
        worst = max(np.abs(logits - expected[0]).max(), np.abs(reading.logprobs - logprobs).max(), shortfall.max())
        errors.append(worst / np.abs(expected).max())
    return float(np.max(errors))


def outcome(folder: Path, backend: str, plain: object) -> tuple[str, str]:
    try:
        model = ss.load_model(folder, backend, "float32")
        error = error_against(plain, model)
        rough = ss.load_model(folder, backend, "bfloat16")
        error_against(plain, rough)
    except ss.StylescopeError as refusal:
        return "refused", str(refusal).replace(str(folder), "it")
    speedups = model.ready().speedups
    off = [
        name
        for name in ("batches", "prefixes", "kernels")[: 3 if backend == "torch" else 2]
        if not getattr(speedups, name)
    ]
    if rough.ready().speedups.always == rough.backend.everywhere:
        off.append("bfloat16")
    note = f"without {', '.join(off)}" if off else ""
    if error <= TOLERANCE:
        return "passes", note
    if backend == "mlx":
        network = model.backend.network
        if error_against(lambda ids: np.array(network_logits(model, ids)), model) <= TOLERANCE and network:
            return "equals mlx-lm", f"which is {error:.2g} off transformers; {note}"
    return "WRONG", f"{error:.2g} off"


def network_logits(model: Model, ids: list[int]) -> mx.array:
    from stylescope.engine.mlx.network import load_network

    network = load_network(model.architecture, model.weights, False)
    network.set_dtype(mx.float32)
    return network(mx.array([ids]))[0]


@click.command(help=__doc__)
@click.argument("chosen", nargs=-1)
def main(chosen: tuple[str, ...]) -> None:
    transformers.logging.set_verbosity_error()
    counts: Counter[str] = Counter()
    for family in chosen or families():
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["XDG_CACHE_HOME"] = scratch
            try:
                folder = save_tiny(Path(scratch) / "model", family)
                network = load_plain(folder)
                network(torch.tensor([[1, 2, 3]]))
            except Exception as error:
                counts["no tiny model"] += 1
                click.echo(f"{family}: no tiny model ({str(error).strip()[:200]!r})")
                continue

            def plain(ids: list[int], network: torch.nn.Module = network) -> np.ndarray:
                return network(torch.tensor([ids]), use_cache=False).logits[0].numpy()

            for backend in ("torch", "mlx"):
                try:
                    verdict, note = outcome(folder, backend, plain)
                except Exception as error:
                    verdict, note = "CRASHES", repr(error)[:200]
                counts[f"{backend} {verdict}"] += 1
                click.echo(f"{family} on {backend}: {verdict} {note}")
    click.echo(dict(sorted(counts.items())))


if __name__ == "__main__":
    main()
