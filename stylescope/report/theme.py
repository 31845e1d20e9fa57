"""How every figure looks, and how it is saved.

looks = theme.looks(names)
with theme.figure(folder, "lengths", "Brief wordings give shorter replies", size=(8, 4.5)) as fig:
    ax = fig.subplots()
    ax.plot(x, y, **looks[name].line)
    ax.set_xlabel(theme.label(users_text))
    theme.legend(fig, looks)
"""

import hashlib
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
import matplotlib.style
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import LinearSegmentedColormap, to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.rcsetup import cycler

from stylescope.store import atomic
from stylescope.text.printable import printable

INK, MUTED, FAINT = "#1c2026", "#5b6470", "#e3e6ea"
# From Paul Tol's colour-blind-safe schemes. No eleven hues are distinct to every eye, so shape and dash vary too.
COLOURS = [
    *("#0077bb", "#ee7733", "#117733", "#aa4499", "#33bbee", "#882255"),
    *("#999933", "#332288", "#cc6677", "#44aa99", "#ddaa33"),
]
DIVERGING = LinearSegmentedColormap.from_list("diverging", ["#2166ac", "#92c5de", "#f9f9f9", "#f4a582", "#b2182b"])
SEQUENTIAL = LinearSegmentedColormap.from_list("sequential", ["#f9f9f9", "#92c5de", "#2166ac"])
_MARKERS = "os^Dv*P<p>"
_DASHES = ("-", (0, (5, 1.5)), (0, (6, 1.5, 1.5, 1.5)), (0, (2.5, 1.2)), (0, (10, 2)), (0, (4, 1.2, 1, 1.2, 1, 1.2)))

# Families that macOS, Windows and Linux ship for the scripts that matplotlib's own font lacks.
_OTHER_SCRIPTS = (
    *("Arial Unicode MS", "Hiragino Sans GB", "Apple SD Gothic Neo"),
    *("Microsoft YaHei", "Malgun Gothic", "Nirmala UI", "Leelawadee UI"),
    *("Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Bengali", "Noto Sans Tamil", "Noto Sans Thai"),
)
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "font.size": 10,
    "text.color": INK,
    "axes.titlesize": 10.5,
    "axes.titlelocation": "left",
    "axes.labelsize": 9.5,
    "axes.labelcolor": MUTED,
    "axes.edgecolor": "#b4bac2",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=COLOURS),
    "grid.color": FAINT,
    **{f"{axis}tick.{key}": value for axis in "xy" for key, value in (("color", "#b4bac2"), ("labelcolor", INK))},
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
    "legend.frameon": False,
    "legend.fontsize": 9.5,
    "lines.linewidth": 1.8,
    "svg.hashsalt": "stylescope",  # the same run draws the same bytes
}


@dataclass(frozen=True)
class Look:
    colour: str
    marker: str
    dash: Any

    @property
    def line(self) -> dict[str, Any]:
        """Arguments of `Axes.plot` for a line."""
        return {"color": self.colour, "linestyle": self.dash}

    @property
    def points(self) -> dict[str, Any]:
        """Arguments of `Axes.plot` for unjoined markers."""
        size = {"*": 11, "D": 6, "s": 6.5}.get(self.marker, 7.5)
        return {"color": self.colour, "marker": self.marker, "linestyle": "", "ms": size, "mec": "white", "mew": 0.5}


_CONTROLS = {"none": Look(INK, "X", (0, (1, 1.5))), "placebo": Look("#9aa1ab", "h", "-")}


def looks(names: Iterable[str]) -> dict[str, Look]:
    """A look for each name, by order of first appearance; `none` and `placebo` are always black and grey."""
    unique = list(dict.fromkeys(names))
    coloured = {
        name: Look(COLOURS[i % len(COLOURS)], _MARKERS[i % len(_MARKERS)], _DASHES[i % len(_DASHES)])
        for i, name in enumerate(name for name in unique if name not in _CONTROLS)
    }
    return {name: _CONTROLS.get(name) or coloured[name] for name in unique}


def shades(names: Sequence[str]) -> dict[str, Look]:
    """Looks from one dark-to-light ramp, for a second grouping that must not be taken for the first."""
    ramp = matplotlib.colormaps["plasma"]
    return {
        name: replace(look, colour=to_hex(ramp(0.85 * i / max(1, len(names) - 1))))
        for i, (name, look) in enumerate(looks(names).items())
    }


