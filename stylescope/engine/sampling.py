"""Exact top-p sampling with no sort.

Draw from the whole distribution, and accept the token if the more likely ones hold less than `top_p`. A rejected
token rules out itself and all that are no more likely, so the next draw is from the rest. (This is the pivot
rejection of FlashInfer.) Tokens tied at the edge of the nucleus are all inside it.
"""

import math
from collections.abc import Sequence

import numpy as np

from stylescope.engine.backend import Array, Backend

_CPU_LOGITS = 2**19


class Sampler:
    """Each row draws from its own stream, made on the host, so a seed means the same in any batch and backend."""

    def __init__(
        self,
        backend: Backend,
        temperature: float,
        top_p: float,
        seeds: Sequence[tuple[int, ...]],
        steps: int,
        banned: int | None = None,
    ) -> None:
        self.backend, self.temperature, self.top_p = backend, temperature, top_p
        self.ban = None  # [V], to add to the logits
        if banned is not None:
            ban = np.where(np.arange(backend.architecture.vocab_size) == banned, -np.inf, 0).astype(np.float32)
            self.ban = backend.cast(backend.put(ban), backend.dtype)
        if temperature:
            vocabulary = backend.architecture.vocab_size
            self.width = max(width for width in range(1, 513) if vocabulary % width == 0)
            self.rounds = _rounds(top_p)
            # NumPy ignores a seed's trailing zeros; its length keeps (1,) and (1, 0) apart.
            draws = [np.random.default_rng([*seed, len(seed)]).random((steps, self.rounds, 2)) for seed in seeds]
            self.uniforms = backend.put((1 - np.stack(draws, 1)).astype(np.float32))  # [steps, rows, rounds, 2]

    def __call__(self, logits: Array, rows: Array, step: int) -> Array:
        """One token [B] for each of `rows`, from its logits [B, V]."""
        logits = logits if self.ban is None else logits + self.ban
        if not self.temperature:
            return self.backend.argmax(logits)
        uniforms, groups = self.uniforms[step][rows], row_groups(self.backend, logits)
        return self.backend.xp.concatenate([self._draw(logits[group], uniforms[group]) for group in groups])

    def _draw(self, logits: Array, uniforms: Array) -> Array:
        backend, xp = self.backend, self.backend.xp
        each = backend.put(np.arange(len(logits)))
        # A draw picks a chunk of the vocabulary, then a token in it: two short running sums in place of a long one.
        chunks = xp.softmax(backend.cast(logits, xp.float32) / self.temperature, -1).reshape(len(each), -1, self.width)
        mass = chunks.sum(-1)
        tokens, accepted = each, each < 0
        for attempt in range(self.rounds):
            chunk = _pick(mass, uniforms[:, attempt, :1])
            inside = chunks[each, chunk]
            place = _pick(inside, uniforms[:, attempt, 1:])
            tokens = xp.where(accepted, tokens, chunk * self.width + place)
            if attempt == self.rounds - 1:
                break
            chunks = xp.where(chunks > inside[each, place][:, None, None], chunks, 0)
            mass = chunks.sum(-1)
            accepted = accepted | (mass.sum(-1) < self.top_p)
            if backend.device == "cpu" and accepted.all().item():  # a GPU would have to stop and wait to be asked
                break
        return tokens


def row_groups(backend: Backend, logits: Array) -> list[slice]:
    """A CPU passes over logits several times as fast in groups that stay in its caches; a GPU takes all at once."""
    size = max(1, _CPU_LOGITS // logits.shape[1]) if backend.device == "cpu" else len(logits)
    return [slice(start, start + size) for start in range(0, len(logits), size)]


def _pick(weights: Array, uniform: Array) -> Array:
    running = weights.cumsum(-1)
    return (running < uniform * running[:, -1:]).sum(-1)


def _rounds(top_p: float) -> int:
    """Enough draws that running out is rarer than float32 can tell: rejections are at most Poisson(-log top_p)."""
    rate, rounds = -math.log(top_p), 1
    while rate**rounds / math.factorial(rounds) > 2**-24:
        rounds += 1
    return rounds
