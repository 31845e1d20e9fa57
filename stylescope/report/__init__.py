"""Figures and pages. This package draws saved results and computes none."""

from importlib import import_module
from pathlib import Path

from stylescope.errors import StylescopeError
from stylescope.results import load_result
from stylescope.store import RunFolder

_PAGES = {"sweep": "sweep", "compare": "compare", "axes": "axes", "corpus fit": "corpus", "corpus eval": "pass_at_k"}


def write_report(folder: str | Path) -> Path:
    """Draw a finished run's figures and `report.html`, with no model; returns the page's path."""
    kind = RunFolder.open(folder).kind
    if kind not in _PAGES:
        raise StylescopeError(f"a run of {kind} has no report; name a run of {', '.join(_PAGES)}")
    return import_module(f"stylescope.report.{_PAGES[kind]}").write(load_result(folder))
