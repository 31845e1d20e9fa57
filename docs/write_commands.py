"""Write commands.md from the command line's own help: `make docs`."""

from collections.abc import Iterator
from pathlib import Path

import click

from stylescope.cli import main


def sections(command: click.Command, name: str, parent: click.Context | None = None) -> Iterator[str]:
    context = click.Context(command, parent, name, terminal_width=110, **command.context_settings)
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from sections(command.get_command(context, child), child, context)


def reference() -> str:
    return "\n".join(["# Commands\n\nGenerated from `--help` by `make docs`.\n", *sections(main, "stylescope")])


if __name__ == "__main__":
    Path(__file__).with_name("commands.md").write_text(reference(), encoding="utf-8")
