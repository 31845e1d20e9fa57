"""How often does the judge name a clear contrast rightly, beside the paper's judge, which is only asked?

    python experiments/naming_accuracy.py --model HuggingFaceTB/SmolLM2-360M-Instruct

The contrasts and the words that count as right are model-written, and were fixed before any judge read them.
The namer's weights were chosen on other texts.
"""

import time
from collections import Counter
from pathlib import Path

import click

from stylescope.cli import options
from stylescope.cli.output import say
from stylescope.inputs import read_rows
from stylescope.naming import ask_for_labels, name_difference
from stylescope.stats import proportion_interval

SIDES = ("negative", "positive")


@click.command(help=__doc__)
@click.option("--contrasts", type=options.FILE, default=Path(__file__).with_name("naming_contrasts.csv"))
@options.model()
def main(contrasts: Path, model: options.ModelChoice) -> None:
    rows = list(read_rows(contrasts, [*SIDES, *(f"{side}_words" for side in SIDES)]))
    judge, right, start = model.load(), Counter[str](), time.perf_counter()
    for row in rows:
        texts = [row[side].split(" | ") for side in SIDES]
        label = name_difference(judge, *texts)
        shown = []
        for method, words in (("ranked", (label.opposite, label.name)), ("asked", ask_for_labels(judge, *texts))):
            for side, word in zip(SIDES, words, strict=True):
                hit = not set(word.split()).isdisjoint(row[f"{side}_words"].split())
                right[f"{method}, {side} side"] += hit
                shown.append(f"{word or '?'}{'' if hit else ' (x)'}")
        wanted = " to ".join(row[f"{side}_words"].split()[0] for side in SIDES)
        say(f"{wanted:30} ranked: {' to '.join(shown[:2]):40} asked: {' to '.join(shown[2:])}")
    for name, hits in right.items():
        say(f"{name}: {hits} of {len(rows)} right, {proportion_interval(hits, len(rows)).text('.0%')}")
    say(f"{(time.perf_counter() - start) / len(rows):.1f} s a contrast")


if __name__ == "__main__":
    main()
