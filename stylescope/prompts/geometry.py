"""The post's view of the residuals and logits, centred on the mean of all conditions, with intervals beside it."""

from typing import Any

import numpy as np
from sklearn.manifold import smacof
from sklearn.utils.extmath import randomized_svd

from stylescope.inputs.banks import NONE, PLACEBO
from stylescope.prompts.design import Design
from stylescope.prompts.gram import Gram, diagonal
from stylescope.prompts.placebo import Effects
from stylescope.results import Table
from stylescope.stats import ratio

PCA_BLOCKS = 6
_PCA_POINTS = 1200


def overview(gram: Gram) -> dict[str, np.ndarray]:
    return {"cosine": gram.plain_cosine(), "rho": gram.plain_rho(), "rho_corrected": gram.rho().estimate}


def pca(design: Design, effects: np.ndarray, gram: Gram, block: int) -> tuple[dict[str, Any], Table]:
    """Fitted on every task's effects, whose mean is zero already. The table holds the means and a sample of tasks."""
    n_tasks, n_styles, hidden = effects.shape
    _, singular, axes = randomized_svd(effects.reshape(-1, hidden), 3, n_iter=7, flip_sign=False, random_state=0)
    missing = 3 - len(singular)
    singular, axes = np.pad(singular, (0, missing)), np.pad(axes, ((0, missing), (0, 0)))
    means = effects.mean(0)
    axes *= np.where(axes @ means[0] > 0, -1, 1)[:, None]  # `none` on the low side, so that blocks look alike
    shown = np.sort(np.random.default_rng(0).permutation(n_tasks)[: max(1, _PCA_POINTS // n_styles)])
    points = np.concatenate([means[None], effects[shown]]) @ axes.T
    rows = [
        {"block": block, "style": style.id, "cluster": style.cluster, "task": task, "x": x, "y": y, "z": z}
        for task, of_task in zip([None, *(design.tasks[task].id for task in shown)], points.tolist(), strict=True)
        for style, (x, y, z) in zip(design.styles, of_task, strict=True)
    ]
    return {"block": block, "explained_variance": ratio(singular**2, diagonal(gram.own).sum())}, rows


def mds(design: Design, cosine: np.ndarray) -> Table:
    """A map whose distances match 1 - cosine, started from the leading eigenvectors so that it is repeatable."""
    cosine = np.nan_to_num(cosine)
    np.fill_diagonal(cosine, 1)
    values, vectors = np.linalg.eigh(cosine)
    start = (vectors * np.sqrt(values.clip(1e-9)))[:, :-3:-1]
    start *= np.where(start[0] > 0, -1, 1)
    points = smacof(1 - cosine, init=start, n_init=1, eps=1e-6)[0] if (cosine < 1).any() else start
    return [
        {"style": style.id, "cluster": style.cluster, "text": style.text, "x": x, "y": y}
        for style, (x, y) in zip(design.styles, points, strict=True)
    ]


def cluster_cosines(design: Design, gram: Gram, block: int, focus: str) -> Table:
    """One block's cosines of each pair of opposites, and of two pairs with the placebo for scale."""
    rows = []
    for first, second in dict.fromkeys([*design.opposites, (NONE, PLACEBO), (PLACEBO, focus)]):
        if first != second:
            weights = design.weights[[design.cluster_group(first), design.cluster_group(second)]]
            centred = gram.mix(weights)
            rows.append(
                {"first": first, "second": second, "opposites": (first, second) in design.opposites}
                | {"block": block, "cosine": centred.plain_cosine()[0, 1]}
                | centred.cosine().at(0, 1).columns("corrected")
                | Effects(gram, weights, design.baselines).cosine().at(0, 1).columns("vs_placebo")
            )
    return rows


def consistency(design: Design, space: str, grams: dict[str | None, Gram]) -> Table:
    """`rho` of every style and cluster, from the Gram matrices of all tasks (under None) and of each category."""
    rows = []
    for category, gram in grams.items():
        mixed = gram.mix(design.weights)
        plain, corrected = mixed.plain_rho(), mixed.rho()
        rows += [
            {"level": group.level, "name": group.name, "space": space, "category": category, "n_tasks": gram.n_tasks}
            | {"rho": plain[index]}
            | corrected.at(index).columns("corrected")
            for index, group in enumerate(design.groups)
        ]
    return rows
