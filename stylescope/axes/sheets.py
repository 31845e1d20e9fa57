"""Blind sheets for people to fill in, and reading them back. A sheet that is on disk is never overwritten.

wishes.csv    shows only the prompts, and asks which sliders one would want for each
ratings.csv   shows one pole text and one word a row, shuffled, with no axis, side or score
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from stylescope.errors import StylescopeError
from stylescope.inputs import Row, read_rows
from stylescope.results import Result, Table, write_csv
from stylescope.store import atomic, content_key
from stylescope.text.printable import printable

MAX_ROWS, MAX_BYTES, MAX_WISHES = 100_000, 200_000_000, 50
_WISH = "Which style sliders would you want for replies to this prompt? A word or two each, with commas between."
_RATE = "How well does the word describe the text's style, from 1 (not at all) to 5 (very well)?"


def write_sheets(result: Result) -> None:
    assert result.folder
    wishes = [
        {"item": item, "question": _WISH, "prompt": printable(prompt), "sliders": ""}
        for item, prompt in _prompt_items(result.summary).items()
    ]
    ratings = [
        {"item": item, "question": _RATE, "text": printable(pole["text"]), "word": pole["word"], "rating": ""}
        for item, pole in sorted(_pole_items(result.summary).items())  # ids are hashes, so this shuffles
    ]
    for name, rows in (("wishes", wishes), ("ratings", ratings)):
        _write_beside(result.folder / "sheets", name, rows)


def sheet_files(folder: Path, name: str) -> list[Path]:
    """The run's own sheets, and people's copies of them such as `wishes-b.csv`."""
    return sorted((folder / "sheets").glob(f"{name}*.csv"))


def read_wishes(files: Sequence[Path], summary: dict[str, Any]) -> dict[str, list[list[str]]]:
    """For each prompt, each person's list. A row is a list, except that rows with one `rater` are joined."""
    items = _prompt_items(summary)
    prompts = {prompt.strip(): prompt for prompt in items.values()}
    lists: dict[str, dict[Any, list[str]]] = defaultdict(dict)
    for file, row in _filled_rows(files, "sliders", ["item", "prompt", "rater"]):
        if (prompt := items.get(row["item"]) or prompts.get(row["prompt"])) is None:
            raise StylescopeError(f"{row.place}: this run has no such item or prompt; use the run's own wishes sheet")
        own = lists[prompt].setdefault((file, row["rater"] or row.place), [])
        own += filter(None, (" ".join(wish.lower().split()) for wish in re.split("[,;\n、，]", row["sliders"])))
        if len(own) > MAX_WISHES:
            raise StylescopeError(f"{row.place}: over the limit of {MAX_WISHES} sliders a person; keep the main ones")
    people = {prompt: [list(dict.fromkeys(own)) for own in found.values() if own] for prompt, found in lists.items()}
    return {prompt: found for prompt, found in people.items() if found}


def read_ratings(files: Sequence[Path], summary: dict[str, Any]) -> list[list[int]]:
    """For each pole that was rated, its ratings."""
    items, ratings = _pole_items(summary), defaultdict(list)
    for _, row in _filled_rows(files, "rating", ["item"]):
        if row["item"] not in items:
            raise StylescopeError(f"{row.place}: this run has no item {row['item']!r}; use the run's own ratings sheet")
        if not re.fullmatch(r"[1-5]([.,]0+)?", row["rating"]):
            raise StylescopeError(f"{row.place}: the rating is {row['rating'][:20]!r}; give a whole number from 1 to 5")
        ratings[row["item"]].append(int(row["rating"][0]))
    return list(ratings.values())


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
            with atomic(path) as partial:
                partial.write_bytes(sheet)
        if path.read_bytes() == sheet:
            return


def _filled_rows(files: Sequence[Path], answer: str, optional: list[str]) -> Iterator[tuple[Path, Row]]:
    for file in dict.fromkeys(files):
        rows = read_rows(file, [answer], optional, may_be_empty=[answer], max_rows=MAX_ROWS, max_bytes=MAX_BYTES)
        yield from ((file, row) for row in rows if row[answer])
