"""How often a sweep's verdicts, at default settings, agree with the truth that `truth.py` finds in sampled replies.

    python experiments/verdicts/score.py HuggingFaceTB/SmolLM2-360M-Instruct runs/samples-360M held_out runs/held-out

It uses the tasks that `stylescope compare` does. "Cannot tell" counts as wrong.
"""

from itertools import combinations
from pathlib import Path

import click
from truth import Truth

import stylescope as ss
from stylescope.prompts.compare import TASKS
from stylescope.prompts.verdicts import DERAILED

Case = tuple[str, str | None, str]  # a wording or a pair, the truth, and the verdict


def report(title: str, cases: list[Case], named: bool = True) -> None:
    clear = [case for case in cases if case[1]]
    wrong = [case for case in clear if case[1] != case[2]]
    unsure = sum(verdict == "undecided" for *_, verdict in wrong)
    click.echo(
        f"{title}: {len(clear) - len(wrong)} of {len(clear)} right, {unsure} cannot tell, {len(wrong) - unsure} wrong"
        f" ({len(cases) - len(clear)} more have no clear truth)"
    )
    for name, truth, verdict in wrong if named else []:
        click.echo(f"    {name}: {verdict}, but truly {truth}")


@click.command(help=__doc__)
@click.argument("name", metavar="MODEL")
@click.argument("samples", type=Path)
@click.argument("split", type=click.Choice(["tuning", "held_out"]))
@click.argument("out", type=Path)
def main(name: str, samples: Path, split: str, out: Path) -> None:
    truth = Truth(samples, split)
    family = {wording: row["family"] for wording, row in truth.wordings.items()}
    styles = [{"id": wording, "text": row["text"], "cluster": row["family"]} for wording, row in truth.wordings.items()]
    tables = ss.sweep(ss.load_model(name), styles, out=out, limit=TASKS).tables

    # The truth knows only whether there is a style effect, and a derailed model has none.
    found = {row["style"]: "no_effect" if row["effect"] in DERAILED else row["effect"] for row in tables["wordings"]}
    effects = [(wording, truth.effect(wording), found[wording]) for wording in family]
    verdict_of = {(row["first"], row["second"]): row["verdict"] for row in tables["pairs"]}
    within, across = [], []
    for one, other in combinations([wording for wording in family if family[wording] != "idle"], 2):
        case = (f"{one} and {other}", truth.pair(one, other), verdict_of[one, other])
        (within if family[one] == family[other] else across).append(case)

    report("Effects, and pairs within a family", effects + within)
    report("Pairs across families", across, named=False)
    report("Real opposites", [case for case in within + across if case[1] == "opposed"], named=False)
    report("Real effects", [case for case in effects if case[1] == "effect"], named=False)
    idle = [found[wording] for wording in family if family[wording] == "idle"]
    click.echo(f"Idle sentences given a style effect: {idle.count('effect')} of {len(idle)}")


if __name__ == "__main__":
    main()
