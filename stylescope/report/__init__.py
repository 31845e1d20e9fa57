"""Figures and pages. This package draws saved results and computes none."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path

from stylescope.errors import StylescopeError
from stylescope.results import load_result
from stylescope.store import RunFolder

_PAGES = {
    "sweep": "sweep",
    "compare": "compare",
    "audit": "audit",
    "side by side": "side_by_side",
    "axes": "axes",
    "corpus fit": "corpus",
    "corpus eval": "pass_at_k",
}


def write_report(folder: str | Path, out: str | Path | None = None) -> Path:
    """Draw a finished run's figures and `report.html`, in its folder or a new one, and return the page's path."""
    run = RunFolder.open(folder)
    if run.kind not in _PAGES:
        raise StylescopeError(f"a run of {run.kind} has no report; name a run of {', '.join(_PAGES)}")
    target = Path(out or run.path).expanduser()
    if target.resolve() != run.path.resolve() and (target.is_file() or any(target.glob("[!.]*"))):
        raise StylescopeError(f"{target} is not empty; name a new folder for the report")
    return import_module(f"stylescope.report.{_PAGES[run.kind]}").write(replace(load_result(folder), folder=target))
