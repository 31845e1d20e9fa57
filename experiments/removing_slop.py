"""Does "Remove all mannered prose" work, and what works better? The wordings and the tasks are model-written.

python experiments/removing_slop.py HuggingFaceTB/SmolLM2-360M-Instruct runs/slop
"""

from pathlib import Path

import click

import stylescope as ss

WORDINGS = [
    "Remove all mannered prose.",
    "Use plain, everyday words.",
    "State only concrete facts.",
    "Write it for a six-year-old.",
    "Use rich, flowery language.",
]
FORMS = ["Describe {} in one paragraph.", "In one paragraph, say why people care about {}."]
SUBJECTS = [
    *("a farmers' market", "an old lighthouse", "a public library", "a night train", "the first snow", "a jazz club"),
    *("a family recipe", "a mountain village", "a community garden", "a handwritten letter", "a river at dusk"),
    "a school reunion",
]


@click.command(help=__doc__)
@click.argument("name", metavar="MODEL")
@click.argument("out", type=Path)
def main(name: str, out: Path) -> None:
    styles = [{"text": text, "promise": "more slop" if "flowery" in text else "less slop"} for text in WORDINGS]
    tasks = [form.format(subject) for form in FORMS for subject in SUBJECTS]
    summary = ss.sweep(ss.load_model(name), styles, tasks, out, max_new_tokens=96).summary
    [answer] = [answer for answer in summary["answers"] if answer["key"] == "slop"]
    click.echo("\n".join([answer["answer"], *answer["details"], f"Report: {ss.write_report(out)}"]))


if __name__ == "__main__":
    main()
