"""Styles and tasks, from the user or from the built-in banks, with every id and label filled in and checked."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from stylescope.errors import StylescopeError
from stylescope.inputs.chats import Message, as_prompt, message, transcript
from stylescope.inputs.files import Files, names_a_file
from stylescope.inputs.rows import Row, Source, read_rows

MAX_STYLES = 1_000
MAX_TASKS = 100_000
MAX_BANK_BYTES = 200_000_000
MAX_LABEL = 200  # characters of an id, cluster or category

DATA = Path(__file__).parent.parent / "data"
NONE = "none"  # the id and cluster of the condition with no style prompt
PLACEBO = "placebo"
NO_CATEGORY = "general"


@dataclass(frozen=True)
class Style:
    id: str
    text: str
    cluster: str
    opposite: str = ""  # the name of another cluster among the same styles, or ""
    promise: str = ""  # what it is meant to do to the text, such as "shorter" or "less slop"


@dataclass(frozen=True)
class Task:
    id: str
    text: str
    category: str = NO_CATEGORY
    history: list[Message] = field(default_factory=list, hash=False)  # the turns before `text`, which is the user's

    def prompt(self, wording: str = "", place: str = "before") -> str | list[Message]:
        """With a wording `before` or `after` the user's last turn, or at the end of the `system` turn."""
        if not wording:
            return as_prompt(self.history, self.text)
        if place != "system":
            return as_prompt(self.history, "\n\n".join([wording, self.text][:: 1 if place == "before" else -1]))
        has_system = bool(self.history) and self.history[0]["role"] == "system"
        system = f"{self.history[0]['content']}\n\n{wording}" if has_system else wording
        return as_prompt([message("system", system), *self.history[has_system:]], self.text)

    @property
    def transcript(self) -> str:
        return transcript(self.history, self.text)


class Spellings(dict[str, str]):
    """Labels that differ only in case, spacing or a final stop are one, under their first spelling."""

    def of(self, label: str) -> str:
        label = " ".join(label.split())
        return self.setdefault(_folded(label), label)


def read_styles(source: Source | None = None) -> list[Style]:
    """The user's wordings, or the built-in bank. A wording with no cluster is a cluster of its own, under its id."""
    rows = read_rows(
        DATA / "styles.csv" if source is None else source,
        ["text"],
        ["id", "cluster", "opposite", "promise"],
        may_be_empty=["text"],
        name="styles",
        option="--style-column",
        max_rows=MAX_STYLES,
        max_bytes=MAX_BANK_BYTES,
    )
    wordings = [row for row in rows if any(row.values()) and not _is_none_condition(row)]
    if not wordings:
        raise StylescopeError("the styles hold no wording; add at least one")
    clusters = _unify(wordings, "cluster", known=[PLACEBO])
    in_cluster: Counter[str] = Counter()
    suggestions = []
    for row in wordings:
        in_cluster[row["cluster"]] += 1
        suggestions.append(f"{row['cluster']}_{in_cluster[row['cluster']]}" if row["cluster"] else _slug(row["text"]))
    _fill_ids(wordings, suggestions, avoid=[NONE, *clusters.values()])
    for row in wordings:
        row["cluster"] = row["cluster"] or clusters.of(row["id"])
    present = {_folded(row["cluster"]): row["cluster"] for row in wordings}
    return [
        Style(row["id"], row["text"], row["cluster"], _opposite(row, present), _label(row, "promise"))
        for row in wordings
    ]


def read_tasks(source: Source | None = None) -> list[Task]:
    """The user's tasks, or the built-in bank."""
    rows = list(
        read_rows(
            DATA / "tasks.csv" if source is None else source,
            ["text"],
            ["id", "category"],
            question="text",
            name="tasks",
            max_rows=MAX_TASKS,
            max_bytes=MAX_BANK_BYTES,
        )
    )
    _unify(rows, "category")
    _fill_ids(rows, [f"task_{number}" for number in range(1, len(rows) + 1)])
    return [Task(row["id"], row["text"], row["category"] or NO_CATEGORY, row.get("history", [])) for row in rows]


def check_place(place: str) -> None:
    if place not in ("before", "after", "system"):
        raise StylescopeError(f"the place is {place!r}; choose before, after or system")


