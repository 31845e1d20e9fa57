"""What `stylescope check` prints: the self-check's outcome, memory and speed, with nothing private in it."""

import platform
import time
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path

from stylescope.engine.backend import Precise
from stylescope.engine.model import Model
from stylescope.engine.requests import Request

_PROMPT = "Write a long story about a lighthouse."
_TOKENS, _BATCH = 48, 16


def describe_setup(model: Model) -> Iterator[tuple[str, str]]:
    backend, architecture = model.backend, model.architecture
    packages = ("stylescope", "transformers", *backend.packages)
    details = [architecture.model_type, f"{model.n_blocks} blocks", f"revision {model.identity['revision'][:8]}"]
    details += [f"quantised ({architecture.quantisation})"] * bool(architecture.quantisation)
    details += ["with an adapter"] * bool(model.weights.adapter)
    yield "Model", f"{Path(model.name).name if Path(model.name).is_absolute() else model.name}: {', '.join(details)}"
    yield "Machine", f"{backend.device_name}, {platform.platform(terse=True)}, Python {platform.python_version()}"
    yield "Versions", ", ".join(f"{package} {version(package)}" for package in packages)
    yield "Runs on", f"{backend.name}, {backend.device}, {backend.dtype_name}"


def check_up(model: Model) -> Iterator[tuple[str, str]]:
    """Labelled lines, each as soon as it is known."""
    backend = model.backend
    yield from describe_setup(model)

    start = time.perf_counter()
    outcome = model.ready(check_again=True)
    speedups = outcome.speedups
    yield "Self-check", f"passed; with loading, it took {time.perf_counter() - start:.1f} s"
    used = {"batches": speedups.batches, "shared prefixes": speedups.prefixes}
    used |= {"faster kernels": speedups.kernels} if backend.has_kernels else {}
    yield "Speed-ups", ", ".join(f"{name} {'on' if on else 'OFF'}" for name, on in used.items())
    yield "Error", f"{outcome.float32_error:.1e} of a state's length, against plain {backend.library} in float32"
    if outcome.effect_error is not None:
        yield "Rounding", f"bfloat16 changes a style's effect by up to {outcome.effect_error:.1%} of its size"
        yield "In float32", f"for replies, {_blocks(speedups.always)}; for captures, {_blocks(speedups.capture)}"

    [prompt] = model.chat.prompts([_PROMPT])
    one = _rate(lambda length: model.generate([Request(prompt)], length)[0].token_ids)
    batch = [Request(prompt)] * _BATCH
    many = _rate(lambda length: [token for reply in model.generate(batch, length, 0.9) for token in reply.token_ids])
    yield "Reply", repr(model.generate([Request(prompt)], 16)[0].text)
    yield (
        "Memory",
        f"weights {model.weight_bytes / 1e9:.1f} GB, in use {backend.memory_used() / 1e9:.1f} GB, "
        f"on offer {backend.memory / 1e9:.1f} GB",
    )
    yield "Speed", f"{one:.1f} tokens a second for one reply, {many:.1f} for {_BATCH} at once"
    model.release()
    generator = backend.library_generator(model.weights, model.trust_remote_code)
    yield "", f"{_rate(lambda length: generator(prompt, length)):.1f} for one reply from {backend.library} alone"


def _rate(generate: Callable[[int], list[int]]) -> float:
    generate(2)
    start = time.perf_counter()
    return len(generate(_TOKENS)) / (time.perf_counter() - start)


def _blocks(precise: Precise) -> str:
    kinds = {"block": precise.blocks, "the attention of block": precise.attention}
    named = [f"{kind}{'s' * (len(some) > 1)} {' '.join(map(str, some))}" for kind, some in kinds.items() if some]
    return " and ".join(named) or "nothing"
