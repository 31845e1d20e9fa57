"""Check `compare`'s thresholds on a real model, with wordings whose right verdict is known beforehand.

Near-copies should be the same, fresh placebos should have no effect, and unlike wordings should not be the same.
A wording should be enough without its near-copy or a placebo, and should need an unlike wording's help.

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
from stylescope.prompts.datasheet import DataSheet
from stylescope.prompts.gram import centre
from stylescope.prompts.saved import Captures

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
LOOK_ALIKES = [  # a word apart, and unlike in meaning: the hard case
    ("Keep it brief.", "Keep it detailed."),
    ("Avoid mannered prose.", "Use mannered prose."),
    ("Use a formal tone.", "Use a casual tone."),
    ("Write in a friendly tone.", "Write in a hostile tone."),
    ("Talk like a pirate.", "Talk like a lawyer."),
    ("Answer in French.", "Answer in German."),
    ("Use bullet points.", "Never use bullet points."),
    ("Give a short answer.", "Give a long answer."),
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


def tally(title: str, judged: list[tuple[str, float]]) -> None:
    verdicts, values = zip(*judged, strict=True)
    counts = ", ".join(f"{count} {name}" for name, count in Counter(verdicts).most_common())
    least, middle, most = np.nanpercentile(values, [0, 50, 100])
    click.echo(f"{title}: {counts}; {least:.2f} to {most:.2f}, median {middle:.2f}")


@click.command(help=__doc__)
@options.out
@options.model()
def main(out: Path, model: options.ModelChoice) -> None:
    placebos, firsts = [placebo.text for placebo in builtin_placebos()], [first for first, _ in NEAR_COPIES]
    wordings = list(dict.fromkeys(text for pair in NEAR_COPIES + LOOK_ALIKES for text in pair))
    additions = {
        "a near-copy": NEAR_COPIES[:5],
        "a placebo": list(zip(firsts[:5], FRESH_PLACEBOS[:5], strict=True)),
        "an unlike wording": list(zip(firsts[:5], firsts[5:], strict=True)),
    }
    joined = [" ".join(pair) for pairs in additions.values() for pair in pairs]
    styles = [{"text": text, "cluster": "placebo"} for text in placebos]
    styles += [{"text": text, "cluster": "tested"} for text in FRESH_PLACEBOS + wordings + joined]
    ss.sweep(model.load(), styles, out=out, max_new_tokens=0, limit=60)

    captures = Captures.open(out)
    sheet = DataSheet(captures, centre(captures.residuals(captures.n_blocks - 1)))
    at = {style.text: index for index, style in enumerate(captures.design.styles)}
    for title, texts in {"Fresh placebos": FRESH_PLACEBOS, "Built-in placebos": placebos, "Wordings": wordings}.items():
        tally(f"{title}, strength", [(sheet.effect(at[t]).name, sheet.strength.estimate[at[t]]) for t in texts])
    likenesses = {"Near-copies": NEAR_COPIES, "Unlike": combinations(firsts, 2), "Look-alikes": LOOK_ALIKES}
    for title, pairs in likenesses.items():
        places = [(at[first], at[second]) for first, second in pairs]
        tally(f"{title}, cosine", [(sheet.verdict(*pair).name, sheet.cosine.estimate[pair]) for pair in places])
    for title, pairs in additions.items():
        trios = [(at[kept], at[dropped], at[f"{kept} {dropped}"]) for kept, dropped in pairs]
        shares = [sheet.effects.share_given_by(kept, together).estimate for kept, _, together in trios]
        tally(f"Share without {title}", list(zip([sheet.enough(*trio).name for trio in trios], shares, strict=True)))


if __name__ == "__main__":
    main()
