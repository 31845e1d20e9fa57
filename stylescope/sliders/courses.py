"""What a slider is taught: the model's own predictions under a wording, or texts that it should find likely."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
lazy from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from stylescope.engine.learn import Lesson
from stylescope.engine.requests import Prediction, Request, random_stream
from stylescope.errors import StylescopeError
from stylescope.inputs import Source, Task, read_rows, read_tasks
from stylescope.inputs.banks import check_place, short_tasks
from stylescope.results import load_result
from stylescope.sliders.sampling import SLIDER_TEMPERATURE, TOP_P
from stylescope.store import RunFolder
from stylescope.text.markdown import read_markdown
from stylescope.text.prose import find_words
lazy from stylescope.engine.model import Model

ROUND = 48  # lessons between two looks at the held-out ones
REPLY_TOKENS = 48
_HELD_OUT = 16
_FEWEST = 4  # tasks or passages
_PASSAGE_TOKENS, _FEWEST_TOKENS = 80, 12
_MOST_PASSAGES = 2_000
_SUBJECT_WORDS = 8
_SUBJECTS = ("Write about {}.", "Tell me about {}.", "What can you say about {}?", "Write something that mentions {}.")


@dataclass(frozen=True)
class Course:
    source: str  # in words
    held_out: list[Lesson]
    lessons: Callable[[int], list[Lesson]]  # of each round
    is_wording: bool = False


def from_wording(model: Model, wording: str, tasks: Source | None, place: str, seed: int) -> Course:
    """Every round has new replies, so there is nothing to learn by heart."""
    if not wording.strip():
        raise StylescopeError('the wording is empty; give one such as "Talk like a pirate."')
    check_place(place)
    given = short_tasks() if tasks is None else read_tasks(tasks)
    held_out, others = _split(list({task.transcript: task for task in given}.values()), "different tasks", seed)
    model.check_fits(
        model.chat.prompts([max(given, key=lambda task: len(task.transcript)).prompt(wording, place)]), REPLY_TOKENS
    )

    def lessons(tasks: Sequence[Task], number: int) -> list[Lesson]:
        prompted = model.chat.prompts([task.prompt(wording, place) for task in tasks])
        requests = [Request(ids, random_stream(seed, number, row)) for row, ids in enumerate(prompted)]
        return imitating(model, requests, model.chat.prompts([task.prompt() for task in tasks]))

    return Course(f"“{wording}”", lessons(held_out, -1), lambda n: lessons(_of_round(others, n), n), is_wording=True)


def imitating(model: Model, requests: Sequence[Request], prompts: Sequence[list[int]]) -> list[Lesson]:
    """After each of `prompts`, predict as the model does along its reply to the request."""
    replies = model.generate(requests, REPLY_TOKENS, SLIDER_TEMPERATURE, TOP_P, predict=True)
    return [
        Lesson(ids, reply.token_ids + [model.chat.end_of_turn] * (not reply.truncated), reply.prediction)
        for ids, reply in zip(prompts, replies, strict=True)
        if reply.prediction
    ]


def from_samples(model: Model, samples: Source, seed: int) -> Course:
    """Each passage follows a request that names its subject. Only its manner is then left for the slider to explain."""
    documents = [
        row["text"] for row in read_rows(samples, ["text"], reply="text", may_be_empty=["text"], name="samples")
    ]
    chosen = np.random.default_rng(seed).permutation(len(documents))[:_MOST_PASSAGES]
    groups = [own for at in chosen if (own := _passages(model, documents[at]))]
    if len(groups) < _FEWEST:  # passages of one document are then held out from each other
        groups = [[lesson] for own in groups for lesson in own]
    held_out, others = ([lesson for group in part for lesson in group] for part in _split(groups, "passages", seed))
    others = [others[at] for at in np.random.default_rng(seed).permutation(len(others))]
    size = min(ROUND, len(others))  # one pass at most, since a few passages are soon learnt by heart
    source = f"{len(documents):,} writing sample{'s' * (len(documents) > 1)}"
    return Course(source, held_out[: 2 * _HELD_OUT], lambda number: _of_round(others, number, size))


def from_corpus(model: Model, folder: str | Path, style: int, seed: int) -> Course:
    run = RunFolder.open(folder, "corpus assign", "corpus weights")
    names = {row["style"]: row["name"] for row in load_result(run.path).summary["styles"]}
    rows = read_rows(
        run.path / ("assigned.csv" if run.kind == "corpus assign" else "weighted.jsonl"), ["text", "style"]
    )
    # A CSV file guards what a spreadsheet would take for a formula.
    texts = [re.sub(r"\A'(?=[-=+@])", "", row["text"]) for row in rows if row["style"] == str(style)]
    if not texts:
        raise StylescopeError(f"{run.path} has no texts of style {style}; choose one from 1 to {len(names)}")
    return replace(from_samples(model, texts, seed), source=f"the corpus style {names[style]}")


def _passages(model: Model, document: str) -> list[Lesson]:
    """The start of each paragraph; short ones are joined."""
    paragraphs = [""]
    for paragraph in re.split(r"\n\s*\n", document[: 400 * _PASSAGE_TOKENS]):
        if len(paragraphs[-1]) < 2 * _PASSAGE_TOKENS:
            paragraphs[-1] = f"{paragraphs[-1]}\n\n{paragraph}".strip()
        else:
            paragraphs.append(paragraph.strip())
    lessons = []
    for number, ids in enumerate(model.chat.replies(paragraphs)):
        if len(ids) < _FEWEST_TOKENS:
            continue
        words = find_words(" ".join(read_markdown(model.chat.decode(ids[:_PASSAGE_TOKENS])).units))
        counts = Counter(word for word in words if word.casefold().split("'")[0] not in ENGLISH_STOP_WORDS)
        subject = sorted(counts, key=lambda word: (-counts[word], -len(word)))[:_SUBJECT_WORDS]
        [prompt] = model.chat.prompts([_SUBJECTS[len(ids) % len(_SUBJECTS)].format(", ".join(sorted(subject)))])
        ending = [model.chat.end_of_turn] * (number == len(paragraphs) - 1)
        reply = (ids + ending)[:_PASSAGE_TOKENS]
        lessons.append(Lesson(prompt, reply, Prediction.certain_of(reply)))
    return lessons


def _split[T](items: list[T], what: str, seed: int) -> tuple[list[T], list[T]]:
    if len(items) < _FEWEST:
        raise StylescopeError(f"a slider needs {_FEWEST} {what} and has {len(items)}; give more")
    shuffled = [items[at] for at in np.random.default_rng(seed).permutation(len(items))]
    count = min(_HELD_OUT, max(2, len(items) // 4))
    return shuffled[:count], shuffled[count:]


def _of_round[T](items: list[T], number: int, size: int = ROUND) -> list[T]:
    return list(islice(cycle(items), number * size, (number + 1) * size))
