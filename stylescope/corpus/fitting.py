"""`corpus fit`: features, the heads' start, the autoencoder's training, then the mixture."""

import tempfile
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.mixture import GaussianMixture
lazy import torch

from stylescope import launch
from stylescope.corpus import features, start
from stylescope.corpus.describe import describe
from stylescope.corpus.features import Encoder, counted_features, project, unit
from stylescope.corpus.fitted import Corpus, Fitted
from stylescope.corpus.settings import FitSettings
from stylescope.corpus.styles import CHUNK, MIXTURE_PARTS, TRAINED_ENCODER, CorpusStyles, load_corpus_styles
from stylescope.corpus.traces import Traces, chunks
from stylescope.errors import StylescopeError, require_extra
from stylescope.inputs import Source
from stylescope.results import Result, save_result
from stylescope.store import Batch, Rows, RunFolder
lazy from stylescope.corpus import autoencoder, training
lazy from stylescope.engine.load import load_model
lazy from stylescope.engine.model import Model


def fit_styles(
    model: Model,
    corpus: Source | Corpus,
    out: str | Path,
    settings: FitSettings | None = None,
    encoder: Model | None = None,
    decoder: Model | None = None,
    features_from: str | Path | None = None,
    name_styles: bool = True,
) -> Result:
    """Find the styles in a corpus of `question` and `text`. `model` names them, and is the encoder and the decoder
    unless those are given. `features_from` is an earlier fit whose frozen features are reused where they match."""
    require_extra("train", "torch", "accelerate", "peft")
    settings, encoder, decoder = settings or FitSettings(), encoder or model, decoder or model
    corpus = corpus if isinstance(corpus, Corpus) else Corpus.read(corpus, settings)
    known = RunFolder.open(features_from, "corpus fit").rows("features") if features_from else None
    _check_trainable(settings, encoder, decoder)
    recorded = {
        **model.identity,
        **asdict(settings),
        "encoder": encoder.identity,
        "decoder": decoder.identity,
        "corpus": corpus.traces.fingerprint,
    }
    with RunFolder.start(out, "corpus fit", recorded) as run:
        frozen = _Features(run, corpus.traces, Encoder(encoder, settings.encoder_tokens, known))
        started = run.fill("start", ["start"], lambda _: _start(corpus, frozen, settings), batch_size=1)
        record = started.records(["start"])[0]
        arrays = {name: started.array(name, ["start"])[0] for name in record["arrays"]}
        encoder.release()
        history = _train(run, corpus, frozen, arrays, record["marks"], decoder, settings)

        final = frozen
        if settings.encoder_lora_rank:
            choice = (encoder.identity["backend"], encoder.identity["dtype"], encoder.trust_remote_code)
            trained = load_model(run.path / TRAINED_ENCODER, *choice)
            final = _Features(run, corpus.traces, Encoder(trained, settings.encoder_tokens))
            trained.release()
        inputs = final.project(arrays, record["marks"])
        fitted = Fitted(corpus, arrays, inputs, final.counts, frozen.pooled, record["choice"], history, settings)
        try:  # on another processor a second fit would round differently, and later runs know a fit by its mixture
            finished = load_corpus_styles(run.path).arrays
            arrays |= {f"mixture_{part}": finished[f"mixture_{part}"] for part in MIXTURE_PARTS}
        except StylescopeError:
            _fit_mixture(fitted, record["count"])

        summary, tables = describe(run, fitted, model, name_styles)
        saved = {
            "model": None if settings.encoder_lora_rank else encoder.name,
            "revision": final.encoder.model.identity["revision"],
            "tokens": settings.encoder_tokens,
        }
        names = [style["name"] for style in summary["styles"]]
        styles = CorpusStyles(run.path, names, record["marks"], arrays, saved)
        return save_result(run.path, summary, tables, styles.files())


class _Features:
    """What the encoder makes of every trace: computed once, and read back from the run's parts."""

    def __init__(self, run: RunFolder, traces: Traces, encoder: Encoder) -> None:
        self.traces, self.encoder = traces, encoder
        self.keys = [encoder.key(row["text"]) for row in traces]
        index = {key: number for number, key in enumerate(self.keys)}

        def read(keys: list[str]) -> Batch:
            return encoder.read(traces.texts(index[key] for key in keys))

        self.rows: Rows = run.fill("features", self.keys, read, batch_size=128, unit="traces")
        self.counts = np.array(self.rows.records(self.keys))

    def pooled(self, indices: Any) -> np.ndarray:
        return self.rows.array("pooled", [self.keys[index] for index in indices])

    def counted(self, indices: Any, ngrams: list[str]) -> np.ndarray:
        return counted_features(self.traces.texts(indices), self.counts[indices], ngrams)

    def project(self, projection: features.Arrays, ngrams: list[str]) -> np.ndarray:
        """[traces, components], on disk."""
        with tempfile.TemporaryFile() as file:
            for chunk in chunks(range(len(self.keys)), CHUNK):
                file.write(project(projection, self.pooled(chunk), self.counted(chunk, ngrams)).tobytes())
            file.flush()
            return np.memmap(file, np.float32, "r", shape=(len(self.keys), len(projection["centre"])))


