from .axes.cloud import sample_cloud as sample_cloud
from .axes.discover import find_axes as find_axes
from .corpus.styles import load_corpus_styles as load_corpus_styles
from .engine.load import load_model as load_model
from .engine.model import Model as Model
from .engine.public import States as States
from .engine.public import capture as capture
from .engine.public import generate as generate
from .engine.public import lens as lens
from .engine.public import stream as stream
from .engine.requests import Reply as Reply
from .errors import StylescopeError as StylescopeError
from .inputs.files import Files as Files
from .naming import name_difference as name_difference
from .prompts.compare import compare as compare
from .prompts.side_by_side import side_by_side as side_by_side
from .prompts.sweep import sweep as sweep
from .report import write_report as write_report
from .results import Result as Result
from .results import load_result as load_result
from .sliders.steer import steer as steer
from .text.stylometrics import measure as measure

__version__: str
