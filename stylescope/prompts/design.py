"""Which wordings meet which tasks. A design is made and checked before any model is loaded."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stylescope.errors import StylescopeError
from stylescope.grid import Grid
from stylescope.inputs import Source, Style, Task, balanced, builtin_placebos, read_styles, read_tasks
from stylescope.inputs.banks import NONE, PLACEBO, check_place
from stylescope.prompts.controls import CONTROLS, CONTROLS_WITH_REPLIES, controls, length_class
from stylescope.prompts.gram import MIN_TASKS_FOR_INTERVAL

MAX_CONDITIONS = 200
MAX_PROMPTS = 250_000
MAX_PRODUCTS = 10_000_000  # tasks x conditions^2: the Gram matrices of one block, held in memory
ADDED_PLACEBOS = 8
UNSTYLED = Style(NONE, "", NONE)


class Group(NamedTuple):
    level: str  # "style" or "cluster"
    name: str
    members: list[int]


@dataclass(frozen=True)
class Design(Grid):
    """A grid with its clusters and categories."""

    @classmethod
    def plan(
        cls,
        styles: list[Style],
        tasks: Source | None,
        limit: int | None,
        replies: int | None,
        place: str = "before",
        silent: Sequence[int] = (),
    ) -> Design:
        """Placebos are the baseline of the look inside the model, so they need no replies."""
        check_place(place)
        silent = [*silent, *(index for index, style in enumerate(styles) if style.cluster == PLACEBO)]
        given = read_tasks(tasks)
        # A repeated task is no new evidence, and would pass its noise off as an effect that tasks share.
        first_with = {task.transcript: task for task in reversed(given)}
        chosen = balanced([task for task in given if first_with[task.transcript] is task], limit)
        if len(styles) > MAX_CONDITIONS:
            raise StylescopeError(f"{len(styles)} conditions is past the limit of {MAX_CONDITIONS}; use fewer wordings")
        if len(chosen) > (most := min(MAX_PROMPTS // len(styles), MAX_PRODUCTS // len(styles) ** 2)):
            raise StylescopeError(
                f"{len(chosen):,} tasks is past the limit for {len(styles)} conditions; "
                f"use --limit {most} or less, or fewer wordings"
            )
        answered = set() if replies == 0 else set(balanced(chosen, replies))
        reply_tasks = [index for index, task in enumerate(chosen) if task in answered]
        return cls(styles, chosen, reply_tasks, list(silent), len(given) - len(first_with), place)

    @cached_property
    def clusters(self) -> dict[str, list[int]]:
        return _positions([style.cluster for style in self.styles])

    @property
    def wordings(self) -> list[int]:
        """The styles that are not controls."""
        return [index for index, style in enumerate(self.styles) if style.cluster not in (NONE, PLACEBO)]

    @property
    def baselines(self) -> list[list[int]]:
        """For the look inside the model, every style is measured against all the placebos."""
        return [self.placebos] * len(self.styles)

    @cached_property
    def categories(self) -> dict[str, list[int]]:
        return large_categories(self.tasks)

    @cached_property
    def groups(self) -> list[Group]:
        """Every style, in order, then every cluster."""
        styles = [Group("style", style.id, [index]) for index, style in enumerate(self.styles)]
        return styles + [Group("cluster", name, members) for name, members in self.clusters.items()]

    def cluster_group(self, name: str) -> int:
        return len(self.styles) + list(self.clusters).index(name)

    @cached_property
    def weights(self) -> np.ndarray:
        """[groups, styles]: each group as the mean of its members."""
        members = np.array([np.isin(np.arange(len(self.styles)), group.members) for group in self.groups])
        return members / members.sum(1, keepdims=True)

    @cached_property
    def opposites(self) -> list[tuple[str, str]]:
        pairs: list[tuple[str, str]] = []
        for style in self.styles:
            if style.opposite and not {(style.cluster, style.opposite), (style.opposite, style.cluster)} & set(pairs):
                pairs.append((style.cluster, style.opposite))
        return pairs


class Lineup(Design):
    """A design's wordings with their controls in place of its placebos: what verdicts are made from."""

    @classmethod
    def of(cls, design: Design) -> Lineup:
        styles = [UNSTYLED, *(design.styles[index] for index in design.wordings)]
        silent = [place for place, index in enumerate(design.wordings, 1) if index in design.silent]
        for size in sorted({length_class(style.text) for style in styles[1:]}) or [0]:
            silent += range(len(styles) + CONTROLS_WITH_REPLIES, len(styles) + CONTROLS)
            styles += controls(size)
        return cls(styles, design.tasks, design.reply_tasks, silent, design.repeats, design.place)

    @cached_property
    def controls_of(self) -> list[list[int]]:
        """For each style. Those of the shortest wording also serve the task alone."""
        sizes = [length_class(style.text) for style in self.styles]
        sizes[0] = sizes[self.placebos[0]]
        return [[control for control in self.placebos if sizes[control] == size] for size in sizes]


def plan_sweep(
    styles: Source | None = None,
    tasks: Source | None = None,
    limit: int | None = None,
    replies: int | None = None,
    place: str = "before",
) -> Design:
    given = read_styles(styles)
    added = [] if any(style.cluster == PLACEBO for style in given) else fresh_placebos(given)[:ADDED_PLACEBOS]
    return Design.plan([UNSTYLED, *added, *given], tasks, limit, replies, place)


def plan_demo() -> Design:
    """Enough for every figure, with synonyms and opposites."""
    wanted = (
        "Keep it brief.",
        "Be concise.",
        "Go into plenty of detail.",
        "Avoid mannered prose.",
        "Use rich, flowery language.",
    )
    bank = {style.text: style for style in read_styles()}
    questions = [task for task in read_tasks() if task.category == "open_qa"]  # whose answers can be of any length
    return Design.plan([UNSTYLED, *builtin_placebos()[:3], *(bank[text] for text in wanted)], questions, 16, None)


def fresh_placebos(styles: Sequence[Style]) -> list[Style]:
    """The built-in placebos that share neither an id nor a wording with `styles`."""
    taken = {style.id for style in styles} | {style.text for style in styles}
    return [placebo for placebo in builtin_placebos() if not {placebo.id, placebo.text} & taken]


def large_categories(tasks: Sequence[Task]) -> dict[str, list[int]]:
    """The positions in each that is large enough for an interval. A bank with a single category has none."""
    every = _positions([task.category for task in tasks])
    return {name: own for name, own in every.items() if MIN_TASKS_FOR_INTERVAL <= len(own) < len(tasks)}


def _positions(labels: list[str]) -> dict[str, list[int]]:
    positions: dict[str, list[int]] = {}
    for position, label in enumerate(labels):
        positions.setdefault(label, []).append(position)
    return positions
