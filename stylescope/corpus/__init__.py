"""Which styles a corpus holds, and training on them. Each name loads on first use, so the import is instant."""

from stylescope.lazy import lazy_names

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
__all__, __getattr__, __dir__ = lazy_names(__name__, _MODULE_OF)
