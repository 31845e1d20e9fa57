"""An axis and its poles. Their fields are the saved keys, which docs/formats/axes.md describes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

SIDES = ("negative", "positive")
ENTANGLED = 0.5  # the share of an axis from which it is mostly length or formatting
_WEAK_SEPARATION = 1.0  # standard deviations


@dataclass(frozen=True)
class Pole:
    """A reply written under a push along an axis."""

    strength: float
    text: str
    position: float | None  # on the axis, in standard deviations of the cloud; None for an empty reply
    loops: bool
    redraws: int  # how many replies before it looped or were empty

    def mirrored(self) -> Pole:
        return replace(self, strength=0 - self.strength, position=self.position and -self.position)


@dataclass(frozen=True)
class Poles:
    limits: list[float]  # the lengths of the pushes of strength -1 and +1
    negative: list[Pole]
    positive: list[Pole]
    slider: list[Pole]  # from strength -1 to +1, for a run's first seed only

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Poles:
        return cls(saved["limits"], *([Pole(**pole) for pole in saved[part]] for part in (*SIDES, "slider")))

    @property
    def separation(self) -> float:
        """How far the positive pole lies beyond the negative one, in standard deviations of the cloud."""
        negative, positive = (
            [pole.position for pole in side if pole.position is not None] for side in (self.negative, self.positive)
        )
        return float(np.mean(positive) - np.mean(negative)) if negative and positive else np.nan

    def mirrored(self) -> Poles:
        parts = self.positive, self.negative, self.slider[::-1]
        return Poles(self.limits[::-1], *([pole.mirrored() for pole in part] for part in parts))


@dataclass(frozen=True)
class AxisMeasures:
    axis: int  # from 1
    label: str  # the word for +
    opposite: str
    explained_variance: float
    stability: float
    stable: bool
    samples_needed: int | None
    entanglement: float
    length_share: float
    sd: float
    negative_limit_sd: float
    positive_limit_sd: float
    separation: float | None
    loops: int
    redraws: int


@dataclass(frozen=True)
class Axis(AxisMeasures):
    direction: np.ndarray  # [hidden], unit length
    limits: list[float]
    poles: dict[str, list[str]]  # the texts of each of SIDES
    slider: list[Pole]

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Axis:
        direction, slider = np.array(saved["direction"], np.float32), [Pole(**pole) for pole in saved["slider"]]
        return replace(cls(**saved), direction=direction, slider=slider)

    def sentences(self, strength: float) -> list[str]:
        """The axis in a sentence, then its measures, then each reason to doubt it."""
        name = f"{self.opposite} (-) to {self.label} (+)"
        pushes = f"-{strength * self.negative_limit_sd:.1f} and +{strength * self.positive_limit_sd:.1f} sd"
        apart = np.nan if self.separation is None else self.separation
        sentences = [
            f"Axis {self.axis}: {name if self.stable else f'unstable, perhaps {name}'}.",
            f"{self.explained_variance:.0%} of the variance, stability {self.stability:.2f}, "
            f"{self.entanglement:.0%} length or formatting.",
            f"Strength {strength:g} pushes {pushes}; "
            + (f"the poles land {apart:.1f} sd apart." if np.isfinite(apart) else "one pole is empty."),
        ]
        if not self.stable:
            cure = f"about {self.samples_needed:,}" if self.samples_needed else "many more"
            sentences.append(f"Another seed would probably not find it; try {cure} samples.")
        if self.entanglement >= ENTANGLED:
            sentences.append(f"It is mostly {'length' if self.length_share >= ENTANGLED else 'formatting'}, not tone.")
        if apart < _WEAK_SEPARATION:
            sentences.append("The push moves the text little, so the name is a guess.")
        if self.loops:
            texts = sum(map(len, self.poles.values()))
            sentences.append(f"Its poles repeat themselves in {self.loops} of {texts} texts.")
        return sentences
