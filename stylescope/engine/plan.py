"""Which tokens to compute, and in which batches: a tree of shared prefixes, cut into rectangles."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from stylescope.text.prefix import common_length

# A prefix that saves fewer tokens than this does not pay for a pass of its own.
LEAST_SAVING = 64


@dataclass(frozen=True)
class Segment:
    row: int  # a prefix's number, or a leaf's place among the sequences
    parent: int  # the prefix that it continues; number 0 is the empty one
    start: int
    tokens: Sequence[int]

    @property
    def end(self) -> int:
        return self.start + len(self.tokens)


def share_prefixes(
    sequences: Sequence[list[int]], shareable: Sequence[int], least_saving: float = LEAST_SAVING
) -> tuple[list[list[Segment]], list[Segment]]:
    """Prefixes by depth, and one leaf a sequence. Only the first `shareable[i]` tokens of sequence i are shared."""
    heads = [sequence[:count] for sequence, count in zip(sequences, shareable, strict=True)]
    levels: list[list[Segment]] = []
    leaves: list[Segment] = []
    pending = [(sorted(range(len(heads)), key=heads.__getitem__), 0, 0, 0)]  # members, parent, its end, depth
    n_prefixes = 0
    while pending:
        members, parent, start, depth = pending.pop()
        first, last = heads[members[0]], heads[members[-1]]  # sorted, so these two differ first
        common = common_length(first, last)
        if (len(members) - 1) * (common - start) >= least_saving:
            n_prefixes += 1
            if depth == len(levels):
                levels.append([])
            levels[depth].append(Segment(n_prefixes, parent, start, first[start:common]))
            parent, start, depth = n_prefixes, common, depth + 1
        for following, branch in groupby(members, lambda member: heads[member][common : common + 1]):  # noqa: B023
            group = list(branch)
            if following and len(group) > 1:
                pending.append((group, parent, start, depth))
            else:
                leaves += [Segment(member, parent, start, sequences[member][start:]) for member in group]
    return levels, leaves


def rectangles(segments: list[Segment], most_tokens: int, most_padding: int) -> Iterator[list[Segment]]:
    """Batches of segments of about one length, longest first."""
    batch: list[Segment] = []
    padding = 0
    for segment in sorted(segments, key=lambda segment: (-len(segment.tokens), segment.start)):
        width = len((batch[0] if batch else segment).tokens)
        padding += width - len(segment.tokens)
        if batch and (padding > most_padding or (len(batch) + 1) * width > most_tokens):
            yield batch
            batch, padding = [], 0
        batch.append(segment)
    if batch:
        yield batch


def waves(lengths: Sequence[int], most_rows: Callable[[int], int]) -> Iterator[list[int]]:
    """Groups of rows that fit in memory together, longest first. `most_rows` is for rows of a given length."""
    order = sorted(range(len(lengths)), key=lambda row: -lengths[row])
    done = 0
    while left := len(order) - done:
        n_waves = -(-left // most_rows(lengths[order[done]]))
        size = -(-left // n_waves)  # evenly, since a small last wave would cost as many steps as a full one
        yield order[done : done + size]
        done += size
