"""Results as values: `Interval`, and `plain`, the one place where records become what JSON and CSV hold."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple

import numpy as np


class Interval(NamedTuple):
    """Three floats, or three arrays of one shape."""

    estimate: Any
    low: Any
    high: Any

    @classmethod
    def from_columns(cls, row: Mapping[str, Any], name: str) -> Interval:
        return cls(*np.array([row[name], row[f"{name}_low"], row[f"{name}_high"]], float))

    def at(self, *index: Any) -> Interval:
        return Interval(*(part[index] for part in self))

    def clip(self, least: float, most: float) -> Interval:
        return Interval(*(np.clip(part, least, most) for part in self))

    def columns(self, name: str) -> dict[str, Any]:
        """As the table columns `name`, `name_low` and `name_high`."""
        return {name: self.estimate, f"{name}_low": self.low, f"{name}_high": self.high}

    def text(self, spec: str = ".2f") -> str:
        """Such as "0.38 (0.31 to 0.45)"."""
        if np.isnan(self.estimate):
            return "undefined"
        span = f" ({self.low:{spec}} to {self.high:{spec}})" if np.isfinite(self.high - self.low) else ""
        return f"{self.estimate:{spec}}{span}"


MISSING = Interval(np.nan, np.nan, np.nan)


def plain(value: Any) -> Any:
    """Only dicts, lists and Python's own scalars, with None for NaN and infinity.

    A record (a dataclass) becomes a table's row, with three columns for each `Interval` in it. Anywhere else, an
    `Interval` becomes {"estimate", "low", "high"}.
    """
    if isinstance(value, np.ndarray | np.generic):
        array: Any = np.asarray(value)
        return (np.where(np.isfinite(array), array, np.array(None)) if array.dtype.kind == "f" else array).tolist()
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, Interval):
        return plain(value._asdict())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if is_dataclass(value):
        return plain(_columns(value))
    return None if isinstance(value, float) and not np.isfinite(value) else value


def _columns(record: Any) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for field in fields(record):
        value = getattr(record, field.name)
        columns |= value.columns(field.name) if isinstance(value, Interval) else {field.name: value}
    return columns
