"""How well the styles recover a column that training never saw, such as the teacher, on held-out questions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, RidgeClassifierCV
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from stylescope import stats
from stylescope.corpus.features import unit
from stylescope.corpus.fitted import Fitted
from stylescope.corpus.settings import MOST_STYLES
from stylescope.corpus.start import k_means, question_means
from stylescope.inputs.banks import Spellings
from stylescope.results import Table

STYLE, BASELINE = "style vector z", "frozen features minus the question's mean"
TAUGHT = "a classifier that is given the labels"
_JACKKNIFE_GROUPS = 40


def recover(fitted: Fitted, column: str, styles: np.ndarray) -> tuple[Any, dict[str, Table], list[str]]:
    """The summary's entry, the tables and the findings. `styles` holds every trace's style number."""
    corpus, traces = fitted.corpus, fitted.corpus.traces
    labelled = [
        np.array([index for index in sample if traces[index][column]], int)
        for sample in (corpus.training, corpus.held_out)
    ]
    held_out = labelled[1]
    spellings = Spellings()
    known, labels = (np.array([spellings.of(traces[index][column]) for index in sample], str) for sample in labelled)
    values = np.unique(labels)
    if not 2 <= len(values) <= MOST_STYLES or len(np.unique(known)) < 2:
        why = f"it has {len(values):,} values on the held-out questions, and needs 2 to {MOST_STYLES}"
        return None, {}, [f"The styles were not scored against {column}: {why}."]
    questions = traces.questions[held_out]
    numbers = np.unique(questions, return_inverse=True)[1]
    groups = numbers % _JACKKNIFE_GROUPS

    def by_question(hits: np.ndarray) -> np.ndarray:
        return np.bincount(numbers, hits) / np.bincount(numbers)

    def interval(score: Callable[..., float], found: np.ndarray) -> stats.Interval:
        without = [score(labels[groups != group], found[groups != group]) for group in np.unique(groups)]
        return stats.jackknife_interval(score(labels, found), without).clip(-1, 1)

    def agreement(found: np.ndarray) -> dict[str, Any]:
        ari, nmi = interval(adjusted_rand_score, found), interval(normalized_mutual_info_score, found)
        return {**ari.columns("ari"), **nmi.clip(0, 1).columns("nmi")}

    def clustered(x: np.ndarray) -> dict[str, Any]:
        return agreement(k_means(x, len(values), 10, fitted.settings.seed))

    def probed(train: np.ndarray, test: np.ndarray) -> dict[str, Any]:
        probe = make_pipeline(StandardScaler(), LogisticRegression(alpha=20, max_iter=1000)).fit(train, known)
        return stats.share_interval(by_question(probe.predict(test) == labels)).columns("probe")

    def centred(x: np.ndarray, sample: np.ndarray) -> np.ndarray:
        return x - question_means(x, traces.questions[sample])

    # Scaled as the heads' inputs are: unscaled, k-means spends its clusters on a few one-word traces.
    mean, scale = fitted.arrays["pooled_mean"], fitted.arrays["pooled_scale"]
    frozen = [unit((unit(fitted.pooled(sample)) - mean) / scale).reshape(len(sample), -1) for sample in labelled]
    inputs = [fitted.inputs[sample] for sample in labelled]
    views = {
        STYLE: [unit(fitted.code("style", sample)) for sample in labelled],
        "content vector c": [unit(fitted.code("content", sample)) for sample in labelled],
        "frozen features": frozen,
        BASELINE: list(map(centred, frozen, labelled, strict=True)),
        "the heads' input": inputs,
        "the heads' input minus the question's mean": list(map(centred, inputs, labelled, strict=True)),
    }
    scores = [{"features": name, **clustered(test), **probed(train, test)} for name, (train, test) in views.items()]
    scores.append({"features": "the mixture's styles", **agreement(styles[held_out])})
    # The baseline sees a question's other answers and z does not, so this is the fairer mark for z to reach.
    taught = RidgeClassifierCV(np.logspace(-2, 2, 9)).fit(inputs[0], known).predict(inputs[1])
    scores.append({"features": TAUGHT, **agreement(taught)})
    by_label = [
        {"label": value, "style": style, "traces": int(((labels == value) & (styles[held_out] == style)).sum())}
        for value in values
        for style in range(1, styles.max() + 1)
    ]
    z, c, baseline = scores[0], scores[1], scores[3]
    chance = max(by_question(labels == value).mean() for value in values)

    def text(row: dict[str, Any], name: str, spec: str) -> str:
        return stats.Interval(row[name], row[f"{name}_low"], row[f"{name}_high"]).text(spec)

    findings = [
        f"On {len(np.unique(questions)):,} held-out questions, the styles match {column} at "
        f"{text(scores[-2], 'ari', '.2f')}, on a scale where 0 is chance and 1 is perfect (the adjusted Rand index). "
        f"Simply grouping the {BASELINE} gets {text(baseline, 'ari', '.2f')}, and "
        f"{TAUGHT} {text(scores[-1], 'ari', '.2f')}.",
        f"A classifier can tell {column} from the style vector in {text(z, 'probe', '.0%')} of traces and from the "
        f"content vector in {text(c, 'probe', '.0%')}; always guessing the commonest gives {chance:.0%}.",
    ]
    summary = {"column": column, "n_traces": len(held_out), "chance": chance, "scores": scores}
    return summary, {"recovery": scores, "styles_by_label": by_label}, findings
