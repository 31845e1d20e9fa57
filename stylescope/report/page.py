"""`report.html`: one offline file, in which anyone's text stays text.

A page is `templates/NAME.html`, which extends `base.html` and uses the macros of `ui.html`. `NAME.css` and `NAME.js`
beside it are inlined after the shared ones. The page's policy allows those and nothing else: no `style="..."`
attribute, no `onclick`, no other script, no request.
"""

import base64
import gzip
import hashlib
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import Affine2D
from numpy.typing import ArrayLike

from stylescope import __version__
from stylescope.records import plain
from stylescope.report import theme
from stylescope.store import write_bytes
from stylescope.text.printable import printable

MISSING = "–"
_TEMPLATES = Path(__file__).with_name("templates")


def write_page(folder: Path, template: str, *shares: str, **context: Any) -> Path:
    """To `folder/report.html`. Draw the figures that it shows first."""
    write_bytes(folder / "report.html", render_page(folder, template, *shares, **context).encode())
    return folder / "report.html"


def render_page(folder: Path, template: str, *shares: str, live: bool = False, **context: Any) -> str:
    """`templates/TEMPLATE`, with the figures in `folder`.

    `shares` names other templates whose CSS and script the page needs. A `live` page may ask its own server.
    """
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters.update(number=number, percent=percent, excerpt=excerpt, plain=plain, model_name=model_name)
    environment.globals.update(
        picture=partial(_picture, folder),
        gzipped=partial(_gzipped, folder),
        figure_file=lambda name, suffix: theme.figure_path(Path(), name, suffix).as_posix(),
        marker_path=marker_path,
        version=__version__,
    )
    css, script = (_inlined(["base", "scatter", *shares, template], suffix) for suffix in (".css", ".js"))
    policy = (
        f"default-src 'none'; img-src data:; style-src '{_digest(css)}'; script-src '{_digest(script)}'; "
        "base-uri 'none'; form-action 'none'"
    ) + "; connect-src 'self'" * live
    return environment.get_template(template).render(context, css=Markup(css), script=Markup(script), policy=policy)


def number(value: float | None, digits: int = 2, signed: bool = False) -> str:
    if value is None or not np.isfinite(value):
        return MISSING
    return f"{value:{'+' if signed else ''}z,.{digits}f}".replace("-", "−")


def percent(share: float | None, digits: int = 0) -> str:
    return MISSING if share is None or not np.isfinite(share) else number(100 * share, digits) + "%"


def excerpt(text: str, length: int) -> str:
    return printable(text if len(text) <= length else text[: length - 1].rstrip() + "…")


def model_name(model: str) -> str:
    """Without the folders, since pages and figures get sent to others."""
    return PureWindowsPath(model).name or model  # which takes both kinds of slash


def scatter(
    coordinates: ArrayLike,
    texts: Sequence[str],
    *,
    titles: Sequence[str] = (),
    labels: Sequence[str] = (),
    groups: Sequence[str] = (),
    looks: Mapping[str, theme.Look] | None = None,
    minor: Sequence[bool] = (),
    axes: Sequence[str] | Sequence[Sequence[str]] = (),
    steps: Sequence[str] = (),
) -> dict[str, Any]:
    """Data for the macro `ui.scatter`, which shows a point's title and text on hover or tap.

    `coordinates` is [points, 2], or [points, 3] for a cloud that rotates. With `steps`, a slider moves through them,
    and `coordinates` and `axes` have one more axis in front. Points with a missing coordinate are left out, and
    `minor` ones are small dots behind the rest. `labels` are written beside their points where there is room.
    """
    frames = np.array(coordinates if steps else [coordinates], float)  # [steps, points, 2 or 3]
    groups = groups or [""] * len(texts)
    looks = looks or theme.looks(groups)
    names = list(dict.fromkeys(groups))
    distinct = {text: place for place, text in enumerate(dict.fromkeys(texts))}
    largest = np.abs(np.nan_to_num(frames)).max(axis=(1, 2), keepdims=True, initial=1e-30)
    return {
        "frames": plain((frames / largest).round(4)),
        "rotates": frames.shape[-1] == 3,
        "steps": list(steps),
        "axes": axes if steps else [axes],
        "groups": [{"name": n, "colour": looks[n].colour, "path": marker_path(looks[n].marker)} for n in names],
        "group": [names.index(group) for group in groups],
        "titles": [printable(title) for title in titles or groups],
        "texts": [excerpt(text, 600) for text in distinct],
        "text": [distinct[text] for text in texts],
        "labels": [excerpt(label, 36) for label in labels],
        "minor": list(map(int, minor)),
    }


def marker_path(marker: str) -> str:
    """A figure's marker as an SVG path about 10 wide, so that the page and the figures use the same shapes."""
    style = MarkerStyle(marker)
    size = theme.Look("", marker, None).points["ms"] * 1.4
    enlarged = style.get_transform() + Affine2D().scale(10 * size)  # a circle gets enough corners to look round
    outline = np.array(style.get_path().to_polygons(enlarged)[0]) / 10
    return "M" + "L".join(f"{x:.1f} {-y:.1f}" for x, y in outline) + "Z"


def _shown(value: Any) -> Any:
    if value is None:
        return MISSING
    return printable(value) if type(value) is str else value


def _picture(folder: Path, name: str) -> str:
    return "data:image/png;base64," + base64.b64encode(theme.figure_path(folder, name, "png").read_bytes()).decode()


def _gzipped(folder: Path, file: str) -> str:
    return base64.b64encode(gzip.compress((folder / file).read_bytes(), 6, mtime=0)).decode()


def _inlined(templates: list[str], suffix: str) -> str:
    files = [(_TEMPLATES / name).with_suffix(suffix) for name in templates]
    return "\n".join(file.read_text(encoding="utf-8") for file in files if file.exists())


def _digest(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
