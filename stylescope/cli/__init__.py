"""The command line: options and printing, no logic. Commands import their work when they run, so help is instant."""

from importlib import import_module
from typing import Any

import click
from safetensors import SafetensorError

from stylescope import __version__
from stylescope.errors import StylescopeError
from stylescope.text.printable import printable

COMMANDS = (
    "demo",
    "sweep",
    "compare",
    "audit",
    "measure",
    "axes",
    "slider",
    "steer",
    "export",
    "serve",
    "evaluate",
    "corpus",
    "report",
    "check",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(f"stylescope.cli.{cmd_name}"), cmd_name) if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (StylescopeError, OSError, SafetensorError) as error:  # the last is how a full disk can arrive
            raise click.ClickException(" ".join(printable(str(error)).split())) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__)
def main() -> None:
    """See what style is inside a language model.

    \b
    Example:
      stylescope compare "Keep it brief." "Be concise."
    """
