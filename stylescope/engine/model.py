"""A loaded model, and what it does: generate, read, predict and unembed."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from stylescope.engine.backend import Array, Backend
from stylescope.engine.chat import Chat
from stylescope.engine.check import Outcome
from stylescope.engine.decode import Decoding, Wave
from stylescope.engine.files import Weights
from stylescope.engine.learn import Lesson, gradient
from stylescope.engine.plan import waves
from stylescope.engine.prefill import Prefill
from stylescope.engine.read import expect_wave, likeliest, predict_wave, read_wave
from stylescope.engine.requests import Prediction, Reading, Reply, Request
from stylescope.engine.sampling import Sampler
from stylescope.engine.startup import checked_load
from stylescope.errors import StylescopeError
from stylescope.store import content_key

# The most that a wave's caches take, beside the weights, where memory is shared with the rest of a laptop.
_LAPTOP_BUDGET = 2 * 2**30
# A CPU is fastest while a batch fits its caches; a GPU wants more.
_BATCH_TOKENS = {"cpu": 1024, "metal": 2048, "mps": 2048, "cuda": 16384}
_LENS_ROWS = 128  # of logits at a time
# What a gradient may keep of a pass, and about how many float32 vectors a block and a head leave in it for each token.
_GRADIENT_BYTES, _KEPT_BY_BLOCK, _KEPT_BY_HEAD = 1.3e9, 22, 4


class Model:
    """Made by `load_model`. The weights load on first use, so a command can refuse bad input, or find its work
    done, without waiting for them."""

    def __init__(
        self, name: str, weights: Weights, commit: str | None, backend: Backend, chat: Chat, trust_remote_code: bool
    ) -> None:
        self.name, self.weights, self.folder, self.backend, self.chat = name, weights, weights.folder, backend, chat
        self.trust_remote_code = trust_remote_code
        architecture = self.architecture = backend.architecture
        self.model_type = architecture.model_type
        self.n_blocks = architecture.n_blocks
        self.hidden_size = architecture.hidden_size
        self.vocab_size = architecture.vocab_size
        self.context_length = architecture.context_length
        # A hub commit moves with every edit to the model card, so runs are tied to the weights, and only note it.
        self.identity: dict[str, Any] = {
            "model": name,
            "revision": weights.fingerprint(),
            "commit": commit,
            "template": content_key(chat.head, chat.tail),
            "backend": backend.name,
            "dtype": backend.dtype_name,
        }
        self.weight_bytes = backend.weight_bytes(weights.size)
        spare = max((backend.memory - self.weight_bytes) // 2, _LAPTOP_BUDGET // 8)
        self.budget = spare if backend.device == "cuda" else min(spare, _LAPTOP_BUDGET)
        self._outcome: Outcome | None = None  # of the self-check, while the weights are loaded

    def __repr__(self) -> str:
        return f"Model({self.name!r}, backend={self.backend.name!r}, dtype={self.backend.dtype_name!r})"

    def generate(
        self,
        requests: Sequence[Request],
        max_new_tokens: int,
        temperature: float = 0.0,
        top_p: float = 1.0,
        block: int | None = None,
        capture: bool = False,
        predict: bool = False,
    ) -> list[Reply]:
        """Reply to each request, greedily at temperature 0. Pushes are added to the output of `block`, and replies
        are pooled there. With `capture`, each reply holds every block's residual at the last prompt token, and
        with `predict`, the likeliest tokens at each step."""
        block = self._check_requests(requests, max_new_tokens, temperature, top_p, block)

        def run(rows: list[int], batch_tokens: int) -> list[Reply]:
            prefill = self.ready().speedups.prefill(self.backend, batch_tokens, len(rows), capture)
            wave = Wave(prefill, [requests[row] for row in rows], block)
            token_ids: list[list[int]] = [[] for _ in rows]
            steps: list[list[Prediction]] = [[] for _ in rows]
            if max_new_tokens:
                seeds = [requests[row].seed or (row,) for row in rows]
                decoding = self._decoding(max_new_tokens, temperature, top_p, seeds)
                for tokens in wave.generate(self._noting(decoding, steps) if predict else decoding, capture):
                    for row, token in tokens.items():
                        token_ids[row].append(token)
            else:
                wave.capture()
            return [
                Reply(
                    ids,
                    self.chat.decode(ids) if ids else "",
                    0 < max_new_tokens == len(ids),
                    states if capture else None,
                    total / len(ids) if ids and block is not None else None,
                    Prediction(*map(np.array, zip(*own[: len(ids) + 1], strict=True))) if own else None,
                )
                for ids, states, total, own in zip(
                    token_ids, wave.states, self.backend.get(wave.sums), steps, strict=True
                )
            ]

        lengths = [len(request.prompt) + max_new_tokens for request in requests]
        return self._in_waves(lengths, run, decoding=max_new_tokens > 0)

    def stream(
        self, request: Request, max_new_tokens: int, temperature: float = 0.0, top_p: float = 1.0
    ) -> Generator[int]:
        """One reply's tokens as they come. Closing the generator stops the work."""
        self._check_requests([request], max_new_tokens, temperature, top_p, None)  # now, not at the first token

        def tokens() -> Generator[int]:
            prefill = self.prefill(1)
            decoding = self._decoding(max_new_tokens, temperature, top_p, [request.seed or (0,)])
            with self.running():
                for step in Wave(prefill, [request], None).generate(decoding) if max_new_tokens else ():
                    yield step[0]

        return tokens()

    def read(
        self,
        prompts: Sequence[list[int]],
        replies: Sequence[list[int]],
        blocks: Sequence[int] = (),
        score: bool = False,
    ) -> list[Reading]:
        """Read each reply after its prompt, unsteered: its mean residual at `blocks` and, with `score`, each of its
        tokens' log-probability."""
        if not all(replies) or (score and not all(prompts)):
            raise StylescopeError("an empty text cannot be read or scored; leave it out")
        sequences = [prompt + reply for prompt, reply in zip(prompts, replies, strict=True)]
        self.check_fits(sequences, 0)
        blocks = [self.block(block) for block in blocks]
        depth = self.n_blocks if score else max(blocks, default=0) + 1

        def run(rows: list[int], batch_tokens: int) -> list[Reading]:
            prefill = self.ready().speedups.prefill(self.backend, batch_tokens, len(rows), depth=depth)
            return read_wave(prefill, [prompts[row] for row in rows], [replies[row] for row in rows], blocks, score)

        return self._in_waves([len(sequence) for sequence in sequences], run, decoding=False)

    def predict(
        self,
        prompts: Sequence[list[int]],
        replies: Sequence[list[int]],
        among: Sequence[np.ndarray] | None = None,
        vectors: np.ndarray | None = None,
    ) -> list[Prediction]:
        """What the model expects along each reply, read after its prompt and steered by `vectors`: the likeliest
        tokens, or those in `among`, which has [reply tokens, listed tokens] for each reply."""
        sequences = [prompt + reply for prompt, reply in zip(prompts, replies, strict=True)]
        self.check_fits(sequences, 0)

        def run(rows: list[int], batch_tokens: int) -> list[Prediction]:
            prefill = replace(self.ready().speedups.prefill(self.backend, batch_tokens, len(rows)), vectors=vectors)
            ids = None if among is None else [among[row] for row in rows]
            return predict_wave(prefill, [prompts[row] for row in rows], [replies[row] for row in rows], ids)

        return self._in_waves([len(sequence) for sequence in sequences], run, decoding=False)

    def gradient(self, lessons: Sequence[Lesson], vectors: np.ndarray) -> np.ndarray:
        """[blocks, hidden]: how the lessons' divergence, summed over their tokens, changes with `vectors`."""
        speedups = self.ready().speedups
        token_bytes = 4 * (_KEPT_BY_BLOCK * self.n_blocks * self.hidden_size + _KEPT_BY_HEAD * self.vocab_size)
        most_tokens = int(self.budget if self.backend.device == "cuda" else _GRADIENT_BYTES) // token_bytes
        total = np.zeros_like(vectors)
        for rows in waves(list(map(len, lessons)), lambda length: max(1, most_tokens * speedups.batches // length)):
            with self.running():
                total += gradient(self.backend, [lessons[row] for row in rows], vectors, speedups.always)
        return total

    def expect(self, prompts: Sequence[list[int]], replies: Sequence[list[int]], first_weight: float = 1) -> np.ndarray:
        """[prompts, vocabulary]: the next-token distribution, averaged along each reply, read after its prompt."""
        sequences = [prompt + reply for prompt, reply in zip(prompts, replies, strict=True)]
        self.check_fits(sequences, 0)

        def run(rows: list[int], batch_tokens: int) -> list[np.ndarray]:
            prefill = self.ready().speedups.prefill(self.backend, batch_tokens, len(rows))
            return expect_wave(prefill, [prompts[row] for row in rows], [replies[row] for row in rows], first_weight)

        return np.array(self._in_waves([len(sequence) for sequence in sequences], run, decoding=False))

    def unembed(self, residuals: np.ndarray) -> np.ndarray:
        """The logit lens, [N, hidden] -> [N, vocabulary], in float32. For the last block, the model's own logits."""
        self.ready()
        backend = self.backend
        with self.running():
            return backend.get(backend.unembed(backend.put(np.array(residuals, np.float32)), backend.everywhere))

    def top_tokens(self, residuals: np.ndarray, count: int) -> list[list[str]]:
        """The likeliest tokens under the lens. An embedding may have spare rows, which are no tokens."""
        tops = []
        for start in range(0, len(residuals), _LENS_ROWS):
            logits = self.unembed(residuals[start : start + _LENS_ROWS])[:, : len(self.chat.tokenizer)]
            tops += np.argsort(-logits, kind="stable")[:, :count].tolist()
        return [[self.chat.token_text(token) for token in top] for top in tops]

    def block(self, index: int) -> int:
        """A block's zero-based number; a negative one counts from the end."""
        if not -self.n_blocks <= index < self.n_blocks:
            raise StylescopeError(f"{self.name} has no block {index}; choose one from 0 to {self.n_blocks - 1}")
        return index % self.n_blocks

    def check_fits(self, prompts: Sequence[list[int]], max_new_tokens: int) -> None:
        longest = max(prompts, key=len, default=[])
        if len(longest) + max_new_tokens > self.context_length:
            head = len(self.chat.tokenizer.encode(self.chat.head, add_special_tokens=False))
            opening = " ".join(self.chat.decode(longest[head : head + 12]).split())
            raise StylescopeError(
                f'the prompt "{opening}..." has {len(longest):,} tokens, which with {max_new_tokens:,} new ones is '
                f"past the context of {self.name} ({self.context_length:,}); shorten it, or ask for fewer new tokens"
            )
        if (token := max((max(prompt, default=0) for prompt in prompts), default=0)) >= self.vocab_size:
            raise StylescopeError(
                f"the tokenizer of {self.name} knows {self.chat.token_text(token)!r} and its weights do not; "
                "take it out of the text"
            )

    def batch_size(self, max_new_tokens: int) -> int:
        """How many rows to hand over between saves: enough to share prefixes and fill each step."""
        return (256 if max_new_tokens else 512) * (4 if self.backend.device == "cuda" else 1)

    def prefill(self, rows: int, vectors: np.ndarray | None = None) -> Prefill:
        prefill = self.ready().speedups.prefill(self.backend, _BATCH_TOKENS[self.backend.device], rows)
        return replace(prefill, vectors=vectors)

    def sampler(self, max_new_tokens: int, temperature: float, top_p: float, seeds: list[tuple]) -> Sampler:
        return Sampler(self.backend, temperature, top_p, seeds, max_new_tokens, banned=self.chat.think_token)

    def ready(self, check_again: bool = False) -> Outcome:
        """Load the weights if need be, with the self-check if this machine has not run them before."""
        if self._outcome is None or check_again:
            self._outcome = None
            self._outcome = checked_load(
                self.name, self.backend, self.weights, self.chat, self.identity, self.trust_remote_code, check_again
            )
        return self._outcome

    def release(self) -> None:
        """Free the weights; they load again on next use."""
        self.backend.release()
        self._outcome = None

    def _check_requests(
        self, requests: Sequence[Request], max_new_tokens: int, temperature: float, top_p: float, block: int | None
    ) -> int | None:
        """Returns the block's zero-based number."""
        if max_new_tokens < 0 or not temperature >= 0 or not 0 < top_p <= 1:
            raise StylescopeError("max_new_tokens and temperature must be 0 or more, and top_p above 0 and at most 1")
        self.check_fits([request.prompt for request in requests], max_new_tokens)
        pushes = {np.shape(request.push) for request in requests if request.push is not None}
        if pushes and (block is None or pushes != {(self.hidden_size,)}):
            raise StylescopeError(f"a push for {self.name} needs a block and a vector of {self.hidden_size} values")
        return None if block is None else self.block(block)

    def _decoding(self, max_new_tokens: int, temperature: float, top_p: float, seeds: list[tuple]) -> Decoding:
        sample = self.sampler(max_new_tokens, temperature, top_p, seeds)
        return Decoding(max_new_tokens, sample, self.chat.stop_tokens, self.ready().speedups.always)

    def _noting(self, decoding: Decoding, steps: list[list[Prediction]]) -> Decoding:
        """The same, but it adds each step's likeliest tokens to their row of `steps`."""

        def choose(logits: Array, rows: Array, step: int) -> Array:
            for row, *prediction in zip(self.backend.get(rows), *likeliest(self.backend, logits), strict=True):
                steps[row].append(Prediction(*prediction))
            return decoding.choose(logits, rows, step)

        return decoding._replace(choose=choose)

    @contextmanager
    def running(self) -> Iterator[None]:
        """For work that cannot be cut in two."""
        try:
            with self.backend.running():
                yield
        except MemoryError:
            raise StylescopeError(
                f"{self.name} ran out of memory on a single text; use a shorter one, or a smaller model"
            ) from None

    def _in_waves[T](self, lengths: list[int], run: Callable[[list[int], int], list[T]], decoding: bool) -> list[T]:
        """Run the rows in groups that fit in memory. A group that does not after all is halved."""

        def most_rows(length: int) -> int:
            outcome = self.ready()
            size = outcome.token_bytes * length + outcome.row_bytes + 12 * self.vocab_size * decoding
            # Without decoding only prefixes are kept, and there are fewer of those than rows.
            most = self.batch_size(decoding) * (1 if decoding else 4) if outcome.speedups.batches else 1
            return max(1, min(self.budget // max(size, 1), most))

        results: dict[int, T] = {}
        pending = [(rows, _BATCH_TOKENS[self.backend.device]) for rows in waves(lengths, most_rows)]
        while pending:
            rows, batch_tokens = pending.pop(0)
            try:
                with self.backend.running() if len(rows) > 1 else self.running():
                    results.update(zip(rows, run(rows, batch_tokens), strict=True))
            except MemoryError:
                pending[:0] = [(half, batch_tokens // 2) for half in (rows[: len(rows) // 2], rows[len(rows) // 2 :])]
        return [results[row] for row in range(len(lengths))]
