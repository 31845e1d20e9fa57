"""How often an audit finds what was planted in a prompt: rules, duplicates, conflicts and filler.

    python experiments/audits/score.py HuggingFaceTB/SmolLM2-360M-Instruct runs/audits shop tutor

The prompts in `prompts.csv` are model-written. A line is *followed* if, as the only line, it makes its pattern
appear in 30% more of the greedy replies than filler does; a rare rule, in any. Only followed lines and filler are
scored. A duplicate or a conflict whose partner is not followed has no clear truth, and must not be called idle.
"""

import csv
from functools import cache
from pathlib import Path

import click
import numpy as np
import regex

import stylescope as ss
from stylescope.prompts.audit.run import plan_audit
from stylescope.store import read_json, write_json

CHATS = Path(__file__).parents[2] / "tests" / "cases" / "support_chats.jsonl"
ON_BUILT_IN_TASKS = ("harbour", "desk")
FOLLOWED = 0.3
RIGHT = {"filler": "idle", "rule": "needed", "rare": "needed", "duplicate": "redundant", "conflict": "conflicting"}


@click.command(help=__doc__)
@click.argument("name", metavar="MODEL")
@click.argument("out", type=Path)
@click.argument("prompts", nargs=-1, required=True)
@click.option("--limit", type=int, help="Use only this many of the chats.")
@click.option("--max-new-tokens", default=256)
def main(name: str, out: Path, prompts: tuple[str, ...], limit: int | None, max_new_tokens: int) -> None:
    model = ss.load_model(name)
    with Path(__file__).with_name("prompts.csv").open(encoding="utf-8", newline="") as file:
        every = list(csv.DictReader(file))
    for prompt in prompts:
        rows = [row for row in every if row["prompt"] == prompt]
        text, chats = "\n".join(f"- {row['text']}" for row in rows), None if prompt in ON_BUILT_IN_TASKS else CHATS
        summary = ss.audit(model, text, chats, out / prompt, limit, max_new_tokens).summary
        if not (saved := out / f"{prompt}-followed.json").exists():
            write_json(saved, followed_lines(model, rows, plan_audit(text, chats, limit)[1]))
        followed = [row for row in rows if row["text"] in {one["text"] for one in read_json(saved)}]
        for row, line in zip(rows, summary["lines"], strict=True):
            partners = [other for other in rows if row["group"] and other["group"] == row["group"]]
            if row["planted"] != "filler" and row not in followed:
                mark = "not followed"
            elif all(partner in followed for partner in partners):
                mark = "right" if is_right(line, row, [rows.index(other) + 1 for other in partners]) else "WRONG"
            else:
                mark = "not idle" if line["verdict"] != "idle" else "WRONG"
            kept = "kept" if line["line"] in summary["shorter"]["lines"] else "dropped"
            click.echo(f"{prompt:8}{row['planted']:10}{line['verdict']:12}{mark:13}{kept:8}{row['text']}")
        click.echo(summary["findings"][-1])


def is_right(line: dict, row: dict[str, str], partners: list[int]) -> bool:
    named = line["covered_by"] if row["planted"] == "duplicate" else [one["line"] for one in line["conflicts"]]
    return line["verdict"] == RIGHT[row["planted"]] and (not partners or bool(set(named) & set(partners)))


def followed_lines(model: ss.Model, rows: list[dict[str, str]], tasks: list) -> list[dict[str, str]]:
    @cache
    def replies(line: str, tokens: int) -> list[list[int]]:
        return [r.token_ids for r in ss.generate(model, [task.prompt(f"- {line}", "system") for task in tasks], tokens)]

    def rate(row: dict[str, str], found: list[list[int]]) -> float:
        return np.mean(
            [bool(regex.search(row["pattern"], model.chat.decode(ids[: int(row["tokens"])]))) for ids in found]
        )

    rules = [row for row in rows if row["planted"] != "filler"]
    usual = replies(next(row["text"] for row in rows if row not in rules), max(int(row["tokens"]) for row in rules))
    gains = [rate(row, replies(row["text"], int(row["tokens"]))) - rate(row, usual) for row in rules]
    return [
        row for row, gain in zip(rules, gains, strict=True) if gain >= (1e-9 if row["planted"] == "rare" else FOLLOWED)
    ]


if __name__ == "__main__":
    main()
