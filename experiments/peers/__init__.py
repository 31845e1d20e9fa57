"""What `benchmark.py` times stylescope against: the same four jobs, written as a careful user of each library would.

Each job takes token ids and a batch size, and returns the same things as stylescope's.
"""

from collections.abc import Iterator

TEMPERATURE, TOP_P = 0.9, 0.95


def by_length(prompts: list[list[int]], size: int) -> Iterator[list[int]]:
    """Batches of row numbers with the least padding."""
    order = sorted(range(len(prompts)), key=lambda row: len(prompts[row]))
    for start in range(0, len(order), size):
        yield order[start : start + size]
