"""Whether each rule is needed, redundant, conflicting or idle, on a given set of tasks."""

from dataclasses import dataclass, field
from itertools import combinations, product

import numpy as np

from stylescope import stats
from stylescope.prompts.audit.evidence import Evidence

# A rule acts when its strength is over a floor, which is about a ninth of a token changed in each reply, and many
# times that of a harmless sentence. On a single task, it must move the reply by so many nats, and so many times.
_LEAST_STRENGTH, _TIMES_HARMLESS = 0.11, 4
_LEAST_NATS, _TIMES_ON_ONE_TASK = 4.0, 6
_CLASH = 0.7  # the product of two opposite changes to a token, each as a share of its rule's largest
_FEW_TASKS = 0.2  # a share of them
_ALIKE, _OPPOSED = 0.7, -0.3  # cosines of two rules' effects by themselves
_AS_ALONE, _UNDOES = 0.4, -0.6  # cosines of what one adds to the whole with its own effect by itself, and another's
# Shares of a rule's effect by itself: that it still adds, that another supplies, and that a rival takes away.
_ADDS, _ADDS_MOST, _COVERS, _TAKES = 0.1, 0.5, 0.6, 0.12
_DEMAND = 0.5  # of the probability at one place in a reply, moved to other tokens


@dataclass
class Finding:
    verdict: str = "idle"
    acts_alone: bool = False
    tasks: list[int] = field(default_factory=list)  # where it matters, if that is on only a few
    covered_by: list[int] = field(default_factory=list)
    conflicts: dict[int, int | None] = field(default_factory=dict)  # the other rule, and the winner if there is one


