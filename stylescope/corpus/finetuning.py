"""`corpus train`: fine-tune a model on labelled, weighted traces, or on one of the controls."""

import math
import shutil
from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
lazy import torch
lazy from peft.helpers import disable_input_dtype_casting

from stylescope import launch
from stylescope.corpus.settings import ARMS, MOST_STYLES, TrainSettings
from stylescope.corpus.styles import CHUNK, prompt_for
from stylescope.corpus.traces import Traces, chunks, exclusions
from stylescope.corpus.weighting import WEIGHTED, check_whole
from stylescope.engine.chat import has_thought
from stylescope.errors import StylescopeError, require_extra
from stylescope.inputs import Source
from stylescope.inputs.rows import as_files
from stylescope.inputs.spool import Spool
from stylescope.results import Result, load_result, save_result
from stylescope.store import RunFolder, checksum, read_json, write_json
from stylescope.text.surface import surface_features
lazy from stylescope.corpus import training
lazy from stylescope.corpus.replies import ReplyLoss
lazy from stylescope.engine.model import Model

TRAINED_QUESTIONS = "questions.json"
_PROFILE_TRACES = 2000  # of each style
_ACTIVATION_BYTES = 128  # roughly what the backward pass keeps for each value of the residual stream


class TrainingSet:
    """The folder that `corpus weights` wrote, or any table of `question`, `text`, `style` (from 1) and `weight`."""

    def __init__(self, source: Source) -> None:
        if isinstance(source, str | Path) and Path(source).is_dir():
            source = RunFolder.open(source, "corpus weights").path / WEIGHTED
        if files := as_files(source):
            for name in files.names:
                check_whole(Path(name))
        self.traces = Traces(source, ["question", "style"], ["weight"])
        self.thinks = any(has_thought(row["text"]) for row in self.traces)
        self.styles, self.weights = np.empty(len(self.traces), int), np.empty(len(self.traces))
        for index, row in enumerate(self.traces):
            style = weight = math.nan
            with suppress(ValueError):
                style, weight = float(row["style"]), float(row["weight"] or 1)
            if style not in range(1, MOST_STYLES + 1) or not 0 < weight < math.inf:
                raise StylescopeError(
                    f"row {row['row']} of the training set has style {row['style'][:20]!r} and weight "
                    f"{row['weight'][:20]!r}; give a style from 1 to {MOST_STYLES} and a weight above 0"
                )
            self.styles[index], self.weights[index] = style, weight

    def profile(self, trained: np.ndarray) -> dict[str, Any]:
        """Each style's centroid in z-scored surface features, by which `evaluate` tells a reply's style."""
        numbers = np.unique(self.styles[trained])
        random = np.random.default_rng(0)
        samples = [random.permutation(trained[self.styles[trained] == style])[:_PROFILE_TRACES] for style in numbers]
        features = [surface_features(self.traces.texts(sample)) for sample in samples]
        deviation = np.concatenate(features).std(0)
        scale = np.where(deviation > 1e-9, deviation, 1.0)
        return {"styles": numbers, "scale": scale, "centroids": [own.mean(0) / scale for own in features]}


