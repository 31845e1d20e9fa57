"""`corpus eval`: sample every arm the same number of times on each question, grade the samples, and compare."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from stylescope.corpus.finetuning import TRAINED_QUESTIONS
from stylescope.corpus.grading import VERSION, is_correct, is_gradable
from stylescope.corpus.scores import Graded, score_arms
from stylescope.corpus.settings import ARMS
from stylescope.corpus.styles import prompt_for
from stylescope.corpus.traces import exclusions, question_id
from stylescope.engine.chat import Chat
from stylescope.engine.requests import Reply, Request
from stylescope.errors import StylescopeError, require_extra
from stylescope.inputs import Row, Source, read_rows
from stylescope.results import Result, load_result, save_result
from stylescope.store import MANIFEST, Batch, Rows, RunFolder, content_key, read_json, write_lines
from stylescope.text.surface import surface_features
lazy from stylescope.engine.model import Model

MOST_QUESTIONS, MOST_SAMPLES, MOST_REPLIES = 100_000, 4096, 5_000_000
_GRADED_AT_ONCE = 2048
_LEAST = 1e-6  # top-p or temperature; float32 loses smaller ones


@dataclass
class _Arm:
    name: str
    model: Model
    styles: list[int]  # the prefixes it was trained with; none for an unlabelled arm or any other model
    profile: dict[str, Any] | None
    trained_on: set[int]
    asking: Chat  # writes its prompts, as in training
    hearing: Chat  # reads its replies. An arm's thoughts are part of its style, so they are kept

    @classmethod
    def of(cls, model: Model) -> _Arm:
        if not (model.folder / MANIFEST).exists():
            return cls(Path(model.name).name, model, [], None, set(), model.chat, model.chat)
        summary = load_result(RunFolder.open(model.folder, "corpus train").path).summary
        styles = summary["profile"]["styles"] if ARMS[summary["arm"]][0] else []
        trained_on, thinking = set(read_json(model.folder / TRAINED_QUESTIONS)), model.chat.thinking()
        asking = thinking if summary.get("thinks") else model.chat
        return cls(summary["arm"], model, styles, summary["profile"], trained_on, asking, thinking)

    def prompts(self, row: Row) -> list[list[int]]:
        return self.asking.prompts([prompt_for(row, style) for style in self.styles] or [prompt_for(row)])

    def generate(self, requests: list[Request], sampling: dict[str, Any]) -> list[Reply]:
        usual, self.model.chat = self.model.chat, self.hearing
        try:
            return self.model.generate(requests, **sampling)
        finally:
            self.model.chat = usual


def read_questions(source: Source) -> list[Row]:
    rows = read_rows(
        source,
        ["question", "answer"],
        question="question",
        reply="answer",
        may_be_empty=["answer"],
        name="the questions",
        max_rows=MOST_QUESTIONS,
        max_bytes=10**9,
    )
    return list(rows)


def evaluate(
    models: Sequence[Model],
    questions: Source,
    out: str | Path,
    samples: int | None = None,
    limit: int | None = None,
    max_new_tokens: int = 512,
    temperature: float = 0.6,
    top_p: float = 0.95,
    seed: int = 0,
) -> Result:
    """Compare fine-tuned arms, or any chat models, on a table of `question` and `answer`.

    Each gets `samples` replies to a question, split evenly over its style prefixes (by default, at least 16).
    """
    require_extra("train", "math_verify")
    arms = _named([_Arm.of(model) for model in models])
    if not arms or max_new_tokens < 1 or (limit is not None and limit < 1):
        raise StylescopeError("give at least one model, and a limit and max_new_tokens of 1 or more")
    if not (_LEAST <= top_p <= 1 and (temperature == 0 or _LEAST <= temperature <= 100)):
        raise StylescopeError(
            f"top-p is {top_p} and the temperature {temperature}; give a top-p from {_LEAST:g} to 1, "
            f"and a temperature of 0 or from {_LEAST:g} to 100"
        )
    samples = _sample_budget(arms, samples)
    asked, excluded = _usable(read_questions(questions), arms, limit)
    if len(asked) * samples > MOST_REPLIES:
        raise StylescopeError(f"that is over the limit of {MOST_REPLIES:,} replies an arm; lower --limit or --samples")
    for arm in arms:
        arm.model.check_fits([ids for row in asked for ids in arm.prompts(row)], max_new_tokens)
    sampling = {"max_new_tokens": max_new_tokens, "temperature": temperature, "top_p": top_p}
    with RunFolder.start(out, "corpus eval", {**sampling, "seed": seed}) as run:
        replies = [_Replies(run, arm, asked, samples, sampling, seed) for arm in arms]
        summary, tables = score_arms([own.graded() for own in replies], seed)
        lines = (line for own in replies for line in own.lines())
        files = {"samples.jsonl": lambda path: write_lines(path, lines)}
        for entry, arm in zip(summary["arms"], arms, strict=True):
            entry |= arm.model.identity
        summary["findings"] += exclusions(excluded, "questions")
        return save_result(run.path, {**summary, **sampling, "excluded": excluded}, tables, files)


def _named(arms: list[_Arm]) -> list[_Arm]:
    uses = Counter(arm.name for arm in arms)
    for number, arm in enumerate(arms, 1):
        if uses[arm.name] > 1:
            arm.name = f"{arm.name} {number} ({arm.model.folder.name})"
    return arms


def _sample_budget(arms: list[_Arm], samples: int | None) -> int:
    step = math.lcm(*(2 * len(arm.styles) or 1 for arm in arms))  # style selection halves each prefix's samples
    rounded = math.ceil(min(max(16 if samples is None else samples, 1), MOST_SAMPLES) / step) * step
    if samples not in (None, rounded):
        raise StylescopeError(
            f"{samples} samples do not split into two halves for every style prefix, or are not 1 to "
            f"{MOST_SAMPLES:,}; use a multiple of {step}, such as {rounded}"
        )
    return rounded


def _usable(rows: list[Row], arms: list[_Arm], limit: int | None) -> tuple[list[Any], Counter[str]]:
    usable: dict[int, Row] = {}
    excluded: Counter[str] = Counter()
    for row in rows:
        identifier = question_id(row)
        if len(usable) == limit:
            break
        if any(identifier in arm.trained_on for arm in arms):
            excluded["trained on"] += 1
        elif identifier in usable:
            excluded["repeats"] += 1
        elif not is_gradable(row["answer"]):
            excluded["lacking an answer that can be graded"] += 1
        else:
            usable[identifier] = row
    if not usable:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in excluded.items())
        raise StylescopeError(f"no question is left to evaluate on ({reasons}); give new questions with answers")
    return list(usable.values()), excluded


class _Replies:
    """One arm's graded samples. A later run with more samples, questions or arms keeps them."""

    def __init__(
        self, run: RunFolder, arm: _Arm, asked: list[Any], samples: int, sampling: dict[str, Any], seed: int
    ) -> None:
        self.arm, self.asked = arm, asked
        prefixes = len(arm.styles) or 1
        self.shape = (len(asked), prefixes, samples // prefixes)
        identity = [arm.model.identity[name] for name in ("revision", "template", "backend", "dtype")]
        stems = [content_key(identity, prompt_for(row), row["answer"]) for row in asked]
        self.keys = [f"{stems[question]}-{prefix}-{sample}" for question, prefix, sample in np.ndindex(self.shape)]
        row_of = dict(zip(stems, asked, strict=True))

        def sample(keys: list[str]) -> Batch:
            places = [key.split("-") for key in keys]
            prompts = {stem: arm.prompts(row_of[stem]) for stem in {place[0] for place in places}}
            requests = [
                Request(prompts[stem][int(prefix)], (seed, question_id(row_of[stem]), int(prefix), int(n)))
                for stem, prefix, n in places
            ]
            replies = arm.generate(requests, sampling)
            records = [
                {"text": reply.text, "n_tokens": len(reply.token_ids), "truncated": reply.truncated}
                for reply in replies
            ]
            return records, {"surface": surface_features([reply.text for reply in replies])}

        size = arm.model.batch_size(sampling["max_new_tokens"])
        self.rows: Rows = run.fill("samples", self.keys, sample, size, unit="replies")
        arm.model.release()

        def grade(keys: list[str]) -> Batch:
            answers = (row_of[key.split("-")[0]]["answer"] for key in keys)
            return list(
                map(is_correct, (record["text"] for record in self.rows.records(keys)), answers, strict=True)
            ), {}

        self.grades: Rows = run.fill(f"grades-{VERSION}", self.keys, grade, _GRADED_AT_ONCE, unit="replies")

    def lines(self) -> Iterator[dict[str, Any]]:
        _, prefixes, each = self.shape
        for number, row in enumerate(self.asked):
            keys = self.keys[number * prefixes * each : (number + 1) * prefixes * each]
            grades = self.grades.records(keys)
            for place, record in enumerate(self.rows.records(keys)):
                style = self.arm.styles[place // each] if self.arm.styles else None
                line = {"arm": self.arm.name, "question": row["question"], "style": style, **record}
                yield line | {"correct": grades[place]}

    def graded(self) -> Graded:
        columns = np.array([(line["correct"], line["truncated"], line["n_tokens"]) for line in self.lines()])
        correct, truncated, lengths = columns.T.reshape(3, *self.shape)
        realised = np.zeros(self.shape, int)
        if self.arm.styles and self.arm.profile:
            surface = self.rows.array("surface", self.keys) / self.arm.profile["scale"]
            distances = [((surface - centroid) ** 2).sum(1) for centroid in self.arm.profile["centroids"]]
            realised = np.argmin(distances, 0).reshape(self.shape)
        return Graded(self.arm.name, self.arm.styles, correct.astype(bool), truncated, lengths, realised)
