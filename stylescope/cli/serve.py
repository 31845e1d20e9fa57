from contextlib import suppress
from pathlib import Path

import click

from stylescope.cli import options
from stylescope.cli.output import say
from stylescope.errors import require_extra
lazy from stylescope.serve.app import address, listen, serving
lazy from stylescope.serve.shelf import Shelf
lazy from stylescope.serve.worker import Worker
lazy from stylescope.sliders.slider import load_slider


@options.command()
@click.option("--slider", "files", type=options.FILE, multiple=True, help="A slider to offer. Repeat for more.")
@click.option("--port", type=click.IntRange(0, 65535), default=8765, help="0 takes any free one.")
@click.option("--host", default="127.0.0.1", help="Any address but this machine's own needs --key.")
@click.option("--key", envvar="STYLESCOPE_KEY", show_envvar=True, help="The API key that clients must send.")
@click.option("--folder", type=options.FOLDER, help="Where new sliders are kept.  [default: your user data folder]")
@options.model(default=None, help=f"Hub name or folder.  [default: the first slider's, or {options.DEFAULT_MODEL}]")
def serve(
    files: tuple[Path, ...], port: int, host: str, key: str | None, folder: Path | None, model: options.ModelChoice
) -> None:
    """Play with sliders in a browser, and use them from any chat app.

    It serves a playground and an OpenAI-compatible API until you press Ctrl-C.

    \b
    Example:
      stylescope serve --slider pirate.safetensors
    """
    require_extra("serve", "starlette", "uvicorn", "pydantic")
    with listen(host, port, key) as listener, suppress(KeyboardInterrupt):
        loaded = model.load_for(load_slider(files[0]).model, files[0]) if files else model.load()
        shelf = Shelf(loaded, files, folder)
        for reason in shelf.skipped:
            say(f"Note: {reason}", err=True)
        worker, url = Worker(loaded), address(listener)
        with serving(worker, shelf, listener, key):
            say(f"Playground: {url}\nAPI for chat apps: {url}/v1\nNew sliders go to {shelf.folder}\nCtrl-C stops it.")
            worker.run()