def finetune(
    model: Model, data: Source | TrainingSet, out: str | Path, settings: TrainSettings | None = None
) -> Result:
    """Fine-tune `model`. Afterwards `out` is a transformers folder that `load_model` and `evaluate` take."""
    require_extra("train", "torch", "accelerate", "peft")
    settings = settings or TrainSettings()
    data = data if isinstance(data, TrainingSet) else TrainingSet(data)
    if model.architecture.quantisation:
        raise StylescopeError(f"{model.name} is quantised and cannot be trained here; name an unquantised model")
    needed = 16 * model.weights.size / model.architecture.bytes_per_weight  # weights, gradients and Adam's two moments
    if not settings.lora_rank and needed > model.backend.memory:
        raise StylescopeError(f"training all of {model.name} needs over {needed / 1e9:.0f} GB; use LoRA (--lora-rank)")
    examples, excluded = tokenise(model, data, settings)
    recorded = {**model.identity, **asdict(settings), "corpus": data.traces.fingerprint}
    del recorded["micro_batch_size"]  # changes no result, so a run that ran out of memory can resume with less
    with RunFolder.start(out, "corpus train", recorded) as run:
        if launch.gather(launch.is_main() and _is_finished(run.path))[0]:
            return load_result(run.path)
        model.release()
        checkpoint = run.path / "parts" / "checkpoint"
        trained, history = _train(model, examples, settings, checkpoint)
        files = {}
        if launch.is_main():
            files = training.save_language_model(trained, model.chat.tokenizer, run.path)
            earlier = model.folder / TRAINED_QUESTIONS  # there when the model was fine-tuned here before
            questions = {*data.traces.question_ids.tolist(), *(read_json(earlier) if earlier.exists() else ())}
            write_json(run.path / TRAINED_QUESTIONS, sorted(questions))
        ends = max(1, len(history) // 10)
        first, last = (np.mean([row["cross_entropy"] for row in part]) for part in (history[:ends], history[-ends:]))
        profile = data.profile(np.array([example["trace"] for example in examples]))
        findings = [
            f"Trained the {settings.arm} arm on {len(examples):,} traces for {len(history):,} steps; "
            f"the cross-entropy went from {first:.2f} to {last:.2f}.",
            *exclusions(excluded),
        ]
        if last > 1.1 * first:
            findings.append("The model got worse at its training traces; train again with a lower --learning-rate.")
        if ARMS[settings.arm][0] == "style":
            findings.append(f"To ask for a style, start the message with a line such as [style_{data.styles.max()}].")
        summary = {
            "arm": settings.arm,
            "thinks": data.thinks,
            "n_traces": len(examples),
            "excluded": excluded,
            "profile": profile,
            "files": launch.gather(files)[0],
            "findings": findings,
        }
        result = save_result(run.path, summary, {"losses": [{"step": n, **row} for n, row in enumerate(history, 1)]})
        if launch.is_main():
            shutil.rmtree(checkpoint)
        return result


def tokenise(model: Model, data: TrainingSet, settings: TrainSettings) -> tuple[Spool, Counter[str]]:
    """The arm's examples. A trace that does not fit is left out and counted: a cut one would teach a cut answer."""
    label, is_weighted = ARMS[settings.arm]
    # Shuffling keeps each label's share, and takes away only its meaning.
    styles = np.random.default_rng([settings.seed, 1]).permutation(data.styles) if label == "random" else data.styles
    limit = min(settings.max_tokens, model.context_length)
    chat = model.chat.thinking() if data.thinks else model.chat
    examples, lengths = Spool(), np.empty(len(data.traces), int)
    for chunk in chunks(range(len(data.traces)), CHUNK):
        rows = [data.traces[index] for index in chunk]
        asked = [prompt_for(row, styles[index] if label else None) for index, row in zip(chunk, rows, strict=True)]
        replies = chat.replies([row["text"] for row in rows])
        for index, prompt, reply in zip(chunk, chat.prompts(asked), replies, strict=True):
            reply = [*reply, chat.end_of_turn][: settings.reply_tokens]
            lengths[index] = len(prompt) + len(reply)
            if lengths[index] <= limit:
                weight = data.weights[index] if is_weighted else 1.0
                examples.append({"trace": index, "prompt": prompt, "reply": reply, "weight": weight})
    _check_styles_fit(data.styles, lengths, limit, model)
    too_long = Counter({f"longer than {limit:,} tokens with their question": len(lengths) - len(examples)})
    return examples, data.traces.excluded + too_long


def _check_styles_fit(styles: np.ndarray, lengths: np.ndarray, limit: int, model: Model) -> None:
    """A style that loses most of its traces would still be offered and scored, though the model hardly saw it."""
    for style in np.unique(styles):
        own = lengths[styles == style]
        if (own > limit).mean() > 0.5:
            cure = "shorten them, or train on their openings with --reply-tokens"
            if lengths.max() <= model.context_length:
                cure = f"raise --max-tokens to {lengths.max()}, {cure}"
            raise StylescopeError(
                f"{(own > limit).sum():,} of the {len(own):,} traces of style {style} are longer than {limit:,} "
                f"tokens with their question, so that style would not be learnt; {cure}"
            )


def _train(model: Model, examples: Spool, settings: TrainSettings, checkpoint: Path) -> tuple[Any, list[Any]]:
    torch.manual_seed(settings.seed)
    dtype, rank = model.identity["dtype"], settings.lora_rank
    longest = max(len(row["prompt"]) + len(row["reply"]) for row in examples)
    # Small updates vanish in bfloat16, so weights that are trained stay in float32.
    network = training.load_language_model(model, dtype if rank else "float32")
    activations = settings.micro_batch_size * longest * model.n_blocks * model.hidden_size * _ACTIVATION_BYTES
    if activations > (model.backend.memory - network.get_memory_footprint()) / 4:
        network.activation_checkpointing_enable()
    network = training.with_lora(network, rank) if rank else network
    size = min(settings.batch_size, len(examples))
    labelled = ARMS[settings.arm][0] is not None
    objective = ReplyLoss(network, examples, size, settings.seed, dtype == "bfloat16", labelled)
    steps = math.ceil(settings.epochs * len(examples) / size)
    rate = settings.learning_rate or (5e-4 if rank else 2e-5)
    passes = math.ceil(size / settings.micro_batch_size)
    with disable_input_dtype_casting(network):  # PEFT would cast each input up, and autocast back down
        return network, training.optimise(objective, checkpoint, steps, rate, passes)


def _is_finished(folder: Path) -> bool:
    try:
        files = load_result(folder).summary["files"]
        return (folder / TRAINED_QUESTIONS).exists() and all(checksum(folder / name) == files[name] for name in files)
    except StylescopeError, FileNotFoundError:
        return False
