from collections.abc import Sequence


def common_length(first: Sequence, second: Sequence) -> int:
    """How many characters or tokens two sequences share at their start."""
    differing = (place for place, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(differing, min(len(first), len(second)))
