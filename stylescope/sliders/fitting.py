"""Fit a slider: freeze the model, and move one vector a block until it predicts as its course says."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from stylescope import stats
from stylescope.engine.learn import Lesson
from stylescope.engine.requests import divergence
from stylescope.errors import StylescopeError
from stylescope.inputs import Source
from stylescope.inputs.banks import text_or_file
from stylescope.progress import progress_bar
from stylescope.records import MISSING, Interval
from stylescope.sliders import courses
from stylescope.sliders.axis import saved_axis_slider
from stylescope.sliders.courses import Course
from stylescope.sliders.slider import Slider
from stylescope.sliders.strengths import with_fluent_range
lazy from stylescope.engine.model import Model

MAX_ROUNDS = 8
_LEAST_GAIN = 0.02  # in a round, as a share of all that has been gained
_STEP = 0.012  # at first, as a share of a typical value in the block's output
_BATCH = 2  # lessons a step
_MOMENTUM, _MEMORY = 0.8, 0.95  # Adam's

Progress = Callable[[str], None]  # gets what is being done, in words


def fit_slider(
    model: Model,
    wording: str | os.PathLike[str] | None = None,
    against: str | None = None,
    samples: Source | None = None,
    run: str | Path | None = None,
    axis: int | None = None,
    style: int | None = None,
    of_prompt: int = 1,
    tasks: Source | None = None,
    place: str | None = None,
    seed: int = 0,
) -> Slider:
    """A slider from one source: a `wording` or a prompt's file, with `against` for its other end; writing `samples`;
    or an `axis` or a corpus `style` of a `run`.

    A wording is fitted on built-in tasks or on `tasks`. Its `place` is "before" the task, or "system" for a file.
    """
    if sum(source is not None for source in (wording, samples, run)) != 1:
        raise StylescopeError("give one source: a wording, writing samples, or a run with an axis or a style")
    if (wording is None and (against, tasks, place) != (None,) * 3) or (run is None and (axis, style) != (None,) * 2):
        raise StylescopeError("against, tasks and place go with a wording, and axis and style with a run")
    if seed < 0:
        raise StylescopeError(f"the seed is {seed}; use 0 or more")
    if samples is not None:
        return fit(model, [courses.from_samples(model, samples, seed)])
    if run is not None:
        if axis is not None and style is None:
            return saved_axis_slider(model, run, axis, of_prompt)
        if style is not None and axis is None:
            return fit(model, [courses.from_corpus(model, run, style, seed)])
        raise StylescopeError("with a run, name either an axis of an axes run or a style of a corpus run")
    texts = [text_or_file(end) for end in (wording, against) if end is not None]
    place = place or ("before" if texts[0] == str(wording).strip() else "system")
    return fit(model, [courses.from_wording(model, text, tasks, place, seed) for text in texts])


def fit(model: Model, ends: Sequence[Course], progress: Progress = lambda _: None) -> Slider:
    """With a second course, that is what strength -1 does."""
    (vectors, kept), *other = (_fit_end(model, course, progress) for course in ends)
    source = " against ".join(course.source for course in ends)
    slider = replace(Slider.of(model, vectors, source), kept=kept)
    if other:  # of two ends, the weaker one's share is given
        slider = replace(slider, opposite=other[0][0], kept=min(kept, other[0][1]))
    progress("Finding the strengths that stay fluent")
    return with_fluent_range(model, slider)


def _fit_end(model: Model, course: Course, progress: Progress) -> tuple[np.ndarray, Interval]:
    adam = _Adam(_typical_values(model, course.held_out[:4]))
    best = adam.average
    least = at_first = losses(model, course.held_out, best)
    for number in range(MAX_ROUNDS):
        so_far = f", {1 - least.sum() / at_first.sum():.0%} of the effect so far" * (course.is_wording and number > 0)
        progress(f"Round {number + 1}{so_far}")
        lessons = course.lessons(number)
        with progress_bar(f"round {number + 1}{so_far}", len(lessons), "replies") as bar:
            for start in range(0, len(lessons), _BATCH):
                adam.step(model.gradient(batch := lessons[start : start + _BATCH], adam.vectors))
                bar.update(len(batch))
                progress(f"Round {number + 1}{so_far}: reply {start + len(batch)} of {len(lessons)}")
        found = losses(model, course.held_out, adam.average)
        if (gain := least.sum() - found.sum()) > 0:
            best, least = adam.average, found
        if not gain > _LEAST_GAIN * (at_first - least).sum():
            break
    if least is at_first:
        raise StylescopeError(
            f"nothing learnt from {course.source[:80]} holds on other texts; try a stronger wording, or more samples"
        )
    kept = Interval(*map(float, stats.share_of_total(at_first - least, at_first)))
    return best, kept if course.is_wording else MISSING


class _Adam:
    """With shrinking steps, and an average of the later ones, which is steadier than any of them."""

    def __init__(self, scales: np.ndarray) -> None:
        self.scales, self.steps = scales, 0
        self.vectors = self.average = self._mean = self._square = np.zeros_like(scales)

    def step(self, gradient: np.ndarray) -> None:
        if not 0 < (size := np.linalg.norm(gradient * self.scales)) < np.inf:
            return
        self.steps += 1
        gradient = gradient / size  # so that one surprising reply cannot outweigh the others
        self._mean = _MOMENTUM * self._mean + (1 - _MOMENTUM) * gradient
        self._square = _MEMORY * self._square + (1 - _MEMORY) * gradient**2
        mean, square = self._mean / (1 - _MOMENTUM**self.steps), self._square / (1 - _MEMORY**self.steps)
        rate = _STEP * min(1, (8 / self.steps) ** 0.5)
        self.vectors = self.vectors - rate * self.scales * mean / (np.sqrt(square) + 1e-20)
        self.average = self.average + (self.vectors - self.average) * 4 / (self.steps + 3)


def _typical_values(model: Model, lessons: Sequence[Lesson]) -> np.ndarray:
    """[blocks, hidden], the same along a block. A median, since a few channels are huge."""
    readings = model.read([one.prompt for one in lessons], [one.reply for one in lessons], range(model.n_blocks))
    typical = np.median(np.abs([reading.pooled for reading in readings]), (0, 2))
    return np.repeat(typical[:, None], model.hidden_size, 1).astype(np.float32)


def losses(model: Model, lessons: Sequence[Lesson], vectors: np.ndarray) -> np.ndarray:
    """Each lesson's divergence, in nats."""
    among = [lesson.wanted.ids for lesson in lessons]
    found = model.predict([one.prompt for one in lessons], [one.reply for one in lessons], among, vectors)
    return np.array(
        [divergence(a.wanted.logprobs, b.logprobs).sum() for a, b in zip(lessons, found, strict=True)], float
    )
