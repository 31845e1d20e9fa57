"""Replies that start and stop at any time, each with its own vectors and sampling, in one running batch."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from stylescope.engine.backend import Array, Cache
from stylescope.engine.decode import check_finite, fill_holes
from stylescope.engine.model import Model
from stylescope.engine.plan import Segment
from stylescope.engine.pushes import Pushes
from stylescope.engine.requests import Request
from stylescope.engine.sampling import Sampler
from stylescope.text.prefix import common_length

MOST_ROWS = 16
_MOST_MEMORIES = 32
_WORTH_A_PASS = 64  # tokens; fewer are quicker to read again than to keep


@dataclass(eq=False)
class Stream:
    """`hear` gets each token, then None or what went wrong, unless it is cancelled. Any thread may set `cancelled`."""

    request: Request
    max_new_tokens: int
    temperature: float
    top_p: float
    hear: Callable[[int | Exception | None], None]
    cancelled: bool = False
    token_ids: list[int] = field(default_factory=list)  # without the end marker
    remembered: int = 0  # of the prompt's tokens, which were not computed again


class _Row(NamedTuple):
    stream: Stream
    sample: Sampler


class _Memory(NamedTuple):
    """The cache after some tokens, from which a later turn of the same chat goes on."""

    tokens: list[int]
    steering: int  # a hash of the vectors
    cache: Cache


class LiveBatch:
    """Call `add` and `step` inside `model.running()`, from one thread."""

    def __init__(self, model: Model) -> None:
        self.model, self.backend, self.outcome = model, model.backend, model.ready()
        self.batched, self.precise = self.outcome.speedups.batches, self.outcome.speedups.always
        self.runs_ahead = self.backend.device != "cpu"
        self.rows: list[_Row] = []
        self._memories: list[_Memory] = []  # oldest first
        self._cache = self.backend.new_cache(None)
        self._tokens: Array  # [rows], chosen, and neither heard nor fed yet
        self._pushes: Pushes
        self._tail = len(model.chat.tokenizer.encode(model.chat.tail, add_special_tokens=False))

    def has_room(self, stream: Stream) -> bool:
        streams = [stream, *(row.stream for row in self.rows)]
        longest = max(len(one.request.prompt) + one.max_new_tokens for one in streams)
        fits = len(streams) * self._bytes(longest) <= self.model.budget
        return not self.rows or (self.batched and len(self.rows) < MOST_ROWS and fits)

    def add(self, stream: Stream) -> None:
        """Read its prompt, and choose its first token. It joins the others at the next step."""
        backend, request = self.backend, stream.request
        sample = self.model.sampler(stream.max_new_tokens, stream.temperature, stream.top_p, [request.seed])
        cache, state = self._read_prompt(stream)
        check_finite(backend.get(state))
        token = sample(backend.unembed(state, self.precise), backend.put(np.zeros(1, int)), 0)
        if self.rows:
            cache, token = self._cache.join([cache]), backend.xp.concatenate([self._tokens, token])
        self.rows.append(_Row(stream, sample))
        self._cache, self._tokens = cache, token
        self._pushes = Pushes(backend, [row.stream.request.vectors for row in self.rows])

    def step(self) -> None:
        """Every stream hears one token. A GPU gets the next step queued first; on a CPU that would only delay them."""
        chosen, ahead = self._tokens, self.runs_ahead
        if ahead:
            self._advance(unheard=1)
        ids = self.backend.get(chosen).tolist()
        fed = [row.stream.token_ids + [token] * ahead for row, token in zip(self.rows, ids, strict=True)]
        going = np.array([self._tell(row.stream, token) for row, token in zip(self.rows, ids, strict=True)])
        if not going.all():
            self._drop(going, fed)
        if self.rows and not ahead:
            self._advance(unheard=0)

    def clear(self) -> None:
        """After a failure, which may have left the caches half written."""
        self.rows, self._memories, self._cache = [], [], self.backend.new_cache(None)

    def _tell(self, stream: Stream, token: int) -> bool:
        """Whether the stream goes on."""
        if stream.cancelled:
            return False
        if going := token not in self.model.chat.stop_tokens:
            stream.token_ids.append(token)
            stream.hear(token)
        if not (going := going and len(stream.token_ids) < stream.max_new_tokens):
            stream.hear(None)
        return going and not stream.cancelled

    def _advance(self, unheard: int) -> None:
        backend, first = self.backend, self.backend.put(np.zeros(1, int))
        logits = backend.forward(self._tokens[:, None], self._cache, self._pushes, precise=self.precise)
        steps = [min(len(row.stream.token_ids) + unheard, row.stream.max_new_tokens - 1) for row in self.rows]
        tokens = [row.sample(logits[line : line + 1], first, steps[line]) for line, row in enumerate(self.rows)]
        self._tokens = backend.xp.concatenate(tokens)
        backend.launch([self._tokens])

    def _drop(self, going: np.ndarray, fed: list[list[int]]) -> None:
        for line in np.flatnonzero(~going).tolist():
            request = self.rows[line].stream.request
            self._remember(request.prompt + fed[line], request, self._cache, line)
        kept = fill_holes(going)
        self.rows = [self.rows[line] for line in kept]
        if not self.rows:
            self._cache = self.backend.new_cache(None)
            return
        self._cache.keep(kept)
        self._pushes.keep(self.backend.put(kept))
        self._tokens = self._tokens[self.backend.put(kept)]

    def _read_prompt(self, stream: Stream) -> tuple[Cache, Array]:
        """Its cache, and its last state [1, D]."""
        backend, request, states = self.backend, stream.request, []
        prompt, steering = request.prompt, _steering(request)
        usable = [
            memory
            for memory in self._memories
            if memory.steering == steering and common_length(memory.tokens, prompt[:-1]) == len(memory.tokens)
        ]
        if memory := max(usable, key=lambda memory: len(memory.tokens), default=None):
            stream.remembered = len(memory.tokens)
        cache = memory.cache.take(np.zeros(1, int)) if memory else backend.new_cache(1 if self.batched else None)
        prefill = self.model.prefill(1, request.vectors)

        def tap(block: int, x: Array) -> Array:
            states.append(x)
            return x

        # A template may write a past reply otherwise than it was made, so the state before the reply is kept too.
        start, middle = stream.remembered, len(prompt) - max(self._tail, 1)
        if self.batched and middle - start >= _WORTH_A_PASS:
            prefill.feed([Segment(0, 0, start, prompt[start:middle])], cache)
            self._remember(prompt[: (start := middle)], request, cache, 0)
        prefill.feed([Segment(0, 0, start, prompt[start:])], cache, tap_last=tap)
        return cache, states[-1]

    def _remember(self, tokens: list[int], request: Request, cache: Cache, line: int) -> None:
        if not self.batched:  # such a cache cannot be copied
            return
        memory = _Memory(tokens, _steering(request), cache.take(np.array([line])))
        self.backend.launch(memory.cache.arrays())  # or it would hold on to the whole batch's
        memories = [*(old for old in self._memories if old[:2] != memory[:2]), memory][-_MOST_MEMORIES:]
        while sum(self._bytes(len(memory.tokens)) for memory in memories) > self.model.budget // 2:
            memories.pop(0)
        self._memories = memories

    def _bytes(self, tokens: int) -> int:
        return self.outcome.token_bytes * tokens + self.outcome.row_bytes


def _steering(request: Request) -> int:
    return 0 if request.vectors is None else hash(request.vectors.tobytes())
