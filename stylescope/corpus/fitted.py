"""What a fit works on (`Corpus`), and what it has made of it (`Fitted`), for the steps that describe and score it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from stylescope.corpus.features import head
from stylescope.corpus.settings import FitSettings
from stylescope.corpus.styles import CHUNK, likeliest_style
from stylescope.corpus.traces import Traces, chunks
from stylescope.errors import StylescopeError
from stylescope.inputs import Source
from stylescope.results import Table
from stylescope.store import content_key

_HELD_OUT = 0.2
_LEAST_QUESTIONS = 8
_SAMPLE = 3000  # most traces that the start, the mixture and the report's scores are computed from
_SAMPLE_ANSWERS = 16  # most of one question among those


@dataclass
class Corpus:
    """A corpus that can be fitted, with its questions split. Whole questions are held out, by their hash."""

    traces: Traces
    answers: list[np.ndarray]  # the traces of each training question that has different ones
    training: np.ndarray  # a sample of those traces
    held_out: np.ndarray  # a sample of the traces of held-out questions
    n_unpaired: int  # traces whose question has no different answer

    @classmethod
    def read(cls, source: Source, settings: FitSettings) -> Corpus:
        if settings.label_column in ("question", "text", "row"):
            raise StylescopeError(f"{settings.label_column} cannot be the label column; name the teacher's column")
        traces = Traces(source, ["question", *filter(None, [settings.label_column])])
        sizes = np.bincount(traces.questions)
        if (sizes > 1).sum() < _LEAST_QUESTIONS:
            raise StylescopeError(
                f"{(sizes > 1).sum() or 'no'} question(s) in the corpus have two answers, and style is learnt from "
                f"how answers to one question differ; give at least {_LEAST_QUESTIONS} questions two or more"
            )
        rows = np.split(np.argsort(traces.questions, kind="stable"), sizes.cumsum()[:-1])
        differ = np.array([_differ(traces, own) for own in rows])
        if differ.sum() < _LEAST_QUESTIONS:
            raise StylescopeError(
                f"no styles found: {differ.sum() or 'no'} question(s) have answers that differ from each other, and "
                f"style is learnt from such differences; give at least {_LEAST_QUESTIONS} questions different answers"
            )
        draws = np.array([int(content_key(settings.seed, traces[own[0]]["question"]), 16) / 16**24 for own in rows])
        order = np.argsort(draws)
        paired = order[differ[order]]
        held = np.clip((draws[paired] < _HELD_OUT).sum(), 2, len(paired) // 3)
        random = np.random.default_rng(settings.seed)

        def sample(questions: np.ndarray) -> np.ndarray:
            kept = [np.sort(random.permutation(rows[question])[:_SAMPLE_ANSWERS]) for question in questions[:_SAMPLE]]
            return np.concatenate(kept)[:_SAMPLE]

        training = sample(paired[held:])
        if len(set(traces.texts(training))) < 2 * (settings.styles or 2):
            raise StylescopeError("the corpus has too few different traces for its styles; add some, or ask for fewer")
        answers = [rows[question] for question in paired[held:]]
        return cls(traces, answers, training, sample(paired[:held]), int(sizes[~differ].sum()))


def _differ(traces: Traces, answers: np.ndarray) -> bool:
    """In more than the spaces within a line."""
    lines = ([line.split() for line in traces[index]["text"].splitlines()] for index in answers)
    first = next(lines)
    return any(other != first for other in lines)


@dataclass
class Fitted:
    corpus: Corpus
    arrays: dict[str, np.ndarray]
    inputs: np.ndarray  # [traces, components]
    lengths: np.ndarray  # [traces], in tokens
    pooled: Callable[[np.ndarray], np.ndarray]  # trace numbers -> the frozen encoder's means
    choice: Table
    history: list[dict[str, float]]
    settings: FitSettings

    def code(self, name: str, traces: Any) -> np.ndarray:
        return head(self.arrays, name, self.inputs[traces])

    def styles(self) -> np.ndarray:
        """Every trace's style number."""
        traces = chunks(range(len(self.inputs)), CHUNK)
        return np.concatenate([likeliest_style(self.arrays, self.code("style", chunk)) for chunk in traces])
