"""Try every family that both transformers and mlx-lm know, on both backends, with tiny random weights.

    python experiments/families.py                 # all of them
    python experiments/families.py granite olmo2

Batches with shared prefixes, in float32, are compared with plain transformers run one prompt at a time with no cache;
bfloat16 only has to run. A backend passes, refuses the model in one line, or is WRONG. Some tiny folders, as
transformers saves them, lack what mlx-lm expects of a published one, and are counted apart.
"""

import os
import pkgutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import click
import mlx_lm.models
import numpy as np
import torch
import transformers
from mlx_lm.utils import MODEL_REMAPPING, load_model

import stylescope as ss
from stylescope.engine.model import Model

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from tiny import load_plain, save_tiny

STYLES = ["", "Keep it brief and to the point, whatever the question may be.\n\n"]
TASKS = ["Hi", "Name a fruit.", "Name a planet that has rings."]
TOLERANCE = 0.001


def families() -> list[str]:
    in_mlx = {module.name for module in pkgutil.iter_modules(mlx_lm.models.__path__)} | set(MODEL_REMAPPING)
    return sorted(in_mlx & set(transformers.CONFIG_MAPPING.keys()))


def error_against(plain: torch.nn.Module, model: Model) -> float:
    """The worst error in the first logits, in a greedy reply's choices and in its log-probabilities."""
    prompts = [style + task for style in STYLES for task in TASKS]
    ids, replies = model.chat.prompts(prompts), [reply.token_ids for reply in ss.generate(model, prompts, 6)]
    readings = model.read(ids, [reply or [model.chat.end_of_turn] for reply in replies], score=True)
    errors = []
    for prompt, reply, first, reading in zip(ids, replies, ss.capture(model, prompts).logits, readings, strict=True):
        logits = plain(torch.tensor([prompt + reply]), use_cache=False).logits[0, len(prompt) - 1 :]
        chosen = logits[range(len(reply)), reply]
        gaps = [
            logits[0] - torch.tensor(first),
            logits[:-1].amax(-1) - chosen,
            chosen - logits[:-1].logsumexp(-1) - torch.tensor(reading.logprobs[: len(reply)]),
        ]
        errors.append(torch.cat(gaps).abs().max() / logits.abs().max())
    return float(np.max(errors))


def outcome(folder: Path, backend: str, plain: torch.nn.Module) -> tuple[str, str]:
    try:
        model = ss.load_model(folder, backend, "float32")
        error = error_against(plain, model)
        error_against(plain, ss.load_model(folder, backend, "bfloat16"))
    except ss.StylescopeError as refusal:
        if backend == "mlx" and not mlx_lm_loads(folder):
            return "not loaded by mlx-lm either", ""
        return "refused", str(refusal).replace(str(folder), "it")
    layers = ["batches", "prefixes", *["kernels"] * model.backend.has_kernels]
    off = [name for name in layers if not getattr(model.ready().speedups, name)]
    return ("passes", f"without {', '.join(off)}" * bool(off)) if error <= TOLERANCE else ("WRONG", f"{error:.2g} off")


def mlx_lm_loads(folder: Path) -> bool:
    try:
        load_model(folder)
    except Exception, SystemExit:
        return False
    return True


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
            for backend in ("torch", "mlx"):
                verdict, note = outcome(folder, backend, network)
                counts[f"{backend} {verdict}"] += 1
                click.echo(f"{family} on {backend}: {verdict} {note}")
    click.echo(dict(sorted(counts.items())))


if __name__ == "__main__":
    main()
