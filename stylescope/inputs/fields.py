"""One record of any source, as names and values, and a value as clean text."""

import re
from collections.abc import Collection, Mapping
from datetime import date, time
from functools import lru_cache
from numbers import Number
from typing import Any

from stylescope.errors import StylescopeError
from stylescope.text.characters import composed, undecoded_at

MAX_CELL = 1_000_000  # characters


class Fields(list[tuple[str, Any]]):
    """A record's (name, value) pairs. Unlike a dict, it still shows a name that is there twice."""

    @classmethod
    def of(cls, value: Any) -> Any:
        """A Python value as JSON's reader gives it: mappings as `Fields`, and arrays as lists."""
        if isinstance(value, Mapping):
            return cls((str(name), item) for name, item in value.items())
        if isinstance(value, tuple):
            return list(value)
        return value.tolist() if getattr(value, "ndim", 0) else value

    def find(self, keys: Collection[str]) -> tuple[str, Any] | None:
        """The one field whose name has one of these keys."""
        found = [(name, value) for name, value in self if key(name) in keys]
        if len(found) > 1:
            raise StylescopeError(f"both {found[0][0]!r} and {found[1][0]!r} could be meant; rename one, or name one")
        return (found[0][0], Fields.of(found[0][1])) if found else None

    def value(self, *keys: str) -> Any:
        found = self.find(keys)
        return found and found[1]


@lru_cache(maxsize=1024)
def key(name: str) -> str:
    """A column's name, less its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name[:200].casefold())


def is_list(value: Any) -> bool:
    return type(value) is list


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and value != value)


def text_of(value: Any, name: str) -> str:
    if is_blank(value):
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str | Number | date | time):
        raise StylescopeError(f"{name!r} holds a list or an object; give it a text")
    text = str(value).strip()
    if len(text) > MAX_CELL:
        raise StylescopeError(f"{name!r} is over the limit of {MAX_CELL:,} characters; shorten it")
    if undecoded_at(text) >= 0:
        raise StylescopeError(f"{name!r} holds half of a Unicode character (a lone surrogate); delete it")
    return composed(text)
