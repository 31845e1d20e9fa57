"""See what style is inside a language model. Each name loads on first use, so the import is instant."""

lazy from stylescope.axes.cloud import sample_cloud
lazy from stylescope.axes.discover import find_axes
lazy from stylescope.corpus.styles import load_corpus_styles
lazy from stylescope.engine.load import load_model
lazy from stylescope.engine.model import Model
lazy from stylescope.engine.public import States, capture, generate, lens, stream
lazy from stylescope.engine.requests import Reply
lazy from stylescope.errors import StylescopeError
lazy from stylescope.inputs.files import Files
lazy from stylescope.naming import name_difference
lazy from stylescope.prompts.audit.run import audit
lazy from stylescope.prompts.compare import compare
lazy from stylescope.prompts.side_by_side import side_by_side
lazy from stylescope.prompts.sweep import sweep
lazy from stylescope.report import write_report
lazy from stylescope.results import Result, load_result
lazy from stylescope.sliders.baking import bake_slider
lazy from stylescope.sliders.export import export_slider
lazy from stylescope.sliders.fitting import fit_slider
lazy from stylescope.sliders.slider import Slider, load_slider
lazy from stylescope.sliders.steer import steer
lazy from stylescope.text.stylometrics import measure

__version__ = "0.1.0"
__all__ = [
    "Files",
    "Model",
    "Reply",
    "Result",
    "Slider",
    "States",
    "StylescopeError",
    "audit",
    "bake_slider",
    "capture",
    "compare",
    "export_slider",
    "find_axes",
    "fit_slider",
    "generate",
    "lens",
    "load_corpus_styles",
    "load_model",
    "load_result",
    "load_slider",
    "measure",
    "name_difference",
    "sample_cloud",
    "side_by_side",
    "steer",
    "stream",
    "sweep",
    "write_report",
]
