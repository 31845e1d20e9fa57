"""A loaded model, and the three things it does: generate, read and unembed."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from stylescope.engine.backend import ITEMSIZE, Backend
from stylescope.engine.chat import Chat
from stylescope.engine.decode import Wave
from stylescope.engine.plan import waves
from stylescope.engine.prefill import Prefill, logits
from stylescope.engine.read import read_wave
from stylescope.engine.requests import Reading, Reply, Request
from stylescope.engine.sampling import Sampler
from stylescope.errors import StylescopeError
from stylescope.store import content_key

T = TypeVar("T")

# The most that a wave's caches take, beside the weights, where memory is shared with the rest of a laptop.
_LAPTOP_BUDGET = 2 * 2**30


class Model:
    """Made by `load_model`. The weights load on first use, so a command can refuse bad input, or find its work
    done, without waiting for them."""

    def __init__(
        self, name: str, folder: Path, source: dict[str, Any], backend: Backend, chat: Chat, trust_remote_code: bool
    ) -> None:
        self.name, self.folder, self.backend, self.chat = name, folder, backend, chat
        self.trust_remote_code = trust_remote_code
        architecture = backend.architecture
        self.model_type = architecture.model_type
        self.n_blocks = architecture.n_blocks
        self.hidden_size: int = architecture.config.hidden_size
        self.vocab_size: int = architecture.config.vocab_size
        self.context_length: int = architecture.config.max_position_embeddings
        self.identity: dict[str, Any] = {
            "model": name,
            **source,
            "template": content_key(chat.head, chat.tail),
            "backend": backend.name,
            "dtype": backend.dtype_name,
        }
        self._itemsize = ITEMSIZE[backend.dtype_name]
        spare = max((backend.memory - architecture.weight_bytes(self._itemsize)) // 2, _LAPTOP_BUDGET // 8)
        self.budget = spare if backend.device == "cuda" else min(spare, _LAPTOP_BUDGET)
        # A CPU is fastest while a batch fits its caches; a GPU wants more.
        self.batch_tokens = {"cpu": 1024, "metal": 2048, "cuda": 16384}[backend.device]
        self._loaded = False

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
    ) -> list[Reply]:
        """Reply to each request, greedily at temperature 0. Pushes are added to the output of `block`, and replies
        are pooled there. With `capture`, each reply holds every block's residual at the last prompt token."""
        if max_new_tokens < 0 or not temperature >= 0 or not 0 < top_p <= 1:
            raise StylescopeError("max_new_tokens and temperature must be 0 or more, and top_p above 0 and at most 1")
        self.check_fits([request.prompt for request in requests], max_new_tokens)
        pushes = {np.shape(request.push) for request in requests if request.push is not None}
        if pushes and (block is None or pushes != {(self.hidden_size,)}):
            raise StylescopeError(f"a push for {self.name} needs a block and a vector of {self.hidden_size} values")
        block = None if block is None else self.block(block)

        def run(rows: list[int]) -> list[Reply]:
            seeds = [requests[row].seed or (row,) for row in rows]
            sampler = Sampler(self.backend, temperature, top_p, seeds, max_new_tokens)
            prefill = Prefill(self.backend, self.batch_tokens, self.n_blocks, precise=capture, tips_only=True)
            wave = Wave(prefill, self.chat, [requests[row] for row in rows], max_new_tokens, block)
            return wave.run(sampler, capture)

        lengths = [len(request.prompt) + max_new_tokens for request in requests]
        return self._in_waves(lengths, run, decoding=max_new_tokens > 0)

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

        def run(rows: list[int]) -> list[Reading]:
            prefill = Prefill(self.backend, self.batch_tokens, depth)
            return read_wave(prefill, [prompts[row] for row in rows], [replies[row] for row in rows], blocks, score)

        return self._in_waves([len(sequence) for sequence in sequences], run, decoding=False)

    def unembed(self, residuals: np.ndarray) -> np.ndarray:
        """The logit lens, [N, hidden] -> [N, vocabulary], in float32. For the last block, the model's own logits."""
        backend = self._ready()
        with backend.running():
            return backend.get(logits(backend, backend.put(np.array(residuals, np.float32)), backend.xp.float32))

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

    def batch_size(self, max_new_tokens: int) -> int:
        """How many rows to hand over between saves: enough to share prefixes and fill each step."""
        return (256 if max_new_tokens else 512) * (4 if self.backend.device == "cuda" else 1)

    def release(self) -> None:
        """Free the weights; they load again on next use."""
        self.backend.release()
        self._loaded = False

    def _ready(self) -> Backend:
        if not self._loaded:
            try:
                self.backend.load(self.folder, self.trust_remote_code)
            except Exception as error:  # the loaders raise many kinds, for damaged files above all
                cause = (str(error).strip() or repr(error)).splitlines()[0]
                raise StylescopeError(f"{self.name} could not be loaded; check its files ({cause})") from error
            self._loaded = True
        return self.backend

    def _in_waves(self, lengths: list[int], run: Callable[[list[int]], list[T]], decoding: bool) -> list[T]:
        def most_rows(length: int) -> int:
            size = self.backend.architecture.cache_bytes(length, self._itemsize)
            # Without decoding only prefixes are kept, and there are fewer of those than rows.
            size = size + 12 * self.vocab_size if decoding else size
            return max(1, min(self.budget // size, self.batch_size(decoding) * (1 if decoding else 4)))

        results: dict[int, T] = {}
        pending = list(waves(lengths, most_rows))
        while pending:
            rows = pending.pop(0)
            try:
                with self._ready().running():
                    results.update(zip(rows, run(rows), strict=True))
            except MemoryError:
                if len(rows) == 1:
                    raise StylescopeError(
                        f"{self.name} ran out of memory on a single text; use a shorter one, or a smaller model"
                    ) from None
                self.budget //= 2
                self.batch_tokens = max(self.batch_tokens // 2, 1)
                pending[:0] = [rows[: len(rows) // 2], rows[len(rows) // 2 :]]
        return [results[row] for row in range(len(lengths))]
