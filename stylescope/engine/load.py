"""From a hub name or a folder to a `Model`. Whatever can be refused is refused before the weights are fetched."""

import hashlib
import logging
import os
import platform
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from huggingface_hub import errors, snapshot_download
from tqdm import tqdm

from stylescope.engine.architecture import Architecture
from stylescope.engine.backend import ITEMSIZE, Backend
from stylescope.engine.chat import Chat
from stylescope.engine.model import Model
from stylescope.errors import StylescopeError, require_extra

_SMALL_FILES = ["*.json", "*.jinja", "*.txt", "tokenizer.model"]


class _DownloadBar(tqdm):
    """Stays hidden when the files are already here."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options | {"delay": 2})

    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        return self.format_dict["elapsed"] >= self.delay and super().display(msg, pos)


def load_model(name: str | Path, backend: str = "auto", dtype: str = "auto", trust_remote_code: bool = False) -> Model:
    """Load a Gemma, Qwen or Llama chat model from the Hugging Face hub or a folder.

    `backend="auto"` is MLX on Apple Silicon, else PyTorch on CUDA or the CPU. `dtype="auto"` is bfloat16 where the
    hardware is fast at it, else float32. The model's own Python code runs only with `trust_remote_code`.
    """
    if backend not in ("auto", "mlx", "torch") or dtype not in ("auto", "float32", "bfloat16"):
        raise StylescopeError("backend must be auto, mlx or torch, and dtype auto, float32 or bfloat16")
    if backend == "auto":
        backend = "mlx" if (sys.platform, platform.machine()) == ("darwin", "arm64") else "torch"
    if backend == "mlx":
        require_extra("mlx", "mlx", "mlx_lm")
    else:
        require_extra("train", "torch")
    os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")  # such as that PyTorch is absent

    local = Path(name).expanduser()
    name = str(local.resolve()) if local.is_dir() else str(name)
    folder = _fetch(name, _SMALL_FILES + ["*.py"] * trust_remote_code)
    if not (folder / "config.json").exists():
        raise StylescopeError(f"{name} has no config.json; name a transformers or MLX model (not a GGUF one)")
    architecture = Architecture.read(name, folder)
    if backend == "torch" and architecture.quantised_bits:
        raise StylescopeError(f"{name} is quantised, which needs --backend mlx; or use the unquantised model")
    chat = Chat.load(folder, trust_remote_code, name)
    device: Backend = import_module(f"stylescope.engine.{backend}").Backend(architecture, dtype)
    size = architecture.weight_bytes(ITEMSIZE[device.dtype_name])
    if size > device.memory:
        raise StylescopeError(
            f"{name} needs about {size / 1e9:.0f} GB in {device.dtype_name} and this machine offers "
            f"{device.memory / 1e9:.0f} GB; use a smaller model, or a 4-bit one on MLX"
        )
    folder = model_folder(name, safetensors_only=backend == "mlx")
    # A hub commit moves with every edit to the model card, so runs are tied to the weights, and only note the commit.
    source = {"revision": _fingerprint(folder), "commit": None if local.is_dir() else folder.name}
    return Model(name, folder, source, device, chat, trust_remote_code)


def model_folder(name: str | Path, safetensors_only: bool = False) -> Path:
    """The folder with a model's weights, downloaded if need be."""
    folder = _fetch(str(name), [*_SMALL_FILES, "model*.safetensors"])
    if not _weight_files(folder) and not safetensors_only:  # older models, DeepSeek-7B among them
        folder = _fetch(str(name), ["pytorch_model*.bin"])
    if not any(file.suffix == ".safetensors" or not safetensors_only for file in _weight_files(folder)):
        raise StylescopeError(f"{name} has no weights in safetensors format; use a copy that has")
    return folder


def _weight_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("model*.safetensors")) or sorted(folder.glob("pytorch_model*.bin"))


def _fetch(name: str, patterns: list[str]) -> Path:
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        return Path(snapshot_download(name, allow_patterns=patterns, tqdm_class=_DownloadBar))
    except errors.GatedRepoError:
        problem = f"is gated; accept its licence at https://huggingface.co/{name}, then run: hf auth login"
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        problem = "is neither a folder nor a model on the hub; check the spelling, or for a private one: hf auth login"
    except (errors.LocalEntryNotFoundError, errors.HfHubHTTPError):
        problem = "is not on this machine and the hub did not serve it; check the name and the network"
    raise StylescopeError(f"{name} {problem}")


def _fingerprint(folder: Path) -> str:
    """Tells a model's weights from retrained ones by 2,048 samples of each file; reading all would take seconds."""
    digest = hashlib.sha256()
    for path in [folder / "config.json", *_weight_files(folder)]:
        size = path.stat().st_size
        with path.open("rb", buffering=0) as file:
            for offset in range(0, size, max(size // 2048, 1024)):
                file.seek(offset)
                digest.update(file.read(1024))
    return digest.hexdigest()[:24]
