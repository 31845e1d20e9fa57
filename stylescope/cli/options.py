"""Options that several commands share."""

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from stylescope.errors import StylescopeError
lazy from stylescope.engine.load import load_model
lazy from stylescope.engine.model import Model
lazy from stylescope.inputs import Files

DEFAULT_MODEL = "Qwen/Qwen2.5-1.5B-Instruct"
DEMO_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
TEXTS = click.Path(exists=True, allow_dash=True)  # a file, a folder of documents, or "-"
FOLDER = click.Path(file_okay=False, path_type=Path)
PLACES = click.Choice(["before", "after", "system"])
_NAMES_A_COLUMN = (
    "text=",
    "question=",
    "answer=",
    "id=",
    "category=",
    "cluster=",
    "opposite=",
    "promise=",
    "style=",
    "weight=",
)

out = click.option("--out", type=FOLDER, required=True, help="Run folder; the same command resumes it.")
seed = click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="Random seed.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def column(name: str = "--column", help: str = "The column that holds the texts, or id=NAME for another.") -> Callable:
    """The command gets a dict, from our name for a column to the user's."""

    def pairs(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
        return assignments([value if value.startswith(_NAMES_A_COLUMN) else f"text={value}" for value in values])

    return click.option(name, metavar="NAME", multiple=True, callback=pairs, help=help)


def assignments(values: Sequence[str]) -> dict[str, str]:
    """Options of the form NAME=VALUE."""
    found = {name: value for name, _, value in (each.partition("=") for each in values)}
    if len(found) < len(values):
        [(name, _)] = Counter(each.partition("=")[0] for each in values).most_common(1)
        raise click.BadParameter(f"it sets {name} more than once; set it once")
    return found


def files(paths: Sequence[str], columns: dict[str, str], whole: bool = False) -> Files:
    return Files(paths, columns, whole)


def files_if_given(paths: Sequence[str], columns: dict[str, str], option: str) -> Files | None:
    if columns and not paths:
        raise StylescopeError(f"a column is named for {option}, which is not given; see --help for each file's option")
    return files(paths, columns) if paths else None


def tasks(function: Callable) -> Callable:
    """Add --tasks and its --column."""
    described = "Tasks or chats: text, and optionally id, category. Repeat for more files.  [default: built in]"
    function = column(help="The column of --tasks that holds the texts, or category=NAME for another.")(function)
    return click.option("--tasks", type=TEXTS, multiple=True, help=described)(function)


def max_new_tokens(default: int = 128, least: int = 0, help: str = "Longest reply.") -> Callable:
    return click.option("--max-new-tokens", type=click.IntRange(least), default=default, help=help)


def verdicts(function: Callable) -> Callable:
    """Add what `sweep` and `compare` share: --max-new-tokens, --place, and --metric as the dict `metrics`."""

    def metrics(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
        if not all(value.partition("=")[2] for value in values):
            raise click.BadParameter("write NAME=REGEX, such as 'sorry=(?i)sorry'")
        return assignments(values)

    counted = "Also count this regular expression in each reply. Repeat for more."
    function = click.option("--metric", "metrics", metavar="NAME=REGEX", multiple=True, callback=metrics, help=counted)(
        function
    )
    where = "Where the wording goes: before the task, after it, or in the system turn."
    function = click.option("--place", type=PLACES, default="before", help=where)(function)
    kept = (
        "Tokens of a reply that are kept and measured; its length is followed further. 0 judges the first token only."
    )
    return max_new_tokens(help=kept)(function)


class Command(click.Command):
    """Refuses a repeated option that takes one value, where click would keep the last."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        for option, count in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            if count > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag):
                raise StylescopeError(f"{option.opts[0]} is given {count} times, and takes one value; give it once")
        return super().parse_args(ctx, args)


command = functools.partial(click.command, cls=Command)


@dataclass(frozen=True)
class ModelChoice:
    """The model options, not yet loaded, so that a command can check its files first."""

    name: str | None
    backend: str
    dtype: str
    trust_remote_code: bool

    def load(self, name: str | None = None) -> Model:
        return load_model(name or self.name or DEFAULT_MODEL, self.backend, self.dtype, self.trust_remote_code)

    def load_for(self, own: str, owner: str | Path) -> Model:
        """The model given, or else a run's or a slider's own."""
        if not self.name and Path(own).is_absolute() and not Path(own).is_dir():
            raise StylescopeError(f"the model of {owner} is no longer in {own}; say where it is with --model")
        return self.load(self.name or own)


def model(default: str | None = DEFAULT_MODEL, help: str = "Hub name or folder.") -> Callable:
    """Add --model, --backend, --dtype and --trust-remote-code; the command gets them as `model: ModelChoice`."""

    def decorate(function: Callable) -> Callable:
        @click.option("--model", default=default, metavar="NAME_OR_FOLDER", help=help)
        @click.option("--backend", type=click.Choice(["auto", "mlx", "torch"]), default="auto")
        @click.option("--dtype", type=click.Choice(["auto", "float32", "bfloat16"]), default="auto")
        @click.option("--trust-remote-code", is_flag=True, help="Let the model's own Python code run.")
        @functools.wraps(function)
        def with_model(model: str | None, backend: str, dtype: str, trust_remote_code: bool, **options: Any) -> Any:
            return function(model=ModelChoice(model, backend, dtype, trust_remote_code), **options)

        return with_model

    return decorate
