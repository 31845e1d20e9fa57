"""How replies are sampled, with a push or without one, so that the two can be compared."""

from collections.abc import Sequence

from stylescope.errors import StylescopeError

TEMPERATURE, TOP_P = 0.9, 0.95
SLIDER_TEMPERATURE = 0.7  # as chat apps have it; the higher one is for finding axes
MAX_SAMPLES = 10_000


def check_sampling(prompts: Sequence[str], samples: int, max_new_tokens: int, seed: int) -> None:
    if not all(prompt.strip() for prompt in prompts):
        raise StylescopeError("the prompt is empty; give one to reply to")
    if not 1 <= samples <= MAX_SAMPLES:
        raise StylescopeError(f"samples is {samples:,}; ask for 1 to {MAX_SAMPLES:,}")
    if max_new_tokens < 1:
        raise StylescopeError(f"max_new_tokens is {max_new_tokens}; allow at least 1")
    if seed < 0:
        raise StylescopeError(f"the seed is {seed}; use 0 or more")
