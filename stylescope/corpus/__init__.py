"""Which styles a corpus holds, and training on them. Each name loads on first use, so the import is instant."""

from importlib import import_module
from typing import Any

_MODULE_OF = {
    "FitSettings": "settings",
    "TrainSettings": "settings",
    "fit_styles": "fitting",
    "load_corpus_styles": "styles",
    "assign_styles": "assigning",
    "write_weights": "weighting",
    "finetune": "finetuning",
    "evaluate": "evaluation",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'stylescope.corpus' has no attribute {name!r}")
    return getattr(import_module(f"stylescope.corpus.{_MODULE_OF[name]}"), name)
