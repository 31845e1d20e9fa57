"""From a hub name or a folder to a `Model`. Whatever can be refused is refused before the weights are fetched."""

import os
import platform
import sys
from importlib import import_module
from pathlib import Path

lazy from transformers import AutoTokenizer

from stylescope.engine import adapter, hub
from stylescope.engine.adapter import Adapter
from stylescope.engine.architecture import Architecture
from stylescope.engine.backend import Backend
from stylescope.engine.chat import Chat
from stylescope.engine.files import WEIGHT_PATTERNS, Weights
from stylescope.engine.model import Model
from stylescope.errors import StylescopeError, require_extra
from stylescope.store import read_json

_SMALL_FILES = ["*.json", "*.jinja", "*.txt", "tokenizer.model"]
_TOKENIZER_FILES = ("tokenizer.json", "tokenizer.model", "vocab.json", "tiktoken.model")
_WORKING_ROOM = 10**9  # bytes beside the weights, for caches and logits
_MLX_READS = ("mlx", "mxfp4", "mxfp8", "awq", "gptq", "bitnet", "compressed-tensors", "modelopt")


def load_model(name: str | Path, backend: str = "auto", dtype: str = "auto", trust_remote_code: bool = False) -> Model:
    """Load a chat model, or a LoRA adapter with its base model, from the Hugging Face hub or a folder.

    `backend="auto"` is MLX on Apple Silicon, else PyTorch. `dtype="auto"` is bfloat16 where the hardware is fast at
    it, else float32. The model's own Python code runs only with `trust_remote_code`.
    """
    backend = _backend_name(backend, dtype)
    os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")  # such as that PyTorch is absent
    local = Path(name).expanduser()
    name = base = str(local.resolve()) if local.is_dir() else str(name)
    small_files = _SMALL_FILES + ["*.py"] * trust_remote_code
    named = folder = hub.fetch(name, small_files)
    tuning = Adapter.find(name, hub.fetch(name, adapter.FILES)) if (named / adapter.CONFIG).exists() else None
    if tuning:
        if any(hub.size(name, named, pattern) for pattern in WEIGHT_PATTERNS):
            raise StylescopeError(
                f"{name} holds both full weights and an adapter, which may be merged into them already; "
                "move the adapter's files to a folder of their own, and name the folder that you mean"
            )
        tuning.check()
        folder = hub.fetch(base := tuning.base, small_files, f"{tuning.base}, the base model of {name},")
    if not (folder / "config.json").exists():
        raise StylescopeError(f"{base} has no config.json; name a transformers or MLX model (not a GGUF one)")

    architecture = Architecture.read(base, folder, trust_remote_code)
    _check_quantisation(base, architecture.quantisation, backend)
    has_tokenizer = any((named / file).exists() for file in _TOKENIZER_FILES)
    chat = _load_chat(name, named if has_tokenizer else folder, folder, architecture, trust_remote_code)
    device: Backend = import_module(f"stylescope.engine.{backend}").Backend(architecture, dtype)
    weights = Weights.find(base, _fetch_weights(base, folder, device), tuning)
    return Model(name, weights, None if local.is_dir() else named.name, device, chat, trust_remote_code)


def _backend_name(backend: str, dtype: str) -> str:
    if backend not in ("auto", "mlx", "torch") or dtype not in ("auto", "float32", "bfloat16"):
        raise StylescopeError("backend must be auto, mlx or torch, and dtype auto, float32 or bfloat16")
    if backend == "auto":
        backend = "mlx" if (sys.platform, platform.machine()) == ("darwin", "arm64") else "torch"
    if backend == "mlx":
        require_extra("mlx", "mlx", "mlx_lm")
    else:
        require_extra("train", "torch")
    return backend


def _check_quantisation(name: str, method: str | None, backend: str) -> None:
    if method in _MLX_READS and backend != "mlx" and method != "mxfp4":
        raise StylescopeError(f"{name} is quantised ({method}), which needs --backend mlx; or use the original model")
    if method and method not in _MLX_READS:
        raise StylescopeError(
            f"{name} is quantised with {method}, which neither backend reads; "
            "use the original model, or a copy of that made by mlx_lm.convert -q"
        )


def _load_chat(name: str, folder: Path, base: Path, architecture: Architecture, trust_remote_code: bool) -> Chat:
    cure = "copy the tokenizer's files from the model that it was made from"
    if not any((folder / file).exists() for file in _TOKENIZER_FILES):
        raise StylescopeError(f"{name} has no tokenizer; {cure}")
    try:
        tokenizer = AutoTokenizer.from_pretrained(
            folder, config=architecture.config, trust_remote_code=trust_remote_code
        )
    except Exception as error:  # the tokenizers library raises plain Exception
        raise StylescopeError.caused_by(error, f"the tokenizer of {name} cannot be read; {cure}") from error
    if not tokenizer.chat_template and (file := folder / "chat_template.json").exists():  # where processors keep it
        tokenizer.chat_template = read_json(file).get("chat_template")
    if not tokenizer.chat_template:
        raise StylescopeError(f"{name} has no chat template; use its instruct or chat version")

    configs = [architecture.saved, architecture.saved.get("text_config") or {}]
    configs += [read_json(file)] if (file := base / "generation_config.json").exists() else []
    listed = [config.get("eos_token_id") for config in configs]
    stops = [token for one in listed for token in ([one] if isinstance(one, int) else one or [])]
    chat = Chat(tokenizer, stops, architecture.context_length)
    if max(tokenizer.vocab_size - 1, chat.end_of_turn or 0, *chat.prompts(["Hi"])[0]) >= architecture.vocab_size:
        raise StylescopeError(f"the tokenizer of {name} has tokens that its weights lack; {cure}")
    return chat


def _fetch_weights(name: str, folder: Path, device: Backend) -> Path:
    # Older models, DeepSeek-7B among them, have only PyTorch's format.
    pattern = next((pattern for pattern in WEIGHT_PATTERNS if hub.size(name, folder, pattern)), WEIGHT_PATTERNS[0])
    if device.name == "mlx" and pattern != WEIGHT_PATTERNS[0]:
        raise StylescopeError(f"{name} has no weights in safetensors format; use a copy that has, or --backend torch")
    size = device.weight_bytes(hub.size(name, folder, pattern))
    if size + _WORKING_ROOM > device.memory:
        raise StylescopeError(
            f"{name} needs about {(size + _WORKING_ROOM) / 1e9:.1f} GB in {device.dtype_name} and this machine offers "
            f"{device.memory / 1e9:.1f} GB; use a smaller model, or a 4-bit one on MLX"
        )
    hub.announce(name, folder, pattern)
    return hub.fetch(name, [pattern])
