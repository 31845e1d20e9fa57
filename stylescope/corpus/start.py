"""Where the heads start, and how many styles there are: linear algebra on the frozen features.

Answers to one question share their content, so what sets them apart is style. Traces are grouped by how they differ
from their question's mean. Then, in turns, a ridge regression learns the groups from single traces, and each trace
is regrouped by what the regression says when fitted without it, with a penalty for joining its siblings' group.
"""

import warnings

import numpy as np
import scipy.linalg
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from stylescope import stats
from stylescope.corpus.features import WIDTH, fix_signs, unit

_RIDGES = np.array([0.1, 0.2, 0.4, 0.8, 1.6, 3.2])  # of the components' mean variance
_SHARPNESS = 1.5  # standard deviation of the groups' logits
_SIBLING_PENALTY = 9.0  # logits, for a group that holds all of a trace's siblings
_ROUNDS = 20
_DETAIL, _DETAIL_SIZE = 32, 0.3  # further directions in the style vector, and their length against the groups'
_FOLDS = 4
_CANDIDATES = range(2, 9)


def question_means(x: np.ndarray, questions: np.ndarray) -> np.ndarray:
    """For each row, the mean of its question's rows."""
    _, index, sizes = np.unique(questions, return_inverse=True, return_counts=True)
    sums = np.add.reduceat(x[np.argsort(index, kind="stable")], sizes.cumsum() - sizes)
    return (sums / sizes[:, None])[index]


def k_means(x: np.ndarray, count: int, starts: int, seed: int) -> np.ndarray:
    """Each row's group. Where many rows are copies, some groups stay empty."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return KMeans(count, n_init=starts, random_state=seed).fit_predict(x)


class _Grouping:
    def __init__(self, x: np.ndarray, questions: np.ndarray, seed: int) -> None:
        self.x, self.questions, self.seed = x, questions, seed
        variances, self.axes = np.linalg.eigh(x.T @ x)
        self.scores = x @ self.axes
        self.shrinkages = 1 / (variances + _RIDGES[:, None].astype(x.dtype) * variances.mean())  # [ridges, components]
        self.leverages = self.shrinkages @ (self.scores**2).T  # [ridges, traces]
        self.sizes = np.bincount(questions)[questions][:, None]

    def fit(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Each trace's probability of being in each group [traces, count], and the regression [components, count]."""
        leading = self.x[:, :64]
        differences = unit(leading - question_means(leading, self.questions))
        first = k_means(differences, count, 4, self.seed)
        members = np.eye(count, dtype=self.x.dtype)[first]
        # Faint styles need a stronger ridge. It is chosen before the groups have had a chance to adapt to one.
        errors = [self._left_out(members, ridge) - members + members.mean(0) for ridge in range(len(_RIDGES))]
        ridge = int(np.square(errors).sum((1, 2)).argmin())
        for _ in range(_ROUNDS):
            left_out = self._left_out(members, ridge)
            logits = _SHARPNESS * left_out / (left_out.std() + 1e-12)
            for _ in range(5):
                siblings = question_means(members, self.questions) * self.sizes - members
                members = (members + softmax(logits - _SIBLING_PENALTY * siblings / (self.sizes - 1).clip(1), 1)) / 2
        return members, self.axes @ self._coefficients(members, ridge)

    def _coefficients(self, members: np.ndarray, ridge: int) -> np.ndarray:
        return self.shrinkages[ridge][:, None] * (self.scores.T @ (members - members.mean(0)).astype(self.x.dtype))

    def _left_out(self, members: np.ndarray, ridge: int) -> np.ndarray:
        """What the regression says of each trace when it is fitted without that trace."""
        leverage = self.leverages[ridge][:, None]
        fitted = self.scores @ self._coefficients(members, ridge)
        return (fitted - leverage * (members - members.mean(0))) / (1 - leverage)


def choose_count(x: np.ndarray, questions: np.ndarray, seed: int) -> tuple[int, list[dict[str, float]]]:
    """The number of styles that best tells apart the answers to held-out questions, and each candidate's score.

    The score is how often two answers to one question share a style, over how often any two traces do. The smallest
    number whose score is within one standard error of the lowest is chosen.
    """
    questions = np.unique(questions, return_inverse=True)[1]
    sizes = np.bincount(questions)
    candidates = [count for count in _CANDIDATES if count <= max(2, len(x) // 8)]
    scores = np.empty((len(sizes), len(candidates)))
    for fold in range(min(_FOLDS, len(sizes))):
        held = questions % _FOLDS == fold
        grouping = _Grouping(x[~held], questions[~held], seed)
        for column, count in enumerate(candidates):
            styles = np.eye(count)[(x[held] @ grouping.fit(count)[1]).argmax(1)]
            size = sizes[questions[held]]
            shared = stats.ratio((question_means(styles, questions[held]) ** 2).sum(1) * size - 1, size - 1)
            scores[questions[held], column] = shared / (styles.mean(0) ** 2).sum()
    sharing = stats.mean_interval(scores)
    best = sharing.estimate.argmin()
    error = np.nan_to_num(np.sqrt(stats.variance(scores[:, best]) / len(sizes)))
    chosen = candidates[np.argmax(sharing.estimate <= sharing.estimate[best] + error)]
    return chosen, [{"styles": count, **sharing.at(i).columns("sharing")} for i, count in enumerate(candidates)]


def random_heads(components: int, seed: int) -> dict[str, np.ndarray]:
    random = np.random.default_rng(seed)
    hidden = min(components, WIDTH)
    heads: dict[str, np.ndarray] = {}
    for name in ("content", "style"):
        heads[f"{name}_in"] = random.normal(size=(components, hidden))
        heads[f"{name}_bias"] = np.zeros(hidden)
        heads[f"{name}_out"] = np.zeros((hidden, WIDTH))
        heads[f"{name}_bypass"] = random.normal(size=(components, WIDTH))
    return heads


def informed_heads(x: np.ndarray, questions: np.ndarray, count: int, seed: int) -> dict[str, np.ndarray]:
    """Heads whose style tells `count` groups apart, and whose content is what a question's answers share."""
    members, regression = _Grouping(x, questions, seed).fit(count)
    means = question_means(x, questions)
    within, between = (x - means).T @ (x - means), means.T @ means
    identity = np.eye(len(within))

    def leading(gain: np.ndarray, cost: np.ndarray, most: int) -> np.ndarray:
        floor = (within + between).diagonal().mean() * identity
        return fix_signs(scipy.linalg.eigh(gain, cost + floor)[1][:, ::-1][:, :most])

    def sized(directions: np.ndarray) -> np.ndarray:
        return directions / np.sqrt(((x @ directions) ** 2).sum(1).mean() + 1e-12)

    detail = _DETAIL_SIZE * sized(leading(within, between, _DETAIL))
    style = np.concatenate([sized(regression), detail], 1)

    group_means = scipy.linalg.orth(x.T @ (members - members.mean(0)), rcond=1e-6)
    erase = identity - group_means @ group_means.T
    content = erase @ leading(erase @ between @ erase, erase @ within @ erase, WIDTH)

    heads = random_heads(len(within), seed)
    random = np.random.default_rng([seed, 1])
    for name, directions in (("content", content), ("style", style)):
        rotation = np.linalg.qr(random.normal(size=(WIDTH, directions.shape[1])))[0].T
        heads[f"{name}_bypass"] = np.sqrt(WIDTH) * sized(directions) @ rotation  # unit variance in each dimension
    return heads
