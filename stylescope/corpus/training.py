"""The one training loop: transformers' Trainer, with steps and checkpoints that do not depend on the launch.

A step's batch is a function of the step's number. It is cut into parts, one for each forward pass of each process,
and the parts' losses add up to the step's loss. So accumulation, more processes and a resume all give one result.
"""

import json
import math
import re
import shutil
import time
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from peft import LoraConfig, PeftModel, get_peft_model
from torch.nn import functional
from transformers import GenerationConfig, PrinterCallback, Trainer, TrainerCallback, TrainingArguments

from stylescope import launch
from stylescope.engine.torch import attention
from stylescope.engine.torch.network import adapted_layers, find_blocks, load_network
from stylescope.errors import StylescopeError
from stylescope.progress import progress_bar
from stylescope.store import atomic, checksum, read_json, write_json
lazy from stylescope.engine.model import Model

Losses = dict[str, torch.Tensor]
_WARMUP_SHARE = 0.05
_WORK_PER_SAVE = 20  # training time between checkpoints, in units of the time that one takes to write
_NESTED_FOR_MLX = ("qwen3_5_text", "qwen3_5_moe_text")  # mlx-lm knows these decoders only as part of their family


class Objective(torch.nn.Module):
    watched = "loss"  # the term whose rise shows that training has diverged

    def forward(self, step: int, part: int, parts: int) -> Losses:
        """This part's share of each term of the step's loss. The term named "loss" is minimised."""
        raise NotImplementedError


def load_language_model(model: Model, dtype: str) -> Any:
    """The engine's model as a transformers one to be trained: its text decoder alone, with any adapter merged in."""
    network = load_network(model.architecture, model.weights, getattr(torch, dtype), model.trust_remote_code)
    for layer, down, up in adapted_layers(find_blocks(network, model.n_blocks), model.weights.adapter):
        layer.weight.data = (layer.weight.data + (down @ up).T).to(layer.weight.dtype)
    attention.use(network)  # which also has no dropout; that would draw differently for each way of cutting a step
    if (model.folder / "generation_config.json").exists():  # its stop tokens are saved with the tuned model
        network.generation_config = GenerationConfig.from_pretrained(model.folder)
    return network


def with_lora(model: Any, rank: int, blocks: int | None = None) -> Any:
    """Freeze the model and, unless `rank` is 0, add adapters to the linear layers of its first `blocks` blocks."""
    if not rank:
        return model.requires_grad_(False)
    layers = [
        name
        for name, module in model.named_modules()
        if isinstance(module, torch.nn.Linear)
        and (block := re.search(r"\blayers\.(\d+)\.", name))
        and int(block[1]) < (blocks or math.inf)
    ]
    return get_peft_model(model, LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=layers))


def save_language_model(model: Any, tokenizer: Any, folder: Path) -> dict[str, str]:
    """Write a plain transformers folder, with any adapters merged in; returns each file's checksum."""
    staging = folder / "unfinished"
    shutil.rmtree(staging, ignore_errors=True)
    if isinstance(model, PeftModel):
        model = model.merge_and_unload()
    model.save_pretrained(staging)
    tokenizer.save_pretrained(staging)
    if model.config.model_type in _NESTED_FOR_MLX:
        _nest_config(staging / "config.json")
    # Nothing loads a folder without config.json, so it arrives last.
    (folder / "config.json").unlink(missing_ok=True)
    files = sorted(staging.rglob("*"), key=lambda path: path.name == "config.json")
    names = [path.relative_to(staging).as_posix() for path in files if path.is_file()]
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (staging / name).replace(folder / name)
    shutil.rmtree(staging)
    return {name: checksum(folder / name) for name in names}


def _nest_config(path: Path) -> None:
    """As the `text_config` of its family, which is how it was published. transformers reads either form."""
    text = read_json(path)
    shared = {key: text[key] for key in ("architectures", "dtype", "tie_word_embeddings") if key in text}
    write_json(path, {**shared, "model_type": text["model_type"].removesuffix("_text"), "text_config": text})


def padded(rows: list[list[int]], fill: int, device: Any) -> torch.Tensor:
    """[rows, longest]. Padding on the right needs no mask in a causal model."""
    longest = max(map(len, rows))
    return torch.tensor([row + [fill] * (longest - len(row)) for row in rows], device=device)


def cross_entropies(model: Any, targets: torch.Tensor, **inputs: torch.Tensor) -> torch.Tensor:
    """[rows, L], for `targets` [rows, L] that the inputs' last L places predict; 0 where a target is -100."""
    width = next(iter(inputs.values())).shape[1]
    # Given as a number, these places would be a strided view, for which the unembedding is copied once a row.
    places = torch.arange(width - targets.shape[1], width, device=targets.device)
    logits = model(**inputs, use_cache=False, logits_to_keep=places).logits
    return functional.cross_entropy(logits.flatten(0, 1).float(), targets.flatten(), reduction="none").view_as(targets)


def batch_at(step: int, size: int, total: int, seed: int) -> np.ndarray:
    """The step's items, from an endless series of shuffles of `range(total)`."""
    epochs, places = np.divmod(np.arange(step * size, (step + 1) * size), total)
    shuffles = {epoch: np.random.default_rng([seed, epoch]).permutation(total) for epoch in set(epochs.tolist())}
    return np.array([shuffles[epoch][place] for epoch, place in zip(epochs.tolist(), places.tolist(), strict=True)])


