from .assigning import assign_styles as assign_styles
from .evaluation import evaluate as evaluate
from .finetuning import finetune as finetune
from .fitting import fit_styles as fit_styles
from .settings import FitSettings as FitSettings
from .settings import TrainSettings as TrainSettings
from .styles import load_corpus_styles as load_corpus_styles
from .weighting import write_weights as write_weights
