"""A cloud's principal components, whether another seed would find them again, and how much of each is only layout."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from stylescope.axes.cloud import Cloud
from stylescope.errors import StylescopeError
from stylescope.sliders.sampling import MAX_SAMPLES
from stylescope.text.surface import formatting_features

SAME_AXIS = 0.7  # the cosine at which two directions share half of their variance
_SPLITS = 40
_RESAMPLED_DIMENSIONS = 96  # later components hardly move the first few, and would make large clouds slow


@dataclass(frozen=True)
class Component:
    direction: np.ndarray  # [hidden], unit length
    centre: np.ndarray  # [hidden], the cloud's mean
    scores: np.ndarray  # [samples], in standard deviations
    sd: float  # of the cloud along the direction
    explained_variance: float
    stability: float  # the cosine to expect with the same axis of another seed
    samples_needed: int | None  # for a stability of SAME_AXIS; None if no cloud would do, or this one cannot tell
    length_share: float  # of the scores' variance, that reply length explains
    entanglement: float  # the same for length and formatting together

    def position(self, activations: np.ndarray) -> float:
        return float((activations - self.centre) @ self.direction / self.sd)


def principal_components(cloud: Cloud, count: int) -> list[Component]:
    _check_varied(cloud, count)
    activations = cloud.activations.astype(np.float64)
    centre = activations.mean(0)
    left, spread, directions = np.linalg.svd(activations - centre, full_matrices=False)
    coordinates = left * spread  # [samples, components]
    stabilities = _stability(coordinates[:, : max(_RESAMPLED_DIMENSIONS, count)], count)
    length = np.log([[len(ids)] for ids in cloud.token_ids])
    layout = np.hstack([length, formatting_features(cloud.texts)])
    components = []
    for k, stability in enumerate(stabilities):
        sign = np.sign(directions[k, np.abs(directions[k]).argmax()])  # LAPACK's own sign differs between machines
        scores, sd = sign * coordinates[:, k], float(coordinates[:, k].std(ddof=1))
        length_share = _share_explained(scores, length)
        components.append(
            Component(
                direction=(sign * directions[k]).astype(np.float32),
                centre=centre,
                scores=scores / sd,
                sd=sd,
                explained_variance=float(spread[k] ** 2 / (spread**2).sum()),
                stability=float(stability),
                samples_needed=_samples_needed(len(scores), stability),
                length_share=length_share,
                entanglement=max(length_share, _share_explained(scores, layout)),
            )
        )
    return components


def _check_varied(cloud: Cloud, count: int) -> None:
    different = len(set(cloud.texts))
    if different == 0:
        raise StylescopeError(f"all {cloud.empty} replies are empty; try another prompt, or an instruction-tuned model")
    if different <= count:
        cause = "the replies are all identical" if different == 1 else f"only {different} of the replies differ"
        raise StylescopeError(
            f"{cause}, too few for {count} axes; try a more open prompt, longer replies or more samples"
        )


def _stability(coordinates: np.ndarray, count: int) -> np.ndarray:
    """Find each axis in two halves of the cloud, and step their cosine up to whole clouds (Spearman-Brown).

    Halves share no sample. A bootstrap's resamples do, and in many dimensions that alone makes them agree.
    """
    half = len(coordinates) // 2
    if half <= count:
        return np.zeros(count)
    rng = np.random.default_rng(0)
    cosines = []
    for _ in range(_SPLITS):
        shuffled = rng.permutation(coordinates)
        first, second = _matched_axes(shuffled[:half], count), _matched_axes(shuffled[half:], count)
        cosines.append(np.abs((first * second).sum(1)))
    agreement = np.mean(cosines, 0).clip(0, 1)
    return 2 * agreement / (1 + agreement)


def _matched_axes(coordinates: np.ndarray, count: int) -> np.ndarray:
    """A half's top components, in the order of the whole cloud's (which are the first coordinates)."""
    axes = np.linalg.svd(coordinates - coordinates.mean(0), full_matrices=False)[2][:count]
    return axes[linear_sum_assignment(axes[:, :count].T ** 2, maximize=True)[1]]


def _samples_needed(samples: int, stability: float) -> int | None:
    if stability >= SAME_AXIS:
        return samples
    # The odds of the cosine grow in proportion to the number of samples.
    needed = samples * SAME_AXIS / (1 - SAME_AXIS) * (1 - stability) / max(stability, 1e-9)
    return 10 * math.ceil(needed / 10) if needed <= MAX_SAMPLES else None


def _share_explained(scores: np.ndarray, features: np.ndarray) -> float:
    """Adjusted R squared, so that having many features earns nothing."""
    fitted, _, rank, _ = np.linalg.lstsq(centred := features - features.mean(0), scores, rcond=None)
    if (freedom := len(scores) - 1 - rank) < 2:
        return 0.0
    return float(max(0, 1 - ((scores - centred @ fitted) ** 2).sum() / freedom / scores.var(ddof=1)))
