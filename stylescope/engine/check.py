"""The self-check: compare the fast path with the library's plain forward pass, and give up whatever disagrees.

The plain pass takes a few short prompts in one call, in float32. First batches, shared prefixes and kernels must
equal it in float32. Then bfloat16 is allowed in each block where its rounding stays small.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from stylescope.engine.backend import NOWHERE, Array, Backend, Precise
from stylescope.engine.chat import Chat
from stylescope.engine.decode import Decoding, Wave
from stylescope.engine.prefill import padded
from stylescope.engine.requests import Request
from stylescope.engine.speedups import Speedups

_TASKS = ("Name a fruit.", "Why does the sea look blue on a clear day?")
_STYLES = ("Keep it brief.", "Keep your tone warm and friendly.")
_REPLY = "Well, let me"
_STEPS = 3  # logits after the prompt, and after one and two tokens

# Errors as shares of a state's length,
_EXACT = 0.001
_UNREADABLE = 0.02  # for one row with no speed-ups
_TEXT = 0.05  # in bfloat16
# and of the difference that a style makes to it. An error of 0.1 moves a sweep's cosines by about 0.03.
_EFFECT = 0.1
_BLOCK_BOUNDS = ((0.02, 0.05), (0.02, 0.03), (0.01, 0.015), (0.01, 0))  # what one block may add to each
_NO_EFFECT = 1e-4  # of a state's length, as in a block that sees only the last few tokens


@dataclass(frozen=True)
class Outcome:
    speedups: Speedups
    float32_error: float  # of the fast path in float32, as a share of a state's length
    effect_error: float | None  # of a capture in bfloat16, as a share of a style's effect, at the worst block
    token_bytes: int  # that a row's cache takes for each token
    row_bytes: int  # and whatever its length


@dataclass
class _Answers:
    states: np.ndarray  # [probes, blocks, D] at the last prompt token
    logits: np.ndarray  # [probes, steps, V]; NaN where a row had stopped


def self_check(backend: Backend, chat: Chat, reload: Callable[[], None]) -> Outcome:
    """Takes a freshly loaded model, and leaves it with its kernels in use if they passed."""
    probes = _Probes(backend, chat)
    speedups, error = _exact_speedups(probes, reload)
    speedups, effect_error = (speedups, None) if backend.dtype_name == "float32" else _least_float32(probes, speedups)
    cache = backend.new_cache(None)
    backend.feed(backend.put(np.array([probes.reply])), cache, None, None, speedups.always)
    return Outcome(speedups, error, effect_error, *cache.row_bytes())


def _exact_speedups(probes: _Probes, reload: Callable[[], None]) -> tuple[Speedups, float]:
    backend = probes.backend
    fastest = Speedups(kernels=backend.has_kernels, always=backend.everywhere, capture=backend.everywhere)
    if (error := probes.float32_error(fastest)) <= _EXACT:
        return replace(fastest, always=NOWHERE, capture=NOWHERE), error

    reload()
    best = replace(fastest, batches=False, prefixes=False, kernels=False)
    error = probes.error(probes.fast(best))
    if not error <= _UNREADABLE:
        raise ValueError(f"its answers with a cache are {error:.0%} off its plain ones")
    bound = max(_EXACT, 3 * error)
    for name in ("batches", "prefixes", "kernels"):
        if not getattr(fastest, name) or (name == "prefixes" and not best.batches):
            continue
        switched_on: dict[str, Any] = {name: True}
        if (its_error := probes.float32_error(faster := replace(best, **switched_on))) <= bound:
            best, error = faster, its_error
        elif name == "kernels":
            reload()
    return replace(best, always=NOWHERE, capture=NOWHERE), error


def _least_float32(probes: _Probes, speedups: Speedups) -> tuple[Speedups, float]:
    """Raise the blocks that add much error by themselves; while the whole is still off, be stricter."""
    backend = probes.backend
    with suppress(RuntimeError), backend.running():  # some families cannot run their parts in bfloat16
        rounded = probes.block_errors(NOWHERE, backend.n_blocks)
        for bounds in np.array(_BLOCK_BOUNDS)[:, :, None]:
            raised = ~(rounded < bounds)  # [2, blocks]: for the text, and for captures
            depth = max(_where(raised.any(0)), default=-1) + 1
            exact_attention = probes.block_errors(Precise(attention=backend.everywhere.blocks), depth)
            whole = raised & ~(exact_attention < bounds)
            always = Precise(_where(whole[0]), _where(raised[0] & ~whole[0]))
            capture = Precise(_where(whole.any(0)), _where(raised.any(0) & ~whole.any(0)))
            answers = probes.fast(tried := replace(speedups, always=always, capture=capture))
            effect_error = _effect_errors(answers.states, probes.plain.states).max()
            if effect_error <= _EFFECT and probes.error(answers, np.nanmean) <= _TEXT:
                return tried, float(effect_error)
    speedups = replace(speedups, always=backend.everywhere, capture=backend.everywhere)
    return speedups, float(_effect_errors(probes.fast(speedups).states, probes.plain.states).max())


class _Probes:
    """Two styles on two tasks, with the start of a reply, and the plain pass's answers."""

    def __init__(self, backend: Backend, chat: Chat) -> None:
        self.backend = backend
        self.prompts = chat.prompts([f"{style}\n\n{task}" for task, style in product(_TASKS, _STYLES)])
        self.reply = chat.replies([_REPLY])[0][:_STEPS]
        self.lengths = np.array([len(prompt) + _STEPS - 1 for prompt in self.prompts])
        self.tokens = padded([prompt + self.reply[:-1] for prompt in self.prompts])
        self.outputs, last_logits = self._one_pass(backend.everywhere)
        if not np.isfinite(last_logits).all():
            raise ValueError("its logits are not finite numbers, so its weights are damaged")
        tails = np.stack([self._at(self.outputs, step)[:, -1] for step in range(_STEPS)], 1)
        by_lens = backend.get(backend.unembed(backend.put(np.concatenate(tails)), backend.everywhere))
        self.plain = _Answers(self._at(self.outputs, 0), by_lens.reshape(*tails.shape[:2], -1))
        longest = self.lengths.argmax()
        if not _errors(self.plain.logits[longest, -1], last_logits[longest]) <= _EXACT:
            raise ValueError("its logits do not follow from its last block's output")

    def fast(self, speedups: Speedups) -> _Answers:
        """By the engine's own loops. Prefixes are shared however short, and the first row stops early."""
        backend = self.backend
        answers = _Answers(np.empty_like(self.plain.states), np.full_like(self.plain.logits, np.nan))
        probes = np.arange(len(self.prompts))
        for group in [probes] if speedups.batches else probes[:, None]:
            prefill = speedups.prefill(backend, 1024, len(group), capture=True)
            prefill = replace(prefill, least_saving=1) if speedups.prefixes else prefill

            def follow_reply(logits: Array, rows: Array, step: int, group: np.ndarray = group) -> Array:
                asked = group[backend.get(rows)]
                answers.logits[asked, step] = backend.get(backend.cast(logits, backend.xp.float32))
                return backend.put(np.where(asked == 0, self.reply[-1], self.reply[step]))

            wave = Wave(prefill, [Request(self.prompts[probe]) for probe in group], None)
            list(wave.generate(Decoding(_STEPS, follow_reply, self.reply[-1:], speedups.always), capture=True))
            answers.states[group] = wave.states
        answers.logits[0, 1:] = np.nan
        return answers

    def error(self, answers: _Answers, summary: Callable = np.nanmax) -> float:
        if not np.isfinite(answers.logits[1:]).all():
            return np.inf
        logits, plain = (values - values.mean(-1, keepdims=True) for values in (answers.logits, self.plain.logits))
        return float(max(summary(_errors(answers.states, self.plain.states)), summary(_errors(logits, plain))))

    def float32_error(self, speedups: Speedups) -> float:
        try:
            if speedups.kernels:
                self.backend.use_kernels()
            with self.backend.running():
                return self.error(self.fast(speedups))
        except MemoryError:  # which must not be remembered as the speed-up's fault
            raise
        except Exception:  # an unknown family can fail in any way
            return np.inf

    def block_errors(self, precise: Precise, depth: int) -> np.ndarray:
        """[2, blocks]: what each block adds when given the plain pass's input, to a state and to a style's effect."""
        found, _ = self._one_pass(precise, self.outputs, depth)
        real = np.arange(self.tokens.shape[1]) < self.lengths[:, None]
        effect_errors = _effect_errors(self._at(found, 0), self.plain.states)
        # Where a style has no effect, any rounding would pass for one.
        effect_errors[_size(_effects(self.plain.states)) < _NO_EFFECT * _size(self.plain.states)] = np.inf
        return np.array([_errors(found, self.outputs)[:, real].mean(1), effect_errors])

    def _at(self, outputs: np.ndarray, step: int) -> np.ndarray:
        """[probes, blocks, D], at the last prompt token or `step` tokens after it."""
        return outputs[:, np.arange(len(self.lengths)), self.lengths - _STEPS + step].swapaxes(0, 1)

    def _one_pass(
        self, precise: Precise, instead: np.ndarray | None = None, depth: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Every block's output [blocks, B, L, D], and the last logits. Blocks hand on `instead`, if it is given."""
        backend, outputs = self.backend, []

        def tap(block: int, x: Array) -> Array:
            outputs.append(backend.get(x).copy())
            return x if instead is None else backend.put(instead[block].copy())

        logits = backend.forward(backend.put(self.tokens), None, tap, depth, precise)
        if np.shape(outputs) != (backend.n_blocks, *self.tokens.shape, backend.architecture.hidden_size):
            raise ValueError("its blocks do not each hand on one vector a token")
        return np.array(outputs), backend.get(backend.cast(logits, backend.xp.float32))


def _errors(found: np.ndarray, plain: np.ndarray) -> np.ndarray:
    return np.linalg.norm(found - plain, axis=-1) / (np.linalg.norm(plain, axis=-1) + 1e-30)


def _effect_errors(found: np.ndarray, plain: np.ndarray) -> np.ndarray:
    """[blocks], from states [probes, blocks, D]."""
    return _size(_effects(found - plain)) / (_size(_effects(plain)) + _NO_EFFECT * _size(plain))


def _effects(states: np.ndarray) -> np.ndarray:
    return states[::2] - states[1::2]


def _size(states: np.ndarray) -> np.ndarray:
    return np.sqrt((states**2).sum((0, 2)))


def _where(chosen: np.ndarray) -> tuple[int, ...]:
    return tuple(np.flatnonzero(chosen).tolist())
