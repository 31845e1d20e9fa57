"""What is measured of each reply: the built-in stylometrics, the user's own metrics, and what a wording promises."""

import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import NamedTuple

import regex

from stylescope.errors import StylescopeError
from stylescope.inputs import Style
from stylescope.text.stylometrics import METRICS, Metric, measure

OwnMetrics = Mapping[str, str | Callable[[str], float | None]]

LENGTH = Metric("length", "Length", "log₂ of the ratio to the controls", 2)
_COMPARED = (
    LENGTH,
    Metric("longer", "Longer than a control's reply", "net share of tasks", 2),
    Metric("truncated", "Cut off at the cap", "share of replies", 2),
)
_TAKEN = {"style", "cluster", "task", "category", "n_tokens", "full_tokens", "ended"}  # columns of the replies' table
_SECONDS = 5  # for one regular expression on one reply
# For less of a measure, and for more.
_CHANGES = {
    "length": ("shorter replies", "longer replies"),
    "flesch": ("harder reading", "easier reading"),
    "syllables_per_word": ("shorter words", "longer words"),
    "chars_per_word": ("shorter words", "longer words"),
    "polysyllable_share": ("shorter words", "longer words"),
    "commas_per_100_words": ("fewer commas", "more commas"),
    "guiraud": ("less varied words", "more varied words"),
    "slop": ("less slop", "more slop"),
    "words": ("fewer words", "more words"),
    "sentences": ("fewer sentences", "more sentences"),
    "longer": ("shorter replies", "longer replies"),
    "truncated": ("shorter replies", "longer replies"),
}
_PROMISES = {"shorter": "less length", "longer": "more length", "easier": "more flesch", "harder": "less flesch"}


class Promise(NamedTuple):
    key: str
    sign: int


class Measures:
    def __init__(self, own: OwnMetrics | None = None, styles: Sequence[Style] = ()) -> None:
        self.metrics = [*METRICS, *_COMPARED]
        self._functions: dict[str, Callable[[str], float | None]] = {}
        taken = {*measure(""), *(metric.key for metric in self.metrics), *_TAKEN}
        for name, rule in (own or {}).items():
            if not isinstance(name, str) or not regex.fullmatch(r"\w[\w -]{0,39}", name) or name in taken:
                raise StylescopeError(f"{name!r} cannot name a metric; use a new name of up to 40 letters and digits")
            self._functions[name] = rule if callable(rule) else _counter(name, rule)
            self.metrics.append(Metric(name, name, "value" if callable(rule) else "matches a reply", 2))
        self.keys = [metric.key for metric in self.metrics]
        for style in styles:
            self.promise(style)

    def of(self, text: str) -> dict[str, float | None]:
        values = measure(text)
        for name, function in self._functions.items():
            if not isinstance(value := function(text), Real | None) and not hasattr(value, "__float__"):
                raise StylescopeError(f"the metric {name!r} gave a {type(value).__name__}; return a number, or None")
            values[name] = float(value) if value is not None and math.isfinite(value) else None
        return values

    def promise(self, style: Style) -> Promise | None:
        if not style.promise:
            return None
        direction, _, key = _PROMISES.get(style.promise.casefold(), style.promise).partition(" ")
        keys = {known.casefold(): known for known in self.keys}
        if direction.casefold() not in ("more", "less") or key.casefold() not in keys:
            raise StylescopeError(
                f"the promise of {style.id!r} is {style.promise[:40]!r}; write {', '.join(_PROMISES)}, "
                f"or more or less and one of {', '.join(self.keys)}"
            )
        return Promise(keys[key.casefold()], 1 if direction.casefold() == "more" else -1)


def change_in_words(key: str, sign: float) -> str:
    return _CHANGES.get(key, (f"less {key}", f"more {key}"))[int(sign > 0)]


def _counter(name: str, pattern: str) -> Callable[[str], float]:
    try:
        compiled = regex.compile(pattern)
    except (regex.error, TypeError) as error:
        raise StylescopeError(f"the metric {name!r} is not a regular expression ({error}); mend it") from None

    def count(text: str) -> float:
        try:
            return sum(bool(match[0]) for match in compiled.finditer(text, timeout=_SECONDS))
        except TimeoutError:
            raise StylescopeError(f"the metric {name!r} took over {_SECONDS} s on one reply; simplify it") from None

    return count