def short_tasks() -> list[Task]:
    """The built-in ones that are quick to read many times over."""
    return [task for task in read_tasks() if len(task.text) <= 160]


def text_or_file(given: str | os.PathLike[str]) -> str:
    """A prompt that is given as its text, or as the file that holds it."""
    if isinstance(given, str) and not names_a_file(given):
        return given.strip()
    if Path(given).is_dir():
        raise StylescopeError(f"{given} is a folder; name the file that holds the prompt")
    [row] = read_rows(Files(given, whole=True), ["text"])
    return row["text"]


def builtin_placebos() -> list[Style]:
    """Sixteen wordings that ask for nothing. The first three are the built-in bank's placebo cluster."""
    return [Style(row["id"], row["text"], PLACEBO) for row in read_rows(DATA / "placebos.csv", ["id", "text"])]


def balanced(tasks: Sequence[Task], limit: int | None) -> list[Task]:
    """At most `limit` tasks, taken from each category in turn and kept in order. A larger limit only adds tasks."""
    if limit is not None and limit < 1:
        raise StylescopeError(f"the limit is {limit}; ask for at least one task")
    taken: Counter[str] = Counter()
    ranked = []  # each task's rank within its category, and its position
    for position, task in enumerate(tasks):
        taken[task.category] += 1
        ranked.append((taken[task.category], position))
    return [tasks[position] for position in sorted(position for _, position in sorted(ranked)[:limit])]


def _is_none_condition(row: Row) -> bool:
    named_none = NONE in (row["id"].casefold(), _folded(row["cluster"]))
    if named_none and row["text"]:
        raise StylescopeError(f"{row.place}: {NONE!r} names the condition with no style prompt; use another name")
    if not named_none and not row["text"]:
        raise StylescopeError(f"{row.place}: 'text' is empty; fill it in, or delete the row")
    return named_none


def _label(row: Row, column: str) -> str:
    if len(row[column]) > MAX_LABEL:
        raise StylescopeError(f"{row.place}: {column!r} is over the limit of {MAX_LABEL} characters; shorten it")
    return " ".join(row[column].split())


def _folded(label: str) -> str:
    return unicodedata.normalize("NFKC", label[:MAX_LABEL]).casefold().removesuffix(".") or label


def _unify(rows: list[Row], column: str, known: Iterable[str] = ()) -> Spellings:
    spellings = Spellings({label: label for label in known})
    for row in rows:
        row[column] = spellings.of(_label(row, column))
    return spellings


def _slug(text: str) -> str:
    return re.sub(r"\W+", "_", text[:200].casefold().replace("'", "")).strip("_")[:28].rstrip("_") or "style"


def _fill_ids(rows: list[Row], suggestions: list[str], avoid: Iterable[str] = ()) -> None:
    places: dict[str, str] = {}
    for row in rows:
        row["id"] = _label(row, "id")
        if row["id"] in places:
            first = places[row["id"]].removeprefix(row.place.rpartition(", ")[0] + ", ")
            raise StylescopeError(f"{row.place}: the id {row['id']!r} is already used in {first}; make ids unique")
        if row["id"]:
            places[row["id"]] = row.place
    taken = {label.casefold() for label in (*places, *avoid)}
    for row, suggestion in zip(rows, suggestions, strict=True):
        if not row["id"]:
            row["id"], copy = suggestion, 1
            while row["id"].casefold() in taken:
                row["id"] = f"{suggestion}_{(copy := copy + 1)}"
            taken.add(row["id"].casefold())


def _opposite(row: Row, clusters: dict[str, str]) -> str:
    """A cluster that was left out of the file is no opposite; one that looks misspelt is refused."""
    wanted, own = _folded(_label(row, "opposite")), _folded(row["cluster"])
    if wanted == own:
        raise StylescopeError(f"{row.place}: the cluster {row['cluster']!r} is its own opposite; name another")
    if wanted and wanted not in clusters and (near := get_close_matches(wanted, clusters.keys() - {own}, 1, 0.8)):
        raise StylescopeError(
            f"{row.place}: the opposite {row['opposite']!r} is not a cluster; did you mean {clusters[near[0]]!r}?"
        )
    return clusters.get(wanted, "")
