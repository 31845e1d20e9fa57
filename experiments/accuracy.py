"""How far each backend and precision moves a sweep's cosines and rho from transformers, run one prompt at a time.

python experiments/accuracy.py torch:float32 torch:bfloat16 mlx:float32 mlx:bfloat16
"""

import click
import numpy as np
import torch
import transformers

import stylescope as ss
from stylescope.cli.options import DEMO_MODEL
from stylescope.prompts.design import Design, plan_demo


def plain_statistics(states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cosines and rho, straight from their definitions, for states [tasks, styles, size]."""
    effects = states - states.mean(1, keepdims=True, dtype=float)
    means = effects.mean(0)
    units = means / np.linalg.norm(means, axis=1, keepdims=True)
    return units @ units.T, (means**2).sum(1) / (effects**2).sum(2).mean(0)


@torch.inference_mode()
def reference(name: str, design: Design) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each block, then for the logits."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    blocks, shape = model.get_decoder().layers, (len(design.tasks), len(design.styles))
    taps: list[list[np.ndarray]] = [[] for _ in range(len(blocks) + 1)]
    for module, kept in zip([*blocks, model.lm_head], taps, strict=True):
        module.register_forward_hook(lambda _, __, x, kept=kept: kept.append(x[0, -1].numpy().copy()))
    for cell in np.ndindex(shape):
        turn = [{"role": "user", "content": design.prompt(*cell)}]
        model(**tokenizer.apply_chat_template(turn, add_generation_prompt=True, return_tensors="pt"), logits_to_keep=1)
    *states, logits = (np.reshape(kept, (*shape, -1)) for kept in taps)
    # A shift common to all logits changes no probability, so sweeps leave it out.
    return [plain_statistics(each) for each in (*states, logits - logits.mean(-1, keepdims=True))]


@click.command(help=__doc__)
@click.argument("settings", nargs=-1, required=True)
@click.option("--model", "name", default=DEMO_MODEL, help="One with no soft-cap on its logits.")
@click.option("--tasks", default=24)
def main(settings: tuple[str, ...], name: str, tasks: int) -> None:
    design = Design.plan(plan_demo().styles, None, tasks, None)
    expected = reference(name, design)
    click.echo("| Backend | Precision | Cosine, any block | rho, any block | Cosine, logits | rho, logits |")
    for setting in settings:
        model = ss.load_model(name, *setting.split(":"))
        summary = ss.sweep(model, design.styles, design.tasks, max_new_tokens=0).summary
        errors = [
            np.abs(np.subtract([*summary["residual"][key], summary["logits"][key]], [pair[place] for pair in expected]))
            for place, key in enumerate(("cosine", "rho"))
        ]
        worst = [error[part].max() for part in (slice(-1), -1) for error in errors]
        click.echo("| " + " | ".join([*setting.split(":"), *(f"{value:.2g}" for value in worst)]) + " |")


if __name__ == "__main__":
    main()
