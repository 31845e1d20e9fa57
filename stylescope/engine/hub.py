"""A model's files, from a folder or the Hugging Face hub."""

import logging
import sys
from collections.abc import Sequence
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, errors, snapshot_download
from huggingface_hub.utils import httpx
from tqdm import tqdm

from stylescope import launch
from stylescope.errors import StylescopeError

_WORTH_SAYING = 50 * 10**6  # bytes


class _DownloadBar(tqdm):
    """Stays hidden when the files are already here."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options | {"delay": 2})

    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        return self.format_dict["elapsed"] >= self.delay and super().display(msg, pos)


def fetch(name: str, patterns: Sequence[str], called: str | None = None) -> Path:
    """The model's folder, with the files that match downloaded if need be."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        return Path(snapshot_download(name, allow_patterns=list(patterns), tqdm_class=_DownloadBar))
    except errors.GatedRepoError:
        problem = f"is gated; accept its licence at https://huggingface.co/{name}, then run: hf auth login"
    except errors.RepositoryNotFoundError, errors.HFValidationError:
        problem = "is neither a folder nor a model on the hub; check the spelling, or for a private one: hf auth login"
    except errors.LocalEntryNotFoundError, errors.HfHubHTTPError:
        problem = "is not on this machine and the hub did not serve it; check the name and the network"
    except httpx.TransportError, errors.XetDownloadError:
        problem = "could not be downloaded, since the connection dropped; run it again to go on"
    raise StylescopeError(f"{called or name} {problem}")


def size(name: str, folder: Path, pattern: str) -> int:
    """Of the model's files that match: those in its folder, or failing that those on the hub."""
    here = sum(file.stat().st_size for file in folder.glob(pattern))
    if here or Path(name).expanduser().is_dir():
        return here
    return sum(size for file, size in _listing(name).items() if fnmatch(file, pattern))


def announce(name: str, folder: Path, pattern: str) -> None:
    if not any(folder.glob(pattern)) and (missing := size(name, folder, pattern)) > _WORTH_SAYING and launch.is_main():
        print(f"Downloading {name} ({missing / 1e9:.1f} GB) from the Hugging Face hub, once.", file=sys.stderr)


@cache
def _listing(name: str) -> dict[str, int]:
    try:
        return {file.path: getattr(file, "size", 0) for file in HfApi().list_repo_tree(name)}
    except OSError, httpx.HTTPError:  # `fetch` will say why
        return {}
