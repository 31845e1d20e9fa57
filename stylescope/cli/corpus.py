import os
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from typing import Any

import click

from stylescope.cli import options
from stylescope.cli.options import ModelChoice
from stylescope.cli.output import finish, say_findings
from stylescope.corpus.settings import ARMS, LOSS_WEIGHTS, FitSettings, TrainSettings
from stylescope.errors import require_extra
lazy from stylescope.corpus import evaluation
lazy from stylescope.corpus.assigning import assign_styles
lazy from stylescope.corpus.finetuning import TrainingSet, finetune
lazy from stylescope.corpus.fitted import Corpus
lazy from stylescope.corpus.fitting import fit_styles
lazy from stylescope.corpus.styles import CorpusStyles, load_corpus_styles
lazy from stylescope.corpus.weighting import write_weights


def _setting(settings: type, name: str, help: str, **details: Any) -> Callable:
    """An option for a field of a settings class, which holds its default and checks its value."""
    return click.option(f"--{name}", default=getattr(settings, name.replace("-", "_")), help=help, **details)


def _loss_weights(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, float]:
    try:
        return {name: float(weight) for name, weight in options.assignments(pairs).items()}
    except ValueError:
        raise click.BadParameter("write NAME=WEIGHT, such as diversity=0") from None


_paths = click.argument("paths", metavar="FILE...", type=options.TEXTS, nargs=-1, required=True)
_column = options.column(help="The column that holds the traces, or question=NAME for another.")
_fit_folder = click.argument("fitted", metavar="FIT_DIR", type=options.FOLDER)
_fit_encoder = options.model(None, "The fit's encoder, if it has moved.")


@click.group()
def corpus() -> None:
    """Find the styles in a corpus, and train a model on them.

    \b
    Example:
      stylescope corpus fit traces.jsonl --out fitted
      stylescope corpus weights fitted traces.jsonl --out data
      stylescope corpus train data --out tuned
      stylescope corpus eval questions.jsonl tuned --out scores
    """


corpus.command_class = options.Command


@corpus.command()
@_paths
@_column
@options.out
@options.model(help="Names the styles, and is the encoder and the decoder unless those are given.")
@_setting(FitSettings, "styles", "How many styles; chosen on held-out questions if not given.", type=int)
@_setting(FitSettings, "label-column", "A teacher or label column to score the styles against.", metavar="NAME")
@click.option("--features-from", type=options.FOLDER, help="An earlier fit whose frozen features are reused.")
@click.option("--encoder", metavar="NAME_OR_FOLDER", help="The model that reads traces.")
@click.option("--decoder", metavar="NAME_OR_FOLDER", help="The model that reconstructs them.")
@_setting(FitSettings, "encoder-lora-rank", "0 keeps the encoder frozen.")
@_setting(FitSettings, "decoder-lora-rank", "0 keeps the decoder frozen.")
@_setting(FitSettings, "encoder-tokens", "Tokens of a trace that the encoder reads.")
@_setting(FitSettings, "reconstruct-tokens", "Tokens of a trace that are reconstructed.")
@_setting(FitSettings, "reconstruct-traces", "Traces reconstructed in a step.")
@_setting(FitSettings, "pairs", "Pairs of traces in a step.")
@_setting(FitSettings, "steps", "Training steps.")
@_setting(FitSettings, "learning-rate", "Peak learning rate.")
@_setting(FitSettings, "random-start", "Start the heads at random, as the paper does.", is_flag=True)
@click.option(
    "--loss",
    "losses",
    multiple=True,
    callback=_loss_weights,
    metavar="NAME=WEIGHT",
    help=f"Reweight a loss: {', '.join(LOSS_WEIGHTS)}.",
)
@options.seed
def fit(
    paths: tuple[str, ...],
    column: dict[str, str],
    out: Path,
    model: ModelChoice,
    features_from: Path | None,
    encoder: str | None,
    decoder: str | None,
    **chosen: Any,
) -> None:
    """Find the styles among several answers to each question.

    FILE has the columns question and text, or holds chats.

    \b
    Example:
      stylescope corpus fit traces.jsonl --label-column teacher --out fitted
    """
    require_extra("train", "torch", "accelerate", "peft")
    settings = FitSettings(**chosen)
    traces = Corpus.read(options.files(paths, column), settings)
    others = [model.load(name) if name else None for name in (encoder, decoder)]
    finish(fit_styles(model.load(), traces, out, settings, others[0], others[1], features_from))


