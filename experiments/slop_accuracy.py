"""Does `slop` pick a model's paragraph over a writer's edit of it, and does good human prose score low?

    python experiments/slop_accuracy.py writers_edits.jsonl clear_readability.csv

EDITS has the columns `before` and `after`: the LAMP corpus of Chakrabarty, Laban and Wu (salesforce/creativity_eval,
BSD 3-Clause). HUMAN has `text`: the figures in the docs use CommonLit's CLEAR corpus (scrosseye/CLEAR-Corpus,
CC BY-NC-SA 4.0). A third of each, chosen by a hash of the text, is set aside: never tune the lists on it.
"""

import csv
import hashlib
from pathlib import Path

import click
import numpy as np

import stylescope as ss
from stylescope import stats
from stylescope.cli import options
from stylescope.cli.output import say
from stylescope.inputs import read_rows
from stylescope.text.stylometrics import SLOP_PARTS

LIKE_LENGTH = 0.1  # the most by which an edit's word count may differ from the paragraph's


@click.command(help=__doc__)
@click.argument("edits", type=options.FILE)
@click.argument("human", type=options.FILE)
def main(edits: Path, human: Path) -> None:
    pairs = list(read_rows(edits, ["before", "after"]))
    before, after = (measured([pair[side] for pair in pairs]) for side in ("before", "after"))
    aside = np.array([is_set_aside(pair["before"]) for pair in pairs])
    like = np.abs(after["words"] / before["words"] - 1) <= LIKE_LENGTH
    groups = {
        "all": np.ones_like(aside),
        "development": ~aside,
        "set aside": aside,
        "like length": like,
        "like length, set aside": like & aside,
    }
    say(f"{'Picks the model':24}{'pairs':>6}  {'by slop':20}by length")
    for name, chosen in groups.items():
        slop, length = (picks(before[key][chosen], after[key][chosen]) for key in ("slop", "words"))
        say(f"{name:24}{chosen.sum():6}  {slop:20}{length}")

    with human.open(encoding="utf-8") as file:  # the hash is of each cell as it stands, spaces included
        people = measured([row["text"] for row in csv.DictReader(file) if is_set_aside(row["text"])])
    say(f"\nMean hits per 100 words, in all pairs and in {len(people['slop'])} human passages that were set aside")
    say(f"{'':20}{'model':>8}{'edited':>8}{'human':>8}  picks the model")
    for key, label in {"slop": "slop", **{part.key: part.label for part in SLOP_PARTS}}.items():
        means = "".join(f"{texts[key].mean():8.2f}" for texts in (before, after, people))
        say(f"{label:20}{means}  {picks(before[key], after[key])}")
    lower = (people["slop"] < np.median(before["slop"])).mean()
    say(f"\n{lower:.1%} of the human passages score below the median of the models' paragraphs.")


def is_set_aside(text: str) -> bool:
    return int(hashlib.sha256(text.encode()).hexdigest(), 16) % 3 == 0


def measured(texts: list[str]) -> dict[str, np.ndarray]:
    records = list(map(ss.measure, texts))
    return {key: np.array([record[key] for record in records], float) for key in records[0]}


def picks(model: np.ndarray, edited: np.ndarray) -> str:
    """The share of pairs in which the model's paragraph scores higher. A tie counts as half."""
    return stats.proportion_interval((np.sign(model - edited) + 1).sum() / 2, len(model)).text(".0%")


if __name__ == "__main__":
    main()
