"""Options that several commands share."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from stylescope.engine.model import Model

DEFAULT_MODEL = "Qwen/Qwen2.5-1.5B-Instruct"
DEMO_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

out = click.option("--out", type=FOLDER, required=True, help="Run folder; the same command resumes it.")
seed = click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="Random seed.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def max_new_tokens(default: int = 128, least: int = 0) -> Callable:
    return click.option("--max-new-tokens", type=click.IntRange(least), default=default, help="Longest reply.")


@dataclass(frozen=True)
class ModelChoice:
    """The model options, not yet loaded, so that a command can check its files first."""

    name: str | None
    backend: str
    dtype: str
    trust_remote_code: bool

    def load(self, name: str | None = None) -> "Model":
        from stylescope.engine.load import load_model

        return load_model(name or self.name or DEFAULT_MODEL, self.backend, self.dtype, self.trust_remote_code)


def model(default: str | None = DEFAULT_MODEL, help: str = "Hub name or folder.") -> Callable:
    """Add --model, --backend, --dtype and --trust-remote-code; the command gets them as `model: ModelChoice`."""

    def decorate(command: Callable) -> Callable:
        @click.option("--model", default=default, metavar="NAME_OR_FOLDER", help=help)
        @click.option("--backend", type=click.Choice(["auto", "mlx", "torch"]), default="auto")
        @click.option("--dtype", type=click.Choice(["auto", "float32", "bfloat16"]), default="auto")
        @click.option("--trust-remote-code", is_flag=True, help="Let the model's own Python code run.")
        @functools.wraps(command)
        def with_model(model: str | None, backend: str, dtype: str, trust_remote_code: bool, **options: Any) -> Any:
            return command(model=ModelChoice(model, backend, dtype, trust_remote_code), **options)

        return with_model

    return decorate
