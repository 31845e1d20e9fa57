"""A shorter prompt made of the user's own rules: chosen on some of the tasks, and checked on the others."""

import numpy as np

from stylescope import stats
from stylescope.prompts.audit.evidence import Evidence
from stylescope.prompts.audit.records import Shorter
from stylescope.prompts.audit.verdicts import Finding, Verdicts
from stylescope.records import Interval

# Shares of the effect: under which a line goes back, under which even an idle one may, and that it must bring.
_ENOUGH, _TOO_LITTLE, _WORTH_A_LINE = 0.88, 0.8, 0.03
_TRIES = 4  # of putting a line back


def shorten(evidence: Evidence, findings: list[Finding]) -> Shorter:
    """`findings` are those on all the tasks."""
    rules, n_tasks = evidence.rules, len(evidence.readings.tasks)
    order = np.random.default_rng(0).permutation(n_tasks)  # a file's order could put all of one kind in one part
    checking, choosing = np.sort(order[: n_tasks // 3]), np.sort(order[n_tasks // 3 :])
    chosen = _choose(evidence, choosing)
    lost = evidence.readings.under(rules.only(chosen)).divergence
    kept = share_of_effect(evidence.nothing.divergence - lost, evidence, checking)
    # A rule that only a checking task calls on must stay too. The check stands without it, and so errs low.
    put_back = _standing(findings, [*sorted(chosen), *range(len(rules))]) - chosen
    lines = [rule + 1 for rule in sorted(chosen | put_back)]
    return Shorter(rules.only(chosen | put_back), kept, lines, sorted(rule + 1 for rule in put_back), len(checking))


def share_of_effect(nats: np.ndarray, evidence: Evidence, tasks: np.ndarray) -> Interval:
    """Of the divergence between the whole prompt and none."""
    return stats.share_of_total(nats[tasks], evidence.nothing.divergence[tasks])


def _choose(evidence: Evidence, tasks: np.ndarray) -> set[int]:
    def kept(rules: set[int]) -> float:
        lost = evidence.readings.under(evidence.rules.only(rules)).divergence
        return 1 - share_of_effect(lost, evidence, tasks).estimate

    by_loss = np.argsort([-one.divergence[tasks].sum() for one in evidence.without], kind="stable").tolist()
    findings = Verdicts(evidence, tasks).findings
    chosen = _standing(findings, by_loss)
    share = kept(chosen)
    dropped = sorted(
        (rule for rule in by_loss if rule not in chosen), key=lambda rule: findings[rule].verdict == "idle"
    )
    for rule in dropped[:_TRIES]:
        wanted = _TOO_LITTLE if findings[rule].verdict == "idle" else _ENOUGH
        if share < wanted and (better := kept(chosen | {rule})) >= share + _WORTH_A_LINE:
            chosen, share = chosen | {rule}, better
    return chosen


def _standing(findings: list[Finding], order: list[int]) -> set[int]:
    """All but the idle rules and those that lose a conflict. Of rules that cover for each other, the first in order."""
    standing: set[int] = set()
    for rule in order:
        finding = findings[rule]
        loses = any(winner == other for other, winner in finding.conflicts.items())
        covered = any(cover in standing or not findings[cover].covered_by for cover in finding.covered_by)
        if finding.verdict != "idle" and not loses and not covered:
            standing.add(rule)
    return standing
