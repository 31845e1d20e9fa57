"""How much of a wording's effect its slider has, by the exact KL divergence, on tasks of another kind than its own.

    python experiments/slider_quality.py HuggingFaceTB/SmolLM2-360M-Instruct runs/sliders "Write like Shakespeare."

The fit uses the short built-in tasks. This uses the support chats in the tests, read by plain transformers.
"""

import resource
import time
from pathlib import Path

import click
import torch
import transformers

import stylescope as ss
from stylescope.inputs import read_tasks
from stylescope.store import content_key

TASKS = read_tasks(Path(__file__).parents[1] / "tests" / "cases" / "support_chats.jsonl")[:12]


@torch.no_grad()
def log_probabilities(network, prompt: list[int], reply: list[int], vectors=()) -> torch.Tensor:
    hooks = [
        block.register_forward_hook(lambda _, __, x, vector=vector: x + torch.from_numpy(vector))
        for block, vector in zip(network.get_decoder().layers, vectors, strict=False)
    ]
    logits = network(torch.tensor([prompt + reply]), logits_to_keep=len(reply) + 1).logits[0]
    for hook in hooks:
        hook.remove()
    return logits.log_softmax(-1)


def gap_closed(model: ss.Model, wording: str, slider: ss.Slider) -> float:
    worded = [task.prompt(wording) for task in TASKS]
    replies = [reply.token_ids for reply in ss.generate(model, worded, 48)]
    network = transformers.AutoModelForCausalLM.from_pretrained(model.folder, dtype=torch.float32)
    gaps = torch.zeros(2)
    for task, told, reply in zip(TASKS, model.chat.prompts(worded), replies, strict=True):
        wanted, [plain] = log_probabilities(network, told, reply), model.chat.prompts([task.prompt()])
        for place, vectors in enumerate([(), slider.vectors]):
            gaps[place] += (wanted.exp() * (wanted - log_probabilities(network, plain, reply, vectors))).sum()
    return float(1 - gaps[1] / gaps[0])


@click.command(help=__doc__)
@click.argument("name", metavar="MODEL")
@click.argument("out", type=Path)
@click.argument("wordings", nargs=-1, required=True)
def main(name: str, out: Path, wordings: tuple[str, ...]) -> None:
    model = ss.load_model(name)
    for wording in wordings:
        if not (file := out / f"{content_key(name, wording)}.safetensors").exists():
            start = time.perf_counter()
            ss.fit_slider(model, wording).save(file)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            click.echo(
                f"Fitted {file} in {time.perf_counter() - start:.0f} s; peak memory so far {peak:,} (kB on Linux)"
            )
        slider = ss.load_slider(file)
        click.echo(f"{wording} {slider.describe()} On support chats: {gap_closed(model, wording, slider):.0%}.")


if __name__ == "__main__":
    main()