def label(text: str, width: int = 40) -> str:
    """Anyone's text as one line, at most `width` columns wide. What no installed font has is spelt as its code."""
    shown = "".join(
        character if _has_glyph(character) else ascii(character)[1:-1]
        for character in printable(" ".join(text.split())[: 2 * width])
    )
    if columns(shown) <= width:
        return shown
    while columns(shown) >= width:
        shown = shown[:-1]
    return shown.rstrip() + "…"


def columns(text: str) -> int:
    """The width of a line, in Latin letters."""
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def file_name(text: str) -> str:
    """A name that is safe on every file system, and that no other text gets, even where case is ignored."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", text):
        return text
    readable = re.sub(r"[^a-z0-9]+", "-", text.lower())[:48].strip("-")
    return f"{readable}-{hashlib.sha256(ascii(text).encode()).hexdigest()[:8]}".lstrip("-")


def figure_path(folder: Path, name: str, suffix: str) -> Path:
    return folder / "figures" / f"{file_name(name)}.{suffix}"


@contextmanager
def figure(folder: Path, name: str, title: str, size: tuple[float, float] = (8, 5), note: str = "") -> Iterator[Figure]:
    """Yield a figure with `size` inches to draw in, under its title and note; save `figures/NAME.png` and `.svg`."""
    with matplotlib.style.context(["default", {**_STYLE, "font.family": _families()}]):
        width = size[0]
        titles = _wrapped(title, int(width * 8.8))
        notes = [line for part in note.splitlines() for line in _wrapped(part, int(width * 13.6))]
        heading = 0.14 + 0.25 * len(titles) + 0.18 * len(notes)
        height = size[1] + heading
        fig = Figure((width, height), dpi=160)
        FigureCanvasAgg(fig)
        fig.set_layout_engine("constrained", rect=(0, 0, 1, size[1] / height), w_pad=0.08, h_pad=0.08)
        fig.text(0.1 / width, 1 - 0.1 / height, "\n".join(titles), size=13.5, va="top")
        fig.text(0.1 / width, 1 - (0.13 + 0.25 * len(titles)) / height, "\n".join(notes), size=9.5, va="top", c=MUTED)
        yield fig
        settle(fig)
        with atomic(figure_path(folder, name, "png")) as partial:
            fig.savefig(partial, pil_kwargs={"compress_level": 3})
        with atomic(figure_path(folder, name, "svg")) as partial:
            fig.savefig(partial, metadata={"Date": None})


def settle(fig: Figure) -> None:
    """Lay the figure out once and fix it there; saving would otherwise do so again for each format."""
    if engine := fig.get_layout_engine():
        engine.execute(fig)
        fig.set_layout_engine(None)


def legend(
    fig: Figure, named: Mapping[str, Look], lines: bool = False, shown_as: Mapping[str, str] | None = None
) -> None:
    """A key under the figure, of markers or of lines, in as many columns as fit."""
    names = [shown_as[name] if shown_as else label(name, 32) for name in named]
    handles = [Line2D([], [], **(look.line if lines else look.points)) for look in named.values()]
    entry = 0.078 * max(map(columns, names)) + (0.68 if lines else 0.4)  # inches
    rows = -(-len(names) // max(1, int(fig.get_figwidth() / entry)))
    fig.legend(
        handles,
        names,
        loc="outside lower center",
        ncols=-(-len(names) // rows),
        handlelength=3 if lines else 1,
        handletextpad=0.5,
        columnspacing=1.3,
    )


def _wrapped(text: str, width: int) -> list[str]:
    line = label(text, 400)
    wraps = (textwrap.wrap(line, letters) for letters in range(width, 0, -1))  # fewer fit where letters are wide
    return next(lines for lines in wraps if all(columns(part) <= width for part in lines))


@cache
def _families() -> list[str]:
    installed = font_manager.get_font_names()
    return ["DejaVu Sans", *(family for family in _OTHER_SCRIPTS if family in installed)]


@cache
def _has_glyph(character: str) -> bool:
    fonts = (font_manager.findfont(font_manager.FontProperties(family=[family])) for family in _families())
    return any(font_manager.get_font(font).get_char_index(ord(character)) for font in fonts)
