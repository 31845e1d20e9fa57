"""Time stylescope beside transformers and mlx-lm on the same work, and check that their answers agree.

    python experiments/benchmark.py                     # every installed backend, on Metal or CUDA if there is one
    python experiments/benchmark.py --backend torch --dtype float32 --jobs capture --tasks 5 --task-tokens 1000
    python experiments/benchmark.py --random qwen2.5-1.5b   # random weights at a real model's shape

The peer runs at each of several batch sizes and keeps its best time. stylescope runs once, at its defaults, before
the peer. Loading, and a short warm-up on other tokens, are outside both times.
"""

import gc
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import click
import numpy as np
from peers import TEMPERATURE, TOP_P

import stylescope as ss
from stylescope.cli.options import DEMO_MODEL
from stylescope.engine.model import Model
from stylescope.engine.requests import Request
from stylescope.inputs import balanced, read_styles, read_tasks

PEERS = {"torch": "peers.with_transformers", "mlx": "peers.with_mlx_lm"}
JOBS = ("capture", "generate", "cloud", "steer")
_SIZES = (
    "vocab_size",
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
)
SHAPES = {
    "wide-vocabulary": (256_000, 576, 1536, 30, 9, 3),
    "qwen2.5-1.5b": (151_936, 1536, 8960, 28, 12, 2),
    "stand-in": (49_152, 64, 128, 2, 2, 1),
}


@dataclass
class Work:
    prompts: list[list[int]]
    tokens: int
    push: np.ndarray | None = None


