"""Fitted styles, which label any trace by itself. Only NumPy and the shared engine are needed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from stylescope.corpus.features import WIDTH, Encoder, counted_features, head, project, unit
from stylescope.corpus.traces import chunks
from stylescope.errors import StylescopeError
from stylescope.inputs.chats import Message, as_prompt
from stylescope.results import Writers
from stylescope.store import RunFolder, read_json, write_bytes, write_json
lazy from stylescope.engine.load import load_model
lazy from stylescope.engine.model import Model

CHUNK = 512  # traces in memory at a time
TRAINED_ENCODER = "encoder"  # its folder within a fit
MIXTURE_PARTS = ("weights", "means", "variances")


def style_prefix(style: int, question: str) -> str:
    """The user turn that asks a fine-tuned model for a style."""
    return f"[style_{style}]\n{question}"


def prompt_for(row: Mapping[str, Any], style: int | None = None) -> str | list[Message]:
    """A row's `question` after its history, asking for `style` if one is given."""
    return as_prompt(row.get("history", []), row["question"] if style is None else style_prefix(style, row["question"]))


@dataclass
class CorpusStyles:
    """Styles are numbered from 1, shortest first; `names[0]` is the name of style 1."""

    folder: Path
    names: list[str]
    ngrams: list[str] = field(repr=False)
    arrays: dict[str, np.ndarray] = field(repr=False)  # the projection, the heads and the mixture
    encoder_settings: dict[str, Any] = field(repr=False)  # model, revision, tokens
    model: Model | None = field(default=None, repr=False)
    backend: str = field(default="auto", repr=False)
    dtype: str = field(default="auto", repr=False)
    trust_remote_code: bool = field(default=False, repr=False)

    def encode(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Content and style, each [texts, 256]."""
        if isinstance(texts, str) or not all(isinstance(text, str) and text.strip() for text in texts):
            raise StylescopeError("traces must come as a list of texts, none of them empty; leave empty ones out")
        empty = np.empty((0, WIDTH), np.float32)
        codes = [self.codes(chunk, *self.encoder.read(chunk)) for chunk in chunks(map(str.strip, texts), CHUNK)]
        content, style = zip((empty, empty), *codes, strict=True)
        return np.concatenate(content), np.concatenate(style)

    def assign(self, texts: Sequence[str]) -> np.ndarray:
        """Each text's style number."""
        return likeliest_style(self.arrays, self.encode(texts)[1])

    def codes(self, texts: Sequence[str], counts: Sequence[int], read: dict[str, np.ndarray]) -> tuple[Any, Any]:
        """`encode`, for texts that the encoder has read."""
        x = project(self.arrays, read["pooled"], counted_features(texts, counts, self.ngrams))
        return head(self.arrays, "content", x), head(self.arrays, "style", x)

    @cached_property
    def encoder(self) -> Encoder:
        saved = self.encoder_settings
        name = saved["model"] or self.folder / TRAINED_ENCODER
        model = self.model or load_model(name, self.backend, self.dtype, self.trust_remote_code)
        if model.identity["revision"] != saved["revision"]:
            raise StylescopeError(
                f"{self.folder} was fitted with other weights than {model.name} now has; "
                "give the original with --model, or fit again"
            )
        return Encoder(model, saved["tokens"], RunFolder.open(self.folder).rows("features"))

    def files(self) -> Writers:
        """What a fit saves for `load_corpus_styles`."""
        arrays = safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in self.arrays.items()})
        description = {"names": self.names, "marks": self.ngrams, "encoder": self.encoder_settings}
        return {
            "styles.safetensors": lambda path: write_bytes(path, arrays),
            "styles.json": lambda path: write_json(path, description),
        }


def load_corpus_styles(
    folder: str | Path,
    model: Model | None = None,
    backend: str = "auto",
    dtype: str = "auto",
    trust_remote_code: bool = False,
) -> CorpusStyles:
    """Open the folder that `corpus fit` wrote. Its encoder loads on first use, unless it is given as `model`."""
    path = RunFolder.open(folder, "corpus fit").path
    saved = read_json(path / "styles.json")
    try:
        arrays = safetensors.numpy.load_file(path / "styles.safetensors")
    except FileNotFoundError, safetensors.SafetensorError:
        raise StylescopeError(f"{path} is unfinished or damaged; run the command that made it again") from None
    return CorpusStyles(
        path, saved["names"], saved["marks"], arrays, saved["encoder"], model, backend, dtype, trust_remote_code
    )


def likeliest_style(mixture: dict[str, np.ndarray], style: np.ndarray) -> np.ndarray:
    """The number of the Gaussian that best explains each style vector."""
    z = unit(style)
    fits = [
        np.log(weight) - ((z - mean) ** 2 / variance + np.log(variance)).sum(1) / 2
        for weight, mean, variance in zip(*(mixture[f"mixture_{part}"] for part in MIXTURE_PARTS), strict=True)
    ]
    return np.argmax(fits, 0) + 1