def _check_trainable(settings: FitSettings, encoder: Model, decoder: Model) -> None:
    if settings.reconstruct_tokens + 8 > decoder.context_length:
        raise StylescopeError(f"{decoder.name} has a context of {decoder.context_length:,}; reconstruct fewer tokens")
    trained = {"--decoder": decoder} | ({"--encoder": encoder} if settings.encoder_lora_rank else {})
    for option, model in trained.items():
        if model.architecture.quantisation:
            raise StylescopeError(f"{model.name} is quantised and cannot be trained; give {option} an unquantised one")


def _start(corpus: Corpus, frozen: _Features, settings: FitSettings) -> Batch:
    sample, questions = corpus.training, corpus.traces.questions[corpus.training]
    ngrams = features.common_ngrams(corpus.traces.texts(sample))
    pooled, counted = frozen.pooled(sample), frozen.counted(sample, ngrams)
    projection = features.fit_projection(pooled, counted)
    x = project(projection, pooled, counted)
    count, choice = (settings.styles, []) if settings.styles else start.choose_count(x, questions, settings.seed)
    if settings.random_start:
        heads = start.random_heads(x.shape[1], settings.seed)
    else:
        heads = start.informed_heads(x, questions, count, settings.seed)
    arrays = {name: array.astype(np.float32)[None] for name, array in (projection | heads).items()}
    return [{"marks": ngrams, "count": count, "choice": choice, "arrays": list(arrays)}], arrays


def _train(
    run: RunFolder,
    corpus: Corpus,
    frozen: _Features,
    arrays: dict[str, np.ndarray],
    ngrams: list[str],
    decoder: Model,
    settings: FitSettings,
) -> list[dict[str, float]]:
    """Train the heads in `arrays`, and save the encoder if it was trained too; returns each step's losses."""

    def load(model: Model, rank: int, blocks: int | None = None) -> Any:
        return training.with_lora(training.load_language_model(model, model.identity["dtype"]), rank, blocks)

    def tokeniser(encode: Callable[[list[str]], list[list[int]]]) -> autoencoder.Tokenise:
        return lambda indices: encode(corpus.traces.texts(indices))

    torch.manual_seed(settings.seed)
    encoder = frozen.encoder.model
    heads = {name: array for name, array in arrays.items() if name.startswith(("content_", "style_"))}
    inputs: Any
    if settings.encoder_lora_rank:
        projection = {name: array for name, array in arrays.items() if name not in heads}
        live = load(encoder, settings.encoder_lora_rank, max(frozen.encoder.blocks) + 1)
        inputs = autoencoder.LiveInputs(
            live,
            frozen.encoder,
            projection,
            tokeniser(frozen.encoder.tokens),
            lambda indices: frozen.counted(indices, ngrams),
        )
    else:
        inputs = autoencoder.FrozenInputs(frozen.project(arrays, ngrams))
    writer = None
    if settings.steps and settings.loss_weights["reconstruction"]:
        language_model = load(decoder, settings.decoder_lora_rank)
        writer = autoencoder.Decoder(
            language_model, features.opening(decoder), tokeniser(decoder.chat.encode), settings.reconstruct_tokens
        )
    objective = autoencoder.Autoencoder(heads, inputs, writer, corpus.answers, settings)
    history = training.optimise(objective, run.path / "parts" / "checkpoint", settings.steps, settings.learning_rate)
    arrays |= {name: weight.detach().cpu().numpy() for name, weight in objective.heads.items()}
    if settings.encoder_lora_rank:
        if launch.is_main():
            training.save_language_model(live, encoder.chat.tokenizer, run.path / TRAINED_ENCODER)
        launch.barrier()
    return history


def _fit_mixture(fitted: Fitted, count: int) -> None:
    """Add diagonal Gaussians on unit-length style vectors, shortest traces first. One with no trace is dropped."""
    training = fitted.corpus.training
    mixture = GaussianMixture(
        count, covariance_type="diag", reg_covar=1e-3, n_init=4, random_state=fitted.settings.seed
    )
    mixture.fit(unit(fitted.code("style", training).astype(float)))
    names = [f"mixture_{part}" for part in MIXTURE_PARTS]
    for name, part in zip(names, (mixture.weights_, mixture.means_, mixture.covariances_), strict=True):
        fitted.arrays[name] = part.astype(np.float32)
    members = fitted.styles() - 1
    order = sorted(np.unique(members[training]), key=lambda member: fitted.lengths[members == member].mean())
    fitted.arrays |= {name: fitted.arrays[name][order] for name in names}
