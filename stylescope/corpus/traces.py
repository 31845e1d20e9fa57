"""A corpus, read once and then served from a temporary file. Memory holds a few numbers for each trace, no text."""

import hashlib
import json
import tempfile
import weakref
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from stylescope.errors import StylescopeError
from stylescope.inputs import Source, read_rows
from stylescope.store import content_key

T = TypeVar("T")
QUESTION_ALIASES = {"prompt": "question", "problem": "question"}


class Spool:
    """A list of JSON records that lives on disk."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._ends = array("q", [0])
        self._digest = hashlib.sha256()

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, index: int) -> Any:
        self._file.seek(self._ends[index])
        return json.loads(self._file.read(self._ends[index + 1] - self._ends[index]))

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def append(self, record: Any) -> None:
        data = json.dumps(record).encode()
        self._file.seek(self._ends[-1])
        self._ends.append(self._ends[-1] + self._file.write(data))
        self._digest.update(data)

    @property
    def fingerprint(self) -> str:
        return self._digest.hexdigest()[:24]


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
            aliases=QUESTION_ALIASES if "question" in required else None,
            may_be_empty=set(columns) - {"question"},
            name="the corpus",
        )
        for number, row in enumerate(rows, 1):
            if row["text"]:
                self.append({**row, "row": number})
                questions.append(numbers.setdefault(question_id(row.get("question", "")), len(numbers)))
            else:
                self.excluded["empty"] += 1
        if not len(self):
            raise StylescopeError("every trace in the corpus is empty; check its text column")
        self.questions = np.array(questions)  # [traces], numbered from 0 by first appearance
        self.question_ids = np.array(list(numbers))  # [questions]

    def texts(self, indices: Iterable[int]) -> list[str]:
        return [self[index]["text"] for index in indices]


def question_id(question: str) -> int:
    """52 bits, which any JSON reader keeps exactly."""
    return int(content_key(" ".join(question.split()))[:13], 16)


def exclusions(excluded: Mapping[str, int], unit: str = "traces") -> list[str]:
    """As findings, so that nothing is dropped silently."""
    return [f"{unit.capitalize()} left out as {reason}: {count:,}." for reason, count in excluded.items() if count]


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    return iter(lambda: list(islice(iterator, size)), [])
