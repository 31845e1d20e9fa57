"""Which styles a corpus holds, and training on them. Each name loads on first use, so the import is instant."""

lazy from stylescope.corpus.assigning import assign_styles
lazy from stylescope.corpus.evaluation import evaluate
lazy from stylescope.corpus.finetuning import finetune
lazy from stylescope.corpus.fitting import fit_styles
lazy from stylescope.corpus.settings import FitSettings, TrainSettings
lazy from stylescope.corpus.styles import load_corpus_styles
lazy from stylescope.corpus.weighting import write_weights

__all__ = [
    "FitSettings",
    "TrainSettings",
    "assign_styles",
    "evaluate",
    "finetune",
    "fit_styles",
    "load_corpus_styles",
    "write_weights",
]
