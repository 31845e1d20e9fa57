"""Load a model's weights, and self-check them unless this machine remembers the outcome."""

import json
import platform
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from stylescope.engine.backend import Backend
from stylescope.engine.chat import Chat
from stylescope.engine.check import Outcome, self_check
from stylescope.engine.files import Weights
from stylescope.engine.speedups import Speedups
from stylescope.errors import StylescopeError
from stylescope.store import checksum, content_key, write_json


def checked_load(
    name: str,
    backend: Backend,
    weights: Weights,
    chat: Chat,
    identity: dict[str, Any],
    trust_remote_code: bool,
    check_again: bool,
) -> Outcome:
    def load() -> None:
        if backend.network is not None:
            backend.release()
        try:
            backend.load(weights, trust_remote_code)
        except Exception as error:  # the loaders raise many kinds, for damaged files above all
            raise StylescopeError.caused_by(error, f"{name} could not be loaded on {backend.name}") from error

    load()
    path = _outcome_path(backend, identity)
    if not check_again and (outcome := _remembered(path)):
        if outcome.speedups.kernels:
            backend.use_kernels()
        return outcome
    try:
        with backend.running():
            outcome = self_check(backend, chat, load)
    except MemoryError:
        raise StylescopeError(f"{name} ran out of memory in its self-check; use a smaller model") from None
    except Exception as error:  # an unknown family can fail in any way
        message = f"{name}, a {backend.architecture.model_type} model, cannot be read on {backend.name}"
        raise StylescopeError.caused_by(error, f"{message}; try the other --backend, or another model") from error
    with suppress(OSError):  # with no cache to write to, the check runs each time
        write_json(path, asdict(outcome))
    return outcome


def _outcome_path(backend: Backend, identity: dict[str, Any]) -> Path:
    """Named for all that can change an outcome: the model, the device, the libraries and the engine's own code."""
    model = [identity[name] for name in ("revision", "template", "backend", "dtype")]
    versions = [version(package) for package in ("transformers", *backend.packages)]
    code = [checksum(file) for file in sorted(Path(__file__).parent.rglob("*.py"))]
    key = content_key(model, backend.device_name, platform.platform(), versions, code)
    return user_cache_path("stylescope") / "checks" / f"{key}.json"


def _remembered(path: Path) -> Outcome | None:
    try:
        saved = json.loads(path.read_bytes())
        return Outcome(**saved | {"speedups": Speedups.from_saved(saved["speedups"])})
    except OSError, ValueError, KeyError, TypeError:
        return None
