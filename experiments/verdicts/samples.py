"""Sample the replies from which `truth.py` tells what each wording really does.

    python experiments/verdicts/samples.py HuggingFaceTB/SmolLM2-360M-Instruct runs/samples-360M tuning held_out

The wordings in `wordings.csv` are model-written. The tasks are built-in ones that no verdict uses by default.
"""

import csv
from pathlib import Path

import click

import stylescope as ss
from stylescope.inputs import balanced, read_tasks
from stylescope.store import RunFolder, content_key

TEMPERATURE, TOP_P, MAX_NEW_TOKENS = 0.7, 0.95, 256
TASKS = balanced(read_tasks()[::-1], 78)


def read_wordings(*splits: str) -> list[dict[str, str]]:
    with Path(__file__).with_name("wordings.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return [row for split in splits for row in rows if row["split"] == split]


def saved_replies(folder: Path, wording: str) -> list[str]:
    return RunFolder.open(folder).rows("samples").records([content_key(wording)])[0]


@click.command(help=__doc__)
@click.argument("name", metavar="MODEL")
@click.argument("out", type=Path)
@click.argument("splits", nargs=-1, required=True, type=click.Choice(["tuning", "held_out"]))
def main(name: str, out: Path, splits: tuple[str, ...]) -> None:
    model = ss.load_model(name)
    # An idle sentence asks for nothing by design, so it needs no samples.
    wordings = [row["text"] for row in read_wordings("control", *splits) if row["family"] != "idle"]
    by_key = {content_key(wording): wording for wording in wordings}

    def sample(keys: list[str]) -> tuple[list, dict]:
        prompts = [task.prompt(by_key[key]) for key in keys for task in TASKS]
        texts = [reply.text for reply in ss.generate(model, prompts, MAX_NEW_TOKENS, TEMPERATURE, TOP_P)]
        return [texts[start : start + len(TASKS)] for start in range(0, len(texts), len(TASKS))], {}

    with RunFolder.start(out, "samples", model.identity) as run:
        run.fill("samples", list(by_key), sample, 3, "wordings")


if __name__ == "__main__":
    main()
