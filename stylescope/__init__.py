"""See what style is inside a language model. Each name loads on first use, so the import is instant."""

from stylescope.lazy import lazy_names

__version__ = "0.1.0"

_MODULE_OF = {
    "StylescopeError": "errors",
    "Files": "inputs.files",
    "load_model": "engine.load",
    "load_result": "results",
    "write_report": "report",
    "measure": "text.stylometrics",
    "sweep": "prompts.sweep",
    "compare": "prompts.compare",
    "sample_cloud": "axes.cloud",
    "find_axes": "axes.discover",
    "name_difference": "naming",
    "steer": "sliders.steer",
    "load_corpus_styles": "corpus.styles",
}
__all__, __getattr__, __dir__ = lazy_names(__name__, _MODULE_OF)
