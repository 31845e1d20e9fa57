"""Blind sheets for people to fill in, and reading them back. A sheet that is on disk is never overwritten.

wishes.csv    shows only the prompts, and asks which sliders one would want for each
ratings.csv   shows one pole text and one word a row, shuffled, with no axis, side or score
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from stylescope.errors import StylescopeError
from stylescope.inputs import Row, read_rows
from stylescope.results import Result, Table, write_csv
from stylescope.store import content_key, write_bytes
from stylescope.text.printable import printable

MAX_ROWS, MAX_BYTES, MAX_WISHES = 100_000, 200_000_000, 50
WISHES, RATINGS = "sliders", "rating"  # the column to fill in
_NAMED = {WISHES: "wish", RATINGS: "rating"}
_WISH = "Which style sliders would you want for replies to this prompt? A word or two each, with commas between."
_RATE = "How well does the word describe the text's style, from 1 (not at all) to 5 (very well)?"


def write_sheets(result: Result) -> None:
    assert result.folder
    wishes = [
        {"item": item, "question": _WISH, "prompt": printable(prompt), WISHES: ""}
        for item, prompt in _prompt_items(result.summary).items()
    ]
    ratings = [
        {"item": item, "question": _RATE, "text": printable(pole["text"]), "word": pole["word"], RATINGS: ""}
        for item, pole in sorted(_pole_items(result.summary).items())  # ids are hashes, so this shuffles
    ]
    for name, rows in (("wishes", wishes), ("ratings", ratings)):
        _write_beside(result.folder / "sheets", name, rows)


@dataclass(frozen=True)
class Sheet:
    file: Path
    rows: list[Row]  # those with an answer


def read_sheets(files: Sequence[Path], answer: str) -> list[Sheet]:
    """`answer` is the column that people fill in. A copy of a sheet is refused: it would count one person twice."""
    sheets = [_read_sheet(file, answer) for file in files]
    first_with: dict[str, Sheet] = {}
    for sheet in sheets:
        first = first_with.setdefault(content_key(sorted(_answer(row, answer) for row in sheet.rows)), sheet)
        if sheet.rows and first is not sheet:
            raise StylescopeError(
                f"{sheet.file} has the very answers of {first.file}, so one person would count twice; "
                "leave out the copy or, if two people agree, add a column 'rater' with each one's name"
            )
    return sheets


def find_sheets(folder: Path) -> tuple[dict[str, list[Path]], list[str]]:
    """The files in `sheets/` by the column to fill in that they have, and the names of those that are no sheet."""
    found: dict[str, list[Path]] = {WISHES: [], RATINGS: []}
    others = []
    for file in filter(Path.is_file, sorted((folder / "sheets").rglob("[!.~]*"))):  # Excel's lock files start with ~
        answers = [answer for answer in found if _is_sheet(file, answer)]
        # One that is only named like a sheet is taken too, so that reading it tells its fault.
        answers = answers or [answer for answer, word in _NAMED.items() if word in file.name.casefold()]
        for answer in answers:
            found[answer].append(file)
        if not answers:
            others.append(file.name)
    return found, others


def wish_lists(sheets: Sequence[Sheet], summary: dict[str, Any]) -> dict[str, list[list[str]]]:
    """For each prompt, each person's list. A row is a list, except that a sheet's rows with one `rater` are joined."""
    items = _prompt_items(summary)
    prompts = {prompt.strip(): prompt for prompt in items.values()}
    lists: dict[str, dict[Any, list[str]]] = defaultdict(dict)
    for file, row in ((sheet.file, row) for sheet in sheets for row in sheet.rows):
        if (prompt := items.get(row["item"]) or prompts.get(row["prompt"])) is None:
            raise StylescopeError(f"{row.place}: this run has no such item or prompt; use the run's own wishes sheet")
        own = lists[prompt].setdefault((file, row["rater"].casefold() or row.place), [])
        own += filter(None, (" ".join(wish.lower().split()) for wish in re.split("[,;\n、，]", row[WISHES])))
        if len(own) > MAX_WISHES:
            raise StylescopeError(f"{row.place}: over the limit of {MAX_WISHES} sliders a person; keep the main ones")
    people = {prompt: [list(dict.fromkeys(own)) for own in found.values() if own] for prompt, found in lists.items()}
    return {prompt: found for prompt, found in people.items() if found}


def ratings_by_pole(sheets: Sequence[Sheet], summary: dict[str, Any]) -> list[list[int]]:
    items, ratings = _pole_items(summary), defaultdict(list)
    for row in (row for sheet in sheets for row in sheet.rows):
        if row["item"] not in items:
            raise StylescopeError(f"{row.place}: this run has no item {row['item']!r}; use the run's own ratings sheet")
        if (rating := _rating(row[RATINGS])) is None:
            raise StylescopeError(f"{row.place}: the rating is {row[RATINGS][:20]!r}; give a whole number from 1 to 5")
        ratings[row["item"]].append(rating)
    return list(ratings.values())


def _read_sheet(file: Path, answer: str) -> Sheet:
    limits: dict[str, Any] = {"max_rows": MAX_ROWS, "max_bytes": MAX_BYTES}
    rows = read_rows(file, [answer], ["item", "prompt", "rater"], may_be_empty=[answer], option="", **limits)
    return Sheet(file, [row for row in rows if row[answer]])


def _is_sheet(file: Path, answer: str) -> bool:
    try:
        return all(row["item"] or row["prompt"] for row in _read_sheet(file, answer).rows[:1])
    except StylescopeError:
        return False


def _rating(cell: str) -> int | None:
    with suppress(ValueError):
        if (number := float(cell.replace(",", "."))) in range(1, 6):
            return int(number)
    return None


def _answer(row: Row, answer: str) -> list[str]:
    """What stays the same when a sheet is saved again in another form."""
    return [row["item"] or row["prompt"], str(_rating(row[answer]) or row[answer].casefold()), row["rater"].casefold()]


def _prompt_items(summary: dict[str, Any]) -> dict[str, str]:
    return {_item(entry["prompt"]): entry["prompt"] for entry in summary["prompts"] if entry["axes"]}


def _pole_items(summary: dict[str, Any]) -> dict[str, dict[str, str]]:
    poles = [
        {"word": axis[end], "text": next(filter(None, axis["poles"][side]), "")}
        for entry in summary["prompts"]
        for axis in entry["axes"]
        for side, end in (("negative", "opposite"), ("positive", "label"))
    ]
    return {_item(pole): pole for pole in poles if pole["text"]}


def _item(content: Any) -> str:
    return f"item-{content_key(content)[:10]}"  # the prefix keeps spreadsheets from reading it as a number


def _write_beside(folder: Path, name: str, rows: Table) -> None:
    """Write under the first free name, unless this very sheet is there already."""
    with TemporaryDirectory() as scratch:
        write_csv(blank := Path(scratch) / "sheet.csv", rows)
        sheet = blank.read_bytes()
    for number in count(1):
        path = folder / (f"{name}.csv" if number == 1 else f"{name}-{number}.csv")
        if not path.exists():
            write_bytes(path, sheet)
        if path.read_bytes() == sheet:
            return
