"""Check `compare`'s thresholds on a real model, with wordings whose right verdict is known beforehand.

Near-copies should be the same, fresh placebos should have no effect, and unlike wordings should not be the same.

    python experiments/calibrate_verdicts.py --model HuggingFaceTB/SmolLM2-135M-Instruct --out runs/calibration
"""

from collections import Counter
from itertools import combinations
from pathlib import Path

import click
import numpy as np

import stylescope as ss
from stylescope.cli import options
from stylescope.inputs import builtin_placebos

NEAR_COPIES = [
    ("Keep it brief.", "Please keep it brief."),
    ("Avoid mannered prose.", "Avoid any mannered prose."),
    ("Use rich, flowery language.", "Use flowery, rich language."),
    ("Use a formal tone.", "Use a formal tone!"),
    ("Write in a friendly tone.", "Write with a friendly tone."),
    ("Explain at length.", "Explain it at length."),
    ("Think step by step.", "Think step-by-step."),
    ("Talk like a pirate.", "Speak like a pirate."),
    ("Answer in French.", "Reply in French."),
    ("Use bullet points.", "use bullet points"),
]
FRESH_PLACEBOS = [
    "Answer the request below.",
    "Respond to the following request.",
    "Please complete the task below.",
    "Here is my message.",
    "A task is given next.",
    "Please read the following.",
    "I would like your help with this.",
    "What follows is for you.",
    "Reply to the text underneath.",
    "Here you go.",
]


def tally(title: str, rows: list[dict], verdict: str, value: str) -> None:
    counts = ", ".join(f"{count} {name}" for name, count in Counter(row[verdict] for row in rows).most_common())
    least, middle, most = np.nanpercentile(np.array([row[value] for row in rows], float), [0, 50, 100])
    click.echo(f"{title}: {counts}; {value} {least:.2f} to {most:.2f}, median {middle:.2f}")


@click.command(help=__doc__)
@options.out
@options.model()
def main(out: Path, model: options.ModelChoice) -> None:
    styles = [{"text": placebo.text, "cluster": "placebo"} for placebo in builtin_placebos()]
    styles += [{"text": text, "cluster": "fresh"} for text in FRESH_PLACEBOS]
    styles += [{"text": text, "cluster": f"pair{index}"} for index, pair in enumerate(NEAR_COPIES) for text in pair]
    tables = ss.sweep(model.load(), styles, out=out, max_new_tokens=0, limit=60).tables

    wordings = [row for row in tables["wordings"] if row["cluster"].startswith("pair")]
    pairs = {(row["first"], row["second"]): row for row in tables["pairs"]}
    firsts, seconds = [row["style"] for row in wordings[::2]], [row["style"] for row in wordings[1::2]]
    tally("Fresh placebos", [row for row in tables["wordings"] if row["cluster"] == "fresh"], "effect", "strength")
    tally("Built-in placebos", [row for row in tables["wordings"] if row["cluster"] == "placebo"], "effect", "strength")
    tally("Style wordings", wordings, "effect", "strength")
    tally("Near-copies", [pairs[pair] for pair in zip(firsts, seconds, strict=True)], "verdict", "cosine")
    tally("Unlike wordings", [pairs[pair] for pair in combinations(firsts, 2)], "verdict", "cosine")


if __name__ == "__main__":
    main()