class Verdicts:
    def __init__(self, evidence: Evidence, tasks: np.ndarray) -> None:
        self.evidence, self.tasks = evidence, tasks
        whole, plain = evidence.whole, evidence.plain
        self.alone = evidence.effects([(one, plain) for one in evidence.alone], tasks)
        self.added = evidence.effects([(whole, one) for one in evidence.without], tasks)
        self.edits = evidence.effects([(one, whole) for one in evidence.edits], tasks)
        [self.present] = evidence.effects([(whole, plain)], tasks).totals
        # Two idle sentences differ by twice the strength of one.
        self._harmless = evidence.effects(list(combinations(evidence.idle, 2)), tasks).strength.mean() / 2
        self.findings = [self._by_itself(rule) for rule in range(len(evidence.rules))]
        active = [rule for rule, finding in enumerate(self.findings) if finding.acts_alone]
        for one, other in combinations(active, 2):
            self._relate(one, other)
        # "Do not apologise" does nothing by itself. It shows only in what it takes from another rule.
        needed = [rule for rule, finding in enumerate(self.findings) if finding.verdict == "needed"]
        for one, other in product(sorted(set(needed) - set(active)), active):
            if _cosine(self.added.totals[one], self.alone.totals[other]) <= _UNDOES:
                self._conflict(one, other, self._nearer(one, other))
        for finding in self.findings:
            finding.verdict = (
                "conflicting" if finding.conflicts else "redundant" if finding.covered_by else finding.verdict
            )

    def _by_itself(self, rule: int) -> Finding:
        evidence, like, own = self.evidence, self.evidence.edits_like(rule), self.alone.totals[rule]
        acts_alone = _acts(self.alone.strength[rule], self._harmless)
        harmless_share = max(abs(_share(edit, own)) for edit in self.edits.totals[1:])
        adds = acts_alone and _share(self.added.totals[rule], own) > max(_ADDS, harmless_share)
        noise = np.mean([edit.divergence[self.tasks] for edit in evidence.edits[like]], 0)
        lost = evidence.without[rule].divergence[self.tasks]
        moved = _stand_out(lost, noise)
        is_rare = moved.mean() <= _FEW_TASKS and lost[moved].sum() > lost.sum() / 2
        if adds and _cosine(self.added.totals[rule], own) >= _AS_ALONE:
            return Finding("needed", acts_alone, self.tasks[moved & is_rare].tolist())
        harmless = self.edits.strength[like].mean()
        matters = _acts(self.added.strength[rule], harmless)
        if matters or moved.any():  # but perhaps only because the other rules moved up
            replaced = evidence.replaced(rule)
            if matters and _acts(evidence.effects([(evidence.whole, replaced)], self.tasks).strength[0], harmless):
                return Finding("needed", acts_alone, self.tasks[moved & is_rare].tolist())
            moved &= _stand_out(replaced.divergence[self.tasks], noise)
        # It may act by itself on only a few tasks too, and another rule may cover for it there.
        spread = np.mean([idle.distance(evidence.plain)[self.tasks] for idle in evidence.idle], 0)
        acts_alone |= bool(_stand_out(evidence.alone[rule].distance(evidence.plain)[self.tasks], spread).any())
        return Finding("needed" if moved.any() else "idle", acts_alone, self.tasks[moved].tolist())

    def _relate(self, one: int, other: int) -> None:
        first, second = self.alone.totals[[one, other]]
        cosine = _cosine(first, second)
        if cosine >= _ALIKE:
            for rule, cover in ((one, other), (other, one)):
                own = self.alone.totals[rule]
                is_covered = _share(self.alone.totals[cover], own) >= _COVERS and _share(self.present, own) >= _ADDS
                if is_covered and _share(self.added.totals[rule], own) < _ADDS_MOST:
                    self.findings[rule].covered_by.append(cover)
            return
        # Rivals have much in common, such as leaving the usual first word. What each alone asks for is the rest.
        own = {
            one: first - max(_share(first, second), 0) * second,
            other: second - max(_share(second, first), 0) * first,
        }
        takes = any(self._takes(rule, own[rival]) for rule, rival in ((one, other), (other, one)))
        is_broad = [_acts(self.alone.strength[rule], self._harmless) for rule in (one, other)]
        if is_broad[0] == is_broad[1] and _are_opposed(first, second):
            self._conflict(one, other, self._nearer(one, other))
        elif takes and (leads := self._contest(one, other)) is not None:
            self._conflict(one, other, leads)

    def _conflict(self, one: int, other: int, leads: np.ndarray) -> None:
        """`leads` is how far the first is ahead, on each task."""
        lead = stats.mean_interval(leads)
        winner = one if lead.low > 0 else other if lead.high < 0 else None
        self.findings[one].conflicts[other] = self.findings[other].conflicts[one] = winner

    def _nearer(self, one: int, other: int) -> np.ndarray:
        """The replies are nearer to those without the loser than to those without the winner."""
        first, second = (np.sqrt(self.evidence.without[rule].divergence[self.tasks].clip(0)) for rule in (one, other))
        return first - second

    def _takes(self, rule: int, effect: np.ndarray) -> bool:
        """Any line weakens the others a little."""
        harmless = min(_share(edit, effect) for edit in self.edits.totals[self.evidence.edits_like(rule)])
        return _share(self.added.totals[rule], effect) < min(harmless, 0) - _TAKES

    def _contest(self, one: int, other: int) -> np.ndarray | None:
        """If they call for different tokens at the same place, on most tasks where both call for any: how much
        likelier the first one's are there, under the whole prompt."""
        plain = self.evidence.plain.probabilities[self.tasks]
        first, second = (
            (self.evidence.alone[rule].probabilities[self.tasks] - plain)[..., :-1].clip(0) for rule in (one, other)
        )
        demands = np.array([first.sum(-1), second.sum(-1)])  # [2, tasks, tokens]
        contested = demands.min(0) - np.minimum(first, second).sum(-1) > _DEMAND
        if contested.any(-1).sum() <= (demands.max(-1) > _DEMAND).all(0).sum() / 2:
            return None
        leads = (self.evidence.whole.probabilities[self.tasks, :, :-1] * np.sign(first - second)).sum(-1)
        return (leads * contested).sum(-1)[contested.any(-1)]


def _acts(strength: float, harmless: float) -> bool:
    return bool(strength > max(_LEAST_STRENGTH, _TIMES_HARMLESS * harmless))


def _stand_out(nats: np.ndarray, noise: np.ndarray) -> np.ndarray:
    return nats > np.maximum(_LEAST_NATS, _TIMES_ON_ONE_TASK * np.maximum(noise, noise.mean()))


def _are_opposed(one: np.ndarray, other: np.ndarray) -> bool:
    """On the whole, or on the token that both move most, as short and long replies do with the end marker."""
    clashes = -(one / np.abs(one).max()) * (other / np.abs(other).max())
    return _cosine(one, other) <= (0 if clashes.max() >= _CLASH else _OPPOSED)


def _cosine(one: np.ndarray, other: np.ndarray) -> float:
    return float(one @ other / max(np.linalg.norm(one) * np.linalg.norm(other), 1e-12))


def _share(effect: np.ndarray, of: np.ndarray) -> float:
    return float(effect @ of / max(of @ of, 1e-12))