def optimise(
    objective: Objective, folder: Path, steps: int, learning_rate: float, passes: int = 1
) -> list[dict[str, float]]:
    """Train in place with AdamW, resuming from `folder`; returns each step's losses.

    `passes` is the least number of forward passes that a step is cut into, over all processes.
    """
    accumulation = math.ceil(passes / launch.world_size())
    parts = accumulation * launch.world_size()
    arguments = TrainingArguments(
        output_dir=str(folder),
        num_train_epochs=1,
        per_device_train_batch_size=1,
        gradient_accumulation_steps=accumulation,
        train_sampling_strategy="sequential",
        use_cpu=not torch.accelerator.is_available(),
        ddp_find_unused_parameters=False,
        ddp_broadcast_buffers=False,
        dataloader_pin_memory=False,
        remove_unused_columns=False,
        save_strategy="no",
        logging_strategy="no",
        disable_tqdm=True,
    )
    arguments._n_gpu = min(arguments.n_gpu, 1)  # several GPUs take a process each, not DataParallel
    objective.to(arguments.device)
    progress = _Progress(objective, folder, steps, learning_rate)
    done = len(progress.history)
    if done < steps:
        trainer = _PartTrainer(
            objective,
            arguments,
            train_dataset=range(done * parts, steps * parts),
            data_collator=lambda items: {"step": items[0] // parts, "part": items[0] % parts, "parts": parts},
            optimizers=(progress.optimizer, progress.schedule),
            callbacks=[progress],
        )
        trainer.progress = progress
        trainer.remove_callback(PrinterCallback)
        with progress_bar("training", steps - done, "steps") as progress.bar:
            try:
                trainer.train()
            except RuntimeError as error:
                if not re.search("out of memory|can't allocate memory", str(error)):
                    raise
                raise StylescopeError(
                    "training ran out of memory; use a smaller model, or fewer or shorter traces at a time (see --help)"
                ) from None
    return progress.history


class _PartTrainer(Trainer):
    loss_is_scaled_for_ga = True
    progress: _Progress

    def compute_loss(self, model: Any, inputs: dict[str, int], *_: Any, **__: Any) -> torch.Tensor:
        losses = model(**inputs)
        self.progress.parts.append(torch.stack(list(losses.values())).detach())
        self.progress.terms = list(losses)
        return losses["loss"] * launch.world_size()  # processes' gradients are averaged, and parts must add up


class _Progress(TrainerCallback):
    """The optimiser, the losses so far, and their checkpoint: one safetensors file, named for its checksum.

    Trainer's own checkpoints hold pickles, and a kill can leave one half written.
    """

    def __init__(self, objective: Objective, folder: Path, steps: int, learning_rate: float) -> None:
        self.folder, self.steps, self.watched = folder, steps, objective.watched
        self.weights = {name: weight for name, weight in objective.named_parameters() if weight.requires_grad}
        self.optimizer = torch.optim.AdamW(self.weights.values(), learning_rate, weight_decay=0.0, fused=True)
        self.history: list[dict[str, float]] = []
        self.parts: list[torch.Tensor] = []
        self.terms: list[str] = []
        self.bar: Any = None
        self._next_save, self._finite = 0.0, True
        self._restore()
        done, warmup = len(self.history), math.ceil(_WARMUP_SHARE * steps) or 1
        self.schedule = torch.optim.lr_scheduler.LambdaLR(
            self.optimizer,
            lambda step: min((done + step + 1) / warmup, (steps - done - step) / max(steps - warmup + 1, 1)),
        )

    def on_pre_optimizer_step(self, *_: Any, **__: Any) -> None:
        gradients = [weight.grad for weight in self.weights.values() if weight.grad is not None]
        self._finite = bool(torch.nn.utils.get_total_norm(gradients).isfinite())

    def on_step_end(self, *_: Any, **__: Any) -> None:
        totals = np.sum(launch.gather(torch.stack(self.parts).sum(0).tolist()), axis=0)
        self.parts.clear()
        self.history.append(dict(zip(self.terms, totals.tolist(), strict=True)))
        first, recent = (np.mean([row[self.watched] for row in rows]) for rows in (self.history[:1], self.history[-5:]))
        if not (recent < 2 * first + 4 and self._finite):  # NaN fails every comparison
            raise StylescopeError(
                f"the loss diverged at step {len(self.history)} (from {first:.3g} to {recent:.3g}); "
                "run again in a new folder with a lower --learning-rate, or with --dtype float32"
            )
        self.bar.update()
        if launch.is_main() and (len(self.history) == self.steps or time.monotonic() > self._next_save):
            started = time.monotonic()
            self._save()
            self._next_save = time.monotonic() + _WORK_PER_SAVE * (time.monotonic() - started)

    def _save(self) -> None:
        tensors = {f"weight/{name}": weight.detach() for name, weight in self.weights.items()}
        if len(self.history) < self.steps:
            for index, state in self.optimizer.state_dict()["state"].items():
                tensors |= {f"{index}/{name}": value for name, value in state.items()}
        older = list(self.folder.glob("*.safetensors"))
        with atomic(self.folder / "latest") as partial:
            safetensors.torch.save_file(tensors, partial, {"history": json.dumps(self.history)})
        newest = (self.folder / "latest").replace(self.folder / f"{checksum(self.folder / 'latest')}.safetensors")
        for path in set(older) - {newest}:
            path.unlink()

    def _restore(self) -> None:
        intact = [path for path in sorted(self.folder.glob("*.safetensors")) if checksum(path) == path.stem]
        if intact:
            saved = self.optimizer.state_dict()
            with safetensors.safe_open(intact[0], "pt") as file:
                self.history = json.loads(file.metadata()["history"])
                for key in file.keys():  # noqa: SIM118
                    owner, name = key.split("/")
                    if owner == "weight":
                        self.weights[name].data.copy_(file.get_tensor(key))
                    else:
                        saved["state"].setdefault(int(owner), {})[name] = file.get_tensor(key)
            self.optimizer.load_state_dict(saved)
        launch.barrier()
