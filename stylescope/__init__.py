"""See what style is inside a language model. Each name loads on first use, so the import is instant."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_MODULE_OF = {
    "StylescopeError": "errors",
    "load_model": "engine.load",
    "load_result": "results",
    "write_report": "report",
    "measure": "text.stylometrics",
    "sweep": "prompts.sweep",
    "compare": "prompts.compare",
    "sample_cloud": "axes.cloud",
    "find_axes": "axes.discover",
    "name_difference": "axes.naming",
    "steer": "axes.steer",
    "load_corpus_styles": "corpus.styles",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'stylescope' has no attribute {name!r}")
    return getattr(import_module(f"stylescope.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
