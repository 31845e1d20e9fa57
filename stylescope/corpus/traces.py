"""A corpus, read once and then served from a temporary file. Memory holds a few numbers for each trace, no text."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from stylescope.errors import StylescopeError
from stylescope.inputs import Source, read_rows
from stylescope.inputs.chats import transcript
from stylescope.inputs.spool import Spool
from stylescope.store import content_key


class Traces(Spool):
    """The rows that have a text, each with its `row` number in the source. The rest are counted in `excluded`."""

    def __init__(self, source: Source, required: Sequence[str], optional: Sequence[str] = ()) -> None:
        super().__init__()
        self.excluded: Counter[str] = Counter()
        numbers: dict[int, int] = {}
        questions = array("q")
        columns = ["text", *required]
        rows = read_rows(
            source,
            columns,
            optional,
            question="question" if "question" in required else None,
            reply="text",
            may_be_empty=set(columns) - {"question"},
            name="the corpus",
        )
        for number, row in enumerate(rows, 1):
            if row["text"]:
                self.append({**row, "row": number})
                questions.append(numbers.setdefault(question_id(row), len(numbers)))
            else:
                self.excluded["empty"] += 1
        if not len(self):
            raise StylescopeError(
                "every trace in the corpus is empty; check its text column, or give chats that hold replies"
            )
        self.questions = np.array(questions)  # [traces], numbered from 0 by first appearance
        self.question_ids = np.array(list(numbers))  # [questions]

    def texts(self, indices: Iterable[int]) -> list[str]:
        return [self[index]["text"] for index in indices]


def question_id(row: Mapping[str, Any]) -> int:
    """52 bits, which any JSON reader keeps exactly. Under another system prompt, a question is still the same one."""
    history = [turn for turn in row.get("history", []) if turn["role"] != "system"]
    return int(content_key(" ".join(transcript(history, row.get("question", "")).split()))[:13], 16)


def exclusions(excluded: Mapping[str, int], unit: str = "traces") -> list[str]:
    """As findings, so that nothing is dropped silently."""
    return [f"{unit.capitalize()} left out as {reason}: {count:,}." for reason, count in excluded.items() if count]


def chunks[T](items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    return iter(lambda: list(islice(iterator, size)), [])