def prompt_grid(model: Model, n_styles: int, n_tasks: int, task_tokens: int | None) -> list[list[int]]:
    """The built-in banks. Past 240 tasks or with `task_tokens`, tasks are numbered, so that no two share a prefix."""
    bank = [task.text for task in balanced(read_tasks(None), min(n_tasks, 240))]
    tasks = bank
    if task_tokens or n_tasks > len(bank):
        whole = model.chat.encode([task.text + " " for task in read_tasks(None)])
        tasks = []
        for number in range(n_tasks):
            run_on = (token for ids in islice(cycle(whole), number, None) for token in ids)
            length = task_tokens or len(whole[number % len(whole)])
            tasks.append(f"{number}. {model.chat.decode(list(islice(run_on, length)))}")
    styles = read_styles(None)
    chosen = [styles[place * len(styles) // n_styles].text for place in range(n_styles)]
    return model.chat.prompts([f"{style}\n\n{task}" for task in tasks for style in chosen])


def ours(model: Model, job: str, work: Work) -> Any:
    requests = [Request(prompt, push=work.push) for prompt in work.prompts]
    if job == "capture":
        states = np.stack([reply.residuals for reply in model.generate(requests, 0, capture=True)])
        for start in range(0, len(states), 256):
            model.unembed(states[start : start + 256, -1])
        return states
    if job == "cloud":
        replies = model.generate(requests, work.tokens, TEMPERATURE, TOP_P, block=-2)
        return [reply.token_ids for reply in replies], [reply.pooled for reply in replies]
    return [reply.token_ids for reply in model.generate(requests, work.tokens, block=-2 if job == "steer" else None)]


def theirs(peer: Any, job: str, work: Work, size: int) -> Any:
    extra = {"capture": (), "steer": (work.tokens, work.push)}.get(job, (work.tokens,))
    return getattr(peer, job)(work.prompts, size, *extra)


def peer_batch_sizes(job: str, work: Work, device: str) -> list[int]:
    rows = len(work.prompts)
    if job == "capture":  # by tokens a batch
        budgets = (512, 1024, 2048) if device == "cpu" else (2048, 8192, 32768)
        return sorted({max(1, min(rows, budget * rows // sum(map(len, work.prompts)))) for budget in budgets})
    return sorted({min(rows, size) for size in ((48, 96, 256) if device == "cpu" else (64, 256, 1024))})


def agreement(model: Model, job: str, work: Work, mine: Any, peers: Any) -> str:
    """Stops the benchmark if the two did not do the same work. Rounding does flip near-ties in greedy replies."""
    if job in ("generate", "steer"):
        first = np.mean([a[:1] == b[:1] for a, b in zip(mine, peers, strict=True)])
        whole = np.mean([a == b for a, b in zip(mine, peers, strict=True)])
        agrees, text = first >= 0.7, f"first token {first:.0%}, whole reply {whole:.0%}"
    else:
        if job == "cloud":  # the samples differ, so the peer's are pooled again here
            kept = [row for row, reply in enumerate(peers[0]) if reply][:4]
            readings = model.read([work.prompts[row] for row in kept], [peers[0][row] for row in kept], [-2])
            mine, peers = np.array([r.pooled[0] for r in readings]), np.array([peers[1][row] for row in kept])
        cosine = ((mine * peers).sum(-1) / np.linalg.norm(mine, axis=-1) / np.linalg.norm(peers, axis=-1)).min()
        agrees, text = cosine >= 0.98, f"least cosine {cosine:.4f}"
    if not agrees:
        raise click.ClickException(f"{job}: stylescope and its peer disagree ({text})")
    return text


def count(job: str, answer: Any) -> int:
    """Prompts for capture, else new tokens."""
    return len(answer) if job == "capture" else sum(map(len, answer[0] if job == "cloud" else answer))


def rate(job: str, run: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    gc.collect()
    start = time.perf_counter()
    answer = run(*arguments)
    return count(job, answer) / (time.perf_counter() - start), answer


def matmul_peak(model: Model) -> float:
    """Operations a second of the backend's best plain matmul."""
    backend, best = model.backend, 0.0
    for size in (1024, 2048) if backend.device == "cpu" else (4096, 8192):
        square = backend.cast(backend.put(np.ones((size, size), np.float32)), backend.dtype)
        for _ in range(5):
            start = time.perf_counter()
            backend.get(backend.cast((square @ square.T)[:1], backend.xp.float32))
            best = max(best, 2 * size**3 / (time.perf_counter() - start))
    return best


def least_operations(model: Model, job: str, work: Work, per_second: float, done: int) -> float:
    """Matmul operations a second that the work cannot do without: each distinct prefix once, and each new token."""
    seen: dict[tuple[int, int], int] = {}
    for prompt in work.prompts:
        node = -1
        for token in prompt:
            node = seen.setdefault((node, token), len(seen))
    head = model.vocab_size * model.hidden_size
    blocks = model.weights.size / model.architecture.bytes_per_weight
    blocks -= head * (1 if model.architecture.text.tie_word_embeddings else 2)
    return 2 * per_second * (len(seen) * blocks / done + head + (0 if job == "capture" else blocks))


def compare(model: Model, peer: Any, jobs: dict[str, Work]) -> Iterator[str]:
    peak = matmul_peak(model)
    for job, work in jobs.items():
        warm_up = Work([prompt[::-1][:64] for prompt in work.prompts[:16]], 2, work.push)
        ours(model, job, warm_up), theirs(peer, job, warm_up, 16)
        speed, mine = rate(job, ours, model, job, work)
        tries = {
            size: rate(job, theirs, peer, job, work, size) for size in peer_batch_sizes(job, work, model.backend.device)
        }
        size = max(tries, key=lambda size: tries[size][0])
        best, answer = tries[size]
        note = agreement(model, job, work, mine, answer)
        note += (
            f"; {least_operations(model, job, work, speed, count(job, mine)) / peak:.0%} of {peak / 1e9:,.0f} GFLOP/s"
        )
        unit = "prompts/s" if job == "capture" else "tokens/s"
        yield (
            f"| {job}, {len(work.prompts)} rows, {unit} | {model.backend.name} {model.backend.device} "
            f"{model.backend.dtype_name} | {speed:,.1f} | {peer.name} {best:,.1f} (batch {size}) | "
            f"{speed / best:.2f}x | {note} |"
        )


def save_random(shape: str, tokenizer_of: str, folder: Path) -> Path:
    import transformers

    transformers.set_seed(0)
    config = transformers.LlamaConfig(**dict(zip(_SIZES, SHAPES[shape], strict=True)), tie_word_embeddings=True)
    transformers.AutoModelForCausalLM.from_config(config, dtype="bfloat16").save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(tokenizer_of).save_pretrained(folder)
    return folder


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--model", "name", default=DEMO_MODEL)
@click.option("--random", type=click.Choice(list(SHAPES)), help="Random weights; --model gives only the tokenizer.")
@click.option("--backend", "backends", type=click.Choice(list(PEERS)), multiple=True, help="[default: all installed]")
@click.option("--dtype", type=click.Choice(["auto", "float32", "bfloat16"]), default="auto", help="For both sides.")
@click.option("--jobs", default=",".join(JOBS))
@click.option("--styles", default=8)
@click.option("--tasks", default=24, help="For capture; replies are on half of them.")
@click.option("--task-tokens", type=int, help="Make every task this long.")
@click.option("--max-new-tokens", default=128)
def main(
    name: str,
    random: str | None,
    backends: tuple[str, ...],
    dtype: str,
    jobs: str,
    styles: int,
    tasks: int,
    task_tokens: int | None,
    max_new_tokens: int,
) -> None:
    click.echo("| Work | Backend | stylescope | Peer | Ratio | Agreement |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        source = save_random(random, name, Path(scratch)) if random else name
        for backend in backends or [backend for backend in PEERS if find_spec(backend)]:
            model = ss.load_model(source, backend, dtype)
            peer = import_module(PEERS[backend]).Peer(model.folder, model.backend.dtype_name, model.chat.stop_tokens)
            grid = prompt_grid(model, styles, tasks, task_tokens)
            states = ours(model, "capture", Work(grid[:2], 0))[:, -2]
            works = {
                "capture": Work(grid, 0),
                "generate": Work(grid[: styles * -(-tasks // 2)], max_new_tokens),
                "cloud": Work(grid[:1] * 30, max_new_tokens),
                "steer": Work(grid[::styles], max_new_tokens, states[0] - states[1]),
            }
            for line in compare(model, peer, {job: works[job] for job in jobs.split(",")}):
                click.echo(line)
            model.release()


if __name__ == "__main__":
    main()
