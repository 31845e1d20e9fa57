"""What a fit and a fine-tuning run can be asked to do. The defaults suit a laptop."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from stylescope.errors import StylescopeError

MOST_STYLES = 32
_MOST_IN_A_STEP, _MOST_TOKENS, _MOST_WEIGHT = 4096, 10**7, 10**6
_RANKS, _RATES, _SEEDS = (0, 1024), (1e-12, 1000), (0, 2**32 - 1)
LOSS_WEIGHTS = {
    "content": 1.0,
    "orthogonality": 1.0,
    "reconstruction": 1.0,
    "variance": 1.0,
    "covariance": 0.15,
    "diversity": 1.0,
}
# Each arm of the fine-tuning experiment: which label precedes the question, and whether the loss is weighted.
ARMS = {
    "weighted": ("style", True),
    "vanilla": (None, False),
    "labels": ("style", False),
    "random-labels": ("random", False),
    "weights": (None, True),
}


@dataclass(frozen=True)
class FitSettings:
    styles: int | None = None  # None chooses the number on held-out questions
    label_column: str | None = None  # used in the report only, never in training
    steps: int = 200
    pairs: int = 64
    learning_rate: float = 2e-4
    encoder_tokens: int = 512
    reconstruct_traces: int = 8
    reconstruct_tokens: int = 32
    encoder_lora_rank: int = 0
    decoder_lora_rank: int = 0
    random_start: bool = False
    losses: Mapping[str, float] = field(default_factory=dict)  # weights that differ from LOSS_WEIGHTS
    seed: int = 0

    def __post_init__(self) -> None:
        _check_range(self, steps=(0, 10**7), pairs=(2, _MOST_IN_A_STEP), reconstruct_traces=(1, _MOST_IN_A_STEP))
        _check_range(self, encoder_tokens=(2, _MOST_TOKENS), reconstruct_tokens=(1, _MOST_TOKENS), seed=_SEEDS)
        _check_range(self, learning_rate=_RATES, encoder_lora_rank=_RANKS, decoder_lora_rank=_RANKS)
        if self.styles is not None and not 2 <= self.styles <= MOST_STYLES:
            raise StylescopeError(f"styles is {self.styles}; ask for 2 to {MOST_STYLES}")
        for name, weight in self.losses.items():
            if name not in LOSS_WEIGHTS or not 0 <= weight <= _MOST_WEIGHT:
                raise StylescopeError(
                    f"{name}={weight} is not a loss weight; "
                    f"give 0 to {_MOST_WEIGHT:,} to one of {', '.join(LOSS_WEIGHTS)}"
                )
        if self.decoder_lora_rank and not self.loss_weights["reconstruction"]:
            raise StylescopeError("a decoder with LoRA learns only from reconstruction; give that loss a weight")

    @property
    def loss_weights(self) -> dict[str, float]:
        return {**LOSS_WEIGHTS, **self.losses}


@dataclass(frozen=True)
class TrainSettings:
    arm: str = "weighted"
    epochs: float = 1.0
    batch_size: int = 8
    micro_batch_size: int = 2
    lora_rank: int = 16  # 0 trains every weight
    learning_rate: float | None = None  # None is 5e-4 with LoRA and 2e-5 without
    max_tokens: int = 2048
    reply_tokens: int | None = None  # train on this many of each reply's first tokens, not on all
    seed: int = 0

    def __post_init__(self) -> None:
        _check_range(self, epochs=(1e-12, 1000), batch_size=(1, 10**6), micro_batch_size=(1, 10**6), seed=_SEEDS)
        _check_range(self, max_tokens=(2, _MOST_TOKENS), reply_tokens=(1, _MOST_TOKENS))
        _check_range(self, learning_rate=_RATES, lora_rank=_RANKS)
        if self.arm not in ARMS:
            raise StylescopeError(f"there is no arm {self.arm!r}; choose one of {', '.join(ARMS)}")


def _check_range(settings: Any, **ranges: tuple[float, float]) -> None:
    for name, (least, most) in ranges.items():
        if (value := getattr(settings, name)) is not None and not least <= value <= most:
            raise StylescopeError(
                f"{name.replace('_', ' ')} is {value}; give a finite number from {least:g} to {most:,}"
            )
