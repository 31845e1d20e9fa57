"""An audit's results. Their fields are the saved keys, which docs/formats/audit.md describes. Lines count from 1."""

from dataclasses import dataclass

from stylescope.records import Interval


@dataclass(frozen=True)
class Conflict:
    line: int
    winner: int | None


@dataclass(frozen=True)
class Example:
    task: str
    with_line: str
    without_line: str


@dataclass(frozen=True)
class Line:
    line: int
    text: str
    verdict: str  # "needed", "redundant", "conflicting" or "idle"
    reason: str
    lost: Interval  # without it, as a share of the whole prompt's effect
    harmless: float  # the same for a harmless edit at about that place
    covered_by: list[int]
    conflicts: list[Conflict]
    more: list[str]
    less: list[str]
    example: Example | None


@dataclass(frozen=True)
class Shorter:
    text: str
    kept: Interval  # of the whole prompt's effect, on the checking tasks and without the lines put back
    lines: list[int]
    put_back: list[int]
    n_checking_tasks: int
