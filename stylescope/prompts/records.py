"""The rows of a data sheet. Their fields are the saved columns, which docs/formats/sweep.md describes."""

from dataclasses import dataclass

from stylescope.records import MISSING, Interval


@dataclass(frozen=True)
class WordingRow:
    style: str  # its id
    cluster: str
    text: str
    effect: str  # "effect", "no_effect" or "undecided"
    strength: Interval
    consistency: Interval
    text_changes: str
    claim: str | None
    does_what_it_says: str  # "yes", "opposite", "not_shown" or "unmeasured"
    lens_tokens: list[str]
    example_task: str | None = None
    example_reply: str | None = None
    example_truncated: bool | None = None
    unstyled_reply: str | None = None
    unstyled_truncated: bool | None = None


@dataclass(frozen=True)
class SweepRow(WordingRow):
    """With what only many wordings and kinds of task can tell."""

    weakest_category: str | None = None
    weakest_share: Interval = MISSING
    nearest: str | None = None
    nearest_cosine: Interval = MISSING
    nearest_verdict: str | None = None
    farthest: str | None = None
    farthest_cosine: Interval = MISSING
    farthest_verdict: str | None = None


@dataclass(frozen=True)
class Pair:
    """Two wordings, by id. Identical ones are not compared, and keep the defaults."""

    first: str
    second: str
    same_cluster: bool
    cosine: Interval = MISSING
    verdict: str | None = None
    more_tasks: int | None = None


@dataclass(frozen=True)
class Opposites:
    """Two clusters that name each other as opposites, followed through the blocks."""

    first: str
    second: str
    parts_at: int | None
    peak_block: int
    peak_cosine: float
    final_cosine: Interval
    vs_placebo: Interval
    verdict: str


@dataclass(frozen=True)
class CategoryShare:
    """An effect on one kind of task, as a share of its usual size."""

    level: str  # "style" or "cluster"
    name: str
    category: str
    n_tasks: int
    share: Interval
