"""The rows of a data sheet. Their fields are the saved columns, which docs/formats/sweep.md describes."""

from dataclasses import dataclass, field

from stylescope.records import MISSING, Interval

_IN_WORDS = {"undecided": "cannot tell", "talks_about_it": "talks about the wording"}


def in_words(verdict: str) -> str:
    return _IN_WORDS.get(verdict, verdict.replace("_", " "))


@dataclass(frozen=True)
class WordingRow:
    """A placebo's row has only what is read at the last token."""

    style: str  # its id
    cluster: str
    text: str
    label: str
    text_changes: str
    last_token_strength: Interval
    lens_tokens: list[str]
    effect: str | None = None  # "effect", "no_effect", "undecided", or one of `verdicts.DERAILED`
    more_tasks: int | None = None
    strength: Interval = MISSING
    consistency: Interval = MISSING
    length_ratio: Interval = MISSING
    more_common: list[str] = field(default_factory=list)
    less_common: list[str] = field(default_factory=list)
    claim: str | None = None
    does_what_it_says: str = "unmeasured"  # or "yes", "opposite" or "not_shown"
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
    last_token_cosine: Interval = MISSING
    differences: str | None = None  # how the first one's replies differ from the second's, within a cluster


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
    likeness: Interval
    verdict: str


@dataclass(frozen=True)
class CategoryShare:
    """An effect on one kind of task, as a share of its usual size."""

    level: str  # "style" or "cluster"
    name: str
    category: str
    n_tasks: int
    share: Interval


@dataclass(frozen=True)
class Change:
    """In one measure of the replies, against the controls or another wording."""

    measure: str
    n_tasks: int
    mean: float
    placebo_mean: float
    difference: Interval
    p_adjusted: float
    finding: bool
    censored: bool


@dataclass(frozen=True)
class ExampleReply:
    label: str | None  # None for the task alone
    text: str
    truncated: bool
    full_tokens: int
    ended: bool


@dataclass(frozen=True)
class Example:
    task: str
    replies: list[ExampleReply]
