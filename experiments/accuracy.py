"""How far each backend and precision moves a sweep's cosines and rho from transformers, run one prompt at a time.

python experiments/accuracy.py torch:float32 torch:bfloat16 mlx:float32 mlx:bfloat16
"""

import click
import numpy as np
import torch
import transformers

import stylescope as ss
from stylescope.cli.options import DEMO_MODEL
from stylescope.inputs import balanced, read_styles, read_tasks

CLUSTERS = {"placebo": 3, "plain": 2, "ornate": 2, "brief": 2, "verbose": 1, "tone_formal": 1, "tone_friendly": 1}


def plain_statistics(states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cosines and rho, straight from their definitions, for states [tasks, styles, size]."""
    effects = states - states.mean(1, keepdims=True, dtype=float)
    means = effects.mean(0)
    units = means / np.linalg.norm(means, axis=1, keepdims=True)
    return units @ units.T, (means**2).sum(1) / (effects**2).sum(2).mean(0)


def statistics(residuals: np.ndarray, logits: np.ndarray, tasks: int) -> list[np.ndarray]:
    """Cosines and rho for each block, then for the logits, less the shift that changes no probability."""
    layers = [*residuals.swapaxes(0, 1), logits - logits.mean(-1, keepdims=True)]
    found = [plain_statistics(layer.reshape(tasks, -1, layer.shape[-1])) for layer in layers]
    return [np.array(each) for each in zip(*found, strict=True)]


@torch.inference_mode()
def reference(name: str, prompts: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Residuals [prompts, blocks, hidden] and logits."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    modules = [*model.get_decoder().layers, model.lm_head]
    taps: list[list[np.ndarray]] = [[] for _ in modules]
    for module, kept in zip(modules, taps, strict=True):
        module.register_forward_hook(lambda _, __, x, kept=kept: kept.append(x[0, -1].numpy().copy()))
    for prompt in prompts:
        turn = [{"role": "user", "content": prompt}]
        model(**tokenizer.apply_chat_template(turn, add_generation_prompt=True, return_tensors="pt"), logits_to_keep=1)
    return np.stack(taps[:-1], 1), np.array(taps[-1])


@click.command(help=__doc__)
@click.argument("settings", nargs=-1, required=True)
@click.option("--model", "name", default=DEMO_MODEL, help="One with no soft-cap on its logits.")
@click.option("--tasks", default=24)
def main(settings: tuple[str, ...], name: str, tasks: int) -> None:
    ids = {f"{cluster}_{number + 1}" for cluster, count in CLUSTERS.items() for number in range(count)}
    wordings = ["", *(style.text for style in read_styles() if style.id in ids)]
    prompts = [task.prompt(wording) for task in balanced(read_tasks(), tasks) for wording in wordings]
    expected = statistics(*reference(name, prompts), tasks)
    click.echo("| Backend | Precision | Cosine, any block | rho, any block | Cosine, logits | rho, logits |")
    for setting in settings:
        model = ss.load_model(name, *setting.split(":"))
        states = ss.capture(model, prompts)
        found = statistics(states.residuals, states.logits, tasks)
        model.release()
        errors = [np.abs(mine - plain) for mine, plain in zip(found, expected, strict=True)]
        worst = [error[part].max() for part in (slice(-1), -1) for error in errors]
        click.echo("| " + " | ".join([*setting.split(":"), *(f"{value:.2g}" for value in worst)]) + " |")


if __name__ == "__main__":
    main()
