"""A sweep at the size of the mannered-prose post, on synthetic activations: its memory, disk, time and exactness.

37 styles x 541 tasks, 26 blocks x 2,304 and a 256,000-token vocabulary: 20 GB of logits, if they were kept. Only
the model is replaced. It needs 7 GB of free disk, and the run is deleted afterwards.

    python experiments/sweep_at_scale.py
"""

import os
import resource
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import click
import numpy as np

from stylescope.engine.requests import Request
from stylescope.inputs import read_tasks
from stylescope.prompts.analysis import analyse_sweep
from stylescope.prompts.capture import gathered
from stylescope.prompts.design import Design, Lineup, plan_sweep
from stylescope.prompts.logits import fill_lens, fill_logits
from stylescope.prompts.metrics import Measures
from stylescope.prompts.saved import Captures
from stylescope.report import write_report

N_TASKS = 541
HEAD_RANK = 16  # the stand-in head reads this many coordinates: logits of full size, for little arithmetic


class SyntheticModel:
    """A state is a task's part, plus a style's part scaled by the task, plus noise. A prompt is [task, style]."""

    n_blocks, hidden_size, vocab_size = 26, 2304, 256_000
    context_length = 8192
    identity = {"model": "synthetic"}

    def __init__(self, design: Design) -> None:
        self.rng = np.random.default_rng(0)
        wordings = list(dict.fromkeys(style.text for style in design.styles + Lineup.of(design).styles))
        shape = (len(design.tasks), len(wordings))
        cell_of = {design.tasks[task].prompt(wordings[style]): [task, style] for task, style in np.ndindex(shape)}
        self.chat = SimpleNamespace(
            prompts=lambda texts: [cell_of[text] for text in texts],
            replies=lambda texts: [[] for _ in texts],
            shown=str,
            end_of_turn=0,
        )
        self.by_task, self.by_style = (self.noise(size, self.n_blocks, self.hidden_size) for size in shape)
        self.by_style[design.placebos] /= 4
        self.head = self.noise(HEAD_RANK, self.vocab_size)
        self.words = " ".join(task.text for task in design.tasks).split()

    def noise(self, *shape: int) -> np.ndarray:
        return self.rng.random(shape, np.float32) - 0.5

    def generate(self, requests: list[Request], max_new_tokens: int, capture: bool) -> list[SimpleNamespace]:
        replies = []
        for task, style in (request.prompt for request in requests):
            residuals = self.by_task[task] + (0.2 + task % 5 / 5) * self.by_style[style]
            length = min(int(self.rng.integers(20, 128)), max_new_tokens)
            start = self.rng.integers(len(self.words) - length)
            replies.append(
                SimpleNamespace(
                    residuals=residuals + self.noise(*residuals.shape),
                    text=" ".join(self.words[start : start + length * 3 // 4]),
                    token_ids=range(length),
                    truncated=False,
                )
            )
        return replies

    def expect(self, prompts: list[list[int]], replies: list[list[int]], first_weight: float) -> np.ndarray:
        states = np.array([self.by_task[task, -1] + self.by_style[style, -1] for task, style in prompts])
        return np.exp(self.unembed(states)) / self.vocab_size

    def unembed(self, residuals: np.ndarray) -> np.ndarray:
        logits = residuals[:, :HEAD_RANK] @ self.head
        return np.tanh(logits, out=logits)  # a soft-cap, so that the logits are not linear in the residuals

    def top_tokens(self, residuals: np.ndarray, count: int) -> list[list[str]]:
        return np.argsort(-self.unembed(residuals))[:, :count].astype(str).tolist()

    def batch_size(self, max_new_tokens: int) -> int:
        return 256

    def check_fits(self, prompts: list[list[int]], max_new_tokens: int) -> None:
        """There is no context to overflow."""


def by_definition(states_by_task) -> dict[str, np.ndarray]:
    """The post's cosine and rho in float64, a task at a time."""
    total, energy = 0, 0
    for states in states_by_task:
        effects = states.astype(float)
        effects -= effects.mean(0)
        total, energy = total + effects, energy + np.einsum("ij,ij->i", effects, effects)
    lengths = np.linalg.norm(total, axis=1)
    return {"cosine": total @ total.T / np.outer(lengths, lengths), "rho": lengths**2 / (N_TASKS * energy)}


def largest_error(model: SyntheticModel, captures: Captures, summary: dict) -> float:
    last = captures.residuals(model.n_blocks - 1)
    residual, logits = (
        by_definition(last),
        by_definition(each - each.mean(1, keepdims=True) for each in map(model.unembed, last)),
    )
    errors = [np.abs(summary["residual"][name][-1] - residual[name]).max() for name in residual]
    return max(errors + [np.abs(summary["logits"][name] - logits[name]).max() for name in logits])


@click.command(help=__doc__)
def main() -> None:
    bank = read_tasks()
    tasks = [{"text": f"{i}. {bank[i % 240].text}", "category": bank[i % 240].category} for i in range(N_TASKS)]
    design = plan_sweep(tasks=tasks)
    model = SyntheticModel(design)
    started = time.perf_counter(), time.process_time()

    def lap(name: str) -> None:
        nonlocal started
        wall, cpu = time.perf_counter() - started[0], time.process_time() - started[1]
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        disk = sum(map(os.path.getsize, Path(folder).rglob("*")))
        click.echo(
            f"{name}: {wall:.0f} s ({cpu:.0f} s of CPU), peak memory {peak / 1e9:.2f} GB, disk {disk / 1e9:.2f} GB"
        )
        started = time.perf_counter(), time.process_time()

    with TemporaryDirectory() as folder, gathered(model, design, folder, "sweep", 128) as evidence:
        captures = evidence.captures
        lap("captures")
        fill_logits(model, captures)
        fill_lens(model, captures)
        lap("logits")
        summary = analyse_sweep(evidence, Measures()).summary
        lap("statistics")
        write_report(folder)
        lap("report")
        click.echo(f"largest error of a cosine or rho: {largest_error(model, captures, summary):.0e}")


if __name__ == "__main__":
    main()