@corpus.command()
@_fit_folder
@_paths
@options.column(help="The column that holds the traces.")
@options.out
@_fit_encoder
def assign(fitted: Path, paths: tuple[str, ...], column: dict[str, str], out: Path, model: ModelChoice) -> None:
    """Label new traces, each by itself.

    FILE has a text column, chats or one text a line, or is a folder of documents.

    \b
    Example:
      stylescope corpus assign fitted new.jsonl --out labelled
    """
    result = assign_styles(_open_fit(fitted, model), options.files(paths, column), out)
    say_findings(result, f"\nLabels: {out / 'assigned.csv'}")


@corpus.command()
@_fit_folder
@_paths
@_column
@options.out
@_fit_encoder
@options.seed
def weights(
    fitted: Path, paths: tuple[str, ...], column: dict[str, str], out: Path, model: ModelChoice, seed: int
) -> None:
    """Write a training set in which rare styles count for more.

    FILE has the columns question and text, or holds chats. The folder serves
    both "corpus train" and mlx_lm.lora --data.

    \b
    Example:
      stylescope corpus weights fitted traces.jsonl --out data
    """
    result = write_weights(_open_fit(fitted, model), options.files(paths, column), out, seed)
    say_findings(result, f"\nTraining set: {out}")


@corpus.command()
@click.argument("paths", metavar="DATA...", type=options.TEXTS, nargs=-1, required=True)
@_column
@options.out
@options.model()
@_setting(TrainSettings, "arm", "Labels and weights, or one of the controls.", type=click.Choice(list(ARMS)))
@_setting(TrainSettings, "lora-rank", "0 trains every weight.")
@_setting(TrainSettings, "epochs", "Passes over the traces.")
@_setting(TrainSettings, "batch-size", "Traces in a step, over all processes.")
@_setting(TrainSettings, "micro-batch-size", "Traces in memory at a time; does not change the result.")
@_setting(TrainSettings, "learning-rate", "Peak rate: 5e-4 with LoRA and 2e-5 without, if not given.", type=float)
@_setting(TrainSettings, "max-tokens", "Longer examples are counted and left out.")
@_setting(TrainSettings, "reply-tokens", "Train on only the first N tokens of each reply.", type=int, metavar="N")
@options.seed
def train(paths: tuple[str, ...], column: dict[str, str], out: Path, model: ModelChoice, **chosen: Any) -> None:
    """Fine-tune a model that can be asked for each style.

    DATA is the folder that "corpus weights" wrote, or a file with the columns question, text, style and weight.

    \b
    Example:
      stylescope corpus train data --arm weighted --out tuned
    """
    require_extra("train", "torch", "accelerate", "peft")
    settings = TrainSettings(**chosen)
    traces = TrainingSet(paths[0] if len(paths) == 1 and not column else options.files(paths, column))
    result = finetune(model.load(), traces, out, settings)
    say_findings(result, f"\nModel: {out}")


@corpus.command("eval")
@click.argument("paths", metavar="FILE... [ARM]...", nargs=-1, required=True)
@options.column(help="Your name for a column: question=NAME or answer=NAME.")
@options.out
@options.model(None, "One more model to compare, such as the one before fine-tuning.")
@click.option("--samples", type=int, help="Replies to a question from each arm; at least 16 if not given.")
@click.option("--limit", type=click.IntRange(1), help="Use only the first N usable questions.")
@options.max_new_tokens(512, least=1)
@click.option("--temperature", type=click.FloatRange(0, 100), default=0.6, help="Sampling temperature.")
@click.option("--top-p", type=click.FloatRange(0, 1, min_open=True), default=0.95, help="Nucleus size.")
@options.seed
def evaluate(paths: tuple[str, ...], column: dict[str, str], out: Path, model: ModelChoice, **chosen: Any) -> None:
    """Compare fine-tuned arms: Pass@k, and whether styles come as asked.

    FILE has the columns question (or problem) and answer. An ARM is a folder that "corpus train" wrote.

    \b
    Example:
      stylescope corpus eval questions.jsonl tuned vanilla --out scores
    """
    require_extra("train", "math_verify")
    # An arm is a folder or a name on the hub, so the files end where those begin.
    files = [paths[0], *takewhile(os.path.isfile, paths[1:])]
    arms = paths[len(files) :]
    questions = evaluation.read_questions(options.files(files, column))
    models = [model.load(name) for name in (*arms, model.name) if name]
    finish(evaluation.evaluate(models, questions, out, **chosen))


def _open_fit(folder: Path, model: ModelChoice) -> CorpusStyles:
    moved = model.load() if model.name else None
    return load_corpus_styles(folder, moved, model.backend, model.dtype, model.trust_remote_code)
